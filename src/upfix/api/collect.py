"""Collect advisories and their patches into the store."""

import os
from collections.abc import Iterable
from pathlib import Path

from upfix.advisories.files import documents
from upfix.advisories.merging import group
from upfix.advisories.record import is_commit_id, is_published_id, spelled
from upfix.api.collector import Collected, Collector
from upfix.collect.clones import named_clones, parse_upstream
from upfix.collect.commits import bug_fix_records
from upfix.collect.jobs import miner_of
from upfix.errors import GitError, InputError, UpfixError
from upfix.git.urls import upstream_name
from upfix.model import Progress, no_progress
from upfix.network import is_offline
from upfix.store.database import Store, open_store
from upfix.store.fixes import count_fixes, ids_having
from upfix.store.records import connected_heads
from upfix.store.upstreams import Clone


def collect(
    sources: Iterable[str | Path] = (),
    *,
    upstreams: Iterable[str] = (),
    listed_only: bool = False,
    bug_fixes: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Collected:
    """Store the advisories of `sources` with their patches, skipping what has not changed since the last run.

    A source is a file, folder or zip of advisories, the URL of one, an advisory's id, an upstream commit, or a feed:
    `osv`, `osv:ECOSYSTEM`, `nvd` or `nvd:YEAR`. Each of `upstreams` is `URL`, `PATH` or `URL=PATH`.
    With upstreams and no source, this collects the CVEs that their histories name or, given `bug_fixes`, that many
    ordinary bug fixes from each. With neither, it tries again for the stored advisories that lack patches.

    `listed_only` looks for no commits beyond those that the advisories list. The work runs in `jobs` processes (by
    default one a core), or on the Dask scheduler at `cluster`. A source that fails is one of the result's `problems`,
    and does not stop the others.
    """
    sources, upstreams, offline = list(sources), list(upstreams), is_offline(offline)
    if bug_fixes and not upstreams:
        raise InputError("--bug-fixes needs an --upstream to take them from")
    with open_store(home, write=True) as store:
        named, failures = _named_clones(store, upstreams, offline=offline, progress=progress, go_on=bool(sources))
        collector = Collector(store, named, discover=not listed_only, offline=offline, progress=progress)
        collector.problems += map(str, failures.values())
        collector.unreachable = failures
        wanted = [spelled(source) for source in map(str, sources) if not _take(collector, source)]
        if sources and named and (wanted or not listed_only):
            only = {*wanted, *group(connected_heads(store, [*collector.intake.names, *wanted]))}
            for clone in named:
                collector.take_history(clone, only=only)
        _take_ids(collector, wanted)
        for clone in named:
            if bug_fixes:
                repository = miner_of(collector.run, clone).repository
                collector.intake.take_records(list(bug_fix_records(repository, clone.upstream, bug_fixes)))
            elif not sources:
                collector.take_upstream(clone)
        if not sources and not upstreams:
            collector.intake.names.update(ids_having(store, "state", "incomplete"))
            if not count_fixes(store):
                raise InputError("nothing to collect: give advisory files, ids or feeds, or an --upstream")
        return collector.complete(only_named=bool(upstreams) and not sources, jobs=jobs, cluster=cluster)


def _named_clones(
    store: Store, upstreams: list[str], *, offline: bool, progress: Progress, go_on: bool
) -> tuple[list[Clone], dict[str, GitError]]:
    """The clones, and the failure of each URL that could not be fetched, by upstream."""
    clones, failures = [], {}
    for argument in upstreams:
        try:
            clones += named_clones(store, [argument], offline=offline, progress=progress)
        except GitError as error:
            _, url, path = parse_upstream(argument)
            if path is not None or not (go_on or len(upstreams) > 1):
                raise
            failures[upstream_name(url)] = error
    return clones, failures


def _take(collector: Collector, source: str) -> bool:
    """Take up a source's records. Returns False for an id, which is looked up once the others are in."""
    try:
        if os.path.exists(source):  # noqa: PTH110, since Path.exists raises on a long URL
            collector.intake.take_documents(documents(Path(source)), source)
        elif is_commit_id(source):
            collector.add_commit(source)
        elif is_published_id(source) or connected_heads(collector.store, [source]):
            return False
        else:
            from upfix.collect.feeds.catalogue import take_source

            take_source(collector.intake, source, offline=collector.run.offline)
    except UpfixError as error:
        collector.problems.append(str(error))
    return True


def _take_ids(collector: Collector, wanted: list[str]) -> None:
    intake = collector.intake
    asked = [*wanted, *(name for name in intake.pointers if name not in intake.names)]
    failures = []
    if asked and not collector.run.offline:
        from upfix.collect.feeds.catalogue import take_ids

        failures = take_ids(intake, asked)
        collector.problems += failures
    for name in wanted:
        if connected_heads(collector.store, [name]):
            intake.names.add(name)
        elif collector.run.offline:
            collector.problems.append(f"{name} is not in the store or the upstreams' histories, and upfix is offline")
        elif failures:
            collector.problems.append(f"{name} could not be looked up, as a feed failed")
        else:
            collector.problems.append(f"{name} is not in any feed that answered")
