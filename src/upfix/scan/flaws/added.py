"""A statement that a fix adds, as the checks of it see it."""

from functools import cached_property
from typing import NamedTuple

from upfix.code.flow import (
    always_precedes,
    is_guard,
    is_message,
    reaches_into,
    variables,
    written,
)
from upfix.code.hunks import Row
from upfix.code.renames import Phrase
from upfix.code.statements import Statement
from upfix.scan.facts import Facts

_USES_CHECKED = 3
"""The related statements on each side of a hunk whose order and conditions are compared with upstream's."""


class Flaw(NamedTuple):
    reason: str
    certain: bool = False
    """The fix cannot work, as opposed to may not."""
    cause: Statement | None = None
    """A statement that upstream's function does not have. If another of upstream's versions does, it is no flaw."""


class Added:
    """One statement that a hunk adds or changes, as upstream has it and as the tree does."""

    def __init__(self, facts: Facts, row: Row, theirs: Statement, own: Statement) -> None:
        self.facts, self.row, self.theirs, self.own = facts, row, theirs, own
        self.placement, self.body = facts.placement, facts.part.body
        self.is_guard = is_guard(facts.hunk.function.diff.after, theirs)
        self.variables = variables(own.words, self.body.language)

    def related(self, rows: list[Row]) -> list[Statement]:
        """The tree's statements for the nearest of some unchanged rows that use one of its variables."""
        found = (own for own in map(self.placement.anywhere, rows) if own and not is_message(own))
        uses = (own for own in found if reaches_into(variables(own.words, self.body.language), self.variables))
        return [own for own, _ in zip(uses, range(_USES_CHECKED), strict=False)]

    @cached_property
    def protected(self) -> list[Statement]:
        """The uses that upstream reaches only by way of it."""
        following = self.facts.hunk.context[1]
        return self.related([row for row in following if row.new and always_precedes(self.theirs, row.new)])

    @cached_property
    def repeats(self) -> list[Statement]:
        """The tree's other statements that are the same, as in each arm of an `#if`."""
        return [other for other in self.body.code if other.words == self.own.words and other is not self.own]

    def is_own(self, statement: Statement) -> bool:
        return statement not in self.placement.row_of and statement not in self.placement.moved.values()

    def own_between(self, first: Statement, last: Statement) -> list[Statement]:
        between = self.body.statements[first.index + 1 : last.index]
        return [found for found in between if not found.is_brace and self.is_own(found)]

    def writes(self, statement: Statement) -> frozenset[Phrase]:
        return written(statement.words, self.body.language)

    def quote(self, statement: Statement) -> str:
        return self.body.quote(statement)
