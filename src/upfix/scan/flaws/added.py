"""A statement that a fix adds, as the checks of it see it."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from upfix.code.control import dominate, ways_to
from upfix.code.flow import children, is_guard, is_message, is_release, reaches_into, variables, written
from upfix.code.hunks import Row
from upfix.code.renames import Phrase
from upfix.code.statements import Kind, Statement
from upfix.scan.facts import Facts

_USES_CHECKED = 3
"""The related statements on each side of a hunk whose order and conditions are compared with upstream's."""


class Flaw(NamedTuple):
    reason: str
    certain: bool
    """The fix cannot work, as opposed to may not."""
    cause: Statement | None
    """A statement that upstream's function does not have. If another of upstream's versions does, it is no flaw."""


class Added:
    """One statement that a hunk adds or changes, as upstream has it and as the tree does."""

    def __init__(self, facts: Facts, row: Row, theirs: Statement, own: Statement) -> None:
        self.facts, self.row, self.theirs, self.own = facts, row, theirs, own
        self.placement, self.body, self.upstream = facts.placement, facts.part.body, facts.placement.diff.after
        self.is_guard = is_guard(self.upstream, theirs)
        self.is_new = row.old is None
        self.variables = self.names(own)

    def related(self, rows: Iterable[Row]) -> dict[Statement, Statement]:
        """For the nearest of some rows that use one of its variables: the tree's statement, and upstream's."""
        found = ((own, row.new) for row in rows if row.new and (own := self.placement.anywhere(row)))
        uses = (pair for pair in found if not is_message(pair[0]) and reaches_into(self.names(pair[0]), self.variables))
        return dict(islice(uses, _USES_CHECKED))

    @cached_property
    def following(self) -> dict[Statement, Statement]:
        return self.related(islice(self.placement.diff.rows, self.facts.hunk.rows[-1].index + 1, None))

    @cached_property
    def protected(self) -> list[Statement]:
        """The uses that upstream reaches only by way of it."""
        return [own for own, theirs in self.following.items() if dominate(self.upstream, [self.theirs], theirs)]

    @cached_property
    def subject(self) -> frozenset[Phrase]:
        """The variables that it tests, hands to a call or mends."""
        own = self.own
        if self.is_guard or (self.is_new and own.kind is Kind.SIMPLE and not (self.writes(own) or is_release(own))):
            return self.variables
        mended = children(self.body, own) if own.kind is Kind.CONDITION else [own]
        return self.variables & {path for statement in mended for path in self.writes(statement)}

    @property
    def verb(self) -> str:
        return "tested" if self.is_guard else "set"

    @cached_property
    def before_use(self) -> list[Statement]:
        """What may run between it and the first use of its subject, in order, and last that use."""
        if not (self.subject and self.protected):
            return []
        use, end = self.protected[0], self.body.last_of(self.own).index
        between = (way for way in ways_to(self.body, use, self.own, self.copies) if way.index > end)
        return sorted([*between, use], key=lambda statement: statement.index)

    @cached_property
    def copies(self) -> list[Statement]:
        """The tree's statement and any that are the same, as in each arm of an `#if`."""
        return [other for other in self.body.code if other.words == self.own.words]

    def is_own(self, statement: Statement) -> bool:
        return statement not in self.placement.row_of and statement not in self.placement.moved.values()

    def is_added(self, statement: Statement) -> bool:
        return self.placement.row_of.get(statement) in self.facts.hunk.rows

    def upstream_words(self, statement: Statement) -> Phrase:
        """Of upstream's form of one of the tree's statements; none for the tree's own."""
        row = self.placement.row_of.get(statement)
        return self.placement.spelled(row.new or row.old) if row else () if self.is_own(statement) else statement.words

    def names(self, statement: Statement) -> frozenset[Phrase]:
        return variables(statement.words, self.body.language)

    def writes(self, statement: Statement) -> frozenset[Phrase]:
        return written(statement.words, self.body.language)

    def flaw(self, text: str, *quoted: Statement, certain: bool = False, excusable: bool = True) -> Flaw:
        """`text` has a `{}` for each quoted statement. One that is the tree's own is the cause."""
        reason = "the fix is there, but " + text.format(*map(self.body.quote, quoted))
        return Flaw(reason, certain, next(filter(self.is_own, quoted), None) if excusable else None)
