"""Finds each copy of each upstream in a tree, and gives it a judge."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from os import fsdecode

from upfix.history import FileHistory
from upfix.model import FileChange, Fix, Patch, Progress
from upfix.scan.archive import Archive
from upfix.scan.judge import Judge, judged_files
from upfix.scan.locate import Located, Sightings, Wanted
from upfix.scan.marks import Marks
from upfix.scan.shapes import Shapes
from upfix.scan.tree import Tree
from upfix.scan.versions import Versions

_Files = Mapping[str, list[tuple[Patch, FileChange]]]
_MOST_SHAPES = 300
"""Files of upstreams that were not named are sought by shape only while the store has no more than this."""


def survey(
    tree: Tree, fixes: Sequence[Fix], archive: Archive, named: Collection[str], progress: Progress
) -> dict[str, list[Judge]]:
    """The copies of each upstream that is named, or whose code is in the tree."""
    wanted: defaultdict[str, defaultdict[str, list[tuple[Patch, FileChange]]]] = defaultdict(lambda: defaultdict(list))
    for patch in _patches(fixes):
        for change in judged_files(patch):
            wanted[patch.upstream][change.path].append((patch, change))
    marks: dict[Wanted, Marks] = {}
    for done, (upstream, files) in enumerate(wanted.items()):
        progress("Reading the fixes", done, len(wanted))
        marks |= {Wanted(upstream, path): archive.marks(path, _blobs(changes)) for path, changes in files.items()}
    sightings = Sightings(tree, marks, progress)
    shapes = Shapes(tree, sightings.own_sizes)
    judges: dict[str, list[Judge]] = {upstream: [] for upstream in named}
    few = len(marks) <= _MOST_SHAPES
    for upstream, files in wanted.items():
        if (few or upstream in named) and not _may_hold(sightings, upstream, files):
            for path, changes in files.items():
                content = archive.content(min(_blobs(changes))) or b""
                sightings.add_by_shape(Wanted(upstream, path), shapes.like(path, content))
        if upstream in named or _may_hold(sightings, upstream, files):
            histories = archive.histories(
                upstream, {path: {p.commit for p, _ in found} for path, found in files.items()}
            )
            copies = _copies(sightings, archive, upstream, files, histories, named=upstream in named)
            versions = Versions(histories)
            for copy in copies:
                own = replace(copy, others=tuple(other for other in copies if other is not copy))
                judges.setdefault(upstream, []).append(Judge(tree, own, archive, versions, sightings))
    return judges


def _may_hold(sightings: Sightings, upstream: str, files: _Files) -> bool:
    return any(sightings.may_hold(Wanted(upstream, path)) for path in files)


def _copies(
    sightings: Sightings,
    archive: Archive,
    upstream: str,
    files: _Files,
    histories: Mapping[str, FileHistory],
    *,
    named: bool,
) -> list[Located]:
    names = {path: {path, *(change.old_path for _, change in changes)} for path, changes in files.items()}
    for path, history in histories.items():
        names[path].update(map(fsdecode, history.paths))
    for path, changes in files.items():
        if all(change.old_blob is None for _, change in changes):
            sightings.drop_faint_strangers(Wanted(upstream, path))
    paths = [fsdecode(path) for path in archive.paths(upstream)]
    if (copies := sightings.copies(upstream, names, paths, named=named)) or not named:
        return sorted(copies, key=lambda copy: (copy.root, copy.label))
    if root := sightings.root_by_layout(paths):
        return [root]
    # Single functions may have been pasted into the tree's own files.
    pasted = any(match.shared >= 3 for path in files for match in sightings.matches[Wanted(upstream, path)])
    return [Located("")] if pasted else []


def _blobs(changes: list[tuple[Patch, FileChange]]) -> set[str]:
    return {change.old_blob or change.new_blob or "" for _, change in changes}


def _patches(fixes: Sequence[Fix]) -> Iterator[Patch]:
    for fix in fixes:
        for upstream in fix.upstreams:
            for step in fix.steps(upstream):
                yield step.patch
                yield from step.mirrors
