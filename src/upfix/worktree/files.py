"""Reading and replacing files below a tree's top, never through a link and never in `.git`."""

import os
import stat
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from upfix.errors import InputError, UpfixError
from upfix.results import FileEdit


def locate(tree: Path, path: str) -> Path:
    """Where `path` is. Raises if writing there could reach anything but a plain file of the tree."""
    parts = path.split("/")
    # Some file systems ignore letter case, and dots or spaces at the end of a name.
    if "\0" in path or any(part.lower().rstrip(". ") in ("", ".git", "git~1") for part in parts):
        raise InputError(f"will not write {path}: it is outside the tree or in .git")
    file = tree
    for depth, part in enumerate(parts, 1):
        file /= part
        if file.is_symlink():
            raise InputError(f"will not write {path}: {file} is a link")
        if file.exists() and not (file.is_file() if depth == len(parts) else file.is_dir()):
            raise InputError(f"will not write {path}: {file} is in the way")
    return file


def read(tree: Path, path: str) -> bytes | None:
    file = locate(tree, path)
    return file.read_bytes() if file.exists() else None


def require_unchanged(tree: Path, edits: Sequence[FileEdit]) -> None:
    for edit in edits:
        if read(tree, edit.path) != edit.before:
            raise UpfixError(f"{tree / edit.path} changed while upfix worked: run it again")


def with_mode(tree: Path, edit: FileEdit) -> FileEdit:
    """An edit that deletes a file, with the mode that the file would come back with."""
    if edit.after is not None or not (tree / edit.path).exists():
        return edit
    return replace(edit, executable=bool((tree / edit.path).stat().st_mode & stat.S_IXUSR))


def remove_empty_folders(tree: Path, folders: Sequence[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            (tree / folder).rmdir()


def lacking_folders(tree: Path, edits: Sequence[FileEdit]) -> list[str]:
    """The folders that `put` would make, deepest first."""
    folders = {str(folder) for edit in edits for folder in Path(edit.path).parents if not (tree / folder).exists()}
    return sorted(folders, reverse=True)


def put(tree: Path, edits: Sequence[FileEdit]) -> None:
    """Make the edits. All are staged first, so that a full disk stops them before any file has changed."""
    for edit in edits:
        _stage(locate(tree, edit.path), edit)
    require_unchanged(tree, edits)
    for edit in edits:
        file = tree / edit.path
        if edit.after is None:
            file.unlink()
        else:
            _staged(file).replace(file)
    for folder in {(tree / edit.path).parent for edit in edits}:
        sync_folder(folder)


def discard_staged(tree: Path, edits: Sequence[FileEdit]) -> None:
    for edit in edits:
        with suppress(FileNotFoundError, PermissionError):
            _staged(locate(tree, edit.path)).unlink()


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # not every file system can
        os.fsync(descriptor)
    os.close(descriptor)


def _staged(file: Path) -> Path:
    return file.with_name(f".upfix-{zlib.crc32(os.fsencode(file.name)):08x}.tmp")


def _stage(file: Path, edit: FileEdit) -> None:
    if edit.after is None:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    old = file.stat() if file.exists() else None
    mode = 0o600 if old else 0o777 if edit.executable else 0o666
    with open(_staged(file), "xb", opener=lambda name, flags: os.open(name, flags, mode)) as staged:
        staged.write(edit.after)
        staged.flush()
        if old:
            with suppress(PermissionError):  # only root can give a file away
                os.fchown(staged.fileno(), old.st_uid, old.st_gid)
            os.fchmod(staged.fileno(), stat.S_IMODE(old.st_mode))
        os.fsync(staged.fileno())
