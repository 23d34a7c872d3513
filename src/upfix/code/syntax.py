"""Syntax trees, and the functions of a file."""

import importlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import tree_sitter

from upfix.code.blocks import Span
from upfix.code.declarators import definitions
from upfix.code.languages import CPP, C, Language
from upfix.code.outline import skippable

# Nodes that hold a function and belong to its signature: decorators, `export`, and what it is assigned to.
_HOLDERS = (
    *("decorated_definition", "export_statement", "lexical_declaration", "variable_declaration"),
    *("variable_declarator", "assignment_expression", "pair", "field_definition", "public_field_definition"),
)
_NAMING_FIELDS = ("name", "left", "key", "property")


@dataclass(frozen=True, slots=True)
class Function:
    """`source[start:end]` is the whole function, with its signature. Lines count from 1."""

    name: str
    start: int
    end: int
    first_line: int
    last_line: int


def parse(source: bytes, language: Language) -> tree_sitter.Tree | None:
    """The syntax tree, or None for a language with no grammar."""
    return _parser(language).parse(source) if language.grammar else None


def count_errors(source: bytes, language: Language) -> int:
    """The places that do not parse. Macros cause some in sound C, so compare two counts rather than one with zero."""
    tree = parse(source, language)
    pending, errors = [tree.root_node] if tree else [], 0
    while pending:
        node = pending.pop()
        errors += node.is_error or node.is_missing
        pending += [child for child in node.children if child.has_error]
    return errors


def functions(source: bytes, language: Language, within: Sequence[Span] | None = None) -> list[Function]:
    """The named functions and methods, in order. One that is nested in another follows it.

    `within` keeps those that overlap one of these byte ranges, which are in order and apart. That is much quicker.
    """
    spans = [(0, len(source))] if within is None else within

    def wanted(start: int, end: int) -> bool:
        index = bisect_left(spans, (end,))
        return index > 0 and spans[index - 1][1] > start

    if not language.grammar or not spans:
        return []
    if language in (C, CPP):
        places: Iterable[tuple[str, int, int]] = definitions(source, spans, wanted)
    else:
        tree = None if within is None else _parse_without(source, language, skippable(source, language, spans, wanted))
        places = _parsed_functions(source, tree or _parser(language).parse(source), language)
    found, line, counted = [], 1, 0
    for name, start, end in sorted(places, key=lambda place: place[1]):
        if wanted(start, end):
            line, counted = line + source.count(b"\n", counted, start), start
            found.append(Function(name, start, end, line, line + source.count(b"\n", start, end - 1)))
    return found


def _parser(language: Language) -> tree_sitter.Parser:
    return tree_sitter.Parser(_grammar(language.grammar))


@cache
def _grammar(name: str) -> tree_sitter.Language:
    module, function = name.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


@cache
def _function_query(language: Language) -> tree_sitter.Query:
    kinds = " ".join(f"({kind})" for kind in language.function_nodes.split())
    return tree_sitter.Query(_grammar(language.grammar), f"[{kinds}] @function")


def _parse_without(source: bytes, language: Language, skipped: Iterable[Span]) -> tree_sitter.Tree | None:
    """The tree of what is left, or None if that does not parse."""
    ranges: list[tree_sitter.Range] = []
    done = 0
    for start, end in [*skipped, (len(source), len(source))]:
        if start > done or not ranges:
            ranges.append(tree_sitter.Range((len(ranges), 0), (len(ranges) + 1, 0), done, start))
        done = max(done, end)
    parser = _parser(language)
    parser.included_ranges = ranges
    tree = parser.parse(source)
    return None if tree.root_node.has_error else tree


def _parsed_functions(source: bytes, tree: tree_sitter.Tree, language: Language) -> Iterator[tuple[str, int, int]]:
    for node in tree_sitter.QueryCursor(_function_query(language)).captures(tree.root_node).get("function", []):
        name, whole = node.child_by_field_name("name") or node.child_by_field_name("operator"), node
        while (holder := whole.parent) and holder.type in _HOLDERS and not _declares_several(holder):
            name = name or next(filter(None, map(holder.child_by_field_name, _NAMING_FIELDS)), None)
            whole = holder
        first = whole
        while (before := first.prev_named_sibling) and before.type == "decorator":
            first = before
        if name and node.child_by_field_name("body"):
            text = source[name.start_byte : name.end_byte].decode(errors="replace").strip("'\"")
            prefix = {"operator_declaration": "operator", "destructor_declaration": "~"}.get(node.type, "")
            yield prefix + " ".join(text.split()), first.start_byte, whole.end_byte


def _declares_several(node: tree_sitter.Node) -> bool:
    return node.type.endswith("_declaration") and node.named_child_count > 1
