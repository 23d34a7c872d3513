"""Many variants of a C or C++ file in one build. UPFIX_VARIANT picks one when the program runs.

Each variant holds a copy of the smallest statement that contains its edits, in front of the statement itself. A copy
goes by a file name of its own, so that a compiler's errors say which variants to leave out.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from upfix.code.edits import Edit, apply_edits
from upfix.code.lang.c_declarations import declared_names
from upfix.code.languages import language_of
from upfix.code.statements import Kind, Statement
from upfix.code.tokens import BOM
from upfix.code.unit import Part, unit_of
from upfix.repair.place import is_include
from upfix.repair.site import first_of_chain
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
_LABEL = re.compile(rb"(?m)(?:^|[;{}])\s*(?!default\b)(\w+)\s*:(?!:)")
_BLAMED = re.compile(rb"upfix_variant_(\d+):\d+(?::\d+)?: (?:error|fatal|undefined)")

ByteRange = tuple[int, int]


def site_of(source: bytes, mutation: Mutation) -> ByteRange | None:
    """The statement that a variant needs a copy of, or None where it needs a build of its own."""
    edits = [edit for edit in mutation.edits if not is_include(edit)]
    if not edits:
        return None
    # A line that is added at the end of a statement, or an `else`, belongs to that statement.
    start = min(edit.start - (edit.start == edit.end and edit.text.startswith((b"\r", b"\n"))) for edit in edits)
    # Without its `else`, a branch leaves every statement that held it without braces.
    in_block = any(source.startswith(b"else", edit.start, edit.end) for edit in edits)
    return _site(source, mutation.path, start, max(edit.end for edit in edits), in_block)


def weave(source: bytes, path: str, variants: Mapping[int, Mutation]) -> bytes:
    """`source` with all `variants`, by their numbers from 1. Each must have a site."""
    copies: defaultdict[ByteRange, list[bytes]] = defaultdict(list)
    numbers: defaultdict[ByteRange, list[int]] = defaultdict(list)
    includes: set[Edit] = set()
    for number, mutation in variants.items():
        site = site_of(source, mutation)
        assert site
        start, end = site
        includes.update(filter(is_include, mutation.edits))
        edits = [Edit(e.start - start, e.end - start, e.text) for e in mutation.edits if not is_include(e)]
        copy = with_own_labels(apply_edits(source[start:end], edits), number)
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


@lru_cache(maxsize=4096)
def _site(source: bytes, path: str, start: int, end: int, in_block: bool) -> ByteRange | None:
    part = unit_of(source, language_of(path)).part_at(start)
    if not (part.head and part.head.opener and part.head.closer) or end > part.end:
        return None
    inner = part.statement_at(start)
    if inner.kind is Kind.CLOSE and inner.parent:
        inner = inner.parent
    for statement in map(first_of_chain, (inner, *inner.ancestors())):
        if statement is part.head:
            break
        last = part.body.last_of(statement)
        first_byte, last_byte = part.span(statement, last)
        fits = statement.parent is not None and (statement.parent.opener is not None or not in_block)
        if first_byte <= start and end <= last_byte and fits and _can_be_copied(part, statement, last):
            return first_byte, last_byte
    whole = part.span(part.head.opener, part.head.closer)
    return whole if whole[0] < start and end < whole[1] else None


def _can_be_copied(part: Part, statement: Statement, last: Statement) -> bool:
    """A declaration has to stay in the block that uses it, and each `#if` has to keep its `#endif`."""
    if statement.kind in (Kind.LABEL, Kind.DIRECTIVE, Kind.CLOSE) or statement.in_list or statement.arms != last.arms:
        return False
    if statement.kind is Kind.OPEN:
        return statement.opener is statement
    if statement.kind in (Kind.CONDITION, Kind.LOOP):
        return True
    is_whole = part.body.texts[last.end - 1] == b";"
    return is_whole and not any(declared_names(statement, part.unit.language, in_function=True))


def with_own_labels(copy: bytes, number: int) -> bytes:
    """A copy of some code, whose labels do not clash with those of the original."""
    for label in set(_LABEL.findall(copy)) if b":" in copy else ():
        copy = re.sub(rb"(?<=goto )\s*%b\b|\b%b(?=\s*:(?!:))" % (label, label), b"%b_%d" % (label, number), copy)
    return copy


def _runs(numbers: list[int]) -> list[ByteRange]:
    """Ascending numbers as stretches of consecutive ones."""
    runs: list[ByteRange] = []
    for number in numbers:
        runs.append((runs.pop()[0] if runs and runs[-1][1] == number - 1 else number, number))
    return runs
