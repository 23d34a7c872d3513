"""A function under suspicion, and the interface of all that proposes edits to one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.languages import Language, language_of
from upfix.code.layout import line_end_of, style_of
from upfix.repair.symptoms import Symptoms
from upfix.repair.variant import Mutation

BLOCKS = ("compound_statement", "case_statement", "block", "module")
LOOPS = ("for_statement", "while_statement", "do_statement", "for_range_loop")
JUMPS = ("return_statement", "break_statement", "continue_statement", "goto_statement", "raise_statement")
_UNMEASURED_COST, _LEAST_COST = 1.0, 0.1
_ASSERTION = re.compile(rb"(?i)(self\.)?(assert|expect_|check_?\w*\()")


@dataclass(frozen=True, eq=False)
class Place:
    """A function; or, where `node` is the root of the tree, what the file holds outside its functions."""

    path: str
    source: bytes
    node: Node
    lines: range
    """Those to edit. A long function makes several places."""
    line_costs: Mapping[int, float]
    """How unlikely each measured line is to hold the fault. Lines count from 1."""
    symptoms: Symptoms
    rank: int = 0
    """Among the places of its program, from 0 for the most suspicious."""
    first: bool = True
    """Its program is the one that the search began with."""

    @cached_property
    def language(self) -> Language:
        return language_of(self.path)

    @cached_property
    def python(self) -> bool:
        return self.language.indented

    @cached_property
    def least_cost(self) -> float:
        return min(self.line_costs.values())

    @cached_property
    def eol(self) -> bytes:
        return line_end_of(self.source)

    @cached_property
    def words(self) -> frozenset[bytes]:
        """Of the whole file."""
        return frozenset(re.findall(rb"\w+", self.source))

    @cached_property
    def step(self) -> bytes:
        """One level of indentation."""
        style = style_of(self.source)
        return style.indent(style.step or 4)

    @cached_property
    def _by_type(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        pending = self.node.named_children[::-1]
        while pending:
            node = pending.pop()
            apart = node.type == "function_definition" and self.node.parent is None
            asserts = node.type in ("expression_statement", "assert_statement") and _ASSERTION.match(text(node))
            if not (apart or asserts or node.type in ("comment", "ERROR") or _is_docstring(node)):
                found[node.type].append(node)
                pending += node.named_children[::-1]
        return found

    def nodes(self, *types: str) -> list[Node]:
        """Those of `all_nodes` that start on its `lines`."""
        return [node for node in self.all_nodes(*types) if node.start_point.row + 1 in self.lines]

    def all_nodes(self, *types: str) -> list[Node]:
        """In the order of the source. Assertions and what does not parse are left out: they are never edited."""
        return sorted((node for kind in types for node in self._by_type.get(kind, ())), key=lambda n: n.start_byte)

    @cached_property
    def statements(self) -> list[Node]:
        kinds = [kind for kind in self._by_type if kind.endswith("_statement") and "import" not in kind]
        found = self.nodes(*kinds, "declaration")
        inside = (node for node in found if node.parent and node.parent.type != "translation_unit")
        return [node for node in inside if node.type not in BLOCKS and not _is_loop_start(node)]

    def cost(self, node: Node) -> float:
        """That of its line or, where that was not measured, of its statement's."""
        for line in (node.start_point.row + 1, statement_of(node).start_point.row + 1):
            if line in self.line_costs:
                return self.line_costs[line]
        return self.least_cost + _UNMEASURED_COST

    def mutation(self, cost: float, kind: str, at: Node, *edits: Edit) -> Mutation:
        return Mutation(max(cost + self.cost(at), _LEAST_COST), kind, self.path, edits)

    def replace(self, cost: float, kind: str, node: Node, new: bytes, *more: Edit) -> Mutation:
        return self.mutation(cost, kind, node, Edit(node.start_byte, node.end_byte, new), *more)

    def everywhere(self, cost: float, kind: str, replacements: Iterable[tuple[Node, bytes]]) -> Iterator[Mutation]:
        """One mistake, mended at each place where it was made, if that is more than one."""
        rows = list(replacements)
        if len(rows) > 1:
            edits = (Edit(node.start_byte, node.end_byte, new) for node, new in rows)
            likeliest = min((node for node, _ in rows), key=self.cost)
            yield self.mutation(cost, kind, likeliest, *edits)._replace(repeated=True)

    def indent(self, node: Node) -> bytes:
        """That of the line on which it starts."""
        line = self.source[self.source.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def starts_line(self, node: Node) -> bool:
        return len(self.indent(node)) == node.start_point.column


Source = Callable[[Place], Iterable[Mutation]]
"""A source of candidates: edits on the syntax tree, stored fixes, a repair model or an LLM."""


def text(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def part(node: Node, field: str) -> Node | None:
    return node.child_by_field_name(field)


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield parent
        node = parent


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def statement_of(node: Node) -> Node:
    """The innermost statement that holds it."""
    while not node.type.endswith(("_statement", "declaration", "_clause")) and node.parent:
        node = node.parent
    return node


def code_children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def bare(node: Node) -> Node:
    """Without the parentheses around it."""
    while node.type in ("parenthesized_expression", "condition_clause") and len(inner := code_children(node)) == 1:
        node = inner[0]
    return node


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [child.type for child in node.children] == ["string"]


def _is_loop_start(node: Node) -> bool:
    return node.parent is not None and part(node.parent, "initializer") == node
