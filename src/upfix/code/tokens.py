"""The one tokenizer: source bytes to tokens, without spacing, comments or disabled code.

Tokens are cut by a language's lexical rules, not taken from its syntax tree. A parser leaves a macro's body in one
piece and cuts a fragment differently from a whole file, and two versions of one statement must give equal tokens.
"""

import re
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate
from operator import sub

from upfix.code.languages import Language

# Layout tokens of indented languages. They cover no source, and no real token can be spelled like them.
NEWLINE, INDENT, DEDENT = b"\n", b"\n>", b"\n<"
LAYOUT = frozenset((NEWLINE, INDENT, DEDENT))
OPENERS, CLOSERS = frozenset((b"(", b"[", b"{")), frozenset((b")", b"]", b"}"))
STATEMENT_ENDS = frozenset((b";", b"{", b"}", *LAYOUT))

_WORD = rb"[\w$\x80-\xff]++"
_OPERATOR = rb"->|\+\+|--|&&|\|\||::|=>|<<=?|>>=|[=!]==|[-+*/%&|^<>=!:]=|>>|\S"
_IF_ZERO = re.compile(rb"#[ \t]*if[ \t(]+(?:0|false)[ \t)]*(?:&&[^|\n]*|/[/*].*)?\r?$", re.MULTILINE)
_CONDITIONAL = re.compile(rb"\n[ \t]*+#[ \t]*+(if|else|elif|endif).*")
LINE_END = re.compile(rb"(?<!\\)(?<!\\\r)\n")
"""One that no backslash continues."""
BOM = b"\xef\xbb\xbf"


class Tokens:
    """A file's tokens. `texts[i]` starts at `starts[i]`; `texts` alone is cheap, and the rest is made on first use."""

    def __init__(self, source: bytes, language: Language) -> None:
        self.source = source
        self.language = language
        live = blank_disabled(source) if language.preprocessed else source
        self._live = b"   " + live[3:] if live.startswith(BOM) else live
        found = list(filter(None, _lexer(language, b"(").findall(self._live)))
        one_of_each: dict[bytes, bytes] = {}  # saves memory, and equal tokens then compare by identity
        self.texts: list[bytes] = list(map(one_of_each.setdefault, found, found))
        self._as_written = self.texts
        if language.indented:
            self._add_layout()
        if b"\r" in source:
            self.texts = [text.replace(b"\r\n", b"\n") for text in self.texts]

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def ends(self) -> Sequence[int]:
        with_gaps = _lexer(self.language, b"(?:").findall(self._live)
        return array("L", accumulate(map(len, with_gaps[: len(self._as_written)])))

    @cached_property
    def starts(self) -> Sequence[int]:
        return array("L", map(sub, self.ends, map(len, self._as_written)))

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.source.split(b"\n"))]

    def line(self, index: int) -> int:
        """The line, from 1, of the token at `index`; past the last token, that token's."""
        return bisect_right(self.line_starts, self.starts[min(index, len(self) - 1)]) if self.texts else 1

    def lines(self, first: int, last: int) -> bytes:
        """The source of lines `first` to `last`, as far as they exist."""
        starts = self.line_starts
        return self.source[starts[min(max(first, 1), len(starts)) - 1] : starts[min(max(last, 0), len(starts) - 1)]]

    def spelling(self, index: int) -> bytes:
        """A token as it was written, which `texts` may hold in a normal form."""
        return self.source[self.starts[index] : self.ends[index]]

    def gap(self, index: int) -> bytes:
        """The spacing and comments before the token at `index`, or after the last token."""
        return self.source[self.ends[index - 1] if index else 0 : self.starts[index] if index < len(self) else None]

    def _add_layout(self) -> None:
        """Mark logical lines and blocks, and drop docstrings, which are comments in all but syntax."""
        rows: list[tuple[bytes, int, int]] = []
        columns = [0]
        for line in self._logical_lines():
            text, start, _ = line[0]
            if len(line) == 1 and text[:3] in (b'"""', b"'''"):
                continue
            column = len(self.source[self.source.rfind(b"\n", 0, start) + 1 : start].removeprefix(BOM).expandtabs())
            at = rows[-1][2] if rows else 0
            while column < columns[-1]:
                columns.pop()
                rows.append((DEDENT, at, at))
            if column > columns[-1]:
                columns.append(column)
                rows.append((INDENT, at, at))
            rows += [*line, (NEWLINE, line[-1][2], line[-1][2])]
        rows += [(DEDENT, rows[-1][2], rows[-1][2]) for _ in columns[1:]]
        self.texts, self.starts, self.ends = [r[0] for r in rows], [r[1] for r in rows], [r[2] for r in rows]

    def _logical_lines(self) -> list[list[tuple[bytes, int, int]]]:
        lines: list[list[tuple[bytes, int, int]]] = []
        depth = end = 0
        for text, start in zip(self.texts, self.starts, strict=True):
            if not lines or (depth <= 0 and start - end and LINE_END.search(self.source, end, start)):
                lines.append([])
                depth = 0
            end = start + len(text)
            lines[-1].append((text, start, end))
            depth += (text in OPENERS) - (text in CLOSERS)
        return lines


def blanked(source: bytes, spans: list[tuple[int, int]]) -> bytes:
    """`source` with spaces over `spans`, so that every offset and line number holds."""
    result = bytearray(source)
    for start, end in spans:
        result[start:end] = re.sub(rb"[^\n]", b" ", source[start:end])
    return bytes(result)


@cache
def _lexer(language: Language, token_group: bytes) -> re.Pattern[bytes]:
    skipped = rb"\s*+(?:(?:%b|\\\r?\n)\s*+)*+" % language.comments
    token = rb"%b|[(),;{}]|%b|%b|\Z" % (_WORD, language.strings, _OPERATOR)
    return re.compile(b"%b%b%b)" % (skipped, token_group, token), re.DOTALL)


def blank_disabled(source: bytes) -> bytes:
    """Blank each `#if 0` arm, with the directives that belong to it."""
    if not _IF_ZERO.search(source):
        return source
    spans: list[tuple[int, int]] = []
    open_at: list[int | None] = []  # for each open conditional, where its dead text starts; -1 once that has ended
    # A pattern that starts with a line end is sought much faster than one with `^`. Each match thus ends one late.
    for directive in _CONDITIONAL.finditer(b"\n" + source):
        if directive[1] == b"if":
            open_at.append(directive.start() if _IF_ZERO.search(directive[0]) else None)
        elif open_at and (start := open_at.pop() if directive[1] == b"endif" else open_at[-1]) is not None:
            end = directive.start() if directive[1] == b"elif" else directive.end() - 1
            spans.append((start if start >= 0 else directive.start(), end))
            if directive[1] != b"endif":
                open_at[-1] = -1 if directive[1] == b"else" else None
    return blanked(source, spans)


def differ_only_in_comments(old: bytes | None, new: bytes | None, language: Language) -> bool:
    """Spacing aside. Where a language has no grammar, its comments are only guessed at."""
    if not (old and new and language.grammar):
        return False
    return Tokens(old, language).texts == Tokens(new, language).texts
