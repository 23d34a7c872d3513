"""From the ids and `--upstream` arguments of a command to fixes and clones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from upfix.advisories.merging import successors_of
from upfix.advisories.record import is_commit_id, spelled
from upfix.api.tracked import TrackedFixes
from upfix.collect.clones import listed_clones, named_clones
from upfix.collect.commits import is_commit_fix
from upfix.collect.named import store_commit
from upfix.errors import InputError, UpfixError
from upfix.git.mirror import Mirror
from upfix.model import Fix, Progress, no_progress
from upfix.network import is_offline
from upfix.store.database import Store
from upfix.store.fixes import fixes_named
from upfix.store.records import unfinished_feeds
from upfix.store.upstreams import Clone


@dataclass(frozen=True, slots=True)
class Selection:
    fixes: Iterable[Fix]
    named_upstreams: tuple[str, ...]
    """The upstreams that the user named, outright or by naming a fix of theirs."""


def select_fixes(
    store: Store,
    ids: Iterable[str] = (),
    upstream_args: Iterable[str] = (),
    *,
    listed: Iterable[str] = (),
    mirror: Mirror | None = None,
    offline: bool = False,
    progress: Progress = no_progress,
) -> Selection:
    """The fixes that a command is about, collected first where upstreams are named.

    An id is an advisory's id or alias in any letter case, or an upstream commit. With no id, this selects every
    advisory of the named upstreams or, where none is named, of all upstreams; withdrawn ones are left out.
    `listed` are further upstreams, as URLs from an untrusted place. They only ever add to the selection.
    """
    ids, offline = [spelled(name) for name in ids], is_offline(offline)
    clones = named_clones(store, upstream_args, mirror=mirror, offline=offline, progress=progress)
    whole_store = not clones
    clones += listed_clones(store, listed, clones, mirror=mirror, offline=offline, progress=progress)
    named = tuple(clone.upstream for clone in clones)
    commits = [
        name for name in ids if is_commit_id(name) and all(is_commit_fix(f.id) for f in fixes_named(store, name))
    ]
    advisories = [name for name in ids if name not in commits]
    if clones and (advisories or not ids):
        _collect(store, clones, advisories, offline=offline, progress=progress)
    if not ids:
        return Selection(_tracked(store, () if whole_store else named), named)
    fixes: dict[str, Fix] = {}
    for name in ids:
        own = [store_commit(store, name, clones, offline=offline)] if name in commits else _advisory(store, name, named)
        fixes |= {fix.id: fix for fix in own}
    others = (upstream for fix in fixes.values() if set(named).isdisjoint(fix.upstreams) for upstream in fix.upstreams)
    return Selection(tuple(fixes.values()), tuple(dict.fromkeys([*named, *others])))


def _tracked(store: Store, upstreams: Sequence[str]) -> Iterable[Fix]:
    """Of these upstreams or, given none, of the whole store."""
    if not upstreams and (feeds := " ".join(unfinished_feeds(store))):
        raise UpfixError(f"the store holds only a part of a feed: run upfix collect {feeds}, or give ids or --upstream")
    return tuple(TrackedFixes(store).of(upstreams)) if upstreams else TrackedFixes(store)


def _collect(store: Store, clones: Sequence[Clone], ids: Sequence[str], *, offline: bool, progress: Progress) -> None:
    from upfix.api.collector import Collector  # slow to import, and a scan of the store needs none of it

    collector = Collector(store, clones, discover=True, offline=offline, progress=progress)
    wanted = {*ids, *(fix.id for name in ids for fix in fixes_named(store, name))}
    wanted.update(other for name in ids for fix in fixes_named(store, name) for other in successors_of(fix.advisory))
    collector.intake.names |= wanted
    for clone in clones:
        if ids:
            collector.take_history(clone, only=wanted)
        else:
            collector.take_upstream(clone)
    failures = []
    if not offline and (unknown := [name for name in ids if not any(fix.patches for fix in fixes_named(store, name))]):
        from upfix.collect.feeds.catalogue import take_ids

        failures = take_ids(collector.intake, unknown)
    collector.complete(only_named=True)
    for name in ids:
        if failures and not any(fix.upstreams for fix in fixes_named(store, name)):
            raise UpfixError(f"{name} could not be looked up: {'; '.join(failures)}")
    if collector.problems:  # a scan would pass over the advisories that it never heard of
        raise UpfixError(f"{collector.problems[0]}; with --offline, upfix goes by the upstream's history alone")


def _advisory(store: Store, name: str, named: Sequence[str]) -> list[Fix]:
    if not (fixes := fixes_named(store, name)):
        if named:
            raise InputError(f"{name} is not in the store, and the history of {', '.join(named)} does not name it")
        raise InputError(f"{name} is not in the store: run upfix collect, or give --upstream")
    successors = [other for fix in fixes for other in successors_of(fix.advisory)]
    fixes += [fix for other in successors for fix in fixes_named(store, other)]
    if not (live := [fix for fix in fixes if not fix.advisory.withdrawn]):
        if successors:
            raise InputError(f"{name} was rejected, and replaced: run upfix collect {' '.join(successors)}")
        raise InputError(f"{name} was withdrawn or rejected; to use one of its patches all the same, name the commit")
    if not any(fix.upstreams for fix in live):
        raise InputError(f"no patch is known for {name}: its advisory links no commit or pull request")
    return live
