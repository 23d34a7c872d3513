"""Where a file defines a name, and as what."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from upfix.code.languages import CPP, C
from upfix.code.tokens import DEDENT, INDENT, LAYOUT, NEWLINE
from upfix.port.bindings import bindings_of
from upfix.port.brackets import enclosing_opener, group_end
from upfix.port.statements import declaration_end, declaration_start, directive_end
from upfix.port.variables import is_member
from upfix.scan.source import Source, Span

_TYPE_WORDS = frozenset(b"class struct union enum interface type typedef".split())
_DEFINING_WORDS = frozenset(b"def fn fun func function sub".split())
_COMMENT_LINE = re.compile(rb"\s*(/[/*]|\*|#(?![a-z])).*", re.DOTALL)


class Kind(StrEnum):
    IMPORT = "import"
    MACRO = "macro"
    FUNCTION = "function"
    CONSTANT = "constant"
    ENUMERATOR = "enum value"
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
        return Definition(Kind.MACRO, index - 2, directive_end(source, index), index)
    if function is None:
        return _declaration(source, index)
    if texts[index - 2 : index] in ([b"self", b"."], [b"this", b"."]) and source.language.statements_end_at == "line":
        annotated = texts[index + 1] == b":" and texts[index - 3] in LAYOUT
        if annotated or texts[index + 1] == b"=":
            return Definition(Kind.VARIABLE, index - 2, declaration_end(source, index), index)
    return None


def name_index(source: Source, function: Span) -> int | None:
    name = re.split(r"::|\.", function.name)[-1].encode()
    return next((at for at in range(function.start, function.end) if source.texts[at] == name), None)


def _declaration(source: Source, index: int) -> Definition | None:
    texts, start, end = source.texts, declaration_start(source, index), declaration_end(source, index)
    if source.language.preprocessed and (enumerator := _enumerator(source, index)):
        return enumerator
    if source.language.preprocessed and start and texts[start - 1] == b"}" and b"\n" not in source.gap(start):
        start = declaration_start(source, enclosing_opener(source, start - 1, 0) or start)
    if texts[start] == b"typedef" and texts[index + 1 : end] == [b";"]:
        return Definition(Kind.TYPE, start, end, index)
    if (kind := _declared_kind(source, texts[start:index], index, end)) is None:
        return None
    return Definition(kind, start, _type_end(source, index, end) if kind is Kind.TYPE else end, index)


def _enumerator(source: Source, index: int) -> Definition | None:
    texts = source.texts
    if not 0 < index < len(source) - 1 or texts[index - 1] not in (b"{", b","):
        return None
    opener = enclosing_opener(source, index, 0)
    if opener is None or b"enum" not in texts[declaration_start(source, opener) : opener]:
        return None
    end = next((at for at in range(index, len(source)) if texts[at] in (b",", b"}")), index)
    return Definition(Kind.ENUMERATOR, index, end + (texts[end] == b","), index)


def _type_end(source: Source, index: int, end: int) -> int:
    """With its body, which in most languages no semicolon follows."""
    if source.language.indented and source.texts[end : end + 1] == [INDENT]:
        levels = accumulate((token == INDENT) - (token == DEDENT) for token in source.texts[end:])
        return end + list(levels).index(0) + 1
    if b"{" not in source.texts[index:end] or source.language in (C, CPP):
        return end
    return min(group_end(source, source.texts.index(b"{", index) + 1) + 1, end)


def _declared_kind(source: Source, head: list[bytes], index: int, end: int) -> Kind | None:
    """What the statement around a name, outside any function, makes of it."""
    name, *rest = source.texts[index:end]
    following, last = (rest[0], rest[-1]) if rest else (b"", b"")
    if head[:1] == [b"#"] or b"=" in head or is_member(source, index) or head.count(b"(") > head.count(b")"):
        return None
    if head == [b"namespace"] or (head and head[-1] in _TYPE_WORDS):
        return Kind.TYPE if following in (b"{", b":", b"(") or head[-1] != b"struct" else None
    if following == b"(":
        is_prototype = head and not name.isupper() and last == b";" and b"{" not in rest
        return Kind.FUNCTION if source.language.preprocessed and is_prototype else None
    constant = {b"const", b"final", b"constexpr"}.intersection(head) or (name.isupper() and last == NEWLINE)
    if constant and b"=" in rest and following in (b"=", b"[", b":"):
        return Kind.CONSTANT
    go_field = not head and source.language.name == "Go"
    return Kind.VARIABLE if go_field or following in (b"=", b";", b",", b"[", b":", b"}") else None
