"""Whether code that resembles what a fix adds does the same.

A backport may spell names, messages and accessors in its own way. It keeps the fix's operators, constants and exits,
and it uses the same variables where the tree has them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from upfix.code.align import changes
from upfix.code.expressions import COMPARISONS, LOGICAL
from upfix.code.flow import is_message
from upfix.code.hunks import Row
from upfix.code.imports import is_import
from upfix.code.lang.base import words
from upfix.code.renames import CONNECTORS, Phrase
from upfix.scan.facts import Facts

_TEST_OPERATORS = COMPARISONS | LOGICAL
_CONTROL = words("if unless while return goto raise throw break continue")
_LOGIC = _TEST_OPERATORS | _CONTROL | words("! not in + - / % << >> | ^ ~ ? += -= |= &= signed unsigned")
_NARROWING = words("&& and if unless ! not ? + - * / % << >>")
_CAST_END = b"*)"
_VALUE = re.compile(rb"\d\w*|true|false|True|False")
_KEY = re.compile(rb"""(["'])\S*\1""")
"""A string with no space, and so no message."""
_CONTRARY_PREFIXES = (b"un", b"try", b"try_")
_SMALL_HUNK = 40
"""A hunk that adds no more tokens must keep all of its logic and its variables. A larger one may lose this share:"""
_ADAPTABLE = 0.25


def departure(facts: Facts) -> str:
    """How the tree's code may do something other than the hunk; empty if it only spells it otherwise."""
    rows = [row for row in facts.hunk.rows if row.new and not is_message(row.new)]
    added = [list(_added(facts, row).values()) for row in rows]
    differences = [difference for row in rows for difference in _differences(facts, row)]
    is_small = sum(map(len, added)) <= _SMALL_HUNK
    vital = [word for tokens in added for word in _vital(facts, tokens, with_names=is_small)]
    lost = Counter(word for lacking, _ in differences for word in lacking)
    extra = [
        word for _, own in differences for word, following in pairwise((*own, b"")) if word + following != _CAST_END
    ]
    # The tree may make several statements of one, and may reword a large hunk.
    own = (found for found in facts.statements if found not in facts.placement.row_of)
    lost -= Counter(word for found in own for word in found.words if facts.part.unit.language.is_name(word))
    if not is_small:
        lost -= Counter(extra)
    if not facts.part.unit.language.grammar:  # nothing tells a name from the rest
        vital = [word for tokens in added for word in tokens]
    lacking = list((lost & Counter(vital)).elements())
    if len(lacking) > (0 if is_small else _ADAPTABLE * len(vital)):
        return f"code like the fix is there, but without its `{lacking[0].decode(errors='replace')}`"
    narrowing = Counter(word for word in extra if word in _NARROWING) - lost
    return f"code like the fix is there, but with `{min(narrowing).decode()}` added" if is_small and narrowing else ""


def changed_operator_or_constant(facts: Facts) -> str:
    """The only difference from the fix. It is suspect for being small: an adapted backport differs in other ways."""
    after = facts.hunk.function.after
    rows = (row for row in facts.hunk.rows if not (after and row.new and is_import(after, row.new)))  # paths may differ
    pairs = [(b" ".join(lacking), b" ".join(extra)) for row in rows for lacking, extra in _differences(facts, row)]
    if any(map(any, pairs)) and all(_is_slip(facts, *pair) for pair in pairs):
        theirs_shown, own_shown = (f"`{text.decode()}`" if text else "nothing" for text in pairs[0])
        return f"the fix is there, but with {own_shown} where upstream has {theirs_shown}"
    return ""


def _is_slip(facts: Facts, theirs: bytes, own: bytes) -> bool:
    """A backport may call a function of the project by an older name. A library's methods and keys stay the same."""
    if {theirs, own} <= _TEST_OPERATORS | {b"="} or {theirs, own} in ({b"", b"!"}, {b"", b"not"}):
        return True
    if _KEY.fullmatch(theirs) and _KEY.fullmatch(own):
        return theirs[1:-1] != own[1:-1]
    code = b" ".join(word for new in facts.hunk.new for word in new.words)
    is_new_method = b". %s (" % theirs in code and not facts.hunk.function.units[0].has(theirs)
    is_near_miss = any(own.replace(affix, b"", 1) == theirs != own for affix in _CONTRARY_PREFIXES)
    return (theirs + b"0" + own).isdigit() or is_new_method or is_near_miss


def _added(facts: Facts, row: Row) -> dict[int, bytes]:
    """The tokens that a row adds, by their place in its statement."""
    old, new = facts.placement.spelled(row.old), facts.placement.spelled(row.new)
    return {at: new[at] for change in changes(old, new) for at in range(change.b_start, change.b_end)}


def _differences(facts: Facts, row: Row) -> Iterator[tuple[list[bytes], Phrase]]:
    """Where the tree departs from the tokens that a row adds: those that it lacks there, and those that it has."""
    new, found = facts.placement.spelled(row.new), facts.placement.anywhere(row)
    own = found.words if found else ()
    if new == own or not (added := _added(facts, row)):
        return
    is_operand = len(added) <= 2
    for change in changes(new, own):
        lacking = [added[at] for at in range(change.a_start, change.a_end) if at in added]
        neighbours = (change.a_start - 1 in added, change.a_end in added)
        if lacking or all(neighbours) or (any(neighbours) and (is_operand or not row.old)):
            yield lacking, own[change.b_start : change.b_end]


def _vital(facts: Facts, added: list[bytes], *, with_names: bool) -> Iterator[bytes]:
    """An object is not missed where its member has another name here, as a macro for `parser->m_depth` gives it."""
    available, language = facts.part.body.vocabulary, facts.part.unit.language
    for word, member in zip(added, _members(added), strict=True):
        is_variable = language.is_name(word) and word != language.own_object and available.issuperset((word, *member))
        if word in _LOGIC or (with_names and is_variable) or _VALUE.fullmatch(word):
            yield word


def _members(code: list[bytes]) -> Iterator[Phrase]:
    for at in range(len(code)):
        yield tuple(code[at + 2 : at + 3]) if CONNECTORS.intersection(code[at + 1 : at + 2]) else ()
