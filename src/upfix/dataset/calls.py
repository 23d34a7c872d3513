"""Which functions call which, going by their names."""

from collections.abc import Iterable, Iterator, Sequence

from upfix.code.body import Body
from upfix.code.languages import Language
from upfix.code.unit import Unit


def called_in(code: Sequence[bytes], language: Language) -> list[bytes]:
    """The names that stand before a parenthesis, in order."""
    names = (code[at - 1] for at, word in enumerate(code) if word == b"(" and at)
    return [name for name in names if language.is_name(name)]


def bare_name(function: str) -> bytes:
    """Without the class or the object that qualifies it."""
    return function.replace("::", ".").rpartition(".")[2].encode()


def callees(function: str, body: Body) -> list[bytes]:
    """Each once. The first use of its own name is its definition."""
    names = called_in(body.texts, body.language)
    if bare_name(function) in names:
        names.remove(bare_name(function))
    return list(dict.fromkeys(names))


def callers(function: str, units: Iterable[Unit]) -> list[str]:
    """The other functions of these files that call one of this name."""
    name = bare_name(function)
    return list(dict.fromkeys(caller for unit in units for caller in _callers_in(unit, name) if caller != function))


def _callers_in(unit: Unit, name: bytes) -> Iterator[str]:
    offset = -1
    while name and (offset := unit.source.find(name, offset + 1)) >= 0:
        end = offset + len(name)
        # A look at the text first spares most files their parsing.
        if unit.source[end : end + 2].lstrip().startswith(b"("):
            part = unit.part_at(offset)
            if part.name and part.bare_name != name and name in callees(part.name, part.body):
                yield part.name
