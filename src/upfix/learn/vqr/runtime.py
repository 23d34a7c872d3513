"""A saved model, ready to run."""

from pathlib import Path

from upfix.errors import InputError
from upfix.learn.vqr.card import LOCATOR, REPAIRER, read_card
from upfix.learn.vqr.tiny.lexicon import has_lexicon
from upfix.learn.vqr.tiny.runtime import SavedLineLocator, SavedPointerRepairer
from upfix.learn.vqr.transformer.runtime import SavedT5Repairer, SavedTokenLocator


class Runtime:
    def __init__(self, folder: Path) -> None:
        self.card = read_card(folder)
        locator = SavedLineLocator if has_lexicon(folder / LOCATOR) else SavedTokenLocator
        repairer = SavedPointerRepairer if has_lexicon(folder / REPAIRER) else SavedT5Repairer
        try:
            self.locator = locator(folder / LOCATOR, self.card.settings)
            self.repairer = repairer(folder / REPAIRER, self.card.settings)
        except Exception as error:  # neither onnxruntime nor tokenizers has a narrower type
            raise InputError(f"the model in {folder} is damaged: {error}") from error
