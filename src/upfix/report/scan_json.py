"""`scan` and `fix` as JSON."""

from typing import TYPE_CHECKING

from upfix.api.scan import ScanReport
from upfix.publishing import public_tree, published
from upfix.results import Chain, Copy, Evidence, Finding, PortedPatch

if TYPE_CHECKING:
    from upfix.api.fix import FixReport

Json = dict[str, object]


def scan_json(report: ScanReport) -> Json:
    return {
        "tree": str(public_tree(report.tree)),
        "clean": report.clean,
        "findings": [_finding(report, finding) for finding in report.findings],
        "copies": [_copy(copy, to_do) for copy, to_do in report.copies.items()],
        "other_copies": report.scan.other_copies,
        "unread": report.scan.unread,
        "below_min_cvss": sorted({finding.id for finding in report.below_min_cvss}),
        "other_upstreams": report.scan.other_upstreams,
        "unsought_upstreams": report.scan.unsought_upstreams,
        "notices": report.notices,
        "under_way": report.under_way,
    }


def fix_json(report: "FixReport") -> Json:
    report = published(report, tree=report.now.tree)
    ports: dict[tuple[str, str, str | None], Json] = {_key(f): {"outcome": "ported"} for f in report.port.mended}
    for refusal in report.port.refusals:
        outcome = "conflicts" if report.has_markers(refusal.finding) else "refused"
        ports[_key(refusal.finding)] = {
            "outcome": outcome,
            "reason": refusal.reason,
            "commit": refusal.commit or None,
            "path": refusal.path or None,
            "line": refusal.line or None,
            "conflicts": refusal.conflicts,
            "chain": refusal.chain and _chain(refusal.chain),
            "next": refusal.command,
        }
    return scan_json(report.now) | {
        "clean": report.clean,
        "findings": [_finding(report.now, f) | {"port": ports.get(_key(f))} for f in report.now.findings],
        "notices": [*report.notes, *report.now.notices],
        "next": report.next_command,
        "alternatives": report.alternatives,
        "output": report.output,
        "check": report.check or None,
        "sandbox": report.sandbox,
        "patches": [_patch(ported) | {"checks": report.checks_of(ported)} for ported in report.port.patches],
        "diff": report.diff.decode(errors="replace"),
    }


def _copy(copy: Copy, to_do: list[Finding]) -> Json:
    return {
        "upstream": copy.upstream or None,
        "root": copy.root,
        "path": copy.path,
        "name": copy.name or None,
        "release": copy.release or None,
        "fragment": copy.is_fragment,
        "declared_release": copy.declared_release or None,
        "purl": copy.purl or None,
        "checked": copy.checked,
        "reason": copy.reason or None,
        "lacks": [finding.id for finding in to_do],
        "upgrade": copy.upgrade,
        "backports": copy.backports,
    }


def _key(finding: Finding) -> tuple[str, str, str | None]:
    return finding.id, finding.upstream, finding.root


def _finding(report: ScanReport, finding: Finding) -> Json:
    rule = report.ignore(finding)
    return {
        "id": finding.id,
        "status": finding.status,
        "reason": finding.reason,
        "basis": finding.basis,
        "form": finding.form,
        "fixed_in": finding.fixed_in or None,
        "remedy": finding.remedy or None,
        "aliases": finding.advisory.aliases,
        "cvss": finding.advisory.cvss,
        "cwes": finding.advisory.cwes,
        "description": finding.advisory.description,
        "upstream": finding.upstream,
        "root": finding.root,
        "lacking": finding.lacking,
        "ignored": rule and {"reason": rule.reason, "expires": rule.expires},
        "evidence": list(map(_evidence, finding.evidence)),
    }


def _evidence(place: Evidence) -> Json:
    return {
        "path": place.path,
        "line": place.line,
        "function": place.function or None,
        "status": place.status,
        "note": place.note,
        "rule": place.rule or None,
        "commit": place.commit,
    }


def _chain(chain: Chain) -> Json:
    return {"commits": [ported.patch.commit for ported in chain.patches], "lines": chain.lines}


def _patch(ported: PortedPatch) -> Json:
    return {
        "commit": ported.patch.commit or None,
        "subject": ported.patch.subject,
        "source": ported.patch.source if ported.patch.commit else "upfix",
        "certainty": ported.patch.certainty if ported.patch.commit else None,
        "ids": ported.ids,
        "root": ported.root,
        "rung": ported.rung,
        "prerequisite_of": ported.prerequisite_of or None,
        "is_part": ported.is_part,
        "notes": ported.notes,
        "files": [edit.path for edit in ported.edits],
    }
