"""Where in history a fix must lie: after the last affected release, and up to the fixed one."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from upfix.advisories.versions import commit_in, parse_version
from upfix.git.affected import tagged_ranges
from upfix.git.graph import Graph, graph_of
from upfix.git.releases import fixed_in, tag_of, versions_of
from upfix.git.repository import Repository
from upfix.git.walks import commits_between
from upfix.model import Advisory
from upfix.relate.index import Index
from upfix.relate.wording import cues

_MOST_WINDOWS = 6
_MOST_COMMITS = 3000
_MOST_NEARBY_COMMITS = 300
_MOST_COMMITS_BEFORE_PSEUDO_VERSION = 30
"""Go's database mostly gives the fix itself as the version, and otherwise a commit just after it."""


class Window(NamedTuple):
    """Commits to look among: mostly those that one release added."""

    origin: str
    """In words, as in `new in v1.2`."""
    commits: Sequence[str]
    """Newest first."""
    holds_fix: bool = True
    """False outside the fixed releases. Advisories are sometimes a release off, so these may be suggested."""


class Hints(NamedTuple):
    """What collecting has learnt of a fix, short of its commit."""

    notes: tuple[str, ...] = ()
    """The changelog's entries for it."""
    releases: tuple[str, ...] = ()
    """The first tags that upstream, or a link, says have it."""
    spans: tuple[tuple[str, str], ...] = ()
    """Pairs of commits with the fix between them."""


def windows_of(repository: Repository, upstream: str, advisory: Advisory, hints: Hints) -> list[Window]:
    """A window for each fixed release, the highest first, and then those of the lowest one's neighbours."""
    graph = graph_of(repository)
    if spans := [(first, last) for first, last in hints.spans if last in graph.commits][:_MOST_WINDOWS]:
        return [
            Window(f"in the span up to {last[:12]}", commits_between(repository, last, [first], _MOST_COMMITS))
            for first, last in spans
        ]
    if pinned := pinned_commits(repository, advisory):
        return [_before_commit(repository, commit) for commit in pinned]
    return list(_release_windows(repository, upstream, advisory, hints.releases))


def ticket_window(index: Index, advisory: Advisory, upstream: str) -> Window:
    """The commits, anywhere in history, that name an issue of upstream's which the advisory links."""
    own_issue = re.compile(rf"{re.escape(upstream)}(?:/-)?/issues/(\d+)", re.IGNORECASE)
    numbers = sorted({found[1] for link in advisory.links if (found := own_issue.match(link.url))})
    naming = [c.id for number in numbers for c in index.mentioning(number) if number in cues(c.message).tickets]
    return Window("in no release that the advisory gives as fixed", naming[:_MOST_NEARBY_COMMITS], holds_fix=False)


def pinned_commits(repository: Repository, advisory: Advisory) -> list[str]:
    """The published commits that the advisory gives as fixed versions, as Go's pseudo-versions do."""
    abbreviations = filter(None, map(commit_in, advisory.fixed_versions))
    commits = map(repository.find, abbreviations)
    return [commit for commit in commits if commit and commit in graph_of(repository).commits][:_MOST_WINDOWS]


def _release_windows(
    repository: Repository, upstream: str, advisory: Advisory, announced: Sequence[str]
) -> Iterator[Window]:
    graph = graph_of(repository)
    ranges = [span for span in tagged_ranges(repository, advisory, upstream) if span.fixed]
    affected = {span.fixed: span.affected for span in ranges if span.fix_is_stated}
    vulnerable = {tag for span in ranges for tag in span.affected}
    fixed = _highest_first(graph, affected or _tags_named(graph, advisory, announced) - vulnerable)
    for tag in fixed:
        yield Window(f"new in {tag}", _added_by(repository, tag, affected.get(tag, ()), _MOST_COMMITS))
    doubtful = [*(span.fixed for span in ranges), *(tag_of(graph, name) for name in fixed_in(advisory.description))]
    for tag in _neighbours(graph, fixed[-1]) if fixed else _highest_first(graph, doubtful):
        commits = _added_by(repository, tag, (), _MOST_NEARBY_COMMITS)
        yield Window(f"new in {tag}, which is not known to have the fix", commits, holds_fix=False)


def _highest_first(graph: Graph, tags: Collection[str | None]) -> list[str]:
    return [tag for tag in reversed(versions_of(graph)) if tag in tags][:_MOST_WINDOWS]


def _tags_named(graph: Graph, advisory: Advisory, announced: Sequence[str]) -> set[str]:
    """The fixed releases of an advisory without usable ranges, by the first source that names any."""
    linked = [(link.ref or unquote(link.url)).rpartition("..")[2].split("/tag/")[-1] for link in advisory.links]
    untagged = [span.fixed for package in advisory.affected for span in package.ranges]
    in_prose = fixed_in(advisory.description)  # of several, some may be those of products that ship it
    sources = (
        [tag_of(graph, version) for version in advisory.fixed_versions],
        announced,
        linked,
        [_next_tag(graph, version) for version in untagged],
        [tag_of(graph, version) for version in in_prose if len(in_prose) == 1],
    )
    return next(filter(None, (versions_of(graph).keys() & tags for tags in sources)), set())


def _next_tag(graph: Graph, version: str) -> str | None:
    """Stands in for a release that was never tagged. Another major version is more likely another product's."""
    if (wanted := parse_version(version)) is None:
        return None
    later = (tag for tag, own in versions_of(graph).items() if own > wanted and own.major == wanted.major)
    return next(later, None)


def _added_by(repository: Repository, tag: str, affected: Sequence[str], most: int) -> list[str]:
    """All earlier releases are left out, not just the last: some projects tag commits that no later release holds."""
    graph = graph_of(repository)
    earlier = list(_releases_before(graph, tag))
    excluded = set(affected).intersection(earlier) or earlier
    return commits_between(repository, graph.tags[tag], (graph.tags[name] for name in excluded), most)


def _releases_before(graph: Graph, tag: str) -> Iterator[str]:
    """A final release's own pre-releases mostly have its fixes, so they do not count as before it."""
    versions = versions_of(graph)
    own = versions[tag]
    for name, version in versions.items():
        if version < own and (own.is_prerelease or not version.is_prerelease):
            yield name


def _neighbours(graph: Graph, tag: str) -> list[str]:
    versions = versions_of(graph)
    later = [name for name, version in versions.items() if version > versions[tag] and not version.is_prerelease]
    return [*list(_releases_before(graph, tag))[-1:], *later[:1]]


def _before_commit(repository: Repository, commit: str) -> Window:
    graph = graph_of(repository)
    tagged = (graph.tags[tag] for tag in versions_of(graph))
    earlier = [release for release in tagged if not graph.is_ancestor(commit, release)]
    return Window(
        f"new in {commit[:12]}", commits_between(repository, commit, earlier, _MOST_COMMITS_BEFORE_PSEUDO_VERSION)
    )
