"""Checks that the value which the fix tests or cleans is the one that the tree goes on to use."""

import re
from collections.abc import Iterator
from itertools import pairwise

from upfix.code.align import changes
from upfix.code.brackets import arguments_at, depths, split_at_commas
from upfix.code.expressions import LOGICAL, binds_only_part, expressions_around
from upfix.code.flow import (
    always_precedes,
    children,
    is_release,
    split_assignment,
    variables,
)
from upfix.code.renames import CONNECTORS, Phrase
from upfix.code.statements import Kind
from upfix.scan.flaws.added import Added, Flaw

_NULL_TEST = re.compile(
    rb"(?:\(|if|\|\||or) (?:(?:!|not) (\w+)(?= \)| \|\|| or|$)|(\w+) (?:===?|is) (?i:null|nil|none))"
)
_UNSIGNED = frozenset((b"unsigned", b"size_t", b"uint32_t", b"uint64_t"))
_TESTS_BEFORE = (b"!", b"if", b"not", b"typeof")
_TESTS_AFTER = (b"?", b"&&", b"and", b"is", b"==", b"===", b"!=", b"!==")


def binds_less(added: Added) -> Iterator[Flaw]:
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


def overwritten_before_use(added: Added) -> Iterator[Flaw]:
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


def used_before_null_test(added: Added) -> Iterator[Flaw]:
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


def raw_value_gets_past(added: Added) -> Iterator[Flaw]:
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


def result_unused(added: Added) -> Iterator[Flaw]:
    """Upstream reads the variable that the fix sets, and the tree's version of that statement does not."""
    target = split_assignment(added.own.words)[0]
    if target and added.body.texts.count(target) == 1 and (target,) in added.writes(added.own):
        readers = (row for row in added.facts.hunk.context[1] if target in added.placement.spelled(row.new))
        if any(map(added.placement.anywhere, readers)):
            yield Flaw(f"the fix is there, but nothing uses the result of {added.quote(added.own)}")


def sign_test_defeated(added: Added) -> Iterator[Flaw]:
    """The fix makes a variable unsigned, and the tree tests its sign."""
    if added.row.old and _UNSIGNED.isdisjoint(added.row.old.words) and _UNSIGNED.intersection(added.own.words[:2]):
        name = split_assignment(added.own.words)[0] or added.own.words[-1]
        for other in filter(added.is_own, added.body.code[added.body.code.index(added.own) :]):
            if any(b" %s %s 0 " % (name, sign) in b" ".join(other.words) for sign in (b"<", b">=")):
                yield Flaw(f"the fix is there, but {added.quote(other)} needs a signed variable", cause=other)


def bound_of_another_size(added: Added) -> Iterator[Flaw]:
    """The fix repeats a number of upstream's function, such as a buffer's size, where the tree's is smaller."""
    numbers = {word for word in added.own.words if word.isdigit() and len(word) > 1}
    for row in added.facts.hunk.context[0] if numbers else ():
        own = added.placement.in_order(row)
        for theirs, ours in zip(row.any.words, own.words, strict=False) if own else ():
            if own and theirs in numbers and ours.isdigit() and (len(ours), ours) < (len(theirs), theirs):
                yield Flaw(f"the fix is there, but its {theirs.decode()} is too large for {added.quote(own)}")
