"""The statements that an upstream file is recognised by, and which of them the files of a tree have.

A store may know millions of them. They are kept as packed hashes, and only those that a tree has are ever indexed.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar
from zlib import crc32

from upfix.code.fingerprint import TELLING_LENGTH, fingerprint, telling, version_fingerprinter
from upfix.code.languages import Language, language_of
from upfix.history import pack_statements

MARKS_FORMAT = 1
"""Raise this when marks, or the fingerprints that they come from, are made otherwise: the store keeps them."""
_LEAST_BATCH = 100_000

Owner = TypeVar("Owner")


@dataclass(frozen=True, slots=True)
class Marks:
    hashes: bytes
    """The telling statements of some versions of the file."""
    size: int
    """The most that one version has."""


class OwnFile(NamedTuple):
    """A file of the tree."""

    path: str
    hashes: list[int]
    """Of all its statements."""
    size: int
    """How many of them are long enough to be telling."""


def marks_of(contents: Iterable[bytes], language: Language) -> Marks:
    versions = list(map(version_fingerprinter(language), contents))
    statements = telling(set().union(*versions))
    return Marks(pack_statements(statements), max([1, *(len(statements & version) for version in versions)]))


def own_file(path: str, content: bytes) -> OwnFile:
    statements = fingerprint(content, language_of(path))
    size = len([statement for statement in statements if len(statement) >= TELLING_LENGTH])
    return OwnFile(path, list(map(crc32, statements)), max(size, 1))


def shared_marks(
    files: Iterable[OwnFile], marks: Mapping[Owner, Marks]
) -> Iterator[tuple[OwnFile, dict[int, list[Owner]]]]:
    """Each file, with the owners of each of its statements that is a mark."""
    # Each batch costs a pass over all marks, so it grows with them.
    for batch in _batches(files, max(_LEAST_BATCH, sum(own.size for own in marks.values()) // 4)):
        present = set[int]().union(*(file.hashes for file in batch))
        owners: defaultdict[int, list[Owner]] = defaultdict(list)
        for owner, own in marks.items():
            for statement in present.intersection(array("I", own.hashes)):
                owners[statement].append(owner)
        for file in batch:
            yield file, {statement: owners[statement] for statement in owners.keys() & file.hashes}


def _batches(files: Iterable[OwnFile], statements: int) -> Iterator[list[OwnFile]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        if (size := size + len(file.hashes)) >= statements:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
