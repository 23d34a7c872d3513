"""The names that an edit adds to a file, and the functions that it touches."""

from collections.abc import Iterator
from functools import lru_cache

from upfix.code.languages import C
from upfix.code.tokens import is_name
from upfix.scan.source import Source, Span, changes_between

_FROM_STDBOOL = (b"bool", b"true", b"false")
"""Keywords in other languages, and names from a header in C."""


def added_names(old: Source, new: Source) -> Iterator[int]:
    """The positions of the names in what an edit added."""
    for change in changes_between(old, new):
        for index in range(change.b_start, change.b_end):
            if is_name(new.texts[index]) or (new.language is C and new.texts[index] in _FROM_STDBOOL):
                yield index


@lru_cache(maxsize=16)
def changed_functions(source: Source, other: Source) -> list[Span]:
    """The functions of one version of a file that differ from the other's."""
    found, last = changes_between(source, other) if source else [], len(source) - 1
    edges = ((min(c.a_start, last), min(max(c.a_start, c.a_end - 1), last)) for c in found)
    near = source.functions_within([(source.starts[first], source.starts[final] + 1) for first, final in edges])
    return [f for f in near if any(f.start < c.a_end and c.a_start < f.end for c in found)]
