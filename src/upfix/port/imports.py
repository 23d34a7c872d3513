"""Adds the import or `#include` by which upstream's file gets a name that the tree's file has not used before."""

import re

from upfix.port.definitions import Kind, definitions_of
from upfix.port.draft import Draft
from upfix.port.layout import line_end_of
from upfix.port.lines import split_lines
from upfix.scan.source import Source

# What security fixes to C use most, from the headers that older code most often lacks.
_STANDARD_HEADERS = {
    b"limits.h": rb"(U?(INT|LONG|LLONG|SHRT|CHAR)|SCHAR|SSIZE)_(MAX|MIN)|CHAR_BIT",
    b"stdint.h": rb"(SIZE|PTRDIFF|U?INT(8|16|32|64|PTR|MAX))_(MAX|MIN)|u?int(8|16|32|64|ptr|max)_t",
    b"assert.h": rb"assert",
    b"errno.h": rb"errno|ERANGE|EINVAL|EOVERFLOW",
    b"ctype.h": rb"is(alnum|alpha|digit|space|xdigit|print|cntrl)|to(lower|upper)",
    b"string.h": rb"mem(chr|cmp|cpy|move|set)|str(n?(cmp|cpy|cat|len)|r?chr|str)",
}
_IMPORT_LINE = re.compile(rb"(#\s*include|import|from)\b|\t(\w+ )?\"")


def standard_header(name: bytes) -> bytes:
    return next((header for header, names in _STANDARD_HEADERS.items() if re.fullmatch(names, name)), b"")


def bring_import(draft: Draft, path: str, name: bytes, upstream: Source) -> str:
    """Returns the line that was added, if one was needed."""
    own = draft.source(path)
    line = _import_line(name, upstream)
    if not line or definitions_of(name, own) or _import_line(name, own):
        return ""
    lines, theirs = split_lines(own.source), [text.strip() for text in split_lines(upstream.source)]
    places = [n for n, text in enumerate(lines) if _IMPORT_LINE.match(text) and _unconditional(lines, n, own)]
    places = [n for n in places if lines[n].startswith(b"\t") == line.startswith(b"\t")] or places[:0]
    if not places:
        return ""
    earlier = set(theirs[: theirs.index(line.strip())]) if line.strip() in theirs else set(theirs)
    whole = [
        n for n in places if lines[n].strip() in earlier and not lines[n].rstrip().endswith((b"(", b"\\", b"{", b","))
    ]
    if whole:
        at = whole[-1] + 1
    else:
        at = places[0] + (b"__future__" in lines[places[0]] or own.language.preprocessed)
    lines.insert(at, line + line_end_of(own.source))
    draft.contents[path] = b"".join(lines)
    return line.strip().decode(errors="replace")


def _import_line(name: bytes, source: Source) -> bytes:
    """One line that gets the name as `source` does."""
    if source.language.preprocessed:
        header = standard_header(name)
        included = header and re.search(rb"#\s*include\s*<(%b|c%b)>" % (header, header[:-2]), source.source)
        return b"#include <%b>" % included[1] if included else b""
    if source.language.name == "Go":
        package = re.search(
            rb'^\t(%b "[^"\n]+"|"([^"\n]+/)?%b(/v\d+)?")\r?$' % ((re.escape(name),) * 2), source.source, re.MULTILINE
        )
        return b"\t" + package[1] if package else b""
    for found in definitions_of(name, source):
        if found.kind is Kind.IMPORT and not source.gap(found.start).endswith((b" ", b"\t")):
            tokens = source.texts[found.start : found.end]
            if tokens[0] != b"from":
                return source.source[source.starts[found.start] : source.ends[found.end - 1]]
            alias = source.texts[found.name_at - 2 : found.name_at] if source.texts[found.name_at - 1] == b"as" else []
            return b"from %b import %b" % (b"".join(tokens[1 : tokens.index(b"import")]), b" ".join([*alias, name]))
    return b""


def _unconditional(lines: list[bytes], number: int, source: Source) -> bool:
    if not source.language.preprocessed:
        return True
    directives = re.findall(rb"^\s*#\s*(if|endif)", b"".join(lines[:number]), re.MULTILINE)
    guarded = re.search(rb"#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\s*\n", b"".join(lines[:number])) is not None
    return directives.count(b"if") - directives.count(b"endif") <= guarded
