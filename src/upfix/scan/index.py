"""Which files of a tree hold statements of which upstream files, found in one pass however many are sought."""

import posixpath
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from itertools import chain
from typing import NamedTuple

from upfix.code.languages import language_of
from upfix.forms.minified import SCRIPTS, built_code
from upfix.model import Progress
from upfix.scan.fingerprints import SEEDS, FileFingerprint, TreeFile, hashes, shared_hashes, tree_files
from upfix.scan.tree import Tree

# How many distinctive statements two files share.
FEW = 3  # fewer are shared by chance
SEVERAL = 5  # enough to go by where the names differ
MANY = 20  # no chance, even in a large file
# What share of a file those are.
TRACE = 0.1  # what is left after years of upstream's work
PART = 0.25
HALF = 0.5
MOST = 0.6

_LONG_TAIL = 3
"""A file's name and two folders are not the same by chance."""
_MOST_HOLDERS = 200
"""A statement that more files hold is an idiom, and tells nothing."""


class Wanted(NamedTuple):
    """A file that some fix changes."""

    upstream: str
    path: str


class Match(NamedTuple):
    """A file of the tree that shares statements with an upstream file, and their share of each."""

    path: str
    shared: int
    of_upstream: float
    of_own: float

    def is_copy(self, tail: int, *, named: bool) -> bool:
        """The more parts of its path (`tail`) a file shares with upstream's, the less of its content needs to."""
        likeness = max(self.of_upstream, self.of_own)
        if tail and named and (tail >= _LONG_TAIL or likeness >= PART):
            return True
        if tail and self.shared >= FEW:
            return likeness >= (TRACE if self.shared >= MANY or tail > 1 else PART)
        if self.shared >= SEVERAL:
            return self.of_upstream >= HALF or self.of_own >= MOST
        if named and self.shared > 1:
            return self.of_upstream >= HALF
        return bool(tail) and min(self.of_upstream, self.of_own) >= MOST


class TreeIndex:
    def __init__(self, tree: Tree, wanted: Mapping[Wanted, FileFingerprint], progress: Progress) -> None:
        self.wanted = wanted
        self.container_of = tree.container_of
        self.cuts = {cut for fingerprint in wanted.values() for cut in fingerprint.cuts}
        self.seeks_scripts = any(language_of(file.path).name in SCRIPTS for file in wanted)
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        self.matches: defaultdict[Wanted, list[Match]] = defaultdict(list)
        self.sizes: dict[str, int] = {}
        self.minified: list[str] = []
        self._holders: dict[int, list[str]] = defaultdict(list)
        sought = {file: fingerprint.statements for file, fingerprint in wanted.items()}
        for own, owners in shared_hashes(self._read(tree, progress), sought):
            self.sizes[own.path] = len(own.hashes)
            for statement in owners:
                if len(holders := self._holders[statement]) < _MOST_HOLDERS:
                    holders.append(own.path)
            for file, match in self.matches_of(own, owners):
                self.matches[file].append(match)

    def _read(self, tree: Tree, progress: Progress) -> Iterator[TreeFile]:
        for done, (path, content) in enumerate(tree.texts()):
            if done % 256 == 0:
                progress("Reading the tree", done, 0)
            self.by_name[posixpath.basename(path)].append(path)
            if self.seeks_scripts and built_code(path, content):
                self.minified.append(path)
            yield from tree_files(path, content, self.cuts)

    def matches_of(self, own: TreeFile, owners: Mapping[int, list[Wanted]]) -> Iterator[tuple[Wanted, Match]]:
        for file, shared in Counter(chain.from_iterable(owners.values())).items():
            size = self.wanted[file].size
            if shared >= FEW or shared >= PART * min(size, own.size):
                yield file, Match(own.path, shared, min(shared / size, 1), min(shared / own.size, 1))

    def restricted_to(self, files: Iterable[Wanted]) -> "TreeIndex":
        """With `holders` as it would be had nothing else been sought."""
        index = copy(self)
        statements = chain.from_iterable(array("I", self.wanted[file].statements) for file in files)
        index._holders = {found: self._holders[found] for found in self._holders.keys() & statements}
        return index

    def holders(self, statements: Iterable[bytes]) -> list[str]:
        """The files that hold some of these statements of a wanted file, those with the most and rarest first."""
        texts = sorted(statements)  # the order of a sum decides its rounding
        scores: defaultdict[str, float] = defaultdict(float)
        for statement in chain.from_iterable(hashes(texts, cut) for cut in SEEDS):
            for path in (holders := self._holders.get(statement, ())):
                scores[path] += len(holders) ** -0.5
        return sorted((path for path in scores if scores[path] > 1), key=lambda path: (-scores[path], path))


def shared_tail(one: str, other: str) -> int:
    """How many last parts two paths share."""
    if not one.endswith(other.rpartition("/")[2]):  # the quick way, for most pairs
        return 0
    return len(posixpath.commonprefix([one.split("/")[::-1], other.split("/")[::-1]]))
