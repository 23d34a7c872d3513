"""A scan as SARIF 2.1.0: a rule for each fix, and a result for each copy that is not known to have it."""

import hashlib
import os
from importlib.metadata import version
from urllib.parse import quote

from upfix.api.scan import ScanReport
from upfix.model import Advisory
from upfix.report.plain import one_line
from upfix.report.scan_json import Json
from upfix.results import Evidence, Finding, Status
from upfix.store.fixes import severity_of

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_MOST_RELATED = 20


def sarif(report: ScanReport) -> Json:
    findings = [finding for finding in report.findings if not finding.status.clean]
    advisories = {finding.id: finding.advisory for finding in findings}
    unread = [
        {"level": "error", "message": _message(f"Not checked: {file.reason}"), "locations": [_location(file.path)]}
        for file in report.scan.unread
    ]
    run = {
        "tool": {"driver": {"name": "upfix", "version": version("upfix"), "rules": [*map(_rule, advisories.values())]}},
        "invocations": [{"executionSuccessful": not unread, "toolExecutionNotifications": unread}],
        "originalUriBaseIds": {"TREE": {"description": {"text": "The folder that was scanned."}}},
        "results": [_result(report, finding) for finding in findings],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(advisory: Advisory) -> Json:
    score = {} if advisory.cvss is None else {"security-severity": f"{advisory.cvss:.1f}"}
    title = f"The upstream fix for {advisory.id} is lacking"
    return {
        "id": advisory.id,
        "shortDescription": _message(title),
        "fullDescription": _message(advisory.description[:1000] or title),
        "help": _message(f"`upfix show {advisory.id}` explains the fix, and `upfix fix` ports it."),
        "properties": {"tags": ["security", *dict.fromkeys(advisory.cwes)], **score},
    }


def _result(report: ScanReport, finding: Finding) -> Json:
    places = [*dict.fromkeys((place.path, place.line) for place in finding.evidence)] or [(finding.root or ".", 0)]
    notes: dict[tuple[str, int], Evidence] = {(place.path, place.line): place for place in reversed(finding.evidence)}
    related = [_location(*place) | {"message": _message(notes[place].note)} for place in places[1 : _MOST_RELATED + 1]]
    mild = finding.status is Status.UNKNOWN or severity_of(finding.advisory.cvss) in ("low", "medium")
    rule = report.ignore(finding)
    # No line number goes in, so that an alert keeps its identity while the file is edited.
    identity = hashlib.sha256(os.fsencode(f"{finding.id}\0{finding.root}")).hexdigest()
    return {
        "ruleId": finding.id,
        "level": "warning" if mild else "error",
        "message": _message(f"The fix for {finding.id} is {finding.status}: {finding.reason}"),
        "locations": [_location(*places[0])],
        "relatedLocations": related,
        "partialFingerprints": {"upfix/v1": identity},
        "suppressions": [{"kind": "external", "status": "accepted", "justification": rule.reason}] if rule else [],
        "properties": {"status": finding.status, "upstream": finding.upstream, "lacking": finding.lacking},
    }


def _location(path: str, line: int = 0) -> Json:
    region = {"region": {"startLine": line}} if line > 0 else {}
    return {"physicalLocation": {"artifactLocation": {"uri": quote(os.fsencode(path)), "uriBaseId": "TREE"}, **region}}


def _message(text: str) -> Json:
    # In SARIF's plain text, square brackets make a link and braces a placeholder.
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": one_line(text).translate(str.maketrans(escapes))}
