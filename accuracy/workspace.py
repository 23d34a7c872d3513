"""The trees, upstreams and stores that are kept between runs."""

import hashlib
import json
import os
import posixpath
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pygit2
from filelock import FileLock

import upfix
from accuracy.clone import Clone
from accuracy.source import HEADER_SUFFIXES

LARGEST_FILE = 2_000_000
"""Larger files are data, and only cost time."""


@dataclass(frozen=True)
class Workspace:
    clones: Path
    folder: Path
    stores: Path
    seed: Path | None = None
    """Another run's stores. One that is lacking here starts as a copy of theirs."""
    whole_trees: bool = False

    def tree(self, clone: Clone, revision: str, paths: Iterable[str] = (), under: str = "") -> Path:
        """`revision` as plain files, in the subfolder `under`. It must not be changed.

        Given `paths`, it has only the headers and the folders of those files, also where they moved.
        """
        paths = [] if self.whole_trees else sorted(set(paths))
        commit = clone.commit(revision)
        tree = self.folder / "trees" / f"{clone.name}-{commit.id!s:.10}-{_digest([under, *paths])}"
        if not tree.exists():
            with _building(tree) as draft:
                blobs = dict(_blobs(commit.tree))
                for path in _files_near(paths, list(blobs)) if paths else blobs:
                    content = clone.objects.get(blobs[path])  # a partial clone may lack it
                    if isinstance(content, pygit2.Blob) and content.size <= LARGEST_FILE:
                        _write_file(draft / under / path, content.data)
        return tree

    @contextmanager
    def edited(self, tree: Path, files: Mapping[str, bytes | None]) -> Iterator[Path]:
        """A temporary copy of a kept tree, with `files` changed. The rest are hard links, for speed."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            copy = shutil.copytree(tree, Path(scratch, "tree"), copy_function=os.link)
            for path, content in files.items():
                (copy / path).unlink(missing_ok=True)
                if content is not None:
                    _write_file(copy / path, content)
            yield copy

    def upstream_until(self, clone: Clone, commit: str) -> Path:
        """A repository whose history ends at `commit`, so that upfix cannot look up the backport."""
        upstream = self.folder / "upstreams" / f"{clone.name}-{commit[:10]}-{_digest([str(clone.folder)])}"
        if not upstream.exists():
            with _building(upstream) as draft:
                pygit2.init_repository(draft, bare=True, initial_head="main")
                _write_file(draft / "objects/info/alternates", f"{clone.folder}/objects\n".encode())
                _write_file(draft / "refs/heads/main", f"{commit}\n".encode())
        return upstream

    def advisories(self, clone: Clone, commits_by_id: Mapping[str, Iterable[str]]) -> Path:
        """A folder of OSV records that link the commits and give no versions, so that the code decides."""
        records = {}
        for name, commits in sorted(commits_by_id.items()):
            links = [{"type": "FIX", "url": f"{clone.url}/commit/{commit}"} for commit in sorted(commits)]
            records[name] = json.dumps({"id": name, "modified": "2020-01-01T00:00:00Z", "references": links})
        folder = self.folder / "advisories" / f"{clone.name}-{_digest(records.values())}"
        if not folder.exists():
            with _building(folder) as draft:
                for name, record in records.items():
                    _write_file(draft / f"{name}.json", record.encode())
        return folder

    @contextmanager
    def store(self, name: str) -> Iterator[Path]:
        """A store that keeps its index of upstream's history, which is the slowest thing to make."""
        home = self.stores / name
        self.stores.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{home}.lock"):
            if not home.exists() and self.seed and (self.seed / name / "code").exists():
                with _building(home) as draft:
                    shutil.copytree(self.seed / name, draft, dirs_exist_ok=True)
            stamp = home / "code"
            if not stamp.exists() or stamp.read_text() != _code_digest():
                stamp.unlink(missing_ok=True)
                _forget_derived_results(home)
            yield home
            _write_file(stamp, _code_digest().encode())


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256(repr(list(words)).encode()).hexdigest()[:8]


def _write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """A draft that becomes `folder` once it is whole, unless another process was quicker."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        with FileLock(folder.parent / "lock"):
            if not folder.exists():
                draft.rename(folder)


def _blobs(tree: pygit2.Tree, prefix: str = "") -> Iterator[tuple[str, pygit2.Oid]]:
    for entry in tree:
        if isinstance(entry, pygit2.Tree):
            yield from _blobs(entry, f"{prefix}{entry.name}/")
        elif entry.filemode in (pygit2.enums.FileMode.BLOB, pygit2.enums.FileMode.BLOB_EXECUTABLE):
            yield f"{prefix}{entry.name}", entry.id


def _files_near(paths: list[str], present: list[str]) -> list[str]:
    moved_names = {posixpath.basename(path) for path in set(paths).difference(present)}
    moved = [path for path in present if posixpath.basename(path) in moved_names]
    folders = {posixpath.dirname(path) for path in [*paths, *moved]}
    return [path for path in present if posixpath.dirname(path) in folders or path.endswith(HEADER_SUFFIXES)]


@cache
def _code_digest() -> str:
    return _digest(path.read_text() for path in sorted(Path(upfix.__file__).parent.rglob("*.py")))


def _forget_derived_results(home: Path) -> None:
    """Signatures that other code cached would hide the change that is being measured, until their format is bumped."""
    if (path := home / "store.sqlite").exists():
        with closing(sqlite3.connect(path)) as connection, connection:
            if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'derived'").fetchone():
                connection.execute("DELETE FROM derived")
