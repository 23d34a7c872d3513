"""Go on with a port that `fix` stopped for the user to finish, or undo it."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from upfix.api.fix_options import FixOptions
from upfix.api.fix_report import FixReport
from upfix.api.fix_run import FixRun
from upfix.api.scan import settings
from upfix.code.diff import unified_diff
from upfix.errors import InputError, UpfixError
from upfix.finish.edits import require_earlier_patches, resolved_edits, without_the_port
from upfix.finish.memory import Resolution, write_private
from upfix.finish.state import Pause, State, StateFile
from upfix.model import Progress, no_progress
from upfix.results import FileEdit, net_edits
from upfix.store.database import default_home
from upfix.worktree import files, stop_file
from upfix.worktree.writer import Writer, writing

_SAVED = "saved"
_WHERE_FIXES_COME_FROM = ("upstreams", "mirror", "catalogues", "offline")
"""The store has the fixes by now, so these options make no other port."""


def continue_fix(
    tree: Path | str,
    *,
    accept: bool = False,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> FixReport:
    """Take the tree's files as the port of the patch that `fix` stopped at, and go on with the same options.

    The resolution is checked like any port, and the port stops there again if it fails. With `accept`, the user's word
    stands for upfix's reading of the code, and goes into `upfix.toml` where a scan would not find the fix.
    """
    with _stopped_port(tree, home, progress) as port:
        state, undo = port.state, []
        if pause := state.pause:
            port.require_same_head()
            if not accept:
                require_earlier_patches(port.tree, pause)
            edits = resolved_edits(port.tree, pause, port.writer.checkout)
            undo = [edit.undone for edit in net_edits([*pause.earlier, *edits])]
            others = (old for old in state.resolutions if (old.root, old.commit) != (pause.root, pause.commit))
            resolution = Resolution(pause.commit, pause.root, tuple(edits), accepted=accept)
            state = replace(state, resolutions=(*others, resolution))
        report = port.go_on(state, undo, offline=offline)
        taken = {(ported.root, ported.patch.commit) for ported in report.port.patches}
        unused = [made for made in state.resolutions if made.edits and (made.root, made.commit) not in taken]
        if unused and not report.stopped:
            lead = f"The port no longer has {unused[0].commit[:10]}, so your resolution of it is not in the tree."
            return replace(report, notes=(lead, *port.save(unused, {})))
        return report


def skip_fix(
    tree: Path | str, *, offline: bool = False, home: Path | None = None, progress: Progress = no_progress
) -> FixReport:
    """Leave out, whole, each fix that needs the patch that `fix` stopped at, and go on."""
    with _stopped_port(tree, home, progress) as port:
        if (pause := port.state.pause) is None:
            raise InputError("the port is not stopped at a patch: give --continue or --abort")
        port.require_same_head()
        notes, undo = port.save_work(), port.undo()
        if pause.head:  # a commit must not take in the user's other edits
            undo = [replace(edit, after=written.before) for edit, written in zip(undo, pause.written, strict=True)]
        skipped = (*port.state.skipped, *((name, pause.root) for name in pause.ids))
        return replace(port.go_on(replace(port.state, skipped=skipped), undo, offline=offline), notes=notes)


def abort_fix(tree: Path | str, *, home: Path | None = None, progress: Progress = no_progress) -> tuple[str, ...]:
    """Take out all that the port has written, and say what became of the user's edits since.

    Those outside the port's own lines stay. The files as the user left them are saved in the store's folder.
    """
    with _stopped_port(tree, home, progress) as port:
        notes = port.save_work()
        if port.has_new_commits():
            port.take_back([], None)
            return ("The port is given up. Its files have changed in git since, so they stay as they are.", *notes)
        port.take_back(port.undo(), None)
        return ("The port is undone.", *notes)


def require_same_options(tree: Path, given: Mapping[str, object]) -> None:
    """The arguments of `fix` may be given again with --continue, --skip or --abort, but cannot be changed."""
    with _stopped_port(tree, None, no_progress) as port:
        for name, value in given.items():
            kept = getattr(port.options, name)
            if name == "series" and value and kept:
                value, kept = os.path.realpath(str(value)), os.path.realpath(kept)
            value = tuple(value) if isinstance(value, list) else value
            if name not in _WHERE_FIXES_COME_FROM and value not in (kept, getattr(FixOptions(), name)):
                began = shlex.join(port.options.command(tree))
                raise InputError(f"a port goes on with the options that it began with: {began}")


class _StoppedPort:
    def __init__(self, writer: Writer, states: StateFile, home: Path, progress: Progress) -> None:
        self.tree, self.writer, self.state = writer.tree, writer, states.load()
        options = msgspec.convert(self.state.options, FixOptions)
        self.options = replace(options, series=options.series and os.path.normpath(self.tree / options.series))
        self._states, self._home, self._progress = states, home, progress
        self._written = self.state.pause.written if self.state.pause else ()

    def undo(self) -> list[FileEdit]:
        """An edit for each file that the stop wrote."""
        now = ((written, files.read(self.tree, written.path)) for written in self._written)
        return [replace(written, before=own, after=without_the_port(written, own)) for written, own in now]

    def has_new_commits(self) -> bool:
        """Has HEAD moved to a commit that has the port's files otherwise?"""
        pause = self.state.pause
        if not (pause and pause.head):
            return False
        return not _paths(pause).isdisjoint(self.writer.checkout.changed_paths(pause.head, "HEAD"))

    def require_same_head(self) -> None:
        if self.state.pause and self.has_new_commits():
            start = self.state.pause.head[:12]
            raise InputError(f"upfix makes the commits: take yours back with `git reset --soft {start}`, or --abort")

    def take_back(self, undo: Sequence[FileEdit], state: State | None) -> None:
        pause = self.state.pause
        if pause and pause.head:
            self.writer.checkout.unstage({stop_file.NAME, *(edit.path for edit in undo)})
        self.writer.write([*(edit for edit in undo if edit.before != edit.after), self._states.change_to(state)])
        files.remove_empty_folders(self.tree, pause.new_folders if pause else ())

    def go_on(self, state: State, undo: Sequence[FileEdit], *, offline: bool) -> FixReport:
        """Port again from the start. After an error, the files are as the user left them."""
        options = replace(self.options, offline=self.options.offline or offline)
        stopped = files.read(self.tree, stop_file.NAME)
        self.take_back(undo, state := replace(state, pause=None))
        between = files.read(self.tree, stop_file.NAME)
        try:
            run = FixRun(self.tree, options, self.writer, self._states, state, self._home, self._progress)
            return run.report(self.writer.recovered)
        except BaseException:
            with suppress(UpfixError):  # then the next --continue starts from here
                redo = (edit.undone for edit in undo if edit.before != edit.after)
                self.writer.write([*redo, FileEdit(stop_file.NAME, between, stopped)])
            raise

    def save_work(self) -> tuple[str, ...]:
        """Copy the files that the user has edited since the stop, and their earlier resolutions as diffs."""
        edited = {
            e.path: now for e in self._written if (now := files.read(self.tree, e.path)) not in (e.before, e.after)
        }
        return self.save(self.state.resolutions, edited)

    def save(self, resolutions: Sequence[Resolution], edited: Mapping[str, bytes | None]) -> tuple[str, ...]:
        work = {f"files/{path}": content for path, content in edited.items() if content is not None}
        for number, resolution in enumerate(resolutions, 1):
            work[f"{number}-{resolution.commit[:10]}.patch"] = unified_diff(resolution.edits)
        if not work:
            return ()
        (self._home / _SAVED).mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{self.tree.resolve().name}-", dir=self._home / _SAVED))
        for name, content in work.items():
            write_private(folder / name, content)
        return (f"Your work on the port is saved in {folder}",)


@contextmanager
def _stopped_port(tree: Path | str, home: Path | None, progress: Progress) -> Iterator[_StoppedPort]:
    tree, home = Path(tree), home or default_home()
    settings(tree, 0, use_config=False)
    with writing(tree, progress) as writer:
        states = StateFile(tree, home)
        try:
            yield _StoppedPort(writer, states, home, progress)
        finally:
            states.remove_outdated()


def _paths(pause: Pause) -> set[str]:
    return {edit.path for edit in (*pause.earlier, *pause.attempt)}
