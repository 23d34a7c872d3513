"""Ports what fits of a patch, and finds the few lines of the tree that each other hunk is about.

git's markers span all that both sides have changed between two equal lines. Here a hunk is looked for in its own
function, and lines that differ only a little still count as the same.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from upfix.code.align import Change, changes
from upfix.code.hunks import FunctionDiff, Hunk
from upfix.code.lines import nearest_line, pair_lines
from upfix.code.merge import Clash, split_lines
from upfix.code.statements import Statement
from upfix.code.tokens import BOM
from upfix.code.unit import Part, Unit
from upfix.model import Patch
from upfix.port.draft import Draft
from upfix.port.ladder import by_functions
from upfix.scan.judge import Judge, Judged

_MOST_BYSTANDERS = 10
"""A conflict takes in up to so many lines that the patch does not change, if that lets it end at shared lines."""


def partial_port(judge: Judge, patch: Patch, later: Sequence[Patch]) -> tuple[Draft, dict[str, list[Clash]]]:
    """A draft with the hunks that fit and, for each of its files, the clashes of those that do not."""
    hunks = list(judge.hunks(patch, later))
    left: list[Judged] = []
    while True:
        fitting = [judged for judged in hunks if not any(judged is other for other in left)]
        draft = Draft(judge, patch, later, fitting, is_partial=bool(left))
        by_functions(draft)
        if not draft.stuck:
            break
        left += [judged for judged in fitting if any(_goes_with(judged, stuck.judged) for stuck in draft.stuck)]
    by_function: defaultdict[tuple[str, FunctionDiff, Part | None], list[Judged]] = defaultdict(list)
    for judged in left:
        if judged.hunk and judged.path:
            by_function[judged.path, judged.hunk.function, judged.facts.part if judged.facts else None].append(judged)
    clashes: defaultdict[str, list[Clash]] = defaultdict(list)
    for (path, function, part), group in by_function.items():
        draft.write(path, draft.read(path), group[0].change)
        found = in_function(function, [judged.hunk for judged in group if judged.hunk], draft.unit(path), part)
        clashes[path] += [clash for clash in found if clash not in clashes[path]]
    return draft, clashes


def lines_of(source: bytes) -> list[bytes]:
    return split_lines(source.removeprefix(BOM).replace(b"\r\n", b"\n"))


def clashes_of(base: list[bytes], theirs: list[bytes], own: list[bytes], wanted: Sequence[Change]) -> Iterator[Clash]:
    """A clash in `own` for some changes from `base` to `theirs`. Changes with no shared line between them are one."""
    pairs = pair_lines(base, own)
    for change in _joined(wanted, pairs):
        left = max((at for at in pairs if at < change.a_start), default=-1)
        right = min((at for at in pairs if at >= change.a_end), default=len(base))
        start, end = pairs.get(left, -1) + 1, pairs.get(right, len(own))
        old, new = base[change.a_start : change.a_end], theirs[change.b_start : change.b_end]
        above, below = base[left + 1 : change.a_start], base[change.a_end : right]
        inside = [pairs[at] for at in range(change.a_start, change.a_end) if at in pairs]
        if old and change.a_start in pairs and change.a_end - 1 in pairs:
            yield Clash(inside[0], inside[-1] + 1, old, new)
        elif max(len(above) + len(below), end - start - len(old)) <= _MOST_BYSTANDERS:
            yield Clash(start, end, above + old + below, above + new + below)
        elif inside:
            yield Clash(inside[0], inside[-1] + 1, old, new)
        elif len(above) <= len(below):
            yield Clash(at := min(start + len(above), end), min(at + len(old), end), old, new)
        else:
            at = max(end - len(below), start)
            yield Clash(max(at - len(old), start), at, old, new)


def _joined(wanted: Sequence[Change], pairs: dict[int, int]) -> list[Change]:
    joined: list[Change] = []
    for change in wanted:
        between = range(joined[-1].a_end, change.a_start) if joined else None
        if between is not None and len(between) <= 2 * _MOST_BYSTANDERS and not any(at in pairs for at in between):
            joined[-1] = joined[-1]._replace(a_end=change.a_end, b_end=change.b_end)
        else:
            joined.append(change)
    return joined


def _goes_with(judged: Judged, stuck: Judged) -> bool:
    """Is it left out with a hunk that is stuck? A whole file is, and so are hunks in a block that comes or goes."""
    if judged is stuck or not (judged.hunk and stuck.hunk):
        return judged is stuck
    if judged.path != stuck.path or judged.change != stuck.change:
        return False
    if stuck.change.new_blob is None:
        return True
    moved_blocks = {row.any for row in stuck.hunk.rows if not (row.old and row.new)}
    sides = [*judged.hunk.old, *judged.hunk.new]
    return any(not moved_blocks.isdisjoint(statement.ancestors()) for statement in sides)


def in_function(function: FunctionDiff, hunks: Sequence[Hunk], own: Unit, part: Part | None) -> Iterator[Clash]:
    """`part` is the tree's function as the scan found it, before the hunks that fit went into the file."""
    namesakes = own.by_name.get(part.name, []) if part else []
    place = min(namesakes, key=lambda other: abs(other.start - part.start)) if part and namesakes else None
    base, theirs, ours = (lines_of(unit.source) for unit in (*function.units, own))
    old_lines = {line for hunk in hunks for line in _lines_with(function.before, hunk, hunk.old)}
    new_lines = {line for hunk in hunks for line in _lines_with(function.after, hunk, hunk.new)}
    base_at = their_at = our_at = 0
    if place is None and function.before and function.after and function.part.name:
        line = nearest_line(function.before.unit.source, own.source, function.before.unit.line(function.before.start))
        around = own.part_at(sum(map(len, split_lines(own.source)[: line - 1])))
        is_inside = around.name and line > own.line(around.start)
        at = own.line(around.end - 1) if is_inside else min(line - 1, len(ours))
        # The tree lacks the function. A hunk alone would say little, so all of it is shown, between the tree's own.
        yield Clash(at, at, _cut(base, function.before)[1], _cut(theirs, function.after)[1])
        return
    if place and place.name and function.part.name:
        (base_at, base), (their_at, theirs) = _cut(base, function.before), _cut(theirs, function.after)
        our_at, ours = _cut(ours, place)
    if not base and place and place.name:
        yield Clash(our_at, our_at + len(ours), [], theirs)
        return
    wanted = [
        change
        for change in changes(base, theirs)
        if old_lines.intersection(range(base_at + change.a_start, base_at + change.a_end))
        or new_lines.intersection(range(their_at + change.b_start, their_at + change.b_end))
    ]
    for clash in clashes_of(base, theirs, ours, wanted):
        yield clash._replace(start=our_at + clash.start, end=our_at + clash.end)


def _lines_with(part: Part | None, hunk: Hunk, statements: Sequence[Statement]) -> Iterator[int]:
    """The lines, from 0, of one side of a hunk, with the braces of each block that comes or goes."""
    for statement in statements if part else ():
        row = hunk.function.diff.row_of[statement]
        braces = () if row.old and row.new else (statement.opener, statement.closer)
        for found in filter(None, (statement, *braces)):
            assert part
            start, end = part.span(found, found)
            yield from range(part.unit.line(start) - 1, part.unit.line(end))


def _cut(lines: list[bytes], part: Part | None) -> tuple[int, list[bytes]]:
    """Where a function starts among its file's lines, and its own."""
    if part is None:
        return 0, []
    first = part.unit.line(part.start) - 1
    return first, lines[first : part.unit.line(part.end - 1)]
