"""A digest of all that a scan could read in a tree: every name, link and byte."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from hashlib import file_digest, sha256
from itertools import starmap
from pathlib import Path

from upfix.code.paths import NOT_THE_TREE
from upfix.forms.archives import HEAD, LARGEST_FILE, archive_kind
from upfix.processes import process_pool, usable_cores

SETTLED_S = 2
"""Some file systems keep times no finer than this. A file that is younger may change again, and keep its time."""
_CHUNK_FILES = 2000
"""Fewer are read before another process would have started."""


class TreeDigest:
    """`value` goes by content alone. Times only tell whether the tree has kept still since it was read."""

    def __init__(self, top: Path) -> None:
        """This raises `OSError` unless all can be read."""
        self._top, self._began = top, time.time()
        entries = list(_walk(top))
        self._stamps = list(starmap(_stamp, entries))
        chunks = [entries[start : start + _CHUNK_FILES] for start in range(0, len(entries), _CHUNK_FILES)]
        workers = min(usable_cores(), len(chunks))
        with ExitStack() as stack:
            each = stack.enter_context(process_pool(workers)).map if workers > 1 else map
            self.value = sha256(b"".join(each(partial(_digest, top), chunks))).digest()

    def still_holds(self) -> bool:
        """Is it certain that whatever was read from the tree meanwhile is what went into `value`?"""
        if any(changed > (self._began - SETTLED_S) * 1e9 for *_, changed in self._stamps):
            return False
        try:
            return self._stamps == list(starmap(_stamp, _walk(self._top)))
        except OSError:
            return False


def _digest(top: Path, entries: list[tuple[str, os.stat_result]]) -> bytes:
    digest = sha256()
    for path, status in entries:
        digest.update(os.fsencode(path) + b"\0" + sha256(_content(f"{top}/{path}", status)).digest())
    return digest.digest()


def _walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    folders = [""]
    while folders:
        folder = folders.pop()
        for entry in sorted(os.scandir(f"{top}/{folder}"), key=lambda entry: entry.name):
            status = entry.stat(follow_symlinks=False)
            is_folder = stat.S_ISDIR(status.st_mode)
            if not (is_folder and entry.name in NOT_THE_TREE):
                yield folder + entry.name, status
                folders += [f"{folder}{entry.name}/"] if is_folder else []


def _stamp(path: str, status: os.stat_result) -> tuple[str, int, int, int]:
    return path, status.st_ino, status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)


def _content(path: str, status: os.stat_result) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        kinds = bytes([os.path.isdir(path), os.path.isfile(path)])  # noqa: PTH112, PTH113 (they never raise)
        return b"link" + kinds + os.fsencode(os.path.realpath(path))
    if not stat.S_ISREG(status.st_mode):
        return b"other %d" % stat.S_IFMT(status.st_mode)
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the cost of a small file)
        if status.st_size <= LARGEST_FILE:
            return b"file" + sha256(file.readall()).digest()
        head = file.read(HEAD)
        # Of a large file, a scan reads only the start, unless it is an archive.
        return b"large" + head + (file_digest(file, "sha256").digest() if archive_kind(path, head) else b"")
