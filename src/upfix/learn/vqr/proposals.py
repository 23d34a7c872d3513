"""From a function to whole repaired functions: which windows to decode, and how their rewrites join."""

import math
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from upfix.code.tokens import Tokens
from upfix.learn.vqr.grammar import Grammar
from upfix.learn.vqr.locating import true_scores
from upfix.learn.vqr.rewrites import Rewrite, apply_rewrites
from upfix.learn.vqr.runtime import Memory, Runtime
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.windows import Reading, Scores, Window

_MOST_WINDOWS = 4


class Site(NamedTuple):
    window: Window
    grammar: Grammar
    memory: Memory


class Inquiry:
    """One function, encoded and ready to be decoded at any width.

    Given `lines`, they take the locator's place: they make the mask, and every rewrite begins on or just after them.
    """

    def __init__(self, runtime: Runtime, source: Source, lines: Collection[int] = ()) -> None:
        self.source = source
        self._runtime = runtime
        lines = {source.code_line_from(line) for line in lines}
        given = source.words_on(lines)
        self.scores = true_scores(source, lines) if given else runtime.locate(source)
        starts = {index + after for index in given for after in (0, 1)} or set(range(len(source)))
        reading = Reading(source, runtime.vocabulary)
        self.sites: list[Site] = []
        for span in _suspect_spans(reading, self.scores):
            window = Window(reading, span)
            self.sites.append(Site(window, Grammar(window, starts, len(source)), runtime.encode(window, self.scores)))
            starts.difference_update(span)

    def candidates(self, width: int) -> list[bytes]:
        """At most `width` functions, best first. Each differs in its code from the others and from the original."""
        fixes: list[tuple[float, list[Rewrite]]] = [(0.0, [])]
        for site in self.sites:
            window, grammar, memory = site
            beams = [(beam.score, window.decode(beam.ids)) for beam in self._runtime.search(memory, grammar, width)]
            if site is not self.sites[0] and (doubt := 1 - self.scores[window.span].max()) > 0:
                beams.append((math.log(doubt), []))  # the locator may be wrong about a further place
            joined = [(score + more, _in_order(fix + added)) for score, fix in fixes for more, added in beams]
            fixes = sorted((fix for fix in joined if _are_apart(fix[1])), key=lambda fix: -fix[0])[:width] or fixes
        found = {tuple(self.source.tokens): self.source.text}
        for _, rewrites in fixes:
            text = apply_rewrites(self.source, rewrites)
            found.setdefault(tuple(Tokens(text, self.source.language).texts), text)
        return list(found.values())[1:]


def _suspect_spans(reading: Reading, scores: Scores) -> Iterator[range]:
    """A span around the highest score, and around each other one over a half that those before it leave out."""
    rest = scores.copy()
    for _ in range(_MOST_WINDOWS):
        peak = int(rest.argmax())
        # Where suspects follow the peak within reach, as given lines do, centre the window on them all.
        near = [index for index in np.flatnonzero(rest > 0.5).tolist() if index >= peak]
        last = max((index for index in near if reading.size(peak, index) <= 0.75 * reading.capacity), default=peak)
        span = reading.around(peak, last)
        yield span
        rest[span.start : span.stop] = 0
        if rest.max() <= 0.5:
            return


def _in_order(rewrites: list[Rewrite]) -> list[Rewrite]:
    return sorted(rewrites, key=lambda rewrite: rewrite.start)


def _are_apart(rewrites: list[Rewrite]) -> bool:
    return all(first.end < second.start for first, second in pairwise(rewrites))
