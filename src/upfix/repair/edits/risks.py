"""What can go wrong in a function: a null pointer, an access out of bounds, an overflow or a zero divisor."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from tree_sitter import Node

from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import BINARY, arguments, bare, code_children, field, grouped, operands, operator_of, text
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.symptoms import Fault

_SIZE_NAME = re.compile(rb"(?i)len|size|count|cap|max|num|limit|total|avail|^n\w?$|sz|width|rows|cols")
_SIZED_COPY = re.compile(rb"mem(cpy|move|set|cmp)|strn(cpy|cat)|read|recv")
_MOST_SIZES = 14
_LIMITS = {"size_t": "SIZE", "unsigned long": "ULONG", "long long": "LLONG", "long": "LONG", "unsigned": "UINT"}
_WIDENED = "(long long){a} {op} {b} > INT_MAX || (long long){a} {op} {b} < INT_MIN"
_SIGNED_OVERFLOWS = {
    "+": "({b} > 0 && {a} > {max} - {b}) || ({b} < 0 && {a} < {min} - {b})",
    "-": "({b} < 0 && {a} > {max} + {b}) || ({b} > 0 && {a} < {min} + {b})",
    "*": "{a} < 0 || {b} < 0 || ({b} != 0 && {a} > {max} / {b})",
    "/": "{a} == {min} && {b} == -1",
    "<<": "{b} < 0 || {b} >= 31",
}
_UPWARD_OVERFLOWS = {"+": "{a} > {max} - {b}", "-": "{a} < {b}", "*": "{b} != 0 && {a} > {max} / {b}"}


class Risk(NamedTuple):
    """`node` goes wrong when `bad` holds, and not when `good` does."""

    fault: Fault
    node: Node
    bad: bytes
    good: bytes = b""
    cost: float = 0
    clamp: bytes = b""
    """A statement that brings the value into range."""


def risks(place: Place) -> Iterator[Risk]:
    for find in (_null_risks, _index_risks, _copy_risks, _arithmetic_risks):
        yield from find(place)


def _null_risks(place: Place) -> Iterator[Risk]:
    for node in place.nodes("field_expression", "pointer_expression", "subscript_expression", "attribute", "subscript"):
        base = bare(code_children(node)[0])
        if text(operator_of(node)) not in (b"&", b".") and _may_be_null(place, base):
            yield _null_risk(place, base, 0)
    for given in place.nodes("argument_list"):
        for node in code_children(given):
            if node.type in ("identifier", "field_expression", "attribute") and _may_be_null(place, node):
                yield _null_risk(place, node, 0.3)


def _may_be_null(place: Place, node: Node) -> bool:
    scope = scope_of(place)
    if place.python:
        return text(node) != b"self" and (node.type != "identifier" or scope.named(node) is not None)
    return scope.category(node).may_be_null and not text(node).isupper()


def _null_risk(place: Place, node: Node, cost: float) -> Risk:
    forms = (b"%b is None", b"%b is not None") if place.python else (b"%b == NULL", b"%b != NULL")
    if not place.python and (b"= NULL)" not in place.source and b"(!" in place.source):
        forms = (b"!%b", b"%b")
    calls = 2 * (b"(" in text(node) or b"++" in text(node))
    return Risk(Fault.NULL, node, forms[0] % text(node), forms[1] % text(node), cost + calls)


def _index_risks(place: Place) -> Iterator[Risk]:
    either, both = (b"or", b"and") if place.python else (b"||", b"&&")
    for node in place.nodes("subscript_expression", "subscript"):
        base, index = code_children(node)[0], code_children(node)[-1]
        if index.type == "slice":
            continue
        at = (text(index)[1:-1] if index.type.endswith("list") else text(index)).strip(b"+-")
        signed, risk = _may_be_negative(place, at), partial(Risk, Fault.BOUNDS, node)
        is_end = place.python and text(index) in (b"0", b"-1")  # for which `not items` says it all
        for size, cost in () if is_end else _sizes(place, base, at).items():
            over, under = b"%b >= %b" % (at, size), b"%b < %b" % (at, size)
            yield risk(over, under, cost + 0.15 * signed)
            if signed:
                yield risk(b"%b < 0 %b %b" % (at, either, over), b"%b >= 0 %b %b" % (at, both, under), cost)
            yield risk(b"%b + 1 >= %b" % (at, size), b"%b + 1 < %b" % (at, size), cost + 0.7)
        yield risk(b"%b < 0" % at, b"%b >= 0" % at, 1)
        if place.python:
            yield risk(b"not " + text(base), text(base), 0.2)
            yield risk(b"%b not in %b" % (at, text(base)), b"%b in %b" % (at, text(base)), 0.5)


def _copy_risks(place: Place) -> Iterator[Risk]:
    for call in place.nodes("call_expression"):
        name, given = text(field(call, "function")), arguments(call)
        risk = partial(Risk, Fault.BOUNDS, call)
        if name in (b"strcpy", b"strcat") and len(given) == 2:
            length = b" + ".join(b"strlen(%b)" % text(argument) for argument in given[name == b"strcpy" :])
            for size, cost in _sizes(place, given[0], b"").items():
                yield risk(b"%b >= %b" % (length, size), cost=cost)
        for buffer in given[:2] if _SIZED_COPY.fullmatch(name) and len(given) >= 3 else ():
            base, *offset = operands(bare(buffer)) or [buffer]
            count, variable = text(given[2]), given[2].type == "identifier"
            reach = b" + ".join([*map(text, offset), count])
            negative = b"%b < 0 || " % count if variable and _may_be_negative(place, count) else b""
            for size, cost in _sizes(place, base, count).items():
                for relation, most, extra in ((b">", size, 0), (b">=", size + b" - 1", 0.3)):
                    clamp = b"%b = %b;" % (count, most) if variable and not offset else b""
                    yield risk(b"%b%b %b %b" % (negative, reach, relation, size), cost=cost + extra, clamp=clamp)


def _may_be_negative(place: Place, value: bytes) -> bool:
    """What counts up from zero cannot; what comes from outside can."""
    never = rb"\b%b\s*=\s*0|(size_t|uint\w+|unsigned[\w ]*) %b\b" % (re.escape(value), re.escape(value))
    return not value.isdigit() and not re.search(never, place.text)


def _sizes(place: Place, base: Node, index: bytes) -> dict[bytes, float]:
    """What may hold the length of an array, with costs."""
    if place.python:
        return {b"len(%b)" % text(base): 0}
    scope = scope_of(place)
    own = b"sizeof(%b) / sizeof(%b[0])" % (text(base), text(base))
    if (length := scope.type(base).length) is not None:
        return {length or own: 0}
    found: dict[bytes, float] = {}
    if base.type == "field_expression":
        owner = text(base).removesuffix(text(field(base, "field")))
        members = scope.members(code_children(base)[0])
        counts = [name for name, given in members.items() if place.project.category(place.path, given).may_be_number]
        if not members:  # it is declared outside the project
            found[own] = 1.2
            counts = re.findall(rb"(?:->|\.)(\w+)\b(?!\()", place.text)
        found |= {owner + name: 0.1 for name in list(filter(_SIZE_NAME.search, counts))[:4]}
    for other in scope.at(base):
        if other.category is Category.INTEGER:
            found.setdefault(other.name, 0.2 if _SIZE_NAME.search(other.name) else 1.5)
    used = _size_names(rb"\w+(?:->|\.)\w+|\b[A-Z][A-Z_]+\b", place.text)
    for name in [*used, *_size_names(rb"#define (\w+)", place.source)][: max(0, _MOST_SIZES - len(found))]:
        found.setdefault(name, 0.8)
    found.pop(index, None)
    return found


@lru_cache(maxsize=16)
def _size_names(pattern: bytes, code: bytes) -> list[bytes]:
    return list(dict.fromkeys(filter(_SIZE_NAME.search, re.findall(pattern, code))))


def _arithmetic_risks(place: Place) -> Iterator[Risk]:
    for node in place.nodes(*BINARY, "assignment_expression", "augmented_assignment"):
        operator, pair = text(operator_of(node)).removesuffix(b"="), code_children(node)
        if len(pair) != 2 or not all(scope_of(place).category(operand).may_be_number for operand in pair):
            continue
        if operator in (b"/", b"%", b"//") and not (divisor := grouped(bare(pair[1]))).isdigit():
            yield Risk(Fault.ZERO, node, b"%b == 0" % divisor, b"%b != 0" % divisor)
            yield Risk(Fault.ZERO, node, b"%b <= 0" % divisor, b"%b > 0" % divisor, 0.6)
        for rank, bad in enumerate(() if place.python else _overflows(place, pair, operator.decode("latin-1"))):
            yield Risk(Fault.OVERFLOW, node, bad.encode("latin-1"), cost=rank / 3)


def _overflows(place: Place, pair: list[Node], operator: str) -> list[str]:
    """Conditions under which it overflows, the most complete first."""
    if text(pair[0]).isdigit() and operator in ("+", "*"):
        pair = pair[::-1]
    a, b = (grouped(node).decode("latin-1") for node in pair)
    types = b" ".join(word for node in pair for word in scope_of(place).type(node).base)
    limit = next((limit for name, limit in _LIMITS.items() if name.encode() in types), "INT")
    signed = not limit.startswith(("U", "SIZE")) or operator == "<<"
    forms = [
        _WIDENED if limit == "INT" and operator in _UPWARD_OVERFLOWS else None,
        _SIGNED_OVERFLOWS.get(operator) if signed else None,
        _UPWARD_OVERFLOWS.get(operator),
    ]
    return [form.format(a=a, b=b, op=operator, max=f"{limit}_MAX", min=f"{limit}_MIN") for form in forms if form]
