"""GenProg's moves (delete, insert, replace, swap), and statements that are misplaced, missing or need a condition."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from upfix.repair.edits.conditions import tests
from upfix.repair.edits.layout import beside, conditional, includes, removal, rewrite, unindented
from upfix.repair.edits.scope import Variable, scope_of
from upfix.repair.place import JUMPS, LOOPS, Place, ancestors, contains, part, text
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_NEIGHBOURS = 10
_LONGEST_MOVED_BYTES = 1000
_ADDERS = (b"append", b"add")


def moved_statements(place: Place) -> Iterator[Mutation]:
    for index, statement in enumerate(place.statements):
        if statement.type == "declaration" or statement.end_byte - statement.start_byte > _LONGEST_MOVED_BYTES:
            continue
        code, simple = unindented(place, statement), statement.type in ("expression_statement", *JUMPS)
        frees = place.symptoms.fault is Fault.FREED and (b"free" in code or b"delete" in code) and simple
        if simple:
            yield place.mutation(4, "deletion", statement, removal(place, statement))
        needs = _outer_variables(place, statement)
        nearby = place.statements[max(0, index - _NEIGHBOURS) : index + 2 * _NEIGHBOURS]
        for other in nearby:
            if contains(statement, other) or not _fits(statement, needs, other):
                continue
            far = abs(other.start_point.row - statement.start_point.row) / 10
            for after in (False, True) if _is_last(other) or frees else (False,):
                if (edit := beside(place, other, code, after=after)) is None or (after and other.type in JUMPS):
                    continue
                gone = removal(place, statement)
                if edit.end <= gone.start or edit.start >= gone.end:
                    yield place.mutation((0.6 if frees else 4.4) + far, "move", statement, gone, edit)
                if statement.type == "expression_statement":
                    yield place.mutation(5.2 + far, "insertion", other, edit)
            if simple and other.type == statement.type and text(other) != text(statement):
                yield place.replace(5.8 + far, "replacement", other, code)


def missing_statements(place: Place) -> Iterator[Mutation]:
    for statement in place.statements:
        for after in (False, True) if _is_last(statement) and statement.type not in JUMPS else (False,):
            for code, cost in _new_statements(place, statement, after).items():
                if edit := beside(place, statement, code, after=after):
                    yield place.mutation(cost, "insertion", statement, edit, *includes(place, code))


def missing_conditions(place: Place) -> Iterator[Mutation]:
    """A statement that should run only sometimes, and a loop that should stop sooner."""
    for statement in place.statements:
        if statement.type not in ("expression_statement", *JUMPS):
            continue
        code, looping = unindented(place, statement), _in_loop(statement)
        for test, cost in tests(place, statement).items():
            if edit := rewrite(place, statement, conditional(place, test, code)):
                yield place.mutation(6 + cost, "condition", statement, edit)
            stop = conditional(place, test, b"break" + _end(place))
            if looping and _is_last(statement) and (edit := beside(place, statement, stop, after=True)):
                yield place.mutation(6.5 + cost, "condition", statement, edit)


def _new_statements(place: Place, at: Node, after: bool) -> dict[bytes, float]:
    variables = scope_of(place).at(at)[:6]
    numbers = [variable.name for variable in variables if variable.number]
    found: dict[bytes, float] = {}
    for i, target in enumerate(numbers):
        found |= {b"%b = 0" % target: 5.2 + i / 6, b"%b += 1" % target: 5.6 + i / 6, b"%b -= 1" % target: 6 + i / 6}
        found |= {b"%b = %b" % (target, b): 5.6 + (i + j) / 8 for j, b in enumerate(numbers) if b != target}
    for holder in numbers if place.python else ():
        for method in _methods(place, holder):
            found |= {b"%b.%b(%b)" % (holder, method, item): 4.8 for item in numbers if item != holder}
    in_case = any(outer.type == "case_statement" for outer in ancestors(at))
    if after and (_in_loop(at) or in_case):
        found[b"break"] = 2.5 if in_case else 4
    return {code + _end(place): cost for code, cost in found.items()}


def _methods(place: Place, name: bytes) -> list[bytes]:
    """How an item is added to this variable, if it starts as a list or a set."""
    starts = [text(part(node, "right")) for node in place.nodes("assignment") if text(part(node, "left")) == name]
    signs = ((b"[", b"list(", b"deque("), (b"set(",))
    return [method for method, sign in zip(_ADDERS, signs, strict=True) if any(s.startswith(sign) for s in starts)]


def _outer_variables(place: Place, statement: Node) -> list[Variable]:
    """Those that a C statement uses and does not declare."""
    names = set() if place.python else set(re.findall(rb"\w+", text(statement)))
    return [v for v in scope_of(place).variables if v.name in names and v.start <= statement.start_byte <= v.end]


def _fits(statement: Node, needs: list[Variable], at: Node) -> bool:
    """Would it compile there?"""
    if statement.type in ("break_statement", "continue_statement") and not _in_loop(at):
        return False
    return all(variable.start <= at.start_byte <= variable.end for variable in needs)


def _is_last(statement: Node) -> bool:
    following = statement.next_named_sibling
    while following and following.type == "comment":
        following = following.next_named_sibling
    return following is None or following.type == "else_clause"


def _in_loop(node: Node) -> bool:
    return any(outer.type in LOOPS for outer in ancestors(node))


def _end(place: Place) -> bytes:
    return b"" if place.python else b";"
