"""The fixes that a scan of the whole store is about. It reads only those of the upstreams that it finds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from upfix.collect.commits import is_tracked
from upfix.model import Fix
from upfix.store.database import Store
from upfix.store.fixes import get_fix, ids_having


@dataclass(frozen=True)
class TrackedFixes:
    store: Store

    def __iter__(self) -> Iterator[Fix]:
        return self._read(ids_having(self.store, "upstream"))

    def __bool__(self) -> bool:
        return any(self)

    def of(self, upstreams: Collection[str]) -> list[Fix]:
        return list(
            self._read({name for upstream in upstreams for name in ids_having(self.store, "upstream", upstream)})
        )

    def _read(self, ids: Collection[str]) -> Iterator[Fix]:
        return (fix for name in sorted(ids) if (fix := get_fix(self.store, name)) and is_tracked(fix))
