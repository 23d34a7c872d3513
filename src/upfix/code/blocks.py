"""Where a file's blocks lie, found without parsing it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from upfix.code.languages import Language

Span = tuple[int, int]

DIRECTIVE = rb"\#(?:[^\n\\/\"]++|\\\r?\n|/\*.*?\*/|//[^\n]*+|\"(?:[^\"\\\n]|\\.)*+\"|[^\n])*+"
_CONDITIONAL = re.compile(rb"#\s*(if|el|endif)")


class Braces(NamedTuple):
    blocks: list[Span]
    """Each `{...}`, in the order in which they open."""
    conditionals: list[Span]
    """From each `#if` to the start of its `#endif`."""


def match_braces(source: bytes, language: Language) -> Braces:
    """Pair the braces. Every arm of an `#if` starts from the same open blocks, and the first says what stays open."""
    ends: dict[int, int] = {}
    opened: list[int] = []
    arms: list[tuple[int, list[list[int]]]] = []  # for each open `#if`: the open blocks before it and after each arm
    conditionals: list[Span] = []
    doubtful: set[int] = set()
    closed_early = None
    for event in _events(language).finditer(source):
        kind, at = event.lastgroup, event.end()
        if kind == "open":
            opened.append(at - 1)
        elif kind == "close":
            # Two separate `#if`s may each open or close the same block. The margin tells where the function ends.
            while len(opened) > 1 and opened[-1] in doubtful and not _is_indented(source, at - 1):
                opened.pop()
            if opened:
                ends[start := opened.pop()] = at
                if arms and not opened and start < arms[-1][0] and _is_indented(source, at - 1):
                    closed_early = start
            elif closed_early is not None and not _is_indented(source, at - 1):
                ends[closed_early], closed_early = at, None
        elif kind and (directive := _CONDITIONAL.match(event[kind])):
            if directive[1] == b"if":
                arms.append((event.start(kind), [opened.copy()]))
            elif arms:
                start, states = arms[-1]
                states.append(opened)
                opened = states[0].copy() if directive[1] == b"el" else states[1]
                if directive[1] == b"endif":
                    arms.pop()
                    conditionals.append((start, event.start(kind)))
                    doubtful.update(brace for brace in opened if brace > start and _is_indented(source, brace))
    return Braces(sorted(ends.items()), conditionals)


def indented_bodies(source: bytes, language: Language) -> Iterator[Span]:
    """The body of each outermost `def`."""
    return (match.span("body") for match in _definitions(language).finditer(source) if match["body"])


def _is_indented(source: bytes, at: int) -> bool:
    return source[source.rfind(b"\n", 0, at) + 1] in b" \t"


@cache
def _events(language: Language) -> re.Pattern[bytes]:
    directive = DIRECTIVE if language.preprocessed else rb"\#"
    skipped = rb"(?:[^{}\"'`@/#]++|%b|%b|[^{}#])*+" % (language.comments, language.strings)
    return re.compile(rb"%b(?:(?P<open>\{)|(?P<close>\})|(?P<directive>%b)|\Z)" % (skipped, directive), re.DOTALL)


@cache
def _definitions(language: Language) -> re.Pattern[bytes]:
    line = rb"(?:[^\n\"'#\\]++|%b|%b|\\\r?\n|[^\n])*+\n?" % (language.comments, language.strings)
    head = rb"(?P<indent>[ \t]*+)(?:async )?def (?:[^\n]|\n(?=(?P=indent)[ \t)](?![ \t]*def )))*?:\r?\n"
    body = rb"(?P<body>(?:(?:(?P=indent)[ \t]|(?=[ \t]*+[#\r\n]))%b)*+)" % line
    return re.compile(rb"%b%b|%b" % (head, body, line), re.DOTALL)
