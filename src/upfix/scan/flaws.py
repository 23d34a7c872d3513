"""Ways in which the code that a fix adds can be in a function and still not do its job.

A fix is there only if its statements govern what they govern upstream, on every path and in every `#if` arm.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

from upfix.code.align import changes
from upfix.code.brackets import arguments_at, depths, split_at_commas
from upfix.code.expressions import LOGICAL, binds_only_part, expressions_around
from upfix.code.flow import (
    always_precedes,
    children,
    is_guard,
    is_message,
    is_only_way_to,
    is_release,
    reaches_into,
    released,
    split_assignment,
    unreachable,
    variables,
    written,
)
from upfix.code.hunks import Row
from upfix.code.match import likeness
from upfix.code.renames import CONNECTORS, Phrase
from upfix.code.statements import Kind, Statement
from upfix.scan.facts import FAIR_CONTEXT, NEARLY_ALL, SURE_CONTEXT, Facts

_NEVER = re.compile(rb"(^(else )?(if|while) (\( )?|(&&|and) )(\( )?(0|false|False)( \))*($| &&| and\b)")
_NULL_TEST = re.compile(
    rb"(?:\(|if|\|\||or) (?:(?:!|not) (\w+)(?= \)| \|\|| or|$)|(\w+) (?:===?|is) (?i:null|nil|none))"
)
_UNSIGNED = frozenset((b"unsigned", b"size_t", b"uint32_t", b"uint64_t"))
_TESTS_BEFORE = (b"!", b"if", b"not", b"typeof")
_TESTS_AFTER = (b"?", b"&&", b"and", b"is", b"==", b"===", b"!=", b"!==")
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

    def own_between(self, first: Statement, last: Statement) -> list[Statement]:
        between = self.body.statements[first.index + 1 : last.index]
        return [found for found in between if not found.is_brace and self.is_own(found)]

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


def _after_an_exit(added: _Added) -> Iterator[Flaw]:
    if added.own in unreachable(added.body) and added.theirs not in unreachable(added.placement.diff.after):
        yield Flaw(f"the fix is there, but {added.quote(added.own)} is never reached")


def _binds_less(added: _Added) -> Iterator[Flaw]:
    """An `&&` that the fix adds must bind all of the tree's condition, as it does not in `a || b && bound`."""
    old, new, own = added.placement.spelled(added.row.old), added.placement.spelled(added.theirs), added.own.words
    for change in changes(old, new) if old and new != own else ():
        piece = new[change.b_start : change.b_end]
        start = next((at for at in range(len(own)) if own[at : at + len(piece)] == piece), None)
        is_cast = piece[:1] + piece[-1:] == (b"(", b")") and not added.body.language.is_name(new[change.b_start - 1])
        if start is not None and is_cast and own[start + len(piece) :][:1] == (b"(",) != new[change.b_end :][:1]:
            yield Flaw(f"the fix is there, but {added.quote(added.own)} casts only the result", cause=added.own)
        if start is None or LOGICAL.isdisjoint(piece):
            continue
        theirs, ours = expressions_around(piece, new, (change.b_start, change.b_end), own, (start, start + len(piece)))
        if binds_only_part(piece, new[theirs], own[ours]):
            yield Flaw(f"the fix is there, but binds only a part of {added.quote(added.own)}", cause=added.own)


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


def _passed_by(added: _Added) -> Iterator[Flaw]:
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


def _unguarded_copy(added: _Added) -> Iterator[Flaw]:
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


def _unchanged_copy(added: _Added) -> Iterator[Flaw]:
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
        for other in added.own_between(added.body.last_of(added.own), use):
            if reaches_into(added.variables, added.writes(other)):
                yield Flaw(f"the fix is there, but {added.quote(other)} then changes what it tested", cause=other)
            elif other.kind is Kind.LABEL and other.parent in set(use.ancestors()):
                yield Flaw(f"the fix is there, but a jump to {added.quote(other)} passes it by", cause=other)


def _overwritten_before_use(added: _Added) -> Iterator[Flaw]:
    """The fix sets, checks or clamps a variable, and the tree's own code then gives it another value."""
    language, own = added.body.language, added.own
    if own.kind is Kind.CONDITION:
        cleaned = {path for child in children(added.body, own) for path in added.writes(child)} & added.variables
    elif own_value := split_assignment(own.words)[1]:
        cleaned = set(added.writes(own) if variables(own_value, language) else ())
    else:
        cleaned = set(added.variables if added.row.old is None and not is_release(own) else ())
    for use in added.protected[:1] if cleaned else ():
        for other in added.own_between(added.body.last_of(own), use):
            value = split_assignment(other.words)[1]
            is_replaced = value[:1] == (b"=",) and (cleaned & added.writes(other)) - variables(value, language)
            if is_replaced and always_precedes(other, use):
                yield Flaw(f"the fix is there, but {added.quote(other)} then overwrites what it set", cause=other)


def _used_before_null_test(added: _Added) -> Iterator[Flaw]:
    """The tree already follows a pointer that the fix then tests."""
    tests = _NULL_TEST.findall(b" ".join(added.own.words)) if added.is_guard and added.row.old is None else []
    for name in map(b"".join, tests):
        for other in reversed(added.body.code[: added.body.code.index(added.own)]):
            row = added.placement.row_of.get(other)
            is_own_use = _follows(other.words, name) and not (row and _follows(added.placement.spelled(row.any), name))
            is_step = split_assignment(other.words)[0] == name and len(split_at_commas(other.words)) == 1
            if is_own_use and not is_step and other.kind is Kind.SIMPLE and always_precedes(other, added.own):
                yield Flaw(f"the fix is there, but after {added.quote(other)}, which it must precede", cause=other)
            if (name,) in added.writes(other):
                break


def _follows(code: Phrase, pointer: bytes) -> bool:
    return any(word == pointer and after in CONNECTORS for word, after in pairwise(code))


def _raw_value_gets_past(added: _Added) -> Iterator[Flaw]:
    """The fix puts a call around a value, and the tree's statement also has the value bare."""
    old, new = added.placement.spelled(added.row.old), added.placement.spelled(added.theirs)
    calls = {word for word, after in pairwise(new) if after == b"(" and word not in old} if old else set()
    for call in sorted(calls.intersection(added.own.words)) if added.own.kind is not Kind.CONDITION else ():
        wrapped = {argument[0] for argument in arguments_at(new, new.index(call)) or () if len(argument) == 1}
        if wrapped.intersection(old) & (_bare_values(added.own.words, call) - _bare_values(new, call)):
            yield Flaw(f"the fix is there, but {added.quote(added.own)} also has the raw value", cause=added.own)


def _bare_values(code: Phrase, call: bytes) -> set[bytes]:
    """The words outside the arguments of a call, unless they are only tested."""
    at = code.index(call)
    end = next((end for end, (_, depth) in enumerate(depths(code[at + 2 :]), at + 2) if depth < 0), len(code))
    rest = (b"", *code[:at], *code[end:], b"")
    triples = zip(rest, rest[1:], rest[2:], strict=False)
    return {word for before, word, after in triples if before not in _TESTS_BEFORE and after not in _TESTS_AFTER}


def _result_unused(added: _Added) -> Iterator[Flaw]:
    """Upstream reads the variable that the fix sets, and the tree's version of that statement does not."""
    target = split_assignment(added.own.words)[0]
    if target and added.body.texts.count(target) == 1 and (target,) in added.writes(added.own):
        readers = (row for row in added.facts.hunk.context[1] if target in added.placement.spelled(row.new))
        if any(map(added.placement.anywhere, readers)):
            yield Flaw(f"the fix is there, but nothing uses the result of {added.quote(added.own)}")


def _half_of_a_pair(added: _Added) -> Iterator[Flaw]:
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


def _lands_before(leaving: Statement, added: _Added) -> bool:
    labels = (found for found in added.body.statements[: added.own.index] if found.kind is Kind.LABEL)
    in_finally = any(head.words == (b"finally",) for head in added.own.ancestors())
    return in_finally or any(label.words[:1] == leaving.words[1:] for label in labels)


def _sign_test_defeated(added: _Added) -> Iterator[Flaw]:
    """The fix makes a variable unsigned, and the tree tests its sign."""
    if added.row.old and _UNSIGNED.isdisjoint(added.row.old.words) and _UNSIGNED.intersection(added.own.words[:2]):
        name = split_assignment(added.own.words)[0] or added.own.words[-1]
        for other in filter(added.is_own, added.body.code[added.body.code.index(added.own) :]):
            if any(b" %s %s 0 " % (name, sign) in b" ".join(other.words) for sign in (b"<", b">=")):
                yield Flaw(f"the fix is there, but {added.quote(other)} needs a signed variable", cause=other)


def _bound_of_another_size(added: _Added) -> Iterator[Flaw]:
    """The fix repeats a number of upstream's function, such as a buffer's size, where the tree's is smaller."""
    numbers = {word for word in added.own.words if word.isdigit() and len(word) > 1}
    for row in added.facts.hunk.context[0] if numbers else ():
        own = added.placement.in_order(row)
        for theirs, ours in zip(row.any.words, own.words, strict=False) if own else ():
            if own and theirs in numbers and ours.isdigit() and (len(ours), ours) < (len(theirs), theirs):
                yield Flaw(f"the fix is there, but its {theirs.decode()} is too large for {added.quote(own)}")


CHECKS = (
    _never_runs,
    _after_an_exit,
    _binds_less,
    _out_of_order,
    _not_on_every_path,
    _passed_by,
    _unguarded_copy,
    _unchanged_copy,
    _governs_less,
    _undone_before_use,
    _overwritten_before_use,
    _used_before_null_test,
    _raw_value_gets_past,
    _result_unused,
    _half_of_a_pair,
    _sign_test_defeated,
    _bound_of_another_size,
)
