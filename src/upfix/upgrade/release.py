"""The files of one upstream release."""

from collections.abc import Iterable
from functools import cached_property

from upfix.git.history import files_at
from upfix.git.repository import Repository
from upfix.git.trees import Entry
from upfix.releases import Tag


class Release:
    def __init__(self, clone: Repository, tag: Tag) -> None:
        self.name, self.commit = tag.name, tag.commit
        self._clone = clone

    @cached_property
    def files(self) -> dict[str, Entry]:
        return files_at(self._clone, self.commit)

    def read(self, path: str) -> bytes:
        return self._clone.read_blob(self.files[path].blob, path)

    def prefetch(self, paths: Iterable[str]) -> None:
        """Call before reading many files, so that a clone which lacks them gets them at once."""
        self._clone.prefetch(self.files[path].blob for path in paths if path in self.files)
