"""Judges patches against one copy of their upstream."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary, is_build_file
from upfix.history import FileHistory
from upfix.model import FileChange, Patch
from upfix.results import FileEdit, Status
from upfix.scan.archive import Archive
from upfix.scan.locate import Located, Sightings, telling
from upfix.scan.place import Comparison
from upfix.scan.reading import Reading, read
from upfix.scan.signature import Hunk, Signature
from upfix.scan.source import Source, source_of
from upfix.scan.tree import Tree
from upfix.scan.verdict import REWRITTEN, Era, Weight, verdict, weight

_NO_FILE = "the file that the fix changes is not here"
_CLEAR_LEAD = 1.1
"""How much nearer a file must be to upstream after a fix than before it, for history to speak."""
_FAIR_FIT, _SURE_FIT = 0.45, 0.7
_NEARBY_LINES = 15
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
        return self.reading is not None and self.base is not None and self.reading.tokens == self.base.tokens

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
        if content is None:
            found = [Judged(change, hunk, None, Status.ABSENT, _NO_FILE) for hunk in signature.hunks]
        else:
            era, base_blob = self.nearest(change, content)
            base_content = self.archive.content(base_blob) if base_blob else None
            own = comparison(signature, content, change)
            base = comparison(signature, base_content, change) if base_content not in (None, content) else None
            found = []
            for hunk in signature.hunks:
                reading = read(own, hunk)
                base_reading = read(base, hunk) if base else reading if base_content else None
                found.append(
                    Judged(change, hunk, path, *verdict(reading, base_reading, era), reading, base_reading, era)
                )
        return [self._elsewhere(patch, signature, j) if j.status is Status.ABSENT else j for j in found]

    def distances(self, upstream_path: str, content: bytes) -> list[int]:
        """From a file of the tree to each version of an upstream file."""
        if (key := (upstream_path, hash(content))) not in self._distances:
            statements = fingerprint(content, language_of(upstream_path))
            self._distances[key] = self.histories[upstream_path].distances(statements)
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
        else:
            cause = "changes only comments or spacing in it" if is_text else "changes it, and it is not text at hand"
            status, note = Status.UNKNOWN, f"the file differs from upstream's; the patch {cause}"
        return [Judged(change, None, path, status, note, whole_file=Weight.NONE if is_text else Weight.FIRM)]

    def _elsewhere(self, patch: Patch, signature: Signature, judged: Judged) -> Judged:
        """Look for a hunk's code in the copy's other files, since upstream or the tree may have moved it."""
        change, hunk = judged.change, judged.hunk
        old = self.archive.content(change.old_blob) if change.old_blob else None
        if hunk is None or old is None or (judged.reading and judged.reading.fit >= _SURE_FIT):
            return judged
        lines = old.split(b"\n")[max(hunk.line - _NEARBY_LINES, 0) : hunk.line + _NEARBY_LINES]
        holders = self.sightings.holders(telling(b"\n".join(lines), change.path))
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
