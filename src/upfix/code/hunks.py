"""A change to a file, as statements: which functions differ, and in each, which statements come, go or change.

To compare a change with a third version, that version is matched with both sides at once, listed together as in a
unified diff. Each of its statements then stands for one row, and so for the code before the change or after it.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from upfix.code.align import best_chain, shared_ends
from upfix.code.body import Body, body_of
from upfix.code.match import Pairs, counterpart, match_bodies, match_statements, with_braces
from upfix.code.renames import Phrase, Renames, renamed
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part, Unit

_Sides = tuple[Statement | None, Statement | None, Statement]
_Namesakes = tuple[tuple[int, int | None], ...]
"""For functions that share a name, and so a token: the index of each one's statement, before and after."""


class Row:
    """A statement before and after a change. One that moves has two rows: it goes, and it comes."""

    __slots__ = "any", "changed", "index", "new", "old"

    def __init__(self, index: int, old: Statement | None, new: Statement | None, either: Statement) -> None:
        self.index, self.old, self.new = index, old, new
        self.any = either
        """The old one if there is one, and else the new one."""
        self.changed = not (either.is_brace or either.is_nested_function or (old and new and old.words == new.words))
        """In its own code, and so never for a brace, or for a function that has its own diff."""


class BodyDiff:
    def __init__(self, before: Body, after: Body, namesakes: _Namesakes) -> None:
        self.before, self.after = before, after
        sides = _listed_together(before, after, _kept_pairs(before, after, namesakes))
        self.rows = [Row(index, old, new, either) for index, (old, new, either) in enumerate(sides)]
        self.row_of = {side: row for row in self.rows for side in (row.old, row.new) if side}
        self.code = [row for row in self.rows if not row.any.is_brace]
        self.unchanged = [row for row in self.code if row.old and row.new and not row.changed]

    def copies(self, row: Row, spelled: Phrase, others: Iterable[Statement]) -> list[Statement]:
        """Those of `others` that repeat a call which a row changes, and of which upstream keeps none unchanged."""
        if not (row.old and row.new and row.changed and row.old.kind is Kind.SIMPLE and b"(" in row.old.words):
            return []
        if any(statement.words == row.old.words for statement in self.after.code):
            return []
        return [other for other in others if other.words == spelled]

    def runs(self) -> list[tuple[Row, ...]]:
        """Each unbroken run of changed rows."""
        listed = (row for row in self.code if (row.old and row.new) or not row.any.is_nested_function)
        return [tuple(rows) for changed, rows in groupby(listed, key=lambda row: row.changed) if changed]


@lru_cache(maxsize=512)
def diff_bodies(before: Body, after: Body, namesakes: _Namesakes = ()) -> BodyDiff:
    return BodyDiff(before, after, namesakes)


@dataclass(frozen=True, eq=False)
class FunctionDiff:
    """One side is None for a function that comes or goes."""

    before: Part | None
    after: Part | None
    part: Part
    """The one before if there is one, and else the one after."""
    units: tuple[Unit, Unit] = field(repr=False)

    @cached_property
    def diff(self) -> BodyDiff:
        if self.before and self.after:
            return diff_bodies(self.before.body, self.after.body, tuple(_namesakes(self.before, self.after)))
        empty = body_of(b"", self.part.unit.language)
        return diff_bodies(self.before.body if self.before else empty, self.after.body if self.after else empty)

    @cached_property
    def hunks(self) -> list["Hunk"]:
        return [Hunk(self, rows) for rows in self.diff.runs()]

    def counterpart_in(self, unit: Unit) -> Part | None:
        sides = [side for side in (self.before, self.after) if side]
        named = [side for side in sides if side.name in unit.by_name]
        return next(filter(None, (counterpart(side, unit) for side in named or sides)), None)


@dataclass(frozen=True, eq=False)
class Hunk:
    function: FunctionDiff
    rows: tuple[Row, ...]

    @property
    def name(self) -> str:
        """Its function's; empty at the top level."""
        return self.function.part.name

    @property
    def old(self) -> list[Statement]:
        return [row.old for row in self.rows if row.old]

    @property
    def new(self) -> list[Statement]:
        return [row.new for row in self.rows if row.new]

    @cached_property
    def context(self) -> tuple[list[Row], list[Row]]:
        """The unchanged rows before it and after it, the nearest first."""
        kept = self.function.diff.unchanged
        at = bisect_left(kept, self.rows[0].index, key=lambda row: row.index)
        return kept[:at][::-1], kept[at:]


@lru_cache(maxsize=256)
def diff_units(before: Unit, after: Unit) -> list[FunctionDiff]:
    """The functions whose text differs, if only in comments, in the order of `before` and then the new ones."""
    head, tail = shared_ends(before.source, after.source)
    # A function that grows at one of its ends lies in the shared text on the other side.
    changed = [part for unit in (before, after) for part in _between(unit, head, tail) if part.name]
    head = min([head, *(part.start for part in changed)])
    tail = min([tail, *(len(part.unit.source) - part.end for part in changed)])
    olds, news = _between(before, head, tail), _between(after, head, tail)
    olds, news = _without_equals(olds, news), _without_equals(news, olds)
    diffs = []
    for old in olds:
        new = counterpart(old, after)
        diffs.append(FunctionDiff(old, new if new in news else None, old, (before, after)))
        news = [part for part in news if part is not new]
    return diffs + [FunctionDiff(None, new, new, (before, after)) for new in news]


class Placement:
    """Where one body has the rows of a diff."""

    def __init__(self, diff: BodyDiff, own: Body) -> None:
        self.diff, self.own = diff, own
        listed = [side for row in diff.code for side in ((row.old, row.new) if row.changed else (row.any,)) if side]
        # What the change itself replaces shows no rename: the body may have replaced it too.
        teachers, words = [row.any for row in diff.unchanged], diff.before.vocabulary | diff.after.vocabulary
        match = match_statements(listed, teachers, words, own)
        self.renames: Renames = match.renames
        added = [(diff.row_of[side], found) for side, found in match.pairs.items() if not diff.row_of[side].old]
        if strays := {row.new for row, found in added if self._is_in_another_branch(row, found, match.pairs)}:
            listed = [side for side in listed if strays.isdisjoint((side, *side.ancestors()))]
            match = match_statements(listed, teachers, words, own)
        self.pairs: Pairs = with_braces(match.pairs)
        self.row_of = {found: diff.row_of[side] for side, found in self.pairs.items()}

    def in_order(self, row: Row) -> Statement | None:
        """The statement that stands for a row, on its new side if the body has both."""
        return (self.pairs.get(row.new) if row.new else None) or self.pairs.get(row.any)

    def anywhere(self, row: Row) -> Statement | None:
        return self.in_order(row) or self.moved.get(row)

    def spelled(self, statement: Statement | None) -> Phrase:
        """One of the diff's statements in the body's names, unless the body has it in upstream's."""
        if statement is None or statement.words in self._own_statements:
            return statement.words if statement else ()
        return renamed(statement.words, self.renames)

    @cached_property
    def _own_statements(self) -> set[Phrase]:
        return {statement.words for statement in self.own.code}

    @cached_property
    def moved(self) -> dict[Row, Statement]:
        """The rows that the body has word for word, but out of order."""
        spare: defaultdict[Phrase, list[Statement]] = defaultdict(list)
        for statement in self.own.code:
            if statement not in self.row_of:
                spare[statement.words].append(statement)
        moved: dict[Row, Statement] = {}
        for row in sorted(self.diff.code, key=lambda row: not (row.changed and row.new)):
            if self.in_order(row) is None and (alike := spare[self.spelled(row.new or row.old)]):
                choices = [choice for choice in alike if not self._is_in_another_branch(row, choice, self.pairs)]
                head = self.diff.row_of.get(parent) if (parent := (row.new or row.any).parent) else None
                own_head = head and (self.in_order(head) or moved.get(head))
                fitting = [choice for choice in choices if choice.parent is own_head]
                if fitting or (len(choices) == 1 and row.any.kind is not Kind.EXIT):
                    alike.remove(moved.setdefault(row, (fitting or choices)[0]))
        return moved

    def _is_in_another_branch(self, row: Row, found: Statement, pairs: Pairs) -> bool:
        """Than that of a new statement, which the body has too. One branch's code does nothing for the others."""
        head = self.diff.row_of.get(row.any.parent) if row.any.parent and not row.old else None
        own_head = pairs.get(head.any) if head and not head.changed else None
        if not (head and own_head and own_head.words == self.spelled(head.any) and found.parent):
            return self._is_in_another_case(row, found)
        is_beside = own_head not in found.ancestors() and found.parent not in own_head.ancestors()
        return is_beside or self._is_in_another_case(row, found)

    def _is_in_another_case(self, row: Row, found: Statement) -> bool:
        if not (own := self.own.cases.get(found)):
            return False
        body = self.diff.after if row.new else self.diff.before
        theirs = set(map(self.spelled, body.cases.get(row.new or row.any, ())))
        return theirs.isdisjoint(label.words for label in own) and not theirs.isdisjoint(self._own_statements)


@lru_cache(maxsize=512)
def place(diff: BodyDiff, own: Body) -> Placement:
    return Placement(diff, own)


def _between(unit: Unit, head: int, tail: int) -> list[Part]:
    """The functions that are not wholly in a file's first `head` or last `tail` bytes."""
    end = len(unit.source) - tail
    return [part for part in unit.parts if part.end >= head and part.start <= end]


def _without_equals(parts: list[Part], others: list[Part]) -> list[Part]:
    spare = Counter(other.text for other in others)
    found = []
    for part in parts:
        spare[part.text] -= 1
        found += [part] if spare[part.text] < 0 else []
    return found


def _namesakes(before: Part, after: Part) -> Iterator[tuple[int, int | None]]:
    """Where one of them comes or goes, their order does not tell which."""
    olds, news = (Counter(child.name for child in part.children) for part in (before, after))
    for old in before.children:
        if news[old.name] not in (0, olds[old.name]) and old.statement and old.statement.is_nested_function:
            new = counterpart(old, after.unit)
            yield old.statement.index, new.statement.index if new and new.parent is after and new.statement else None


def _kept_pairs(before: Body, after: Body, namesakes: _Namesakes) -> Pairs:
    """Without the statements that go from one block to another, which change though their words do not."""
    pairs = match_bodies(before, after).pairs
    if namesakes:
        given = {before.statements[old]: None if new is None else after.statements[new] for old, new in namesakes}
        others = {old: new for old, new in pairs.items() if new not in given.values()}
        pairs = {old: new for old, new in (others | given).items() if new}
    taken = set(pairs.values())

    def stays(old: Statement, new: Statement) -> bool:
        if old.parent is None is new.parent or (old.parent in pairs and pairs[old.parent] is new.parent):
            return True
        old_head = next((pairs[head] for head in old.ancestors() if head in pairs), None)
        return old_head is next((head for head in new.ancestors() if head in taken), None)

    moved = {old for old, new in pairs.items() if not stays(old, new)}
    kept = {old: new for old, new in pairs.items() if moved.isdisjoint((old, *old.ancestors()))} if moved else pairs
    return with_braces(kept)


def _has_no_head(brace: Statement) -> bool:
    head = brace.parent
    return brace.is_brace and (head is None or head.is_brace or brace not in (head.opener, head.closer))


def _listed_together(before: Body, after: Body, pairs: Pairs) -> Iterator[_Sides]:
    """Where the arms of an `#if` share a brace, its pair may be out of order, and is then listed apart."""
    points = [(old.index, pairs[old].index, 1 if old.is_brace else 3) for old in before.statements if old in pairs]
    in_order = all(left[1] < right[1] for left, right in pairwise(points))
    chain = points if in_order else [points[index] for index in best_chain(points)]
    done_old = done_new = 0
    for old, new, _ in [*chain, (len(before.statements), len(after.statements), 0)]:
        gone, come = before.statements[done_old:old], after.statements[done_new:new]
        if len(gone) == len(come) and all(
            _has_no_head(a) and a.words == b.words for a, b in zip(gone, come, strict=True)
        ):
            yield from zip(gone, come, gone, strict=True)
        else:
            yield from ((statement, None, statement) for statement in gone)
            yield from ((None, statement, statement) for statement in come)
        if old < len(before.statements):
            yield before.statements[old], after.statements[new], before.statements[old]
        done_old, done_new = old + 1, new + 1
