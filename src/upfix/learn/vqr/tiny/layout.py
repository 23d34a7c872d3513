"""Spacing for the words of a rewrite. The repairer writes none, so that no two of its beams differ in spacing alone.

Where statements end in semicolons, line breaks follow from the words too. Elsewhere they are syntax, which it writes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, takewhile

from upfix.code.languages import Language
from upfix.code.tokens import LAYOUT, Tokens
from upfix.learn.vqr.rewrites import Mark, Part, Rewrite, indent_marks
from upfix.learn.vqr.source import Source, is_value

_HEADERS = frozenset((b"if", b"for", b"while"))
_PREFIXES = frozenset((b"*", b"&", b"-", b"!", b"~", b"++", b"--"))
_NO_SPACE_AFTER = frozenset((b"(", b"[", b".", b"->", b"::", b"#"))
_NO_SPACE_BEFORE = frozenset((b")", b"]", b".", b"->", b"::", b",", b";"))
_CONTINUATIONS = frozenset((*_NO_SPACE_BEFORE, b"&&", b"||", b"|", b"+", b"=", b"==", b"!=", b"{"))
_PARTNERS = frozenset(((b"}", b"else"), (b"else", b"if")))
_OUTDENTED = (b"}", b"case", b"default")


def without_layout(source: Source, parts: Sequence[Part]) -> list[Part]:
    """The words and, where line breaks are syntax, those. TIGHT then says only that an end has no break."""
    if source.has_semicolons:
        return [part for part in parts if isinstance(part, bytes) and part.strip()]
    edges = (0, len(parts) - 1)
    kept = [Mark.TIGHT if part == b" " and index in edges else part for index, part in enumerate(parts)]
    kept = [part for part in kept if isinstance(part, Mark) or part.strip()]
    return [one for part, run in groupby(kept) for one in ([part] if part is Mark.NEWLINE else run)]


def with_layout(source: Source, rewrite: Rewrite) -> Rewrite:
    start, end, parts = rewrite
    broken = [*_with_breaks(source, rewrite)] if source.has_semicolons else [*parts]
    written = [b"", b"", *source.words[max(start - 2, 0) : start]]
    spaced: list[Part] = []
    on_new_line = bool(source.breaks(start))
    for part in broken:
        if isinstance(part, Mark):
            on_new_line = part is not Mark.TIGHT
            spaced += [part] * on_new_line
        else:
            spaced += [part] if on_new_line else [_gap(source, written, part), part]
            written.append(part)
            on_new_line = False
    keeps_break = source.breaks(end) and broken[-1:] != [Mark.TIGHT]
    if not (on_new_line or keeps_break):
        spaced.append(_gap(source, written, source.words[end]))
    return Rewrite(start, end, tuple(spaced))


def _with_breaks(source: Source, rewrite: Rewrite) -> Iterator[Part]:
    """A statement to a line. Levels count from the indentation of the line that is changed."""
    start, end, parts = rewrite
    words = [part for part in parts if isinstance(part, bytes)]
    if not words:
        if source.breaks(end):
            yield from (Mark.NEWLINE, *indent_marks(source, start, source.indentation(end)))
        return
    previous, hangs = source.words[start - 1], False
    continues = start == end and (words[0] in _CONTINUATIONS or (previous, words[0]) in _PARTNERS)
    stands_out = source.words[start] in (*_OUTDENTED, b"#") or source.words[start + 1 : start + 2] == [b":"]
    level = int(stands_out and source.breaks(start) > 0)
    opened = [b""] * _open_parentheses(source, start)
    for index, word in enumerate([*words, source.words[end]]):
        is_first, is_last = index == 0, index == len(words)
        if is_last and source.breaks(end) and (end > start or continues):
            return
        ends_line = not opened and previous in (b";", b"{", b"}") and word != b";"
        hangs = hangs and word not in (b"{", b";")
        depth = level + hangs - (word in _OUTDENTED)
        if is_first and source.breaks(start) and not continues:
            yield from _line_break(depth) if depth else ()
        elif (hangs or (ends_line and not is_first)) and (previous, word) not in _PARTNERS:
            yield from _line_break(depth)
        elif is_first or is_last:
            yield Mark.TIGHT
        if is_last:
            return
        yield word
        hangs = word == b"else"
        if word == b"(" or (word == b"{" and previous == b"="):
            opened.append(previous)
        elif opened and word in (b")", b"}"):
            hangs = opened.pop() in _HEADERS
        else:
            level += (word == b"{") - (word == b"}")
        previous = word


def _line_break(level: int) -> list[Mark]:
    return [Mark.NEWLINE, *[Mark.INDENT] * level, *[Mark.DEDENT] * -level]


def _open_parentheses(source: Source, index: int) -> int:
    since_brace = [*takewhile(lambda word: word not in (b"{", b"}"), reversed(source.words[:index]))]
    return max(since_brace.count(b"(") - since_brace.count(b")"), 0)


def _gap(source: Source, written: list[bytes], right: bytes) -> Part:
    earlier, left = written[-2:]
    if _is_spaced(source, earlier, left, right) or _run_together(left, right, source.language):
        return b" "
    return Mark.TIGHT


def _is_spaced(source: Source, earlier: bytes, left: bytes, right: bytes) -> bool:
    """As the function has such words or, where it has none, as is usual."""
    if left in _PREFIXES and not _ends_operand(earlier):
        return False
    spaced, unspaced = (_habits(source)[_kind(left), _kind(right), has_gap] for has_gap in (True, False))
    if spaced != unspaced and right not in _PREFIXES and left not in (b"*", b"&"):
        return spaced > unspaced
    if right == b":":
        return b"?" in source.words
    if left in _NO_SPACE_AFTER or (right in _NO_SPACE_BEFORE and left != b","):
        return False
    return not (right in (b"(", b"[", b"++", b"--") and (_ends_operand(left) or left == b"sizeof"))


def _ends_operand(word: bytes) -> bool:
    return is_value(word) or word in (b")", b"]")


@lru_cache(maxsize=1 << 12)
def _run_together(left: bytes, right: bytes, language: Language) -> bool:
    """Would they be read as other words, with no space between?"""
    return [word for word in Tokens(left + right, language).texts if word not in LAYOUT] != [
        *filter(None, (left, right))
    ]


@lru_cache(maxsize=2)
def _habits(source: Source) -> Counter[tuple[bytes, bytes, bool]]:
    """How often two kinds of word follow each other on a line, with a gap and without."""
    kinds = [*map(_kind, source.words)]
    inner = {*range(1, len(source) - 1)}.difference(source.openers)
    return Counter((kinds[at - 1], kinds[at], bool(source.gap(at))) for at in inner)


def _kind(word: bytes) -> bytes:
    return b"value" if is_value(word) else word
