"""The `tiny` preset's networks in training: their samples and batches, and saving them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from upfix.code.languages import C
from upfix.errors import InputError
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.export import export_graph
from upfix.learn.vqr.graphs import DECODER_GRAPH, ENCODER_GRAPH, LOCATOR_GRAPH
from upfix.learn.vqr.learners import padded
from upfix.learn.vqr.locating import Scores, true_scores
from upfix.learn.vqr.rewrites import Rewrite, changed_lines
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.tiny.excerpt import Excerpt, State, excerpts, stacked
from upfix.learn.vqr.tiny.features import Features
from upfix.learn.vqr.tiny.lexicon import Lexicon
from upfix.learn.vqr.tiny.networks import LineLocator, PointerRepairer
from upfix.learn.vqr.tiny.synthetic import Faults, Template

Arrays = dict[str, NDArray[Any]]

_WEIGHTS = "model.safetensors"
_MOST_LINES = 400
"""That the locator learns from in one function, around its first change."""
_ANY_FUNCTION = b"int f(int n)\n{\n    return n + 1;\n}"
"""To trace a graph with."""


@dataclass(frozen=True)
class Sample:
    example: Example
    size: int
    arrays: Arrays
    imitate: Callable[[np.random.Generator], Arrays | None] | None = None
    """Makes a new synthetic fault of the example's kind, each time that the sample is used."""


class _Learner(ABC):
    pretrained = False
    network: nn.Module
    lexicon: Lexicon
    imitations: int
    """How many synthetic faults an epoch has for each real fix that can be undone elsewhere."""
    sized_by: str
    """The array whose length is a sample's size."""

    def samples(self, examples: Sequence[Example], *, training: bool) -> list[Sample]:
        made = ((example, self._arrays(example.before, example.rewrites)) for example in examples)
        real = [Sample(example, len(arrays[self.sized_by]), arrays) for example, each in made for arrays in each]
        if not training:
            return real
        faults = Faults(examples, self.lexicon)
        templates = {template.example: template for template in faults.templates}
        imitated = (sample for sample in real if sample.example in templates)
        copies = [replace(one, imitate=partial(self._imitate, faults, templates[one.example])) for one in imitated]
        return real + copies * self.imitations

    def collate(self, samples: Sequence[Sample], rng: np.random.Generator | None) -> dict[str, Tensor]:
        made = [sample.imitate(rng) if sample.imitate and rng else None for sample in samples]
        batch = [new or sample.arrays for sample, new in zip(samples, made, strict=True)]
        tensors = {name: padded([arrays[name] for arrays in batch], -1 if "line" in name else 0) for name in batch[0]}
        return tensors | {"synthetic": torch.tensor([new is not None for new in made])}

    def _imitate(self, faults: Faults, template: Template, rng: np.random.Generator) -> Arrays | None:
        fault = faults.make(template, rng)
        return next(self._arrays(*fault), None) if fault else None

    def _save_weights(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.lexicon.save(folder)
        (folder / _WEIGHTS).write_bytes(save(self.network.cpu().eval().requires_grad_(False).state_dict()))

    @abstractmethod
    def _arrays(self, source: Source, rewrites: Sequence[Rewrite]) -> Iterator[Arrays]:
        """The network's arguments for each sample that a fix gives."""


class LineLocatorLearner(_Learner):
    network: LineLocator
    imitations, sized_by = 1, "lines"

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, self.network = lexicon, LineLocator(lexicon)

    @classmethod
    def saved(cls, folder: Path) -> "LineLocatorLearner":
        try:
            learner = cls(Lexicon.load(folder))
            learner.network.load_state_dict(load_file(folder / _WEIGHTS))
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(f"the locator in {folder} is damaged: {error}") from error
        return learner

    def scores(self, source: Source, span: range, device: torch.device) -> Scores:
        inputs = Features(source, self.lexicon).of_lines()
        return self.network.scores(*(torch.from_numpy(array).to(device) for array in inputs.values())).cpu().numpy()

    def save(self, folder: Path) -> None:
        self._save_weights(folder)
        inputs = _traceable(Features(Source(_ANY_FUNCTION, C), self.lexicon).of_lines(), [0])
        export_graph(
            self.network, lambda *given: [self.network.scores(*given)], inputs, folder / LOCATOR_GRAPH, int8=False
        )

    def _arrays(self, source: Source, rewrites: Sequence[Rewrite]) -> Iterator[Arrays]:
        features = Features(source, self.lexicon)
        changed = true_scores(source, changed_lines(source, rewrites))[features.line_starts]
        first = max(min(int(changed.argmax()) - _MOST_LINES // 2, len(changed) - _MOST_LINES), 0)
        yield features.of_lines(first, first + _MOST_LINES) | {"changed": changed[first : first + _MOST_LINES]}


class PointerRepairerLearner(_Learner):
    network: PointerRepairer
    imitations, sized_by = 2, "query"

    def __init__(self, lexicon: Lexicon, settings: Settings) -> None:
        self.lexicon, self.network, self._settings = lexicon, PointerRepairer(lexicon, settings), settings

    def save(self, folder: Path) -> None:
        self._save_weights(folder)
        network = self.network
        excerpt = Excerpt(Features(Source(_ANY_FUNCTION, C), self.lexicon), [0], self._settings.window)

        def encode(rows: Tensor, scores: Tensor, same: Tensor) -> list[Tensor]:
            return [network.encode(rows[None], scores[None], same[None], torch.tensor([False]))[0]]

        inputs = _traceable(excerpt.inputs, [])
        export_graph(network, encode, inputs, folder / ENCODER_GRAPH, int8=False)
        (memory,) = encode(*(tensor for tensor, _ in inputs.values()))
        beams = _traceable(stacked([excerpt.step(State())] * 2), [0])
        inputs = {"memory": (memory, []), "states": (memory[:2].clone(), [0])} | beams
        export_graph(network, network.step, inputs, folder / DECODER_GRAPH, int8=False)

    def _arrays(self, source: Source, rewrites: Sequence[Rewrite]) -> Iterator[Arrays]:
        given = source.words_on(changed_lines(source, rewrites))
        for excerpt in excerpts(Features(source, self.lexicon), given, self._settings.window):
            choices = excerpt.encode(rewrites)
            if 1 < len(choices) <= self._settings.max_target:
                steps = stacked([*map(excerpt.step, accumulate(choices[:-1], excerpt.advance, initial=State()))])
                right = (excerpt.merged == np.array(choices)[:, None]) & steps["allowed"]
                if right.any(axis=1).all():
                    yield excerpt.inputs | steps | {"right": right}


def _traceable(arrays: Arrays, varying: list[int]) -> dict[str, tuple[Tensor, list[int]]]:
    return {name: (torch.from_numpy(array), varying) for name, array in arrays.items()}
