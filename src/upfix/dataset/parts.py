"""The words of a function's label."""

from dataclasses import dataclass
from enum import StrEnum


class FunctionPart(StrEnum):
    """What a function is to a fix."""

    FLAW = "flaw"
    HELPER = "helper"
    CALLER = "caller"
    REFACTORING = "refactoring"
    LOGGING = "logging"
    GENERATED = "generated"
    VENDORED = "vendored"
    OTHER = "other"
    """It is changed by a patch that is not required."""
    TEST = "test"
    UNTOUCHED = "untouched"


class Confidence(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return list(Confidence).index(self)

    @property
    def lowered(self) -> "Confidence":
        return list(Confidence)[max(self.rank - 1, 0)]


@dataclass(frozen=True, slots=True)
class Label:
    part: FunctionPart
    confidence: Confidence
    reason: str

    @property
    def is_flaw(self) -> bool:
        return self.part is FunctionPart.FLAW

    @property
    def is_likely_flaw(self) -> bool:
        return self.is_flaw and self.confidence is not Confidence.LOW
