"""Commits that are said to belong to a fix, each with the reason."""

from collections.abc import Iterable
from dataclasses import dataclass

from upfix.collect.mentions import Meaning


@dataclass(frozen=True, slots=True)
class Claim:
    """The clone may lack the commit."""

    commit: str
    reason: str
    meaning: Meaning = Meaning.FIXES
    doubt: str = ""
    """Why its source seems mistaken."""


def claims_of(commits: Iterable[str], reason: str, meaning: Meaning = Meaning.FIXES) -> list[Claim]:
    return [Claim(commit, reason, meaning) for commit in commits]
