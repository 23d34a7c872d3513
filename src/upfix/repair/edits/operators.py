"""A wrong operator, at one place or at several, and operands that are swapped or spare."""

from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.statements import Statement
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import (
    BINARY,
    CALLS,
    COMPARISONS,
    LOGICAL,
    ORDERS,
    arguments,
    bare,
    code_children,
    grouped,
    operands,
    operator_of,
    text,
)
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_FAMILIES = [
    family.split()
    for family in (b"< <= > >= == !=", b"&& ||", b"and or", b"+ - * / % //", b"& | ^", b"<< >>", b"++ --")
] + [b"= += -= *= /=".split(), b"&= |= ^=".split(), [b"in", b"not in"], [b"is", b"is not"]]
_CONFUSED = {frozenset(pair.split()) for pair in (b"&& ||", b"and or", b"+ -", b"/ //", b"= +=", b"== !=")}
_SYMMETRIC = (b"==", b"!=", b"*", b"&", b"|", b"^", *LOGICAL, *ORDERS)
_INCLUSIVE = {b"<": b"<=", b">": b">="}
_BOUNDARIES = [set(pair) for pair in _INCLUSIVE.items()]
_CONSTANTS = ("number_literal", "char_literal", "integer", "string")
_WITH_OPERATOR = (*BINARY, "assignment_expression", "augmented_assignment", "update_expression")


def wrong_operators(place: Place) -> Iterator[Mutation]:
    groups: defaultdict[tuple[Statement | None, bytes], list[Node]] = defaultdict(list)
    for node in place.nodes(*_WITH_OPERATOR):
        if operator := operator_of(node):
            old, statement = text(operator), place.site_of(node).statement
            for new in _alternatives(place, node, old):
                off_by_one = place.symptoms.fault is Fault.BOUNDS and {old, new} in _BOUNDARIES
                yield place.replace(-0.7 if off_by_one else _cost(old, new), _kind(old, new), operator, new)
            if old == b"=" and node.parent and node.parent.type != "expression_statement":
                yield place.replace(1, "operator", operator, b"==")
            groups[statement, old].append(operator)
            if statement.words[:1] != (b"for",):
                groups[None, old].append(operator)
    # Who has made a mistake twice has most likely made it throughout, so the function comes before the statement.
    for (holder, old), operators in groups.items():
        for new in _alternatives(place, operators[0].parent or operators[0], old):
            cost = _cost(old, new) + (0.8 if holder else 0.4)
            yield from place.everywhere(cost, _kind(old, new), ((operator, new) for operator in operators))
    for holder in dict.fromkeys(holder for holder, _ in groups):
        for table in (_INCLUSIVE, {new: old for old, new in _INCLUSIVE.items()}):
            if all((holder, old) in groups for old in table):
                rows = ((operator, new) for old, new in table.items() for operator in groups[holder, old])
                yield from place.everywhere(1.7 if holder else 1.3, "boundary", rows)


def wrong_operands(place: Place) -> Iterator[Mutation]:
    for node in place.nodes(*BINARY):
        if len(pair := operands(node)) == 2:
            operator = text(operator_of(node))
            if operator not in _SYMMETRIC and (place.python or operator != b"+") and _interchangeable(place, *pair):
                yield _swap(place, 3, *pair)
            for kept in pair if operator not in COMPARISONS else ():
                if operator in LOGICAL or _interchangeable(place, node, kept):
                    yield place.replace(3.5, "dropped operand", node, text(kept))
    for node in place.nodes("argument_list", "tuple", "expression_list", "pattern_list", "subscript"):
        items = [item for item in code_children(node)[node.type == "subscript" :] if "string" not in item.type]
        for index, first in enumerate(items):
            for second in items[index + 1 : index + 4]:
                is_named = "keyword_argument" in (first.type, second.type)
                if text(first) != text(second) and not is_named and _interchangeable(place, first, second):
                    yield _swap(place, 2.2, first, second)
    for node in place.nodes("conditional_expression"):
        if len(parts := code_children(node)) == 3:
            yield _swap(place, 3, parts[not place.python], parts[2])
    for node in place.nodes("unary_expression", "unary_operator", "not_operator", "cast_expression"):
        yield place.replace(2.5, "dropped operator", node, text(code_children(node)[-1]))
    for node in place.nodes(*CALLS):
        given = arguments(node)
        is_used = node.parent is not None and node.parent.type != "expression_statement"
        if len(given) == 1 and is_used and _interchangeable(place, node, given[0]):
            yield place.replace(3.5, "dropped call", node, grouped(given[0]))


def misread_conditions(place: Place) -> Iterator[Mutation]:
    """What reads well as mathematics or English, but means something else: `a < b < c` in C, and `a == 1 || 2`."""
    chains, lists = [], []
    for node in place.nodes(*BINARY):
        if len(pair := operands(node)) != 2:
            continue
        left, operator = pair[0], text(operator_of(node))
        if not place.python and operator in COMPARISONS and text(operator_of(left)) in COMPARISONS:
            chains.append((left, b"%b && %b" % (text(left), text(operands(left)[1]))))
        while text(operator_of(left)) in LOGICAL:
            left = operands(left)[0]
        if operator in LOGICAL and text(operator_of(bare(left))) in COMPARISONS and pair[1].type in _CONSTANTS:
            head = b"%b %b " % (text(operands(bare(left))[0]), text(operator_of(bare(left))))
            lists.append((pair[1], head + text(pair[1])))
    for rows in (chains, lists):
        apart = list({node.start_byte: (node, new) for node, new in rows}.values())
        yield from (place.replace(1.5, "condition", node, new) for node, new in rows)
        yield from place.everywhere(1.2, "condition", apart)


def _alternatives(place: Place, node: Node, old: bytes) -> list[bytes]:
    """Those that its operands' types allow."""
    family = next((family for family in _FAMILIES if old in family), [])
    categories = {scope_of(place).category(child) for child in code_children(node)}
    unfit = {old} if place.python else {old, b"//"}
    if Category.REAL in categories:
        unfit.add(b"%")
    if not all(category.may_be_number for category in categories):
        unfit |= {b"*", b"/", b"//", b"%", b"*=", b"/=", b"-="} | (set() if place.python else {b"+="})
        # That two addresses are compared for equality does not mean that they have an order.
        unfit |= set() if old in ORDERS else set(ORDERS)
    return [new for new in family if new not in unfit]


def _interchangeable(place: Place, one: Node, other: Node) -> bool:
    """May one stand where the other does, as far as their types are known?"""
    categories = [scope_of(place).category(node) for node in (one, other)]
    if place.python or Category.UNKNOWN in categories:
        return True
    return categories[0].may_be_number == categories[1].may_be_number


def _kind(old: bytes, new: bytes) -> str:
    return "boundary" if {old, new} in _BOUNDARIES else "operator"


def _cost(old: bytes, new: bytes) -> float:
    if {old, new} in _BOUNDARIES:
        return 1
    return 1.6 if {old, new} in _CONFUSED else 2.2 if old in COMPARISONS else 3


def _swap(place: Place, cost: float, first: Node, second: Node) -> Mutation:
    return place.replace(cost, "swap", first, text(second), Edit(second.start_byte, second.end_byte, text(first)))
