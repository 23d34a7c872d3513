"""Finds a copy whose every name was changed, its file's too, by what is left: keywords, operators and brackets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import cycle
from sys import maxunicode

from upfix.code.align import similarity
from upfix.code.fingerprint import fingerprint
from upfix.code.languages import PLAIN, Language, language_of
from upfix.code.tokens import Tokens, is_name
from upfix.scan.tree import Tree

_FEWEST_TOKENS = 35
_SIZE_RATIO = 0.8
_SAME_SHAPE = 0.88
_PUNCTUATION = (b"(", b",", b"=")


class Shapes:
    """The files of a tree, each read and cut into tokens once at most, however many files it is compared with."""

    def __init__(self, tree: Tree, sizes: Mapping[str, int]) -> None:
        """`sizes` has the number of statements of each file of the tree."""
        self._sizes = sizes
        alphabet: defaultdict[bytes, str] = defaultdict(map(chr, cycle(range(maxunicode))).__next__)
        self._character = cache(lambda token: alphabet[b"" if is_name(token) else token])
        self._own_counts = cache(lambda path: _counts(tree.read(path) or b""))
        self._own_shape = cache(lambda path: self._shape(tree.read(path) or b"", language_of(path)))

    def like(self, upstream_path: str, content: bytes) -> Iterator[str]:
        """The files that are shaped like `content`."""
        if (language := language_of(upstream_path)) is PLAIN:
            return
        size, counts = len(fingerprint(content, language)), _counts(content)
        sized = (path for path in self._by_language[language] if _alike(size, self._sizes[path]))
        paths = [path for path in sized if all(map(_alike, counts, self._own_counts(path)))]
        if paths and len(shape := self._shape(content, language)) >= _FEWEST_TOKENS:
            yield from (path for path in paths if similarity(shape, self._own_shape(path), least=_SAME_SHAPE))

    @cached_property
    def _by_language(self) -> defaultdict[Language, list[str]]:
        paths = defaultdict(list)
        for path in self._sizes:
            paths[language_of(path)].append(path)
        return paths

    def _shape(self, content: bytes, language: Language) -> str:
        return "".join(map(self._character, Tokens(content, language).texts))


def _counts(content: bytes) -> list[int]:
    return list(map(content.count, _PUNCTUATION))


def _alike(one: int, other: int) -> bool:
    return min(one, other) + 2 >= _SIZE_RATIO * max(one, other)
