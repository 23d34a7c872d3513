"""The three-way merge of one statement, by its tokens. The patch's change must mean in it what it means upstream."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from upfix.code.align import Change, changes
from upfix.code.brackets import depths
from upfix.code.flow import ASSIGNMENTS
from upfix.code.lang.base import words
from upfix.code.renames import Renames, renamed
from upfix.code.tokens import CLOSERS, NEWLINE, OPENERS

# Binary operators, the loosest first. Languages differ in the middle, where the verdict is a refusal either way.
_LEVELS = ("?", "|| or", "&& and", "|", "^", "&", "== != === !==", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in words(operators)}
_LOGICAL = words("&& || and or")
_VALUE_START = re.compile(rb"[\w$\"'`]")
_NEGATIONS = words("! not")
_SEPARATORS = ASSIGNMENTS | words(", ; : if while elif return") | {NEWLINE}


class ConflictError(Exception):
    """Why a change cannot be made in the tree's code."""


class Splice(NamedTuple):
    """The statement's tokens `start` to `end` give way to those that `change` brings."""

    start: int
    end: int
    change: Change
    encloses: tuple[int, int] | None = None
    """The tree's tokens that must be put in parentheses, to be one operand of the new operator."""


def merge_tokens(
    old: Sequence[bytes],
    new: Sequence[bytes],
    own: Sequence[bytes],
    renames: Renames,
    may_replace: Callable[[Change], bool],
) -> list[Splice]:
    """`may_replace` says whether the tree's own form of some of the old tokens may give way to the new ones."""
    ours = _bracketed_changes(old, own)
    splices = []
    for change, overlapping in _regions(_bracketed_changes(old, new), ours):
        shift = sum(
            _growth(edit)
            for edit in ours
            if edit.a_end <= change.a_start and edit not in overlapping and edit.a_start < change.a_end
        )
        start = change.a_start + shift
        end = change.a_end + shift + sum(map(_growth, overlapping))
        found, added = tuple(own[start:end]), renamed(new[change.b_start : change.b_end], renames)
        if found == added:
            continue
        if change.a_start == change.a_end and overlapping:
            start = end = _beside_own_insertion(added, own, start, end)
        elif overlapping and found != renamed(old[change.a_start : change.a_end], renames):
            if not may_replace(Change(change.a_start, change.a_end, start, end)):
                raise ConflictError("the tree has other code where the patch replaces some")
        elif _runs_together(own[:start], added, own[end:]) > _runs_together(
            old[: change.a_start], added, old[change.a_end :]
        ):
            raise ConflictError("the tree has other code right beside what the patch changes")
        splices.append(_keeping_precedence(Splice(start, end, change), old, added, own))
    return splices


def _bracketed_changes(old: Sequence[bytes], new: Sequence[bytes]) -> list[Change]:
    """Joined until each has whole pairs of brackets, so that no bracket of one side is closed by one of the other."""
    joined: list[Change] = []
    is_open = False
    for change in changes(old, new):
        if is_open:
            change = change._replace(a_start=joined[-1].a_start, b_start=joined.pop().b_start)
        room = change.a_start - (joined[-1].a_end if joined else 0)
        whole = next((slid for slid in _slides(change, room, old, new) if _has_whole_pairs(slid, old, new)), None)
        is_open = whole is None
        joined.append(whole or change)
    return [Change(0, len(old), 0, len(new))] if is_open and _is_balanced(old) else joined


def _slides(change: Change, room: int, old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Change]:
    """The same change at each place further left, as `b } a {` is `a { b }`."""
    for _ in range(room):
        yield change
        if old[change.a_end - 1] != new[change.b_end - 1]:
            return
        change = Change(*(at - 1 for at in change))
    yield change


def _has_whole_pairs(change: Change, old: Sequence[bytes], new: Sequence[bytes]) -> bool:
    return _is_balanced(old[change.a_start : change.a_end]) and _is_balanced(new[change.b_start : change.b_end])


def _is_balanced(code: Sequence[bytes]) -> bool:
    opened, closed = sum(map(code.count, OPENERS)), sum(map(code.count, CLOSERS))
    return opened == closed and all(depth >= 0 for _, depth in depths(code))


def _runs_together(left: Sequence[bytes], added: Sequence[bytes], right: Sequence[bytes]) -> bool:
    """Would two names or literals stand side by side, as where the tree's list has no final comma?"""
    edges = ((*left[-1:], *added[:1]), (*added[-1:], *right[:1])) if added else ()
    return any(len(edge) == 2 and all(map(_VALUE_START.match, edge)) for edge in edges)


def _growth(change: Change) -> int:
    return (change.b_end - change.b_start) - (change.a_end - change.a_start)


def _regions(theirs: list[Change], ours: list[Change]) -> Iterator[tuple[Change, list[Change]]]:
    """Upstream's changes, each widened over the tree's that overlap it, and joined where they then meet."""
    pending = list(theirs)
    while pending:
        change = pending.pop(0)
        overlapping = [edit for edit in ours if _overlap(change, edit)]
        start = min([change.a_start, *(edit.a_start for edit in overlapping)])
        end = max([change.a_end, *(edit.a_end for edit in overlapping)])
        first = change.b_start - (change.a_start - start)
        if pending and pending[0].a_start < end:
            pending[0] = Change(start, pending[0].a_end, first, pending[0].b_end)
        else:
            yield Change(start, end, first, change.b_end + end - change.a_end), overlapping


def _overlap(one: Change, other: Change) -> bool:
    same_point = one.a_start == one.a_end == other.a_start == other.a_end
    return same_point or (one.a_start < other.a_end and other.a_start < one.a_end)


def _beside_own_insertion(added: Sequence[bytes], own: Sequence[bytes], start: int, end: int) -> int:
    """Where both add at one point, the order must not matter: both add a condition, or an item that has a name."""
    ours, closer = own[start:end], own[end : end + 1]
    is_named = added[0] == b"," == ours[0] and (b"=" in added or closer in ([b"}"], [NEWLINE]))
    if is_named or _LOGICAL.issuperset((added[0], ours[0])):
        return end
    if added[0] == b"," and list(ours) == [b","]:
        return start
    if _LOGICAL.issuperset((added[-1], ours[-1])):
        return start
    raise ConflictError("the tree has code of its own just where the patch adds to a statement")


def _keeping_precedence(splice: Splice, old: Sequence[bytes], added: Sequence[bytes], own: Sequence[bytes]) -> Splice:
    """An operator that the patch adds must bind all that it binds upstream, as `&&` does not in `a || b && bound`."""
    first, last = _expression(own, splice.start, splice.end)
    lead, trail = _expression(old, splice.change.a_start, splice.change.a_end)
    theirs, ours = old[lead:trail], own[first:last]
    loosest = _loosest(added)
    if not _LOGICAL.isdisjoint(added) and _is_inverted(theirs, ours):
        raise ConflictError("the patch adds to a condition that the tree words the other way round")
    if loosest >= len(_LEVELS) or _loosest(ours) >= min(loosest, _loosest(theirs)):
        return splice
    if added[0] in _LOGICAL and splice.start == splice.end == last:
        return splice._replace(encloses=(first, last))
    if added[-1] in _LOGICAL and splice.start == splice.end == first:
        return splice._replace(encloses=(first, last))
    raise ConflictError("the patch's operator would bind only a part of the tree's expression")


def _is_inverted(theirs: Sequence[bytes], ours: Sequence[bytes]) -> bool:
    their_logic, own_logic = ((_LOGICAL | _NEGATIONS).intersection(code) for code in (theirs, ours))
    return not (their_logic <= own_logic or own_logic <= their_logic)


def _expression(code: Sequence[bytes], start: int, end: int) -> tuple[int, int]:
    """The bounds of the expression around some tokens."""
    depth = 0
    while start and (depth or code[start - 1] not in _SEPARATORS | OPENERS):
        start -= 1
        depth += (code[start] in CLOSERS) - (code[start] in OPENERS)
    for word, depth in depths(code[end:]):
        if depth < 0 or (not depth and word in _SEPARATORS):
            break
        end += 1
    return start, end


def _loosest(code: Sequence[bytes]) -> int:
    """The level of the loosest operator outside brackets. `*`, `&` and `-` after another operator are unary."""
    outside = [word for word, depth in depths(code) if depth <= 0]
    binary = (word for before, word in zip([b"", *outside], outside, strict=False) if before not in _PRECEDENCE)
    is_unary = bool(outside) and outside[0] in (b"*", b"&")
    return min((_PRECEDENCE.get(word, len(_LEVELS)) for word in list(binary)[is_unary:]), default=len(_LEVELS))
