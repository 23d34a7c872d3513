"""A wrong operator, at one place or at several, and operands that are swapped or spare."""

from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.repair.edits.scope import scope_of
from upfix.repair.place import Place, bare, code_children, part, statement_of, text
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

BINARY = ("binary_expression", "binary_operator", "boolean_operator", "comparison_operator")
ORDERS = (b"<", b"<=", b">", b">=")
COMPARISONS = (*ORDERS, b"==", b"!=")
LOGICAL = (b"&&", b"||", b"and", b"or")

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


def operator_of(node: Node) -> Node | None:
    return part(node, "operator") or part(node, "operators")


def operands(node: Node) -> list[Node]:
    return code_children(node) if node.type in BINARY else []


def wrong_operators(place: Place) -> Iterator[Mutation]:
    groups: defaultdict[tuple[Node | None, bytes], list[Node]] = defaultdict(list)
    for node in place.nodes(*_WITH_OPERATOR):
        if operator := operator_of(node):
            old, statement = text(operator), statement_of(node)
            for new in _alternatives(place, node, old):
                off_by_one = place.symptoms.fault is Fault.BOUNDS and {old, new} in _BOUNDARIES
                yield place.replace(-0.7 if off_by_one else _cost(old, new), "operator", operator, new)
            if old == b"=" and node.parent and node.parent.type != "expression_statement":
                yield place.replace(1, "operator", operator, b"==")
            groups[statement, old].append(operator)
            if statement.type != "for_statement":
                groups[None, old].append(operator)
    # Who has made a mistake twice has most likely made it throughout, so the function comes before the statement.
    for (holder, old), operators in groups.items():
        for new in _alternatives(place, operators[0].parent or operators[0], old):
            cost = _cost(old, new) + (0.8 if holder else 0.4)
            yield from place.everywhere(cost, "operator", ((operator, new) for operator in operators))
    for holder in dict.fromkeys(holder for holder, _ in groups):
        for table in (_INCLUSIVE, {new: old for old, new in _INCLUSIVE.items()}):
            if all((holder, old) in groups for old in table):
                rows = ((operator, new) for old, new in table.items() for operator in groups[holder, old])
                yield from place.everywhere(1.7 if holder else 1.3, "operator", rows)


def wrong_operands(place: Place) -> Iterator[Mutation]:
    for node in place.nodes(*BINARY):
        if len(pair := operands(node)) == 2:
            operator = text(operator_of(node))
            if operator not in _SYMMETRIC and (place.python or operator != b"+"):
                yield _swap(place, 3, *pair)
            for kept in pair if operator not in COMPARISONS else ():
                yield place.replace(3.5, "dropped operand", node, text(kept))
    for node in place.nodes("argument_list", "tuple", "expression_list", "pattern_list", "subscript"):
        items = [item for item in code_children(node)[node.type == "subscript" :] if "string" not in item.type]
        for index, first in enumerate(items):
            for second in items[index + 1 : index + 4]:
                if text(first) != text(second) and "keyword_argument" not in (first.type, second.type):
                    yield _swap(place, 2.2, first, second)
    for node in place.nodes("unary_expression", "unary_operator", "not_operator", "cast_expression"):
        yield place.replace(2.5, "dropped operator", node, text(code_children(node)[-1]))
    for node in place.nodes("call", "call_expression"):
        arguments = code_children(part(node, "arguments") or node)
        if len(arguments) == 1 and node.parent and node.parent.type != "expression_statement":
            yield place.replace(3.5, "dropped call", node, grouped(arguments[0]))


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


def grouped(node: Node) -> bytes:
    """Its text, fit to be an operand."""
    loose = node.type in (*BINARY, "conditional_expression", "assignment_expression", "not_operator")
    return b"(%b)" % text(node) if loose else text(node)


def _alternatives(place: Place, node: Node, old: bytes) -> list[bytes]:
    family = next((family for family in _FAMILIES if old in family), [])
    unfit = {old}
    if not place.python:
        kinds = {scope_of(place).kind(child) for child in code_children(node)}
        unfit |= {b"//"} | ({b"%"} if "real" in kinds else set())
        if kinds & {"pointer", "array", "other"}:
            unfit |= {b"*", b"/", b"%", b"*=", b"/=", b"+=", b"-="}
    return [new for new in family if new not in unfit]


def _cost(old: bytes, new: bytes) -> float:
    if {old, new} in _BOUNDARIES:
        return 1
    return 1.6 if {old, new} in _CONFUSED else 2.2 if old in COMPARISONS else 3


def _swap(place: Place, cost: float, first: Node, second: Node) -> Mutation:
    return place.replace(cost, "swap", first, text(second), Edit(second.start_byte, second.end_byte, text(first)))
