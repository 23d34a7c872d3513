"""What goes with a patch's code: its build files, tests and documents, the tree's imports, and checksums."""

import posixpath
from collections.abc import Callable

from upfix.checksums import checksum_edits
from upfix.code.languages import is_binary
from upfix.code.merge import Clash, merge_lines, merged_pieces
from upfix.code.paths import is_build_file
from upfix.code.resolve import declarations
from upfix.code.tokens import Tokens
from upfix.model import FileChange
from upfix.port.draft import Draft, RefusedError, shown
from upfix.port.needs.uses import Need, Use, tree_has
from upfix.port.shipping.build_files import merge_words, needs_of, require_in_own_build
from upfix.port.shipping.moved_files import settle_renames
from upfix.scan.judge import judged_files

_Merge = Callable[[bytes, bytes, bytes], bytes | None]


def port_extras(draft: Draft) -> None:
    _port_other_files(draft)
    settle_renames(draft)
    edits, notes = checksum_edits(draft.judge.tree.top, draft.read, draft.edits)
    draft.contents |= {edit.path: edit.after for edit in edits}
    draft.notes += notes


def _port_other_files(draft: Draft) -> None:
    code = judged_files(draft.patch)
    extras = [change for change in draft.patch.files if change not in code]
    new = [change for change in code if change.old_blob is None]
    left_out = [change for change in new if change not in draft.origins.values()]
    # A program of its own is no part of the ported code, which builds without it.
    added = [change for change in new if change not in left_out and "main" not in draft.sides(change)[1].by_name]
    absent = []
    # New files first, so that no list comes to name one that was left out.
    for change in sorted(extras, key=lambda change: change.old_blob is not None):
        path = draft.judge.copy.expected(change.path)
        if not (path and _vendored(draft, change, path)):
            absent.append(change)
        elif _port(draft, change, path, left_out, merge_lines) or _port_needed(draft, change, path, added, left_out):
            continue
        else:
            draft.notes.append(f"left out the change to {path}, which does not fit")
        if change.old_blob is None:
            left_out.append(change)
    _drop_unlisted_tests(draft, extras)
    for change in (change for change in absent if _is_stored_build_file(draft, change)):
        require_in_own_build(draft, change, _mentioned(draft, change, added))


def _drop_unlisted_tests(draft: Draft, extras: list[FileChange]) -> None:
    """Where upstream's list of tests could not be changed, a new test may be for a later runner, and break this one."""
    lists = [c for c in extras if c.old_blob and is_build_file(c.path) and c not in draft.origins.values()]
    new = {path: change for path, change in draft.origins.items() if change.ancillary and change.old_blob is None}
    for path, change in new.items():
        if any(_is_stored(draft, listing) and _mentioned(draft, listing, [change]) for listing in lists):
            del draft.contents[path], draft.origins[path]
            draft.notes.append(f"left out {path}, since the change that lists it does not fit")


def _is_stored_build_file(draft: Draft, change: FileChange) -> bool:
    return not change.ancillary and _is_stored(draft, change)


def _is_stored(draft: Draft, change: FileChange) -> bool:
    blobs = filter(None, (change.old_blob, change.new_blob))
    return all(draft.judge.archive.content(blob) is not None for blob in blobs)


def _port_needed(
    draft: Draft, change: FileChange, path: str, added: list[FileChange], left_out: list[FileChange]
) -> bool:
    """Merge by words a change that the ported code depends on, or refuse. False for any other change."""
    if not _is_stored_build_file(draft, change):
        return False
    own = draft.read(path) or b""
    needs = [f"set up {shown(name)}" for name in needs_of(draft, change, own)]
    if (new_file := _mentioned(draft, change, added)) and _stem(new_file) not in own:
        needs.insert(0, f"list the new file {new_file}")
    if needs and not _port(draft, change, path, left_out, merge_words):
        before, after = (side.source for side in draft.sides(change))
        line = next((piece.start + 1 for piece in merged_pieces(before, after, own) if isinstance(piece, Clash)), 1)
        raise RefusedError(f"{path}:{line} must {needs[0]}, and upstream's change to it does not fit")
    return bool(needs)


def _vendored(draft: Draft, change: FileChange, path: str) -> bool:
    tree = draft.judge.tree
    if change.old_blob:
        return draft.read(path) is not None
    folder = posixpath.dirname(path)
    in_own_folder = folder != draft.judge.copy.root and tree.has_folder(folder)
    return in_own_folder and tree.is_inside(path) and not (tree.top / path).exists() and draft.read(path) is None


def _port(draft: Draft, change: FileChange, path: str, left_out: list[FileChange], merge: _Merge) -> bool:
    try:
        before, after = draft.sides(change)
    except RefusedError:
        return False
    own = draft.read(path) or b""
    if own != before.source and (is_binary(own) or change.new_blob is None):
        return False
    merged = merge(before.source, after.source, own)
    if merged is None or _mentioned(draft, change, left_out) or _lacks_helper(draft, change, own, merged):
        return False
    draft.write(path, merged if change.new_blob else None, change)
    return True


def _lacks_helper(draft: Draft, change: FileChange, own: bytes, merged: bytes) -> bool:
    """Would a ported test use a helper or an import that upstream's file has and the tree's lacks?"""
    before = draft.sides(change)[0]
    if not before.language.grammar or own == before.source:
        return False
    novel = set(Tokens(merged, before.language).texts).difference(Tokens(own, before.language).texts)
    names = [name for name in sorted(novel) if before.language.is_name(name) and before.has(name)]
    return any(declarations(before, name) or not tree_has(draft, Need(change.path, Use(name, b"."))) for name in names)


def _mentioned(draft: Draft, change: FileChange, files: list[FileChange]) -> str:
    """The first of `files` that a change starts to name."""
    before, after = draft.sides(change)
    stems = {_stem(file.path): file.path for file in files}
    return next(
        (path for stem, path in stems.items() if stem and after.source.count(stem) > before.source.count(stem)), ""
    )


def _stem(path: str) -> bytes:
    return posixpath.basename(path).partition(".")[0].encode(errors="surrogateescape")
