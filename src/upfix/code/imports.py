"""A file's imports, as the names that they bind, however they are listed."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from upfix.code.body import Body
from upfix.code.statements import Statement
from upfix.code.unit import Part, Unit

_ITEM = re.compile(rb"#.*|//.*|/\*(?s:.*?)\*/|([\w$*][\w$.*: ]*(?<! ))")


class Import(NamedTuple):
    name: bytes
    """Empty where the import opens a namespace, as `#include` does."""
    module: bytes
    statement: Statement
    match: re.Match[bytes]
    """Of the whole statement, in the text of its body."""
    item: re.Match[bytes] | None
    """Its own part of a statement that may bind several names."""
    conditional: bool

    @property
    def is_picked(self) -> bool:
        """Is it one of the names that a statement picks from its module?"""
        head = self.match.string[self.match.start() : self.item.start()] if self.item else b""
        return head.lstrip().startswith(b"from") or b"{" in head or b"::" in head

    @property
    def is_spelled_in_full(self) -> bool:
        """Is it Python's `import a.b`, whose users spell the module's whole name?"""
        return self.item is not None and "module" not in self.match.re.groupindex and self.item[0] == self.module

    @property
    def module_span(self) -> tuple[int, int]:
        if self.item is None or "module" in self.match.re.groupindex:
            return self.match.span("module")
        return self.item.start(), self.item.start() + len(self.module)


def imports_of(unit: Unit) -> list[Import]:
    return imports_in(unit.top.body)


def modules_of(name: bytes, unit: Unit) -> set[bytes]:
    return {found.module for found in imports_of(unit) if found.name == name}


@lru_cache(maxsize=256)
def imports_in(body: Body) -> list[Import]:
    rules = body.language.imports
    end = header.start() if (header := re.search(rules.header_end, body.source)) else len(body.source)
    found: list[Import] = []
    for form in rules.forms:
        for match in re.compile(rb"(?:^|(?<=\A\xef\xbb\xbf))" + form, re.MULTILINE).finditer(body.source, 0, end):
            start = match.end() - len(match[0].lstrip())
            if start in body.starts[(token := bisect_left(body.starts, start)) : token + 1]:
                found += _bound_by(match, body, body.statement_at(token))
    return sorted(found, key=lambda item: item.match.start())


def is_import(part: Part, statement: Statement) -> bool:
    """Also true of the parts of one that has a block, as a list in braces or Go's group has."""
    start = part.body.starts[statement.start]
    inside = any(found.match.start() <= start < found.match.end() for found in imports_in(part.body))
    return inside or statement.words == (b"import",)


def uses_outside_imports(unit: Unit, name: bytes) -> Iterator[tuple[Part, int]]:
    return ((part, at) for part, at in unit.occurrences(name) if not is_import(part, part.body.statement_at(at)))


def _bound_by(match: re.Match[bytes], body: Body, statement: Statement) -> Iterator[Import]:
    groups, bound_name = match.groupdict(), body.language.imports.bound_name
    module = groups.get("module") or b""
    is_nested = statement.parent is not None and statement.parent.words != (b"import",)
    conditional = is_nested or any(not _is_include_guard(body, arm) for arm in statement.arms)
    if "items" not in groups:
        name = groups.get("alias") or (bound_name(module) if bound_name else b"")
        yield Import(name, module, statement, match, None, conditional)
        return
    for item in _ITEM.finditer(match.string, *match.span("items")):
        if item[1]:
            names = item[1].replace(b":", b" ").split()
            yield Import(names[-1].partition(b".")[0], module or names[0], statement, match, item, conditional)


def _is_include_guard(body: Body, arm: Statement) -> bool:
    return arm.index == 0 and body.statements[1].words[:3] == (b"#", b"define", arm.words[-1])
