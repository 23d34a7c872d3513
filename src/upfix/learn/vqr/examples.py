"""A pair cut into words, with its fix as rewrites."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from upfix.code.languages import language_named
from upfix.learn.vqr.locating import Scores, true_scores
from upfix.learn.vqr.pairs import Pair
from upfix.learn.vqr.rewrites import Rewrite, changed_lines, find_rewrites
from upfix.learn.vqr.source import Source, is_value


class Example:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.language = language_named(pair.language)

    @cached_property
    def before(self) -> Source:
        return Source(self.pair.before.encode(), self.language)

    @cached_property
    def after(self) -> Source:
        return Source(self.pair.after.encode(), self.language)

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        return find_rewrites(self.before, self.after)

    @property
    def is_repair(self) -> bool:
        """Does its code change, in a function that is there on both sides?"""
        return bool(self.before.tokens and self.after.tokens and self.rewrites)

    @cached_property
    def lines(self) -> set[int]:
        """The true location."""
        return changed_lines(self.before, self.rewrites)

    @cached_property
    def vulnerable(self) -> Scores:
        return true_scores(self.before, self.lines)

    @cached_property
    def written(self) -> set[bytes]:
        """The words that the fix writes."""
        return {part for rewrite in self.rewrites for part in rewrite.parts if isinstance(part, bytes)}


def brought_values(examples: Sequence[Example]) -> list[bytes]:
    """Values that fixes often write though the function lacks them."""
    written = Counter(word for example in examples for word in example.written if is_value(word))
    brought = Counter(word for example in examples for word in example.written.difference(example.before.words))
    return sorted({b"0", b"1", *(word for word in written if brought[word] >= max(3, written[word] / 4))})
