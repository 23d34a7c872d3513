"""Many variants of a C or C++ file in one build. UPFIX_VARIANT picks one when the program runs.

Each variant holds a copy of the smallest statement that contains its edits, in front of the statement itself. A copy
goes by a file name of its own, so that a compiler's errors say which variants to leave out.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from tree_sitter import Node

from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import language_of
from upfix.code.syntax import parse
from upfix.code.tokens import BOM
from upfix.repair.place import BLOCKS
from upfix.repair.variant import Mutation

# No header is included here: the file may have to set feature macros first.
_PRELUDE = b"""#ifndef UPFIX_IS
extern char *upfix_getenv(const char *) __asm__("getenv");
static int upfix_number = -1;
static int upfix_read(void) {
    const char *digit = upfix_getenv("UPFIX_VARIANT");
    int number = 0;
    while (digit && *digit) number = 10 * number + *digit++ - '0';
    return upfix_number = number;
}
#define UPFIX_IS (upfix_number < 0 ? upfix_read() : upfix_number)
#endif
#line 1
"""
_KINDS = ("compound", "expression", "if", "for", "while", "do", "switch", "return")
_STATEMENTS = frozenset(f"{kind}_statement" for kind in _KINDS)
_LABEL = re.compile(rb"(?m)(?:^|[;{}])\s*(?!default\b)(\w+)\s*:(?!:)")
_BLAMED = re.compile(rb"upfix_variant_(\d+):\d+(?::\d+)?: (?:error|fatal|undefined)")

Span = tuple[int, int]


def site_of(source: bytes, mutation: Mutation) -> Span | None:
    """The statement that a variant needs a copy of, or None where it needs a build of its own."""
    edits = [edit for edit in mutation.edits if not _is_include(edit)]
    if not edits:
        return None
    # A new `else` belongs to the statement before it.
    start = min(edit.start - edit.text.startswith(b"else") for edit in edits)
    # Without its `else`, a branch leaves every statement that held it without braces.
    in_block = any(source.startswith(b"else", edit.start, edit.end) for edit in edits)
    return _site(source, mutation.path, start, max(edit.end for edit in edits), in_block)


def weave(source: bytes, path: str, variants: Mapping[int, Mutation]) -> bytes:
    """`source` with all `variants`, by their numbers from 1. Each must have a site."""
    copies: defaultdict[Span, list[bytes]] = defaultdict(list)
    numbers: defaultdict[Span, list[int]] = defaultdict(list)
    includes: set[Edit] = set()
    for number, mutation in variants.items():
        site = site_of(source, mutation)
        assert site
        start, end = site
        includes.update(filter(_is_include, mutation.edits))
        edits = [Edit(e.start - start, e.end - start, e.text) for e in mutation.edits if not _is_include(e)]
        copy = _own_labels(apply_edits(source[start:end], edits), number)
        copies[site].append(b'\n#line 1 "upfix_variant_%d"\nif (upfix_number == %d) {%b\n}' % (number, number, copy))
        numbers[site].append(number)
    closings, openings = [], []
    for start, end in sorted(copies, key=lambda span: (span[0], -span[1])):
        test = b" || ".join(b"(UPFIX_IS >= %d && UPFIX_IS <= %d)" % run for run in _runs(numbers[start, end]))
        resume = b'\n#line %d "%b"\n' % (source.count(b"\n", 0, start) + 1, path.encode(errors="replace"))
        openings.append(Edit(start, start, b"{if (%b) {%b%b} else " % (test, b"".join(copies[start, end]), resume)))
        closings.append(Edit(end, end, b"}"))
    return _PRELUDE + apply_edits(source, [*sorted(includes), *closings, *openings]).removeprefix(BOM)


def blamed(errors: bytes) -> set[int]:
    """The variants that a compiler's output finds fault with."""
    return set(map(int, _BLAMED.findall(errors)))


@lru_cache(maxsize=8)
def _root(source: bytes, path: str) -> Node:
    tree = parse(source, language_of(path))
    assert tree
    return tree.root_node


@lru_cache(maxsize=4096)
def _site(source: bytes, path: str, start: int, end: int, in_block: bool) -> Span | None:
    node = _root(source, path).descendant_for_byte_range(start, max(end, start + 1))
    while node and node.parent:
        # A switch's body has to stay where its cases can be reached.
        fits = node.parent.type in BLOCKS if in_block else node.parent.type != "switch_statement"
        if node.type in _STATEMENTS and fits:
            return node.start_byte, node.end_byte
        node = node.parent
    return None


def _is_include(edit: Edit) -> bool:
    return edit.start == edit.end and edit.text.startswith(b"#include")


def _own_labels(copy: bytes, number: int) -> bytes:
    for label in set(_LABEL.findall(copy)) if b":" in copy else ():
        copy = re.sub(rb"(?<=goto )\s*%b\b|\b%b(?=\s*:(?!:))" % (label, label), b"%b_%d" % (label, number), copy)
    return copy


def _runs(numbers: list[int]) -> list[Span]:
    """Ascending numbers as stretches of consecutive ones."""
    runs: list[Span] = []
    for number in numbers:
        runs.append((runs.pop()[0] if runs and runs[-1][1] == number - 1 else number, number))
    return runs
