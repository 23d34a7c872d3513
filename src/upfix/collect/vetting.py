"""Checks the commits that are said to belong to a fix against the advisory, and against one another.

Advisories link the commit that brought the bug in, or an earlier fix. Histories name a CVE years later, while they
rework its fix. A commit that fails a check becomes a suggestion, so that a user can still take it.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from upfix.advisories.ids import ids_of
from upfix.advisories.ranges import TaggedRange
from upfix.advisories.versions import parse_version, version_of_tag
from upfix.collect.claims import Claim
from upfix.collect.mentions import Meaning, meanings
from upfix.collect.messages import headline_and_body
from upfix.collect.patches import PatchReader
from upfix.collect.spans import names_advisory
from upfix.collect.tooling import changes_only_tooling
from upfix.git.affected import tagged_ranges
from upfix.git.graph import DAY, Commit, graph_of
from upfix.git.repository import Repository
from upfix.model import Advisory

_YEAR = 365 * DAY
_LONG_BEFORE = 180 * DAY
"""Advisories often give the release after the one that had the fix, but seldom one that came half a year later."""
_ADDS_TESTS = re.compile(r"(?!.*\b(fix|and\b))(\S+: )?add\w* ([\w-]+ ){0,3}test(s|cases?)?\b", re.IGNORECASE)
"""Such a commit may tidy some code on the way, which is no part of the fix that it tests."""


class Vetting:
    def __init__(self, repository: Repository, upstream: str, reader: PatchReader, advisory: Advisory) -> None:
        self._repository, self._upstream, self._reader, self._advisory = repository, upstream, reader, advisory

    def doubts(self, listed: Sequence[Claim], told: Sequence[Claim]) -> dict[str, str]:
        """Why each commit that fails is not the fix. The advisory links the `listed`; history gives the `told`."""
        if not told and not self._fixed_versions:
            return {}
        commits = graph_of(self._repository).commits
        claims = [c for c in (*listed, *told) if c.commit in commits and self._reader.changes_code(c.commit)]
        doubts = {c.commit: doubt for c in claims if (doubt := self._released_long_before(commits[c.commit]))}
        trusted = {claim.commit for claim in (*listed, *told) if not claim.doubt}
        doubts |= {claim.commit: claim.doubt for claim in claims if claim.commit not in trusted}
        linked = {claim.commit for claim in listed}
        unlinked = (commits[claim.commit] for claim in claims if claim.commit not in linked)
        doubts |= {commit.id: doubt for commit in unlinked if (doubt := self._mends_nothing(commit))}
        correcting = {claim.commit for claim in claims if claim.meaning is Meaning.CORRECTS}
        fixing = {c.commit for c in claims if c.meaning is Meaning.FIXES and c.commit not in doubts}
        fixes = [commits[commit] for commit in fixing if not changes_only_tooling(self._reader.read(commit))]
        for claim in claims:
            commit = commits[claim.commit]
            if claim.commit in linked or not fixes or names_advisory(commit.subject, self._advisory):
                continue
            if changes_only_tooling(self._reader.read(commit.id)) and names_advisory(commit.message, self._advisory):
                doubts[commit.id] = "it changes only scripts and build files"
            elif commit.id not in correcting and self._is_afterthought(commit, fixes, linked):
                doubts[commit.id] = "it came long after the fix"
        return doubts

    def ranges_still_affected(self, commits: Iterable[str]) -> list[TaggedRange]:
        """The ranges whose last affected release holds the commits. Empty where any commit is newer than that."""
        found: list[TaggedRange] = []
        for commit in commits:
            if self._is_on_time(commit):
                return []
            holding = [span for span in self._ranges if self._holds(span.fixed, commit)]
            if not holding or not all(self._holds(span.last_affected, commit) for span in holding):
                return []
            found += holding
        return found

    def _mends_nothing(self, commit: Commit) -> str:
        """A warning in a comment may be all the fix that upstream gives, but then its subject says so."""
        if _ADDS_TESTS.match(commit.subject):
            return "its subject says that it adds tests"
        if not names_advisory(commit.subject, self._advisory) and self._reader.changes_only_comments(commit.id):
            return "it changes only comments and spacing"
        return ""

    def _released_long_before(self, commit: Commit) -> str:
        """One that names the advisory is upstream's first attempt, and stays."""
        spans = self.ranges_still_affected([commit.id])
        if not spans or names_advisory(commit.message, self._advisory):
            return ""
        if all(self._holds(span.first_affected, commit.id) for span in spans):
            return f"the first affected release, {spans[0].first_affected}, already holds it"
        first = next(tag for tag in spans[0].affected if self._holds(tag, commit.id))
        is_old = all(self._time(span.fixed) - self._time(first) > _LONG_BEFORE for span in spans)
        if is_old and first != spans[0].last_affected:
            return f"it was released in {first}, long before the fixed {spans[0].fixed}"
        return ""

    def _is_afterthought(self, commit: Commit, fixes: Sequence[Commit], linked: Collection[str]) -> bool:
        """Over a year after a fix, on top of it, a passing mention tells of rework and not of a hole."""
        if linked_fixes := [fix for fix in fixes if fix.id in linked]:
            if commit.committed - max(fix.committed for fix in linked_fixes) <= _YEAR:
                return False
            fixes = linked_fixes
        elif self._claims_to_fix(commit):  # its word is as good as the earlier commit's
            return False
        graph = graph_of(self._repository)
        return any(commit.committed - fix.committed > _YEAR and graph.is_ancestor(fix.id, commit.id) for fix in fixes)

    def _claims_to_fix(self, commit: Commit) -> bool:
        meant = meanings(*headline_and_body(commit))
        return any(meant.get(name) is Meaning.FIXES for name in ids_of(self._advisory))

    def _is_on_time(self, commit: str) -> bool:
        """Is it in no release yet, or first in a fixed one? Most are, and that spares placing the ranges."""
        release = graph_of(self._repository).release_of(commit) if self._fixed_versions else ""
        return not release or version_of_tag(release) in map(parse_version, self._fixed_versions)

    @cached_property
    def _fixed_versions(self) -> set[str]:
        return {span.fixed for package in self._advisory.affected for span in package.ranges if span.fixed}

    @cached_property
    def _ranges(self) -> list[TaggedRange]:
        """Only those of versions: a range of commits ends at the very commit that is to be checked."""
        affected = tuple(replace(package, commit_ranges=()) for package in self._advisory.affected)
        found = tagged_ranges(self._repository, replace(self._advisory, affected=affected), self._upstream)
        return [span for span in found if span.fix_is_stated and span.fixed]

    def _holds(self, tag: str, commit: str) -> bool:
        graph = graph_of(self._repository)
        return tag in graph.tags and graph.is_ancestor(commit, graph.tags[tag])

    def _time(self, tag: str) -> int:
        graph = graph_of(self._repository)
        return graph.commits[graph.tags[tag]].committed
