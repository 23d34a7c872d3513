"""File contents, by git blob id: each is kept once, compressed."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from typing import NamedTuple, Self

import zstandard

from upfix.store.database import Store

_PACK_BYTES = 4 << 20
_LEAST_PACK_BYTES = 256 << 10
"""Reading one content unpacks its whole pack, so only versions of one file, which gain by it, fill a pack further."""
_VERSIONS_SIZE_RATIO = 0.8
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(1, window_log=22, hash_log=17, write_checksum=True)


def has_content(store: Store, blob: str) -> bool:
    return store.sql.execute("SELECT 1 FROM contents WHERE blob = ?", (blob,)).fetchone() is not None


def count_contents(store: Store) -> int:
    return int(store.sql.execute("SELECT count(*) FROM contents").fetchone()[0])


def get_content(store: Store, blob: str) -> bytes | None:
    if (row := store.sql.execute("SELECT pack, start, size FROM contents WHERE blob = ?", (blob,)).fetchone()) is None:
        return None
    pack, start, size = row
    return store.unpacked(pack)[start : start + size]


def put_contents(store: Store, contents: Iterable[tuple[str, bytes]]) -> None:
    """Keep each (blob id, content) that is new."""
    with store.transaction(), content_writer(store) as writer:
        for blob, content in contents:
            writer.add(blob, content)


def content_writer(store: Store) -> "ContentWriter":
    return ContentWriter(Packs(store).add, partial(has_content, store))


class Pack(NamedTuple):
    data: bytes
    sizes: dict[str, int]
    """Of its contents, in order, by blob id."""


class Packs:
    """The store's side of packing, so that another process can do the rest."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def among(self, blobs: Iterable[str]) -> set[str]:
        """Those that are kept already."""
        return {blob for blob in blobs if has_content(self._store, blob)}

    def add(self, pack: Pack) -> None:
        with self._store.transaction():
            number = self._store.sql.execute("INSERT INTO packs (data) VALUES (?)", (pack.data,)).lastrowid
            places = zip(pack.sizes.items(), accumulate(pack.sizes.values()), strict=True)
            rows = [(blob, number, end - size, size) for (blob, size), end in places]
            self._store.sql.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?)", rows)


class ContentWriter:
    """Compresses contents as they come. Versions of one file that come in a row take little room."""

    def __init__(self, keep: Callable[[Pack], None], is_kept: Callable[[str], bool]) -> None:
        self._keep, self._is_kept = keep, is_kept
        self._pack: dict[str, bytes] = {}
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._pack and not failure:
            self._finish()

    def add(self, blob: str, content: bytes) -> None:
        if blob in self._pack or self._is_kept(blob):
            return
        if self._size >= _LEAST_PACK_BYTES and not _may_be_versions(next(reversed(self._pack.values())), content):
            self._finish()
        self._pack[blob] = content
        self._size += len(content)
        if self._size >= _PACK_BYTES:
            self._finish()

    def _finish(self) -> None:
        data = zstandard.ZstdCompressor(compression_params=_PARAMETERS).compress(b"".join(self._pack.values()))
        self._keep(Pack(data, {blob: len(content) for blob, content in self._pack.items()}))
        self._pack, self._size = {}, 0


def _may_be_versions(one: bytes, other: bytes) -> bool:
    return min(len(one), len(other)) >= _VERSIONS_SIZE_RATIO * max(len(one), len(other))
