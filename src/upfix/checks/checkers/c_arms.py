"""Which `#if` arms hold changed code, and whether the compiler reached them. Code that it skips has not passed."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from upfix.checks.change import TreeChange
from upfix.code.languages import language_of
from upfix.code.merge import split_lines
from upfix.code.statements import Kind
from upfix.code.tokens import BOM
from upfix.code.unit import Unit, unit_of

MARK = "upfix-reached"
_NEGATED = re.compile(rb"! (defined )?(\( )?\w+|^# ifndef \w+")


class Arm(NamedTuple):
    line: int
    """The last line of its directive; 0 for code outside any."""
    macros: frozenset[str]
    """Those that it, and the arms around it, want to be defined."""


def changed_arms(change: TreeChange, path: str) -> list[Arm]:
    """The innermost arm of each changed statement, in the edited file."""
    content = change.after.read(path)
    unit = unit_of(content, language_of(path))
    starts = [0, *accumulate(map(len, split_lines(content)))]
    offsets = (starts[line] for found in change.line_changes(path) for line in range(found.b_start, found.b_end))
    arms = {arm for offset in offsets for arm in _arm_at(unit, offset)}
    return sorted(arms or {Arm(0, frozenset())})


def _arm_at(unit: Unit, offset: int) -> Iterator[Arm]:
    part = unit.part_at(offset)
    statement = part.statement_at(offset) if part.body.texts else None
    if statement and statement.kind is Kind.DIRECTIVE and re.match(rb"# (if|el|endif)", b" ".join(statement.words)):
        return
    lines, macros = [0], set()
    while statement:
        for arm in statement.arms:
            lines.append(unit.line(part.span(arm, arm)[1] - 1))
            macros |= set(re.findall(r"\b[A-Z]\w+", _NEGATED.sub(b"", b" ".join(arm.words)).decode(errors="replace")))
        part, statement = part.parent or part, part.statement
    yield Arm(max(lines), frozenset(macros))


def with_marks(content: bytes, arms: list[Arm]) -> bytes:
    """With a `#warning` at the start of each arm."""
    lines = split_lines(content.removeprefix(BOM))
    for line in reversed(marked_lines(arms)):
        lines.insert(line, f"#warning {MARK} {line}\n".encode())
    return b"".join(lines)


def marked_lines(arms: list[Arm]) -> list[int]:
    return sorted({arm.line for arm in arms})


def without_marks(line: int, arms: list[Arm]) -> int:
    """The line's number in the file as it was before `with_marks`."""
    marks = [marked + number for number, marked in enumerate(marked_lines(arms), 1)]
    return line - bisect_right(marks, line)
