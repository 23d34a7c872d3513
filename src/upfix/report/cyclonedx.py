"""A scan as CycloneDX 1.6: each copy as a component, its backports as pedigree, and its findings."""

import posixpath
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import quote

from upfix.api.scan import ScanReport
from upfix.git.urls import is_url
from upfix.model import Advisory
from upfix.report.openvex import product_of
from upfix.report.plain import one_line
from upfix.report.scan_json import Json
from upfix.results import Copy, Finding, Status
from upfix.store.fixes import severity_of

_PRODUCT = "product"
_JUSTIFICATIONS = {
    "component_not_present": "code_not_present",
    "vulnerable_code_not_present": "code_not_present",
    "vulnerable_code_not_in_execute_path": "code_not_reachable",
    "vulnerable_code_cannot_be_controlled_by_adversary": "requires_environment",
    "inline_mitigations_already_exist": "protected_by_mitigating_control",
}
"""By OpenVEX's, which `upfix.toml` uses."""
_METHODS = {"CVSS:3.0": "CVSSv3", "CVSS:3.1": "CVSSv31", "CVSS:4.0": "CVSSv4", "AV:": "CVSSv2"}
"""By the start of a vector."""


def cyclonedx(report: ScanReport) -> Json:
    references = {copy: f"copy-{number}" for number, copy in enumerate(report.scan.copies, 1)}
    copies = {(copy.upstream, copy.root): copy for copy in references}
    advisories = {finding.id: finding.advisory for finding in report.scan.findings}
    judged = [(f, copies[f.upstream, f.root]) for f in report.findings if f.root and (f.upstream, f.root) in copies]
    return {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
            "tools": {"components": [{"type": "application", "name": "upfix", "version": version("upfix")}]},
            "component": _product(report),
        },
        "components": [_component(copy, reference, advisories) for copy, reference in references.items()],
        "dependencies": [{"ref": _PRODUCT, "dependsOn": list(references.values())}],
        # upfix lists copied code, and not what a build downloads or links.
        "compositions": [{"aggregate": "incomplete", "assemblies": [_PRODUCT]}],
        "vulnerabilities": [_vulnerability(report, finding, copy, references[copy]) for finding, copy in judged],
    }


def _product(report: ScanReport) -> Json:
    from packageurl import PackageURL

    product = product_of(report)
    component: Json = {"type": "application", "bom-ref": _PRODUCT, "name": product}
    try:
        purl = PackageURL.from_string(product)
    except ValueError:
        return component
    return component | _present(name=one_line(purl.name), version=one_line(purl.version or ""), purl=product)


def _component(copy: Copy, reference: str, advisories: Mapping[str, Advisory]) -> Json:
    release = _present(version=one_line(copy.version), purl=copy.purl)
    name = one_line(copy.name or posixpath.basename(copy.path))
    facts = _present(
        checked=copy.checked,
        reason=copy.reason,
        nearest_release=copy.release,
        update_to=copy.upgrade and copy.upgrade.release,
    )
    component = {"type": "library", "bom-ref": reference, "name": name, **release}
    return component | _present(
        cpe=copy.cpe and _cpe(copy),
        externalReferences=[{"type": "vcs", "url": quote(copy.upstream, safe=":/+~")}] * is_url(copy.upstream),
        pedigree=copy.backports and _pedigree(copy, {"type": "library", "name": name, **release}, advisories),
        evidence={"occurrences": [{"location": one_line(copy.path)}]},
        properties=[{"name": f"upfix:{key}", "value": one_line(str(value))} for key, value in facts.items()],
    )


def _cpe(copy: Copy) -> str:
    """Empty with no plain version, since a scanner takes `*` for every release."""
    is_plain = copy.version.isascii() and copy.version.replace(".", "").isalnum()
    return f"cpe:2.3:a:{copy.cpe}:{copy.version}:*:*:*:*:*:*:*" if is_plain else ""


def _pedigree(copy: Copy, ancestor: Json, advisories: Mapping[str, Advisory]) -> Json:
    commits = dict.fromkeys(commit for backport in copy.backports for commit in backport.commits)
    return {
        "ancestors": [ancestor],
        "commits": [{"uid": commit} for commit in commits],
        "patches": [_patch(advisories[backport.id]) for backport in copy.backports],
    }


def _patch(advisory: Advisory) -> Json:
    issue = _present(type="security", id=advisory.id, description=one_line(advisory.description))
    return {"type": "backport", "resolves": [issue]}


def _vulnerability(report: ScanReport, finding: Finding, copy: Copy, reference: str) -> Json:
    advisory = finding.advisory
    method = next((name for start, name in _METHODS.items() if advisory.cvss_vector.startswith(start)), "")
    rating = _present(severity=severity_of(advisory.cvss), method=method, vector=advisory.cvss_vector)
    numbers = (cwe.removeprefix("CWE-") for cwe in advisory.cwes)
    return _present(
        id=advisory.id,
        references=[{"id": alias, "source": {"name": alias.partition("-")[0]}} for alias in advisory.aliases],
        ratings=[{"score": advisory.cvss, **rating}] * (advisory.cvss is not None),
        cwes=[int(number) for number in numbers if number.isdecimal() and int(number)],
        description=one_line(advisory.description),
        recommendation=_recommendation(finding),
        analysis=_analysis(report, finding, copy),
        affects=[{"ref": reference}],
    )


def _recommendation(finding: Finding) -> str:
    if finding.status not in (Status.MISSING, Status.PARTIAL):
        return ""
    return one_line(finding.remedy or f"upfix fix . {finding.id}")


def _analysis(report: ScanReport, finding: Finding, copy: Copy) -> Json:
    detail = one_line(f"{finding.status}: {finding.reason}")
    if rule := report.ignore(finding):
        detail += one_line(f"; set aside: {rule.reason}")
        if rule.justification:
            return {"state": "not_affected", "justification": _JUSTIFICATIONS[rule.justification], "detail": detail}
    match finding.status:
        case Status.FIXED:
            is_backport = any(backport.id == finding.id for backport in copy.backports)
            return {"state": "resolved_with_pedigree" if is_backport else "resolved", "detail": detail}
        case Status.ABSENT:
            return {"state": "not_affected", "justification": "code_not_present", "detail": detail}
        case Status.UNKNOWN:
            return {"state": "in_triage", "detail": detail}
    return {"state": "exploitable", "detail": detail}


def _present(**fields: object) -> Json:
    """The schema allows no null."""
    return {name: value for name, value in fields.items() if value}
