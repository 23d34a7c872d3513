"""A local clone, which upfix only reads: objects through pygit2, walks through the git program."""

import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import pygit2
from pygit2.enums import ObjectType, Option, RepositoryOpenFlag

from upfix.errors import GitError, MissingContentError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Reading must neither reach a network nor depend on the caller's repository or language.
_READ_ONLY = {
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
_BUFFERED = {"GIT_FLUSH": "0"}  # otherwise git writes to a pipe once for each commit
_PLAIN_OUTPUT = ("-c", "log.showSignature=false", "-c", "log.follow=false", "-c", "color.ui=never")
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""Git's id for a tree with no entries."""
# In a bare clone, git reads .mailmap and .gitattributes from HEAD unasked, and fails where it lacks their blobs.
_NO_IMPLICIT_BLOBS = ("-c", "log.mailmap=false", "-c", f"attr.tree={EMPTY_TREE}")
# Likewise .gitmodules, for a commit that moves a submodule, unless this option says what to do with submodules.
_NO_GITMODULES = "--ignore-submodules=none"
PULL_REFS = ("refs/pull/{}/head", "refs/merge-requests/{}/head", "refs/pull-requests/{}/from")
_PULL_HEAD = re.compile(r"(?m)^(\w+)\s(?:%s)$" % "|".join(ref.format(r"(\d+)") for ref in PULL_REFS))  # noqa: UP031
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
            raise _cannot_open(path, error) from error
        self.path = path
        self._recent: dict[str, bytes] = {}
        self._recent_bytes = 0

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """The output of a git command that reads this clone."""
        if args[0] in ("log", "diff-tree"):
            args = (args[0], _NO_GITMODULES, *args[1:])
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        folder = self.objects.path  # also as the work tree, so that neither its files nor the caller's folder matter
        command = ["git", "--git-dir", folder, "--work-tree", folder, *_PLAIN_OUTPUT, *_NO_IMPLICIT_BLOBS, *args]
        environment |= _READ_ONLY | _BUFFERED
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment, cwd=folder)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise GitError(f"git {args[0]} failed", self.path, git_says=cause)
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

    @cached_property
    def shallow_ends(self) -> frozenset[str]:
        """The commits whose parents a shallow clone lacks."""
        if not self.objects.is_shallow:
            return frozenset()
        file = os.fsdecode(self.run("rev-parse", "--git-path", "shallow")).removesuffix("\n")
        return frozenset(Path(self.objects.path, file).read_text().split())

    @property
    def default_branch(self) -> str:
        """As a revision. A working clone may have anything checked out, so its remote's HEAD comes first."""
        return self.find("refs/remotes/origin/HEAD") or "HEAD"

    @cached_property
    def pull_heads(self) -> dict[str, str]:
        """The last commit of each pull request, by number, as far as is known. The clone may lack it."""
        folders = (ref.partition("{}")[0] for ref in PULL_REFS)
        return parse_pull_heads(self.run("for-each-ref", "--format=%(objectname) %(refname)", *folders))

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """The result for each item. A clone of upfix's own fetches for all of them together.

        For that it may stop `work` at a `prefetch` or `obtain` and start it again, so `work` must be safe to repeat.
        """
        return [work(item) for item in items]

    def find(self, revision: str) -> str | None:
        """The full id of a commit, or None where the clone lacks it."""
        try:
            return str(self.commit(revision).id)
        except GitError:
            return None

    def obtain(self, revision: str) -> str | None:
        """As `find`, but a clone of upfix's own fetches a full id that it lacks. It raises if the remote is down."""
        return self.find(revision)

    def commit(self, revision: str) -> pygit2.Commit:
        try:
            return self.objects.revparse_single(revision).peel(pygit2.Commit)
        except (KeyError, ValueError, pygit2.GitError) as error:
            raise GitError(f"there is no commit {revision}", self.path) from error

    def prefetch(self, blob_ids: Iterable[str]) -> None:
        """Call before reading many blobs, so that a clone of upfix's own that lacks them gets them in one batch.

        It does not fail: what cannot be had is still lacking afterwards.
        """

    def read_blob(self, blob_id: str, path: str) -> bytes:
        """A file's content, fetched if need be. `path` names it in the error."""
        if (content := self.blob(blob_id)) is None:
            self.prefetch([blob_id])
            if (content := self.blob(blob_id)) is None:
                raise self.missing_content(blob_id, path)
        return content

    def missing_content(self, blob_id: str, path: str) -> MissingContentError:
        return MissingContentError(f"cannot read {printable(path)} ({self.why_lacking(blob_id)})", self.path)

    def why_lacking(self, blob_id: str) -> str:
        return f"it is over {LARGEST_BLOB >> 20} MiB" if blob_id in self.objects else "is it a partial clone?"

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

    def forget(self) -> None:
        """Free the recently read contents."""
        self._recent, self._recent_bytes = {}, 0

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KeyError:  # also a GitError
            raise
        except pygit2.GitError as error:
            raise GitError("the clone is damaged", self.path, git_says=str(error)) from error


def parse_pull_heads(listing: bytes) -> dict[str, str]:
    """From lines of a commit and a ref."""
    rows = _PULL_HEAD.findall(listing.decode(errors="replace"))
    return {"".join(numbers): commit for commit, *numbers in rows}


def printable(path: str) -> str:
    """A file's name for a message. Git allows names that are not Unicode."""
    return os.fsencode(path).decode(errors="replace")


def _cannot_open(path: Path, error: pygit2.GitError) -> GitError:
    if "refstorage" in str(error).lower():
        return GitError("upfix cannot read a reftable: run git refs migrate --ref-format=files there", path)
    if "not found" in str(error):
        return GitError("it is not a git repository", path)
    return GitError("it cannot be opened", path, git_says=str(error))
