"""The one aligner: which tokens or lines of one sequence are which of another.

A longest common subsequence alone is slow on whole files and pairs up stray punctuation. So phrases that occur once on
each side anchor the alignment, long ones first, and the subsequence only fills what is left between them.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq, Postfix, Prefix

_PHRASE_SIZES = (16, 5, 2)
_LONG_PHRASE = 150
_LARGEST_TABLE = 50_000_000
"""Cells of a subsequence table. A larger stretch with no phrase in common counts as replaced."""


class Block(NamedTuple):
    """`a[a : a + size] == b[b : b + size]`."""

    a: int
    b: int
    size: int


class Change(NamedTuple):
    """`a[a_start:a_end]` became `b[b_start:b_end]`."""

    a_start: int
    a_end: int
    b_start: int
    b_end: int


def spell(*sequences: Sequence[Hashable]) -> list[str]:
    """Each sequence as a string with one character an item, on which searching and slicing run at C speed."""
    alphabet: defaultdict[Hashable, str] = defaultdict(map(chr, count(1)).__next__)
    return [s if isinstance(s, str) else "".join(map(alphabet.__getitem__, s)) for s in sequences]


def align(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Block]:
    """The stretches that `a` and `b` share, in order. Two strings are taken as already spelled."""
    x, y = spell(a, b)
    blocks: list[Block] = []
    for block in _align(x, y, 0, 0, _PHRASE_SIZES):
        if blocks and (last := blocks[-1]).a + last.size == block.a and last.b + last.size == block.b:
            blocks[-1] = Block(last.a, last.b, last.size + block.size)
        elif block.size:
            blocks.append(block)
    return blocks


def changes(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Change]:
    """What lies between the shared stretches."""
    found, i, j = [], 0, 0
    for block in [*align(a, b), Block(len(a), len(b), 0)]:
        if (i, j) != (block.a, block.b):
            found.append(Change(i, block.a, j, block.b))
        i, j = block.a + block.size, block.b + block.size
    return found


def shared_ends(a: Sequence[Hashable], b: Sequence[Hashable]) -> tuple[int, int]:
    """How many items `a` and `b` share at their start, and how many of the rest at their end."""
    head = Prefix.similarity(a, b)
    return head, Postfix.similarity(a[head:], b[head:])


def distance(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """The fewest insertions and deletions that turn `a` into `b`."""
    return Indel.distance(a, b)


def similarity(a: Sequence[Hashable], b: Sequence[Hashable], *, least: float = 0) -> float:
    """From 0, nothing shared, to 1, equal. Less than `least` counts as 0, which is told much sooner."""
    return Indel.normalized_similarity(a, b, score_cutoff=least)


def _unique_matches(a: str, b: str, size: int) -> list[Block]:
    """Stretches of two spelled sequences around phrases of `size` items that each holds once, in the order of `a`."""
    phrases_a = [a[i : i + size] for i in range(len(a) - size + 1)]
    phrases_b = [b[i : i + size] for i in range(len(b) - size + 1)]
    counts_a, counts_b = Counter(phrases_a), Counter(phrases_b)
    places = dict(zip(phrases_b, count()))
    found: list[Block] = []
    i = 0
    while i < len(phrases_a):
        phrase = phrases_a[i]
        if counts_a[phrase] == 1 and counts_b.get(phrase) == 1:
            found.append(Block(i, places[phrase], _shared_length(a, i, b, places[phrase])))
            i += found[-1].size
        else:
            i += 1
    return found


def best_chain(points: Sequence[tuple[int, int, float]], adjacency: float = 0) -> list[int]:
    """The positions of the heaviest chain of points `(a, b, weight)` that rises in both `a` and `b`.

    The points come in rising order of `a`, and in falling order of `b` where `a` is equal. A point that follows
    another at once on both sides weighs `adjacency` more.
    """
    ranks = {b: rank for rank, b in enumerate(sorted({b for _, b, _ in points}), 1)}
    best = [(0.0, -1)] * (len(ranks) + 1)  # a Fenwick tree of (weight, last point) by rank in b
    ending_at: dict[tuple[int, int], tuple[float, int]] = {}
    previous = []
    for index, (a, b, weight) in enumerate(points):
        top, rank = ending_at.get((a - 1, b - 1), (0.0, -1)), ranks[b] - 1
        while rank:
            top, rank = max(top, best[rank]), rank & (rank - 1)
        previous.append(top[1])
        ending_at[a, b] = top[0] + weight + adjacency, index
        rank = ranks[b]
        while rank < len(best):
            best[rank], rank = max(best[rank], (top[0] + weight, index)), rank + (rank & -rank)
    chain, index = [], max(best)[1]
    while index >= 0:
        chain.append(index)
        index = previous[index]
    return chain[::-1]


def _anchors(blocks: list[Block]) -> list[Block]:
    """Of `blocks`, in the order of `a`, those that keep that order in `b` and cover the most, cut to not overlap."""
    chain = [blocks[index] for index in best_chain(blocks)]
    return [block._replace(size=min(block.size, after.b - block.b)) for block, after in pairwise(chain)] + chain[-1:]


def _shared_length(a: str, i: int, b: str, j: int) -> int:
    length, step = 0, 256
    while True:
        shared = Prefix.similarity(a[i + length : i + length + step], b[j + length : j + length + step])
        length += shared
        if shared < step:
            return length
        step *= 2


def _long_match(a: str, b: str) -> Block | None:
    """A place at which to cut two long, like sequences: a long phrase, found once, about where it should be."""
    if min(len(a), len(b)) < 8 * _LONG_PHRASE:
        return None
    growth = len(b) - len(a)
    likely_shifts = range(min(growth, 0) - _LONG_PHRASE, max(growth, 0) + _LONG_PHRASE + 1)
    for start in (len(a) * eighths // 8 for eighths in (4, 3, 5, 2, 6)):
        phrase = a[start : start + _LONG_PHRASE]
        if (found := b.find(phrase)) > 0 and found - start in likely_shifts and a.count(phrase) == 1 == b.count(phrase):
            return Block(start, found, _LONG_PHRASE)
    return None


def _align(a: str, b: str, at_a: int, at_b: int, sizes: tuple[int, ...]) -> Iterator[Block]:
    if not (a and b):
        return
    head, tail = shared_ends(a, b)
    yield Block(at_a, at_b, head)
    a, b, at_a, at_b = a[head : len(a) - tail], b[head : len(b) - tail], at_a + head, at_b + head
    while sizes and sizes[0] > min(len(a), len(b)):
        sizes = sizes[1:]
    if middle := _long_match(a, b):
        yield from _align(a[: middle.a], b[: middle.b], at_a, at_b, sizes)
        yield from _align(a[middle.a :], b[middle.b :], at_a + middle.a, at_b + middle.b, sizes)
    elif sizes:
        i = j = 0
        for anchor in _anchors(_unique_matches(a, b, sizes[0])):
            yield from _align(a[i : anchor.a], b[j : anchor.b], at_a + i, at_b + j, sizes[1:])
            yield Block(at_a + anchor.a, at_b + anchor.b, anchor.size)
            i, j = anchor.a + anchor.size, anchor.b + anchor.size
        yield from _align(a[i:], b[j:], at_a + i, at_b + j, sizes[1:])
    elif 0 < len(a) * len(b) <= _LARGEST_TABLE:
        yield from (Block(at_a + m.a, at_b + m.b, m.size) for m in LCSseq.editops(a, b).as_matching_blocks())
    yield Block(at_a + len(a), at_b + len(b), tail)
