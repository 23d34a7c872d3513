"""Where a file defines a name, and as what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from upfix.code.tokens import CLOSERS, LAYOUT, NEWLINE, OPENERS, is_name
from upfix.port.bindings import bindings_of
from upfix.port.renames import CONNECTORS
from upfix.scan.source import Source, Span

_TYPE_WORDS = frozenset(b"class struct union enum interface type typedef".split())
_DEFINING_WORDS = frozenset(b"def fn fun func function sub".split())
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

    def is_top_level(self, source: Source) -> bool:
        return source.source[source.starts[self.start] - 1 : source.starts[self.start]] not in (b" ", b"\t")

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


def shown(name: bytes) -> str:
    return name.decode(errors="replace")


def definitions_of(name: bytes, source: Source) -> list[Definition]:
    """Imports come first. With no grammar, only the name of a function is found, and not its extent."""
    if name not in source.vocabulary:
        return []
    if not source.language.grammar:
        named = (at for at in source.occurrences(name) if at and source.texts[at - 1] in _DEFINING_WORDS)
        return [Definition(Kind.FUNCTION, at - 1, at + 1, at) for at in named]
    imports = [(binding.name, binding.tokens(source)) for binding in bindings_of(source)]
    found = [Definition(Kind.IMPORT, at.start, at.stop, at.start) for bound, at in imports if bound == name]
    others = (index for index in source.occurrences(name) if not any(index in at for _, at in imports))
    return [
        *(definition for definition in found if source.function_at(definition.start) is None),
        *filter(None, (_definition_at(source, index) for index in others)),
    ]


def _definition_at(source: Source, index: int) -> Definition | None:
    texts, function = source.texts, source.function_at(index)
    if function and name_index(source, function) == index:
        return Definition(Kind.FUNCTION, function.start, function.end, index)
    if texts[max(index - 2, 0) : index] == [b"#", b"define"]:
        return Definition(Kind.MACRO, index - 2, _directive_end(source, index), index)
    if function is None:
        return _declaration(source, index)
    if texts[index - 2 : index] in ([b"self", b"."], [b"this", b"."]) and source.language.statements_end_at == "line":
        annotated = texts[index + 1] == b":" and texts[index - 3] in LAYOUT
        if annotated or texts[index + 1] == b"=":
            return Definition(Kind.VARIABLE, index - 2, index + 1, index)
    return None


def name_index(source: Source, function: Span) -> int | None:
    name = re.split(r"::|\.", function.name)[-1].encode()
    return next((at for at in range(function.start, function.end) if source.texts[at] == name), None)


def is_local(name: bytes, source: Source, function: Span) -> bool:
    """Is this a parameter or a local variable of the function?"""
    uses = plain_uses(name, source, function)
    return bool(uses) and not name.isupper() and declares(source, uses[0], function)


def plain_uses(name: bytes, source: Source, function: Span) -> list[int]:
    """Where a function has a name, other than as a member."""
    inside = range(function.start + 1, function.end - 1)
    return [at for at in inside if source.texts[at] == name and not is_member(source, at)]


def declares(source: Source, index: int, function: Span) -> bool:
    texts = source.texts
    previous, following = texts[index - 1], texts[index + 1]
    opener = enclosing_opener(source, index, function.start)
    in_parentheses = opener is not None and texts[opener] == b"("
    if in_parentheses and not {b"{", NEWLINE}.intersection(texts[function.start : opener]):
        by_line = source.language.statements_end_at == "line"
        return previous in (b"(", b",") if by_line else following in (b",", b")", b"[")
    in_call = opener is not None and texts[opener] != b"{" and texts[opener - 1] != b"for"
    if following == b":=" or in_call:
        return following == b":="
    if source.language.indented and following == b"=":
        return True
    after_type = previous in _DECLARING_WORDS or (is_name(previous) and b"\n" not in source.gap(index))
    is_operand = previous in (b"*", b"&", b">") and _after_equals(source, index)
    return (after_type or previous == b",") and following in _AFTER_DECLARED and not is_operand


def is_member(source: Source, index: int) -> bool:
    return index > 0 and source.texts[index - 1] in CONNECTORS


def argument_counts(name: bytes, source: Source) -> set[int]:
    """How many arguments or parameters follow a name, wherever some do."""
    return {count for index in source.occurrences(name) if (count := arguments_at(source, index)) is not None}


def arguments_at(source: Source, index: int) -> int | None:
    if source.texts[index + 1 : index + 2] != [b"("]:
        return None
    inside = list(outer_tokens(source, index + 2))
    return 0 if inside in ([], [b"void"]) else inside[:-1].count(b",") + 1


def block_around(source: Source, index: int) -> list[bytes]:
    """The tokens between the same brackets as this one."""
    opener = enclosing_opener(source, index, 0)
    return [] if opener is None else list(outer_tokens(source, opener + 1))


def outer_tokens(source: Source, start: int) -> Iterator[bytes]:
    """Up to the bracket that closes the group, and without what inner brackets hold."""
    depth = 0
    for index in range(start, len(source)):
        token = source.texts[index]
        if (depth := depth + (token in OPENERS) - (token in CLOSERS)) < 0:
            return
        if depth == 0:
            yield token


def enclosing_opener(source: Source, index: int, floor: int) -> int | None:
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
    start, end = _statement_start(source, index), _statement_end(source, index)
    kind = _declared_kind(source, source.texts[start:index], index, end)
    return Definition(kind, start, end, index) if kind else None


def _declared_kind(source: Source, head: list[bytes], index: int, end: int) -> Kind | None:
    """What the statement around a name, outside any function, makes of it."""
    name, *rest = source.texts[index:end]
    following, last = (rest[0], rest[-1]) if rest else (b"", b"")
    if head[:1] == [b"#"] or b"=" in head or is_member(source, index) or head.count(b"(") > head.count(b")"):
        return None
    if head and head[-1] in _TYPE_WORDS:
        return Kind.TYPE if following in (b"{", b":", b"(") or head[-1] != b"struct" else None
    if following == b"(":
        is_prototype = head and not name.isupper() and last == b";" and b"{" not in rest
        return Kind.FUNCTION if source.language.preprocessed and is_prototype else None
    constant = {b"const", b"final", b"constexpr"}.intersection(head) or (name.isupper() and last == NEWLINE)
    if constant and b"=" in rest and following in (b"=", b"[", b":"):
        return Kind.CONSTANT
    go_field = not head and source.language.name == "Go"
    return Kind.VARIABLE if go_field or following in (b"=", b";", b",", b"[", b":", b"}") else None
