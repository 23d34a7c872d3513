"""Looks into a tree's source archives, in memory, since code that is packed up there has not been judged."""

from collections.abc import Callable, Iterator
from pathlib import Path

LARGEST_ARCHIVE = 1 << 30
"""Unpacked."""

_ZIPS = (".zip", ".whl", ".egg", "-sources.jar")
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tbz2", ".tar.xz", ".txz", ".tar.zst", ".crate")


class UnopenedError(Exception):
    """Says why not all of an archive could be seen."""


def is_archive(path: str) -> bool:
    return path.lower().endswith(_ZIPS + _TARS)


def packed_files(archive: Path, is_wanted: Callable[[str], bool], largest: int) -> Iterator[tuple[str, bytes]]:
    """The path and content of each member that is wanted by its path, up to `largest` bytes."""
    import lzma
    import tarfile
    import zipfile
    import zlib

    damaged = tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError
    unpacked = 0

    def wanted(member: str, size: int) -> bool:
        nonlocal unpacked
        if (unpacked := unpacked + tarfile.BLOCKSIZE + size) > LARGEST_ARCHIVE:
            raise UnopenedError(f"is an archive of more than {LARGEST_ARCHIVE >> 30} GB")
        return is_wanted(member) and size <= largest

    try:
        if archive.name.lower().endswith(_ZIPS):
            with zipfile.ZipFile(archive) as zipped:
                entries = (entry for entry in zipped.infolist() if wanted(entry.filename, entry.file_size))
                yield from ((entry.filename, zipped.read(entry)) for entry in entries)
        else:
            with tarfile.open(archive) as tarred:
                for member in tarred:
                    if wanted(member.name, member.size) and member.isfile() and (file := tarred.extractfile(member)):
                        yield member.name, file.read()
    except (OSError, EOFError, RuntimeError, ValueError, *damaged) as error:
        raise UnopenedError("is an archive that upfix cannot open") from error
