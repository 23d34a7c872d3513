"""Finds each copy of each upstream in a tree, and gives it a judge."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from os import fsdecode

from upfix.model import FileChange, Fix, Patch, Progress
from upfix.scan.archive import Archive
from upfix.scan.judge import Judge, judged_files
from upfix.scan.locate import Located, Sightings, Wanted
from upfix.scan.tree import Tree


def survey(
    tree: Tree, fixes: Sequence[Fix], archive: Archive, named: Collection[str], progress: Progress
) -> dict[str, list[Judge]]:
    """The copies of each upstream that is named, or whose code is in the tree."""
    wanted: defaultdict[str, defaultdict[str, list[tuple[Patch, FileChange]]]] = defaultdict(lambda: defaultdict(list))
    for patch in _patches(fixes):
        for change in judged_files(patch):
            wanted[patch.upstream][change.path].append((patch, change))
    contents = (
        (Wanted(upstream, path), [archive.content(blob) or b"" for blob in _blobs(changes)])
        for upstream, files in wanted.items()
        for path, changes in files.items()
    )
    sightings = Sightings(tree, contents, progress)
    judges: dict[str, list[Judge]] = {upstream: [] for upstream in named}
    for upstream, files in wanted.items():
        if upstream not in named and not any(sightings.may_hold(Wanted(upstream, path)) for path in files):
            continue
        histories = archive.histories(upstream, {path: {p.commit for p, _ in found} for path, found in files.items()})
        names = {
            path: {path, *(change.old_path for _, change in changes)}.union(
                map(fsdecode, histories[path].paths if path in histories else ())
            )
            for path, changes in files.items()
        }
        paths = [fsdecode(path) for path in archive.paths(upstream)]
        copies = sightings.copies(upstream, names, paths, named=upstream in named)
        if not copies and upstream in named and (root := sightings.root_by_layout(paths)):
            copies = [root]
        if copies:
            judges[upstream] = [Judge(tree, copy, archive, histories, sightings) for copy in sorted(copies, key=_root)]
    return judges


def _blobs(changes: list[tuple[Patch, FileChange]]) -> set[str]:
    return {change.old_blob or change.new_blob or "" for _, change in changes}


def _root(copy: Located) -> str:
    return copy.root


def _patches(fixes: Sequence[Fix]) -> Iterator[Patch]:
    for fix in fixes:
        for upstream in fix.upstreams:
            for step in fix.steps(upstream):
                yield step.patch
                yield from step.mirrors
