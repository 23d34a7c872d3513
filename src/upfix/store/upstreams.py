"""Where each upstream's clone is."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from upfix.git.cache import CachedClone, Remote
from upfix.git.repository import Repository
from upfix.git.urls import without_credentials
from upfix.store.database import Store


@dataclass(frozen=True, slots=True)
class Clone:
    """`remote` is set where the clone is upfix's own. A user's clone is only ever read."""

    upstream: str
    path: Path
    remote: Remote | None = None
    given_url: str = field(default="", compare=False)
    """The URL of `URL=PATH`, in the user's letter case. It is not stored."""

    def open(self, *, offline: bool) -> Repository:
        return Repository(self.path) if offline or self.remote is None else CachedClone(self.path, self.remote)


def put_clone(store: Store, clone: Clone) -> None:
    url, named = (without_credentials(clone.remote.url), clone.remote.named) if clone.remote else ("", True)
    row = (clone.upstream, os.fsencode(clone.path), url, named)
    if store.sql.execute("SELECT * FROM upstreams WHERE name = ?", row[:1]).fetchone() != row:
        store.sql.execute("INSERT OR REPLACE INTO upstreams VALUES (?, ?, ?, ?)", row)


def get_clone(store: Store, upstream: str) -> Clone | None:
    """The remembered clone, if its folder is still there."""
    row = store.sql.execute("SELECT path, url, named FROM upstreams WHERE name = ?", (upstream,)).fetchone()
    if row is None or not (path := Path(os.fsdecode(row[0]))).is_dir():
        return None
    if store.read_only and row[1]:
        from upfix.store.read_only import private_clone

        path = private_clone(path, store.home)
    return Clone(upstream, path, Remote(row[1], bool(row[2])) if row[1] else None)


def all_clones(store: Store) -> list[Clone]:
    names = store.sql.execute("SELECT name FROM upstreams ORDER BY name").fetchall()
    return [clone for (name,) in names if (clone := get_clone(store, name))]
