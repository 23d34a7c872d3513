"""Will new patches apply at the end of a series? They are made against the tree, which may lack the earlier ones."""

import codecs
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from upfix.errors import InputError
from upfix.results import FileEdit

_HEADER = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")


def require_fit(earlier: Iterable[Path], added: Iterable[bytes], edits: Sequence[FileEdit]) -> None:
    """Push the series in memory, as far as it touches the files of `edits`, and then the `added` patches."""
    contents = {edit.path: edit.before or b"" for edit in reversed(edits)}
    unapplied: dict[str, Path] = {}
    for file in filter(Path.is_file, earlier):
        for path, old, new in _hunks(file.read_bytes(), contents):
            if path in contents and old in contents[path] and (new not in contents[path] or new in old):
                contents[path] = contents[path].replace(old, new, 1)
                unapplied.setdefault(path, file)
    for path, old, new in (hunk for patch in added for hunk in _hunks(patch, contents)):
        if path in unapplied:
            if old not in contents[path]:
                raise InputError(
                    f"{unapplied[path]} is not applied, and the new patches would not fit after the series:"
                    " apply it (quilt push -a), and run this again"
                )
            contents[path] = contents[path].replace(old, new, 1)


def _hunks(patch: bytes, paths: Collection[str]) -> Iterator[tuple[str, bytes, bytes]]:
    """Each hunk's path, where it is one of `paths`, and its text before and after."""
    lines, path = iter(patch.split(b"\n")), ""
    for line in lines:
        if line.startswith(b"+++ "):
            path = _path(line[4:].partition(b"\t")[0].rstrip(), paths)
        elif header := _HEADER.match(line):
            old: list[bytes] = []
            new: list[bytes] = []
            old_count, new_count = (int(count or 1) for count in header.groups())
            while (len(old) < old_count or len(new) < new_count) and (row := next(lines, None)) is not None:
                old += [row[1:]] * (row[:1] in b" -")
                new += [row[1:]] * (row[:1] in b" +")
            yield path, b"\n".join(old), b"\n".join(new)


def _path(name: bytes, paths: Collection[str]) -> str:
    """A series strips one folder from a name, or at times none or two. git quotes an unusual name."""
    if name.startswith(b'"'):
        name = codecs.decode(name.strip(b'"'), "unicode_escape", "replace").encode("latin-1", "replace")
    parts = os.fsdecode(name).split("/")
    return next((path for level in (1, 0, 2) if (path := "/".join(parts[level:])) in paths), "")
