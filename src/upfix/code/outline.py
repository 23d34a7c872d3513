"""The parts of a file that a parser can skip, when only the functions in some ranges are wanted.

These are guesses from the layout. A wrong one leaves text that does not parse, and the whole file is then read.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from upfix.code.blocks import Span, Wanted, match_braces
from upfix.code.languages import Language

_ENDS_STATEMENT = re.compile(rb"[ \t\r]*\n\s*(?!else|catch|finally|while)[\w@/\[}]")
_TOP_LEVEL_GAP = re.compile(rb"\n\n\n(?=[a-z@])")


def skippable(source: bytes, language: Language, spans: Sequence[Span], wanted: Wanted) -> Iterator[Span]:
    """In order."""
    if not language.indented:
        yield from _blocks(source, language, wanted) if language.blocks == "braces" else ()
        return
    done = 0
    for start, end in spans:
        if end <= done:
            continue
        start = source.rfind(b"\n\n\n", done, start) + 1
        if not _is_top_level(source, start - 1):
            start = done
        gaps = (gap.start() + 1 for gap in _TOP_LEVEL_GAP.finditer(source, end))
        end = next((at for at in gaps if _is_top_level(source, at - 1)), len(source))
        yield done, start
        yield from _functions(source, language, (start, end), wanted)
        done = end
    yield done, len(source)


def _blocks(source: bytes, language: Language, wanted: Wanted) -> Iterator[Span]:
    """Each unwanted block's inside or, where it and the block before it end statements, all from there on."""
    done, scopes = 0, [len(source)]
    follows = False
    for start, end in match_braces(source, language).blocks:
        if start < done:
            continue
        while scopes[-1] <= start:
            scopes.pop()
            follows = False
        if wanted(start, end):
            scopes.append(end)
            follows = False
            continue
        ends_statement = _ENDS_STATEMENT.match(source, end) is not None
        has_directive = language.preprocessed and source.find(b"#", done, start) >= 0
        whole = follows and ends_statement and not has_directive and not wanted(done, end)
        yield (done, end) if whole else (start + 1, end - 1)
        done, follows = end, ends_statement


def _functions(source: bytes, language: Language, window: Span, wanted: Wanted) -> Iterator[Span]:
    """Each unwanted `def` with what leads up to it or, where that may open a class, just its body."""
    lead, indent = window[0], b""
    for match in _definitions(language).finditer(source, *window):
        if match["body"]:
            if not wanted(lead, match.end()):
                follows = indent == match["indent"] and not _outdented(indent).search(source, lead, match.start())
                yield (lead, match.end()) if follows else match.span("body")
            lead, indent = match.end(), match["indent"]


def _is_top_level(source: bytes, gap: int) -> bool:
    in_string = any(source.count(quotes, 0, gap) % 2 for quotes in (b'"""', b"'''"))
    return gap >= 0 and not in_string and _TOP_LEVEL_GAP.match(source, gap) is not None


@cache
def _outdented(indent: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"^(?!%b)[ \t]*[^\s#]" % indent, re.MULTILINE)


@cache
def _definitions(language: Language) -> re.Pattern[bytes]:
    line = rb"(?:[^\n\"'#\\]++|%b|%b|\\\r?\n|[^\n])*+\n?" % (language.comments, language.strings)
    head = rb"(?P<indent>[ \t]*+)(?:async )?def (?:[^\n]|\n(?=(?P=indent)[ \t)](?![ \t]*def )))*?:\r?\n"
    body = rb"(?P<body>(?:(?:(?P=indent)[ \t]|(?=[ \t]*+[#\r\n]))%b)*+)" % line
    return re.compile(rb"%b%b|%b" % (head, body, line), re.DOTALL)
