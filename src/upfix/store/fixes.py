"""Fixes, by id, alias and upstream."""

import json
from collections.abc import Iterable, Iterator

import msgspec

from upfix.model import Fix
from upfix.store.contents import put_contents
from upfix.store.database import Store


def put_fix(store: Store, fix: Fix, contents: Iterable[tuple[str, bytes]] = ()) -> None:
    """Write a fix, and the contents of its files, in one transaction."""
    # Unlike msgspec, json keeps the surrogates of a file name that is not UTF-8.
    data = json.dumps(msgspec.to_builtins(fix))
    with store.transaction():
        put_contents(store, contents)
        store.sql.execute("DELETE FROM fixes WHERE id = ?", (fix.id,))
        store.sql.execute("INSERT INTO fixes VALUES (?, ?)", (fix.id, data))
        names = [(name, fix.id) for name in (fix.id, *fix.advisory.aliases)]
        store.sql.executemany("INSERT OR REPLACE INTO aliases VALUES (?, ?)", names)
        store.sql.executemany("INSERT INTO fix_upstreams VALUES (?, ?)", [(name, fix.id) for name in fix.upstreams])


def get_fix(store: Store, name: str) -> Fix | None:
    """The fix with this id or alias, in any letter case."""
    row = store.sql.execute("SELECT data FROM fixes JOIN aliases ON fix = id WHERE alias = ?", (name,)).fetchone()
    return _decode(row[0]) if row else None


def iter_fixes(store: Store, upstream: str | None = None) -> Iterator[Fix]:
    """Every fix, or those of one upstream, by id."""
    if upstream is None:
        rows = store.sql.execute("SELECT data FROM fixes ORDER BY id")
    else:
        query = "SELECT data FROM fixes JOIN fix_upstreams ON fix = id WHERE upstream = ? ORDER BY id"
        rows = store.sql.execute(query, (upstream,))
    return (_decode(data) for (data,) in rows)


def _decode(data: str) -> Fix:
    return msgspec.convert(json.loads(data), Fix)
