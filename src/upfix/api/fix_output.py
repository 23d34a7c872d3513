"""Where a port goes: into the tree's files, its commits, or a patch series."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import msgspec

from upfix.api.fix_options import FixOptions
from upfix.errors import InputError
from upfix.finish.edits import pause_of
from upfix.finish.state import State, StateFile
from upfix.finish.stop import Stop
from upfix.port.output.commits import as_commit
from upfix.posix import require_posix
from upfix.results import Port
from upfix.worktree.files import locate
from upfix.worktree.writer import Writer, writing


def require_series_folder(tree: Path, folder: Path) -> None:
    require_posix("--series")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if ".." not in (inside := Path(os.path.relpath(folder, tree), "series")).parts:
        locate(tree, str(inside))  # a link there is the tree's doing, not the user's choice


def write_stop(writer: Writer, states: StateFile, stop: Stop, options: FixOptions, so_far: State) -> None:
    head = writer.checkout.head() if options.commit else ""
    pause = pause_of(writer.tree, stop, watch_copy=not options.commit, head=head)
    state = replace(so_far, options=msgspec.to_builtins(_from_any_folder(writer.tree, options)), pause=pause)
    writer.write([*stop.edits, states.change_to(state)])


def write_port(writer: Writer | None, ended: StateFile | None, port: Port, options: FixOptions) -> None:
    """`ended` has the state of a port that had stopped. Without a `writer`, the tree is only read."""
    if options.series and port.edits:
        _add_to_series(Path(options.series), port, writer)
    if writer:
        edits = [] if options.series else list(port.edits)
        commits = [as_commit(ported) for ported in port.patches if options.commit and ported.edits]
        writer.write([*edits, ended.change_to(None)] if ended else edits, commits)


def _from_any_folder(tree: Path, options: FixOptions) -> FixOptions:
    """The series is given from the tree, so that the two can move together."""
    mirror = options.mirror
    return replace(
        options,
        series=options.series and os.path.relpath(options.series, tree),
        catalogues=tuple(map(os.path.abspath, options.catalogues)),
        mirror=str(Path(mirror).resolve()) if mirror and Path(mirror).is_dir() else mirror,
    )


def _add_to_series(folder: Path, port: Port, held: Writer | None) -> None:
    from upfix.port.output.series import series_edits

    folder.mkdir(parents=True, exist_ok=True)
    with nullcontext(held) if held and held.tree.samefile(folder) else writing(folder) as writer:
        writer.write(series_edits(folder, [ported for ported in port.patches if ported.edits]))
