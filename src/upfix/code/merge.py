"""The one three-way merge of lines."""

from collections.abc import Iterator
from typing import NamedTuple

from upfix.code.align import Change, changes
from upfix.code.layout import line_end_of
from upfix.code.tokens import BOM


class Clash(NamedTuple):
    """Lines `start` to `end` of the tree's file, from 0, with upstream's lines for them before and after the patch."""

    start: int
    end: int
    before: list[bytes]
    after: list[bytes]


def merge_lines(before: bytes, after: bytes, own: bytes) -> bytes | None:
    """`own` with the change from `before` to `after`, or None where both changed the same or neighbouring lines."""
    if _surely_clashes(before, after, own):
        return None
    pieces = list(merged_pieces(before, after, own))
    return None if any(isinstance(p, Clash) for p in pieces) else b"".join(p for p in pieces if isinstance(p, bytes))


def merged_pieces(before: bytes, after: bytes, own: bytes) -> Iterator[bytes | Clash]:
    if own == before:
        yield after
        return
    yield BOM * own.startswith(BOM)
    before, after, own = (text.removeprefix(BOM) for text in (before, after, own))
    own_lines = split_lines(own)
    base, theirs, ours = (split_lines(text.replace(b"\r\n", b"\n")) for text in (before, after, own))
    line_end = line_end_of(own)
    done = our_shift = their_shift = 0
    for start, end, our_changes, their_changes in _regions(changes(base, ours), changes(base, theirs)):
        our_start, their_start = start + our_shift, start + their_shift
        our_shift += _growth(our_changes)
        their_shift += _growth(their_changes)
        our_end, new = end + our_shift, theirs[their_start : end + their_shift]
        if their_changes and new != ours[our_start:our_end]:
            yield b"".join(own_lines[done:our_start])
            old, new = ([line.replace(b"\n", line_end) for line in lines] for lines in (base[start:end], new))
            yield Clash(our_start, our_end, old, new) if our_changes else b"".join(new)
            done = our_end
    yield b"".join(own_lines[done:])


def split_lines(text: bytes) -> list[bytes]:
    """With their ends. Unlike `splitlines`, and like git, this takes no lone carriage return for one."""
    *lines, last = text.split(b"\n")
    return [line + b"\n" for line in lines] + [last] * bool(last)


def _surely_clashes(before: bytes, after: bytes, own: bytes) -> bool:
    """A quick look, which spares aligning a file that has drifted far: has it neither side of some change?"""
    before, after, own = (text.removeprefix(BOM).replace(b"\r\n", b"\n") for text in (before, after, own))
    base, theirs = split_lines(before), split_lines(after)
    return any(
        b"".join(base[max(c.a_start - 1, 0) : c.a_end + 1]) not in own
        and b"".join(theirs[c.b_start : c.b_end]) not in own
        for c in changes(base, theirs)
    )


def _regions(ours: list[Change], theirs: list[Change]) -> list[tuple[int, int, list[Change], list[Change]]]:
    """Stretches of the base in which changes overlap or touch, with each side's changes there."""
    regions: list[tuple[int, int, list[Change], list[Change]]] = []
    for change, side in sorted([*((c, 0) for c in ours), *((c, 1) for c in theirs)]):
        touches = regions and change.a_start <= regions[-1][1]
        start, end, our_part, their_part = regions.pop() if touches else (change.a_start, change.a_end, [], [])
        (their_part if side else our_part).append(change)
        regions.append((start, max(end, change.a_end), our_part, their_part))
    return regions


def _growth(found: list[Change]) -> int:
    return sum((change.b_end - change.b_start) - (change.a_end - change.a_start) for change in found)
