"""One repair from start to end: see what fails, locate it, search, and confirm the best that passes."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import psutil

from upfix.errors import InputError
from upfix.model import Progress, no_progress
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.edits.catalogue import EDIT_RULES
from upfix.repair.guide import Guide
from upfix.repair.luck import PROJECT_TOKENS
from upfix.repair.offspring import Ranking
from upfix.repair.place import EditSource
from upfix.repair.probes import make_probes
from upfix.repair.result import Candidate, Repair, RepairStatus
from upfix.repair.running.methods import Method
from upfix.repair.running.pool import Pool
from upfix.repair.running.workspace import Workspace
from upfix.repair.search import Search
from upfix.repair.selection import Confirmed, Selector
from upfix.repair.task import Task
from upfix.repair.trial import BuildError
from upfix.results import FileEdit

_SUSPECTS_NAMED = 5
_STRICTLY_BUILT = "a stricter build shows no new undefined behaviour and no new warning"


@dataclass(frozen=True, slots=True)
class Settings:
    budget: float = 60
    """Seconds, apart from the two builds that precede the search."""
    seed: int = 0
    jobs: int = 0
    """0 for all cores."""
    at: Sequence[str] = ()
    start: Sequence[FileEdit] = ()
    """Edits to make first. The repair's own then start from what these leave."""
    accept: Callable[[Sequence[FileEdit]], bool] | None = None
    """A further check of the repair's own edits."""
    sources: Sequence[EditSource] = ()
    """Besides the edits on the syntax tree."""
    guide: Guide | None = None
    progress: Progress = no_progress


def search_for_repair(task: Task, settings: Settings) -> Repair:
    if apart := task.with_build_apart():
        with suppress(BuildError):  # then it is the build that needs the repair
            return search_for_repair(apart, settings)
    began, budget = time.monotonic(), settings.budget
    new_workspace = partial(Workspace, task, settings.start)
    settings.progress("Building and testing", 0, 0)
    with closing(new_workspace()) as workspace:
        diagnosis = Diagnosis(workspace, new_workspace, settings.at)
        baseline = diagnosis.baseline
        if not baseline.outcome.failing and not baseline.flaky:
            return Repair(RepairStatus.NOTHING_FAILS, seconds=time.monotonic() - began)
        if not baseline.always_failing:
            raise InputError(
                f"{_flaky_note(diagnosis)}; as nothing fails every time, a repair cannot be told from luck"
            )
        settings.progress("Locating the fault", 0, 0)
        methods = diagnosis.localise()
        # A test that hangs can use up the budget before the search begins.
        end = max(began + diagnosis.build_seconds + budget, time.monotonic() + budget / 2)
        last_check = baseline.build_seconds + baseline.rounds * min(baseline.test_seconds, task.timeout)
        deadline = end - min(3 * last_check, budget / 4) - budget / 30
        probes = make_probes(task, settings.seed)
        with closing(Pool(workspace, new_workspace, settings.jobs or _cores(), probes, deadline)) as pool:
            result = _search(Selector(diagnosis, pool, settings.accept, end), methods, settings)
    return replace(result, seconds=time.monotonic() - began)


def _search(selector: Selector, methods: list[Method], settings: Settings, tried: int = 0) -> Repair:
    diagnosis, pool = selector.diagnosis, selector.pool
    suspects = diagnosis.suspects()
    outcome = pool.choose(methods, diagnosis.root, suspects[0][0], diagnosis.baseline.outcome)
    sources, chance = (*EDIT_RULES, *settings.sources), random.Random(settings.seed)
    unlucky = diagnosis.flaky_tests.may_explain
    size = diagnosis.project.token_model.size(suspects[0][0])
    is_project = not diagnosis.task.judged_by_output and size >= PROJECT_TOKENS
    ranking = Ranking(sources, settings.guide, is_project, pool.delay)
    search = Search(pool, diagnosis.root, outcome, diagnosis.places, ranking, chance, unlucky, tried)

    def report() -> None:
        spent = settings.budget - (selector.deadline - time.monotonic())
        settings.progress(f"{search.tried:,} variants tried", int(spent), int(settings.budget))

    found = selector.best(search, report)
    if not found and selector.misled:
        return _search(selector, [method for method in methods if not method.stands_in], settings, search.tried)
    named = tuple(f"{path}:{line}" for path, line in suspects[:_SUSPECTS_NAMED])
    result = Repair(RepairStatus.NOT_FOUND, (), (), _notes(selector), named, pool.method.name, search.tried)
    if not found:
        return result
    candidates = tuple(Candidate(one.variant.edits, one.variant.kinds, _evidence(diagnosis, one)) for one in found)
    kept = found[0].strict.kept
    return replace(
        result,
        status=RepairStatus.PLAUSIBLE,
        candidates=candidates,
        checks=candidates[0].evidence,
        notes=(*([f"with the patch, {kept}; that may have been so before"] if kept else []), *result.notes),
        variants_to_first=search.first_pass,
    )


def _cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def _flaky_note(diagnosis: Diagnosis) -> str:
    cases = [diagnosis.task.cases[case].name for case in diagnosis.baseline.flaky]
    names = ", ".join(sorted(diagnosis.flaky_tests.names) or cases)
    return f"flaky tests, which both pass and fail: {names}" if names else ""


def _notes(selector: Selector) -> tuple[str, ...]:
    diagnosis = selector.diagnosis
    notes = [f"rejected {number} that passed, because {reason}" for reason, number in selector.rejected.items()]
    if flaky := _flaky_note(diagnosis):
        notes.append(flaky)
    if diagnosis.baseline.outcome.timed_out:
        notes.append(f"a test ran for more than {diagnosis.task.timeout:g} s, which counts as failing; see --timeout")
    return tuple(notes)


def _evidence(diagnosis: Diagnosis, patch: Confirmed) -> tuple[str, ...]:
    found, comparison = list(_checks(diagnosis)), patch.comparison
    if comparison.total:
        found.append(
            f"of {comparison.total} inputs that worked before, taken from the tests and mutated, none crashes "
            f"and {comparison.changed} get another result"
        )
    return (*found, *([_STRICTLY_BUILT] if patch.strict.checked else []))


def _checks(diagnosis: Diagnosis) -> tuple[str, ...]:
    task, baseline = diagnosis.task, diagnosis.baseline
    tests = f"`{task.command}` passes, {baseline.rounds} times"
    if task.judged_by_output:
        failed = len(baseline.outcome.failing)
        tests = f"{len(task.cases)} of {len(task.cases)} cases pass, {baseline.rounds} times ({failed} failed before)"
    return (f"`{task.build}` builds it from clean", tests) if task.build else (tests,)
