"""OSV's API and its bulk files."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from upfix.advisories.http import FeedError, NotFoundError, Service
from upfix.advisories.links import Kind
from upfix.advisories.reading import Reading
from upfix.advisories.record import is_cve, make_record, utc
from upfix.collect.feeds import downloads
from upfix.collect.feeds.interface import Feed, Lookup, RepositoryQuery
from upfix.collect.intake import Intake
from upfix.git.urls import upstream_name
from upfix.model import Link
from upfix.releases import PackageQuery
from upfix.store import records

_QUERIES_A_REQUEST = 100
_MOST_SINGLE_RECORDS = 3000  # beyond this, the zip is quicker
_MOST_STALLED_REQUESTS = 5  # as often as any other failed request is tried
_AWAITED = "OSV lists this advisory, but its record has not been fetched: collect the upstream again, online."

Query = dict[str, object]


class _Page(msgspec.Struct):
    vulns: list[dict[str, Any]] = []
    next_page_token: str = ""


class _Batch(msgspec.Struct):
    results: list[_Page]


class Osv(Feed):
    prefixes = ("osv",)

    def take_source(self, intake: Intake, source: str) -> None:
        """`osv` or `osv:ECOSYSTEM`."""
        ecosystem = source.partition(":")[2]
        name = f"osv:{ecosystem}" if ecosystem else "osv"
        folder = f"/{quote(ecosystem)}" if ecosystem else ""
        with _bulk() as service, downloads.marked_if_unfinished(intake, name):
            _take_folder(intake, service, folder)

    def take_ids(self, intake: Intake, lookups: Sequence[Lookup]) -> None:
        with _api() as service:
            for lookup in downloads.with_progress(intake, service, lookups):
                lookup.add(_take_id(intake, service, lookup.id))
                for alias in sorted(lookup.aliases):
                    if not is_cve(alias):
                        # An alias's own aliases may be other vulnerabilities.
                        lookup.records += _take_id(intake, service, alias).records

    def take_repository(self, intake: Intake, query: RepositoryQuery) -> None:
        """OSV compares URLs in their letter case, so it is asked under every spelling that is known."""
        upstream = query.upstream
        names = _spellings(upstream, [upstream, *query.addresses])
        queries: list[Query] = [{"commit": commit} for commit in query.commits]
        with _api() as service:
            listed = _take_matches(intake, service, upstream, queries + _package_queries(names))
            # The records that commits led to show how OSV itself spells the URL.
            further = _spellings(upstream, _linked_addresses(intake, listed)) - names
            _take_matches(intake, service, upstream, _package_queries(further))
            _take_matches(intake, service, upstream, _published_queries(query))


def take_listings(intake: Intake, queries: Sequence[PackageQuery]) -> dict[PackageQuery, Collection[str]]:
    """The ids that OSV lists for each. Their records are taken too."""
    with _api() as service:
        answers = _matches(service, [_as_query(query) for query in queries])
        outdated = _outdated(intake, _joined(answers))
        downloads.take_listed_records(intake, service, map(_record_path, outdated))
    if intake.faults:
        raise FeedError(intake.faults[0])
    return dict(zip(queries, answers, strict=True))


def _as_query(query: PackageQuery) -> Query:
    package: Query = {"package": {"ecosystem": query.ecosystem, "name": query.name}}
    return package | {"version": query.version} if query.version else package


def _api() -> Service:
    return Service(os.environ.get("UPFIX_OSV_API") or "https://api.osv.dev/v1")


def _bulk() -> Service:
    return Service(os.environ.get("UPFIX_OSV_BULK") or "https://storage.googleapis.com/osv-vulnerabilities")


def _record_path(name: str) -> str:
    # OSV minds letter case, and has no id that is all in lower case.
    return f"/vulns/{quote(name.upper() if name.islower() else name, safe='')}"


def _take_id(intake: Intake, service: Service, name: str) -> Reading:
    try:
        return downloads.take_record(intake, service, _record_path(name))
    except NotFoundError as refusal:
        # OSV has no record of its own for many a CVE. It then names the records that have it as an alias.
        aliases = re.search(rb"the following aliases were: ([\w :.-]+)", refusal.body)
        return Reading(pointers=aliases[1].decode().split() if aliases else [])


def _spellings(upstream: str, addresses: Iterable[str]) -> set[str]:
    """`upstream` in the letter case of each address that names it. Nothing else of an address is kept."""
    scheme, _, rest = upstream.partition("://")
    host, _, path = rest.partition("/")
    in_any_case = re.compile(f".*({re.escape(path)})", re.IGNORECASE)
    matches = (in_any_case.match(address) for address in addresses if upstream_name(address) == upstream)
    return {upstream} | {f"{scheme}://{host}/{match[1]}" for match in matches if match}


def _linked_addresses(intake: Intake, ids: Collection[str]) -> set[str]:
    stored = records.get_records(intake.store, records.connected_heads(intake.store, ids))
    return {link.upstream for record in stored for link in record.advisory.links}


def _package_queries(urls: Iterable[str]) -> list[Query]:
    names = (url + suffix for url in sorted(urls) for suffix in ("", ".git"))
    return [{"package": {"ecosystem": "GIT", "name": name}} for name in names]


def _published_queries(query: RepositoryQuery) -> list[Query]:
    """Most records of a language's packages name no repository, so that no commit leads to them."""
    project = query.upstream.rpartition("/")[2]
    packages = {(ecosystem, name or project) for ecosystem, name in query.packages}
    for module in (name for ecosystem, name in query.packages if ecosystem == "Go"):
        if found := re.fullmatch(r"(.+)/v(\d\d?)", module):  # each earlier major version is a module of its own
            packages |= {("Go", found[1]), *(("Go", f"{found[1]}/v{major}") for major in range(2, int(found[2])))}
    return [{"package": {"ecosystem": ecosystem, "name": name}} for ecosystem, name in sorted(packages)]


def _take_matches(intake: Intake, service: Service, upstream: str, queries: list[Query]) -> Collection[str]:
    """Take the records that answer the queries, and return their ids."""
    listed = _joined(_matches(service, queries))
    outdated = _outdated(intake, listed)
    # Until its record comes, each is kept as a fix with no patch, which no scan can clear.
    link = Link(upstream, Kind.REPOSITORY.value, upstream)
    stored = records.modified_times(intake.store, "osv", outdated)
    awaited = (name for name in outdated if name not in stored)
    intake.take_records(make_record("osv", name, description=_AWAITED, links=[link]) for name in awaited)
    downloads.take_listed_records(intake, service, map(_record_path, outdated))
    return listed


def _joined(answers: Iterable[dict[str, str]]) -> dict[str, str]:
    return {name: time for answer in answers for name, time in answer.items()}


def _matches(service: Service, queries: list[Query]) -> list[dict[str, str]]:
    """For each query: the time of change, by id, of each record that answers it.

    A query that OSV had no time for comes back with the token that it was sent with, and is simply sent again.
    Only requests in which no query gets any further are a failure.
    """
    found: list[dict[str, str]] = [{} for _ in queries]
    pending = list(zip(queries, found, strict=True))
    seen_pages: set[str] = set()
    stalled = 0
    while pending:
        asked, pending = pending[:_QUERIES_A_REQUEST], pending[_QUERIES_A_REQUEST:]
        pages = service.ask(_Batch, "/querybatch", body={"queries": [query for query, _ in asked]}).results
        if len(pages) != len(asked):
            raise FeedError(f"{service.url} gave {len(pages)} results for {len(asked)} queries")
        unfinished = []
        for (query, answer), page in zip(asked, pages, strict=True):
            answer |= {str(vuln["id"]): utc(str(vuln.get("modified"))) for vuln in page.vulns if "id" in vuln}
            if page.next_page_token:
                unfinished.append((query | {"page_token": page.next_page_token}, answer))
        next_pages = {repr(query) for query, _ in unfinished}
        advanced = len(unfinished) < len(asked) or not next_pages <= seen_pages
        stalled = 0 if advanced else stalled + 1
        if stalled == _MOST_STALLED_REQUESTS:
            raise FeedError(f"{service.url} gave the same page {stalled} times")
        seen_pages |= next_pages
        pending += unfinished
    return found


def _take_folder(intake: Intake, service: Service, folder: str) -> None:
    """The list of change times is compared with the store, so that no cursor can skip a record."""
    rows = list(_listing(service, folder))
    listed = {name: time for name, time, _ in rows}
    paths = {name: path for name, _, path in rows}
    if not listed:
        raise FeedError(f"{service.url}{folder} lists no advisories")
    outdated = _outdated(intake, listed)
    if len(outdated) > _MOST_SINGLE_RECORDS or len(outdated) == len(listed):
        downloads.take_file(intake, service, f"{folder}/all.zip")
        outdated = _outdated(intake, listed)
    downloads.take_listed_records(intake, service, (paths[name] for name in outdated))


def _listing(service: Service, folder: str) -> Iterator[tuple[str, str, str]]:
    """The id, time of change and path of every record in an ecosystem's folder or, for "", in all."""
    with service.download(f"{folder}/modified_id.csv") as file:
        for line in filter(bytes.strip, file):
            time, _, name = line.decode("utf-8-sig", errors="replace").strip().partition(",")
            if not (name and utc(time)):
                raise FeedError(f"{service.url}{folder}/modified_id.csv is not a list of times and ids")
            yield name.rpartition("/")[2], utc(time), f"{folder}/{quote(name)}.json"


def _outdated(intake: Intake, listed: Mapping[str, str]) -> list[str]:
    """The records that the store lacks or has in an older state. The others count as unchanged."""
    stored = records.modified_times(intake.store, "osv", listed)
    intake.names.update(stored)
    return [name for name, time in listed.items() if not stored.get(name) or stored[name] < time]
