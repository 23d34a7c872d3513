"""Takes the best commit as the fix where it clearly leads, and otherwise only suggests."""

import math
from collections.abc import Collection, Iterable, Sequence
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

    def find(self, advisory: Advisory, hints: Hints, others: Iterable[Advisory]) -> Found:
        """`others` are advisories of the same upstream. A commit that is clearly one of theirs is no rival here."""
        if (ranking := self._ranker.rank(advisory, hints)) is None:
            return Found()
        taken = _clear_leaders(ranking, ())
        if not taken:
            claims = (self._claimed_by(other) for other in others if _share_a_release(advisory, other))
            claimed = {commit for own in claims for commit in own}
            taken = _clear_leaders(ranking, claimed)
        titles = {candidate.change.title for candidate in taken}
        rest: dict[tuple[str, str], Candidate] = {}
        for candidate in ranking.candidates:
            if candidate.change.title not in titles:
                rest.setdefault((candidate.change.title, candidate.change.commit.author), candidate)
        return Found(
            [self._describe(candidate, ranking) for candidate in taken],
            [self._describe(candidate, ranking) for candidate in list(rest.values())[:_MOST_SUGGESTIONS]],
            sorted(ranking.unread.items()),
        )

    def lacks_released_fix(self, fix: Fix) -> bool:
        """Do the fixed releases hold none of its changes of code? Those are then follow-ups, or an earlier attempt."""
        windows = [window for window in windows_of(self._index.repository, fix.advisory, Hints()) if window.holds_fix]
        mending = {patch.commit for patch in fix.patches if patch.role in _MENDING and any(map(is_source, patch.files))}
        return bool(windows) and all(mending.isdisjoint(window.commits) for window in windows)

    def _claims(self, advisory: Advisory) -> list[str]:
        """The commits that an advisory links, or else those that clearly lead for it."""
        linked = (self._index.repository.find(link.ref) for link in advisory.links if link.kind == Kind.COMMIT)
        if commits := list(filter(None, linked)):
            return commits
        ranking = self._ranker.rank(advisory, Hints())
        return [candidate.change.commit.id for candidate in _clear_leaders(ranking, ())] if ranking else []

    def _describe(self, candidate: Candidate, ranking: Ranking) -> Suggestion:
        """A backport is given as its original, from which discovery finds the copy for each branch."""
        commit, origin = candidate.change.commit, candidate.window.origin
        copies = [c for c in self._index.authored_with(commit) if plain_subject(c.subject) == candidate.change.title]
        originals = [copy for copy in copies if self._index.graph.on_default_branch(copy.id)]
        if originals and commit not in originals:
            commit, origin = originals[-1], f"{origin}, as {commit.id[:8]}"
        reason = "; ".join([origin, *ranking.matcher.reasons(candidate.change)])
        return Suggestion(commit.id, reason, self._upstream, commit.subject)


def _share_a_release(one: Advisory, other: Advisory) -> bool:
    """Are these two advisories, which one version fixes?"""
    return one.id != other.id and not set(one.fixed_versions).isdisjoint(other.fixed_versions)


def _clear_leaders(ranking: Ranking, claimed: Collection[str]) -> list[Candidate]:
    """The best commit and those that came with it, or nothing."""
    best, *others = ranking.candidates
    if ranking.unread or not best.window.holds_fix or best.change.commit.id in claimed:
        return []
    if best.points < best.prior:  # more speaks against it than for it, as with a release's version bump
        return []
    others = [other for other in others if other.change.commit.id not in claimed]
    companions = [other for other in others if _came_with(other, best, ranking)]
    # Another fixed release has its own copy of the fix, which is no rival.
    near = (other for other in others if other.window is best.window or not other.window.holds_fix)
    rivals = [other.points for other in near if other not in companions]
    odds_against = math.fsum(math.exp(points - best.points) for points in rivals)
    is_clear = odds_against <= math.exp(-_CLEAR_LEAD) and len(companions) < _LARGEST_FIX
    return [best, *companions] if is_clear else []


def _came_with(other: Candidate, best: Candidate, ranking: Ranking) -> bool:
    """Is it more of the same fix? It is then from the same pull request, or by the same author on the same day."""
    one, two = best.change, other.change
    is_about_another = ranking.matcher.query.is_about_another
    if other.window is not best.window or (is_about_another(two.message) and not is_about_another(one.message)):
        return False
    shares_a_file = not set(one.sources).isdisjoint(two.sources)
    matches_as_well = other.points >= best.points - _CLEAR_LEAD
    if one.merge and one.merge == two.merge:
        return shares_a_file or matches_as_well
    same_sitting = one.commit.author == two.commit.author and abs(one.commit.committed - two.commit.committed) < DAY
    return same_sitting and shares_a_file and matches_as_well
