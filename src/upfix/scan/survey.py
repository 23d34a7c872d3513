"""Finds each copy of each upstream in a tree, and gives it a judge.

What is found of one upstream depends on the tree and on that upstream's fixes alone, never on what else is sought.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import fsdecode

from upfix.code.languages import language_of
from upfix.history import FileHistory
from upfix.model import FileChange, Fix, Patch, Progress
from upfix.scan.archive import Archive
from upfix.scan.built.find import BuiltCopies
from upfix.scan.fingerprints import FileFingerprint
from upfix.scan.index import FEW, SEVERAL, Match, TreeIndex, Wanted, shared_tail
from upfix.scan.judge import Judge, judged_files
from upfix.scan.locate import Located, copy_by_layout, find_copies
from upfix.scan.named import Named
from upfix.scan.shapes import Shapes
from upfix.scan.tree import Tree
from upfix.scan.unchecked import Unchecked
from upfix.scan.unpatched import copies_by_release
from upfix.scan.versions import Versions

_Changes = list[tuple[Patch, FileChange]]
_MODELLED = 10
"""A file that a fix adds is often modelled on an older one, which shares up to so many statements and is no copy."""


def survey(
    tree: Tree, fixes: Sequence[Fix], archive: Archive, named: Named, progress: Progress
) -> dict[str, list[Judge]]:
    """The copies of each upstream that is named or may have code in the tree. This fills `tree.unread`."""
    changed = _changed_files(fixes)
    wanted: dict[Wanted, FileFingerprint] = {}
    for done, (upstream, files) in enumerate(changed.items()):
        progress("Reading the fixes", done, len(changed))
        wanted |= {Wanted(upstream, path): archive.fingerprint(path, _blobs(files[path])) for path in files}

    def content(file: Wanted) -> bytes | None:
        """The version that its outline was made of."""
        return next(filter(None, map(archive.content, _blobs(changed[file.upstream][file.path]))), None)

    index = TreeIndex(tree, wanted, progress)
    shapes = Shapes(tree, index.sizes)

    def by_shape(file: Wanted, found: set[str]) -> list[Match]:
        """Among the files that were not `found` by their statements."""
        outline, language = wanted[file].outline, language_of(file.path)
        paths = [path for path in shapes.with_outline(outline, language) if path not in found] if outline else []
        if not paths or (text := content(file)) is None:
            return []
        alike = shapes.shaped_like(text, language, paths, is_expected=file.upstream in named and not found)
        return [Match(path, max(wanted[file].size, SEVERAL), 1, 1) for path in alike]

    upstreams = {upstream for fix in fixes for upstream in fix.upstreams}
    aside = Unchecked(tree, index, archive, content)
    unchecked = aside.find(upstreams, named, progress)
    tree.unread += [file for file, _ in unchecked]
    judges: dict[str, list[Judge]] = {name: [] for name in (*named, *(name for _, name in unchecked)) if name}
    for upstream, files in changed.items():
        matches = {path: index.matches[Wanted(upstream, path)] for path in files}
        matches = _without_weak_matches_elsewhere(matches, upstream, named)
        found = _plain_copies(matches)
        renamed = {path: by_shape(Wanted(upstream, path), found) for path in files}
        scripts, classes = aside.scripts[upstream], aside.classes[upstream]
        if upstream in named or found or any(renamed.values()) or scripts or classes:  # else history is not worth it
            matches = {path: matches[path] + renamed[path] for path in files}
            histories = archive.histories(upstream, {path: {p.commit for p, _ in files[path]} for path in files})
            paths = sorted(map(fsdecode, archive.paths(upstream)))
            own_index, versions = index.restricted_to(Wanted(upstream, path) for path in files), Versions(histories)
            for copy in _copies(index, files, matches, histories, paths, named=upstream in named):
                judges.setdefault(upstream, []).append(Judge(tree, copy, archive, versions, own_index))
            built = BuiltCopies(tree, own_index, archive, upstream, histories)
            if (copies := built.added_to(judges.get(upstream, []), scripts, classes, fixes)) or classes:
                judges[upstream] = copies
    # With no stated patch, the flaw may be in any file, so the copy is sought by the files of upstream's releases.
    for upstream in sorted({name for fix in fixes for name in fix.upstreams if not fix.has_stated_patch(name)}):
        if not judges.get(upstream):
            for judge in copies_by_release(tree, index, archive, upstream, named=upstream in named):
                judges.setdefault(upstream, []).append(judge)
    return judges


def _without_weak_matches_elsewhere(
    matches: Mapping[str, list[Match]], upstream: str, named: Named
) -> dict[str, list[Match]]:
    """That the tree declares a copy in one folder does not make a look-alike in another more likely."""
    plain = _plain_copies(matches)
    return {
        path: [match for match in found if match.path in plain or not named.is_elsewhere(upstream, match.path)]
        for path, found in matches.items()
    }


def _plain_copies(matches: Mapping[str, list[Match]]) -> set[str]:
    """The tree's files that are copies whether or not their upstream was named."""
    return {m.path for path in matches for m in matches[path] if m.is_copy(shared_tail(m.path, path), named=False)}


def _copies(
    index: TreeIndex,
    files: Mapping[str, _Changes],
    matches: dict[str, list[Match]],
    histories: Mapping[str, FileHistory],
    upstream_paths: Sequence[str],
    *,
    named: bool,
) -> list[Located]:
    names = {}
    for path, changes in files.items():
        earlier = {change.old_path for _, change in changes}
        earlier.update(map(fsdecode, histories[path].paths if path in histories else ()))
        names[path] = [path, *sorted(earlier - {path})]
        if all(change.old_blob is None for _, change in changes):
            matches[path] = [m for m in matches[path] if m.shared >= _MODELLED or shared_tail(m.path, path)]
    if (copies := find_copies(index, matches, names, upstream_paths, named=named)) or not named:
        return copies
    if copy := copy_by_layout(index, upstream_paths):
        return [copy]
    # Single functions may have been pasted into the tree's own files.
    return [Located("")] if any(match.shared >= FEW for found in matches.values() for match in found) else []


def _changed_files(fixes: Sequence[Fix]) -> dict[str, dict[str, _Changes]]:
    """By upstream and path."""
    changed: defaultdict[str, dict[str, _Changes]] = defaultdict(dict)
    steps = (step for fix in fixes for upstream in fix.upstreams for step in fix.steps(upstream))
    for patch in (patch for step in steps for patch in (step.patch, *step.mirrors)):
        for change in judged_files(patch):
            changed[patch.upstream].setdefault(change.path, []).append((patch, change))
    return changed


def _blobs(changes: _Changes) -> list[str]:
    return sorted({blob for _, change in changes if (blob := change.old_blob or change.new_blob)})
