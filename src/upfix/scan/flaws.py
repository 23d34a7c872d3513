"""Ways in which the code that a fix adds can be in a function and still not do its job.

A fix is there only if its statements govern what they govern upstream, on every path and in every `#if` arm.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from upfix.code.flow import always_precedes, children, is_guard, is_message, reaches_into, variables, written
from upfix.code.hunks import Row
from upfix.code.match import likeness
from upfix.code.renames import Phrase
from upfix.code.statements import Kind, Statement
from upfix.scan.facts import FAIR_CONTEXT, NEARLY_ALL, SURE_CONTEXT, Facts

_NEVER = re.compile(rb"(^(else )?(if|while) (\( )?|(&&|and) )(\( )?(0|false|False)( \))*($| &&| and\b)")
_USES_CHECKED = 3
"""The related statements on each side of a hunk whose order and conditions are compared with upstream's."""


class Flaw(NamedTuple):
    reason: str
    certain: bool = False
    """The fix cannot work, as opposed to may not."""
    cause: Statement | None = None
    """A statement that upstream's function does not have. If another of upstream's versions does, it is no flaw."""


class _Added:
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

    def writes(self, statement: Statement) -> frozenset[Phrase]:
        return written(statement.words, self.body.language)

    def quote(self, statement: Statement) -> str:
        return self.body.quote(statement)


def find_flaws(facts: Facts) -> Iterator[Flaw]:
    """Of the statements that the tree has much as upstream does. What a rewritten one should govern is not known."""
    language = facts.part.unit.language
    all_runs = bool(facts.part.name) or language.blocks == "lines" or not language.grammar
    for row in facts.hunk.rows:
        own, (there, size) = facts.placement.anywhere(row), facts.gain(row)
        if row.new and own and there >= SURE_CONTEXT * size and row.new.kind is not Kind.DIRECTIVE:
            added = _Added(facts, row, row.new, own)
            runs = all_runs or any(head.kind is Kind.FUNCTION for head in own.ancestors())
            for check in CHECKS if runs else (_never_runs,):  # declarations have no order or paths
                yield from check(added)


def _never_runs(added: _Added) -> Iterator[Flaw]:
    def never(statement: Statement) -> bool:
        arms = (arm for arm in statement.arms if arm.continues and arm.continues.words == (b"#", b"if", b"1"))
        heads = (head for head in (statement, *statement.ancestors()) if head.kind in (Kind.CONDITION, Kind.LOOP))
        return any(arms) or any(_NEVER.search(b" ".join(head.words)) for head in heads)

    if never(added.own) and not never(added.theirs):
        yield Flaw("the fix is there, but under a condition that never holds", certain=True)


def _out_of_order(added: _Added) -> Iterator[Flaw]:
    """A guard must come before the uses that it guards and after what it tests is set. Other code keeps its side."""
    own, (preceding, following) = added.own, added.facts.hunk.context

    def interferes(other: Statement) -> bool:
        theirs = variables(other.words, added.body.language)
        # A call may change its arguments. Where the code around has changed too, the tree may need another order.
        both_call = (
            b"(" in own.words and b"(" in other.words and not added.is_guard and added.facts.context >= FAIR_CONTEXT
        )
        return (
            both_call or reaches_into(added.variables, added.writes(other)) or reaches_into(theirs, added.writes(own))
        )

    for use in added.related(following) if added.row.old is None else ():
        if use.index < own.index and (added.is_guard or interferes(use)):
            yield Flaw(f"the fix is there, but after {added.quote(use)}, which it must precede", added.is_guard)
    for use in added.related(preceding) if added.row.old is None else ():
        if use.index > own.index and interferes(use):
            yield Flaw(f"the fix is there, but before {added.quote(use)}, which it must follow")


def _not_on_every_path(added: _Added) -> Iterator[Flaw]:
    """A condition, arm or function literal that upstream does not have around the fix must hold the uses too."""
    expected = {added.placement.anywhere(added.placement.diff.row_of[head]) for head in added.theirs.governors()}
    spellings = {added.placement.spelled(head) for head in added.theirs.governors()}
    for head in added.own.governors() if added.row.old is None else ():
        if head in expected or head.words in spellings:
            continue
        cause = head if added.is_own(head) else None
        inside = [found for found in added.body.code if head in found.governors()]
        rows = (added.placement.row_of.get(found) for found in inside)
        whole = filter(None, map(added.placement.anywhere, added.facts.hunk.rows))
        holds_only_fix = all(row and row.old is None for row in rows) and (
            added.is_guard or set(inside).issuperset(whole)
        )
        if holds_only_fix or any(use not in inside for use in added.protected[:1]):
            yield Flaw(f"the fix is there, but only under {added.quote(head)}", cause=cause)
        elif head.kind is Kind.FUNCTION and added.own.kind is Kind.EXIT:
            yield Flaw(f"the fix is there, but its {added.quote(added.own)} only leaves {added.quote(head)}")


def _unguarded_copy(added: _Added) -> Iterator[Flaw]:
    """The tree has a use twice, as in two arms, and the fix covers one."""
    for use in added.protected[:1] if added.row.old is None else ():
        for other in filter(added.is_own, added.body.code):
            is_alternative = not always_precedes(other, use) and not always_precedes(added.own, other)
            if not added.is_guard:  # other code may well be needed on one path alone
                is_alternative = any(
                    _chain_start(arm) is _chain_start(twin)
                    for arm in use.arms
                    for twin in other.arms
                    if arm is not twin
                )
            same_variables = variables(other.words, added.body.language) >= variables(use.words, added.body.language)
            is_copy = same_variables and likeness(other.words, use.words) >= SURE_CONTEXT
            if is_alternative and is_copy and not any(always_precedes(again, other) for again in added.repeats):
                yield Flaw(f"the fix is there, but does not cover {added.quote(other)}")


def _chain_start(arm: Statement) -> Statement:
    return _chain_start(arm.continues) if arm.continues else arm


def _governs_less(added: _Added) -> Iterator[Flaw]:
    """What upstream has under one of the fix's conditions must be under it in the tree, and an exit under no other."""
    placement, diff = added.placement, added.placement.diff
    for child in children(diff.after, added.theirs) if added.theirs.kind.is_head else ():
        own = placement.in_order(diff.row_of[child])
        if own is None or likeness(placement.spelled(child), own.words) < NEARLY_ALL:
            continue
        if added.own not in own.ancestors():
            yield Flaw(f"the fix is there, but {added.quote(own)} is not under {added.quote(added.own)}")
        elif own.kind is Kind.EXIT and added.row.old and not child.arms:
            for head in set(own.governors()).difference(added.own.governors(), [added.own]):
                yield Flaw(f"the fix is there, but its {added.quote(own)} needs a further condition", cause=head)


def _undone_before_use(added: _Added) -> Iterator[Flaw]:
    """Between a guard and the use, the tree's own code sets what was tested, or has a label that a jump may take."""
    for use in added.protected[:1] if added.is_guard else ():
        for other in added.body.statements[added.body.last_of(added.own).index + 1 : use.index]:
            if not other.is_brace and added.is_own(other) and reaches_into(added.variables, added.writes(other)):
                yield Flaw(f"the fix is there, but {added.quote(other)} then changes what it tested", cause=other)
            elif other.kind is Kind.LABEL and added.is_own(other) and other.parent in set(use.ancestors()):
                yield Flaw(f"the fix is there, but a jump to {added.quote(other)} passes it by", cause=other)


CHECKS = (_never_runs, _out_of_order, _not_on_every_path, _unguarded_copy, _governs_less, _undone_before_use)
