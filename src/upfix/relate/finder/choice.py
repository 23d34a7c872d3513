"""Takes the best commit as the fix where it clearly leads, and otherwise only suggests."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from upfix.advisories.links import Kind
from upfix.git.graph import DAY
from upfix.model import Advisory, Fix, Role, Suggestion
from upfix.relate.finder.changes import is_source
from upfix.relate.finder.ranking import Candidate, Ranker, Ranking
from upfix.relate.finder.windows import Hints, windows_of
from upfix.relate.index import Index
from upfix.relate.wording import plain_subject

_CLEAR_LEAD = 1.5
"""Points: the best commit must be over four times as likely as all others together."""
_LARGEST_FIX = 10
"""Commits. More than this are a piece of work in which the fix is only a part."""
_MOST_SUGGESTIONS = 5
_SHARED_FIX_POINTS = 2
"""One commit often fixes several advisories. So where nothing leads, another's fix is worth an early look."""
_MENDING = (Role.REQUIRED, Role.ALTERNATIVE, Role.REVERTED)


class Found(NamedTuple):
    taken: Sequence[Suggestion] = ()
    suggestions: Sequence[Suggestion] = ()
    """Best first."""
    unread: Sequence[tuple[str, str]] = ()
    """The blobs, with their paths, that the search needed and could not have. Nothing is taken then."""


class Finder:
    def __init__(self, index: Index, upstream: str) -> None:
        self._index, self._upstream = index, upstream
        self._ranker = Ranker(index, upstream)
        self._claimed_by = cache(self._claims)

    def find(self, advisory: Advisory, hints: Hints, rivals: Iterable[Advisory]) -> Found:
        """`rivals` are fixed by the same release. A commit that is clearly one of theirs cannot spoil a lead here."""
        if (ranking := self._ranker.rank(advisory, hints)) is None:
            return Found()
        taken = _clear_leaders(ranking, ())
        claimed: dict[str, str] = {}
        if not taken:
            claimed = {commit: other.id for other in rivals for commit in self._claimed_by(other)}
            taken = _clear_leaders(ranking, claimed)
        suggested = _to_suggest(ranking, taken, claimed)
        return Found(
            [self._as_original(self._describe(candidate, ranking, claimed)) for candidate in taken],
            [self._describe(candidate, ranking, claimed) for candidate in suggested],
            sorted(ranking.unread.items()),
        )

    def lacks_released_fix(self, fix: Fix) -> bool:
        """Do the fixed releases hold none of its changes of code? Those are then follow-ups, or an earlier attempt."""
        found = windows_of(self._index.repository, self._upstream, fix.advisory, Hints())
        windows = [window for window in found if window.holds_fix]
        mending = {patch.commit for patch in fix.patches if patch.role in _MENDING and any(map(is_source, patch.files))}
        return bool(windows) and all(mending.isdisjoint(window.commits) for window in windows)

    def _claims(self, advisory: Advisory) -> list[str]:
        """The commits that an advisory links, or else those that clearly lead for it."""
        linked = (self._index.repository.find(link.ref) for link in advisory.links if link.kind == Kind.COMMIT)
        if commits := list(filter(None, linked)):
            return commits
        ranking = self._ranker.rank(advisory, Hints())
        return [candidate.change.commit.id for candidate in _clear_leaders(ranking, ())] if ranking else []

    def _describe(self, candidate: Candidate, ranking: Ranking, claimed: Mapping[str, str]) -> Suggestion:
        commit = candidate.change.commit
        shared = [f"it seems to fix {claimed[commit.id]} too"] if commit.id in claimed else []
        reason = "; ".join([candidate.window.origin, *shared, *ranking.matcher.reasons(candidate.change)])
        return Suggestion(commit.id, reason, self._upstream, commit.subject)

    def _as_original(self, match: Suggestion) -> Suggestion:
        """A backport gives way to its original, from which discovery finds the copy for each branch."""
        commit, subject = self._index.commit(match.commit), plain_subject(match.subject)
        copies = [copy for copy in self._index.authored_with(commit) if plain_subject(copy.subject) == subject]
        originals = [copy for copy in copies if self._index.graph.on_default_branch(copy.id)]
        if not originals or commit in originals:
            return match
        reason = f"its backport {commit.id[:8]} is {match.reason}"
        return Suggestion(originals[-1].id, reason, self._upstream, originals[-1].subject)


def _clear_leaders(ranking: Ranking, claimed: Collection[str]) -> list[Candidate]:
    """The best commit and those that came with it, or nothing."""
    best, *others = ranking.candidates
    if ranking.unread or best.change.commit.id in claimed or not _may_be_taken(best, ranking):
        return []
    others = [other for other in others if other.change.commit.id not in claimed]
    companions = [other for other in others if _came_with(other, best, ranking)]
    # Another fixed release has its own copy of the fix, which is no rival.
    near = (other for other in others if other.window is best.window or not other.window.holds_fix)
    rivals = [other.points for other in near if other not in companions]
    odds_against = math.fsum(math.exp(points - best.points) for points in rivals)
    is_clear = odds_against <= math.exp(-_CLEAR_LEAD) and len(companions) < _LARGEST_FIX
    return [best, *companions] if is_clear else []


def _to_suggest(ranking: Ranking, taken: Sequence[Candidate], claimed: Collection[str]) -> list[Candidate]:
    """The best of the rest, with one copy of each change."""

    def points(candidate: Candidate) -> float:
        is_shared = not taken and candidate.change.commit.id in claimed
        return candidate.points + (_SHARED_FIX_POINTS if is_shared else 0)

    by_title: dict[str, Candidate] = {}
    for candidate in sorted(ranking.candidates, key=points, reverse=True):
        by_title.setdefault(candidate.change.title, candidate)
    for candidate in taken:
        by_title.pop(candidate.change.title, None)
    return list(by_title.values())[:_MOST_SUGGESTIONS]


def _may_be_taken(candidate: Candidate, ranking: Ranking) -> bool:
    """Not where upstream gives it to another advisory, or more speaks against it than for it, as for a release."""
    is_anothers = ranking.matcher.query.is_about_another(candidate.change.message)
    return candidate.window.holds_fix and not is_anothers and candidate.points >= candidate.prior


def _came_with(other: Candidate, best: Candidate, ranking: Ranking) -> bool:
    """Is it more of the same fix? It is then from the same pull request, or by the same author on the same day."""
    one, two = best.change, other.change
    if other.window is not best.window or ranking.matcher.query.is_about_another(two.message):
        return False
    shares_a_file = not set(one.sources).isdisjoint(two.sources)
    matches_as_well = other.points >= best.points - _CLEAR_LEAD
    if one.merge and one.merge == two.merge:
        return shares_a_file or matches_as_well
    same_sitting = one.commit.author == two.commit.author and abs(one.commit.committed - two.commit.committed) < DAY
    return same_sitting and shares_a_file and matches_as_well
