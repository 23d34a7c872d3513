"""A scan as OpenVEX 0.2.0: one statement for each fix, about the tree and the copies in it."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import quote

from upfix.api.scan import ScanReport
from upfix.errors import InputError
from upfix.git.urls import public_name
from upfix.report.plain import one_line
from upfix.report.scan_json import Json
from upfix.results import Finding, Status

_CopyKey = tuple[str, str | None]
"""An upstream and a root."""

_WORST_FIRST = ("affected", "under_investigation", "fixed", "not_affected")


def openvex(report: ScanReport) -> Json:
    product = product_of(report)
    purls: dict[_CopyKey, str] = {(copy.upstream, copy.root): copy.purl for copy in report.scan.copies}
    copies: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        copies[finding.id].append(finding)
    if not copies:
        raise InputError("OpenVEX needs at least one statement, and no fix concerns this tree")
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": uuid.uuid4().urn,
        "author": report.config.author or "Unknown Author",  # it must be a person or an organisation, never a tool
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": 1,
        "tooling": f"upfix {version('upfix')}",
        "statements": [_statement(report, findings, product, purls) for _, findings in sorted(copies.items())],
    }


def product_of(report: ScanReport) -> str:
    """The package URL, or other IRI, of what the tree builds."""
    product = report.config.product or f"pkg:generic/{quote(os.fsencode(report.tree.resolve().name), safe='')}"
    if not re.fullmatch(r'[a-zA-Z][a-zA-Z\d+.-]*:[^\s<>"{}|\\^`]+', product):
        raise InputError(f"product in upfix.toml must be a package URL, such as pkg:generic/app@1.0, not {product}")
    return product


def _statement(report: ScanReport, findings: list[Finding], product: str, purls: Mapping[_CopyKey, str]) -> Json:
    """A reader takes one statement for a product and a vulnerability, so the worst copy speaks for the tree."""
    advisory = findings[0].advisory
    notes = [_note(finding) for finding in findings]
    notes += [f"set aside: {rule.reason}" for finding in findings if (rule := report.ignore(finding))]
    notes += [f"{len(report.scan.unread)} files or folders could not be checked"] * bool(report.scan.unread)
    verdicts = [_verdict(report, finding) for finding in findings]
    doubts = [{"status": "under_investigation"}] * _may_have_unread_copy(report, findings)
    worst = min(verdicts + doubts, key=lambda verdict: _WORST_FIRST.index(verdict["status"]))
    # An `affected` statement must not name a copy that has the fix.
    meant = [f for f, verdict in zip(findings, verdicts, strict=True) if verdict["status"] == "affected"] or findings
    parts = sorted({purls.get((finding.upstream, finding.root), "") for finding in meant} - {""})
    products = [_component(product) | ({"subcomponents": list(map(_component, parts))} if parts else {})]
    if not report.config.product:
        # No scanner knows the tree by the name that was made up for it, but they do know its copies.
        # A package URL with no version would stand for every release.
        products += [_component(part) for part in parts if "@" in part.partition("?")[0]]
    return {
        "vulnerability": {"name": advisory.id, "aliases": sorted(set(advisory.aliases))},
        "products": products,
        **worst,
        "status_notes": one_line("; ".join(dict.fromkeys(notes))),
    }


def _component(name: str) -> Json:
    return {"@id": name, **({"identifiers": {"purl": name}} if name.startswith("pkg:") else {})}


def _may_have_unread_copy(report: ScanReport, findings: list[Finding]) -> bool:
    """An unchecked copy of another project was searched for this fix's code all the same, so it casts no doubt."""
    upstreams = {public_name(finding.upstream) for finding in findings}
    of_others = {copy.path for copy in report.scan.copies if copy.checked.is_open}
    return any(file.upstream in upstreams or file.path not in of_others for file in report.unread)


def _note(finding: Finding) -> str:
    return ": ".join(filter(None, (finding.root, finding.status, finding.reason)))


def _verdict(report: ScanReport, finding: Finding) -> dict[str, str]:
    rule = report.ignore(finding)
    if rule and rule.justification:
        return {"status": "not_affected", "justification": rule.justification, "impact_statement": rule.reason}
    match finding.status:
        case Status.FIXED:
            return {"status": "fixed"}
        case Status.ABSENT:
            what = "component" if finding.root is None else "vulnerable_code"
            return {"status": "not_affected", "justification": f"{what}_not_present"}
        case Status.UNKNOWN:
            return {"status": "under_investigation"}
    remedy = finding.remedy and f"{finding.obstacle.capitalize()}: {finding.remedy}"
    action = f"Set aside: {rule.reason}" if rule else remedy or f"Port upstream's fix: upfix fix . {finding.id}"
    return {"status": "affected", "action_statement": action}
