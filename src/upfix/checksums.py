"""The checksums that package managers keep of installed and vendored files, kept right through some edits."""

import base64
import csv
import hashlib
import io
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from upfix.results import FileEdit

Read = Callable[[str], bytes | None]
_Edits = Mapping[str, FileEdit]
"""By their paths from the folder that a list of checksums describes."""

_SUMS = re.compile(r"(?i)(md5|sha(1|256|512)|check)sums?(\.txt)?|.*\.(md5|sha(1|256|512))(sums?)?")
_ALGORITHMS = ("md5", "sha1", "sha256", "sha512")
_SIGNATURES = (".asc", ".sig", ".gpg", ".jws", ".p7s")
_REINSTALLED = {
    "vendor/modules.txt": "`go mod vendor` will undo the changes in {}: keep them in a fork, named by `replace`",
    "vendor/composer/installed.json": "composer will undo the changes in {}: keep them with composer-patches",
    "node_modules/.package-lock.json": "`npm ci` will undo the changes in {}: keep them with patch-package",
    "node_modules/.yarn-integrity": "yarn will undo the changes in {}: keep them with `yarn patch` or patch-package",
}
"""These check whole packages against a registry's, so no checksum in the tree can be made to agree."""


def checksum_edits(top: Path, read: Read, edits: Sequence[FileEdit]) -> tuple[list[FileEdit], list[str]]:
    """The edits to lists of checksums that `edits` call for, and what the user must do where none can help."""
    found, notes = [], []
    for folder in sorted({str(parent) for edit in edits for parent in PurePosixPath(edit.path).parents}):
        start = "" if folder == "." else f"{folder}/"
        inside = {edit.path.removeprefix(start): edit for edit in edits if edit.path.startswith(start)}
        for name, update in _lists(top / folder):
            if name in inside or (before := read(path := start + name)) is None:
                continue
            try:
                after = update(before, inside)
            except (ValueError, TypeError, csv.Error, RecursionError):
                notes.append(f"{path} cannot be read, so its checksums were not updated")
                continue
            if after != before:
                found.append(FileEdit(path, before, after))
                signatures = (path + suffix for suffix in _SIGNATURES if os.path.lexists(top / (path + suffix)))
                notes += (f"{signature} no longer fits: sign {path} again" for signature in signatures)
        for marker, advice in _REINSTALLED.items():
            packages = marker.partition("/")[0]
            if any(path.startswith(f"{packages}/") for path in inside) and read(start + marker) is not None:
                notes.append(advice.format(start + packages))
    return found, notes


def _lists(folder: Path) -> Iterator[tuple[str, Callable[[bytes, _Edits], bytes]]]:
    with suppress(OSError):  # the edits make the folder
        for name in sorted(entry.name for entry in folder.iterdir()):
            if name == ".cargo-checksum.json":
                yield name, _cargo
            elif name.endswith(".dist-info"):
                yield f"{name}/RECORD", _record
            elif _SUMS.fullmatch(name):
                yield name, partial(_sums, name)


def _cargo(content: bytes, edits: _Edits) -> bytes:
    """Distributions empty the list of files, which turns the check off."""
    manifest = json.loads(content)
    if not isinstance(manifest, dict) or not isinstance(files := manifest.get("files"), dict):
        raise ValueError("it lists no files")
    if not files:
        return content
    for path, edit in edits.items():
        if edit.after is None:
            files.pop(path, None)
        elif path in files or edit.before is None:
            files[path] = hashlib.sha256(edit.after).hexdigest()
    indent = re.match(rb"\{\r?\n([ \t]+)", content)
    separators = (",", ": " if indent else ":")
    text = json.dumps(
        manifest, ensure_ascii=False, indent=indent[1].decode() if indent else None, separators=separators
    )
    return text.encode() + content[len(content.rstrip()) :]


def _record(content: bytes, edits: _Edits) -> bytes:
    """A new file goes into the record that has its neighbours."""
    lines = content.decode().splitlines(keepends=True)
    rows = [next(csv.reader([line]), []) or [""] for line in lines]
    line_end = "\r\n" if b"\r\n" in content else "\n"
    kept = []
    for line, (path, *rest) in zip(lines, rows, strict=True):
        if path not in edits or not (rest and rest[0]):
            kept.append(line)
        elif (after := edits[path].after) is not None:
            kept.append(_record_row(path, rest[0].partition("=")[0], after, line_end))
    folders = {posixpath.dirname(row[0]) for row in rows} - {""}
    for path, edit in edits.items():
        is_own = not folders.isdisjoint(map(str, PurePosixPath(path).parents[:2]))
        if edit.before is None and edit.after is not None and is_own:
            kept.insert(0, _record_row(path, "sha256", edit.after, line_end))
    return "".join(kept).encode()


def _record_row(path: str, algorithm: str, content: bytes, line_end: str) -> str:
    digest = base64.urlsafe_b64encode(hashlib.new(algorithm, content).digest()).rstrip(b"=").decode()
    csv.writer(row := io.StringIO(), lineterminator=line_end).writerow([path, f"{algorithm}={digest}", len(content)])
    return row.getvalue()


def _sums(name: str, content: bytes, edits: _Edits) -> bytes:
    """A line has a sum and a path, in either order. A list that is named after one file may have the sum alone.

    A sum that was wrong before stays so.
    """
    lines = content.splitlines(keepends=True)
    for path, edit in edits.items():
        naming = re.compile(rb"[ \t*(](\./)?%b(\) ?= |\s*\Z)" % re.escape(os.fsencode(path)))
        is_own_list = name.rpartition(".")[0] == path
        for at in (
            at for at, line in enumerate(lines) if edit.before is not None and (is_own_list or naming.search(line))
        ):
            lines[at] = _with_new_sum(lines[at], edit)
    return b"".join(lines)


def _with_new_sum(line: bytes, edit: FileEdit) -> bytes:
    for algorithm in _ALGORITHMS:
        old, new = (hashlib.new(algorithm, side or b"").hexdigest().encode() for side in (edit.before, edit.after))
        if old in line.lower():
            return b"" if edit.after is None else line.replace(old, new).replace(old.upper(), new.upper())
    return line
