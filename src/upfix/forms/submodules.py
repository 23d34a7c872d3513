"""Reads a submodule at the commit that its checkout pins, from any clone that has that commit."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode, RepositoryOpenFlag

from upfix.code.paths import is_program_text
from upfix.errors import GitError
from upfix.forms.archives import HEAD, Member, archive_kind, has_archive_suffix, unpack
from upfix.forms.names import is_named_for
from upfix.git.repository import Repository
from upfix.git.trees import files_at, submodules_at
from upfix.manifests import submodules

_DEEPEST = 8
"""Submodules in submodules."""


class Submodule(NamedTuple):
    path: str
    url: str
    commit: str


class Pin(NamedTuple):
    clone: Path
    commit: str

    def members(self, root: str) -> Iterator[Member]:
        """The commit's files, as if they were checked out at `root`."""
        try:
            repository = Repository(self.clone)
            for name, blob in files_at(repository, self.commit).items():
                path, content = f"{root}/{name}", repository.blob(blob)
                if content is None:
                    if is_program_text(name) or has_archive_suffix(name):
                        yield Member(path, b"", "is in a submodule, and the clone cannot give it: check that out")
                elif archive_kind(name, content[:HEAD]):
                    yield from unpack(path, BytesIO(content), len(content))
                else:
                    yield Member(path, content)
        except GitError as error:
            yield Member(root, b"", f"is a submodule whose commit cannot be read: {error.reason}")


CloneFinder = Callable[[Submodule], Path | None]
"""Gives a clone that has a submodule's commit."""


def find_pins(top: Path, clone_of: CloneFinder) -> dict[str, Pin]:
    """The pinned commits that are not on disk and can be had, by the path at which to read them.

    Where another commit is checked out, the pinned one is what others get. It is read at `PATH@COMMIT`.
    """
    return dict(_pins_on_disk(top, "", clone_of, 0))


def find_clone(
    clone_with: Callable[[str, str], Path | None], upstreams: Collection[str], named: Collection[str], wanted: Submodule
) -> Path | None:
    """Among the upstreams that a submodule is named for or, as a fork may have any name, those that the user named."""
    candidates = dict.fromkeys([*named_for(upstreams, wanted.path, wanted.url), *sorted(named)])
    return next(filter(None, (clone_with(upstream, wanted.commit) for upstream in candidates)), None)


def named_for(upstreams: Collection[str], path: str, url: str) -> list[str]:
    """The upstreams whose name is in the last part of a submodule's path or URL."""
    names = posixpath.basename(path), posixpath.basename(url.rstrip("/")).removesuffix(".git")
    return sorted(upstream for upstream in upstreams if is_named_for(upstream, *names))


def _pinned_commit(submodule: Path) -> str | None:
    """The commit that the checkout around a submodule's folder wants there, if there is such a checkout."""
    try:
        checkout = pygit2.Repository(str(next(filter(Path.is_dir, submodule.absolute().parents))))
        entry = checkout.index[submodule.resolve().relative_to(Path(checkout.workdir).resolve()).as_posix()]
    except (KeyError, ValueError, TypeError, OSError, pygit2.GitError):  # TypeError: a bare one has no workdir
        return None
    return str(entry.id) if entry.mode == FileMode.COMMIT else None


def _pins_on_disk(top: Path, folder: str, clone_of: CloneFinder, depth: int) -> Iterator[tuple[str, Pin]]:
    for path, url in _listed(top, folder) if depth < _DEEPEST else ():
        if not (commit := _pinned_commit(top / path)):
            continue
        if not any(entry.name != ".git" for entry in (top / path).glob("*")):
            yield from _pins_in_clone(Submodule(path, url, commit), clone_of, depth)
            continue
        yield from _pins_on_disk(top, path, clone_of, depth + 1)
        if _has_moved(top / path, commit):
            yield f"{path}@{commit[:10]}", Pin(top / path, commit)


def _pins_in_clone(submodule: Submodule, clone_of: CloneFinder, depth: int) -> Iterator[tuple[str, Pin]]:
    if depth < _DEEPEST and (clone := clone_of(submodule)):
        yield submodule.path, Pin(clone, submodule.commit)
        for path, url, commit in submodules_at(Repository(clone), submodule.commit):
            yield from _pins_in_clone(Submodule(f"{submodule.path}/{path}", url, commit), clone_of, depth + 1)


def _listed(top: Path, folder: str) -> Iterator[tuple[str, str]]:
    """The path and URL of each submodule that lies below a folder, by way of no link."""
    listing, real_top = top / folder / ".gitmodules", top.resolve()
    if listing.is_symlink() or not os.access(listing, os.R_OK) or not listing.is_file():
        return
    for path, url in submodules(f"{folder}/.gitmodules".lstrip("/"), os.fsdecode(listing.read_bytes())):
        place = real_top / path
        if "\0" not in path and real_top / folder in place.parents and os.path.realpath(place) == str(place):
            yield path, url


def _has_moved(submodule: Path, commit: str) -> bool:
    """Does a submodule's own clone have the pinned commit, and another one checked out?"""
    try:
        clone = pygit2.Repository(str(submodule), RepositoryOpenFlag.NO_SEARCH)
        return str(clone.head.target) != commit and commit in clone
    except pygit2.GitError:
        return False
