"""Every version that an upstream file has had, and which was made from which."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha1
from zlib import crc32

_HASH_BYTES = 4


@dataclass(frozen=True, slots=True)
class Version:
    blob: str
    commit: str
    """The first commit with this content."""
    subject: str
    parents: tuple[int, ...]
    """The versions that it was made from, by position. A revert makes an old version the child of a newer one."""
    base: int
    """An earlier version, or -1. `gained` and `lost` are the difference between its fingerprint and this one's."""
    gained: bytes
    lost: bytes

    def gains(self, hashes: set[int]) -> int:
        """How many of some statements, by their CRC-32, it has and its base lacks."""
        return len(hashes.intersection(array("I", self.gained)))

    def loses(self, hashes: set[int]) -> int:
        return len(hashes.intersection(array("I", self.lost)))


@dataclass(frozen=True)
class FileHistory:
    paths: tuple[bytes, ...]
    """Every name that the file has had."""
    versions: tuple[Version, ...]
    """Oldest first."""
    releases: dict[str, int]
    """The version in each release that has the file."""
    split_from: tuple[bytes, ...] = ()
    """The files that much of its first version was moved out of."""

    @cached_property
    def positions(self) -> dict[str, int]:
        return {version.blob: position for position, version in enumerate(self.versions)}

    def distances(self, hashes: set[int]) -> list[int]:
        """For each version, the statements that only it or only a file has, given by their CRC-32."""
        distances: list[int] = []
        for version in self.versions:
            growth = (len(version.gained) - len(version.lost)) // _HASH_BYTES
            change = growth - 2 * (version.gains(hashes) - version.loses(hashes))
            distances.append((distances[version.base] if version.base >= 0 else len(hashes)) + change)
        return distances

    def once_had(self, blob: str | None, statements: Iterable[bytes]) -> bool:
        """Was each of these statements in this version, or in one that it was made from?"""
        gained = (array("I", self.versions[position].gained) for position in self.ancestors(blob))
        return not set(map(crc32, statements)).difference(*gained)

    def line_to(self, blob: str | None) -> list[Version]:
        """One unbroken line of versions, from the first to this one."""
        line, position = [], self.positions.get(blob or "", -1)
        while position >= 0:
            line.append(self.versions[position])
            position = line[-1].base
        return line[::-1]

    def ancestors(self, blob: str | None) -> set[int]:
        """This version and all that it was made from, going back in time only."""
        pending = [self.positions[blob]] if blob in self.positions else []
        found = set(pending)
        for position in pending:
            for parent in self.versions[position].parents:
                if parent < position and parent not in found:
                    found.add(parent)
                    pending.append(parent)
        return found

    def descendants(self, blob: str | None) -> set[int]:
        """This version and all that were made from it, up to any that restores an older one."""
        found = {self.positions[blob]} if blob in self.positions else set()
        for position in range(min(found, default=len(self.versions)), len(self.versions)):
            if not found.isdisjoint(self.versions[position].parents):
                found.add(position)
        return found

    def after_reverts(self, blob: str | None) -> set[int]:
        """The versions that a revert brought back some time after this one, and all that were made from those."""
        direct = self.descendants(blob)
        restored = (
            at for at, version in enumerate(self.versions) if at not in direct and direct.intersection(version.parents)
        )
        return set().union(*(self.descendants(self.versions[at].blob) for at in restored)) - direct


@lru_cache(maxsize=16)
def blob_id(content: bytes) -> str:
    """Git's name for a file's content."""
    return sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def pack_statements(statements: Iterable[bytes]) -> bytes:
    """The form of `Version.gained` and `Version.lost`."""
    return array("I", map(crc32, statements)).tobytes()
