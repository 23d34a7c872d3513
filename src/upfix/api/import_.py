"""Packs and REEF's datasets into the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BufferedReader
from os import fsdecode
from pathlib import Path

from upfix.advisories.merging import outlives
from upfix.collect.gaps import Cause
from upfix.collect.parts import joined, part_of, with_part
from upfix.dataset import pack, reef
from upfix.errors import InputError
from upfix.model import Fix, Progress, Relation, RelationType, Role, no_progress
from upfix.publishing import packed_name, renamed
from upfix.store import histories
from upfix.store.contents import ContentWriter, content_writer
from upfix.store.database import Store, open_store
from upfix.store.explanations import Explanation, get_explanation, put_explanation
from upfix.store.fixes import count_by, get_fix, put_fix
from upfix.store.upstreams import get_clone

_LARGEST_REEF_FILE = 4 << 30


@dataclass(frozen=True, slots=True)
class Imported:
    stored: int
    unchanged: int
    skipped: list[str]
    """Rows and files that could not be used, each with its reason."""


def import_files(
    paths: Sequence[Path | str], *, home: Path | None = None, progress: Progress = no_progress
) -> Imported:
    """Read packs and REEF files, which are told apart by content. If one is damaged, the store stays as it was."""
    with open_store(home, write=True) as store, store.transaction(), content_writer(store) as contents:
        importer = _Importer(store, contents, progress)
        for path in map(Path, paths):
            with path.open("rb") as stream:
                try:
                    importer.read(stream, path)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from error
    return Imported(len(importer.stored), len(importer.seen - importer.stored), importer.skipped)


@dataclass
class _Importer:
    store: Store
    contents: ContentWriter
    progress: Progress
    seen: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)
    _changes: dict[str, bytes] = field(default_factory=dict)

    def read(self, stream: BufferedReader, path: Path) -> None:
        if stream.peek().startswith(pack.MAGIC):
            local = {packed_name(name): name for name in count_by(self.store, "upstream")}
            for done, entry in enumerate(pack.read_pack(stream)):
                self.progress(f"Reading {path.name}", done, 0)
                self._take_entry(_with_local_names(entry, local))
        elif path.stat().st_size > _LARGEST_REEF_FILE:
            raise InputError("it is over 4 GiB: divide it")
        else:
            self._read_reef(stream.read(), path)

    def _take_entry(self, entry: pack.Entry) -> None:
        store = self.store
        match entry:
            case Fix():
                stored = self._stored(entry)
                self._put(_updated(stored, entry, keep=[name for name in stored.upstreams if get_clone(store, name)]))
            case pack.Content():
                self.contents.add(entry.blob, entry.data)
            case pack.Note() if entry.fix in self.seen and (fix := get_fix(store, entry.fix)):
                self._explain(fix, entry.text)
            # What a clone on this machine has shown outranks what a pack says.
            case pack.History() if not get_clone(store, entry.upstream):
                histories.put_history(store, entry.upstream, fsdecode(entry.path), entry.indexed)
            case pack.Upstream() if not get_clone(store, entry.name):
                paths = histories.get_outline(store, entry.name).paths | entry.outline.paths
                histories.put_outline(store, entry.name, replace(entry.outline, paths=paths))

    def _read_reef(self, data: bytes, path: Path) -> None:
        faults, usable = [], 0
        for line, document in reef.documents(data):
            self.progress(f"Reading {path.name}", usable, 0)
            try:
                commit = reef.read_row(document)
            except InputError as error:
                faults.append(f"line {line}: {error}")
                continue
            faults += [f"line {line}: {fault}" for fault in commit.faults]
            usable += 1
            for blob, content in commit.contents.items():
                self.contents.add(blob, content)
            fix = self._with_commit(self._stored(Fix(commit.advisory)), commit)
            self._put(fix)
            self._explain(fix, commit.explanation)
        if not usable:
            raise InputError(f"it holds no REEF row that can be used{''.join(f' ({fault})' for fault in faults[:1])}")
        self.skipped += [f"{path}, {fault}" for fault in faults]

    def _with_commit(self, fix: Fix, commit: reef.ReefCommit) -> Fix:
        """A row adds to imported patches only. Collected ones were judged against upstream's whole history."""
        patch = commit.patch
        part = part_of(fix, patch.upstream)
        if any(known.reason != reef.IMPORTED or known.commit == patch.commit for known in part.patches):
            return fix
        relations = part.relations
        self._changes[patch.commit] = commit.change
        required = (known.commit for known in part.patches if known.role is Role.REQUIRED)
        twin = next((known for known in required if self._changes.get(known) == commit.change), None)
        if twin and patch.role in (Role.REQUIRED, Role.ALTERNATIVE):
            patch = replace(patch, role=Role.ALTERNATIVE)
            relations += (Relation(RelationType.MIRROR, twin, (patch.commit,), "they change the same lines"),)
        # A file that is lacking must not let a scan pass on the others.
        faults = [Cause.NO_CONTENT.gap(patch.upstream, f"in the imported row, {fault}") for fault in commit.faults[:1]]
        gaps = (*(part.gaps if part.patches else ()), *faults)
        part = replace(part, patches=(*part.patches, patch), relations=relations, gaps=gaps)
        advisory = replace(fix.advisory, links=tuple(dict.fromkeys(fix.advisory.links + commit.advisory.links)))
        return with_part(replace(fix, advisory=advisory), patch.upstream, part)

    def _stored(self, fix: Fix) -> Fix:
        """What the store has under this id, or else an empty fix."""
        stored = get_fix(self.store, fix.id)
        return stored if stored and stored.id.upper() == fix.id.upper() else Fix(fix.advisory)

    def _put(self, fix: Fix) -> None:
        self.seen.add(fix.id)
        if fix != get_fix(self.store, fix.id):
            put_fix(self.store, fix)
            self.stored.add(fix.id)

    def _explain(self, fix: Fix, text: str) -> None:
        old = get_explanation(self.store, fix)
        if text and (old is None or (old.author, old.state) == ("imported", "unreviewed")):
            put_explanation(self.store, fix, Explanation(text, "imported"))


def _with_local_names(entry: pack.Entry, local: Mapping[str, str]) -> pack.Entry:
    """An upstream that this store knows by its path is the same one in a pack, which does not tell the path."""
    match entry:
        case Fix():
            return renamed(entry, {name: local.get(name, name) for name in entry.upstreams})
        case pack.History():
            entry.upstream = local.get(entry.upstream, entry.upstream)
        case pack.Upstream():
            entry.name = local.get(entry.name, entry.name)
    return entry


def _updated(stored: Fix, packed: Fix, keep: Sequence[str]) -> Fix:
    """The pack's part for each upstream, unless that would lose patches that are newer, or are from `keep`."""
    is_newer = stored.advisory.modified > packed.advisory.modified
    parts = {name: part_of(packed, name) for name in packed.upstreams}
    kept = {
        name: part
        for name in stored.upstreams
        if (part := part_of(stored, name)).patches or name not in parts
        if is_newer or name in keep or name not in parts or not parts[name].patches
    }
    advisory = stored.advisory if is_newer else packed.advisory
    for one, other in ((stored.advisory, packed.advisory), (packed.advisory, stored.advisory)):
        if outlives(one, other) and not set(one.aliases) <= set(other.aliases):
            advisory = one  # the side that holds the rejection has not seen this advisory
    return joined(advisory, parts | kept) if kept else replace(packed, advisory=advisory)
