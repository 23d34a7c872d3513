"""What a statement does by way of the functions and macros that its own file defines.

A callee's statements are given in the caller's names, as if they stood in place of the call. What is asked of any
statement can then be asked of them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from upfix.code.body import Body, body_of
from upfix.code.brackets import arguments_at, parenthesised
from upfix.code.flow import written
from upfix.code.renames import CONNECTORS, Phrase, phrases
from upfix.code.resolve import declared_in
from upfix.code.statements import Statement
from upfix.code.unit import Part, Unit

_DEEPEST = 3
"""Calls within calls. Each level multiplies the work, and a name says ever less of what is called."""
_MACRO = re.compile(rb"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)\(([^()]*)\)((?:\\\r?\n|.)*)")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function, or a macro that takes arguments."""

    name: bytes
    body: Body
    function: Part | None
    macro_parameters: tuple[bytes, ...] = ()

    @cached_property
    def code(self) -> list[Statement]:
        """Without the signature."""
        head = self.function.head if self.function else None
        return [statement for statement in self.body.code if not head or statement.index > head.index]

    @cached_property
    def parameters(self) -> tuple[bytes, ...]:
        if not (self.function and self.function.head):
            return self.macro_parameters
        head = self.function.head.words
        declared = arguments_at(head, head.index(self.name)) if self.name in head else None
        return tuple(map(self._declared_by, declared or ()))

    @cached_property
    def receiver(self) -> bytes:
        """What a method calls its object. Go declares that before the method's name."""
        head = self.function.head.words if self.function and self.function.head else ()
        declared = self._declared_by(parenthesised(head)[0]) if head[1:2] == (b"(",) and head[0] != self.name else b""
        return declared or self.body.language.own_object

    @cached_property
    def variables(self) -> set[bytes]:
        """Its own, which are nothing to a caller. A parameter that it assigns is one."""
        if not self.function:
            return set()
        assigned = {path[0] for found in self.code for path in written(found.words, self.body.language) if not path[1:]}
        passed = {*self.parameters, self.receiver} - assigned
        return set(filter(self._is_local, filter(self.body.language.is_name, self.body.vocabulary - passed)))

    def _declared_by(self, parameter: list[bytes]) -> bytes:
        return next((word for word in parameter if word == self.body.language.own_object or self._is_local(word)), b"")

    def _is_local(self, name: bytes) -> bool:
        return self.function is not None and any(item.is_local for item in declared_in(self.function, name))


@dataclass(frozen=True, eq=False)
class Call:
    callee: Definition
    owner: Phrase
    """The object that it is called on, if any."""
    arguments: tuple[Phrase, ...]

    @cached_property
    def _values(self) -> dict[bytes, Phrase]:
        callee = self.callee
        parameters = [name for name in callee.parameters if name != callee.receiver]
        owner = {callee.receiver: self.owner} if self.owner else {}
        return owner | dict(zip(parameters, self.arguments, strict=False))

    def spelled(self, code: Phrase, *, apart: bool = False) -> Phrase:
        """The callee's code with the arguments put in. With `apart`, its variables get names that no caller has."""
        spelled: list[bytes] = []
        for before, word in zip((b"", *code), code, strict=False):
            if before in CONNECTORS:
                spelled.append(word)
            elif apart and word in self.callee.variables:
                spelled.append(b"%b$%b" % (self.callee.name, word))
            else:
                spelled += self._values.get(word, (word,))
        return _simplified(tuple(spelled), self.callee.body)


class Reached(NamedTuple):
    """A statement that a call runs."""

    callee: Definition
    statement: Statement
    words: Phrase
    """In the caller's names."""


def calls_in(part: Part, code: Phrase) -> Iterator[Call]:
    """Those in some code of a function whose callee the file defines. Each arm of an `#if` may define one."""
    at = 0
    for path in phrases(code, part.unit.language):
        at += len(path)
        if (arguments := arguments_at(code, at - 1)) is not None:
            for callee in _meant(part, path[:-2], definitions(part.unit, path[-1])):
                yield Call(callee, path[:-2], tuple(map(tuple, arguments)))


@lru_cache(maxsize=1024)
def reached(part: Part, code: Phrase, depth: int = _DEEPEST) -> tuple[Reached, ...]:
    """All that some code of a function runs by its calls."""
    found = []
    for call in calls_in(part, code) if depth else ():
        for statement in call.callee.code if call.callee.function is not part else ():
            inner = reached(call.callee.function or part, statement.words, depth - 1)
            for step in (Reached(call.callee, statement, statement.words), *inner):
                found.append(step._replace(words=call.spelled(step.words, apart=True)))
    return tuple(dict.fromkeys(found))


def written_by(part: Part, code: Phrase) -> frozenset[Phrase]:
    """The variables that some code of a function sets, itself or by its calls."""
    language = part.unit.language
    return written(code, language).union(*(written(step.words, language) for step in reached(part, code)))


def definitions(unit: Unit, name: bytes) -> list[Definition]:
    functions = (_of_function(part) for part in unit.by_bare_name.get(name, ()))
    macros = (_of_macro(unit, *found) for found in _macros(unit).get(name, ()))
    return [*functions, *macros]


def _meant(caller: Part, owner: Phrase, namesakes: list[Definition]) -> list[Definition]:
    """No types are known, so a method of another object is followed only where one class has that name."""
    if not namesakes:
        return []
    classes = {found: _class_of(found.function) for found in namesakes}
    language, own_class = caller.unit.language, _class_of(caller)
    is_own = owner == (_of_function(caller).receiver,) or (not owner and language.implicit_this)
    if is_own and (siblings := [found for found in namesakes if classes[found] == own_class]):
        return siblings
    meant = [found for found in namesakes if bool(classes[found]) == bool(owner)]
    return meant if len({classes[found] for found in meant}) == 1 else []


def _class_of(function: Part | None) -> Phrase:
    """Some words that a method shares with just the others of its class; none for a plain function."""
    if not (function and function.statement and function.head):
        return ()
    if _of_function(function).receiver != function.unit.language.own_object:
        return tuple(parenthesised(function.head.words)[0][-1:])
    if qualifier := function.name.encode().removesuffix(function.bare_name):
        return (qualifier,)
    holder = function.statement.parent
    return holder.words if holder and {b"class", b"impl", b"struct", b"trait"}.intersection(holder.words) else ()


def _simplified(code: Phrase, body: Body) -> Phrase:
    """With `a.b` for `&a->b` and for `(a).b`, as putting in an argument leaves them."""
    pieces = phrases(code, body.language)
    simple: list[Phrase] = []
    for piece in pieces:
        before = [b"", b"", b"", *(found[-1] for found in simple[-3:])]
        if piece == (b")",) and before[-2] == b"(" and body.language.is_name(before[-1]):
            if not (body.language.is_name(before[-3]) or before[-3] in body.language.keywords):
                simple[-2:] = simple[-1:]
                continue
        elif piece[1:2] == (b"->",) and before[-1] == b"&" and before[-2] in (b"", b"(", b",", b"="):
            simple[-1] = (piece[0], b".", *piece[2:])
            continue
        simple.append(piece)
    return tuple(word for piece in simple for word in piece)


@lru_cache(maxsize=1024)
def _of_function(function: Part) -> Definition:
    return Definition(function.bare_name, function.body, function)


def _of_macro(unit: Unit, name: bytes, parameters: bytes, text: bytes) -> Definition:
    return Definition(name, body_of(text, unit.language), None, tuple(map(bytes.strip, parameters.split(b","))))


@lru_cache(maxsize=64)
def _macros(unit: Unit) -> dict[bytes, list[tuple[bytes, bytes, bytes]]]:
    """By the pattern alone, which spares reading the top level of a large file."""
    found = defaultdict(list)
    for macro in _MACRO.findall(unit.source) if unit.language.preprocessed else ():
        found[macro[0]].append(macro)
    return dict(found)
