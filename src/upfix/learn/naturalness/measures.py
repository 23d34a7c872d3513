"""The paper's table of Acc and Prec, and its plot of similarity against the number of mutations."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from statistics import fmean

from upfix.code.tokens import STATEMENT_ENDS
from upfix.errors import InputError
from upfix.learn.naturalness.lstm import acc_and_prec
from upfix.learn.naturalness.model import Naturalness

_TOKENS_IN, _TOKENS_OUT = (5, 10, 15), (10, 20, 30)
_MOST_STATEMENTS = 2000


@dataclass(frozen=True, slots=True)
class Setting:
    tokens_in: int
    tokens_out: int
    acc: float
    prec: float


def table(model: Naturalness, programs: Sequence[Sequence[bytes]], seed: int) -> list[Setting]:
    """The LSTM reads the tokens before a statement, and what it writes is compared with that statement."""
    places = []
    for tokens in programs:
        encoded = model.vocabulary.encode(tokens)
        ends = [index + 1 for index, token in enumerate(tokens) if token in STATEMENT_ENDS]
        longest = max(_TOKENS_IN)
        places += [(encoded[a - longest : a], encoded[a:b]) for a, b in pairwise(ends) if a >= longest and b - a > 1]
    if not places:
        raise InputError("the programs are too short to measure on")
    places = random.Random(seed).sample(places, min(len(places), _MOST_STATEMENTS))
    written = {n: model.predictor.generate([before[-n:] for before, _ in places], max(_TOKENS_OUT)) for n in _TOKENS_IN}
    rows = []
    for given, asked in product(_TOKENS_IN, _TOKENS_OUT):
        scores = [acc_and_prec(out[:asked], place[1]) for out, place in zip(written[given], places, strict=True)]
        rows.append(Setting(given, asked, *map(fmean, zip(*scores, strict=True))))
    return rows


def plot(similarities: Mapping[str, Sequence[float]], file: Path) -> None:
    """A line for each group of programs, from one mutation on."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, means in similarities.items():
        axes.plot(range(1, len(means) + 1), means, marker="o", label=name.replace("$", r"\$"))
        axes.set_xticks(range(1, len(means) + 1))
    axes.set(xlabel="Mutations", ylabel="Mean Doc2vec similarity to the original")
    axes.legend()
    figure.savefig(file)
