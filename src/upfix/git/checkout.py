"""The user's own repository, in which `fix --commit` makes commits. No hook is run."""

import os
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from upfix.errors import GitError, InputError
from upfix.results import FileEdit
from upfix.scratch import scratch_folder

_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "--literal-pathspecs")
# Set for hooks, and meant for the repository that the hook belongs to.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


@dataclass(frozen=True, slots=True)
class NewCommit:
    message: str
    author: str
    """`Name <address>`, or empty for the user."""
    authored: str
    edits: tuple[FileEdit, ...]


@dataclass(frozen=True, slots=True)
class Advance:
    """Commits that exist, from after `base` up to `tip`, and are on no branch yet."""

    base: str
    tip: str


class Checkout:
    """`tree` is the top of a work tree or a folder in one. Each git process holds the open file `lock` too."""

    def __init__(self, tree: Path, lock: int) -> None:
        self.tree = tree
        self._lock = lock

    def head(self) -> str:
        return self._git("rev-parse", "--verify", "HEAD")

    def require_ready(self) -> None:
        """Raise unless commits can be made here, and would hold nothing of the user's."""
        try:
            self._git("rev-parse", "--show-toplevel", "--verify", "HEAD")
        except GitError as error:
            raise InputError(f"--commit needs a git repository that has a commit ({error})") from error
        self._git("var", "GIT_COMMITTER_IDENT")
        for unfinished in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"):
            if (self.tree / self._git("rev-parse", "--git-path", unfinished)).exists():
                raise InputError(f"git is in the middle of a {unfinished[:-5].lower()}: finish it before --commit")
        if changed := self._git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "."):
            path = changed.partition("\n")[0][3:]
            raise InputError(f"{path} has uncommitted changes: commit or stash them first, or use --write")

    def changed_paths(self, *against: str) -> list[str]:
        """The tree's files that `git diff` lists, given these arguments."""
        listed = self._git("--no-optional-locks", "diff", "--name-only", "--no-renames", "--relative", "-z", *against)
        return listed.split("\0")[:-1]

    def untracked_paths(self) -> list[str]:
        """The tree's files that git neither tracks nor ignores."""
        return self._git("ls-files", "--others", "--exclude-standard", "-z").split("\0")[:-1]

    def committed(self, path: str) -> bytes | None:
        """A file as HEAD would be checked out."""
        if not self._git("ls-tree", "HEAD", path):
            return None
        return self._output("cat-file", "--filters", f"HEAD:./{path}")

    def unstage(self, paths: Collection[str]) -> None:
        if staged := [path for path in self.changed_paths("--cached") if path in paths]:
            self._git("reset", "-q", "HEAD", "--", *staged)

    def prepare(self, commits: Iterable[NewCommit]) -> Advance:
        """Make the commits' objects on top of HEAD. No branch, index or file changes."""
        base = tip = self.head()
        prefix = self._git("rev-parse", "--show-prefix")
        sign = ["-S"] if self._git("config", "--type=bool", "--default=false", "commit.gpgSign") == "true" else []
        with scratch_folder() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self._git("read-tree", base, env=index)
            for commit in commits:
                entries = (f"{self._entry(tip, edit)}\t{prefix}{edit.path}\0" for edit in commit.edits)
                self._git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)), env=index)
                snapshot = self._git("write-tree", env=index)
                message = commit.message.encode(errors="replace")
                tip = self._git("commit-tree", *sign, "-p", tip, snapshot, stdin=message, env=_author(commit))
        return Advance(base, tip)

    def advance(self, move: Advance) -> None:
        """Move the index, then the branch. What the user has staged stays staged. Safe to repeat after a kill."""
        self._git("read-tree", "-m", "-i", move.base, move.tip)
        try:
            self._git("update-index", "-q", "--refresh")
            self._git("update-ref", "-m", "upfix fix", "HEAD", move.tip, move.base)
        except GitError:
            self._git("read-tree", "-m", "-i", move.tip, move.base)
            raise

    def _entry(self, parent: str, edit: FileEdit) -> str:
        """The mode and blob that `edit` leaves. It must start from what `parent` holds."""
        mode, _, blob = self._git("ls-tree", "--format=%(objectmode) %(objectname)", parent, edit.path).partition(" ")
        if edit.before is None:
            if blob or self._in_submodule(edit.path):
                raise InputError(f"{edit.path} cannot be added to this repository: use --write")
            mode, filters = "100755" if edit.executable else "100644", f"--path={edit.path}"
        else:
            # git leaves alone the line ends of a file that was committed with CRLF, whatever its settings say.
            for filters in ("--no-filters", f"--path={edit.path}"):
                if self._git("hash-object", "--stdin", filters, stdin=edit.before) == blob:
                    break
            else:
                raise InputError(f"{edit.path} is not committed in this repository: commit it first, or use --write")
        if edit.after is None:
            return f"0 {blob}"
        return f"{mode} {self._git('hash-object', '-w', '--stdin', filters, stdin=edit.after)}"

    def _in_submodule(self, path: str) -> bool:
        return any((self.tree / folder / ".git").exists() for folder in Path(path).parents[:-1])

    def _git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self._output(*args, stdin=stdin, env=env)).removesuffix("\n")

    def _output(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        # In a session of its own, git outlives a kill of upfix and so leaves no stale lock file. The next run waits.
        done = subprocess.run(
            ["git", *_NO_HOOKS, *args],
            cwd=self.tree,
            input=stdin,
            capture_output=True,
            env=inherited | {"LC_ALL": "C", **env},
            pass_fds=[self._lock],
            start_new_session="commit-tree" not in args,  # signing may ask for a passphrase
        )
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines() or ["failed"]
            cause = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[-1])
            raise GitError("git failed", self.tree, git_says=cause.removeprefix("fatal: "))
        return done.stdout


def _author(commit: NewCommit) -> dict[str, str]:
    if not commit.author:
        return {}
    name, _, address = commit.author.removesuffix(">").rpartition("<")
    return {
        "GIT_AUTHOR_NAME": name.strip() or address or "unknown",
        "GIT_AUTHOR_EMAIL": address,
        "GIT_AUTHOR_DATE": commit.authored,
    }
