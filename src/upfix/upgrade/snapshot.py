"""Finds the commit that a copy was taken at, where that is shortly before a release.

In a merge from the release, the commits that such a copy lacks would count as its own edits, and stay undone.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from upfix.git.repository import Repository
from upfix.git.trees import Difference, differences
from upfix.releases import Tag
from upfix.upgrade.release import Release

_MOST_COMMITS = 500
"""A copy from further back is nearer to another release."""

_Lines = Counter[bytes]


def snapshot_before(clone: Repository, release: Release, own: Mapping[str, bytes], tagged: Collection[str]) -> Release:
    """The earliest commit such that the copy lacks every later change up to `release`; else `release` itself.

    `own` has the copy's files by upstream's names, and `tagged` the commits of all releases.
    """
    found = release
    doubtful: set[str] = set()
    for parent, changed in _steps_back(clone, release.commit, own, tagged):
        for change in changed:
            ours, released = _lines(own[change.path]), _lines(release.read(change.path))
            if ours == released or change.old is None:  # the copy has this commit
                return found
            earlier = _lines(clone.read_blob(change.old.blob, change.path))
            if _distance(ours, earlier) + _distance(earlier, released) == _distance(ours, released):
                doubtful.discard(change.path)
            else:
                doubtful.add(change.path)
        if changed and not doubtful:
            found = Release(clone, Tag(parent[:10], parent, 0))
    return found


def _steps_back(
    clone: Repository, start: str, paths: Collection[str], tagged: Collection[str]
) -> Iterator[tuple[str, list[Difference]]]:
    """Each first parent, as far as the release before, with what its child did to some files."""
    commit = clone.commit(start)
    for _ in range(_MOST_COMMITS):
        if not commit.parent_ids or str(commit.id) in clone.shallow_ends:
            return
        parent = str(commit.parent_ids[0])
        yield parent, [change for change in differences(clone, commit) if change.path in paths]
        if parent in tagged:
            return
        commit = clone.commit(parent)


def _lines(content: bytes) -> _Lines:
    return Counter(map(bytes.strip, content.splitlines()))


def _distance(one: _Lines, other: _Lines) -> int:
    return (one - other).total() + (other - one).total()
