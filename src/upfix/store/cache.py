"""What scans remember of trees, in a file beside the store that can be deleted at any time.

A cache that is damaged, busy or out of room only makes a scan slower.
"""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from zlib import crc32

from upfix.store.database import Store

MOST_BYTES = 512 << 20
MOST_DAYS = 30
"""An entry that has not been used for so long is dropped."""

_WAIT_FOR_WRITER_S = 1
_PASSING_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")
_SCHEMA = """
    PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA cache_size = -32000;
    CREATE TABLE IF NOT EXISTS entries (key BLOB NOT NULL UNIQUE, used INTEGER NOT NULL, checksum INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used);
"""


@cache
def program_digest() -> bytes:
    """Of upfix's own code. What other code has derived is not trusted."""
    sources = sorted(map(str, Path(__file__).parents[1].rglob("*.py"))) or [__file__]
    return sha256(b"".join(Path(source).read_bytes() for source in sources)).digest()[:8]


class Cache:
    def __init__(self, sql: sqlite3.Connection | None = None) -> None:
        """With no connection, it keeps nothing."""
        self._sql = sql
        self._today = int(time.time() // 86400)
        self.is_damaged = False

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        if self._sql and keys:
            with self._tolerant():
                stored = {program_digest() + key: key for key in keys}
                query = f"SELECT * FROM entries WHERE key IN ({', '.join('?' * len(stored))})"
                rows = self._sql.execute(query, list(stored)).fetchall()
                found = {stored[key]: data for key, _, checksum, data in rows if crc32(data, crc32(key)) == checksum}
                with self._sql:
                    unused = [(self._today, key) for key, used, *_ in rows if used != self._today]
                    self._sql.executemany("UPDATE entries SET used = ? WHERE key = ?", unused)
        return found

    def put_many(self, entries: Mapping[bytes, bytes]) -> None:
        if self._sql and entries:
            stored = {program_digest() + key: data for key, data in entries.items()}
            rows = [(key, self._today, crc32(data, crc32(key)), data) for key, data in stored.items()]
            with self._tolerant(), self._sql:
                self._sql.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def prune(self) -> None:
        """Drop what is too old and then, while there is too much, the quarter that was used least lately."""
        if not (self._sql and self._sql.total_changes):
            return
        size = """SELECT (page_count - freelist_count) * page_size
                  FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        oldest = "SELECT rowid FROM entries ORDER BY used, rowid LIMIT (SELECT count(*) / 4 + 1 FROM entries)"
        with self._tolerant(), self._sql:
            self._sql.execute("DELETE FROM entries WHERE used < ?", (self._today - MOST_DAYS,))
            while self._sql.execute(size).fetchone()[0] > MOST_BYTES:
                if not self._sql.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})").rowcount:
                    break
            self._sql.executescript("PRAGMA incremental_vacuum")

    def prepare(self) -> None:
        if self._sql:
            with self._tolerant():
                self._sql.executescript(_SCHEMA)

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, KeyError, TypeError, ValueError) as error:  # the last three: it is not as it was written
            self._sql = None
            self.is_damaged = not getattr(error, "sqlite_errorname", "").startswith(_PASSING_ERRORS)


@contextmanager
def open_cache(store: Store) -> Iterator[Cache]:
    """Beside a read-only store, nothing is kept."""
    path, sql = store.home / "cache.sqlite", None
    with suppress(sqlite3.Error):
        sql = None if store.read_only else sqlite3.connect(path, timeout=_WAIT_FOR_WRITER_S)
    if sql is None:
        yield Cache()
        return
    with closing(sql):
        opened = Cache(sql)
        opened.prepare()
        yield opened
        opened.prune()
    if opened.is_damaged:
        with suppress(OSError):
            path.unlink()
