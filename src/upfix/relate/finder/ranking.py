"""Ranks the commits of an advisory's fixed releases: all by message and paths, and then the best by their lines too."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

from upfix.git.graph import DAY
from upfix.model import Advisory
from upfix.relate.finder.changes import Change, Lines, files_to_read, read_lines
from upfix.relate.finder.query import query_of
from upfix.relate.finder.signals import Matcher, Rarity
from upfix.relate.finder.windows import Hints, Window, pinned_commits, ticket_window, windows_of
from upfix.relate.index import LARGEST_TOPIC, Index

_MOST_READ = 40
"""Commits whose files are read. A clone without blobs fetches those in one batch."""
_MOST_FILES = 300
"""A commit that changes more is an import or a reformatting."""
_NEARBY_POINTS = -5
"""Few advisories are a release off, and the release next door often fixes a like flaw."""
_KEPT_CHANGES = 1000


class Candidate(NamedTuple):
    change: Change
    window: Window
    prior: float
    """Points for where and when it is in history."""
    points: float = 0
    """The prior and the evidence together."""


class Ranking(NamedTuple):
    candidates: list[Candidate]
    """Best first."""
    matcher: Matcher
    unread: dict[str, str]
    """The path of each blob that a partial clone could not get. The order may then be wrong."""


class Ranker:
    """Serves one upstream. What it reads for one advisory is kept for the next."""

    def __init__(self, index: Index, upstream: str) -> None:
        self._index, self._upstream = index, upstream
        self._lines = lru_cache(_KEPT_CHANGES)(self._read_lines)

    def rank(self, advisory: Advisory, hints: Hints) -> Ranking | None:
        """None where there is no commit to look at."""
        repository = self._index.repository
        windows = windows_of(repository, self._upstream, advisory, hints)
        windows.append(ticket_window(self._index, advisory, self._upstream))
        candidates = _distinct([found for window in windows for found in self._candidates(window, advisory)])
        if not candidates:
            return None
        query = query_of(advisory, self._upstream, hints.notes)
        pinned, backported = pinned_commits(repository, advisory), _backported(candidates)

        def matcher_of(rivals: Sequence[Candidate]) -> Matcher:
            return Matcher(query, self._rarity, [rival.change for rival in rivals], pinned, backported)

        best = _best_first(candidates, matcher_of(candidates))[:_MOST_READ]
        unread = self._fetch(best)
        best = [c._replace(change=replace(c.change, lines=self._lines(c.change.commit.id))) for c in best]
        matcher = matcher_of(best)
        return Ranking(_best_first(best, matcher), matcher, unread)

    @cached_property
    def _rarity(self) -> Rarity:
        return Rarity(self._index.graph)

    @cached_property
    def _merge_sizes(self) -> Counter[str | None]:
        return Counter(self._index.graph.merged_by.values())

    def _candidates(self, window: Window, advisory: Advisory) -> Iterator[Candidate]:
        """The window's changes of shipped files."""
        commits = {name: self._index.commit(name) for name in window.commits}
        files = self._index.files(name for name, commit in commits.items() if len(commit.parents) == 1)
        shipped = [name for name, own in files.items() if len(own) <= _MOST_FILES and not all(f.ancillary for f in own)]
        dates = [commits[name].committed for name in window.commits[:1]]
        if advisory.published:
            dates.append(int(datetime.fromisoformat(advisory.published).timestamp()))
        for name in shipped:
            merge = self._index.graph.merged_by.get(name)
            pull = commits.get(merge) if merge and self._merge_sizes[merge] <= LARGEST_TOPIC else None
            days = min(abs(date - commits[name].committed) for date in dates) / DAY
            # A fix mostly lands just before its release or its disclosure, and is less likely among many commits.
            prior = -math.log((1 + days) * len(shipped)) / 2
            if not window.holds_fix:
                prior += _NEARBY_POINTS
            yield Candidate(Change(commits[name], pull, files[name]), window, prior)

    def _fetch(self, candidates: Sequence[Candidate]) -> dict[str, str]:
        """Gets what is to be read, and returns what is still lacking."""
        repository = self._index.repository
        if not repository.is_partial:
            return {}
        files = [file for candidate in candidates for file in files_to_read(candidate.change.files)]
        paths = {blob: file.path for file in files for blob in (file.old_blob, file.new_blob) if blob}
        repository.prefetch(paths)
        return {blob: path for blob, path in paths.items() if blob not in repository.objects}

    def _read_lines(self, commit: str) -> Lines:
        return read_lines(self._index.repository, self._index.files([commit])[commit])


def _best_first(candidates: Sequence[Candidate], matcher: Matcher) -> list[Candidate]:
    scored = (c._replace(points=c.prior + matcher.points(c.change)) for c in candidates)
    return sorted(scored, key=lambda candidate: -candidate.points)


def _distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each commit in its first window. A neighbouring release's copies of the fixed releases' commits are left out."""
    titles = {candidate.change.title for candidate in candidates if candidate.window.holds_fix}
    by_commit: dict[str, Candidate] = {}
    for candidate in candidates:
        if candidate.window.holds_fix or candidate.change.title not in titles:
            by_commit.setdefault(candidate.change.commit.id, candidate)
    return list(by_commit.values())


def _backported(candidates: Sequence[Candidate]) -> set[str]:
    """The commits whose change is in more than one of the fixed releases."""
    fixed = [candidate for candidate in candidates if candidate.window.holds_fix]
    places = {(candidate.change.title, candidate.window.origin) for candidate in fixed}
    releases = Counter(title for title, _ in places)
    return {candidate.change.commit.id for candidate in fixed if releases[candidate.change.title] > 1}
