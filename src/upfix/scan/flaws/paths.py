"""Checks that the fix's code runs on every path to what it guards, in every arm, and in upstream's order."""

import re
from collections.abc import Iterator
from itertools import islice, product

from upfix.code.control import dominate, leads_to
from upfix.code.flow import (
    always_precedes,
    children,
    is_message,
    is_release,
    reaches_into,
    released,
    split_assignment,
    unreachable,
)
from upfix.code.hunks import Row
from upfix.code.match import likeness
from upfix.code.resolve import declared_in
from upfix.code.statements import Kind, Statement
from upfix.scan.facts import FAIR_CONTEXT, NEARLY_ALL, SURE_CONTEXT
from upfix.scan.flaws.added import Added, Flaw

_NEVER = re.compile(rb"(^(else )?(if|while) (\( )?|(&&|and) )(\( )?(0|false|False)( \))*($| &&| and\b)")
_CALL_REACH = 2
"""Statements after a guard. One may set a flag first; a call that is further on is not what the guard is for."""


def never_runs(added: Added) -> Iterator[Flaw]:
    """Where upstream has it in an arm too, the tree may have settled on the other."""

    def never(statement: Statement) -> bool:
        heads = (head for head in (statement, *statement.ancestors()) if head.kind in (Kind.CONDITION, Kind.LOOP))
        return any(_NEVER.search(b" ".join(head.words)) for head in heads)

    in_dead_arm = any(arm.continues and arm.continues.words == (b"#", b"if", b"1") for arm in added.own.arms)
    if (never(added.own) and not never(added.theirs)) or (in_dead_arm and not added.theirs.arms):
        yield added.flaw("under a condition that never holds", certain=True)
    if added.own in unreachable(added.body) and added.theirs not in unreachable(added.upstream):
        yield added.flaw("{} is never reached", added.own)


def out_of_order(added: Added) -> Iterator[Flaw]:
    """A guard must come before the uses that it guards and after what it tests is set. Other code keeps its side."""
    own = added.own
    # A call may change its arguments. Where the code around has changed too, the tree may need another order.
    may_change_any = b"(" in own.words and not added.is_guard and added.facts.context >= FAIR_CONTEXT

    def interferes(other: Statement) -> bool:
        is_changed = reaches_into(added.variables, added.writes(other)) or (may_change_any and b"(" in other.words)
        return is_changed or reaches_into(added.names(other), added.writes(own))

    for use in added.following if added.is_new else ():
        if use.index < own.index and (added.is_guard or interferes(use)):
            yield added.flaw("after {}, which it must precede", use, certain=added.is_guard)
    for use in added.related(added.facts.hunk.context[0]) if added.is_new else ():
        if use.index > own.index and interferes(use):
            yield added.flaw("before {}, which it must follow", use)


def decorates_in_another_order(added: Added) -> Iterator[Flaw]:
    """A decorator gets the function as those below it have left it, so a check above a route is never called."""
    for row in added.placement.diff.code if added.theirs.is_decorator else ():
        own = added.placement.anywhere(row) if row.new and row.new.is_decorator else None
        if row.new and own and row.new.index < added.theirs.index and own.index > added.own.index:
            yield added.flaw("{} is applied before it", own)


def under_a_further_condition(added: Added) -> Iterator[Flaw]:
    """One that upstream does not have, and that holds nothing but the fix or keeps its exit from leaving."""
    placement, heads = added.placement, added.theirs.governors()
    expected = {placement.anywhere(placement.diff.row_of[head]) for head in heads}
    for head in added.own.governors() if added.is_new else ():
        if head in expected or head is added.facts.part.head or head.words in map(placement.spelled, heads):
            continue
        inside = {found for found in added.body.code if head in found.arms or head in found.ancestors()}
        is_whole = inside.issuperset(filter(None, map(placement.anywhere, added.facts.hunk.rows)))
        only_new = all(row and row.old is None for row in map(placement.row_of.get, inside))
        if only_new and (is_whole or added.is_guard or added.own.kind is Kind.EXIT):
            yield added.flaw("only under {}", head)
        elif head.kind is Kind.FUNCTION and added.own.kind is Kind.EXIT:
            yield added.flaw("its {} only leaves {}", added.own, head, excusable=False)


def passed_by(added: Added) -> Iterator[Flaw]:
    """What upstream reaches only by way of it, the tree must too. So with what a guard keeps from running."""
    for use in added.protected if added.is_new else ():
        if not dominate(added.body, added.copies, use):
            yield added.flaw("{} can be reached without it", use)
    theirs, own = children(added.upstream, added.theirs), children(added.body, added.own) or [added.own]
    for use in added.protected if added.is_guard and theirs else ():
        if leads_to(added.body, own[0], use) and not leads_to(added.upstream, theirs[0], added.following[use]):
            yield added.flaw("{} does not stop {}", added.own, use)


def follows_the_call_it_stops(added: Added) -> Iterator[Flaw]:
    """A guard may test one thing, such as a state or a right, to keep the next call from working on others."""
    rows = (row for row in added.facts.hunk.context[1] if row.new and row.new.parent is added.theirs.parent)
    calls = (row for row in islice(rows, _CALL_REACH) if row.any.kind is Kind.SIMPLE and b"(" in row.any.words)
    row = next(calls, None) if added.is_new and added.is_guard else None
    own = added.placement.anywhere(row) if row else None
    if not (row and own) or own.words != added.placement.spelled(row.any) or is_message(own):
        return
    # In old C, declarations must come first, so one may have been left above the guard.
    part = added.facts.part
    declared = declared_in(part, split_assignment(own.words)[0]) if part.unit.language.preprocessed else []
    declares = any(item.statement is own for item in declared)
    if not declares and all(own.index < guard.index for guard in added.copies):
        yield added.flaw("after {}, which it precedes upstream", own)


def governs_less(added: Added) -> Iterator[Flaw]:
    """What upstream has under one of the fix's conditions must be under it in the tree."""
    placement = added.placement
    for child in children(added.upstream, added.theirs) if added.theirs.kind.is_head else ():
        own = placement.in_order(placement.diff.row_of[child])
        if own and likeness(placement.spelled(child), own.words) >= NEARLY_ALL and added.own not in own.ancestors():
            yield added.flaw("{} is not under {}", own, added.own)


def unchanged_copy(added: Added) -> Iterator[Flaw]:
    """The tree has a statement twice, and the fix changes one."""
    old, new = added.placement.spelled(added.row.old), added.own.words
    others = (found for found in added.body.code if old and found is not added.own)
    own = [found for found in others if added.is_own(found) or added.placement.row_of.get(found) is added.row]
    twins = (other for other in own if in_sibling_arms(added.own, other))
    like_old = (twin for twin in twins if likeness(twin.words, old) > max(likeness(twin.words, new), SURE_CONTEXT))
    for other in (*added.placement.diff.copies(added.row, old, own), *like_old):
        yield added.flaw("{} is still as before it", other, excusable=False)


def half_of_a_pair(added: Added) -> Iterator[Flaw]:
    """A new unlock goes with its new lock, and a reset with the release before it. No exit may come between them."""
    rows, own, subject = added.placement.diff.rows, added.own, added.names(added.theirs)

    def is_partner(row: Row) -> bool:
        if not (row.new and row.new.kind is Kind.SIMPLE and always_precedes(row.new, added.theirs)):
            return False
        if is_release(added.theirs):
            return row.old is None and not is_release(row.new) and added.names(row.new) == subject
        return released(row.new, added.body.language) == added.writes(added.theirs) == subject

    is_candidate = subject and added.is_new and added.theirs.kind is Kind.SIMPLE
    row = next(filter(is_partner, reversed(rows[: added.row.index])), None) if is_candidate else None
    if row is None or (partner := added.placement.anywhere(row)) is None:
        return
    enclosed = rows[row.index + 1 : added.row.index] if row.old is None else []
    for other in filter(None, (added.placement.anywhere(inner) for inner in enclosed if inner.old and inner.new)):
        if added.writes(other) and not partner.index < other.index < own.index:
            yield added.flaw("{} is outside {}", other, partner)
    always_runs = any(head.words == (b"finally",) for head in own.ancestors())
    for other in filter(added.is_own, () if always_runs else added.body.statements[partner.index : own.index]):
        is_done = any(partner.index < again.index and always_precedes(again, other) for again in added.copies)
        if other.words[:1] in ((b"return",), (b"goto",)) and not is_done and not leads_to(added.body, other, own):
            yield added.flaw("{} skips {}", other, own)


def in_sibling_arms(one: Statement, other: Statement) -> bool:
    pairs = product(one.arms, other.arms)
    return any(arm is not twin and _chain_start(arm) is _chain_start(twin) for arm, twin in pairs)


def _chain_start(arm: Statement) -> Statement:
    return _chain_start(arm.continues) if arm.continues else arm
