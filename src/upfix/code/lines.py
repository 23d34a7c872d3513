"""Which line of one version of a file is which of another, where spacing and some of the words may differ."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from upfix.code.align import Block, align, best_chain, similarity
from upfix.code.merge import split_lines

_LEAST_LIKENESS = 0.6
"""Of two lines' characters, for one to count as an edited form of the other."""
_MOST_COMPARISONS = 40_000
"""A stretch that would take more has been rewritten, and its like lines are chance."""


def pair_lines(old: Sequence[bytes], new: Sequence[bytes]) -> dict[int, int]:
    """The position in `new` of each line of `old` that has one, in order. A lone bracket or blank line has none."""
    old, new = ([b"".join(line.split()) for line in lines] for lines in (old, new))
    blocks = [block for block in align(old, new) if any(map(_has_words, old[block.a : block.a + block.size]))]
    pairs: dict[int, int] = {}
    i = j = 0
    for block in [*blocks, Block(len(old), len(new), 0)]:
        pairs.update((i + a, j + b) for a, b in _edited_lines(old[i : block.a], new[j : block.b]))
        pairs.update((block.a + step, block.b + step) for step in range(block.size))
        i, j = block.a + block.size, block.b + block.size
    for a, b in list(pairs.items()):
        for step in (1, -1):
            pairs |= _equal_neighbours(old, new, pairs, a, b, step)
    return dict(sorted(pairs.items()))


def nearest_line(old: bytes, new: bytes, line: int) -> int:
    """The number in `new` of a line of `old` or, if it is not there, of the line that is in its place."""
    if old == new or line < 1:
        return line
    pairs = _pairs_of(old, new)
    if line - 1 in pairs:
        return pairs[line - 1] + 1
    previous = max((b for a, b in pairs.items() if a < line), default=-1)
    return max(1, min(previous + 2, len(split_lines(new))))


@lru_cache(maxsize=16)
def _pairs_of(old: bytes, new: bytes) -> dict[int, int]:
    return pair_lines(split_lines(old), split_lines(new))


def _has_words(line: bytes) -> bool:
    return bool(line.translate(None, b"{}()[];,/*"))


def _edited_lines(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    if len(old) * len(new) > _MOST_COMPARISONS:
        return
    points = [
        (a, b, likeness)
        for a in range(len(old))
        for b in reversed(range(len(new)))
        if _has_words(old[a]) and (likeness := similarity(old[a], new[b], least=_LEAST_LIKENESS))
    ]
    yield from (points[index][:2] for index in best_chain(points))


def _equal_neighbours(
    old: Sequence[bytes], new: Sequence[bytes], pairs: dict[int, int], a: int, b: int, step: int
) -> dict[int, int]:
    """The equal lines that go on from a pair, up or down, as far as the next pair."""
    if a + step in pairs:
        return {}
    ahead = range(a + step, len(old) if step > 0 else -1, step)
    limit = next((pairs[at] for at in ahead if at in pairs), len(new) if step > 0 else -1)
    found = {}
    for i, j in zip(ahead, range(b + step, limit, step), strict=False):
        if i in pairs or old[i] != new[j]:
            break
        found[i] = j
    return found
