"""Runs each checker on the edited files and on the users of what changed, and compares before with after.

A tree is seldom ready to build: headers are generated, and dependencies are elsewhere. So only a new diagnostic
counts. Where something is missing, it must also be of a kind that nothing missing can cause. Any other new one leaves
the check `partial`, which neither refuses the edits nor says that they passed.
"""

import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from upfix.checks.catalogue import CHECKERS
from upfix.checks.change import Disk, TreeChange, nearest_first
from upfix.checks.interface import Checker, Diagnosis, Diagnostic, Job
from upfix.checks.users import changed_names
from upfix.checks.workbench import NotRunError, Workbench
from upfix.code.generated import source_among
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary, is_program_text
from upfix.model import Progress, no_progress
from upfix.results import CheckOutcome, CheckResult, FileEdit

_MOST_USERS = 25
"""Of one file's interface. Each may cost a run of a compiler, and the nearest are the likeliest to be real users."""
_MOST_NAMED = 3
"""Missing things in one message."""
_LINE_NUMBER = re.compile(r"(?<=line )\d+|(?<=:)\d+")
_WORST_FIRST = (CheckOutcome.FAILED, CheckOutcome.NOT_RUN, CheckOutcome.PARTIAL, CheckOutcome.PASSED)

_Verdict = tuple[CheckOutcome, str]


def check_edits(tree: Path, edits: Sequence[FileEdit], sandbox: str | None = None) -> tuple[CheckResult, ...]:
    """What each checker says of each edited file. The edits may or may not have been written to the tree."""
    with Checks(tree, sandbox) as checks:
        return checks.run(edits)


def failures(results: Sequence[CheckResult]) -> dict[str, str]:
    """Each reason to refuse the edits, by a key that stays the same when lines move."""
    failed = (result for result in results if result.outcome is CheckOutcome.FAILED)
    reasons = [f"{line} ({result.name})" for result in failed for line in result.detail.split("\n")]
    found: dict[str, str] = {}
    for reason in reasons:
        found.setdefault(_LINE_NUMBER.sub("", reason), reason)
    return found


class Checks:
    """`check_edits` for several tries on one tree. What two tries share is compiled once."""

    def __init__(self, tree: Path, sandbox: str | None = None, progress: Progress = no_progress) -> None:
        self._disk = Disk(tree)
        self._workbench = Workbench(sandbox)
        self._progress = progress
        self._results: dict[frozenset[FileEdit], tuple[CheckResult, ...]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._workbench.close()

    def run(self, edits: Sequence[FileEdit]) -> tuple[CheckResult, ...]:
        if (key := frozenset(edits)) not in self._results:
            self._results[key] = tuple(self._check(TreeChange(self._disk, edits)))
        return self._results[key]

    def _check(self, change: TreeChange) -> Iterator[CheckResult]:
        code = sorted(path for path in change.edits if is_program_text(path))
        # Upstream's tests come along where they merge. They are no reason to refuse a fix.
        code = [path for path in code if not is_ancillary(path)] or code
        for checker in CHECKERS:
            if paths := [path for path in code if _takes(checker, path)]:
                yield from self._check_with(checker, change, paths)
        for path in code:
            if not any(_takes(checker, path) for checker in CHECKERS):
                kind = "templates" if path.endswith(".in") else language_of(path).name
                yield CheckResult("compiler", path, CheckOutcome.NOT_RUN, f"upfix has none for {kind}")

    def _check_with(self, checker: Checker, change: TreeChange, paths: Sequence[str]) -> Iterator[CheckResult]:
        program = next(filter(None, map(_installed, checker.programs)), "")
        if checker.programs and not program:
            absence = f"{' or '.join(checker.programs)} is not installed"
            yield from (CheckResult(checker.name, path, CheckOutcome.NOT_RUN, absence) for path in paths)
            return
        name = Path(program).name or checker.name
        users = {path: _users(checker, change, path) for path in paths}
        wanted = [*paths, *(user for found in users.values() for user in found[:_MOST_USERS])]
        present = [path for path in dict.fromkeys(wanted) if path in change.after]
        deleted = [path for path in paths if path not in change.after]
        verdicts: dict[str, _Verdict] = {}
        for group in [present] if checker.takes_many and present else [[path] for path in present]:
            self._progress(f"Checking {group[0]} with {name}", 0, 0)
            job = Job(group, change.after, change, program, self._workbench)
            verdicts |= _compare(checker, job, deleted)
        for path in paths:
            found = [verdicts[file] for file in (path, *users[path][:_MOST_USERS]) if file in verdicts]
            if (more := len(users[path]) - _MOST_USERS) > 0:
                found.append((CheckOutcome.PARTIAL, f"{more} more files that may use it were left out"))
            if found:
                yield CheckResult(name, path, *min(found, key=lambda verdict: _WORST_FIRST.index(verdict[0])))


def _takes(checker: Checker, path: str) -> bool:
    return language_of(path).name in checker.languages and not path.endswith(".in")


def _installed(program: str) -> str:
    """A relative folder in PATH could be the tree's."""
    found = shutil.which(program)
    return found if found and Path(found).is_absolute() else ""


def _users(checker: Checker, change: TreeChange, path: str) -> list[str]:
    names = changed_names(change.edits[path]) if checker.sees_users else ()
    others = (other for other in change.after.paths if other not in change.edits and _takes(checker, other))
    shipped = (other for other in others if not is_ancillary(other))
    return nearest_first(change.after.mentioning(names, shipped), path)


def _compare(checker: Checker, job: Job, deleted: Sequence[str]) -> dict[str, _Verdict]:
    change = job.change
    old_paths = [path for path in job.paths if path in change.before]
    if len(old_paths) < len(job.paths):  # a new file may be a deleted one under another name
        old_paths += deleted if checker.takes_many else nearest_first(deleted, job.paths[0])[:1]
    try:
        after, before = checker.diagnose(job), Diagnosis()
        if after.lacking and not any(_stands_out(change, found) for found in after.diagnostics):
            before = after  # a second run could not change the outcome
        elif after.diagnostics and old_paths:
            before = checker.diagnose(replace(job, paths=old_paths, tree=change.before))
    except NotRunError as error:
        return dict.fromkeys(job.paths, (CheckOutcome.NOT_RUN, str(error)))
    verdict = _verdict(change, before, after)
    unseen = after.unseen if verdict[0] is CheckOutcome.PASSED else {}
    return {path: (CheckOutcome.PARTIAL, unseen[path]) if path in unseen else verdict for path in job.paths}


def _stands_out(change: TreeChange, found: Diagnostic) -> bool:
    return found.certain or change.is_new_line(found.path, found.line)


def _verdict(change: TreeChange, before: Diagnosis, after: Diagnosis) -> _Verdict:
    old_errors = [found for found in before.diagnostics if not found.is_warning]
    gap = ""
    if lacking := list(dict.fromkeys(after.lacking)):
        more = " and more" if len(lacking) > _MOST_NAMED else ""
        gap = f"it had to do without {', '.join(lacking[:_MOST_NAMED])}{more}"
    elif old_errors:
        gap = f"it failed before too, at {old_errors[0].path}:{old_errors[0].line}: {old_errors[0].message}"
    known = {_key(change, found) for found in before.diagnostics}

    def doubt(found: Diagnostic) -> str:
        if found.path not in change.edits and (source := source_among(found.path, change.after.read, change.edits)):
            return f"that file is yet to be generated again from {source}"
        if _key(change, found) in known:
            return gap or "it said the same of the tree's own code"
        return found.doubt or ("" if found.certain else gap)

    new = _new_diagnostics(change, before, after)
    if faults := [found for found in new if not doubt(found)]:
        return CheckOutcome.FAILED, "\n".join(_described(change, found) for found in faults)
    if new:
        return CheckOutcome.PARTIAL, f"{doubt(new[0])}, so this may be no fault: {_described(change, new[0])}"
    if any(not found.is_warning for found in after.diagnostics):
        return CheckOutcome.PARTIAL, gap
    return CheckOutcome.PASSED, ""


def _new_diagnostics(change: TreeChange, before: Diagnosis, after: Diagnosis) -> list[Diagnostic]:
    """Where a message has become more frequent, those on changed lines are taken for the new ones."""
    old = Counter(_key(change, found) for found in before.diagnostics)
    new = []
    for found in sorted(after.diagnostics, key=lambda found: change.is_new_line(found.path, found.line)):
        old[key := _key(change, found)] -= 1
        if old[key] < 0:
            new.append(found)
    return sorted(new, key=after.diagnostics.index)


def _key(change: TreeChange, found: Diagnostic) -> tuple[str, str]:
    """What stays the same when lines move, or a file is renamed."""
    is_kept = found.path in change.before and found.path in change.after
    return found.path if is_kept else "", _LINE_NUMBER.sub("", found.message)


def _described(change: TreeChange, found: Diagnostic) -> str:
    where = "in the new code, " if change.is_new_line(found.path, found.line) else ""
    advice = f"; {found.advice}" if found.advice else ""
    return f"{found.path}:{change.own_line(found.path, found.line)}: {where}{found.message}{advice}"
