"""`upfix export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from upfix.cli.options import Ids, Offline
from upfix.dataset.parts import Confidence, FunctionPart
from upfix.errors import InputError
from upfix.model import Role

_BINARY_FORMATS = ("parquet", "pack")


def export(
    ids: Ids = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The file; for a split or a site, the folder. By default, standard output."
        ),
    ] = None,
    output_format: Annotated[
        Literal["reef", "jsonl", "json", "parquet", "pairs", "pack", "site"] | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="By default, by the suffix, or else reef, which is JSON Lines, as are jsonl and json.",
        ),
    ] = None,
    level: Annotated[
        Literal["commit", "file", "function", "hunk", "statement", "line", "pair"] | None,
        typer.Option(help="What a row is. By default, a commit."),
    ] = None,
    split: Annotated[
        Literal["random", "time", "project"] | None,
        typer.Option(help="Divide 70/10/20 into train, validation and test, with related fixes on one side."),
    ] = None,
    seed: Annotated[int, typer.Option(help="For a split at random or by project.")] = 0,
    min_cvss: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Leave out fixes with a lower score, or none.")
    ] = None,
    min_fix_score: Annotated[
        float, typer.Option(metavar="SCORE", help="From 0 to 1, which is a fix of one file in one commit.")
    ] = 0,
    language: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this language. May be repeated.")
    ] = None,
    cwe: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this weakness. May be repeated.")] = None,
    since: Annotated[str, typer.Option(metavar="DATE", help="Published in or after this year, month or day.")] = "",
    until: Annotated[str, typer.Option(metavar="DATE", help="Published in or before this year, month or day.")] = "",
    role: Annotated[
        list[Role] | None, typer.Option(help="Only patches in this role. By default, all but unmerged and reverted.")
    ] = None,
    accepted: Annotated[bool, typer.Option("--accepted", help="Only fixes whose explanation was accepted.")] = False,
    inferred: Annotated[bool, typer.Option("--inferred", help="Also the patches that upfix only inferred.")] = False,
    min_confidence: Annotated[
        Confidence, typer.Option(help="Leave out functions whose label is less sure.")
    ] = Confidence.MEDIUM,
    part: Annotated[
        list[FunctionPart] | None, typer.Option(help="Only functions with this part. For pairs, by default the flaw.")
    ] = None,
    offline: Offline = False,
) -> None:
    """Write the store as a dataset, as a pack with which another machine can scan, or as a static site."""
    from upfix.api import export as api
    from upfix.report.console import console, progress_bar
    from upfix.report.dataset import print_exported

    output = None if output == Path("-") else output
    by_suffix = output.suffix[1:].lower() if output else ""
    chosen_format = output_format or (by_suffix if by_suffix in _BINARY_FORMATS else "reef")
    if output is None and chosen_format in _BINARY_FORMATS and sys.stdout.isatty():
        raise InputError(f"the {chosen_format} format is not text: name a file with --output")
    bounds = (min_cvss, min_fix_score, tuple(language or ()), tuple(cwe or ()), since, until)
    roles = tuple(role or api.Selection().roles)
    selection = api.Selection(
        *bounds,
        roles=roles,
        accepted_only=accepted,
        with_inferred=inferred,
        min_confidence=min_confidence,
        parts=tuple(part or ()),
    )
    with progress_bar() as progress:
        if chosen_format == "site":
            from upfix.web.export import export_site

            *names, folder = [*(ids or ()), *filter(None, [output])] or [""]
            if not folder or level or split or role:
                raise InputError("a site takes a folder, and no level, split or role: upfix export --format site DIR")
            exported = export_site(Path(folder), list(map(str, names)), selection=selection, progress=progress)
        else:
            exported = api.export(
                output or sys.stdout.buffer,
                ids or (),
                format=chosen_format,
                level=level,
                selection=selection,
                split=split,
                seed=seed,
                offline=offline,
                progress=progress,
            )
    print_exported(console(stderr=True), exported)


COMMANDS = {"export": export}
