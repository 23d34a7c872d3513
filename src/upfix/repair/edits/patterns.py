"""A regular expression that matches a little too much, or too little."""

import re
from collections.abc import Iterator

from upfix.code.edits import Edit
from upfix.repair.nodes import text
from upfix.repair.place import Place
from upfix.repair.variant import Mutation

_LOOKS_LIKE_ONE = re.compile(rb"\\[dswb.]|\[[^\]]+\][*+?{]|\(\?|\.[*+]")
_PIECE = re.compile(rb"\[\^?(?:\\.|[^\]\\])+\]|\\.|\{\d*,?\d*\}|\(\?[:=!<P]?|.", re.DOTALL)
_REPEATS = {b"*": (b"+", b"?", b"*?"), b"+": (b"*", b"+?"), b"?": (b"*", b"")}
_CHARACTERS_TRIED = 10
_LONGEST_BYTES = 300


def wrong_patterns(place: Place) -> Iterator[Mutation]:
    for node in place.nodes("string_content") if place.python else ():
        pattern, start = text(node), node.start_byte
        if len(pattern) > _LONGEST_BYTES or not _LOOKS_LIKE_ONE.search(pattern):
            continue
        yield place.mutation(3.4, "pattern", node, Edit(node.end_byte, node.end_byte, b"$"))
        yield place.mutation(3.8, "pattern", node, Edit(start, start, b"^"))
        pieces = list(_PIECE.finditer(pattern))
        for piece, following in zip(pieces, [*(piece[0] for piece in pieces[1:]), b""], strict=True):
            for new, cost in _alternatives(place, piece[0], following).items():
                yield place.mutation(cost, "pattern", node, Edit(start + piece.start(), start + piece.end(), new))


def _alternatives(place: Place, piece: bytes, following: bytes) -> dict[bytes, float]:
    found = dict.fromkeys(_REPEATS.get(piece, ()), 3.0)
    if piece in (b"^", b"$"):
        found[b""] = 3.6
    is_class = piece.startswith(b"[") and len(piece) > 2
    if (is_class or piece in (rb"\d", rb"\w", rb"\s", b")")) and following[:1] not in (*_REPEATS, b"{"):
        found |= {piece + repeat: 3.8 for repeat in _REPEATS}
    if is_class or piece in (rb"\d", rb"\w"):
        opening = 1 + piece.startswith(b"[^")
        head, rest = (piece[:opening], piece[opening:]) if is_class else (b"[", piece + b"]")
        for rank, character in enumerate(_characters(place)):
            if character[-1:] not in rest[:-1] or character == rb"\-":
                has_dash = rest.startswith(b"-")  # a dash stands for itself only at an end
                found[head + rest[:has_dash] + character + rest[has_dash:]] = 3.6 + rank / 10
    return found


def _characters(place: Place) -> list[bytes]:
    """The punctuation in the strings of the failing tests, as it is written in a class."""
    strings = b"".join(re.findall(rb"""["']([^"'\n]+)["']""", place.symptoms.tests))
    marks = list(dict.fromkeys(re.findall(rb"[^\w\\\x80-\xff]", strings)))[:_CHARACTERS_TRIED]
    return [b"\\" + mark if mark in b"[]^-" else mark for mark in marks]
