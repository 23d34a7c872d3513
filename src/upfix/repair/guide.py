"""What the search asks of a model of natural code. `learn/naturalness` provides one."""

from collections.abc import Sequence
from typing import Protocol

from upfix.code.edits import Edit
from upfix.code.languages import Language


class Guide(Protocol):
    def gains(self, source: bytes, language: Language, edits: Sequence[Edit]) -> Sequence[float]:
        """For each edit, from -1 to 1: how much more the code at its place is as expected, with it than without."""

    def similarity(self, a: bytes, b: bytes, language: Language) -> float:
        """Of two programs, up to 1."""
