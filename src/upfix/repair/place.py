"""A function under suspicion, and the interface of all that proposes edits to one."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.lang.c import standard_header
from upfix.code.languages import Language
from upfix.code.statements import Kind, Statement
from upfix.code.syntax import parse
from upfix.code.tokens import BOM
from upfix.code.unit import Part
from upfix.repair.project import Project
from upfix.repair.site import Site, Writer, first_of_chain
from upfix.repair.symptoms import Symptoms
from upfix.repair.variant import Mutation

NOT_RUN_COST = 3.5
"""Of a line that no failing test runs, beyond that of the least suspect line that one does."""

_UNMEASURED_COST, _LEAST_COST = 1.0, 0.1
_ASSERTION = re.compile(rb"(?i)(self\.)?(\w*assert|expect_|check_?\w*\()")
_NOT_MOVED = (b"import", b"from", b"class", b"def", b"@", b"global", b"nonlocal", b"typedef")
_INCLUDE = re.compile(rb"(?m)(?:^#[ \t]*include\b.*\n)+")
_DEFINES_NULL = re.compile(rb"<(stddef|stdio|stdlib|string)\.h>")


@dataclass(frozen=True, eq=False)
class Place:
    """A function, or what a file holds outside its functions."""

    project: Project
    path: str
    part: Part
    lines: range
    """Those to edit. A long function makes several places."""
    line_costs: Mapping[int, float]
    """How unlikely each measured line is to hold the fault. Lines count from 1."""
    symptoms: Symptoms
    rank: int = 0
    """Among the places of its program, from 0 for the most suspicious."""
    first: bool = True
    """Its program is the one that the search began with."""
    allowed: frozenset[int] | None = None
    """The only lines of its file that may change, where the user has named some."""
    try_out: Callable[[Mutation], str] | None = None
    """Builds and tests a mutation with the user's commands, and says why it fails; nothing if it passes."""

    @property
    def source(self) -> bytes:
        return self.part.unit.source

    @property
    def language(self) -> Language:
        return self.part.unit.language

    @property
    def python(self) -> bool:
        return self.language.indented

    @property
    def is_function(self) -> bool:
        return bool(self.part.name)

    @cached_property
    def text(self) -> bytes:
        return self.source[self.part.start : self.part.end]

    @cached_property
    def least_cost(self) -> float:
        return min(self.line_costs.values())

    @property
    def writer(self) -> Writer:
        return _file(self.source, self.python).writer

    @property
    def words(self) -> frozenset[bytes]:
        """Of the whole file."""
        return _file(self.source, self.python).words

    def line(self, offset: int) -> int:
        return bisect_right(_file(self.source, self.python).line_starts, offset)

    def nodes(self, *types: str) -> list[Node]:
        """Those of `all_nodes` that start on its `lines`."""
        return [node for node in self.all_nodes(*types) if node.start_point.row + 1 in self.lines]

    def all_nodes(self, *types: str) -> list[Node]:
        """In the order of the source. Assertions and what does not parse are left out: they are never edited."""
        return sorted((node for kind in types for node in self._by_type.get(kind, ())), key=lambda n: n.start_byte)

    def site(self, statement: Statement) -> Site:
        if statement not in self._sites:
            self._sites[statement] = Site(self.part, statement, self.writer)
        return self._sites[statement]

    def site_of(self, at: Node | Site) -> Site:
        """The innermost statement that holds it."""
        return at if isinstance(at, Site) else self.site(self.part.statement_at(at.start_byte))

    def holders(self, at: Node | Site) -> list[Site]:
        """Those of `sites` that hold it, the innermost first."""
        statement = self.site_of(at).statement
        chains = dict.fromkeys(map(first_of_chain, (statement, *statement.ancestors())))
        return [self.site(head) for head in chains if self._is_site(head)]

    @cached_property
    def sites(self) -> list[Site]:
        """The statements on its `lines` that may be moved, or have others put beside them."""
        found = (self.site(statement) for statement in self.part.body.code if self._is_site(statement))
        return [site for site in found if site.line in self.lines]

    def cost(self, at: Node | Site) -> float:
        """That of its line or, where that was not measured, of its statement's."""
        own = self.line_costs.get(self.line(at.start_byte))
        if own is not None:
            return own
        site = self.site_of(at)
        if site.line in self.line_costs:
            return self.line_costs[site.line]
        # coverage.py lists only the lines that ran.
        if self.python and self.is_function and site.kind in (Kind.SIMPLE, Kind.EXIT):
            return max(self.line_costs.values()) + NOT_RUN_COST
        return self.least_cost + _UNMEASURED_COST

    def mutation(self, cost: float, kind: str, at: Node | Site, *edits: Edit) -> Mutation:
        where = self.cost(at)
        return Mutation(max(cost + where, _LEAST_COST), kind, self.path, edits, place_cost=where)

    def replace(self, cost: float, kind: str, node: Node | Site, new: bytes, *more: Edit) -> Mutation:
        return self.mutation(cost, kind, node, Edit(node.start_byte, node.end_byte, new), *more)

    def attempt(self, cost: float, kind: str, at: Node | Site, edit: Edit | None) -> Iterator[Mutation]:
        """The mutation of an edit that may not be possible, with the headers that it needs."""
        if edit:
            yield self.mutation(cost, kind, at, edit, *self.includes(edit.text))

    def everywhere(self, cost: float, kind: str, replacements: Iterable[tuple[Node, bytes]]) -> Iterator[Mutation]:
        """One mistake, mended at each place where it was made, if that is more than one."""
        rows = list(replacements)
        if len(rows) > 1:
            edits = (Edit(node.start_byte, node.end_byte, new) for node, new in rows)
            likeliest = min((node for node, _ in rows), key=self.cost)
            yield self.mutation(cost, kind, likeliest, *edits)._replace(repeated=True)

    def includes(self, code: bytes) -> list[Edit]:
        """The `#include` lines that new C code needs and the file lacks."""
        if self.python or not (new := set(re.findall(rb"\w+", code)) - self.words):
            return []
        needed = {standard_header(b"", name) for name in new}
        if b"NULL" in new and not _DEFINES_NULL.search(self.source):
            needed.add(b"stddef.h")
        first = _INCLUDE.search(self.source, 0, self.part.start)
        at = first.end() if first else len(BOM) * self.source.startswith(BOM)
        lacking = sorted(name for name in needed if name not in self.source)
        return [Edit(at, at, b"#include <%b>%b" % (name, self.writer.eol)) for name in lacking]

    def confined(self, mutation: Mutation) -> Mutation | None:
        """What the user allows of a mutation: all, nothing or, where it can be divided, a part."""
        edits = tuple(filter(self._allows, mutation.edits)) if self.allowed is not None else mutation.edits
        if len(edits) == len(mutation.edits):
            return mutation if edits else None
        return mutation._replace(edits=edits) if edits and mutation.divisible else None

    def _allows(self, edit: Edit) -> bool:
        """A header that an edit needs may be added wherever the others are."""
        lines = range(self.line(edit.start), self.line(max(edit.start, edit.end - 1)) + 1)
        return is_include(edit) or (self.allowed or frozenset()).issuperset(lines)

    @cached_property
    def _sites(self) -> dict[Statement, Site]:
        return {}

    def _is_site(self, statement: Statement) -> bool:
        if statement.kind in (Kind.LABEL, Kind.DIRECTIVE) or statement.is_brace or not statement.words:
            return False
        if statement.continues or statement.in_list or statement.is_nested_function or statement.words[0] in _NOT_MOVED:
            return False
        in_code = statement.parent is not None if self.is_function else self.python
        return in_code and not _ASSERTION.match(b"".join(statement.words[:4]))

    @cached_property
    def _by_type(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        apart = [(child.start, child.end) for child in self.part.children]
        starts = [start for start, _ in apart]
        pending = self._roots()[::-1]
        while pending:
            node = pending.pop()
            inner = bisect_right(starts, node.start_byte) - 1
            if (inner >= 0 and node.end_byte <= apart[inner][1]) or _is_never_edited(node):
                continue
            found[node.type].append(node)
            pending += node.named_children[::-1]
        return found

    def _roots(self) -> list[Node]:
        tree, part = parse(self.source, self.language), self.part
        assert tree
        if not self.is_function:
            return tree.root_node.named_children
        node = tree.root_node.descendant_for_byte_range(part.start, part.end)
        if node and node.type.endswith("_definition") and (self.python or not node.has_error):
            return node.named_children
        if self.python or not (part.head and part.head.opener):
            return []
        # A macro has derailed the grammar, so the body is parsed alone, at its own offset and line.
        start = part.span(part.head.opener, part.head.opener)[0]
        padding = b"\n" * self.source.count(b"\n", 0, start)
        alone = parse(padding.ljust(start) + self.source[start : part.end], self.language)
        return alone.root_node.named_children if alone else []


EditSource = Callable[[Place], Iterable[Mutation]]
"""A source of candidates: edits by rule, the project's own code, known fixes, a repair model or an LLM."""


def is_include(edit: Edit) -> bool:
    return edit.start == edit.end and edit.text.startswith(b"#include")


class _File:
    def __init__(self, source: bytes, python: bool) -> None:
        self.writer = Writer(source, python=python)
        self.words = frozenset(re.findall(rb"\w+", source))
        self.line_starts = [0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]


_file = lru_cache(maxsize=16)(_File)


def _is_never_edited(node: Node) -> bool:
    if node.type in ("expression_statement", "assert_statement"):
        is_docstring = node.child_count == 1 and node.children[0].type == "string"
        return is_docstring or _ASSERTION.match(node.text or b"") is not None
    return node.type in ("comment", "ERROR", "type")
