"""A source tree, read without following links, as it is on disk or as some edits would leave it."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import lru_cache
from pathlib import Path

from upfix.code.languages import PLAIN, is_binary, language_of
from upfix.errors import InputError
from upfix.results import FileEdit, Unread
from upfix.scan.packed import is_archive

LARGEST_FILE = 32 << 20
"""Three times the largest amalgamations in use."""

_NOT_THE_TREE = frozenset((".git", ".hg", ".svn", ".pc"))


class Tree:
    def __init__(self, top: Path) -> None:
        if not top.is_dir():
            raise InputError(f"{top} is not a folder" if top.exists() else f"no such tree: {top}")
        self.top = top
        self.edited: dict[str, bytes | None] = {}
        self.unread: list[Unread] = []
        self.archives: list[str] = []
        self._on_disk = lru_cache(maxsize=256)(self._read_from_disk)

    def after(self, edits: Iterable[FileEdit]) -> "Tree":
        tree = copy(self)
        tree.edited = self.edited | {edit.path: edit.after for edit in edits}
        return tree

    def read(self, path: str) -> bytes | None:
        """None where there is no such plain file inside the tree, or it cannot be read."""
        return self.edited[path] if path in self.edited else self._on_disk(path)

    def _read_from_disk(self, path: str) -> bytes | None:
        try:
            plain = self.is_inside(path) and stat.S_ISREG((status := (self.top / path).lstat()).st_mode)
            return (self.top / path).read_bytes() if plain and status.st_size <= LARGEST_FILE else None
        except OSError:
            return None

    def holding(self, text: bytes, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Of `paths`, which `texts` gave, and of the edited files, those that have `text` in them."""
        yield from ((path, content) for path, content in self.edited.items() if content and text in content)
        for path in paths:
            with suppress(OSError), open(f"{self.top}/{path}", "rb", buffering=0) as file:  # noqa: PTH123
                if path not in self.edited and text in (content := file.readall()):
                    yield path, content

    def is_inside(self, path: str) -> bool:
        """Does the path stay in the tree, by way of no link, and out of version control's folders?"""
        parts = path.split("/")
        if not _NOT_THE_TREE.union(("", ".", "..")).isdisjoint(part.lower() for part in parts):
            return False
        return os.path.realpath(self.top / path) == os.path.join(os.path.realpath(self.top), path)  # noqa: PTH118

    def has_folder(self, path: str) -> bool:
        return not path or (self.is_inside(path) and (self.top / path).is_dir())

    def texts(self) -> Iterator[tuple[str, bytes]]:
        """Each text file on disk. This fills `archives`, and `unread` with what should be read and cannot."""
        folders = [""]
        while folders:
            folder = folders.pop()
            try:
                entries = sorted(os.scandir(self.top / folder), key=lambda entry: entry.name)
            except OSError as error:
                self.unread.append(Unread(folder.rstrip("/") or ".", error.strerror or "cannot be listed"))
                continue
            for entry in entries:
                path = folder + entry.name
                if entry.is_symlink():
                    self._check_link(path)
                elif entry.is_dir():
                    folders += [path + "/"] * (entry.name not in _NOT_THE_TREE)
                elif entry.is_file() and (content := self._text(entry, path)):
                    yield path, content

    def _text(self, entry: os.DirEntry[str], path: str) -> bytes | None:
        is_code = language_of(path) is not PLAIN
        try:
            with open(entry, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost of a small file)
                head = file.read(8192)
                if is_binary(head):
                    self.archives += [path] * is_archive(path)
                    is_video = path.endswith(".ts") and head[:1] == b"G"
                    reason = "" if is_video else "has NUL bytes, as UTF-16 text does, which upfix does not read"
                elif len(head) == 8192 and entry.stat().st_size > LARGEST_FILE:
                    reason = f"is larger than {LARGEST_FILE >> 20} MB"
                else:
                    return head + file.readall()
        except OSError as error:
            reason, is_code = error.strerror or "cannot be read", True
        if reason and is_code:
            self.unread.append(Unread(path, reason))
        return None

    def _check_link(self, path: str) -> None:
        """Most links within the tree lead to what is read anyway. Code behind any other has not been checked."""
        top, target = (Path(os.path.realpath(place)) for place in (self.top, self.top / path))
        is_code = os.path.isfile(target) and (language_of(path) is not PLAIN or is_archive(path))  # noqa: PTH113
        if not (is_code or os.path.isdir(target)):  # noqa: PTH112
            return
        if not target.is_relative_to(top):
            self.unread.append(Unread(path, "is a link that leaves the tree"))
        elif is_code and not (self.is_inside(target.relative_to(top).as_posix()) and _read_alike(path, target.name)):
            self.unread.append(Unread(path, "is a link to a file that is not read as code"))


def _read_alike(one: str, other: str) -> bool:
    return language_of(one).comments == language_of(other).comments and is_archive(one) == is_archive(other)
