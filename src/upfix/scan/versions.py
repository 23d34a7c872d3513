"""Which upstream version a file of the tree is nearest to."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from zlib import crc32

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.history import FileHistory
from upfix.model import FileChange

_CLEAR_LEAD = 1.1
"""How much nearer a file must be to upstream after a fix than before it, for history to speak."""


class Era(Enum):
    """Where the upstream version that a file is nearest to stands to a fix."""

    BEFORE = auto()
    AFTER = auto()
    UNKNOWN = auto()


@lru_cache(maxsize=16)
def statement_hashes(content: bytes, path: str) -> set[int]:
    """A file's fingerprint in the form that histories use."""
    return set(map(crc32, fingerprint(content, language_of(path))))


class Versions:
    def __init__(self, histories: Mapping[str, FileHistory]) -> None:
        self.histories = histories
        self.distances = lru_cache(maxsize=256)(self._distances)
        self.nearest = lru_cache(maxsize=256)(self._nearest)

    def _distances(self, upstream_path: str, content: bytes) -> list[int]:
        """From a file of the tree to each version of an upstream file."""
        return self.histories[upstream_path].distances(statement_hashes(content, upstream_path))

    def _nearest(self, change: FileChange, content: bytes) -> tuple[Era, str | None]:
        """The blob, from before or after a change, that a file is nearest to."""
        if (history := self.histories.get(change.path)) is None:
            return Era.UNKNOWN, None
        distances = self.distances(change.path, content)
        # A change that reverts another brings back an old version, which then counts as after it.
        earlier = history.ancestors(change.old_blob) - {history.positions.get(change.new_blob or "")}
        sides = earlier, history.descendants(change.new_blob) - earlier
        before, after = (min(side, key=lambda p: (distances[p], -p), default=None) for side in sides)
        if after is None or (before is not None and distances[before] <= distances[after]):
            return (Era.UNKNOWN, None) if before is None else (Era.BEFORE, history.versions[before].blob)
        if before is not None and distances[before] < _CLEAR_LEAD * distances[after]:
            return Era.UNKNOWN, None
        return Era.AFTER, history.versions[after].blob

    def after_revert(self, change: FileChange, content: bytes) -> str | None:
        """The blob that a file is nearest to, if upstream had it after it reverted this file's part of a change."""
        history = self.histories.get(change.path)
        if history is None or not (reverted := history.after_reverts(change.new_blob)):
            return None
        distances = self.distances(change.path, content)
        nearest = min(reverted, key=distances.__getitem__)
        return history.versions[nearest].blob if distances[nearest] == min(distances) else None
