"""Answers the scanner's and the porter's questions about upstream from the store, which a clone fills on first need."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from hashlib import sha256
from pathlib import Path

from upfix.api.fix_index import stored_index
from upfix.api.histories import HistoryIndex, source_names
from upfix.api.tracked import TrackedFixes
from upfix.code.languages import language_of
from upfix.errors import GitError, MissingContentError
from upfix.git import history as git
from upfix.git.repository import Repository
from upfix.git.trees import files_at
from upfix.git.walks import oldest_first
from upfix.history import FileHistory, blob_id
from upfix.model import Fix, Patch, Progress, no_progress
from upfix.releases import Releases
from upfix.results import Basis, Finding, Scan, Status
from upfix.scan.copies.fingerprints import FileFingerprint, fingerprint_key, fingerprint_of
from upfix.scan.copies.fix_index import FixIndex
from upfix.scan.sought import index_fixes
from upfix.store import histories as stored
from upfix.store.cache import Cache, open_cache
from upfix.store.contents import count_contents, get_content, has_content
from upfix.store.database import Store
from upfix.store.fixes import fixes_having
from upfix.store.rows import encoded
from upfix.store.upstreams import open_clone


@dataclass(frozen=True, slots=True)
class Consulted:
    """The upstreams that a scan has asked about."""

    histories: set[str] = field(default_factory=set)
    file_names: set[str] = field(default_factory=set)


class StoredArchive:
    """An `upfix.scan.archive.Archive`. Unless `offline`, a clone of upfix's own fetches the blobs that it lacks."""

    def __init__(self, store: Store, progress: Progress = no_progress, *, offline: bool = False) -> None:
        self.store = store
        self._progress = progress
        self.consulted = Consulted()
        self._open_clone = cache(partial(open_clone, store, offline=offline))
        self._has_failed = False
        self._index = HistoryIndex(store, progress)
        self._gaps: dict[tuple[str, str], str] = {}
        """By upstream and commit: why something that was asked for it could not be read."""
        self._commits: dict[str, set[str]] = {}
        """By upstream: those of the fixes, which the first request for histories names."""
        self._paths = cache(lambda name: self._index.paths(name, self._clone(name), self._commits.get(name, ())))
        self._content = lru_cache(maxsize=64)(lambda blob: get_content(store, blob))
        self._kept: dict[str, bytes] = {}
        self._fixes = cache(lambda upstream: list(fixes_having(store, "upstream", upstream)))

    @property
    def answered_all(self) -> bool:
        """If not, the same questions may get better answers later."""
        return not (self._gaps or self._has_failed)

    def state_of(self, consulted: Consulted) -> str:
        """A digest that changes with the answers about these upstreams."""
        state: list[object] = [count_contents(self.store)]
        for upstream in sorted(consulted.histories):
            clone = self._open_clone(upstream)
            state += [clone and (clone.state, clone.find(clone.default_branch))]
            state += [stored.histories_digest(self.store, upstream)]
        state += [sorted(self._file_names(upstream)) for upstream in sorted(consulted.file_names)]
        return sha256(encoded(state).encode()).hexdigest()

    def _clone(self, upstream: str) -> Repository | None:
        self.consulted.histories.add(upstream)
        return self._open_clone(upstream)

    def with_gaps(self, scan: Scan, fixes: Iterable[Fix]) -> Scan:
        """`scan` with `unknown` for each clean finding that was judged without some of upstream's files."""
        if not self._gaps:
            return scan
        reasons = {
            (fix.id, patch.upstream): self._gaps[patch.upstream, patch.commit]
            for fix in fixes
            for patch in fix.patches
            if (patch.upstream, patch.commit) in self._gaps
        }

        def checked(finding: Finding) -> Finding:
            by_code = finding.basis is not Basis.RELEASE
            if finding.status.clean and by_code and (reason := reasons.get((finding.id, finding.upstream))):
                return replace(finding, status=Status.UNKNOWN, reason=f"upstream's history is incomplete: {reason}")
            return finding

        return replace(scan, findings=tuple(map(checked, scan.findings)))

    def content(self, blob: str) -> bytes | None:
        return self._kept[blob] if blob in self._kept else self._content(blob)

    def keep(self, content: bytes) -> str:
        self._kept[blob := blob_id(content)] = content
        return blob

    def patch(self, upstream: str, commit: str) -> Patch | None:
        from upfix.collect.patches import PatchReader

        if (clone := self._clone(upstream)) is None:
            return None
        reader = PatchReader(clone, upstream)
        try:
            patch = reader.read(commit)
            self._kept.update(reader.contents([patch]))
            return None if reader.lacking(patch) else patch
        except GitError:
            return None

    def in_order(self, upstream: str, commits: Iterable[str]) -> list[str]:
        clone = self._clone(upstream)
        return oldest_first(clone, commits) if clone else list(commits)

    def fixes(self, upstream: str) -> list[Fix]:
        return self._fixes(upstream)

    def fingerprint(self, path: str, blobs: Collection[str]) -> FileFingerprint:
        kept = sorted(blob for blob in blobs if has_content(self.store, blob))

        def make() -> FileFingerprint:
            return fingerprint_of(filter(None, map(self.content, kept)), language_of(path))

        return stored.derived(self.store, fingerprint_key(path, kept), FileFingerprint, make)

    def fix_index(self, fixes: Iterable[Fix]) -> FixIndex:
        if isinstance(fixes, TrackedFixes):
            return stored_index(fixes, self, self._progress)
        return index_fixes(list(fixes), self)

    def cache(self) -> AbstractContextManager[Cache]:
        return open_cache(self.store)

    def histories(self, upstream: str, commits_by_path: Mapping[str, Collection[str]]) -> dict[str, FileHistory]:
        self._commits.setdefault(upstream, set[str]().union(*commits_by_path.values()))
        found = self._index.histories(upstream, self._clone(upstream), commits_by_path)
        for path, indexed in found.items():
            for commit in commits_by_path[path] if indexed.gap else ():
                self._gaps.setdefault((upstream, commit), indexed.gap)
        return {path: indexed.history for path, indexed in found.items() if not indexed.gap}

    def paths(self, upstream: str) -> Collection[bytes]:
        return self._paths(upstream)

    def releases(self, upstream: str) -> tuple[str, ...]:
        return self._index.outline(upstream).releases

    def release_index(self, upstream: str, commits: Collection[str] = ()) -> Releases:
        clone = self._clone(upstream)
        return self._index.releases(upstream, clone, commits) if clone else self._index.outline(upstream).index

    def file_names(self, upstream: str) -> Collection[str]:
        self.consulted.file_names.add(upstream)
        return self._file_names(upstream)

    def _file_names(self, upstream: str) -> Collection[str]:
        if clone := open_clone(self.store, upstream, offline=True):  # not kept, as a store may have thousands
            with suppress(GitError):
                return self._index.file_names(upstream, clone)
        return source_names(self._index.outline(upstream).index.files)

    def file_at(self, upstream: str, commit: str, path: str) -> bytes | None:
        if (clone := self._clone(upstream)) is None:
            return None
        try:
            blob = git.blob_at(clone, clone.default_branch if commit == "HEAD" else commit, path)
            return b"" if blob is None else clone.read_blob(blob, path)
        except MissingContentError as error:
            self._gaps.setdefault((upstream, commit), error.reason)
            return None
        except GitError:
            self._has_failed = True
            return None

    def clone_with(self, upstream: str, commit: str) -> Path | None:
        with suppress(GitError):
            if (clone := self._clone(upstream)) and clone.obtain(commit):
                clone.prefetch(files_at(clone, commit).values())
                return clone.path
        return None

    def search(self, upstream: str, commit: str, words: Collection[bytes]) -> list[str] | None:
        if (clone := self._clone(upstream)) is None:
            return None
        try:
            return git.files_with_words(clone, commit, words)
        except GitError:
            self._has_failed = True
            return None
