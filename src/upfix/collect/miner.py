"""From an advisory's links into one upstream to the patches that they stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from upfix.advisories.links import Kind
from upfix.advisories.record import is_cve
from upfix.collect.gaps import Cause
from upfix.collect.history import Claim, History
from upfix.collect.mentions import Meaning
from upfix.collect.patches import MOST_FILES, PatchReader
from upfix.collect.pulls import Pulls
from upfix.collect.releases import makes_release, tag_before, tag_of, tags_holding
from upfix.git.graph import Commit, graph_of
from upfix.git.repository import Repository
from upfix.model import Advisory, Fix, Gap, Introduction, Link, Patch, Role, Suggestion

_LONGEST_SPAN = 2000
_SHORT_SPAN = 12
_SUGGESTIONS = 3
_SECURITY_WORDS = re.compile(
    r"\b(fix|secur|vulnerab|overflow|leak|crash|prevent|avoid|reject|check|validat|sanit|escap|bound|limit)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Leads:
    """What an advisory's links came to, before any file is read."""

    listed: list[Claim] = field(default_factory=list)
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

    @cached_property
    def history(self) -> History:
        return History(self.repository, self.upstream, self._pulls, self.reader)

    def follow(self, advisory: Advisory, links: Sequence[Link]) -> Leads:
        leads = Leads()
        for link in sorted(links, key=lambda link: link.kind != Kind.COMMIT):
            if link.kind in (Kind.COMMIT, Kind.FIXED, Kind.BUG_FIX):
                self._follow_commit(advisory, link, leads)
            elif link.kind == Kind.PULL:
                commits = self._pulls.commits(link.ref)
                leads.listed += [Claim(commit, f"the advisory links pull request {link.ref}") for commit in commits]
                if not commits:
                    leads.gaps.append(
                        Cause.NO_PULL.gap(self.upstream, f"no merge, squash or pull ref is number {link.ref}")
                    )
            elif link.kind == Kind.COMPARE:
                ends = [
                    self.repository.find(end.rpartition(":")[2]) for end in re.split(r"\.\.\.?", link.ref, maxsplit=1)
                ]
                if ends[0] and ends[-1]:
                    leads.spans.append((ends[0], ends[-1]))
                    leads.releases.append(ends[-1])
        return leads

    def gather(self, advisory: Advisory, links: Sequence[Link], leads: Leads, *, discover: bool) -> Fix:
        """The fix as its sources give it, not yet related."""
        patches = {claim.commit: self._patch(claim, discovered=False) for claim in reversed(leads.listed)}
        patches = dict(reversed(patches.items()))
        gaps, linked = list(leads.gaps), bool(patches)
        found = any(patch.role is Role.REQUIRED for patch in patches.values())
        if self._reads_history(advisory, links, discover=discover):
            claims = self.history.claims(advisory.id)
            lacking = {claim.commit for claim in claims if not self.repository.find(claim.commit)}
            gaps += [
                Cause.NO_COMMIT.gap(self.upstream, f"{commit}, which the changelog names") for commit in sorted(lacking)
            ]
            self.reader.prefetch(claim.commit for claim in claims if claim.commit not in lacking)
            for claim in sorted(claims, key=lambda claim: claim.meaning is not Meaning.FIXES):
                if claim.commit not in lacking:
                    patch = patches.setdefault(claim.commit, self._patch(claim, discovered=linked))
                    found |= patch.role is Role.REQUIRED and claim.meaning is Meaning.FIXES
        suggestions: list[Suggestion] = []
        if not found:
            claims, suggestions = self._search_spans(advisory, leads)
            patches |= {claim.commit: self._patch(claim, discovered=True) for claim in claims}
            if not claims and not gaps:
                gaps.append(self._no_code(advisory, links, leads, discover=discover))
        fixing = [patch.commit for patch in patches.values()]
        introduced = self._introductions(links, fixing)
        return Fix(advisory, tuple(patches.values()), (), tuple(suggestions), tuple(gaps), introduced)

    def with_gaps(self, fix: Fix) -> Fix:
        """A related fix, with a gap for all that would let a scan pass on too little."""
        gaps = list(fix.gaps)
        required = [patch for patch in fix.patches if patch.role is Role.REQUIRED]
        for patch in required:
            if len(patch.files) > MOST_FILES:
                gaps.append(Cause.TOO_LARGE.gap(self.upstream, f"{patch.commit[:12]} changes {len(patch.files)} files"))
            elif lacking := self.reader.lacking(patch):
                gaps.append(Cause.NO_CONTENT.gap(self.upstream, f"{lacking[0]} in {patch.commit[:12]}"))
        if not required and not gaps:
            roles = " or ".join(sorted({patch.role.value for patch in fix.patches}))
            gaps.append(Cause.NO_CODE.gap(self.upstream, f"its commits are all {roles}"))
        return replace(fix, gaps=tuple(gaps))

    def _follow_commit(self, advisory: Advisory, link: Link, leads: Leads) -> None:
        if (commit := self.repository.obtain(link.ref)) is None:
            leads.gaps.append(Cause.NO_COMMIT.gap(self.upstream, link.ref))
        elif link.kind == Kind.FIXED and self._is_only_release(advisory, commit, others=bool(leads.listed)):
            leads.releases.append(commit)
        else:
            leads.listed.append(
                Claim(commit, f"the advisory {'ends its range at' if link.kind == Kind.FIXED else 'links'} it")
            )

    def _is_only_release(self, advisory: Advisory, commit: str, *, others: bool) -> bool:
        """A range that was made from version numbers ends at whichever commit a release was tagged on."""
        graph = graph_of(self.repository)
        if commit not in graph.tags.values() or _names(graph.commits[commit].message, advisory):
            return False
        subject = graph.commits[commit].subject
        return others or makes_release(subject) or not _SECURITY_WORDS.search(subject)

    def _reads_history(self, advisory: Advisory, links: Sequence[Link], *, discover: bool) -> bool:
        return is_cve(advisory.id) and (discover or any(link.kind == Kind.HISTORY for link in links))

    def _patch(self, claim: Claim, *, discovered: bool) -> Patch:
        source: Literal["advisory", "discovered"] = (
            "discovered" if discovered or claim.meaning is not Meaning.FIXES else "advisory"
        )
        return replace(self.reader.read(claim.commit), source=source, reason=claim.reason)

    def _search_spans(self, advisory: Advisory, leads: Leads) -> tuple[list[Claim], list[Suggestion]]:
        """Between two releases, the fix is what names the advisory, or the only change of code. Else, suggest."""
        graph = graph_of(self.repository)
        tags = [tag for tag, commit in graph.tags.items() if commit in leads.releases and not leads.spans]
        tags += filter(None, (tag_of(graph, version) for version in advisory.fixed_versions))
        spans = [
            *leads.spans,
            *((graph.tags[last], graph.tags[tag]) for tag in tags if (last := tag_before(graph, tag))),
        ]
        claims: list[Claim] = []
        candidates: dict[Commit, str] = {}
        for first, last in dict.fromkeys(spans):
            listing = self.repository.run("rev-list", "--no-merges", f"--max-count={_LONGEST_SPAN}", last, f"^{first}")
            commits = [graph.commits[commit] for commit in listing.decode().split() if commit in graph.commits]
            where = f"between {first[:10]} and {last[:10]}"
            named = [c.id for c in commits if _names(c.message, advisory) and self.reader.changes_code(c.id)]
            code = [c.id for c in commits if len(commits) <= _SHORT_SPAN and self.reader.changes_code(c.id)]
            if named or len(code) == 1:
                claims += [
                    Claim(c, f"it names the advisory, {where}" if named else f"the only change of code {where}")
                    for c in named or code
                ]
            candidates |= {commit: where for commit in commits if not makes_release(commit.subject)}
        words = _words(advisory.description)
        shared = {commit: sorted(words & _words(commit.message)) for commit in candidates if not claims}
        best = sorted((commit for commit in shared if shared[commit]), key=lambda commit: -len(shared[commit]))
        reasons = {
            c: f"it is {candidates[c]}, and shares words with the advisory: {', '.join(shared[c][:6])}"
            for c in best[:_SUGGESTIONS]
        }
        return claims, [Suggestion(c.id, reason, self.upstream, c.subject) for c, reason in reasons.items()]

    def _no_code(self, advisory: Advisory, links: Sequence[Link], leads: Leads, *, discover: bool) -> Gap:
        graph = graph_of(self.repository)
        bumps = [
            c.commit
            for c in leads.listed
            if c.commit in graph.commits and makes_release(graph.commits[c.commit].subject)
        ]
        releases = tags_holding(graph, [*leads.releases, *bumps])
        if self._reads_history(advisory, links, discover=discover):
            releases = tuple(dict.fromkeys([*self.history.releases(advisory.id), *releases]))
        if leads.listed:
            detail = "the linked commits change only tests, documents or version numbers"
        elif any(link.kind == Kind.HISTORY for link in links):
            detail = "upstream names the CVE, but ties no such commit to it"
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


def _names(message: str, advisory: Advisory) -> bool:
    return any(re.search(rf"(?i)\b{re.escape(name)}\b", message) for name in (advisory.id, *advisory.aliases))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]\w{4,}", text.lower())) - {"which", "could", "would", "before", "after", "allows"}
