"""Reads the clone of a public repository. Nothing is ever written to one."""

import subprocess
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pygit2

from accuracy.source import is_shipped


def find_git_folder(clones: Path, repo: str) -> Path | None:
    """The clone of `owner/name`, bare or not, is `clones/owner+name` or a folder in it."""
    top = clones.resolve() / repo.replace("/", "+")
    heads = (head for pattern in ("HEAD", "*/HEAD", "*/.git/HEAD") for head in sorted(top.glob(pattern)))
    return next((head.parent for head in heads if (head.parent / "objects").is_dir()), None)


class Clone:
    def __init__(self, clones: Path, repo: str) -> None:
        if (folder := find_git_folder(clones, repo)) is None:
            raise FileNotFoundError(f"{clones} holds no clone of {repo}")
        self.folder = folder
        self.repo = repo
        self.name = repo.partition("/")[2]
        self.url = f"https://github.com/{repo}"

    @cached_property
    def objects(self) -> pygit2.Repository:
        return pygit2.Repository(str(self.folder))

    def git(self, *arguments: str) -> str:
        done = subprocess.run(["git", f"--git-dir={self.folder}", *arguments], stdout=subprocess.PIPE, check=True)
        return done.stdout.decode(errors="replace")

    def commit(self, revision: str) -> pygit2.Commit:
        return self.objects.revparse_single(revision).peel(pygit2.Commit)

    def holds(self, revision: str, commit: str) -> bool:
        """Is `commit` in the history of `revision`?"""
        tip, other = self.commit(revision).id, self.commit(commit).id
        return tip == other or self.objects.descendant_of(tip, other)

    def read(self, revision: str, path: str) -> bytes | None:
        try:
            return self.commit(revision).tree[path].peel(pygit2.Blob).data
        except KeyError:
            return None

    def changed_paths(self, commit: str) -> list[str]:
        return [delta.new_file.path for delta in self._diff(commit).deltas]

    def changed_source(self, commits: Iterable[str]) -> list[str]:
        return sorted({path for commit in commits for path in self.changed_paths(commit) if is_shipped(path)})

    def changed_source_lines(self, commit: str) -> int:
        diff = self._diff(commit)
        patches = (diff[index] for index, delta in enumerate(diff.deltas) if is_shipped(delta.new_file.path))
        return sum(sum(patch.line_stats[1:]) for patch in patches if patch)

    def merge(self, commits: Iterable[str], onto: str) -> dict[str, bytes | None] | None:
        """The shipped source that `commits` change, after a line merge of each into `onto`. None on a conflict."""
        files: dict[str, bytes | None] = {}
        for commit in commits:
            for path in self.changed_source([commit]):
                ours = files[path] if path in files else self.read(onto, path)
                base, theirs = self.read(f"{commit}^", path), self.read(commit, path)
                if ours in (base, theirs):
                    files[path] = theirs
                elif ours and base and theirs and (merged := _merge_lines(ours, base, theirs)):
                    files[path] = merged
                else:
                    return None
        return files

    def _diff(self, commit: str) -> pygit2.Diff:
        found = self.commit(commit)
        return found.parents[0].tree.diff_to_tree(found.tree)


def _merge_lines(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in sides.items():
            Path(folder, name).write_bytes(content)
        done = subprocess.run(["git", "merge-file", "--stdout", *sides], cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout
