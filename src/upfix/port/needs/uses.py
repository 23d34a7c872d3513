"""How ported code uses a name, and whether a file of the tree provides it for that use: a namesake is not enough."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from upfix.code.brackets import arguments_at
from upfix.code.flow import children
from upfix.code.imports import modules_of, uses_outside_imports
from upfix.code.lang.c import COMPILED_ALONE
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.code.renames import CONNECTORS
from upfix.code.resolve import Declaration, Declared, bare_names, declarations, resolve
from upfix.code.statements import Kind
from upfix.code.unit import Part, Unit, unit_of
from upfix.port.draft import Draft
from upfix.port.edited import EditedFile


class Use(NamedTuple):
    name: bytes
    owner: bytes = b""
    """The token before the `.`, `->` or `::` that it follows."""
    arguments: int | None = None
    """How many it is called with."""

    @staticmethod
    def at(part: Part, index: int) -> "Use":
        texts = part.body.texts
        arguments = arguments_at(texts, index)
        owner = texts[index - 2] if index > 1 and texts[index - 1] in CONNECTORS else b""
        return Use(texts[index], owner, None if arguments is None else len(arguments))


class Need(NamedTuple):
    """A use that the ported file did not have before."""

    path: str
    use: Use
    sibling_fields: frozenset[bytes] = frozenset()
    """Others that the tree's code takes from the same object, which tell its struct."""

    @property
    def counts_arguments(self) -> bool:
        return language_of(self.path).fixed_arity and not self.use.owner and self.use.arguments is not None

    def declarations_in(self, unit: Unit) -> list[Declaration]:
        """Those that it could mean, other than imports. Without an object, it means a field only in a method."""
        may_be_field = bool(self.use.owner) or unit.language.implicit_this or self.use.arguments is None
        found = (item for item in declarations(unit, self.use.name) if item.kind is not Declared.IMPORT)
        return [item for item in found if may_be_field or item.kind is not Declared.FIELD]

    def is_met_by(self, unit: Unit) -> bool:
        """Does a file declare the name for this use, or use it in just this way?"""
        use = self.use
        if self.sibling_fields:
            structs = (item.statement.parent for item in declarations(unit, use.name) if item.kind is Declared.FIELD)
            fields = (field for struct in structs if struct for field in children(unit.top.body, struct))
            return any(not self.sibling_fields.isdisjoint(field.words) for field in fields)
        if self.counts_arguments:
            is_called_so = any(other.arguments == use.arguments for other in uses_of(unit, use.name))
            return is_called_so or any(use.arguments in counts for counts in accepted_arguments(unit, use.name))
        if use.arguments is not None:
            is_called = any(other.arguments is not None for other in uses_of(unit, use.name))
            return is_called or bool(declarations(unit, use.name))
        return any(use.owner or not other.owner for other in uses_of(unit, use.name))


def uses_of(unit: Unit, name: bytes) -> Iterator[Use]:
    return (Use.at(part, at) for part, at in uses_outside_imports(unit, name))


def needs(file: EditedFile) -> Iterator[Need]:
    """Of each name that the port uses in a way in which the file did not, and that is no local variable or label."""
    language = file.merged.language

    def role(use: Use) -> Use:
        """Without overloads, one field's name often serves several structs, and the number of arguments tells."""
        return use if language.fixed_arity else Use(use.name, use.owner and b".", use.arguments and 0)

    for _, part, statement, tokens in file.new_code:
        if statement.kind is Kind.DIRECTIVE and statement.words[1:2] != (b"define",):
            continue  # an `#if` may test what nothing defines
        plain = set(bare_names(part.body, statement))
        for use in (Use.at(part, at) for at in tokens if language.is_name(part.body.texts[at])):
            if not use.owner and (
                use.name not in plain or ((item := resolve(part, statement, use.name)) and item.is_local)
            ):
                continue
            if role(use) not in map(role, uses_of(file.own, use.name)):
                is_field = language.fixed_arity and use.arguments is None and not modules_of(use.owner, file.merged)
                siblings = _members(part, use.owner) - {use.name} if is_field and language.is_name(use.owner) else ()
                yield Need(file.path, use, frozenset(filter(file.own.has, siblings)))


def accepted_arguments(unit: Unit, name: bytes) -> list[range]:
    """How many each of a file's declarations of a function or a macro takes."""
    accepted = []
    for item in declarations(unit, name) if unit.language.fixed_arity else ():
        parameters, body = item.parameters, item.part.body
        after_name = item.statement.start + len(("#", "define", name))  # a space there starts the macro's value
        is_alias = item.kind is Declared.MACRO and (parameters is None or body.gap(after_name))
        is_unspecified = (
            unit.language.preprocessed and parameters == [] and b"void" not in item.head[item.head.index(name) :]
        )
        is_cpp = unit.language.preprocessed and (b"=" in item.head or item.statement.parent is not None)
        if is_alias or is_unspecified or is_cpp:
            accepted.append(range(sys.maxsize))
        elif parameters is not None and item.kind in (Declared.FUNCTION, Declared.MACRO):
            is_variadic = bool(parameters) and b"..." in b"".join(parameters[-1])
            accepted.append(
                range(len(parameters) - 1, sys.maxsize) if is_variadic else range(len(parameters), len(parameters) + 1)
            )
    return accepted


def tree_has(draft: Draft, need: Need) -> bool:
    return any(
        need.is_met_by(unit) and (path == need.path or need.use.owner or not is_private(path, unit, need.use.name))
        for path, unit in holders(draft, need.use.name, need.path, need.sibling_fields)
    )


def holders(
    draft: Draft, name: bytes, beside: str, one_of: frozenset[bytes] = frozenset()
) -> Iterator[tuple[str, Unit]]:
    """The shipped files in a like language that have a name, as they were before the patch. The nearest come first."""
    comments = language_of(beside).comments
    paths = dict.fromkeys([beside, *included_files(draft, beside), *draft.judge.files])
    shipped = (path for path in paths if language_of(path).comments == comments and not is_ancillary(path))
    for path, content in draft.judge.tree.holding(name, shipped):
        promising = not one_of or any(word in content for word in one_of)
        if promising and (unit := unit_of(content, language_of(path))).has(name):
            yield path, unit


def included_files(draft: Draft, path: str) -> list[str]:
    """The tree's headers that a file includes, itself or through others."""
    paths = [path]
    for current in paths if language_of(path).preprocessed else ():
        for header in headers_in(draft.read(current) or b"", path):
            paths += [other for other in headers_named(draft, header) if other not in paths]
    return paths[1:]


def headers_in(content: bytes, path: str) -> list[bytes]:
    """By the pattern alone, which spares parsing every header of a tree."""
    return [found for form in language_of(path).imports.forms for found in re.findall(b"(?m)^" + form, content)]


def headers_named(draft: Draft, header: bytes) -> list[str]:
    """The copy's own, or else those that the tree keeps outside it."""
    copy = draft.judge.copy
    namesakes = draft.judge.index.by_name.get(posixpath.basename(os.fsdecode(header)), [])
    return list(filter(copy.holds, namesakes)) or list(filter(copy.may_own, namesakes))


def is_private(path: str, unit: Unit, name: bytes) -> bool:
    """Is a C file's declaration of a name out of other files' reach?"""
    found = declarations(unit, name) if path.endswith(COMPILED_ALONE) else ()
    return any(item.kind is Declared.MACRO or b"static" in item.head for item in found)


def _members(part: Part, owner: bytes) -> set[bytes]:
    texts = part.body.texts
    return {
        name
        for first, joint, name in zip(texts, texts[1:], texts[2:], strict=False)
        if first == owner and joint in CONNECTORS
    }
