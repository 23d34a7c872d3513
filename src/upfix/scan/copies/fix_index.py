"""The files that fixes change, as an inverted index that says which upstreams a tree has code of.

Thousands of files hold `return NULL`, and following each to all of them would take the square of the time. So common
statements are left out of the search for pairs, and counted only for the pairs that they could turn into a match.
What is common depends on what else is indexed, and so it changes the time that a search takes, never its result.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np

from upfix.code.languages import language_of
from upfix.model import Fix
from upfix.scan.copies.fingerprints import FileFingerprint, TreeFile, pack
from upfix.scan.copies.match import FEW, HALF, MOST, SEVERAL, TRACE, Match, shared_tail
from upfix.scan.copies.postings import Flags, Numbers, Postings
from upfix.scan.copies.shapes import Outline, block_keys, is_near, sizes_near

COMMON_OWNERS = 24
"""A statement that more files hold is common."""


class Wanted(NamedTuple):
    """A file that some fix changes."""

    upstream: str
    path: str


@dataclass(frozen=True, slots=True)
class WantedFile:
    """The versions of one that are sought, and their `FileFingerprint` without its hashes."""

    path: str
    blobs: tuple[str, ...]
    size: int
    cuts: tuple[str, ...]
    phrase_count: int
    outline: Outline | None


@dataclass(frozen=True, slots=True)
class Summary:
    """What is known of an upstream without reading its fixes."""

    files: tuple[WantedFile, ...]
    has_unstated_fix: bool
    """One of its fixes has no stated patch, so that the flaw may be in any file."""


class Tables(NamedTuple):
    """An owner is a file's position in `FixIndex.files`."""

    rare: Postings
    common: Postings
    phrases: Postings
    blocks: Postings


class FixIndex:
    def __init__(
        self, upstreams: Mapping[str, Summary], tables: Tables, fixes_of: Callable[[Collection[str]], list[Fix]]
    ) -> None:
        self.upstreams = upstreams
        self.tables = tables
        self.fixes_of = fixes_of
        """Reads the fixes of some upstreams."""
        self.wanted = {Wanted(name, file.path): file for name, summary in upstreams.items() for file in summary.files}
        self.files = list(self.wanted)
        self._sizes = _numbers(file.size for file in self.wanted.values())
        self._names = _name_hashes(self.files)
        self._common_counts = np.bincount(tables.common.owners, minlength=len(self.files))

    def known(self, own: Postings) -> Postings:
        """Those of a tree's statements that a wanted file has."""
        return own.among(self.tables.rare, self.tables.common)

    def upstreams_copied(self, files: Sequence[TreeFile], own: Postings, found: Collection[str]) -> set[str]:
        """Those, besides `found`, of whose files one of `files` is a copy. `own` has their postings."""
        copied = set[str]()
        for number, position in self._possible_copies(files, own):
            wanted, file = self.files[number], files[position]
            if wanted.upstream not in found and wanted.upstream not in copied:
                shared = self.tables.rare.count(number, file.hashes) + self.tables.common.count(number, file.hashes)
                match = Match.of(file.path, shared, self.wanted[wanted].size, file.size)
                if match.is_copy(shared_tail(file.path, wanted.path), named=False):
                    copied.add(wanted.upstream)
        return copied

    def matches_of(self, file: TreeFile) -> Iterator[tuple[Wanted, Match]]:
        """All that share a statement with one file, which is too slow for each file of a tree."""
        holders = np.concatenate([table.holders(file.hashes) for table in (self.tables.rare, self.tables.common)])
        for wanted, shared in self._counted(holders):
            yield wanted, Match.of(file.path, shared, self.wanted[wanted].size, file.size)

    def with_phrases(self, phrases: Iterable[int]) -> Iterator[tuple[Wanted, int]]:
        """The scripts that have some of these phrases, and how many."""
        return self._counted(self.tables.phrases.holders(pack(phrases)))

    def with_outlines(self, outlines: Mapping[str, Outline]) -> Iterator[tuple[Wanted, str]]:
        """The pairs of a wanted file and a path whose outlines agree: in size, and in a third of upstream's blocks."""
        paths, own = list(outlines), list(outlines.values())
        keys = [
            pack(block_keys(outline, language_of(path), [outline.statements])) for path, outline in outlines.items()
        ]
        numbers, positions, shared = self.tables.blocks.shared(Postings.of(keys))
        statements, punctuation, blocks = self._outlines[numbers].T
        agree = 3 * shared >= blocks
        agree &= is_near(_numbers(outline.statements for outline in own)[positions], statements)
        agree &= is_near(_numbers(outline.punctuation for outline in own)[positions], punctuation)
        for number, position in zip(numbers[agree].tolist(), positions[agree].tolist(), strict=True):
            yield self.files[number], paths[position]

    def _possible_copies(self, files: Sequence[TreeFile], own: Postings) -> Iterator[tuple[int, int]]:
        """Pairs of a wanted file's number and a position in `files`."""
        sizes, names = _numbers(file.size for file in files), _name_hashes(files)
        common = own.among(self.tables.common)
        common_counts = np.bincount(common.owners, minlength=len(files))

        def passing(numbers: Numbers, positions: Numbers, most_shared: Numbers) -> Iterator[tuple[int, int]]:
            same_name = self._names[numbers] == names[positions]
            passes = _may_be_copy(most_shared, self._sizes[numbers], sizes[positions], same_name)
            return zip(numbers[passes].tolist(), positions[passes].tolist(), strict=True)

        numbers, positions, shared = self.tables.rare.shared(own)
        yield from passing(
            numbers, positions, shared + np.minimum(self._common_counts[numbers], common_counts[positions])
        )
        # Common statements alone make a copy only of a namesake, or of a file that is mostly made of them.
        yield from passing(*self._common_by_name.shared(common.salted(names)))
        for position in np.flatnonzero(common_counts >= np.maximum(SEVERAL, MOST * sizes)):
            yield from passing(*self.tables.common.shared(common.where(common.owners == position)))

    @cached_property
    def _common_by_name(self) -> Postings:
        return self.tables.common.salted(self._names)

    @cached_property
    def _outlines(self) -> Numbers:
        outlines = (file.outline or Outline(0, 0, ()) for file in self.wanted.values())
        return np.array([(*outline[:2], len(outline.blocks)) for outline in outlines], np.int64).reshape(-1, 3)

    def _counted(self, numbers: Numbers) -> Iterator[tuple[Wanted, int]]:
        distinct, counts = np.unique(numbers, return_counts=True)
        return zip(map(self.files.__getitem__, distinct.tolist()), counts.tolist(), strict=True)


def tables_of(upstreams: Mapping[str, Summary], fingerprint: Callable[[WantedFile], FileFingerprint]) -> Tables:
    files = [file for summary in upstreams.values() for file in summary.files]
    fingerprints = list(map(fingerprint, files))
    statements = Postings.of([known.statements for known in fingerprints])
    is_common = statements.has_more_owners_than(COMMON_OWNERS)
    # A file that is mostly common statements, as one that many upstreams vendor, must be found by them.
    owners = statements.where(is_common).owners
    enough = np.maximum(SEVERAL, HALF * _numbers(file.size for file in files))
    is_common[is_common] = (np.bincount(owners, minlength=len(files)) < enough)[owners]
    phrases = Postings.of([known.phrases for known in fingerprints])
    blocks = Postings.of(list(map(_packed_blocks, files)))
    return Tables(statements.where(~is_common), statements.where(is_common), phrases, blocks)


def _packed_blocks(file: WantedFile) -> bytes:
    if file.outline is None:
        return b""
    return pack(block_keys(file.outline, language_of(file.path), sizes_near(file.outline.statements)))


def _may_be_copy(shared: Numbers, sizes: Numbers, own_sizes: Numbers, same_name: Flags) -> Flags:
    """The least that `Match.is_copy` asks for, of many pairs at once."""
    likeness, least_likeness = shared / np.minimum(sizes, own_sizes), shared / np.maximum(sizes, own_sizes)
    as_namesake = ((shared >= FEW) & (likeness >= TRACE)) | (least_likeness >= MOST)
    return np.where(same_name, as_namesake, (shared >= SEVERAL) & (likeness >= HALF))


def _name_hashes(files: Iterable[Wanted | TreeFile]) -> Numbers:
    return _numbers(crc32(os.fsencode(file.path.rpartition("/")[2])) for file in files)


def _numbers(values: Iterable[int]) -> Numbers:
    return np.fromiter(values, np.int64)
