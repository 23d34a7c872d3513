"""Writes a merged function as edits of the tree's. Spacing and comments are merged three ways, like the code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from upfix.code.edits import Edit
from upfix.code.lang.base import TRIPLE_QUOTED
from upfix.code.layout import Layout, indentation_in, width
from upfix.code.renames import Renames, rewrite
from upfix.code.statements import NESTED_FUNCTION
from upfix.code.tokens import BOM, LAYOUT
from upfix.code.unit import Part

_DOCSTRING = re.compile(rb"(?:\s|#[^\n]*+)*+(?:%b)" % TRIPLE_QUOTED.removesuffix(b"|"), re.DOTALL)


class Gaps(NamedTuple):
    """The spacing and comments at one place: in the tree, and upstream before and after. None where it has none."""

    own: bytes | None
    old: bytes | None
    new: bytes | None


@dataclass
class Piece:
    """Some tokens of the merged function: the tree's or, where `is_new`, upstream's."""

    start: int
    end: int
    is_new: bool
    before: Gaps
    after: Gaps
    layout: Layout
    deepening: int = 0
    """The columns by which upstream moves these lines of the tree's in."""
    text: bytes = b""
    """In place of upstream's tokens: the tree's form of a statement that the patch only moves."""
    prefix: bytes = b""
    suffix: bytes = b""


def render(pieces: Sequence[Piece], own: Part, after: Part, renames: Renames) -> Iterator[Edit]:
    """Edits of the tree's file. What the pieces keep of it is not touched, and so neither are the functions in it."""
    body = own.body
    pieces = [
        piece
        for piece in pieces
        if not LAYOUT.issuperset((after if piece.is_new else own).body.texts[piece.start : piece.end])
    ]
    done = len(BOM) * body.source.startswith(BOM)
    pending: list[bytes] = []
    for previous, piece in zip([None, *pieces], pieces, strict=False):
        if previous:
            pending += [previous.suffix, _between(previous, piece), piece.prefix]
        else:
            pending += [
                _file_start(piece, body.gap(body.code[0].start if body.code else 0)).removeprefix(BOM),
                piece.prefix,
            ]
        if piece.is_new:
            pending.append(piece.text or restyled(after, piece.start, piece.end, renames, piece.layout))
            continue
        yield from _edit(own, done, body.starts[piece.start], b"".join(pending))
        for at in range(piece.start + 1, piece.end) if piece.deepening else ():
            yield from _edit(
                own, body.ends[at - 1], body.starts[at], piece.layout.deepen(body.gap(at), piece.deepening)
            )
        done, pending = body.ends[piece.end - 1], []
    last = body.gap(len(body))
    if pieces and pieces[-1].after.old is not None and (pieces[-1].after.own == last or pieces[-1].is_new):
        last = _merged(pieces[-1].after._replace(own=last), pieces[-1])
    elif pieces and pieces[-1].is_new:
        last = _trail(pieces[-1]) + _split(last)[1] if b"\n" in last else last
    yield from _edit(own, done, len(body.source), b"".join([*pending, last]))


def restyled(part: Part, start: int, end: int, renames: Renames, layout: Layout) -> bytes:
    """Some of upstream's tokens, and the functions among them, in the tree's names, indentation and line ends."""
    body, written = part.body, []
    for first, last, phrase in rewrite(body.texts[start:end], renames):
        first, last = start + first, start + last
        if NESTED_FUNCTION.fullmatch(phrase[0]):
            child = part.unit.part_at(part.offset(body.starts[first]))
            text = restyled(child, 0, len(child.body), renames, layout).lstrip()
            text += layout.adapt(child.body.gap(len(child.body)))
        elif phrase == tuple(body.texts[first:last]):
            text = body.source[body.starts[first] : body.ends[last - 1]]
            text = text.replace(b"\r\n", b"\n").replace(b"\n", layout.own.line_end)
        else:
            text = b"".join(phrase)
        written += [layout.adapt(body.gap(first)), text]
    return b"".join(written[1:])


def comments_in(gap: bytes | None) -> bytes:
    return (gap or b"").translate(None, b" \t\r\n\f\\")


def deepening(old: bytes | None, new: bytes | None) -> int:
    old_indent, new_indent = indentation_in(old or b""), indentation_in(new or b"")
    return 0 if old_indent is None or new_indent is None else width(new_indent) - width(old_indent)


def _edit(own: Part, start: int, end: int, text: bytes) -> Iterator[Edit]:
    if own.text[start:end] != text:
        yield own.in_file(Edit(start, end, text))


def _file_start(first: Piece, gap: bytes) -> bytes:
    """A file keeps its own heading, whatever comes to follow it."""
    return _merged(first.before, first) if first.before.own == gap else gap


def _between(previous: Piece, piece: Piece) -> bytes:
    """What follows a piece on its last line, and its docstring, belong to it. The rest of a gap is the next's."""
    lead = _merged(Gaps(*(gap and _split(gap)[1] for gap in piece.before)), piece)
    return _trail(previous) + lead if b"\n" in lead else lead


def _trail(piece: Piece) -> bytes:
    return _merged(Gaps(*(gap and _split(gap)[0] for gap in piece.after)), piece)


def _split(gap: bytes) -> tuple[bytes, bytes]:
    start = docstring.end() if (docstring := _DOCSTRING.match(gap)) else 0
    at = start + len(gap[start:].partition(b"\n")[0].removesuffix(b"\r")) if b"\n" in gap[start:] else 0
    return gap[:at], gap[at:]


def _merged(gaps: Gaps, piece: Piece) -> bytes:
    """The tree's, unless upstream changed it. A comment that only the tree has always stays."""
    own, old, new = gaps
    if own is None:
        return piece.layout.adapt(new or b"")
    if old is not None and new is not None and old != new and comments_in(own) in (comments_in(old), b""):
        is_reformatted = (b"\n" in own) != (b"\n" in old) and comments_in(old) == comments_in(new)
        if not is_reformatted:
            return piece.layout.adapt(new)
    return piece.layout.deepen(own, piece.deepening) if piece.deepening else own
