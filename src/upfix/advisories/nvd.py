"""NVD 2.0 records."""

from typing import Any

import msgspec

from upfix.advisories.cve5 import Cvss, Reference, Text, english
from upfix.advisories.links import read_link
from upfix.advisories.record import Record, Score, make_record


class _Metric(msgspec.Struct, rename="camel"):
    cvss_data: Cvss


class _Weakness(msgspec.Struct):
    description: list[Text] = []


class _Match(msgspec.Struct, rename="camel"):
    vulnerable: bool = False
    version_end_excluding: str = ""


class _Node(msgspec.Struct, rename="camel"):
    cpe_match: list[_Match] = []


class _Configuration(msgspec.Struct):
    nodes: list[_Node] = []


class _Nvd(msgspec.Struct, rename="camel"):
    id: str
    published: str = ""
    last_modified: str = ""
    vuln_status: str = ""
    descriptions: list[Text] = []
    metrics: dict[str, Any] = {}
    weaknesses: list[_Weakness] = []
    references: list[Reference] = []
    configurations: list[_Configuration] = []


def read(document: object) -> Record:
    nvd = msgspec.convert(document, _Nvd)
    scored = msgspec.convert([v for key, v in nvd.metrics.items() if key.startswith("cvssMetric")], list[list[_Metric]])
    # The first configuration is the product itself; later ones are distributions that ship it.
    matches = [match for own in nvd.configurations[:1] for node in own.nodes for match in node.cpe_match]
    return make_record(
        "nvd",
        nvd.id,
        description=english(nvd.descriptions),
        scores=[Score(m.cvss_data.vector_string, m.cvss_data.base_score) for metrics in scored for m in metrics],
        cwes=[text.value for weakness in nvd.weaknesses for text in weakness.description],
        links=[read_link(reference.url, reference.tags) for reference in nvd.references],
        published=nvd.published,
        modified=nvd.last_modified,
        withdrawn=nvd.vuln_status.lower() == "rejected",
        fixed_versions=[m.version_end_excluding for m in matches if m.vulnerable and m.version_end_excluding],
    )
