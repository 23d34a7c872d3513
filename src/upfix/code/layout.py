"""A file's indentation and line ends, and lines from elsewhere laid out in them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

_INDENTATION = re.compile(rb"^[ \t]*(?=[^\s*#])", re.MULTILINE)
_LINE_START = re.compile(rb"\r?\n([ \t]*)(?![ \t]*\r?\n)")
_TAB = 8
_SAMPLE = 16_000


def line_end_of(text: bytes) -> bytes:
    return b"\r\n" if 2 * text.count(b"\r\n") > text.count(b"\n") else b"\n"


def width(indentation: bytes) -> int:
    return len(indentation.expandtabs(_TAB))


def indentation_in(gap: bytes) -> bytes | None:
    """The indentation of the token after a gap, if that token starts a line."""
    _, line_end, rest = gap.rpartition(b"\n")
    return rest if line_end and not rest.strip(b" \t") else None


@dataclass(frozen=True, slots=True)
class Style:
    step: int
    tabs: bool
    line_end: bytes

    def indent(self, columns: int) -> bytes:
        return b"\t" * (columns // _TAB) + b" " * (columns % _TAB) if self.tabs else b" " * columns


def style_of(text: bytes) -> Style:
    """By the file's end, which is quick however long it is."""
    return _style_of(text[-_SAMPLE:])


@lru_cache(maxsize=32)
def _style_of(text: bytes) -> Style:
    indents = _INDENTATION.findall(text)
    steps = Counter(b - a for a, b in pairwise(map(width, indents)) if 0 < b - a <= _TAB)
    deep = [indent for indent in indents if width(indent) >= _TAB]
    tabs = 2 * sum(b"\t" in indent for indent in deep) > len(deep)
    return Style(steps.most_common(1)[0][0] if steps else 0, tabs, line_end_of(text))


def indented_alike(one: bytes, other: bytes) -> bool:
    first, second = style_of(one), style_of(other)
    return (first.step, first.tabs) == (second.step, second.tabs)


@dataclass(frozen=True, slots=True)
class Layout:
    """Near one place: upstream indents by `their_indent` a line that the tree indents by `own_indent`."""

    theirs: Style
    own: Style
    their_indent: bytes = b""
    own_indent: bytes = b""

    def adapt(self, gap: bytes) -> bytes:
        """Upstream's spacing and comments between two tokens, as the tree would write them."""
        indented = _LINE_START.sub(lambda match: b"\n" + self._indentation(match[1]), gap)
        return indented.replace(b"\r\n", b"\n").replace(b"\n", self.own.line_end)

    def deepen(self, gap: bytes, their_columns: int) -> bytes:
        """The tree's own spacing, for a line that the patch moves in or out."""

        def moved(match: re.Match[bytes]) -> bytes:
            columns = max(width(match[1]) + self._scaled(their_columns), 0)
            return match[0].removesuffix(match[1]) + self.own.indent(columns)

        return _LINE_START.sub(moved, gap)

    def _indentation(self, theirs: bytes) -> bytes:
        alike = self.their_indent == self.own_indent and (bool(self.own_indent) or self.theirs == self.own)
        if alike or (not theirs and not self.own_indent) or (not theirs and self.their_indent):
            return theirs
        if theirs == self.their_indent:
            return self.own_indent
        return self.own.indent(max(width(self.own_indent) + self._scaled(width(theirs) - width(self.their_indent)), 0))

    def _scaled(self, columns: int) -> int:
        if not (self.theirs.step and self.own.step):
            return columns
        steps, rest = divmod(columns, self.theirs.step)
        return steps * self.own.step + rest
