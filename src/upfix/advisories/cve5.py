"""CVE JSON 5 records, with their ADP containers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, Score, is_commit_id, make_record
from upfix.advisories.versions import ranges_in_text, sort_key, version_range
from upfix.git.urls import without_credentials
from upfix.model import Affected, CommitRange, Link, VersionRange

_WHOLE_COMMIT = 40


class Text(msgspec.Struct):
    lang: str = "en"
    value: str = ""


class Reference(msgspec.Struct):
    url: str = ""
    tags: list[str] = []


class _Cvss(msgspec.Struct, rename="camel"):
    vector_string: str = ""
    base_score: float | None = None


class _Problem(msgspec.Struct, rename="camel"):
    cwe_id: str = ""
    description: str = ""


class _ProblemType(msgspec.Struct):
    descriptions: list[_Problem] = []


class _Change(msgspec.Struct):
    at: str = ""
    status: str = ""


class _Version(msgspec.Struct, rename="camel"):
    """One version, or a range of them. A `*` in a range's end stands for infinity."""

    version: str = ""
    status: str = ""
    less_than: str = ""
    less_than_or_equal: str = ""
    version_type: str = ""
    changes: list[_Change] = []

    def turns(self, status: str) -> list[str]:
        """Where a stretch with this status starts."""
        return [change.at for change in (_Change(self.version, self.status), *self.changes) if change.status == status]

    @property
    def fixed_at(self) -> list[str]:
        if not (broken := self.turns("affected")):
            # A stretch that ends may be from before the flaw. One that never ends starts at a fix.
            return self.turns("unaffected") if "*" in self.less_than + self.less_than_or_equal else []
        mended = [change.at for change in self.changes if change.status == "unaffected"]
        return mended + [self.less_than] * (len(broken) > len(mended))

    @property
    def is_single(self) -> bool:
        """A range up to its own start may mean "and earlier" as well as "only", so it clears nothing."""
        return not self.less_than and self.less_than_or_equal in ("", "" if self.changes else self.version)

    def stretches(self, status: str) -> Iterator[VersionRange]:
        """The parts of a range that have this status."""
        changes = sorted(self.changes, key=lambda change: sort_key(change.at))
        # A range from a version to itself is how some publishers write "before this version".
        start = _Change("" if self.version == self.less_than else self.version, self.status)
        for change in changes:
            if start.status == status != change.status:
                yield version_range(start.at, fixed=change.at)
            start = start if start.status == change.status else change
        end = self.less_than or self.less_than_or_equal
        if start.status == status and "*" in end:
            yield version_range(start.at, limit=_after_wildcard(end))
        elif start.status == status:
            yield version_range(start.at, self.less_than, self.less_than_or_equal * (not self.less_than))

    def is_commit(self, name: str) -> bool:
        return is_commit_id(name) and (self.version_type.lower() == "git" or len(name) == _WHOLE_COMMIT)


class Product(msgspec.Struct, rename="camel"):
    vendor: str = ""
    product: str = ""
    package_name: str = ""
    repo: str = ""
    default_status: str = ""
    versions: list[_Version] = []

    @property
    def _affected_ranges(self) -> list[_Version]:
        """None where the product never had the flaw. Those of an rpm are a distribution's, and not upstream's."""
        flawed = self.default_status == "affected" or any(version.turns("affected") for version in self.versions)
        return [version for version in self.versions if flawed and version.version_type != "rpm"]

    def fixed_versions(self) -> Iterator[str]:
        ends = (end for version in self._affected_ranges for end in version.fixed_at if not version.is_commit(end))
        return (end for end in ends if re.search("[1-9]", end) and "*" not in end)

    def affected(self) -> Affected:
        commits = [entry for entry in self._affected_ranges if _is_of_commits(entry)]
        entries = [entry for entry in self._affected_ranges if entry not in commits]
        singles = [entry.version for entry in entries if entry.is_single and entry.status == "affected"]
        ranges = [span for entry in entries if not entry.is_single for span in entry.stretches("affected")]
        ranges += (span for text in singles for span in ranges_in_text(text))
        if self.default_status == "affected" and not ranges:
            ranges += _between(
                span for entry in entries if not entry.is_single for span in entry.stretches("unaffected")
            )
        introduced = tuple(name for entry in commits for name in entry.turns("affected") if is_commit_id(name))
        fixed = tuple(name for entry in commits for name in entry.fixed_at if is_commit_id(name))
        name, vendor = (text if text != "n/a" else "" for text in (self.package_name or self.product, self.vendor))
        return Affected(
            name=name,
            vendor=vendor,
            repository=without_credentials(self.repo.strip()),
            ranges=tuple(dict.fromkeys(ranges)),
            commit_ranges=(CommitRange(introduced, fixed),) if fixed else (),
            versions=tuple(text.lstrip("= ") for text in singles if text != "n/a" and not ranges_in_text(text)),
        )

    def links(self) -> Iterator[Link]:
        for version in self._affected_ranges if self.repo else ():
            if fixed := list(filter(version.is_commit, version.fixed_at)):
                yield from (commit_link(self.repo, commit, Kind.INTRODUCED) for commit in version.turns("affected"))
                yield from (commit_link(self.repo, commit, Kind.FIXED) for commit in fixed)


def _is_of_commits(entry: _Version) -> bool:
    return entry.version_type.lower() == "git" or entry.is_commit(entry.version) or entry.is_commit(entry.less_than)


def _after_wildcard(end: str) -> str:
    """5.16 for `5.15.*`, and nothing for `*`."""
    found = re.fullmatch(r"(.*?)(\d{1,9})\.?\*", end)
    return f"{found[1]}{int(found[2]) + 1}" if found else ""


def _between(unaffected: Iterable[VersionRange]) -> Iterator[VersionRange]:
    """What these ranges leave out."""
    start = ""
    for span in sorted(unaffected, key=lambda span: sort_key(span.introduced)):
        if span.introduced:
            yield VersionRange(start, fixed=span.introduced)
        if not (start := span.fixed or span.limit or span.last_affected):
            return
    if start:
        yield VersionRange(start)


class _Provider(msgspec.Struct, rename="camel"):
    short_name: str = ""


class _Container(msgspec.Struct, rename="camel"):
    provider_metadata: _Provider = msgspec.field(default_factory=_Provider)
    descriptions: list[Text] = []
    rejected_reasons: list[Text] = []
    replaced_by: list[str] = []
    problem_types: list[_ProblemType] = []
    metrics: list[dict[str, Any]] = []
    references: list[Reference] = []
    affected: list[Product] = []


class _Containers(msgspec.Struct):
    cna: _Container = msgspec.field(default_factory=_Container)
    adp: list[_Container] = []


class _Metadata(msgspec.Struct, rename="camel"):
    cve_id: str
    state: str = ""
    date_published: str = ""
    date_updated: str = ""


class _Cve(msgspec.Struct, rename="camel"):
    cve_metadata: _Metadata
    containers: _Containers = msgspec.field(default_factory=_Containers)


def english(texts: list[Text]) -> str:
    return min(texts, key=lambda text: not text.lang.lower().startswith("en"), default=Text()).value


def scores_in(metrics: Iterable[object]) -> Iterator[Score]:
    """A later version of CVSS may have another shape. That loses its score, and not the record."""
    for metric in metrics:
        with suppress(msgspec.ValidationError):
            cvss = msgspec.convert(metric, _Cvss, strict=False)
            yield Score(cvss.vector_string, cvss.base_score)


def read(document: object) -> Record:
    cve = msgspec.convert(document, _Cve, strict=False)
    cna, metadata = cve.containers.cna, cve.cve_metadata
    containers = [cna, *cve.containers.adp]
    metrics = [value for c in containers for m in c.metrics for key, value in m.items() if key.startswith("cvssV")]
    problems = [problem for c in containers for kind in c.problem_types for problem in kind.descriptions]
    links = [read_link(reference.url, reference.tags) for c in containers for reference in c.references]
    # CISA fills in the product's own versions. Other publishers list products of theirs that ship it.
    own = [cna, *(adp for adp in cve.containers.adp if adp.provider_metadata.short_name == "CISA-ADP")]
    ends = ([end for product in c.affected for end in product.fixed_versions()] for c in own)
    description = english(cna.descriptions or cna.rejected_reasons)
    if cna.replaced_by:
        description += f"\n\nReplaced by {', '.join(cna.replaced_by)}."
    return make_record(
        "cve5",
        metadata.cve_id,
        description=description,
        scores=scores_in(metrics),
        cwes=[problem.cwe_id or problem.description for problem in problems],
        links=[*links, *(link for c in containers for product in c.affected for link in product.links())],
        published=metadata.date_published,
        modified=metadata.date_updated,
        withdrawn=metadata.state.upper() == "REJECTED",
        fixed_versions=next(filter(None, ends), []),
        affected=[product.affected() for container in own for product in container.affected],
    )
