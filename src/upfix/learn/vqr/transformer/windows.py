"""The part of a function that fits a model, as ids, and rewrites of it as ids.

A row of input is a piece, its word's layout, its slot, its anchor and its traits; a model adds up the embeddings
of those that it reads. A target is

    (first anchor, last anchor or INSERT, text...)... closing

so that a place and a name each cost one id, which the decoder copies from the row that it attends to.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from upfix.learn.vqr.locating import Ids, Scores
from upfix.learn.vqr.rewrites import Mark, Part, Rewrite
from upfix.learn.vqr.source import Source, is_value
from upfix.learn.vqr.traits import TRAITS, graded_traits
from upfix.learn.vqr.transformer.vocabulary import Vocabulary

PIECE, LAYOUT, SLOT, ANCHOR = range(4)
COLUMNS = ANCHOR + 1 + TRAITS
NOTHING = -1


class Reading:
    """A whole function in one model's pieces."""

    def __init__(self, source: Source, vocabulary: Vocabulary) -> None:
        self.source = source
        self.vocabulary = vocabulary
        self.capacity = vocabulary.spec.window - 1
        shown = [vocabulary.show(word) for word in source.words]
        self.pieces = np.array([id for ids in shown for id in ids])
        self.offsets = np.cumsum([0, *map(len, shown)])
        self.traits = graded_traits(source)
        self.layout = np.full(len(source), NOTHING)
        for above, index in pairwise(source.openers):
            deeper = len(source.indentation(index)) - len(source.indentation(above))
            mark = Mark.INDENT if deeper > 0 else Mark.DEDENT if deeper < 0 else Mark.NEWLINE
            self.layout[index] = vocabulary.marks[mark]

    def size(self, first: int, last: int) -> int:
        return int(self.offsets[last + 1] - self.offsets[first])

    def around(self, first: int, last: int, share_before: float = 0.5) -> range:
        """The fullest span of words that holds `first` to `last`, with that share of the spare room before them."""
        spare = max(self.capacity - self.size(first, last), 0)
        begin = min(self.offsets[first] - round(spare * share_before), self.offsets[-1] - self.capacity)
        start = int(np.searchsorted(self.offsets, begin))
        return range(start, int(np.searchsorted(self.offsets, self.offsets[start] + self.capacity, "right")) - 1)

    def tiles(self, span: range) -> Iterator[range]:
        """Spans that cover `span`, each sharing a quarter with the next."""
        tile = self.around(span.start, span.start, 0)
        yield tile
        while tile.stop < span.stop:
            tile = self.around(tile.stop, tile.stop, 0.25)
            yield tile


class Window:
    """With `rng`, anchors and slots are dealt anew, so that a model must copy them and cannot learn them by heart."""

    def __init__(self, reading: Reading, span: range, rng: np.random.Generator | None = None) -> None:
        self.span = span
        self.vocabulary = vocabulary = reading.vocabulary
        words = reading.source.words[span.start : span.stop]
        slots = rng.permutation(vocabulary.slots).tolist() if rng else vocabulary.slots
        self.slots: dict[bytes, int] = dict(zip(filter(is_value, dict.fromkeys(words)), slots, strict=False))
        self._turn = int(rng.integers(len(vocabulary.anchors))) if rng else 0
        self.places = {self.anchor(index): index for index in span}
        """The word that each anchor names."""
        offsets = reading.offsets[span.start : span.stop + 1]
        self.owners = np.repeat(span, np.diff(offsets))
        """The word of each row after the opening one."""
        self.rows: Ids = np.full((len(self.owners) + 1, COLUMNS), NOTHING)
        self.rows[0, PIECE] = vocabulary.spec.opening
        self.rows[1:, PIECE] = reading.pieces[offsets[0] : offsets[-1]]
        self.rows[1:, LAYOUT] = reading.layout[self.owners]
        self.rows[1:, SLOT] = np.array([self.slots.get(word, NOTHING) for word in words])[self.owners - span.start]
        self.rows[1:, ANCHOR] = np.array(list(self.places))[self.owners - span.start]
        self.rows[1:, ANCHOR + 1 :] = reading.traits[self.owners].astype(int) + vocabulary.traits.start

    def anchor(self, index: int) -> int:
        anchors = self.vocabulary.anchors
        return anchors[(index - self.span.start + self._turn) % len(anchors)]

    def by_row(self, by_word: Scores) -> Scores:
        """A number for each word of the function, as one for each row."""
        return np.concatenate([np.zeros(1, np.float32), by_word[self.owners]])

    def encode(self, rewrites: Sequence[Rewrite]) -> list[int]:
        """The target for those of `rewrites` that lie in this window."""
        ids: list[int] = []
        for start, end, parts in rewrites:
            if start in self.span and end <= self.span.stop:
                ids += [self.anchor(start), self.anchor(end - 1) if end > start else self.vocabulary.insert]
                ids += self._encode_parts(parts)
        return [*ids, self.vocabulary.spec.closing]

    def decode(self, ids: Sequence[int]) -> list[Rewrite]:
        """The rewrites that a well-formed target states."""
        found: list[tuple[int, int, list[Part]]] = []
        rest = iter(ids[:-1])
        for id in rest:
            if (start := self.places.get(id)) is not None:
                found.append((start, self.places.get(next(rest), start - 1) + 1, []))
            else:
                found[-1][2].append(self.part(id))
        return [Rewrite(start, end, tuple(parts)) for start, end, parts in found]

    def part(self, id: int) -> Part:
        """What an id in a rewrite's text stands for."""
        if id in self.vocabulary.slots:
            return next(word for word, slot in self.slots.items() if slot == id)
        return Mark(id - self.vocabulary.marks.start) if id in self.vocabulary.marks else self.vocabulary.pieces[id]

    def _encode_parts(self, parts: Sequence[Part]) -> Iterator[int]:
        text = b""
        for part in parts:
            if isinstance(part, Mark):
                id = self.vocabulary.marks[part]
            elif part in self.slots and part not in self.vocabulary.spelled:
                id = self.slots[part]
            else:
                text += part
                continue
            yield from [*self.vocabulary.spell(text), id]
            text = b""
        yield from self.vocabulary.spell(text)


def word_scores(reading: Reading, score_rows: Callable[[Ids], Scores], span: range) -> Scores:
    """For each word of `span`, the mean score of its pieces in the windows that hold it."""
    windows = [Window(reading, tile) for tile in reading.tiles(span)]
    owners = np.concatenate([window.owners for window in windows])
    scores = np.concatenate([score_rows(window.rows)[1:] for window in windows])
    words = len(reading.source)
    return np.asarray(np.bincount(owners, scores, words) / np.bincount(owners, minlength=words).clip(1), np.float32)
