"""File contents, by git blob id: each is kept once, compressed."""

from collections.abc import Iterable
from itertools import accumulate

import zstandard

from upfix.errors import StoreError
from upfix.store.database import Store

_PACK_BYTES = 4 << 20
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(1, window_log=22, hash_log=17, write_checksum=True)


def has_content(store: Store, blob: str) -> bool:
    return store.sql.execute("SELECT 1 FROM contents WHERE blob = ?", (blob,)).fetchone() is not None


def get_content(store: Store, blob: str) -> bytes | None:
    query = "SELECT data, start, size FROM contents JOIN packs ON packs.id = pack WHERE blob = ?"
    if (row := store.sql.execute(query, (blob,)).fetchone()) is None:
        return None
    data, start, size = row
    try:
        return zstandard.decompress(data)[start : start + size]
    except zstandard.ZstdError as error:
        raise StoreError(f"the store in {store.home} is damaged: {error}") from error


def put_contents(store: Store, contents: Iterable[tuple[str, bytes]]) -> None:
    """Keep each (blob id, content) that is new. Give the versions of one file in a row: they then take little room."""
    pack: dict[str, bytes] = {}
    size = 0
    with store.transaction():
        for blob, content in contents:
            if blob not in pack and not has_content(store, blob):
                pack[blob] = content
                size += len(content)
            if size >= _PACK_BYTES:
                _write_pack(store, pack)
                pack, size = {}, 0
        if pack:
            _write_pack(store, pack)


def _write_pack(store: Store, pack: dict[str, bytes]) -> None:
    data = zstandard.ZstdCompressor(compression_params=_PARAMETERS).compress(b"".join(pack.values()))
    number = store.sql.execute("INSERT INTO packs (data) VALUES (?)", (data,)).lastrowid
    sizes = [len(content) for content in pack.values()]
    rows = [(blob, number, end - size, size) for blob, size, end in zip(pack, sizes, accumulate(sizes), strict=True)]
    store.sql.executemany("INSERT INTO contents VALUES (?, ?, ?, ?)", rows)
