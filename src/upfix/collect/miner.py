"""From an advisory's links into one upstream to the patches that they stand for."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial

from upfix.advisories.ids import ids_of
from upfix.advisories.links import STABLE_KERNEL, TRACED_KINDS, Kind
from upfix.collect.bundles import share_of
from upfix.collect.claims import Claim, claims_of
from upfix.collect.gaps import Cause, cause_of, gap_from
from upfix.collect.history import History
from upfix.collect.mentions import Meaning
from upfix.collect.patches import MOST_FILES, PatchReader
from upfix.collect.pulls import Pulls
from upfix.collect.spans import fixes_between, names_advisory
from upfix.collect.traces import traced_commits
from upfix.collect.vetting import Vetting
from upfix.errors import MissingContentError
from upfix.git.graph import graph_of
from upfix.git.releases import makes_release, tags_holding
from upfix.git.repository import Repository
from upfix.git.urls import upstream_name
from upfix.model import Advisory, Fix, Gap, Introduction, Link, Patch, Role, Suggestion

_TRACED_BY: dict[str, str] = {Kind.REVIEW: "the advisory links its review", Kind.PATCH: "a distribution carries it"}
_SECURITY_WORDS = re.compile(
    r"\b(fix|secur|vulnerab|overflow|leak|crash|prevent|avoid|reject|check|validat|sanit|escap|bound|limit)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Leads:
    """What an advisory's links came to, before any file is read."""

    reads_history: bool
    listed: list[Claim] = field(default_factory=list)
    stated: list[Claim] = field(default_factory=list)
    """By the upstream's own history."""
    spans: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of commits with the fix somewhere between them."""
    releases: list[str] = field(default_factory=list)
    """Commits that are known to hold the fix, but are not it."""
    gaps: list[Gap] = field(default_factory=list)


class Miner:
    def __init__(self, repository: Repository, upstream: str) -> None:
        self.repository = repository
        self.upstream = upstream
        self.reader = PatchReader(repository, upstream)
        self._pulls = Pulls(repository)
        self._vetting = lru_cache(maxsize=1)(partial(Vetting, repository, upstream, self.reader))

    @cached_property
    def history(self) -> History:
        return History(self.repository, self.upstream, self._pulls, self.reader)

    def follow(self, advisory: Advisory, links: Sequence[Link], *, discover: bool) -> Leads:
        is_from_history = any(link.kind == Kind.HISTORY for link in links)
        leads = Leads(reads_history=bool(ids_of(advisory)) and (discover or is_from_history))
        for claim in self._stated(advisory, leads):
            if self.repository.find(claim.commit):
                leads.stated.append(claim)
            else:
                leads.gaps.append(Cause.NO_COMMIT.gap(self.upstream, f"{claim.commit}, which the changelog names"))
        for link in sorted(links, key=lambda link: link.kind != Kind.COMMIT):
            if link.kind in (Kind.COMMIT, Kind.FIXED, Kind.BUG_FIX):
                self._follow_commit(advisory, link, links, leads)
            elif link.kind in TRACED_KINDS:
                leads.listed += claims_of(traced_commits(self.repository, link), _TRACED_BY[link.kind])
            elif link.kind == Kind.PULL:
                commits = self._pulled(advisory, link, links)
                leads.listed += claims_of(commits, f"the advisory links pull request {link.ref}")
                if not commits:
                    leads.gaps.append(
                        Cause.NO_PULL.gap(self.upstream, f"the clone has no merge, squash or pull ref for {link.url}")
                    )
            elif link.kind == Kind.COMPARE:
                ends = [
                    self.repository.find(end.rpartition(":")[2]) for end in re.split(r"\.\.\.?", link.ref, maxsplit=1)
                ]
                if ends[0] and ends[-1]:
                    leads.spans.append((ends[0], ends[-1]))
                    leads.releases.append(ends[-1])
        return leads

    def gather(self, advisory: Advisory, links: Sequence[Link], leads: Leads) -> Fix:
        """The fix as its sources give it, not yet related."""
        gaps = list(dict.fromkeys(leads.gaps))
        inferred = self.history.inferred(advisory, leads.listed + leads.stated) if leads.reads_history else []
        told = self._beside_merges(advisory, leads.listed, leads.stated + inferred)
        doubts = self._vetting(advisory).doubts(leads.listed, told)
        listed, told = ([claim for claim in claims if claim.commit not in doubts] for claims in (leads.listed, told))
        patches = self._patches(told, discovered=bool(listed)) | self._patches(listed, discovered=False)
        if not any(c.meaning is Meaning.FIXES and patches[c.commit].role is Role.REQUIRED for c in listed + told):
            found = self._search_spans(advisory, leads)
            patches |= self._patches(found, discovered=True)
            if not found and not gaps:
                gaps.append(self._no_code(advisory, links, leads, doubts))
        introduced = self._introductions(links, list(patches))
        reasons = {claim.commit: claim.reason for claim in (*inferred, *leads.stated, *leads.listed)}
        suggestions = tuple(
            Suggestion(commit, f"{reasons[commit]}, but {doubt}", self.upstream, self.reader.read(commit).subject)
            for commit, doubt in doubts.items()
        )
        return Fix(advisory, tuple(patches.values()), (), suggestions, tuple(gaps), introduced)

    def _beside_merges(self, advisory: Advisory, listed: Sequence[Claim], told: Sequence[Claim]) -> list[Claim]:
        """A linked merge stands for its commits. Only those that name the advisory themselves add to it."""
        commits = graph_of(self.repository).commits if told else {}
        merges = (claim.commit for claim in listed if claim.commit in commits)
        members = {member for merge in merges for member in self._pulls.with_members(merge)[:-1]}
        return [c for c in told if c.commit not in members or names_advisory(commits[c.commit].message, advisory)]

    def is_too_early(self, fix: Fix) -> bool:
        """Does the last affected release hold all the patches that have a say? Then they are not the whole fix."""
        commits = (step.patch.commit for step in fix.steps(self.upstream) if not step.patch.incidental)
        return bool(self._vetting(fix.advisory).ranges_still_affected(commits))

    def with_gaps(self, fix: Fix, listed: Fix, unread: Mapping[str, str]) -> Fix:
        """The related `fix`, with a gap for all that would let a scan pass on too little.

        `unread` has the path of each blob that relating it needed and could not have.
        """
        gaps = list(fix.gaps)
        required = [patch for patch in fix.patches if patch.role is Role.REQUIRED]
        if required and not any(patch.role is Role.REQUIRED for patch in listed.patches):  # discovery found the fix
            gaps = [gap for gap in gaps if cause_of(gap) != Cause.NO_CODE or _outlasts_guesses(gap, fix)]
        for patch in required:
            if len(patch.files) > MOST_FILES:
                gaps.append(Cause.TOO_LARGE.gap(self.upstream, f"{patch.commit[:12]} changes {len(patch.files)} files"))
            elif lacking := self.reader.lacking(patch):
                gaps.append(Cause.NO_CONTENT.gap(self.upstream, f"{lacking[0]} in {patch.commit[:12]}"))
        own_files = {posixpath.basename(f.path) for patch in fix.patches for f in patch.files if not f.ancillary}
        hiding = sorted((path, blob) for blob, path in unread.items() if posixpath.basename(path) in own_files)
        if hiding and all(cause_of(gap) != Cause.NO_CONTENT for gap in gaps):  # a follow-up may be in one of these
            path, blob = hiding[0]
            gaps.append(gap_from(self.upstream, self.repository.missing_content(blob, path)))
        if not required and not gaps:
            roles = " or ".join(sorted({patch.role.value for patch in fix.patches}))
            gaps.append(Cause.NO_CODE.gap(self.upstream, f"its commits are all {roles}"))
        return replace(fix, gaps=tuple(gaps))

    def _stated(self, advisory: Advisory, leads: Leads) -> list[Claim]:
        """A changelog that cannot be read leaves a gap, and the advisory's own links are still followed."""
        try:
            return self.history.stated(advisory) if leads.reads_history else []
        except MissingContentError as error:
            leads.reads_history = False
            leads.gaps.append(gap_from(self.upstream, error))
            return []

    def _follow_commit(self, advisory: Advisory, link: Link, links: Sequence[Link], leads: Leads) -> None:
        if (commit := self.repository.obtain(link.ref)) is None:
            if not self._has_equivalent(link, links):
                leads.gaps.append(Cause.NO_COMMIT.gap(self.upstream, link.ref))
        elif link.kind == Kind.FIXED and self._is_only_release(advisory, commit, others=bool(leads.listed)):
            leads.releases.append(commit)
        else:
            leads.listed.append(
                Claim(commit, f"the advisory {'ends its range at' if link.kind == Kind.FIXED else 'links'} it")
            )

    def _pulled(self, advisory: Advisory, link: Link, links: Sequence[Link]) -> list[str]:
        """The commits of a pull request. Of a release's, only those that the advisory is tied to, if it links any."""
        graph, pull = graph_of(self.repository), self._pulls.commits(link.ref)
        if self._pulls.is_release(pull):
            linked = {self.repository.find(other.ref) for other in links if other.kind == Kind.COMMIT}
            numbers = {other.ref for other in links if other.kind == Kind.PULL} - {link.ref}
            linked.update(commit for number in numbers for commit in self._pulls.commits(number))
            if not linked.isdisjoint(pull):
                published = (graph.commits[commit] for commit in pull if commit in graph.commits)
                linked.update(commit.id for commit in published if names_advisory(commit.message, advisory))
                return [commit for commit in pull if commit in linked]
        return share_of(advisory.id, pull, graph, self.reader)

    def _has_equivalent(self, lacking: Link, links: Sequence[Link]) -> bool:
        """Does the clone hold the same change as a linked commit that it lacks?"""
        if upstream_name(lacking.upstream) == upstream_name(STABLE_KERNEL):  # which links the fix of each branch
            return any(self.repository.find(link.ref) for link in links if link.kind == Kind.COMMIT)
        headers = (link for link in links if link.kind == Kind.PATCH and link.ref == lacking.ref)
        return any(traced_commits(self.repository, header) for header in headers)

    def _is_only_release(self, advisory: Advisory, commit: str, *, others: bool) -> bool:
        """A range that was made from version numbers ends at whichever commit a release was tagged on."""
        graph = graph_of(self.repository)
        if commit not in graph.tags.values() or names_advisory(graph.commits[commit].message, advisory):
            return False
        subject = graph.commits[commit].subject
        return others or makes_release(subject) or not _SECURITY_WORDS.search(subject)

    def _patches(self, claims: Iterable[Claim], *, discovered: bool) -> dict[str, Patch]:
        """By commit, each with the first reason that was given for it."""
        patches: dict[str, Patch] = {}
        for claim in sorted(claims, key=lambda claim: claim.meaning.value):
            listed = claim.meaning is Meaning.FIXES and not discovered
            patch = replace(
                self.reader.read(claim.commit), source="advisory" if listed else "discovered", reason=claim.reason
            )
            patches.setdefault(claim.commit, patch)
        return patches

    def _search_spans(self, advisory: Advisory, leads: Leads) -> list[Claim]:
        return [
            claim
            for span in dict.fromkeys(leads.spans)
            for claim in fixes_between(self.repository, self.reader, advisory, *span)
        ]

    def _no_code(self, advisory: Advisory, links: Sequence[Link], leads: Leads, doubts: Mapping[str, str]) -> Gap:
        graph = graph_of(self.repository)
        bumps = [
            c.commit
            for c in leads.listed
            if c.commit in graph.commits and makes_release(graph.commits[c.commit].subject)
        ]
        releases = tags_holding(graph, [*leads.releases, *bumps])
        if leads.reads_history:
            releases = tuple(dict.fromkeys([*self.history.releases(advisory), *releases]))
        if doubts:
            detail = "; ".join(f"{commit[:12]} is not the fix, as {doubt}" for commit, doubt in doubts.items())
        elif leads.listed:
            detail = "the linked commits change only tests, documents or version numbers"
        elif any(link.kind == Kind.HISTORY for link in links):
            detail = "upstream names the advisory, but ties no such commit to it"
        elif any(link.kind == Kind.REVIEW for link in links):
            detail = "no commit's trailer names the review that the advisory links"
        else:
            detail = "the advisory gives only a release" if releases else "the advisory gives no commit"
        return Cause.NO_CODE.gap(self.upstream, detail, releases)

    def _introductions(self, links: Sequence[Link], fixing: Sequence[str]) -> tuple[Introduction, ...]:
        blamed = dict.fromkeys(self.repository.find(link.ref) for link in links if link.kind == Kind.INTRODUCED)
        return tuple(
            Introduction(self.upstream, commit)
            for commit in blamed
            if commit and commit not in fixing and any(graph_of(self.repository).is_ancestor(commit, c) for c in fixing)
        )


def _outlasts_guesses(gap: Gap, fix: Fix) -> bool:
    """An inferred patch clears no copy. Without versions, only the releases whose changelog lists the fix can."""
    return not fix.has_stated_patch(gap.upstream) and bool(gap.releases) and not fix.advisory.fixed_versions
