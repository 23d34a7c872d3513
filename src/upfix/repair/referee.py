"""Chooses among the variants that pass: it screens, probes and minimises them, and confirms one from clean."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial

from upfix.repair import trial
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.minimise import minimised
from upfix.repair.probes import count_faults
from upfix.repair.running.pool import Outcome, Pool
from upfix.repair.screen import objection
from upfix.repair.search import Search
from upfix.repair.undefined import Audit, Verdict
from upfix.repair.variant import Variant
from upfix.results import FileEdit

_RIVALS_A_GENERATION = 24
_FURTHER_BATCHES = 10
_DISAGREEMENTS_ALLOWED = 12
_DRIFT_ALLOWED = 0.05
_DISAGREED = "it failed with your own build, from clean"


@dataclass
class Referee:
    diagnosis: Diagnosis
    pool: Pool
    accept: Callable[[Sequence[FileEdit]], bool] | None
    deadline: float
    rejected: Counter[str] = field(default_factory=Counter)
    """By reason."""

    @property
    def misled(self) -> bool:
        """Has a compiler that stands in for the user's too often passed what theirs fails?"""
        return self.pool.method.stands_in and self.rejected[_DISAGREED] >= _DISAGREEMENTS_ALLOWED

    @cached_property
    def _audit(self) -> Audit:
        return Audit(self.diagnosis)

    def first_confirmed(self, search: Search, report: Callable[[], None]) -> tuple[Variant, Verdict] | None:
        """`report` is called after each generation."""
        began, deadline, reserve = time.monotonic(), self.deadline, None
        for variant in self._best_first(search, report):
            smallest = minimised(variant, partial(self._as_good, variant))
            for choice in [smallest] if smallest is variant else [smallest, variant]:
                if not (self._confirmed(choice) and (verdict := self._verdict(choice))):
                    continue
                if not verdict.kept:
                    return choice, verdict
                if reserve is None:  # The undefined behaviour may be the fault, so a rival gets as long again.
                    reserve = choice, verdict
                    deadline = self.pool.deadline = min(self.pool.deadline, 2 * time.monotonic() - began)
            if self.misled or time.monotonic() > deadline:
                break
        return reserve

    def _best_first(self, search: Search, report: Callable[[], None]) -> Iterator[Variant]:
        """One that mishandles probes, or spoils output, waits a while for a rival that does not."""
        doubtful: list[tuple[int, float, int, Variant]] = []
        for passing in search.generations():
            report()
            for variant, outcome in sorted(passing, key=lambda row: row[0].turn)[:_RIVALS_A_GENERATION]:
                if self._objects(variant):
                    continue
                if faults := self._probe_faults(variant) + self._spoiled(outcome):
                    doubtful.append((faults, variant.cost, len(doubtful), variant))
                else:
                    yield variant
            if search.tried > (search.first_pass or 0) + _FURTHER_BATCHES * self.pool.method.batch:
                yield from (row[-1] for row in sorted(doubtful))
                doubtful = []
        yield from (row[-1] for row in sorted(doubtful))

    def _objects(self, variant: Variant) -> bool:
        reason = objection(variant, self.diagnosis.symptoms.inputs, self.diagnosis.crash_sites())
        if not reason and self.accept and not self.accept(variant.edits):
            reason = "it undoes the edits that the search began with"
        if reason:
            self.rejected[reason] += 1
        return bool(reason)

    def _probe_faults(self, variant: Variant) -> int:
        if not (self.pool.probes and self.pool.method.stands_in):
            return 0
        runs = list(self.pool.test_whole(variant, self.pool.probes).runs.values())
        return count_faults(self.pool.task, runs) + len(self.pool.probes) - len(runs)

    def _spoiled(self, outcome: Outcome) -> int:
        """The cases whose output has moved away from the expected one, in a part that --compare does not look at."""
        before = self.diagnosis.baseline.outcome.runs
        cases = enumerate(self.pool.task.cases if self.pool.task.compare else ())
        return sum(case.likeness(outcome.runs[n]) < case.likeness(before[n]) - _DRIFT_ALLOWED for n, case in cases)

    def _as_good(self, variant: Variant, smaller: Variant) -> bool:
        if not self.pool.passes(self.pool.test_whole(smaller, range(len(self.pool.task.cases)))):
            return False
        return not self._objects(smaller) and self._probe_faults(smaller) <= self._probe_faults(variant)

    def _confirmed(self, variant: Variant) -> bool:
        baseline, cases = self.diagnosis.baseline, self.pool.task.cases
        failing_first = sorted(range(len(cases)), key=baseline.outcome.scores.__getitem__)
        rounds = [cases[index] for index in failing_first] * baseline.rounds
        with closing(self.diagnosis.new_workshop()) as workshop:
            workshop.put(variant.changed)
            if trial.passes(workshop, rounds, self.diagnosis.flaky_tests.test):
                return True
        self.rejected[_DISAGREED] += 1
        return False

    def _verdict(self, variant: Variant) -> Verdict | None:
        """None for one that adds undefined behaviour."""
        if not (verdict := self._audit.verdict(variant.changed)).added:
            return verdict
        self.rejected[f"it adds undefined behaviour: {verdict.added}"] += 1
        return None
