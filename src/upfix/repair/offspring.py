"""The mutations of one program, the likeliest first."""

import heapq
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from upfix.repair.edits.catalogue import LATE_RULES
from upfix.repair.guide import Guide
from upfix.repair.luck import PLAUSIBLE_COST, weighed
from upfix.repair.place import EditSource, Place, is_include
from upfix.repair.variant import Mutation

_NATURALNESS_WORTH, _GREATEST_GAIN = 0.15, 5
"""Naturalness moves an edit by less than its kind or its line does: many a fix is unusual code."""
_LATE = 2.0
"""About what the likeliest edit of a late source costs."""
_GUIDE_WORTH = 1.5
_UNNATURAL_GAIN, _UNNATURAL_COST = -0.5, 3


@dataclass(frozen=True, slots=True)
class Ranking:
    """Where mutations come from, and what orders them besides their own costs."""

    sources: Sequence[EditSource]
    guide: Guide | None = None
    cautious: bool = False
    """Wrong edits may well pass the tests. So one that is too unlikely to be offered is not tried."""
    delay: Callable[[bytes, Mutation], float] = lambda source, mutation: 0
    """How far one is put back for being slow to test."""


class Offspring:
    """Those of a function are made, and the naturalness of each is judged, only when their turn may come."""

    def __init__(self, places: Sequence[Place], ranking: Ranking) -> None:
        self._ranking = ranking
        late = [source for source in ranking.sources if source in LATE_RULES]
        early = [source for source in ranking.sources if source not in late]
        stages = [(place.least_cost, place, early) for place in places]
        stages += [(place.least_cost + _LATE, place, late) for place in places]
        self._stages = sorted(stages, key=lambda stage: stage[0])[::-1]
        self._heap: list[tuple[float, int, Mutation, Place | None]] = []
        """With its place, for one that has yet to be judged."""
        self._order = count()

    @property
    def next_cost(self) -> float:
        waiting = self._stages[-1][0] if self._stages else math.inf
        return min(waiting, self._heap[0][0]) if self._heap else waiting

    def add(self, mutation: Mutation, delay: float = 0, place: Place | None = None) -> None:
        if not self._ranking.cautious or mutation.cost - mutation.place_cost <= PLAUSIBLE_COST:
            heapq.heappush(self._heap, (mutation.turn + delay, next(self._order), mutation, place))

    def take(self, deadline: float) -> Iterator[Mutation]:
        while (self._heap or self._stages) and time.monotonic() < deadline:
            if self._stages and self._stages[-1][0] <= self.next_cost:
                self._expand(*self._stages.pop()[1:])
                continue
            _, _, mutation, place = heapq.heappop(self._heap)
            if place is None:
                yield mutation
            else:
                mutation = weighed(place.source, mutation) if self._ranking.cautious else mutation
                cost = mutation.cost + unnaturalness(place, mutation)
                self.add(mutation._replace(cost=cost), self._ranking.delay(place.source, mutation))

    def _expand(self, place: Place, sources: Sequence[EditSource]) -> None:
        made = (mutation for source in sources for mutation in source(place))
        mutations = [allowed for mutation in made if (allowed := place.confined(mutation))]
        if guide := self._ranking.guide:
            gains = guide.gains(place.source, place.language, [mutation.edits[0] for mutation in mutations])
            costs = [-_GUIDE_WORTH * gain + _UNNATURAL_COST * (gain < _UNNATURAL_GAIN) for gain in gains]
            mutations = [m._replace(cost=max(0.1, m.cost + cost)) for m, cost in zip(mutations, costs, strict=True)]
        for mutation in mutations:
            self.add(mutation, place=place)


def unnaturalness(place: Place, mutation: Mutation) -> float:
    """What the project's own model of tokens adds to a cost. A model's proposal is natural in its own way."""
    model, edits = place.project.token_model, [edit for edit in mutation.edits if not is_include(edit)]
    if mutation.divisible or not edits or not model.knows(place.path):
        return 0
    gain = min(max(model.gain(place.path, place.source, edits), -_GREATEST_GAIN), _GREATEST_GAIN)
    return _NATURALNESS_WORTH * (_GREATEST_GAIN - gain)
