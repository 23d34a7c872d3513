"""Which ids may come next in a target, so that whatever is decoded applies to the function."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from upfix.learn.vqr.locating import Scores
from upfix.learn.vqr.transformer.windows import Window


class State(NamedTuple):
    expects: Literal["first", "last", "text"] = "first"
    word: int = 0
    """The first word that the next anchor may name."""


class Grammar:
    """Rewrites begin at one of the words `starts`, come in order, do not touch, and use only slots that are there."""

    def __init__(self, window: Window, starts: Iterable[int], words: int) -> None:
        self._window = window
        self._starts = [index for index in starts if index in window.span]
        self._lasts = range(window.span.start, min(window.span.stop, words - 1))
        self._penalties: dict[State, Scores] = {}

    def advance(self, state: State, id: int) -> State:
        place = self._window.places.get(id)
        if state.expects == "last":
            return State("text", state.word + 1 if place is None else place + 2)
        return state if place is None else State("last", place)

    def penalties(self, state: State) -> Scores:
        """For each id, 0 where it may come next, and minus infinity elsewhere."""
        if state not in self._penalties:
            vocabulary = self._window.vocabulary
            self._penalties[state] = penalties = np.full(vocabulary.size, -np.inf, np.float32)
            words = self._lasts if state.expects == "last" else self._starts
            penalties[[self._window.anchor(index) for index in words if index >= state.word]] = 0
            if state.expects == "last":
                penalties[vocabulary.insert] = 0
            elif state.expects == "text":
                penalties[: vocabulary.marks.stop] = 0
                penalties[list(self._window.slots.values())] = 0
        return self._penalties[state]
