"""The three dependent relations: a later patch corrects an earlier one, refines it, or completes it."""

from dataclasses import dataclass

from upfix.git.graph import DAY, subject_of
from upfix.model import RelationType
from upfix.relate import wording
from upfix.relate.diffs import inverse, likeness, share_within
from upfix.relate.index import Index
from upfix.relate.overlap import Overlap, overlap
from upfix.relate.wording import cues, names, said

_FIXING, _BETTER, _COLLABORATION = (
    RelationType.FIXING_OF_FIXING,
    RelationType.BETTER_SOLUTION,
    RelationType.COLLABORATION,
)
_FEATURE_LINES = 100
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
    """The relations, if any, and the words of the later message that point to them."""
    commit = index.commit(later)
    prose, subject, code = cues(commit.message).prose, commit.subject, found.code
    same_file = bool(index.diff(earlier).file_names & index.diff(later).file_names)
    refers = found.named or (same_file and bool(found.ticket))
    tidies = only_tidies(commit.message)
    if found.reverts:
        return [_FIXING], ""
    if tidies and (code or refers):
        return [_BETTER], tidies
    if (code or refers or same_file) and (words := said(wording.MENDS, prose if code or refers else subject)):
        return [_FIXING], words
    if code or refers or same_file:
        if words := said(wording.IMPROVES, prose[:_OPENING] if refers else subject):
            return [_BETTER], words
        if words := said(wording.CONTINUES, prose[:_OPENING] if refers else subject):
            return [_COLLABORATION], words
    if _mends_a_feature(index, earlier, later):
        return [], ""
    corrects = said(wording.CORRECTS, subject)
    if code.rewritten and not code.incidental:
        return [_FIXING, _COLLABORATION] if code.mostly_new else [_FIXING], corrects
    if corrects and (found.named or code.adjoining) and not code.mostly_new:
        return [_FIXING], corrects
    if code.names or code.adjoining or found.named:
        return [_COLLABORATION], ""
    return [], ""


def _mends_a_feature(index: Index, earlier: str, later: str) -> bool:
    """Advisories also link the commit that brought the bug in. It is no fix, so nothing fixes or completes it."""
    first, second = index.commit(earlier), index.commit(later)
    is_fix = (
        said(wording.CORRECTS, first.subject) or said(wording.SECURITY, first.subject) or cues(first.message).advisories
    )
    large = sum(len(file.added) - len(file.removed) for file in index.diff(earlier).files.values()) > _FEATURE_LINES
    weeks_later = second.committed - first.committed > 21 * DAY
    return not is_fix and large and weeks_later and bool(said(wording.SECURITY, second.subject))


def only_tidies(message: str) -> str:
    """The words by which a message says that behaviour stays as it is, unless it also speaks of a fault."""
    prose = cues(message).prose
    rest = wording.TIDIES.sub("", prose)
    faulty = said(wording.SECURITY, subject_of(message)) or said(wording.FAULTS, rest)
    return "" if faulty else said(wording.TIDIES, prose[:_OPENING])
