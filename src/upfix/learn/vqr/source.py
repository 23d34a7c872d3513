"""A function as the models see it: its words, and the layout between them."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection
from functools import cached_property, lru_cache, partial
from itertools import pairwise

from upfix.code.languages import Language
from upfix.code.syntax import count_errors
from upfix.code.tokens import LAYOUT, LINE_END, Tokens
from upfix.learn.keywords import KEYWORDS

_VALUE = re.compile(rb"""[\w$\x80-\xff]|["'`].""", re.DOTALL)


@lru_cache(maxsize=1 << 16)
def is_value(word: bytes) -> bool:
    """Is this a name, number or string, which a fix may take from the function?"""
    return word not in KEYWORDS and _VALUE.match(word) is not None


@lru_cache(maxsize=1 << 16)
def _shared(word: bytes) -> bytes:
    """One object for equal words, since training keeps every function in memory."""
    return word


class Source:
    """`words` are the code tokens that cover text, and then an empty one, so that a fix can insert at the end."""

    def __init__(self, text: bytes, language: Language) -> None:
        tokens = Tokens(text, language)
        written = [index for index, token in enumerate(tokens.texts) if token not in LAYOUT]
        self.text = text
        self.language = language
        self.tokens = list(map(_shared, tokens.texts))
        """Two functions are the same code where these are equal."""
        self.words = [*map(self.tokens.__getitem__, written), b""]
        end = tokens.ends[written[-1]] if written else 0
        self.starts = array("I", [*map(tokens.starts.__getitem__, written), end])
        self.ends = array("I", [*map(tokens.ends.__getitem__, written), end])
        line_of = partial(bisect_right, tokens.line_starts)
        self.lines = array("I", [*map(line_of, self.starts[:-1]), line_of(self.starts[-2]) if written else 1])
        self.line_end = b"\r\n" if b"\r\n" in text else b"\n"

    def __len__(self) -> int:
        return len(self.words)

    def gap(self, index: int) -> bytes:
        """The spacing and comments before a word."""
        return self.text[self.gap_start(index) : self.starts[index]]

    def gap_start(self, index: int) -> int:
        return self.ends[index - 1] if index else 0

    def breaks(self, index: int) -> int:
        """0 where a word follows another on its line, 1 where it opens a line, and 2 after a blank line."""
        gap = self.gap(index)
        if not LINE_END.search(gap):
            return 0
        return 2 if gap[len(gap.rstrip()) :].count(b"\n") > 1 else 1

    def indentation(self, index: int) -> bytes:
        """That of the line which holds a word."""
        return self._indentations[self.lines[index] - 1]

    def spacing(self, index: int) -> bytes:
        """The gap before a word, without its comments and stray blanks."""
        if breaks := self.breaks(index):
            return self.line_end * breaks + self.indentation(index)
        return b" " if self.gap(index) else b""

    def code_line_from(self, line: int) -> int:
        """That line or, for a comment or an empty one, the next that holds code."""
        return self.lines[min(bisect_left(self.lines, line), len(self) - 1)]

    def words_on(self, lines: Collection[int]) -> list[int]:
        return [index for index, line in enumerate(self.lines) if line in lines]

    @cached_property
    def openers(self) -> list[int]:
        """The words that open a line."""
        lines = enumerate(pairwise(self.lines), 1)
        return [0, *(index for index, (above, line) in lines if line > above and self.breaks(index))][: len(self) - 1]

    @cached_property
    def syntax_errors(self) -> int:
        return count_errors(self.text, self.language)

    @cached_property
    def has_semicolons(self) -> bool:
        """Do its statements end in them, so that line breaks mean nothing?"""
        return not self.language.indented and any(self.words[at - 1] == b";" for at in (*self.openers, len(self) - 2))

    @cached_property
    def indent_step(self) -> bytes:
        """What this function most often adds to go one level deeper."""
        depths = [self.indentation(index) for index in self.openers]
        steps = Counter(new[len(old) :] for old, new in pairwise(depths) if new != old and new.startswith(old))
        return min(steps, key=lambda step: (-steps[step], len(step)), default=b"    ")

    @cached_property
    def _indentations(self) -> list[bytes]:
        return [line[: len(line) - len(line.lstrip(b" \t"))] for line in self.text.split(b"\n")]
