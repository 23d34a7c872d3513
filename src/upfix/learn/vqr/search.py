"""Beam search, for either kind of repairer."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from upfix.learn.vqr.locating import Scores
from upfix.learn.vqr.rewrites import Rewrite


class Beam(NamedTuple):
    score: float
    """The sum of its ids' log-probabilities."""
    ids: tuple[int, ...]
    state: Any


class Site(Protocol):
    """A span of a function's words, encoded and ready to be decoded."""

    span: range
    start: Any
    """The state of an empty target."""
    closing: int
    longest: int

    def step(self, beams: Sequence[Beam], parents: list[int], past: Any) -> tuple[Scores, Any]:
        """(beam, id): log-probabilities, minus infinity where an id may not come next. `past` is None at first."""

    def advance(self, state: Any, id: int) -> Any: ...

    def outcome(self, beam: Beam) -> Hashable | None:
        """Equal for whole targets that make the same code, and None for one that is of no use."""

    def rewrites(self, beam: Beam) -> list[Rewrite]: ...

    def attention(self, past: Any) -> list[float]:
        """How much the last step of the first beam attended to each word of the span."""

    def label(self, id: int) -> str: ...


def beam_search(site: Site, width: int, floor: float = -math.inf) -> list[Beam]:
    """The likeliest whole targets, best first, as far as they score over `floor`. A width of 1 is greedy decoding."""
    live, parents, past = [Beam(0.0, (), site.start)], [0], None
    done: dict[Hashable, Beam] = {}
    best: list[Beam] = []
    for _ in range(site.longest):
        totals, past = site.step(live, parents, past)
        totals += np.array([[beam.score] for beam in live], np.float32)
        extended, live, parents = live, [], []
        for rank, (parent, id, score) in enumerate(_highest(totals, 2 * width)):
            if score <= floor:
                break
            beam = Beam(score, (*extended[parent].ids, id), extended[parent].state)
            if id != site.closing:
                if len(live) < width:
                    live.append(beam._replace(state=site.advance(beam.state, id)))
                    parents.append(parent)
            elif rank < width and (outcome := site.outcome(beam)) is not None:
                done[outcome] = max(beam, done.get(outcome, beam), key=lambda beam: beam.score)
        best = sorted(done.values(), key=lambda beam: -beam.score)[:width]
        if len(best) == width:
            floor = max(floor, best[-1].score)
        if not live or live[0].score <= floor:
            break
    return best


def cross_attention(site: Site, ids: Sequence[int]) -> list[list[float]]:
    """(id, word): where the query that wrote each id looked, as a mean over heads and blocks."""
    weights, beam, past = [], Beam(0.0, (), site.start), None
    for id in ids:
        _, past = site.step([beam], [0], past)
        weights.append(site.attention(past))
        if id != site.closing:
            beam = Beam(0.0, (*beam.ids, id), site.advance(beam.state, id))
    return weights


def _highest(totals: Scores, count: int) -> list[tuple[int, int, float]]:
    """The row, column and value of the highest finite entries, in order."""
    flat = totals.ravel()
    # No entry under the count-th highest of these maxima can be among them, which spares sorting the rest.
    maxima = np.maximum.reduceat(flat, np.linspace(0, len(flat), min(16 * count, len(flat)), False, dtype=int))
    places = np.flatnonzero(flat >= max(np.sort(maxima)[-count:][0], np.finfo(np.float32).min))
    places = places[np.argsort(-flat[places], kind="stable")[:count]]
    rows, columns = np.unravel_index(places, totals.shape)
    return list(zip(rows.tolist(), columns.tolist(), flat[places].tolist(), strict=True))
