"""How sure it is that a function holds the flaw, among those whose change has no other explanation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from upfix.code.body import Body
from upfix.code.changed import line_diff
from upfix.code.flow import children, is_guard
from upfix.code.hunks import Row
from upfix.code.statements import Kind, Statement
from upfix.dataset.calls import bare_name, called_in
from upfix.dataset.edits import FunctionEdit
from upfix.dataset.harm import names_a_weakness
from upfix.dataset.parts import Confidence, FunctionPart, Label
from upfix.model import Advisory, Patch

FEW = 3
"""Functions or commits. Among so few, most have a share in the flaw."""
MANY = 15
"""Functions. A commit that changes more does other work too, and a new check in it is no sign of the flaw."""
SMALL_EDIT = 4
"""Changed statements. In a larger change, an altered condition may be incidental."""
REWRITE = 40
"""Changed statements. A function with more is rewritten, and its two versions show little of the flaw."""

_SECURITY_WORDS = re.compile(r"(?i)secur|vulnerab|overflow|attack|crash|bounds|\bDoS\b|GHSA-|CVE-|from fork")
_STOPS = re.compile(rb"(?i)abort|panic|fatal|assert|error|fail|^(exit|die|bail)$")
_CHECKS = re.compile(rb"(?i)check|validate|verify|assert|ensure")
_ERROR_TEST = b"err", b"!=", b"nil"
_Verdict = tuple[Confidence, str]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A function that may hold the flaw, with the changed statements that have no other explanation."""

    edit: FunctionEdit
    find_rows: Callable[[], Sequence[Row]]
    """Reading statements is most of the work, and many functions are judged without it."""

    @cached_property
    def rows(self) -> Sequence[Row]:
        return self.find_rows()

    @property
    def is_rewritten(self) -> bool:
        changed_lines = line_diff(*self.edit.file.texts(self.edit.function), context=0).line_stats[1:]
        return sum(changed_lines) > REWRITE and len(self.rows) > REWRITE

    @cached_property
    def gains_a_guard(self) -> bool:
        """Has it more assertions, or conditions under which it leaves or fails, than it had?"""
        if not self.rows:
            return False
        diff = self.edit.structure.diff
        come = sum(_stops(diff.after, row.new) for row in self.rows if row.new)
        return come > sum(_stops(diff.before, row.old) for row in self.rows if row.old)

    @cached_property
    def changes_a_check(self) -> bool:
        """Any new or altered condition, or bound of a loop. Passing on another call's error is none."""
        heads = [row.new for row in self.rows if row.new and row.new.kind in (Kind.CONDITION, Kind.LOOP)]
        if not heads:
            return self.gains_a_guard
        old_code = {statement.words for statement in self.edit.structure.diff.before.code} | {(b"else",)}
        new_heads = (head for head in heads if head.words not in old_code)
        return self.gains_a_guard or any(head.words[-3:] != _ERROR_TEST for head in new_heads)

    @cached_property
    def changes_only_checks(self) -> bool:
        """Is each changed statement a condition, or under a new one?"""
        new_heads = {row.new for row in self.rows if row.new and not row.old and row.new.kind is Kind.CONDITION}
        return self.changes_a_check and all(
            row.any.kind in (Kind.CONDITION, Kind.LOOP) or not new_heads.isdisjoint(row.any.ancestors())
            for row in self.rows
        )


def weigh(advisory: Advisory, candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, Label]]:
    """The candidates are those of all commits that are rivals for the flaw."""
    named = [found for found in candidates if advisory_names(advisory, found.edit)]
    commits: defaultdict[Patch, list[Candidate]] = defaultdict(list)
    for found in candidates:
        commits[found.edit.patch].append(found)
    telling = [patch for patch in commits if len(commits) == 1 or _speaks_of_the_flaw(patch, advisory)]
    for patch, fellows in commits.items():
        in_subject = [found for found in fellows if _names(patch.subject, found.edit)]
        for found in fellows:
            if _count(candidates) == 1:
                verdict = Confidence.HIGH, "it is the only such function" + ", and the advisory names it" * bool(named)
            elif found in named and (_count(named) <= FEW or found.changes_a_check):
                verdict = Confidence.HIGH if _count(named) <= FEW else Confidence.MEDIUM, "the advisory names it"
            elif patch not in telling and (len(commits) > FEW or (telling and not found.gains_a_guard)):
                verdict = Confidence.LOW, f"its commit is one of {len(commits)}, and does not speak of the flaw"
            elif named and _names_other_advisories(patch, advisory):
                verdict = Confidence.LOW, "its commit mends several flaws, and the advisory names another function"
            elif found in in_subject and not named:
                verdict = Confidence.HIGH if patch in telling else Confidence.MEDIUM, "its commit's subject names it"
            elif found.changes_only_checks and _speaks_of_the_flaw(patch, advisory):
                verdict = Confidence.MEDIUM, "only its checks change, and its commit speaks of the flaw"
            else:
                verdict = _by_its_change(found, fellows, is_outranked=bool(named or in_subject))
            yield found, _with_doubts(found, verdict)


def _by_its_change(found: Candidate, fellows: Sequence[Candidate], *, is_outranked: bool) -> _Verdict:
    """`fellows` are the candidates of its commit. Where words point to another function, only a guard counts."""
    among = f"it is one of {len(fellows)} in its commit" if len(fellows) > 1 else "it is the only one in its commit"
    checked = [fellow for fellow in fellows if fellow.changes_a_check]
    if len(fellows) <= MANY and found.gains_a_guard:
        return Confidence.MEDIUM, f"{among}, and it gains a guard"
    if is_outranked:
        return Confidence.LOW, f"{among}, and the advisory or the commit's subject names another"
    if len(fellows) <= MANY and found in checked and (len(checked) <= FEW or len(found.rows) <= SMALL_EDIT):
        return Confidence.MEDIUM, f"{among}, and a check in it is new or altered"
    if len(fellows) <= FEW and not checked:
        return Confidence.MEDIUM, among
    return Confidence.LOW, f"{among}, and nothing singles it out"


def _with_doubts(found: Candidate, verdict: _Verdict) -> Label:
    confidence, reason = verdict
    doubts = {
        "it is largely rewritten": found.is_rewritten,
        "it is removed": not found.edit.function.after,
        "the patch is inferred": found.edit.patch.certainty == "inferred",
    }
    for doubt, holds in doubts.items():
        if holds:
            confidence, reason = confidence.lowered, f"{reason}; {doubt}"
    return Label(FunctionPart.FLAW, confidence, f"the fix changes its code: {reason}")


def _stops(body: Body, statement: Statement) -> bool:
    under = children(body, statement) if statement.kind is Kind.CONDITION else []
    calls = (name for child in under for name in called_in(child.words, body.language)[:1])
    return is_guard(body, statement) or any(map(_STOPS.search, calls)) or _is_checking_macro(statement)


def _is_checking_macro(statement: Statement) -> bool:
    """A call whose result is not used, such as `CHECK_SIZE(n)` or `validate(name)`, can only check by not returning."""
    code = statement.words
    callee = code[: code.index(b"(")] if statement.kind is Kind.SIMPLE and b"(" in code else ()
    return bool(callee) and b"=" not in callee and _CHECKS.search(callee[-1]) is not None


def _count(candidates: Sequence[Candidate]) -> int:
    """A function that several commits change counts once."""
    return len({found.edit.place for found in candidates})


def _speaks_of_the_flaw(patch: Patch, advisory: Advisory) -> bool:
    names_it = any(name in patch.message for name in (advisory.id, *advisory.aliases))
    return names_it or names_a_weakness(patch.subject) or _SECURITY_WORDS.search(patch.subject) is not None


def _names_other_advisories(patch: Patch, advisory: Advisory) -> bool:
    return not {advisory.id, *advisory.aliases}.issuperset(re.findall(r"CVE-\d+-\d+", patch.message))


def advisory_names(advisory: Advisory, edit: FunctionEdit) -> bool:
    symbols = {bare_name(symbol) for affected in advisory.affected for symbol in affected.symbols}
    return bare_name(edit.function.name) in symbols or _names(advisory.description, edit)


def _names(text: str, edit: FunctionEdit) -> bool:
    """A name that is also a word, such as `parse`, counts only where it is written as code."""
    name = bare_name(edit.function.name).decode()
    if not name or name not in text:
        return False
    word = rf"(?<![\w/]){re.escape(name)}(?!\w|\.\w)"
    if re.search(r"_|\d|.[A-Z][a-z]|[a-z][A-Z]", name):
        return re.search(word, text) is not None
    as_code = rf"{word}(\(|`| (function|method)\b)|(\w\.|::|#|function |method ){re.escape(name)}\b"
    return re.search(as_code, text) is not None
