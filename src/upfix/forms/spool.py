"""Lets the members of archives be read in any order. A compressed tar can itself be read only from its start."""

import os
import weakref
from collections.abc import Callable, Iterable
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import zstandard

from upfix.forms.archives import LARGEST_FILE, Member, raise_if_disk_is_full


class _Listing(NamedTuple):
    files: dict[str, tuple[int, int]]
    """The offset and size of each in the spool."""
    folders: set[str]


class Spool:
    """A container is unpacked when it is first read from, into one temporary file that has no name.

    Each member is compressed by itself there, so that the file is about as large as the archives.
    """

    def __init__(self, members_of: Callable[[str], Iterable[Member]]) -> None:
        self._members_of = members_of
        self._listings: dict[str, _Listing] = {}
        self._file: IO[bytes] | None = None
        self._process = 0

    def read(self, container: str, path: str) -> bytes | None:
        file = self._own_file()
        if (place := self._listing(container).files.get(path)) is None:
            return None
        file.seek(place[0])
        return zstandard.decompress(file.read(place[1]))

    def has_folder(self, container: str, path: str) -> bool:
        return path in self._listing(container).folders

    def _own_file(self) -> IO[bytes]:
        """A forked process starts afresh, since it would share its parent's position in the file."""
        if self._file is None or self._process != os.getpid():
            self._file, self._process, self._listings = TemporaryFile(), os.getpid(), {}  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file

    def _listing(self, container: str) -> _Listing:
        file = self._own_file()
        if container not in self._listings:
            try:
                self._listings[container] = self._unpack(container, file)
            except OSError as error:
                raise_if_disk_is_full(error, container)
                raise
        return self._listings[container]

    def _unpack(self, container: str, file: IO[bytes]) -> _Listing:
        listing, compressor = _Listing({}, {container}), zstandard.ZstdCompressor(level=1)
        for path, content, failure in self._members_of(container):
            if not failure and len(content) <= LARGEST_FILE:
                listing.files[path] = file.seek(0, os.SEEK_END), file.write(compressor.compress(content))
                while (path := path.rpartition("/")[0]) and path not in listing.folders:
                    listing.folders.add(path)
        file.flush()  # a full disk must fail here, and a forked process must have nothing left to write
        return listing
