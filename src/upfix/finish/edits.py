"""Tells the user's edits since a stop from upfix's own: to make a resolution of them, or to keep them in an abort."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from upfix.code.align import changes
from upfix.code.languages import is_binary
from upfix.code.markers import leftover_marker, marked_lines
from upfix.code.merge import Clash, merged_pieces, split_lines
from upfix.code.paths import is_build_file, is_program_text
from upfix.errors import InputError
from upfix.finish.state import Pause
from upfix.finish.stop import Stop
from upfix.git.checkout import Checkout
from upfix.results import FileEdit, net_edits
from upfix.scan.judge import Judge
from upfix.worktree import files, stop_file

_MOST_WATCHED_BYTES = 64 << 20
"""Of a copy's source files, so much is saved at a stop, to tell later what the user has changed."""


def pause_of(tree: Path, stop: Stop, *, watch_copy: bool, head: str) -> Pause:
    """With `watch_copy`, an edit to any of the copy's source files will count as part of the patch."""
    read, attempt = stop.judge.tree.read, stop.attempt
    earlier = net_edits(edit for ported in stop.earlier for edit in ported.edits)
    watched = dict.fromkeys([*stop.paths, *(edit.path for edit in earlier)])
    if watch_copy:
        watched |= dict.fromkeys(_within_limit(stop.judge, stop.paths))
    edits = {path: FileEdit(path, read(path), read(path)) for path in watched} | {e.path: e for e in attempt.edits}
    known = (edit for edit in edits.values() if edit.before is not None or not (tree / edit.path).exists())
    return Pause(
        attempt.patch.commit,
        attempt.root,
        stop.judge.copy.root,
        attempt.ids,
        tuple(files.with_mode(tree, edit) for edit in earlier),
        tuple(files.with_mode(tree, edit) for edit in known),
        tuple(files.lacking_folders(tree, stop.edits)),
        head,
    )


def source_files(judge: Judge) -> list[str]:
    """With the build files, but those that a configure step makes."""
    present = set(judge.files)

    def is_configured(path: str) -> bool:
        return any(path.removesuffix(".in") + suffix in present - {path} for suffix in (".in", ".am", ".ac"))

    return [path for path in judge.files if is_program_text(path) or (is_build_file(path) and not is_configured(path))]


def require_earlier_patches(tree: Path, pause: Pause) -> None:
    """After `git stash` or `git restore`, a resolution would take them out again."""
    patched = {edit.path for edit in pause.earlier}
    for edit in pause.written:
        if edit.path in patched and files.read(tree, edit.path) == edit.before:
            raise InputError(f"{tree / edit.path} has lost the port's earlier patches: bring them back, or --abort")


def resolved_edits(tree: Path, pause: Pause, checkout: Checkout) -> list[FileEdit]:
    """The whole patch as the files have it now. Raises where it is not finished."""
    edits = [replace(edit, after=files.read(tree, edit.path)) for edit in pause.attempt]
    for edit in edits:
        if line := leftover_marker(edit.before, edit.after):
            raise InputError(f"{tree / edit.path}:{line} still has a conflict marker: resolve it, or --skip or --abort")
    known = {edit.path for edit in edits}
    edits = [edit for edit in edits if edit.before != edit.after]
    if pause.head:
        return edits + _staged(tree, pause, edits, checkout)
    since = (tree / stop_file.NAME).stat().st_mtime_ns
    return edits + new_files(tree, edits, known, lambda path: (tree / path).stat().st_mtime_ns < since)


def new_files(
    tree: Path, edits: Sequence[FileEdit], known: Collection[str], is_old: Callable[[str], bool]
) -> list[FileEdit]:
    """The new source files beside `known` ones that the edits start to name. A build's products are not named so."""
    folders = sorted({posixpath.dirname(path) for path in known})
    present = (posixpath.join(folder, file.name) for folder in folders for file in sorted((tree / folder).glob("*")))
    return _named(
        tree, edits, [path for path in present if path not in known and _is_source(tree, path) and not is_old(path)]
    )


def _is_source(tree: Path, path: str) -> bool:
    return is_program_text(path) and (tree / path).is_file() and not (tree / path).is_symlink()


def _named(tree: Path, edits: Sequence[FileEdit], paths: Sequence[str]) -> list[FileEdit]:
    """Those of some files that the edits start to name, or that a file so named does."""
    namers, left = list(edits), list(paths)
    for edit in namers:
        for path in list(left):
            stem = re.compile(rb"\b%b\b" % re.escape(os.fsencode(Path(path).stem)))
            if len(stem.findall(edit.after or b"")) > len(stem.findall(edit.before or b"")):
                namers.append(FileEdit(path, None, (tree / path).read_bytes()))
                left.remove(path)
    return namers[len(edits) :]


def without_the_port(written: FileEdit, now: bytes | None) -> bytes | None:
    """A file as it was before a stop, with the user's later edits that have nothing to do with the port."""
    if now in (written.before, written.after) or now is None or written.after is None:
        return written.before
    if written.before is None or is_binary(now):
        return written.before
    stopped, edited = split_lines(written.after), split_lines(now)
    conflicts = marked_lines(written.after)
    for change in reversed(changes(stopped, edited)):
        if any(
            change.a_start < lines.stop and lines.start < max(change.a_end, change.a_start + 1) for lines in conflicts
        ):
            edited[change.b_start : change.b_end] = stopped[change.a_start : change.a_end]
    pieces = merged_pieces(written.after, written.before, b"".join(edited))
    return b"".join(b"".join(piece.after) if isinstance(piece, Clash) else piece for piece in pieces)


def _within_limit(judge: Judge, near: Sequence[str]) -> Iterator[str]:
    """The copy's source files, those nearest to some paths first."""

    def closeness(path: str) -> int:
        return max((len(posixpath.commonpath([path, other])) for other in near), default=0)

    size = 0
    for path in sorted(source_files(judge), key=closeness, reverse=True):
        if (size := size + len(judge.tree.read(path) or b"")) <= _MOST_WATCHED_BYTES:
            yield path


def _staged(tree: Path, pause: Pause, edits: Sequence[FileEdit], checkout: Checkout) -> list[FileEdit]:
    """As in git, another file joins a commit by `git add`. The commit must not lack an edit that the checks saw."""
    known = {edit.path for edit in pause.attempt}

    def others(paths: Sequence[str]) -> list[str]:
        inside = (path for path in paths if not pause.folder or path.startswith(f"{pause.folder}/"))
        return [path for path in inside if path not in known and path != stop_file.NAME]

    staged = others(checkout.changed_paths("--cached"))
    for path in others(checkout.changed_paths()):
        if path not in staged and (is_program_text(path) or is_build_file(path)):
            raise InputError(f"{tree / path} has changed too: `git add` it to make it part of the patch, or stash it")
    added = [FileEdit(path, checkout.committed(path), files.read(tree, path)) for path in staged]
    untracked = [path for path in others(checkout.untracked_paths()) if _is_source(tree, path)]
    if needed := _named(tree, [*edits, *added], untracked):
        raise InputError(
            f"the patch names {tree / needed[0].path}, which git does not track: `git add` it, or ignore it"
        )
    return added
