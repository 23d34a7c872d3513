"""Whether code that resembles what a fix adds does the same.

A backport may spell names, messages and accessors in its own way. It keeps the fix's operators, constants and exits,
and it uses the same variables where the tree has them.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from upfix.code.align import Change, changes
from upfix.code.tokens import DEDENT, INDENT, is_name

_COMPARISONS = frozenset(b"< <= > >= == != === !== && || and or".split())
_CONTROL = frozenset(b"if unless while return goto raise throw break continue".split())
_LOGIC = _COMPARISONS | _CONTROL | frozenset(b"! not in + - / % << >> | ^ ~ ? += -= |= &= signed unsigned".split())
_NARROWING = frozenset(b"&& and ! not ? + - * / % << >>".split())
_VALUE = re.compile(rb"\d\w*|true|false|True|False")
_TINY = 20
"""A hunk that adds no more tokens must use its very names, where the tree has them."""
_SMALL = 40
"""A hunk that adds no more tokens must keep all of its logic. A larger one may lose this share:"""
_ADAPTABLE = 0.25


@dataclass(frozen=True, slots=True)
class Rendering:
    """Upstream's code after a fix, with `added` the fix's own part of it, beside the tree's code at that place."""

    expected: list[bytes]
    added: range
    found: list[bytes]

    def differences(self) -> list[Change]:
        """Those in or at the edge of the added code."""
        found = changes(self.expected, self.found)
        return [change for change in found if self.added.start <= change.a_end and change.a_start <= self.added.stop]

    def sides(self, change: Change) -> tuple[list[bytes], list[bytes]]:
        return self.expected[change.a_start : change.a_end], self.found[change.b_start : change.b_end]


def slip(rendering: Rendering) -> str:
    """A difference that is small, and for that very reason suspect: an adapted backport differs in other ways."""
    pairs = [tuple(map(b" ".join, rendering.sides(change))) for change in rendering.differences()]
    if pairs and all(
        {theirs, ours} <= _COMPARISONS
        or {theirs, ours} in ({b"", b"!"}, {b"", b"not"})
        or (theirs + b"0" + ours).isdigit()
        for theirs, ours in pairs
    ):
        return f"the fix is there, but with {_quoted(pairs[0][1])} where upstream has {_quoted(pairs[0][0])}"
    return ""


def departure(rendering: Rendering, available: Collection[bytes]) -> str:
    """How the tree's code may do something other than the fix. `available` are the names that it could have used."""
    added, differences = rendering.added, rendering.differences()
    own = rendering.expected[added.start : added.stop]
    lost = Counter(rendering.expected[i] for c in differences for i in range(c.a_start, c.a_end) if i in added)
    names = set(filter(is_name, own)).intersection(available) if len(own) <= _TINY else set()
    # An object is not missed where its member has another name here, as a macro for `parser->m_depth` gives it.
    names -= {own[i] for i in range(len(own) - 2) if own[i + 1] in (b"->", b".") and own[i + 2] not in available}
    vital = [token for token in own if token in _LOGIC or token in names or _VALUE.fullmatch(token)]
    if set(filter(is_name, own)).isdisjoint(rendering.found):
        vital += filter(is_name, own)
    if len(own) > _SMALL:
        lost -= Counter(token for change in differences for token in rendering.sides(change)[1])
    lacking = list((lost & Counter(vital)).elements())
    if len(lacking) > (0 if len(own) <= _SMALL else _ADAPTABLE * len(vital)):
        return f"code like the fix is there, but without its {_quoted(lacking[0])}"
    if len(own) <= _SMALL and (extra := _extra_logic(rendering, differences)):
        return f"code like the fix is there, but with {_quoted(extra)} added"
    return "the fix is there, but inside a block that upstream lacks" if _is_nested(rendering, differences) else ""


def _extra_logic(rendering: Rendering, differences: list[Change]) -> bytes:
    """What the tree puts into the fix's own expressions: a further condition, more arithmetic or an empty body."""
    added = rendering.added
    is_operand = len(added) <= 2
    for change in differences:
        theirs, ours = rendering.sides(change)
        if not is_operand and not (added.start < change.a_end and change.a_start < added.stop):
            continue
        if ours == [b";"] and rendering.expected[change.a_start - 1] == b")" and not theirs:
            return b";"
        if b";" not in ours and (extra := [token for token in ours if token in _NARROWING and token not in theirs]):
            return extra[0]
    return b""


def _is_nested(rendering: Rendering, differences: list[Change]) -> bool:
    """Does a block of the tree's hold the added code, and end with it?"""
    if len(differences) < 2 or len(rendering.added) < 5:
        return False

    def opened(change: Change) -> int:
        depths = [t.count(b"{") + t.count(INDENT) - t.count(b"}") - t.count(DEDENT) for t in rendering.sides(change)]
        return depths[1] - depths[0]

    first, last = differences[0], differences[-1]
    return first.a_start <= rendering.added.start + 3 and opened(first) > 0 > opened(last)


def _quoted(text: bytes) -> str:
    return f"`{text.decode(errors='replace')}`" if text else "nothing"
