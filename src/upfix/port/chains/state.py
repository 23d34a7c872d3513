"""Which declarations hold state, and which statements may change it."""

from collections.abc import Iterator

from upfix.code.flow import ASSIGNMENTS, is_message, split_assignment
from upfix.code.renames import CONNECTORS
from upfix.code.resolve import Declaration, Declared
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part, Unit

_MUTATORS = frozenset(b"++ -- with del".split())
_BUILDERS = frozenset(b"{ [ (".split())


def holds_state(item: Declaration) -> bool:
    """A constant does too, if it is a table or an object that other code fills."""
    if item.kind is not Declared.CONSTANT:
        return item.kind in (Declared.VARIABLE, Declared.FIELD)
    unit, words = item.part.unit, item.statement.words
    is_object = not unit.language.preprocessed and (words[-1] == b"=" or not _BUILDERS.isdisjoint(words))
    return is_object and any(statement is not item.statement for _, statement in changers(unit, item.name))


def changers(unit: Unit, name: bytes) -> Iterator[tuple[Part, Statement]]:
    """The statements that may change a variable or what it holds."""
    for part, at in unit.occurrences(name):
        if may_change(part, at):
            yield part, part.body.statement_at(at)


def may_change(part: Part, at: int) -> bool:
    """Is the variable at a token assigned to, in whole or in part, or in a call that is made for its effect?"""
    texts, statement = part.body.texts, part.body.statement_at(at)
    start = path_start(part, at)
    if is_written(texts[start - 1], b"".join(texts[at + 1 : at + 2])):
        return True
    if value := split_assignment(statement.words)[1]:
        is_index = b"[" in texts[statement.start : at]
        return at < statement.start + len(statement.words) - len(value) and not is_index
    is_call = statement.kind is Kind.SIMPLE and statement.words[-1] == b")" and not is_message(statement)
    # A function hands a constant on to be read. Where a file sets itself up, that may be to fill it.
    is_only_read = texts[at].isupper() and bool(part.name) and start != statement.start
    return is_call and not is_only_read


def path_start(part: Part, at: int) -> int:
    """The first token of an access path such as `frame->size`."""
    while at > 1 and part.body.texts[at - 1] in CONNECTORS:
        at -= 2
    return at


def is_written(previous: bytes, following: bytes) -> bool:
    """Of a variable between these tokens."""
    return following in ASSIGNMENTS or previous == b"&" or not _MUTATORS.isdisjoint((previous, following))
