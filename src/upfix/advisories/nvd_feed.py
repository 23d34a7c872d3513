"""NVD's API and its yearly files."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

import msgspec

from upfix.advisories.http import FeedError, Service
from upfix.errors import InputError

_PAGE = 2000
_LONGEST_WINDOW = timedelta(days=119)
_OVERLAP = timedelta(hours=2)


class Page(msgspec.Struct, rename="camel"):
    total_results: int
    vulnerabilities: list[msgspec.Raw]


def api() -> Service:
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


def bulk() -> Service:
    return Service(os.environ.get("UPFIX_NVD_BULK") or "https://nvd.nist.gov/feeds/json/cve/2.0")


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
