"""Keeps the store's file histories in step with the clones, and gives out only those that are whole."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from itertools import chain
from os import fsdecode, fsencode

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.code.paths import is_code
from upfix.errors import GitError
from upfix.forked import ForkedWorkers
from upfix.git.history import HistoryReader, paths_at
from upfix.git.release_index import read_releases
from upfix.git.repository import Repository
from upfix.history import FileHistory
from upfix.model import Progress
from upfix.releases import Releases
from upfix.store.cache import program_digest
from upfix.store.contents import ContentWriter, Packs, get_content, has_content
from upfix.store.database import Store
from upfix.store.histories import (
    Indexed,
    all_histories,
    derived,
    get_history,
    get_outline,
    put_history,
    put_outline,
)

_OUTLINE_SAMPLES = 12
"""Commits whose files are listed. Few files come and go between so many."""
_FEWEST_VERSIONS_FOR_WORKERS = 500
"""Fewer are read before other processes would have started."""
_EMPTY = FileHistory((), (), {})
_WRONGLY_INDEXED = "an earlier upfix indexed it without some files (give --upstream to index it again)"


def source_names(paths: Iterable[bytes]) -> set[str]:
    return {posixpath.basename(path) for path in map(fsdecode, paths) if is_code(path)}


def _read_history(reader: HistoryReader, packs: Packs, path: str) -> FileHistory | GitError:
    """The contents of its versions go into the store."""
    try:
        with ContentWriter(packs.add, packs.among(reader.blobs(path)).__contains__) as writer:
            return reader.history(path, writer.add)
    except GitError as error:
        return error


class HistoryIndex:
    def __init__(self, store: Store, progress: Progress) -> None:
        self._store = store
        self._progress = progress
        self.outline = cache(partial(get_outline, store))
        self._is_sound = cache(self._check_unverified)

    def histories(
        self, upstream: str, clone: Repository | None, commits_by_path: Mapping[str, Collection[str]]
    ) -> dict[str, Indexed]:
        """Each path's history, reaching the commits given for it, or else its `gap`.

        With no clone, a path that was never indexed is left out.
        """
        known = {path: found for path in commits_by_path if (found := get_history(self._store, upstream, path))}
        if clone is None:
            return {path: self._checked(upstream, found) for path, found in known.items()}
        stale = {}
        for path, commits in commits_by_path.items():
            old = known.get(path)
            if not (old and old.verified and old.refs == clone.state and old.commits.issuperset(commits)):
                stale[path] = frozenset(commits).union(old.commits if old else ())
        return known | self._index(upstream, clone, stale, known) if stale else known

    def paths(self, upstream: str, clone: Repository | None, commits: Collection[str]) -> frozenset[bytes]:
        """Upstream's files at some of these commits. Only with no clone do earlier scans have a say."""
        if clone is None or not (sample := sorted(c for c in commits if c in clone.objects)[:_OUTLINE_SAMPLES]):
            return self.outline(upstream).paths

        def listed() -> frozenset[bytes]:
            return frozenset(path for commit in sample for path in paths_at(clone, commit))

        return derived(self._store, f"paths {sha256(' '.join(sample).encode()).hexdigest()}", frozenset[bytes], listed)

    def file_names(self, upstream: str, clone: Repository) -> Collection[str]:
        """The names of the source files on the default branch."""

        if not (tip := clone.find(clone.default_branch)):
            return source_names(self.outline(upstream).index.files)

        def listed() -> bytes:
            return fsencode("/".join(sorted(source_names(paths_at(clone, tip)))))

        names = derived(self._store, f"names {upstream}", bytes, listed, stamp=f"{program_digest().hex()} {tip}")
        return fsdecode(names).split("/") if names else ()

    def releases(self, upstream: str, clone: Repository, commits: Collection[str]) -> Releases:
        """A shallow clone lacks tags, and what they hold, so the stored index stays."""
        outline = self.outline(upstream)
        try:
            index = outline.index if clone.shallow_ends else read_releases(clone, commits, outline.index)
        except GitError:
            return outline.index
        if index is not outline.index:
            put_outline(self._store, upstream, replace(outline, index=index))
            self.outline.cache_clear()
        return index

    def _index(
        self, upstream: str, clone: Repository, stale: Mapping[str, frozenset[str]], known: Mapping[str, Indexed]
    ) -> dict[str, Indexed]:
        self._progress("Reading upstream's history", 0, 0)
        commits = sorted(commit for commit in frozenset[str]().union(*stale.values()) if commit in clone.objects)
        reader = HistoryReader(clone, stale, commits)
        self._extend_outline(upstream, clone, commits, tuple(reader.releases))
        unchanged = {
            path: old.history
            for path in stale
            if (old := known.get(path)) and old.verified and list(old.history.positions) == reader.blobs(path)
        }
        reader.prefetch([path for path in stale if path not in unchanged])
        sizes = {path: len(reader.blobs(path)) for path in stale if path not in unchanged}
        workers = ForkedWorkers(Packs(self._store))
        read = partial(_read_history, reader, workers.shared)
        longest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
        histories = chain(
            ((path, replace(history, releases=reader.released(path))) for path, history in unchanged.items()),
            workers.map(read, longest_first, alone=sum(sizes.values()) < _FEWEST_VERSIONS_FOR_WORKERS),
        )
        fresh = {}
        for done, (path, history) in enumerate(histories):
            self._progress("Indexing the history of the files concerned", done, len(stale))
            if isinstance(history, GitError):
                gap = Indexed(_EMPTY, clone.state, stale[path], gap=history.reason)
                fresh[path] = self._instead(upstream, path, gap, known.get(path))
            else:
                fresh[path] = Indexed(history, clone.state, stale[path], verified=True)
                put_history(self._store, upstream, path, fresh[path])
        clone.forget()  # the store has them now, and a scan keeps many clones open
        return {path: fresh[path] for path in stale}

    def _instead(self, upstream: str, path: str, gap: Indexed, old: Indexed | None) -> Indexed:
        """For a history that the clone cannot give: the stored one, if that is whole and reaches the same commits."""
        if old is None or old.gap:
            put_history(self._store, upstream, path, gap)  # so that it still counts once the clone is gone
            return gap
        # An unverified history of this same state was read from a clone that lacked as much.
        is_whole = old.verified or (old.refs != gap.refs and self._is_sound(upstream))
        return old if is_whole and old.commits >= gap.commits else gap

    def _extend_outline(self, upstream: str, clone: Repository, commits: list[str], releases: tuple[str, ...]) -> None:
        old = self.outline(upstream)
        paths = old.paths | self.paths(upstream, clone, commits)
        if clone.shallow_ends:  # it lacks the older tags
            releases = tuple(dict.fromkeys([*old.releases, *releases]))
        put_outline(self._store, upstream, replace(old, paths=paths, releases=releases))
        self.outline.cache_clear()

    def _checked(self, upstream: str, indexed: Indexed) -> Indexed:
        if indexed.verified or indexed.gap or self._is_sound(upstream):
            return indexed
        return replace(indexed, history=_EMPTY, gap=_WRONGLY_INDEXED)

    def _check_unverified(self, upstream: str) -> bool:
        """Did the clone have its blobs when the unverified histories were read?

        A rename that was missed leaves no trace. So one history with a missing version condemns them all.
        """
        unverified = (indexed.history for indexed in all_histories(self._store, upstream) if not indexed.verified)
        return all(map(self._has_every_version, unverified))

    def _has_every_version(self, history: FileHistory) -> bool:
        """A version that was taken for empty has no content in the store, or one that came later and does not fit."""
        if not all(has_content(self._store, version.blob) for version in history.versions):
            return False
        sizes = history.distances(set())
        for version, size in zip(history.versions, sizes, strict=True):
            if size <= 1:  # an empty file has the one empty statement
                language = language_of(history.paths[0].decode(errors="replace"))
                if len(fingerprint(get_content(self._store, version.blob) or b"", language)) > size:
                    return False
        return True
