"""Judges patches against one copy of their upstream."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import fsdecode
from zlib import crc32

from upfix.code.align import Change
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary, is_build_file
from upfix.history import FileHistory, blob_id
from upfix.model import FileChange, Patch
from upfix.results import FileEdit, Status
from upfix.scan.archive import Archive
from upfix.scan.descent import inherited_share, later_forms, statement_hashes
from upfix.scan.index import TreeIndex
from upfix.scan.locate import Located
from upfix.scan.place import Comparison
from upfix.scan.reading import Reading, read, read_exact, read_leftover
from upfix.scan.signature import Hunk, Signature
from upfix.scan.source import Source, changes_between, source_of
from upfix.scan.tree import Tree
from upfix.scan.verdict import FAIR_FIT, REWRITTEN, Weight, by_descent, by_lines, verdict, weight
from upfix.scan.versions import Era, Versions

_NO_FILE = "the file that the fix changes is not here"
_IN_CONFLICT = "the code here is between conflict markers"
_NEARBY = 50
_FEW_HUNKS = 2
_SURE_FIT = 0.7
_FILES_TRIED = 3


@dataclass(frozen=True, slots=True)
class Judged:
    """One hunk against a tree. `path` is None where the tree has no file for it; `hunk` where the file is not text."""

    change: FileChange
    hunk: Hunk | None
    path: str | None
    status: Status
    note: str
    reading: Reading | None = None
    base: Reading | None = None
    era: Era = Era.UNKNOWN
    set_weight: Weight | None = None

    @property
    def already(self) -> bool:
        """Does the tree have the code that the hunk adds, whatever it has it from?"""
        return self.reading is not None and (self.reading.gained or 0) > 0.9

    @property
    def untouched(self) -> bool:
        """Is the tree's code here just as in some upstream version?"""
        return self.era is not Era.UNKNOWN and (self.reading and self.reading.tokens) == (
            self.base and self.base.tokens
        )

    @property
    def weight(self) -> Weight:
        return self.set_weight or (weight(self.hunk, self.status, self.reading) if self.hunk else Weight.FIRM)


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
    sightings: TreeIndex

    @property
    def root(self) -> str:
        return self.copy.label or self.copy.root or "."

    @property
    def files(self) -> list[str]:
        """Every text file of the copy."""
        return [path for paths in self.sightings.by_name.values() for path in paths if self.copy.holds(path)]

    def source(self, path: str, change: FileChange) -> Source:
        return source_of(self.tree.read(path) or b"", language_of(change.path))

    def after(self, edits: Iterable[FileEdit]) -> "Judge":
        """A judge of the tree as some edits would leave it."""
        return replace(self, tree=self.tree.after(edits))

    def hunks(self, patch: Patch) -> Iterator[Judged]:
        return (judged for change in judged_files(patch) for judged in self.file(patch, change))

    def path_of(self, change: FileChange) -> str | None:
        """The copy's file for one that a patch changes."""
        paths = (self.copy.files.get(change.path), self.copy.expected(change.path), self.copy.expected(change.old_path))
        return next((path for path in paths if path and self.tree.read(path) is not None), None)

    def file(self, patch: Patch, change: FileChange) -> Iterator[Judged]:
        path = self.path_of(change)
        content = self.tree.read(path) if path else None
        if (signature := self.archive.signature(change)) is None or not signature.hunks:
            yield from self._whole_file(change, path, content, is_text=signature is not None)
            return
        found: Iterator[Judged]
        if not signature.before and not content:
            found = (self._new_file(patch, change, hunk, path) for hunk in signature.hunks)
        elif path is None or content is None:
            found = (Judged(change, hunk, None, Status.ABSENT, _NO_FILE) for hunk in signature.hunks)
        else:
            found = self._in_file(change, signature, path, content)
        for judged in found:
            yield self._by_descent(
                self._elsewhere(patch, signature, judged) if judged.status is Status.ABSENT else judged
            )

    def _new_file(self, patch: Patch, change: FileChange, hunk: Hunk, path: str | None) -> Judged:
        """It is lacking where the copy has its folder, unless upstream has dropped it again."""
        expected = self.copy.expected(change.path)
        has_place = expected is not None and self.tree.has_folder(posixpath.dirname(expected))
        if not has_place or self.archive.file_at(patch.upstream, "HEAD", change.path) == b"":
            return Judged(change, hunk, path, Status.ABSENT, _NO_FILE, set_weight=Weight.SUPPORT)
        return Judged(
            change, hunk, path, Status.MISSING, f"it lacks the new file {expected}", set_weight=Weight.SUPPORT
        )

    def _in_file(self, change: FileChange, signature: Signature, path: str, content: bytes) -> Iterator[Judged]:
        era, base_blob = self.nearest(change, content)
        base_content = self.archive.content(base_blob) if base_blob else None
        own = comparison(signature, content, change, unfixed=era is Era.BEFORE and content == base_content)
        base = None if base_content is None else comparison(signature, base_content, change)
        own_edits = changes_between(base.source, own.source) if base else None
        for hunk in signature.hunks:
            is_upstreams = era is Era.AFTER and own_edits == []
            # History speaks for upstream's own later code, unless upstream may have lost a small fix again.
            may_be_lost = len(signature.hunks) <= _FEW_HUNKS and not _has_all(content, change.path, hunk.added)
            reading = read_exact(own, hunk) if is_upstreams and not may_be_lost else read(own, hunk)
            if reading and own.source.in_conflict(reading.at, reading.end):
                yield Judged(change, hunk, path, Status.UNKNOWN, _IN_CONFLICT, reading, set_weight=Weight.FIRM)
                continue
            base_reading = None if base is None else read(base, hunk) if _edited(own_edits or [], reading) else reading
            status, note = verdict(reading, base_reading, era)
            edited = reading and not (base_reading and base_reading.tokens == reading.tokens)
            if status is not Status.FIXED and reading and edited and self._superseded(change, own, hunk, reading):
                status, note = REWRITTEN
            if status is Status.FIXED and not is_upstreams and (leftover := read_leftover(own, hunk)):
                yield Judged(change, hunk, path, Status.MISSING, "the file has this code again, unfixed", leftover)
            yield Judged(change, hunk, path, status, note, reading, base_reading, era)

    def _superseded(self, change: FileChange, own: Comparison, hunk: Hunk, reading: Reading) -> bool:
        """Has the tree taken the hunk, and after it a later upstream commit that rewrote it?"""
        if reading.as_before or (history := self.histories.get(change.path)) is None:
            return False
        old = statement_hashes(self.archive.content(change.old_blob or "") or b"", change.path)
        novel = [found for found in own.source.statements(reading.at, reading.end) if crc32(found) not in old]
        contents = (
            self.archive.content(blob) or b"" for blob in later_forms(history, change.new_blob, hunk.added, novel)
        )
        return any(reading.is_like(read(comparison(own.signature, content, change), hunk)) for content in contents)

    def _by_descent(self, judged: Judged) -> Judged:
        """Where the tree has an old upstream version that looks little like the hunk's place, ask what became of it."""
        change, hunk, reading = judged.change, judged.hunk, judged.reading
        if not (hunk and (history := self.histories.get(change.path))) or hunk.supporting:
            return judged
        if judged.path is None:
            paths = list(filter(None, (self.copy.expected(fsdecode(path)) for path in history.split_from)))
        elif judged.era is Era.BEFORE and judged.untouched:
            paths = [judged.path]
        else:
            return judged
        if reading and reading.fit >= _SURE_FIT and judged.status is not Status.UNKNOWN:
            return judged
        for path in paths:
            own = statement_hashes(self.tree.read(path) or b"", change.path)
            near, core = (
                inherited_share(history, change.old_blob, at, own) for at in (hunk.near, hunk.core or hunk.near)
            )
            status, note = by_descent(near, core)
            if status is not judged.status:
                return replace(judged, path=path, status=status, note=note)
        return judged

    @property
    def histories(self) -> Mapping[str, FileHistory]:
        return self.versions.histories

    def nearest(self, change: FileChange, content: bytes) -> tuple[Era, str | None]:
        return self.versions.nearest(change, content)

    def branch_has(self, mirror: Patch, judged: Judged) -> bool:
        """Was the code at a hunk's place on the branch that a mirror was made for?"""
        change, signature = judged.change, self.archive.signature(judged.change)
        blobs = (file.old_blob for file in mirror.files if file.path == change.path and file.old_blob)
        content = next(map(self.archive.content, blobs), None)
        content = content or self.archive.file_at(mirror.upstream, mirror.commit, change.path)
        if not (content and signature and judged.hunk):
            return False
        reading = read(comparison(signature, content, change), judged.hunk)
        return reading is not None and reading.fit >= FAIR_FIT and not reading.other_function

    def pristine_era(self, patch: Patch) -> Era:
        """Where the copy stands to a patch, if each file concerned is byte for byte one of upstream's."""
        eras = set()
        for change in judged_files(patch):
            path, history = self.path_of(change), self.histories.get(change.path)
            if not (path and history) or blob_id(content := self.tree.read(path) or b"") not in history.positions:
                return Era.UNKNOWN
            era, nearest = self.nearest(change, content)
            eras.add(era if nearest == blob_id(content) else Era.UNKNOWN)
        return eras.pop() if len(eras) == 1 else Era.UNKNOWN

    def _whole_file(
        self, change: FileChange, path: str | None, content: bytes | None, *, is_text: bool
    ) -> list[Judged]:
        """A change with no tokens to go by: to a binary file, or to comments and spacing alone."""
        before, after = (self.archive.content(blob) if blob else None for blob in (change.old_blob, change.new_blob))
        if change.old_blob == change.new_blob:
            return []
        if content is None:
            status, note = Status.ABSENT, _NO_FILE
        elif content in (before, after):
            status = Status.FIXED if content == after else Status.MISSING
            note = f"the file is upstream's from {'after' if content == after else 'before'} the fix"
        elif self.nearest(change, content)[0] is Era.AFTER:
            status, note = REWRITTEN
        elif is_text:
            status, note = by_lines(before or b"", after or b"", content)
        else:
            status, note = Status.UNKNOWN, "the file differs from upstream's, which is not text or is not in the store"
        return [Judged(change, None, path, status, note, set_weight=Weight.NONE if is_text else None)]

    def _elsewhere(self, patch: Patch, signature: Signature, judged: Judged) -> Judged:
        """Look for a hunk's code in the copy's other files, since upstream or the tree may have moved it."""
        change, hunk = judged.change, judged.hunk
        if hunk is None or (judged.reading and judged.reading.fit >= _SURE_FIT):
            return judged
        holders = self.sightings.holders(hunk.near)
        others = [p for p in holders if p != judged.path and self.copy.may_own(p) and not is_ancillary(p)]
        for path in others[:_FILES_TRIED]:
            reading = read(comparison(signature, self.tree.read(path) or b"", change), hunk)
            if reading is None or reading.fit < (FAIR_FIT if reading.same_function else _SURE_FIT):
                continue
            status, note = verdict(reading, None, Era.UNKNOWN)
            # Upstream may have had the same code there as well, and left it alone.
            theirs = self.archive.file_at(patch.upstream, patch.commit, self.copy.upstream_path(path))
            twin = read(comparison(signature, theirs, change), hunk) if theirs else None
            if status is not Status.ABSENT and not (twin and twin.fit > reading.fit - 0.2):
                return Judged(change, hunk, path, status, note, reading)
        return judged


def _has_all(content: bytes, path: str, statements: frozenset[bytes]) -> bool:
    return bool(statements) and statement_hashes(content, path).issuperset(map(crc32, statements))


def _edited(own_edits: list[Change], reading: Reading | None) -> bool:
    """May the tree's own edits bear on a reading? If not, its nearest upstream version reads the same."""
    if reading is None or reading.fit < FAIR_FIT:
        return bool(own_edits)
    return any(edit.b_start - _NEARBY <= reading.end and reading.at <= edit.b_end + _NEARBY for edit in own_edits)


def comparison(signature: Signature, content: bytes, change: FileChange, *, unfixed: bool = False) -> Comparison:
    return Comparison(signature, source_of(content, language_of(change.path)), unfixed=unfixed)
