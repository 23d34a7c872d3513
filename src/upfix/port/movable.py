"""Which of upstream's definitions can be brought into a tree, and what must come with them.

A variable or a field is no use without the code that keeps its value right. So it comes only if upstream does no more
than give it fixed values, and each statement that does so comes with it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from upfix.code.languages import language_of
from upfix.code.tokens import LAYOUT, is_name
from upfix.port.changes import added_names, changed_functions
from upfix.port.definitions import Definition, Kind, definitions_of
from upfix.port.draft import Draft
from upfix.port.pieces import Piece, files_with
from upfix.port.statements import depth, starts_statement, whole_statements
from upfix.port.variables import is_local, is_member, plain_uses
from upfix.scan.source import Source, source_of

_LONGEST_PIECE = 600
"""Tokens. More is a feature, which its own commit should bring."""
_MOST_FILES = 6
_WRITES = frozenset(b"= := : += -= *= /= %= &= |= ^= <<= >>= ++ --".split())
_TAKES_HOLD = frozenset(b"& ++ -- with del".split())


def movable(draft: Draft, name: bytes, pieces: list[Piece]) -> list[Piece]:
    """All that is to be brought for `pieces`; nothing where they cannot be."""
    if len(pieces) > 2 or not all(map(_stands_alone, pieces)):
        return []
    if all(found.kind is not Kind.VARIABLE for piece in pieces for found in piece.definitions):
        return pieces
    archive, patch, home = draft.judge.archive, draft.patch, pieces[0]
    paths = files_with(draft, {name})
    if len(pieces) > 1 or home.path not in paths or len(paths) > _MOST_FILES:
        return []
    declared = replace(home, definitions=[d for d in home.definitions if home.source.function_at(d.name_at) is None])
    is_value = any(_has_content(home.source, found) for found in home.definitions)
    whole = []
    for path in paths:
        source = source_of(archive.file_at(patch.upstream, patch.parents[0], path) or b"", language_of(path))
        piece = declared if path == home.path else Piece(path, source, [])
        if (settings := _settings(name, piece, is_value=is_value)) is None:
            return []
        whole.append(replace(piece, definitions=[*piece.definitions, *settings]))
    return [piece for piece in whole if piece.definitions]


def lacking_locals(draft: Draft, path: str) -> Iterator[tuple[bytes, Piece]]:
    """Upstream's variables that the ported code reads, and that only name a value: set once, and by no call."""
    own, merged, change = draft.original(path), draft.source(path), draft.origins[path]
    before, after = draft.sides(change)
    for name, at in {merged.texts[at]: at for at in added_names(own, merged) if not is_member(merged, at)}.items():
        function = merged.function_at(at) if name in before.vocabulary else None
        if function is None or is_local(name, merged, function):
            continue
        namesakes = [span for span in changed_functions(after, before) if span.name == function.name]
        if len(namesakes) != 1 or not is_local(name, after, namesakes[0]) or definitions_of(name, merged):
            continue
        first, *others = plain_uses(name, after, namesakes[0])
        found = Definition(Kind.VARIABLE, *whole_statements(after, first, first + 1), first)
        tokens = after.texts[found.start : found.end]
        is_plain = after.texts[first + 1] in (b"=", b":=") and {b"(", b",", b"{", b"[", b"++", b"--"}.isdisjoint(tokens)
        changed = any(after.texts[i + 1] in _WRITES or after.texts[i - 1] in _TAKES_HOLD for i in others)
        if is_plain and not changed and _has_own_lines(after, found):
            yield name, Piece(change.path, after, [found])


def _stands_alone(piece: Piece) -> bool:
    """Is it small, on lines of its own, and whole without the code around it?"""
    source = piece.source
    small = sum(found.end - found.start for found in piece.definitions) <= _LONGEST_PIECE
    alone = all(_has_own_lines(source, found) and not _is_tied(source, found) for found in piece.definitions)
    return small and alone and bool(source.language.grammar)


def _is_tied(source: Source, found: Definition) -> bool:
    """An enum value that is only counted may number the rows of a table, and a Go type has its methods apart."""
    if found.kind is Kind.ENUMERATOR:
        return b"=" not in source.texts[found.start : found.end]
    if found.kind is Kind.TYPE and source.language.name == "Go":
        return re.search(rb"(?m)^func \(.*?\b%b\) " % re.escape(source.texts[found.name_at]), source.source) is not None
    tokens = source.texts[found.start : found.end]
    return len(tokens) == 1 or b"iota" in tokens or tokens[0] == b"namespace"


def _has_own_lines(source: Source, found: Definition) -> bool:
    code = [index for index in range(found.start, found.end) if source.texts[index] not in LAYOUT]
    edges = (at for at in (code[0], code[-1] + 1) if 0 < at < len(source) and source.texts[at] not in LAYOUT)
    return all(b"\n" in source.gap(at) for at in edges)


def _has_content(source: Source, found: Definition) -> bool:
    """Is it made from a string, as a pattern, a table or a logger is? A lock or a cache is not."""
    tokens = source.texts[found.name_at : found.end]
    return any(token[:1] in (b'"', b"'", b"`") or token in (b"__name__", b"class") for token in tokens)


def _settings(name: bytes, piece: Piece, *, is_value: bool) -> list[Definition] | None:
    """The statements of a file that set a variable to a fixed value; None if other code may change it."""
    source, settings = piece.source, []
    imports = [found for found in definitions_of(name, source) if found.kind is Kind.IMPORT]
    for at in source.occurrences(name):
        if any(found.start <= at < found.end for found in (*piece.definitions, *imports)):
            continue
        start = at
        while is_member(source, start):
            start -= 2
        previous, following = source.texts[start - 1], b"".join(source.texts[at + 1 : at + 2])
        if following == b"=" and (setting := _setting(source, start, at)):
            settings.append(setting)
        elif following in _WRITES or previous in _TAKES_HOLD or (not is_value and _is_handed_on(previous, following)):
            return None
    return settings


def _is_handed_on(previous: bytes, following: bytes) -> bool:
    """Is a variable between these tokens an argument, or are its parts reached, so that it may change unseen?"""
    return following in (b".", b"->", b"[", b"(") or (previous in (b"(", b",") and following in (b",", b")"))


def _setting(source: Source, start: int, name_at: int) -> Definition | None:
    """An assignment that its function always makes, of a value that depends on no variable."""
    function, end = source.function_at(name_at), whole_statements(source, name_at, name_at + 1)[1]
    if function is None or not starts_statement(source, start):
        return None
    found, value = Definition(Kind.VARIABLE, start, end, name_at), source.texts[name_at + 2 : end]
    names = (token for token, after in zip(value, [*value[1:], b""], strict=True) if after not in (b"(", b"."))
    fixed = all(token.isupper() for token in filter(is_name, names)) and depth(value) == (0, 0)
    always = depth(source.texts[function.start : start]) == (1, 0) and source.texts[start - 1] != b":"
    return found if fixed and always and _has_own_lines(source, found) else None
