"""Finds each copy of each upstream in a tree, and gives it a judge.

What is found of one upstream depends on the tree and on that upstream's fixes alone, never on what else is sought.
"""

from collections.abc import Collection, Mapping, Sequence
from os import fsdecode

from upfix.code.languages import language_of
from upfix.history import FileHistory
from upfix.model import Progress
from upfix.scan.archive import Archive
from upfix.scan.built.find import BuiltCopies
from upfix.scan.copies.fix_index import FixIndex, Wanted
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import Located, copy_by_layout, find_copies
from upfix.scan.copies.match import FEW, SEVERAL, Match, shared_tail
from upfix.scan.copies.shapes import Shapes
from upfix.scan.judge import Judge
from upfix.scan.named import Named
from upfix.scan.sought import Changes, changed_files
from upfix.scan.tree import Tree
from upfix.scan.unchecked import Unchecked
from upfix.scan.unpatched import copies_by_release
from upfix.scan.versions import Versions

_MODELLED = 10
"""A file that a fix adds is often modelled on an older one, which shares up to so many statements and is no copy."""


def survey(tree: Tree, sought: FixIndex, archive: Archive, named: Named, progress: Progress) -> dict[str, list[Judge]]:
    """The copies of each upstream that is named or may have code in the tree. This fills `tree.unread`."""
    with archive.cache() as cache:
        index = TreeIndex(tree, sought, cache, progress)
    search = _Search(tree, index, archive, named)
    unchecked = search.aside.find(sought.upstreams, named, progress)
    tree.unread += [file for file, _ in unchecked]
    listed = (*named, *(name for _, name in unchecked), *sorted(search.aside.classes))
    judges: dict[str, list[Judge]] = {name: [] for name in listed if name}
    present = search.upstreams()
    for upstream, summary in sought.upstreams.items():
        found = search.judges(upstream) if summary.files and upstream in present else []
        # With no stated patch, the flaw may be in any file, so the copy is sought by the files of upstream's releases.
        if not found and summary.has_unstated_fix:
            found = copies_by_release(tree, index, archive, upstream, named=upstream in named)
        if found:
            judges[upstream] = found
    return judges


class _Search:
    def __init__(self, tree: Tree, index: TreeIndex, archive: Archive, named: Named) -> None:
        self._tree, self._index, self._archive, self._named = tree, index, archive, named
        self._shapes = Shapes(tree.read_again)
        self.aside = Unchecked(tree, index, archive, self._content)

    def upstreams(self) -> set[str]:
        """Those whose fixes and history are worth reading."""
        found = self._index.upstreams.union(self._named, self.aside.scripts, self.aside.classes)
        found.update(f.upstream for f in self._index.same_outline if f.upstream not in found and self._by_shape(f))
        return found

    def judges(self, upstream: str) -> list[Judge]:
        index, archive, is_named = self._index, self._archive, upstream in self._named
        wanted = index.sought.upstreams[upstream].files
        fingerprints = {file.path: archive.fingerprint(file.path, file.blobs) for file in wanted}
        matches = {path: index.matches(fingerprint) for path, fingerprint in fingerprints.items()}
        plain = _plain_copies(matches)
        for path, found in matches.items():
            # That the tree declares a copy in one folder does not make a look-alike in another more likely.
            found[:] = [m for m in found if m.path in plain or not self._named.is_elsewhere(upstream, m.path)]
            found += self._by_shape(Wanted(upstream, path), plain, is_expected=is_named and not plain)
        fixes = index.sought.fixes_of([upstream])
        files = changed_files(upstream, fixes)
        histories = archive.histories(upstream, {path: {patch.commit for patch, _ in files[path]} for path in files})
        paths = sorted(map(fsdecode, archive.paths(upstream)))
        own_index, versions = index.restricted_to(list(fingerprints.values())), Versions(histories)
        copies = _copies(index, files, matches, histories, paths, named=is_named)
        judges = [Judge(self._tree, copy, archive, versions, own_index) for copy in copies]
        built = BuiltCopies(self._tree, own_index, archive, upstream, histories)
        return built.added_to(judges, self.aside.scripts[upstream], self.aside.classes[upstream], fixes)

    def _content(self, file: Wanted) -> bytes | None:
        """The version that its outline was made of."""
        return next(filter(None, map(self._archive.content, self._index.sought.wanted[file].blobs)), None)

    def _by_shape(self, file: Wanted, found: Collection[str] = (), *, is_expected: bool = False) -> list[Match]:
        """Among the files that were not `found` by their statements."""
        paths = sorted(path for path in self._index.same_outline.get(file, ()) if path not in found)
        if not paths or (text := self._content(file)) is None:
            return []
        alike = self._shapes.shaped_like(text, language_of(file.path), paths, is_expected=is_expected)
        return [Match(path, max(self._index.sought.wanted[file].size, SEVERAL), 1, 1) for path in alike]


def _plain_copies(matches: Mapping[str, list[Match]]) -> set[str]:
    """The tree's files that are copies whether or not their upstream was named."""
    return {m.path for path in matches for m in matches[path] if m.is_copy(shared_tail(m.path, path), named=False)}


def _copies(
    index: TreeIndex,
    files: Mapping[str, Changes],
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
