"""Finds a copy whose every name was changed, its file's too, by what is left: keywords, operators and brackets.

Comparing two files' tokens is slow, and a store may know thousands of files. So each has an outline, which the store
keeps, and tokens are compared only where outlines agree.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain, cycle
from math import ceil
from sys import maxunicode
from typing import NamedTuple
from zlib import crc32

from upfix.code.align import similarity
from upfix.code.fingerprint import fingerprint, without_comments
from upfix.code.languages import Language, language_of
from upfix.code.tokens import Tokens
from upfix.scan.tree import Tree

_SAME_SHAPE = 0.88
"""The share of tokens in common. The rest allows for a fix and a few edits."""
_FEWEST_TOKENS = 35
"""Shorter files are alike by chance."""
_BOILERPLATE_TOKENS, _BOILERPLATE_KINDS = 120, 20
"""With fewer tokens, or fewer kinds of them, a file may be anybody's exception class or list of getters."""
_SIZE_STEP = 0.8
"""The least ratio of two sizes at which files can still be that alike."""
_BLOCKS = 9
"""In an outline. A third must be unchanged."""
_BLOCK_ENDS = bytes.maketrans(b"{}:", b"   ")
_NOT_PUNCTUATION = bytes(set(range(256)).difference(b"{}:()[],=<>!&|+-*"))


class Outline(NamedTuple):
    statements: int
    punctuation: int
    """How many brackets, commas and operators it has."""
    blocks: tuple[int, ...]
    """Hashes of the punctuation of the file's longest blocks."""


def outline_of(content: bytes, language: Language) -> Outline:
    return Outline(len(fingerprint(content, language)), *_punctuation(content, language, _BLOCKS))


class Shapes:
    """The files of a tree. Each is read only if its size fits an outline, and then once for all outlines."""

    def __init__(self, tree: Tree, sizes: Mapping[str, int]) -> None:
        """`sizes` has the number of statements of each file."""
        self._tree = tree
        self._sizes = sizes
        self._punctuation: dict[str, int] = {}
        self._unread: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        for path, size in sizes.items():
            self._unread[language_of(path).name, size].append(path)
        self._by_block: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        alphabet: defaultdict[bytes, str] = defaultdict(map(chr, cycle(range(maxunicode))).__next__)
        self._character = cache(lambda token, language: alphabet[b"" if language.is_name(token) else token])
        self._own_shape = cache(lambda path: self._shape(tree.read_again(path), language_of(path)))

    def with_outline(self, outline: Outline, language: Language) -> list[str]:
        sizes, punctuation = _near(outline.statements), _near(outline.punctuation)
        for size in sizes:
            for path in self._unread.pop((language.name, size), ()):
                self._index(path, language)
        votes = Counter(chain.from_iterable(self._by_block[language.name, block] for block in outline.blocks))
        least = len(outline.blocks) / 3
        agreeing = [path for path, count in votes.items() if count >= least]
        return sorted(
            path for path in agreeing if self._sizes[path] in sizes and self._punctuation[path] in punctuation
        )

    def shaped_like(self, content: bytes, language: Language, paths: list[str], *, is_expected: bool) -> Iterator[str]:
        """A copy `is_expected` where the user named its upstream, and nothing else of that was found."""
        shape = self._shape(content, language)
        is_boilerplate = len(shape) < _BOILERPLATE_TOKENS or len(set(shape)) < _BOILERPLATE_KINDS
        if len(shape) >= _FEWEST_TOKENS and (is_expected or not is_boilerplate):
            yield from (path for path in paths if similarity(shape, self._own_shape(path), least=_SAME_SHAPE))

    def _index(self, path: str, language: Language) -> None:
        # Twice as many blocks as an outline has, since edits reorder them.
        self._punctuation[path], blocks = _punctuation(self._tree.read_again(path), language, 2 * _BLOCKS)
        for block in blocks:
            self._by_block[language.name, block].append(path)

    def _shape(self, content: bytes, language: Language) -> str:
        return "".join(self._character(token, language) for token in Tokens(content, language).texts)


def _punctuation(content: bytes, language: Language, count: int) -> tuple[int, tuple[int, ...]]:
    """How much there is, and the hashes of that of the `count` longest blocks."""
    marks = without_comments(content, language).translate(_BLOCK_ENDS, _NOT_PUNCTUATION)
    blocks = sorted(sorted(set(marks.split())), key=len)
    return len(marks), tuple(map(crc32, blocks[-count:]))


def _near(size: int) -> range:
    """The sizes that a copy may have. A fix may add two statements to the smallest file."""
    return range(ceil(_SIZE_STEP * size) - 2, int((size + 2) / _SIZE_STEP) + 1)
