"""Adds the import or `#include` by which upstream's file gets a name that the tree's file has not used before."""

import re

from rapidfuzz.distance import Prefix

from upfix.port.definitions import Kind, definitions_of
from upfix.port.layout import line_end_of
from upfix.port.lines import split_lines
from upfix.scan.signature import Hunk
from upfix.scan.source import Source, source_of

# What security fixes to C use most, from the headers that older code most often lacks.
_STANDARD_HEADERS = {
    b"limits.h": rb"(U?(INT|LONG|LLONG|SHRT|CHAR)|SCHAR|SSIZE)_(MAX|MIN)|CHAR_BIT",
    b"stdint.h": rb"(SIZE|PTRDIFF|U?INT(8|16|32|64|PTR|MAX))_(MAX|MIN)|u?int(8|16|32|64|ptr|max)_t",
    b"stdbool.h": rb"bool|true|false",
    b"assert.h": rb"assert",
    b"errno.h": rb"errno|ERANGE|EINVAL|EOVERFLOW",
    b"ctype.h": rb"is(alnum|alpha|digit|space|xdigit|print|cntrl)|to(lower|upper)",
    b"string.h": rb"mem(chr|cmp|cpy|move|set)|str(n?(cmp|cpy|cat|len)|r?chr|str)",
}
_IMPORT_LINE = re.compile(rb"(#\s*include|import|from)\b|\t(\w+ )?\"|(const|var|let) .*\brequire\(")
_INCLUDE = re.compile(rb'^(#\s*include\s*([<"][^>"]+[>"]))', re.MULTILINE)
_OPEN_ENDED = (b"(", b"\\", b"{", b",")


def standard_header(name: bytes) -> bytes:
    return next((header for header, names in _STANDARD_HEADERS.items() if re.fullmatch(names, name)), b"")


def import_line(name: bytes, source: Source) -> bytes:
    """One line that gets the name as `source` does, or nothing."""
    if source.language.preprocessed:
        header = standard_header(name)
        included = header and re.search(rb"#\s*include\s*<(%b|c%b)>" % (header, header[:-2]), source.source)
        return b"#include <%b>" % included[1] if included else b""
    if source.language.name == "Go":
        pattern = rb'^\t(%b "[^"\n]+"|"([^"\n]+/)?%b(/v\d+)?")\r?$' % ((re.escape(name),) * 2)
        return b"\t" + package[1] if (package := re.search(pattern, source.source, re.MULTILINE)) else b""
    for found in definitions_of(name, source):
        if found.kind is Kind.IMPORT and not source.gap(found.start).endswith((b" ", b"\t")):
            tokens = source.texts[found.start : found.end]
            if tokens[0] != b"from":
                return source.source[source.starts[found.start] : source.ends[found.end - 1]]
            alias = source.texts[found.name_at - 2 : found.name_at] if source.texts[found.name_at - 1] == b"as" else []
            return b"from %b import %b" % (b"".join(tokens[1 : tokens.index(b"import")]), b" ".join([*alias, name]))
    return b""


def with_import(own: Source, line: bytes) -> bytes:
    """The file with an import in its place among the others."""
    if line.startswith(b"from ") and (extended := _extend_from_import(own.source, line)):
        return extended
    lines = split_lines(own.source)
    places = [n for n, text in enumerate(lines) if _IMPORT_LINE.match(text) and _is_unconditional(lines, n, own)]
    if line.startswith(b"\t"):
        block = next((n for n, text in enumerate(lines) if text.startswith(b"import (")), None)
        end = next((n for n, text in enumerate(lines) if text.startswith(b")")), 0)
        places = [n for n in places if block is not None and block < n < end]
        line = line if places else b"import " + line.strip()
    if not places:
        at = own.line(0) - (own.texts[:1] != [b"package"])
    else:
        kin = [n for n in places if _kinship(lines[n], line) == max(_kinship(lines[n], line) for n in places)]
        earlier = [n for n in kin if lines[n] < line and not lines[n].rstrip().endswith(_OPEN_ENDED)]
        first = kin[0] == places[0] and (b"__future__" in lines[kin[0]] or own.language.preprocessed)
        at = earlier[-1] + 1 if earlier else kin[0] + first
    return b"".join([*lines[:at], line + line_end_of(own.source), *lines[at:]])


def with_includes(content: bytes, before: Source, after: Source, hunk: Hunk) -> bytes:
    """The file with each header that a hunk starts to include, since nothing tells which names a header provides."""
    lines = after.lines(after.line(hunk.new_start), after.line(hunk.new_end))
    for line, header in _INCLUDE.findall(lines) if after.language.preprocessed else ():
        if header not in before.source and header not in content:
            content = with_import(source_of(content, after.language), line)
    return content


def without_import(own: Source, line: bytes) -> bytes:
    return b"".join(text for text in split_lines(own.source) if text.rstrip() != line)


def _kinship(one: bytes, other: bytes) -> tuple[bool, int]:
    """Imports are grouped by where they come from: Go's standard packages have no dot."""
    return (b"." in one) == (b"." in other), Prefix.similarity(one, other)


def _extend_from_import(source: bytes, line: bytes) -> bytes | None:
    head, _, name = line.partition(b" import ")
    found = re.search(rb"^%b import (?:\(([\w\s,]+)\)|([\w ,]+)\r?$)" % re.escape(head), source, re.MULTILINE)
    if found is None:
        return None
    group = 1 if found[1] else 2
    items = list(re.compile(rb"\w[\w ]*\w|\w").finditer(source, *found.span(group)))
    separator = source[items[0].end() : items[1].start()] if len(items) > 1 else b", "

    def order(text: bytes) -> tuple[bool, bytes]:
        return not text.isupper(), text

    if later := next((item for item in items if order(item[0]) > order(name)), None):
        return source[: later.start()] + name + separator + source[later.start() :]
    return source[: items[-1].end()] + separator + name + source[items[-1].end() :]


def _is_unconditional(lines: list[bytes], number: int, source: Source) -> bool:
    if not source.language.preprocessed:
        return True
    head = b"".join(lines[:number])
    directives = re.findall(rb"^\s*#\s*(if|endif)", head, re.MULTILINE)
    guarded = re.search(rb"#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\s*\n", head) is not None
    return directives.count(b"if") - directives.count(b"endif") <= guarded
