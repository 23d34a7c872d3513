"""Conflict markers, in git's diff3 style."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from upfix.code.layout import line_end_of
from upfix.code.merge import Clash, split_lines
from upfix.code.tokens import BOM

_MARKER = re.compile(rb"^(?:\xef\xbb\xbf)?(?:<{7}|\|{7}|>{7})(?: |\r?$)|^={7}\r?$", re.MULTILINE)
_BLOCK = re.compile(
    rb"(?:^|(?<=\A\xef\xbb\xbf))<{7} [^\n]*\n(?P<own>.*?)^\|{7} [^\n]*\n(?P<before>.*?)"
    rb"^={7}\r?\n(?P<after>.*?)^>{7} [^\n]*\n",
    re.MULTILINE | re.DOTALL,
)


def marked(own: Sequence[bytes], clash: Clash, labels: tuple[str, str], line_end: bytes) -> bytes:
    """The text that stands for a clash. `own` has the lines of the tree's file, and `labels` name the other sides."""
    before, after = (label.encode(errors="replace") for label in labels)
    lines = [
        *(b"<<<<<<< this tree", *own[clash.start : clash.end]),
        *(b"||||||| " + before, *clash.before),
        *(b"=======", *clash.after, b">>>>>>> " + after),
    ]
    return b"".join(line.removesuffix(b"\n").removesuffix(b"\r") + line_end for line in lines)


def with_markers(source: bytes, clashes: Iterable[Clash], labels: tuple[str, str]) -> bytes:
    """Clashes that overlap are cut, so that markers never nest."""
    own = split_lines(source.removeprefix(BOM))
    pieces, done, line_end = [BOM * source.startswith(BOM)], 0, line_end_of(source)
    for clash in sorted(clashes, key=lambda clash: (clash.start, clash.end)):
        clash = clash._replace(start=max(clash.start, done), end=max(clash.end, done))
        kept = b"".join(own[done : clash.start])
        pieces += [kept, line_end * bool(kept and not kept.endswith(b"\n")), marked(own, clash, labels, line_end)]
        done = clash.end
    return b"".join([*pieces, *own[done:]])


def one_side(source: bytes, side: Literal["own", "before", "after"]) -> bytes:
    """A marked file with the same side taken of each conflict."""
    return _BLOCK.sub(lambda block: block[side], source)


def marked_lines(source: bytes) -> list[range]:
    """The lines of each conflict, from 0, with its markers."""
    spans = (block.span() for block in _BLOCK.finditer(source))
    return [range(source.count(b"\n", 0, start), source.count(b"\n", 0, end)) for start, end in spans]


def has_markers(source: bytes | None) -> bool:
    """In git's usual style too."""
    return source is not None and b"\n>>>>>>> " in source and b"<<<<<<< " in source


def leftover_marker(before: bytes | None, after: bytes | None) -> int:
    """The line of a marker that `after` has and `before` lacks; 0 where there is none. A heading may look like one."""
    old, new = ([*_MARKER.finditer(text or b"")] for text in (before, after))
    if len(new) <= len(old):
        return 0
    first = next((found for found in new if not found[0].startswith(b"=")), new[0])
    return first.string.count(b"\n", 0, first.start()) + 1
