"""A fix as rewrites of words: finding them in a pair, and making them in the user's own layout.

A rewrite names its place by position, so it applies in one way. Its line breaks and indentation are relative to the
line that it changes, so one rewrite suits tabs, spaces and either line end.
"""

from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from upfix.code.align import Change, changes
from upfix.code.edits import Edit, apply_edits
from upfix.code.tokens import STATEMENT_ENDS
from upfix.learn.vqr.source import Source


class Mark(IntEnum):
    NEWLINE = 0
    """A line break, then the indentation of the line that is changed."""
    INDENT = 1
    DEDENT = 2
    TIGHT = 3
    """At either end of a rewrite: no spacing."""


Part = bytes | Mark


class Rewrite(NamedTuple):
    """`words[start:end]` become `parts`. Where these state no spacing at one end, the source keeps its own."""

    start: int
    end: int
    parts: tuple[Part, ...]


def find_rewrites(before: Source, after: Source) -> list[Rewrite]:
    """What turns the code of `before` into that of `after`. Changes of comments or spacing alone are left out."""
    return [Rewrite(c.a_start, c.a_end, tuple(_parts(before, after, c))) for c in word_changes(before, after)]


def apply_rewrites(source: Source, rewrites: Sequence[Rewrite]) -> bytes:
    """The function with `rewrites` made. At least one word must lie between any two."""
    return apply_edits(source.text, [_edit(source, rewrite) for rewrite in rewrites])


def changed_lines(source: Source, rewrites: Sequence[Rewrite]) -> set[int]:
    """The lines that lose a word, and for an insertion the line of the word that follows it."""
    return {line for start, end, _ in rewrites for line in source.lines[start : max(end, start + 1)]}


def word_changes(before: Source, after: Source) -> list[Change]:
    """Statements are aligned first, so that a new one never borrows the punctuation of its neighbours."""
    (old, old_cuts), (new, new_cuts) = _statements(before), _statements(after)
    found: list[Change] = []
    for hunk in changes([old[i:j] for i, j in pairwise(old_cuts)], [new[i:j] for i, j in pairwise(new_cuts)]):
        i, j = old_cuts[hunk.a_start], new_cuts[hunk.b_start]
        for inner in changes(old[i : old_cuts[hunk.a_end]], new[j : new_cuts[hunk.b_end]]):
            change = Change(i + inner.a_start, i + inner.a_end, j + inner.b_start, j + inner.b_end)
            if found and _are_close(before, found[-1], change):
                found[-1] = found[-1]._replace(a_end=change.a_end, b_end=change.b_end)
            else:
                found.append(change)
    return found


def _statements(source: Source) -> tuple[tuple[Hashable, ...], list[int]]:
    """The words as they are compared, and where statements begin."""
    keys: list[Hashable] = [*source.words[:-1]]
    if source.language.indented:
        for index in source.openers:
            keys[index] = (keys[index], source.indentation(index))
    after_ends = (index + 1 for index, word in enumerate(source.words) if word in STATEMENT_ENDS)
    return tuple(keys), sorted({0, len(keys), *source.openers, *after_ends})


def _are_close(source: Source, first: Change, second: Change) -> bool:
    """Is it shorter to repeat what lies between two changes than to state a second position?"""
    between = source.text[source.gap_start(first.a_end) : source.starts[second.a_start]]
    return len(between.strip()) <= 1


def _parts(before: Source, after: Source, change: Change) -> Iterator[Part]:
    def spacing(index: int) -> list[Part]:
        if not (breaks := after.breaks(index)):
            return [b" "] if after.gap(index) else []
        return [*[Mark.NEWLINE] * breaks, *indent_marks(before, change.a_start, after.indentation(index))]

    def edge(old: int, new: int) -> list[Part]:
        return [] if before.spacing(old) == after.spacing(new) else spacing(new) or [Mark.TIGHT]

    yield from edge(change.a_start, change.b_start)
    for index in range(change.b_start, change.b_end):
        yield after.words[index]
        yield from spacing(index + 1) if index + 1 < change.b_end else edge(change.a_end, change.b_end)


def indent_marks(source: Source, at: int, wanted: bytes) -> Iterator[Part]:
    current, step = source.indentation(at), source.indent_step
    while not wanted.startswith(current):
        yield Mark.DEDENT
        current = current[: -len(step)]
    while wanted.startswith(current + step):
        yield Mark.INDENT
        current += step
    if rest := wanted[len(current) :]:
        yield rest


def _render(source: Source, rewrite: Rewrite) -> bytes:
    text, step = b"", source.indent_step
    for part in rewrite.parts:
        if isinstance(part, bytes):
            text += part
        elif part is Mark.NEWLINE:
            text = text.rstrip(b" \t") + source.line_end + source.indentation(rewrite.start)
        elif part is Mark.INDENT:
            text += step
        elif part is Mark.DEDENT:
            text = text[: max(len(text) - len(step), len(text.rstrip(b" \t")))]
    return text


def _edit(source: Source, rewrite: Rewrite) -> Edit:
    start, end, parts = rewrite
    text = _render(source, rewrite)
    body = text.strip()
    lead = _stated(text[: len(text) - len(text.lstrip())], parts[:1])
    trail = _stated(text[len(text.rstrip()) :], parts[-1:])
    left, right = source.gap(start), source.gap(end)
    if not body and start < end and right.strip():
        new = _respaced(left + right.lstrip(), source.spacing(start) if lead is None else lead)
    elif not body:
        new = _respaced(left, lead)
    else:
        # An insertion splits one gap in two, and only one of them may keep its comments.
        if start == end and (lead is None or b"\n" in lead):
            right = source.spacing(end)
        elif start == end:
            left = b""
        new = _respaced(left, lead) + body + _respaced(right, trail)
    return Edit(source.gap_start(start), source.starts[end], new)


def _stated(spacing: bytes, edge: Sequence[Part]) -> bytes | None:
    return spacing if spacing or Mark.TIGHT in edge else None


def _respaced(gap: bytes, spacing: bytes | None) -> bytes:
    """`gap`, ending in `spacing` where that is stated. A comment stays, unless it would swallow the code after it."""
    if spacing is None:
        return gap
    comment = gap.rstrip()
    closed = comment.endswith(b"*/") and b"\n" not in gap
    return comment + spacing if closed or (b"\n" in spacing and not comment.endswith(b"\\")) else spacing
