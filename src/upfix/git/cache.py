"""Clones of upfix's own. They start without blobs, and fetch what is needed in as few connections as they can."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from upfix.git.remote import FetchError, Remote
from upfix.git.repository import PULL_REFS, Repository, parse_pull_heads
from upfix.git.urls import without_credentials

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SMALL_COMMITS = 10_000
_LARGEST_BATCH = 16_000
"""Objects. Git sends a request of over 1 MiB in chunks, which some proxies and servers refuse."""
_MOST_SPLITS = 32
"""Of batches that the remote fails on. It takes up to 14 to single out one bad object."""
_PUBLISHED_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_FILTER_SETTING = "remote.origin.partialclonefilter"
_PULL_LIST, _OLD_PULL_LIST = "upfix-pulls", "upfix-pulls.old"
_OBJECT_ID = re.compile(r"\b[0-9a-f]{40}\b")


class _PostponedError(Exception):
    """Stops one item of `CachedClone.map`, until the next fetch has brought what it needs."""


class CachedClone(Repository):
    """A clone in the cache. With no `remote`, it is offline."""

    def __init__(self, path: Path, remote: Remote | None) -> None:
        super().__init__(path)
        self._remote = remote
        self._postpones = False
        self._wanted_blobs: set[str] = set()
        self._wanted_commits: set[str] = set()
        self._refused: set[str] = set()
        """The objects that the remote would not give. They are not asked for again."""
        self._outage: FetchError | None = None

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """Items that need a fetch are put aside, and started again after one fetch for all of them."""
        pending = dict(enumerate(items))
        results: dict[int, _Result] = {}
        while pending:
            self._postpones = len(pending) > 1
            try:
                for position, item in list(pending.items()):
                    with suppress(_PostponedError):
                        results[position] = work(item)
                        del pending[position]
            finally:
                self._postpones = False
            self._fetch_wanted()
        return [results[position] for position in sorted(results)]

    def prefetch(self, blob_ids: Iterable[str]) -> None:
        self._want(self._wanted_blobs, blob_ids)

    def obtain(self, revision: str) -> str | None:
        if not self.find(revision) and _OBJECT_ID.fullmatch(revision):
            self._want(self._wanted_commits, [revision])
            if self._outage and not self.find(revision):
                raise self._outage
        return self.find(revision)

    @cached_property
    def pull_heads(self) -> dict[str, str]:
        """The remote lists them all in one connection, once after each update of the clone."""
        if self._remote:
            self._list_pulls()
        files = (self.path / _PULL_LIST, self.path / _OLD_PULL_LIST)
        listing = next((file.read_bytes() for file in files if file.exists()), b"")
        return super().pull_heads | parse_pull_heads(listing)

    def why_lacking(self, blob_id: str) -> str:
        if blob_id in self.objects:
            return super().why_lacking(blob_id)
        if blob_id in self._refused:
            return "its remote does not give it"
        return self._outage.reason if self._outage else "upfix is offline"

    def _list_pulls(self) -> None:
        file = self.path / _PULL_LIST
        with _locked(self.path):
            if not file.exists():
                unfinished = file.with_suffix(".new")
                unfinished.write_bytes(self._ask("ls-remote", "origin", *(ref.format("*") for ref in PULL_REFS)))
                unfinished.replace(file)

    def _want(self, wanted: set[str], object_ids: Iterable[str]) -> None:
        if self._remote is None or self._outage:
            return
        if lacking := self._lacking(set(object_ids) - self._refused):
            wanted.update(lacking)
            if self._postpones:
                raise _PostponedError
            self._fetch_wanted()

    def _lacking(self, object_ids: Iterable[str]) -> list[str]:
        return sorted(name for name in object_ids if name not in self.objects)

    def _fetch_wanted(self) -> None:
        commits, self._wanted_commits = self._wanted_commits, set()
        blobs, self._wanted_blobs = self._wanted_blobs, set()
        if commits or blobs:
            with _locked(self.path), suppress(FetchError):  # `_outage` keeps the cause
                self._fetch_each(self._fetch_commits, commits)
                self._fetch_each(self._fetch_blobs, blobs)

    def _fetch_each(self, fetch: Callable[[Sequence[str]], object], object_ids: set[str]) -> None:
        """One object that the remote lacks fails a whole fetch. So it is singled out, and the rest are fetched."""
        ordered = sorted(object_ids)
        batches = [ordered[start : start + _LARGEST_BATCH] for start in range(0, len(ordered), _LARGEST_BATCH)]
        splits = 0
        while batches:
            if not (batch := self._lacking(batches.pop())):  # another process may have fetched them
                continue
            try:
                fetch(batch)
            except FetchError as error:
                if named := set(_OBJECT_ID.findall(error.stderr)).intersection(batch):
                    batches.append([name for name in batch if name not in named])
                    continue
                self._ask("ls-remote", "origin", "HEAD")  # raises if the remote is down
                if (splits := splits + 1) > _MOST_SPLITS:
                    self._outage = error
                    raise
                if middle := len(batch) // 2:
                    batches += [batch[:middle], batch[middle:]]
        self._refused.update(self._lacking(object_ids))

    def _fetch_commits(self, commits: Sequence[str]) -> None:
        self._fetch([f"+{commit}:refs/upfix/{commit}" for commit in commits])

    def _fetch_blobs(self, blobs: Sequence[str]) -> None:
        self._fetch(blobs, "--filter=blob:none", settings=("-c", "fetch.negotiationAlgorithm=noop"))

    def _fetch(self, wanted: Iterable[str], *options: str, settings: Sequence[str] = (), retry: bool = True) -> None:
        """The caller holds the clone's lock."""
        assert self._remote is not None
        for left_by_a_kill in (*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")):
            left_by_a_kill.unlink()
        command = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *options, "--stdin", "origin")
        request = "".join(f"{name}\n" for name in wanted).encode()
        self._remote.git("--git-dir", str(self.path), *settings, *command, stdin=request, retry=retry)

    def _ask(self, *args: str) -> bytes:
        """A request that any remote can answer. Where it fails, the remote is down, and is not asked again."""
        assert self._remote is not None
        if self._outage:
            raise self._outage
        try:
            return self._remote.git("--git-dir", str(self.path), *args)
        except FetchError as error:
            self._outage = error
            raise

    def update(self, url: str) -> None:
        """Bring the remote's branches and tags, as they are now."""
        with _locked(self.path):
            if self.origin != url:
                self.objects.config["remote.origin.url"] = url
            self._fetch(_PUBLISHED_REFS, "--prune")
            with suppress(FileNotFoundError):
                (self.path / _PULL_LIST).replace(self.path / _OLD_PULL_LIST)

    def fill_if_small(self) -> None:
        """Get every blob of a short history, and its list of pull requests, so that later runs need no network."""
        if int(self.run("rev-list", "--all", "--count", f"--max-count={_SMALL_COMMITS}")) >= _SMALL_COMMITS:
            return
        # Where this fails, as it does before git 2.36, the blobs come as they are needed.
        with suppress(FetchError):
            with _locked(self.path):
                self._fetch(_PUBLISHED_REFS, "--refetch", "--no-filter", retry=False)
                del self.objects.config[_FILTER_SETTING]
            self._list_pulls()


def cache_path(home: Path, upstream: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", upstream.partition("://")[2])[-60:].strip("-")
    return home.absolute() / "clones" / f"{readable}-{hashlib.sha256(os.fsencode(upstream)).hexdigest()[:12]}.git"


def clone_or_update(path: Path, remote: Remote) -> None:
    """Bring the remote's branches and tags, as they are now, to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    url = without_credentials(remote.url)
    with _locked(path):
        if fresh := not path.exists() or (path / "reftable").exists():  # libgit2 cannot open a reftable
            unfinished = path.with_suffix(".new")
            shutil.rmtree(unfinished, ignore_errors=True)
            options = ("--quiet", "--bare", "--template=", "--filter=blob:none")
            remote.git("clone", *options, "--", url, str(unfinished))
            shutil.rmtree(path, ignore_errors=True)
            unfinished.rename(path)
    clone = CachedClone(path, remote)
    if not fresh:
        clone.update(url)
    elif remote.named:
        clone.fill_if_small()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """One process at a time writes to a clone."""
    from filelock import FileLock

    with FileLock(f"{path}.lock"):
        yield
