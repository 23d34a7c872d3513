"""Finds a copy whose every name was changed, its file's too, by what is left: keywords, operators and brackets.

Comparing two files' tokens is slow, and a store may know thousands of files. So each has an outline, which the store
keeps, and tokens are compared only where outlines agree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import cycle
from sys import maxunicode
from typing import NamedTuple
from zlib import crc32

from upfix.code.align import similarity
from upfix.code.languages import Language, language_of
from upfix.code.tokens import Tokens
from upfix.scan.copies.postings import Flags, Numbers

UPSTREAM_BLOCKS = 9
"""In the outline of an upstream file."""
OWN_BLOCKS = 2 * UPSTREAM_BLOCKS
"""In that of a file of the tree, since edits reorder them."""

_SAME_SHAPE = 0.88
"""The share of tokens in common. The rest allows for a fix and a few edits."""
_FEWEST_TOKENS = 35
"""Shorter files are alike by chance."""
_BOILERPLATE_TOKENS, _BOILERPLATE_KINDS = 120, 20
"""With fewer tokens, or fewer kinds of them, a file may be anybody's exception class or list of getters."""
_SIZE_STEP = 0.8
"""The least ratio of two sizes at which files can still be that alike."""
_SIZE_SLACK = 2
"""A fix may add two statements to the smallest file."""
_BLOCK_ENDS = bytes.maketrans(b"{}:", b"   ")
_NOT_PUNCTUATION = bytes(set(range(256)).difference(b"{}:()[],=<>!&|+-*"))


class Outline(NamedTuple):
    statements: int
    punctuation: int
    """How many brackets, commas and operators it has."""
    blocks: tuple[int, ...]
    """Hashes of the punctuation of the file's longest blocks."""


def outline_of(code: bytes, statements: int, blocks: int) -> Outline:
    marks = code.translate(_BLOCK_ENDS, _NOT_PUNCTUATION)
    longest = sorted(sorted(set(marks.split())), key=len)[-blocks:]
    return Outline(statements, len(marks), tuple(map(crc32, longest)))


def block_keys(outline: Outline, language: Language, sizes: Iterable[int]) -> list[int]:
    """Short blocks are the same in many files. Their keys are equal only in one language, and at about one size."""
    salts = {crc32(language.name.encode(), size.bit_length()) for size in sizes}
    return [block ^ salt for salt in salts for block in outline.blocks]


def sizes_near(size: int) -> range:
    """The sizes that a copy may have."""
    return range(max(int(_SIZE_STEP * size) - _SIZE_SLACK, 0), int((size + _SIZE_SLACK) / _SIZE_STEP) + 1)


def is_near(own: Numbers, theirs: Numbers) -> Flags:
    return (own >= _SIZE_STEP * theirs - _SIZE_SLACK) & (own <= (theirs + _SIZE_SLACK) / _SIZE_STEP)


class Shapes:
    def __init__(self, read: Callable[[str], bytes]) -> None:
        """`read` gives a file of the tree."""
        alphabet: defaultdict[bytes, str] = defaultdict(map(chr, cycle(range(maxunicode))).__next__)
        self._character = cache(lambda token, language: alphabet[b"" if language.is_name(token) else token])
        self._own_shape = lru_cache(maxsize=4096)(lambda path: self._shape(read(path), language_of(path)))

    def shaped_like(self, content: bytes, language: Language, paths: list[str], *, is_expected: bool) -> Iterator[str]:
        """A copy `is_expected` where the user named its upstream, and nothing else of that was found."""
        shape = self._shape(content, language)
        is_boilerplate = len(shape) < _BOILERPLATE_TOKENS or len(set(shape)) < _BOILERPLATE_KINDS
        if len(shape) >= _FEWEST_TOKENS and (is_expected or not is_boilerplate):
            yield from (path for path in paths if similarity(shape, self._own_shape(path), least=_SAME_SHAPE))

    def _shape(self, content: bytes, language: Language) -> str:
        return "".join(self._character(token, language) for token in Tokens(content, language).texts)
