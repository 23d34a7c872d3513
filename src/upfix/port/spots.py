"""Finds the tokens of the tree that one change replaces, or the point where it inserts."""

from collections.abc import Callable
from dataclasses import dataclass

from rapidfuzz.distance import Prefix

from upfix.code.align import Change, similarity
from upfix.code.tokens import NEWLINE, OPENERS, is_name
from upfix.port.renames import Renames, renamed
from upfix.port.statements import crosses_else, depth, depth_between, starts_statement, statement, whole_statements
from upfix.scan.place import Alignment
from upfix.scan.source import Source

_ASSIGNS = frozenset((b"=", b":="))
_JOINTS = frozenset((b"&&", b"||", b"and", b"or"))
_LOGIC = _JOINTS | {b"!", b"not"}
_SORTED_STATEMENTS = (b"import", b"from", b"using")
_SAME_STATEMENT = 0.6
_OLDER_FORM = 0.55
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
    in_function: bool
    was_upstreams: Callable[[set[bytes]], bool]
    """Did upstream once have each of these statements? Then the tree loses nothing of its own with them."""

    def find(self, change: Change) -> tuple[int, int] | None:
        """The tree's tokens that give way to the change's new ones; None where there is nothing to do."""
        whole = starts_statement(self.after, change.b_start) and starts_statement(self.after, change.b_end)
        if change.a_start == change.a_end and whole:
            return (self._between_statements(change),) * 2
        span = (self._within_statement(change),) * 2 if change.a_start == change.a_end else self._replaced(change)
        if span and self.in_function and self._means_otherwise(change, *span):
            raise NoSpotError("the patch changes part of a statement that the tree words otherwise")
        return span

    def _new(self, change: Change) -> list[bytes]:
        return renamed(self.after.texts[change.b_start : change.b_end], self.renames)

    def _replaced(self, change: Change) -> tuple[int, int] | None:
        places, own = self.alignment.places, self.own.texts
        old = self.before.texts[change.a_start : change.a_end]
        left, right = self._anchor(change.a_start - 1), self._anchor(change.a_end)
        starts = [at for at in (places.get(change.a_start), None if left is None else left + 1) if at is not None]
        last = places.get(change.a_end - 1)
        ends = [at for at in (None if last is None else last + 1, right) if at is not None]
        for form in (old, renamed(old, self.renames)):
            for start in (*starts, *(end - len(form) for end in ends)):
                if own[start : start + len(form)] == form and self._in_context(change, start, start + len(form)):
                    return start, start + len(form)
        if left is not None and right is not None and own[left + 1 : right] == self._new(change):
            return None
        forms = [(self._likeness(change, start, end), start, end) for start in starts for end in ends if start < end]
        likeness, start, end = max(forms, default=(0, 0, 0))
        if likeness >= _OLDER_FORM and self.was_upstreams(self.own.statements(start, end)):
            if self._has_moved_part(change, start, end):
                raise NoSpotError("the code that the patch removes also makes a check here that upstream has moved")
            return start, end
        raise NoSpotError("the tree has other code where the patch removes or replaces some")

    def _likeness(self, change: Change, start: int, end: int) -> float:
        """Of some of the tree's tokens to those that a change removes, if they could take their place."""
        old, own = renamed(self.before.texts[change.a_start : change.a_end], self.renames), self.own.texts[start:end]
        edges = ((change.a_start, start), (change.a_end, end))
        if any(starts_statement(self.before, theirs) != starts_statement(self.own, ours) for theirs, ours in edges):
            return 0
        if depth(old) != depth(own) or not any(map(is_name, old)):
            return 0
        lead, trail = whole_statements(self.before, change.a_start, change.a_end)
        first, last = whole_statements(self.own, start, end)
        return max(similarity(old, own), similarity(self.before.texts[lead:trail], self.own.texts[first:last]) - 0.15)

    def _has_moved_part(self, change: Change, start: int, end: int) -> bool:
        """Does an older form test more than upstream's does, with a name that upstream still has nearby?"""
        old, own = renamed(self.before.texts[change.a_start : change.a_end], self.renames), self.own.texts[start:end]
        nearby = self.before.texts[self.alignment.start : self.alignment.end]
        tested = set(filter(is_name, own)).difference(old, self._new(change)).intersection(nearby)
        return self.in_function and bool(tested) and not _JOINTS.isdisjoint(own)

    def _in_context(self, change: Change, start: int, end: int) -> bool:
        """A few equal tokens prove little unless those around them are upstream's too."""
        theirs = self.before.texts[max(change.a_start - 6, 0) : change.a_end + 6]
        own = self.own.texts[max(start - 6, 0) : end + 6]
        return end - start >= 5 or similarity(renamed(theirs, self.renames), own) >= 0.55

    def _means_otherwise(self, change: Change, start: int, end: int) -> bool:
        """Is the rest of the statement too unlike upstream's? `&& !x` is no use in an inverted condition."""
        lead, trail = whole_statements(self.before, change.a_start, change.a_end)
        first, last = whole_statements(self.own, start, end)
        theirs = self.before.texts[lead : change.a_start] + self.before.texts[change.a_end : trail]
        own = self.own.texts[first:start] + self.own.texts[end:last]
        if min(len(theirs), len(own)) >= 5 and similarity(renamed(theirs, self.renames), own) < _SAME_STATEMENT:
            return True
        changed = [*self._new(change), *self.before.texts[change.a_start : change.a_end]]
        their_logic, own_logic = _LOGIC.intersection(theirs), _LOGIC.intersection(own)
        return not (_LOGIC.isdisjoint(changed) or their_logic <= own_logic or own_logic <= their_logic)

    def _anchor(self, index: int) -> int | None:
        """Where a token of upstream's is in the tree, if its neighbours bear that out."""
        if not 0 <= index < len(self.before):
            return -1 if index < 0 else len(self.own)
        places = self.alignment.places
        if (at := places.get(index)) is None:
            return None
        near = sum(abs(places[i] - at - i + index) <= 3 for i in range(index - 4, index + 5) if i in places)
        return at if near >= min(3, len(places)) else None

    def _within_statement(self, change: Change) -> int:
        point, new = change.a_start, self._new(change)
        left, right = self._anchor(point - 1), self._anchor(point)
        starts_one = starts_statement(self.before, point)
        if left is not None and right is not None:
            if right == left + 1 or starts_one:
                return right
            closer = self.own.texts[right : right + 1]
            by_name = (b"=" in new and closer == [b")"]) or (
                closer in ([b"}"], [NEWLINE]) and all(map(is_name, new[1::2]))
            )
            if new[0] == b"," and by_name and not self.own.language.preprocessed:  # order is free, so it goes last
                return right - (self.own.texts[right - 1] == b",")
            raise NoSpotError("the tree has code of its own just where the patch adds to a statement")
        earliest, latest = self.alignment.bounds(point - 1)[0], self.alignment.bounds(point)[1]
        if right is not None and (right - earliest <= _INLINE_DRIFT or starts_one):
            return right
        if left is not None and latest - left <= _INLINE_DRIFT:
            return left + 1
        raise NoSpotError("the statement that the patch adds to is different in the tree")

    def _between_statements(self, change: Change) -> int:
        point, new = change.a_start, self._new(change)
        left, right = self._anchor(point - 1), self._anchor(point)
        previous, following = (renamed(statement(self.before, point, step), self.renames) for step in (-1, 1))
        toward_previous = self._cohesion(change, previous, following)
        scores = {}
        if (spot := self._among_imports(previous, new, following)) is not None:
            return spot
        for at in self._points(point, is_item=new[-1] == b","):
            own_previous, own_following = statement(self.own, at, -1), statement(self.own, at, 1)
            sides = similarity(previous, own_previous), similarity(following, own_following)
            score = toward_previous * sides[0] ** 2 + (1 - toward_previous) * sides[1] ** 2
            if left is not None and at == right == left + 1:
                scores[at] = max(score, _SAME_STATEMENT**2) + 0.1
            elif not self.in_function or (max(sides) >= _SAME_STATEMENT and not self._set_later(new, at, point)):
                scores[at] = score
            if at in scores and _is_sorted(previous, new, following) and _is_sorted(own_previous, new, own_following):
                scores[at] += 0.5
        if not scores and left is not None and right == left + 1 and self.own.texts[left] in (b"{", b",", b";", b"}"):
            return right  # the tree breaks its lines elsewhere
        if not scores:
            raise NoSpotError("neither statement that the patch adds code between is in the tree")
        return max(scores, key=scores.__getitem__)

    def _among_imports(self, previous: list[bytes], new: list[bytes], following: list[bytes]) -> int | None:
        """Where imports are in order and their order means nothing, as in Java, the alphabet is the best guide."""

        def fits(left: list[bytes], right: list[bytes]) -> bool:
            return right[:1] == [b"import"] and _is_sorted(left if left[:1] == [b"import"] else [], new, right)

        def kinship(at: int) -> tuple[bool, int]:
            left, right = (statement(self.own, at, step) for step in (-1, 1))
            return left == previous or right == following, max(Prefix.similarity(new, side) for side in (left, right))

        if self.own.language.name != "Java" or new[0] != b"import" or not fits(previous, following):
            return None
        starts = self.own.occurrences(b"import")
        places = (at for at in starts if fits(statement(self.own, at, -1), statement(self.own, at, 1)))
        return max(places, key=kinship, default=None)

    def _points(self, point: int, *, is_item: bool) -> list[int]:
        """The starts of statements, at the right depth, between the nearest code on each side that the tree shares."""
        solid, alignment = self.alignment.solid, self.alignment
        lefts = [(b.a + (n := min(b.size - 2, point - b.a - 3)), b.b + n) for b in solid if b.a + 3 <= point]
        rights = [(b.a + (n := max(2, point - b.a + 3)), b.b + n) for b in solid if b.a + b.size - 3 >= point]
        first = lefts[-1][1] if lefts else alignment.tree_start
        last = rights[0][1] if rights else alignment.tree_end
        starts = [at for at in range(first, last + 1) if self._takes(at, is_item=is_item)]

        def level_with(anchors: list[tuple[int, int]]) -> list[int]:
            wanted = [(at, depth_between(self.before, theirs, point)) for theirs, at in anchors]
            return [at for at in starts if any(depth_between(self.own, own, at) == levels for own, levels in wanted)]

        if not (neighbours := [*lefts[-1:], *rights[:1]]) and self.in_function:
            return starts
        if self.in_function:
            return level_with(neighbours)
        same_arm = [pair for pair in neighbours if not crosses_else(self.before, pair[0], point)]
        return level_with([(0, 0)]) or level_with(same_arm)

    def _takes(self, at: int, *, is_item: bool) -> bool:
        """Could an item of a list, or else a statement, go before this token of the tree's?"""
        previous = self.own.texts[at - 1] if at else b""
        fits = (previous == b"," or previous in OPENERS) if is_item else previous != b","
        return fits and starts_statement(self.own, at)

    def _set_later(self, new: list[bytes], at: int, point: int) -> bool:
        """Does the tree first set, after `at`, a name that the new code uses and that upstream has set by then?"""
        alignment, own = self.alignment, self.own.texts
        known = set(self.before.texts[alignment.start : point]).difference(own[alignment.tree_start : at])
        needed = set(filter(is_name, known.intersection(new)))
        return any(
            own[i] in needed and own[i + 1] in _ASSIGNS for i in range(at, min(alignment.tree_end, len(own) - 1))
        )

    def _cohesion(self, change: Change, previous: list[bytes], following: list[bytes]) -> float:
        """From 0 to 1: how much new code belongs with the statement before it, rather than the one after."""
        apart_before, apart_after = (self.after.gap(at).count(b"\n") > 1 for at in (change.b_start, change.b_end))
        names = set(filter(is_name, self._new(change)))
        shared = len(names.intersection(previous)) - len(names.intersection(following))
        return 0.52 + 0.12 * (apart_after - apart_before) + 0.03 * max(-2, min(shared, 2))


def _is_sorted(previous: list[bytes], new: list[bytes], following: list[bytes]) -> bool:
    """Are these imports, or the items of a list, in alphabetical order?"""
    listed = new[0] in _SORTED_STATEMENTS or new[-1] == b"," or new[:2] == [b"#", b"include"] or new[0][:1] == b'"'
    return listed and b"".join(previous).lower() <= b"".join(new).lower() <= b"".join(following).lower()
