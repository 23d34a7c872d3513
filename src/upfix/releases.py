"""An upstream's releases: their tags, the commits that they hold, and the version of each file in each."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from struct import Struct
from typing import NamedTuple

CHANGE = Struct("<I8s")
"""A release's position, and the start of the id of the blob that a file has from there on."""
NO_BLOB = bytes(8)


class Tag(NamedTuple):
    name: str
    commit: str
    time: int


class Package(NamedTuple):
    """The ecosystem has OSV's spelling."""

    ecosystem: str
    name: str


class PackageQuery(NamedTuple):
    """A question to a feed. A repository is a package of the ecosystem `GIT`. With no version, it is about all."""

    ecosystem: str
    name: str
    version: str = ""


@dataclass(frozen=True)
class Releases:
    tags: tuple[Tag, ...] = ()
    """Lowest version first. A set of releases is a number, with a bit for each position here."""
    packages: tuple[Package, ...] = ()
    """What upstream's manifests say that it publishes."""
    holders: dict[str, bytes | None] = field(default_factory=dict)
    """For each commit that was asked about, the releases that hold it; None where upstream has no such commit."""
    untagged: tuple[str, ...] = ()
    """Versions that have no tag, but that upstream's changelog or commits announce."""
    files: dict[bytes, bytes] = field(default_factory=dict)
    """For each path, a `CHANGE` for each release in which it differs from the one before."""
    refs: str = ""
    """The state of the clone that this was read from."""

    @cached_property
    def by_name(self) -> dict[str, Tag]:
        return {tag.name: tag for tag in self.tags}

    @cached_property
    def paths_by_name(self) -> dict[bytes, list[bytes]]:
        paths = defaultdict(list)
        for path in self.files:
            paths[posixpath.basename(path)].append(path)
        return dict(paths)

    def names(self, releases: int) -> list[str]:
        return [tag.name for position, tag in enumerate(self.tags) if releases >> position & 1]

    def bits(self, names: Collection[str]) -> int:
        return sum(1 << position for position, tag in enumerate(self.tags) if tag.name in names)

    def holding(self, commit: str) -> list[str] | None:
        bits = self.holders.get(commit)
        return None if bits is None else self.names(int.from_bytes(bits))

    def with_file(self, paths: Iterable[bytes], blobs: Iterable[str] | None = None) -> int:
        """The releases that have one of these blobs or, given none, any file, at one of these paths."""
        wanted = None if blobs is None else {bytes.fromhex(blob)[: len(NO_BLOB)] for blob in blobs}
        found = 0
        for path in paths:
            changes = [*CHANGE.iter_unpack(self.files.get(path, b"")), (len(self.tags), NO_BLOB)]
            for (start, blob), (end, _) in pairwise(changes):
                if blob != NO_BLOB and (wanted is None or blob in wanted):
                    found |= (1 << end) - (1 << start)
        return found
