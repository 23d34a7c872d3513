"""What one run of `scan` or `fix` is about: its fixes, their upstreams, and the tree's copies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upfix.api.inventory import with_inventory
from upfix.api.leads import Lead, follow_leads, leads_among
from upfix.api.tracked import TrackedFixes
from upfix.api.upstreams import Selection, select_fixes
from upfix.config import Config
from upfix.errors import InputError
from upfix.git.mirror import FolderMirror, Mirror, mirror_at
from upfix.git.urls import upstream_name
from upfix.identify.catalogue import Catalogue
from upfix.identify.inventory import take_inventory
from upfix.model import Advisory, Fix, Progress
from upfix.network import is_offline
from upfix.results import Scan, Unread
from upfix.scan.named import Named
from upfix.store.database import Store
from upfix.store.fixes import fixes_named
from upfix.store.histories import get_outline
from upfix.store.upstreams import get_clone

_MOST_NAMED = 5
"""Copies, in an error's one line."""


@dataclass(frozen=True, slots=True)
class Scope:
    fixes: Iterable[Fix]
    named: Named
    leads: Mapping[Lead, Sequence[Advisory]]
    """Each with the advisories that concern it."""
    other_copies: tuple[str, ...]
    unread: tuple[Unread, ...]
    """What may hold copies that were not identified."""
    catalogue: Catalogue
    config: Config

    def complete(self, scan: Scan) -> Scan:
        """`scan` with every copy that counts, judged or not."""
        scan = with_inventory(scan, self.leads, self.catalogue, self.config)
        return replace(scan, other_copies=self.other_copies, unread=(*scan.unread, *self.unread))


def scope_of(
    store: Store,
    tree: Path,
    ids: Sequence[str],
    upstreams: Sequence[str],
    config: Config,
    *,
    mirror: Path | str | None,
    catalogues: Sequence[Path | str],
    offline: bool,
    progress: Progress,
) -> Scope:
    """With nothing named, this collects for the tree's copies first. It raises where there is nothing to judge by."""
    source, catalogue, offline = mirror_at(mirror), Catalogue(map(Path, catalogues)), is_offline(offline)
    progress("Identifying the tree's copies", 0, 0)
    inventory = take_inventory(tree, catalogue)
    copies, leads, unread = inventory.copies, [], []
    if not (ids or upstreams):
        reason = "was searched for copies only in part, as the tree's archives hold too much: unpack it"
        unread = [Unread(path, reason) for path in inventory.cut_short]
        listed = set(map(upstream_name, config.upstreams))
        leads = follow_leads(store, copies, catalogue, listed, mirror=source, offline=offline, progress=progress)
    chosen = select_fixes(
        store, ids, upstreams, listed=config.upstreams, mirror=source, offline=offline, progress=progress
    )
    by_upstream: defaultdict[str, list[Advisory]] = defaultdict(list)
    declaring = {lead.upstream for lead in leads}
    for fix in chosen.fixes.of(declaring) if isinstance(chosen.fixes, TrackedFixes) else chosen.fixes:
        for upstream in fix.upstreams:
            by_upstream[upstream].append(fix.advisory)
    named = [name for name in chosen.named_upstreams if not ids or name in by_upstream]
    if ids or upstreams:
        leads = leads_among(copies, [name for name in named if name in by_upstream], catalogue)
    declared: dict[str, list[str]] = {}
    for lead in leads:
        if lead.upstream in by_upstream and not lead.is_cleared:
            declared.setdefault(lead.upstream, []).append(lead.copy.root)
    advisories = {lead: _advisories(store, lead, by_upstream.get(lead.upstream, ())) for lead in leads}
    if not any(advisories.values()) and all(lead.listed is None for lead in leads):
        _require_fixes(store, chosen, _advice(leads, source, offline=offline), has_ids=bool(ids))
    followed = {lead.copy for lead in leads}
    others = tuple(copy.root for copy in copies if copy not in followed and copy.upstream and copy.root != ".")
    return Scope(chosen.fixes, Named(tuple(named), declared), advisories, others, tuple(unread), catalogue, config)


def _advisories(store: Store, lead: Lead, of_upstream: Sequence[Advisory]) -> list[Advisory]:
    """For an installed package, the feed was asked about its very release, and so has the last word."""
    found = [fix.advisory for name in lead.listed or () for fix in fixes_named(store, name)]
    if not (lead.copy.installed and lead.listed is not None):
        found += of_upstream
    return list({advisory.id: advisory for advisory in found if not advisory.withdrawn}.values())


def _require_fixes(store: Store, chosen: Selection, advice: str, *, has_ids: bool) -> None:
    has_patches = any(fix.steps(upstream) for fix in chosen.fixes for upstream in fix.upstreams)
    has_versions = not has_patches and any(fix.advisory.affected and _has_releases(store, fix) for fix in chosen.fixes)
    if has_patches or has_versions or (chosen.fixes and (has_ids or chosen.named_upstreams)):
        return
    if chosen.fixes:
        why = next((f" ({fix.id}: {gap.reason})" for fix in chosen.fixes for gap in fix.gaps), "")
        raise InputError(f"nothing to scan against: no fix in the store has a patch{why}; give --upstream URL=PATH")
    if chosen.named_upstreams:
        names = ", ".join(chosen.named_upstreams)
        raise InputError(f"nothing to scan against: no fix of {names} is known; name a commit, or collect advisories")
    raise InputError(f"nothing to scan against: the store holds no fixes; {advice}")


def _has_releases(store: Store, fix: Fix) -> bool:
    return any(get_clone(store, name) or get_outline(store, name).index.tags for name in fix.upstreams)


def _advice(leads: Sequence[Lead], mirror: Mirror | None, *, offline: bool) -> str:
    """For an empty store."""
    if failure := next((lead.failure for lead in leads if lead.failure), ""):
        return failure
    names = list(dict.fromkeys(lead.upstream for lead in leads if lead.upstream and lead.can_be_asked_about))
    if not (names and offline):
        unknown = next((lead.copy.root for lead in leads if not lead.is_own), "")
        found = f"{unknown} has no known public upstream" if unknown else "no copy was recognised in the tree"
        return f"{found}: give --upstream URL, or run upfix collect"
    shown = ", ".join(names[:_MOST_NAMED]) + (f" and {len(more):,} more" if (more := names[_MOST_NAMED:]) else "")
    if isinstance(mirror, FolderMirror) and not any(map(mirror.clone_of, names)):
        return f"the mirror has no clone of {shown}: add each as OWNER/NAME, or run this command online"
    return f"the tree holds {shown}: run this command online, or give --mirror DIR or --upstream URL=PATH"
