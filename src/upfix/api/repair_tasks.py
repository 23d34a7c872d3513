"""Measuring the search on a folder of tasks, with tests that it never sees."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from upfix.api.naturalness import load_naturalness
from upfix.code.diff import unified_diff
from upfix.errors import InputError
from upfix.model import Progress, no_progress
from upfix.repair import trial
from upfix.repair.result import Repair
from upfix.repair.running.workspace import Workspace
from upfix.repair.session import Settings, search_for_repair
from upfix.repair.task import Case, Task, make_task
from upfix.results import FileEdit
from upfix.sandbox import Confinement, require_confinement


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    """A task's `task.json`."""

    build: str = ""
    test: str = ""
    run: str = ""
    compare: str = ""
    timeout: float | None = None
    held_back_test: str = ""


@dataclass(frozen=True, slots=True)
class TaskResult:
    name: str
    status: str
    """That of the repair, or `error`."""
    correct: bool | None = None
    """Whether a plausible patch passes the held-back tests too. None without a patch, or without such tests."""
    variants: int = 0
    variants_to_first: int | None = None
    seconds: float = 0
    diff: str = ""
    error: str = ""


@dataclass(frozen=True, slots=True)
class Evaluation:
    tasks: tuple[TaskResult, ...]
    plausible: int
    correct: int
    sandbox: Confinement
    notes: tuple[str, ...] = ()


def evaluate_repair(
    folder: Path,
    *,
    budget: float = 60,
    seed: int = 0,
    jobs: int = 0,
    naturalness: Path | None = None,
    sandbox: str | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Run the search on each `NAME/task.json` of `folder`. It uses neither the store nor a model that writes code."""
    homes = sorted(file.parent for file in folder.glob("*/task.json"))
    if not homes:
        raise InputError(f"{folder} holds no tasks: each is a folder with a task.json and a tree/")
    confinement = require_confinement(sandbox)
    tasks = {home: _read_task(home, budget, confinement) for home in homes}
    settings = Settings(budget, seed, jobs, guide=load_naturalness(naturalness) if naturalness else None)
    rows = []
    notes = [confinement.caveat] if confinement.caveat else []
    for done, (home, (task, held_back)) in enumerate(tasks.items()):
        progress(home.name, done, len(tasks))
        unused_files = dict.fromkeys([*task.notes, *(held_back.notes if held_back else ())])
        notes += [f"{home.name}: {note}" for note in unused_files]
        try:
            found = search_for_repair(task, settings)
        except InputError as error:
            rows.append(TaskResult(home.name, "error", error=str(error)))
            continue
        correct = _passes(held_back, found, home / "held-back") if found.edits and held_back else None
        diff = unified_diff(found.edits).decode(errors="replace")
        rows.append(
            TaskResult(home.name, found.status, correct, found.variants, found.variants_to_first, found.seconds, diff)
        )
    plausible = sum(bool(row.diff) for row in rows)
    return Evaluation(tuple(rows), plausible, sum(bool(row.correct) for row in rows), confinement, tuple(notes))


def _read_task(home: Path, budget: float, confinement: Confinement) -> tuple[Task, Task | None]:
    """The task as the search sees it, and with its held-back tests."""
    try:
        told = msgspec.json.decode((home / "task.json").read_text("utf-8-sig"), type=_Description)
        cases = None if told.test else home / "cases"
        task = make_task(
            home / "tree", told.build, told.test, cases, told.run, told.compare, told.timeout, budget, confinement
        )
        if told.held_back_test:
            return task, replace(task, command=told.held_back_test, cases=(Case(told.held_back_test),))
        if cases and (home / "held-back").exists():
            return task, task.with_cases(home / "held-back")
        return task, None
    except (ValueError, InputError) as error:
        raise InputError(f"{home / 'task.json'}: {error}") from error


def _passes(task: Task, found: Repair, held_back: Path) -> bool:
    files = [] if task.judged_by_output else [file for file in held_back.rglob("*") if file.is_file()]
    added = [FileEdit(f.relative_to(held_back).as_posix(), None, f.read_bytes(), executable=True) for f in files]
    with closing(Workspace(task, [*found.edits, *added])) as workspace:
        return trial.passes(workspace, task.cases)
