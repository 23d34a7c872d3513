"""Judges patches against one copy of their upstream."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from os import fsdecode
from zlib import crc32

from upfix.code.align import similarity
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary, is_build_file
from upfix.history import FileHistory
from upfix.model import FileChange, Patch
from upfix.results import FileEdit, Status
from upfix.scan.archive import Archive
from upfix.scan.descent import inherited_share, later_forms, statement_hashes
from upfix.scan.locate import Located, Sightings
from upfix.scan.place import Comparison
from upfix.scan.reading import Reading, read, read_exact
from upfix.scan.signature import Hunk, Signature
from upfix.scan.source import Source, source_of
from upfix.scan.tree import Tree
from upfix.scan.verdict import REWRITTEN, Era, Weight, by_descent, by_lines, verdict, weight

_NO_FILE = "the file that the fix changes is not here"
_CLEAR_LEAD = 1.1
"""How much nearer a file must be to upstream after a fix than before it, for history to speak."""
_FAIR_FIT, _SURE_FIT = 0.45, 0.7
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
    whole_file: Weight = Weight.FIRM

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
        return weight(self.hunk, self.status, self.reading) if self.hunk else self.whole_file


def judged_files(patch: Patch) -> list[FileChange]:
    """The files by which a patch is judged: its code or, if it has none, whatever it has."""
    shipped = [change for change in patch.files if not change.ancillary]
    return [change for change in shipped if not is_build_file(change.path)] or shipped or list(patch.files)


@dataclass(frozen=True)
class Judge:
    tree: Tree
    copy: Located
    archive: Archive
    histories: Mapping[str, FileHistory]
    sightings: Sightings
    _distances: dict[tuple[str, int], list[int]] = field(default_factory=dict)

    @property
    def root(self) -> str:
        return self.copy.root or "."

    @property
    def files(self) -> list[str]:
        """Every text file of the copy."""
        return [path for paths in self.sightings.by_name.values() for path in paths if self.copy.holds(path)]

    def source(self, path: str, change: FileChange) -> Source:
        return source_of(self.tree.read(path) or b"", language_of(change.path))

    def after(self, edits: Iterable[FileEdit]) -> "Judge":
        """A judge of the tree as some edits would leave it."""
        return replace(self, tree=self.tree.after(edits))

    def hunks(self, patch: Patch) -> list[Judged]:
        return [judged for change in judged_files(patch) for judged in self.file(patch, change)]

    def path_of(self, change: FileChange) -> str | None:
        """The copy's file for one that a patch changes."""
        paths = (self.copy.files.get(change.path), self.copy.expected(change.path), self.copy.expected(change.old_path))
        return next((path for path in paths if path and self.tree.read(path) is not None), None)

    def file(self, patch: Patch, change: FileChange) -> list[Judged]:
        path = self.path_of(change)
        content = self.tree.read(path) if path else None
        if (signature := self.archive.signature(change)) is None or not signature.hunks:
            return self._whole_file(change, path, content, is_text=signature is not None)
        if path is None or content is None:
            found = [Judged(change, hunk, None, Status.ABSENT, _NO_FILE) for hunk in signature.hunks]
        else:
            found = self._in_file(change, signature, path, content)
        return [
            self._by_descent(self._elsewhere(patch, signature, j) if j.status is Status.ABSENT else j) for j in found
        ]

    def _in_file(self, change: FileChange, signature: Signature, path: str, content: bytes) -> list[Judged]:
        era, base_blob = self.nearest(change, content)
        base_content = self.archive.content(base_blob) if base_blob else None
        own = comparison(signature, content, change)
        base = comparison(signature, base_content, change) if base_content not in (None, content) else None
        pristine = base_content is not None and (base is None or base.source.texts == own.source.texts)
        found = []
        for hunk in signature.hunks:
            reading = read_exact(own, hunk) if pristine and era is Era.AFTER else read(own, hunk)
            base_reading = reading if pristine else read(base, hunk) if base else None
            status, note = verdict(reading, base_reading, era)
            if status is not Status.FIXED and reading and not (base_reading and base_reading.tokens == reading.tokens):
                status, note = REWRITTEN if self._superseded(change, own, hunk, reading) else (status, note)
            found.append(Judged(change, hunk, path, status, note, reading, base_reading, era))
        return found

    def _superseded(self, change: FileChange, own: Comparison, hunk: Hunk, reading: Reading) -> bool:
        """Has the tree taken the hunk, and after it a later upstream commit that rewrote it?"""
        if reading.as_before or (history := self.histories.get(change.path)) is None:
            return False
        old = statement_hashes(self.archive.content(change.old_blob or "") or b"", change.path)
        novel = [
            statement for statement in own.source.statements(reading.at, reading.end) if crc32(statement) not in old
        ]
        for blob in later_forms(history, change.new_blob, hunk.added, novel):
            later = read(comparison(own.signature, self.archive.content(blob) or b"", change), hunk)
            if (
                later
                and abs(later.progress - reading.progress) < 0.05
                and similarity(later.tokens, reading.tokens) > 0.9
            ):
                if (later.flaw, later.doubt) == (reading.flaw, reading.doubt):
                    return True
        return False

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

    def distances(self, upstream_path: str, content: bytes) -> list[int]:
        """From a file of the tree to each version of an upstream file."""
        if (key := (upstream_path, hash(content))) not in self._distances:
            self._distances[key] = self.histories[upstream_path].distances(statement_hashes(content, upstream_path))
        return self._distances[key]

    def nearest(self, change: FileChange, content: bytes) -> tuple[Era, str | None]:
        """The upstream version before or after a change that a file is nearest to."""
        if (history := self.histories.get(change.path)) is None:
            return Era.UNKNOWN, None
        distances = self.distances(change.path, content)
        earlier = history.ancestors(change.old_blob)
        sides = earlier, history.descendants(change.new_blob) - earlier
        before, after = (min(side, key=lambda p: (distances[p], -p), default=None) for side in sides)
        if after is None or (before is not None and distances[before] <= distances[after]):
            return (Era.UNKNOWN, None) if before is None else (Era.BEFORE, history.versions[before].blob)
        if before is not None and distances[before] < _CLEAR_LEAD * distances[after]:
            return Era.UNKNOWN, None
        return Era.AFTER, history.versions[after].blob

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
        return [Judged(change, None, path, status, note, whole_file=Weight.NONE if is_text else Weight.FIRM)]

    def _elsewhere(self, patch: Patch, signature: Signature, judged: Judged) -> Judged:
        """Look for a hunk's code in the copy's other files, since upstream or the tree may have moved it."""
        change, hunk = judged.change, judged.hunk
        if hunk is None or (judged.reading and judged.reading.fit >= _SURE_FIT):
            return judged
        holders = self.sightings.holders(hunk.near)
        others = [p for p in holders if p != judged.path and self.copy.holds(p) and not is_ancillary(p)]
        for path in others[:_FILES_TRIED]:
            reading = read(comparison(signature, self.tree.read(path) or b"", change), hunk)
            if reading is None or reading.fit < (_FAIR_FIT if reading.same_function else _SURE_FIT):
                continue
            status, note = verdict(reading, None, Era.UNKNOWN)
            # Upstream may have had the same code there as well, and left it alone.
            theirs = self.archive.file_at(patch.upstream, patch.commit, self.copy.upstream_path(path))
            twin = read(comparison(signature, theirs, change), hunk) if theirs else None
            if status is not Status.ABSENT and not (twin and twin.fit > reading.fit - 0.2):
                return Judged(change, hunk, path, status, note, reading)
        return judged


def comparison(signature: Signature, content: bytes, change: FileChange) -> Comparison:
    return Comparison(signature, source_of(content, language_of(change.path)))
