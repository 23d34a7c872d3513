"""Finds the copies of upstream's files in a tree by their content, in one pass however many files are looked for."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, starmap
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from upfix.code.languages import PLAIN, language_of
from upfix.code.paths import in_ancillary_folder
from upfix.model import Progress
from upfix.results import Unread
from upfix.scan.marks import Marks, OwnFile, own_file, shared_marks
from upfix.scan.packed import UnopenedError, packed_files
from upfix.scan.tree import LARGEST_FILE, Tree

_MOST_HOLDERS = 200
_TWIN = 0.7


class Wanted(NamedTuple):
    upstream: str
    path: str


class Match(NamedTuple):
    """A file of the tree that shares statements with an upstream file."""

    path: str
    shared: int
    of_upstream: float
    of_own: float

    @property
    def likeness(self) -> float:
        return max(self.of_upstream, self.of_own)


@dataclass
class Located:
    """One copy of an upstream."""

    root: str
    files: dict[str, str] = field(default_factory=dict)
    """The tree's path for each upstream path."""
    strip: str = ""
    """The upstream folder that `root` stands for."""
    label: str = ""
    """Where another copy has the same root: its own file or folder."""
    others: tuple["Located", ...] = ()
    """The tree's other copies of this upstream."""

    def expected(self, path: str) -> str | None:
        """Where the copy would keep an upstream file: beside its neighbours, or else by the copy's layout."""
        folder = posixpath.dirname(path)
        for upstream_path, own in self.files.items():
            if posixpath.dirname(upstream_path) == folder and _shared_tail(upstream_path, own):
                return posixpath.join(posixpath.dirname(own), posixpath.basename(path))
        if self.strip and not path.startswith(self.strip + "/"):
            return None
        return posixpath.join(self.root, path.removeprefix(self.strip + "/") if self.strip else path)

    def upstream_path(self, path: str) -> str:
        """What upstream would call a file of the copy."""
        return posixpath.join(self.strip, path.removeprefix(self.root + "/") if self.root else path)

    def may_own(self, path: str) -> bool:
        """Could the tree have moved some of this copy's code to that file?"""
        depth = len(self.root) if self.holds(path) else -1
        return not any(path in c.files.values() or (c.holds(path) and len(c.root) > depth) for c in self.others)

    def holds(self, path: str) -> bool:
        return not self.root or path.startswith(self.root + "/")


class Sightings:
    """Which files of a tree hold statements of which wanted files."""

    def __init__(self, tree: Tree, wanted: Mapping[Wanted, Marks], progress: Progress) -> None:
        self._marks = wanted
        self._holders: defaultdict[int, list[str]] = defaultdict(list)
        self.own_sizes: dict[str, int] = {}
        self.matches: defaultdict[Wanted, list[Match]] = defaultdict(list)
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        for own, owners in shared_marks(self._read(tree, progress), wanted):
            self.own_sizes[own.path] = len(own.hashes)
            for statement in owners:
                if len(holders := self._holders[statement]) < _MOST_HOLDERS:
                    holders.append(own.path)
            for file, match in self._matches(own, owners.values()):
                self.matches[file].append(match)
        for path in (path for path in tree.archives if not in_ancillary_folder(path)):
            progress("Looking into archives", 0, 0)
            if reason := self._hides_code(tree.top / path):
                tree.unread.append(Unread(path, f"{reason}: unpack it, apply its patches, and scan that"))

    def _read(self, tree: Tree, progress: Progress) -> Iterator[OwnFile]:
        """The files that are cut into statements as some wanted file is. This fills `by_name`."""
        cuts = {language_of(file.path).statements_end_at for file in self._marks}
        for done, (path, content) in enumerate(tree.texts()):
            if done % 256 == 0:
                progress("Reading the tree", done, 0)
            self.by_name[posixpath.basename(path)].append(path)
            if language_of(path).statements_end_at in cuts:
                yield own_file(path, content)

    def _hides_code(self, archive: Path) -> str:
        """Why an archive may hold a copy, or nothing."""
        names = {posixpath.basename(file.path) for file in self._marks}
        files = packed_files(
            archive, lambda path: language_of(path) is not PLAIN or posixpath.basename(path) in names, LARGEST_FILE
        )
        try:
            for own, owners in shared_marks(starmap(own_file, files), self._marks):
                for file, match in self._matches(own, owners.values()):
                    if _is_copy(match, _shared_tail(own.path, file.path), named=False):
                        return f"is an archive with a copy of {file.path}"
        except UnopenedError as error:
            return str(error)
        return ""

    def _matches(self, own: OwnFile, owners: Iterable[list[Wanted]]) -> Iterator[tuple[Wanted, Match]]:
        for file, shared in Counter(chain.from_iterable(owners)).items():
            match = Match(own.path, shared, min(shared / self._marks[file].size, 1), min(shared / own.size, 1))
            if shared >= 3 or match.likeness >= 0.25:
                yield file, match

    def holders(self, statements: Iterable[bytes]) -> list[str]:
        """The files that hold some of these statements of a wanted file, those with the most and rarest first."""
        scores: defaultdict[str, float] = defaultdict(float)
        for holders in filter(None, map(self._holders.get, map(crc32, statements))):
            for path in holders:
                scores[path] += len(holders) ** -0.5
        return sorted((path for path in scores if scores[path] > 1), key=lambda path: (-scores[path], path))

    def add_by_shape(self, file: Wanted, paths: Iterable[str]) -> None:
        self.matches[file] += [Match(path, max(self._marks[file].size, 5), 1, 1) for path in paths]

    def drop_faint_strangers(self, file: Wanted) -> None:
        """A small file that a fix adds is often modelled on an older one, which is no copy of it."""
        self.matches[file] = [m for m in self.matches[file] if m.shared >= 10 or _shared_tail(m.path, file.path)]

    def may_hold(self, file: Wanted) -> bool:
        """Is it worth reading upstream's history to find out?"""
        return any(_is_copy(match, _shared_tail(match.path, file.path), named=False) for match in self.matches[file])

    def copies(
        self, upstream: str, names: Mapping[str, Collection[str]], upstream_paths: Collection[str], *, named: bool
    ) -> list[Located]:
        """`names` has all the names that each wanted file has had. Upstream's other paths tell look-alikes apart."""
        others: defaultdict[str, list[str]] = defaultdict(list)
        for path in upstream_paths:
            others[posixpath.basename(path)].append(path)
        groups: defaultdict[tuple[str, str], dict[str, Match]] = defaultdict(dict)
        twins: dict[str, Located] = {}
        for wanted, known_as in names.items():
            for match in self._candidates(Wanted(upstream, wanted), known_as, named=named):
                name = max(known_as, key=lambda name: _shared_tail(match.path, name))
                tail = _shared_tail(match.path, name)
                rivals = (_claim(match.path, path) for path in others[posixpath.basename(match.path)])
                outclaimed = any(rival > _claim(match.path, name) for rival in rivals)
                if not outclaimed and ((match.path == name and named) or _is_copy(match, tail, named=named)):
                    roots = (_cut(match.path, tail or 1), _cut(name, tail or 1))
                    beside = groups[roots].setdefault(wanted, match)
                    lesser, groups[roots][wanted] = sorted((beside, match), key=lambda m: _rank(m, known_as))
                    if beside is not match and min(lesser.of_upstream, lesser.of_own) >= _TWIN:
                        twins.setdefault(lesser.path, Located(roots[0], {}, roots[1], lesser.path)).files[wanted] = (
                            lesser.path
                        )
        copies = _join(groups)
        for copy in copies:
            for wanted in names.keys() - copy.files.keys():
                expected = filter(None, map(copy.expected, names[wanted]))
                if found := [path for path in expected if path in self.by_name[posixpath.basename(path)]]:
                    copy.files[wanted] = found[0]
        _tell_apart(copies)
        taken = {path for copy in copies for path in copy.files.values()}
        return copies + [twin for path, twin in twins.items() if path not in taken]

    def root_by_layout(self, upstream_paths: Collection[str]) -> Located | None:
        """For a copy that has none of the wanted files: the folder whose file names are most like upstream's."""
        votes: Counter[tuple[str, str]] = Counter()
        for name in upstream_paths:
            if language_of(name) is not PLAIN and len(paths := self.by_name.get(posixpath.basename(name), ())) <= 4:
                tails = ((path, _shared_tail(path, name)) for path in paths)
                votes.update((_cut(path, tail), _cut(name, tail)) for path, tail in tails)
        for (root, strip), count in votes.most_common(1):
            if count >= min(len(upstream_paths) / 4, 10):
                return Located(root, strip=strip)
        return None

    def _candidates(self, file: Wanted, known_as: Collection[str], *, named: bool) -> list[Match]:
        matches = self.matches[file]
        if named:
            seen = {match.path for match in matches}
            namesakes = (path for name in known_as for path in self.by_name[posixpath.basename(name)])
            matches = matches + [Match(path, 0, 0, 0) for path in dict.fromkeys(namesakes) if path not in seen]
        return matches


def _is_copy(match: Match, tail: int, *, named: bool) -> bool:
    """The more of its path a file shares with upstream's, the less of its content needs to."""
    if tail and named and (tail >= 3 or match.likeness >= 0.25):
        return True
    if tail and match.shared >= 3:
        return match.likeness >= (0.1 if match.shared >= 20 or tail > 1 else 0.25)
    if match.shared >= (2 if named else 5):
        return match.of_upstream >= 0.5 or (match.of_own >= 0.6 and match.shared >= 5)
    return bool(tail) and min(match.of_upstream, match.of_own) >= 0.6


def _claim(path: str, upstream_path: str) -> tuple[int, bool]:
    """How well its path says that a file is this one of upstream's."""
    return (tail := _shared_tail(path, upstream_path)), tail == upstream_path.count("/") + 1


def _rank(match: Match, known_as: Collection[str]) -> tuple[int, int]:
    return max(_shared_tail(match.path, name) for name in known_as), match.shared


def _join(groups: Mapping[tuple[str, str], dict[str, Match]]) -> list[Located]:
    """Folders that hold different files of one upstream are one copy, laid out in its own way."""
    copies: list[Located] = []
    for (root, strip), files in sorted(groups.items(), key=lambda item: -sum(m.shared for m in item[1].values())):
        free = [copy for copy in copies if copy.files.keys().isdisjoint(files) and _adjoin(copy.root, root)]
        if not free:
            copies.append(Located(root, strip=strip))
        chosen = max(free or copies[-1:], key=lambda copy: len(posixpath.commonpath([copy.root, root])))
        chosen.files |= {wanted: match.path for wanted, match in files.items()}
    return copies


def _tell_apart(copies: list[Located]) -> None:
    """Copies of two layouts can start in one folder. Each is then known by the folder, or file, that it alone fills."""
    roots = Counter(copy.root for copy in copies)
    for copy in copies:
        if roots[copy.root] > 1:
            copy.label = posixpath.commonpath(list(copy.files.values()))


def _adjoin(one: str, other: str) -> bool:
    """Is one folder in the other, or beside it?"""
    return posixpath.commonpath([one, other]) in (one, other) or posixpath.dirname(one) == posixpath.dirname(other)


def _shared_tail(one: str, other: str) -> int:
    """How many last parts two paths share."""
    return len(posixpath.commonprefix([one.split("/")[::-1], other.split("/")[::-1]]))


def _cut(path: str, parts: int) -> str:
    return "/".join(path.split("/")[:-parts])
