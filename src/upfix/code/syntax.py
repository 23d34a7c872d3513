"""Syntax trees and functions, from tree-sitter."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import tree_sitter

from upfix.code.languages import Language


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
    return tree_sitter.Parser(_grammar(language.grammar)).parse(source) if language.grammar else None


def count_errors(source: bytes, language: Language) -> int:
    """The places that do not parse. Macros cause some in sound C, so compare two counts rather than one with zero."""
    tree = parse(source, language)
    pending, errors = [tree.root_node] if tree else [], 0
    while pending:
        node = pending.pop()
        errors += node.is_error or node.is_missing
        pending += [child for child in node.children if child.has_error]
    return errors


def functions(source: bytes, language: Language) -> list[Function]:
    """The named functions and methods, in order. One that is nested in another follows it."""
    tree = parse(source, language)
    if tree is None:
        return []
    found = [
        Function(name, node.start_byte, node.end_byte, node.start_point.row + 1, node.end_point.row + 1)
        for node in _function_nodes(tree, language)
        if (name := _name(node))
    ]
    return sorted(found, key=lambda function: function.start)


@cache
def _grammar(name: str) -> tree_sitter.Language:
    module, function = name.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


@cache
def _function_query(language: Language) -> tree_sitter.Query:
    kinds = " ".join(f"({kind})" for kind in language.function_nodes.split())
    return tree_sitter.Query(_grammar(language.grammar), f"[{kinds}] @function")


def _function_nodes(tree: tree_sitter.Tree, language: Language) -> Iterator[tree_sitter.Node]:
    yield from tree_sitter.QueryCursor(_function_query(language)).captures(tree.root_node).get("function", [])


def _name(function: tree_sitter.Node) -> str:
    node = function.child_by_field_name("name")
    if node is None and (node := function.child_by_field_name("declarator")):
        while inner := node.child_by_field_name("declarator"):
            node = inner
    elif node is None and (parent := function.parent):
        node = next(filter(None, map(parent.child_by_field_name, ("name", "left", "key"))), None)
    return node.text.decode(errors="replace") if node and node.text else ""
