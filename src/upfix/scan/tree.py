"""A source tree, read without following links, as it is on disk or as some edits would leave it.

An archive, and a submodule's pinned commit, is a container: a folder of files that can be read and not written.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from upfix.code.languages import PLAIN, is_binary, language_of
from upfix.code.paths import NOT_THE_TREE, in_ancillary_folder
from upfix.forms.archives import HEAD, LARGEST_FILE, Member, archive_kind, has_archive_suffix, unpack
from upfix.forms.minified import is_minified
from upfix.forms.spool import Spool
from upfix.forms.submodules import Pin
from upfix.results import FileEdit, Form, Unread

COMPILED = (".class", ".pyc")
_NATIVE_LIBRARIES = (".so", ".pyd", ".dll", ".dylib", ".node", ".wasm", ".a", ".lib")
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_APPLE_DOUBLE = b"\0\5\x16\7"
"""Starts the `._NAME` that macOS packs beside each file."""
_HAS_NUL = "has NUL bytes, as UTF-16 text does, which upfix does not read"


class Entry(NamedTuple):
    """A file on disk or in a container, as it was read."""

    path: str
    text: bytes = b""
    """Empty for what is not judged as source."""
    problem: str = ""
    """Why it should have been read, and was not."""
    is_set_aside: bool = False


class Tree:
    """It can be pickled or forked: each process unpacks the containers that it reads from."""

    def __init__(self, top: Path, pins: dict[str, Pin] | None = None) -> None:
        self.top = top
        self.pins = pins or {}
        """The submodules that are read from a clone, by path."""
        self.edited: dict[str, bytes | None] = {}
        self._asked: set[str | bytes] = set()
        """The paths that were read, and the texts that were sought. The trees that `after` gives add to it."""
        self.unread: list[Unread] = []
        self.set_aside: list[str] = []
        """Files that can be read but are no source: compiled or minified code, LFS pointers, CR line ends."""
        self.libraries: list[str] = []
        """The native ones. They are not read."""
        self._spool = Spool(self._members)
        self._unedited = lru_cache(maxsize=256)(self._read_unedited)
        self._container_at = lru_cache(maxsize=4096)(self._find_container)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self.top, self.pins), {"edited": self.edited}

    def after(self, edits: Iterable[FileEdit]) -> "Tree":
        tree = Tree.__new__(Tree)
        vars(tree).update(vars(self))
        tree.edited = self.edited | {edit.path: edit.after for edit in edits}
        return tree

    def watched(self) -> "Tree":
        """The same tree, of which nothing has been asked yet."""
        tree = self.after(())
        tree._asked = set()
        return tree

    def answers_alike(self, other: "Tree") -> bool:
        """Would the same tree with other edits give the same answers to all that was asked of this one?"""
        differing = {path for path, _ in self.edited.items() ^ other.edited.items()}
        if not self._asked.isdisjoint(differing):
            return False
        texts = [text for text in self._asked if isinstance(text, bytes)]
        sides = self.watched(), other.watched()
        return not any(text in (side.read(path) or b"") for text in texts for path in differing for side in sides)

    def read(self, path: str) -> bytes | None:
        """None where there is no such plain file inside the tree, or it cannot be read."""
        self._asked.add(path)
        return self.edited[path] if path in self.edited else self._unedited(path)

    def _read_unedited(self, path: str) -> bytes | None:
        if container := self.container_of(path):
            content = self._spool.read(container, path)
        else:
            content = self._read_from_disk(path)
        return None if content and _is_set_aside(path, content) else content

    def _read_from_disk(self, path: str) -> bytes | None:
        try:
            plain = self.is_inside(path) and stat.S_ISREG((status := (self.top / path).lstat()).st_mode)
            return (self.top / path).read_bytes() if plain and status.st_size <= LARGEST_FILE else None
        except OSError:
            return None

    def holding(self, text: bytes, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Of `paths`, which `texts` gave, and of the edited files, those that have `text` in them."""
        self._asked.add(text)
        yield from ((path, content) for path, content in self.edited.items() if content and text in content)
        for path in paths:
            if path not in self.edited and text in (content := self.read_again(path)):
                yield path, content

    def read_again(self, path: str) -> bytes:
        """A file that `entries` gave. It needs none of the checks that make `read` slow."""
        if container := self.container_of(path):
            return self._spool.read(container, path) or b""
        with suppress(OSError), open(f"{self.top}/{path}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
        return b""

    def container_of(self, path: str) -> str:
        """The file on disk, or the submodule, that a path leads into. Empty for an ordinary file."""
        return self._container_at(path.rpartition("/")[0])

    def form_of(self, container: str) -> Form:
        if not container:
            return Form.SOURCE
        return Form.SUBMODULE if container in self.pins else Form.ARCHIVE

    def _find_container(self, folder: str) -> str:
        if not folder or folder in self.pins:
            return folder
        if outer := self.container_of(folder):
            return outer
        return folder if os.path.isfile(f"{self.top}/{folder}") and self.is_inside(folder) else ""  # noqa: PTH113

    def is_inside(self, path: str) -> bool:
        """Does the path stay in the tree, by way of no link, and out of version control's folders?"""
        parts = path.split("/")
        if not NOT_THE_TREE.union(("", ".", "..")).isdisjoint(part.lower() for part in parts):
            return False
        return os.path.realpath(self.top / path) == os.path.join(os.path.realpath(self.top), *parts)  # noqa: PTH118

    def has_folder(self, path: str) -> bool:
        if container := self._container_at(path):
            return self._spool.has_folder(container, path)
        return not path or (self.is_inside(path) and (self.top / path).is_dir())

    def has_files(self, folder: str) -> bool:
        return folder in self.pins or any(entry.name not in NOT_THE_TREE for entry in (self.top / folder).glob("*"))

    def texts(self) -> Iterator[tuple[str, bytes]]:
        """Each text file, on disk or in a container. This fills `set_aside` and `unread`."""
        for path in (*self.files(), *self.pins):
            for entry in self.entries(path):
                self.note(entry)
                if entry.text:
                    yield entry.path, entry.text

    def files(self) -> Iterator[str]:
        """Each plain file on disk. Links and folders that cannot be examined are added to `unread`."""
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
                elif entry.is_file():
                    yield path

    def entries(self, path: str) -> Iterator[Entry]:
        """What one of `files` or `pins` holds: itself, or its members. This changes nothing, so any process may ask."""
        try:
            if path not in self.pins and (entry := self._plain_entry(path)):
                yield entry
                return
            for member in self._members(path):
                if not member.failure:
                    yield _entry(member.path, member.content, is_small=len(member.content) <= LARGEST_FILE)
                elif not in_ancillary_folder(member.path):
                    yield Entry(member.path, problem=member.failure)
        except OSError as error:
            yield Entry(path, problem=error.strerror or "cannot be read")

    def note(self, entry: Entry) -> None:
        """Add an entry to `unread`, `set_aside` or `libraries`, if it belongs there."""
        if not entry.text and entry.path.endswith(_NATIVE_LIBRARIES):
            self.libraries.append(entry.path)
        if entry.problem:
            self.unread.append(Unread(entry.path, entry.problem))
        if entry.is_set_aside:
            self.set_aside.append(entry.path)

    def _plain_entry(self, path: str) -> Entry | None:
        """None for an archive."""
        with open(f"{self.top}/{path}", "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost)
            head = file.read(HEAD)
            if archive_kind(path, head):
                return None
            is_small = len(head) < HEAD or os.fstat(file.fileno()).st_size <= LARGEST_FILE
            return _entry(path, head + file.readall() if is_small and not is_binary(head) else head, is_small=is_small)

    def _members(self, container: str) -> Iterator[Member]:
        members = self.pins[container].members(container) if container in self.pins else self._unpacked(container)
        return (member for member in members if NOT_THE_TREE.isdisjoint(member.path.split("/")[:-1]))

    def _unpacked(self, path: str) -> Iterator[Member]:
        with (self.top / path).open("rb") as file:
            yield from unpack(path, file, os.fstat(file.fileno()).st_size)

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


def _entry(path: str, content: bytes, *, is_small: bool) -> Entry:
    """Of a binary or large file, `content` need only be the start."""
    is_text = not is_binary(content)
    text = content if is_text and is_small else b""
    if content.startswith(_APPLE_DOUBLE):
        return Entry(path)
    if path.endswith(COMPILED) or _is_set_aside(path, text):
        return Entry(path, is_set_aside=True)
    is_video = path.endswith(".ts") and content.startswith(b"G")
    if not (is_text and is_small) and language_of(path) is not PLAIN and not is_video:
        return Entry(path, problem=f"is larger than {LARGEST_FILE >> 20} MB" if is_text else _HAS_NUL)
    if content.startswith(b"#!") and (b"\0" in text or not text) and not in_ancillary_folder(path):
        return Entry(path, text, "is a script with data packed into it: unpack it, and scan that")
    return Entry(path, text)


def has_cr_line_ends(content: bytes) -> bool:
    """Do most lines end in CR alone? To the lexer, a line comment would then run on over the code."""
    return b"\r" in content and content.count(b"\r") > 2 * content.count(b"\n") and not is_binary(content)


def _is_set_aside(path: str, content: bytes) -> bool:
    return content.startswith(LFS_POINTER) or has_cr_line_ends(content) or is_minified(path, content)


def _read_alike(link: str, target: str) -> bool:
    """An archive is known by its content, under any name."""
    return has_archive_suffix(link) or language_of(link).comments == language_of(target).comments
