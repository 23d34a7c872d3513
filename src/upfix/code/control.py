"""The ways that control can take through a function, by its conditions, loops, jumps, exceptions and `#if` arms.

Only forward steps are followed. A loop's way back adds no way around a statement, and that is all that is asked.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

from upfix.code.body import Body
from upfix.code.flow import is_conditional_exit
from upfix.code.lang.base import words
from upfix.code.statements import Kind, Statement

_THROWS = words("throw raise")
_LOOP_EXITS = words("break continue next")


def ways_to(body: Body, goal: Statement, since: Statement, avoiding: Collection[Statement] = ()) -> set[Statement]:
    """The statements that lead to `goal` past none of `avoiding`, back to the first ones that precede `since`."""
    sources, found, waiting = _sources(body), set(), [goal]
    while waiting:
        for source in sources[waiting.pop().index]:
            if source not in found and source not in avoiding:
                found.add(source)
                waiting += [source] if source.index >= since.index else []
    return found


def leads_to(body: Body, first: Statement, second: Statement) -> bool:
    return first is second or first in ways_to(body, second, since=first)


def dominate(body: Body, guards: Collection[Statement], goal: Statement) -> bool:
    """Does every way to `goal` pass one of `guards`?"""
    first = min(guards, key=lambda guard: guard.index)
    return first.index < goal.index and all(way.index > first.index for way in ways_to(body, goal, first, guards))


@lru_cache(maxsize=256)
def _sources(body: Body) -> defaultdict[int, list[Statement]]:
    """By a statement's index, those that can run just before it."""
    steps = _Steps(body)
    sources: defaultdict[int, list[Statement]] = defaultdict(list)
    for statement in body.statements:
        for index in steps.after(statement):
            sources[index] += [statement] if index > statement.index else []
    return sources


class _Steps:
    def __init__(self, body: Body) -> None:
        self.statements = body.statements
        self.block_end = {head: found.index for found in body.statements for head in (found, *found.ancestors())}
        self.next_arm = {found.continues: found for found in body.statements if found.continues}
        self.labels = [found for found in body.statements if found.kind is Kind.LABEL]

    def after(self, statement: Statement) -> Iterator[int]:
        """The indexes of the statements that can follow one."""
        if statement.kind is Kind.EXIT and not statement.in_list:
            yield from self._jump(statement)
            if not is_conditional_exit(statement):
                return
        yield self._past_other_arms(statement.index + 1)
        arm = self.next_arm.get(statement)
        if b"else" in statement.words[-1:] or statement.words == (b"do",):
            return
        if arm and (arm.kind is Kind.DIRECTIVE or _is_alternative(arm)):
            yield arm.index
        elif statement.kind in (Kind.CONDITION, Kind.LOOP, Kind.FUNCTION):
            yield self._past_block(statement)
        if statement.words[:1] == (b"switch",):
            yield from (label.index for label in self.labels if statement in label.ancestors())

    def _jump(self, leaving: Statement) -> Iterator[int]:
        """Where an exit lands within the function."""
        word = leaving.words[0]
        if word == b"goto":
            yield from (label.index for label in self.labels if label.words[:1] == leaving.words[1:])
            return
        for head in leaving.ancestors():
            if word in _THROWS and head in self.next_arm and head.kind is Kind.BLOCK:
                yield self.next_arm[head].index
                return
            if word in _THROWS and head.words[:1] == (b"with",) and b"suppress" in head.words:
                yield self._past_block(head)
                return
            is_left = head.kind is Kind.LOOP or (word == b"break" and head.words[:1] == (b"switch",))
            if (word in _LOOP_EXITS and is_left) or (word not in _THROWS and head.kind is Kind.FUNCTION):
                yield self._past_block(head)
                return

    def _past_block(self, head: Statement) -> int:
        return self._past_other_arms(self.block_end[head] + 1)

    def _past_other_arms(self, index: int) -> int:
        """The end of one arm does not run on into the next."""
        while index < len(self.statements) and _is_alternative(arm := self.statements[index]):
            is_directive = arm.kind is Kind.DIRECTIVE and arm in self.next_arm
            index = self.next_arm[arm].index if is_directive else self.block_end[arm] + 1
        return index


def _is_alternative(arm: Statement) -> bool:
    """As an `else`, a `catch` or an `#elif` is."""
    is_directive = arm.kind is Kind.DIRECTIVE and arm.words[1:2] != (b"endif",)
    return arm.continues is not None and (arm.kind is Kind.CONDITION or is_directive)
