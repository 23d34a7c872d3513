"""CVE JSON 5 records, with their ADP containers."""

from collections.abc import Iterator
from typing import Any

import msgspec

from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, Score, is_commit_id, make_record
from upfix.model import Link


class Text(msgspec.Struct):
    lang: str = "en"
    value: str = ""


class Reference(msgspec.Struct):
    url: str = ""
    tags: list[str] = []


class Cvss(msgspec.Struct, rename="camel"):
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
    version: str = ""
    status: str = ""
    less_than: str = ""
    version_type: str = ""
    changes: list[_Change] = []

    @property
    def fixed_at(self) -> list[str]:
        """Where its affected stretches end: at a change to `unaffected`, or else at the range's end."""
        statuses = [self.status, *(change.status for change in self.changes)]
        mended = [change.at for change in self.changes if change.status == "unaffected" and "affected" in statuses]
        return mended or [self.less_than] * ("affected" in statuses)

    @property
    def broken_at(self) -> list[str]:
        starts = [_Change(self.version, self.status), *self.changes]
        return [change.at for change in starts if change.status == "affected"]


class _Product(msgspec.Struct):
    repo: str = ""
    versions: list[_Version] = []


class _Container(msgspec.Struct, rename="camel"):
    descriptions: list[Text] = []
    rejected_reasons: list[Text] = []
    problem_types: list[_ProblemType] = []
    metrics: list[dict[str, Any]] = []
    references: list[Reference] = []
    affected: list[_Product] = []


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


def read(document: object) -> Record:
    cve = msgspec.convert(document, _Cve, strict=False)
    cna, metadata = cve.containers.cna, cve.cve_metadata
    containers = [cna, *cve.containers.adp]
    metrics = [value for c in containers for m in c.metrics for key, value in m.items() if key.startswith("cvssV")]
    problems = [problem for c in containers for kind in c.problem_types for problem in kind.descriptions]
    links = [read_link(reference.url, reference.tags) for c in containers for reference in c.references]
    ends = [end for p in cna.affected for v in p.versions if v.version_type != "git" for end in v.fixed_at]
    return make_record(
        "cve5",
        metadata.cve_id,
        description=english(cna.descriptions or cna.rejected_reasons),
        scores=[Score(c.vector_string, c.base_score) for c in msgspec.convert(metrics, list[Cvss], strict=False)],
        cwes=[problem.cwe_id or problem.description for problem in problems],
        links=[*links, *(link for c in containers for product in c.affected for link in _range_links(product))],
        published=metadata.date_published,
        modified=metadata.date_updated,
        withdrawn=metadata.state.upper() == "REJECTED",
        fixed_versions=[end for end in ends if any(map(str.isdigit, end)) and "*" not in end],
    )


def _range_links(product: _Product) -> Iterator[Link]:
    for version in product.versions if product.repo else ():
        if version.version_type == "git" and (fixed := list(filter(is_commit_id, version.fixed_at))):
            yield from (commit_link(product.repo, commit, Kind.INTRODUCED) for commit in version.broken_at)
            yield from (commit_link(product.repo, commit, Kind.FIXED) for commit in fixed)
