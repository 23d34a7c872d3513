"""Ports a patch's code files: by lines where that is safe, else by tokens."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from upfix.code.languages import is_binary
from upfix.code.tokens import is_name
from upfix.model import FileChange
from upfix.port.draft import Draft, RefusedError, Stuck
from upfix.port.imports import with_includes
from upfix.port.lines import merge_lines
from upfix.results import Rung, Status
from upfix.scan.judge import Judged, judged_files
from upfix.scan.signature import Hunk
from upfix.scan.source import Source, source_of


def port_code(draft: Draft, hunks: Sequence[Judged]) -> None:
    """What cannot be placed goes to `draft.stuck`."""
    by_file: defaultdict[FileChange, defaultdict[str | None, list[Judged]]] = defaultdict(lambda: defaultdict(list))
    for judged in hunks:
        by_file[judged.change][judged.path].append(judged)
    for change, by_path in by_file.items():
        for path, own_hunks in by_path.items():
            if path and change.new_blob is None:
                _delete(draft, change, path, own_hunks)
            elif path:
                _merge(draft, change, path, own_hunks, whole=len(by_path) == 1)
            elif change.old_blob:
                draft.notes.append(f"left out {change.path}, which this copy does not have")
    for change in judged_files(draft.patch):
        if change.old_blob is None and draft.judge.path_of(change) is None:
            _add(draft, change)
        elif change.old_blob and change.new_blob and change.old_path != change.path:
            _rename(draft, change)


def _merge(draft: Draft, change: FileChange, path: str, hunks: Sequence[Judged], *, whole: bool) -> None:
    before, after = draft.sides(change)
    own = draft.read(path) or b""
    todo = [judged for judged in hunks if judged.hunk and _is_needed(judged)]
    signature = draft.judge.archive.signature(change)
    if signature is None or not signature.hunks:
        merged = merge_lines(before.source, after.source, own) if own == before.source or not is_binary(own) else None
        if merged is None and signature is None and hunks[0].status is not Status.FIXED:
            draft.stuck.append(Stuck(hunks[0], "it is not text, and the tree's differs from upstream's"))
        _record(draft, change, path, merged or own)
        return
    token_merge = draft.token_merge(signature, before, after, path)
    rewritten = any(judged.status is Status.FIXED and not (judged.reading and judged.reading.exact) for judged in hunks)
    merged = merge_lines(before.source, after.source, own) if whole and not rewritten else None
    if merged is not None and (
        (own == before.source and not draft.renames) or not token_merge.renames([j.hunk for j in todo if j.hunk])
    ):
        _record(draft, change, path, merged)
        return
    result = token_merge.merge([judged.hunk for judged in todo if judged.hunk])
    if idle := _idle(todo, before, after, source_of(result.content, after.language), result.stuck):
        todo = [judged for judged in todo if judged not in idle]
        result = token_merge.merge([judged.hunk for judged in todo if judged.hunk])
    content = result.content
    for judged in hunks:
        if judged.hunk and judged.hunk.imports and judged not in todo:
            content = with_includes(content, before, after, judged.hunk)
    draft.stuck += [Stuck(judged, result.stuck[judged.hunk]) for judged in todo if judged.hunk in result.stuck]
    for judged in hunks:
        if judged.hunk and judged.status is not Status.FIXED and judged not in todo and not judged.hunk.imports:
            place = judged.hunk.function or f"line {judged.hunk.line}"
            draft.notes.append(f"left out the hunk at {place} of {change.path}, which this copy has no code or use for")
    draft.notes += [
        f"wrote {b''.join(new).decode()} for {b''.join(old).decode()}"
        for old, new in result.renames.items()
        if b"".join(old + new).isascii()
    ]
    draft.reach(Rung.TOKENS)
    _record(draft, change, path, content)


def _is_needed(judged: Judged) -> bool:
    """Code that is not here needs no fix, but a function that is here may, and so may a new declaration."""
    if judged.status is not Status.ABSENT or judged.hunk is None or judged.already:
        return not judged.status.clean
    changes = judged.hunk.changes
    if judged.reading and judged.reading.same_function:
        return any(change.b_start < change.b_end for change in changes)
    return not judged.hunk.function and all(change.a_start == change.a_end for change in changes)


def _idle(
    hunks: Sequence[Judged], before: Source, after: Source, merged: Source, stuck: Collection[Hunk]
) -> list[Judged]:
    """Declarations that are not to be ported: new ones whose users were left out, and old ones that are still used.

    Nor are imports that do not fit, since those that the ported code needs are added afterwards.
    """
    idle = []
    for judged in hunks:
        if (hunk := judged.hunk) is None or not hunk.supporting:
            continue
        old, new = before.texts[hunk.start : hunk.end], after.texts[hunk.new_start : hunk.new_end]
        ported = hunk not in stuck
        brought = {name for name in _declared(new) - before.vocabulary if after.texts.count(name) > new.count(name)}
        unused = (
            brought
            and not (hunk.imports and after.language.preprocessed)
            and all(merged.texts.count(name) <= ported * new.count(name) for name in brought)
        )
        dropped = _declared(old) - after.vocabulary
        still_used = any(
            merged.texts.count(name) > (not ported) * old.count(name)
            for name in dropped
            if before.texts.count(name) > old.count(name)
        )
        if unused or still_used or (not ported and (not new or hunk.imports)):
            idle.append(judged)
    return idle


def _declared(tokens: Sequence[bytes]) -> set[bytes]:
    """Names, and those that Go's imports bind."""
    packages = (re.fullmatch(rb'"(?:[\w.-]+/)*(\w+)"', token) for token in tokens)
    return {*filter(is_name, tokens), *(package[1] for package in packages if package)}


def _add(draft: Draft, change: FileChange) -> None:
    """A new file goes where the copy has its neighbours, or where code that was ported calls for it."""
    path = draft.judge.copy.expected(change.path)
    after = draft.sides(change)[1]
    stem = posixpath.basename(change.path).partition(".")[0].encode(errors="surrogateescape")
    words = {stem, posixpath.basename(posixpath.dirname(change.path)).encode(errors="surrogateescape") or stem}
    called_for = any(
        (content or b"").count(word) > (draft.judge.tree.read(edited) or b"").count(word)
        for edited, content in draft.contents.items()
        for word in (*words, *(function.name.encode() for function in after.functions))
    )
    if (
        path
        and draft.judge.tree.is_inside(path)
        and (called_for or draft.judge.tree.has_folder(posixpath.dirname(path)))
    ):
        _record(draft, change, path, after.source)
    elif called_for:
        raise RefusedError(f"it needs the new file {change.path}, which has no place in this copy")
    else:
        draft.notes.append(f"left out {change.path}, which is in a part that this copy does not have")


def _delete(draft: Draft, change: FileChange, path: str, hunks: Sequence[Judged]) -> None:
    if draft.source(path).texts == draft.sides(change)[0].texts or hunks[0].untouched:
        _record(draft, change, path, None)
    else:
        draft.stuck.append(Stuck(hunks[0], "the patch deletes this file, and the tree has changed it"))


def _rename(draft: Draft, change: FileChange) -> None:
    """Follow upstream's rename where the copy still has upstream's old name."""
    old, new = (draft.judge.copy.expected(path) for path in (change.old_path, change.path))
    if (
        old
        and new
        and old != new
        and (content := draft.read(old))
        and draft.read(new) is None
        and draft.judge.tree.is_inside(new)
    ):
        draft.contents[old] = None
        _record(draft, change, new, content)


def _record(draft: Draft, change: FileChange, path: str, content: bytes | None) -> None:
    draft.contents[path] = content
    draft.origins[path] = change
