"""What a port has done to one file, beside what upstream's patch did to its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from upfix.code.align import changes
from upfix.code.hunks import FunctionDiff, diff_units
from upfix.code.imports import is_import
from upfix.code.match import counterpart, match_bodies
from upfix.code.resolve import Declaration, bare_names, resolve
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part, Unit
from upfix.port.draft import Draft
from upfix.scan.judge import INLINE_COPY


class NewCode(NamedTuple):
    """A statement that the port adds or changes."""

    function: FunctionDiff
    """From the tree's to the merged one."""
    part: Part
    statement: Statement
    tokens: list[int]
    """Those that are new."""


class Meaning(NamedTuple):
    """Of a name that the port writes: its declaration upstream, and here."""

    part: Part
    statement: Statement
    theirs: Declaration | None
    own: Declaration | None


@dataclass(frozen=True)
class EditedFile:
    draft: Draft
    path: str
    own: Unit
    merged: Unit
    before: Unit
    after: Unit
    """Upstream's. For a file that only gained a prerequisite, both are empty."""

    @property
    def functions(self) -> list[FunctionDiff]:
        return diff_units(self.own, self.merged)

    @cached_property
    def new_code(self) -> list[NewCode]:
        """Imports aside."""
        found = []
        for function in self.functions:
            for row in (row for hunk in function.hunks for row in hunk.rows):
                if row.new and function.after and not is_import(function.after, row.new):
                    differences = changes(row.old.words if row.old else (), row.new.words)
                    tokens = [
                        row.new.start + at for change in differences for at in range(change.b_start, change.b_end)
                    ]
                    found.append(NewCode(function, function.after, row.new, tokens))
        return found

    @cached_property
    def meanings(self) -> list[Meaning]:
        meanings = []
        for function, part, statement, tokens in self.new_code:
            if statement.kind is not Kind.DIRECTIVE and (found := self.in_upstream(function, statement)):
                added = {part.body.texts[at] for at in tokens}.intersection(found[1].words)
                for name in sorted(added.intersection(bare_names(part.body, statement))):
                    meanings.append(Meaning(part, statement, resolve(*found, name), resolve(part, statement, name)))
        return meanings

    def upstreams(self, function: FunctionDiff) -> FunctionDiff | None:
        """The patch's change to the function that the port has changed."""
        own = function.before
        judged = sorted(self.draft.hunks, key=lambda j: j.rule == INLINE_COPY)
        hunks = (j.hunk for j in judged if j.hunk and j.facts and j.facts.part is own)
        if hunk := next(hunks, None):
            return hunk.function
        theirs = counterpart(function.after, self.after) if function.after else None
        return next((other for other in diff_units(self.before, self.after) if theirs and other.after is theirs), None)

    def in_upstream(self, function: FunctionDiff, statement: Statement) -> tuple[Part, Statement] | None:
        """Where upstream has a statement of a merged function after the patch."""
        theirs = self.upstreams(function)
        if not (theirs and theirs.after and function.after):
            return None
        found = match_bodies(theirs.after.body, function.after.body).reverse.get(statement)
        return (theirs.after, found) if found else None

    def place(self, part: Part, statement: Statement) -> str:
        """For a message. The line is that of the tree's own file where the statement is, or would be."""
        own = counterpart(part, self.own) if part.unit is self.merged else part
        if own is None or not own.body.code:
            return f"{part.title} of {self.path}"
        reverse = match_bodies(own.body, part.body).reverse
        nearest = next((reverse[found] for found in part.body.statements[statement.index :] if found in reverse), None)
        return f"{part.title} at {self.path}:{own.line(nearest or own.body.code[-1])}"


def edited_files(draft: Draft) -> Iterator[EditedFile]:
    for path in [path for path, content in draft.contents.items() if content]:
        merged = draft.unit(path)
        empty = Unit(b"", merged.language)
        before, after = draft.sides(draft.origins[path]) if path in draft.origins else (empty, empty)
        yield EditedFile(draft, path, draft.original(path), merged, before, after)
