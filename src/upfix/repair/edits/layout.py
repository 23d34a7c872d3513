"""Adding, moving and removing statements so that the result looks as its author would have typed it."""

import re

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.lang.c import standard_header
from upfix.code.tokens import BOM
from upfix.repair.place import BLOCKS, Place, code_children, text

_INCLUDE = re.compile(rb"(?m)(?:^#[ \t]*include\b.*\n)+")
_DEFINES_NULL = re.compile(rb"<(stddef|stdio|stdlib|string)\.h>")


def unindented(place: Place, node: Node) -> bytes:
    """Its text as if it stood at the margin, with plain line ends: the form in which code is passed around here."""
    return text(node).replace(place.eol + place.indent(node), b"\n").replace(b"\r\n", b"\n")


def indented(place: Place, code: bytes, like: Node) -> bytes:
    return code.replace(b"\n", place.eol + place.indent(like))


def conditional(place: Place, condition: bytes, body: bytes) -> bytes:
    """An `if` statement."""
    return (b"if %b" if place.python else b"if (%b)") % condition + suite(place, body)


def suite(place: Place, body: bytes) -> bytes:
    """What follows the head of an `if` or an `else`."""
    if body.startswith(b"{"):
        return b" " + body
    lines = (b"\n" + body).replace(b"\n", b"\n" + place.step)
    if place.python:
        return b":" + lines
    return b" {%b\n}" % lines if b"\n" in body else lines


def rewrite(place: Place, statement: Node, code: bytes) -> Edit | None:
    """Replace a statement with one or more. None where they cannot stand there."""
    if place.python and not place.starts_line(statement):
        return None
    if statement.parent and statement.parent.type not in BLOCKS:
        code = b"{%b\n}" % (b"\n" + code).replace(b"\n", b"\n" + place.step)
    return Edit(statement.start_byte, statement.end_byte, indented(place, code, statement))


def beside(place: Place, statement: Node, code: bytes, *, after: bool = False) -> Edit | None:
    """Insert `code` before or after a statement."""
    if (
        not statement.parent
        or statement.parent.type not in BLOCKS
        or (place.python and not place.starts_line(statement))
    ):
        pair = unindented(place, statement), code
        return rewrite(place, statement, b"\n".join(pair if after else pair[::-1]))
    if not after:
        return Edit(statement.start_byte, statement.start_byte, indented(place, code + b"\n", statement))
    comment = statement.next_sibling
    trails = comment and comment.type == "comment" and comment.start_point.row == statement.end_point.row
    end = comment.start_byte + len(text(comment).rstrip(b"\r")) if comment and trails else statement.end_byte
    return Edit(end, end, indented(place, b"\n" + code, statement))


def removal(place: Place, statement: Node) -> Edit:
    start, end, parent = statement.start_byte, statement.end_byte, statement.parent
    if not parent or parent.type not in BLOCKS or (place.python and len(code_children(parent)) == 1):
        return Edit(start, end, b"pass" if place.python else b"{}")
    if place.starts_line(statement) and (rest := re.compile(rb"[ \t]*\r?\n").match(place.source, end)):
        return Edit(start - len(place.indent(statement)), rest.end(), b"")
    return Edit(start, end, b"")


def includes(place: Place, code: bytes) -> list[Edit]:
    """The `#include` lines that new C code needs and the file lacks."""
    new = set() if place.python else set(re.findall(rb"\w+", code)) - place.words
    needed = {standard_header(b"", name) for name in new}
    if b"NULL" in new and not _DEFINES_NULL.search(place.source):
        needed.add(b"stddef.h")
    first = _INCLUDE.search(place.source, 0, place.node.start_byte)
    at = first.end() if first else len(BOM) * place.source.startswith(BOM)
    lacking = sorted(name for name in needed if name not in place.source)
    return [Edit(at, at, b"#include <%b>%b" % (name, place.eol)) for name in lacking]
