"""A pair cut into words, with its fix as rewrites."""

from functools import cached_property

from upfix.code.languages import language_named
from upfix.learn.vqr.locating import true_scores
from upfix.learn.vqr.pairs import Pair
from upfix.learn.vqr.rewrites import Rewrite, changed_lines, find_rewrites
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.windows import Scores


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
