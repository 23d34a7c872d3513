"""Relations from a language model, and measuring relations against labels."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec

from upfix.collect.parts import part_of, with_part
from upfix.collect.patches import PatchReader
from upfix.errors import GitError, InputError
from upfix.git.repository import Repository
from upfix.llm import BadReplyError, Client, LlmError, client_from_environment
from upfix.model import Advisory, Fix, Progress, Relation, no_progress
from upfix.relate.consult import VARIANTS, consult
from upfix.relate.measure import Row, Tally
from upfix.relate.pipeline import Relater
from upfix.store.contents import get_content
from upfix.store.database import Store, default_home

METHODS = ("git", *VARIANTS)

_CLIENTS: WeakKeyDictionary[Store, Client | None] = WeakKeyDictionary()
"""An endpoint that fails is not asked again for as long as the store is open."""


@dataclass(frozen=True, slots=True)
class Evaluation:
    cases: int
    left_out: dict[str, str]
    """The reason, by id."""
    tables: dict[str, dict[str, Row]]
    """By method, then by type of relation."""
    bad_replies: dict[str, int]
    """By method: the cases in which the model gave no valid reply, which count as having no relation."""


class _Case(msgspec.Struct):
    id: str
    repo: str
    commits: list[str]
    relations: list[Relation]
    summary: str | None = None


def with_model(store: Store, fix: Fix, *, offline: bool = False) -> Fix:
    """`fix` with the model's relations, where an endpoint is set. Where that fails, git's relations stay."""
    if store not in _CLIENTS:
        _CLIENTS[store] = client_from_environment(store.home, offline=offline)
    for upstream in fix.upstreams:
        part = part_of(fix, upstream)
        if (client := _CLIENTS[store]) and all(relation.method == "git" for relation in part.relations):
            try:
                fix = with_part(fix, upstream, consult(client, part, partial(get_content, store)))
            except BadReplyError:
                logging.getLogger("upfix").warning("%r keeps git's relations: the model gave no valid reply", fix.id)
            except LlmError as error:
                logging.getLogger("upfix").warning("relations are from git alone: %r", str(error))
                _CLIENTS[store] = None
    return fix


def evaluate_relations(
    labels: Path,
    clones: Path,
    methods: Sequence[str] = (),
    *,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Relate each labelled case's commits, and compare. By default with git and, where an endpoint is set, all METHODS.

    `labels` is JSON Lines with `id`, `repo`, `commits`, `relations` and perhaps `summary`. `clones` holds a clone of
    each `OWNER/NAME` at or just below `OWNER+NAME`.
    """
    client = client_from_environment(home or default_home(), offline=offline)
    tallies = {method: Tally() for method in methods or (METHODS if client else ("git",))}
    if unknown := [method for method in tallies if method not in METHODS]:
        raise InputError(f"there is no method {unknown[0]}: choose from {', '.join(METHODS)}")
    if not client and tallies.keys() - {"git"}:
        raise InputError("this needs a model: set UPFIX_LLM_URL and UPFIX_LLM_MODEL (offline, to one on this machine)")
    cases, left_out, bad_replies = _read_cases(labels), dict[str, str](), dict.fromkeys(tallies, 0)
    measured = 0
    for case, fix, repository in _related(cases, clones, left_out):
        progress("Relating", measured := measured + 1, len(cases))
        for method, tally in tallies.items():
            try:
                found = consult(client, fix, repository.blob, VARIANTS[method]) if client and method != "git" else fix
            except BadReplyError:
                found = replace(fix, relations=())
                bad_replies[method] += 1
            tally.add(found.relations, case.relations)
    if not measured:
        raise InputError(f"no case of {labels} could be run: {next(iter(left_out.values()), 'it is empty')}")
    return Evaluation(measured, left_out, {method: tally.table() for method, tally in tallies.items()}, bad_replies)


def _read_cases(path: Path) -> list[_Case]:
    cases = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").split("\n"), 1):
        try:
            cases += [msgspec.json.decode(line, type=_Case)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    return cases


def _related(cases: list[_Case], clones: Path, left_out: dict[str, str]) -> Iterator[tuple[_Case, Fix, Repository]]:
    for name in dict.fromkeys(case.repo for case in cases):
        own = [case for case in cases if case.repo == name]
        if (repository := _clone(clones / name.replace("/", "+"))) is None:
            left_out |= dict.fromkeys((case.id for case in own), f"{clones} holds no clone of {name}")
            continue
        reader = PatchReader(repository, name)
        relater = Relater(repository, name, discover=False, read_patch=reader.read)
        for case in own:
            try:
                fix = relater.relate(
                    Fix(Advisory(case.id, description=case.summary or ""), tuple(map(reader.read, case.commits)))
                )
            except GitError as error:
                left_out[case.id] = str(error)
            else:
                yield case, fix, repository


def _clone(folder: Path) -> Repository | None:
    for path in (folder, *sorted(folder.glob("*"))):
        try:
            return Repository(path)
        except GitError:
            continue
    return None
