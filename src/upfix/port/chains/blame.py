"""Which upstream commit, made after the tree's version of a file, wrote the code that a patch builds on."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from upfix.code.hunks import Hunk
from upfix.code.match import counterpart, match_bodies
from upfix.code.resolve import bare_names, declarations, resolve
from upfix.code.statements import Statement
from upfix.code.unit import Part, Unit
from upfix.history import Version, blob_id
from upfix.model import FileChange, Patch
from upfix.port.chains.parts import names_of
from upfix.scan.judge import Judge, Judged
from upfix.scan.versions import Versions


class Cause(NamedTuple):
    """The version of a file that made it differ from the tree's, and the function or declaration that it changed."""

    version: Version
    name: bytes


class Blame:
    """Of one upstream file as it was just before a patch."""

    def __init__(self, judge: Judge, patch: Patch, path: str, unit: Unit) -> None:
        judge = with_histories(judge, patch, [path])
        self._read = partial(judge.upstream_unit, path)
        self.versions: list[Version] = []
        """Those after `_base`, which is the last of their line that the tree descends from."""
        self._base: Version | None = None
        change = FileChange(path, path, blob_id(unit.source), None)
        if history := judge.histories.get(path):
            own = judge.path_of(change)
            known = history.ancestors(judge.nearest(change, own)[1]) if own else set()
            line = history.line_to(change.old_blob)
            self.versions = [version for version in line if history.positions[version.blob] not in known]
            self._base = next((version for version in reversed(line) if version not in self.versions), None)

    def of_name(self, name: bytes) -> list[Cause]:
        """The commit that declared it."""
        version = self._first(lambda unit: bool(declarations(unit, name)))
        return [Cause(version, name)] if version else []

    def of_statement(self, part: Part, statement: Statement, *, removed: bool = False) -> list[Cause]:
        """The commit that gave upstream a statement of its own, or `removed` one of the tree's."""
        version = self._first(lambda unit: has_statement(unit, part, statement) is not removed)
        return self._causes(version, part, names_of(part, statement))

    def of_function(self, part: Part) -> list[Cause]:
        return self._causes(self._first(lambda unit: counterpart(part, unit) is not None), part, set())

    def of_hunk(self, judged: Judged) -> Iterator[list[Cause]]:
        """Ever less likely reasons for a misfit: its statements, their variables and neighbours, the rest."""
        hunk, facts = judged.hunk, judged.facts
        if hunk is None or (theirs := hunk.function.before) is None:
            if hunk and facts:
                yield self.of_statement(facts.part, facts.part.body.code[0], removed=True)
            return
        if facts is None:
            yield self.of_function(theirs)
            return
        match = match_bodies(theirs.body, facts.part.body)
        pairs = match.pairs

        def of_lacking(statements: Iterable[Statement]) -> list[Cause]:
            lacking = (s for s in statements if s not in pairs or pairs[s].words != facts.placement.spelled(s))
            return [cause for statement in lacking for cause in self.of_statement(theirs, statement)]

        def of_gone(statements: Iterable[Statement]) -> list[Cause]:
            gone = (found for found in statements if found not in match.reverse)
            return [cause for found in gone for cause in self.of_statement(facts.part, found, removed=True)]

        yield of_lacking(hunk.old)
        yield of_lacking([*_heads(hunk), *_variables(hunk), *filter(None, [theirs.head])])
        yield of_gone(facts.statements) + of_lacking(rows[0].any for rows in hunk.context if rows)
        if theirs.name:
            yield of_gone(facts.part.body.code) + of_lacking(theirs.body.code)

    def _first(self, test: Callable[[Unit], bool]) -> Version | None:
        """None also where the tree's version already passes: then the difference is the tree's own."""

        def passes(version: Version) -> bool:
            unit = self._read(version.blob)
            return unit is not None and test(unit)

        at = bisect_left(self.versions, True, key=passes)
        if at == len(self.versions) or (at == 0 and self._base and passes(self._base)):
            return None
        return self.versions[at]

    def _causes(self, version: Version | None, part: Part, names: set[bytes]) -> list[Cause]:
        if version is None:
            return []
        unit = self._read(version.blob)
        if part.name and unit and (then := counterpart(part, unit)):
            names = {then.bare_name}
        return [Cause(version, name) for name in sorted(names)]


def differing_commits(judge: Judge, patch: Patch, judged: Judged, in_the_way: Iterable[Statement]) -> tuple[str, ...]:
    """Those since the tree's version that gave the function what a hunk needs, or took out what is `in_the_way`.

    Each is `<commit> <subject>`, oldest first. A difference that the tree made itself blames none.
    """
    if judged.hunk is None or judged.path is None:
        return ()
    blame = Blame(judge, patch, judged.change.path, judged.hunk.function.units[0])
    reasons = blame.of_hunk(judged)
    own = {statement.words for statement in judged.facts.part.body.code} if judged.facts else set()
    has_old_code = own.issuperset(statement.words for statement in judged.hunk.old)
    # Where the hunk's own statements differ, its neighbours are not the cause.
    causes: list[Cause] = next(filter(None, reasons) if has_old_code else reasons, [])
    for statement in in_the_way:
        causes += blame.of_statement(judged.facts.part, statement, removed=True) if judged.facts else []
    # A merge is about its own branch, and may only have brought the change in from the other parent.
    blamed = {cause.version for cause in causes if len(cause.version.parents) <= 1}
    return tuple(f"{version.commit} {version.subject}" for version in blame.versions if version in blamed)


def has_statement(unit: Unit, part: Part, statement: Statement) -> bool:
    """Has another version of its file a statement word for word, at its place?"""
    other = counterpart(part, unit)
    found = match_bodies(part.body, other.body).pairs.get(statement) if other else None
    return found is not None and found.words == statement.words


def with_histories(judge: Judge, patch: Patch, paths: Iterable[str]) -> Judge:
    """A scan has read the history of only those files that some fix changes."""
    if not (lacking := {path: [patch.commit] for path in paths if path not in judge.histories}):
        return judge
    return replace(judge, versions=Versions({**judge.archive.histories(patch.upstream, lacking), **judge.histories}))


def _heads(hunk: Hunk) -> Iterator[Statement]:
    """Those that a hunk's statements are directly under, as they were before it."""
    heads = (hunk.function.diff.row_of[row.any.parent] for row in hunk.rows if row.any.parent)
    return (head.old for head in heads if head.old)


def _variables(hunk: Hunk) -> Iterator[Statement]:
    """The declarations of the local variables that a hunk's new code uses, as they were before it."""
    after, diff = hunk.function.after, hunk.function.diff
    for statement in hunk.new:
        for name in bare_names(diff.after, statement):
            item = resolve(after, statement, name) if after else None
            if item and item.part is after and (old := diff.row_of[item.statement].old):
                yield old
