"""What `fix` did, and the command that comes next."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from upfix.api.fix_options import FixOptions, Output
from upfix.api.scan import ScanReport
from upfix.code.diff import unified_diff
from upfix.results import Alternative, CheckResult, Finding, Form, Port, PortedPatch, Refusal, Rung
from upfix.sandbox import Confinement


@dataclass(frozen=True, slots=True)
class FixReport:
    now: ScanReport
    """The tree as it is when the work ends."""
    port: Port
    output: Output
    check: str = ""
    """The command that passed with these patches."""
    series: Path | None = None
    sandbox: Confinement | None = None
    """What confined the check. None where it never ran."""
    checks: tuple[CheckResult, ...] = ()
    """What the compilers say of the files that the port edits."""
    alternatives: tuple[Alternative, ...] = ()
    """Where the port is only a diff."""
    next_command: tuple[str, ...] = ()
    online_scan: tuple[str, ...] = ()
    """The command that would check the copies which an offline run could not."""
    notes: tuple[str, ...] = ()
    """Sentences on how a port that had stopped went on."""
    options: FixOptions = field(default_factory=FixOptions)
    """As a next command repeats them."""
    separate_ports: tuple[tuple[str, Port], ...] = ()
    """Where they were asked for: each mended fix's id, with the smallest port that mends it."""

    @property
    def diff(self) -> bytes:
        return unified_diff(self.port.edits)

    @property
    def clean(self) -> bool:
        """Is nothing left to do in the tree?"""
        return self.now.clean and not self.stopped

    @property
    def stopped(self) -> bool:
        """Is the last patch one that is left to finish?"""
        return any(ported.rung is Rung.CONFLICTS for ported in self.port.patches)

    def checks_of(self, ported: PortedPatch) -> list[CheckResult]:
        paths = {edit.path for edit in ported.edits}
        return [result for result in self.checks if result.path in paths]

    def has_markers(self, finding: Finding) -> bool:
        """Did the port stop at a patch of this fix?"""
        return any(ported.rung is Rung.CONFLICTS for ported in self.port.patches_of(finding))


def with_commands(report: FixReport, options: FixOptions) -> FixReport:
    """With the next command for each refusal, and for the run as a whole."""
    refusals = (replace(refusal, command=_after_refusal(report, options, refusal)) for refusal in report.port.refusals)
    report = replace(report, options=options, port=replace(report.port, refusals=tuple(refusals)))
    upgrading = replace(options, upgrade=True, repair=False).command(report.now.tree)
    report = replace(report, alternatives=tuple(replace(way, command=upgrading) for way in report.alternatives))
    return replace(
        report, next_command=_after_run(report, options), online_scan=options.to_scan_online(report.now.tree)
    )


def _after_refusal(report: FixReport, options: FixOptions, refusal: Refusal) -> tuple[str, ...]:
    tree, finding = report.now.tree, refusal.finding
    if report.now.under_way:
        return ("upfix", "fix", str(tree), "--continue")
    alone = replace(_writing(options), ids=(finding.id,), upstreams=(), resolver=None, repair=False)
    if refusal.chain:
        return replace(alone, all_prerequisites=True).command(tree)
    if refusal.commit:
        # With one id, an upgrade would go to another release.
        return replace(_writing(options) if options.upgrade else alone, conflicts=True).command(tree)
    if finding.form is Form.SOURCE and finding.remedy and finding.fixed_in and not options.upgrade:
        return replace(alone, upgrade=True).command(tree)
    if options.upgrade and finding.lacking and not finding.remedy:
        return replace(alone, upgrade=False, conflicts=True).command(tree)
    return ("upfix", "show", finding.id)


def _after_run(report: FixReport, options: FixOptions) -> tuple[str, ...]:
    port, tree = report.port, report.now.tree
    if report.now.under_way:
        return ("upfix", "fix", str(tree), "--continue")
    if port.edits and report.output == "diff":
        return _writing(options).command(tree)
    if port.edits and report.series:
        patches = os.path.relpath(report.series.resolve(), tree.resolve())
        folder = ("-C", str(tree)) if tree != Path() else ()
        return ("env", *folder, f"QUILT_PATCHES={patches}", "quilt", "push", "-a")
    if port.edits and options.upgrade and any(finding.lacking for finding in report.now.to_do):
        return replace(options, upgrade=False, write=False, commit=False).command(tree)
    if port.refusals:
        return min(port.refusals, key=lambda refusal: not refusal.commit).command
    return ("upfix", "show", report.now.to_do[0].id) if report.now.to_do else ()


def _writing(options: FixOptions) -> FixOptions:
    return replace(options, write=True) if options.output == "diff" else options
