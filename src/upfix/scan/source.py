"""One file of a tree, with what has been worked out about it."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from upfix.code.align import Change, changes
from upfix.code.fingerprint import fingerprint, statements_of, telling
from upfix.code.languages import Language
from upfix.code.syntax import functions
from upfix.code.tokens import STATEMENT_ENDS, Tokens

_CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)


class Span(NamedTuple):
    """A function, in tokens."""

    name: str
    start: int
    end: int


class Source(Tokens):
    def occurrences(self, token: bytes) -> list[int]:
        found = [-1]
        for _ in range(self.counts[token]):
            found.append(self.texts.index(token, found[-1] + 1))
        return found[1:]

    @cached_property
    def counts(self) -> Counter[bytes]:
        return Counter(self.texts)

    @cached_property
    def vocabulary(self) -> set[bytes]:
        return set(self.texts)

    @cached_property
    def functions(self) -> list[Span]:
        return self.functions_within(None)

    def functions_within(self, byte_ranges: list[tuple[int, int]] | None) -> list[Span]:
        found = functions(self.source, self.language, byte_ranges)
        return [Span(f.name, bisect_left(self.starts, f.start), bisect_left(self.starts, f.end)) for f in found]

    def distinctive(self, start: int, end: int) -> frozenset[bytes]:
        """Of the statements that some tokens are part of, those that best tell this place from others."""
        statements = telling(self.statements(start, end))
        return frozenset(statements - self._repeated or statements)

    @cached_property
    def _repeated(self) -> set[bytes]:
        return {
            statement for statement, times in Counter(statements_of(self.source, self.language)).items() if times > 1
        }

    def statements(self, start: int, end: int) -> set[bytes]:
        """The fingerprint of the statements that some tokens are part of."""
        if self.language.statements_end_at == "line":
            return fingerprint(self.lines(self.line(start), self.line(max(end - 1, start))), self.language) - {b""}
        while start and self.texts[start - 1] not in STATEMENT_ENDS:
            start -= 1
        while end < len(self) and self.texts[end - 1] not in STATEMENT_ENDS:
            end += 1
        text = self.source[self.starts[start] : self.ends[end - 1]] if start < end else b""
        return fingerprint(text, self.language) - {b""}

    def in_conflict(self, start: int, end: int) -> bool:
        """Are any of these tokens between the markers of an unfinished merge?"""
        return any(self.line(start) <= last and first <= self.line(end) for first, last in self._conflicts)

    @cached_property
    def _conflicts(self) -> list[tuple[int, ...]]:
        found = _CONFLICT.finditer(self.source) if b"\n>>>>>>> " in self.source else ()
        return [tuple(self.source.count(b"\n", 0, at) + 1 for at in match.span()) for match in found]

    def function_at(self, index: int) -> Span | None:
        """The innermost function that holds a token."""
        begun = bisect_right(self.functions, index, key=attrgetter("start"))
        return next((span for span in reversed(self.functions[:begun]) if index < span.end), None)


@lru_cache(maxsize=24)
def source_of(content: bytes, language: Language) -> Source:
    return Source(content, language)


@lru_cache(maxsize=16)
def changes_between(old: Source, new: Source) -> list[Change]:
    return [] if old is new else changes(old.texts, new.texts)
