"""Does a patch of C or C++ add undefined behaviour or a warning? Stricter builds tell, with the patch and without."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property

from upfix.code.languages import language_of
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.running.workspace import Workspace, reporting
from upfix.repair.symptoms import failed_tests, reported_faults
from upfix.repair.task import Task
from upfix.sandbox import Run

_WARN = "-O1 -Wno-error -Wall -Wextra -Wpedantic -Wno-misleading-indentation -Wno-long-long"
_FILL = "-ftrivial-auto-var-init=pattern"
_SANITIZE = "-fsanitize=address,bounds,signed-integer-overflow,shift-exponent"
_WARNING = re.compile(rb"(?m)^(\S+?):\d+:\d+: warning: (.*?)(?: \[-W(?:maybe-)?([^\]]+)\])?$")
_QUOTED = re.compile("['\u2018](.+?)['\u2019]")
_UNSET = "the tests depend on memory that is never set"
_SLOWDOWN_ALLOWED = 3


@dataclass(frozen=True, slots=True)
class StrictResult:
    """Each sign of undefined behaviour is in words, and empty where there is none."""

    checked: bool = False
    added: str = ""
    kept: str = ""
    """The tests run into it with the patch, and may have done so before."""


@dataclass(slots=True)
class _Signs:
    warned: Counter[tuple[bytes, bytes, str]] = field(default_factory=Counter)
    """The compiler's warnings, by file, kind and the name that they quote."""
    words: dict[tuple[bytes, bytes, str], str] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)
    """In a run of the tests."""


@dataclass
class StrictBuild:
    diagnosis: Diagnosis

    def check(self, files: Mapping[str, bytes]) -> StrictResult:
        """On the tree with these files, which passes its tests."""
        if not any(language_of(path).preprocessed for path in files) or (after := self._signs(files)) is None:
            return StrictResult()
        if not (after.warned or after.seen):
            return StrictResult(checked=True)
        kept = min(after.seen, default="")
        if (before := self._before) is None:
            return StrictResult(checked=not kept, kept=kept)
        unset_before = {_UNSET for _, kind, _ in before.warned if kind == b"uninitialized"}
        added = [after.words[key] for key in after.warned - before.warned]
        added += sorted(after.seen - before.seen - unset_before)
        return StrictResult(not kept, added[0] if added else "", kept)

    @cached_property
    def _before(self) -> _Signs | None:
        return self._signs({})

    def _signs(self, files: Mapping[str, bytes]) -> _Signs | None:
        """None where no compiler of the build takes the options, or the code does not compile."""
        signs = _Signs()
        as_expected = self._try(f"{_FILL} {_SANITIZE}", files, signs)
        if as_expected:
            return signs
        # A sanitizer can upset sound tests, but what fills unset memory cannot.
        filled = self._try(_FILL, files, signs)
        if filled is False:
            signs.seen.add(_UNSET)
        if filled is None and as_expected is None and self._try(_SANITIZE, files, signs) is None:
            return None
        return signs

    def _try(self, flags: str, files: Mapping[str, bytes], signs: _Signs) -> bool | None:
        """Add to `signs` what a build with `flags` shows. Do its tests end as with the user's own, if it builds?"""
        with closing(self.diagnosis.new_workspace()) as workspace:
            task, log = workspace.task, workspace.box.spare / "report"
            workspace.put(files)
            env = workspace.compiler_flags(f"{_WARN} {flags}") | {"MALLOC_PERTURB_": "165"}
            env |= reporting(f"detect_leaks=0:symbolize=0:max_malloc_fill_size={1 << 24}:log_path={log}")
            if not (build := workspace.build(env)).ok:
                return None
            runs = self._test(workspace, env, patched=bool(files))
            # Without a build of its own, the test command compiles.
            compiled = b"".join(run.stdout + run.stderr for run in ([build] if task.build else runs.values()))
            if not workspace.compiler_calls() or re.search(rb":\d+: (fatal )?error: ", compiled):
                return None
            logs = [file.read_bytes() for file in log.parent.glob("report.*") if file.is_file()]
        warned: Counter[tuple[bytes, bytes, str]] = Counter()
        # A file that several programs include gives each of its warnings several times.
        for path, message, kind in {found[0]: found.groups(b"") for found in _WARNING.finditer(compiled)}.values():
            words = message.decode(errors="replace")
            key = path, kind, "".join(_QUOTED.findall(words)[:1])
            warned[key] += 1
            signs.words[key] = words
        signs.warned |= warned
        faults = reported_faults(b"\n".join([*logs, *(run.stderr + run.stdout for run in runs.values())]))
        signs.seen |= {f"a sanitizer reports a fault ({fault})" for fault in faults}
        if files:
            return all(task.score(task.cases[index], run) == 1 for index, run in runs.items())
        usual = self.diagnosis.baseline.outcome.runs
        return all(_ending(task, run) == _ending(task, usual[index]) for index, run in runs.items())

    def _test(self, workspace: Workspace, env: Mapping[str, str], *, patched: bool) -> dict[int, Run]:
        """By the index of each case. It waits for one time limit at most."""
        task, runs = workspace.task, {}
        for index, usual in self.diagnosis.baseline.outcome.runs.items():
            if patched or not usual.stopped:
                seconds = _SLOWDOWN_ALLOWED * task.timeout
                runs[index] = self.diagnosis.flaky_tests.test(workspace, task.cases[index], env, seconds)
                if runs[index].stopped:
                    break
        return runs


def _ending(task: Task, run: Run) -> object:
    return run.stdout if task.judged_by_output else (run.status, failed_tests(run))
