"""From the facts about one hunk to its status: an ordered list of named rules, of which the first that applies decides.

History speaks first. Where the tree has upstream's own code at a hunk, that code's version says whether it is fixed.
Only the tree's own edits are judged by their statements.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from upfix.code.flow import is_guard
from upfix.code.hunks import Hunk
from upfix.code.match import match_bodies
from upfix.code.statements import Kind
from upfix.results import Status
from upfix.scan.facts import FAIR_CONTEXT, NEARLY_ALL, SURE_CONTEXT, Facts
from upfix.scan.fidelity import Departure, find_departure, is_slip
from upfix.scan.flaws import find_flaws, find_flaws_elsewhere
from upfix.scan.flaws.added import Flaw
from upfix.scan.hunks import has_verbatim_side, is_supporting, new_names
from upfix.scan.lineage import HunkLineage
from upfix.scan.versions import Era

_HALF = 0.5
_LITTLE = 0.3
"""Any two statements of one kind share about this much."""
_NEW_CODE = 0.1
_REWRITTEN_CODE = 0.4
"""Of a hunk's place, the shares that descend from the tree's code below which it is new, and is rewritten."""


class Weight(Enum):
    """How much a hunk's status says of its patch's."""

    FIRM = "firm"
    SOFT = "soft"
    """Its place differs so much in this version that a backport may rightly adapt or drop it."""
    SUPPORT = "supporting"
    """Imports and declarations, which a tree may well have in another form."""
    NONE = "none"
    """Comments and spacing, and what a later patch of the same fix takes back."""


class Verdict(NamedTuple):
    status: Status
    reason: str
    weight: Weight = Weight.FIRM


@dataclass(frozen=True)
class Case:
    hunk: Hunk
    facts: Facts | None
    """None where the tree has no place for the hunk."""
    era: Era
    base: Facts | None
    """What the upstream version that the tree's file is nearest to shows."""
    lineage: HunkLineage
    has_file: bool

    @cached_property
    def untouched(self) -> bool:
        """Is the tree's code here just as in that version?"""
        if self.era is Era.UNKNOWN or self.facts is None or self.base is None:
            return self.era is not Era.UNKNOWN and self.facts is self.base
        return self.facts.part.body is self.base.part.body or self.facts.outline == self.base.outline

    @cached_property
    def flaws(self) -> list[Flaw]:
        """Those that are the tree's own doing, the certain ones first."""
        if self.facts is None or not (found := list(find_flaws(self.facts))):
            return self.flaws_elsewhere
        known = self.lineage.later_statements() | {s.words for s in (self.base.part.body.code if self.base else ())}
        upstreams = (self.base if self.era is Era.AFTER else None), self.lineage.after_the_whole_fix()
        inherited = {flaw.reason for facts in upstreams if facts for flaw in find_flaws(facts)}
        own = (
            flaw for flaw in found if flaw.reason not in inherited and not (flaw.cause and flaw.cause.words in known)
        )
        return sorted(own, key=lambda flaw: not flaw.certain) + self.flaws_elsewhere

    @cached_property
    def flaws_elsewhere(self) -> list[Flaw]:
        """Those that the tree's edits to other functions cause."""
        if self.facts is None or (self.base and self.base.part.unit is self.facts.part.unit):
            return []
        return list(find_flaws_elsewhere(self.facts, self.lineage))

    @cached_property
    def departure(self) -> Departure | None:
        """Unless the version that the tree comes from departs in the same way."""
        found = find_departure(self.facts) if self.facts else None
        return None if found and self.base and self.era is Era.AFTER and found == find_departure(self.base) else found

    @cached_property
    def added(self) -> float | None:
        """The share of the added code that is there, beyond what an older upstream already had of it."""
        if self.facts is None or self.facts.added is None:
            return None
        had = self.base.added or 0 if self.base and self.era is Era.BEFORE else 0
        return self.facts.added if 1 in (had, self.facts.added) else max(self.facts.added - had, 0) / (1 - had)

    @cached_property
    def has_new_code(self) -> bool:
        """Is most of the added code there, in place of what the hunk removes?"""
        if self.facts is None or self.added is None or self.added < _HALF or not self.facts.has_new_words:
            return False
        if self.facts.context < _LITTLE and self.added < NEARLY_ALL:
            return False
        return self.facts.kept is None or not self.had_old_code or self.facts.kept < min(self.added + 0.1, 1)

    @property
    def had_old_code(self) -> bool:
        return self.era is not Era.BEFORE or self.base is None or (self.base.kept or 0) > _HALF

    @property
    def is_recognised(self) -> bool:
        if (facts := self.facts) is None:
            return False
        return facts.same_function or facts.context >= FAIR_CONTEXT or has_verbatim_side(facts.part, self.hunk)


Rule = Callable[[Case], Verdict | None]

NO_PLACE = Verdict(Status.ABSENT, "the code that the fix changes is not here")
THERE = Verdict(Status.FIXED, "the fix's change is here")
LACKING = Verdict(Status.MISSING, "the code is as it was before the fix")
UNDONE = Verdict(Status.FIXED, "upstream itself later took this change back", Weight.NONE)
REWRITTEN = Verdict(Status.FIXED, "upstream changed this code again after the fix, and the tree follows it")


def between_conflict_markers(case: Case) -> Verdict | None:
    facts = case.facts
    if facts and any(facts.span[0] <= end and start <= facts.span[1] for start, end in facts.part.unit.conflicts):
        return Verdict(Status.UNKNOWN, "the code here is between conflict markers")
    return None


def undone_by_upstream(case: Case) -> Verdict | None:
    """The tally decides whether that matters. A change that went with the very things that it used was not undone."""
    facts, base = case.facts, case.base
    if not (case.era is Era.AFTER and facts and base and facts.as_before):
        return None
    if base.as_before:
        return UNDONE if facts.has_needed_names or base.has_needed_names else REWRITTEN
    return REWRITTEN if case.lineage.replaced_elsewhere() else None


def descends_from_fixed_version(case: Case) -> Verdict | None:
    """Unless the tree's own edits take away what the fix left, or bring back what it removed."""
    facts, base = case.facts, case.base
    if case.era is not Era.AFTER or case.flaws_elsewhere:
        return None
    if facts and not (base and facts.part.body is base.part.body):
        if facts.as_before or (base and (facts.progress < base.progress or case.flaws or _lost_guard(facts, base))):
            return None
        if base and not case.untouched and case.departure:
            return None
    return THERE if facts and facts.progress > NEARLY_ALL else REWRITTEN


def has_the_fix(case: Case) -> Verdict | None:
    facts = case.facts
    if facts is None or (case.era is Era.BEFORE and case.untouched):
        return None
    if case.has_new_code:
        return None if case.flaws or case.departure else THERE
    was_removed = facts.added is None and (facts.kept or 0) < _LITTLE and (case.had_old_code or _has_remainder(facts))
    has_moved = any(row in facts.placement.moved and row.any.kind is not Kind.DIRECTIVE for row in case.hunk.rows)
    return THERE if was_removed and not has_moved and facts.context >= FAIR_CONTEXT else None


def lacks_removed_function(case: Case) -> Verdict | None:
    """The version that the file is nearest to has it, so the tree took it out."""
    if case.hunk.function.after is None and case.facts is None and case.has_file and case.base:
        return Verdict(Status.FIXED, f"the function {case.hunk.name}, which the fix removes, is gone", Weight.SOFT)
    return None


def has_later_form(case: Case) -> Verdict | None:
    is_edited = case.facts is not None and not (case.era is Era.BEFORE and case.untouched)
    return REWRITTEN if is_edited and case.lineage.rewritten_later() else None


def taken_back_by_the_fix(case: Case) -> Verdict | None:
    if case.lineage.taken_back():
        return Verdict(Status.ABSENT, "a later patch of the fix takes this change back", Weight.NONE)
    return None


def lost_a_later_guard(case: Case) -> Verdict | None:
    facts, base = case.facts, case.base
    if case.era is Era.AFTER and facts and base and base.progress < SURE_CONTEXT and not facts.as_before:
        lost = Verdict(Status.UNKNOWN, "upstream rewrote the fix, and the tree has taken a check out of that code")
        return lost if _lost_guard(facts, base) or case.flaws else REWRITTEN
    return None


def has_the_fix_with_a_flaw(case: Case) -> Verdict | None:
    if not (case.facts and case.has_new_code) or (case.era is Era.BEFORE and case.untouched):
        return None
    if case.flaws:
        return Verdict(Status.MISSING if case.flaws[0].certain else Status.UNKNOWN, case.flaws[0].reason)
    if not case.departure:
        return None
    weight = Weight.FIRM if is_slip(case.facts) and case.departure.own else _weight_of_departure(case.facts)
    return Verdict(Status.UNKNOWN, case.departure.reason, weight)


def adapted_by_the_tree(case: Case) -> Verdict | None:
    """The hunk has no sure place, and the tree's own edits to the file make its change, or bring its names."""
    facts, hunk = case.facts, case.hunk
    if case.era is not Era.BEFORE or is_supporting(hunk) or hunk.function.before is None:
        return None
    if facts and (facts.context >= SURE_CONTEXT or (facts.kept or 0) > NEARLY_ALL):
        return None
    removed, added = case.lineage.own_edits()
    if hunk.old and hunk.new and {s.words for s in hunk.old} <= removed and {s.words for s in hunk.new} <= added:
        return Verdict(Status.FIXED, "the tree makes the fix's change in an older form of the code")
    names = new_names(hunk)
    if len(names.intersection(chain.from_iterable(added))) > SURE_CONTEXT * len(names):
        return Verdict(Status.UNKNOWN, "the tree has changed this file as the fix does, in another form", Weight.SOFT)
    return None


def lacks_new_function(case: Case) -> Verdict | None:
    if case.facts is None and case.hunk.function.before is None and case.has_file:
        return Verdict(Status.MISSING, f"it lacks the new function {case.hunk.name}", Weight.SOFT)
    return None


def older_than_the_bug(case: Case) -> Verdict | None:
    """The hunk brings back what upstream had before, and the tree has that still."""
    facts = case.facts
    if (
        facts
        and case.untouched
        and (facts.added or 0) > NEARLY_ALL
        and (facts.kept or 0) < _LITTLE
        and facts.context >= SURE_CONTEXT
    ):
        return Verdict(Status.ABSENT, "the code is from before the change that the fix takes back")
    return None


def older_upstream_code(case: Case) -> Verdict | None:
    """The tree has an old version that looks little like the hunk's place, so history is asked what became of it."""
    facts = case.facts
    if facts and facts.context >= SURE_CONTEXT and (None in (facts.kept, facts.added) or (facts.kept or 0) > _LITTLE):
        return None
    if facts and not case.untouched:
        return None
    if is_supporting(case.hunk) or (inherited := case.lineage.inherited) is None:
        return None
    near, core = inherited
    if min(near, 2 * core) < _NEW_CODE:
        return Verdict(Status.ABSENT, "the code that the fix changes was written after this version")
    if near < _REWRITTEN_CODE:
        reason = "upstream rewrote this code before it made the fix, so the bug may or may not be here"
        return Verdict(Status.UNKNOWN, reason, Weight.SOFT)
    return Verdict(Status.MISSING, "this is an older form of the code that the fix changes", Weight.SOFT)


def no_place(case: Case) -> Verdict | None:
    facts = case.facts
    if facts is None or not case.is_recognised:
        return NO_PLACE
    never_had_it = facts.added is None and (facts.kept or 0) < _LITTLE and not case.had_old_code
    # Other code at that very place may be an older form of what the hunk removes.
    return NO_PLACE if never_had_it and all(found in facts.placement.row_of for found in facts.statements) else None


def has_the_old_code(case: Case) -> Verdict | None:
    facts, added = case.facts, case.added or 0
    assert facts
    lacks_new = added < _HALF or not facts.has_new_words
    if not (case.untouched or (lacks_new if facts.kept is None else facts.kept > max(_HALF, added))):
        return None
    is_plain = facts.kept is None or facts.kept > (_LITTLE if case.untouched else NEARLY_ALL)
    fits = (
        facts.has_needed_names and facts.has_block and facts.context >= (FAIR_CONTEXT if facts.kept else SURE_CONTEXT)
    )
    return LACKING._replace(weight=Weight.FIRM if is_plain and fits else Weight.SOFT)


def like_neither_side(case: Case) -> Verdict:
    assert case.facts
    is_in_place = all(row.old and row.new for row in case.hunk.rows)
    weight = _weight_of_departure(case.facts) if is_in_place else Weight.SOFT
    return Verdict(Status.UNKNOWN, "the code here is like neither side of the fix", weight)


RULES: tuple[Rule, ...] = (
    between_conflict_markers,
    undone_by_upstream,
    descends_from_fixed_version,
    has_the_fix,
    lacks_removed_function,
    has_later_form,
    taken_back_by_the_fix,
    lost_a_later_guard,
    has_the_fix_with_a_flaw,
    adapted_by_the_tree,
    lacks_new_function,
    older_than_the_bug,
    older_upstream_code,
    no_place,
    has_the_old_code,
    like_neither_side,
)


def decide(case: Case) -> tuple[Rule, Verdict]:
    return next((rule, verdict) for rule in RULES if (verdict := rule(case)))


def _weight_of_departure(facts: Facts) -> Weight:
    """Where nothing around a hunk differs, nothing called for adapting it."""
    is_needless = (facts.context >= 1 or facts.hunk.function.before is None) and facts.has_needed_names
    return Weight.FIRM if is_needless else Weight.SOFT


def _has_remainder(facts: Facts) -> bool:
    """Of a hunk that only shortens statements: does the tree have them, word for word?"""
    return bool(facts.hunk.new) and set(facts.code).issuperset(map(facts.placement.spelled, facts.hunk.new))


def _lost_guard(facts: Facts, base: Facts) -> bool:
    pairs = match_bodies(base.part.body, facts.part.body).pairs
    return any(is_guard(base.part.body, statement) and statement not in pairs for statement in base.statements)
