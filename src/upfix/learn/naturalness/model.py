"""Both models as one: trained, saved, loaded, and asked by the search."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from upfix.code.edits import Edit
from upfix.code.languages import Language, language_named
from upfix.code.tokens import Tokens
from upfix.errors import InputError
from upfix.learn.naturalness import lstm, vectors
from upfix.learn.naturalness.vocabulary import UNKNOWN, Vocabulary
from upfix.model import Progress

FORMAT_VERSION = 1
FILE_NAME = "naturalness.safetensors"
_TOKENS_IN, _TOKENS_OUT = 10, 10


class Card(msgspec.Struct, frozen=True):
    language: str
    words: list[str]
    trained_on: list[str]
    """A digest of the tokens of each program."""
    epochs: int
    seed: int


class Naturalness:
    def __init__(self, card: Card, predictor: lstm.Predictor, arrays: vectors.Arrays) -> None:
        self.card, self.predictor = card, predictor
        self.vocabulary = Vocabulary(card.words)
        self._arrays = arrays
        self._embedder = vectors.Embedder(arrays)
        self._vector = lru_cache(maxsize=64)(self._embed)
        self._expected: dict[tuple[int, ...], list[int]] = {}

    @classmethod
    def train(
        cls, programs: Sequence[Sequence[bytes]], language: Language, epochs: int, seed: int, progress: Progress
    ) -> "Naturalness":
        vocabulary = Vocabulary.of(programs)
        encoded = [vocabulary.encode(program) for program in programs]
        predictor = lstm.fit(encoded, len(vocabulary.words), epochs, seed, progress)
        progress("training Doc2vec", 0, 0)
        card = Card(language.name, vocabulary.words, sorted(map(digest, programs)), epochs, seed)
        return cls(card, predictor, vectors.fit(encoded, epochs, seed))

    def save(self, folder: Path) -> None:
        """One file, replaced whole."""
        arrays = {f"lstm.{name}": tensor.numpy() for name, tensor in self.predictor.state_dict().items()}
        arrays |= {f"doc2vec.{name}": array for name, array in self._arrays.items()}
        metadata = {"format": str(FORMAT_VERSION), "card": msgspec.json.encode(self.card).decode()}
        draft = folder / f"{FILE_NAME}.part"
        draft.write_bytes(safetensors.numpy.save(arrays, metadata))
        draft.replace(folder / FILE_NAME)

    @classmethod
    def load(cls, folder: Path) -> "Naturalness":
        if not (path := folder / FILE_NAME).is_file():
            raise InputError(f"{folder} holds no naturalness model: make one with `upfix train naturalness CORPUS`")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
            if int(metadata["format"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {metadata['format']}, which is newer than this upfix: upgrade upfix"
                )
            card, arrays = msgspec.json.decode(metadata["card"], type=Card), safetensors.numpy.load_file(path)
            weights, doc2vec = (
                {name.removeprefix(part): array for name, array in arrays.items() if name.startswith(part)}
                for part in ("lstm.", "doc2vec.")
            )
            predictor = lstm.Predictor(len(card.words))
            predictor.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
            return cls(card, predictor.eval(), doc2vec)
        except (safetensors.SafetensorError, KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def knows(self, language: Language) -> bool:
        return language.indented == language_named(self.card.language).indented

    def gains(self, source: bytes, language: Language, edits: Sequence[Edit]) -> list[float]:
        """The mean of Acc and Prec, against what the LSTM expects at its place, with each edit less without it."""
        if not (edits and self.knows(language)):
            return [0] * len(edits)
        tokens, names = Tokens(source, language), dict[bytes, int]()
        program = self.vocabulary.encode(tokens.texts, names)
        written = {
            text: self.vocabulary.encode(Tokens(text, language).texts, names) for text in {e.text for e in edits}
        }
        bounds = np.searchsorted(tokens.starts, [(edit.start, edit.end) for edit in edits]).tolist()
        rows = []
        for edit, (start, end) in zip(edits, bounds, strict=True):
            new, same = written[edit.text], 0
            while same < min(len(new), end - start) and new[same] == program[start + same]:
                same += 1
            rows.append((start + same, (*new[same:], *program[end : end + _TOKENS_OUT])[:_TOKENS_OUT]))
        padded = [UNKNOWN] * _TOKENS_IN + program
        contexts = {at: tuple(padded[at : at + _TOKENS_IN]) for at, _ in rows}
        if unseen := sorted(set(contexts.values()) - self._expected.keys()):
            self._expected.update(zip(unseen, self.predictor.generate(unseen, _TOKENS_OUT), strict=True))

        def fit(at: int, following: Sequence[int]) -> float:
            return sum(lstm.acc_and_prec(self._expected[contexts[at]], following)) / 2

        before = {at: fit(at, program[at : at + _TOKENS_OUT]) for at in contexts}
        gains = {row: fit(*row) - before[row[0]] for row in set(rows)}
        return [gains[row] for row in rows]

    def similarity(self, a: bytes, b: bytes, language: Language) -> float:
        """The cosine of two programs' vectors."""
        return float(self._vector(a, language) @ self._vector(b, language)) if self.knows(language) else 1

    def _embed(self, source: bytes, language: Language) -> NDArray[np.float32]:
        return self._embedder.vector(self.vocabulary.encode(Tokens(source, language).texts))


def digest(tokens: Sequence[bytes]) -> str:
    return hashlib.sha256(b" ".join(tokens)).hexdigest()[:16]
