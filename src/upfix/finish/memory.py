"""Resolutions, and the folder that keeps them for other trees and later runs, as `git rerere` does."""

import json
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from upfix.results import FileEdit
from upfix.scan.copies.locate import Located
from upfix.worktree.files import sync_folder

T = TypeVar("T")

_FOLDER = "resolutions-1"


@dataclass(frozen=True, slots=True)
class Resolution:
    """The whole of one patch for one copy, as the user or a resolver made it."""

    commit: str
    root: str
    edits: tuple[FileEdit, ...]
    by_resolver: bool = False
    accepted: bool = False
    """The user vouches for it, whatever upfix makes of the code."""
    remembered: bool = False
    """It is from an earlier run."""


class Memory:
    """Files go by upstream's paths, so that a resolution serves a copy that is laid out in another way."""

    def __init__(self, home: Path) -> None:
        self._folder = home / _FOLDER

    def keep(self, resolution: Resolution, copy: Located) -> None:
        """It replaces one that was made for the same files."""
        names = {own: name for name, own in copy.files.items()}
        kept = _with_paths(resolution, lambda path: names.get(path) or copy.upstream_path(path))
        name = sha256(b"\0".join(edit.before or b"" for edit in kept.edits)).hexdigest()
        with suppress(OSError):  # a store that cannot be written does not stop a port
            write_private(self._folder / resolution.commit / name, encode(kept))

    def recall(self, commit: str, root: str, copy: Located) -> Iterator[Resolution]:
        """The newest first."""
        for file in sorted((self._folder / commit).glob("[0-9a-f]*"), key=lambda file: -file.stat().st_mtime_ns):
            with suppress(OSError, ValueError):
                kept = replace(decode(file.read_bytes(), Resolution), root=root, remembered=True)
                yield _with_paths(kept, lambda path: copy.files.get(path) or copy.expected(path) or path)


def encode(value: object) -> bytes:
    """Through Python's own JSON, which takes file names that are not Unicode."""
    return zlib.compress(json.dumps(msgspec.to_builtins(value)).encode(), 1)


def decode(data: bytes, kind: type[T]) -> T:
    """Raises `ValueError` for damaged data."""
    try:
        return msgspec.convert(json.loads(zlib.decompress(data)), kind)
    except (zlib.error, msgspec.ValidationError) as error:
        raise ValueError(str(error)) from error


def write_private(path: Path, data: bytes) -> None:
    """Whole or not at all, on the disk when this returns, and for the user's eyes only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def _with_paths(resolution: Resolution, moved: Callable[[str], str]) -> Resolution:
    return replace(resolution, edits=tuple(replace(edit, path=moved(edit.path)) for edit in resolution.edits))
