"""Which of upstream's declarations can be brought into a tree, and what must come with them.

A variable or a field is no use without the code that keeps its value right. So it comes only if upstream does no more
than give it fixed values, and each statement that does so comes with it.
"""

from dataclasses import replace

from upfix.code.flow import variables, written
from upfix.code.imports import is_import
from upfix.code.languages import language_of
from upfix.code.resolve import Declaration, Declared, declarations
from upfix.code.statements import Kind
from upfix.code.tokens import LAYOUT
from upfix.code.unit import Part, Unit, unit_of
from upfix.port.chains.state import holds_state, is_written, may_change, path_start
from upfix.port.draft import Draft
from upfix.port.needs.pieces import Piece, files_with

_LONGEST_PIECE = 600
"""Tokens. More is a feature, which its own commit should bring."""
_MOST_FILES = 6
"""A variable that more files use is part of a feature too."""


def movable(draft: Draft, pieces: list[Piece]) -> list[Piece]:
    """All that is to be brought for `pieces`, a definition and at most its prototype; nothing if it cannot be."""
    if len(pieces) > 2 or not all(map(_stands_alone, pieces)):
        return []
    if not any(holds_state(item) for piece in pieces for item in piece.declarations):
        return pieces
    archive, patch, home = draft.judge.archive, draft.patch, pieces[0]
    paths = files_with(draft, {home.declarations[0].name})
    if len(pieces) > 1 or home.path not in paths or len(paths) > _MOST_FILES:
        return []
    declared = replace(home, declarations=[item for item in home.declarations if not item.part.name])
    whole = []
    for path in paths:
        if (content := archive.file_at(patch.upstream, patch.parents[0], path)) is None:
            return []
        piece = declared if path == home.path else Piece(path, unit_of(content, language_of(path)), [])
        if (settings := _settings(home.declarations[0], piece)) is None:
            return []
        whole.append(replace(piece, declarations=[*piece.declarations, *settings]))
    return [piece for piece in whole if piece.declarations]


def whole_enum(piece: Piece, own: Unit) -> Piece | None:
    """The enum around a value, for a file that has none of its values."""
    item = piece.declarations[0]
    head = item.statement.parent
    if item.kind is not Declared.ENUMERATOR or head is None:
        return None
    values = (found.words[0] for found in item.part.body.code if found.parent is head and found.in_list)
    if any(declarations(own, name) for name in values):
        return None
    enum = replace(piece, declarations=[item._replace(kind=Declared.TYPE, statement=head)])
    return enum if _stands_alone(enum) else None


def only_names_a_value(variable: Declaration) -> bool:
    """Is a local variable set once, where it is declared, and by no call?"""
    code, language = variable.statement.words, variable.part.unit.language
    setters = [found for found in variable.part.body.code if (variable.name,) in written(found.words, language)]
    is_plain = variable.statement.kind is Kind.SIMPLE and {b"(", b",", b"{", b"[", b"++", b"--"}.isdisjoint(code)
    return is_plain and setters == [variable.statement] and _has_own_lines(variable)


def _stands_alone(piece: Piece) -> bool:
    """Is it small, on lines of its own, and whole without the code around it?"""
    size = sum(len(i.function.body) if i.function else i.extent[1].end - i.extent[0].start for i in piece.declarations)
    return size <= _LONGEST_PIECE and all(_has_own_lines(item) and not _is_tied(item) for item in piece.declarations)


def _is_tied(item: Declaration) -> bool:
    """An enum value that is only counted may number the rows of a table, and a type may have its methods apart."""
    code = item.statement.words
    if item.kind is Declared.ENUMERATOR:
        return b"=" not in code
    if item.kind is Declared.TYPE and item.part.unit.language.bare_conditions:
        heads = (part.head.words for part in item.part.unit.parts if part.head and item.name in part.text)
        return any(head[1] == b"(" and item.name in head[: head.index(b")")] for head in heads)
    return b"iota" in code or code[0] == b"namespace"


def _has_own_lines(item: Declaration) -> bool:
    body, (first, last) = item.part.body, item.extent
    edges = (at for at in (first.start, last.end) if 0 < at < len(body) and body.texts[at] not in LAYOUT)
    return all(b"\n" in body.gap(at) for at in edges)


def _settings(variable: Declaration, piece: Piece) -> list[Declaration] | None:
    """The statements of a file that set a variable to a fixed value; None if other code may change it."""
    # One that is made from a string, as a pattern, a table or a logger is, does not change by being used. A cache does.
    words = variable.statement.words
    is_object = variable.kind is Declared.CONSTANT or not {b"{", b"[", b"dict"}.isdisjoint(words) or words[-1] == b"="
    is_value = any(word[:1] in b"\"'`" or word in (b"__name__", b"class") for word in words)
    declaring, settings = {item.statement for item in piece.declarations}, []
    for part, at in piece.unit.occurrences(variable.name):
        statement, texts = part.body.statement_at(at), part.body.texts
        if statement in declaring or is_import(part, statement):
            continue
        start = path_start(part, at)
        previous, following = texts[start - 1], b"".join(texts[at + 1 : at + 2])
        setting = variable._replace(part=part, statement=statement)
        is_changed = is_written(previous, following) or (not is_value and _is_handed_on(previous, following))
        if following == b"=" and start == statement.start and _always_sets_fixed_value(part, setting):
            settings.append(setting)
        elif is_changed or (is_object and may_change(part, at)):
            return None
    return settings


def _is_handed_on(previous: bytes, following: bytes) -> bool:
    """Is a variable between these tokens an argument, or are its parts reached, so that it may change unseen?"""
    return following in (b".", b"->", b"[", b"(") or (previous in (b"(", b",") and following in (b",", b")"))


def _always_sets_fixed_value(part: Part, setting: Declaration) -> bool:
    statement = setting.statement
    value = statement.words[statement.words.index(b"=") + 1 :]
    is_fixed = statement.kind is Kind.SIMPLE and not variables(value, part.unit.language)
    after_label = any(other.kind is Kind.LABEL for other in part.body.statements[: statement.index])
    is_conditional = any(head is not part.head for head in statement.governors())
    return bool(part.name) and is_fixed and not (is_conditional or after_label) and _has_own_lines(setting)
