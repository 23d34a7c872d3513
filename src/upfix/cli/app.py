"""The `upfix` command. Commands import what they need when they run, so that `--help` starts at once."""

import gc
import sys

import typer

from upfix.cli.commands import collect, demo, explain, export, repair, scan, serve, show, stats, vqr
from upfix.errors import UpfixError
from upfix.report.plain import one_line


def build() -> typer.Typer:
    app = _group("Find the upstream security fixes that a source tree lacks, and port them.")
    groups = {"train": _group("Train a model."), "eval": _group("Measure a model or a method.")}
    for module in (demo, scan, show, repair, collect, explain, stats, export, serve, vqr):
        for name, function in module.COMMANDS.items():
            group, _, command = name.rpartition(" ")
            groups.get(group, app).command(command)(function)
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    return app


def _group(purpose: str) -> typer.Typer:
    # Plain help starts in half the time of rich's.
    return typer.Typer(help=purpose, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def main() -> None:
    gc.set_threshold(50_000)  # token lists hold no cycles, and walking them again and again is slow
    try:
        build()(prog_name="upfix")
    except (UpfixError, OSError) as error:
        print(f"upfix: {one_line(str(error))}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("upfix: out of memory", file=sys.stderr)
        sys.exit(2)
