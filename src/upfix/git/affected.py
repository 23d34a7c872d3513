"""An advisory's affected versions, as a clone's release tags."""

from collections.abc import Iterator
from typing import NamedTuple

from upfix.advisories.versions import commit_in, parse_version
from upfix.git.graph import Graph, graph_of
from upfix.git.releases import tags_holding, version_of_tag, versions_of
from upfix.git.repository import Repository
from upfix.model import Advisory, Affected, CommitRange, VersionRange


class TaggedRange(NamedTuple):
    """One range of an advisory. Its tags are in the order of their versions."""

    affected: tuple[str, ...]
    """It may be empty: the flaw came and went between two releases, or the old releases have no tags."""
    fixed: str
    """The first release after the range; empty where there is none."""
    fix_is_stated: bool
    """False where the advisory gives only the last affected version, so that `fixed` is merely the next."""

    @property
    def first_affected(self) -> str:
        return self.affected[0] if self.affected else ""

    @property
    def last_affected(self) -> str:
        """Pre-releases of the fixed version are passed over, as they mostly have the fix."""
        final = [tag for tag in self.affected if not _is_prerelease(tag)]
        return (final or self.affected or ("",))[-1]


def tagged_ranges(repository: Repository, advisory: Advisory) -> list[TaggedRange]:
    """The advisory's ranges as tags of the clone: one for each line of releases that it names.

    A range whose end matches no tag or commit is left out. Commit ranges count only where no versions are given.
    """
    graph = graph_of(repository)
    by_version = [tagged for package in advisory.affected for tagged in _version_ranges(graph, package)]
    by_commit = (_commit_range(graph, span) for package in advisory.affected for span in package.commit_ranges)
    return list(dict.fromkeys(by_version or filter(None, by_commit)))


def _version_ranges(graph: Graph, package: Affected) -> Iterator[TaggedRange]:
    return filter(None, (_version_range(graph, span) for span in package.ranges))


def _version_range(graph: Graph, span: VersionRange) -> TaggedRange | None:
    tags = versions_of(graph)
    end = span.fixed or span.last_affected or span.limit
    started = _tags_from(graph, span.introduced) if span.introduced else set(tags)
    ended = _tags_from(graph, end, inclusive=not span.last_affected) if end else set()
    if started is None or ended is None or (end and not _is_known(graph, end)):
        return None
    later = [tag for tag in tags if tag in ended]
    exact = (tag for tag in later if tags[tag] == parse_version(span.fixed))
    fixed = next(exact, next((tag for tag in later if not tags[tag].is_prerelease), ""))
    affected = tuple(tag for tag in tags if tag in started and tag not in ended)
    return TaggedRange(affected, "" if end == span.limit else fixed, bool(span.fixed))


def _tags_from(graph: Graph, bound: str, *, inclusive: bool = True) -> set[str] | None:
    if commit := _commit(graph, commit_in(bound)):
        return set(tags_holding(graph, [commit]))
    if (lowest := parse_version(bound)) is None:
        return None
    return {tag for tag, version in versions_of(graph).items() if version > lowest or (inclusive and version == lowest)}


def _is_known(graph: Graph, version: str) -> bool:
    return bool(_commit(graph, commit_in(version))) or parse_version(version) in versions_of(graph).values()


def _commit_range(graph: Graph, span: CommitRange) -> TaggedRange | None:
    tags = versions_of(graph)
    introduced, fixed, last = (
        list(filter(None, (_commit(graph, name) for name in names)))
        for names in (span.introduced, span.fixed, span.last_affected)
    )
    if not fixed and not last:
        return None
    started = set(tags_holding(graph, introduced) if introduced else tags)
    after_last = [child for commit in last for child in graph.children.get(commit, ())]
    ended = set(tags_holding(graph, fixed + after_last))
    affected = tuple(tag for tag in tags if tag in started and tag not in ended)
    return TaggedRange(affected, next((tag for tag in tags if tag in ended), ""), bool(fixed))


def _commit(graph: Graph, prefix: str) -> str:
    if not prefix or prefix in graph.commits:
        return prefix
    return next((commit for commit in graph.commits if commit.startswith(prefix)), "")


def _is_prerelease(tag: str) -> bool:
    version = version_of_tag(tag)
    return version is not None and version.is_prerelease
