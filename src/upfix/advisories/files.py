"""The documents in a file, a folder, a zip or a gzip."""

import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from upfix.advisories import kernel, patch_files, spreadsheets
from upfix.errors import InputError

LARGEST_DOCUMENT = 1 << 30
_SMALL_DOCUMENT = 32 << 20
_SUFFIXES = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".yaml",
    ".yml",
    ".csv",
    ".tsv",
    ".txt",
    ".gz",
    ".zip",
    *spreadsheets.SUFFIXES,
    *patch_files.SUFFIXES,
    *kernel.SUFFIXES,
)
_TRACKER_FILE = re.compile(r"/(cve-\d{4}-\d{4,}|cve/list)$", re.IGNORECASE)
"""Ubuntu's and Debian's trackers give their files no suffix."""
_HIDDEN = (".", "~$")
"""Office keeps a file `~$NAME` beside one that is open."""
_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_DEEPEST_ZIP = 2
_DEEPEST_FOLDER = 100
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True, slots=True)
class Document:
    address: str
    stamp: str
    """Changes when the content does. It is empty for a file that the user named, which is always read."""
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    wanted: bool = True
    """False for a file in a folder or a zip whose suffix is that of no advisory format."""

    def read(self) -> bytes:
        try:
            with self.open() as file:
                file.seek(0)
                data = _read_limited(file)
            return _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data))) if data.startswith(_GZIP) else data
        except _DAMAGE as error:
            raise InputError(getattr(error, "strerror", None) or str(error)) from error


def documents(path: Path) -> Iterator[Document]:
    """Read each document before asking for the next: a zip is open only while its members are given."""
    if path.is_dir():
        yield from _folder(str(path.absolute()))
        return
    try:
        with path.open("rb") as file:
            yield from documents_in(file if file.seekable() else io.BytesIO(file.read()), str(path.absolute()))
    except OSError as error:
        yield _broken(str(path), error)


def documents_in(file: IO[bytes], address: str) -> Iterator[Document]:
    document = Document(address, "", lambda: nullcontext(file))
    is_zip = file.read(len(_ZIP)) == _ZIP
    file.seek(0)
    yield from _members(document, _DEEPEST_ZIP) if is_zip else (document,)


def _folder(path: str, depth: int = 0) -> Iterator[Document]:
    try:
        if depth > _DEEPEST_FOLDER:
            raise OSError(f"it is over {_DEEPEST_FOLDER} folders deep")
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield _broken(path, error)
        return
    for entry in entries:
        if entry.name.startswith(_HIDDEN):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _folder(entry.path, depth + 1)
        elif _is_wanted(entry.path) and entry.is_file():
            status = entry.stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            yield from _unpacked(Document(entry.path, stamp, partial(io.FileIO, entry.path)), _DEEPEST_ZIP)
        elif _is_wanted(entry.path) or entry.is_dir():
            yield _broken(entry.path, OSError("it is no plain file; a link to a folder is read only when it is named"))
        else:
            yield Document(entry.path, "", io.BytesIO, wanted=False)


def _is_wanted(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES) or _TRACKER_FILE.search(path) is not None


def _unpacked(document: Document, depth: int) -> Iterator[Document]:
    yield from _members(document, depth) if depth and document.address.lower().endswith(".zip") else (document,)


def _members(archive: Document, depth: int) -> Iterator[Document]:
    try:
        with archive.open() as file, zipfile.ZipFile(file) as opened:
            if not spreadsheets.is_workbook(opened.namelist()):
                yield from _listed(opened, archive.address, depth)
                return
        yield archive
    except _DAMAGE as error:
        yield _broken(archive.address, error)


def _listed(archive: zipfile.ZipFile, address: str, depth: int) -> Iterator[Document]:
    # In the order of their bytes, since a zip inside a zip is slow to seek backwards in.
    for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
        name = member.filename
        if name.endswith("/") or any(part.startswith(_HIDDEN) for part in name.split("/") if part != "."):
            continue
        stamp = f"{member.file_size} {member.CRC} {member.date_time}"
        wanted = _is_wanted(f"/{name}")
        yield from _unpacked(Document(f"{address}/{name}", stamp, partial(archive.open, member), wanted), depth - 1)


def _broken(address: str, error: Exception) -> Document:
    def fail() -> IO[bytes]:
        raise error

    return Document(address, "", fail)


def _read_limited(file: IO[bytes] | gzip.GzipFile) -> bytes:
    data = bytearray()
    while len(data) < _SMALL_DOCUMENT and (piece := file.read(1 << 16)):
        data += piece
    if len(data) < _SMALL_DOCUMENT:
        return bytes(data)
    # A seek unpacks without keeping, so that a document past the limit takes no memory.
    file.seek(LARGEST_DOCUMENT)
    if file.read(1):
        raise InputError(f"it is larger than {LARGEST_DOCUMENT >> 20} MiB")
    file.seek(0)
    return file.read()
