"""One file of a tree, with what has been worked out about it."""

from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import NamedTuple

from upfix.code.languages import Language
from upfix.code.tokens import Tokens


class Span(NamedTuple):
    """A function, in tokens."""

    name: str
    start: int
    end: int


class Source(Tokens):
    @cached_property
    def vocabulary(self) -> set[bytes]:
        return set(self.texts)

    @cached_property
    def functions(self) -> list[Span]:
        from upfix.code.syntax import functions

        found = functions(self.source, self.language)
        return [Span(f.name, bisect_left(self.starts, f.start), bisect_left(self.starts, f.end)) for f in found]

    def function_at(self, index: int) -> Span | None:
        """The innermost function that holds a token."""
        return next((span for span in reversed(self.functions) if span.start <= index < span.end), None)


@lru_cache(maxsize=24)
def source_of(content: bytes, language: Language) -> Source:
    return Source(content, language)
