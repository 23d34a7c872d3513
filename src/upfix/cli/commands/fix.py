"""`upfix fix`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from upfix.cli.options import (
    Catalogues,
    Ids,
    MinCvss,
    Mirror,
    NoConfig,
    Offline,
    SandboxKind,
    TextOrJson,
    Tree,
    Upstreams,
)
from upfix.errors import InputError

if TYPE_CHECKING:
    from upfix.api.fix import FixReport


class _FixCommand(TyperCommand):
    """Lets `--upgrade` go without a value, which typer does not offer."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], ""], strict=False)
        words = ["--upgrade=" if word == "--upgrade" and not _is_release(after) else word for word, after in pairs]
        return super().parse_args(ctx, words)


def _is_release(word: str) -> bool:
    """Or is it an option, the tree or a fix's id?"""
    from upfix.advisories.record import is_commit_id, is_published_id

    is_id = is_commit_id(word) or is_published_id(word)
    return any(map(str.isdigit, word)) and not (word.startswith("-") or is_id or Path(word).is_dir())


def fix(
    tree: Tree,
    ids: Ids = None,
    upstream: Upstreams = None,
    mirror: Mirror = None,
    catalogue: Catalogues = None,
    write: Annotated[bool, typer.Option("--write", help="Change the tree's files.")] = False,
    commit: Annotated[bool, typer.Option("--commit", help="Change the files, and make a commit a patch.")] = False,
    series: Annotated[Path | None, typer.Option(metavar="DIR", help="Add patch files to the series in DIR.")] = None,
    check: Annotated[
        str | None, typer.Option(metavar="CMD", help="Run CMD in a scratch copy, and refuse each fix that breaks it.")
    ] = None,
    check_timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The limit for one run of CMD.")] = 1800,
    no_compilers: Annotated[bool, typer.Option("--no-compilers", help="Do not compile the ports.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Where a port fails CMD, search for a repair.")] = False,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="The time for each such search.")] = 60,
    sandbox: SandboxKind = None,
    all_prerequisites: Annotated[
        bool, typer.Option("--all-prerequisites", help="Bring the commits that a fix needs even where they are many.")
    ] = False,
    upgrade: Annotated[
        str | None,
        typer.Option(metavar="[RELEASE]", help="Move each copy to RELEASE, or to the first that has all the fixes."),
    ] = None,
    resolver: Annotated[
        str | None, typer.Option(metavar="CMD", help="Give each patch that does not fit to a merge tool or an agent.")
    ] = None,
    conflicts: Annotated[
        bool, typer.Option("--conflicts", help="Stop at the first patch that does not fit, with conflict markers.")
    ] = False,
    continue_: Annotated[bool, typer.Option("--continue", help="Go on, now that the patch is resolved.")] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="With --continue: take the resolution on your word.")
    ] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Go on without the fix that the port stopped at.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="Undo a port that has stopped.")] = False,
    output_format: TextOrJson = "text",
    min_cvss: MinCvss = 0,
    no_config: NoConfig = False,
    offline: Offline = False,
) -> None:
    """Port the upstream fixes that a tree lacks, and print them as a diff.

    Exit status: 0, nothing is left to do in the tree; 1, something is; 2, an error.
    """
    from upfix.api import fix as api
    from upfix.api import resume
    from upfix.report.console import progress_bar

    if continue_ + skip + abort > 1:
        raise InputError("give only one of --continue, --skip and --abort")
    if accept and not continue_:
        raise InputError("--accept needs --continue")
    options: dict[str, Any] = {
        "ids": ids or (),
        "upstreams": upstream or (),
        "mirror": mirror,
        "catalogues": catalogue or (),
        "write": write,
        "commit": commit,
        "series": series,
        "check": check,
        "check_seconds": check_timeout,
        "compilers": not no_compilers,
        "repair": repair,
        "budget": budget,
        "sandbox": sandbox,
        "all_prerequisites": all_prerequisites,
        "upgrade": upgrade or upgrade is not None,
        "conflicts": conflicts,
        "resolver": resolver,
        "min_cvss": min_cvss,
        "use_config": not no_config,
        "offline": offline,
    }
    if continue_ or skip or abort:
        resume.require_same_options(tree, options)
    if abort:
        _print_notes(resume.abort_fix(tree), output_format)
        return
    with progress_bar(shown=not (resolver or continue_ or skip)) as progress:  # a resolver may need the terminal
        if continue_:
            report = resume.continue_fix(tree, accept=accept, offline=offline, progress=progress)
        elif skip:
            report = resume.skip_fix(tree, offline=offline, progress=progress)
        else:
            report = api.fix(tree, **options, progress=progress)
    _print_report(report, output_format)
    raise typer.Exit(0 if report.clean else 1)


def _print_notes(notes: tuple[str, ...], output_format: str) -> None:
    from upfix.report.console import console, print_json
    from upfix.report.prose import print_wrapped

    if output_format == "json":
        print_json({"notices": notes})
    for note in notes:
        print_wrapped(console(stderr=True), note)


def _print_report(report: "FixReport", output_format: str) -> None:
    from upfix.report.console import console, print_json
    from upfix.report.diff import print_diff
    from upfix.report.fix_text import print_fix, print_fix_summary
    from upfix.report.prose import print_next
    from upfix.report.scan_json import fix_json
    from upfix.report.scan_text import print_how_to_complete

    summary = console(stderr=True)
    if output_format == "json":
        print_json(fix_json(report))
    elif report.output == "diff":
        print_diff(report.diff)
        print_fix(summary, report)
    else:
        print_fix(console(), report)
    print_fix_summary(summary, report)
    print_how_to_complete(summary, report.now, report.online_scan)
    if report.next_command:
        print_next(summary, report.next_command)


COMMANDS = {"fix": fix}
CLASSES = {"fix": _FixCommand}
