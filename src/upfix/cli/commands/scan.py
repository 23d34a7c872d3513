"""`upfix scan` and `upfix fix`."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from upfix.cli.options import Ids, Offline, SandboxKind, TextOrJson, Upstreams

if TYPE_CHECKING:
    from upfix.api.fix import FixReport

Tree = Annotated[Path, typer.Argument(metavar="TREE", help="Any folder, with or without git history.")]
MinCvss = Annotated[
    float, typer.Option(metavar="SCORE", help="Leave out fixes that score lower. One with no score always counts.")
]
NoConfig = Annotated[bool, typer.Option("--no-config", help="Do not read the tree's upfix.toml.")]
Format = Annotated[
    Literal["text", "json", "sarif", "openvex", "html"], typer.Option("--format", help="How to print the result.")
]

_JSON_FORMATS = {
    "json": "upfix.report.scan_json:scan_json",
    "sarif": "upfix.report.sarif:sarif",
    "openvex": "upfix.report.openvex:openvex",
}


def scan(
    tree: Tree,
    ids: Ids = None,
    upstream: Upstreams = None,
    output_format: Format = "text",
    every: Annotated[bool, typer.Option("--all", help="List the fixed and absent ones too.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show how each verdict was reached.")] = False,
    min_cvss: MinCvss = 0,
    no_config: NoConfig = False,
    offline: Offline = False,
) -> None:
    """Find the upstream fixes that a tree lacks.

    Exit status: 0, nothing is left to do; 1, something is missing, partial, unknown or unread; 2, an error.
    """
    from pkgutil import resolve_name

    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.prose import print_next
    from upfix.report.scan_text import print_scan, print_summary
    from upfix.results import Status

    # The HTML report shows the proposed port too.
    job = resolve_name("upfix.api.fix:fix" if output_format == "html" else "upfix.api.scan:scan")
    if explain and output_format != "html":
        job = partial(job, explain=True)
    with progress_bar() as progress:
        report = job(
            tree,
            ids or (),
            upstreams=upstream or (),
            min_cvss=min_cvss,
            use_config=not no_config,
            offline=offline,
            progress=progress,
        )
    if output_format == "text":
        print_scan(console(), report, every=every or bool(ids), explain=explain)
    elif output_format == "html":
        from upfix.web.report import scan_html

        print(scan_html(report, _fix_command(tree, ids, min_cvss, no_config)))
        report = report.now
    else:
        from upfix.publishing import published

        print_json(resolve_name(_JSON_FORMATS[output_format])(published(report, tree=tree)))
    print_summary(summary := console(stderr=True), report)
    if any(finding.status is not Status.UNKNOWN and not finding.remedy for finding in report.to_do):
        print_next(summary, _fix_command(tree, ids, min_cvss, no_config))
    elif report.to_do:
        print_next(summary, ["upfix", "show", report.to_do[0].id])
    raise typer.Exit(0 if report.clean else 1)


def fix(
    tree: Tree,
    ids: Ids = None,
    upstream: Upstreams = None,
    write: Annotated[bool, typer.Option("--write", help="Change the tree's files.")] = False,
    commit: Annotated[bool, typer.Option("--commit", help="Change the files, and make a commit a patch.")] = False,
    series: Annotated[Path | None, typer.Option(metavar="DIR", help="Add patch files to the series in DIR.")] = None,
    check: Annotated[
        str | None, typer.Option(metavar="CMD", help="Run CMD in a scratch copy, and refuse each fix that breaks it.")
    ] = None,
    check_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The limit for one run of CMD.")] = 1800,
    repair: Annotated[bool, typer.Option("--repair", help="Where a port fails CMD, search for a repair.")] = False,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="The time for each such search.")] = 60,
    sandbox: SandboxKind = None,
    conflicts: Annotated[bool, typer.Option("--conflicts", help="Where a fix does not fit, leave markers.")] = False,
    output_format: TextOrJson = "text",
    min_cvss: MinCvss = 0,
    no_config: NoConfig = False,
    offline: Offline = False,
) -> None:
    """Port the upstream fixes that a tree lacks, and print them as a diff.

    Exit status: 0, nothing is left to do in the tree; 1, something is; 2, an error.
    """
    from upfix.api import fix as api
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.diff import print_diff
    from upfix.report.fix_text import print_fix, print_fix_summary
    from upfix.report.prose import print_next
    from upfix.report.scan_json import fix_json

    with progress_bar() as progress:
        report = api.fix(
            tree,
            ids or (),
            upstreams=upstream or (),
            write=write,
            commit=commit,
            series=series,
            check=check,
            check_seconds=check_timeout,
            repair=repair,
            budget=budget,
            sandbox=sandbox,
            conflicts=conflicts,
            min_cvss=min_cvss,
            use_config=not no_config,
            offline=offline,
            progress=progress,
        )
    summary = console(stderr=True)
    if output_format == "json":
        print_json(fix_json(report))
    elif report.output == "diff":
        print_diff(report.diff)
        print_fix(summary, report)
    else:
        print_fix(console(), report)
    print_fix_summary(summary, report)
    again = _fix_command(tree, ids, min_cvss, no_config) + ["--check", check or ""] * bool(check)
    if sandbox:
        again += ["--sandbox", sandbox]
    if command := _after_fix(report, again + ["--repair"] * repair + ["--conflicts"] * conflicts):
        print_next(summary, command)
    raise typer.Exit(0 if report.clean else 1)


def _fix_command(tree: Path, ids: Sequence[str] | None, min_cvss: float, no_config: bool) -> list[str]:
    """It needs no --upstream, as the store remembers that."""
    options = ["--min-cvss", f"{min_cvss:g}"] * bool(min_cvss) + ["--no-config"] * no_config
    return ["upfix", "fix", str(tree), *(ids or ()), *options]


def _after_fix(report: "FixReport", again: list[str]) -> list[object]:
    port, tree = report.port, report.now.tree
    if port.edits and report.output == "diff":
        return [*again, "--write"]
    if port.edits and report.series:
        patches = os.path.relpath(report.series.resolve(), tree.resolve())
        return ["env", *["-C", tree] * (tree != Path()), f"QUILT_PATCHES={patches}", "quilt", "push", "-a"]
    if any(report.has_markers(refusal.finding) for refusal in port.refusals):
        return ["grep", "-rn", "^<<<<<<<", tree]
    if unfit := next((refusal.finding for refusal in port.refusals if refusal.conflicts), None):
        return ["upfix", "fix", tree, unfit.id, "--conflicts", "--write"]
    return ["upfix", "show", report.now.to_do[0].id] if report.now.to_do else []


COMMANDS = {"scan": scan, "fix": fix}
