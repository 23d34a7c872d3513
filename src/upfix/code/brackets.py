"""What the brackets in some tokens hold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from upfix.code.tokens import CLOSERS, OPENERS


def depths(code: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """A bracket is outside what it encloses."""
    depth = 0
    for word in code:
        depth -= word in CLOSERS
        yield word, depth
        depth += word in OPENERS


def outside_brackets(code: Sequence[bytes]) -> list[bytes]:
    return [word for word, depth in depths(code) if depth <= 0]


def parenthesised(code: Sequence[bytes]) -> list[list[bytes]]:
    """What each outermost pair of parentheses holds."""
    groups: list[list[bytes]] = []
    for word, depth in depths(code):
        if depth > 0 and groups:
            groups[-1].append(word)
        elif word == b"(":
            groups.append([])
    return groups


def split_at_commas(code: Sequence[bytes]) -> list[list[bytes]]:
    pieces: list[list[bytes]] = [[]]
    for word, depth in depths(code):
        if word == b"," and depth <= 0:
            pieces.append([])
        else:
            pieces[-1].append(word)
    return pieces


def callee_at(code: Sequence[bytes], position: int) -> bytes:
    """The token before the innermost bracket that is open at a position. Empty where none is."""
    depth = 0
    for at in range(min(position, len(code)) - 1, 0, -1):
        depth += (code[at] in CLOSERS) - (code[at] in OPENERS)
        if depth < 0:
            return code[at - 1]
    return b""


def arguments_at(code: Sequence[bytes], name: int) -> list[list[bytes]] | None:
    """The arguments or parameters after the token `name`; None where no parenthesis follows it."""
    if name + 1 >= len(code) or code[name + 1] != b"(":
        return None
    following = depths(code[at] for at in range(name + 2, len(code)))
    inside = [word for word, _ in takewhile(lambda item: item[1] >= 0, following)]
    return [] if inside == [b"void"] else list(filter(None, split_at_commas(inside)))
