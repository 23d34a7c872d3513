"""Where the faces print: results on standard output, progress and summaries on standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from upfix.model import Progress, no_progress
from upfix.report.plain import one_line

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup in text. Pass untrusted text through `printable` first."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=200 if piped else None)


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    """A `Progress` that draws on a terminal, and is silent in a pipe."""
    if not (shown and sys.stderr.isatty()):
        yield no_progress
        return
    from rich import progress

    columns = (progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False), progress.BarColumn())
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=console(stderr=True), transient=True) as bar:
        row = bar.add_task("", total=None)
        yield lambda task, done, total: bar.update(row, description=one_line(task), completed=done, total=total or None)
