"""Which `#if` arms hold changed code, and whether the compiler reached them. Code that it skips has not passed."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from upfix.checks.change import Snapshot, TreeChange
from upfix.code.languages import language_of
from upfix.code.merge import split_lines
from upfix.code.statements import Kind, Statement
from upfix.code.tokens import BOM
from upfix.code.unit import Part, Unit, unit_of

MARK = "upfix-reached"
_NEGATED = re.compile(rb"! (defined )?(\( )?\w+|^# ifndef \w+")

_Directives = list[tuple[Part, Statement]]
"""The `#if`, `#elif` or `#else` of each arm around some place."""


class Arm(NamedTuple):
    line: int
    """The last line of its directive; 0 for code outside any."""
    macros: frozenset[str]
    """Those that it, and the arms around it, want to be defined."""


def changed_arms(change: TreeChange, path: str) -> list[Arm]:
    """The innermost arm of each changed statement, and of each place where lines were removed, in the edited file."""
    content = change.after.read(path)
    unit = unit_of(content, language_of(path))
    starts = [0, *accumulate(map(len, split_lines(content)))]
    offsets = (starts[line] for found in change.line_changes(path) for line in range(found.b_start, found.b_end))
    arms = {_arm_of(unit, directives) for offset in offsets for directives in _around_code(unit, offset)}
    removals = (starts[found.b_start] for found in change.line_changes(path) if found.b_start == found.b_end)
    arms |= {_arm_of(unit, _open_before(unit, offset)) for offset in removals if offset < len(content)}
    return sorted(arms or {Arm(0, frozenset())})


def tested_macros(tree: Snapshot, path: str, line: int) -> set[str]:
    """Those that decide whether a line is compiled: of each `#if` around it, from the first arm to the line's own."""
    content, names = tree.read(path), set()
    offset = sum(map(len, split_lines(content)[: line - 1]))
    for _, directive in _open_at(unit_of(content, language_of(path)), offset):
        arm: Statement | None = directive
        while arm:
            names |= set(re.findall(r"\b[A-Za-z_]\w*", b" ".join(arm.words[2:]).decode(errors="replace")))
            arm = arm.continues
    return names - {"defined"}


def _statement_at(unit: Unit, offset: int) -> tuple[Part, Statement | None]:
    part = unit.part_at(offset)
    return part, part.statement_at(offset) if part.body.texts else None


def _open_at(unit: Unit, offset: int) -> _Directives:
    part, statement = _statement_at(unit, offset)
    directives = []
    while statement:
        directives += [(part, arm) for arm in statement.arms]
        part, statement = part.parent or part, part.statement
    return directives


def _around_code(unit: Unit, offset: int) -> Iterator[_Directives]:
    """Nothing for a line that only opens or closes an arm, or that is not meant to be reached."""
    statement = _statement_at(unit, offset)[1]
    directive = b"".join(statement.words[1:2]) if statement and statement.kind is Kind.DIRECTIVE else b""
    if not directive.startswith((b"if", b"el", b"endif", b"error")):
        yield _open_at(unit, offset)


def _open_before(unit: Unit, offset: int) -> _Directives:
    """Just before a line, which may be the one that closes an arm."""
    part, statement = _statement_at(unit, offset)
    ended = statement.continues if statement and statement.kind is Kind.DIRECTIVE else None
    return [*_open_at(unit, offset), *([(part, ended)] if ended else [])]


def _arm_of(unit: Unit, directives: _Directives) -> Arm:
    lines = (unit.line(part.span(arm, arm)[1] - 1) for part, arm in directives)
    wanted = b" ".join(_NEGATED.sub(b"", b" ".join(arm.words)) for _, arm in directives)
    return Arm(max(lines, default=0), frozenset(re.findall(r"\b[A-Z]\w+", wanted.decode(errors="replace"))))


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
