"""Ports a patch's code files: by lines where that is safe, else by tokens."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from upfix.code.languages import is_binary
from upfix.code.merge import merge_lines
from upfix.code.tokens import is_name
from upfix.model import FileChange
from upfix.port.bindings import garbles_imports, only_imports
from upfix.port.brackets import enclosing_opener, group_end
from upfix.port.draft import Draft, RefusedError, Stuck
from upfix.port.imports import with_includes
from upfix.port.token_merge import TokenMerge
from upfix.results import Rung, Status
from upfix.scan.judge import Judged, judged_files
from upfix.scan.signature import Hunk, Signature
from upfix.scan.source import Source, source_of
from upfix.scan.verdict import FAIR_FIT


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
    signature = draft.judge.archive.signature(change)
    if signature is None or not signature.hunks:
        _merge_without_tokens(draft, path, hunks[0], signature)
        return
    own = draft.source(path)
    token_merge = draft.token_merge(signature, before, after, path)
    rewritten = any(judged.status is Status.FIXED and not (judged.reading and judged.reading.exact) for judged in hunks)
    if whole and not rewritten and (merged := draft.merge_lines(before, after, path)) is not None:
        pristine = own.source == before.source and not draft.renames
        needed = [judged.hunk for judged in hunks if judged.hunk and _is_needed(judged)]
        if pristine or not (
            token_merge.renames(needed) or garbles_imports(own, source_of(merged, own.language), after)
        ):
            _record(draft, change, path, merged)
            return
    _merge_tokens(draft, change, path, {judged.hunk: judged for judged in hunks if judged.hunk}, token_merge)


def _merge_without_tokens(draft: Draft, path: str, judged: Judged, signature: Signature | None) -> None:
    """A change to a binary file, or to comments and spacing alone."""
    before, after = (side.source for side in draft.sides(judged.change))
    own = draft.read(path) or b""
    merged = merge_lines(before, after, own) if own == before or not is_binary(own) else None
    if merged is None and signature is None and judged.status is not Status.FIXED:
        draft.stuck.append(Stuck(judged, "it is not text, and the tree's differs from upstream's"))
    _record(draft, judged.change, path, merged or own)


def _merge_tokens(draft: Draft, change: FileChange, path: str, hunks: dict[Hunk, Judged], merger: TokenMerge) -> None:
    """Imports that do not fit are left out, since those that the ported code needs are added afterwards."""
    before, after = draft.sides(change)
    imports = [hunk for hunk in hunks if only_imports(hunk, before, after)]
    todo = [hunk for hunk in hunks if _is_needed(hunks[hunk])]
    result = merger.merge(todo)
    merged = source_of(result.content, after.language)
    garbled = garbles_imports(draft.source(path), merged, after)
    unfit = [hunk for hunk in imports if garbled or hunk in result.stuck]
    unfit += [hunk for hunk in result.stuck if _adapts_absent_call(hunks[hunk], before, merged)]
    if idle := [hunk for hunk in todo if hunk in unfit or _is_idle(hunk, before, after, merged, result.stuck)]:
        todo = [hunk for hunk in todo if hunk not in idle]
        result = merger.merge(todo)
    content = result.content
    for hunk, judged in hunks.items():
        if hunk in result.stuck:
            draft.stuck.append(Stuck(judged, result.stuck[hunk]))
        elif hunk not in todo and hunk in imports:
            content = with_includes(content, before, after, hunk)
        elif hunk not in todo and judged.status is not Status.FIXED:
            place = hunk.function or f"line {hunk.line}"
            draft.notes.append(f"left out the hunk at {place} of {change.path}, which this copy has no code or use for")
    spellings = ((b"".join(old), b"".join(new)) for old, new in result.renames.items())
    draft.notes += [f"wrote {new.decode()} for {old.decode()}" for old, new in spellings if (old + new).isascii()]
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


def _adapts_absent_call(judged: Judged, before: Source, own: Source) -> bool:
    """Does a hunk only change the arguments of a function that the tree's file never calls, in one that it lacks?"""
    hunk, reading = judged.hunk, judged.reading
    if not (hunk and hunk.function) or (reading and (reading.same_function or reading.fit >= FAIR_FIT)):
        return False
    opener = enclosing_opener(before, hunk.start, hunk.function_start)
    if opener is None or before.texts[opener] != b"(" or group_end(before, opener + 1) < hunk.end:
        return False
    callee, caller = before.texts[opener - 1], hunk.function.rpartition(":")[2].encode()
    return is_name(callee) and own.vocabulary.isdisjoint((callee, caller))


def _is_idle(hunk: Hunk, before: Source, after: Source, merged: Source, stuck: Collection[Hunk]) -> bool:
    """Is this a declaration not to be ported: a new one whose users were left out, or an old one that is still used?"""
    if not hunk.supporting:
        return False
    old, new = before.texts[hunk.start : hunk.end], after.texts[hunk.new_start : hunk.new_end]
    ported, includes = hunk not in stuck, hunk.imports and after.language.preprocessed
    brought = [name for name in _declared(new) - before.vocabulary if after.counts[name] > new.count(name)]
    dropped = [name for name in _declared(old) - after.vocabulary if before.counts[name] > old.count(name)]
    if brought and not includes and all(merged.counts[name] <= ported * new.count(name) for name in brought):
        return True
    still_used = any(merged.counts[name] > (not ported) * old.count(name) for name in dropped)
    return still_used or not (ported or new)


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
    tree = draft.judge.tree
    if path and tree.is_inside(path) and (called_for or tree.has_folder(posixpath.dirname(path))):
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
    if not (old and new and draft.read(new) is None and draft.judge.tree.is_inside(new)):
        return
    if content := draft.read(old):
        draft.contents[old] = None
        _record(draft, change, new, content)


def _record(draft: Draft, change: FileChange, path: str, content: bytes | None) -> None:
    draft.contents[path] = content
    draft.origins[path] = change
