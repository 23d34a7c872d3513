"""What the whole function says of each word, and a window alone cannot show. The locator reads it."""

from collections import Counter, defaultdict
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from upfix.learn.vqr.source import Source, is_value

TRAITS, GRADES = 10, 16


def graded_traits(source: Source) -> NDArray[np.uint8]:
    """(word, trait): graded counts. Each trait has a range of `GRADES` numbers to itself."""
    _, firsts, lengths = np.unique(source.lines, return_index=True, return_counts=True)
    counts = np.hstack([np.repeat(_of_lines(source, firsts.tolist()), lengths, axis=0), _of_values(source)])
    return np.asarray(grade(counts) + GRADES * np.arange(TRAITS), np.uint8)


def grade(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Counts on a logarithmic scale, from 0 to under `GRADES`."""
    return np.asarray(np.minimum(1.5 * np.log2(counts + 1), GRADES - 1), np.int64)


def _of_lines(source: Source, firsts: list[int]) -> list[tuple[int, ...]]:
    """Where each line stands, how long and how usual its shape is, and what sets it off from the line before."""
    masked = [b"" if is_value(word) else word for word in source.words]
    shapes = [tuple(masked[start:end]) for start, end in pairwise([*firsts, len(source)])]
    alike = Counter(shapes)
    return [
        (
            *(len(shapes), number, len(shapes) - number - 1, len(source.indentation(first).expandtabs(4))),
            *(len(shape), alike[shape], source.breaks(first), len(source.gap(first).strip())),
        )
        for number, (first, shape) in enumerate(zip(firsts, shapes, strict=True))
    ]


def _of_values(source: Source) -> NDArray[np.int64]:
    """Which use of its name or literal each word is, counted from the start and from the end."""
    uses, turns = Counter(source.words), defaultdict[bytes, "count[int]"](count)
    earlier = np.array([next(turns[word]) for word in source.words])
    both_ways = np.stack([earlier + 1, [*map(uses.__getitem__, source.words)] - earlier], axis=1)
    return np.where(np.array([*map(is_value, source.words)])[:, None], both_ways, 0)
