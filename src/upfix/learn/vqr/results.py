"""What an evaluation finds, as plain data."""

from dataclasses import dataclass

LONG_FUNCTION = 50
"""Lines of code. In a much shorter function, any five lines are likely to hold a changed one."""


@dataclass(frozen=True)
class Figure:
    """A percentage: its mean over the models, their standard deviation, and each one's."""

    mean: float
    spread: float
    values: list[float]


@dataclass(frozen=True)
class Weakness:
    cwe: str
    pairs: int
    unlocated: dict[str, Figure]
    located: dict[str, Figure]


@dataclass(frozen=True)
class Overlap:
    """How many test pairs have an id, the very tokens, or nearly the tokens of a pair that a model has seen."""

    shared_ids: int
    identical: int
    near_duplicates: int
    near_duplicate_share: float


@dataclass(frozen=True)
class Evaluation:
    models: list[str]
    pairs: int
    left_out: int
    """Pairs in which no code changes, and rows that could not be read as a pair."""
    long_pairs: int
    """Those of `pairs` that have `LONG_FUNCTION` lines of code or more."""
    overlap: Overlap
    unlocated: dict[str, Figure]
    located: dict[str, Figure]
    """With the truly changed lines given, as `upfix repair --at` would."""
    nearest_fix: dict[str, Figure]
    locator: dict[str, Figure]
    mask_active: Figure
    """The share of functions in which the mask is on anywhere, with no location given."""
    longest_lines: dict[str, Figure]
    """The locator's figures for a ranking of lines by their length alone."""
    by_cwe: list[Weakness]
    meteor_synonyms: bool = False


@dataclass(frozen=True)
class AttentionMap:
    """`weights[query][word]`, for the best repair of one function."""

    id: str
    words: list[str]
    vulnerable: list[bool]
    queries: list[str]
    """What each query wrote."""
    weights: list[list[float]]
