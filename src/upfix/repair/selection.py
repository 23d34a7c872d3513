"""Chooses among the variants that pass: it screens, compares, ranks and minimises them, and confirms the best."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from upfix.repair import trial
from upfix.repair.behaviour import Comparison, DifferentialTester
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.luck import is_outweighed, switched_off
from upfix.repair.minimise import minimised
from upfix.repair.overfitting import objection
from upfix.repair.probes import count_faults
from upfix.repair.running.pool import Outcome, Pool
from upfix.repair.search import Search
from upfix.repair.strict_build import StrictBuild, StrictResult
from upfix.repair.variant import Variant
from upfix.results import FileEdit

_MOST_SHOWN = 3
_RIVALS_A_GENERATION = 24
_RIVALS_COMPARED = 6
_RIVAL_MARGIN = 1.5
"""A patch that costs this much more than the best is no rival of it."""
_SECONDS_FOR_RIVALS = 10
"""Besides as long again as the search had taken."""
_CHANGE_COST = 4
"""Of a patch that changes the result for every input. Of two that pass, the one that changes less is the likelier."""
_MOST_CHANGED_SHARE = 1 / 3
"""A fix is for a case that was overlooked, so it leaves the usual ones and their neighbours as they were."""
_MANY_FAILING_TESTS = 3
"""So many show a fault in the usual case, whose fix may change any result."""
_FURTHER_BATCHES = 10
"""After the first variant that passes, so many are tried for a better one at most."""
_DISAGREEMENTS_ALLOWED = 12
_DRIFT_ALLOWED = 0.05
"""In the likeness of an output to the expected one. Less comes from the length of a changed answer."""
_DISAGREED = "it failed with your own build, from clean"
_UNTESTED = "the tests pass as well with the edited code switched off; add a test that needs that code"
_AMBIGUOUS = "the tests cannot tell these unrelated edits apart; add a test, or give --at"
_NO_TIME = "no time was left to check it; see --budget"


class Confirmed(NamedTuple):
    variant: Variant
    comparison: Comparison
    strict: StrictResult


@dataclass
class Selector:
    diagnosis: Diagnosis
    pool: Pool
    accept: Callable[[Sequence[FileEdit]], bool] | None
    deadline: float
    rejected: Counter[str] = field(default_factory=Counter)
    """By reason."""
    _passes_switched_off: dict[int, bool] = field(default_factory=dict)

    @property
    def misled(self) -> bool:
        """Has a compiler that stands in for the user's too often passed what theirs fails?"""
        return self.pool.method.stands_in and self.rejected[_DISAGREED] >= _DISAGREEMENTS_ALLOWED

    @cached_property
    def _strict_build(self) -> StrictBuild:
        return StrictBuild(self.diagnosis)

    def best(self, search: Search, report: Callable[[], None]) -> list[Confirmed]:
        """Up to three, the likeliest first. `report` is called after each generation."""
        began, deadline = time.monotonic(), self.deadline
        reserve: list[Confirmed] = []
        with closing(DifferentialTester(self.diagnosis)) as tester:
            for rivals in self._shortlists(search, report):
                found: dict[int, Confirmed] = {}
                for variant, comparison in self._ranked(rivals, tester, cautious=search.ranking.cautious):
                    if search.ranking.cautious and not found and is_outweighed(variant, rivals):
                        self.rejected[_AMBIGUOUS] += len(rivals)
                        return reserve
                    if found and (len(found) == _MOST_SHOWN or not self._is_rival(variant, found)):
                        break
                    if (patch := self._checked(variant, comparison)) and not patch.strict.kept:
                        found.setdefault(patch.variant.key, patch)
                    elif patch and not reserve:  # The undefined behaviour may be the fault: a rival gets as long again.
                        reserve = [patch]
                        deadline = self.pool.deadline = min(self.pool.deadline, 2 * time.monotonic() - began)
                    if self.misled or time.monotonic() > deadline:
                        return list(found.values()) or reserve
                if found:
                    return list(found.values())
        return reserve

    def _is_rival(self, variant: Variant, found: dict[int, Confirmed]) -> bool:
        return variant.turn <= min(patch.variant.turn for patch in found.values()) + _RIVAL_MARGIN

    def _shortlists(self, search: Search, report: Callable[[], None]) -> Iterator[list[Variant]]:
        """One that mishandles probes, or spoils output, waits a while for a rival that does not."""
        began, found_after = time.monotonic(), 0.0
        sound: list[Variant] = []
        doubtful: list[tuple[int, float, int, Variant]] = []
        for passing in search.generations():
            report()
            for variant, outcome in sorted(passing, key=lambda row: row[0].turn)[:_RIVALS_A_GENERATION]:
                if self._objects(variant) or (search.ranking.cautious and self._is_untested(variant, search)):
                    continue
                if faults := self._probe_faults(variant) + self._spoiled(outcome):
                    doubtful.append((faults, variant.cost, len(doubtful), variant))
                else:
                    sound.append(variant)
            has_waited = search.tried > (search.first_pass or 0) + _FURTHER_BATCHES * self.pool.method.batch
            if not sound:
                found_after = time.monotonic() - began
            is_late = time.monotonic() - began > 2 * found_after + _SECONDS_FOR_RIVALS
            if sound and (has_waited or is_late or self._is_settled(sound, search)):
                yield sorted(sound, key=lambda variant: variant.turn)
                sound = []
            if has_waited:
                yield from ([row[-1]] for row in sorted(doubtful))
                doubtful = []
        yield sorted(sound, key=lambda variant: variant.turn)
        yield from ([row[-1]] for row in sorted(doubtful))

    def _is_settled(self, passing: list[Variant], search: Search) -> bool:
        """Cases leave little room for rivals. Beside a suite's one failing test, those nearly as likely get a turn."""
        if self.pool.task.judged_by_output or self.pool.method.batch == 1 or len(passing) >= _RIVALS_COMPARED:
            return True
        return search.next_cost > min(variant.turn for variant in passing) + _RIVAL_MARGIN / 2

    def _ranked(
        self, rivals: list[Variant], tester: DifferentialTester, *, cautious: bool
    ) -> Iterator[tuple[Variant, Comparison]]:
        """Those that do no harm; the others leave `rivals`. Each is compared only once it may be the next best."""
        waiting: list[tuple[float, int, Variant, Comparison]] = []
        for number, variant in enumerate(list(rivals)):
            while waiting and min(waiting)[0] <= variant.turn:
                waiting.remove(first := min(waiting))
                yield first[2:]
            if waiting and time.monotonic() > self.deadline:
                break
            comparison = tester.compare(variant)
            if reason := self._harm(comparison, cautious=cautious):
                self.rejected[reason] += 1
                rivals.remove(variant)
            else:
                # With cases, the inputs of the failing ones are compared too, and should change.
                share = 0 if self.pool.task.judged_by_output else comparison.changed_share
                waiting.append((variant.turn + _CHANGE_COST * share, number, variant, comparison))
        yield from (row[2:] for row in sorted(waiting))

    def _harm(self, comparison: Comparison, *, cautious: bool) -> str:
        if comparison.broken:
            return "it crashes or hangs on an input that worked before"
        is_telling = cautious and comparison.of_passing_tests and len(self.diagnosis.trace.cases) < _MANY_FAILING_TESTS
        if is_telling and comparison.changed_share > _MOST_CHANGED_SHARE:
            return "it changes the result for many inputs that worked before"
        return ""

    def _checked(self, variant: Variant, comparison: Comparison) -> Confirmed | None:
        smallest = minimised(variant, partial(self._as_good, variant))
        for choice in [smallest] if smallest is variant else [smallest, variant]:
            if self._confirmed(choice) and (strict := self._strict_result(choice)):
                return Confirmed(choice, comparison, strict)
        return None

    def _objects(self, variant: Variant) -> bool:
        reason = objection(variant, self.diagnosis.symptoms.inputs, self.diagnosis.crash_sites())
        if not reason and self.accept and not self.accept(variant.edits):
            reason = "it undoes the edits that the search began with"
        if reason:
            self.rejected[reason] += 1
        return bool(reason)

    def _is_untested(self, variant: Variant, search: Search) -> bool:
        """Do the tests pass as well with the edited code switched off? Then they do not speak for the edit."""
        mutations = switched_off(variant, crashed=self.diagnosis.symptoms.fault is not None)
        keys = [variant.mutated(mutation).key for mutation in mutations]
        if not self._passes_switched_off.keys() >= set(keys):
            outcomes = self.pool.test_mutations(variant, search.outcome, mutations)
            # A run that the deadline cut off has not failed.
            ended = sum(not outcome.timed_out for outcome in outcomes.values())
            if time.monotonic() > self.pool.deadline and ended < len(keys):
                self.rejected[_NO_TIME] += 1
                return True
            for index, key in enumerate(keys):
                self._passes_switched_off[key] = self.pool.passes(outcomes.get(index, Outcome()))
        if is_untested := any(map(self._passes_switched_off.get, keys)):
            self.rejected[_UNTESTED] += 1
        return is_untested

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
        with closing(self.diagnosis.new_workspace()) as workspace:
            workspace.put(variant.changed)
            if trial.passes(workspace, rounds, self.diagnosis.flaky_tests.test):
                return True
        self.rejected[_DISAGREED] += 1
        return False

    def _strict_result(self, variant: Variant) -> StrictResult | None:
        """None for one that adds undefined behaviour or a warning."""
        if not (strict := self._strict_build.check(variant.changed)).added:
            return strict
        self.rejected[f"it adds undefined behaviour or a warning: {strict.added}"] += 1
        return None
