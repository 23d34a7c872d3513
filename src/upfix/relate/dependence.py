"""The three dependent relations: a later patch corrects an earlier one, refines it, or completes it."""

from dataclasses import dataclass

from upfix.model import RelationType
from upfix.relate import wording
from upfix.relate.diffs import inverse, likeness, share_within
from upfix.relate.index import Index
from upfix.relate.overlap import Overlap, overlap
from upfix.relate.wording import cues, names, said


@dataclass(frozen=True, slots=True)
class Tie:
    """What joins a later commit to an earlier one."""

    code: Overlap
    named: bool
    """Its message holds the earlier one's id."""
    ticket: str
    reverts: bool

    @property
    def strength(self) -> float:
        code = 2 * bool(self.code.rewritten) + self.code.adjoining + bool(self.code.names)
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
    return first.file_names == second.file_names and likeness(inverse(first.delta), second.delta) == 1


def classify(index: Index, earlier: str, later: str, found: Tie) -> tuple[RelationType, str] | None:
    """The relation, if any, and the words of the later message that point to it."""
    commit = index.commit(later)
    prose, subject, code = cues(commit.message).prose, commit.subject, found.code
    same_file = bool(index.diff(earlier).file_names & index.diff(later).file_names)
    refers = found.named or (same_file and bool(found.ticket))
    if found.reverts:
        return RelationType.FIXING_OF_FIXING, ""
    if (words := said(wording.MENDS, prose)) and (code or found.named or (same_file and said(wording.MENDS, subject))):
        if not only_tidies(commit.message):
            return RelationType.FIXING_OF_FIXING, words
    if (words := only_tidies(commit.message)) and (code or refers):
        return RelationType.BETTER_SOLUTION, words
    if (words := said(wording.IMPROVES, subject)) and (code or refers or same_file):
        return RelationType.BETTER_SOLUTION, words
    if (words := said(wording.CONTINUES, subject)) and (code or refers or same_file):
        return RelationType.COLLABORATION, words
    if code.rewritten:
        return RelationType.FIXING_OF_FIXING, said(wording.CORRECTS, subject)
    if (words := said(wording.CORRECTS, subject)) and (found.named or code.adjoining):
        return RelationType.FIXING_OF_FIXING, words
    if code.names or code.adjoining or found.named:
        return RelationType.COLLABORATION, ""
    return None


def only_tidies(message: str) -> str:
    """The words by which a message says that behaviour stays as it is, unless it also speaks of a fault."""
    prose = cues(message).prose
    rest = wording.TIDIES.sub("", prose)
    faulty = said(wording.SECURITY, message.strip().partition("\n")[0]) or said(wording.FAULTS, rest)
    return "" if faulty else said(wording.TIDIES, prose[:200])
