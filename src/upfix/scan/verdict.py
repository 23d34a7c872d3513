"""From what a tree shows at a hunk, and what its nearest upstream version shows there, to a status."""

from enum import Enum, auto

from upfix.results import Status
from upfix.scan.reading import Reading
from upfix.scan.signature import Hunk
from upfix.scan.versions import Era

FAIR_FIT = 0.45
"""With less of the neighbouring code, a place is not taken for the hunk's."""
_GOOD_FIT = 0.6
_UNCHANGED = 0.98
_CHECKS = (b"if", b"return", b"goto", b"raise", b"throw")


class Weight(Enum):
    """How much a hunk's status says of its patch's."""

    FIRM = auto()
    SOFT = auto()
    """Its place differs so much in this version that a backport may rightly adapt or drop it."""
    SUPPORT = auto()
    """Imports and declarations, which a tree may well have in another form."""
    NONE = auto()
    """Comments and spacing."""


Verdict = tuple[Status, str]

_THERE = Status.FIXED, "the fix's change is here"
_LACKING = Status.MISSING, "the code is as it was before the fix"
_NO_PLACE = Status.ABSENT, "the code that the fix changes is not here"
_NEITHER = Status.UNKNOWN, "the code here is like neither side of the fix"
REWRITTEN = Status.FIXED, "upstream changed this code again after the fix, and the tree follows it"


def verdict(tree: Reading | None, base: Reading | None, era: Era) -> Verdict:
    """`base` is what the nearest upstream version shows. Only the tree's own edits can part it from that."""
    if (
        era is Era.AFTER
        and base
        and base.progress < 0.7
        and _checks(tree) < _checks(base)
        and tree
        and tree.kept is None
    ):
        return Status.UNKNOWN, "upstream rewrote the fix, and the tree has taken a check out of that code"
    if era is Era.AFTER and not _undone(tree, base):
        return _THERE if tree and tree.progress > 0.9 else REWRITTEN
    if tree is None:
        return _NO_PLACE
    if era is Era.BEFORE and base and tree.tokens == base.tokens:
        return _untouched(tree)
    return _by_content(tree, base if era is Era.BEFORE else None)


def by_descent(near: float, core: float) -> Verdict:
    """From how much of the code around a hunk, and of the statements that it is about, descends from the tree's."""
    if near < 0.1 or core < 0.05:
        return Status.ABSENT, "the code that the fix changes was written after this version"
    if near < 0.42:
        return Status.UNKNOWN, "upstream rewrote this code before it made the fix, so the bug may or may not be here"
    return Status.MISSING, "this is an older form of the code that the fix changes"


def by_lines(before: bytes, after: bytes, own: bytes) -> Verdict:
    """For a change to comments or spacing alone."""
    old, new, found = (set(text.splitlines()) for text in (before, after, own))
    votes = [line in found for line in new - old] + [line not in found for line in old - new]
    if votes and all(votes):
        return _THERE
    return _LACKING if votes and not any(votes) else (Status.UNKNOWN, "the patch changes only comments or spacing")


def weight(hunk: Hunk, status: Status, tree: Reading | None) -> Weight:
    departs = status is Status.UNKNOWN and not hunk.imports
    if departs and tree and tree.departure and tree.fit >= _UNCHANGED and tree.equipped:
        return Weight.FIRM  # nothing here called for adapting the fix
    if hunk.supporting:
        return Weight.SUPPORT
    if status.clean or (tree and (tree.gained or 0) >= 0.5 and (tree.flaw or tree.doubt)):
        return Weight.FIRM
    if tree is None or status is Status.UNKNOWN or not tree.equipped or (tree.kept == 0 and not tree.gained):
        return Weight.SOFT
    return Weight.SOFT if tree.fit < (FAIR_FIT if tree.kept else _GOOD_FIT) else Weight.FIRM


def _undone(tree: Reading | None, base: Reading | None) -> bool:
    """Do the tree's own edits take away what the fix left, or bring back what it removed?"""
    if tree is None or (base and tree.tokens == base.tokens):
        return False
    if base is None or base.progress < 0.7:
        old_code_is_back = (tree.kept or 0) > 0.7 and (base is None or (base.kept or 0) < 0.5)
        return tree.fit >= 0.7 and (
            old_code_is_back or (tree.exact and tree.as_before) or (base is None and tree.progress < 0.3)
        )
    faults = [(reading.flaw, reading.doubt, reading.departure) for reading in (tree, base)]
    return tree.progress < base.progress - 0.25 or (any(faults[0]) and faults[0] != faults[1])


def _checks(reading: Reading | None) -> int:
    return sum(map(reading.tokens.count, _CHECKS)) if reading else 0


def _untouched(tree: Reading) -> Verdict:
    """The tree has upstream's code from before the fix here, so the fix is not there, however much looks like it."""
    if tree.kept is not None and tree.kept < 0.3:
        return _NO_PLACE if tree.gained is None or tree.gained > 0.8 or tree.fit < FAIR_FIT else _NEITHER
    if tree.kept is None and (tree.gained or 0) > 0.9 and not tree.flaw and not tree.doubt:
        return _NO_PLACE
    return _LACKING if _recognised(tree) else _NO_PLACE


def _by_content(tree: Reading, base: Reading | None) -> Verdict:
    if tree.displaced:
        return (
            Status.UNKNOWN,
            f"the code that the fix {'adds' if tree.kept is None else 'removes'} is elsewhere in this function",
        )
    gained, kept = tree.gained, tree.kept
    if gained is not None and base and base.gained and base.gained < 1 and gained < 1:
        gained = max(gained - base.gained, 0) / (1 - base.gained)
    had_old_code = base is None or (base.kept or 0) > 0.5
    old_code_stays = had_old_code and kept is not None and kept >= min((gained or 0) + 0.1, 0.95)
    if gained is None:
        if kept is None:
            return _NEITHER
        if kept > 0.6:
            return _LACKING
        if not _recognised(tree) or (base and (base.kept or 0) < 0.3):
            return _NO_PLACE
        return _THERE if kept < 0.4 else _NEITHER
    if gained >= 0.5 and tree.has_new_words and not old_code_stays:
        if tree.flaw:
            return Status.MISSING, tree.flaw
        return (Status.UNKNOWN, doubt) if (doubt := tree.doubt or tree.departure) else _THERE
    if not _recognised(tree):
        return _NO_PLACE
    if kept is None:
        return _LACKING if gained < 0.3 or not tree.has_new_words or tree.departure else _NEITHER
    return _LACKING if kept > 0.5 and kept > gained + 0.2 else _NEITHER


def _recognised(tree: Reading) -> bool:
    if (tree.kept or 0) > 0.7:
        return tree.fit > 0.1 or tree.same_function
    return tree.same_function or tree.fit >= (0.75 if tree.other_function else FAIR_FIT)
