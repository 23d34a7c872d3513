"""The files that a commit changes. Unlike libgit2's diff, this never enters a folder that is the same on both sides."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import pygit2

from upfix.errors import GitError
from upfix.git.repository import Repository
from upfix.manifests import submodules

MOST_PATHS = 300_000
LONGEST_PATH = 4096
_ENTRY = re.compile(rb"[^\0]+\0.{20}", re.DOTALL)
_FOLDER = b"40000"


class Entry(NamedTuple):
    blob: str
    executable: bool


class Difference(NamedTuple):
    """A side is None where there is no regular file."""

    path: str
    old: Entry | None
    new: Entry | None


def differences(repository: Repository, commit: pygit2.Commit) -> list[Difference]:
    """Against the first parent, by path. It reads no blob, so a rename is a removal and an addition."""
    try:
        if not commit.parent_ids and commit.read_raw()[46:53] == b"parent ":
            raise KeyError
        before = str(commit.parents[0].tree_id) if commit.parent_ids else None
        return sorted(_compare(repository, before, commit), key=lambda difference: difference.path)
    except (KeyError, pygit2.GitError) as error:
        raise GitError(f"the history before {commit.id} is lacking: is it a shallow clone?", repository.path) from error


def files_at(repository: Repository, commit: str) -> dict[str, str]:
    """The blob of each regular file of a commit, by path."""
    files = _compare(repository, None, repository.commit(commit))
    return {file.path: file.new.blob for file in sorted(files, key=lambda file: file.path) if file.new}


def submodules_at(repository: Repository, commit: str) -> Iterator[tuple[str, str, str]]:
    """The path, URL and pinned commit of each submodule of a commit."""
    tree = repository.commit(commit).tree
    listing = repository.blob(str(tree[".gitmodules"].id)) if ".gitmodules" in tree else None
    for path, url in submodules(".gitmodules", (listing or b"").decode(errors="replace")):
        if "\0" not in path and path in tree and tree[path].type_str == "commit":
            yield path, url, str(tree[path].id)


def _compare(repository: Repository, base: str | None, commit: pygit2.Commit) -> Iterator[Difference]:
    pending: list[tuple[str, str | None, str | None]] = [("", base, str(commit.tree_id))]
    seen = 0
    while pending:
        folder, *trees = pending.pop()
        before, after = (set(_ENTRY.findall(repository.objects[t].read_raw())) if t else set() for t in trees)
        gone, come = _by_name(before - after), _by_name(after - before)
        names = gone.keys() | come.keys()
        # A few trees that name one another many times can stand for billions of files.
        if (seen := seen + len(names)) > MOST_PATHS or len(folder) > LONGEST_PATH:
            raise GitError(f"commit {commit.id} changes over {MOST_PATHS:,} paths, or one of over {LONGEST_PATH} bytes")
        for name in names:
            path = folder + os.fsdecode(name)
            sides = [side.get(name, (b"", "")) for side in (gone, come)]
            old, new = (oid if mode.lstrip(b"0") == _FOLDER else None for mode, oid in sides)
            if old or new:
                pending.append((path + "/", old, new))
            if any(
                files := [Entry(oid, mode == b"100755") if mode.startswith(b"100") else None for mode, oid in sides]
            ):
                yield Difference(path, *files)


def _by_name(entries: set[bytes]) -> dict[bytes, tuple[bytes, str]]:
    split = ((entry[:-21].partition(b" "), entry[-20:].hex()) for entry in entries)
    return {name: (mode, oid) for (mode, _, name), oid in split}
