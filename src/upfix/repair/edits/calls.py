"""A call of the wrong function, or with an argument too few or too many."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from upfix.code.align import similarity
from upfix.code.edits import Edit
from upfix.code.resolve import Declaration, Declared
from upfix.code.types import declared_type
from upfix.code.unit import Unit
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import CALLS, arguments, code_children, field, text
from upfix.repair.place import Place
from upfix.repair.variant import Mutation

_MOST_CALLEES = 8
_NOT_GIVEN = (b"self", b"cls")


def wrong_callees(place: Place) -> Iterator[Mutation]:
    """Another function of the file that takes and gives the same. One that the caller also uses is the likeliest."""
    functions = _functions(place.project.unit(place.path))
    for call in place.nodes(*CALLS):
        callee = _callee(call)
        if (old := functions.get(text(callee))) is None:
            continue
        costs = {
            name: 3.6 - similarity(name, old.name) - 0.8 * (name + b"(" in place.text)
            for name, other in functions.items()
            if name != old.name and _signature(other) == _signature(old)
        }
        for name in sorted(costs, key=costs.__getitem__)[:_MOST_CALLEES]:
            yield place.replace(costs[name], "callee", callee, name)


def wrong_arguments(place: Place) -> Iterator[Mutation]:
    """Where arguments can be left out: one that is not passed on, and one that should not be."""
    scope = scope_of(place)
    for call in () if place.language.fixed_arity else place.nodes(*CALLS):
        given, holder = arguments(call), field(call, "arguments")
        if holder is None or holder.type != "argument_list":
            continue
        for index, argument in enumerate(given):
            start = given[index - 1].end_byte if index else argument.start_byte
            end = given[1].start_byte if not index and len(given) > 1 else argument.end_byte
            yield place.mutation(4.2, "dropped argument", argument, Edit(start, end, b""))
        at, comma = (given[-1].end_byte, b", ") if given else (holder.end_byte - 1, b"")
        unused = [variable.name for variable in scope.at(call) if variable.name not in map(text, given)]
        for argument_text, cost in _further_arguments(place, call, unused).items():
            yield place.mutation(cost, "argument", call, Edit(at, at, comma + argument_text))


def _further_arguments(place: Place, call: Node, unused: list[bytes]) -> dict[bytes, float]:
    name, given, found = text(_callee(call)), arguments(call), {}
    names = [other for other in unused if other not in _NOT_GIVEN]
    if not any(argument.type in ("keyword_argument", "dictionary_splat") for argument in given):
        found = {other: 4.4 + rank / 8 for rank, other in enumerate(names[:4])}
    if not place.python:
        return found
    if name == b"get" and len(given) == 1:
        found |= dict.fromkeys((b"0", b'""', b"[]", b"{}"), 4.2)
    for stars, packed in re.findall(rb"(\*\*?)(\w+)", b"".join(place.part.head.words) if place.part.head else b""):
        found[stars + packed] = 2.8
    # The callee's own keywords, or those of the class that is called.
    callees = [place.project.declarations(place.path, name), place.project.declarations(place.path, b"__init__")]
    parameters = [words for item in callees[0] or callees[1] if item.function for words in item.parameters or ()]
    for keyword in dict.fromkeys(words[0] for words in parameters if b"=" in words):
        for value in (keyword, b"self." + keyword, b"self._" + keyword):
            if value in names or (value != keyword and value in place.source):
                found[b"%b=%b" % (keyword, value)] = 2.2 if callees[0] or value == keyword else 3.2
        if callees[0]:
            found |= {b"%b=%b" % (keyword, value): 4.0 for value in (b"True", b"False")}
    return {code: cost for code, cost in found.items() if code.partition(b"=")[0] + b"=" not in text(call)}


def _callee(call: Node) -> Node:
    """The name, without its object."""
    function = field(call, "function") or call
    return code_children(function)[-1] if function.type in ("attribute", "field_expression") else function


@lru_cache(maxsize=32)
def _functions(unit: Unit) -> dict[bytes, Declaration]:
    return {
        part.bare_name: Declaration(part.bare_name, Declared.FUNCTION, unit.top, part.statement, part)
        for part in unit.top.children
        if part.statement and part.head
    }


@lru_cache(maxsize=4096)
def _signature(function: Declaration) -> object:
    parameters = function.parameters or []
    if function.part.unit.language.indented:
        return function.statement.parent, sum(b"=" not in words for words in parameters)
    return declared_type(function), [words[:-1] for words in parameters]
