"""Paragraphs and commands on a terminal."""

import shlex
import textwrap
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from upfix.report.plain import one_line, printable


def print_wrapped(out: Console, text: str, indent: int = 0, style: str = "") -> None:
    """One untrusted paragraph. In a pipe it stays one line."""
    lines = [one_line(text)]
    if out.is_terminal:
        lines = textwrap.wrap(lines[0], max(20, out.width - indent), break_long_words=False, break_on_hyphens=False)
    out.print(Text("\n".join(" " * indent + line for line in lines), style), soft_wrap=True)


def print_next(out: Console, command: Iterable[object], lead: str = "Next: ") -> None:
    out.print(Text.assemble(lead, (printable(shlex.join(map(str, command))), "bold")), soft_wrap=True)
