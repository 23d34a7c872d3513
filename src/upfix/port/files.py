"""Ports a patch's code files: chooses the hunks that the tree needs, and adds, deletes and renames files."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from upfix.code.brackets import depths
from upfix.code.hunks import Hunk
from upfix.code.imports import imports_of, modules_of, uses_outside_imports
from upfix.code.languages import is_binary
from upfix.code.merge import merge_lines
from upfix.code.resolve import declarations
from upfix.code.unit import Part, Unit, unit_of
from upfix.model import FileChange
from upfix.port.draft import Draft, RefusedError, Stuck, shown
from upfix.port.merging.functions import FileMerge
from upfix.port.merging.wrappers import merge_behind_wrappers
from upfix.port.needs.imports import garbles_imports, with_unused_imports
from upfix.results import Rung, Status
from upfix.scan.facts import FAIR_CONTEXT, Facts
from upfix.scan.hunks import is_supporting, only_imports
from upfix.scan.judge import Judged, judged_files
from upfix.scan.rules import Weight, taken_back_by_the_fix

Merger = Callable[[Draft, FileChange, str, Sequence[Judged]], None]
"""Merges some hunks of one of the patch's files into one of the tree's. What does not fit goes to `Draft.stuck`."""


def port_code(draft: Draft, merger: Merger) -> None:
    by_file: defaultdict[tuple[FileChange, str | None], list[Judged]] = defaultdict(list)
    for judged in draft.hunks:
        by_file[judged.change, judged.path].append(judged)
    for (change, path), hunks in by_file.items():
        if path is None:
            draft.notes += [f"left out {change.path}, which this copy does not have"] if change.old_blob else []
        elif change.new_blob is None:
            _delete(draft, change, path, hunks)
        elif draft.read(path) == draft.sides(change)[0].source and not draft.renames:
            draft.write(path, draft.sides(change)[1].source, change)
        elif hunks[0].hunk is None:
            _merge_without_statements(draft, change, path, hunks[0])
        else:
            merger(draft, change, path, hunks)
    for change in judged_files(draft.patch):
        if change.old_blob is None and draft.judge.path_of(change) is None:
            _add(draft, change)
        elif change.old_blob and change.new_blob and change.old_path != change.path:
            _rename(draft, change)


def merge_whole_file(draft: Draft, change: FileChange, path: str, hunks: Sequence[Judged]) -> None:
    """A `Merger` that does as git does."""
    before, after = draft.sides(change)
    if (merged := merge_lines(before.source, after.source, draft.read(path) or b"")) is None:
        draft.stuck.append(Stuck(hunks[0], "the tree has changed the lines that the patch changes"))
    else:
        draft.write(path, merged, change)


def merge_functions(draft: Draft, change: FileChange, path: str, hunks: Sequence[Judged], *, try_lines: bool) -> None:
    """A `Merger`. Imports that do not fit are left out, since those that the ported code needs are added afterwards."""
    before, after = draft.sides(change)
    own = unit_of(draft.read(path) or b"", before.language)
    merge = FileMerge(before, after, own, draft.renames, partial(draft.was_upstreams, change), try_lines)
    if wrapped := merge_behind_wrappers(merge):
        draft.reach(Rung.TOKENS)
        draft.write(path, wrapped, change)
        return
    judged_of = {judged.hunk: judged for judged in reversed(hunks) if judged.hunk}
    targets: defaultdict[Hunk, list[Part]] = defaultdict(list)
    for judged in filter(_is_needed, hunks):
        assert judged.hunk
        targets[judged.hunk] += [_in_unit(judged.facts.part, own)] if judged.facts else []
    merged = unit_of(merge.merge(targets), own.language)
    garbled = any(map(only_imports, targets)) and garbles_imports(own, merged, after)
    imports = [hunk for hunk in targets if only_imports(hunk)]
    unfit = [
        hunk
        for hunk in imports
        if garbled or hunk in merge.stuck or (merge.adapted and _is_among_other_imports(judged_of[hunk]))
    ]
    unfit += [
        hunk
        for hunk in merge.stuck
        if judged_of[hunk].weight is Weight.NONE or _adapts_absent_call(judged_of[hunk], own)
    ]
    unused = (
        hunk for hunk in targets if not draft.is_partial and _is_idle(hunk, merged, ported=hunk not in merge.stuck)
    )
    if idle := [*unfit, *unused]:
        merged = unit_of(merge.merge({h: parts for h, parts in targets.items() if h not in idle}), own.language)
    for hunk, judged in reversed(judged_of.items()):
        if hunk in merge.stuck:
            draft.stuck.append(Stuck(judged, merge.stuck[hunk]))
        elif hunk in unfit and only_imports(hunk):
            merged = with_unused_imports(merged, hunk)
        elif (hunk in idle or hunk not in targets) and judged.status is not Status.FIXED and not only_imports(hunk):
            place = hunk.function.part.title
            draft.notes.append(f"left out a hunk in {place} of {change.path}, which this copy has no code or use for")
    draft.notes += [f"wrote {shown(b''.join(new))} for {shown(b''.join(old))}" for old, new in merge.renames.items()]
    draft.reach(Rung.TOKENS if merge.adapted else Rung.LINES)
    draft.write(path, merged.source, change)


def _in_unit(part: Part, unit: Unit) -> Part:
    """The same function, where another of the patch's files has been merged into its file since the scan."""
    if part.unit is unit:
        return part
    namesakes = unit.by_name.get(part.name, [])
    if len(namesakes) != len(part.unit.by_name[part.name]):
        raise RefusedError(f"two of the patch's files change {part.title} in ways that do not fit together")
    return namesakes[part.unit.by_name[part.name].index(part)]


def _is_needed(judged: Judged) -> bool:
    """Code that is not here needs no fix, but a function that is here may, and so may a new declaration."""
    hunk, facts = judged.hunk, judged.facts
    if hunk and facts and judged.status is Status.FIXED and only_imports(hunk):
        return facts.progress < 1
    if hunk is None or judged.status is not Status.ABSENT:
        return not judged.status.clean
    if judged.rule == taken_back_by_the_fix.__name__:  # so that the tree is sound after each patch
        return facts is not None
    if facts is None or facts.progress == 1 or not facts.same_function:
        return False
    return bool(hunk.new) if hunk.name else not hunk.old


def _is_among_other_imports(judged: Judged) -> bool:
    """Then a new import goes by the order of the tree's. One that gives a name another source must be merged."""
    facts = judged.facts
    if facts is None or (facts.context == 1 and _has_only_upstreams(facts)):
        return False
    before, after = facts.hunk.function.units
    new = [item for item in imports_of(after) if item.module not in modules_of(item.name, before)]
    return all(
        item.name and not modules_of(item.name, before) and any(uses_outside_imports(after, item.name)) for item in new
    )


def _has_only_upstreams(facts: Facts) -> bool:
    theirs = {statement.words for statement in facts.hunk.function.diff.before.code}
    return theirs.issuperset(facts.code)


def _adapts_absent_call(judged: Judged, own: Unit) -> bool:
    """Does a hunk only change the arguments of functions that the tree's file never calls?"""
    hunk, facts = judged.hunk, judged.facts
    if hunk is None or (facts and not facts.same_function and facts.context >= FAIR_CONTEXT):
        return False
    for row in hunk.rows:
        if not (row.old and row.new):
            return False
        outside = [[word for word, depth in depths(side.words) if not depth] for side in (row.old, row.new)]
        callees = [word for word, following in pairwise(outside[0]) if following == b"("]
        if outside[0] != outside[1] or not any(own.language.is_name(name) and not own.has(name) for name in callees):
            return False
    return True


def _is_idle(hunk: Hunk, merged: Unit, *, ported: bool) -> bool:
    """Is this a declaration not to be ported: a new one whose users were left out, or an old one that is still used?"""
    if not is_supporting(hunk) or (only_imports(hunk) and merged.language.imports.bound_name is None):
        return False
    before, after = hunk.function.units
    old, new = ([word for statement in side for word in statement.words] for side in (hunk.old, hunk.new))
    brought = [name for name in _declared(hunk, after) if not before.has(name) and after.count(name) > new.count(name)]
    if brought and all(merged.count(name) <= (new.count(name) if ported else 0) for name in brought):
        return True
    dropped = [name for name in _declared(hunk, before) if not after.has(name) and before.count(name) > old.count(name)]
    is_still_used = any(merged.count(name) > (0 if ported else old.count(name)) for name in dropped)
    return is_still_used or not (ported or new)


def _declared(hunk: Hunk, unit: Unit) -> set[bytes]:
    """The names that one side of a hunk outside functions declares."""
    function = hunk.function
    part, side = (function.before, hunk.old) if unit is function.units[0] else (function.after, hunk.new)
    if hunk.name:
        return {part.bare_name} if part else set()
    names = {word.strip(b'"').rpartition(b"/")[2] for statement in side for word in statement.words}
    found = (item for name in filter(unit.language.is_name, names) for item in declarations(unit, name))
    return {item.name for item in found if item.statement in side}


def _merge_without_statements(draft: Draft, change: FileChange, path: str, judged: Judged) -> None:
    """A change to a binary file, or to comments and spacing alone."""
    before, after = (side.source for side in draft.sides(change))
    own = draft.read(path) or b""
    merged = None if is_binary(own) else merge_lines(before, after, own)
    if merged is None and judged.weight is not Weight.NONE and judged.status is not Status.FIXED:
        draft.stuck.append(Stuck(judged, "it is not text, and the tree's differs from upstream's"))
    draft.write(path, merged or own, change)


def _add(draft: Draft, change: FileChange) -> None:
    """A new file goes where the copy has its neighbours, or where code that was ported calls for it."""
    path, tree, after = draft.judge.copy.expected(change.path), draft.judge.tree, draft.sides(change)[1]
    stem = posixpath.basename(change.path).partition(".")[0]
    names = {stem, posixpath.basename(posixpath.dirname(change.path)), *(part.name for part in after.parts)}
    called_for = any(
        (content or b"").count(word) > (tree.read(edited) or b"").count(word)
        for edited, content in draft.contents.items()
        for word in (name.encode(errors="surrogateescape") for name in names if name)
    )
    if path and tree.is_inside(path) and (called_for or tree.has_folder(posixpath.dirname(path))):
        draft.write(path, after.source, change)
    elif called_for:
        raise RefusedError(f"it needs the new file {change.path}, which has no place in this copy")
    else:
        draft.notes.append(f"left out {change.path}, which is in a part that this copy does not have")


def _delete(draft: Draft, change: FileChange, path: str, hunks: Sequence[Judged]) -> None:
    theirs, own = draft.sides(change)[0], draft.unit(path)
    known = {statement.words for part in theirs.parts for statement in part.body.code}
    others = ((part, found) for part in own.parts for found in part.body.code if not found.is_nested_function)
    if all(found.words in known or draft.was_upstreams(change, part, found) for part, found in others):
        draft.write(path, None, change)
    else:
        draft.stuck.append(Stuck(hunks[0], "the patch deletes this file, and the tree has changed it"))


def _rename(draft: Draft, change: FileChange) -> None:
    """Follow upstream's rename where the copy still has upstream's old name."""
    old, new = (draft.judge.copy.expected(path) for path in (change.old_path, change.path))
    if not (old and new and draft.read(new) is None and draft.judge.tree.is_inside(new)):
        return
    if content := draft.read(old):
        draft.contents[old] = None
        draft.write(new, content, change)
