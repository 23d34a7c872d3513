"""A scan as SARIF 2.1.0: a rule for each fix, and a result for each copy that may lack it and each file not checked."""

import hashlib
import os
import re
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from upfix.api.scan import ScanReport
from upfix.git.urls import is_url, public_name
from upfix.model import Advisory
from upfix.report.plain import one_line
from upfix.report.scan_json import Json
from upfix.results import Evidence, Finding, Status, Unread
from upfix.store.fixes import severity_of

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_NOT_CHECKED = "not-checked"
_MOST_RELATED = 20
# GitHub's limits.
_MOST_TAGS = 10
_LONGEST_DESCRIPTION = 1024


def sarif(report: ScanReport) -> Json:
    findings = [finding for finding in report.findings if not finding.status.clean]
    advisories = {finding.id: finding.advisory for finding in findings}
    rules = [_rule(advisory) for advisory in advisories.values()]
    if report.unread:
        rules.append(_not_checked_rule())
    folder = _folder_in_checkout(report.tree.resolve())
    results = [_result(report, finding, folder) for finding in findings]
    results += [_not_checked_result(report, file, folder) for file in report.unread]
    unexcused = set(report.unread)
    unread = [
        {"level": "warning" if file in unexcused else "note", **_not_checked(file, folder)}
        for file in report.scan.unread
    ]
    run = {
        "tool": {"driver": {"name": "upfix", "version": version("upfix"), "rules": rules}},
        # GitHub drops every result of an unsuccessful run, so what was not checked is a result instead.
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": unread}],
        "originalUriBaseIds": {"SRCROOT": {"description": _text("The top of the checkout, or the scanned folder.")}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _folder_in_checkout(tree: Path) -> Path:
    """A forge takes every path as relative to the top of the repository."""
    return tree.relative_to(next((top for top in (tree, *tree.parents) if (top / ".git").exists()), tree))


def _rule(advisory: Advisory) -> Json:
    score = {"security-severity": f"{advisory.cvss:.1f}"} if advisory.cvss else {}
    title = f"The upstream fix for {advisory.id} is lacking"
    description = _escaped(advisory.description or title)
    if len(description) > _LONGEST_DESCRIPTION:
        description = description[: _LONGEST_DESCRIPTION - 1].rstrip("{}") + "…"  # never half of a doubled brace
    return {
        "id": advisory.id,
        "shortDescription": _text(title),
        "fullDescription": {"text": description},
        "help": _text(f"`upfix show {advisory.id}` explains the fix, and `upfix fix` ports it."),
        "properties": {"tags": ["security", *dict.fromkeys(advisory.cwes)][:_MOST_TAGS], **score},
    }


def _not_checked_rule() -> Json:
    return {
        "id": _NOT_CHECKED,
        "shortDescription": _text("A file or folder was not checked"),
        "fullDescription": _text("upfix could not examine it, so it may hold code that lacks a security fix."),
        "help": _text("Make it readable, or excuse it with an `unread` rule in upfix.toml."),
        "properties": {"tags": ["security"]},
    }


def _not_checked(file: Unread, folder: Path) -> Json:
    """An upstream with no known fix stands in place of a path, and concerns the whole tree."""
    place = folder if is_url(file.path) else folder / file.path
    return {"message": _text(f"Not checked: {file.path}: {file.reason}"), "locations": [_place(place)]}


def _not_checked_result(report: ScanReport, file: Unread, folder: Path) -> Json:
    return {
        "ruleId": _NOT_CHECKED,
        "level": "warning",
        **_not_checked(file, folder),
        "partialFingerprints": _fingerprints(_NOT_CHECKED, folder / file.path, report.tree / file.path),
    }


def _result(report: ScanReport, finding: Finding, folder: Path) -> Json:
    places: dict[tuple[str, int], Evidence] = {}
    for place in finding.evidence:
        places.setdefault((place.path, place.line), place)
    path, line = next(iter(places), (finding.root or ".", 0))
    others = [*places.values()][1 : _MOST_RELATED + 1]
    rule = report.ignore(finding)
    mild = finding.status is Status.UNKNOWN or severity_of(finding.advisory.cvss) in ("low", "medium")
    return {
        "ruleId": finding.id,
        "level": "note" if rule else "warning" if mild else "error",
        "message": _message(finding, others, rule.reason if rule else ""),
        "locations": [_place(folder / path, line)],
        "relatedLocations": [
            {"id": number, **_place(folder / place.path, place.line), "message": _text(place.note or place.status)}
            for number, place in enumerate(others, 1)
        ],
        "partialFingerprints": _fingerprints(finding.id, folder / path, report.tree / path),
        "suppressions": [{"kind": "external", "status": "accepted", "justification": rule.reason}] if rule else [],
        "properties": {
            "status": finding.status,
            "basis": finding.basis,
            "upstream": public_name(finding.upstream),
            "lacking": finding.lacking,
        },
    }


def _fingerprints(rule_id: str, path: Path, on_disk: Path) -> Json:
    # No line number goes in, so that an alert keeps its identity while the file is edited.
    identity = hashlib.sha256(os.fsencode(f"{rule_id}\0{path.as_posix()}")).hexdigest()
    # GitHub reads only this key. Its uploader works it out for a file, and warns if it is already set.
    is_file = os.path.isfile(on_disk)  # noqa: PTH113, since Path.is_file raises below an unreadable folder
    for_github = {} if is_file else {"primaryLocationLineHash": identity}
    return {"upfix/v1": identity, **for_github}


def _message(finding: Finding, others: list[Evidence], ignored: str) -> Json:
    """GitHub shows no suppression, and no related location that the message does not link."""
    state = "may be missing" if finding.status is Status.UNKNOWN else f"is {finding.status}"
    sentences = [f"The fix for {finding.id} {state}: {finding.reason}", f"Ignored: {ignored}" * bool(ignored)]
    sentences.insert(1, finding.remedy and f"To mend it, {finding.remedy}")
    text = " ".join(_escaped(sentence).rstrip(".") + "." for sentence in sentences if sentence)
    labels = (re.sub(r"[][\\]", r"\\\g<0>", _escaped(f"{Path(place.path).name}:{place.line}")) for place in others)
    links = ", ".join(f"[{label}]({number})" for number, label in enumerate(labels, 1))
    return {"text": text + f" See also {links}." * bool(links)}


def _place(path: Path, line: int = 0) -> Json:
    """GitHub requires a region, so a whole file or folder is given as its first line."""
    file = {"uri": quote(os.fsencode(path.as_posix())), "uriBaseId": "SRCROOT"}
    return {"physicalLocation": {"artifactLocation": file, "region": {"startLine": line or 1}}}


def _text(text: str) -> Json:
    return {"text": _escaped(text)}


def _escaped(text: str) -> str:
    """In SARIF's plain text, braces make a placeholder and `[text](target)` a link. Other brackets are just text."""
    return one_line(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")
