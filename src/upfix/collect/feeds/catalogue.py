"""Takes records from the network: whole feeds, single ids, and what OSV knows of a repository."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote

from upfix.advisories import nvd_feed, osv_feed
from upfix.advisories.files import documents_in
from upfix.advisories.http import FeedError, NotFoundError, Service
from upfix.advisories.links import Kind
from upfix.advisories.reading import Reading, read_document
from upfix.advisories.record import is_cve, make_record
from upfix.collect.intake import Intake
from upfix.errors import UpfixError
from upfix.git.graph import graph_of
from upfix.git.repository import Repository
from upfix.model import Link
from upfix.store import records

_CVE_LIST = "https://raw.githubusercontent.com/CVEProject/cvelistV5/main"
_MOST_SINGLE_RECORDS = 3000
_SAMPLED_TAGS = 90
_CONNECTIONS = 8
_AWAITED = "OSV lists this advisory, but its record has not been fetched: collect the upstream again, online."


def take_feed(intake: Intake, source: str) -> None:
    """`osv`, `osv:ECOSYSTEM`, `nvd`, `nvd:YEAR`, or the URL of a file."""
    feed, _, part = source.partition(":")
    if feed.lower() == "osv":
        with osv_feed.bulk() as service, _whole_or_marked(intake, f"osv:{part}" if part else "osv"):
            _take_osv(intake, service, f"/{quote(part)}" if part else "")
    elif feed.lower() == "nvd" and not part:
        with nvd_feed.api() as service, _whole_or_marked(intake, "nvd"):
            _take_nvd(intake, service)
    elif feed.lower() == "nvd":
        with nvd_feed.bulk() as service:
            _take_file(intake, service, f"/nvdcve-2.0-{quote(part.lower())}.json.gz")
    else:
        with Service(source) as service:
            _take_file(intake, service, "")


def take_ids(intake: Intake, names: Iterable[str]) -> list[str]:
    """Look each up at OSV and, for a CVE, in the CVE list and at NVD. Returns the failures of those services."""
    failures: dict[Service, str] = {}

    def ask(service: Service, path: str, query: Mapping[str, str] | None = None) -> Reading:
        try:
            reading = Reading() if service in failures else _fetch(service, path, query)
        except FeedError as error:
            failures[service], reading = str(error), Reading()
        intake.take_reading(replace(reading, pointers=[]), service.url + path)
        return reading

    wanted = list(dict.fromkeys(names))
    with osv_feed.api() as osv, nvd_feed.api() as nvd, Service(os.environ.get("UPFIX_CVE_LIST") or _CVE_LIST) as cves:
        for done, name in enumerate(wanted):
            intake.progress("Looking up advisories", done, len(wanted))
            answer = ask(osv, osv_feed.record_path(name))
            found = answer.records
            aliases = sorted({*answer.pointers, *(alias for record in found for alias in record.advisory.aliases)})
            for alias in (alias for alias in aliases if not is_cve(alias)):
                found += ask(osv, osv_feed.record_path(alias)).records
            for cve in [name] if is_cve(name) else filter(is_cve, aliases):
                _, year, number = cve.split("-")
                found += ask(cves, f"/cves/{year}/{int(number) // 1000}xxx/{cve}.json").records
                # NVD allows few requests, so it is asked only for what the others lack.
                if not any(link.ref for record in found for link in record.advisory.links):
                    ask(nvd, "", {"cveId": cve})
    return list(failures.values())


def take_repository(intake: Intake, upstream: str, repository: Repository) -> list[str]:
    """What OSV knows of an upstream. Returns the failure, if there is one."""
    graph = graph_of(repository)
    tags = sorted(set(graph.tags.values()), key=graph.rank.__getitem__, reverse=True)
    commits = [*list(graph.branches.values())[:1], *tags[:: len(tags) // _SAMPLED_TAGS + 1]]
    try:
        with osv_feed.api() as service:
            listed = osv_feed.affecting(service, upstream, commits)
            outdated = _outdated(intake, listed)
            # Until its record comes, each is kept as a fix with no patch, which no scan can clear.
            link = Link(upstream, Kind.REPOSITORY.value, upstream)
            stored = records.modified_times(intake.store, "osv", outdated)
            awaited = (name for name in outdated if name not in stored)
            intake.take_records(make_record("osv", name, description=_AWAITED, links=[link]) for name in awaited)
            _take_each(intake, service, map(osv_feed.record_path, outdated))
    except FeedError as error:
        return [str(error)]
    return []


@contextmanager
def _whole_or_marked(intake: Intake, feed: str) -> Iterator[None]:
    """A feed that breaks off after it has given some advisories is marked, until a reading of it ends well."""
    known = len(intake.names)
    try:
        yield
    except UpfixError:
        if len(intake.names) > known:
            records.mark_unfinished(intake.store, feed, unfinished=True)
        raise
    records.mark_unfinished(intake.store, feed, unfinished=False)


def _take_osv(intake: Intake, service: Service, folder: str) -> None:
    """The list of change times is compared with the store, so that no cursor can skip a record."""
    rows = list(osv_feed.listing(service, folder))
    listed, paths = {name: time for name, time, _ in rows}, {name: path for name, _, path in rows}
    if not listed:
        raise FeedError(f"{service.url}{folder} lists no advisories")
    if len(outdated := _outdated(intake, listed)) > min(_MOST_SINGLE_RECORDS, len(listed) - 1):
        _take_file(intake, service, f"{folder}/all.zip")
        outdated = _outdated(intake, listed)
    _take_each(intake, service, (paths[name] for name in outdated))


def _outdated(intake: Intake, listed: Mapping[str, str]) -> list[str]:
    """The OSV records that the store lacks or has in an older state. The others count as unchanged."""
    stored = records.modified_times(intake.store, "osv", listed)
    intake.names.update(stored)
    return [name for name, time in listed.items() if not stored.get(name) or stored[name] < time]


def _take_nvd(intake: Intake, service: Service) -> None:
    """The cursor is a time and, until the first pass over everything ends, how far that pass has come."""
    store, feed, now = intake.store, f"nvd {service.url}", datetime.now(UTC)
    time, _, start = (records.get_cursor(store, feed) or f"{now.isoformat()} 0").partition(" ")
    intake.names.update(records.ids_from(store, "nvd"))

    def take_pages(query: Mapping[str, str], first: int, reached: Callable[[int], None]) -> None:
        for page, done, total in nvd_feed.pages(service, query, first):
            reading = read_document(page, service.url)
            if not reading.recognised or not (total or query):
                raise FeedError(f"{service.url} did not answer with advisories")
            intake.take_reading(reading, service.url)
            reached(done)
            intake.progress("Reading NVD", done, total)

    if start:
        take_pages({}, int(start), lambda done: records.put_cursor(store, feed, f"{time} {done}"))
    for query, end in nvd_feed.windows(datetime.fromisoformat(time), datetime.now(UTC)):
        take_pages(query, 0, lambda _: None)
        records.put_cursor(store, feed, end.isoformat())


def _take_file(intake: Intake, service: Service, path: str) -> None:
    address = service.url + path
    intake.progress(f"Downloading {address}", 0, 0)
    with service.download(path) as file:
        intake.take_documents(documents_in(file, address), address)


def _take_each(intake: Intake, service: Service, paths: Iterable[str]) -> None:
    wanted = list(paths)
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        for done, (path, reading) in enumerate(zip(wanted, pool.map(partial(_fetch, service), wanted), strict=True)):
            lost = Reading(faults=["it is listed, but not there"])
            intake.take_reading(reading if reading.recognised else lost, service.url + path)
            intake.progress(f"Reading {service.url}", done, len(wanted))
    finally:
        pool.shutdown(cancel_futures=True)


def _fetch(service: Service, path: str, query: Mapping[str, str] | None = None) -> Reading:
    """Where there is no such record, the reading points to any aliases that the service gives in its place."""
    try:
        with service.download(path, query=query) as file:
            reading = read_document(file.read(), service.url + path)
    except NotFoundError as answer:
        return Reading(pointers=osv_feed.aliases_in(answer))
    if not reading.recognised:
        raise FeedError(f"{service.url}{path} did not answer with an advisory")
    return reading
