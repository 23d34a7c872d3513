"""The part of a resolution that belongs to its patch. At a stop, the user may also have edited other code."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import PurePosixPath

from upfix.code.align import Change, changes
from upfix.code.imports import imports_of
from upfix.code.languages import language_of
from upfix.code.merge import split_lines
from upfix.code.unit import unit_of
from upfix.results import FileEdit


@dataclass(frozen=True, slots=True)
class _Run:
    """Lines that an edit changes."""

    path: str
    change: Change
    lines: frozenset[bytes]
    """Those of both sides that have a name in them, without spaces."""
    defines: frozenset[bytes]
    """The function that it is in. Outside one, each of its names."""
    uses: frozenset[bytes]
    is_neutral: bool
    """It only imports, or has no name in it, as a closing brace. It goes with the other changes of its file."""

    def bears_on(self, other: "_Run") -> bool:
        shared = self.lines & other.lines, self.defines & (other.defines | other.uses), self.uses & other.defines
        return any(shared) or (self.is_neutral and self.path == other.path)


def related_edits(edits: Sequence[FileEdit], upstreams: Iterable[FileEdit]) -> tuple[FileEdit, ...]:
    """The changes that share a line, a function or a declared name with upstream's, or with another such change."""
    related, rest = [run for edit in upstreams for run in _runs(edit)], [run for edit in edits for run in _runs(edit)]
    for known in related:
        related += [run for run in rest if run.bears_on(known)]
        rest = [run for run in rest if not run.bears_on(known)]
    trimmed = (_without(edit, [run.change for run in rest if run.path == edit.path]) for edit in edits)
    return tuple(edit for edit in trimmed if edit.before != edit.after)


def _runs(edit: FileEdit) -> Iterator[_Run]:
    language, sides = language_of(edit.path), (edit.before or b"", edit.after or b"")
    units, lines = [unit_of(side, language) for side in sides], [split_lines(side) for side in sides]
    ends = [list(accumulate(map(len, side))) for side in lines]
    imported = {found.match[0].strip() for unit in units for found in imports_of(unit)}
    # Other files know a new or deleted one by its name.
    file_name = {os.fsencode(PurePosixPath(edit.path).stem)} if None in (edit.before, edit.after) else set()
    for change in changes(*lines):
        changed, defines, uses = set(), set(file_name), set()
        for side, numbers in enumerate((range(*change[:2]), range(*change[2:]))):
            for number in numbers:
                line = lines[side][number]
                if names := set(filter(language.is_name, re.findall(rb"[\w$]+", line))):
                    part = units[side].part_at(ends[side][number] - len(line) + len(line.rstrip()) - 1)
                    changed.add(line.strip())
                    defines |= {part.bare_name} if part.name else names
                    uses |= names
        squeezed = frozenset(b"".join(line.split()) for line in changed)
        yield _Run(edit.path, change, squeezed, frozenset(defines), frozenset(uses), changed <= imported)


def _without(edit: FileEdit, unrelated: Sequence[Change]) -> FileEdit:
    if not unrelated:
        return edit
    if edit.before is None or edit.after is None:
        return replace(edit, after=edit.before)
    before, after = split_lines(edit.before), split_lines(edit.after)
    for change in reversed(unrelated):
        after[change.b_start : change.b_end] = before[change.a_start : change.a_end]
    return replace(edit, after=b"".join(after))
