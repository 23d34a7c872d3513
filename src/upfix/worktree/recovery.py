"""Bringing a half-written tree to one side of a write, without losing what the user has edited since.

Each file's side is read from its content, so a recovery that is itself killed can simply be run again.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rapidfuzz.distance import Indel

from upfix.code.merge import merge_lines
from upfix.errors import UpfixError
from upfix.results import FileEdit
from upfix.worktree import files, journal


def settle(tree: Path, edits: Sequence[FileEdit]) -> bool:
    """Leave the tree with all of `edits` or none, and say whether it has them all."""
    files.discard_staged(tree, edits)
    now = {edit.path: files.read(tree, edit.path) for edit in edits}
    written = [edit for edit in edits if _is_written(edit, now[edit.path])]
    unwritten = [edit for edit in edits if edit not in written]
    if not (written and unwritten):
        return bool(written)
    ways = [(True, unwritten), (False, [edit.undone for edit in written])]
    # Best is the way that touches no file which the user has edited.
    for finished, moves in sorted(ways, key=lambda way: any(now[move.path] != move.before for move in way[1])):
        fitting = [onto for move in moves if (onto := rebased(move, now[move.path]))]
        if len(fitting) == len(moves):
            files.put(tree, fitting)
            return finished
    raise UpfixError(
        f"a killed run changed {written[0].path} but not {unwritten[0].path}, and later edits overlap its own: "
        f"delete {tree / journal.NAME}, and `upfix scan` will show what is lacking"
    )


def _is_written(edit: FileEdit, now: bytes | None) -> bool:
    if now is None or edit.before is None or edit.after is None:
        return (now is None) == (edit.after is None)
    lines = now.splitlines(keepends=True)
    from_before, from_after = (Indel.distance(lines, side.splitlines(True)) for side in (edit.before, edit.after))
    return bool(from_after < from_before)


def rebased(move: FileEdit, now: bytes | None) -> FileEdit | None:
    """`move` as an edit of the file as it is now, or None where that would lose the user's work."""
    if now == move.before:
        return move
    if now is None or move.before is None or move.after is None:
        return None
    content = merge_lines(move.before, move.after, now)
    return None if content is None else replace(move, before=now, after=content)
