"""OSV records, which GHSA, OSS-Fuzz, Go and PyPA also write."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, Score, is_commit_id, is_cve, make_record, spelled, utc
from upfix.advisories.versions import ranges_in_text, ranges_of
from upfix.git.urls import without_credentials
from upfix.model import Affected, CommitRange, Link, VersionRange

_EVENTS = ("introduced", "fixed", "last_affected", "limit")
_DISTRIBUTION = re.compile(
    r"AlmaLinux|Alpaquita|Alpine|Android|Azure Linux|BellSoft|Chainguard|CleanStart|Debian|Echo|Mageia|MinimOS"
    r"|openEuler|openSUSE|Photon|Red Hat|Rocky|SUSE|Ubuntu|Wolfi"
)
"""Ecosystems whose versions are those of their own builds, and not upstream's."""


class _Severity(msgspec.Struct):
    score: str | float = ""


class _Reference(msgspec.Struct):
    url: str = ""
    type: str = ""


class _Range(msgspec.Struct):
    type: str = ""
    repo: str = ""
    events: list[dict[str, Any]] = []

    def values(self, kind: str) -> list[str]:
        return [str(event[kind]) for event in self.events if kind in event]


class _Package(msgspec.Struct):
    ecosystem: str = ""
    name: str = ""


class _Import(msgspec.Struct):
    symbols: list[str] = []


class _GoFields(msgspec.Struct):
    imports: list[_Import] = []


class _Affected(msgspec.Struct):
    package: _Package = msgspec.field(default_factory=_Package)
    versions: list[str | float] = []
    ranges: list[_Range] = []
    severity: list[_Severity] = []
    ecosystem_specific: Any = None
    database_specific: dict[str, Any] = {}


class _Osv(msgspec.Struct):
    id: str
    aliases: list[str] = []
    upstream: list[str] = []
    """The advisories that a distribution's record repeats."""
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
    sources = list(filter(is_cve, map(spelled, osv.upstream))) or osv.upstream[:1] * (len(osv.upstream) == 1)
    if len(sources) > 1:  # its text, score and links would be taken for those of each CVE
        osv = _Osv(osv.id, osv.aliases, modified=osv.modified, withdrawn=osv.withdrawn)
    severities = [*osv.severity, *(severity for affected in osv.affected for severity in affected.severity)]
    ranges = [span for affected in osv.affected for span in affected.ranges if span.type.upper() != "GIT"]
    return make_record(
        "osv",
        osv.id,
        aliases=[*osv.aliases, *sources],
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
        fixed_versions=[version for span in ranges for version in span.values("fixed")],
        affected=[_package(entry) for entry in osv.affected if not _DISTRIBUTION.match(entry.package.ecosystem)],
    )


def _package(entry: _Affected) -> Affected:
    of_commits = [span for span in entry.ranges if span.type.upper() == "GIT"]
    ranges = [found for span in entry.ranges if span not in of_commits for found in _version_ranges(span)]
    # Where GitHub knows of no fixed version, it gives the end of the last range outside the events.
    last_known = ranges_in_text(str(entry.database_specific.get("last_known_affected_version_range", "")))
    if last_known and ranges and ranges[-1] == VersionRange(ranges[-1].introduced):
        ranges[-1] = VersionRange(ranges[-1].introduced, last_known[-1].fixed, last_known[-1].last_affected)
    commits = ((tuple(filter(is_commit_id, span.values(kind))) for kind in _EVENTS) for span in of_commits)
    return Affected(
        entry.package.ecosystem,
        entry.package.name,
        repository=without_credentials(of_commits[0].repo.strip()) if of_commits else "",
        ranges=tuple(dict.fromkeys(ranges)),
        commit_ranges=tuple(CommitRange(*events) for events in commits),
        versions=tuple(map(str, entry.versions)),
        symbols=_symbols(entry),
    )


def _symbols(entry: _Affected) -> tuple[str, ...]:
    """Each ecosystem has its own fields, and only Go's are read."""
    if entry.package.ecosystem != "Go":
        return ()
    imports = msgspec.convert(entry.ecosystem_specific or {}, _GoFields).imports
    return tuple(symbol for package in imports for symbol in package.symbols)


def _version_ranges(span: _Range) -> Iterator[VersionRange]:
    return ranges_of((kind, str(event[kind])) for event in span.events for kind in _EVENTS if kind in event)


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
