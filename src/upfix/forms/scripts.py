"""What is left of a script after minifying, bundling or transpiling, in a form that is the same before and after.

Variables are renamed, and statements become expressions. Property names, strings, patterns and numbers stay, nearly
in their order: these are its words. Each function also keeps its number of branches, comparisons and calls.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from upfix.code.lang.base import QUOTED
from upfix.code.lang.javascript import JAVASCRIPT
from upfix.code.syntax import captured_spans

Feature = Hashable
"""A phrase, or the shape of a function."""
PHRASE_LENGTH = 3
"""Any large script has most pairs of common words."""
NEAR_WORDS = 30
"""A minifier moves code within its function, which seldom has more words than this."""

_FEWEST_WORDS = 3
"""A function with fewer looks like many others."""
_NAME = rb"[A-Za-z_$][\w$]*+"
_WORD = re.compile(
    rb"""%(comments)b
    | (?<=eval\() (?P<evaluated>%(quoted)b)
    | (?P<string>%(quoted)b)
    | `(?P<template>(?:[^`\\]|\\.)*+)`
    | (?:[(,=:\[!&|?;>]|return|case) \s*+ (?P<pattern>/(?![*/])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/[a-z]*+)
    | \.\.\. | \.\s*+ (?P<property>%(name)b)
    | (?P<number>0[xX][\da-fA-F]++|\.?\d[\d.]*+(?:[eE][-+]?\d++)?)
    | (?P<keyword>null|throw|delete|instanceof)(?![\w$])
    | (?:[?]|case\b|function\b)\s*+%(name)b(?=\s*+:|\s*+\([^()]*+\)\s*+\{)(?<!null)
    | (?!(?:if|for|while|switch|catch|with|function|default)\b)
      (?P<key>%(name)b)(?=:|\([^()]*+\)\s*+\{)
    | (?!return\b|case\b)%(name)b
    """
    % {b"comments": JAVASCRIPT.comments, b"quoted": QUOTED, b"name": _NAME},
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(rb"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\n": b""}
_SUBSTITUTION = re.compile(rb"\$\{([^{}]*+)\}")
_NOT_WORDS = frozenset((b"use", b"strict", b"undefined", b"default", b"exports", b"concat", b"0", b"1"))
"""Tools add and drop these: `!0` is true, `void 0` is undefined, and a template becomes a call of `concat`."""
_MODULE_PATHS = (b"./", b"../")
"""Bundlers replace them."""
_STRUCTURE = f"""
    [(program) {" ".join(f"({node})" for node in JAVASCRIPT.function_nodes.split())}] @function
    [(if_statement) (ternary_expression) "&&" "||" "??"] @branch
    [(for_statement) (for_in_statement) (while_statement) (do_statement)] @loop
    [(call_expression) (new_expression)] @call
    ["==" "!=" "===" "!=="] @equal
    (binary_expression operator: ["<" ">"] @less)
    ["<=" ">="] @at_most
    (binary_expression operator: ["-" "*" "/" "%" "&" "|" "<<" ">>" ">>>"] @arithmetic)
    "typeof" @typeof
"""
"""A minifier swaps operands and negates conditions, so those that it turns into each other count as one."""


class Script:
    def __init__(self, code: bytes) -> None:
        self.code = code
        self.words: list[bytes] = []
        self._offsets: list[int] = []
        for offset, word in _words(code):
            if word not in _NOT_WORDS and not word.startswith(_MODULE_PATHS) and [word] != self.words[-1:]:
                self.words.append(word)
                self._offsets.append(offset)

    @cached_property
    def phrases(self) -> dict[Feature, int]:
        """Each with an offset at which it starts."""
        return dict(zip(phrases_in(self.words), self._offsets, strict=False))

    @cached_property
    def shapes(self) -> dict[Feature, int]:
        """Each function's words and counts of operations, with its offset."""
        spans = captured_spans(self.code, JAVASCRIPT, _STRUCTURE)
        functions = spans.pop("function", [])
        shapes: dict[Feature, int] = {}
        for start, end in functions:
            words = frozenset(self.words[bisect_left(self._offsets, start + 1) : bisect_left(self._offsets, end)])
            counts = Counter({kind: bisect_left(at, (end,)) - bisect_left(at, (start,)) for kind, at in spans.items()})
            if len(words) >= _FEWEST_WORDS:
                shapes[words, frozenset((+counts).items())] = start
        return shapes

    def words_near(self, offset: int) -> set[bytes]:
        position = bisect_left(self._offsets, offset)
        return set(self.words[max(position - NEAR_WORDS, 0) : position + NEAR_WORDS])


def phrases_in(words: Sequence[bytes]) -> list[Feature]:
    """Each run of words, in any order, since a minifier turns `a.b === "c"` into `"c"===a.b`."""
    return list(map(frozenset, zip(*(words[start:] for start in range(PHRASE_LENGTH)), strict=False)))


def _words(code: bytes, *, is_nested: bool = False) -> Iterator[tuple[int, bytes]]:
    """Each with its offset. Text is split at spaces, since tools join and part strings."""
    for found in _WORD.finditer(code):
        if not (kind := found.lastgroup):
            continue
        text = found[kind]
        if kind == "evaluated" and not is_nested:  # webpack's development builds keep each module in a string
            words = [word for _, word in _words(_unescaped(text[1:-1]), is_nested=True)]
        elif kind in ("string", "evaluated"):
            words = _unescaped(text[1:-1]).split()
        elif kind == "template":
            words = list(_template_words(text))
        elif kind == "pattern":  # a minifier sorts the flags
            pattern, _, flags = text.rpartition(b"/")
            words = [b"%b/%b" % (pattern, bytes(sorted(flags)))]
        else:
            words = [_number(text) if kind == "number" else text]
        for word in words:
            yield found.start(), word


def _template_words(text: bytes) -> Iterator[bytes]:
    for position, piece in enumerate(_SUBSTITUTION.split(text)):
        yield from (word for _, word in _words(piece, is_nested=True)) if position % 2 else _unescaped(piece).split()


def _unescaped(text: bytes) -> bytes:
    def character(escape: re.Match[bytes]) -> bytes:
        if digits := escape[1] or escape[2]:
            return chr(int(digits, 16)).encode(errors="replace")
        return _ESCAPED.get(escape[3], escape[3])

    return _ESCAPE.sub(character, text) if b"\\" in text else text


def _number(text: bytes) -> bytes:
    """The same for `1000`, `1e3` and `0x3e8`."""
    try:
        return b"%.15g" % (float.fromhex(text.decode()) if text[1:2] in (b"x", b"X") else float(text))
    except (ValueError, OverflowError):
        return text
