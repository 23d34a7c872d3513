"""Advisory records as their sources gave them, and the stamps that let a run skip what has not changed."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable

import msgspec

from upfix.advisories.record import Record, RecordHead
from upfix.model import Advisory
from upfix.store.database import Store
from upfix.store.rows import decoded

_EACH = "(SELECT value FROM json_each(?))"
_UNFINISHED = "unfinished "


def put_record(store: Store, record: Record) -> tuple[str, ...]:
    """Keep the record, unless its source gave a newer one before. Returns the names that the two touch."""
    advisory, sql = record.advisory, store.sql
    data = msgspec.json.encode(advisory)
    digest = hashlib.blake2b(record.source.encode() + data, digest_size=12).hexdigest()
    names = (advisory.id, *advisory.aliases)
    query = "SELECT number, names, modified, digest FROM records WHERE source = ? AND id = ?"
    old = sql.execute(query, (record.source, advisory.id)).fetchone()
    number, old_names, modified, old_digest = old or (None, "", "", "")
    if old_digest == digest or "" < advisory.modified < modified:
        return (advisory.id,)
    with store.transaction():
        if number:
            sql.execute("DELETE FROM records WHERE number = ?", (number,))
        row = (record.source, advisory.id, " ".join(names), advisory.modified, digest, data)
        number = sql.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        sql.executemany("INSERT OR IGNORE INTO record_names VALUES (?, ?)", [(name, number) for name in names])
    return (advisory.id, *(name for name in old_names.split() if name not in names))


def ids_from(store: Store, source: str) -> list[str]:
    return [name for (name,) in store.sql.execute("SELECT id FROM records WHERE source = ?", (source,))]


def modified_times(store: Store, source: str, ids: Collection[str]) -> dict[str, str]:
    query = "SELECT value, modified FROM json_each(?) CROSS JOIN records ON source = ? AND records.id = value"
    return dict(store.sql.execute(query, (json.dumps(list(ids)), source)))


def connected_heads(store: Store, names: Iterable[str]) -> list[RecordHead]:
    """The records that bear one of these names, and all that aliases lead to from there."""
    query = f"""SELECT number, names, digest FROM records
                WHERE number IN (SELECT record FROM record_names WHERE name IN {_EACH})"""
    heads: dict[int, RecordHead] = {}
    asked: set[str] = set()
    pending = set(names)
    while pending:
        asked |= pending
        rows = store.sql.execute(query, (json.dumps(list(pending)),))
        found = {number: RecordHead(number, tuple(text.split()), digest) for number, text, digest in rows}
        heads |= found
        pending = {name for head in found.values() for name in head.names} - asked
    return list(heads.values())


def get_records(store: Store, heads: Iterable[RecordHead]) -> list[Record]:
    query = "SELECT source, data FROM records WHERE number = ?"
    rows = (store.sql.execute(query, (head.number,)).fetchone() for head in heads)
    return [Record(source, decoded(data, Advisory)) for source, data in rows]


def ids_in_document(store: Store, address: str, stamp: str) -> list[str] | None:
    """The ids that a file held, if it was read before and has the same stamp."""
    query = "SELECT ids FROM documents WHERE address = ? AND stamp = ?"
    row = store.sql.execute(query, (os.fsencode(address), stamp)).fetchone()
    return row[0].split() if row else None


def put_document(store: Store, address: str, stamp: str, ids: Iterable[str]) -> None:
    store.sql.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", (os.fsencode(address), stamp, " ".join(ids)))


def get_stamps(store: Store, upstream: str, ids: Collection[str]) -> dict[str, str]:
    """What these fixes were made from: one upstream's history or, for the empty upstream, their records."""
    query = f"SELECT fix, stamp FROM stamps WHERE upstream = ? AND fix IN {_EACH}"
    return dict(store.sql.execute(query, (upstream, json.dumps(list(ids)))))


def put_stamp(store: Store, upstream: str, fix_id: str, stamp: str) -> None:
    store.sql.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", (upstream, fix_id, stamp))


def get_cursor(store: Store, feed: str) -> str:
    row = store.sql.execute("SELECT position FROM cursors WHERE feed = ?", (feed,)).fetchone()
    return str(row[0]) if row else ""


def put_cursor(store: Store, feed: str, position: str) -> None:
    store.sql.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (feed, position))


def mark_unfinished(store: Store, feed: str, *, unfinished: bool) -> None:
    put_cursor(store, _UNFINISHED + feed, "yes" * unfinished)


def unfinished_feeds(store: Store) -> list[str]:
    """Those whose last reading broke off, so that the store holds only a part of them."""
    rows = store.sql.execute("SELECT feed FROM cursors WHERE feed LIKE ? AND position != ''", (f"{_UNFINISHED}%",))
    return [feed.removeprefix(_UNFINISHED) for (feed,) in rows]


def unstamped_fixes(store: Store, ids: Collection[str]) -> list[str]:
    """Those of these fixes that are stored, but were not made from records."""
    query = f"SELECT id FROM fixes WHERE id IN {_EACH} AND id NOT IN (SELECT fix FROM stamps WHERE upstream = '')"
    return [name for (name,) in store.sql.execute(query, (json.dumps(list(ids)),))]
