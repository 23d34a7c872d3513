"""How near candidates come to the true fixes. Every figure is a percentage."""

from collections.abc import Mapping, Sequence
from math import comb
from statistics import fmean
from typing import Any

from nltk.translate.meteor_score import single_meteor_score  # type: ignore[import-untyped]
from sacrebleu.metrics.bleu import BLEU

from upfix.code.syntax import count_errors
from upfix.code.tokens import Tokens
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.results import LONG_FUNCTION
from upfix.learn.vqr.rewrites import word_changes
from upfix.learn.vqr.source import Source

WIDTHS = (1, 3, 5)

Answer = Mapping[int, Sequence[bytes]]
"""One function's candidates at each of `WIDTHS`, best first."""


def repair_figures(examples: Sequence[Example], answers: Sequence[Answer]) -> dict[str, float]:
    """Exact match at each width, and the rest on the best candidate of the widest search."""
    cases = list(zip(examples, answers, strict=True))
    figures = {f"exact_{width}": exact_share(cases, width) for width in WIDTHS}
    bests = [(example, next(iter(answer[WIDTHS[-1]]), None)) for example, answer in cases]
    truths = [_patch(example.before, example.after) for example in examples]
    patches = [_patch(example.before, Source(best, example.language)) if best else [] for example, best in bests]
    # A fix of one operator has no 4-grams, and would score 0 without the effective order.
    bleu = BLEU(tokenize="none", force=True, effective_order=True).corpus_score(
        [*map(" ".join, patches)], [[*map(" ".join, truths)]]
    )
    return figures | {
        "bleu": bleu.score,
        "meteor": 100 * fmean(map(_meteor, truths, patches)),
        "applies": 100 * fmean(best is not None for _, best in bests),
        "parses": 100 * fmean(best is not None and _parses(example, best) for example, best in bests),
    }


def exact_share(cases: Sequence[tuple[Example, Answer]], width: int) -> float:
    """The share of functions with a candidate that equals the fix in its tokens."""
    return 100 * fmean(
        any(Tokens(candidate, example.language).texts == example.after.tokens for candidate in answer[width])
        for example, answer in cases
    )


def locator_figures(examples: Sequence[Example], rankings: Sequence[Sequence[int]]) -> dict[str, float]:
    """How often a changed line is among the highest, and how often it would be if the lines of code were shuffled."""
    cases = [(example.lines, ranking) for example, ranking in zip(examples, rankings, strict=True)]
    long = [case for case in cases if len(case[1]) >= LONG_FUNCTION]
    figures = {}
    for name, top, chosen in (("1", 1, cases), ("5", 5, cases), ("5_long", 5, long)):
        if chosen:
            figures[f"top_{name}"] = 100 * fmean(not changed.isdisjoint(lines[:top]) for changed, lines in chosen)
            figures[f"chance_{name}"] = 100 * fmean(_chance(len(lines), len(changed), top) for changed, lines in chosen)
    return figures


def _chance(lines: int, changed: int, top: int) -> float:
    drawn = min(top, lines)
    return 1 - comb(lines - changed, drawn) / comb(lines, drawn)


def _patch(before: Source, after: Source) -> list[str]:
    """The words that go and come. Over whole functions, changing nothing would score nearly full marks."""
    words: list[bytes] = []
    for change in word_changes(before, after):
        words += [b"-" + word for word in before.words[change.a_start : change.a_end]]
        words += [b"+" + word for word in after.words[change.b_start : change.b_end]]
    return [word.hex() for word in words]


def _parses(example: Example, candidate: bytes) -> bool:
    return count_errors(candidate, example.language) <= example.before.syntax_errors


class _NoEnglish:
    """Stands for METEOR's stemmer and WordNet, as English stems and synonyms mean nothing in code."""

    def stem(self, word: str) -> str:
        return word

    def synsets(self, word: str) -> list[Any]:
        return []


def _meteor(truth: list[str], patch: list[str]) -> float:
    return float(single_meteor_score(truth, patch, stemmer=_NoEnglish(), wordnet=_NoEnglish()))
