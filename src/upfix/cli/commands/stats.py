"""`upfix stats` and `upfix import`."""

from pathlib import Path
from typing import Annotated

import typer

from upfix.cli.options import TextOrJson


def stats(
    analyser: Annotated[
        str | None,
        typer.Option(
            "--analyser",
            "--analyzer",
            metavar="CMD",
            help="Run CMD in a folder of the vulnerable files, and count the fixes whose lines its SARIF flags.",
        ),
    ] = None,
    output_format: TextOrJson = "text",
) -> None:
    """Count the store's fixes by language, weakness and message quality."""
    from upfix.api import stats as api
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.dataset import print_stats

    with progress_bar() as progress:
        figures = api.stats(analyser=analyser, progress=progress)
    if output_format == "json":
        print_json(figures)
    else:
        print_stats(console(), figures)


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Packs, or REEF's JSON files.")],
    output_format: TextOrJson = "text",
) -> None:
    """Read a pack or a REEF dataset into the store."""
    from upfix.api.import_ import import_files
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.dataset import print_imported

    with progress_bar() as progress:
        imported = import_files(files, progress=progress)
    if output_format == "json":
        print_json(imported)
    print_imported(console(stderr=True), imported)


COMMANDS = {"stats": stats, "import": import_}
