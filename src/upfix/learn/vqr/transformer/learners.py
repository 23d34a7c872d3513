"""Transformers in training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from upfix.learn.vqr.examples import Example, brought_values
from upfix.learn.vqr.locating import Ids, Scores
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.transformer import pretrained
from upfix.learn.vqr.transformer.export import save_locator, save_repairer
from upfix.learn.vqr.transformer.lessons import Lesson, collate, locator_lessons, repairer_lessons
from upfix.learn.vqr.transformer.model import Locator, Repairer
from upfix.learn.vqr.transformer.vocabulary import Vocabulary
from upfix.learn.vqr.transformer.windows import Reading, word_scores

_POOLED_CHANNELS = 8


class TokenLocatorLearner:
    pretrained = True
    collate = staticmethod(collate)

    def __init__(self, stock: Any, vocabulary: Vocabulary) -> None:
        self.network = Locator(stock, vocabulary)

    @classmethod
    def new(cls, settings: Settings, examples: Sequence[Example]) -> "TokenLocatorLearner":
        vocabulary = pretrained.load_vocabulary(settings.locator, settings, brought_values(examples))
        return cls(pretrained.load_locator(settings.locator, vocabulary, _POOLED_CHANNELS), vocabulary)

    @classmethod
    def saved(cls, settings: Settings, folder: Path) -> "TokenLocatorLearner":
        return cls(pretrained.load_saved_locator(folder), Vocabulary.load(folder, pretrained=bool(settings.locator)))

    def samples(self, examples: Sequence[Example], *, training: bool) -> list[Lesson]:
        return locator_lessons(examples, self.network.vocabulary)

    def scores(self, source: Source, span: range, device: torch.device) -> Scores:
        def score_rows(rows: Ids) -> Scores:
            return self.network.scores(torch.from_numpy(rows)[None].to(device))[0].cpu().numpy()

        return word_scores(Reading(source, self.network.vocabulary), score_rows, span)

    def save(self, folder: Path) -> None:
        save_locator(self.network, folder)


class T5RepairerLearner:
    pretrained = True
    collate = staticmethod(collate)

    def __init__(self, settings: Settings, examples: Sequence[Example]) -> None:
        vocabulary = pretrained.load_vocabulary(settings.repairer, settings, brought_values(examples))
        self.network = Repairer(pretrained.load_repairer(settings.repairer, vocabulary), vocabulary, settings)

    def samples(self, examples: Sequence[Example], *, training: bool) -> list[Lesson]:
        return repairer_lessons(examples, self.network.vocabulary)

    def save(self, folder: Path) -> None:
        save_repairer(self.network, folder)
