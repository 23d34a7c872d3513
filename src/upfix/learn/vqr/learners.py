"""What the training loop asks of a network, of either kind."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.locating import Scores
from upfix.learn.vqr.source import Source


class Sample(Protocol):
    @property
    def example(self) -> Example: ...

    @property
    def size(self) -> int:
        """Samples of like size share a batch."""


class Learner(Protocol):
    @property
    def network(self) -> nn.Module:
        """Called with a batch, it gives the loss."""

    pretrained: bool

    def samples(self, examples: Sequence[Example], *, training: bool) -> Sequence[Sample]:
        """Those for training may include synthetic ones."""

    def collate(self, samples: Sequence[Any], rng: np.random.Generator | None) -> dict[str, Tensor]:
        """The arguments of the network. Validation has no `rng`, and gets the same batch each time."""

    def save(self, folder: Path) -> None: ...


class LocatorLearner(Learner, Protocol):
    def scores(self, source: Source, span: range, device: torch.device) -> Scores:
        """For each word of the function; right at least within `span`."""


def by_size(samples: Sequence[Sample], count: int, rng: np.random.Generator) -> list[list[Sample]]:
    """Batches of nearly equal size, so that little is padding, in a random order."""
    order = np.argsort([sample.size for sample in samples] * rng.uniform(0.85, 1.15, len(samples)))
    return [[samples[index] for index in order[at : at + count]] for at in rng.permutation(range(0, len(order), count))]


def padded(items: Sequence[object], filler: int) -> Tensor:
    return pad_sequence([torch.as_tensor(item) for item in items], batch_first=True, padding_value=filler)
