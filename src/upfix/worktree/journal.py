"""The record of a write in progress. It lies at the tree's top from before the first change until after the last."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from upfix.errors import InputError
from upfix.git.checkout import Advance
from upfix.results import FileEdit
from upfix.worktree.files import sync_folder

NAME = ".upfix-journal"
FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Journal:
    edits: tuple[FileEdit, ...] = ()
    new_folders: tuple[str, ...] = ()
    commits: Advance | None = None


def save(tree: Path, journal: Journal) -> None:
    # msgpack takes only valid text, and a file name need not be that.
    edits = [(os.fsencode(edit.path), edit.before, edit.after, edit.executable) for edit in journal.edits]
    body = msgspec.msgpack.encode((edits, [*map(os.fsencode, journal.new_folders)], journal.commits))
    with open(tree / NAME, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(_signature(os.fstat(file.fileno())) + body)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(tree)


def load(tree: Path) -> Journal | None:
    """The journal that a killed run left. Raises for a file of that name that upfix did not write in this place."""
    path = tree / NAME
    if not os.path.lexists(path):
        return None
    if path.is_file() and not path.is_symlink():
        signature = _signature(path.stat())
        with path.open("rb") as file:
            if signature.startswith(file.read(len(signature))):
                return _decoded(file.read())
    raise InputError(f"{path} is from a write in another copy of this tree: check `upfix scan`, then delete it")


def _signature(file: os.stat_result) -> bytes:
    """Ties a journal to its own file, so that one which came with a download cannot make `scan` edit the tree."""
    return f"upfix journal {FORMAT_VERSION} {file.st_uid} {file.st_ino}\n".encode()


def _decoded(body: bytes) -> Journal:
    shape = tuple[list[tuple[bytes, bytes | None, bytes | None, bool]], list[bytes], Advance | None]
    try:
        edits, folders, commits = msgspec.msgpack.decode(body, type=shape)
    except msgspec.DecodeError:
        return Journal()  # cut short, so no file had been touched
    named = (FileEdit(os.fsdecode(path), before, after, executable) for path, before, after, executable in edits)
    return Journal(tuple(named), tuple(map(os.fsdecode, folders)), commits)
