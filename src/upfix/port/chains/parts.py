"""The part of an upstream commit that one of its changes cannot do without.

A function's change is never split. It comes with the commit's changes to whatever it uses. What other code already
relied on, and any variable or field, also comes with the commit's changes to that other code.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise

from upfix.code.align import Change, changes
from upfix.code.merge import split_lines
from upfix.code.resolve import Declared, declarations, declared_in
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part, Unit
from upfix.model import FileChange, Patch
from upfix.port.chains.state import holds_state
from upfix.scan.judge import Judge, judged_files

_TABLE_ROWS = b"{}"
"""Stands for the rows of any table, which may depend on the position of a field or an enum value and not name it."""
_MOST_FILES_READ = 30
"""A commit that changes more is a sweep, whose files have little to do with each other."""
_OPENING = re.compile(rb"(?m)^[ \t]*#[ \t]*if")
_CLOSING = re.compile(rb"(?m)^[ \t]*#[ \t]*endif")

Subject = tuple[str, bytes]
"""A file of a commit, and a function or a declaration in it."""


@dataclass(frozen=True, eq=False)
class _Chunk:
    """A run of changed lines."""

    file: FileChange
    lines: Change
    defines: frozenset[bytes]
    uses: frozenset[bytes]
    binds: frozenset[bytes]
    """The names whose users must change with it."""


class Commit:
    """An upstream commit, cut into the chunks of those of its files that a copy has or would gain."""

    def __init__(self, judge: Judge, patch: Patch) -> None:
        self.patch = patch
        self._judge = judge
        self._files = [file for file in judged_files(patch) if file.old_blob is None or judge.path_of(file)]
        self.is_sweep = len(judged_files(patch)) > _MOST_FILES_READ
        self._chunks: dict[FileChange, list[_Chunk]] = {}

    def part(self, subjects: Collection[Subject]) -> Patch:
        """As a patch, whose new contents are in the archive. It is the whole commit where no less is sure to do."""
        paths = {path for path, _ in subjects}
        files = [file for file in self._files if file.path in paths or not self.is_sweep]
        chunks = [chunk for file in files for chunk in self._chunks_of(file)]
        taken = [chunk for chunk in chunks if any((chunk.file.path, name) in subjects for name in chunk.defines)]
        # A function that is wanted for itself may have been cut out of its callers.
        wanted = {name for _, name in subjects}
        for chunk in taken:
            bound = chunk.binds | (chunk.defines & wanted)
            tied = (other for other in chunks if other.defines & chunk.uses or other.uses & bound)
            taken += [other for other in tied if other not in taken]
        touched = dict.fromkeys(chunk.file for chunk in taken)
        if not taken or any(None in (file.old_blob, file.new_blob) or file.old_path != file.path for file in touched):
            return self.patch
        return replace(self.patch, files=tuple(self._with_only(file, taken) for file in files if file in touched))

    def is_whole(self, part: Patch) -> bool:
        """Tests and documents aside."""
        return set(part.files).issuperset(judged_files(self.patch))

    def _chunks_of(self, file: FileChange) -> list[_Chunk]:
        if file not in self._chunks:
            before, after = (self._judge.upstream_unit(file.path, blob) for blob in (file.old_blob, file.new_blob))
            self._chunks[file] = list(_cut(file, before, after)) if before and after else []
        return self._chunks[file]

    def _with_only(self, file: FileChange, taken: Iterable[_Chunk]) -> FileChange:
        archive = self._judge.archive
        before, after = (archive.content(blob or "") or b"" for blob in (file.old_blob, file.new_blob))
        lines, new_lines = split_lines(before), split_lines(after)
        for run in sorted((chunk.lines for chunk in taken if chunk.file is file), reverse=True):
            lines[run.a_start : run.a_end] = new_lines[run.b_start : run.b_end]
        content = b"".join(lines)
        is_balanced = _left_open(content) in (_left_open(before), _left_open(after))
        return replace(file, new_blob=archive.keep(content)) if is_balanced else file


def names_of(part: Part, statement: Statement) -> set[bytes]:
    """What a statement belongs to: its function, or what it declares, or the table that it is a row of."""
    if part.name:
        return {part.bare_name}
    for current in (statement, *statement.ancestors()):
        words = filter(part.unit.language.is_name, (word.strip(b'"').rpartition(b"/")[2] for word in current.words))
        if names := {word for word in words if any(item.statement is current for item in declared_in(part, word))}:
            return names
    # A call at the top level of a script may fill any table that it names.
    return set(filter(part.unit.language.is_name, statement.words)) if statement.kind is Kind.SIMPLE else set()


def _cut(file: FileChange, before: Unit, after: Unit) -> Iterator[_Chunk]:
    old, new = split_lines(before.source), split_lines(after.source)
    old_starts, new_starts = (list(accumulate(map(len, lines), initial=0)) for lines in (old, new))
    for run in changes(old, new):
        old_code = set(_statements(before, old_starts[run.a_start : run.a_end + 1]))
        new_code = set(_statements(after, new_starts[run.b_start : run.b_end + 1]))
        kept = {statement.words for _, statement in old_code} & {statement.words for _, statement in new_code}
        defines: set[bytes] = set()
        uses: set[bytes] = set()
        for part, statement in old_code | new_code:
            if part.name or statement.words not in kept:
                defines |= names_of(part, statement)
                uses.update(part.body.vocabulary if part.name else statement.words)
                uses.update([_TABLE_ROWS] if statement.in_list and not part.name else [])
        binds = frozenset(bound for name in defines for bound in _bound_by(name, before, after))
        yield _Chunk(file, run, frozenset(defines), frozenset(uses), binds)


def _statements(unit: Unit, line_starts: list[int]) -> Iterator[tuple[Part, Statement]]:
    """Those on some lines. For a comment within a function, the next."""
    for start, end in pairwise(line_starts):
        first, last = end - len(unit.source[start:end].lstrip()), start + len(unit.source[start:end].rstrip()) - 1
        part = unit.part_at(first)
        if first < end and part.name:
            yield part, part.statement_at(first)
        elif first < end and unit.token_at(first):
            for statement in islice(part.body.statements, part.statement_at(first).index, None):
                if part.span(statement, statement)[0] > last:
                    break
                yield part, statement


def _bound_by(name: bytes, before: Unit, after: Unit) -> Iterator[bytes]:
    was_there = any(item.kind is not Declared.IMPORT for item in declarations(before, name))
    new = declarations(after, name)
    if was_there or any(map(holds_state, new)):
        yield name
    if any(item.kind in (Declared.FIELD, Declared.ENUMERATOR) for item in new):
        yield _TABLE_ROWS


def _left_open(source: bytes) -> tuple[int, int]:
    """Braces, and `#if`s."""
    return source.count(b"{") - source.count(b"}"), len(_OPENING.findall(source)) - len(_CLOSING.findall(source))
