"""Finds each copy of each upstream in a tree, and gives it a judge.

What is found of one upstream depends on the tree and on that upstream's fixes alone, never on what else is sought.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from os import fsdecode

from upfix.code.generated import has_skeleton
from upfix.code.languages import language_of
from upfix.code.paths import is_build_output, is_scaffolding
from upfix.history import FileHistory
from upfix.model import Fix, Progress
from upfix.scan.archive import Archive
from upfix.scan.built.find import BuiltCopies
from upfix.scan.copies.extent import among_sources, has_half, is_fragment, may_be_boilerplate
from upfix.scan.copies.fingerprints import FileFingerprint
from upfix.scan.copies.fix_index import FixIndex, Wanted
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.locate import Located, copy_by_layout, copy_in_folder, find_copies
from upfix.scan.copies.match import FEW, SEVERAL, Match, shared_tail
from upfix.scan.copies.shapes import Shapes
from upfix.scan.dating import commits_of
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
        if summary.has_unstated_fix and all(judge.copy.is_fragment for judge in found):
            found = _with_whole_copies(
                found, copies_by_release(tree, index, archive, upstream, named=upstream in named)
            )
        if found:
            judges[upstream] = found
    return judges


def _with_whole_copies(fragments: list[Judge], copies: list[Judge]) -> list[Judge]:
    """What seemed a fragment by the fixes' files may be a whole copy by those of a release."""
    found = list(fragments)
    for whole in copies:
        own = set(whole.copy.files.values())
        parts = [part for part in fragments if part.root == whole.root or own.intersection(part.copy.files.values())]
        for part in parts:
            part.copy.is_fragment = False
        found += [] if parts else [whole]
    return found


class _Search:
    def __init__(self, tree: Tree, index: TreeIndex, archive: Archive, named: Named) -> None:
        self._tree, self._index, self._archive, self._named = tree, index, archive, named
        self._file_names = cache(archive.file_names)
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
        matches = {path: self._matches(Wanted(upstream, path), known) for path, known in fingerprints.items()}
        plain = _plain_copies(matches)
        for path, found in matches.items():
            # That the tree declares a copy in one folder does not make a look-alike in another more likely.
            found[:] = [m for m in found if m.path in plain or not self._named.is_elsewhere(upstream, m.path)]
            found += self._by_shape(Wanted(upstream, path), plain, is_expected=is_named and not plain)
        scripts, classes = self.aside.scripts[upstream], self.aside.classes[upstream]
        if not (is_named or scripts or classes or _plain_copies(matches)):
            return []
        fixes = index.sought.fixes_of([upstream])
        sizes = {file.path: file.size for file in wanted}
        held = [path for path in matches if matches[path]]
        # Histories are slow to read, and a fragment needs only those of the files that it has.
        if not (is_named or scripts or classes or has_half(held, sizes)):
            judges = self._judges(upstream, fixes, fingerprints, dict(matches), held)
            if all(judge.copy.is_fragment for judge in judges):
                return judges
        return self._judges(upstream, fixes, fingerprints, matches, list(matches))

    def _judges(
        self,
        upstream: str,
        fixes: Sequence[Fix],
        fingerprints: Mapping[str, FileFingerprint],
        matches: dict[str, list[Match]],
        with_history: Collection[str],
    ) -> list[Judge]:
        """`fingerprints` and `matches` are by wanted file."""
        index, archive, is_named = self._index, self._archive, upstream in self._named
        scripts, classes = self.aside.scripts[upstream], self.aside.classes[upstream]
        files = changed_files(upstream, fixes)
        commits = {path: {patch.commit for patch, _ in files[path]} for path in with_history}
        histories = archive.histories(upstream, commits)
        paths = sorted(map(fsdecode, archive.paths(upstream)))
        own_index, versions = index.restricted_to(list(fingerprints.values())), Versions(histories)
        released = archive.release_index(upstream, commits_of(fixes, upstream)).files
        copies = _copies(index, files, matches, histories, paths, released, named=is_named)
        taken = [*scripts, *(path for copy in copies for path in copy.files.values())]
        declared = _declared_copies(index, self._named.by_tree.get(upstream, ()), taken, paths)
        copies += declared
        for copy in declared:  # or it would take another copy's file for its own code, moved
            copy.others = tuple(other for other in copies if other is not copy)
        if is_named and not copies and not self._named.is_elsewhere(upstream, ""):
            copies = _faint_copies(index, matches, paths)
        sizes = {path: fingerprint.size for path, fingerprint in fingerprints.items()}
        for copy in copies:
            if self._may_be_fragment(upstream, copy) and is_fragment(copy, sizes, paths, index):
                copy.make_fragment()
        judges = [Judge(self._tree, copy, archive, versions, own_index) for copy in copies]
        built = BuiltCopies(self._tree, own_index, archive, upstream, histories)
        return built.added_to(judges, scripts, classes, fixes)

    def _matches(self, file: Wanted, fingerprint: FileFingerprint) -> list[Match]:
        """What may be boilerplate counts only among upstream's sources."""
        matches, is_named = self._index.matches(fingerprint), file.upstream in self._named.by_user
        is_parser = bool(matches) and has_skeleton(self._content(file))
        doubtful = {m for m in matches if may_be_boilerplate(m, file.path, is_parser=is_parser, is_named=is_named)}
        if doubtful:
            doubtful -= {*among_sources(doubtful, file.path, self._file_names(file.upstream), self._index)}
        return [match for match in matches if match not in doubtful]

    def _may_be_fragment(self, upstream: str, copy: Located) -> bool:
        """Not if the tree or the user vouches for it. Nor if it was built, which leaves few statements as they were."""
        paths = copy.files.values()
        is_built = any(path in self.aside.scripts[upstream] or is_build_output(path) for path in paths)
        return bool(paths) and not is_built and not any(self._named.is_declared(upstream, path) for path in paths)

    def _content(self, file: Wanted) -> bytes | None:
        """The version that its outline was made of."""
        contents = list(map(self._archive.content, self._index.sought.wanted[file].blobs))
        return next(filter(None, contents), b"" if b"" in contents else None)

    def _by_shape(self, file: Wanted, found: Collection[str] = (), *, is_expected: bool = False) -> list[Match]:
        """Among the files that were not `found` by their statements."""
        paths = sorted(path for path in self._index.same_outline.get(file, ()) if path not in found)
        if not paths or is_scaffolding(file.path) or (text := self._content(file)) is None or has_skeleton(text):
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
    released_paths: Collection[bytes],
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
    return find_copies(index, matches, names, upstream_paths, released_paths, named=named)


def _declared_copies(
    index: TreeIndex, folders: Sequence[str], taken: Sequence[str], upstream_paths: Sequence[str]
) -> list[Located]:
    """Those that the tree declares, and in which no file was `taken` for one that a fix changes."""
    free = (folder for folder in folders if not any(f"{path}/".startswith(f"{folder}/") for path in taken))
    return [copy for folder in free if (copy := copy_in_folder(index, folder, upstream_paths))]


def _faint_copies(index: TreeIndex, matches: Mapping[str, list[Match]], upstream_paths: Sequence[str]) -> list[Located]:
    """For an upstream that is said to be somewhere in the tree, and of which no file was found."""
    if copy := copy_by_layout(index, upstream_paths):
        return [copy]
    # Single functions may have been pasted into the tree's own files.
    return [Located("")] if any(match.shared >= FEW for found in matches.values() for match in found) else []
