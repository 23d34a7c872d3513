"""What a hunk is for, and how to know its place in a file or in upstream's history."""

from functools import lru_cache
from typing import NamedTuple

from upfix.code.align import changes
from upfix.code.fingerprint import telling
from upfix.code.hunks import Hunk
from upfix.code.imports import is_import
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part

_NEAR_STATEMENTS = 7
"""On each side of a hunk, these many tell its place from others."""
_CONTEXT_LINES = 3
_TELLING_WORDS = 12
"""Statements of this many words in all, about a full line, are not equal by chance."""


class Landmarks(NamedTuple):
    """Fingerprints of statements, as the tree's index and upstream's history record them."""

    near: set[bytes]
    """Those around a hunk, before the patch."""
    core: set[bytes]
    """Those that it changes or, if it only adds, those that follow."""
    added: set[bytes]


@lru_cache(maxsize=1024)
def landmarks(hunk: Hunk) -> Landmarks:
    diff = hunk.function.diff
    preceding, following = ([row.any for row in rows[:_NEAR_STATEMENTS]] for rows in hunk.context)
    near = [*preceding[::-1], *hunk.old, *following]
    core = hunk.old or following[:2]
    return Landmarks(
        telling(diff.before.fingerprint(near[0], near[-1])) if near else set(),
        telling(diff.before.fingerprint(core[0], core[-1])) if core else set(),
        diff.after.fingerprint(hunk.new[0], hunk.new[-1]) if hunk.new else set(),
    )


def has_verbatim_side(part: Part, hunk: Hunk) -> bool:
    """Does a function have all that a hunk replaces, or all that it puts in its place, word for word?"""
    sides = ({statement.words for statement in side} for side in (hunk.old, hunk.new) if hunk.old)
    telling = (side for side in sides if sum(map(len, side)) >= _TELLING_WORDS)
    # The text is asked first, which spares parsing most functions.
    likely = (side for side in telling if all(_longest(words) in part.text for words in side))
    return any(side.issubset(statement.words for statement in part.body.code) for side in likely)


def _longest(words: tuple[bytes, ...]) -> bytes:
    """Without quotes, which a file may have of the other kind."""
    return max(words, key=len, default=b"").strip(b'"')


def new_names(hunk: Hunk) -> set[bytes]:
    """Those that it brings into its function."""
    before = hunk.function.diff.before
    return set(filter(before.language.is_name, {word for new in hunk.new for word in new.words} - before.vocabulary))


def only_imports(hunk: Hunk) -> bool:
    function = hunk.function
    sides = (function.before, hunk.old), (function.after, hunk.new)
    return not hunk.name and all(is_import(part, found) for part, side in sides if part for found in side)


@lru_cache(maxsize=1024)
def is_supporting(hunk: Hunk) -> bool:
    """Does it only import or declare what other hunks use? A tree may well have that in another form.

    Outside functions, a fix lies in a changed value, a new row of a table, or a new method that overrides another.
    """
    function, language = hunk.function, hunk.function.part.unit.language
    before, after = function.units
    if only_imports(hunk):
        return True
    if not language.grammar or (hunk.name and function.before and function.after):
        return False
    if function.after is None:
        return True
    if function.before is None:
        head = function.after.head
        overrides = head is not None and not {b"Override", b"override"}.isdisjoint(head.words)
        return not overrides and (language.preprocessed or after.count(function.after.bare_name) > 1)
    if all(_is_prototype(statement) for statement in (*hunk.old, *hunk.new)):
        return True
    if hunk.old and hunk.new:
        return False
    names = {word for statement in (*hunk.old, *hunk.new) for word in statement.words if language.is_name(word)}
    return not all(map((before if hunk.new else after).has, names))


def _is_prototype(statement: Statement) -> bool:
    code = statement.words
    is_declarator = b"(" in code and b"=" not in code and not code[0].isupper() and code.index(b"(") > 1
    return statement.kind is Kind.SIMPLE and is_declarator


def diff_text(hunk: Hunk) -> str:
    """As the lines of a unified diff."""
    rows = hunk.function.diff.code
    at = rows.index(hunk.rows[0])
    around = rows[max(at - 1, 0) : at + len(hunk.rows) + 1]
    before = _lines(hunk.function.before, [row.old for row in around if row.old])
    after = _lines(hunk.function.after, [row.new for row in around if row.new])
    listed, done = [], 0
    for change in changes(before, after):
        listed += [b" " + line for line in before[done : change.a_start]]
        listed += [b"-" + line for line in before[change.a_start : change.a_end]]
        listed += [b"+" + line for line in after[change.b_start : change.b_end]]
        done = change.a_end
    return b"\n".join([*listed, *(b" " + line for line in before[done:])]).decode(errors="replace")


def _lines(part: Part | None, statements: list[Statement]) -> list[bytes]:
    if not (part and statements):
        return []
    first, last = statements[0], statements[-1]
    start, end = part.span(first, first)[first.is_nested_function], part.span(last, last)[not last.is_nested_function]
    return part.unit.lines_around(start, max(start, end), _CONTEXT_LINES - 1)[1].splitlines()
