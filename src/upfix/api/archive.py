"""Answers the scanner's and the porter's questions about upstream from the store, which a clone fills on first need."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from hashlib import sha256

from upfix.api.upstreams import open_clone
from upfix.code.languages import is_binary, language_of
from upfix.errors import GitError
from upfix.git import history as git
from upfix.git.repository import Repository
from upfix.history import FileHistory
from upfix.model import FileChange, Progress, no_progress
from upfix.scan.fingerprints import FINGERPRINT_FORMAT, FileFingerprint, fingerprint_of
from upfix.scan.signature import SIGNATURE_FORMAT, Signature, sign
from upfix.store import histories as stored
from upfix.store.contents import ContentWriter, get_content, has_content
from upfix.store.database import Store

_OUTLINE_SAMPLES = 12


class StoredArchive:
    """An `upfix.scan.archive.Archive`."""

    def __init__(self, store: Store, progress: Progress = no_progress) -> None:
        self._store = store
        self._progress = progress
        self._clone = cache(lambda upstream: open_clone(store, upstream))
        self._outline = cache(lambda upstream: stored.get_outline(store, upstream))
        self._content = lru_cache(maxsize=64)(lambda blob: get_content(store, blob))
        self._signature = lru_cache(maxsize=512)(self._sign)

    def content(self, blob: str) -> bytes | None:
        return self._content(blob)

    def signature(self, change: FileChange) -> Signature | None:
        return self._signature(change.old_blob, change.new_blob, change.path)

    def fingerprint(self, path: str, blobs: Collection[str]) -> FileFingerprint:
        language, kept = language_of(path), sorted(blob for blob in blobs if has_content(self._store, blob))
        key = f"fingerprint {FINGERPRINT_FORMAT} {language.name} {sha256(' '.join(kept).encode()).hexdigest()}"
        return stored.derived(
            self._store, key, FileFingerprint, lambda: fingerprint_of(filter(None, map(self.content, kept)), language)
        )

    def histories(self, upstream: str, commits_by_path: Mapping[str, Collection[str]]) -> dict[str, FileHistory]:
        known = {path: found for path in commits_by_path if (found := stored.get_history(self._store, upstream, path))}
        if clone := self._clone(upstream):
            refs = clone.state
            stale = {
                path: frozenset(commits).union(known[path].commits if path in known else ())
                for path, commits in commits_by_path.items()
                if path not in known or known[path].refs != refs or not known[path].commits.issuperset(commits)
            }
            if stale:
                known |= self._index(upstream, clone, refs, stale, known)
        return {path: indexed.history for path, indexed in known.items()}

    def paths(self, upstream: str) -> Collection[bytes]:
        return self._outline(upstream).paths

    def releases(self, upstream: str) -> tuple[str, ...]:
        return self._outline(upstream).releases

    def file_at(self, upstream: str, commit: str, path: str) -> bytes | None:
        if (clone := self._clone(upstream)) is None:
            return None
        try:
            if (blob := git.blob_at(clone, commit, path)) is None:
                return b""
            clone.prefetch([blob])
            return clone.blob(blob)
        except GitError:
            return None

    def search(self, upstream: str, commit: str, words: Collection[bytes]) -> list[str] | None:
        clone = self._clone(upstream)
        return git.files_with_words(clone, commit, words) if clone else None

    def _sign(self, old_blob: str | None, new_blob: str | None, path: str) -> Signature | None:
        def make() -> Signature:
            before, after = (self.content(blob) if blob else b"" for blob in (old_blob, new_blob))
            if before is None or after is None or is_binary(before) or is_binary(after):
                raise _NotTextError
            return sign(before, after, language)

        language = language_of(path)
        key = f"signature {SIGNATURE_FORMAT} {language.name} {old_blob} {new_blob}"
        try:
            return stored.derived(self._store, key, Signature, make)
        except _NotTextError:
            return None

    def _index(
        self,
        upstream: str,
        clone: Repository,
        refs: str,
        stale: Mapping[str, frozenset[str]],
        known: Mapping[str, stored.Indexed],
    ) -> dict[str, stored.Indexed]:
        self._progress("Reading upstream's history", 0, 0)
        commits = sorted(commit for commit in frozenset[str]().union(*stale.values()) if commit in clone.objects)
        reader = git.HistoryReader(clone, stale, commits)
        samples = commits[:_OUTLINE_SAMPLES]
        paths = self._outline(upstream).paths.union(*(git.paths_at(clone, commit) for commit in samples))
        stored.put_outline(self._store, upstream, stored.Outline(paths, tuple(reader.releases)))
        self._outline.cache_clear()
        fresh = {}
        for done, path in enumerate(stale):
            self._progress("Indexing the history of the files concerned", done, len(stale))
            with self._store.transaction(), ContentWriter(self._store) as writer:
                if path in known and list(known[path].history.positions) == reader.blobs(path):
                    history = replace(known[path].history, releases=reader.released(path))
                else:
                    history = reader.history(path, writer.add)
                fresh[path] = stored.Indexed(history, refs, stale[path])
                stored.put_history(self._store, upstream, path, fresh[path])
        return fresh


class _NotTextError(Exception):
    """A side of a change is lacking or binary, so that nothing is to be kept for it."""
