"""How sure it is that a function holds the flaw, among those whose change has no other explanation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from upfix.code.body import Body
from upfix.code.changed import line_diff
from upfix.code.expressions import COMPARISONS
from upfix.code.flow import children, is_guard
from upfix.code.hunks import Row
from upfix.code.match import shape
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
_MENDING_WORDS = re.compile(
    r"(?i)\b(fix|check|validat|verif|prevent|avoid|limit|reject|refus|block|disallow|forbid|harden|guard|protect|escap"
    r"|saniti|ensur|restrict|correct|properly|handl|do ?n.?t|never|only|safe|merge)"
)
_TIDYING_WORDS = re.compile(r"(?i)\b(clean ?up|typos?|refactor\w*|renam\w+|tidy|lint\w*|warnings?|style|simplif\w+)\b")
_STOPS = re.compile(rb"(?i)abort|panic|fatal|assert|error|fail|^(exit|die|bail)$")
_CHECKS = re.compile(rb"(?i)check|validate|verify|assert|ensure")
_PROTECTS = re.compile(rb"(?i)saniti[sz]|(?<!un)(escap|quote|safe)|strict|secure|clamp|snprintf|^strl|constant_?time")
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
        checks = [row for row in self.rows if row.new and _is_check(row.new) and not self._is_respelled(row)]
        if not checks:
            return self.gains_a_guard
        old_code = {statement.words for statement in self.edit.structure.diff.before.code} | {(b"else",)}
        new_checks = (row.new.words for row in checks if row.new and row.new.words not in old_code)
        return self.gains_a_guard or any(check[-3:] != _ERROR_TEST for check in new_checks)

    @cached_property
    def gains_a_protective_call(self) -> bool:
        """Does it now call something like `escape_html` or `snprintf`, of which it had no mention?"""
        names = (name for row in self.rows if row.new for name in called_in(row.new.words, self.edit.file.language))
        protective = filter(_PROTECTS.search, names)
        return any(name not in self.edit.structure.diff.before.vocabulary for name in protective)

    def _is_respelled(self, row: Row) -> bool:
        """Does a condition differ only in its variables or parentheses?"""
        if not (row.old and row.new and row.new.kind is Kind.CONDITION):
            return False
        language = self.edit.file.language
        old, new = (
            (
                [word for word in shape(side.words, language) if word not in (b"(", b")")],
                called_in(side.words, language),
            )
            for side in (row.old, row.new)
        )
        return old == new and all(word in row.old.words for word in row.new.words if word.isupper())

    @cached_property
    def changes_only_checks(self) -> bool:
        """Is each changed statement a condition, or under a new one?"""
        new_heads = {row.new for row in self.rows if row.new and not row.old and row.new.kind is Kind.CONDITION}
        return self.changes_a_check and all(
            _is_check(row.any) or not new_heads.isdisjoint(row.any.ancestors()) for row in self.rows
        )


def weigh(advisory: Advisory, candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, Label]]:
    """The candidates are those of all commits that are rivals for the flaw."""
    rivals = _Rivals(advisory, candidates)
    return ((found, _with_doubts(found, rivals.verdict(found))) for found in candidates)


class _Rivals:
    def __init__(self, advisory: Advisory, candidates: Sequence[Candidate]) -> None:
        self._advisory, self._total = advisory, _count(candidates)
        self._named = [found for found in candidates if advisory_names(advisory, found.edit)]
        self._commits: defaultdict[Patch, list[Candidate]] = defaultdict(list)
        for found in candidates:
            self._commits[found.edit.patch].append(found)
        self._telling = {patch for patch in self._commits if _speaks_of_the_flaw(patch, advisory)}

    def verdict(self, found: Candidate) -> _Verdict:
        patch, named = found.edit.patch, self._named
        if self._total == len(self._commits) == 1:
            return Confidence.HIGH, "it is the only such function" + ", and the advisory names it" * bool(named)
        if found in named and _count(named) <= FEW and not self._is_groundwork(patch):
            return Confidence.HIGH, "the advisory names it"
        if found in named and found.changes_a_check:
            return Confidence.MEDIUM, "the advisory names it among others, and a check in it is new or altered"
        if self._is_side_commit(found):
            return Confidence.LOW, f"its commit is one of {len(self._commits)}, and does not speak of the flaw"
        if named and _names_other_advisories(patch, self._advisory):
            return Confidence.LOW, "its commit mends several flaws, and the advisory names another function"
        fellows = self._commits[patch]
        in_subject = [fellow for fellow in fellows if _names(patch.subject, fellow.edit)]
        if found in in_subject and not named:
            is_sure = patch in self._telling or len(self._commits) == 1
            return Confidence.HIGH if is_sure else Confidence.MEDIUM, "its commit's subject names it"
        if len(fellows) > 1 and patch in self._telling and found.changes_only_checks:
            return Confidence.MEDIUM, "only its checks change, and its commit speaks of the flaw"
        if found.gains_a_protective_call and not found.is_rewritten:
            return Confidence.MEDIUM, "it gains a call that escapes or bounds a value"
        return _by_its_change(found, fellows, is_outranked=bool(named or in_subject))

    def _is_groundwork(self, patch: Patch) -> bool:
        """In a series, does the subject tell of tidying, or of nothing that is mended?"""
        if len(self._commits) == 1:
            return False
        mends = _MENDING_WORDS.search(patch.subject) or _SECURITY_WORDS.search(patch.subject)
        return _TIDYING_WORDS.search(patch.subject) is not None or not (mends or names_a_weakness(patch.subject))

    def _is_side_commit(self, found: Candidate) -> bool:
        patch, is_long_series = found.edit.patch, len(self._commits) > FEW
        if self._is_groundwork(patch):
            return is_long_series or len(self._commits[patch]) > FEW or not found.gains_a_guard
        if len(self._commits) == 1 or patch in self._telling:
            return False
        if is_long_series:
            return len(self._commits[patch]) > FEW or not found.changes_only_checks
        return bool(self._telling) and not found.gains_a_guard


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


def _is_check(statement: Statement) -> bool:
    is_bounded_loop = statement.kind is Kind.LOOP and not COMPARISONS.isdisjoint(statement.words)
    return statement.kind is Kind.CONDITION or is_bounded_loop or _is_checking_macro(statement)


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
