"""The `upfix` command. Commands import what they need when they run, so that `--help` starts at once."""

import gc
import importlib
import pkgutil
import sys

import typer

from upfix.cli import commands
from upfix.errors import UpfixError
from upfix.report.plain import one_line


def build() -> typer.Typer:
    settings = {"no_args_is_help": True, "rich_markup_mode": None, "pretty_exceptions_enable": False}
    app = typer.Typer(help="Find the upstream security fixes that a source tree lacks, and port them.", **settings)  # type: ignore[arg-type]
    app.callback()(lambda: None)
    groups = {
        "train": typer.Typer(help="Train a model.", **settings),  # type: ignore[arg-type]
        "eval": typer.Typer(help="Measure a model or a method.", **settings),  # type: ignore[arg-type]
    }
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        for name, function in module.COMMANDS.items():
            group, _, command = name.rpartition(" ")
            groups.get(group, app).command(command)(function)
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    return app


def main() -> None:
    gc.set_threshold(50_000)  # token lists hold no cycles, and walking them again and again is slow
    try:
        build()(prog_name="upfix")
    except (UpfixError, OSError) as error:
        print(f"upfix: {one_line(str(error))}", file=sys.stderr)
        sys.exit(2)
