"""What the statistics have counted of each fix. It is dropped when the fix changes."""

from collections.abc import Mapping

from upfix.store.database import Store


def unmeasured_ids(store: Store) -> list[str]:
    """The fixes that have patches and no measures."""
    query = """SELECT id FROM fixes WHERE number IN (
               SELECT number FROM fixes WHERE patches > 0 EXCEPT SELECT fix FROM measures) ORDER BY number"""
    return [name for (name,) in store.sql.execute(query)]


def put_measures(store: Store, by_id: Mapping[str, bytes]) -> None:
    with store.transaction():
        query = "INSERT OR REPLACE INTO measures SELECT number, ?2 FROM fixes WHERE id = ?1"
        store.sql.executemany(query, by_id.items())


def all_measures(store: Store) -> list[bytes]:
    return [data for (data,) in store.sql.execute("SELECT data FROM measures")]
