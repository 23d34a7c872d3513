"""OSV records, which GHSA, OSS-Fuzz, Go and PyPA also write."""

from collections.abc import Iterator
from typing import Any

import msgspec

from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, Score, is_commit_id, make_record, utc
from upfix.model import Link


class _Severity(msgspec.Struct):
    score: str | float = ""


class _Reference(msgspec.Struct):
    url: str = ""
    type: str = ""


class _Range(msgspec.Struct):
    type: str = ""
    repo: str = ""
    events: list[dict[str, Any]] = []


class _Affected(msgspec.Struct):
    ranges: list[_Range] = []
    severity: list[_Severity] = []
    database_specific: dict[str, Any] = {}


class _Osv(msgspec.Struct):
    id: str
    aliases: list[str] = []
    summary: str = ""
    details: str = ""
    published: str = ""
    modified: str = ""
    withdrawn: str = ""
    severity: list[_Severity] = []
    affected: list[_Affected] = []
    references: list[_Reference] = []
    database_specific: dict[str, Any] = {}


def read(document: object) -> Record:
    osv = msgspec.convert(document, _Osv)
    severities = [*osv.severity, *(severity for affected in osv.affected for severity in affected.severity)]
    ranges = [span for affected in osv.affected for span in affected.ranges if span.type.upper() != "GIT"]
    return make_record(
        "osv",
        osv.id,
        aliases=osv.aliases,
        description=osv.details if osv.summary in osv.details else f"{osv.summary}\n\n{osv.details}",
        scores=[Score(s.score) if isinstance(s.score, str) else Score("", s.score) for s in severities],
        cwes=[str(value) for key, value in osv.database_specific.items() if "cwe" in key.lower()],
        links=[
            *(read_link(reference.url, [reference.type]) for reference in osv.references),
            *(link for affected in osv.affected for link in _range_links(affected)),
        ],
        published=osv.published,
        modified=osv.modified,
        withdrawn=bool(utc(osv.withdrawn)),
        fixed_versions=[str(event["fixed"]) for span in ranges for event in span.events if "fixed" in event],
    )


def _range_links(affected: _Affected) -> Iterator[Link]:
    # Where OSS-Fuzz's bisection found no single commit, the event is only one end of a span.
    first, _, last = str(affected.database_specific.get("fixed_range", "")).partition(":")
    for span in affected.ranges:
        if span.type.upper() != "GIT" or not span.repo:
            continue
        yield (repository := commit_link(span.repo, "", Kind.REPOSITORY))
        for event in span.events:
            if "introduced" in event and "introduced_range" not in affected.database_specific:
                yield commit_link(span.repo, str(event["introduced"]), Kind.INTRODUCED)
            elif event.get("fixed") == last and is_commit_id(first) and repository.upstream:
                ref = f"{first}..{last}"
                yield Link(f"{repository.url}/compare/{ref}", Kind.COMPARE.value, repository.upstream, ref)
            elif "fixed" in event:
                yield commit_link(span.repo, str(event["fixed"]), Kind.FIXED)
