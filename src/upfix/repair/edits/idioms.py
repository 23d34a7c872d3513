"""Mistakes that are particular to Python: emptiness taken for `None`, a missing conversion, an uncaught exception."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.statements import Kind
from upfix.repair.edits.conditions import conditions
from upfix.repair.edits.guards import error_exits
from upfix.repair.edits.material import borrowed_raises
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import (
    LOGICAL,
    arguments,
    bare,
    code_children,
    field,
    grouped,
    is_read,
    operands,
    operator_of,
    text,
)
from upfix.repair.place import Place
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_VALUES = ("identifier", "attribute", "subscript", "call")
_CONVERSIONS = {b"list": 3.4, b"str": 3.4, b"tuple": 3.7, b"int": 3.7, b"iter": 4.2, b"bool": 4.4, b"dict": 4.2}
_CONVERSIONS |= {b"float": 4.4, b"set": 4.4, b"sorted": 4.4, b"len": 4.6, b"repr": 4.6}
_METHODS = {b".lower()": 3.8, b".upper()": 3.9, b".strip()": 3.9, b".copy()": 4.0}
_DEFAULTS = (b'""', b"[]", b"{}", b"0", b"()")
_COMMON_TYPES = (b"list", b"tuple", b"str", b"bytes", b"set", b"dict", b"int", b"float")
_TEST_WORDS_TRIED = 12
_ALIKE = (
    b"ValueError TypeError KeyError IndexError AttributeError",
    b"list tuple set frozenset",
    b"str repr",
    b"int float round",
    b"match search fullmatch",
    b"split rsplit",
    b"partition rpartition",
    b"strip lstrip rstrip",
    b"index find rindex",
    b"get pop setdefault",
    b"items keys values",
    b"remove discard",
    b"isinstance issubclass",
    b"copy deepcopy",
    b"zip zip_longest",
)
_OTHERS = {name: family.split() for family in _ALIKE for name in family.split()}


def wrong_truth_tests(place: Place) -> Iterator[Mutation]:
    """Zero and empty values are false, but not `None`; and equal values need not be the same object."""
    if not place.python:
        return
    pending = conditions(place)
    while pending:
        node = bare(pending.pop())
        operator, inner = text(operator_of(node)), code_children(node)
        if operator in LOGICAL:
            pending += operands(node)
        elif _may_be_none(node):
            yield place.replace(1.8, "truth test", node, text(node) + b" is not None")
        elif node.type == "not_operator" and _may_be_none(inner[0]):
            yield place.replace(1.8, "truth test", node, grouped(inner[0]) + b" is None")
        elif text(node).endswith((b" is None", b" is not None")):
            yield place.replace(2, "truth test", node, b"not " * text(node).endswith(b"is None") + text(inner[0]))
    for node in place.nodes("comparison_operator"):
        pair, operator = code_children(node), text(operator_of(node))
        if new := {b"is": b"==", b"==": b"is", b"is not": b"!=", b"!=": b"is not"}.get(operator):
            yield place.replace(2.8, "operator", node, b" ".join((text(pair[0]), new, text(pair[-1]))))
        if operator in (b"is", b"==", b"in") and text(pair[0]).startswith(b"type("):
            tested = b"isinstance(%b, %b)" % (text(pair[0])[5:-1], text(pair[-1]))
            yield place.replace(2, "type test", node, tested)
    for node in place.nodes("boolean_operator"):
        if text(operator_of(node)) == b"or" and (pair := operands(node))[0].type in _VALUES[:2]:
            new = b"%b if %b is not None else %b" % (text(pair[0]), text(pair[0]), text(pair[1]))
            yield place.replace(2, "truth test", node, new if _stands_alone(node) else b"(%b)" % new)


def missing_conversions(place: Place) -> Iterator[Mutation]:
    if not place.python:
        return
    scope, same = scope_of(place), defaultdict[tuple[bytes, bytes], list[tuple[Node, bytes]]](list)
    null = 2.5 * (place.symptoms.fault is Fault.NULL)
    for node in place.nodes(*_VALUES, "generator_expression", "binary_operator"):
        if not is_read(node) or (node.type == "identifier" and (not scope.named(node) or text(node) == b"self")):
            continue
        forms = {name + b"(%b)": cost for name, cost in _CONVERSIONS.items()}
        if node.type in _VALUES:
            forms |= {b"%b" + method: cost for method, cost in _METHODS.items()}
            shape = b"%%b or %b" if _stands_alone(node) else b"(%%b or %b)"
            forms |= {shape % default: 4.8 - null + rank / 10 for rank, default in enumerate(_DEFAULTS)}
        if b"re." in place.text:
            forms[b"re.escape(%b)"] = 3.2
        for form, cost in forms.items():
            new = form % text(node)
            yield place.replace(cost, "conversion", node, new)
            same[text(node), form].append((node, new))
        if node.type == "subscript" and len(pair := code_children(node)) == 2 and pair[1].type != "slice":
            cost = 1.5 if place.symptoms.raised == b"KeyError" else 4.5
            yield place.replace(cost, "conversion", node, b"%b.get(%b)" % (text(pair[0]), text(pair[1])))
        if node.type == "attribute" and place.symptoms.raised == b"AttributeError":
            owner, name = map(text, code_children(node))
            if b"'%b'" % name in place.symptoms.text:
                for cost, default in ((1.5, b"None"), (2, b"repr(%b)" % owner), (2.2, b'""'), (2.2, b"False")):
                    yield place.replace(cost, "conversion", node, b'getattr(%b, "%b", %b)' % (owner, name, default))
    for rows in same.values():
        yield from place.everywhere(4.6, "conversion", rows)


def wrong_classes(place: Place) -> Iterator[Mutation]:
    """A class that is named where a subclass may be meant, and a built-in that is confused with a like one."""
    if not place.python:
        return
    scope = scope_of(place)
    for node in place.nodes("identifier"):
        for rank, other in enumerate(_OTHERS.get(text(node), ()) if not scope.named(node) else ()):
            is_missed = other == place.symptoms.not_raised or (len(other) > 7 and other in place.symptoms.tests)
            yield place.replace(1.5 if is_missed else 3.2 + rank / 10, "name", node, other)
        if re.search(rb"(?m)^class %b\b" % re.escape(text(node)), place.source) if text(node)[:1].isupper() else False:
            for owner, new in ((b"self", b"type(self)"), (b"cls", b"cls")):
                if owner in scope.visible(node):
                    spelled = b"self.__class__" if owner == b"self" and b"self.__class__(" in place.source else new
                    yield place.replace(2.2, "class", node, spelled)


def missing_items(place: Place) -> Iterator[Mutation]:
    """One more type for `isinstance`, exception for `except`, or value among those that are tested for."""
    if not place.python:
        return
    symptoms = place.symptoms
    for node in place.nodes("except_clause") if symptoms.raised else ():
        if (caught := code_children(node)[0]).type != "block":
            yield _with_item(
                place, 0.8, code_children(caught)[0] if caught.type == "as_pattern" else caught, symptoms.raised
            )
    for call in place.nodes("call"):
        if text(field(call, "function")) == b"isinstance" and len(given := arguments(call)) == 2:
            for rank, name in enumerate(_COMMON_TYPES):
                named = re.search(rb"'%b'|\b%b\(" % (name, name), symptoms.text + symptoms.tests)
                yield _with_item(place, 2.6 if named else 3.4 + rank / 10, given[1], name)
    words = re.findall(rb"\w+", b" ".join(re.findall(rb"""["']([^"'\n]+)["']""", symptoms.tests)))
    for node in place.nodes("tuple", "list", "set"):
        items = code_children(node)
        is_tested = node.parent is not None and node.parent.type in ("comparison_operator", "assignment")
        if is_tested and any(text(item) in _COMMON_TYPES for item in items):
            yield from (_with_item(place, 3, node, name) for name in _COMMON_TYPES if name not in map(text, items))
        if items and is_tested and all(item.type == "string" for item in items):
            quote, upper = text(items[-1])[-1:], text(items[-1]).isupper()
            for word in list(dict.fromkeys(word.upper() if upper else word for word in words))[:_TEST_WORDS_TRIED]:
                yield _with_item(place, 4, node, quote + word + quote)
        for index, item in enumerate(items if is_tested and len(items) > 1 else ()):
            span = (items[index - 1].end_byte, item.end_byte) if index else (item.start_byte, items[1].start_byte)
            yield place.mutation(4.2, "dropped item", item, Edit(*span, b"," * (len(items) == 2 and index)))


def uncaught_exceptions(place: Place) -> Iterator[Mutation]:
    """The exception that a test ran into, caught at a statement that it passed through."""
    raised, writer = place.symptoms.raised, place.writer
    lines = place.symptoms.lines_in(place.path)
    for site in place.sites if place.python and raised else ():
        if site.kind.is_head or lines.isdisjoint(range(site.line, place.line(site.end_byte) + 1)):
            continue
        ways = {code: cost + 0.4 for code, cost in error_exits(place, site).items()}
        ways |= {b"break": 0.3, b"continue": 0.4} if site.in_loop else {}
        ways |= {b"pass": 0.5} if site.kind is Kind.SIMPLE else {}
        # Catching these mostly hides a mistake that is made elsewhere.
        hides = 3 * (raised in (b"TypeError", b"AttributeError", b"IndexError", b"NameError", b"UnboundLocalError"))
        ways = {code: cost + hides for code, cost in ways.items()}
        if place.symptoms.not_raised not in (b"", raised):  # the test waits for another
            ways = borrowed_raises(place, site, site.code)
        for code, cost in ways.items():
            caught = b"try%b\nexcept %b%b" % (writer.suite(site.code), raised, writer.suite(code))
            yield from place.attempt(2.8 + cost, "caught exception", site, site.rewrite(caught))


def missing_keywords(place: Place) -> Iterator[Mutation]:
    """A result that is not returned, and an exception that is made but not raised."""
    for site in place.sites if place.python and place.is_function else ():
        if site.is_plain and site.words[-1] == b")" and b"=" not in site.words[: site.words.index(b"(")]:
            if site.words[0].endswith((b"Error", b"Exception")):
                yield place.replace(0.5, "keyword", site, b"raise " + site.placed(site.code))
            elif site.is_last and site.words[0] != b"yield":
                yield place.replace(2.5, "keyword", site, b"return " + site.placed(site.code))
        if site.is_last and site.kind is not Kind.EXIT:
            for rank, variable in enumerate(scope_of(place).at(site)[:3]):
                yield from place.attempt(4 + rank / 5, "insertion", site, site.after(b"return " + variable.name))


def missing_defaults(place: Place) -> Iterator[Mutation]:
    """A parameter that a caller leaves out."""
    if place.python and re.search(rb"\b%b\(\) missing \d" % re.escape(place.part.bare_name), place.symptoms.text):
        for holder in place.nodes("parameters"):
            required = [node for node in code_children(holder) if node.type == "identifier"]
            for first in range(1, len(required) + 1):
                edits = (Edit(node.end_byte, node.end_byte, b"=None") for node in required[-first:])
                yield place.mutation(1 + first / 5, "default", holder, *edits)


def _may_be_none(node: Node) -> bool:
    """A call that is asked for its truth mostly answers yes or no."""
    return node.type in _VALUES and (
        node.type != "call" or text(field(node, "function")).endswith((b"get", b"getattr"))
    )


def _with_item(place: Place, cost: float, node: Node, item: bytes) -> Mutation:
    if node.type in ("tuple", "list", "set") and (items := code_children(node)):
        end = items[-1].end_byte
        return place.mutation(cost, "item", node, Edit(end, end, b", " + item))
    return place.replace(cost, "item", node, b"(%b, %b)" % (text(node), item))


def _stands_alone(node: Node) -> bool:
    return node.parent is not None and node.parent.type in (
        "assignment",
        "argument_list",
        "return_statement",
        "keyword_argument",
    )
