"""A source tree, read without following links, as it is on disk or as some edits would leave it."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import lru_cache
from pathlib import Path

from upfix.code.languages import PLAIN, is_binary, language_of
from upfix.code.paths import NOT_THE_TREE, in_ancillary_folder
from upfix.packed import HEAD, LARGEST_FILE, archive_kind, has_archive_suffix
from upfix.results import FileEdit, Unread

COMPILED = (".class", ".pyc")
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_HAS_NUL = "has NUL bytes, as UTF-16 text does, which upfix does not read"


class Tree:
    def __init__(self, top: Path) -> None:
        self.top = top
        self.edited: dict[str, bytes | None] = {}
        self.unread: list[Unread] = []
        self.set_aside: list[str] = []
        """Files that can be read but not judged: archives, compiled code, Git LFS pointers, text with CR line ends."""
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
            content = (self.top / path).read_bytes() if plain and status.st_size <= LARGEST_FILE else None
        except OSError:
            return None
        return None if content and _is_set_aside(content) else content

    def holding(self, text: bytes, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Of `paths`, which `texts` gave, and of the edited files, those that have `text` in them."""
        yield from ((path, content) for path, content in self.edited.items() if content and text in content)
        for path in paths:
            if path not in self.edited and text in (content := self.read_again(path)):
                yield path, content

    def read_again(self, path: str) -> bytes:
        """A file that `texts` gave, from disk. It needs none of the checks that make `read` slow."""
        with suppress(OSError), open(f"{self.top}/{path}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
        return b""

    def is_inside(self, path: str) -> bool:
        """Does the path stay in the tree, by way of no link, and out of version control's folders?"""
        parts = path.split("/")
        if not NOT_THE_TREE.union(("", ".", "..")).isdisjoint(part.lower() for part in parts):
            return False
        return os.path.realpath(self.top / path) == os.path.join(os.path.realpath(self.top), *parts)  # noqa: PTH118

    def has_folder(self, path: str) -> bool:
        return not path or (self.is_inside(path) and (self.top / path).is_dir())

    def has_files(self, folder: str) -> bool:
        return any(entry.name not in NOT_THE_TREE for entry in (self.top / folder).glob("*"))

    def texts(self) -> Iterator[tuple[str, bytes]]:
        """Each text file on disk. This fills `set_aside`, and `unread` with what should be read and cannot."""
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
                    if entry.name not in NOT_THE_TREE:
                        folders.append(path + "/")
                elif entry.is_file() and (content := self._text(entry, path)):
                    yield path, content

    def _text(self, entry: os.DirEntry[str], path: str) -> bytes | None:
        try:
            with open(entry, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost of a small file)
                head = file.read(HEAD)
                is_text = not is_binary(head)
                is_small = len(head) < HEAD or entry.stat().st_size <= LARGEST_FILE
                content = head + file.readall() if is_text and is_small else b""
        except OSError as error:
            self.unread.append(Unread(path, error.strerror or "cannot be read"))
            return None
        if archive_kind(path, head) or path.endswith(COMPILED) or _is_set_aside(content):
            self.set_aside.append(path)
            return None
        is_video = path.endswith(".ts") and head.startswith(b"G")
        if not (is_text and is_small) and language_of(path) is not PLAIN and not is_video:
            self.unread.append(Unread(path, f"is larger than {LARGEST_FILE >> 20} MB" if is_text else _HAS_NUL))
        elif head.startswith(b"#!") and (b"\0" in content or not content) and not in_ancillary_folder(path):
            self.unread.append(Unread(path, "is a script with data packed into it: unpack it, and scan that"))
        return content

    def _check_link(self, path: str) -> None:
        """Most links within the tree lead to what is read anyway. Code behind any other has not been checked."""
        top, target = (Path(os.path.realpath(place)) for place in (self.top, self.top / path))
        has_code_name = language_of(path) is not PLAIN or has_archive_suffix(path)
        is_code = has_code_name and os.path.isfile(target)  # noqa: PTH113
        if not (is_code or os.path.isdir(target)):  # noqa: PTH112
            return
        if not target.is_relative_to(top):
            self.unread.append(Unread(path, "is a link that leaves the tree"))
        elif is_code and not (self.is_inside(target.relative_to(top).as_posix()) and _read_alike(path, target.name)):
            self.unread.append(Unread(path, "is a link to a file that is not read as code"))


def has_cr_line_ends(content: bytes) -> bool:
    """Do most lines end in CR alone? To the lexer, a line comment would then run on over the code."""
    return b"\r" in content and content.count(b"\r") > 2 * content.count(b"\n") and not is_binary(content)


def _is_set_aside(content: bytes) -> bool:
    return content.startswith(LFS_POINTER) or has_cr_line_ends(content)


def _read_alike(link: str, target: str) -> bool:
    """An archive is known by its content, under any name."""
    return has_archive_suffix(link) or language_of(link).comments == language_of(target).comments
