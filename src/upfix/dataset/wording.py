"""Lists and counts in sentences."""

from collections.abc import Iterable

MOST_LISTED = 3


def listed(items: Iterable[str]) -> str:
    """As in "a, b, c and 2 more", with each item once."""
    shown = list(dict.fromkeys(items))
    if len(shown) > MOST_LISTED:
        shown[MOST_LISTED:] = [f"{len(shown) - MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
