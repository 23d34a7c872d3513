"""Training pairs as batches of windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from torch import Tensor

from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.learners import padded
from upfix.learn.vqr.locating import Scores
from upfix.learn.vqr.rewrites import Rewrite
from upfix.learn.vqr.transformer.model import IGNORED
from upfix.learn.vqr.transformer.vocabulary import Vocabulary
from upfix.learn.vqr.transformer.windows import Reading, Window


@dataclass
class Lesson:
    """Any window that holds the words `held`; with None, any window at all."""

    example: Example
    reading: Reading
    held: tuple[int, int] | None
    vulnerable: Scores
    """For each word: the locator's label, or the score from which the repairer's mask is made."""
    rewrites: Sequence[Rewrite] = ()
    """What the repairer should write; the locator has none."""

    @property
    def size(self) -> int:
        return min(len(self.reading.pieces), self.reading.capacity)

    @property
    def reach(self) -> range:
        """The words that any of its windows can hold."""
        first, last = self.held or (0, len(self.vulnerable) - 1)
        return range(self.reading.around(first, last, 1).start, self.reading.around(first, last, 0).stop)

    def window(self, rng: np.random.Generator | None) -> Window:
        words = len(self.vulnerable)
        anywhere = int(rng.integers(words)) if rng else words // 2
        span = self.reading.around(*self.held or (anywhere, anywhere), rng.uniform(0.05, 0.95) if rng else 0.5)
        return Window(self.reading, span, rng)


def locator_lessons(examples: Sequence[Example], vocabulary: Vocabulary) -> list[Lesson]:
    """A window on each of a function's first changes and, where it is long, one anywhere."""
    lessons = []
    for example in examples:
        reading = Reading(example.before, vocabulary)
        is_long = len(reading.pieces) > 2 * reading.capacity
        places = [*islice(_clusters(reading, example.rewrites), 2), *[None] * is_long]
        lessons += [Lesson(example, reading, held, example.vulnerable) for held in places]
    return lessons


def repairer_lessons(examples: Sequence[Example], vocabulary: Vocabulary) -> list[Lesson]:
    """A window on each group of changes that is small enough to read and to write."""
    lessons = []
    for example in examples:
        reading = Reading(example.before, vocabulary)
        for held in _clusters(reading, example.rewrites):
            lesson = Lesson(example, reading, held, example.vulnerable, example.rewrites)
            fits = reading.size(*held) <= reading.capacity
            if fits and 1 < len(lesson.window(None).encode(example.rewrites)) <= vocabulary.spec.max_target:
                lessons.append(lesson)
    return lessons


def collate(samples: Sequence[Lesson], rng: np.random.Generator | None) -> dict[str, Tensor]:
    """The arguments of a network's `forward`."""
    taught = [(lesson, lesson.window(rng)) for lesson in samples]
    batch = {
        "rows": padded([window.rows for _, window in taught], 0),
        "present": padded([np.ones(len(window.rows), bool) for _, window in taught], 0),
        "vulnerable": padded([window.by_row(lesson.vulnerable) for lesson, window in taught], 0),
    }
    if samples[0].rewrites:
        longest = samples[0].reading.vocabulary.spec.max_target
        batch["target"] = padded([w.encode(lesson.rewrites)[:longest] for lesson, w in taught], IGNORED)
    return batch


def _clusters(reading: Reading, rewrites: Sequence[Rewrite]) -> Iterator[tuple[int, int]]:
    """The first and last word of each run of rewrites that one window holds."""
    first = last = rewrites[0].start
    for start, end, _ in rewrites:
        if start > first and reading.size(first, max(start, end - 1)) > reading.capacity:
            yield first, last
            first = start
        last = max(start, end - 1)
    yield first, last
