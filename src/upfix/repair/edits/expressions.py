"""A wrong expression, where the right one is written nearby: another value, or this one wrapped or unwrapped."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from upfix.code.align import similarity
from upfix.code.statements import Kind
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import (
    BINARY,
    CALLS,
    COMPARISONS,
    LOGICAL,
    arguments,
    code_children,
    field,
    grouped,
    is_read,
    operands,
    operator_of,
    text,
)
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.variant import Mutation

_PATHS = ("attribute", "field_expression", "subscript", "subscript_expression", "pointer_expression")
_MOST_OFFERED = 6
_LONGEST_BYTES = 60
_EMPTY_VALUES = (b"None", b"0", b'""', b"[]", b"False")


def other_expressions(place: Place) -> Iterator[Mutation]:
    """Another of the function's values, of the same type; or a member of the object that has a variable's name."""
    scope = scope_of(place)
    used = {text(node): node for node in place.all_nodes(*_PATHS, *CALLS) if is_read(node)}
    used = {code: node for code, node in used.items() if len(code) <= _LONGEST_BYTES}
    names = {code: set(re.findall(rb"\w+", code)) for code in used}
    for node in filter(is_read, place.nodes("identifier", *_PATHS, *CALLS)):
        old, site, given = text(node), place.site_of(node), scope.type(node)
        if node.type == "identifier" and not scope.named(node):
            continue
        costs = {
            code: 5 - 2 * similarity(code, old)
            for code, other in used.items()
            if code != old and scope.type(other) == given and scope.sees(site, names[code], other)
        }
        for code in sorted(costs, key=costs.__getitem__)[:_MOST_OFFERED]:
            yield place.replace(costs[code], "expression", node, code)
        for member in (b"self." + old, b"self._" + old) if b"self" in scope.visible(node) else ():
            if re.search(re.escape(member) + rb"\b", place.source):
                yield place.replace(2.6, "expression", node, member)
        if (name := old.rpartition(b".")[2].lstrip(b"_")) != old and name in scope.visible(node):
            yield place.replace(2.6, "expression", node, name)
    for node in place.nodes("none", "string", "list") if place.python else ():
        if is_read(node) and text(node).replace(b"'", b'"') in _EMPTY_VALUES:
            nearest = [variable.name for variable in scope.at(node)[:3]]
            yield from (place.replace(4, "literal", node, other) for other in (*_EMPTY_VALUES, *nearest))


def other_results(place: Place) -> Iterator[Mutation]:
    """A `return` that should give what another of the function does."""
    exits = [site for site in place.sites if site.kind is Kind.EXIT and site.words[0] not in (b"break", b"continue")]
    ways = {site.code: site for site in exits if len(site.code) <= _LONGEST_BYTES}
    for site in exits:
        for code, origin in list(ways.items())[:_MOST_OFFERED]:
            if code != site.code and scope_of(place).sees(site, set(origin.words), origin):
                yield place.replace(3.8, "result", site, site.placed(code))


def wrong_wrappers(place: Place) -> Iterator[Mutation]:
    """What the file does to the same value elsewhere before it uses it, and a step that is one too many."""
    scope = scope_of(place)
    for node in filter(is_read, place.nodes("identifier", *_PATHS, *CALLS)):
        if node.type != "identifier" or (scope.named(node) and text(node) != place.language.own_object):
            for rank, code in enumerate(
                _wrapped(place.source, text(node)) if len(text(node)) <= _LONGEST_BYTES else ()
            ):
                if place.python or code.endswith(b")"):
                    yield place.replace(3.4 + rank / 6, "conversion", node, code)
        inner = field(node, "function") if node.type == "call" else node
        if inner and inner.type in ("attribute", "subscript") and text(owner := code_children(inner)[0]) != b"self":
            yield place.replace(3.6, "dropped call", node, text(owner))
        if not place.python and scope.type(node)[:2] == ((b"char",), 0) and scope.category(node) is Category.INTEGER:
            yield place.replace(3.2, "type", node, b"(unsigned char)" + text(node))


def misplaced_parentheses(place: Place) -> Iterator[Mutation]:
    """`a + b * c` for `(a + b) * c`, and `f(a * b)` for `f(a) * b`."""
    for node in place.nodes(*BINARY):
        if len(pair := operands(node)) != 2:
            continue
        sign, (left, right) = text(operator_of(node)), map(text, pair)
        for side, inner in enumerate(pair):
            if len(halves := operands(inner)) == 2 and _regroups(sign, other := text(operator_of(inner))):
                first, second = map(text, halves)
                forms = (b"%b %b (%b %b %b)", b"(%b %b %b) %b %b")
                pieces = (left, sign, first, other, second) if side else (first, other, second, sign, right)
                yield place.replace(2.8, "parentheses", node, forms[side] % pieces)
        call = node
        while sign not in (*LOGICAL, *COMPARISONS) and (outer := _call_of(call)) and arguments(outer)[-1] == call:
            call = outer
            head, tail = place.source[call.start_byte : node.start_byte], place.source[node.end_byte : call.end_byte]
            new = b"%b%b%b %b %b" % (head, left, tail, sign, grouped(pair[1]))
            yield place.replace(
                3.8, "parentheses", call, b"(%b)" % new if call.parent and operands(call.parent) else new
            )


def _regroups(outer: bytes, inner: bytes) -> bool:
    """Could the two operators be read in the other order, and would that matter?"""
    are_alike = (outer in LOGICAL) == (inner in LOGICAL) and inner not in COMPARISONS and outer not in COMPARISONS
    is_masked = outer in (b"&", b"|", b"^") and inner in COMPARISONS
    return is_masked or (are_alike and (outer != inner or outer in (b"-", b"/")))


def _call_of(argument: Node) -> Node | None:
    holder = argument.parent
    return (
        holder.parent
        if holder and holder.type == "argument_list" and holder.parent and holder.parent.type in CALLS
        else None
    )


@lru_cache(maxsize=4096)
def _wrapped(source: bytes, value: bytes) -> list[bytes]:
    """The most frequent first."""
    found: Counter[bytes] = Counter()
    for use in re.finditer(re.escape(value) + rb"(\)|\.\w+(?:\(\))?(?![\w(]))", source):
        before = source[max(0, use.start() - _LONGEST_BYTES) : use.start()]
        if use[1] != b")" and not re.search(rb"[\w.]\Z", before):
            found[use[0]] += 1
        elif use[1] == b")" and (callee := re.search(rb"(?<![\w.>])(?!(?:if|while|switch)\b)[\w.]+\(\Z", before)):
            found[callee[0] + use[0]] += 1
    return [code for code, _ in found.most_common(_MOST_OFFERED)]
