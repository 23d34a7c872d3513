"""Flaky tests inside one command, told apart by the names that its runner prints."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass

from upfix.repair.running.workspace import Workspace
from upfix.repair.symptoms import failed_tests
from upfix.repair.task import Case
from upfix.sandbox import Run

_MOST_RUNS = 12


@dataclass
class FlakyTests:
    failures: list[frozenset[str]]
    """The tests that failed, in each run of the untouched tree so far."""
    new_workspace: Callable[[], Workspace]

    @property
    def names(self) -> frozenset[str]:
        return frozenset[str]().union(*self.failures) - self._steady

    @property
    def _steady(self) -> frozenset[str]:
        return frozenset.intersection(*self.failures) if self.failures else frozenset()

    def may_explain(self, run: Run) -> bool:
        """Does it fail, but in none of the tests that always fail without a patch?"""
        return bool(self._steady and not run.ok and (named := failed_tests(run)) and not named & self._steady)

    def test(self, workspace: Workspace, case: Case, env: Mapping[str, str] = {}, seconds: float | None = None) -> Run:
        """A run is repeated if all that fails in it also fails now and then without a patch."""
        for _ in range(_MOST_RUNS):
            run = workspace.test(case, env, seconds)
            if not (self.may_explain(run) and self._are_flaky(failed_tests(run), case)):
                break
        return run

    def _are_flaky(self, named: frozenset[str], case: Case) -> bool:
        def in_doubt() -> bool:
            return not named <= self.names and len(self.failures) < _MOST_RUNS

        if in_doubt():
            with closing(self.new_workspace()) as untouched:
                untouched.build()
                while in_doubt():
                    self.failures.append(failed_tests(untouched.test(case)))
        return named <= self.names
