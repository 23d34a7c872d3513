"""One SQLite file, its format version and its transactions. The files beside this one each keep some tables."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
import zstandard

from upfix.errors import StoreError

if TYPE_CHECKING:
    from upfix.store.read_only import CopyOnWrite

FORMAT_VERSION = 5
"""The SQL files in `migrations/NNNN` bring a store from version N - 1 to N. A released one never changes."""

_WAIT_FOR_WRITER_S = 120


def default_home() -> Path:
    return Path(os.environ.get("UPFIX_HOME") or platformdirs.user_data_dir("upfix")).expanduser()


class Store:
    def __init__(self, path: Path, connection: "sqlite3.Connection | CopyOnWrite", home: Path) -> None:
        self.path = path
        self.sql = connection
        self.home = home
        """Where clones and a model's replies are kept: the store's folder or, if that is read-only, a scratch one."""
        self.read_only = home != path.parent
        """What is written then lasts only as long as this process."""
        self.unpacked = lru_cache(maxsize=8)(self._unpack)

    def _unpack(self, pack: int) -> bytes:
        return self.decompress(self.sql.execute("SELECT data FROM packs WHERE id = ?", (pack,)).fetchone()[0])

    def decompress(self, data: bytes) -> bytes:
        try:
            return zstandard.decompress(data)
        except zstandard.ZstdError as error:
            raise StoreError(f"the store in {self.path.parent} is damaged: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the writes inside, or none. One inside another is part of it."""
        if self.sql.in_transaction:
            yield
            return
        self.sql.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.sql.commit()
        except BaseException:
            self.sql.rollback()
            self.unpacked.cache_clear()  # the number of a pack that is rolled back will be used again
            raise


@contextmanager
def open_store(home: Path | str | None = None, *, write: bool = False) -> Iterator[Store]:
    """The store in `home` (by default `UPFIX_HOME`, else the user's data folder), made or upgraded as needed.

    A read-only store works like any other, but keeps no change. Give `write` where a change is the point.
    """
    home = Path(home or default_home())
    path = home / "store.sqlite"
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"cannot make the store's folder {home}: {error.strerror}") from error
    try:
        with ExitStack() as stack:
            try:
                store = _store_at(path, write=write)
                stack.callback(store.sql.close)
                _migrate(store, path)
            except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema
                raise StoreError(f"the store {path} is damaged") from error
            try:
                yield store
            finally:
                store.unpacked.cache_clear()
    except sqlite3.Error as error:
        raise StoreError(f"cannot use the store {path}: {error}") from error


def _store_at(path: Path, *, write: bool) -> Store:
    if all(os.access(place, os.W_OK) for place in (path.parent, path) if place.exists()):
        return Store(path, _connect(path.absolute().as_uri()), path.parent)
    if write:
        raise StoreError(
            f"the store {path} is read-only, and this command changes it: set UPFIX_HOME to your own folder"
        )
    from upfix.store.read_only import CopyOnWrite, private_home

    return Store(path, CopyOnWrite(path, _connect), private_home(path.absolute().parent))


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, timeout=_WAIT_FOR_WRITER_S, isolation_level=None)
    connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
    return connection


def _version(store: Store) -> int:
    return int(store.sql.execute("PRAGMA user_version").fetchone()[0])


def _migrate(store: Store, path: Path) -> None:
    if (version := _version(store)) > FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, and this upfix reads up to {FORMAT_VERSION}: upgrade upfix")
    if version == FORMAT_VERSION:
        return
    from filelock import FileLock

    # SQLite does not wait for another process when it switches to WAL, so first runs take turns.
    with FileLock(store.home / "store.lock"):
        store.sql.executescript("PRAGMA journal_mode = WAL")
        for number in range(_version(store) + 1, FORMAT_VERSION + 1):
            scripts = sorted((files("upfix.store") / "migrations" / f"{number:04}").iterdir(), key=lambda f: f.name)
            statements = "\n".join(script.read_text("utf-8") for script in scripts)
            store.sql.executescript(f"BEGIN IMMEDIATE; {statements}\nPRAGMA user_version = {number}; COMMIT")
