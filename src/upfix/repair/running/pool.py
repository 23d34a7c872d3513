"""Tests batches of variants on all cores, by the fastest method that agrees with the user's own commands."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby

from upfix.code.edits import Edit
from upfix.code.languages import language_of
from upfix.repair.running import schemata
from upfix.repair.running.methods import OWN_BUILD, Method
from upfix.repair.running.worker import MOST_PASSES, Job, Worker
from upfix.repair.running.workspace import Workspace
from upfix.repair.symptoms import crashed, fault_of
from upfix.repair.task import Case, Task
from upfix.repair.variant import Mutation, Variant
from upfix.sandbox import Run

_SLOWDOWN_ALLOWED = 4
_SMALLEST_SHARE = 8
_SLOW_DELAY = 3.0
"""The logarithm of about how many times as long such a variant takes."""


@dataclass(slots=True)
class Outcome:
    """What one program did, by the index of each case that it was given."""

    runs: dict[int, Run] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)

    @property
    def failing(self) -> list[int]:
        return [case for case, score in self.scores.items() if score < 1]

    @property
    def total(self) -> float:
        return sum(self.scores.values())

    @property
    def timed_out(self) -> bool:
        return any(run.stopped == "time" for run in self.runs.values())

    @property
    def behaviour(self) -> int:
        """Equal for programs that fail in the same way."""
        runs = ((case, self.runs[case]) for case in sorted(self.failing))
        return hash(tuple((case, run.stdout, crashed(run), run.stderr and fault_of(run)) for case, run in runs))


class Pool:
    def __init__(
        self, first: Workspace, another: Callable[[], Workspace], size: int, probes: Sequence[Case], deadline: float
    ) -> None:
        self.task: Task = first.task
        self.method = OWN_BUILD
        self.deadline = deadline
        self.size = size
        self._cases = (*self.task.cases, *probes)
        self.probes = range(len(self.task.cases), len(self._cases))
        self._another = another
        self._workers = {0: Worker(first, self._cases, deadline)}
        self._threads = ThreadPoolExecutor(size)
        self._seconds = self.task.timeout
        self._scores: dict[tuple[int, int, bytes, bytes], float] = {}
        self._outputs: set[tuple[int, bytes]] = set()
        self._passes: list[int] = []
        self._whole_seconds = self.task.timeout
        """The limit for a run of the user's own command."""

    def close(self) -> None:
        self.deadline = 0
        for worker in list(self._workers.values()):
            worker.workspace.box.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.workspace.close()

    def choose(self, methods: Iterable[Method], root: Variant, path: str, real: Outcome) -> Outcome:
        """Settle on a method, and give the outcome of `root` under it. `real` is that under the user's commands."""
        near: tuple[Method, Outcome] | None = None
        self._use(OWN_BUILD, real)
        self._whole_seconds = self.task.timeout if real.timed_out else self._seconds
        for method in methods:
            if near and method.build != near[0].build:
                break
            self._use(method, real)
            self._seconds = max(self._seconds, 0.02)
            outcome = self._control(root, path)
            if outcome and self._agree(outcome, real):
                near = method, outcome
                break
            # A variable that is never set makes two builds differ. The final check tells whether that mattered.
            if outcome and method.stands_in and not near and set(outcome.failing) & set(real.failing):
                near = method, outcome
        method, outcome = near or (OWN_BUILD, real)
        self._use(method, outcome)
        return outcome

    def test_mutations(
        self, parent: Variant, known: Outcome, mutations: Sequence[Mutation], patience: float = 1
    ) -> dict[int, Outcome]:
        """The outcomes of those that build, by index. One that does no better on a failing case gets no other."""
        self._passes = []
        smallest = _SMALLEST_SHARE if self.method.batch > 1 else 1
        shares = max(1, min(self.size, len(mutations) // smallest))

        def share(number: int) -> dict[int, Outcome]:
            if number not in self._workers:
                self._workers[number] = Worker(self._another(), self._cases, self.deadline)
            mine = list(enumerate(mutations))[number::shares]
            worker = self._workers[number]
            outcomes = dict(_Batch(self, self.method, worker, parent, known, self._seconds * patience).test(mine))
            if then := self.method.then:
                passed = [row for row in mine if row[0] in outcomes and self.passes(outcomes[row[0]])]
                outcomes = {index: outcome for index, outcome in outcomes.items() if not self.passes(outcome)}
                outcomes |= _Batch(self, then, worker, parent, known, self._whole_seconds * patience).test(passed)
            return outcomes

        found = {index: outcome for part in self._threads.map(share, range(shares)) for index, outcome in part.items()}
        return {index: found[index] for index in sorted(found) if not self.cut_off(index)}

    def test_whole(self, variant: Variant, cases: Iterable[int]) -> Outcome:
        """One program, in a build of its own. The outcome is empty if that fails."""
        worker, method = self._workers[0], self.method.then or self.method
        seconds = self._whole_seconds if self.method.then else self._seconds
        built = worker.load(method, variant, variant.steps[-1].path, {}) is not None
        jobs = [(0, case) for case in cases if built]
        return self.run(method, worker, jobs, seconds * _SLOWDOWN_ALLOWED).get(0, Outcome())

    def run(self, method: Method, worker: Worker, jobs: Sequence[Job], seconds: float) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        for (number, case), run in worker.run(method, jobs, seconds):
            outcome = outcomes.get(number) or outcomes.setdefault(number, Outcome())
            outcome.runs[case], outcome.scores[case] = run, self._score(case, run)
        return outcomes

    def passes(self, outcome: Outcome) -> bool:
        return outcome.total == len(self.task.cases) == len(outcome.scores)

    def is_new(self, case: int, run: Run) -> bool:
        """Is this the first time that a case gives this output?"""
        known = len(self._outputs)
        self._outputs.add((case, run.stdout))
        return len(self._outputs) > known

    def delay(self, source: bytes, mutation: Mutation) -> float:
        """How far to put back a mutation of `source` that takes a build, or a start of the tests, of its own."""
        if self.task.judged_by_output or self.method.batch == 1:
            return 0
        if self.method.plan:
            return 0 if self.method.plan.can_swap(source, mutation) else _SLOW_DELAY
        return 0 if _shares(self.method, source, mutation) else _SLOW_DELAY

    def note_pass(self, index: int) -> None:
        """Where variants are dear, those after the first few that pass are not tried."""
        if not self.method.stands_in:
            self._passes = sorted([*self._passes, index])

    def cut_off(self, index: int) -> bool:
        """Does this mutation of the last batch come after those?"""
        enough = 1 if self.task.judged_by_output or self.method.batch == 1 else MOST_PASSES
        return len(self._passes) >= enough and index > self._passes[enough - 1]

    def _score(self, case: int, run: Run) -> float:
        if run.stopped or (self.method.plan and run.status not in (0, 1)):  # pytest did not get to the tests
            return 0
        key = case, run.status, run.stdout, run.stderr
        if len(run.stdout) + len(run.stderr) > 1000:
            return self.task.score(self._cases[case], run)
        if key not in self._scores:
            self._scores[key] = self.task.score(self._cases[case], run)
        return self._scores[key]

    def _agree(self, outcome: Outcome, real: Outcome) -> bool:
        """A method that breaks the test command fails it too, so there the ending must be the same."""
        if set(outcome.failing) != set(real.failing) or outcome.timed_out > real.timed_out:
            return False
        if self.method.then:  # a runner has statuses of its own
            return fault_of(outcome.runs[0]) == fault_of(real.runs[0]) or not fault_of(real.runs[0])
        return self.task.judged_by_output or real.timed_out or outcome.runs[0].status == real.runs[0].status

    def _use(self, method: Method, measured: Outcome) -> None:
        self.method = method
        ended = (run for run in measured.runs.values() if not run.stopped)
        slowest = max((run.cpu_seconds if method.serve else run.seconds for run in ended), default=0)
        if method.plan:  # each test adds an allowance of its own
            slowest = 0
        self._seconds = min(self.task.timeout, method.least_seconds + _SLOWDOWN_ALLOWED * slowest)

    def _control(self, root: Variant, path: str) -> Outcome | None:
        """The outcome of a variant that changes nothing, or None where the method fails."""
        source, worker = root.source(path), self._workers[0]
        nothing = (Mutation(0, "", path, (Edit(at, at, b""),)) for at in range(len(source)) if source[at] == ord(";"))
        variants = {}
        if language_of(path).preprocessed and (idle := next((m for m in nothing if schemata.site_of(source, m)), None)):
            variants[1] = idle
        if worker.load(self.method, root, path, variants) != list(variants):
            return None
        outcome = Outcome()
        while left := [case for case in range(len(self.task.cases)) if case not in outcome.runs]:
            if not (part := self.run(self.method, worker, [(len(variants), case) for case in left], self._seconds)):
                return None
            outcome.runs |= part[len(variants)].runs
            outcome.scores |= part[len(variants)].scores
        return outcome


def _shares(method: Method, source: bytes, mutation: Mutation) -> bool:
    if method.batch == 1 or language_of(mutation.path).indented:
        return method.batch > 1
    return schemata.site_of(source, mutation) is not None


class _Batch:
    """One worker's mutations of one parent."""

    def __init__(
        self, pool: Pool, method: Method, worker: Worker, parent: Variant, known: Outcome, seconds: float
    ) -> None:
        self.pool, self.method, self.worker = pool, method, worker
        self.parent, self.known, self.seconds = parent, known, seconds
        self.first = known.failing[0]
        self.others = sorted(set(range(len(pool.task.cases))) - {self.first}, key=lambda c: known.scores.get(c, 0))

    def test(self, mutations: Sequence[tuple[int, Mutation]]) -> Iterator[tuple[int, Outcome]]:
        sharing = [row for row in mutations if self._shares(row[1])]
        for (_, path), rows in groupby(sorted(sharing, key=self._group), self._group):
            yield from self._together(path, list(rows))
        for index, mutation in mutations:
            if not self._shares(mutation):
                yield from self._alone(index, mutation)

    def _shares(self, mutation: Mutation) -> bool:
        return _shares(self.method, self.parent.source(mutation.path), mutation)

    def _group(self, row: tuple[int, Mutation]) -> tuple[float, str]:
        path = row[1].path
        return self.pool.delay(self.parent.source(path), row[1]), path

    def _alone(self, index: int, mutation: Mutation) -> Iterator[tuple[int, Outcome]]:
        variant = self.parent.mutated(mutation)
        if self._goes_on(index) and self.worker.load(self.method, variant, mutation.path, {}) is not None:
            yield from self._judge({0: index})

    def _together(self, path: str, rows: list[tuple[int, Mutation]]) -> Iterator[tuple[int, Outcome]]:
        if not self._goes_on(rows[0][0]):
            return
        if self.method.stands_in:
            rows = sorted(rows, key=lambda row: row[1].edits[0].start)  # neighbours then share one test of the number
        numbered = dict(enumerate(rows, 1))
        loaded = self.worker.load(self.method, self.parent, path, {n: row[1] for n, row in numbered.items()})
        if loaded is not None:
            yield from self._judge({number: numbered[number][0] for number in loaded})
        elif len(rows) == 1:
            yield from self._alone(*rows[0])
        else:
            yield from self._together(path, sorted(rows)[: len(rows) // 2])
            yield from self._together(path, sorted(rows)[len(rows) // 2 :])

    def _judge(self, indexes: Mapping[int, int]) -> Iterator[tuple[int, Outcome]]:
        pool = self.pool
        groups = [list(indexes)] if self.method.serve else [[number] for number in indexes]
        for numbers in groups:
            if not numbers or not self._goes_on(min(indexes[number] for number in numbers)):
                return
            outcomes = pool.run(self.method, self.worker, [(number, self.first) for number in numbers], self.seconds)
            rest = [(n, case) for n, outcome in outcomes.items() if self._promising(outcome) for case in self.others]
            for number, more in pool.run(self.method, self.worker, rest, self.seconds).items():
                outcomes[number].runs |= more.runs
                outcomes[number].scores |= more.scores
            for number, outcome in outcomes.items():
                if pool.passes(outcome) and not self.method.then:
                    pool.note_pass(indexes[number])
                yield indexes[number], outcome

    def _promising(self, outcome: Outcome) -> bool:
        score = outcome.scores[self.first]
        if score > self.known.scores[self.first]:
            return True
        return self.method.stands_in and score > 0 and self.pool.is_new(self.first, outcome.runs[self.first])

    def _goes_on(self, index: int) -> bool:
        return not self.pool.cut_off(index) and time.monotonic() < self.pool.deadline
