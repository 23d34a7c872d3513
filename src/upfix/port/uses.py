"""How ported code uses a name, and whether a file of the tree can answer that use: a namesake is not enough."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from upfix.code.languages import C, language_of
from upfix.code.paths import is_ancillary
from upfix.code.tokens import is_name
from upfix.port.bindings import bindings_of, modules_of
from upfix.port.brackets import arguments_at, block_around, outer_tokens
from upfix.port.changes import added_names
from upfix.port.definitions import Definition, Kind, definitions_of
from upfix.port.draft import Draft
from upfix.port.imports import INCLUDE
from upfix.port.variables import is_local, is_member
from upfix.scan.source import Source, Span, source_of

_COMPILED_ALONE = (".c", ".cc", ".cpp", ".cxx")


@dataclass(frozen=True, slots=True)
class Use:
    path: str
    name: bytes
    member: bool = False
    called: bool = False
    arguments: int | None = None
    """Only where the language has no overloads or defaults."""
    fellows: frozenset[bytes] = frozenset()
    """Of a field in C or Go: others that the tree's code takes from the same object, which tell its struct."""

    def definitions_in(self, source: Source) -> list[Definition]:
        """Those that this use could mean, other than imports. A plain call in C never means a field."""
        found = [definition for definition in definitions_of(self.name, source) if definition.kind is not Kind.IMPORT]
        if self.member or language_of(self.path) is not C or not self.called:
            return found
        return [d for d in found if d.kind is not Kind.VARIABLE or d.is_top_level(source)]


def novel_uses(path: str, old: Source, new: Source) -> Iterator[Use]:
    """Of each name that an edit uses in a way in which the file did not, and that is no local variable or label."""
    modules = [range(*binding.module_span) for binding in bindings_of(new)]
    in_code = (index for index in added_names(old, new) if not any(new.starts[index] in span for span in modules))
    added = {(new.texts[index], _role(new, index)): index for index in in_code}
    for (name, role), index in added.items():
        if any(_role(old, at) == role for at in old.occurrences(name)):
            continue
        function, member, called = new.function_at(index), is_member(new, index), _is_called(new, index)
        if function and not member and _is_own_name(name, new, function):
            continue
        arguments = arguments_at(new, index) if counts_arguments(new) and not member else None
        is_field = counts_arguments(new) and member and not called and not modules_of(new.texts[index - 2], new)
        fellows = _fellows(new, index, function) & old.vocabulary if function and is_field else set()
        yield Use(path, name, member, called, arguments, frozenset(fellows))


def counts_arguments(source: Source) -> bool:
    return source.language is C or source.language.name == "Go"


def answers(use: Use, source: Source) -> bool:
    """Does a file define the name for this use, or use it in just this way?"""
    name = use.name
    if use.fellows:
        fields = (found for found in definitions_of(name, source) if found.kind is Kind.VARIABLE)
        return any(use.fellows.intersection(block_around(source, field.name_at)) for field in fields)
    if use.arguments is not None:
        alike = any(arguments_at(source, at) == use.arguments for at in source.occurrences(name))
        return alike or any(use.arguments in counts for counts in accepted_arguments(name, source))
    if use.called:
        return any(_is_called(source, at) for at in source.occurrences(name)) or bool(definitions_of(name, source))
    return any(use.member or not is_member(source, at) for at in source.occurrences(name))


def accepted_arguments(name: bytes, source: Source) -> Iterator[range]:
    """How many each of a C file's definitions of a function or a macro takes."""
    for found in definitions_of(name, source) if source.language is C else ():
        count, parameters = arguments_at(source, found.name_at), b"".join(outer_tokens(source, found.name_at + 2))
        is_alias = found.kind is Kind.MACRO and (count is None or source.gap(found.name_at + 1))
        if is_alias or (found.kind is Kind.FUNCTION and not parameters):
            yield range(sys.maxsize)
        elif count is not None:
            yield range(count - 1, sys.maxsize) if parameters.endswith(b"...") else range(count, count + 1)


def tree_has(draft: Draft, use: Use) -> bool:
    return any(
        answers(use, source) and (path == use.path or use.member or not is_hidden(use.name, path, source))
        for path, source in holders(draft, use.name, use.path, use.fellows)
    )


def holders(
    draft: Draft, name: bytes, beside: str, one_of: frozenset[bytes] = frozenset()
) -> Iterator[tuple[str, Source]]:
    """The shipped files in a like language that have a name, as they were before the patch. The nearest come first."""
    comments = language_of(beside).comments
    nearest = [beside, *included_files(draft, beside)]
    paths = dict.fromkeys([*nearest, *draft.judge.files])
    shipped = (path for path in paths if language_of(path).comments == comments and not is_ancillary(path))
    for path, content in draft.judge.tree.holding(name, shipped):
        promising = not one_of or any(word in content for word in one_of)
        if promising and name in (source := source_of(content, language_of(path))).vocabulary:
            yield path, source


def included_files(draft: Draft, path: str) -> list[str]:
    """The tree's headers that a file includes, itself or through others."""
    paths = [path]
    for current in paths:
        for _, header in INCLUDE.findall(draft.read(current) or b""):
            paths += [other for other in headers_named(draft, header) if other not in paths]
    return paths[1:]


def headers_named(draft: Draft, header: bytes) -> list[str]:
    """The copy's own, or else those that the tree keeps outside it."""
    copy = draft.judge.copy
    namesakes = draft.judge.sightings.by_name.get(posixpath.basename(os.fsdecode(header)), [])
    return list(filter(copy.holds, namesakes)) or list(filter(copy.may_own, namesakes))


def is_hidden(name: bytes, path: str, source: Source) -> bool:
    """Is a C file's definition of a name out of other files' reach?"""
    return path.endswith(_COMPILED_ALONE) and any(
        found.kind is Kind.MACRO or b"static" in source.texts[found.start : found.name_at]
        for found in definitions_of(name, source)
    )


def _is_called(source: Source, index: int) -> bool:
    return source.texts[index + 1 : index + 2] == [b"("]


def _role(source: Source, index: int) -> tuple[bytes, bool, int | None]:
    """What a name follows, and how it is called. In C and Go, one field's name often serves several structs."""
    if is_member(source, index):
        return source.texts[index - 2] if counts_arguments(source) else b".", _is_called(source, index), None
    return b"", _is_called(source, index), arguments_at(source, index) if source.language is C else None


def _is_own_name(name: bytes, source: Source, function: Span) -> bool:
    return is_local(name, source, function) or bool(re.search(rb"\bgoto\s+%b\b" % re.escape(name), source.source))


def _fellows(source: Source, index: int, function: Span) -> set[bytes]:
    texts, owner = source.texts, source.texts[index - 2 : index]
    members = {texts[at] for at in range(function.start + 2, function.end) if texts[at - 2 : at] == owner}
    return members - {texts[index]} if is_name(owner[0]) else set()
