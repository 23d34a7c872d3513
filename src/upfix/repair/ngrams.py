"""How natural an edit is, by an n-gram model of the tokens of the project under repair.

Code repeats itself most nearby, so the counts of the edited file are mixed with those of the whole project. The code
that an edit replaces was counted too, and is held back when the edit is judged: it may be the bug.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import fmean

from upfix.code.edits import Edit
from upfix.code.languages import Language, language_of
from upfix.code.tokens import LAYOUT, Tokens

_ORDER = 4
_FEWEST_TOKENS = 3000
"""A smaller program repeats too little to say what is usual in it."""
_MOST_BYTES = 1 << 20
"""Of the other files. Counting them takes about a second."""
_FILE_WEIGHT = 0.6
_BACK_OFF = 1.5
"""A context that was seen this often is trusted as much as the shorter one."""
_UNSEEN = 1e-4

Gram = tuple[bytes, ...]


class TokenModel:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self._sources = sources
        self._files: dict[str, Counter[Gram]] = {}
        self._projects: dict[bool, Counter[Gram]] = {}

    def size(self, path: str) -> int:
        """The count of the project's tokens in a file's language."""
        return self._project_counts(path)[()]

    def knows(self, path: str) -> bool:
        return self.size(path) >= _FEWEST_TOKENS

    def gain(self, path: str, source: bytes, edits: Sequence[Edit]) -> float:
        """How much less surprising a token is in the new code than in the old, as a logarithm of chances."""
        return fmean(self._gain(path, source, edit) for edit in edits)

    def _gain(self, path: str, source: bytes, edit: Edit) -> float:
        language = language_of(path)
        texts, starts, ends = _tokens(source, language)
        first, last = bisect_right(ends, edit.start), bisect_left(starts, edit.end)
        before, after = texts[max(0, first - _ORDER + 1) : first], texts[last : last + _ORDER - 1]
        old = list(_grams([*before, *texts[first:last], *after], _ORDER))
        new = list(_grams([*before, *code_words(edit.text, language), *after], _ORDER))
        held_back = Counter(gram[start:] for gram in old for start in range(_ORDER))
        held_back_contexts = Counter(gram[:-1] for gram in held_back.elements())
        in_file, in_project = self._file_counts(path), self._project_counts(path)

        def surprise(longest: Gram) -> float:
            local = wide = _UNSEEN
            for gram in (longest[start:] for start in reversed(range(_ORDER))):
                less, fewer = held_back[gram], held_back_contexts[gram[:-1]]
                local = _refined(local, in_file[gram] - less, in_file[gram[:-1]] - fewer)
                wide = _refined(wide, in_project[gram] - less, in_project[gram[:-1]] - fewer)
            return -math.log(_FILE_WEIGHT * local + (1 - _FILE_WEIGHT) * wide)

        # A mean, since a sum would only favour short edits.
        lost, added = [gram for gram in old if gram not in new] or old, [gram for gram in new if gram not in old]
        return fmean(map(surprise, lost)) - fmean(map(surprise, added)) if lost and added else 0

    def _file_counts(self, path: str) -> Counter[Gram]:
        if path not in self._files:
            self._files[path] = _count(self._sources[path], language_of(path))
        return self._files[path]

    def _project_counts(self, path: str) -> Counter[Gram]:
        """Of the files in its language, the nearest first. C and C++ count as one."""
        indented = language_of(path).indented
        if indented not in self._projects:
            counts, size = Counter(self._file_counts(path)), 0
            folder = path.rpartition("/")[0]
            for other in sorted(self._sources, key=lambda other: not other.startswith(folder)):
                if other != path and language_of(other).indented == indented and size < _MOST_BYTES:
                    size += len(self._sources[other])
                    counts.update(_count(self._sources[other], language_of(other)))
            self._projects[indented] = counts
        return self._projects[indented]


def _refined(shorter: float, count: int, context_count: int) -> float:
    return (max(count, 0) + _BACK_OFF * shorter) / (max(context_count, count, 0) + _BACK_OFF)


def _grams(tokens: Sequence[bytes], size: int) -> Iterator[Gram]:
    return zip(*(tokens[start:] for start in range(size)), strict=False)


def _count(source: bytes, language: Language) -> Counter[Gram]:
    tokens = code_words(source, language)
    counts: Counter[Gram] = Counter({(): len(tokens)})
    for size in range(1, _ORDER + 1):
        counts.update(_grams(tokens, size))
    return counts


def code_words(code: bytes, language: Language) -> list[bytes]:
    return [token for token in Tokens(code, language).texts if token not in LAYOUT]


@lru_cache(maxsize=8)
def _tokens(source: bytes, language: Language) -> tuple[list[bytes], list[int], list[int]]:
    """The texts, starts and ends of those that are no layout."""
    tokens = Tokens(source, language)
    kept = [at for at, token in enumerate(tokens.texts) if token not in LAYOUT]
    return [tokens.texts[at] for at in kept], [tokens.starts[at] for at in kept], [tokens.ends[at] for at in kept]
