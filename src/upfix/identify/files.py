"""The files of a tree and of its archives. All are listed, none is reached by a link, and few are read."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from upfix.code.languages import language_of
from upfix.code.paths import NOT_THE_TREE, in_ancillary_folder, is_program_text, is_third_party
from upfix.forms.archives import has_archive_suffix, unpack

LARGEST_READ = 1 << 20
"""Of a source file or manifest. Ten times as far as SQLite's amalgamation has its version."""
_MOST_KEPT = 128 << 20
"""Bytes from all archives together, since a member cannot be read again without unpacking those before it."""
_MORE_VENDOR_FOLDERS = re.compile(
    r"_?vendors|bundled|[a-z]?extern|ext(ernal)?[-_]?libs?|subprojects|(site|dist)-packages|bower_components"
)


class Files:
    """Paths are relative to the top, which is the empty path. An archive is a folder."""

    def __init__(self, top: Path, most_read: Callable[[str], int]) -> None:
        """`most_read` gives the bytes that may be read of a path. Only so many are kept of an archive's member."""
        self.top = top
        self.name = top.resolve().name
        self.notices: list[str] = []
        self.cut_short: list[str] = []
        """The archives whose last members are not listed."""
        self.paths: set[str] = set()
        self._unpacked: dict[str, bytes] = {}
        self._room = _MOST_KEPT
        for path in self._walk():
            if has_archive_suffix(path) and not in_ancillary_folder(path):
                self._unpack(path, most_read)
            else:
                self.paths.add(path)
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        self.by_folder: defaultdict[str, list[str]] = defaultdict(list)
        """The names of the files that are directly in each."""
        for path in sorted(self.paths):
            folder, _, name = path.rpartition("/")
            self.by_name[name].append(path)
            self.by_folder[folder].append(name)

    @cached_property
    def code(self) -> dict[str, set[str]]:
        """The languages in each folder that has code, at any depth."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for folder, names in self.by_folder.items():
            if languages := {language_of(name).name for name in filter(is_program_text, names)}:
                for holder in upward(folder):
                    found[holder] |= languages
        return dict(found)

    def has_code(self, path: str) -> bool:
        return path in self.code or (path in self.paths and is_program_text(path))

    def has_only_data(self, folder: str) -> bool:
        """Does it have files of its own, and no code at any depth?"""
        return folder not in self.code and not NOT_THE_TREE.issuperset(self.by_folder.get(folder, ()))

    def read(self, path: str, most: int = LARGEST_READ) -> bytes:
        """The start of a file. It is empty for one that was not listed."""
        if path in self._unpacked or path not in self.paths:
            return self._unpacked.get(path, b"")[:most]
        try:
            with open(f"{self.top}/{path}", "rb") as file:  # noqa: PTH123 (pathlib doubles the cost of a small file)
                return file.read(most)
        except OSError as error:
            self.note(path, error.strerror or "cannot be read")
            return b""

    def text(self, path: str, most: int = LARGEST_READ) -> str:
        return self.read(path, most).decode("utf-8-sig", errors="replace")

    def note(self, path: str, problem: str) -> None:
        self.notices.append(f"{path or '.'}: {problem}")

    def _walk(self) -> Iterator[str]:
        folders = [""]
        while folders:
            folder = folders.pop()
            try:
                entries = sorted(os.scandir(f"{self.top}/{folder}"), key=lambda entry: entry.name)
            except OSError as error:
                self.note(folder.rstrip("/"), error.strerror or "cannot be listed")
                continue
            for entry in entries:
                path = folder + entry.name
                if entry.is_file(follow_symlinks=False):
                    yield path
                elif entry.is_dir(follow_symlinks=False) and entry.name not in NOT_THE_TREE:
                    folders.append(path + "/")
                elif entry.is_symlink() and self._leads_to_outside_folder(path):
                    self.note(path, "is a link that leaves the tree, and was not followed")

    def _leads_to_outside_folder(self, link: str) -> bool:
        top, target = (Path(os.path.realpath(place)) for place in (self.top, self.top / link))
        return not target.is_relative_to(top) and os.path.isdir(target)  # noqa: PTH112 (it never raises)

    def _unpack(self, archive: str, most_read: Callable[[str], int]) -> None:
        try:
            with (self.top / archive).open("rb") as file:
                for member in unpack(archive, file, os.fstat(file.fileno()).st_size, most_read):
                    path = member.path
                    if member.failure:
                        self.note(path, member.failure)
                        continue
                    content = member.content and member.content[: most_read(path)]
                    if len(content) > self._room:
                        self.note(archive, f"was read only in part: archives gave over {_MOST_KEPT >> 20} MiB to read")
                        self.cut_short.append(archive)
                        return
                    self._room -= len(content)
                    self._unpacked[path] = content
                    self.paths.add(path)
        except OSError as error:
            self.note(archive, error.strerror or "cannot be read")


def upward(path: str) -> Iterator[str]:
    """The path, and then each folder that holds it, as far as the top."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def is_vendor_folder(folder: str) -> bool:
    """Is this named like a folder for others' code?"""
    name = posixpath.basename(folder).lower()
    return is_third_party(f"{name}/") or _MORE_VENDOR_FOLDERS.fullmatch(name) is not None


def in_vendor_folder(path: str) -> bool:
    return any(map(is_vendor_folder, path.split("/")[:-1]))
