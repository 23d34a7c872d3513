"""The pairs of a run, divided into training and validation."""

import hashlib
from collections import Counter
from dataclasses import dataclass

import msgspec

from upfix.errors import InputError
from upfix.learn.vqr.card import Data
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.pairs import PairFile

_MOST_VALIDATION_IDS = 200


@dataclass(frozen=True)
class Course:
    training: list[Example]
    validation: list[Example]
    pretraining: bool

    def stage(self, network: str) -> str:
        return f"{network}-pretraining" if self.pretraining else network


class Corpus:
    """`courses` come in the order to train in; `data` describes them for the card."""

    def __init__(self, pairs: PairFile, validation: PairFile | None, bug_fixes: PairFile | None) -> None:
        self.data: list[Data] = []
        self.examples: list[Example] = []
        self.courses = [Course(*_split(self._add("pre-training", bug_fixes), bug_fixes), True)] if bug_fixes else []
        examples = self._add("training", pairs)
        parts = (examples, self._add("validation", validation)) if validation else _split(examples, pairs)
        self.courses.append(Course(*parts, False))
        trained, validated = ({example.pair.vulnerability for example in part} for part in parts)
        self.ids_on_both_sides = len(trained & validated)

    def _add(self, use: str, file: PairFile) -> list[Example]:
        examples = [example for example in map(Example, file.pairs) if example.is_repair]
        if not examples:
            raise InputError(f"no pair of {file.name} changes any code")
        digest = hashlib.sha256(msgspec.json.encode(file.pairs)).hexdigest()
        ids = len({example.pair.vulnerability for example in examples})
        languages = dict(Counter(example.language.name for example in examples).most_common())
        left_out = file.unusable + len(file.pairs) - len(examples)
        self.data.append(Data(use, file.name, digest, len(examples), ids, languages, left_out, file.held_out))
        self.examples += examples
        return examples


def _split(examples: list[Example], file: PairFile) -> tuple[list[Example], list[Example]]:
    """Set a sixteenth of the ids aside. The choice does not depend on the seed, so that runs can be compared."""
    ids = {example.pair.vulnerability for example in examples}
    if len(ids) < 2:
        raise InputError(f"the pairs of {file.name} have a single id, so none can be set aside for validation")
    count = min(len(ids) // 16 + 1, _MOST_VALIDATION_IDS)
    aside = set(sorted(ids, key=lambda id: hashlib.sha256(id.encode()).digest())[:count])
    training = [example for example in examples if example.pair.vulnerability not in aside]
    return training, [example for example in examples if example.pair.vulnerability in aside]
