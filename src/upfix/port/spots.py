"""Finds the tokens of the tree that one change replaces, or the point where it inserts."""

from collections.abc import Iterator
from dataclasses import dataclass

from upfix.code.align import Change, similarity
from upfix.code.tokens import CLOSERS, DEDENT, INDENT, LAYOUT, NEWLINE, OPENERS, is_name
from upfix.port.renames import Renames, renamed
from upfix.scan.place import Alignment
from upfix.scan.source import Source

_STATEMENT_ENDS = frozenset((b";", b"{", b"}", b":", *LAYOUT))
_CONTINUES = frozenset(b"( [ , . -> = + - * / % & | && || ? < > == != <= >= << >> += => else".split())
_ASSIGNS = frozenset((b"=", b":="))
_LONGEST_STATEMENT = 60
_SAME_STATEMENT = 0.6
_INLINE_DRIFT = 8


class NoSpotError(Exception):
    """Why a change cannot be placed."""


@dataclass(frozen=True)
class Spots:
    """One stretch of upstream's file, aligned with the tree's."""

    before: Source
    after: Source
    own: Source
    alignment: Alignment
    renames: Renames

    def find(self, change: Change) -> tuple[int, int] | None:
        """The tree's tokens that give way to the change's new ones; None where there is nothing to do."""
        if change.a_start == change.a_end:
            whole = _starts_statement(self.after, change.b_start) and _starts_statement(self.after, change.b_end)
            point = self._between_statements(change) if whole else self._within_statement(change.a_start)
            return point, point
        return self._replaced(change)

    def _replaced(self, change: Change) -> tuple[int, int] | None:
        places, own = self.alignment.places, self.own.texts
        old = self.before.texts[change.a_start : change.a_end]
        new = renamed(self.after.texts[change.b_start : change.b_end], self.renames)
        left, right = self._anchor(change.a_start - 1), self._anchor(change.a_end)
        starts = [at for at in (places.get(change.a_start), None if left is None else left + 1) if at is not None]
        last = places.get(change.a_end - 1)
        ends = [at for at in (None if last is None else last + 1, right) if at is not None]
        for form in (old, renamed(old, self.renames)):
            for start in (*starts, *(end - len(form) for end in ends)):
                if own[start : start + len(form)] == form and self._in_context(change, start, start + len(form)):
                    return start, start + len(form)
        if left is not None and right is not None and own[left + 1 : right] == new:
            return None
        for start in starts:
            for end in ends:
                if self._is_drifted_form(change, start, end):
                    return start, end
        raise NoSpotError("the tree has other code where the patch removes or replaces some")

    def _is_drifted_form(self, change: Change, start: int, end: int) -> bool:
        """Are these the whole statements that the patch removes, in another spelling but with nothing of their own?"""
        whole = all(_starts_statement(self.before, at) for at in (change.a_start, change.a_end))
        if not (whole and start < end and _starts_statement(self.own, start) and _starts_statement(self.own, end)):
            return False
        old, own = renamed(self.before.texts[change.a_start : change.a_end], self.renames), self.own.texts[start:end]
        unknown = {token for token in own if is_name(token)}.difference(old)
        return not unknown and _depth(old) == _depth(own) and similarity(old, own) >= 0.8

    def _in_context(self, change: Change, start: int, end: int) -> bool:
        """A few equal tokens prove little unless those around them are upstream's too."""
        theirs = self.before.texts[max(change.a_start - 6, 0) : change.a_end + 6]
        own = self.own.texts[max(start - 6, 0) : end + 6]
        return end - start >= 5 or similarity(renamed(theirs, self.renames), own) >= 0.55

    def _anchor(self, index: int) -> int | None:
        """Where a token of upstream's is in the tree, if its neighbours bear that out."""
        if not 0 <= index < len(self.before):
            return -1 if index < 0 else len(self.own)
        places = self.alignment.places
        if (at := places.get(index)) is None:
            return None
        near = [other for other in range(index - 4, index + 5) if other in places]
        return (
            at if sum(abs(places[other] - at - other + index) <= 3 for other in near) >= min(3, len(places)) else None
        )

    def _within_statement(self, point: int) -> int:
        left, right = self._anchor(point - 1), self._anchor(point)
        if left is not None and right is not None:
            if right == left + 1:
                return right
            if _starts_statement(self.before, point):
                return right
            raise NoSpotError("the tree has code of its own just where the patch adds to a statement")
        earliest, latest = self.alignment.bounds(point - 1)[0], self.alignment.bounds(point)[1]
        if right is not None and (right - earliest <= _INLINE_DRIFT or _starts_statement(self.before, point)):
            return right
        if left is not None and latest - left <= _INLINE_DRIFT:
            return left + 1
        raise NoSpotError("the statement that the patch adds to is different in the tree")

    def _between_statements(self, change: Change) -> int:
        point = change.a_start
        left, right = self._anchor(point - 1), self._anchor(point)
        previous, following = (renamed(_statement(self.before, point, step), self.renames) for step in (-1, 1))
        inserted = renamed(self.after.texts[change.b_start : change.b_end], self.renames)
        toward_previous = self._cohesion(change, previous, following, inserted)
        best: tuple[float, int] | None = None
        for at in self._points(point):
            sides = [similarity(theirs, _statement(self.own, at, s)) for theirs, s in ((previous, -1), (following, 1))]
            if left is not None and at == right == left + 1:
                sides = [max(side, _SAME_STATEMENT) + 0.1 for side in sides]
            if max(sides) >= _SAME_STATEMENT and not self._declared_later(inserted, at, point):
                score = toward_previous * sides[0] ** 2 + (1 - toward_previous) * sides[1] ** 2
                best = max(best or (score, -at), (score, -at))
        if best is None:
            raise NoSpotError("neither statement that the patch adds code between is in the tree")
        return -best[1]

    def _points(self, point: int) -> Iterator[int]:
        """The starts of statements, at the right depth, between the nearest code on each side that the tree shares."""
        solid, alignment = self.alignment.solid, self.alignment
        lefts = [(b.a + (n := min(b.size - 2, point - b.a - 3)), b.b + n) for b in solid if b.a + 3 <= point]
        rights = [(b.a + (n := max(2, point - b.a + 3)), b.b + n) for b in solid if b.a + b.size - 3 >= point]
        anchors = [*lefts[-1:], *rights[:1]]
        first = lefts[-1][1] if lefts else alignment.tree_start
        last = rights[0][1] if rights else alignment.tree_end
        for at in range(first, last + 1):
            levels = (_depth_between(self.before, a, point) == _depth_between(self.own, b, at) for a, b in anchors)
            if _starts_statement(self.own, at) and self._same_kind(point, at) and (not anchors or any(levels)):
                yield at

    def _same_kind(self, point: int, at: int) -> bool:
        """An item of a list goes after a comma, and a statement does not."""
        return (self.before.texts[point - 1 : point] == [b","]) == (self.own.texts[at - 1 : at] == [b","])

    def _declared_later(self, inserted: list[bytes], at: int, point: int) -> bool:
        """Does the tree first set, after `at`, a name that the new code uses and that upstream has set by then?"""
        alignment, own = self.alignment, self.own.texts
        known = set(self.before.texts[alignment.start : point]).difference(own[alignment.tree_start : at])
        needed = {token for token in known.intersection(inserted) if is_name(token)}
        return any(
            own[i] in needed and own[i + 1] in _ASSIGNS for i in range(at, min(alignment.tree_end, len(own) - 1))
        )

    def _cohesion(self, change: Change, previous: list[bytes], following: list[bytes], inserted: list[bytes]) -> float:
        """From 0 to 1: how much new code belongs with the statement before it, rather than the one after."""
        apart_before, apart_after = (self.after.gap(at).count(b"\n") > 1 for at in (change.b_start, change.b_end))
        names = set(filter(is_name, inserted))
        shared = len(names.intersection(previous)) - len(names.intersection(following))
        return 0.52 + 0.12 * (apart_after - apart_before) + 0.03 * max(-2, min(shared, 2))


def _starts_statement(source: Source, index: int) -> bool:
    """Also true of an item that has its own line in a list, and of the end of a block."""
    if not 0 < index < len(source):
        return True
    token, previous = source.texts[index], source.texts[index - 1]
    if source.language.indented and (previous in LAYOUT or token in LAYOUT):
        return previous in LAYOUT and token not in (INDENT, NEWLINE)
    gap = source.gap(index)
    if b"\n" not in gap:
        return previous in (b";", b"{") and token != b")" and not source.language.indented and _own_line(source, index)
    if token in (b"else", b"{") or (token in _CONTINUES and token not in (b"*", b"(", b"[")):
        return False
    if previous in _STATEMENT_ENDS or previous == b"," or token == b"#" or _ends_directive(source, index - 1):
        return True
    return source.language.statements_end_at == "line" and (
        previous not in _CONTINUES or previous in (b"(", b"[", b">")
    )


def _own_line(source: Source, index: int) -> bool:
    """False in the head of a `for`, whose semicolons end no statement."""
    return b"for" not in source.texts[max(index - 30, 0) : index] or source.texts[index - 1] == b"{"


def _ends_directive(source: Source, index: int) -> bool:
    if not source.language.preprocessed or b"\\" in source.gap(index + 1).partition(b"\n")[0][-2:]:
        return False
    line = source.line(index)
    while line > 1 and source.lines(line - 1, line - 1).rstrip().endswith(b"\\"):
        line -= 1
    return source.lines(line, line).lstrip().startswith(b"#")


def _statement(source: Source, point: int, step: int) -> list[bytes]:
    """The statement that ends (`step` -1) or starts (1) at a point. Braces alone say too little, so it reaches past them."""
    other = point
    while 0 <= other + step <= len(source) and abs(other - point) < _LONGEST_STATEMENT:
        other += step
        if abs(other - point) >= 3 and _starts_statement(source, other):
            break
    return source.texts[min(point, other) : max(point, other)]


def _depth(tokens: list[bytes]) -> int:
    return sum((token in OPENERS or token == INDENT) - (token in CLOSERS or token == DEDENT) for token in tokens)


def _depth_between(source: Source, start: int, end: int) -> int:
    return _depth(source.texts[start:end]) - _depth(source.texts[end:start])
