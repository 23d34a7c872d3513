"""How a later commit's code meets an earlier one's: blame, without walking the commits between them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from upfix.code.changed import line_diff
from upfix.relate.diffs import Diff, FileDiff, Line, same_files
from upfix.relate.uses import new_names_used

_LISTED = re.compile(
    rb"#\s*(?:include|define)|(?:import|from|use|using|require)\s|static\s+(?:const|final)|[A-Z_]+\s*="
)
"""Imports and constants stand together by convention, whatever they are for."""


@dataclass(frozen=True, slots=True)
class Overlap:
    rewritten: int = 0
    """Lines that the earlier commit wrote and the later one changes or removes."""
    removed: int = 0
    """All the lines that the later one changes or removes in those files."""
    added: int = 0
    """All the lines that the later one adds."""
    adjoining: bool = False
    """The later one adds or removes lines among or next to the earlier one's."""
    path: str = ""
    names: tuple[str, ...] = ()
    """What the earlier one defines and the later one uses."""

    def __bool__(self) -> bool:
        return bool(self.rewritten or self.adjoining or self.names)

    @property
    def incidental(self) -> bool:
        """The later one is about other lines, and meets a few of these on its way."""
        return 0 < self.rewritten <= 2 and 8 * self.rewritten < self.removed

    @property
    def focused(self) -> bool:
        """A good part of what the later one replaces is the earlier one's."""
        return self.rewritten > 0 and 3 * self.rewritten >= self.removed

    @property
    def mostly_new(self) -> bool:
        return self.added > 20 + 3 * self.removed

    def __str__(self) -> str:
        facts = []
        if self.rewritten:
            facts.append(f"rewrites {self.rewritten} of its lines in {self.path}")
        elif self.adjoining:
            facts.append(f"builds next to its lines in {self.path}")
        if self.names:
            facts.append(f"uses {', '.join(self.names[:3])}, which it defines")
        return "; ".join(facts)


def overlap(earlier: Diff, later: Diff) -> Overlap:
    rewritten = removed = 0
    adjoining, path = False, ""
    for first, second in same_files(earlier, later):
        removed += len(second.removed)
        near = list(_beside_changes(second))
        if {line.text for line in first.added}.isdisjoint(line.text for line in (*second.removed, *near)):
            continue
        written = _carry(first, second)
        here = sum(line.old in written for line in second.removed)
        beside = any(line.old in written for line in near)
        path = second.file.path if here or (beside and not path) else path
        rewritten, adjoining = rewritten + here, adjoining or beside
    added = sum(len(file.added) for file in later.files.values())
    return Overlap(rewritten, removed, added, adjoining, path, new_names_used(earlier, later))


def _carry(first: FileDiff, second: FileDiff) -> set[int]:
    """The numbers, in the file that `second` starts from, of the lines that `first` added and that are still there."""
    if first.file.new_blob == second.file.old_blob:
        return {line.new for line in first.added}
    hunks = line_diff(first.content(first.file.new_blob), second.content(second.file.old_blob), 0).hunks
    # Git numbers a side with no lines by the line before it.
    starts = [hunk.old_start + (not hunk.old_lines) for hunk in hunks]
    carried = set()
    for line in first.added:
        if not (passed := bisect_right(starts, line.new)):
            carried.add(line.new)
        elif (beyond := line.new - starts[passed - 1] - (hunk := hunks[passed - 1]).old_lines) >= 0:
            carried.add(hunk.new_start + max(hunk.new_lines, 1) + beyond)
    return carried


def _beside_changes(diff: FileDiff) -> Iterator[Line]:
    """The unchanged lines of code just before and just after each changed one."""
    for hunk in diff.hunks:
        for one, other in pairwise(hunk):
            kept = [line for line in (one, other) if line.old >= 0 and line.new >= 0]
            if len(kept) == 1 and not _LISTED.match(kept[0].text):
                yield kept[0]
