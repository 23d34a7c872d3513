"""Tokens as the models see them. A name that one program chose says nothing of another, so it becomes a number."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from upfix.learn.keywords import is_name

UNKNOWN = 0
_OWN_NAMES = 12
_MOST_WORDS = 1000
_LEAST_SHARE = 0.01
_PLACEHOLDERS = ("<unknown>", "<string>", "<character>", "<number>", *(f"<name {n}>" for n in range(_OWN_NAMES)))


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._numbers = {word.encode("latin-1"): number for number, word in enumerate(words)}

    @classmethod
    def of(cls, programs: Sequence[Sequence[bytes]]) -> "Vocabulary":
        """Keywords, operators, and the numbers and called names that many programs share."""
        counts = Counter(token for tokens in programs for token in dict.fromkeys(_shareable(tokens)))
        common = [token for token, count in counts.most_common(_MOST_WORDS) if count >= _LEAST_SHARE * len(programs)]
        return cls([*_PLACEHOLDERS, *(token.decode("latin-1") for token in common)])

    def encode(self, tokens: Iterable[bytes], names: dict[bytes, int] | None = None) -> list[int]:
        """`names` holds the program's own names so far, in the order of their first use, and is added to."""
        names = {} if names is None else names
        return [self._numbers.get(token) or _placeholder(token, names) for token in tokens]


def _shareable(tokens: Sequence[bytes]) -> Iterable[bytes]:
    for token, following in pairwise([*tokens, b""]):
        if token[:1] not in b"\"'" and (following == b"(" or not is_name(token)):
            yield token


def _placeholder(token: bytes, names: dict[bytes, int]) -> int:
    if is_name(token):
        return len(_PLACEHOLDERS) - _OWN_NAMES + names.setdefault(token, len(names)) % _OWN_NAMES
    kind = {b'"': "<string>", b"'": "<character>"}.get(token[:1], "<number>" if token[:1].isdigit() else "<unknown>")
    return _PLACEHOLDERS.index(kind)
