"""NVD 2.0 records."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from upfix.advisories.cve5 import Product, Reference, Text, english, scores_in
from upfix.advisories.links import read_link
from upfix.advisories.record import Record, make_record
from upfix.advisories.versions import version_range
from upfix.model import Affected, VersionRange

_ANY = ("*", "-", "")


class _Weakness(msgspec.Struct):
    description: list[Text] = []


class _Match(msgspec.Struct, rename="camel"):
    vulnerable: bool = False
    criteria: str = ""
    version_start_including: str = ""
    version_start_excluding: str = ""
    version_end_including: str = ""
    version_end_excluding: str = ""

    @property
    def range(self) -> VersionRange:
        # An excluded start is taken as affected, which can only err on the safe side.
        start = self.version_start_including or self.version_start_excluding
        last = "" if self.version_end_excluding else self.version_end_including
        return version_range(start, self.version_end_excluding, last)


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
    everywhere = (node for configuration in nvd.configurations for node in configuration.nodes if not node.negate)
    matches = [match for node in everywhere for match in node.cpe_match if match.vulnerable]
    # Distributions that ship the product are listed as operating systems.
    matches = [match for match in matches if match.criteria.startswith("cpe:2.3:a:")] or matches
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
        affected=[*_products(matches), *(product.affected() for product in products)],
    )


def _products(matches: Iterable[_Match]) -> Iterator[Affected]:
    """A CPE reads `cpe:2.3:PART:VENDOR:PRODUCT:VERSION:UPDATE:...`."""
    products: dict[tuple[str, str], tuple[list[VersionRange], list[str]]] = {}
    for match in matches:
        fields = [field.replace("\\", "") for field in re.split(r"(?<!\\):", match.criteria)]
        vendor, name, version, update = (fields[3:] + [""] * 4)[:4]
        ranges, versions = products.setdefault((vendor, name), ([], []))
        if match.range != VersionRange():
            ranges.append(match.range)
        elif version not in _ANY:
            versions.append(version if update in _ANY else f"{version}-{update}")
    for (vendor, name), (ranges, versions) in products.items():
        yield Affected("CPE", name, vendor, ranges=tuple(dict.fromkeys(ranges)), versions=tuple(versions))
