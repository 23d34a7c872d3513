"""Expressions, as nodes of a syntax tree. Statements, scopes and declarations come from `code/`."""

from collections.abc import Iterator

from tree_sitter import Node

BINARY = ("binary_expression", "binary_operator", "boolean_operator", "comparison_operator")
CALLS = ("call", "call_expression")
LOOPS = ("for_statement", "while_statement", "do_statement")
NUMBERS = ("number_literal", "integer")
ORDERS = (b"<", b"<=", b">", b">=")
COMPARISONS = (*ORDERS, b"==", b"!=")
LOGICAL = (b"&&", b"||", b"and", b"or")

_LOOSE = (*BINARY, "conditional_expression", "assignment_expression", "not_operator", "lambda", "expression_list")
_READERS = (
    *BINARY,
    *("argument_list", "return_statement", "for_statement", "for_in_clause", "yield", "keyword_argument", "tuple"),
    *("assignment", "augmented_assignment", "assignment_expression", "init_declarator", "conditional_expression"),
    *("subscript", "subscript_expression", "expression_list", "pair"),
)


def text(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def field(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield parent
        node = parent


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def code_children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def bare(node: Node) -> Node:
    """Without the parentheses around it."""
    while node.type in ("parenthesized_expression", "condition_clause") and len(inner := code_children(node)) == 1:
        node = inner[0]
    return node


def grouped(node: Node) -> bytes:
    """Its text, fit to be an operand."""
    return b"(%b)" % text(node) if node.type in _LOOSE else text(node)


def condition_of(node: Node) -> Node | None:
    """Of a branch, a loop, a conditional expression or the filter of a comprehension."""
    if node.type == "if_clause":
        return code_children(node)[0]
    # Python's grammar does not name it.
    return field(node, "condition") or (code_children(node)[1] if node.type == "conditional_expression" else None)


def operator_of(node: Node) -> Node | None:
    return field(node, "operator") or field(node, "operators")


def operands(node: Node) -> list[Node]:
    return code_children(node) if node.type in BINARY else []


def arguments(call: Node) -> list[Node]:
    holder = field(call, "arguments")
    if holder is None:
        return []
    return code_children(holder) if holder.type == "argument_list" else [holder]


def is_read(node: Node) -> bool:
    """As a whole value: it is neither a target, a keyword nor what is indexed."""
    parent = node.parent
    if parent is None or parent.type not in _READERS:
        return False
    is_first = parent.named_child(0) == node
    return not is_first or parent.type in (*BINARY, "argument_list", "return_statement", "yield", "tuple")


def is_member(node: Node) -> bool:
    return node.parent is not None and node in (field(node.parent, "attribute"), field(node.parent, "field"))
