"""Merges a patch's hunks into one file, function by function: by lines where that is safe, else by statements."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from upfix.code.align import shared_ends
from upfix.code.edits import Edit, apply_edits
from upfix.code.hunks import FunctionDiff, Hunk, Row, diff_units
from upfix.code.imports import modules_of
from upfix.code.layout import indented_alike, line_end_of
from upfix.code.match import counterpart, match_bodies
from upfix.code.merge import merge_lines
from upfix.code.renames import Phrase, Renames
from upfix.code.resolve import declared_in
from upfix.code.statements import Statement
from upfix.code.unit import Part, Unit
from upfix.port.merging.merge import FunctionMerge
from upfix.port.needs.uses import Use

_FUNCTIONS_CONSULTED = 4
"""For how the tree spells a name that the patched function has not used before."""
_LEFT_AFTER_RENAME = 0.5
"""A tree that has renamed something may keep up to this share of the old name's uses, in comments and macros."""

Targets = Mapping[Hunk, list[Part]]
"""The hunks to port, and the tree's functions that each is for. A new function is for none."""


@dataclass
class FileMerge:
    before: Unit
    after: Unit
    own: Unit
    known_renames: Renames
    was_upstreams: Callable[[Part, Statement], bool]
    try_lines: bool = True
    stuck: dict[Hunk, str] = field(default_factory=dict)
    renames: dict[Phrase, Phrase] = field(default_factory=dict)
    """Those that the new code was written with."""
    adapted: bool = False
    """A merge of lines would not have done."""

    def whole(self) -> bytes | None:
        """With every hunk, each in its own function; None where one does not fit."""
        functions = diff_units(self.before, self.after)
        parts = {function: function.counterpart_in(self.own) for function in functions}
        merged = self.merge(
            {hunk: [part] if part else [] for function, part in parts.items() for hunk in function.hunks}
        )
        return None if self.stuck else merged

    def merge(self, targets: Targets) -> bytes:
        """The file with those of the hunks that fit. The others are in `stuck`."""
        self.stuck = {}
        appended = {hunk.function: edit for hunk in targets if (edit := self._after_sibling(hunk.function))}
        jobs = self._jobs({hunk: parts for hunk, parts in targets.items() if hunk.function not in appended})
        edits = [*appended.values(), *(edit for job in jobs for edit in self._edits(*job))]
        try:
            return apply_edits(self.own.source, dict.fromkeys(edits))  # functions that are one here make one edit twice
        except ValueError:
            self.stuck = dict.fromkeys(targets, "the patch's changes overlap in the tree")
            return self.own.source

    @cached_property
    def _brought(self) -> Counter[Phrase]:
        hunks = (hunk for function in diff_units(self.before, self.after) for hunk in function.hunks)
        return Counter(row.new.words for hunk in hunks for row in hunk.rows if row.new and not row.old)

    def _after_sibling(self, function: FunctionDiff) -> Edit | None:
        """Places a new function among overloads and renamed ones, which the code around them cannot tell apart."""
        new = function.after
        if function.before or not (new and new.parent and new.statement):
            return None
        diffs = {diff.after: diff for diff in diff_units(self.before, self.after) if diff.after}
        renames_some = any(diff.before and diff.before.name != part.name for part, diff in diffs.items())
        if not (renames_some or new.name in self.before.by_name):
            return None
        replaced = diffs[new.parent].diff.row_of[new.statement].old if new.parent in diffs else None
        if any(diff.part.statement is replaced and not diff.after for diff in diff_units(self.before, self.after)):
            return None
        siblings = new.parent.children[: new.parent.children.index(new)]
        for distance, sibling in enumerate(reversed(siblings), 1):
            if not sibling.statement or sibling.statement.index + distance != new.statement.index:
                break
            diff = diffs.get(sibling)
            if diff is None or diff.before:
                own = diff.counterpart_in(self.own) if diff else counterpart(sibling, self.own)
                text = self.after.source[siblings[-1].end : new.end].replace(b"\r\n", b"\n")
                return Edit(own.end, own.end, text.replace(b"\n", line_end_of(self.own.source))) if own else None
        return None

    def _jobs(self, targets: Targets) -> Iterator[tuple[FunctionDiff, Part, dict[Row, Hunk | None]]]:
        """A function that comes or goes is a row of the one around it."""
        functions = diff_units(self.before, self.after)
        jobs: defaultdict[tuple[FunctionDiff, Part], dict[Row, Hunk | None]] = defaultdict(dict)
        for function in functions:
            changes_more = not function.hunks and function.before and function.after
            if changes_more and (part := function.counterpart_in(self.own)):
                jobs[function, part] = {}  # its comments, at least
        for hunk, parts in targets.items():
            function = hunk.function
            if function.before and function.after:
                self.stuck |= {} if parts else {hunk: f"the function {hunk.name} was not found"}
                for part in parts:
                    jobs[function, part] |= dict.fromkeys(hunk.rows, hunk)
            elif reason := self._why_not_whole(function, parts):
                self.stuck[hunk] = reason
            elif function.part.statement and (parts or function.after):
                holder = next((f for f in functions if function.part.parent in (f.before, f.after)), None)
                if holder and holder.before and holder.after and (part := holder.counterpart_in(self.own)):
                    jobs[holder, part][holder.diff.row_of[function.part.statement]] = hunk
                elif not (holder and (holder.before is None or holder.after is None)):
                    self.stuck[hunk] = f"the code around the function {hunk.name} was not found"
        for (function, part), rows in jobs.items():
            # A renamed function has a job of its own.
            separators = [row for row in function.diff.unchanged if row.new and row.any.words == row.new.words]
            yield function, part, dict.fromkeys(separators) | rows if rows else rows

    def _why_not_whole(self, function: FunctionDiff, parts: list[Part]) -> str:
        name = function.part.name
        if function.before is None:
            # An overload may take over the old head of one that the patch gives more parameters.
            changed = (other for other in diff_units(self.before, self.after) if other.before and other.after)
            rivals = set(parts).difference(other.counterpart_in(self.own) for other in changed)
            return f"the patch brings {name}, and the tree has another function of that name" if rivals else ""
        theirs = {statement.words for statement in function.before.body.code}
        for part in parts:
            if any(found.words not in theirs and not self.was_upstreams(part, found) for found in part.body.code):
                return f"the patch removes the function {name}, which the tree has changed"
        return ""

    def _edits(self, function: FunctionDiff, part: Part, rows: dict[Row, Hunk | None]) -> list[Edit]:
        assert function.before and function.after
        renames = self._renames(function, part, [row.new for row, hunk in rows.items() if hunk and row.new])
        is_whole = set(function.hunks) <= set(rows.values())
        texts = function.before.text, function.after.text, part.text
        lines_may_do = self.try_lines and is_whole and not self._is_respelled(rows, renames)
        by_lines = merge_lines(*texts) if lines_may_do else None
        has_functions = function.before.children or function.after.children or part.children
        if by_lines is not None and not has_functions and indented_alike(self.before.source, self.own.source):
            head, tail = shared_ends(part.text, by_lines)
            return [part.in_file(Edit(head, len(part.text) - tail, by_lines[head : len(by_lines) - tail]))]
        self.adapted |= by_lines is None and any(rows.values())
        merge = FunctionMerge(function.diff, function.after, part, rows, renames, self.was_upstreams, self._brought)
        edits = merge.edits()
        if merge.conflicts and is_whole and not has_functions and part.body.texts == function.before.body.texts:
            return [part.in_file(Edit(0, len(part.text), function.after.text))]  # only its layout differs
        for row, reason in merge.conflicts.items():
            if hunk := rows.get(row):
                self.stuck.setdefault(hunk, reason)
        return edits

    def _is_respelled(self, rows: dict[Row, Hunk | None], renames: Renames) -> bool:
        added = {word for hunk in set(rows.values()) if hunk for new in hunk.new for word in new.words}
        used = {old: new for old, new in renames.items() if added.issuperset(old)}
        self.renames |= used
        return bool(used)

    def _renames(self, function: FunctionDiff, part: Part, added: list[Statement]) -> dict[Phrase, Phrase]:
        """The function's own, and for a name that it lacks, those of the other functions that have it upstream."""
        assert function.before and function.after
        inside = [child for child in function.after.children if child.statement in added]
        words = {word for statement in added for word in statement.words}
        for child in inside:  # a new function's own variables keep their names
            words.update(name for name in child.body.vocabulary if not declared_in(child, name))
        renames, users = dict(self.known_renames), {function.after, *inside}
        for name in sorted(filter(self.own.language.is_name, words - part.body.vocabulary)):
            if name in self.before.source and self._is_scarce(name):
                renames |= {old: new for old, new in self._shown_elsewhere(name, users).items() if name in old}
        renames |= match_bodies(function.before.body, part.body).renames
        # To rename what the patch adds into what it removes would undo it.
        dropped = function.before.body.vocabulary - function.after.body.vocabulary
        sound = (item for item in renames.items() if self._may_be_renamed(function.before, *item))
        return {old: new for old, new in sound if dropped.isdisjoint(new) or not words.issuperset(old)}

    def _may_be_renamed(self, theirs: Part, old: Phrase, new: Phrase) -> bool:
        """Not where upstream has replaced one thing by another: by a library's, or by one that the tree has as well."""
        is_standard = theirs.unit.language.imports.standard_import(b"", old[0])
        if is_standard or (len(old) > 1 and modules_of(old[0], theirs.unit) and old[-1] != new[-1]):
            return False
        if old[-1] == new[-1] or (len(old) == 1 and declared_in(theirs, old[0])):
            return True
        return self._is_scarce(old[-1]) and new[-1] not in theirs.body.vocabulary

    def _is_scarce(self, name: bytes) -> bool:
        own, theirs = self.own.source.count(name), self.before.source.count(name)
        return own < _LEFT_AFTER_RENAME * theirs or not self.own.has(name)

    def _shown_elsewhere(self, name: bytes, users: set[Part]) -> dict[Phrase, Phrase]:
        """A variable's other name holds for its own function alone, so it takes two functions that agree, or all."""
        # Another object's member of that name may be another thing.
        owners = {Use.at(part, at).owner for part, at in self.after.occurrences(name) if part in users}
        holders = dict.fromkeys(part for part, at in self.before.occurrences(name) if Use.at(part, at).owner in owners)
        pairs = [(theirs, own) for theirs in holders if (own := counterpart(theirs, self.own))][:_FUNCTIONS_CONSULTED]
        shown = [item for theirs, own in pairs for item in match_bodies(theirs.body, own.body).renames.items()]
        return {old: new for old, new in shown if shown.count((old, new)) > 1 or not self.own.has(name)}
