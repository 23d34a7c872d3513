"""Scores by word. Locator and repairer meet here, so each may cut words into pieces in its own way."""

from collections.abc import Callable, Collection

import numpy as np

from upfix.learn.vqr.source import Source
from upfix.learn.vqr.windows import Ids, Reading, Scores, Window


def word_scores(reading: Reading, score_rows: Callable[[Ids], Scores], span: range) -> Scores:
    """For each word of `span`, the mean score of its pieces in the windows that hold it."""
    windows = [Window(reading, tile) for tile in reading.tiles(span)]
    owners = np.concatenate([window.owners for window in windows])
    scores = np.concatenate([score_rows(window.rows)[1:] for window in windows])
    words = len(reading.source)
    return np.asarray(np.bincount(owners, scores, words) / np.bincount(owners, minlength=words).clip(1), np.float32)


def true_scores(source: Source, lines: Collection[int]) -> Scores:
    """1 on these lines, and 0 elsewhere."""
    return np.isin(source.lines, list(lines)).astype(np.float32)


def ranked_lines(source: Source, scores: Scores) -> list[int]:
    """The lines that hold code, by the sum of their words' scores, highest first."""
    lines, members = np.unique(source.lines, return_inverse=True)
    return [int(line) for line in lines[np.argsort(-np.bincount(members, scores), kind="stable")]]
