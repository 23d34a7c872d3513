"""Which advisories a feed last listed for a package or repository. An empty list is an answer too."""

import json
from collections.abc import Collection, Iterable, Mapping

from upfix.releases import PackageQuery
from upfix.store.database import Store
from upfix.store.records import get_cursor, put_cursor

_UNFINISHED = "listed, and not collected"


def get_listings(store: Store, queries: Iterable[PackageQuery]) -> dict[PackageQuery, list[str]]:
    """For those that were asked."""
    stored = ((query, get_cursor(store, _key(query))) for query in queries)
    return {query: json.loads(ids) for query, ids in stored if ids}


def put_listings(store: Store, listings: Mapping[PackageQuery, Collection[str]]) -> None:
    known = get_listings(store, listings)
    if changed := [query for query, ids in listings.items() if known.get(query) != sorted(ids)]:
        with store.transaction():
            for query in changed:
                put_cursor(store, _key(query), json.dumps(sorted(listings[query])))


def get_unfinished(store: Store) -> set[str]:
    """The upstreams and packages whose listed advisories a run began to collect, and did not finish."""
    return set(json.loads(get_cursor(store, _UNFINISHED) or "[]"))


def mark_unfinished(store: Store, names: Collection[str], *, unfinished: bool) -> None:
    if names:
        with store.transaction():
            marked = get_unfinished(store)
            put_cursor(
                store, _UNFINISHED, json.dumps(sorted(marked.union(names) if unfinished else marked.difference(names)))
            )


def _key(query: PackageQuery) -> str:
    return f"listed {json.dumps(query)}"
