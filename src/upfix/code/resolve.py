"""Where a file declares a name, and which declaration a use of it means."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from upfix.code.body import Body
from upfix.code.brackets import arguments_at, outside_brackets
from upfix.code.imports import imports_in
from upfix.code.lang.c_declarations import declared_names
from upfix.code.renames import CONNECTORS
from upfix.code.statements import Kind, Statement
from upfix.code.syntax import captured_names
from upfix.code.unit import Part, Unit

CONSTANT_WORDS = frozenset((b"const", b"final", b"constexpr"))


class Declared(StrEnum):
    IMPORT = "import"
    MACRO = "macro"
    FUNCTION = "function"
    CONSTANT = "constant"
    ENUMERATOR = "enum value"
    TYPE = "type"
    FIELD = "field"
    VARIABLE = "variable"


class Declaration(NamedTuple):
    name: bytes
    kind: Declared
    part: Part
    statement: Statement
    """For a function with a body, the statement that stands for it."""
    function: Part | None = None

    @property
    def is_local(self) -> bool:
        """Is it a parameter or a variable of a function, named or not?"""
        heads = self.statement, *self.statement.ancestors()
        in_function = bool(self.part.name) or any(head.kind is Kind.FUNCTION for head in heads)
        return in_function and self.kind in (Declared.VARIABLE, Declared.CONSTANT)

    @property
    def head(self) -> tuple[bytes, ...]:
        """The words that declare it. For a function with a body, those of its signature."""
        return self.function.head.words if self.function and self.function.head else self.statement.words

    @property
    def parameters(self) -> list[list[bytes]] | None:
        return arguments_at(self.head, self.head.index(self.name)) if self.name in self.head else None

    @property
    def extent(self) -> tuple[Statement, Statement]:
        """Its first and last statement."""
        first = self.statement.continues if self.statement.continues and self.kind is Declared.TYPE else self.statement
        return first, self.part.body.last_of(first)

    @property
    def block(self) -> Statement | None:
        """The head under which it can be seen; None if that is all of its function or file."""
        statement, language = self.statement, self.part.unit.language
        if not language.block_scoped or self.kind in (Declared.MACRO, Declared.ENUMERATOR, Declared.IMPORT):
            return None
        is_parameter = self.name not in outside_brackets(statement.words) and self.function is None
        if statement.kind in (Kind.CONDITION, Kind.LOOP) or (statement.kind.is_head and is_parameter):
            return statement
        if statement.words[:1] == (b"var",) and language.visibility == "file":  # JavaScript's is hoisted
            return next((head for head in statement.ancestors() if head.kind is Kind.FUNCTION), None)
        is_group = statement.parent is not None and language.group_words.issuperset(statement.parent.words)
        return statement.parent.parent if statement.parent and is_group else statement.parent


def declarations(unit: Unit, name: bytes) -> list[Declaration]:
    """All but the local variables."""
    holders = [unit.top] if _is_read_from_tokens(unit) else dict.fromkeys(part for part, _ in unit.occurrences(name))
    parts = dict.fromkeys([unit.top, *holders, *(part.parent for part in holders if part.parent)])
    found = (item for part in parts for item in declared_in(part, name)) if name in unit.source else ()
    return [item for item in found if not item.is_local]


@lru_cache(maxsize=1024)
def declared_in(part: Part, name: bytes) -> list[Declaration]:
    """In a function's own statements, or at a file's top level."""
    text = name.decode(errors="replace")
    functions = [child for child in part.children if text in child.name and child.bare_name == name]
    found = [Declaration(name, Declared.FUNCTION, part, f.statement, f) for f in functions if f.statement]
    if name not in part.text:
        return found
    may_import = not (part.name and part.unit.language.block_scoped)
    imports = [item.statement for item in imports_in(part.body) if item.name == name] if may_import else []
    if imports:
        return [Declaration(name, Declared.IMPORT, part, statement) for statement in imports] + found
    return found + [_declaration(name, kind, part, statement) for kind, statement in _declaring(part, name)]


def resolve(part: Part, statement: Statement, name: bytes) -> Declaration | None:
    """What a bare name in a statement means; None where the file does not say."""
    visible = [item for item in declared_in(part, name) if _is_visible(item, statement)]
    if visible:
        earlier = [item for item in visible if item.statement.index <= statement.index]
        return earlier[-1] if earlier else visible[0]
    return resolve(part.parent, part.statement, name) if part.parent and part.statement else None


def bare_names(body: Body, statement: Statement) -> Iterator[bytes]:
    """Those that are no member, label, keyword of an argument or key of a literal."""
    has_keys = body.language.statements_end_at == "line"
    code = (b"," if statement.in_list else b"", *statement.words, b"")
    for before, word, after in zip(code, code[1:], code[2:], strict=False) if statement.kind is not Kind.LABEL else ():
        is_key = has_keys and after in (b"=", b":") and before in (b"(", b",", b"{")
        if body.language.is_name(word) and before not in CONNECTORS and before != b"goto" and not is_key:
            yield word


def _is_visible(item: Declaration, statement: Statement) -> bool:
    language, block = item.part.unit.language, item.block
    if item.kind is Declared.FIELD and not language.implicit_this:
        return False
    heads = [statement, *statement.ancestors()]
    for head in heads if block is item.statement else ():  # what an `if` declares, its `else` sees
        heads += filter(None, [head.continues])
    is_hoisted = not (item.is_local and language.block_scoped) or language.visibility == "file"
    return (block is None or block in heads) and (is_hoisted or item.statement.index <= statement.index)


def _declaration(name: bytes, kind: str, part: Part, statement: Statement) -> Declaration:
    declared, code = Declared[kind.upper()], statement.words
    if declared in (Declared.VARIABLE, Declared.FIELD) and not part.name:
        if b"=" in code and (CONSTANT_WORDS.intersection(code) or name.isupper()):
            declared = Declared.CONSTANT
        elif statement.parent and b"class" in statement.parent.words:
            declared = Declared.FIELD
    return Declaration(name, declared, part, statement)


def _is_read_from_tokens(unit: Unit) -> bool:
    return unit.language.preprocessed and not unit.language.declaration_query


def _declaring(part: Part, name: bytes) -> list[tuple[str, Statement]]:
    unit = part.unit
    if _is_read_from_tokens(unit):
        return _read_from_tokens(part.body, name, in_function=bool(part.name))
    places = _captured(unit).get((part, name), ()) if unit.language.declaration_query else ()
    return [(kind, part.statement_at(start)) for start, kind in places]


@lru_cache(maxsize=1 << 14)
def _read_from_tokens(body: Body, name: bytes, *, in_function: bool) -> list[tuple[str, Statement]]:
    return [
        (kind, statement)
        for statement in body.code
        if name in statement.words
        for declared, kind in declared_names(statement, body.language, in_function=in_function)
        if declared == name
    ]


@lru_cache(maxsize=64)
def _captured(unit: Unit) -> dict[tuple[Part, bytes], list[tuple[int, str]]]:
    found = defaultdict(list)
    for kind, start, end in sorted(captured_names(unit.source, unit.language), key=lambda item: item[1]):
        found[unit.part_at(start), unit.source[start:end]].append((start, kind))
    return dict(found)
