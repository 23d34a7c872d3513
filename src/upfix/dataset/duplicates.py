"""Finds functions that are nearly the same, without comparing every two."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from heapq import nsmallest
from itertools import chain
from zlib import crc32

from upfix.code.align import similarity
from upfix.code.languages import Language
from upfix.code.tokens import Tokens

_NEAR = 0.8
_FEWEST_TOKENS = 30
"""Shorter functions resemble one another by chance, so they count only when equal."""
_SKETCH_SIZE = 16
_SHARED_PHRASES = 2
_MOST_HOLDERS = 50
"""A phrase that so many functions have is an idiom. Listing them all would come to comparing every two."""


class Lookalikes:
    """Functions, each with an owner. Those that share some of their lowest-hashing phrases are compared in full."""

    def __init__(self) -> None:
        self._functions: list[tuple[tuple[int, ...], str]] = []
        self._by_phrase: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, spelling: tuple[int, ...], owner: str) -> None:
        for phrase in set(_sketch(spelling)):
            if len(holders := self._by_phrase[phrase]) < _MOST_HOLDERS:
                holders.append(len(self._functions))
        self._functions.append((spelling, owner))

    def owners(self, spelling: tuple[int, ...], wanted: Callable[[str], bool]) -> Iterator[str]:
        """The `wanted` owners of a function like this one."""
        holders = (self._by_phrase.get(phrase, ()) for phrase in _sketch(spelling))
        for index, shared in Counter(chain.from_iterable(holders)).items():
            if shared >= _SHARED_PHRASES:
                other, owner = self._functions[index]
                if wanted(owner) and _are_near(spelling, other):
                    yield owner


def spelling_of(function: bytes, language: Language) -> tuple[int, ...]:
    """Its tokens as numbers, which unlike text hash the same in every run."""
    return tuple(map(crc32, Tokens(function.strip(), language).texts))


def _sketch(spelling: tuple[int, ...]) -> list[int]:
    """The whole function counts as enough phrases, so an equal one is always found."""
    whole = [hash(spelling)] * _SHARED_PHRASES
    if len(spelling) < _FEWEST_TOKENS:
        return whole
    phrases = zip(spelling, spelling[1:], spelling[2:], spelling[3:], strict=False)
    return whole + nsmallest(_SKETCH_SIZE, set(map(hash, phrases)))


def _are_near(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    return 2 * min(len(a), len(b)) >= _NEAR * (len(a) + len(b)) and similarity(a, b, least=_NEAR) > 0
