"""The package names and tags of the upstreams that were named, by which later advisories are tied to them."""

import msgspec

from upfix.releases import Releases
from upfix.store.database import Store
from upfix.store.rows import decoded


def all_projects(store: Store) -> dict[str, Releases]:
    rows = store.sql.execute("SELECT upstream, data FROM projects ORDER BY upstream")
    return {upstream: decoded(data, Releases) for upstream, data in rows}


def put_project(store: Store, upstream: str, project: Releases) -> None:
    store.sql.execute("INSERT OR REPLACE INTO projects VALUES (?, ?)", (upstream, msgspec.json.encode(project)))
