"""A saved model in ONNX Runtime: locating, encoding with the mask, and beam search."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

from upfix.errors import InputError
from upfix.learn.vqr.card import LOCATOR, REPAIRER, read_card
from upfix.learn.vqr.grammar import Grammar, State
from upfix.learn.vqr.locating import word_scores
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.vocabulary import Vocabulary
from upfix.learn.vqr.windows import Reading, Scores, Window

Memory = dict[str, Scores]
"""What the cross-attention reads of one window."""


class Beam(NamedTuple):
    score: float
    """The sum of its ids' log-probabilities."""
    ids: tuple[int, ...]
    state: State = State()


class Runtime:
    def __init__(self, folder: Path) -> None:
        self.card = read_card(folder)
        settings = self.card.settings
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = settings.threads
        graphs = (f"{LOCATOR}/locator.onnx", f"{REPAIRER}/encoder.onnx", f"{REPAIRER}/decoder.onnx")
        try:
            self.vocabulary = Vocabulary.load(folder / REPAIRER, pretrained=bool(settings.repairer))
            self._locator_vocabulary = Vocabulary.load(folder / LOCATOR, pretrained=bool(settings.locator))
            self._locator, self._encoder, self._decoder = (
                onnxruntime.InferenceSession(folder / graph, options, ["CPUExecutionProvider"]) for graph in graphs
            )
        except Exception as error:  # neither onnxruntime nor tokenizers has a narrower type
            raise InputError(f"the model in {folder} is damaged: {error}") from error
        inputs = self._decoder.get_inputs()
        self._memory_names = [given.name for given in inputs if given.name.startswith("memory")]
        pasts = [given for given in inputs if given.name.startswith("past")]
        self._no_past = {past.name: np.zeros((1, past.shape[1], 0, past.shape[3]), np.float32) for past in pasts}

    def locate(self, source: Source) -> Scores:
        """For each word, the probability that it lies in a vulnerable statement."""
        reading = Reading(source, self._locator_vocabulary)
        return word_scores(reading, lambda rows: self._locator.run(None, {"rows": rows})[0], range(len(source)))

    def encode(self, window: Window, scores: Scores) -> Memory:
        given = {"rows": window.rows, "scores": window.by_row(scores)}
        taken = {needed.name: given[needed.name] for needed in self._encoder.get_inputs()}
        return dict(zip(self._memory_names, self._encoder.run(None, taken), strict=True))

    def search(self, memory: Memory, grammar: Grammar, width: int) -> list[Beam]:
        """The likeliest whole targets, best first. A width of 1 is greedy decoding."""
        spec = self.vocabulary.spec
        live, parents, past = [Beam(0.0, ())], [0], self._no_past
        done: list[Beam] = []
        for _ in range(spec.max_target):
            totals, _, past = self._step([beam.ids for beam in live], parents, memory, past)
            for row, beam in zip(totals, live, strict=True):
                row += grammar.penalties(beam.state) + np.float32(beam.score)
            extended, live, parents = live, [], []
            for rank, (parent, id, score) in enumerate(_highest(totals, 2 * width)):
                ids = (*extended[parent].ids, id)
                if id == spec.closing:
                    done += [Beam(score, ids)] * (rank < width)
                elif len(live) < width:
                    live.append(Beam(score, ids, grammar.advance(extended[parent].state, id)))
                    parents.append(parent)
            done = sorted(done, reverse=True)[:width]
            if not live or (len(done) == width and live[0].score <= done[-1].score):
                break
        return done

    def attention(self, memory: Memory, ids: Sequence[int]) -> Scores:
        """(id, row): how much the query that wrote each id attends to each row, as a mean over heads and blocks."""
        rows, past = [], self._no_past
        for length in range(len(ids)):
            _, attended, past = self._step([ids[:length]], [0], memory, past)
            rows.append(attended[0])
        return np.stack(rows)

    def _step(
        self, beams: Sequence[Sequence[int]], parents: list[int], memory: Memory, past: Memory
    ) -> tuple[Scores, Scores, Memory]:
        if self.card.settings.random_queries:
            queries = [self.vocabulary.queries[len(ids)] for ids in beams]
        else:
            queries = [ids[-1] if ids else self.vocabulary.spec.opening for ids in beams]
        given = {"queries": np.array(queries, np.int64), "parents": np.array(parents, np.int64)}
        likelihoods, attended, *present = self._decoder.run(None, given | memory | past)
        return likelihoods, attended, dict(zip(past, present, strict=True))


def _highest(totals: Scores, count: int) -> list[tuple[int, int, float]]:
    """The row, column and value of the highest finite entries, in order."""
    flat = totals.ravel()
    # No entry under the count-th highest of these maxima can be among them, which spares sorting the rest.
    maxima = np.maximum.reduceat(flat, np.linspace(0, len(flat), min(16 * count, len(flat)), False, dtype=int))
    places = np.flatnonzero(flat >= max(np.sort(maxima)[-count:][0], np.finfo(np.float32).min))
    places = places[np.argsort(-flat[places], kind="stable")[:count]]
    rows, columns = np.unravel_index(places, totals.shape)
    return list(zip(rows.tolist(), columns.tolist(), flat[places].tolist(), strict=True))
