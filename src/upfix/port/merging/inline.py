"""The three-way merge of one statement, by its tokens. The patch's change must mean in it what it means upstream."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from upfix.code.align import Change, changes
from upfix.code.brackets import depths
from upfix.code.expressions import LOGICAL, binds_only_part, expressions_around
from upfix.code.lang.base import words
from upfix.code.renames import Renames, renamed
from upfix.code.tokens import CLOSERS, NEWLINE, OPENERS

_VALUE_START = re.compile(rb"[\w$\"'`]")
_LOGIC = LOGICAL | words("! not")
_OPPOSITES = (words("== !="), words("=== !=="), words("if unless"), words("while until"))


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
    if is_named or LOGICAL.issuperset((added[0], ours[0])):
        return end
    if added[0] == b"," and list(ours) == [b","]:
        return start
    if LOGICAL.issuperset((added[-1], ours[-1])):
        return start
    raise ConflictError("the tree has code of its own just where the patch adds to a statement")


def _keeping_precedence(splice: Splice, old: Sequence[bytes], added: Sequence[bytes], own: Sequence[bytes]) -> Splice:
    """An operator or a call that the patch adds must take all of the tree's expression, if it does of upstream's."""
    changed = splice.change.a_start, splice.change.a_end
    their_span, span = expressions_around(added, old, changed, own, (splice.start, splice.end))
    theirs, ours = old[their_span], own[span]
    if not LOGICAL.isdisjoint(added) and _is_inverted(_with_keyword(old, their_span), _with_keyword(own, span)):
        raise ConflictError("the patch adds to a condition that the tree words the other way round")
    argument = b"(", *own[splice.start : splice.end], b")"
    is_wrapped = splice.start < splice.end and tuple(added[-len(argument) :]) == argument
    if is_wrapped and splice.change.a_end == their_span.stop and splice.end < span.stop:
        raise ConflictError("the patch's call would take only a part of the tree's expression")
    if not binds_only_part(added, theirs, ours):
        return splice
    is_appended = added[0] in LOGICAL and splice.start == span.stop
    is_prepended = added[-1] in LOGICAL and splice.end == span.start
    if is_appended or is_prepended:
        return splice._replace(encloses=(span.start, span.stop))
    raise ConflictError("the patch's operator would bind only a part of the tree's expression")


def _with_keyword(code: Sequence[bytes], expression: slice) -> Sequence[bytes]:
    return code[max(expression.start - 1, 0) : expression.stop]


def _is_inverted(theirs: Sequence[bytes], ours: Sequence[bytes]) -> bool:
    """Each has a piece of logic that the other lacks, or one has the opposite of the other's."""
    only_theirs, only_ours = set(theirs) - set(ours), set(ours) - set(theirs)
    return any(only_theirs & kind and only_ours & kind for kind in (_LOGIC, *_OPPOSITES))
