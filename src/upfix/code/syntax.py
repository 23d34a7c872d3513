"""Syntax trees, and the functions of a file."""

import importlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

import tree_sitter

from upfix.code.blocks import Span
from upfix.code.lang.c_functions import all_definitions, definitions
from upfix.code.languages import CPP, C, Language
from upfix.code.outline import skippable

# Nodes that hold a function and belong to its signature: decorators, `export`, and what it is assigned to.
_HOLDERS = (
    *("decorated_definition", "export_statement", "lexical_declaration", "variable_declaration"),
    *("variable_declarator", "assignment_expression", "pair", "field_definition", "public_field_definition"),
)
_NAMING_FIELDS = ("name", "left", "key", "property")
_STRETCH_BYTES = 1 << 20
"""A syntax tree takes fifty times the memory of its text, so functions are sought in stretches of this size."""
_BEFORE_UNINDENTED = re.compile(rb"\n\r?\n(?=[\w@])")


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
    return _parse(source, language) if language.grammar else None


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
    if within is None:
        places = function_spans(source, language)
    elif language in (C, CPP):
        places = definitions(source, spans, wanted)
    else:
        tree = _parse_without(source, language, skippable(source, language, spans, wanted))
        places = list(_parsed_functions(source, tree or _parse(source, language), language))
    found, line, counted = [], 1, 0
    for name, start, end in sorted(places, key=lambda place: place[1]):
        if wanted(start, end):
            line, counted = line + source.count(b"\n", counted, start), start
            found.append(Function(name, start, end, line, line + source.count(b"\n", start, end - 1)))
    return found


def function_spans(source: bytes, language: Language) -> list[tuple[str, int, int]]:
    """The name, start and end of every named function, in order."""
    if language in (C, CPP):
        return all_definitions(source)
    if not language.grammar:
        return []
    found = _functions_by_stretch(source, language) or _parsed_functions(source, _parse(source, language), language)
    return sorted(found, key=lambda place: (place[1], -place[2]))


def captured_names(source: bytes, language: Language) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each name that the language's `declaration_query` finds."""
    cursor = tree_sitter.QueryCursor(_query(language.grammar, language.declaration_query))
    for kind, nodes in cursor.captures(_parse(source, language).root_node).items():
        if not kind.startswith("_"):
            yield from ((kind, node.start_byte, node.end_byte) for node in nodes)


def captured_lines(source: bytes, language: Language, query: str) -> dict[str, list[int]]:
    """The lines of what a tree-sitter query finds, by the name that it captures them as."""
    captures = captured_spans(source, language, query)
    return {name: sorted({source.count(b"\n", 0, start) + 1 for start, _ in spans}) for name, spans in captures.items()}


def captured_spans(source: bytes, language: Language, query: str) -> dict[str, list[Span]]:
    """The places that a query finds, in order, by the name of the capture."""
    captures = tree_sitter.QueryCursor(_query(language.grammar, query)).captures(_parse(source, language).root_node)
    return {kind: sorted((node.start_byte, node.end_byte) for node in nodes) for kind, nodes in captures.items()}


@lru_cache(maxsize=8)  # a file's functions, its declarations and its errors are asked for in turn
def _parse(source: bytes, language: Language) -> tree_sitter.Tree:
    return _parser(language).parse(source)


def _parser(language: Language) -> tree_sitter.Parser:
    return tree_sitter.Parser(_grammar(language.grammar))


@cache
def _grammar(name: str) -> tree_sitter.Language:
    module, function = name.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


@cache
def _query(grammar: str, patterns: str) -> tree_sitter.Query:
    return tree_sitter.Query(_grammar(grammar), patterns)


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


def _functions_by_stretch(source: bytes, language: Language) -> list[tuple[str, int, int]]:
    """Those of a large file, cut at blank lines. Empty for a small one, and where a cut is not between statements."""
    cuts = [0]
    while gap := _BEFORE_UNINDENTED.search(source, cuts[-1] + _STRETCH_BYTES):
        cuts.append(gap.end())
    found = []
    for start, end in pairwise([*cuts, len(source)]) if cuts[1:] else ():
        tree = _parser(language).parse(text := source[start:end])
        functions = [(name, start + a, start + b) for name, a, b in _parsed_functions(text, tree, language)]
        if tree.root_node.has_error or not functions:  # with no opening tag, PHP is sound text with no functions
            return []
        found += functions
    return found


def _parsed_functions(source: bytes, tree: tree_sitter.Tree, language: Language) -> Iterator[tuple[str, int, int]]:
    kinds = " ".join(f"({kind})" for kind in language.function_nodes.split())
    query = _query(language.grammar, f"[{kinds}] @function")
    for node in tree_sitter.QueryCursor(query).captures(tree.root_node).get("function", []):
        name, whole = node.child_by_field_name("name") or node.child_by_field_name("operator"), node
        while (holder := whole.parent) and holder.type in _HOLDERS and not _declares_several(holder):
            name = name or next(filter(None, map(holder.child_by_field_name, _NAMING_FIELDS)), None)
            whole = holder
        first = whole
        while (before := first.prev_named_sibling) and before.type in ("decorator", "attribute_item"):
            first = before
        if name and node.child_by_field_name("body"):
            text = source[name.start_byte : name.end_byte].decode(errors="replace").strip("'\"")
            prefix = {"operator_declaration": "operator", "destructor_declaration": "~"}.get(node.type, "")
            yield prefix + " ".join(text.split()), first.start_byte, whole.end_byte


def _declares_several(node: tree_sitter.Node) -> bool:
    return node.type.endswith("_declaration") and node.named_child_count > 1
