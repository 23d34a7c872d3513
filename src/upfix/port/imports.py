"""Adds the import or `#include` by which upstream's file gets a name that the tree's file has not used before."""

import re

from rapidfuzz.distance import Prefix

from upfix.code.layout import line_end_of
from upfix.code.merge import split_lines
from upfix.port.bindings import Binding, bindings_of
from upfix.scan.signature import Hunk
from upfix.scan.source import Source, source_of

INCLUDE = re.compile(rb'^[ \t]*(#\s*include\s*[<"]([^>"\n]+)[>"])', re.MULTILINE)


def import_line(name: bytes, source: Source) -> bytes:
    """One line that gets the name as `source` does, or nothing."""
    found = (binding for binding in bindings_of(source) if binding.name == name and not binding.conditional)
    return next((_alone(binding, source) for binding in found), b"")


def _alone(binding: Binding, source: Source) -> bytes:
    """The statement, less the other names that it binds."""
    statement, item = binding.statement, binding.item
    if item is None:
        return b"\t" + statement[0].removeprefix(b"import").strip() if source.language.name == "Go" else statement[0]
    braced = binding.listed and not source.language.indented
    head, tail = _around_items(statement)
    return head + (b"{ %b }" % item[0] if braced else item[0]) + tail


def _around_items(statement: re.Match[bytes]) -> tuple[bytes, bytes]:
    start, end = statement.span("items")
    return statement.string[statement.start() : start], statement.string[end : statement.end()]


def with_import(own: Source, line: bytes) -> bytes:
    """The file with an import in its place among the others."""
    if extended := _extend_list(own, line):
        return extended
    lines = split_lines(own.source)
    ends = _import_lines(own, lines)
    if line.startswith(b"\t"):
        listed = {first: end for first, end in ends.items() if lines[first].startswith(b"\t")}
        ends, line = (listed, line) if listed else (ends, b"import " + line.strip())
    if not ends:
        at = own.line(0) - (own.texts[:1] not in ([b"package"], [b"'use strict'"], [b'"use strict"']))
    else:
        closest = max(_kinship(lines[first], line) for first in ends)
        kin = [first for first in ends if _kinship(lines[first], line) == closest]
        earlier = [first for first in kin if lines[first] < line or b"__future__" in lines[first]]
        must_lead = kin[0] == min(ends) and own.language.preprocessed
        at = ends[earlier[-1]] if earlier else kin[0] + must_lead
    return b"".join([*lines[:at], line + line_end_of(own.source), *lines[at:]])


def _import_lines(own: Source, lines: list[bytes]) -> dict[int, int]:
    """For the first line, from 0, of each import that always holds: the line after its last."""
    if not (bindings := bindings_of(own)):
        return {n: n + 1 for n, text in enumerate(lines) if INCLUDE.match(text) and _is_unconditional(lines, n)}
    spans = (binding.statement.span() for binding in bindings if not binding.conditional)
    return {own.source.count(b"\n", 0, start): own.source.count(b"\n", 0, end) + 1 for start, end in spans}


def with_includes(content: bytes, before: Source, after: Source, hunk: Hunk) -> bytes:
    """The file with each header that a hunk starts to include, since nothing tells which names a header provides."""
    lines = after.lines(after.line(hunk.new_start), after.line(hunk.new_end))
    for line, header in INCLUDE.findall(lines) if after.language.preprocessed else ():
        spelled = line[-len(header) - 2 :]
        if spelled not in before.source and spelled not in content:
            content = with_import(source_of(content, after.language), line)
    return content


def without_import(own: Source, binding: Binding) -> bytes:
    """The file without a statement that binds one name, or else without that item of it."""
    statement, item, source = binding.statement, binding.item, own.source
    items = [other.item for other in bindings_of(own) if other.statement is statement and other.item]
    if item is None or len(items) == 1:
        return source[: statement.start()] + source[statement.end() :].partition(b"\n")[2]
    at = items.index(item)
    start, end = (item.start(), items[at + 1].start()) if item is not items[-1] else (items[at - 1].end(), item.end())
    only_a_comma = source[start:end].replace(item[0], b"").strip() == b","
    return source[:start] + source[end:] if only_a_comma else source


def _kinship(one: bytes, other: bytes) -> tuple[bool, int]:
    """Imports are grouped by where they come from: Go's standard packages have no dot."""
    return (b"." in one) == (b"." in other), Prefix.similarity(one, other)


def _extend_list(own: Source, line: bytes) -> bytes | None:
    """The file with one more name in the statement that picks others from the same module."""
    new = next(iter(bindings_of(source_of(line, own.language))), None)
    if not (new and new.item and new.listed):
        return None
    form = _around_items(new.statement)
    kin = [b for b in bindings_of(own) if b.listed and b.name != b"*" and _around_items(b.statement) == form]
    items = [binding.item for binding in kin if binding.item and binding.statement is kin[0].statement]
    source, name = own.source, new.item[0]
    separator = source[items[0].end() : items[1].start()] if len(items) > 1 else b", "
    if not items or separator.strip() != b",":
        return None

    def order(text: bytes) -> tuple[bool, bytes]:
        return not text.isupper(), text

    if later := next((item for item in items if order(item[0]) > order(name)), None):
        return source[: later.start()] + name + separator + source[later.start() :]
    return source[: items[-1].end()] + separator + name + source[items[-1].end() :]


def _is_unconditional(lines: list[bytes], number: int) -> bool:
    head = b"".join(lines[:number])
    directives = re.findall(rb"^\s*#\s*(if|endif)", head, re.MULTILINE)
    guarded = re.search(rb"#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\s*\n", head) is not None
    return directives.count(b"if") - directives.count(b"endif") <= guarded
