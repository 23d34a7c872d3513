"""The files that a commit changes. Unlike libgit2's diff, this never enters a folder that is the same on both sides."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import pygit2

from upfix.errors import GitError
from upfix.git.repository import Repository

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
        return sorted(_compare(repository, "", before, str(commit.tree_id)), key=lambda difference: difference.path)
    except (KeyError, pygit2.GitError) as error:
        raise GitError(f"{repository.path} lacks the history before {commit.id}: is it a shallow clone?") from error


def _compare(repository: Repository, folder: str, old: str | None, new: str | None) -> Iterator[Difference]:
    before, after = (set(_ENTRY.findall(repository.objects[tree].read_raw())) if tree else set() for tree in (old, new))
    gone, come = _by_name(before - after), _by_name(after - before)
    for name in gone.keys() | come.keys():
        path = folder + os.fsdecode(name)
        sides = [side.get(name, (b"", "")) for side in (gone, come)]
        if any(trees := [oid if mode.lstrip(b"0") == _FOLDER else None for mode, oid in sides]):
            yield from _compare(repository, path + "/", *trees)
        if any(files := [Entry(oid, mode == b"100755") if mode.startswith(b"100") else None for mode, oid in sides]):
            yield Difference(path, *files)


def _by_name(entries: set[bytes]) -> dict[bytes, tuple[bytes, str]]:
    split = ((entry[:-21].partition(b" "), entry[-20:].hex()) for entry in entries)
    return {name: (mode, oid) for (mode, _, name), oid in split}
