"""What scanning has indexed: the history of each file concerned, an outline of its upstream, and derived results."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TypeVar

import msgspec
import zstandard

from upfix.errors import StoreError
from upfix.history import FileHistory
from upfix.releases import Releases
from upfix.store.database import Store

T = TypeVar("T")
_OUTLINE = b""


@dataclass(frozen=True, slots=True)
class Indexed:
    """A file's history, with the state of the refs and the patches that it was read for."""

    history: FileHistory
    refs: str
    commits: frozenset[str]
    verified: bool = False
    """It was read with every blob at hand. Release 0.1.0 took a blob that its clone lacked for an empty file."""
    gap: str = ""
    """Why the history could not be read. It is then empty."""


@dataclass(frozen=True, slots=True)
class Outline:
    paths: frozenset[bytes] = frozenset()
    """The files that the upstream had when its fixes were made. They stand in where there is no clone."""
    releases: tuple[str, ...] = ()
    """Oldest first."""
    index: Releases = field(default_factory=Releases)


def get_history(store: Store, upstream: str, path: str) -> Indexed | None:
    return _get(store, upstream, os.fsencode(path), Indexed)


def all_histories(store: Store, upstream: str) -> Iterator[Indexed]:
    rows = store.sql.execute("SELECT data FROM histories WHERE upstream = ? AND key != ?", (upstream, _OUTLINE))
    return (_decode(store, data, Indexed) for (data,) in rows.fetchall())


def put_history(store: Store, upstream: str, path: str, indexed: Indexed) -> None:
    _put(store, upstream, os.fsencode(path), indexed)


def get_outline(store: Store, upstream: str) -> Outline:
    return _get(store, upstream, _OUTLINE, Outline) or Outline()


def put_outline(store: Store, upstream: str, outline: Outline) -> None:
    _put(store, upstream, _OUTLINE, outline)


def histories_digest(store: Store, upstream: str) -> str:
    """Of all that is indexed of an upstream."""
    digest = sha256()
    for key, data in store.sql.execute("SELECT key, data FROM histories WHERE upstream = ? ORDER BY key", (upstream,)):
        digest.update(key + b"\0" + data)
    return digest.hexdigest()


def derived(store: Store, key: str, kind: type[T], make: Callable[[], T], *, stamp: str = "") -> T:
    """The result kept under `key`, made and kept on first need. One with a new `stamp` replaces the old one."""
    stamped = f"{key}\n{stamp}" if stamp else key
    if row := store.sql.execute("SELECT data FROM derived WHERE key = ?", (stamped,)).fetchone():
        return _decode(store, row[0], kind)
    value = make()
    if stamp:
        store.sql.execute("DELETE FROM derived WHERE key BETWEEN ? AND ?", (f"{key}\n", f"{key}\v"))
    store.sql.execute("INSERT OR REPLACE INTO derived VALUES (?, ?)", (stamped, _encode(value)))
    return value


def _get(store: Store, upstream: str, key: bytes, kind: type[T]) -> T | None:
    row = store.sql.execute("SELECT data FROM histories WHERE upstream = ? AND key = ?", (upstream, key)).fetchone()
    return _decode(store, row[0], kind) if row else None


def _put(store: Store, upstream: str, key: bytes, value: object) -> None:
    store.sql.execute("INSERT OR REPLACE INTO histories VALUES (?, ?, ?)", (upstream, key, _encode(value)))


def _encode(value: object) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(value), 1)


def _decode(store: Store, data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(store.decompress(data), type=kind)
    except msgspec.DecodeError as error:
        raise StoreError(f"the store in {store.path.parent} is damaged: {error}") from error
