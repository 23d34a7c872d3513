"""A model's folder, and the card that says what is in it.

card.json        written last, so a folder that has it is complete
known.jsonl      the pairs that the model has seen, for the check on leaks and the baseline
locator/         model.safetensors, locator.onnx
repairer/        model.safetensors, encoder.onnx, decoder.onnx

Beside its weights, a network from scratch has lexicon.json, and a transformer has config.json and vocabulary.json.
"""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from upfix.errors import InputError
from upfix.learn.vqr.settings import Settings

FORMAT = 2
CARD, KNOWN, LOCATOR, REPAIRER = "card.json", "known.jsonl", "locator", "repairer"
CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Data:
    """One set of pairs, and what it was used for."""

    use: str
    file: str
    sha256: str
    pairs: int
    ids: int
    languages: dict[str, int]
    left_out: int
    """Pairs in which no code changes, and rows that could not be read as a pair."""
    held_out: int
    """Pairs that were taken out for being like a test pair."""


@dataclass(frozen=True)
class Stage:
    """One network's training on one set. The weights of the epoch with the least validation loss were kept."""

    name: str
    pairs: int
    """Without those whose changes are too large for a window or a target."""
    steps: int
    validation_losses: list[float]
    seconds: float


@dataclass(frozen=True)
class Card:
    settings: Settings
    data: list[Data]
    stages: list[Stage]
    hardware: str
    versions: dict[str, str]
    kind: str = "upfix-vqr"
    format: int = FORMAT


def write_card(folder: Path, card: Card) -> None:
    draft = folder / f"{CARD}.draft"
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
    draft.replace(folder / CARD)


def read_card(folder: Path) -> Card:
    if not (folder / CARD).is_file():
        if (folder / CHECKPOINTS).is_dir():
            raise InputError(f"{folder} holds an unfinished run: repeat its `upfix train vqr` with --resume")
        raise InputError(f"{folder} is not a model made by `upfix train vqr`: it has no {CARD}")
    try:
        fields = msgspec.json.decode((folder / CARD).read_bytes(), type=dict)
        if isinstance(version := fields.get("format"), int) and version > FORMAT:
            raise InputError(f"{folder} is a model of format {version}, which needs a newer upfix")
        return msgspec.convert(fields, Card)
    except (msgspec.DecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{folder / CARD} is not the card of a VQR model: {error}") from error
