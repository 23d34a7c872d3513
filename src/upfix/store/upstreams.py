"""Where each upstream's clone is."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from upfix.errors import GitError
from upfix.git.cache import CachedClone
from upfix.git.remote import Remote
from upfix.git.repository import Repository
from upfix.git.urls import without_credentials
from upfix.network import is_offline
from upfix.store.database import Store

_REMOTES: WeakKeyDictionary[Store, dict[str, Remote | None]] = WeakKeyDictionary()
"""Each upstream's remote as it was given. Its credentials are never stored, but serve while the store is open."""


@dataclass(frozen=True, slots=True)
class Clone:
    """`remote` is set where the clone is upfix's own. A user's clone is only ever read."""

    upstream: str
    path: Path
    remote: Remote | None = None
    given_url: str = field(default="", compare=False)
    """The URL that the user named, in their letter case. It is not stored."""

    def open(self, *, offline: bool) -> Repository:
        if self.remote is None:
            return Repository(self.path)
        return CachedClone(self.path, None if offline else self.remote)


def put_clone(store: Store, clone: Clone) -> None:
    _REMOTES.setdefault(store, {})[clone.upstream] = clone.remote
    url, named = (without_credentials(clone.remote.url), clone.remote.named) if clone.remote else ("", True)
    row = (clone.upstream, os.fsencode(clone.path), url, named)
    if store.sql.execute("SELECT * FROM upstreams WHERE name = ?", row[:1]).fetchone() != row:
        store.sql.execute("INSERT OR REPLACE INTO upstreams VALUES (?, ?, ?, ?)", row)


def has_clone(store: Store, upstream: str) -> bool:
    """Unlike `get_clone`, this copies nothing for a read-only store."""
    rows = store.sql.execute("SELECT path FROM upstreams WHERE name = ?", (upstream,))
    return any(Path(os.fsdecode(path)).is_dir() for (path,) in rows)


def get_clone(store: Store, upstream: str) -> Clone | None:
    """The remembered clone, if its folder is still there."""
    row = store.sql.execute("SELECT path, url, named FROM upstreams WHERE name = ?", (upstream,)).fetchone()
    if row is None or not (path := Path(os.fsdecode(row[0]))).is_dir():
        return None
    if not row[1]:
        return Clone(upstream, path)
    if store.read_only:
        from upfix.store.read_only import private_clone

        path = private_clone(path, store.home)
    return Clone(upstream, path, _REMOTES.get(store, {}).get(upstream) or Remote(row[1], bool(row[2])))


def open_clone(store: Store, upstream: str, *, offline: bool) -> Repository | None:
    """The remembered clone, if it is still at hand. Unless `offline`, one of upfix's own fetches what it lacks."""
    clone = get_clone(store, upstream)
    try:
        return clone.open(offline=is_offline(offline)) if clone else None
    except GitError:
        return None


def all_clones(store: Store) -> list[Clone]:
    names = store.sql.execute("SELECT name FROM upstreams ORDER BY name").fetchall()
    return [clone for (name,) in names if (clone := get_clone(store, name))]
