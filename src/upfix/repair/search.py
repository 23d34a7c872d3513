"""The genetic search. Each generation selects a parent by its fitness, and tests its likeliest untried offspring.

Fitness joins the test results with the cost of the parent's edits, in which naturalness has a part. Offspring come
from mutation, and from crossover with edits that helped another variant.
"""

import heapq
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from upfix.code.languages import language_of
from upfix.code.unit import unit_of
from upfix.repair.offspring import Offspring, Ranking
from upfix.repair.place import Place
from upfix.repair.running.pool import Outcome, Pool
from upfix.repair.variant import Mutation, Variant, rebased
from upfix.sandbox import Run

_MOST_STEPS = 6
_POPULATION = 300
_DOUBLINGS = 3
"""A parent's first batch is small, as its likeliest edits often pass. Larger ones then share more of a build."""
_STEP_COST = 1.5
"""Of each edit of a parent, besides its own: most faults need only one."""
_LIKELY_COST = 3.5
_PROGRESS_WORTH = 14
"""Of passing all cases. It outweighs a few unlikely edits, so that a parent that gains is bred first."""
_CROWDING_COST = 1.0
"""For each earlier parent that failed in the same way."""
_CROSSOVERS = 40
_SIMILARITY_WORTH = 4
_STALE_GENERATIONS = 3
_PATIENCE, _SECOND_CHANCES = 20, 24
"""How many times the usual time limit a variant that ran into it gets once more, and how many do."""


@dataclass(slots=True)
class Member:
    variant: Variant
    outcome: Outcome
    behaviour: int
    unfitness: float
    offspring: Offspring | None = None
    similarity: float | None = None
    generations: int = 0
    crossed: int = 0
    """How many of the helpful edits it has been crossed with."""


@dataclass
class Search:
    pool: Pool
    root: Variant
    outcome: Outcome
    places_of: Callable[[Variant, Outcome], Sequence[Place]]
    ranking: Ranking
    chance: random.Random
    unlucky: Callable[[Run], bool]
    """May a flaky test have failed this run?"""
    tried: int = 0
    first_pass: int | None = None
    """The count of variants tried, up to the first that passed."""
    _seen: set[int] = field(default_factory=set)
    _helpful: list[Variant] = field(default_factory=list)
    _expanded: Counter[int] = field(default_factory=Counter)
    _to_retry: list[Mutation] = field(default_factory=list)
    _stale: int = 0
    next_cost: float = 0
    """No variant that has yet to be tried is likelier."""

    def generations(self) -> Iterator[list[tuple[Variant, Outcome]]]:
        """For each generation, the variants that pass every case. It ends with the time or with the candidates."""
        self._seen.add(self.root.key)
        founder = Member(self.root, self.outcome, self.outcome.behaviour, 0, similarity=1)
        population = [founder]
        began, seconds = time.monotonic(), self.pool.deadline - time.monotonic()
        second_chance = began + seconds / 2
        while (population or self._to_retry) and time.monotonic() < self.pool.deadline:
            if self._to_retry and (not population or time.monotonic() > second_chance):
                # The time limit comes from failing runs, and a run that gets further may need much longer.
                parent, mutations, patience = founder, sorted(self._to_retry)[:_SECOND_CHANCES], _PATIENCE
                self._to_retry, second_chance = [], math.inf
            else:
                # Edits are joined only once the likely ones have been tried alone, or have had their share of time.
                singly = self._priority(founder) < _LIKELY_COST and time.monotonic() < began + seconds / 4
                parent = founder if singly else self._select(population)
                mutations, patience = self._breed(parent), 1
            outcomes = self.pool.test_mutations(parent.variant, parent.outcome, mutations, patience)
            for index, mutation in enumerate(mutations):
                if parent.offspring and self.pool.cut_off(index):  # in case the one that passed is rejected
                    self._seen.discard(parent.variant.mutated(mutation).key)
                    parent.offspring.add(mutation)
            if parent is founder and second_chance < math.inf:
                self._to_retry += [mutations[index] for index, outcome in outcomes.items() if self._unsure(outcome)]
            passing = self._survivors(population, parent, [(mutations[i], outcome) for i, outcome in outcomes.items()])
            population = [m for m in population if m.offspring is None or m.offspring.next_cost < math.inf]
            population = heapq.nsmallest(_POPULATION, population, key=self._priority)
            self.next_cost = self._priority(population[0]) if population else math.inf
            yield passing

    def _unsure(self, outcome: Outcome) -> bool:
        return outcome.timed_out or any(map(self.unlucky, outcome.runs.values()))

    def _priority(self, member: Member) -> float:
        if member.offspring:
            return member.unfitness + member.offspring.next_cost
        return member.unfitness + 2 + _CROWDING_COST * self._expanded[member.behaviour]

    def _select(self, population: list[Member]) -> Member:
        """By tournament among the fittest. While the search gains, those like the original win; once stuck, others."""
        rivals = heapq.nsmallest(6, population, key=self._priority)
        direction = 1 if self._stale < _STALE_GENERATIONS else -1

        def rank(member: Member) -> float:
            steering = direction * _SIMILARITY_WORTH * (1 - self._similarity(member))
            return self._priority(member) + steering + self.chance.uniform(0, 0.3)

        return min(rivals, key=rank)

    def _similarity(self, member: Member) -> float:
        if member.similarity is None:
            path = member.variant.steps[-1].path
            pair = self.root.source(path), member.variant.source(path)
            guide = self.ranking.guide
            member.similarity = guide.similarity(*pair, language_of(path)) if guide else 1
        return member.similarity

    def _breed(self, parent: Member) -> list[Mutation]:
        if parent.offspring is None:
            parent.offspring = Offspring(self.places_of(parent.variant, parent.outcome), self.ranking)
            self._expanded[parent.behaviour] += 1
        for mutation in self._crossovers(parent):
            parent.offspring.add(mutation)
        size = max(self.pool.method.batch, 2 * self.pool.size) << min(parent.generations, _DOUBLINGS)
        parent.generations += 1
        mutations, effort = [], 0.0
        for mutation in parent.offspring.take(self.pool.deadline):
            with suppress(ValueError):  # its edits overlap
                key = parent.variant.mutated(mutation).key
                if key not in self._seen and self._may_join(parent.variant, mutation):
                    self._seen.add(key)
                    mutations.append(mutation)
                    effort += math.exp(self.pool.delay(parent.variant.source(mutation.path), mutation))
            if effort >= size:
                break
        return mutations

    def _may_join(self, parent: Variant, mutation: Mutation) -> bool:
        """In a project, two edits are one mistake made twice, or else two faults."""
        if not self.ranking.cautious or not parent.steps:
            return True
        first = parent.steps[0]
        if first.path != mutation.path or first.edits[0].text.split() == mutation.edits[0].text.split():
            return True
        unit = unit_of(parent.source(first.path), language_of(first.path))
        return unit.part_at(first.edits[0].start) is not unit.part_at(mutation.edits[0].start)

    def _crossovers(self, parent: Member) -> Iterator[Mutation]:
        steps = parent.variant.steps
        for mate in self._helpful[parent.crossed :][-_CROSSOVERS:] if steps else ():
            shared = len(mate.steps) - 1
            if mate.steps[:-1] == steps[:shared] and (mutation := rebased(mate.steps[-1], steps[shared:])):
                yield mutation
        parent.crossed = len(self._helpful)

    def _survivors(
        self, population: list[Member], parent: Member, results: list[tuple[Mutation, Outcome]]
    ) -> list[tuple[Variant, Outcome]]:
        """Add to the population the offspring that do better or otherwise, and give those that pass."""
        passing, cases = [], len(self.pool.task.cases)
        case = parent.outcome.failing[0]
        best = max(member.outcome.total for member in [parent, *population])
        self._stale += 1
        for mutation, outcome in results:
            self.tried += 1
            if len(outcome.scores) < cases or outcome.timed_out:
                continue
            variant = parent.variant.mutated(mutation)
            if not outcome.failing:
                self.first_pass = self.first_pass or self.tried
                passing.append((variant, outcome))
            elif len(variant.steps) < _MOST_STEPS and (behaviour := outcome.behaviour) != parent.behaviour:
                # In a project, a second edit is added only to a first that helped.
                if self.ranking.cautious and (outcome.total <= parent.outcome.total or len(variant.steps) > 1):
                    continue
                if outcome.total > parent.outcome.total and outcome.scores[case] == 1:
                    self._helpful.append(variant)
                self._stale *= outcome.total <= best
                gain = (outcome.total - self.outcome.total) / (cases - self.outcome.total)
                progress = math.copysign(math.sqrt(abs(gain)), gain) if gain > 0.1 else max(gain, -0.3)
                unfitness = variant.cost + _STEP_COST * len(variant.steps) - _PROGRESS_WORTH * progress
                population.append(Member(variant, outcome, behaviour, unfitness))
        return passing
