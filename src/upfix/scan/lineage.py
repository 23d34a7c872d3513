"""What upstream did to a hunk's place before the fix and after it."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from zlib import crc32

from upfix.code.body import Body
from upfix.code.fingerprint import fingerprint, statements_of, telling
from upfix.code.hunks import FunctionDiff, Hunk, diff_units
from upfix.code.renames import Phrase
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Unit
from upfix.history import FileHistory, Version
from upfix.model import FileChange
from upfix.scan.facts import SURE_CONTEXT, Facts, facts_of
from upfix.scan.hunks import landmarks
from upfix.scan.versions import statement_hashes

_COMMITS_TRIED = 4
"""Of those that brought code which the tree has at a hunk, the ones that brought most."""
_COMMITS_FOLLOWED = 12
"""Of those that changed code which it lacks there. Each costs a diff, and few places are changed more often."""
_NEGLIGIBLE = 0.002
"""A statement with less weight is not followed further back."""


@dataclass(frozen=True)
class HunkLineage:
    """It is asked only where the code leaves a doubt."""

    hunk: Hunk
    change: FileChange
    facts: Facts | None
    base: Facts | None
    history: FileHistory | None
    later_changes: Sequence[FileChange]
    """Those of the fix's later patches, to this file."""
    files: tuple[Unit | None, Unit | None]
    """The version that the tree's file is nearest to, and that file."""
    older_files: Callable[[], list[bytes]]
    """The tree's files that have upstream's own code from before the fix at the hunk's place."""
    unit: Callable[[str | None], Unit | None]
    """Upstream's file, by its blob."""

    def own_edits(self) -> tuple[set[Phrase], set[Phrase]]:
        """The statements that the tree has taken out of the file, and those that it has put in."""
        base, own = self.files
        hunks = [hunk for function in diff_units(base, own) for hunk in function.hunks] if base and own else []
        return {old.words for hunk in hunks for old in hunk.old}, {new.words for hunk in hunks for new in hunk.new}

    @cached_property
    def started_from(self) -> Unit | None:
        """The version that the tree's file is nearest to, also where that is not clearly on one side of the fix."""
        base, own = self.files
        if base or not (own and self.history):
            return base
        distances = self.history.distances(statement_hashes(own.source, self.change.path))
        return self.unit(self.history.versions[distances.index(min(distances))].blob)

    def has_later_code(self, body: Body) -> bool:
        """Has one of the tree's functions a statement that upstream wrote only after the fix?"""
        own = set(map(crc32, telling(fingerprint(body.source, body.language))))
        new = own - statement_hashes(self.hunk.function.units[1].source, self.change.path)
        base = self.started_from
        new -= statement_hashes(base.source, self.change.path) if base else set()
        return any(version.gains(new) for version in self._descendants)

    def replaced_elsewhere(self) -> bool:
        """Has the tree taken a later commit that put other code in the file for what the hunk adds? No revert does."""
        base, own = (unit and statement_hashes(unit.source, self.change.path) for unit in self.files)
        added = set(map(crc32, telling(landmarks(self.hunk).added)))
        known = statement_hashes(self.hunk.function.units[0].source, self.change.path) | (base or set())
        for version in (found for found in self._descendants if added and 2 * found.loses(added) > len(added)):
            brought = set(array("I", version.gained)) - known
            if own and len(brought & own) > SURE_CONTEXT * len(brought):
                return True
        return False

    def taken_back(self) -> bool:
        """Does a later patch of the same fix take the hunk back, and has the tree no trace of it?"""
        if self.facts and not self.facts.same_function and any(not later.after for later in self._follow_ups):
            return True  # that patch removes the function, and the place found is only its successor
        if not self.later_changes or self.hunk.old:
            return False
        gone = {old.words for later in self._follow_ups for hunk in later.hunks for old in hunk.old}
        last = self._follow_ups[-1].after if self._follow_ups else None
        left = {statement.words for statement in last.body.code} if last else set()
        added = [new.words for new in self.hunk.new]
        return gone.issuperset(added) and not left.issuperset(added) and not (self.facts and self.facts.added)

    def rewritten_later(self) -> bool:
        """Each statement of the hunk must be there, or have been replaced by a later commit that the tree has."""
        if self.facts is None or self.facts.as_before:
            return False
        replaced: set[Phrase] = set()
        restored: set[Phrase] = set()

        def is_there(facts: Facts) -> bool:
            rows = [row for row in facts.hunk.rows if row.any.kind is not Kind.DIRECTIVE] or facts.hunk.rows
            lacking = {row.new.words for row in rows if row.new and not facts.has_whole(row)}
            stale = {old.words for old in facts.hunk.old}.intersection(facts.code[1:-1])
            return lacking <= replaced and stale <= restored

        for later in reversed(self._later):
            replaced.update([old.words for old, new in _rewordings(later) if new.words in replaced])
            hunks = later.hunks if self._has_taken(later) else []
            for hunk in [hunk for hunk in hunks if is_there(facts_of(hunk, self.facts.part))]:
                replaced.update(old.words for old in hunk.old)
                restored.update(new.words for new in hunk.new)
        return is_there(self.facts) and any(new.words in replaced for new in self.hunk.new)

    def after_the_whole_fix(self) -> Facts | None:
        """What upstream's function shows of the hunk once the fix's later patches have changed it, if any does."""
        last = self._follow_ups[-1].after if self._follow_ups else None
        return facts_of(self.hunk, last) if last else None

    def later_statements(self) -> set[Phrase]:
        """Those of the hunk's function in the later versions that the tree has code from."""
        return {statement.words for later in self._later if later.after for statement in later.after.body.code}

    @cached_property
    def inherited(self) -> tuple[float, float] | None:
        """How much of the code around the hunk, and of what it changes, descends from the tree's."""
        history, marks = self.history, landmarks(self.hunk)
        if history is None or not self.older_files():
            return None
        # A statement that the file has several times may be in the tree for the sake of another place.
        times = Counter(statements_of(self.hunk.function.units[0].source, self.hunk.function.units[0].language))
        near, core = ({found for found in place if times[found] < 2} or place for place in (marks.near, marks.core))
        shares = (
            (
                _inherited_share(history, self.change.old_blob, near, own),
                _inherited_share(history, self.change.old_blob, core or near, own),
            )
            for own in (statement_hashes(content, self.change.path) for content in self.older_files())
        )
        return max(shares, default=None)

    def _has_taken(self, later: FunctionDiff) -> bool:
        """That the fix's code is gone proves nothing, as the tree may never have had it.

        It takes code that the commit brought, or the loss of code that it removed and that the tree once had.
        """
        own = _statements(self.facts)
        before = {statement.words for statement in self.hunk.function.diff.before.code}
        brought = {new.words for hunk in later.hunks for new in hunk.new} - before
        removed = {old.words for hunk in later.hunks for old in hunk.old} & _statements(self.base)
        return later in self._follow_ups or bool(brought & own or removed - own)

    @cached_property
    def _descendants(self) -> list[Version]:
        """The file's versions after the hunk's."""
        if (history := self.history) is None:
            return []
        later = (history.versions[at] for at in sorted(history.descendants(self.change.new_blob))[1:])
        return [version for version in later if version.base >= 0]

    @cached_property
    def _follow_ups(self) -> list[FunctionDiff]:
        return list(self._diffs((change.old_blob, change.new_blob) for change in self.later_changes))

    @cached_property
    def _later(self) -> list[FunctionDiff]:
        """Changes to the hunk's function that took away what it added or brought what the tree has there, in order."""
        history, facts = self.history, self.facts
        if history is None or facts is None or not facts.statements:
            return self._follow_ups
        before = statement_hashes(self.hunk.function.units[0].source, self.change.path)
        own = set(map(crc32, facts.part.body.fingerprint(facts.statements[0], facts.statements[-1]))) - before
        later = self._descendants
        bringing = sorted((v for v in later if v.gains(own)), key=lambda version: -version.gains(own))[:_COMMITS_TRIED]
        # What the tree lacks here, of the hunk and around it, is followed through the forms that commits give it.
        forms = {new.words for new in self.hunk.new if new.kind is not Kind.DIRECTIVE}
        forms |= {old.words for old in (self.base.statements if self.base else ())} - _statements(facts)
        kept = before & statement_hashes(facts.part.unit.source, self.change.path)
        hashes = _hashes(forms, self.hunk.function.diff.after) - kept
        found, taking = list(self._follow_ups), 0
        for version in later:
            takes = taking < _COMMITS_FOLLOWED and bool(version.loses(hashes))
            taking += takes
            if not (takes or version in bringing):
                continue
            for diff in self._diffs([(history.versions[version.base].blob, version.blob)]):
                found.append(diff)
                forms.update([new.words for old, new in _rewordings(diff) if old.words in forms])
                hashes |= _hashes(forms, diff.diff.after) - kept
        return list(dict.fromkeys(found))

    def _diffs(self, blobs: Iterable[tuple[str | None, str | None]]) -> Iterator[FunctionDiff]:
        name = (self.hunk.function.after or self.hunk.function.part).name
        for before, after in ((self.unit(old), self.unit(new)) for old, new in blobs):
            if before and after:
                yield from (diff for diff in diff_units(before, after) if diff.part.name == name)


def _hashes(forms: set[Phrase], body: Body) -> set[int]:
    return {crc32(text) for found in body.code if found.words in forms for text in body.fingerprint(found, found)}


def _rewordings(function: FunctionDiff) -> list[tuple[Statement, Statement]]:
    return [(row.old, row.new) for hunk in function.hunks for row in hunk.rows if row.old and row.new]


def _statements(facts: Facts | None) -> set[Phrase]:
    return {statement.words for statement in facts.part.body.code} if facts else set()


def _inherited_share(history: FileHistory, blob: str | None, place: Iterable[bytes], own: set[int]) -> float:
    """How much of the statements at a place in version `blob` is, or replaced, code that the tree has.

    Going back in time, the commit that brought a statement passes its weight on to the statements that it removed: all
    of it if it removed as many as it brought, none if it only added. So new code ends with no weight in an older tree,
    and rewritten code with much.
    """
    statements = set(map(crc32, place))
    weights = dict.fromkeys(statements - own, 1.0)
    found = float(len(statements & own))
    for version in takewhile(lambda _: weights, reversed(history.line_to(blob))):
        gained = array("I", version.gained)
        if weight := sum(map(weights.pop, weights.keys() & gained)):
            lost = array("I", version.lost)
            share = weight / max(len(gained), len(lost))
            for statement in lost:
                if statement in own:
                    found += share
                elif share > _NEGLIGIBLE:
                    weights[statement] = weights.get(statement, 0) + share
    return found / max(len(statements), 1)
