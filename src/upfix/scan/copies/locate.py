"""Sorts the files that match an upstream's into copies, so that each file that holds the code is in one.

Files that keep upstream's names and lie alike belong together. A file under another name, which may be a twin, an
amalgamation or a bundle, stands alone with all that it holds. Neighbours that hold different files are then joined.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import fsencode
from typing import NamedTuple

from upfix.code.lang.c import COMPILED_ALONE
from upfix.code.languages import PLAIN, language_of
from upfix.code.paths import is_ancillary, is_build_output, is_scaffolding
from upfix.scan.copies.index import TreeIndex
from upfix.scan.copies.match import HALF, MANY, MOST, PART, Match, shared_tail

_MOST_NAMESAKES = 4
"""A name that more files of a tree have, such as `util.c`, does not tell where a copy is."""
_ENOUGH_NAMES = 10
"""So many files named and placed as upstream's show a copy, however large upstream is."""


@dataclass
class Located:
    """One copy of an upstream."""

    root: str
    files: dict[str, str] = field(default_factory=dict)
    """The tree's path for each upstream path."""
    strip: str = ""
    """The upstream folder that `root` stands for."""
    label: str = ""
    """Where it lies among the files of another copy: its own file or folder."""
    others: tuple["Located", ...] = ()
    """The tree's other copies of this upstream."""
    is_fragment: bool = False
    """It is a little of upstream's code, borrowed by another project, whose build files and documents lie around it."""

    def make_fragment(self) -> None:
        self.is_fragment = True
        for path in list(filter(is_scaffolding, self.files)):
            del self.files[path]

    def expected(self, path: str) -> str | None:
        """Where the copy would keep an upstream file, unless that one belongs to another copy."""
        own = self._by_layout(path)
        is_taken = own not in self.files.values() and any(own in other.files.values() for other in self.others)
        return None if is_taken or (self.is_fragment and is_scaffolding(path)) else own

    def _by_layout(self, path: str) -> str | None:
        """Beside its neighbours, or else as upstream has it."""
        folder = posixpath.dirname(path)
        for upstream_path, own in self.files.items():
            if posixpath.dirname(upstream_path) == folder and shared_tail(upstream_path, own):
                return posixpath.join(posixpath.dirname(own), posixpath.basename(path))
        if self.strip and not path.startswith(self.strip + "/"):
            return None
        return posixpath.join(self.root, path.removeprefix(self.strip + "/"))

    def upstream_path(self, path: str) -> str:
        """What upstream would call a file of the copy."""
        return posixpath.join(self.strip, path.removeprefix(self.root + "/"))

    def may_own(self, path: str) -> bool:
        """Could the tree have moved some of this copy's code to that file?"""
        if path in self.files.values():
            return True
        depth = len(self.root) if self.holds(path) else -1
        is_nearer = (not other.label and other.holds(path) and len(other.root) > depth for other in self.others)
        return not (any(is_nearer) or any(path in other.files.values() for other in self.others))

    def holds(self, path: str) -> bool:
        return not self.root or path.startswith(self.root + "/")


class _Placed(NamedTuple):
    """A tree's file as a copy of the wanted file, whose name `name` it shares the last `tail` parts with."""

    wanted: str
    name: str
    tail: int
    match: Match

    @property
    def roots(self) -> tuple[str, str]:
        """The tree's folder, and the one of upstream's that it stands for."""
        return cut(self.match.path, self.tail or 1), cut(self.name, self.tail or 1)


def find_copies(
    index: TreeIndex,
    matches: Mapping[str, list[Match]],
    names: Mapping[str, Sequence[str]],
    upstream_paths: Collection[str],
    released_paths: Collection[bytes],
    *,
    named: bool,
) -> list[Located]:
    """`matches` and `names` are by wanted file. Upstream's other paths tell its look-alikes from copies.

    `upstream_paths` are from the time of the fixes, and `released_paths` from all releases.
    """
    namesakes: defaultdict[str, list[str]] = defaultdict(list)
    for path in upstream_paths:
        namesakes[posixpath.basename(path)].append(path)
    candidates = [one for wanted in names for one in _candidates(index, wanted, names[wanted], matches[wanted])]
    candidates = [one for one in candidates if not _only_defines(one, namesakes)]
    bundles = {one.match.path for one in candidates if _is_bundle(one.match)}
    placed = [one for one in candidates if _is_copy(one, namesakes, named=named, in_bundle=one.match.path in bundles)]
    by_container = defaultdict(list)  # no copy lies partly in an archive
    for one in _without_look_alikes(placed, names):
        by_container[index.container_of(one.match.path)].append(one)
    copies = []
    for _, found in sorted(by_container.items()):
        joined = _join(_groups(found))
        siblings = {one for one in found if one.match.path not in bundles and _is_sibling(one, joined, released_paths)}
        copies += _join(_groups(one for one in found if one not in siblings)) if siblings else joined
    _label(copies)
    # `others` shares each copy's `files`, so that a file that one takes below is taken for all.
    copies = [replace(copy, others=tuple(other for other in copies if other is not copy)) for copy in copies]
    for copy in copies:
        _take_expected_files(copy, index, names)
    return sorted(copies, key=lambda copy: (copy.root, copy.label))


def copy_by_layout(index: TreeIndex, upstream_paths: Collection[str]) -> Located | None:
    """For a copy that has none of the wanted files: the folder whose file names are most like upstream's."""
    votes: Counter[tuple[str, str]] = Counter()
    for name in upstream_paths:
        paths = index.by_name.get(posixpath.basename(name), ())
        if language_of(name) is not PLAIN and len(paths) <= _MOST_NAMESAKES:
            tails = ((path, shared_tail(path, name)) for path in paths)
            votes.update((cut(path, tail), cut(name, tail)) for path, tail in tails)
    for (root, strip), count in votes.most_common(1):
        if count >= min(PART * len(upstream_paths), _ENOUGH_NAMES):
            return Located(root, strip=strip)
    return None


def copy_in_folder(index: TreeIndex, folder: str, upstream_paths: Collection[str]) -> Located | None:
    """For a folder that is said to be a copy: the one of upstream's folders whose layout it has the most of."""
    votes: Counter[str] = Counter()
    for name in upstream_paths:
        paths = () if language_of(name) is PLAIN else index.by_name.get(posixpath.basename(name), ())
        inner = (path.removeprefix(folder) for path in paths if path.startswith(f"{folder}/"))
        votes.update(f"/{name}".removesuffix(path).lstrip("/") for path in inner if f"/{name}".endswith(path))
    # Many folders have an `__init__.py` or an `index.js`, so the folder's own name breaks a tie.
    best = max(votes, key=lambda strip: (votes[strip], shared_tail(folder, strip)), default=None)
    return None if best is None else Located(folder, strip=best)


def _candidates(index: TreeIndex, wanted: str, names: Sequence[str], matches: list[Match]) -> Iterator[_Placed]:
    """The files that share statements or a name with a wanted file."""
    namesakes = (path for name in names for path in index.by_name.get(posixpath.basename(name), ()))
    best = {path: Match(path, 0, 0, 0) for path in namesakes} | {match.path: match for match in sorted(matches)}
    for path, match in best.items():
        name = max(names, key=lambda name: _claim(path, name))
        yield _Placed(wanted, name, shared_tail(path, name), match)


def _only_defines(one: _Placed, namesakes: Mapping[str, list[str]]) -> bool:
    """Upstream's own C file has the heads of the functions that a header declares, and is no copy of that header."""
    path = one.match.path
    is_upstreams = any(not is_build_output(rival) for rival in namesakes.get(posixpath.basename(path), ()))
    return is_upstreams and path.endswith(COMPILED_ALONE) and not one.tail and not one.name.endswith(COMPILED_ALONE)


def _is_bundle(match: Match) -> bool:
    """Does the file hold an upstream file among much else? Outside a folder for bundles, it must be plain to see."""
    if is_build_output(match.path):
        return match.of_upstream >= HALF and match.of_own < HALF
    return match.shared >= MANY and match.of_upstream >= MOST and match.of_own < PART and not is_ancillary(match.path)


def _is_copy(one: _Placed, namesakes: Mapping[str, list[str]], *, named: bool, in_bundle: bool) -> bool:
    path = one.match.path
    if in_bundle:  # a bundle needs less to show that it holds one more file
        return one.match.is_copy(one.tail, named=True) or one.match.shared >= MANY
    # Its path may say that it is another file of upstream's. What upstream builds is a copy all the same.
    rivals = (rival for rival in namesakes.get(posixpath.basename(path), ()) if not is_build_output(rival))
    is_alike = one.match.is_copy(one.tail, named=named) or (named and path == one.name)
    return is_alike and not any(_claim(path, rival) > _claim(path, one.name) for rival in rivals)


def _without_look_alikes(placed: list[_Placed], names: Mapping[str, Sequence[str]]) -> Iterator[_Placed]:
    """Where the same statements of a renamed file match two upstream files, it is a copy of the nearer one."""
    nearest = {one.match.path: one for one in sorted(placed, key=lambda one: one.match.shared)}
    by_name = {one.wanted for one in placed if one.tail}
    for one in placed:
        # In text of no known language, a licence's heading counts as statements, and may be all that a small file has.
        is_plain = language_of(one.match.path) is PLAIN and one.wanted in by_name
        if is_plain and not one.tail and one.match.of_upstream < HALF:
            continue
        other = nearest[one.match.path]
        overlaps = other.match.shared > one.match.shared and other.match.of_own + one.match.of_own > 1
        if one.tail or not overlaps or other.wanted in names[one.wanted]:
            yield one


def _is_sibling(one: _Placed, copies: Sequence[Located], released_paths: Collection[bytes]) -> bool:
    """Is it another file of upstream's, which a release has just where it lies in a larger copy?"""
    path = one.match.path
    for copy in copies:
        if copy.files.get(one.wanted) == path:
            return False
        if copy.holds(path) and any(shared_tail(own, theirs) for theirs, own in copy.files.items()):
            theirs = copy.upstream_path(path)
            if theirs != one.name and fsencode(theirs) in released_paths and not is_build_output(theirs):
                return True
    return False


def _groups(placed: Iterable[_Placed]) -> list[list[_Placed]]:
    """Those with upstream's names first, and then the heaviest."""
    groups: defaultdict[tuple[str, str] | str, dict[str, _Placed]] = defaultdict(dict)
    for one in sorted(placed, key=lambda one: (-one.match.shared, -one.tail, one.match.path, one.wanted)):
        if one.tail and one.wanted not in groups[one.roots]:
            groups[one.roots][one.wanted] = one
        elif not one.tail or one.match.is_copy(0, named=False):
            groups[one.match.path][one.wanted] = one
    found = [list(group.values()) for group in groups.values()]
    return sorted(found, key=lambda group: (not group[0].tail, -sum(one.match.shared for one in group)))


def _join(groups: Iterable[list[_Placed]]) -> list[Located]:
    """Neighbours that hold different files of one upstream are one copy, laid out in its own way."""
    copies: list[Located] = []
    for group in groups:
        root, strip = group[0].roots
        files = {one.wanted: one.match.path for one in group}
        if free := [copy for copy in copies if copy.files.keys().isdisjoint(files) and _adjoin(copy.root, root)]:
            max(free, key=lambda copy: len(posixpath.commonpath([copy.root, root]))).files.update(files)
        else:
            copies.append(Located(root, files, strip))
    return copies


def _label(copies: list[Located]) -> None:
    """A copy that starts in a folder of an earlier one is known by the folder, or the file, that it alone fills."""
    taken: set[str] = set()
    for copy in copies:
        paths = sorted(copy.files.values())
        if copy.root in taken:
            copy.label = next((path for path in (posixpath.commonpath(paths), *paths) if path not in taken), paths[0])
        taken.update([copy.root, copy.label or copy.root, *map(posixpath.dirname, paths)])


def _take_expected_files(copy: Located, index: TreeIndex, names: Mapping[str, Sequence[str]]) -> None:
    """A file that lies where the copy would keep a wanted one is that file, however much it has changed."""
    for wanted in (wanted for wanted in names if wanted not in copy.files):
        expected = filter(None, map(copy.expected, names[wanted]))
        if found := next(filter(index.has, expected), None):
            copy.files[wanted] = found


def _claim(path: str, upstream_path: str) -> tuple[int, bool]:
    """How well its path says that a file is this one of upstream's."""
    tail = shared_tail(path, upstream_path)
    return tail, tail == upstream_path.count("/") + 1


def _adjoin(one: str, other: str) -> bool:
    """Is one folder in the other, or beside it?"""
    return posixpath.commonpath([one, other]) in (one, other) or posixpath.dirname(one) == posixpath.dirname(other)


def cut(path: str, parts: int) -> str:
    return "/".join(path.split("/")[:-parts])
