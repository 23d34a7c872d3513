"""What a running server holds: its store's folder, its trees' reports, and the counting for the charts."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock, Thread
from typing import Annotated, Self

from fastapi import Depends, HTTPException, Request

from upfix.api.fix import FixReport
from upfix.api.stats import Stats, count_changes, counted_stats
from upfix.errors import UpfixError
from upfix.store.database import open_store
from upfix.store.measures import unmeasured_ids
from upfix.web.guard import Access
from upfix.web.links import Links
from upfix.web.pages import Pages

_WAIT_FOR_COUNT_S = 1.5


@dataclass
class ScannedTree:
    """A tree that was named when the server started. A request names it by number, never by path."""

    scan: Callable[[], FixReport]
    report: FixReport
    scanned: datetime = field(default_factory=lambda: datetime.now(UTC))
    _busy: Lock = field(default_factory=Lock)

    def rescan(self) -> Self:
        with self._busy:
            started = datetime.now(UTC)
            self.report, self.scanned = self.scan(), started
        return self


class Site:
    def __init__(self, home: Path | None, access: Access, trees: Sequence[ScannedTree] = ()) -> None:
        self.home = home
        self.access = access
        self.trees = trees
        self.pages = Pages(Links(), access.editable)
        self._counter = Thread()
        self._starting = Lock()

    def tree(self, number: int) -> ScannedTree:
        if not 1 <= number <= len(self.trees):
            raise HTTPException(404, f"there is no tree {number}: name trees with upfix serve --tree TREE")
        return self.trees[number - 1]

    def stats(self) -> tuple[Stats, int]:
        """The figures, and how many fixes they lack so far. Counting is slow and writes, so no page waits it out."""
        with self._starting:
            if not self._counter.is_alive():
                self._counter = Thread(target=self._count, daemon=True)
                self._counter.start()
        self._counter.join(_WAIT_FOR_COUNT_S)
        with open_store(self.home) as store:
            uncounted = len(unmeasured_ids(store))
            return counted_stats(store), uncounted

    def _count(self) -> None:
        with suppress(UpfixError), open_store(self.home) as store:  # the page says how many are left
            count_changes(store)


async def _site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site_of)]
