"""CVE JSON 5 records, with their ADP containers."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, Score, is_commit_id, make_record
from upfix.model import Link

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

    def is_commit(self, name: str) -> bool:
        return is_commit_id(name) and (self.version_type.lower() == "git" or len(name) == _WHOLE_COMMIT)


class Product(msgspec.Struct, rename="camel"):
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

    def links(self) -> Iterator[Link]:
        for version in self._affected_ranges if self.repo else ():
            if fixed := list(filter(version.is_commit, version.fixed_at)):
                yield from (commit_link(self.repo, commit, Kind.INTRODUCED) for commit in version.turns("affected"))
                yield from (commit_link(self.repo, commit, Kind.FIXED) for commit in fixed)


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
    )
