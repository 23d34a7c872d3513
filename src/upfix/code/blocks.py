"""Where a file's blocks lie, found without parsing it."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from upfix.code.languages import Language

Span = tuple[int, int]
Wanted = Callable[[int, int], bool]
"""Does this range of bytes matter to the caller?"""

DIRECTIVE = rb"\#(?:[^\n\\/\"]++|\\\r?\n|/\*.*?\*/|//[^\n]*+|\"(?:[^\"\\\n]|\\.)*+\"|[^\n])*+"
MARGIN_CLOSER = re.compile(rb"\n\}(?=\r?\n)")
"""A closing brace alone at the margin, which mostly ends a function."""
_CONDITIONAL = re.compile(rb"#\s*(if|el|endif)")


class Braces(NamedTuple):
    blocks: list[Span]
    """Each `{...}`, in the order in which they open."""
    conditionals: list[Span]
    """From each `#if` to the start of its `#endif`."""
    balanced: bool
    """No brace is left over, and no `#if` that began inside the last block is still open."""


def match_braces(source: bytes, language: Language, window: Span | None = None) -> Braces:
    """Pair the braces. Every arm of an `#if` starts from the same open blocks, and the first says what stays open."""
    ends: dict[int, int] = {}
    opened: list[int] = []
    arms: list[tuple[int, list[list[int]]]] = []  # for each open `#if`: the open blocks before it and after each arm
    conditionals: list[Span] = []
    doubtful: set[int] = set()
    closed_early, stray, outermost = None, False, 0
    for event in _events(language).finditer(source, *window or (0, len(source))):
        kind, at = event.lastgroup, event.end()
        if kind == "open":
            opened.append(at - 1)
        elif kind == "close":
            # Two separate `#if`s may each open or close the same block. The margin tells where the function ends.
            while len(opened) > 1 and opened[-1] in doubtful and not _is_indented(source, at - 1):
                opened.pop()
            if opened:
                ends[outermost := opened.pop()] = at
                if arms and not opened and outermost < arms[-1][0] and _is_indented(source, at - 1):
                    closed_early = outermost
            elif closed_early is not None and not _is_indented(source, at - 1):
                ends[closed_early], closed_early = at, None
            else:
                stray = True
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
    return Braces(sorted(ends.items()), conditionals, not (stray or opened or (arms and arms[-1][0] > outermost)))


def margin_windows(source: bytes, spans: Sequence[Span]) -> list[Span]:
    """The spans, widened to closing braces at the margin. Those mostly end a function, which the caller must check."""
    windows: list[Span] = []
    for start, end in spans:
        if windows and end <= windows[-1][1]:
            continue
        closers = (source.rfind(closer, 0, start) for closer in (b"\n}\n", b"\n}\r\n"))
        start = cut + 2 if (cut := max(closers)) >= 0 else 0
        if source.rfind(b"/*", 0, start) > source.rfind(b"*/", 0, start) or source.find(b'R"(', 0, start) >= 0:
            start = 0
        while windows and windows[-1][1] >= start:
            start = min(start, windows.pop()[0])
        closer = MARGIN_CLOSER.search(source, max(end - 3, 0))
        windows.append((start, closer.end() if closer else len(source)))
    return windows


def _is_indented(source: bytes, at: int) -> bool:
    return source[source.rfind(b"\n", 0, at) + 1] in b" \t"


@cache
def _events(language: Language) -> re.Pattern[bytes]:
    directive = DIRECTIVE if language.preprocessed else rb"\#"
    skipped = rb"(?:[^{}\"'`@/#]++|%b|%b|[^{}#])*+" % (language.comments, language.strings)
    return re.compile(rb"%b(?:(?P<open>\{)|(?P<close>\})|(?P<directive>%b)|\Z)" % (skipped, directive), re.DOTALL)
