"""One version of a file, as its functions.

Each function is tokenized and parsed apart from the rest, on first use, and once for all the versions that have the
same text. So the work on a patch follows the size of the functions that it changes, and not that of their files.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import tee
from zlib import crc32

from upfix.code.body import Body, body_of
from upfix.code.edits import Edit
from upfix.code.languages import Language, language_in
from upfix.code.statements import Statement
from upfix.code.syntax import function_spans

_CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)


class Part:
    """A named function, or a file's top level, which has no name. It is `unit.source[start:end]`."""

    def __init__(self, unit: "Unit", name: str, start: int, end: int, parent: "Part | None") -> None:
        self.unit, self.name, self.start, self.end, self.parent = unit, name, start, end, parent
        self.children: list[Part] = []

    @property
    def token(self) -> bytes:
        """What stands for it in its parent's body."""
        return b"\xff%08x" % crc32(self.name.encode())

    @property
    def title(self) -> str:
        return self.name or "the top level"

    @cached_property
    def text(self) -> bytes:
        """From the start of its first line if that is blank, and with a token for each function inside it."""
        source, done, pieces = self.unit.source, self._text_start, []
        for child in self.children:
            pieces += [source[done : child.start], child.token]
            done = child.end
        return b"".join([*pieces, source[done : self.end]])

    @cached_property
    def body(self) -> Body:
        return body_of(self.text, self.unit.language)

    @cached_property
    def head(self) -> Statement | None:
        """The statement with a function's name and parameters."""
        name = self.bare_name
        named = (statement for statement in self.body.code if name in statement.words)
        return next(named, self.body.code[0]) if self.name and self.body.code else None

    @cached_property
    def statement(self) -> Statement | None:
        """The one that stands for it in its parent's body."""
        return self.parent.statement_at(self.start) if self.parent else None

    @property
    def bare_name(self) -> bytes:
        """Without the class or the object that qualifies it."""
        return self.name.replace("::", ".").rpartition(".")[2].encode()

    def offset(self, position: int) -> int:
        """Where a position of `text` is in the file."""
        in_text, in_file = self._resumptions
        index = bisect_right(in_text, position) - 1
        return in_file[index] + position - in_text[index]

    def position(self, offset: int) -> int:
        """The converse of `offset`."""
        in_text, in_file = self._resumptions
        index = bisect_right(in_file, offset) - 1
        return in_text[index] + offset - in_file[index]

    def statement_at(self, offset: int) -> Statement:
        token = bisect_left(self.body.ends, self.position(offset) + 1)
        return self.body.statement_at(min(token, len(self.body) - 1))

    def span(self, first: Statement, last: Statement) -> tuple[int, int]:
        """The bytes of the file from one statement to another."""
        return self.offset(self.body.starts[first.start]), self.offset(self.body.ends[last.end - 1])

    def in_file(self, edit: Edit) -> Edit:
        return Edit(self.offset(edit.start), self.offset(edit.end), edit.text)

    def line(self, statement: Statement) -> int:
        return self.unit.line(self.offset(self.body.starts[statement.start]))

    @cached_property
    def _text_start(self) -> int:
        line_start = self.unit.source.rfind(b"\n", 0, self.start) + 1
        return self.start if self.unit.source[line_start : self.start].strip() else line_start

    @cached_property
    def _resumptions(self) -> tuple[list[int], list[int]]:
        """Where `text` starts, and goes on after each nested function: in itself, and in the file."""
        in_text, in_file = [0], [self._text_start]
        for child in self.children:
            in_text.append(in_text[-1] + child.start - in_file[-1] + len(child.token))
            in_file.append(child.end)
        return in_text, in_file


class Unit:
    def __init__(self, source: bytes, language: Language) -> None:
        self.source = source
        self.language = language
        self._searches: dict[bytes, Iterator[tuple[Part, int]]] = {}

    @cached_property
    def parts(self) -> list[Part]:
        """The top level, and then the functions in order."""
        parts = [holder := Part(self, "", 0, len(self.source), None)]
        for name, start, end in function_spans(self.source, self.language):
            while holder.parent and start >= holder.end:
                holder = holder.parent
            if end <= holder.end and (start > holder.start or holder.parent is None):
                holder.children.append(part := Part(self, name, start, end, holder))
                parts.append(holder := part)
        return parts

    @property
    def top(self) -> Part:
        return self.parts[0]

    @cached_property
    def by_name(self) -> dict[str, list[Part]]:
        named = defaultdict(list)
        for part in self.parts:
            named[part.name].append(part)
        return dict(named)

    @cached_property
    def by_bare_name(self) -> dict[bytes, list[Part]]:
        """The functions."""
        named = defaultdict(list)
        for part in self.parts[1:]:
            named[part.bare_name].append(part)
        return dict(named)

    @cached_property
    def conflicts(self) -> list[tuple[int, int]]:
        """The stretches between git's conflict markers."""
        return [found.span() for found in _CONFLICT.finditer(self.source)] if b"\n>>>>>>> " in self.source else []

    @cached_property
    def _part_starts(self) -> list[int]:
        return [part.start for part in self.parts]

    def part_at(self, offset: int) -> Part:
        part = self.parts[bisect_right(self._part_starts, offset) - 1]
        while part.parent and offset >= part.end:
            part = part.parent
        return part

    def token_at(self, offset: int) -> tuple[Part, int] | None:
        """The token that starts at an offset. There is none within a comment, a string or a longer word."""
        part = self.part_at(offset)
        starts, position = part.body.starts, part.position(offset)
        index = bisect_right(starts, position) - 1
        return (part, index) if index >= 0 and starts[index] == position else None

    def occurrences(self, word: bytes) -> Iterator[tuple[Part, int]]:
        """Each token that is this word. Only the functions that have it are tokenized, and only as far as is asked."""
        self._searches[word], found = tee(self._searches.get(word) or self._search(word))
        return found

    def _search(self, word: bytes) -> Iterator[tuple[Part, int]]:
        offset = -1
        while word and (offset := self.source.find(word, offset + 1)) >= 0:
            following = self.source[offset + len(word) : offset + len(word) + 1]
            if not (following.isalnum() or following == b"_") and (found := self.token_at(offset)):
                part, index = found
                if part.body.texts[index] == word:
                    yield part, index

    def has(self, word: bytes) -> bool:
        return any(self.occurrences(word))

    def count(self, word: bytes) -> int:
        return sum(1 for _ in self.occurrences(word))

    def line(self, offset: int) -> int:
        return self.source.count(b"\n", 0, offset) + 1

    def lines_around(self, start: int, end: int, margin: int) -> tuple[int, bytes]:
        """The first line's number and the text of the lines that hold some bytes, with `margin` more on each side."""
        for _ in range(margin + 1):
            start = self.source.rfind(b"\n", 0, max(start, 0))
            end = self.source.find(b"\n", end) + 1 or len(self.source)
        return self.line(start + 1), self.source[start + 1 : end]


@lru_cache(maxsize=256)
def unit_of(source: bytes, language: Language) -> Unit:
    return Unit(source, language_in(source, language))
