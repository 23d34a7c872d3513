"""The one edit type: a span of source bytes and what replaces it."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Edit:
    start: int
    end: int
    text: bytes


def apply_edits(source: bytes, edits: Iterable[Edit]) -> bytes:
    """`source` with all `edits` made. Insertions at one place keep their order; an overlap is a ValueError."""
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if not done <= edit.start <= edit.end <= len(source):
            raise ValueError(f"edit of bytes {edit.start} to {edit.end} overlaps another or leaves the source")
        pieces += [source[done : edit.start], edit.text]
        done = edit.end
    return b"".join([*pieces, source[done:]])
