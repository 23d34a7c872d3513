"""The saved networks of the `tiny` preset in ONNX Runtime."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from upfix.code.syntax import count_errors
from upfix.code.tokens import Tokens
from upfix.learn.vqr.graphs import DECODER_GRAPH, ENCODER_GRAPH, LOCATOR_GRAPH, Graph
from upfix.learn.vqr.locating import Scores, line_chances
from upfix.learn.vqr.rewrites import Rewrite, apply_rewrites
from upfix.learn.vqr.search import Beam
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.tiny.excerpt import Excerpt, State, excerpts, stacked
from upfix.learn.vqr.tiny.features import Features
from upfix.learn.vqr.tiny.layout import with_layout
from upfix.learn.vqr.tiny.lexicon import END, UNKNOWN, Lexicon

_features = lru_cache(maxsize=2)(Features)


class SavedLineLocator:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._lexicon = Lexicon.load(folder)
        self._graph = Graph(folder / LOCATOR_GRAPH, settings)

    def scores(self, source: Source) -> Scores:
        """For each word, the probability that the fix changes its line."""
        features = _features(source, self._lexicon)
        scores: Scores = self._graph(**features.of_lines())[0]
        return scores

    def ranking(self, source: Source, scores: Scores) -> list[int]:
        return [*line_chances(source, scores)]


class SavedPointerRepairer:
    needs_lines = True
    """It has learned from true lines alone."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.settings = settings
        self.lexicon = Lexicon.load(folder)
        self.encoder, self.decoder = (Graph(folder / name, settings) for name in (ENCODER_GRAPH, DECODER_GRAPH))

    def sites(self, source: Source, scores: Scores, given: Sequence[int]) -> Iterator["ExcerptSite"]:
        for excerpt in excerpts(_features(source, self.lexicon), given, self.settings.window):
            yield ExcerptSite(self, excerpt)


class _Past(NamedTuple):
    states: Scores
    attended: Scores


class ExcerptSite:
    def __init__(self, repairer: SavedPointerRepairer, excerpt: Excerpt) -> None:
        self.excerpt, self._decoder = excerpt, repairer.decoder
        self.span, self.start, self.closing, self.longest = excerpt.span, State(), END, repairer.settings.max_target
        self._outcomes: dict[tuple[int, ...], tuple[bytes, ...] | None] = {}
        (self._memory,) = repairer.encoder(**excerpt.inputs)

    def step(self, beams: Sequence[Beam], parents: list[int], past: _Past | None) -> tuple[Scores, _Past]:
        given = stacked([self.excerpt.step(beam.state) for beam in beams])
        states = past.states[parents] if past else np.zeros_like(self._memory[:1])
        likelihoods, states, attended = self._decoder(memory=self._memory, states=states, **given)
        merged = self.excerpt.merged
        chances = np.array([np.bincount(merged, row) for row in np.exp(likelihoods, dtype=float)])
        chances[:, UNKNOWN] = 0
        with np.errstate(divide="ignore"):
            return np.log(chances).astype(np.float32), _Past(states, attended)

    def advance(self, state: State, id: int) -> State:
        return self.excerpt.advance(state, id)

    def outcome(self, beam: Beam) -> tuple[bytes, ...] | None:
        """The repaired function's tokens, if they are new and parse as well as the old."""
        if beam.ids not in self._outcomes:
            source = self.excerpt.source
            text = apply_rewrites(source, self.rewrites(beam))
            tokens = Tokens(text, source.language).texts
            is_sound = tokens != source.tokens and count_errors(text, source.language) <= source.syntax_errors
            self._outcomes[beam.ids] = tuple(tokens) if is_sound else None
        return self._outcomes[beam.ids]

    def rewrites(self, beam: Beam) -> list[Rewrite]:
        return [with_layout(self.excerpt.source, rewrite) for rewrite in self.excerpt.decode(beam.state)]

    def attention(self, past: _Past) -> list[float]:
        return [*map(float, past.attended[0, : len(self.span)])]

    def label(self, id: int) -> str:
        return self.excerpt.label(id)
