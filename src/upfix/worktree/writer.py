"""One writer at a time in a tree, and a journal around each write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from upfix.errors import GitError, InputError
from upfix.git.checkout import Checkout, NewCommit
from upfix.model import Progress, no_progress
from upfix.posix import locked_folder, require_posix
from upfix.results import FileEdit
from upfix.worktree import files, journal
from upfix.worktree.recovery import settle


class Writer:
    def __init__(self, tree: Path, lock: int) -> None:
        self.tree = tree
        self.checkout = Checkout(tree, lock)
        self.recovered = self._recover()
        """What was done about a killed run, as a sentence; empty where there was none."""

    def write(self, edits: Sequence[FileEdit], commits: Sequence[NewCommit] = ()) -> None:
        """Make all of `edits` (one a file) or none. `commits`, which add up to the same, go on the current branch."""
        if not edits:
            return
        files.require_unchanged(self.tree, edits)
        edits = [files.with_mode(self.tree, edit) for edit in edits]
        advance = self.checkout.prepare(commits) if commits else None
        try:
            journal.save(self.tree, journal.Journal((*edits,), (*files.lacking_folders(self.tree, edits),), advance))
            files.put(self.tree, edits)
            if advance:
                self.checkout.advance(advance)
        except GitError:
            files.put(self.tree, [edit.undone for edit in edits])
            raise
        except OSError:
            settle(self.tree, [edit.undone for edit in edits])
            raise
        finally:
            self._recover()

    def _recover(self) -> str:
        if (left := journal.load(self.tree)) is None:
            return ""
        finished = settle(self.tree, left.edits)
        if finished and left.commits:
            # Where git no longer takes the commits, the files still hold each fix whole.
            with suppress(GitError):
                if self.checkout.head() == left.commits.base:
                    self.checkout.advance(left.commits)
        files.remove_empty_folders(self.tree, left.new_folders)
        (self.tree / journal.NAME).unlink()
        return f"An earlier run was stopped while it wrote. Its changes were {'finished' if finished else 'undone'}."


@contextmanager
def writing(tree: Path, progress: Progress = no_progress) -> Iterator[Writer]:
    """Wait for other runs, settle what a killed one left, and hold the tree. Read the tree inside this block."""
    require_posix("changing files")
    progress("Waiting for other runs in this tree", 0, 0)
    with locked_folder(tree) as lock:
        yield Writer(tree, lock)


def recover(tree: Path, progress: Progress = no_progress) -> str:
    """For runs that only read: settle what a killed run left, and say so in a sentence."""
    if not os.path.lexists(tree / journal.NAME):
        return ""
    try:
        with writing(tree, progress) as writer:
            return writer.recovered
    except InputError as error:
        return str(error)
