"""A local clone, which upfix only reads: objects through pygit2, walks through the git program."""

import hashlib
import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pygit2
from pygit2.enums import ObjectType, Option, RepositoryOpenFlag

from upfix.errors import GitError

# Reading must neither reach a network nor depend on the caller's repository or language.
_READ_ONLY = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_BUFFERED = {"GIT_FLUSH": "0"}  # otherwise git writes to a pipe once for each commit
_PLAIN_OUTPUT = ("-c", "log.showSignature=false", "-c", "log.follow=false", "-c", "color.ui=never")
PUBLISHED = ("--branches", "--tags", "--remotes")
"""The revisions that upstream itself published. Pull refs may hold anybody's commits."""
LARGEST_BLOB = 32 << 20
_KEPT_BYTES = 96 << 20

# Like git itself, trust an object's id when reading: hashing it again takes longer than unpacking it.
pygit2.option(Option.ENABLE_STRICT_HASH_VERIFICATION, False)


class Repository:
    def __init__(self, path: Path) -> None:
        try:
            self.objects = pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            cause = "is not a git repository" if "not found" in str(error) else f"cannot be opened: {error}"
            raise GitError(f"{path} {cause}") from error
        self.path = path
        self._recent: dict[str, bytes] = {}
        self._recent_bytes = 0

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """The output of a git command that reads this clone."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        command = ["git", "--git-dir", self.objects.path, *_PLAIN_OUTPUT, *args]
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment | _READ_ONLY | _BUFFERED)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise GitError(f"git {args[0]} failed in {self.path}: {cause}")
        return done.stdout

    @cached_property
    def state(self) -> str:
        """A digest of the refs, which changes whenever the clone gains or loses history."""
        refs = self.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
        return hashlib.sha256(refs + bytes([self.objects.is_shallow])).hexdigest()

    @property
    def origin(self) -> str:
        config = self.objects.config
        return str(config["remote.origin.url"]) if "remote.origin.url" in config else ""

    @property
    def is_partial(self) -> bool:
        return "remote.origin.promisor" in self.objects.config

    def find(self, revision: str) -> str | None:
        """The full id of a commit, or None where the clone lacks it."""
        try:
            return str(self.commit(revision).id)
        except GitError:
            return None

    def obtain(self, revision: str) -> str | None:
        """As `find`, but a clone of upfix's own fetches a full id or a pull ref that it lacks."""
        return self.find(revision)

    def commit(self, revision: str) -> pygit2.Commit:
        try:
            return self.objects.revparse_single(revision).peel(pygit2.Commit)
        except (KeyError, ValueError, pygit2.GitError) as error:
            raise GitError(f"{self.path} has no commit {revision}") from error

    def prefetch(self, blob_ids: Iterable[str]) -> None:
        """Call before reading many blobs, so that a clone of upfix's own that lacks them gets them in one batch."""

    def blob(self, blob_id: str) -> bytes | None:
        """A file's content, or None where the clone lacks it."""
        content = self._recent.get(blob_id)
        if content is None:
            if not self.has_blob(blob_id):
                return None
            with self._reading():
                content = self.objects.odb.read(blob_id)[1]
        self.remember(blob_id, content)
        return content

    def has_blob(self, blob_id: str) -> bool:
        """One that is larger than `LARGEST_BLOB` counts as lacking."""
        try:
            with self._reading():
                kind, size = self.objects.odb.read_header(blob_id)
        except KeyError:
            return False
        return kind == ObjectType.BLOB and size <= LARGEST_BLOB

    def remember(self, blob_id: str, content: bytes) -> None:
        """Keep a content among the recently read."""
        self._recent_bytes += len(content) - len(self._recent.pop(blob_id, b""))
        self._recent[blob_id] = content
        while self._recent_bytes > _KEPT_BYTES:
            self._recent_bytes -= len(self._recent.pop(next(iter(self._recent))))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KeyError:  # also a GitError
            raise
        except pygit2.GitError as error:
            raise GitError(f"{self.path} is damaged: {error}") from error
