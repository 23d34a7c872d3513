"""A tree before and after some edits, as the checkers read it."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from upfix.code.align import Change, changes
from upfix.code.merge import split_lines
from upfix.code.paths import NOT_THE_TREE
from upfix.forms.archives import LARGEST_FILE
from upfix.results import FileEdit


class Disk:
    """The plain files of a tree. Links are not followed."""

    def __init__(self, top: Path) -> None:
        self.top = top

    @cached_property
    def paths(self) -> frozenset[str]:
        found, folders = [], [""]
        while folders:
            folder = folders.pop()
            try:
                entries = list(os.scandir(self.top / folder))
            except OSError:  # the scan reports it
                continue
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    found.append(folder + entry.name)
                elif entry.is_dir(follow_symlinks=False) and entry.name not in NOT_THE_TREE:
                    folders.append(f"{folder}{entry.name}/")
        return frozenset(found)

    def read(self, path: str) -> bytes:
        try:
            file = self.top / path
            return file.read_bytes() if file.stat().st_size <= LARGEST_FILE else b""
        except OSError:
            return b""


class Snapshot:
    """The tree on one side of the edits."""

    def __init__(self, disk: Disk, edited: Mapping[str, bytes | None]) -> None:
        self._disk, self._edited = disk, edited

    def __contains__(self, path: str) -> bool:
        return self._edited[path] is not None if path in self._edited else path in self._disk.paths

    def read(self, path: str) -> bytes:
        """Empty where there is no such file."""
        if path in self._edited:
            return self._edited[path] or b""
        return self._disk.read(path) if path in self else b""

    def text(self, path: str) -> str:
        return self.read(path).decode("utf-8-sig", errors="replace")

    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: self.read(path) for path in paths if path in self}

    @cached_property
    def paths(self) -> list[str]:
        return sorted(path for path in self._disk.paths | self._edited.keys() if path in self)

    def under(self, folder: str, *suffixes: str) -> list[str]:
        start = posixpath.join(folder, "")
        return [path for path in self.paths if path.startswith(start) and path.endswith(suffixes or "")]

    def beside(self, path: str) -> list[str]:
        """The files in the same folder."""
        return self.in_folder(posixpath.dirname(path))

    def in_folder(self, folder: str) -> list[str]:
        return self._by_folder.get(folder, [])

    def ending_in(self, tail: str) -> list[str]:
        """The files whose last folders and name are these."""
        return [path for path in self._by_name.get(posixpath.basename(tail), []) if f"/{path}".endswith(f"/{tail}")]

    def above(self, path: str, *names: str) -> Iterator[str]:
        """The files with these names in the folders that hold `path`, the nearest first."""
        for folder in folders_above(path):
            yield from (found for name in names if (found := posixpath.join(folder, name)) in self)

    def mentioning(self, words: Iterable[str], paths: Iterable[str]) -> Iterator[str]:
        """Those of `paths` that have one of the words."""
        wanted = [os.fsencode(word) for word in words]
        whole_word = re.compile(rb"\b(?:%b)\b" % b"|".join(map(re.escape, wanted)))
        for path in paths if wanted else ():
            content = self.read(path)
            if any(word in content for word in wanted) and whole_word.search(content):
                yield path

    def mentions(self, word: str) -> bool:
        return any(self.mentioning([word], self.paths))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        return self._grouped(2)

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        return self._grouped(0)

    def _grouped(self, part: int) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for path in self.paths:
            groups[path.rpartition("/")[part]].append(path)
        return groups


class TreeChange:
    def __init__(self, disk: Disk, edits: Sequence[FileEdit]) -> None:
        self.top = disk.top
        self.edits = {edit.path: edit for edit in edits}
        self.before = Snapshot(disk, {edit.path: edit.before for edit in edits})
        self.after = Snapshot(disk, {edit.path: edit.after for edit in edits})
        self._line_changes: dict[str, list[Change]] = {}

    def line_changes(self, path: str) -> list[Change]:
        if path in self.edits and path not in self._line_changes:
            self._line_changes[path] = changes(*(split_lines(side.read(path)) for side in (self.before, self.after)))
        return self._line_changes.get(path, [])

    def is_new_line(self, path: str, line: int) -> bool:
        return any(change.b_start < line <= change.b_end for change in self.line_changes(path))

    def own_line(self, path: str, line: int) -> int:
        """Where a line of the edited file is, or would go, in the file as the user has it."""
        earlier = [change for change in self.line_changes(path) if change.b_start < line]
        if not earlier or path not in self.before:
            return line
        last = earlier[-1]
        if line > last.b_end:
            return line - last.b_end + last.a_end
        return max(last.a_start + 1, min(last.a_start + line - last.b_start, last.a_end))


def folders_above(path: str) -> list[str]:
    """The nearest first, and last the top, which is the empty string."""
    return ["/".join(folder.parts) for folder in PurePosixPath(path).parents]


def nearest_first(paths: Iterable[str], beside: str) -> list[str]:
    def distance(path: str) -> tuple[int, int, str]:
        shared = posixpath.commonprefix([path.split("/")[:-1], beside.split("/")[:-1]])
        return -len(shared), path.count("/"), path

    return sorted(paths, key=distance)
