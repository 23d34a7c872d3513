"""What the brackets around or after a token hold."""

from collections.abc import Iterator

from upfix.code.tokens import CLOSERS, OPENERS
from upfix.scan.source import Source


def enclosing_opener(source: Source, index: int, floor: int) -> int | None:
    depth = 0
    for at in range(index - 1, floor - 1, -1):
        if (depth := depth + (source.texts[at] in CLOSERS) - (source.texts[at] in OPENERS)) < 0:
            return at
    return None


def group_end(source: Source, index: int) -> int:
    """Where the innermost bracket around a token closes."""
    depth = 0
    for at in range(index, len(source)):
        if (depth := depth + (source.texts[at] in OPENERS) - (source.texts[at] in CLOSERS)) < 0:
            return at
    return len(source)


def outer_tokens(source: Source, start: int) -> Iterator[bytes]:
    """Up to the bracket that closes the group, and without what inner brackets hold."""
    depth = 0
    for index in range(start, len(source)):
        token = source.texts[index]
        if (depth := depth + (token in OPENERS) - (token in CLOSERS)) < 0:
            return
        if depth == 0:
            yield token


def block_around(source: Source, index: int) -> list[bytes]:
    """The tokens between the same brackets as this one."""
    opener = enclosing_opener(source, index, 0)
    return [] if opener is None else list(outer_tokens(source, opener + 1))


def arguments_at(source: Source, index: int) -> int | None:
    if source.texts[index + 1 : index + 2] != [b"("]:
        return None
    inside = list(outer_tokens(source, index + 2))
    return 0 if inside in ([], [b"void"]) else inside[:-1].count(b",") + 1


def argument_counts(name: bytes, source: Source) -> set[int]:
    """How many arguments or parameters follow a name, wherever some do."""
    return {count for index in source.occurrences(name) if (count := arguments_at(source, index)) is not None}
