"""The three dependent relations: a later patch corrects an earlier one, refines it, or completes it."""

from dataclasses import dataclass

from upfix.git.graph import DAY, subject_of
from upfix.model import RelationType
from upfix.relate import wording
from upfix.relate.diffs import inverse, likeness, share_within
from upfix.relate.index import Index
from upfix.relate.overlap import Overlap, overlap
from upfix.relate.uses import builds_within, changed_names_used
from upfix.relate.wording import cues, names, said

_FIXING, _BETTER, _COLLABORATION = (
    RelationType.FIXING_OF_FIXING,
    RelationType.BETTER_SOLUTION,
    RelationType.COLLABORATION,
)
_FEATURE_LINES = 100
_ONE_EFFORT = 21 * DAY
"""Commits that are further apart were not written as parts of one fix."""
_OPENING = 200
"""The characters in which a message says what it is for."""


@dataclass(frozen=True, slots=True)
class Tie:
    """What joins a later commit to an earlier one."""

    code: Overlap
    named: bool
    """Its message holds the earlier one's id, or says that it follows up its pull request."""
    ticket: str
    reverts: bool

    @property
    def strength(self) -> float:
        code = 3 if self.code.rewritten and not self.code.incidental else self.code.adjoining + bool(self.code.names)
        return 8 * self.reverts + 4 * self.named + code + bool(self.ticket) / 2

    def __str__(self) -> str:
        facts = [
            "undoes it" if self.reverts else str(self.code),
            "names it" * self.named,
            f"cites the same ticket, {self.ticket}" * bool(self.ticket),
        ]
        return "; ".join(filter(None, facts))


def tie(index: Index, earlier: str, later: str, aliases: tuple[str, ...] = ()) -> Tie:
    """`aliases` are other commits by which a message may name the earlier one: its mirrors and merges."""
    first, second = index.diff(earlier), index.diff(later)
    before, after = cues(index.commit(earlier).message), cues(index.commit(later).message)
    known_as = (earlier, *aliases)
    named = any(names(after.commits, commit) and not names(after.copied, commit) for commit in known_as)
    named = named or any(after.causes & cues(index.commit(commit).message).numbers for commit in known_as)
    ticket = min(before.tickets & after.tickets, default="")
    return Tie(overlap(first, second), named, ticket, undoes(index, earlier, later, aliases))


def undoes(index: Index, earlier: str, later: str, aliases: tuple[str, ...] = ()) -> bool:
    """Does the later commit take back the earlier one, whole, and put nothing in its place?"""
    first, second = index.diff(earlier), index.diff(later)
    reverted = cues(index.commit(later).message).reverted
    if any(names(reverted, alias) and len(index.commit(alias).parents) > 1 for alias in aliases):
        return share_within(inverse(first.delta), second.delta) >= 0.9
    if names(reverted, earlier):
        return likeness(inverse(first.delta), second.delta) >= 0.9
    return first.file_names == second.file_names and any(first.lines) and first.lines == second.lines[::-1]


def classify(index: Index, earlier: str, later: str, found: Tie) -> tuple[list[RelationType], str]:
    """The relations, if any, and what points to them besides the tie."""
    if found.reverts:
        return [_FIXING], ""
    kind, words = _stated_relation(index, earlier, later, found)
    if kind:
        return [kind], f'says "{words}"'
    if _mends_a_feature(index, earlier, later):
        return [], ""
    code, words = found.code, said(wording.CORRECTS, index.commit(later).subject)
    corrects = f'says "{words}"' if words else ""
    if code.focused and (corrects or not code.names):
        return [_FIXING, _COLLABORATION] if code.mostly_new else [_FIXING], corrects
    first, second = index.diff(earlier), index.diff(later)
    place = builds_within(first, second)
    builds = f"builds on its code in {place}" if place and not code.rewritten else ""
    if corrects and (found.named or place) and not code.mostly_new and not code.incidental:
        return [_FIXING], "; ".join(filter(None, [builds, corrects]))
    if code.names or found.named:
        return [_COLLABORATION], ""
    # In time, other work meets what any commit once changed.
    if index.commit(later).committed - index.commit(earlier).committed > _ONE_EFFORT:
        return [], ""
    if place or code.rewritten:
        return [_COLLABORATION], builds
    if used := changed_names_used(first, second):
        return [_COLLABORATION], f"uses {', '.join(used[:3])}, which it changes"
    return [], ""


def _stated_relation(index: Index, earlier: str, later: str, found: Tie) -> tuple[RelationType | None, str]:
    """What the later message says. The less the code ties the two, the less of it is taken to mean the earlier one."""
    commit = index.commit(later)
    prose, subject, code = cues(commit.message).prose, commit.subject, found.code
    same_file = bool(index.diff(earlier).file_names & index.diff(later).file_names)
    refers = found.named or (same_file and bool(found.ticket))
    opening = prose[:_OPENING] if refers else subject
    if (code or refers) and (words := only_tidies(commit.message)):
        return _BETTER, words
    if code or refers or same_file:
        if words := said(wording.MENDS, prose if code or refers else subject):
            return _FIXING, words
        # A word that both subjects have compares nothing: it may name a class, as `Cleaner` does.
        if (words := said(wording.IMPROVES, opening)) and words not in index.commit(earlier).subject.lower():
            return _BETTER, words
    if (code or refers) and (words := said(wording.CONTINUES, opening)):
        return _COLLABORATION, words
    return None, ""


def _mends_a_feature(index: Index, earlier: str, later: str) -> bool:
    """Advisories also link the commit that brought the bug in. It is no fix, so nothing fixes or completes it."""
    first, second = index.commit(earlier), index.commit(later)
    is_fix = (
        said(wording.CORRECTS, first.subject) or said(wording.SECURITY, first.subject) or cues(first.message).advisories
    )
    large = sum(len(file.added) - len(file.removed) for file in index.diff(earlier).files.values()) > _FEATURE_LINES
    weeks_later = second.committed - first.committed > _ONE_EFFORT
    return not is_fix and large and weeks_later and bool(said(wording.SECURITY, second.subject))


def only_tidies(message: str) -> str:
    """The words by which a message says that behaviour stays as it is, unless it also speaks of a fault."""
    prose = cues(message).prose
    rest = wording.TIDIES.sub("", prose)
    faulty = said(wording.SECURITY, subject_of(message)) or said(wording.FAULTS, rest)
    return "" if faulty else said(wording.TIDIES, prose[:_OPENING])
