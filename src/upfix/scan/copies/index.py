"""Which upstreams a tree has code of, and which of its files hold which statements, found in one pass."""

import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy

import numpy as np

from upfix.code.languages import PLAIN, language_of
from upfix.forms.minified import SCRIPTS, built_code
from upfix.model import Progress
from upfix.scan.copies.fingerprints import SEEDS, FileFingerprint, hashes, pack, tree_files, unpack
from upfix.scan.copies.fix_index import FixIndex, Wanted
from upfix.scan.copies.match import FEW, MANY, PART, TRACE, Match
from upfix.scan.copies.postings import Postings
from upfix.scan.copies.sketches import sketch_files
from upfix.scan.tree import Tree
from upfix.store.cache import Cache

_MOST_HOLDERS = 200
"""A statement that more files hold is an idiom, and tells nothing."""


class TreeIndex:
    def __init__(self, tree: Tree, sought: FixIndex, cache: Cache, progress: Progress) -> None:
        self.sought = sought
        self.container_of = tree.container_of
        self.cuts = {cut for file in sought.wanted.values() for cut in file.cuts}
        self.seeks_scripts = any(language_of(file.path).name in SCRIPTS for file in sought.wanted)
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._texts: set[str] = set()
        self.minified: list[str] = []
        self.upstreams: set[str] = set()
        """Those of whose files the tree has a copy, whether or not they were named."""
        self.same_outline: defaultdict[Wanted, list[str]] = defaultdict(list)
        self._paths: list[str] = []
        self._restriction: set[int] = set()
        sizes: list[int] = []
        parts = []
        for batch in sketch_files(self._read(tree, progress), self.cuts, cache):
            files = [file for path, sketch in batch for file in tree_files(path, sketch)]
            own = sought.known(Postings.of([file.hashes for file in files]))
            self.upstreams |= sought.upstreams_copied(files, own, self.upstreams)
            outlines = {path: s.outline for path, s in batch if s.outline and language_of(path) is not PLAIN}
            for wanted, path in sought.with_outlines(outlines):
                self.same_outline[wanted].append(path)
            parts.append(own.renumbered(len(self._paths)))
            self._paths += [file.path for file in files]
            sizes += [file.size for file in files]
        self._statements = Postings.union(parts)
        self._sizes = np.array(sizes, np.int64)
        self._in_order = sorted(self._texts)

    def _read(self, tree: Tree, progress: Progress) -> Iterator[tuple[str, bytes]]:
        for done, (path, content) in enumerate(tree.texts()):
            if done % 256 == 0:
                progress("Reading the tree", done, 0)
            self.by_name[posixpath.basename(path)].append(path)
            self._texts.add(path)
            if self.seeks_scripts and built_code(path, content):
                self.minified.append(path)
            yield path, content

    def under(self, folder: str) -> list[str]:
        """The text files in a folder, at any depth."""
        paths = self._in_order
        return paths[bisect_left(paths, f"{folder}/") : bisect_left(paths, f"{folder}0")] if folder else paths

    def has(self, path: str | None) -> bool:
        return path in self._texts

    def matches(self, wanted: FileFingerprint) -> list[Match]:
        """The files that share more than idioms with an upstream file, and the one that shares the most."""
        positions, shared = np.unique(self._statements.holders(wanted.statements), return_counts=True)
        likeness = shared / np.minimum(wanted.size, self._sizes[positions])
        stands_out = (likeness >= TRACE) | (shared >= min(MANY, shared.max(initial=0)))
        kept = (likeness >= PART) | ((shared >= FEW) & stands_out)
        found = zip(positions[kept].tolist(), shared[kept].tolist(), self._sizes[positions[kept]].tolist(), strict=True)
        return [Match.of(self._paths[position], count, wanted.size, size) for position, count, size in found]

    def restricted_to(self, files: Sequence[FileFingerprint]) -> "TreeIndex":
        """With `holders` as it would be had nothing else been sought."""
        index = copy(self)
        index._restriction = set(unpack(b"".join(file.statements for file in files)))
        return index

    def holders(self, statements: Iterable[bytes]) -> list[str]:
        """The files that hold some of these statements of a wanted file, those with the most and rarest first."""
        texts = sorted(statements)  # the order of a sum decides its rounding
        scores: defaultdict[str, float] = defaultdict(float)
        for statement in (found for cut in SEEDS for found in hashes(texts, cut) if found in self._restriction):
            positions = self._statements.holders(pack([statement]))[:_MOST_HOLDERS].tolist()
            for position in positions:
                scores[self._paths[position]] += len(positions) ** -0.5
        return sorted((path for path in scores if scores[path] > 1), key=lambda path: (-scores[path], path))
