"""Checks of the other functions in the file, where the tree's own edits can defeat a fix that is there word for word.

An edit is the tree's own where it departs from upstream at the fix and from the version that the file came from, and
is not one that upstream made later.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from upfix.code.calls import Definition, calls_in, definitions, reached
from upfix.code.flow import is_message, reaches_into, written
from upfix.code.lang.base import words
from upfix.code.match import match_bodies
from upfix.code.renames import renamed
from upfix.code.statements import Kind, Statement
from upfix.code.terms import CALL, ZEROS, read_term
from upfix.scan.flaws.added import Added, Flaw
from upfix.scan.lineage import HunkLineage

_LARGEST_HELPER = 20
"""Statements. A larger function has a job of its own, and forks edit it for reasons that are nothing to the fix."""
_NEVER_RETURN = words("abort exit _exit die longjmp panic raise throw")
_FALSE = ZEROS | words("False FALSE None")


def helper_weakened(added: Added, lineage: HunkLineage) -> Iterator[Flaw]:
    """The fix relies on a function or a macro that no longer decides as upstream's does."""
    before, after = added.facts.hunk.function.units
    brought = added.facts.added_words(added.row)
    for call in () if is_message(added.own) else calls_in(added.facts.part, added.own.words):
        helper, name = call.callee, call.callee.name
        theirs = [found for found in definitions(after, name) if len(found.code) <= _LARGEST_HELPER]
        if name not in brought or not theirs or any(found.body is helper.body for found in theirs):
            continue
        if not (_uses_result(added.own) or any(map(_can_stop_its_caller, theirs))):
            continue
        if (base := lineage.started_from) is None or lineage.has_later_code(helper.body):
            continue
        older = definitions(base, name)
        # A helper that the fix brings has hunks of its own, which say whether its statements are there.
        losses = [_lost(found, helper) for found in (*theirs, *older)] if older or definitions(before, name) else []
        exits = [found for found in _own_returns(helper, (*theirs, *older)) if not _refuses(found, added, name)]
        subject = f"the fix is there, but the tree's {name.decode(errors='replace')}"
        if losses and all(losses):
            yield Flaw(f"{subject} lacks {losses[0]}", False, None)
        elif exits:
            yield Flaw(f"{subject} has its own {helper.body.quote(exits[0])}", False, None)


def changed_by_a_callee(added: Added, lineage: HunkLineage) -> Iterator[Flaw]:
    """A call that upstream makes too, on the way to the use, sets the fix's variable only in the tree."""
    part, after = added.facts.part, added.facts.hunk.function.units[1]
    for other in (found for found in added.before_use[:-1] if not added.is_own(found)):
        for callee, statement, code in reached(part, other.words):
            if reaches_into(added.subject, written(code, part.unit.language)) and (base := lineage.started_from):
                theirs = (*definitions(after, callee.name), *definitions(base, callee.name))
                is_own = all(statement not in match_bodies(found.body, callee.body).reverse for found in theirs)
                if theirs and is_own and not lineage.has_later_code(callee.body):
                    yield added.flaw("{} then changes what it " + added.verb, other)


def _uses_result(statement: Statement) -> bool:
    return statement.kind is not Kind.SIMPLE or not words("= :=").isdisjoint(statement.words)


def _can_stop_its_caller(helper: Definition) -> bool:
    leaves = (found for found in helper.code if found.kind is Kind.EXIT and not helper.function)
    return any(leaves) or not _NEVER_RETURN.isdisjoint(helper.body.vocabulary)


def _lost(theirs: Definition, own: Definition) -> str:
    """The first of upstream's tests, exits and results that the tree has taken out or shortened."""
    match = match_bodies(theirs.body, own.body)
    for statement in theirs.code:
        leaves = statement.kind is Kind.EXIT or not _NEVER_RETURN.isdisjoint(statement.words[:1])
        if leaves or statement.kind is Kind.CONDITION or statement is theirs.code[-1]:  # Rust's result has no `return`
            found = match.pairs.get(statement)
            lacking = Counter(renamed(statement.words, match.renames)) - Counter(found.words if found else ())
            if any(b" " not in word for word in lacking):  # a message is the tree's own matter
                return theirs.body.quote(statement)
    return ""


def _own_returns(own: Definition, upstreams: Sequence[Definition]) -> list[Statement]:
    shared = {statement for theirs in upstreams for statement in match_bodies(theirs.body, own.body).reverse}
    returns = (found for found in own.code if found.words[:1] == (b"return",) and found not in shared)
    return [found for found in returns if found is not own.code[-1]]


def _refuses(leaving: Statement, added: Added, name: bytes) -> bool:
    """Does a helper's `return` give a constant for which the fix's guard takes its exit?"""
    value = leaving.words[1:]
    if not (added.is_guard and value and all(word in _FALSE or _is_constant(word) for word in value)):
        return False
    terms = read_term(added.own.words, added.body.language).walk()
    negated = (term.operands[0] for term in terms if term.operator == b"!")
    return (value[0] in _FALSE) == any(term.operator == CALL and name in term.operands[0].text for term in negated)


def _is_constant(word: bytes) -> bool:
    return word.isupper() or word.isdigit() or word in (b"-", b"true", b"True")
