"""The variables that an edit may use, with as much of their types as the function's own file shows."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from tree_sitter import Node

from upfix.repair.place import Place, ancestors, code_children, part, text

Kind = Literal["integer", "real", "pointer", "array", "other", "any"]

_INTEGER = re.compile(rb"\b(char|short|int|long|unsigned|signed|bool|_Bool|[us]\d+|\w*(size|int|off|len|diff)\w*_t)\b")
_REAL = re.compile(rb"\b(float|double)\b")
_PYTHON_BINDERS = ("assignment", "augmented_assignment", "for_statement", "for_in_clause")
_PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "parameters", "lambda_parameters")
_PYTHON_SCOPES = ("function_definition", "lambda", "comprehension", "generator_expression")
_NEAREST = 12


@dataclass(frozen=True, slots=True)
class Variable:
    name: bytes
    kind: Kind
    type: bytes
    start: int
    end: int
    """It is in scope from `start` to `end`."""
    size: bytes = b""
    """An array's declared length."""

    @property
    def number(self) -> bool:
        return self.kind in ("integer", "real", "any")


class Scope:
    def __init__(self, place: Place) -> None:
        self.variables = list(_python_variables(place) if place.python else _c_variables(place))
        self._by_name: dict[bytes, list[Variable]] = {}
        for variable in reversed(self.variables):
            self._by_name.setdefault(variable.name, []).append(variable)
        self._uses: dict[bytes, list[int]] = {}
        for node in place.all_nodes("identifier"):
            self._uses.setdefault(text(node), []).append(node.start_byte)

    def named(self, node: Node) -> Variable | None:
        """The variable that an identifier stands for."""
        return next((v for v in self._by_name.get(text(node), ()) if v.start <= node.start_byte <= v.end), None)

    def at(self, node: Node) -> list[Variable]:
        """Those in scope, the ones used nearest first."""
        at = node.start_byte
        visible = {v.name: v for v in self.variables if v.start <= at <= v.end}.values()

        def distance(variable: Variable) -> int:
            uses = self._uses.get(variable.name, [-at])
            after = bisect_left(uses, at)
            return min(abs(at - use) for use in uses[max(0, after - 1) : after + 1])

        return sorted(visible, key=distance)[:_NEAREST]

    def kind(self, node: Node) -> Kind:
        """Of an expression; `any` where that is not known."""
        if node.type == "identifier":
            return variable.kind if (variable := self.named(node)) else "any"
        if node.type == "number_literal":
            return "real" if b"." in text(node) else "integer"
        if node.type in ("binary_expression", "parenthesized_expression", "unary_expression"):
            kinds = {self.kind(child) for child in code_children(node)}
            ranked: tuple[Kind, ...] = ("real", "pointer", "array", "any")
            return next((kind for kind in ranked if kind in kinds), "integer")
        return "pointer" if node.type in ("string_literal", "null") or text(node).startswith(b"&") else "any"


@lru_cache(maxsize=4)
def scope_of(place: Place) -> Scope:
    return Scope(place)


def declared_name(declarator: Node) -> Node:
    while declarator.type != "identifier" and declarator.named_children:
        declarator = part(declarator, "declarator") or declarator.named_children[0]
    return declarator


def _c_variables(place: Place) -> Iterator[Variable]:
    root = [place.node, *ancestors(place.node)][-1]
    globals_ = [node for node in root.named_children if node.type == "declaration"]
    for declaration in [*globals_, *place.all_nodes("declaration", "parameter_declaration")]:
        parameter = declaration.type == "parameter_declaration"
        end = place.node.end_byte if parameter or not declaration.parent else declaration.parent.end_byte
        base = text(part(declaration, "type"))
        for declarator in declaration.children_by_field_name("declarator"):
            shape = part(declarator, "declarator") if declarator.type == "init_declarator" else declarator
            if shape is None or b"(" in text(shape).partition(b"[")[0]:
                continue
            kind: Kind = "real" if _REAL.search(base) else "integer" if _INTEGER.search(base) else "other"
            size = b""
            if shape.type == "array_declarator" and not parameter:
                kind, size = "array", text(part(shape, "size"))
            elif shape.type in ("pointer_declarator", "array_declarator"):
                kind = "pointer"
            yield Variable(text(declared_name(shape)), kind, base, declarator.end_byte, end, size)


def _python_variables(place: Place) -> Iterator[Variable]:
    for node in place.all_nodes("identifier"):
        target = node
        while target.parent and target.parent.type in _PATTERNS:
            target = target.parent
        parent = target.parent
        if parent is None:
            continue
        binds = parent.type in _PYTHON_BINDERS and part(parent, "left") == target
        default = parent.type.endswith("_parameter") and parent.child(0) == node
        if binds or default or target.type.endswith("parameters"):
            holder = next((outer for outer in ancestors(node) if outer.type.endswith(_PYTHON_SCOPES)), place.node)
            starts = {"for_in_clause": holder.start_byte, "assignment": parent.end_byte}
            yield Variable(text(node), "any", b"", starts.get(parent.type, target.end_byte), holder.end_byte)
