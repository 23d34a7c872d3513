"""Synthetic faults: a real fix is undone at another place whose code has the shape of its result.

So each kind of edit is made as often as real fixes make it, and there is no catalogue of edits for any language.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.rewrites import Rewrite, apply_rewrites, find_rewrites
from upfix.learn.vqr.source import Source, is_value
from upfix.learn.vqr.tiny.layout import with_layout, without_layout
from upfix.learn.vqr.tiny.lexicon import Lexicon

_LONGEST_FUNCTION = 600
"""Words. A longer one costs more to read, and teaches no more."""
_MOST_FUNCTIONS = 10_000
"""They are searched for each fix, so their number must not grow with that of the fixes."""
_LEAST_PLACES = 5
"""A fix with fewer places to be undone at would only be repeated."""
_NEAR = 50
"""Words either side, from which a wrong name is taken."""


class Template(NamedTuple):
    """A fix of one rewrite, backwards. Both sides begin and end with a word that stays."""

    example: Example
    undoing: Rewrite
    sound: list[bytes]
    faulty: list[bytes]


class Faults:
    """Makes them in the fixed functions of `examples`."""

    def __init__(self, examples: Sequence[Example], lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        short = [example.after for example in examples if len(example.after) <= _LONGEST_FUNCTION]
        self._functions = short[:: len(short) // _MOST_FUNCTIONS + 1]
        self._offsets = [0, *accumulate(map(len, self._functions))]
        self._shapes = "".join(self._shape(function.words) for function in self._functions)
        self.templates = [one for one in filter(None, map(_template, examples)) if self._is_common(one)]

    def make(self, template: Template, rng: np.random.Generator) -> tuple[Source, list[Rewrite]] | None:
        """A faulty function and its fix; None where the place that was drawn does not do."""
        shape = self._shape(template.sound)
        if (at := self._shapes.find(shape, rng.integers(len(self._shapes)))) < 0:
            at = self._shapes.find(shape)
        number = bisect_right(self._offsets, at) - 1
        sound, first = self._functions[number], at - self._offsets[number]
        if sound.language is not template.example.language:
            return None
        names = dict(zip(template.sound, sound.words[first : first + len(shape)], strict=True))
        for left, word, right in zip(template.faulty, template.faulty[1:], template.faulty[2:], strict=False):
            if word not in names and is_value(word) and word not in self._lexicon.ids:
                near = range(max(first - _NEAR, 1), min(first + _NEAR, len(sound) - 1))
                role = self._role(left, word, right)
                alike = [sound.words[i] for i in near if self._role(*sound.words[i - 1 : i + 2]) == role]
                others = [other for other in alike if other not in names.values()]
                names[word] = others[rng.integers(len(others))] if others else word
        parts = [names.get(part, part) if isinstance(part, bytes) else part for part in template.undoing.parts]
        undoing = Rewrite(first + 1, first + len(shape) - 1, tuple(without_layout(sound, parts)))
        faulty = Source(apply_rewrites(sound, [with_layout(sound, undoing)]), sound.language)
        fix = find_rewrites(faulty, sound)
        return (faulty, fix) if fix else None

    def _is_common(self, template: Template) -> bool:
        shape, at = self._shape(template.sound), -1
        return all((at := self._shapes.find(shape, at + 1)) >= 0 for _ in range(_LEAST_PLACES))

    def _shape(self, words: Sequence[bytes]) -> str:
        """A character for each word, and the same for all names, all CONSTANTS, all numbers or all strings."""
        return "".join(map(self._lexicon.shape, words))

    def _role(self, left: bytes, word: bytes, right: bytes) -> tuple[str, bool, bool]:
        """Its shape, whether it is a field, and whether it is called."""
        return self._lexicon.shape(word), left in (b".", b"->"), right == b"("


def _template(example: Example) -> Template | None:
    if len(example.rewrites) != 1:
        return None
    undoing, *more = find_rewrites(example.after, example.before)
    start, end, parts = undoing
    words = example.after.words
    if more or not start or end >= len(words) - 1:
        return None
    written = [part for part in parts if isinstance(part, bytes) and part.strip()]
    return Template(example, undoing, words[start - 1 : end + 1], [words[start - 1], *written, words[end]])
