"""Reads the files in an archive, and in the archives in it, one at a time. An archive is known by its first bytes.

An archive counts as a folder: `deps/a.zip/lib/b.tar.gz/src/c.c`. No member is written to disk under its own name.
"""

import bz2
import errno
import gzip
import lzma
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader, RawIOBase
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple, Self

import zstandard

from upfix.errors import UpfixError

LARGEST_FILE = 32 << 20
"""Three times the largest amalgamations in use."""
LARGEST_ARCHIVE = 1 << 30
"""Unpacked, with all the archives in it."""
MOST_GROWTH = 200
"""Source code shrinks to a tenth or so. This refuses a bomb long before it reaches `LARGEST_ARCHIVE`."""
SMALL_ARCHIVE = 2 * LARGEST_FILE
"""Any archive may unpack to this much."""
MOST_MEMBERS = 250_000
"""Three times as many as Linux has."""
LONGEST_PATH = 4096
"""As on Linux."""
DEEPEST_ARCHIVE = 16
"""A compressed tar counts twice."""
HEAD = 8192
"""Enough of a file to tell its kind."""

_CHUNK = 1 << 16
_LARGEST_TAR_HEADER = 64 << 10
"""One with a long name or attributes. `tarfile` holds it in memory several times over."""
_TAR_HEADERS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE, b"X")
_LARGEST_ZIP_INDEX = 32 << 20
"""Room for `MOST_MEMBERS`. `zipfile` needs ten times as much memory for it."""
_KINDS = re.compile(
    rb"""(?P<tar>.{257}ustar[\0\x20]) | (?P<gzip>\x1f\x8b) | (?P<bz2>BZh\d1AY) | (?P<lzma>\xfd7zXZ|\x5d\0\0.\0\xff{8})
    | (?P<zstd>\x28\xb5\x2f\xfd) | (?P<zip>(\#!.*?)?PK\x03\x04)
    # 7-Zip, RAR, RPM, Debian, cpio, lzip, LZ4, compress, cabinet, SquashFS, xar and asar
    | (?P<other>7z\xbc\xaf | Rar!\x1a | \xed\xab\xee\xdb | !<arch>\ndebian | 07070[127][0-9A-Fa-f]{64} | LZIP\x01
      | \x04\x22\x4d\x18 | \x1f\x9d | MSCF\0 | hsqs | xar! | \x04\0\0\0.{12}\{"files")""",
    re.VERBOSE | re.DOTALL,
)
_SUFFIXES = re.compile(
    r"\.(?:(?P<zip>zip|[jwea]ar|whl|egg|nupkg|apk)|(?P<tar>tar|gem)"
    r"|(?P<other>t?(gz|bz2?|xz|zst|lz|lz4|lzma)|br|crate|7z|rar|rpm|deb|cpio|cab|iso|asar))$",
    re.IGNORECASE,
)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With the others, `zipfile` unpacks all that it has read at once, however much that makes."""
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, ValueError, OverflowError, IndexError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError),
)


class Member(NamedTuple):
    path: str
    content: bytes
    """No more than `LARGEST_FILE` and a byte."""
    failure: str = ""
    """Set for an archive of which not all could be read."""


def has_archive_suffix(path: str) -> bool:
    return _SUFFIXES.search(path) is not None


def archive_kind(path: str, head: bytes) -> str | None:
    """The suffix speaks for a binary file whose first bytes do not, and for a jar behind a long launch script."""
    found = _KINDS.match(head) or ((b"\0" in head or head.startswith(b"#!")) and _SUFFIXES.search(path))
    return found.lastgroup if found else None


def unpack(path: str, file: IO[bytes], size: int, wanted: Callable[[str], object] = bool) -> Iterator[Member]:
    """The plain files in the archive at `path`, of `size` bytes. Each has a path of its own below that one.

    A member whose path is not `wanted` is listed with no content, unless it is named like an archive.
    """
    try:
        yield from _Unpacker(size, wanted).members(path, file, 0)
    except _LimitError as error:
        yield Member(path, b"", str(error))


def raise_if_disk_is_full(error: Exception, archive: str) -> None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise UpfixError(f"the temporary folder has no room to unpack {archive}: set TMPDIR to another") from error


def _content(stream: IO[bytes]) -> bytes:
    """In pieces, since one large read would allocate all that it asks for, however small the file."""
    pieces, room = [], LARGEST_FILE + 1
    while piece := stream.read(min(room, _CHUNK)):
        pieces.append(piece)
        room -= len(piece)
    return b"".join(pieces)


def _open_zstd(stream: IO[bytes]) -> IO[bytes]:
    """This reader takes a cut for the end. A tar or zip in it shows the cut, unless nothing at all comes out."""
    reader: Any = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    if not (buffered := BufferedReader(reader)).peek(1):
        raise EOFError
    return buffered


_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "lzma": lzma.open,
    "zstd": _open_zstd,
}


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, tarred: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tarred)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError from error

    def _proc_member(self, tarred: tarfile.TarFile) -> Any:
        """The method that `tarfile` means subclasses to override."""
        if self.type in _TAR_HEADERS and self.size > _LARGEST_TAR_HEADER:
            raise _LimitError(f"is an archive with a header of more than {_LARGEST_TAR_HEADER >> 10} kB")
        return super()._proc_member(tarred)  # type: ignore[misc]


class _BoundedReads:
    """A file for `zipfile`, which reads a whole index at once, and all else in small pieces."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > _LARGEST_ZIP_INDEX:
            raise _LimitError(f"is an archive with an index of more than {_LARGEST_ZIP_INDEX >> 20} MB")
        return self._file.read(size)


class _LimitError(Exception):
    pass


class _Unpacker:
    def __init__(self, size: int, wanted: Callable[[str], object]) -> None:
        self._wanted = wanted
        self._limit = min(LARGEST_ARCHIVE, max(SMALL_ARCHIVE, MOST_GROWTH * size))
        self._unpacked = 0
        self._count = 0
        self._paths: Counter[str] = Counter()

    def members(self, path: str, file: Any, depth: int, name: str = "") -> Iterator[Member]:
        """`name` is set for what comes out of a compressed file: its name without that suffix."""
        try:
            stream = BufferedReader(file, HEAD)
            if (kind := archive_kind(name or path, stream.peek(HEAD))) is None:
                yield Member(f"{path}/{name}" if name else path, _content(stream))
            elif depth == DEEPEST_ARCHIVE:
                raise _LimitError(f"has archives more than {DEEPEST_ARCHIVE} deep")
            elif kind in _DECOMPRESSORS:
                stem = posixpath.splitext(name or posixpath.basename(path))[0]
                yield from self.members(path, _Metered(_DECOMPRESSORS[kind](stream), self._add), depth + 1, stem)
            elif kind in ("zip", "tar"):
                for inner_name, open_inner in self._zipped(stream, depth) if kind == "zip" else self._tarred(stream):
                    if self._wanted(inner := self._path_for(path, inner_name)) or has_archive_suffix(inner_name):
                        yield from self.members(inner, open_inner(), depth + 1)
                    else:
                        yield Member(inner, b"")
            else:
                raise ValueError(kind)
        except _DAMAGE as error:
            raise_if_disk_is_full(error, path)
            yield Member(path, b"", "is an archive that upfix cannot open")

    def _zipped(self, stream: IO[bytes], depth: int) -> Iterator[tuple[str, Callable[[], Any]]]:
        with SpooledTemporaryFile(LARGEST_FILE // 4) as spool:
            if depth:  # its index is at its end, and a stream cannot be read out of order
                shutil.copyfileobj(stream, spool)
            with zipfile.ZipFile(_BoundedReads(spool if depth else stream)) as zipped:
                entries = [entry for entry in zipped.infolist() if not entry.is_dir()]
                self._add_members(len(entries))
                self._require_room(sum(entry.file_size for entry in entries))
                for entry in entries:
                    if entry.compress_type not in _ZIP_METHODS:
                        raise ValueError(entry.compress_type)
                    yield entry.filename.replace("\\", "/"), partial(self._open_zipped, zipped, entry)

    def _open_zipped(self, zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> RawIOBase:
        return _Metered(zipped.open(entry), self._add)

    def _tarred(self, stream: IO[bytes]) -> Iterator[tuple[str, Callable[[], Any]]]:
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as tarred:
            while member := tarred.next():
                tarred.members.clear()  # type: ignore[attr-defined]
                self._add_members(1)
                self._require_room(member.size)
                if member.issparse():  # its holes come from no decompressor
                    self._add(member.size)
                if member.isfile():
                    yield member.name, partial(tarred.extractfile, member)

    def _path_for(self, archive: str, name: str) -> str:
        """Below the archive, whatever the name. An archive may have a name twice, and either may be the one used."""
        inner = posixpath.normpath("/" + name.lstrip("/")).rstrip("/") or "/unnamed"
        if len(archive + inner) > LONGEST_PATH:
            raise _LimitError(f"is an archive with a path of more than {LONGEST_PATH:,} characters")
        path = archive + inner
        while path in self._paths:
            self._paths[archive + inner] += 1
            path = f"{archive}/~{self._paths[archive + inner]}{inner}"
        self._paths[path] = 1
        return path

    def _add(self, size: int) -> None:
        self._require_room(size)
        self._unpacked += size

    def _add_members(self, count: int) -> None:
        self._count += count
        if self._count > MOST_MEMBERS:
            raise _LimitError(f"is an archive of more than {MOST_MEMBERS:,} files")

    def _require_room(self, size: int) -> None:
        if self._unpacked + size <= self._limit:
            return
        if self._limit == LARGEST_ARCHIVE:
            raise _LimitError(f"is an archive of more than {LARGEST_ARCHIVE >> 20:,} MB")
        raise _LimitError(f"is an archive that unpacks to more than {MOST_GROWTH} times its size")


class _Metered(RawIOBase):
    """A stream that tells `count` the size of each read, so that headers and skipped members count too."""

    def __init__(self, stream: IO[bytes], count: Callable[[int], None]) -> None:
        self._stream, self._count = stream, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), _CHUNK))
        self._count(len(data))
        buffer[: len(data)] = data
        return len(data)
