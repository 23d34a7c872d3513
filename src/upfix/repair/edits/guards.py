"""Checks against each risk, which give up in the way that the function already does."""

import re
from collections.abc import Iterator
from functools import cache, partial

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.repair.edits.conditions import joined
from upfix.repair.edits.layout import beside, conditional, includes, rewrite, unindented
from upfix.repair.edits.risks import Risk, risks
from upfix.repair.edits.scope import scope_of
from upfix.repair.place import BLOCKS, LOOPS, Place, ancestors, bare, code_children, contains, part, text
from upfix.repair.variant import Mutation

_UNREPORTED_COST = 5.0
_OWN_EXITS = 5
_LEAVES = re.compile(rb"return|goto|raise|throw|(sys\.)?exit\(")
_FAILS = re.compile(rb"-\s*\w|NULL|nullptr|None|[Ff]alse|goto|raise|throw|E[A-Z_]{2}|[Ee]rr")


def missing_guards(place: Place) -> Iterator[Mutation]:
    seen, statements, exits = set(), set(place.statements), cache(partial(error_exits, place))
    for risk in risks(place):
        holders = [outer for outer in ancestors(risk.node) if outer in statements]
        if not holders or (holders[0], risk.bad) in seen:
            continue
        seen.add((holders[0], risk.bad))
        cost = risk.cost + (0.2 if risk.fault is place.symptoms.fault else _UNREPORTED_COST)
        for extra, edit in _protections(place, risk, holders, exits(holders[0].start_byte)):
            if edit:
                yield place.mutation(cost + extra, f"{risk.fault} guard", risk.node, edit, *includes(place, edit.text))


def error_exits(place: Place, at: int) -> dict[bytes, float]:
    """Ways to give up at this offset, cheapest first: as the function's own checks do, or as its type suggests."""
    own: dict[bytes, float] = {}
    # The last check before a place is the likeliest to clean up what is held there.
    for check in sorted(place.all_nodes("if_statement"), key=lambda n: (n.start_byte >= at, abs(at - n.start_byte))):
        body = part(check, "consequence")
        steps = (code_children(body) if body.type in BLOCKS else [body]) if body else []
        if steps and len(steps) <= 4 and _LEAVES.match(text(steps[-1])):
            cost = 0.1 * len(own) + (0 if _FAILS.search(text(body)) else 0.5)
            own.setdefault(b"\n".join(unindented(place, step) for step in steps), cost)
            own.setdefault(unindented(place, steps[-1]), cost + 0.4)
        if len(own) >= _OWN_EXITS:
            break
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
    codes = dict.fromkeys(re.findall(rb"return (-?\w*E[A-Z_]+);", place.source))
    return [b"return %b;" % value for value in (*values, *codes)][:6]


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
