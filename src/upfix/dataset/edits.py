"""What a commit does to each function, statement by statement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from upfix.code.changed import FunctionChange
from upfix.code.hunks import FunctionDiff, Row
from upfix.code.syntax import Function
from upfix.code.unit import Part, Unit
from upfix.dataset.records import ChangedFile, Contents, Kind, kind_of_change
from upfix.model import FileChange, Patch

EditKey = tuple[str, str, FunctionChange]
"""The commit, the path and the function."""


@dataclass(frozen=True, eq=False)
class FunctionEdit:
    patch: Patch
    file: ChangedFile
    function: FunctionChange

    @property
    def key(self) -> EditKey:
        return self.patch.commit, self.file.change.path, self.function

    @property
    def place(self) -> tuple[str, str]:
        """The path and the name, which are the same in each commit that changes it."""
        return self.file.change.path, self.function.name

    @cached_property
    def structure(self) -> FunctionDiff:
        changes, (old_unit, new_unit) = self.file.functions, self.file.units
        before = _part(old_unit, self.function.before, [change.before for change in changes])
        after = _part(new_unit, self.function.after, [change.after for change in changes])
        return FunctionDiff(before, after, next(filter(None, (before, after))), self.file.units)

    @cached_property
    def rows(self) -> list[Row]:
        """The statements that come, go or change."""
        return [row for row in self.structure.diff.code if row.changed]

    @cached_property
    def kind(self) -> Kind:
        before, after = self.structure.before, self.structure.after
        if self.file.change.ancillary:
            return "tests"
        if not (before and after):
            return "code"
        return kind_of_change(before.body.texts == after.body.texts, before.text, after.text)


def edits_of(patch: Patch, contents: Contents) -> list[FunctionEdit]:
    """Those of its shipped files."""
    files = contents.of(files_with_edits(patch))
    return [FunctionEdit(patch, file, function) for file in files for function in file.functions]


def files_with_edits(patch: Patch) -> list[FileChange]:
    return [change for change in patch.files if change.functions and not change.ancillary]


def _part(unit: Unit, function: Function | None, changed: Sequence[Function | None]) -> Part | None:
    """Made from the places that are known, since `unit.parts` would parse the whole file."""
    if function is None:
        return None
    part = Part(unit, function.name, function.start, function.end, None)
    part.children = [Part(unit, inner.name, inner.start, inner.end, part) for inner in _nested(function, changed)]
    return part


def _nested(function: Function, others: Sequence[Function | None]) -> Iterator[Function]:
    """The outermost of `others` that lie in it."""
    done = function.start + 1
    inside = (other for other in others if other and function.start < other.start < function.end)
    for other in sorted(inside, key=lambda other: other.start):
        if other.start >= done:
            done = other.end
            yield other
