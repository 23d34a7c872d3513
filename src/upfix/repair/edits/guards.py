"""Checks for null, bounds, overflow and a zero divisor, which give up in the way that the function already does."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.repair.edits.conditions import joined
from upfix.repair.edits.layout import beside, conditional, includes, rewrite, unindented
from upfix.repair.edits.operators import BINARY, grouped, operands, operator_of
from upfix.repair.edits.scope import scope_of
from upfix.repair.place import BLOCKS, LOOPS, Place, ancestors, bare, code_children, contains, part, text
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_SIZE_NAME = re.compile(rb"(?i)len|size|count|cap|max|num|limit|total|avail|^n\w?$|sz|width|rows|cols")
_SIZED_COPY = re.compile(rb"mem(cpy|move|set|cmp)|strn(cpy|cat)|read|recv")
_LIMITS = {
    b"size_t": b"SIZE",
    b"unsigned long": b"ULONG",
    b"long long": b"LLONG",
    b"long": b"LONG",
    b"unsigned": b"UINT",
}
_UNREPORTED_COST = 5.0


class Risk(NamedTuple):
    """`node` goes wrong when `bad` holds, and not when `good` does."""

    fault: Fault
    node: Node
    bad: bytes
    good: bytes = b""
    cost: float = 0
    clamp: bytes = b""
    """A statement that brings the value into range."""


def missing_guards(place: Place) -> Iterator[Mutation]:
    seen, statements = set(), set(place.statements)
    exits = error_exits(place)
    for risk in (*_null_risks(place), *_bounds_risks(place), *_arithmetic_risks(place)):
        holders = [outer for outer in ancestors(risk.node) if outer in statements]
        if not holders or (holders[0], risk.bad) in seen:
            continue
        seen.add((holders[0], risk.bad))
        cost = risk.cost + (0.2 if risk.fault is place.symptoms.fault else _UNREPORTED_COST)
        for extra, edit in _protections(place, risk, holders, exits):
            if edit:
                yield place.mutation(cost + extra, f"{risk.fault} guard", risk.node, edit, *includes(place, edit.text))


def error_exits(place: Place) -> dict[bytes, float]:
    """Ways to give up, with their costs: as the function's own checks do, or else as its type suggests."""
    found: dict[bytes, float] = {}
    for check in place.all_nodes("if_statement"):
        body = part(check, "consequence")
        steps = (code_children(body) if body.type in BLOCKS else [body]) if body else []
        if steps and len(steps) <= 4 and re.match(rb"return|goto|raise|throw|(sys\.)?exit\(", text(steps[-1])):
            fails = re.search(rb"-\s*\w|NULL|nullptr|None|[Ff]alse|goto|raise|throw|E[A-Z_]{2}|[Ee]rr", text(body))
            cost = 0.1 * len(found) + (0 if fails else 0.5)
            found.setdefault(b"\n".join(unindented(place, step) for step in steps), cost)
            found.setdefault(unindented(place, steps[-1]), cost + 0.4)
    own = dict(list(found.items())[:5])
    usual = {code: (1 if own else 0.2) + rank / 5 for rank, code in enumerate(_usual_exits(place))}
    return dict(sorted((usual | own).items(), key=lambda item: item[1]))


def _usual_exits(place: Place) -> list[bytes]:
    if place.python:
        values = [b"return " + value for value in (b"None", b"0", b"False", b"[]", b'""', b"-1")]
        return [*values, b"raise ValueError"] if place.node.parent else []
    returns, declarator = text(part(place.node, "type")), text(part(place.node, "declarator"))
    if declarator.startswith(b"*"):
        return [b"return NULL;"]
    if returns in (b"void", b""):
        return [b"return;"]
    if b"bool" in returns.lower() and b"false" in place.source:
        return [b"return false;"]
    values = [b"1", b"0"] if declarator.startswith(b"main") else [b"-1", b"0", b"1"]
    return [
        b"return %b;" % value
        for value in (*values, *dict.fromkeys(re.findall(rb"return (-?\w*E[A-Z_]+);", place.source)))
    ][:6]


def _protections(
    place: Place, risk: Risk, holders: list[Node], exits: dict[bytes, float]
) -> Iterator[tuple[float, Edit | None]]:
    statement, end = holders[0], b"" if place.python else b";"
    loop = next((outer for outer in holders if outer.type in LOOPS), None)
    exits = exits | ({b"break" + end: 1.6, b"continue" + end: 1.7} if loop and loop != statement else {})
    # Before the statement itself and, where the variables allow, before all that holds it.
    for anchor, extra in {holders[-1]: 0.3, statement: 0}.items():
        if anchor == statement or _in_scope(place, risk.bad, anchor):
            for code, cost in exits.items():
                if anchor == statement or not code.startswith((b"break", b"continue")):
                    yield extra + cost, beside(place, anchor, conditional(place, risk.bad, code))
    if risk.clamp:
        yield 1.5, beside(place, statement, conditional(place, risk.bad, risk.clamp))
    if risk.good and statement.type == "expression_statement":
        yield 1.8, rewrite(place, statement, conditional(place, risk.good, unindented(place, statement)))
    for holder in dict.fromkeys(filter(None, (statement, loop))):
        if condition := part(holder, "condition"):
            condition = bare(condition)
            for clause, both in ((risk.good, True), (risk.bad, False)):
                if clause and (both or (holder.type not in LOOPS and contains(condition, risk.node))):
                    new = joined(place, condition, clause, both=both, in_front=True)
                    yield 0.9, Edit(condition.start_byte, condition.end_byte, new)


def _in_scope(place: Place, condition: bytes, at: Node) -> bool:
    names = set(re.findall(rb"\w+", condition))
    used = [variable for variable in scope_of(place).variables if variable.name in names]
    return {v.name for v in used} == {v.name for v in used if v.start <= at.start_byte <= v.end}


def _null_risks(place: Place) -> Iterator[Risk]:
    scope = scope_of(place)
    for node in place.nodes("field_expression", "pointer_expression", "subscript_expression", "attribute", "subscript"):
        base = bare(code_children(node)[0])
        if text(operator_of(node)) not in (b"&", b".") and scope.kind(base) in ("pointer", "any"):
            yield _null_risk(place, base, 0)
    for arguments in place.nodes("argument_list"):
        for node in code_children(arguments):
            if node.type in ("identifier", "field_expression") and scope.kind(node) in ("pointer", "any"):
                yield _null_risk(place, node, 0.3)


def _null_risk(place: Place, node: Node, cost: float) -> Risk:
    forms = (b"%b is None", b"%b is not None") if place.python else (b"%b == NULL", b"%b != NULL")
    if not place.python and (b"= NULL)" not in place.source and b"(!" in place.source):
        forms = (b"!%b", b"%b")
    calls = 2 * (b"(" in text(node) or b"++" in text(node))
    return Risk(Fault.NULL, node, forms[0] % text(node), forms[1] % text(node), cost + calls)


def _bounds_risks(place: Place) -> Iterator[Risk]:
    either, both = (b"or", b"and") if place.python else (b"||", b"&&")
    for node in place.nodes("subscript_expression", "subscript"):
        base, index = code_children(node)[0], code_children(node)[-1]
        at = text(index).strip(b"[]").replace(b"++", b"").replace(b"--", b"")
        if index.type == "slice":
            continue
        for size, cost in _sizes(place, base, at).items():
            over, under = b"%b >= %b" % (at, size), b"%b < %b" % (at, size)
            # An index that counts up from zero cannot be negative; one from outside can.
            signed = not re.search(
                rb"\b%b\s*=\s*0|(size_t|unsigned[\w ]*) %b\b|^\d" % ((re.escape(at),) * 2), text(place.node)
            )
            yield Risk(Fault.BOUNDS, node, over, under, cost + 0.15 * signed)
            if signed and not at.isdigit():
                inside = b"%b >= 0 %b %b" % (at, both, under)
                yield Risk(Fault.BOUNDS, node, b"%b < 0 %b %b" % (at, either, over), inside, cost)
            yield Risk(Fault.BOUNDS, node, b"%b + 1 >= %b" % (at, size), b"%b + 1 < %b" % (at, size), cost + 0.7)
        yield Risk(Fault.BOUNDS, node, b"%b < 0" % at, b"%b >= 0" % at, 1)
        if place.python:
            yield Risk(Fault.BOUNDS, node, b"not " + text(base), text(base), 0.2)
            yield Risk(Fault.BOUNDS, node, b"%b not in %b" % (at, text(base)), b"%b in %b" % (at, text(base)), 0.5)
    for call in place.nodes("call_expression"):
        yield from _copy_risks(place, call)


def _copy_risks(place: Place, call: Node) -> Iterator[Risk]:
    name, arguments = text(part(call, "function")), code_children(part(call, "arguments") or call)
    if name in (b"strcpy", b"strcat") and len(arguments) == 2:
        length = b" + ".join(b"strlen(%b)" % text(argument) for argument in arguments[name == b"strcpy" :])
        for size, cost in _sizes(place, arguments[0], b"").items():
            yield Risk(Fault.BOUNDS, call, b"%b >= %b" % (length, size), cost=cost)
    elif _SIZED_COPY.fullmatch(name) and len(arguments) >= 3:
        count = text(arguments[2])
        for buffer in arguments[:2]:
            base, *offset = operands(bare(buffer)) or [buffer]
            reach = b" + ".join([*map(text, offset), count])
            for size, cost in _sizes(place, base, count).items():
                clamp = (
                    b"%b = %b;" % (count, size) if count.decode(errors="replace").isidentifier() and not offset else b""
                )
                yield Risk(Fault.BOUNDS, call, b"%b > %b" % (reach, size), cost=cost, clamp=clamp)
                yield Risk(
                    Fault.BOUNDS,
                    call,
                    b"%b >= %b" % (reach, size),
                    cost=cost + 0.3,
                    clamp=clamp and clamp[:-1] + b" - 1;",
                )
                yield Risk(Fault.BOUNDS, call, b"%b < 0 || %b > %b" % (count, reach, size), cost=cost + 0.5)


def _sizes(place: Place, base: Node, index: bytes) -> dict[bytes, float]:
    """What may hold the length of an array, with costs."""
    if place.python:
        return {b"len(%b)" % text(base): 0}
    scope = scope_of(place)
    variable, own = scope.named(base), b"sizeof(%b) / sizeof(%b[0])" % (text(base), text(base))
    if variable and variable.kind == "array":
        return {variable.size or own: 0}
    found: dict[bytes, float] = {}
    if base.type == "field_expression":
        owner = text(base).removesuffix(field := text(part(base, "field")))
        declared = re.search(rb"\w[ *]+%b\[(\w+)\];" % re.escape(field), place.source)
        found[declared[1] if declared else own] = 0 if declared else 1.2
        fields = re.findall(rb"(?:->|\.|int |_t |unsigned )(\w+)\b(?!\()", place.source)
        found |= {owner + name: 0.1 for name in list(dict.fromkeys(filter(_SIZE_NAME.search, fields)))[:4]}
    for other in scope.at(base):
        if other.kind == "integer":
            found.setdefault(other.name, 0.2 if _SIZE_NAME.search(other.name) else 1.5)
    for name in re.findall(rb"\w+(?:->|\.)\w+|\b[A-Z][A-Z_]+\b", text(place.node)) + re.findall(
        rb"#define (\w+)", place.source
    ):
        if _SIZE_NAME.search(name) and len(found) < 14:
            found.setdefault(name, 0.8)
    found.pop(index, None)
    return found


def _arithmetic_risks(place: Place) -> Iterator[Risk]:
    for node in place.nodes(*BINARY, "assignment_expression", "augmented_assignment"):
        operator, pair = text(operator_of(node)).removesuffix(b"="), code_children(node)
        if len(pair) != 2:
            continue
        b = grouped(pair[1])
        if operator in (b"/", b"%", b"//") and not b.isdigit():
            divisor = text(bare(pair[1])) if not operands(bare(pair[1])) else b
            yield Risk(Fault.ZERO, node, b"%b == 0" % divisor, b"%b != 0" % divisor)
            yield Risk(Fault.ZERO, node, b"%b <= 0" % divisor, b"%b > 0" % divisor, 0.6)
        if not place.python:
            yield from (
                Risk(Fault.OVERFLOW, node, bad, cost=rank / 3)
                for rank, bad in enumerate(_overflows(place, pair, operator))
            )


def _overflows(place: Place, pair: list[Node], operator: bytes) -> list[bytes]:
    a, b = map(grouped, pair[::-1] if text(pair[0]).isdigit() and operator in (b"+", b"*") else pair)
    types = b" ".join(variable.type for node in pair if (variable := scope_of(place).named(bare(node))))
    limit = next((limit for name, limit in _LIMITS.items() if name in types), b"INT")
    names = {b"a": a, b"b": b, b"max": limit + b"_MAX", b"min": limit + b"_MIN"}
    forms = {
        b"+": [
            b"(%(b)b > 0 && %(a)b > %(max)b - %(b)b) || (%(b)b < 0 && %(a)b < %(min)b - %(b)b)",
            b"%(a)b > %(max)b - %(b)b",
        ],
        b"-": [b"(%(b)b < 0 && %(a)b > %(max)b + %(b)b) || (%(b)b > 0 && %(a)b < %(min)b + %(b)b)", b"%(a)b < %(b)b"],
        b"*": [
            b"%(b)b > 0 && (%(a)b > %(max)b / %(b)b || %(a)b < %(min)b / %(b)b)",
            b"%(b)b != 0 && %(a)b > %(max)b / %(b)b",
        ],
        b"/": [b"%(a)b == %(min)b && %(b)b == -1"],
        b"<<": [b"%(b)b < 0 || %(b)b >= 31"],
    }.get(operator, [])
    unsigned = limit[:1] in b"SU"
    return [form % names for form in forms if not (b"%(min)b" in form and (unsigned or b.isdigit()))]
