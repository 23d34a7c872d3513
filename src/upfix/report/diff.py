"""A diff on standard output: its exact bytes in a pipe, and coloured, harmless text on a terminal."""

import sys

from rich.text import Text

from upfix.report.console import console
from upfix.report.plain import printable

_STYLES = {"+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def print_diff(diff: bytes) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(diff)
        sys.stdout.buffer.flush()
    elif diff:
        console().print(coloured(diff.decode(errors="surrogateescape")), soft_wrap=True)


def coloured(diff: str, indent: str = "") -> Text:
    lines = printable(diff).removesuffix("\n").split("\n")
    styles = (next((style for start, style in _STYLES.items() if line.startswith(start)), "") for line in lines)
    return Text("\n").join(Text(indent + line, style) for line, style in zip(lines, styles, strict=True))
