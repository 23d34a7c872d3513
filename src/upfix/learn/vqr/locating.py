"""Scores by word. Locator and repairer meet here, so each may read words in its own way."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from upfix.learn.vqr.source import Source

Ids = NDArray[np.int64]
Scores = NDArray[np.float32]

MASKED = 0.5
"""The score over which the mask is on."""


def true_scores(source: Source, lines: Collection[int]) -> Scores:
    """1 on these lines, and 0 elsewhere."""
    return np.isin(source.lines, list(lines)).astype(np.float32)


def ranked_lines(source: Source, scores: Scores) -> list[int]:
    """The lines that hold code, by the sum of their words' scores, highest first."""
    lines, members = np.unique(source.lines, return_inverse=True)
    return [int(line) for line in lines[np.argsort(-np.bincount(members, scores), kind="stable")]]


def line_chances(source: Source, scores: Scores) -> dict[int, float]:
    """The mean score of each line that holds code, highest first."""
    lines, members, sizes = np.unique(source.lines, return_inverse=True, return_counts=True)
    means = np.bincount(members, scores) / sizes
    return {int(lines[index]): float(means[index]) for index in np.argsort(-means, kind="stable")}
