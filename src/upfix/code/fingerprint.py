"""A file's statements as a set, many times cheaper than its tokens: enough to tell which file, and which version."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import chain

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


def pieces_of(source: bytes) -> set[bytes]:
    """A file's functions, roughly. Its fingerprint is the union of theirs."""
    return set(source.split(_FUNCTION_END))


class RunningFingerprint:
    """That of a file which goes from version to version. Only the pieces that change are looked at."""

    def __init__(self, language: Language) -> None:
        self._of_piece = lru_cache(maxsize=4096)(lambda piece: frozenset(statements_of(piece, language)))
        self._pieces: set[bytes] = set()
        self._holders: Counter[bytes] = Counter()
        """How many pieces have each statement."""

    def move_to(self, pieces: set[bytes]) -> tuple[list[bytes], list[bytes]]:
        """Gives the statements that the file gains, and those that it loses."""
        added, removed = self._counted(pieces - self._pieces), self._counted(self._pieces - pieces)
        self._pieces = pieces
        gained, lost = [], []
        for statement in {statement for statement, _ in added.items() ^ removed.items()}:
            if not self._holders[statement]:
                gained.append(statement)
            self._holders[statement] += added[statement] - removed[statement]
            if not self._holders[statement]:
                lost.append(statement)
        return gained, lost

    def _counted(self, pieces: set[bytes]) -> Counter[bytes]:
        return Counter(chain.from_iterable(map(self._of_piece, pieces)))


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
