"""Repair where no patch exists or fits: propose edits, and test them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from upfix.api.naturalness import load_naturalness
from upfix.code.languages import CPP, PYTHON, C, language_of
from upfix.errors import InputError, UpfixError
from upfix.llm import client_from_environment
from upfix.model import FileChange, Progress, Role, no_progress
from upfix.posix import require_posix
from upfix.repair.editable import read_sources
from upfix.repair.history import own_fixes
from upfix.repair.locate import Location, read_location
from upfix.repair.place import EditSource
from upfix.repair.precedents import Precedent, Precedents
from upfix.repair.proposals import LlmSource, model_source
from upfix.repair.result import Repair
from upfix.repair.session import Settings, search_for_repair
from upfix.repair.task import make_task
from upfix.repair.untested import list_untested
from upfix.results import FileEdit
from upfix.sandbox import require_confinement
from upfix.store.contents import get_content
from upfix.store.database import Store, open_store
from upfix.store.fixes import iter_fixes
from upfix.worktree.writer import recover, writing


def repair(
    tree: Path,
    *,
    build: str = "",
    test: str = "",
    cases: Path | None = None,
    run: str = "",
    compare: str = "",
    at: Sequence[str] = (),
    budget: float = 60,
    timeout: float | None = None,
    seed: int = 0,
    jobs: int = 0,
    model: Path | None = None,
    naturalness: Path | None = None,
    write: bool = False,
    sandbox: str | None = None,
    start: Sequence[FileEdit] = (),
    accept: Callable[[Sequence[FileEdit]], bool] | None = None,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Repair:
    """Search for a small patch with which `tree` builds and passes `test`, or the `cases` of `run`.

    The arguments are the options of `upfix repair`. With no build or tests, this lists what `model` or the LLM
    proposes for the places `at`. The search begins after the edits `start`, and keeps only what `accept` allows;
    that function, like the result, gets the repair's own edits. Where nothing can confine the programs that it runs,
    this raises an `UpfixError`, unless `sandbox` is "none".
    """
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder")
    tested = bool(build or test or cases or run)
    if write and (start or not tested):
        raise InputError("--write needs tests: an untested candidate is never written")
    if tested:
        require_posix("testing repairs")
    confinement = require_confinement(sandbox) if tested else None
    task = make_task(tree, build, test, cases, run, compare, timeout, budget, confinement) if confinement else None
    notes = [recover(tree)]
    if task and confinement:
        notes += [*task.notes, confinement.caveat]
    files = read_sources(tree) if at else {}
    locations = [read_location(spec, files) for spec in at]
    with open_store(home) as store:
        client = client_from_environment(store.home, offline=offline)
        llm = LlmSource(client, budget / 2 if task else budget) if client else None
        sources: list[EditSource] = [*([_model(model, locations)] if model else ()), *([llm] if llm else ())]
        if task is None and not (sources and at):
            raise InputError(
                "give --test CMD or --cases DIR; or, for untested candidates, --at FILE:FUNCTION and --model DIR"
            )
        sources.append(Precedents([*own_fixes(tree), *_precedents(store)]))
        if task is None:
            result = list_untested(files, locations, sources)
        else:
            guide = load_naturalness(naturalness) if naturalness else None
            result = search_for_repair(task, Settings(budget, seed, jobs, at, start, accept, sources, guide, progress))
    if llm and llm.failure:
        if not (task or result.candidates):
            raise UpfixError(llm.failure)
        notes.append(f"the search went on without the LLM, because {llm.failure}")
    result = replace(result, notes=(*filter(None, notes), *result.notes), sandbox=confinement)
    return _written(tree, result) if write and result.edits else result


def _written(tree: Path, result: Repair) -> Repair:
    """Where the files have changed during the search, or cannot be written, the patch is still given."""
    try:
        with writing(tree) as writer:
            writer.write(result.edits)
    except (UpfixError, OSError) as error:
        return replace(result, notes=(*result.notes, f"the patch could not be written: {error}"))
    return replace(result, written=True)


def _model(folder: Path, locations: Sequence[Location]) -> EditSource:
    from upfix.learn.vqr.proposer import load_proposer

    return model_source(load_proposer(folder), locations)


def _precedents(store: Store) -> Iterator[Precedent]:
    def read(file: FileChange) -> tuple[bytes, bytes]:
        before, after = (get_content(store, blob or "") for blob in (file.old_blob, file.new_blob))
        return (before, after) if before and after else (b"", b"")

    for fix in iter_fixes(store):
        for file in (file for patch in fix.patches if patch.role is Role.REQUIRED for file in patch.files):
            if language_of(file.path) in (C, CPP, PYTHON) and not file.ancillary:
                yield Precedent(fix.id, file.path, fix.advisory.cwes, file.functions, partial(read, file))
