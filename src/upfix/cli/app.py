"""The `upfix` command. Commands import what they need when they run, so that `--help` starts at once."""

import gc
import sys
from typing import Annotated

import typer

from upfix.cli.commands import collect, demo, explain, export, fix, identify, repair, scan, serve, show, stats, vqr
from upfix.errors import UpfixError
from upfix.report.plain import one_line


def build() -> typer.Typer:
    app = _group("Find the upstream security fixes that a source tree lacks, and port them.")
    app.callback()(_top_options)
    groups = {"train": _group("Train a model."), "eval": _group("Measure a model or a method.")}
    for module in (demo, identify, scan, fix, show, repair, collect, explain, stats, export, serve, vqr):
        for name, function in module.COMMANDS.items():
            group, _, command = name.rpartition(" ")
            first_sentence = (function.__doc__ or "").splitlines()[0].partition(". ")[0].removesuffix(".") + "."
            groups.get(group, app).command(command, cls=fix.CLASSES.get(name), short_help=first_sentence)(function)
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    return app


def _group(purpose: str) -> typer.Typer:
    # Plain help starts in half the time of rich's.
    return typer.Typer(help=purpose, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"upfix {version('upfix')}")
        raise typer.Exit


def _top_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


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
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(2)  # Python's own 1 would read as a finished scan that found something
    finally:
        gc.freeze()  # spares the last collection, which walks all that the command has loaded
