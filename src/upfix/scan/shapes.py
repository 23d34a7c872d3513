"""Finds a copy whose every name was changed, its file's too, by what is left: keywords, operators and brackets."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from upfix.code.align import similarity
from upfix.code.fingerprint import fingerprint
from upfix.code.languages import PLAIN, Language, language_of
from upfix.code.tokens import Tokens, is_name
from upfix.scan.tree import Tree

_FEWEST_TOKENS = 35
_SIZE_RATIO = 0.8
_SAME_SHAPE = 0.88
_MARKS = (b"(", b",", b"=")


def same_shape(tree: Tree, sizes: Mapping[str, int], upstream_path: str, content: bytes) -> Iterator[str]:
    """The files that are shaped like `content`. `sizes` has the number of statements of each file of the tree."""
    if (language := language_of(upstream_path)) is PLAIN:
        return
    size = len(fingerprint(content, language))
    for path, own_size in sizes.items():
        if _alike(size, own_size) and language_of(path) is language and (own := tree.read(path)):
            if not all(_alike(content.count(mark), own.count(mark)) for mark in _MARKS):
                continue
            shapes = _shape(content, language), _shape(own, language)
            if len(shapes[0]) >= _FEWEST_TOKENS and similarity(*shapes) >= _SAME_SHAPE:
                yield path


def _alike(one: int, other: int) -> bool:
    return min(one, other) + 2 >= _SIZE_RATIO * max(one, other)


@lru_cache(maxsize=8)
def _shape(content: bytes, language: Language) -> list[bytes]:
    return [b"" if is_name(token) else token for token in Tokens(content, language).texts]
