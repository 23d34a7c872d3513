"""Ports a patch's build files, tests and documents, as far as the copy has them and they merge cleanly."""

import posixpath

from upfix.code.languages import is_binary
from upfix.code.merge import merge_lines
from upfix.code.resolve import declarations
from upfix.code.tokens import Tokens
from upfix.model import FileChange
from upfix.port.draft import Draft, RefusedError
from upfix.port.uses import Need, Use, tree_has
from upfix.scan.judge import judged_files


def port_extras(draft: Draft) -> None:
    code = judged_files(draft.patch)
    extras = [change for change in draft.patch.files if change not in code]
    added = [change for change in code if change.old_blob is None and change in draft.origins.values()]
    left_out = [c for c in draft.patch.files if c.old_blob is None and c in code and c not in added]
    # New files first, so that no list comes to name one that was left out.
    for change in sorted(extras, key=lambda change: change.old_blob is not None):
        path = draft.judge.copy.expected(change.path)
        if path and _vendored(draft, change, path):
            if _port(draft, change, path, left_out):
                continue
            if not change.ancillary and (new_file := _mentioned(draft, change, added)):
                raise RefusedError(
                    f"{path} must list the new file {new_file}, and upstream's change to it does not fit"
                )
            draft.notes.append(f"left out the change to {path}, which does not fit")
        if change.old_blob is None:
            left_out.append(change)


def _vendored(draft: Draft, change: FileChange, path: str) -> bool:
    tree = draft.judge.tree
    if change.old_blob:
        return draft.read(path) is not None
    folder = posixpath.dirname(path)
    in_own_folder = folder != draft.judge.copy.root and tree.has_folder(folder)
    return in_own_folder and tree.is_inside(path) and not (tree.top / path).exists() and draft.read(path) is None


def _port(draft: Draft, change: FileChange, path: str, left_out: list[FileChange]) -> bool:
    try:
        before, after = draft.sides(change)
    except RefusedError:
        return False
    own = draft.read(path) or b""
    if own != before.source and (is_binary(own) or change.new_blob is None):
        return False
    merged = merge_lines(before.source, after.source, own)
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
    stems = {posixpath.basename(f.path).partition(".")[0].encode(errors="surrogateescape"): f.path for f in files}
    return next(
        (path for stem, path in stems.items() if stem and after.source.count(stem) > before.source.count(stem)), ""
    )
