"""`upfix scan`."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import typer

from upfix.cli.options import Catalogues, Ids, MinCvss, Mirror, NoConfig, Offline, Tree, Upstreams

Format = Annotated[
    Literal["text", "json", "sarif", "openvex", "cyclonedx", "html"],
    typer.Option("--format", help="How to print the result."),
]

_JSON_FORMATS = {
    "json": "upfix.report.scan_json:scan_json",
    "sarif": "upfix.report.sarif:sarif",
    "openvex": "upfix.report.openvex:openvex",
    "cyclonedx": "upfix.report.cyclonedx:cyclonedx",
}


def scan(
    tree: Tree,
    ids: Ids = None,
    upstream: Upstreams = None,
    mirror: Mirror = None,
    catalogue: Catalogues = None,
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

    from upfix.api.fix_options import FixOptions
    from upfix.git.urls import without_credentials
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.prose import print_next
    from upfix.report.scan_text import print_how_to_complete, print_scan, print_summary
    from upfix.results import Status

    # The HTML report shows the proposed port too.
    job = resolve_name("upfix.api.fix:fix" if output_format == "html" else "upfix.api.scan:scan")
    if output_format == "html":
        job = partial(job, separately=True)
    elif explain:
        job = partial(job, explain=True)
    with progress_bar() as progress:
        report = job(
            tree,
            ids or (),
            upstreams=upstream or (),
            mirror=mirror,
            catalogues=catalogue or (),
            min_cvss=min_cvss,
            use_config=not no_config,
            offline=offline,
            progress=progress,
        )
    # A next command needs no --upstream, as the store remembers that.
    shared = FixOptions(ids=tuple(ids or ()), min_cvss=min_cvss, use_config=not no_config)
    local = replace(shared, mirror=mirror and without_credentials(mirror), catalogues=tuple(map(str, catalogue or ())))
    if output_format == "text":
        print_scan(console(), report, every=every or bool(ids), explain=explain)
    elif output_format == "html":
        from upfix.web.report import scan_html

        print(scan_html(report))
        report = report.now
    else:
        from upfix.publishing import published

        print_json(resolve_name(_JSON_FORMATS[output_format])(published(report, tree=tree)))
    print_summary(summary := console(stderr=True), report)
    print_how_to_complete(summary, report, local.to_scan_online(tree))
    if report.under_way:
        print_next(summary, ["upfix", "fix", tree, "--continue"])
    elif any(finding.status is not Status.UNKNOWN and not finding.remedy for finding in report.to_do):
        print_next(summary, local.command(tree))
    elif report.to_do:
        print_next(summary, ["upfix", "show", report.to_do[0].id])
    raise typer.Exit(0 if report.clean else 1)


COMMANDS = {"scan": scan}
