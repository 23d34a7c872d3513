"""From the copies that `identify` lists to their advisories, and to clones of the upstreams that have any.

A feed is asked first, since most copies have no advisory, and a question costs far less than a clone.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from upfix.advisories.merging import HISTORY
from upfix.collect.clones import guarded_clones
from upfix.errors import UpfixError
from upfix.git.mirror import FolderMirror, Mirror
from upfix.git.urls import is_public_name, is_url, upstream_name
from upfix.identify.catalogue import Catalogue, name_key
from upfix.identify.inventory import IdentifiedCopy
from upfix.identify.purls import registry_packages
from upfix.model import Progress
from upfix.releases import PackageQuery
from upfix.store import records
from upfix.store.database import Store
from upfix.store.fixes import ids_having
from upfix.store.listings import get_listings, get_unfinished, mark_unfinished, put_listings
from upfix.store.upstreams import Clone, get_clone


@dataclass(frozen=True, slots=True)
class Lead:
    """A copy that the tree's names and manifests point to, before its content has confirmed it."""

    copy: IdentifiedCopy
    upstream: str
    """As the store names it, which may be after a mirror. Empty where it is not known."""
    is_own: bool = False
    """It is the tree itself, and no project of the catalogue: most likely the user's own."""
    can_be_asked_about: bool = True
    listed: tuple[str, ...] | None = None
    """The ids of the records that a feed has for it. None where that is not known."""
    has_clone: bool = True
    failure: str = ""
    """Why it could not be collected."""

    @property
    def name(self) -> str:
        return self.upstream or self.copy.purl or ""

    @property
    def is_cleared(self) -> bool:
        """Is it a package manager's own download, of a release that no advisory lists?"""
        return self.copy.installed and self.listed == ()

    @property
    def needs_history(self) -> bool:
        """OSV lacks many CVEs of projects that are in no registry, and a CPE name shows that this one has had some."""
        return self.copy.cpe is not None and not registry_packages(self.copy.packages)


def leads_among(copies: Iterable[IdentifiedCopy], upstreams: Sequence[str], catalogue: Catalogue) -> list[Lead]:
    """For a run that is held to some upstreams: the copies of those."""
    found = ((copy, next((name for name in upstreams if is_copy_of(copy, name, catalogue)), "")) for copy in copies)
    return [Lead(copy, upstream) for copy, upstream in found if upstream]


def is_copy_of(copy: IdentifiedCopy, upstream: str, catalogue: Catalogue) -> bool:
    """A clone with no address is known by its folder's name."""
    if not copy.upstream:
        return False
    if not is_url(upstream):
        return name_key(upstream.rpartition("/")[2]) == name_key(copy.upstream.rpartition("/")[2])
    return upstream in map(upstream_name, catalogue.addresses(copy.upstream))


def follow_leads(
    store: Store,
    copies: Sequence[IdentifiedCopy],
    catalogue: Catalogue,
    collected: Collection[str],
    *,
    mirror: Mirror | None,
    offline: bool,
    progress: Progress,
) -> list[Lead]:
    """Collect for each copy, unless its upstream is `collected` anyway. One failure stops no other."""
    leads = [_lead(store, copy, catalogue, collected) for copy in copies]
    queries = {lead: _queries(lead, catalogue) for lead in leads}
    wanted = sorted({query for asked in queries.values() for query in asked})
    failure = _ask(store, wanted, progress) if wanted and not offline else ""
    listings = get_listings(store, wanted)
    leads = [_with_answer(store, lead, queries[lead], listings, failure) for lead in leads]

    due = sorted({lead.upstream for lead in leads if _needs_clone(store, lead, mirror, offline)} - {*collected})
    # A later offline run must not take OSV's answers alone, or a mirror's history alone, for all there is to know.
    if offline:
        unasked = {lead.upstream for lead in leads if lead.listed is None}.intersection(due)
        begun = {upstream for upstream in unasked if not ids_having(store, "upstream", upstream)}
    else:
        begun = {lead.name for lead in leads if lead.listed or lead.needs_history}
    mark_unfinished(store, begun, unfinished=True)
    clones, failures = guarded_clones(store, due, mirror=mirror, offline=offline, progress=progress)
    listed = set() if offline else {name for lead in leads for name in lead.listed or ()}
    if clones or listed:
        failures |= _collect(store, clones, listed, offline=offline, progress=progress)
    if offline:
        unfinished = get_unfinished(store)
        failures = {lead.name: _why_unfinished(store, lead) for lead in leads if lead.name in unfinished} | failures
    else:
        mark_unfinished(store, begun | {lead.name for lead in leads if lead.listed == ()}, unfinished=False)
    return [_with_outcome(store, lead, failures.get(lead.name, "")) for lead in leads]


def _why_unfinished(store: Store, lead: Lead) -> str:
    """Empty where a feed has since been collected by other means."""
    if lead.listed is not None:
        return "the last run online was stopped; run it again"
    heads = records.connected_heads(store, ids_having(store, "upstream", lead.upstream))
    if any(not record.source.startswith(HISTORY) for record in records.get_records(store, heads)):
        return ""
    return "a history names only some CVEs, and OSV was never asked; scan online, or collect its advisories"


def _with_outcome(store: Store, lead: Lead, failure: str) -> Lead:
    if lead.is_cleared:
        return lead
    lead = replace(lead, has_clone=get_clone(store, lead.upstream) is not None)
    if lead.listed == () and lead.needs_history and not lead.has_clone:
        lead = replace(lead, listed=None)  # the feed's silence is only half of the answer
    return replace(lead, failure=failure or lead.failure)


def _lead(store: Store, copy: IdentifiedCopy, catalogue: Catalogue, collected: Collection[str]) -> Lead:
    if not copy.upstream:
        return Lead(copy, "")
    names = list(map(upstream_name, catalogue.addresses(copy.upstream)))
    known = (name for name in names if name in collected or ids_having(store, "upstream", name))
    upstream = next(known, copy.upstream) if names[1:] else copy.upstream
    return Lead(copy, upstream, is_own=copy.root == "." and copy.upstream not in catalogue.by_url)


def _queries(lead: Lead, catalogue: Catalogue) -> list[PackageQuery]:
    """All that leaves the machine about a copy. A private project, and a private host, are not told."""
    copy = lead.copy
    if lead.is_own and copy.private:
        return []
    packages = registry_packages(copy.packages)
    if copy.installed:
        return [PackageQuery(*packages[0], (copy.release or "").removeprefix("v"))]
    if copy.upstream and not is_public_name(copy.upstream.split("/")[2]):
        return []
    addresses = catalogue.addresses(copy.upstream) if copy.upstream else ()
    repositories = [("GIT", address + suffix) for address in addresses for suffix in ("", ".git")]
    return [PackageQuery(*package) for package in (*packages, *repositories)]


def _ask(store: Store, queries: Sequence[PackageQuery], progress: Progress) -> str:
    """Returns why the feed gave no answer, if it gave none."""
    from upfix.advisories.http import FeedError  # slow to import, and a scan of the store needs none of it
    from upfix.collect.feeds.osv import take_listings
    from upfix.collect.intake import Intake

    progress("Asking OSV about the tree's copies", 0, 0)
    try:
        put_listings(store, take_listings(Intake(store, progress), queries))
    except FeedError as error:
        return f"{error}; with --offline, upfix goes by the store"
    return ""


def _with_answer(
    store: Store, lead: Lead, queries: Sequence[PackageQuery], listings: Mapping[PackageQuery, list[str]], failure: str
) -> Lead:
    if not queries:
        return replace(lead, can_be_asked_about=False)
    if not all(query in listings for query in queries):
        return replace(lead, failure=failure)
    listed = sorted({name for query in queries for name in listings[query]})
    if lead.is_own:  # a stranger's package may have the same name
        listed = [name for name in listed if _links_upstream(store, name, lead.upstream)]
    return replace(lead, listed=tuple(listed), failure=failure)


def _links_upstream(store: Store, name: str, upstream: str) -> bool:
    stored = records.get_records(store, records.connected_heads(store, [name]))
    links = (link for record in stored for link in record.advisory.links)
    return any(f"{upstream_name(link.url)}/".lower().startswith(f"{upstream.lower()}/") for link in links)


def _needs_clone(store: Store, lead: Lead, mirror: Mirror | None, offline: bool) -> bool:
    """Upstream's history may name CVEs that the feed does not list. A clone that is at hand is read for those."""
    if not lead.upstream or lead.failure or lead.is_cleared:
        return False
    is_known = not lead.is_own or ids_having(store, "upstream", lead.upstream)
    if isinstance(mirror, FolderMirror) and is_known and mirror.clone_of(lead.upstream):
        return True
    return (bool(lead.listed) or lead.needs_history) and not offline


def _collect(
    store: Store, clones: Sequence[Clone], listed: Collection[str], *, offline: bool, progress: Progress
) -> dict[str, str]:
    """Returns the failures, by upstream."""
    from upfix.api.collector import Collector

    collector = Collector(store, clones, discover=True, offline=offline, progress=progress)
    collector.intake.names.update(listed)
    failures = {}
    for clone in clones:
        try:
            collector.take_upstream(clone)
        except UpfixError as error:
            collector.problems.append(str(error))
            del collector.named[clone.upstream]
        if collector.problems:
            failures[clone.upstream] = collector.problems[0]
            collector.problems.clear()
    collector.complete(only_named=True)
    return failures
