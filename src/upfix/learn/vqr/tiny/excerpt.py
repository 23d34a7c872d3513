"""The words around the suspect lines, and a fix of them as a sequence of choices.

A fix is

    (start, end, word...)... END

where `start` and `end` point at rows of the excerpt, and a word is one of the lexicon or is copied from a row. The
choices are numbered in that order: the lexicon's ids, a copy of each row, and each row as a position.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from upfix.code.tokens import CLOSERS, OPENERS
from upfix.learn.vqr.rewrites import Part, Rewrite
from upfix.learn.vqr.source import is_value
from upfix.learn.vqr.tiny.features import Features, Numbers
from upfix.learn.vqr.tiny.layout import without_layout
from upfix.learn.vqr.tiny.lexicon import END, UNKNOWN, Lexicon

_FARTHEST_LINE, _LONGEST_MATCH, _LIKENESSES = 6, 7, 6
_DISTANCES = np.array([-40, -20, -10, -5, -2, -1, 0, 1, 2, 3, 4, 6, 10, 20, 40])
_SHARE_BEFORE = 0.6
"""Of an excerpt. A fix more often uses a name from above than from below."""
_SHARE_GIVEN = 0.75
"""Of an excerpt, at most. The rest is context."""

LOCATION_SIZES = [2 * _FARTHEST_LINE + 2, 4, _LIKENESSES, _LIKENESSES, _LIKENESSES]
CUE_SIZES = [len(_DISTANCES) + 2, _LONGEST_MATCH + 1, _LONGEST_MATCH + 1, _LIKENESSES, 4, 8]


def query_sizes(lexicon: Lexicon) -> list[int]:
    return [len(lexicon.parts), 3, 3, 3, 3, 8, _LONGEST_MATCH + 1]


@dataclass(frozen=True)
class State:
    """A fix so far. Its rewrites count in rows, and the last one is still being written."""

    expects: Literal["start", "end", "word"] = "start"
    rewrites: tuple[Rewrite, ...] = ()
    choice: int = END
    unclosed: int = 0
    """The brackets that the fix has opened, less those that it has closed."""
    matches: Numbers | None = None
    """For each row, how many of the words before it are also the last words before the point of writing."""


class Step(NamedTuple):
    """What the decoder is told before a choice."""

    query: Numbers
    pointed: Numbers
    """The rows of the last choice, and of the rewrite's start and end."""
    cues: NDArray[np.uint8]
    """(row, cue): how each row stands to the rewrite."""
    allowed: NDArray[np.bool_]


def stacked(steps: Sequence[Step]) -> dict[str, NDArray[Any]]:
    return dict(zip(Step._fields, map(np.array, zip(*steps, strict=True)), strict=True))


class Excerpt:
    """`size` rows, of which those past the function's end are empty.

    `given` are the words of the suspect lines. Every rewrite begins at one of them, or just after.
    """

    def __init__(self, features: Features, given: Sequence[int], size: int) -> None:
        self.source, self.lexicon, self.size = features.source, features.lexicon, size
        spare = size - (given[-1] - given[0])
        begin = max(min(given[0] - round(spare * _SHARE_BEFORE), len(self.source) - size), 0)
        self.span = range(begin, min(begin + size, len(self.source)))
        self._words = self.source.words[begin : self.span.stop]
        self._same = self._by_row(features.same[self.span] + 1)
        self._given = np.zeros(size, bool)
        self._given[np.subtract(given, begin)] = True
        self._starts = (self._given | np.concatenate([[False], self._given[:-1]])) & (self._same > 0)
        self._lines = self._by_row(features.lines[self.span])
        self._depths = np.cumsum([0, *map(_opens, self._words), *[0] * (size - len(self.span))])[:size]
        rows = self._by_row(np.hstack([features.columns[self.span], self._location(features)], dtype=np.int16))
        self.inputs: dict[str, NDArray[Any]] = {"rows": rows, "scores": np.float32(1) * self._given, "same": self._same}
        """What the encoder reads. The scores, from which the mask is made, are 1 on the given lines."""
        self._cues: dict[object, NDArray[np.uint8]] = {}
        self._copies = len(self.lexicon.parts)
        self._positions = self._copies + size
        self._first_rows = {word: row for row, word in reversed([*enumerate(self._words)]) if word}
        self.merged: Numbers = np.arange(self._positions + size)
        """For each choice, the one that stands for all that write the same word."""
        self.merged[self._copies : self._copies + len(self.span)] = [*map(self._choice_of, self._words)]

    def encode(self, rewrites: Sequence[Rewrite]) -> list[int]:
        """The choices that make those of `rewrites` that start on a given line here; none if one goes too far."""
        choices: list[int] = []
        for start, end, parts in rewrites:
            if start in self.span and self._given[start - self.span.start]:
                if end not in self.span:
                    return []
                choices += [self._positions + index - self.span.start for index in (start, end)]
                choices += map(self._choice_of, without_layout(self.source, parts))
        return [*choices, END]

    def decode(self, state: State) -> list[Rewrite]:
        """Its rewrites of the function, still without layout."""
        return [Rewrite(self.span[start], self.span[end], parts) for start, end, parts in state.rewrites]

    def label(self, choice: int) -> str:
        if choice >= self._positions:
            return f"at {self._words[choice - self._positions].decode(errors='replace')}"
        part = self._part(choice)
        return part.decode(errors="replace") or "<end>" if isinstance(part, bytes) else f"<{part.name.lower()}>"

    def advance(self, state: State, choice: int) -> State:
        row = choice - self._positions
        if row >= 0 and state.expects != "end":
            return State("end", (*state.rewrites, Rewrite(row, row, ())), choice, state.unclosed, self._match(row, -1))
        *done, (start, end, parts) = state.rewrites
        if row >= 0:
            unclosed = state.unclosed - int(self._depths[row] - self._depths[start])
            return State("word", (*done, Rewrite(start, row, ())), choice, unclosed, state.matches)
        part, matches = self._part(choice), state.matches
        if isinstance(part, bytes) and matches is not None:
            writes_it = self.merged[self._copies : self._positions - 1] == choice
            matches = np.concatenate([[0], np.minimum(matches[:-1] + 1, _LONGEST_MATCH) * writes_it])
        rewrites = (*done, Rewrite(start, end, (*parts, part)))
        return replace(state, rewrites=rewrites, choice=choice, unclosed=state.unclosed + _opens(part), matches=matches)

    def step(self, state: State) -> Step:
        cues, allowed = np.zeros((self.size, len(CUE_SIZES)), np.uint8), np.zeros(len(self.merged), bool)
        positions = allowed[self._positions :]
        if state.matches is None:
            positions[:] = self._starts
            first = int(self._given.argmax())
            return Step(np.array([END, 0, 1, 0, 0, 0, 0]), np.array([first] * 3), cues, allowed)
        start, end, parts = state.rewrites[-1]
        key = (state.expects, state.rewrites[:-1], start, end)
        if key not in self._cues:
            self._cues[key] = self._rewrite_cues(state)
        cues[:] = self._cues[key]
        cues[:, 1] = state.matches
        if state.expects == "end":
            positions[start : len(self.span)] = True
        else:
            allowed[END + 1 : self._positions] = self.merged[END + 1 : self._positions] != UNKNOWN
            allowed[self._copies + len(self.span) : self._positions] = False
            allowed[UNKNOWN] = True
            if parts or end > start:
                allowed[END] = not state.unclosed
                positions[end + 1 :] = self._starts[end + 1 :]
        pointed = state.choice - self._positions
        if pointed < 0:
            copied = (self.merged[self._copies : self._positions] == state.choice) * (np.roll(state.matches, -1) + 1)
            pointed = int(copied.argmax()) if copied.any() else start
        rejoins = state.matches[(self._same == self._same[end]) & (np.arange(self.size) != end)].max(initial=0)
        query = [
            state.choice if state.choice < self._copies else UNKNOWN,
            1 if state.expects == "end" else 2,
            np.sign(state.unclosed) + 1,
            min(len(state.rewrites), 2),
            1 + (self._given & (self._lines > self._lines[max(start, end - 1)])).any(),
            min(len(parts), 3) + 4 * (end > start),
            rejoins,
        ]
        return Step(np.array(query), np.array([pointed, start, end]), cues, allowed)

    def _rewrite_cues(self, state: State) -> NDArray[np.uint8]:
        """The cues that stay the same while one rewrite's words are written."""
        *done, (start, end, _) = state.rewrites
        rows, cues = np.arange(self.size), np.zeros((self.size, len(CUE_SIZES)), np.uint8)
        cues[:, 0] = 1 + np.searchsorted(_DISTANCES, rows - start, "right")
        cues[:, 4] = 2 + np.sign(self._depths - self._depths[start])
        cues[:, 5] = np.isin(self._same, self._same[start:end])
        if state.expects == "word":
            cues[:, 2] = self._match(end - 1, 1)
            if gone := next(filter(is_value, self._words[start:end]), None):
                cues[: len(self.span), 3] = [_likeness(gone, word) if is_value(word) else 0 for word in self._words]
        if done:
            # A second rewrite often repeats the first, or puts back what that took out.
            cues[:, 5] += np.isin(self._same, self._same[done[-1].start : done[-1].end]) * np.uint8(2)
            cues[: len(self.span), 5] += np.array([4 * (word in done[-1].parts) for word in self._words], np.uint8)
        return cues

    def _match(self, row: int, direction: int) -> Numbers:
        """For each row, how many words before it (or after it) are the same as those of `row`."""
        margin = np.zeros(_LONGEST_MATCH + 1, np.int64)
        padded = np.concatenate([margin, self._same, margin])
        offsets = len(margin) + direction * np.arange(1, _LONGEST_MATCH + 1)
        wanted = padded[row + offsets]
        equal = (padded[np.arange(self.size)[:, None] + offsets] == wanted) & (wanted > 0)
        lengths: Numbers = equal.cumprod(axis=1).sum(axis=1)
        return lengths

    def _location(self, features: Features) -> Numbers:
        """How each word stands to the suspect lines: how far it is, whether they hold it, how alike its line is."""
        lines = features.lines[self.span]
        given = np.unique(self._lines[self._given])
        offsets = lines[:, None] - given
        nearest = np.take_along_axis(offsets, abs(offsets).argmin(axis=1, keepdims=True), axis=1)[:, 0]
        same = features.same[self.span]
        held = np.isin(same, same[nearest == 0]) + 2 * np.isin(same, same[nearest == -1])
        texts = features.line_texts(range(lines[0] - 1, lines[-1] + 2))
        places, suspect = lines - lines[0] + 1, given[0] - lines[0] + 1
        like_it, like_above = (
            np.array([_likeness(texts[at], text) for text in texts]) for at in (suspect, suspect - 1)
        )
        distance = 1 + _FARTHEST_LINE + nearest.clip(-_FARTHEST_LINE, _FARTHEST_LINE)
        return np.stack([distance, held, like_it[places], like_it[places + 1], like_above[places - 1]], axis=1)

    def _by_row(self, by_word: NDArray[Any]) -> NDArray[Any]:
        rows = np.zeros((self.size, *by_word.shape[1:]), by_word.dtype)
        rows[: len(by_word)] = by_word
        return rows

    def _choice_of(self, part: Part) -> int:
        if part == b"#" and self.source.language.preprocessed:
            return UNKNOWN  # a directive ends with its line, which the words do not show
        if part in self.lexicon.ids:
            return self.lexicon.ids[part]
        return (
            self._copies + self._first_rows[part] if isinstance(part, bytes) and part in self._first_rows else UNKNOWN
        )

    def _part(self, choice: int) -> Part:
        return self.lexicon.parts[choice] if choice < self._copies else self._words[choice - self._copies]


def excerpts(features: Features, given: Sequence[int], size: int) -> Iterator[Excerpt]:
    """As many as it takes to hold the words `given`. A line is divided among them only if it is too long for one."""
    while given:
        count = bisect_left(given, given[0] + size * _SHARE_GIVEN)
        if count < len(given):
            count = bisect_left(given, features.line_starts[features.lines[given[count]]]) or count
        yield Excerpt(features, given[:count], size)
        given = given[count:]


def _opens(part: Part) -> int:
    return (part in OPENERS) - (part in CLOSERS)


def _likeness(a: bytes | list[bytes], b: bytes | list[bytes]) -> int:
    return int(Indel.normalized_similarity(a, b) * (_LIKENESSES - 1))
