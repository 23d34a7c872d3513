"""OSV's API and its bulk files."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from upfix.advisories.http import FeedError, NotFoundError, Service
from upfix.advisories.record import utc

_BATCH = 100


class _Page(msgspec.Struct):
    vulns: list[dict[str, Any]] = []
    next_page_token: str = ""


class _Batch(msgspec.Struct):
    results: list[_Page]


def api() -> Service:
    return Service(os.environ.get("UPFIX_OSV_API") or "https://api.osv.dev/v1")


def bulk() -> Service:
    return Service(os.environ.get("UPFIX_OSV_BULK") or "https://storage.googleapis.com/osv-vulnerabilities")


def record_path(name: str) -> str:
    # OSV minds letter case, and has no id that is all in lower case.
    return f"/vulns/{quote(name.upper() if name.islower() else name, safe='')}"


def aliases_in(answer: NotFoundError) -> list[str]:
    """OSV has no record of its own for many a CVE. Its refusal then names the records that have it as an alias."""
    found = re.search(rb"the following aliases were: ([\w :.-]+)", answer.body)
    return found[1].decode().split() if found else []


def affecting(service: Service, repository: str, commits: Sequence[str]) -> dict[str, str]:
    """The time of change, by id, of each record that names the repository or affects one of these commits."""
    queries: list[dict[str, object]] = [{"commit": commit} for commit in commits]
    queries += [{"package": {"ecosystem": "GIT", "name": name}} for name in (repository, f"{repository}.git")]
    found: dict[str, str] = {}
    tokens = set()
    while queries:
        asked, queries = queries[:_BATCH], queries[_BATCH:]
        pages = service.ask(_Batch, "/querybatch", body={"queries": asked}).results
        if len(pages) != len(asked):
            raise FeedError(f"{service.url} gave {len(pages)} results for {len(asked)} queries")
        for query, page in zip(asked, pages, strict=True):
            found |= {str(vuln["id"]): utc(str(vuln.get("modified"))) for vuln in page.vulns if "id" in vuln}
            if page.next_page_token:
                queries.append(query | {"page_token": page.next_page_token})
                if repr(queries[-1]) in tokens:
                    raise FeedError(f"{service.url} gives the same page again and again")
                tokens.add(repr(queries[-1]))
    return found


def listing(service: Service, folder: str) -> Iterator[tuple[str, str, str]]:
    """The id, time of change and path of every record in an ecosystem's folder or, for "", in all."""
    with service.download(f"{folder}/modified_id.csv") as file:
        for line in filter(bytes.strip, file):
            time, _, name = line.decode("utf-8-sig", errors="replace").strip().partition(",")
            if not (name and utc(time)):
                raise FeedError(f"{service.url}{folder}/modified_id.csv is not a list of times and ids")
            yield name.rpartition("/")[2], utc(time), f"{folder}/{quote(name)}.json"
