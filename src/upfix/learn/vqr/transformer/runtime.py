"""Saved transformers in ONNX Runtime: locating, encoding with the mask, and the decoder's steps."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from upfix.learn.vqr.graphs import DECODER_GRAPH, ENCODER_GRAPH, LOCATOR_GRAPH, Graph
from upfix.learn.vqr.locating import MASKED, Scores, ranked_lines
from upfix.learn.vqr.rewrites import Mark, Rewrite
from upfix.learn.vqr.search import Beam
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.transformer.grammar import Grammar, State
from upfix.learn.vqr.transformer.vocabulary import Vocabulary
from upfix.learn.vqr.transformer.windows import Reading, Window, word_scores


class SavedTokenLocator:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._vocabulary = Vocabulary.load(folder, pretrained=bool(settings.locator))
        self._graph = Graph(folder / LOCATOR_GRAPH, settings)

    def scores(self, source: Source) -> Scores:
        """For each word, the probability that it lies in a vulnerable statement."""
        reading = Reading(source, self._vocabulary)
        return word_scores(reading, lambda rows: self._graph(rows=rows)[0], range(len(source)))

    def ranking(self, source: Source, scores: Scores) -> list[int]:
        return ranked_lines(source, scores)


class SavedT5Repairer:
    needs_lines = False
    """It reads the locator's scores as they are."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.settings = settings
        self.vocabulary = Vocabulary.load(folder, pretrained=bool(settings.repairer))
        self.encoder, self.decoder = (Graph(folder / name, settings) for name in (ENCODER_GRAPH, DECODER_GRAPH))

    def sites(self, source: Source, scores: Scores, given: Sequence[int]) -> Iterator["WindowSite"]:
        """A window around the highest score, and around each other one over a half that those before it leave out."""
        starts = {index + after for index in given for after in (0, 1)} or set(range(len(source)))
        reading, rest = Reading(source, self.vocabulary), scores.copy()
        while True:
            peak = int(rest.argmax())
            # Where suspects follow the peak within reach, as given lines do, centre the window on them all.
            near = [index for index in np.flatnonzero(rest > MASKED).tolist() if index >= peak]
            last = max((index for index in near if reading.size(peak, index) <= 0.75 * reading.capacity), default=peak)
            window = Window(reading, reading.around(peak, last))
            yield WindowSite(self, source, window, Grammar(window, starts, len(source)), scores)
            starts.difference_update(window.span)
            rest[window.span.start : window.span.stop] = 0
            if rest.max() <= MASKED:
                return


class _Past(NamedTuple):
    caches: dict[str, Scores]
    attended: Scores


class WindowSite:
    def __init__(
        self, repairer: SavedT5Repairer, source: Source, window: Window, grammar: Grammar, scores: Scores
    ) -> None:
        self.window, self.grammar, self._repairer, self._source = window, grammar, repairer, source
        self.span, self.start = window.span, State()
        self.closing, self.longest = window.vocabulary.spec.closing, window.vocabulary.spec.max_target
        names = [name for name in repairer.decoder.shapes if name.startswith("memory")]
        self.memory = dict(zip(names, repairer.encoder(rows=window.rows, scores=window.by_row(scores)), strict=True))
        """What the cross-attention reads."""

    def step(self, beams: Sequence[Beam], parents: list[int], past: _Past | None) -> tuple[Scores, _Past]:
        vocabulary, decoder = self.window.vocabulary, self._repairer.decoder
        if self._repairer.settings.random_queries:
            queries = [vocabulary.queries[len(beam.ids)] for beam in beams]
        else:
            queries = [beam.ids[-1] if beam.ids else vocabulary.spec.opening for beam in beams]
        caches = past.caches if past else self._empty_caches()
        given = {"queries": np.array(queries, np.int64), "parents": np.array(parents, np.int64)}
        likelihoods, attended, *present = decoder(**given, **self.memory, **caches)
        for row, beam in zip(likelihoods, beams, strict=True):
            row += self.grammar.penalties(beam.state)
        return likelihoods, _Past(dict(zip(caches, present, strict=True)), attended)

    def advance(self, state: State, id: int) -> State:
        return self.grammar.advance(state, id)

    def outcome(self, beam: Beam) -> tuple[int, ...]:
        return beam.ids

    def rewrites(self, beam: Beam) -> list[Rewrite]:
        return self.window.decode(beam.ids)

    def attention(self, past: _Past) -> list[float]:
        return [*map(float, np.bincount(self.window.owners - self.span.start, past.attended[0, 1:]))]

    def label(self, id: int) -> str:
        window = self.window
        if id in window.places:
            return f"at {self._source.words[window.places[id]].decode(errors='replace')}"
        if id in (window.vocabulary.insert, self.closing):
            return "<end>" if id == self.closing else "<insert>"
        part = window.part(id)
        return f"<{part.name.lower()}>" if isinstance(part, Mark) else part.decode(errors="replace")

    def _empty_caches(self) -> dict[str, Scores]:
        pasts = {name: shape for name, shape in self._repairer.decoder.shapes.items() if name.startswith("past")}
        return {name: np.zeros((1, heads, 0, width), np.float32) for name, (_, heads, _, width) in pasts.items()}
