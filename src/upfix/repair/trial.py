"""The user's own build and tests, from clean: first to see what fails, and last to confirm a repair."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from upfix.errors import InputError
from upfix.repair.running.pool import Outcome
from upfix.repair.running.workspace import Workspace
from upfix.repair.symptoms import failed_tests
from upfix.repair.task import Case
from upfix.sandbox import Run

_REPEAT_SECONDS = 0.05
_FEWEST_ROUNDS, _MOST_ROUNDS, _FLAKY_ROUNDS = 2, 6, 12
_COMMAND_NOT_RUN = (126, 127)


class BuildError(InputError):
    """The tree does not build as it is."""


@dataclass(frozen=True, slots=True)
class Baseline:
    outcome: Outcome
    flaky: tuple[int, ...]
    """The cases that both passed and failed."""
    rounds: int
    """How often a repair has to pass each case."""
    build_seconds: float
    test_seconds: float
    failures: tuple[frozenset[str], ...]
    """For each run of a `--test` command, the tests that it named as failing."""

    @property
    def always_failing(self) -> set[int]:
        return set(self.outcome.failing) - set(self.flaky)


def measure(workspace: Workspace) -> Baseline:
    """Build and test the tree as it is, several times where that is cheap."""
    task, start = workspace.task, time.monotonic()
    if not (build := workspace.build()).ok:
        failure = f"the tree does not build: `{task.build}` {build.ending}: {cause(build)}"
        raise BuildError(workspace.box.confinement.explain(failure))
    built = time.monotonic()
    outcome = run_cases(workspace, range(len(task.cases)))
    seconds = time.monotonic() - built
    for run in outcome.runs.values():
        if run.status in _COMMAND_NOT_RUN and run.stderr and not run.stdout:
            raise InputError(f"`{task.command}` cannot be run: {cause(run)}")
    cpu_seconds = sum(run.cpu_seconds for run in outcome.runs.values())
    rounds = min(max(int(_REPEAT_SECONDS / (cpu_seconds + 1e-6)), _FEWEST_ROUNDS), _MOST_ROUNDS)
    flaky, failures = set(), [] if task.judged_by_output else [failed_tests(outcome.runs[0])]
    for index, case in enumerate(task.cases):
        for _ in range(0 if outcome.runs[index].stopped else rounds - 1):
            run = workspace.test(case)
            if (task.score(case, run) == 1) != (outcome.scores[index] == 1):
                flaky.add(index)
            if failures:
                failures.append(failed_tests(run))
    rounds = _FLAKY_ROUNDS if flaky else rounds
    return Baseline(outcome, tuple(sorted(flaky)), rounds, built - start, seconds, tuple(failures))


def run_cases(workspace: Workspace, indexes: Iterable[int]) -> Outcome:
    cases = workspace.task.cases
    runs = {index: workspace.test(cases[index]) for index in indexes}
    return Outcome(runs, {index: workspace.task.score(cases[index], run) for index, run in runs.items()})


def passes(
    workspace: Workspace, cases: Iterable[Case], test: Callable[[Workspace, Case], Run] = Workspace.test
) -> bool:
    """Does it build, and then pass each case?"""
    return workspace.build().ok and all(workspace.task.score(case, test(workspace, case)) == 1 for case in cases)


def cause(run: Run) -> str:
    """The line of its output that is likeliest to say why it failed."""
    lines = run.tail(200).splitlines() or ["it printed nothing"]
    return next((line for line in lines if "error" in line.lower()), lines[-1])[:300]
