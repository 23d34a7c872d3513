"""A file's statements as a set, many times cheaper than its tokens: enough to tell which file, and which version."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from upfix.code.languages import Language

TELLING_LENGTH = 10
"""A shorter statement turns up in any code."""

_BOILERPLATE = (b"#include", b"import", b"from", b"using", b"package")
_FUNCTION_END = b"\n}\n"
_CUT_AT_BRACES = bytes.maketrans(b"{}", b";;")
_CUT_AT_LINES = bytes.maketrans(b"{}\r\n", b";;;;")


def fingerprint(source: bytes, language: Language) -> set[bytes]:
    return set(cut_statements(code_of(source, language), language))


def code_of(source: bytes, language: Language) -> bytes:
    """Without comments. What looks like one ends with its function, so that a mark in a string hides little."""
    return _FUNCTION_END.join([without_comments(piece, language) for piece in source.split(_FUNCTION_END)])


def version_fingerprinter(language: Language) -> Callable[[bytes], set[bytes]]:
    """`fingerprint` for the many versions of one file, which share most of their functions."""
    of_piece = lru_cache(maxsize=4096)(lambda piece: frozenset(statements_of(piece, language)))
    return lambda source: set().union(*map(of_piece, source.split(_FUNCTION_END)))


def statements_of(source: bytes, language: Language) -> list[bytes]:
    """Without spacing or comments. A comment mark in a string is taken for one, in every version alike."""
    return cut_statements(without_comments(source, language), language)


def cut_statements(code: bytes, language: Language) -> list[bytes]:
    if language.statements_end_at == "line":
        return code.translate(_CUT_AT_LINES, b" \t\f").split(b";")
    return code.translate(_CUT_AT_BRACES, b" \t\r\f\n\\").split(b";")


def without_comments(source: bytes, language: Language) -> bytes:
    return _comments(language).sub(b"", source)


def telling(statements: set[bytes]) -> set[bytes]:
    """Those by which a piece of code can be recognised, if any."""
    return {s for s in statements if len(s) >= TELLING_LENGTH and not s.startswith(_BOILERPLATE)} or statements - {b""}


@cache
def _comments(language: Language) -> re.Pattern[bytes]:
    return re.compile(language.comments, re.DOTALL)
