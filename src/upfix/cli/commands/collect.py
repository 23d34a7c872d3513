"""`upfix collect`."""

from typing import Annotated

import typer

from upfix.cli.options import Offline, TextOrJson, Upstreams


def collect(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Advisory files, folders, zips or URLs; ids; commits; or a feed: osv[:ECOSYSTEM], nvd[:YEAR].",
        ),
    ] = None,
    upstreams: Upstreams = None,
    listed_only: Annotated[
        bool, typer.Option("--listed-only", help="Look for no commits beyond those listed.")
    ] = False,
    bug_fixes: Annotated[
        int, typer.Option(min=0, metavar="N", help="Collect each upstream's N newest ordinary bug fixes, for training.")
    ] = 0,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes to use [default: one a core].")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
    ] = None,
    offline: Offline = False,
    output_format: TextOrJson = "text",
) -> None:
    """Store advisories with their fix commits."""
    from upfix.api.collect import collect as run
    from upfix.report.collected import print_collected
    from upfix.report.console import print_json, progress_bar

    with progress_bar() as progress:
        result = run(
            sources or (),
            upstreams=upstreams or (),
            listed_only=listed_only,
            bug_fixes=bug_fixes,
            jobs=jobs,
            cluster=cluster,
            offline=offline,
            progress=progress,
        )
    if output_format == "json":
        print_json(result)
    print_collected(result)
    raise typer.Exit(2 if result.problems else 0)


COMMANDS = {"collect": collect}
