"""NVD 2.0 records."""

from typing import Any

import msgspec

from upfix.advisories.cve5 import Product, Reference, Text, english, scores_in
from upfix.advisories.links import read_link
from upfix.advisories.record import Record, make_record


class _Weakness(msgspec.Struct):
    description: list[Text] = []


class _Match(msgspec.Struct, rename="camel"):
    vulnerable: bool = False
    version_end_excluding: str = ""


class _Node(msgspec.Struct, rename="camel"):
    cpe_match: list[_Match] = []
    negate: bool = False


class _Configuration(msgspec.Struct):
    nodes: list[_Node] = []


class _Affected(msgspec.Struct, rename="camel"):
    source: str = ""
    affected_data: list[Product] = []


class _Nvd(msgspec.Struct, rename="camel"):
    id: str
    source_identifier: str = ""
    published: str = ""
    last_modified: str = ""
    vuln_status: str = ""
    descriptions: list[Text] = []
    metrics: dict[str, Any] = {}
    weaknesses: list[_Weakness] = []
    references: list[Reference] = []
    configurations: list[_Configuration] = []
    affected: list[_Affected] = []
    """The products as the CVE list gives them. NVD no longer works out configurations for most records."""


def read(document: object) -> Record:
    nvd = msgspec.convert(document, _Nvd)
    scored = [metric for metrics in nvd.metrics.values() if isinstance(metrics, list) for metric in metrics]
    # The first configuration is the product itself; later ones are distributions that ship it.
    nodes = [node for own in nvd.configurations[:1] for node in own.nodes if not node.negate]
    ends = [m.version_end_excluding for node in nodes for m in node.cpe_match if m.vulnerable]
    products = [product for by in nvd.affected if by.source == nvd.source_identifier for product in by.affected_data]
    return make_record(
        "nvd",
        nvd.id,
        description=english(nvd.descriptions),
        scores=scores_in(metric.get("cvssData") for metric in scored if isinstance(metric, dict)),
        cwes=[text.value for weakness in nvd.weaknesses for text in weakness.description],
        links=[
            *(read_link(reference.url, reference.tags) for reference in nvd.references),
            *(link for product in products for link in product.links()),
        ],
        published=nvd.published,
        modified=nvd.last_modified,
        withdrawn=nvd.vuln_status.lower() == "rejected",
        fixed_versions=list(filter(None, ends)) or [end for product in products for end in product.fixed_versions()],
    )
