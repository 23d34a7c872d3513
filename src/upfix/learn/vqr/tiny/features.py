"""What the whole function says of each word: its brackets, its line, and how its name is used elsewhere."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upfix.code.tokens import CLOSERS, OPENERS
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.tiny.lexicon import SPELLINGS, STEMS_OF_A_NAME, Lexicon
from upfix.learn.vqr.traits import GRADES, TRAITS, grade, graded_traits

Numbers = NDArray[np.int64]

_OTHER_USES = 3
"""A name's first, previous and next."""
_COUNTS = 8


def feature_sizes(lexicon: Lexicon) -> list[int]:
    """The number of values of each column of `Features.columns`."""
    word, stem = len(lexicon.parts), len(lexicon.stems) + 1
    own = [word, SPELLINGS, *[stem] * STEMS_OF_A_NAME]
    return [*own, word, stem, *[word, word, word, stem] * _OTHER_USES, *[GRADES] * (_COUNTS + TRAITS)]


class Features:
    """Arrays with an entry for each word of a function."""

    def __init__(self, source: Source, lexicon: Lexicon) -> None:
        self.source = source
        self.lexicon = lexicon
        distinct: dict[bytes, int] = {}
        self.same: Numbers = np.array([distinct.setdefault(word, len(distinct)) for word in source.words])
        """Equal where the words are."""
        _, self.line_starts, self.lines = np.unique(source.lines, return_index=True, return_inverse=True)
        """The first word of each line of code, and each word's line among those."""
        own = np.array([*map(lexicon.describe, distinct)])[self.same]
        ids, is_value, stem = own[:, 0], own[:, 1] > 0, own[:, 2]
        heads, depths, commas = _brackets(source)
        around = np.stack([np.roll(ids, 1), np.roll(ids, -1), ids[heads], stem[heads]], axis=1)
        first, previous, following = _other_uses(self.same)
        here = np.arange(len(source))
        uses = [around[use] * (is_value & (use != here))[:, None] for use in (first, previous, following)]
        away = [(abs(self.lines[use] - self.lines) + 1) * (is_value & (use != here)) for use in (previous, following)]
        pairs = self.same * len(distinct) + np.roll(self.same, 1)
        triples = pairs * len(distinct) + np.roll(self.same, -1)
        in_line = here - self.line_starts[self.lines]
        counts = [depths, commas, in_line, *away, self.lines[first] * is_value, _repeats(pairs), _repeats(triples)]
        columns = [own, around[:, 2:], *uses, grade(np.stack(counts, axis=1)), graded_traits(source) % GRADES]
        self.columns = np.hstack(columns).astype(np.int16)
        """(word, feature)."""

    def of_lines(self, start: int = 0, stop: int = sys.maxsize) -> dict[str, NDArray[Any]]:
        """What the locator reads of these lines of code."""
        words = slice(*np.searchsorted(self.lines, [start, stop]))
        line_starts = self.line_starts[start:stop] - words.start
        return {"columns": self.columns[words], "lines": self.lines[words] - start, "line_starts": line_starts}

    def line_texts(self, lines: range) -> list[list[bytes]]:
        """The words of these lines of code; none for one outside the function."""
        words, starts = self.source.words, [*self.line_starts.tolist(), len(self.source)]
        return [words[starts[line] : starts[line + 1]] if 0 <= line < len(starts) - 1 else [] for line in lines]


def _brackets(source: Source) -> Numbers:
    """For each word: the word before its innermost bracket, how many are open, and the commas so far in that one."""
    rows: list[tuple[int, int, int]] = []
    open_ = [(-1, 0, 0)]
    for index, word in enumerate(source.words):
        rows.append(open_[-1])
        if word in OPENERS:
            open_.append((index - 1, len(open_), 0))
        elif word in CLOSERS and len(open_) > 1:
            open_.pop()
        elif word == b",":
            head, depth, commas = open_[-1]
            open_[-1] = head, depth, commas + 1
    return np.array(rows).T


def _other_uses(same: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """The first, previous and next place of each word; its own where there is none."""
    order = np.argsort(same, kind="stable")
    linked = same[order[1:]] == same[order[:-1]]
    previous, following = np.arange(len(same)), np.arange(len(same))
    previous[order[1:][linked]] = order[:-1][linked]
    following[order[:-1][linked]] = order[1:][linked]
    return np.unique(same, return_index=True)[1][same], previous, following


def _repeats(values: Numbers) -> Numbers:
    _, members, counts = np.unique(values, return_inverse=True, return_counts=True)
    repeats: Numbers = counts[members] - 1
    return repeats
