"""Judges the hunks of a patch against one copy of its upstream."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import fsdecode

from upfix.code.hunks import FunctionDiff, Hunk, diff_units
from upfix.code.languages import is_binary, language_of
from upfix.code.paths import is_ancillary, is_build_file
from upfix.code.renames import renamed
from upfix.code.resolve import bare_names, resolve
from upfix.code.statements import Kind
from upfix.code.unit import Part, Unit, unit_of
from upfix.history import FileHistory, blob_id
from upfix.model import FileChange, Patch
from upfix.results import FileEdit, Status
from upfix.scan import rules
from upfix.scan.archive import Archive
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import Located
from upfix.scan.facts import FAIR_CONTEXT, SURE_CONTEXT, Facts, facts_of
from upfix.scan.hunks import is_supporting, landmarks, only_imports
from upfix.scan.inlined import unfixed_inline_copies
from upfix.scan.lineage import HunkLineage
from upfix.scan.places import find_place, twins
from upfix.scan.rules import Case, Verdict, Weight
from upfix.scan.tree import Tree
from upfix.scan.versions import Era, Versions
from upfix.scan.whole_files import NO_FILE, by_bytes, by_comments

INLINE_COPY = "unfixed_inline_copy"
_FILES_TRIED = 3


@dataclass(frozen=True, slots=True)
class Judged:
    """One hunk against a tree. `path` is None where the tree has no file for it; `hunk` where no statement changes."""

    change: FileChange
    hunk: Hunk | None
    path: str | None
    status: Status
    reason: str
    weight: Weight
    rule: str
    """The name of the rule that decided."""
    case: Case | None = None

    @property
    def facts(self) -> Facts | None:
        return self.case.facts if self.case else None


def judged_files(patch: Patch) -> list[FileChange]:
    """The files by which a patch is judged: its code or, if it has none, whatever it has."""
    shipped = [change for change in patch.files if not change.ancillary]
    return [change for change in shipped if not is_build_file(change.path)] or shipped or list(patch.files)


@dataclass(frozen=True)
class Judge:
    tree: Tree
    copy: Located
    archive: Archive
    versions: Versions
    index: TreeIndex
    explains: bool = False
    """Every hunk is to be judged, also where a few of them settle the status."""
    unedited: Tree | None = None
    """While a port is made, the tree that it started from. Its files say which upstream version each is nearest to."""

    @property
    def root(self) -> str:
        return self.copy.label or self.copy.root or "."

    @property
    def container(self) -> str:
        """The archive or pinned submodule that the copy is in, if any."""
        return self.tree.container_of(f"{self.copy.root}/")

    @property
    def files(self) -> list[str]:
        """Every text file of the copy."""
        return list(filter(self.holds, self.index.under(self.copy.root)))

    def holds(self, path: str) -> bool:
        """What lies in an archive in the copy's folder is no part of it."""
        return self.copy.holds(path) and self.tree.container_of(path) == self.container

    @property
    def histories(self) -> Mapping[str, FileHistory]:
        return self.versions.histories

    def after(self, edits: Iterable[FileEdit]) -> "Judge":
        """A judge of the tree as some edits would leave it."""
        return replace(self, tree=self.tree.after(edits), unedited=self.unedited or self.tree)

    def path_of(self, change: FileChange) -> str | None:
        """The copy's file for one that a patch changes."""
        paths = (self.copy.files.get(change.path), self.copy.expected(change.path), self.copy.expected(change.old_path))
        return next((path for path in paths if path and self.tree.read(path) is not None), None)

    def upstream_unit(self, path: str, blob: str | None) -> Unit | None:
        """An empty one for no blob; None where the content is lacking, or is not text."""
        content = self.archive.content(blob) if blob else b""
        return None if content is None or is_binary(content) else unit_of(content, language_of(path))

    def functions(self, change: FileChange) -> list[FunctionDiff] | None:
        """None where a side of the change is lacking, or is not text."""
        before, after = (self.upstream_unit(change.path, blob) for blob in (change.old_blob, change.new_blob))
        return diff_units(before, after) if before and after else None

    def nearest(self, change: FileChange, path: str) -> tuple[Era, str | None]:
        content = self.unedited.read(path) if self.unedited else None
        return self.versions.nearest(change, content or self.tree.read(path) or b"")

    def hunks(self, patch: Patch, later: Sequence[Patch] = ()) -> Iterator[Judged]:
        """`later` has the patches that follow it in its fix."""
        for change in judged_files(patch):
            follow_ups = [other for after in later for other in after.files if other.old_path == change.path]
            yield from self.file(patch, change, follow_ups)

    def file(self, patch: Patch, change: FileChange, follow_ups: Sequence[FileChange] = ()) -> Iterator[Judged]:
        path, functions = self.path_of(change), self.functions(change)
        content = self.tree.read(path) if path else None
        hunks = (hunk for function in functions or () for hunk in function.hunks)
        if not (functions and any(function.hunks for function in functions)):
            yield from self._without_hunks(change, path, is_text=functions is not None)
            return
        if not content and not functions[0].units[0].top.body.texts:
            verdict = self._lacks_new_file(patch, change)
            yield from (Judged(change, hunk, path, *verdict, "lacks_new_file") for hunk in hunks)
            return
        file = _File(self, change, path, follow_ups, *self._base(patch, change, path))
        for hunk in hunks:
            judged = file.judge(hunk)
            yield self._in_other_file(patch, judged, follow_ups) or judged
            yield from file.unfixed_copies(judged)

    def pristine_era(self, patch: Patch) -> Era:
        """Where the copy stands to a patch, if each file concerned is byte for byte one of upstream's."""
        eras = set()
        for change in judged_files(patch):
            era, nearest = self.nearest(change, path) if (path := self.path_of(change)) else (Era.UNKNOWN, None)
            eras.add(era if path and nearest == blob_id(self.tree.read(path) or b"") else Era.UNKNOWN)
        return eras.pop() if len(eras) == 1 else Era.UNKNOWN

    def split_from(self, change: FileChange) -> list[str]:
        """The copy's files that upstream later moved a file's code out of."""
        history = self.histories.get(change.path)
        paths = (self.copy.expected(fsdecode(path)) for path in (history.split_from if history else ()))
        return [path for path in paths if path and self.tree.read(path)]

    def can_take(self, judged: Judged) -> bool:
        """Does the copy have the variables that a hunk's new code uses, and the constants that it tests for?"""
        hunk, facts = judged.hunk, judged.facts
        if not (hunk and facts and facts.statements and hunk.function.after) or judged.rule == INLINE_COPY:
            return True
        for statement in hunk.new:
            for name in bare_names(hunk.function.diff.after, statement):
                if (theirs := resolve(hunk.function.after, statement, name)) and theirs.is_local:
                    is_new = name not in hunk.function.diff.before.vocabulary or theirs.statement in hunk.new
                    own = renamed((name,), facts.placement.renames)[0]
                    if not is_new and not resolve(facts.part, facts.statements[0], own):
                        return False
                elif statement.kind is Kind.CONDITION and name.isupper() and not (theirs or facts.part.unit.has(name)):
                    is_standard = facts.part.unit.language.imports.standard_import(b"", name)
                    if not (is_standard or any(self.tree.holding(name, self.files))):
                        return False
        return True

    def branch_has(self, mirror: Patch, judged: Judged) -> bool:
        """Was the code at a hunk's place on the branch that a mirror was made for?"""
        change = judged.change
        blobs = (file.old_blob for file in mirror.files if file.path == change.path and file.old_blob)
        content = next(map(self.archive.content, blobs), None)
        content = content or self.archive.file_at(mirror.upstream, mirror.commit, change.path)
        facts = find_place(judged.hunk, unit_of(content, language_of(change.path))) if content and judged.hunk else None
        return facts is not None and facts.context >= FAIR_CONTEXT

    def _base(self, patch: Patch, change: FileChange, path: str | None) -> tuple[Era, Unit | None]:
        """The upstream version that a file is nearest to. One from before a patch may be from after a revert too."""
        era, blob = self.nearest(change, path) if path else (Era.UNKNOWN, None)
        if path and era is not Era.AFTER and len(patch.files) > 1:
            others = ((other, self.path_of(other)) for other in judged_files(patch) if other.old_blob)
            reverted = self.versions.after_revert(change, self.tree.read(path) or b"")
            if reverted and any(own and self.nearest(other, own)[0] is Era.AFTER for other, own in others):
                era, blob = Era.AFTER, reverted
        base = self.upstream_unit(change.path, blob) if blob else None
        return era if base else Era.UNKNOWN, base

    def _lacks_new_file(self, patch: Patch, change: FileChange) -> Verdict:
        """It is lacking where the copy has its folder, unless upstream has dropped it again."""
        expected = self.copy.expected(change.path)
        has_place = expected is not None and self.tree.has_folder(posixpath.dirname(expected))
        if not has_place or self.archive.file_at(patch.upstream, "HEAD", change.path) == b"":
            return NO_FILE._replace(weight=Weight.SUPPORT)
        return Verdict(Status.MISSING, f"it lacks the new file {expected}", Weight.SUPPORT)

    def _without_hunks(self, change: FileChange, path: str | None, *, is_text: bool) -> Iterator[Judged]:
        """A change to a binary file, or to comments and spacing alone."""
        if change.old_blob == change.new_blob:
            return
        before, after = (self.archive.content(blob) if blob else None for blob in (change.old_blob, change.new_blob))
        own, is_later = self.tree.read(path) if path else None, path and self.nearest(change, path)[0] is Era.AFTER
        rule = by_comments if is_text else by_bytes
        yield Judged(change, None, path, *rule(before, after, own, bool(is_later)), rule.__name__)

    def _in_other_file(self, patch: Patch, judged: Judged, follow_ups: Sequence[FileChange]) -> Judged | None:
        """Upstream or the tree may have moved a hunk's code to another of the copy's files."""
        change, hunk, facts = judged.change, judged.hunk, judged.facts
        if hunk is None or (facts and facts.context >= FAIR_CONTEXT):
            return None
        # That a function is gone from its file shows a fix that removes it only if it is in no other.
        is_moved = any(hunk.name in other.functions for other in patch.files if other.path != change.path)
        if judged.status is Status.FIXED and (hunk.function.after or facts or is_moved):
            return None
        holders = dict.fromkeys([*self.split_from(change), *self.index.holders(landmarks(hunk).near)])
        own = self.path_of(change)
        others = [path for path in holders if path != own and self.copy.may_own(path) and not is_ancillary(path)]
        others = [path for path in others if self.tree.container_of(path) == self.container]
        for path in others[:_FILES_TRIED]:
            found = _File(self, change, path, follow_ups, Era.UNKNOWN, None, is_other=True).judge(hunk)
            if found.facts and found.facts.context >= FAIR_CONTEXT and found.status is not Status.ABSENT:
                # Upstream may have had the same code there as well, and left it alone.
                theirs = self.archive.file_at(patch.upstream, patch.commit, self.copy.upstream_path(path))
                twin = (
                    find_place(hunk, unit_of(theirs, language_of(change.path)), in_other_file=True) if theirs else None
                )
                if not (twin and twin.context >= SURE_CONTEXT * found.facts.context):
                    return found
        return None


@dataclass(frozen=True)
class _File:
    """One of the tree's files against one of a patch's."""

    _judge: Judge
    _change: FileChange
    _path: str | None
    _later: Sequence[FileChange]
    _era: Era
    _base: Unit | None
    is_other: bool = False

    @cached_property
    def _unit(self) -> Unit | None:
        """It is in the language of upstream's file, whose name or first line it need not have."""
        theirs = self._judge.upstream_unit(self._change.path, self._change.old_blob or self._change.new_blob)
        return unit_of(self._judge.tree.read(self._path) or b"", theirs.language) if self._path and theirs else None

    def judge(self, hunk: Hunk) -> Judged:
        facts = find_place(hunk, self._unit, in_other_file=self.is_other) if self._unit else None
        case = self._case(hunk, facts, self._era)
        rule, verdict = rules.decide(case)
        if is_supporting(hunk) and (only_imports(hunk) or rule is not rules.has_the_fix_with_a_flaw):
            verdict = verdict._replace(weight=Weight.SUPPORT) if verdict.weight is not Weight.NONE else verdict
        if self._path is None and verdict.status is Status.ABSENT:
            verdict = verdict._replace(reason=NO_FILE.reason)
        path = self._path or (
            None if verdict.status is Status.ABSENT else next(iter(self._judge.split_from(self._change)), None)
        )
        return Judged(self._change, hunk, path, *verdict, rule.__name__, case)

    def unfixed_copies(self, judged: Judged) -> Iterator[Judged]:
        """The file's further places for a hunk: copies of its function, and callers that have that inline."""
        hunk, facts = judged.hunk, judged.facts
        if not (hunk and self._unit):
            return
        for twin in twins(hunk.function, facts.part, self._base) if facts and self._base is not self._unit else ():
            if facts_of(hunk, twin, same_function=False).as_before:
                reason = f"the file has this code again, unfixed, in {twin.name}"
                yield self._unfixed(hunk, twin, "unfixed_twin", reason)
        for caller in dict(unfixed_inline_copies(hunk, self._unit)):
            if not (facts and facts.part is caller and judged.status is not Status.ABSENT):
                yield self._unfixed(hunk, caller, INLINE_COPY, f"{caller.name} has the code of {hunk.name}, unfixed")

    def _unfixed(self, hunk: Hunk, part: Part, rule: str, reason: str) -> Judged:
        case = self._case(hunk, facts_of(hunk, part, same_function=False), Era.UNKNOWN)
        return Judged(self._change, hunk, self._path, *Verdict(Status.MISSING, reason), rule, case)

    def _case(self, hunk: Hunk, facts: Facts | None, era: Era) -> Case:
        judge, change = self._judge, self._change
        base = find_place(hunk, self._base) if self._base and era is not Era.UNKNOWN else None
        history, unit = judge.histories.get(change.path), partial(judge.upstream_unit, change.path)
        lineage = HunkLineage(
            hunk, change, facts, base, history, self._later, (self._base, self._unit), self._older_files, unit
        )
        return Case(hunk, facts, era, base, lineage, self._path is not None and not self.is_other)

    def _older_files(self) -> list[bytes]:
        paths = self._judge.split_from(self._change) if self._path is None else [self._path] * (self._era is Era.BEFORE)
        return [self._judge.tree.read(path) or b"" for path in paths]
