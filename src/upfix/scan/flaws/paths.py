"""Checks that the fix's code runs on every path to what it guards, in every arm, and in upstream's order."""

import re
from collections.abc import Iterator
from itertools import product

from upfix.code.flow import (
    always_precedes,
    children,
    is_guard,
    is_only_way_to,
    is_release,
    reaches_into,
    released,
    unreachable,
    variables,
    written,
)
from upfix.code.hunks import Row
from upfix.code.match import likeness
from upfix.code.statements import Kind, Statement
from upfix.scan.facts import FAIR_CONTEXT, NEARLY_ALL, SURE_CONTEXT
from upfix.scan.flaws.added import Added, Flaw

_NEVER = re.compile(rb"(^(else )?(if|while) (\( )?|(&&|and) )(\( )?(0|false|False)( \))*($| &&| and\b)")


def never_runs(added: Added) -> Iterator[Flaw]:
    def never(statement: Statement) -> bool:
        arms = (arm for arm in statement.arms if arm.continues and arm.continues.words == (b"#", b"if", b"1"))
        heads = (head for head in (statement, *statement.ancestors()) if head.kind in (Kind.CONDITION, Kind.LOOP))
        return any(arms) or any(_NEVER.search(b" ".join(head.words)) for head in heads)

    if never(added.own) and not never(added.theirs):
        yield Flaw("the fix is there, but under a condition that never holds", certain=True)


def after_an_exit(added: Added) -> Iterator[Flaw]:
    if added.own in unreachable(added.body) and added.theirs not in unreachable(added.placement.diff.after):
        yield Flaw(f"the fix is there, but {added.quote(added.own)} is never reached")


def out_of_order(added: Added) -> Iterator[Flaw]:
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


def not_on_every_path(added: Added) -> Iterator[Flaw]:
    """A condition, arm or function literal that upstream does not have around the fix must hold the uses too."""
    expected = {added.placement.anywhere(added.placement.diff.row_of[head]) for head in _deciders(added.theirs)}
    spellings = {added.placement.spelled(head) for head in _deciders(added.theirs)}
    for head in _deciders(added.own) if added.row.old is None else ():
        if head in expected or head.words in spellings:
            continue
        cause = head if added.is_own(head) else None
        inside = [found for found in added.body.code if head in found.arms or head in found.ancestors()]
        rows = (added.placement.row_of.get(found) for found in inside)
        whole = filter(None, map(added.placement.anywhere, added.facts.hunk.rows))
        holds_only_fix = all(row and row.old is None for row in rows) and (
            added.is_guard or added.own.kind is Kind.EXIT or set(inside).issuperset(whole)
        )
        if holds_only_fix or any(use not in inside for use in added.protected[:1]):
            yield Flaw(f"the fix is there, but only under {added.quote(head)}", cause=cause)
        elif head.kind is Kind.FUNCTION and added.own.kind is Kind.EXIT:
            yield Flaw(f"the fix is there, but its {added.quote(added.own)} only leaves {added.quote(head)}")


def _deciders(statement: Statement) -> list[Statement]:
    """Its governors and, for one that throws, each `try` that may catch that."""
    throws = statement.words[:1] in ((b"throw",), (b"raise",))
    return [*statement.governors(), *(head for head in statement.ancestors() if throws and head.words == (b"try",))]


def passed_by(added: Added) -> Iterator[Flaw]:
    """A use can be reached by another `case`, or by an earlier branch of the `if` that the guard continues."""
    own, after = added.own, added.placement.diff.after
    for use in added.protected[:1] if added.is_guard and added.row.old is None else ():
        theirs = added.placement.row_of.get(use)
        is_only_way_upstream = theirs and theirs.new and is_only_way_to(after, added.theirs, theirs.new)
        if is_only_way_upstream and always_precedes(own, use) and not is_only_way_to(added.body, own, use):
            yield Flaw(f"the fix is there, but in another case than {added.quote(use)}")
        is_after_chain = use.index > added.body.last_of(own).index
        if own.continues and not added.theirs.continues and is_after_chain and not is_guard(added.body, own.continues):
            yield Flaw(f"the fix is there, but not after {added.quote(own.continues)}", cause=own.continues)


def unguarded_copy(added: Added) -> Iterator[Flaw]:
    """The tree has a use twice, as in two arms, and the fix covers one."""
    for use in added.protected[:1] if added.row.old is None else ():
        for other in filter(added.is_own, added.body.code):
            same_variables = variables(other.words, added.body.language) >= variables(use.words, added.body.language)
            if not same_variables or likeness(other.words, use.words) < SURE_CONTEXT:
                continue
            # Code that only resembles the use may prepare it.
            prepares = other.words != use.words and is_only_way_to(added.body, other, use)
            is_alternative = not (prepares or is_only_way_to(added.body, added.own, other))
            if not added.is_guard:  # other code may well be needed on one path alone
                is_alternative = _in_sibling_arms(use, other)
            if is_alternative and not any(is_only_way_to(added.body, again, other) for again in added.repeats):
                yield Flaw(f"the fix is there, but does not cover {added.quote(other)}")


def unchanged_copy(added: Added) -> Iterator[Flaw]:
    """The tree has a statement twice, and the fix changes one."""
    old, new = added.placement.spelled(added.row.old), added.own.words
    if not old:
        return
    others = (found for found in added.body.code if found is not added.own)
    own = [found for found in others if added.is_own(found) or added.placement.row_of.get(found) is added.row]
    twins = (other for other in own if _in_sibling_arms(added.own, other))
    like_old = (twin for twin in twins if likeness(twin.words, old) > max(likeness(twin.words, new), SURE_CONTEXT))
    for other in (*added.placement.diff.copies(added.row, old, own), *like_old):
        yield Flaw(f"the fix is there, but {added.quote(other)} is still as before it")


def _in_sibling_arms(one: Statement, other: Statement) -> bool:
    pairs = product(one.arms, other.arms)
    return any(arm is not twin and _chain_start(arm) is _chain_start(twin) for arm, twin in pairs)


def _chain_start(arm: Statement) -> Statement:
    return _chain_start(arm.continues) if arm.continues else arm


def governs_less(added: Added) -> Iterator[Flaw]:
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


def undone_before_use(added: Added) -> Iterator[Flaw]:
    """Between a guard and the use, the tree's own code sets what was tested, or has a label that a jump may take."""
    for use in added.protected[:1] if added.is_guard else ():
        for other in added.own_between(added.body.last_of(added.own), use):
            if reaches_into(added.variables, added.writes(other)):
                yield Flaw(f"the fix is there, but {added.quote(other)} then changes what it tested", cause=other)
            elif other.kind is Kind.LABEL and other.parent in set(use.ancestors()):
                yield Flaw(f"the fix is there, but a jump to {added.quote(other)} passes it by", cause=other)


def half_of_a_pair(added: Added) -> Iterator[Flaw]:
    """A new unlock goes with its new lock, and a reset with the release before it. No exit may come between them."""
    diff, language = added.placement.diff, added.body.language
    subject = variables(added.theirs.words, language)

    def is_partner(row: Row) -> bool:
        if not (row.new and row.new.kind is Kind.SIMPLE and always_precedes(row.new, added.theirs)):
            return False
        if is_release(added.theirs):
            return row.old is None and not is_release(row.new) and variables(row.new.words, language) == subject
        return released(row.new, language) == written(added.theirs.words, language) == subject

    is_candidate = subject and added.row.old is None and added.theirs.kind is Kind.SIMPLE
    row = next(filter(is_partner, reversed(diff.rows[: added.row.index])), None) if is_candidate else None
    if row is None or (partner := added.placement.anywhere(row)) is None:
        return
    enclosed = diff.rows[row.index + 1 : added.row.index] if row.old is None else []
    for other in filter(None, (added.placement.anywhere(inner) for inner in enclosed if inner.old and inner.new)):
        if added.writes(other) and not partner.index < other.index < added.own.index:
            yield Flaw(f"the fix is there, but {added.quote(other)} is outside {added.quote(partner)}")
    for other in added.own_between(partner, added.own):
        is_done = any(partner.index < again.index and always_precedes(again, other) for again in added.repeats)
        if other.words[:1] in ((b"return",), (b"goto",)) and not is_done and not _lands_before(other, added):
            yield Flaw(f"the fix is there, but {added.quote(other)} skips {added.quote(added.own)}", cause=other)


def _lands_before(leaving: Statement, added: Added) -> bool:
    labels = (found for found in added.body.statements[: added.own.index] if found.kind is Kind.LABEL)
    in_finally = any(head.words == (b"finally",) for head in added.own.ancestors())
    return in_finally or any(label.words[:1] == leaving.words[1:] for label in labels)
