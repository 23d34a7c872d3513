"""Where a file defines a name, and as what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from upfix.code.tokens import CLOSERS, LAYOUT, NEWLINE, OPENERS, is_name
from upfix.port.renames import CONNECTORS
from upfix.scan.source import Source, Span

_TYPE_WORDS = frozenset(b"class struct union enum interface type typedef".split())
_DECLARING_WORDS = frozenset(
    b"""bool boolean byte char const double float int let long short signed unsigned var auto final
    * & > ] for as""".split()
)
_AFTER_DECLARED = frozenset(b"= ; , ) [ := : in of {".split())
_COMMENT_LINE = re.compile(rb"\s*(/[/*]|\*|#(?![a-z])).*", re.DOTALL)


class Kind(StrEnum):
    IMPORT = "import"
    MACRO = "macro"
    FUNCTION = "function"
    CONSTANT = "constant"
    TYPE = "type"
    VARIABLE = "field or variable"


@dataclass(frozen=True, slots=True)
class Definition:
    kind: Kind
    start: int
    end: int
    """Tokens."""
    name_at: int

    def lines(self, source: Source) -> tuple[int, int]:
        """With the comment above it."""
        last = next(index for index in range(self.end - 1, -1, -1) if source.texts[index] not in LAYOUT)
        first, floor = source.line(self.start), source.line(self.start - 1) if self.start else 1
        while (
            first - 1 > floor
            and self.kind is not Kind.IMPORT
            and _COMMENT_LINE.match(source.lines(first - 1, first - 1))
        ):
            first -= 1
        return first, source.line(last)


def definitions_of(name: bytes, source: Source) -> list[Definition]:
    found = []
    for index in source.occurrences(name):
        function = source.function_at(index)
        if function and re.split(r"::|\.", function.name)[-1].encode() == name:
            if name not in source.texts[function.start : index]:
                found.append(Definition(Kind.FUNCTION, function.start, function.end, index))
        elif source.texts[max(index - 2, 0) : index] == [b"#", b"define"]:
            found.append(Definition(Kind.MACRO, index - 2, _directive_end(source, index), index))
        elif function is None and (declaration := _declaration(source, index)):
            found.append(declaration)
        elif source.texts[index - 2 : index] == [b"self", b"."] and source.texts[index + 1] in (b"=", b":"):
            found.append(Definition(Kind.VARIABLE, index - 2, index + 1, index))
    return found


def is_local(name: bytes, source: Source, function: Span) -> bool:
    """Is this a parameter or a local variable of the function?"""
    texts = source.texts
    index = next(
        (i for i in range(function.start + 1, function.end - 1) if texts[i] == name and not is_member(source, i)), 0
    )
    if not index or name.isupper():
        return False
    previous, following = texts[index - 1], texts[index + 1]
    opener = _enclosing_opener(source, index, function.start)
    if (
        opener is not None
        and texts[opener] == b"("
        and not {b"{", NEWLINE}.intersection(texts[function.start : opener])
    ):
        return (
            previous in (b"(", b",") if source.language.statements_end_at == "line" else following in (b",", b")", b"[")
        )
    in_call = opener is not None and texts[opener] != b"{" and texts[opener - 1] != b"for"
    if following == b":=" or in_call:
        return following == b":="
    if source.language.indented and following == b"=":
        return True
    declared = (
        previous in _DECLARING_WORDS or previous == b"," or (is_name(previous) and b"\n" not in source.gap(index))
    )
    return (
        declared
        and following in _AFTER_DECLARED
        and not (previous in (b"*", b"&", b">") and _after_equals(source, index))
    )


def is_member(source: Source, index: int) -> bool:
    return index > 0 and source.texts[index - 1] in CONNECTORS


def argument_counts(name: bytes, source: Source) -> set[int]:
    """How many arguments or parameters follow a name, wherever some do."""
    counts = set()
    for index in source.occurrences(name):
        if source.texts[index + 1 : index + 2] == [b"("]:
            inside = list(_outer_tokens(source, index + 2))
            counts.add(0 if inside in ([], [b"void"]) else inside[:-1].count(b",") + 1)
    return counts


def _outer_tokens(source: Source, start: int) -> Iterator[bytes]:
    """Up to the bracket that closes the group, and without what inner brackets hold."""
    depth = 0
    for index in range(start, len(source)):
        token = source.texts[index]
        if (depth := depth + (token in OPENERS) - (token in CLOSERS)) < 0:
            return
        if depth == 0:
            yield token


def _enclosing_opener(source: Source, index: int, floor: int) -> int | None:
    depth = 0
    for at in range(index - 1, floor - 1, -1):
        if (depth := depth + (source.texts[at] in CLOSERS) - (source.texts[at] in OPENERS)) < 0:
            return at
    return None


def _after_equals(source: Source, index: int) -> bool:
    start = _statement_start(source, index)
    return not {b"=", b"return", b"+=", b"-=", b"|="}.isdisjoint(source.texts[start:index])


def _directive_end(source: Source, index: int) -> int:
    while index + 1 < len(source) and not re.search(rb"(?<![\\\r])\r?\n", source.gap(index + 1)):
        index += 1
    return index + 1


def _statement_start(source: Source, index: int) -> int:
    by_line = source.language.statements_end_at == "line" and not source.language.indented
    while index and source.texts[index - 1] not in (b";", b"{", b"}", *LAYOUT):
        if b"\n" in source.gap(index):
            line = source.line(index - 1)
            if by_line or source.lines(line, line).lstrip().startswith(b"#") or source.texts[index - 1] == b":":
                break
        index -= 1
    return index


def _statement_end(source: Source, index: int) -> int:
    by_line = source.language.statements_end_at == "line" and not source.language.indented
    depth = 0
    for at in range(index, len(source)):
        token = source.texts[at]
        depth += (token in OPENERS) - (token in CLOSERS)
        if token == NEWLINE or (depth <= 0 and (token == b";" or (by_line and b"\n" in source.gap(at + 1)))):
            return at + 1
    return len(source)


def _declaration(source: Source, index: int) -> Definition | None:
    """What the statement around a name, outside any function, makes of it."""
    texts = source.texts
    start, end = _statement_start(source, index), _statement_end(source, index)
    head, following = texts[start:index], texts[index + 1] if index + 1 < len(texts) else b""
    if head[:1] in ([b"import"], [b"from"]) or b"require" in texts[index + 1 : index + 3]:
        bound = b"import" in head and following not in (b".", b"as") if head[0:1] == [b"from"] else following != b"as"
        is_qualifier = following == b"." and not source.language.indented
        return Definition(Kind.IMPORT, start, end, index) if bound and not is_qualifier else None
    if head[:1] == [b"#"] or b"=" in head or is_member(source, index) or head.count(b"(") > head.count(b")"):
        return None
    if head[-1:] and head[-1] in _TYPE_WORDS:
        return (
            Definition(Kind.TYPE, start, end, index)
            if following in (b"{", b":", b"(") or head[-1] != b"struct"
            else None
        )
    if following == b"(":
        is_prototype = (
            source.language.preprocessed
            and head
            and not texts[index].isupper()
            and texts[end - 1] == b";"
            and b"{" not in texts[index:end]
        )
        return Definition(Kind.FUNCTION, start, end, index) if is_prototype else None
    statement = texts[start:end]
    constant = (
        b"const" in head
        or b"final" in head
        or b"constexpr" in head
        or (texts[index].isupper() and statement[-1] == NEWLINE)
    )
    if constant and b"=" in statement and following in (b"=", b"[", b":"):
        return Definition(Kind.CONSTANT, start, end, index)
    go_field = not head and source.language.name == "Go"
    return (
        Definition(Kind.VARIABLE, start, end, index)
        if go_field or following in (b"=", b";", b",", b"[", b":", b"}")
        else None
    )
