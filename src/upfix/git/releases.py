"""Release tags, by the version that a changelog or an advisory gives."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from upfix.advisories.versions import version_of_tag
from upfix.git.graph import Graph, graph_of
from upfix.git.repository import Repository

if TYPE_CHECKING:
    from packaging.version import Version

_RELEASE = re.compile(
    r"\b(releas|prepar|bump|tag)\w*\b(?!/).*\d\.\d|^\W*(\w+ ){0,2}v?\d+\.\d+[\w.-]*\W*$", re.IGNORECASE
)
_FIXED_IN = re.compile(
    r"\b(?:before|prior to|(?:fixed|patched|addressed|resolved) in)(?: versions?| release)? v?(\d+(?:\.\d+)+[a-z]?)\b",
    re.IGNORECASE,
)
_LARGEST_RELEASE = 3000
_VERSIONS: "WeakKeyDictionary[Graph, dict[str, Version]]" = WeakKeyDictionary()


def fixed_in(description: str) -> list[str]:
    """The versions that an advisory's prose says have the fix."""
    return list(dict.fromkeys(_FIXED_IN.findall(description)))


def makes_release(subject: str) -> bool:
    return _RELEASE.search(subject) is not None


def versions_of(graph: Graph) -> "dict[str, Version]":
    """The version of each release's tag, lowest first."""
    if graph not in _VERSIONS:
        found = sorted((version, len(tag), tag) for tag in graph.tags if (version := version_of_tag(tag)))
        _VERSIONS[graph] = {tag: version for version, _, tag in found}
    return _VERSIONS[graph]


def tag_of(graph: Graph, version: str) -> str | None:
    """`1.2` finds `v1.2`, `R_1_2_0` or `lib-1.2`."""
    if not (wanted := _key(version)):
        return None
    return min((tag for tag in graph.tags if _key(tag) == wanted), key=lambda tag: (len(tag), tag), default=None)


def tag_before(graph: Graph, tag: str) -> str | None:
    """The last release that this one holds."""
    commit = graph.tags[tag]
    earlier = [name for name, tagged in graph.tags.items() if _key(name) and graph.rank[tagged] < graph.rank[commit]]
    held = set(graph.ancestors(commit))
    final = [name for name in earlier if graph.tags[name] in held and all(map(str.isdigit, _key(name)))]
    return max(final, key=lambda name: graph.rank[graph.tags[name]], default=None)


def release_range(graph: Graph, tag: str) -> list[str]:
    """Git's revisions for what a release added to the one before."""
    return [graph.tags[tag], *([f"^{graph.tags[last]}"] if (last := tag_before(graph, tag)) else [])]


def new_in(repository: Repository, tag: str) -> list[str]:
    """The commits that a release added to the one before, children first."""
    revisions = release_range(graph_of(repository), tag)
    return repository.run("rev-list", "--topo-order", f"--max-count={_LARGEST_RELEASE}", *revisions).decode().split()


def tags_holding(graph: Graph, commits: Iterable[str]) -> tuple[str, ...]:
    """The tags that hold any of the commits, oldest first."""
    reached = {commit for commit in commits if commit in graph.commits}
    pending = list(reached)
    while pending:
        fresh = [child for child in graph.children.get(pending.pop(), ()) if child not in reached]
        reached.update(fresh)
        pending += fresh
    held = (tag for tag, commit in graph.tags.items() if commit in reached)
    return tuple(sorted(held, key=lambda tag: (graph.commits[graph.tags[tag]].committed, tag)))


@lru_cache(maxsize=8192)
def _key(name: str) -> tuple[str, ...]:
    start = re.search(r"(?<![A-Za-z]{2})\d", name) or re.search(r"\d", name)
    parts = re.findall(r"\d+|[a-z]+", name[start.start() :].lower()) if start else []
    parts = [part.lstrip("0") or "0" if part.isdigit() else part for part in parts if part not in ("final", "release")]
    while len(parts) > 1 and parts[-1] == "0":
        parts.pop()
    return tuple(parts)
