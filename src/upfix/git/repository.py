"""A local clone, which upfix only reads: objects through pygit2, walks through the git program."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

import pygit2
from pygit2.enums import RepositoryOpenFlag

from upfix.errors import GitError

# Reading must neither reach a network nor depend on the caller's repository or language.
_READ_ONLY = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_PLAIN_OUTPUT = ("-c", "log.showSignature=false", "-c", "log.follow=false", "-c", "color.ui=never")
PUBLISHED = ("--branches", "--tags", "--remotes")
"""The revisions that upstream itself published. Pull refs may hold anybody's commits."""


class Repository:
    def __init__(self, path: Path) -> None:
        try:
            self.objects = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            raise GitError(f"{path} is not a git repository") from error
        self.path = path

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """The output of a git command that reads this clone."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        command = ["git", "--git-dir", self.objects.path, *_PLAIN_OUTPUT, *args]
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment | _READ_ONLY)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise GitError(f"git {args[0]} failed in {self.path}: {cause}")
        return done.stdout

    def commit(self, revision: str) -> pygit2.Commit:
        try:
            return self.objects.revparse_single(revision).peel(pygit2.Commit)
        except (KeyError, ValueError, pygit2.GitError) as error:
            raise GitError(f"{self.path} has no commit {revision}") from error

    def prefetch(self, blob_ids: Iterable[str]) -> None:
        """Call before reading many blobs, so that a clone of upfix's own that lacks them gets them in one batch."""

    def blob(self, blob_id: str) -> bytes | None:
        """A file's content, or None where the clone lacks it."""
        found = self.objects.get(blob_id)
        return found.data if isinstance(found, pygit2.Blob) else None
