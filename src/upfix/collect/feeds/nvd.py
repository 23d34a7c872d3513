"""NVD's API and its yearly files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import msgspec

from upfix.advisories.http import FeedError, NotFoundError, Service
from upfix.advisories.reading import read_document
from upfix.collect.feeds import downloads
from upfix.collect.feeds.interface import Feed, Lookup
from upfix.collect.intake import Intake
from upfix.errors import InputError
from upfix.store import records

_PAGE = 2000
_LONGEST_WINDOW = timedelta(days=119)
_OVERLAP = timedelta(hours=2)


class Page(msgspec.Struct, rename="camel"):
    total_results: int
    vulnerabilities: list[msgspec.Raw]


class Nvd(Feed):
    prefixes = ("nvd",)

    def take_source(self, intake: Intake, source: str) -> None:
        """`nvd`, `nvd:YEAR` or `nvd:modified`."""
        if part := source.partition(":")[2]:
            with _bulk() as service:
                downloads.take_file(intake, service, f"/nvdcve-2.0-{quote(part.lower())}.json.gz")
        else:
            with _api() as service, downloads.marked_if_unfinished(intake, "nvd"):
                _take_changes(intake, service)

    def take_ids(self, intake: Intake, lookups: Sequence[Lookup]) -> None:
        """NVD allows few requests, so it is asked only where the other feeds link no code."""
        lacking = [lookup for lookup in lookups if not lookup.links_code]
        with _api() as service:
            for lookup in downloads.with_progress(intake, service, lacking):
                for cve in lookup.cves:
                    with suppress(NotFoundError):
                        lookup.add(downloads.take_record(intake, service, "", {"cveId": cve}))


def _api() -> Service:
    """Paced to NVD's limits: 5 requests in 30 s, or 50 with a key."""
    key = os.environ.get("NVD_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("NVD_API_KEY holds characters that no key has")
    try:
        pause = float(os.environ.get("UPFIX_NVD_PAUSE") or (0.7 if key else 6.1))
    except ValueError as error:
        raise InputError("UPFIX_NVD_PAUSE must be a number of seconds") from error
    url = os.environ.get("UPFIX_NVD_API") or "https://services.nvd.nist.gov/rest/json/cves/2.0"
    return Service(url, headers={"apiKey": key} if key else None, pause=pause)


def _bulk() -> Service:
    return Service(os.environ.get("UPFIX_NVD_BULK") or "https://nvd.nist.gov/feeds/json/cve/2.0")


def _take_changes(intake: Intake, service: Service) -> None:
    """The cursor is a time and, until the first pass over everything ends, how far that pass has come."""
    store, feed = intake.store, f"nvd {service.url}"
    cursor = records.get_cursor(store, feed) or f"{datetime.now(UTC).isoformat()} 0"
    time, _, start = cursor.partition(" ")
    intake.names.update(records.ids_from(store, "nvd"))
    if start:
        for page, done, total in pages(service, {}, int(start)):
            if not total:
                raise FeedError(f"{service.url} did not answer with advisories")
            _take_page(intake, service, page, done, total)
            records.put_cursor(store, feed, f"{time} {done}")
    for query, end in windows(datetime.fromisoformat(time), datetime.now(UTC)):
        for page, done, total in pages(service, query):
            _take_page(intake, service, page, done, total)
        records.put_cursor(store, feed, end.isoformat())


def _take_page(intake: Intake, service: Service, page: bytes, done: int, total: int) -> None:
    reading = read_document(page, service.url)
    if not reading.recognised:
        raise FeedError(f"{service.url} did not answer with advisories")
    intake.take_reading(reading, service.url)
    intake.progress("Reading NVD", done, total)


def pages(service: Service, query: Mapping[str, str], start: int = 0) -> Iterator[tuple[bytes, int, int]]:
    """Each page's records as a JSON list, where the next page starts, and the total, which may change on the way."""
    total = 0
    while True:
        page = service.ask(Page, query={**query, "resultsPerPage": _PAGE, "startIndex": start})
        gone, total = total - page.total_results, page.total_results
        if gone > 0 and start:
            # A record that changes again leaves the window, and the later ones move up past `start`.
            start = max(0, start - gone)
            continue
        if not page.vulnerabilities and start < total:
            raise FeedError(f"{service.url} gave an empty page at record {start} of {total}")
        start += len(page.vulnerabilities)
        yield msgspec.json.encode(page.vulnerabilities), start, total
        if start >= total:
            return


def windows(since: datetime, now: datetime) -> Iterator[tuple[dict[str, str], datetime]]:
    """Queries for all that changed, each with its end. They overlap, since paging is no snapshot."""
    while True:
        end = min(since + _LONGEST_WINDOW, now)
        times = [time.isoformat(timespec="milliseconds") for time in (min(since, now) - _OVERLAP, end)]
        yield {"lastModStartDate": times[0], "lastModEndDate": times[1]}, end
        if (since := end) == now:
            return
