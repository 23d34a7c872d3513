"""Reads the files in an archive, and in the archives in it, in memory. An archive is known by its first bytes."""

import bz2
import gzip
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader, BytesIO
from typing import IO, Any, NamedTuple

import zstandard

LARGEST_FILE = 32 << 20
"""Three times the largest amalgamations in use."""
LARGEST_ARCHIVE = 1 << 30
"""Unpacked, with all the archives in it."""
DEEPEST_ARCHIVE = 16
"""A compressed tar counts twice."""
HEAD = 8192
"""Enough of a file to tell its kind."""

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
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "lzma": lzma.open,
    "zstd": lambda stream: zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True),
}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError)


class Member(NamedTuple):
    path: str
    """Within the outermost archive."""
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


class Unpacker:
    """Reads one file of the tree. One that is no archive is its own only member."""

    def __init__(self) -> None:
        self._room = LARGEST_ARCHIVE

    def members(self, path: str, file: Any, depth: int = 0) -> Iterator[Member]:
        try:
            stream = BufferedReader(file, HEAD)
            if (kind := archive_kind(path, stream.peek(HEAD))) is None:
                yield Member(path, stream.read(LARGEST_FILE + 1))
            elif depth == DEEPEST_ARCHIVE:
                raise _TooLargeError(f"has archives more than {DEEPEST_ARCHIVE} deep")
            else:
                for inner_path, inner in self._open(kind, path, stream, depth):
                    yield from self.members(inner_path, inner, depth + 1)
        except _TooLargeError as error:
            if depth:
                raise
            yield Member(path, b"", str(error))
        except (OSError, EOFError, RuntimeError, ValueError, *_DAMAGE):
            yield Member(path, b"", "is an archive that upfix cannot open")

    def _open(self, kind: str, path: str, stream: IO[bytes], depth: int) -> Iterator[tuple[str, Any]]:
        if kind == "zip":  # its index is at its end, and only a file on disk can be read out of order
            with zipfile.ZipFile(BytesIO(stream.read(LARGEST_ARCHIVE)) if depth else stream) as zipped:
                for entry in zipped.infolist():
                    self._count(tarfile.BLOCKSIZE + entry.file_size)
                    yield f"{path}/{entry.filename}", zipped.open(entry)
        elif kind == "tar":
            with tarfile.open(fileobj=stream, mode="r|") as tarred:
                for member in tarred:
                    self._count(tarfile.BLOCKSIZE + member.size)
                    if member.isfile():
                        yield f"{path}/{member.name}", tarred.extractfile(member)
        elif kind in _DECOMPRESSORS:
            yield posixpath.splitext(path)[0], _DECOMPRESSORS[kind](stream)
        else:
            raise ValueError(kind)

    def _count(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _TooLargeError(f"is an archive of more than {LARGEST_ARCHIVE >> 20:,} MB")


class _TooLargeError(Exception):
    pass
