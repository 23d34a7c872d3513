"""What scanning and porting ask about upstream. `upfix.api.archive` answers from the store and the clones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from upfix.history import FileHistory
from upfix.model import Fix, Patch
from upfix.releases import Releases
from upfix.scan.copies.fingerprints import FileFingerprint
from upfix.scan.copies.fix_index import FixIndex
from upfix.store.cache import Cache


class Archive(Protocol):
    def content(self, blob: str) -> bytes | None:
        """None where neither the store nor the clone had it."""

    def keep(self, content: bytes) -> str:
        """Have `content` answer with this for the rest of the run. Gives its blob id."""

    def patch(self, upstream: str, commit: str) -> Patch | None:
        """Any commit, whose files `content` then has. None where it cannot be read."""

    def in_order(self, upstream: str, commits: Iterable[str]) -> list[str]:
        """Commits that `patch` gave, each after its ancestors."""

    def fixes(self, upstream: str) -> Sequence[Fix]:
        """All that are stored, whichever were asked for."""

    def fingerprint(self, path: str, blobs: Collection[str]) -> FileFingerprint:
        """Of those of these versions of a file that can be had."""

    def fix_index(self, fixes: Iterable[Fix]) -> FixIndex:
        """For all of the store's fixes, it is kept there, and they are not read."""

    def cache(self) -> AbstractContextManager[Cache]:
        """What earlier scans have remembered."""

    def histories(self, upstream: str, commits_by_path: Mapping[str, Collection[str]]) -> Mapping[str, FileHistory]:
        """The history of each path that can be had, reaching at least the commits given for it."""

    def paths(self, upstream: str) -> Collection[bytes]:
        """Paths that upstream had around the time of the fixes. Ask for histories first."""

    def releases(self, upstream: str) -> tuple[str, ...]:
        """Oldest first. Ask for histories first."""

    def release_index(self, upstream: str, commits: Collection[str] = ()) -> Releases:
        """With the holders of `commits`. Empty where it cannot be had."""

    def file_names(self, upstream: str) -> Collection[str]:
        """The names of upstream's source files, as far as they are quick to tell."""

    def file_at(self, upstream: str, commit: str, path: str) -> bytes | None:
        """Any file of upstream: empty where the commit has none, None where that cannot be known."""

    def clone_with(self, upstream: str, commit: str) -> Path | None:
        """Upstream's clone, if it has a commit. One of upfix's own first fetches the commit's files."""

    def search(self, upstream: str, commit: str, words: Collection[bytes]) -> list[str] | None:
        """The files of a commit that hold one of `words`; None with no clone at hand."""
