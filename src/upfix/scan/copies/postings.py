"""An inverted index: which files hold which 32-bit hashes.

A store, like a large tree, has tens of millions of them. So a posting is one 64-bit number in a sorted array, with the
hash in its high half and the number of its file, the owner, in its low half.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_LOW_HALF = np.uint64(0xFFFFFFFF)


class Postings:
    def __init__(self, keys: NDArray[np.uint64]) -> None:
        """`keys` must be sorted."""
        self.keys = keys

    @classmethod
    def of(cls, packed: Sequence[bytes]) -> "Postings":
        """From the packed hashes of each owner."""
        keys = _shifted(b"".join(packed))
        owners = np.arange(len(packed), dtype=np.uint32)
        keys |= np.repeat(owners, np.array([len(hashes) // 4 for hashes in packed], np.int64))
        keys.sort()
        return cls(keys)

    @classmethod
    def union(cls, parts: Iterable["Postings"]) -> "Postings":
        keys = np.concatenate([np.empty(0, np.uint64), *(part.keys for part in parts)])
        keys.sort()
        return cls(keys)

    @property
    def owners(self) -> Numbers:
        return (self.keys & _LOW_HALF).view(np.int64)

    def renumbered(self, first_owner: int) -> "Postings":
        return Postings(self.keys + np.uint64(first_owner))

    def where(self, flags: Flags) -> "Postings":
        return Postings(self.keys[flags])

    def among(self, *others: "Postings") -> "Postings":
        """Those whose hash one of `others` has too."""
        flags, hashes = np.zeros(len(self.keys), np.bool_), self.keys & ~_LOW_HALF
        for keys in (other.keys for other in others if len(other.keys)):
            flags |= keys.take(keys.searchsorted(hashes), mode="clip") & ~_LOW_HALF == hashes
        return self.where(flags)

    def has_more_owners_than(self, count: int) -> Flags:
        """For each posting: do more than `count` owners hold its hash?"""
        repeated = self.keys[count:][self.keys[count:] ^ self.keys[:-count] <= _LOW_HALF]
        flags = np.zeros(len(self.keys), np.bool_)
        flags[self._places(np.unique(repeated & ~_LOW_HALF))[0]] = True
        return flags

    def salted(self, salts: Numbers) -> "Postings":
        """With each owner's 32-bit salt mixed into its hashes, so that only owners with one salt share any."""
        return Postings(np.sort(self.keys ^ salts[self.owners].view(np.uint64) << 32))

    def holders(self, packed: bytes) -> Numbers:
        """The owners of each of some hashes, in turn."""
        return (self.keys[self._places(_shifted(packed))[0]] & _LOW_HALF).view(np.int64)

    def count(self, owner: int, packed: bytes) -> int:
        """How many of some hashes one owner holds."""
        keys = _shifted(packed) | np.uint64(owner)
        return int((self.keys.searchsorted(keys, "right") - self.keys.searchsorted(keys)).sum())

    def shared(self, other: "Postings") -> tuple[Numbers, Numbers, Numbers]:
        """For each pair of owners that share hashes: the one here, the one in `other`, and how many they share."""
        places, counts = self._places(other.keys & ~_LOW_HALF)
        pairs = self.keys[places] << 32 | np.repeat(other.keys & _LOW_HALF, counts)
        pairs, shared = np.unique(pairs, return_counts=True)
        return (pairs >> 32).view(np.int64), (pairs & _LOW_HALF).view(np.int64), shared

    def _places(self, shifted: NDArray[np.uint64]) -> tuple[Numbers, Numbers]:
        """Where the postings of some hashes are, and how many each has."""
        starts = self.keys.searchsorted(shifted)
        counts = self.keys.searchsorted(shifted | _LOW_HALF, "right") - starts
        earlier = counts.cumsum() - counts
        return np.repeat(starts - earlier, counts) + np.arange(counts.sum()), counts


def _shifted(packed: bytes) -> NDArray[np.uint64]:
    keys = np.frombuffer(packed, "<u4").astype(np.uint64)
    keys <<= 32
    return keys
