"""The index of the files that all fixes change, which is kept among the derived results as named strings of bytes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sized

import zstandard

from upfix.store.cache import program_digest
from upfix.store.database import Store

_SIZES = "sizes"
_ROW_BYTES = 4 << 20
"""SQLite copies a row several times on its way."""


def get_revisions(store: Store) -> dict[str, int]:
    """For each upstream, a number that changes whenever one of its fixes does."""
    return dict(store.sql.execute("SELECT upstream, revision FROM revisions ORDER BY upstream"))


def get_index_parts(store: Store) -> dict[str, bytearray]:
    """Empty unless this version of upfix made them, and all are whole."""
    parts: defaultdict[str, bytearray] = defaultdict(bytearray)
    for key, data in store.sql.execute(
        "SELECT key, data FROM derived WHERE key GLOB ? ORDER BY key", (f"{_prefix()}*",)
    ):
        parts[key.split()[-2]] += store.decompress(data)
    return dict(parts) if bytes(parts.pop(_SIZES, b"")) == _sizes(parts) else {}


def put_index_parts(store: Store, parts: Mapping[str, memoryview], fingerprints: Collection[str]) -> None:
    """This drops the old index, and all fingerprints but those under the keys `fingerprints`."""
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    with store.transaction():
        old = store.sql.execute("SELECT key FROM derived WHERE key GLOB 'index *' OR key GLOB 'fingerprint *'")
        store.sql.executemany("DELETE FROM derived WHERE key = ?", [row for row in old if row[0] not in fingerprints])
        for name, data in {**parts, _SIZES: memoryview(_sizes(parts))}.items():
            for start in range(0, len(data) + 1, _ROW_BYTES):
                row = f"{_prefix()}{name} {start:015}", compressor.compress(data[start : start + _ROW_BYTES])
                store.sql.execute("INSERT INTO derived VALUES (?, ?)", row)


def _sizes(parts: Mapping[str, Sized]) -> bytes:
    return " ".join(f"{name}={len(parts[name])}" for name in sorted(parts)).encode()


def _prefix() -> str:
    return f"index {program_digest().hex()} "
