"""What a running server holds: its store's folder, its trees' reports, and the slow work that no page waits out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock, Thread
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from upfix.api.fix import FixReport, fix
from upfix.api.scan import settings
from upfix.api.stats import Stats, count_changes, counted_stats
from upfix.errors import UpfixError
from upfix.publishing import published
from upfix.store.database import open_store
from upfix.store.measures import unmeasured_ids
from upfix.web.guard import Access
from upfix.web.links import Links
from upfix.web.pages import Pages
from upfix.web.report import report_values

PATIENCE_S = 1.5
"""How long a page waits for slow work before it says that the work goes on."""


class Background:
    """Work of which one run at most goes on at a time, and which does not keep the server from stopping."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.failure = ""
        self._work = work
        self._thread: Thread | None = None
        self._starting = Lock()

    def start(self) -> None:
        with self._starting:
            if self.ends_within(0):
                thread = Thread(target=self._run, daemon=True)
                thread.start()
                self._thread = thread

    def ends_within(self, seconds: float | None) -> bool:
        if thread := self._thread:
            thread.join(seconds)
        return not (thread and thread.is_alive())

    def _run(self) -> None:
        self.failure = ""
        try:
            self._work()
        except (UpfixError, OSError) as error:
            self.failure = str(error)


class NamedTree:
    """A tree that was named when the server started. A request names it by number, never by path."""

    def __init__(self, path: Path, upstreams: Sequence[str], offline: bool, home: Path | None = None) -> None:
        settings(path, min_cvss=0, use_config=True)  # a bad path or upfix.toml stops the command, not just the scan
        self.path = path
        self.scanning = Background(self._scan)
        self.doing = "Starting"
        self.scanned = datetime.now(UTC)
        self.report: FixReport | None = None
        """None while a scan runs and after one has failed, so that an old report never passes for a new one."""
        self._upstreams, self._offline, self._home = upstreams, offline, home
        self._values: tuple[FixReport, dict[str, object]] | None = None

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def is_being_scanned(self) -> bool:
        return not self.scanning.ends_within(0)

    def page_values(self, report: FixReport, *, private: bool) -> dict[str, object]:
        """They are made once for each scan, as they hold every patch."""
        if self._values is None or self._values[0] is not report:
            self._values = report, report_values(report, self.scanned, private=private)
        return self._values[1]

    @property
    def failure(self) -> str:
        return published(self.scanning.failure, tree=self.path)

    def finished_report(self) -> FixReport:
        self.scanning.ends_within(None)
        if not (report := self.report):
            raise HTTPException(503, self.failure or "the scan did not finish")
        return report

    def _scan(self) -> None:
        self.report, self.scanned = None, datetime.now(UTC)
        # Only the first scan may use the network: the later ones are asked for by a request.
        offline, self._offline = self._offline, True
        self.report = fix(
            self.path, upstreams=self._upstreams, separately=True, offline=offline, home=self._home, progress=self._note
        )

    def _note(self, task: str, done: int, total: int) -> None:
        self.doing = task + f": {done:,} of {total:,}" * bool(total)


class Site:
    def __init__(self, access: Access, trees: Sequence[NamedTree] = (), home: Path | None = None) -> None:
        with open_store(home) as store:  # one that cannot be used fails now, and not on each page
            self.home = store.path.parent
        self.access = replace(access, read_only=True) if store.read_only else access
        self.trees = trees
        self.pages = Pages(Links(), self.access.editable)
        self._counting = Background(self._count)

    def tree(self, number: int) -> NamedTree:
        if not 1 <= number <= len(self.trees):
            raise HTTPException(404, f"there is no tree {number}: name trees with upfix serve --tree TREE")
        return self.trees[number - 1]

    def stats(self) -> tuple[Stats, int]:
        """The figures, and how many fixes they lack so far. Counting writes, so it may have to wait for `collect`."""
        self._counting.start()
        self._counting.ends_within(PATIENCE_S)
        with open_store(self.home) as store:
            uncounted = len(unmeasured_ids(store))
            return counted_stats(store), uncounted

    def _count(self) -> None:
        with open_store(self.home) as store:
            count_changes(store)


async def _site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site_of)]
