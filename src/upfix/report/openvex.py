"""A scan as OpenVEX 0.2.0: one statement for each fix, about the whole tree."""

import os
import re
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import quote

from upfix.api.scan import ScanReport
from upfix.errors import InputError
from upfix.report.plain import one_line
from upfix.report.scan_json import Json
from upfix.results import Finding, Status

_WORST_FIRST = ("affected", "under_investigation", "fixed", "not_affected")


def openvex(report: ScanReport) -> Json:
    product = report.config.product or f"pkg:generic/{quote(os.fsencode(report.tree.resolve().name), safe='')}"
    if not re.fullmatch(r'[a-zA-Z][a-zA-Z\d+.-]*:[^\s<>"{}|\\^`]+', product):
        raise InputError(f"product in upfix.toml must be a package URL, such as pkg:generic/app@1.0, not {product}")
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
        "statements": [_statement(report, findings, product) for _, findings in sorted(copies.items())],
    }


def _statement(report: ScanReport, findings: list[Finding], product: str) -> Json:
    """A reader takes one statement for a product and a vulnerability, so the worst copy speaks for the tree."""
    advisory = findings[0].advisory
    notes = [_note(finding) for finding in findings]
    notes += [f"set aside: {rule.reason}" for finding in findings if (rule := report.ignore(finding))]
    notes += [f"{len(report.scan.unread)} files or folders could not be checked"] * bool(report.scan.unread)
    verdicts = [_verdict(report, finding) for finding in findings]
    verdicts += [{"status": "under_investigation"}] * bool(report.unread)
    return {
        "vulnerability": {"name": advisory.id, "aliases": sorted(set(advisory.aliases))},
        "products": [{"@id": product, **({"identifiers": {"purl": product}} if product.startswith("pkg:") else {})}],
        **min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict["status"])),
        "status_notes": one_line("; ".join(dict.fromkeys(notes))),
    }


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
