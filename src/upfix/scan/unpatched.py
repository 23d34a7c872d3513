"""Finds the copies of an upstream whose fixes have no patch to seek, by the files of its releases."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from os import fsdecode, fsencode

from upfix.code.paths import is_code
from upfix.releases import Releases
from upfix.scan.archive import Archive
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import Located, cut
from upfix.scan.copies.match import MANY, PART, TRACE, shared_tail
from upfix.scan.dating import blob_ids, date_copy, is_sizeable, most_voted
from upfix.scan.judge import Judge
from upfix.scan.tree import Tree
from upfix.scan.versions import Versions

_MOST_COMPARED = 3
"""Of the groups of edited files, so many are compared with upstream's histories, which are slow to read."""


def copies_by_release(tree: Tree, index: TreeIndex, archive: Archive, upstream: str, *, named: bool) -> list[Judge]:
    """The folders whose code has the names of a release's, and its content or most of its statements."""
    names = () if named else archive.file_names(upstream)
    if not named and sum(name in index.by_name for name in names) < max(1, min(TRACE * len(names), MANY)):
        return []  # it is not worth reading the releases
    releases = archive.release_index(upstream)
    sources = {path: releases.with_file([path]) for path in releases.files if is_code(fsdecode(path))}
    size = cache(lambda release: sum(bool(holders & release) for holders in sources.values()))
    judges, taken = [], set[str]()
    for number, copy in enumerate(_namesakes(index, map(fsdecode, sources))):
        # Upstream may itself hold a copy of a library that the tree has too. That is a small part of it.
        is_enough = named or len(copy.files) >= PART * size(_release_of(releases, copy))
        if is_enough and taken.isdisjoint(copy.files.values()):
            judge = Judge(tree, copy, archive, Versions({}), index.restricted_to(()))
            files = ((fsencode(name), path) for name, path in copy.files.items() if is_sizeable(tree, path))
            same = sum(bool(releases.with_file([name], blob_ids(tree, path))) for name, path in files)
            if same >= PART * len(copy.files) or (number < _MOST_COMPARED and date_copy(judge, upstream).nearest):
                taken.update(copy.files.values())
                judges.append(judge)
    return judges


def _namesakes(index: TreeIndex, sources: Iterable[str]) -> Iterator[Located]:
    """Groups of files that are named and laid out as upstream's `sources`, the largest first."""
    groups: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for theirs in sources:
        for path in index.by_name.get(posixpath.basename(theirs), ()):
            tail = shared_tail(path, theirs)
            groups[cut(path, tail), cut(theirs, tail)][theirs] = path
    for (root, strip), files in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        yield Located(root, files, strip)


def _release_of(releases: Releases, copy: Located) -> int:
    """One that has the most of the copy's paths."""
    best = most_voted(releases.with_file([fsencode(name)]) for name in copy.files)
    return best & -best
