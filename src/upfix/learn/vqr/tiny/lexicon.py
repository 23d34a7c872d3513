"""The words that a network knows and may write, and the stems by which it reads all other names."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from upfix.learn.vqr.examples import Example, brought_values
from upfix.learn.vqr.rewrites import Mark, Part
from upfix.learn.vqr.source import is_value

_FILE = "lexicon.json"
UNKNOWN, END = 0, 1
"""Ids that no word has: of one that can be neither written nor copied, and of the end of a fix."""
STEMS_OF_A_NAME = 3

_STEM = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (rb"\d\Z", rb"0[xX]", rb"\d", rb"'", rb"\W", rb"[^a-z]+\Z", rb".\Z", rb"[^A-Z_]+\Z", rb"[^A-Z]+\Z")
]
"""A digit, hexadecimal, number, character, string, CONSTANT, letter, word and snake_case; what is left is camelCase."""
_SHAPES = "000'\"Aaaaa"
"""Of each of those."""
SPELLINGS = len(_SPELLINGS) + 2
_LEAST_FUNCTIONS, _LEAST_SHARE = 3, 0.01
"""A rarer stem would only tell one training function from another."""


class Lexicon:
    def __init__(self, words: list[bytes], stems: list[bytes]) -> None:
        self._saved = words, stems
        self.parts: list[Part] = [b"", b"", *Mark, *words]
        """What each id writes."""
        self.ids = {part: id for id, part in enumerate(self.parts) if id > END}
        self.stems = {stem: id for id, stem in enumerate(stems, 1)}
        self.describe = lru_cache(maxsize=1 << 17)(self._describe)
        self.shape = lru_cache(maxsize=1 << 17)(self._shape)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Lexicon":
        """Any other name must be copied from the function, so a fix uses no variable that is not there."""
        held = [{*example.before.words, *example.after.words} for example in examples]
        syntax = {word for words in held for word in words if word and not is_value(word)}
        stems = Counter(stem for words in held for stem in {s for w in words if _is_name(w) for s in _stems(w)})
        least = max(_LEAST_FUNCTIONS, _LEAST_SHARE * len(examples))
        return cls(sorted({*syntax, *brought_values(examples)}), sorted(s for s in stems if stems[s] >= least))

    @classmethod
    def load(cls, folder: Path) -> "Lexicon":
        return cls(*msgspec.json.decode((folder / _FILE).read_bytes(), type=tuple[list[bytes], list[bytes]]))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.json.encode(self._saved))

    def _describe(self, word: bytes) -> tuple[int, ...]:
        """Its id, how it is spelled, and its known stems from the last. 0 stands for none."""
        kinds = (kind for kind, pattern in enumerate(_SPELLINGS, 1) if pattern.match(word))
        spelling = next(kinds, SPELLINGS - 1) if is_value(word) else 0
        stems = [self.stems[stem] for stem in reversed(_stems(word)) if stem in self.stems] if _is_name(word) else []
        return self.ids.get(word, UNKNOWN), spelling, *(stems + [0] * STEMS_OF_A_NAME)[:STEMS_OF_A_NAME]

    def _shape(self, word: bytes) -> str:
        """One character: its own for syntax, 0 and 1, and a shared one for numbers, strings, CONSTANTS and names."""
        id, spelling, *_ = self.describe(word)
        return chr(128 + id) if not spelling or word in (b"0", b"1") else _SHAPES[spelling - 1]


def has_lexicon(folder: Path) -> bool:
    """Does this folder hold a network from scratch, rather than a transformer?"""
    return (folder / _FILE).exists()


def _is_name(word: bytes) -> bool:
    return is_value(word) and (word[:1].isalpha() or word.startswith(b"_"))


@lru_cache(maxsize=1 << 16)
def _stems(name: bytes) -> list[bytes]:
    return [stem.lower() for stem in _STEM.findall(name)]
