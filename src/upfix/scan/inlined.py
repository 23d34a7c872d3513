"""Finds a hunk's code, unfixed, where the tree has a function's statements in place of upstream's call of it.

A fork may have inlined the function, and an older tree may be from before upstream cut it out. The place of the call
says where to look, so a statement that is too short to be known anywhere else is enough.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from upfix.code.calls import Call, calls_in
from upfix.code.hunks import Hunk
from upfix.code.match import ALIKE, counterpart, likeness, match_bodies
from upfix.code.renames import Phrase
from upfix.code.statements import Statement
from upfix.code.unit import Part, Unit


def unfixed_inline_copies(hunk: Hunk, unit: Unit) -> Iterator[tuple[Part, Call]]:
    """Each function that has one, with upstream's call. None does where the tree has the hunk's own function."""
    helper, (before, after) = hunk.function.before, hunk.function.units
    if not (helper and helper.name and hunk.function.after) or hunk.function.counterpart_in(unit):
        return
    for caller in (part for part in before.parts if part.name and part is not helper and helper.bare_name in part.text):
        if (own := counterpart(caller, unit)) is None or helper.bare_name in own.body.vocabulary:
            continue
        upstreams = {s.words for version in (caller, counterpart(caller, after)) if version for s in version.body.code}
        for statement in (found for found in caller.body.code if helper.bare_name in found.words):
            code = [found.words for found in _in_place_of(statement, caller, own) if found.words not in upstreams]
            calls = (call for call in calls_in(caller, statement.words) if call.callee.function is helper)
            yield from ((own, call) for call in calls if _is_unfixed(hunk, call, code))


def as_inline(call: Call, statement: Statement | None) -> Phrase:
    """A callee's statement as it would stand in place of a call. A result is used where the call was."""
    words = statement.words if statement else ()
    return call.spelled(words[words[:1] == (b"return",) :])


def holds(code: Phrase, piece: Phrase) -> bool:
    return any(code[at : at + len(piece)] == piece for at in range(len(code)))


def _in_place_of(statement: Statement, caller: Part, own: Part) -> list[Statement]:
    """The tree's statements between the nearest that it has word for word on each side of one of upstream's."""
    pairs = match_bodies(caller.body, own.body).pairs
    same = [(theirs.index, found.index) for theirs, found in pairs.items() if theirs.words == found.words]
    start = max((at for theirs, at in same if theirs < statement.index), default=own.head.index if own.head else -1)
    end = min((at for theirs, at in same if theirs > statement.index), default=len(own.body.statements))
    return [found for found in own.body.code if start < found.index < end]


def _is_unfixed(hunk: Hunk, call: Call, code: Sequence[Phrase]) -> bool:
    inlined = partial(as_inline, call)

    def has(words: Phrase) -> bool:
        return any(map(call.callee.body.language.is_name, words)) and any(holds(own, words) for own in code)

    rows = [row for row in hunk.rows if row.old in call.callee.code]
    if rows:
        sides = ((inlined(row.old), inlined(row.new)) for row in rows)
        return any(has(old) and not (has(new) and holds(new, old)) for old, new in sides)
    if hunk.old:  # only the signature changes
        return False
    old = set(map(inlined, call.callee.code))
    neighbours = (rows[0].old for rows in hunk.context if rows and rows[0].old in call.callee.code)
    others = (own for own in code if own not in old)
    has_new = any(likeness(inlined(new), own) >= ALIKE for own in others for new in hunk.new)
    return any(has(inlined(neighbour)) for neighbour in neighbours) and not has_new
