"""How much a file of the tree must share with an upstream file to be a copy of it."""

import posixpath
from typing import NamedTuple

# How many distinctive statements two files share.
FEW = 3  # fewer are shared by chance
SEVERAL = 5  # enough to go by where the names differ
MANY = 20  # no chance, even in a large file
# What share of a file those are.
TRACE = 0.1  # what is left after years of upstream's work
PART = 0.25
HALF = 0.5
MOST = 0.6
NEARLY_ALL = 0.9

_LONG_TAIL = 3
"""A file's name and two folders are not the same by chance."""


class Match(NamedTuple):
    """A file of the tree that shares statements with an upstream file, and their share of each."""

    path: str
    shared: int
    of_upstream: float
    of_own: float

    @classmethod
    def of(cls, path: str, shared: int, upstream_size: int, own_size: int) -> "Match":
        return cls(path, shared, min(shared / upstream_size, 1), min(shared / own_size, 1))

    def is_copy(self, tail: int, *, named: bool) -> bool:
        """The more parts of its path (`tail`) a file shares with upstream's, the less of its content needs to.

        `FixIndex.upstreams_copied` must pass over no pair that this accepts, and a test holds it to that.
        """
        likeness = max(self.of_upstream, self.of_own)
        if tail and named and (tail >= _LONG_TAIL or self.of_upstream >= PART):
            return True
        if tail and self.shared >= FEW:
            return likeness >= (TRACE if self.shared >= MANY or tail > 1 else PART)
        if self.shared >= SEVERAL:
            return self.of_upstream >= HALF or self.of_own >= MOST
        if named and self.shared > 1:
            return self.of_upstream >= HALF
        return bool(tail) and min(self.of_upstream, self.of_own) >= MOST


def shared_tail(one: str, other: str) -> int:
    """How many last parts two paths share."""
    if not one.endswith(other.rpartition("/")[2]):  # the quick way, for most pairs
        return 0
    return len(posixpath.commonprefix([one.split("/")[::-1], other.split("/")[::-1]]))
