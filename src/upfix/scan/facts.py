"""What one function shows at a hunk's place: how much of its context, of what it adds, and of what it removes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from rapidfuzz.distance import LCSseq
from rapidfuzz.fuzz import partial_ratio

from upfix.code.flow import is_message
from upfix.code.hunks import Hunk, Placement, Row, place
from upfix.code.match import letters, likeness
from upfix.code.renames import Phrase
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part

SURE_CONTEXT = 0.7
"""With this much of the neighbouring code, a place is the hunk's, whatever function it is in."""
FAIR_CONTEXT = 0.45
"""With less, not even in the hunk's own function."""
NEARLY_ALL = 0.9
_CONTEXT_WORDS = 14
"""On each side, so about three lines."""
_BOUNDS = frozenset((b"<", b"<=", b">", b">="))
_LIKE_SPELLING = 75
"""Per cent of the shorter name that the longer has, as `xmlFree` has all of `free`."""


@dataclass(frozen=True)
class Facts:
    hunk: Hunk
    part: Part
    same_function: bool

    @cached_property
    def placement(self) -> Placement:
        return place(self.hunk.function.diff, self.part.body)

    @cached_property
    def context(self) -> float:
        """How much of the code next to the hunk is there."""
        shares = [self._share_of(rows) for rows in self.hunk.context if rows]
        return sum(shares) / len(shares) if shares else max(self.added or 0, self.kept or 0)

    @cached_property
    def added(self) -> float | None:
        """The share of what the hunk adds that is there; None if it adds nothing."""
        return _share(map(self.gain, self._telling_rows))

    @cached_property
    def kept(self) -> float | None:
        """The share of what the hunk removes that is still there; None if it removes nothing."""
        return _share(map(self._remainder, self._telling_rows))

    @property
    def progress(self) -> float:
        """From 0, as before the fix, to 1, as after it."""
        if self.added is None or self.kept is None:
            return 1 - (self.kept or 0) if self.added is None else self.added
        return (self.added + 1 - self.kept) / 2

    @cached_property
    def as_before(self) -> bool:
        """Is this the very code from before the fix, in its place?"""
        placement = self.placement
        old = ((placement.spelled(row.old), placement.pairs.get(row.old)) for row in self.hunk.rows if row.old)
        is_verbatim = all(found and found.words == words for words, found in old)
        has_no_more = all(found in placement.row_of or is_message(found) for found in self.statements)
        return self.context >= SURE_CONTEXT and self.progress < 1 - NEARLY_ALL and is_verbatim and has_no_more

    @cached_property
    def statements(self) -> list[Statement]:
        """The function's, from the nearest one before the hunk that it shares with upstream, to the nearest after."""
        code = self.part.body.code
        first, last = (next(filter(None, map(self.placement.in_order, rows)), None) for rows in self.hunk.context)
        return code[code.index(first) if first else 0 : code.index(last) + 1 if last else None]

    @cached_property
    def code(self) -> list[Phrase]:
        moved = [found for row in self.hunk.rows if (found := self.placement.moved.get(row))]
        return [statement.words for statement in (*self.statements, *moved)]

    @property
    def outline(self) -> tuple[list[Phrase], list[int]]:
        """Equal for two functions that have the same code at the hunk, in the same blocks."""
        return self.code, [statement.depth - self.statements[0].depth for statement in self.statements]

    @cached_property
    def span(self) -> tuple[int, int]:
        """The bytes of the file that have the hunk's statements, or else those of the statement that would follow."""
        found = list(filter(None, map(self.placement.anywhere, self.hunk.rows)))
        found = found or self.statements[1:2] or self.statements
        if not found:
            return self.part.start, self.part.start
        start, end = self.part.span(min(found, key=lambda s: s.index), max(found, key=lambda s: s.index))
        return start, start if found[-1].is_nested_function else end

    @cached_property
    def has_needed_names(self) -> bool:
        """Does the file have the names that the added code relies on?"""
        unit, before = self.part.unit, self.hunk.function.units[0]
        names = {word for new in self.hunk.new for word in self.placement.spelled(new) if unit.language.is_name(word)}
        return all(unit.has(name) or not before.has(name) for name in names - self.part.body.vocabulary)

    @property
    def has_block(self) -> bool:
        """Does the function have the condition or loop that the hunk goes under?"""
        head = self.hunk.rows[0].any.parent
        if head is None or head.kind not in (Kind.CONDITION, Kind.LOOP):
            return True
        return self.placement.anywhere(self.placement.diff.row_of[head]) is not None

    @cached_property
    def has_new_words(self) -> bool:
        """Has it some of the names and strings that the hunk brings? Any two statements of one form share the rest.

        In a function, a backport may spell one or two otherwise. The spelling must be a like one, since
        `log(item)` is no `free(item)`. Only a bound may have any name, or be written as its value.
        """
        language, known = self.part.unit.language, self.hunk.function.diff.before.vocabulary
        brought = {word for new in self.hunk.new for word in self.placement.spelled(new)} - known
        brought = {word for word in brought if language.is_name(word) or word[:1] in b"\"'"}
        there = len(brought & self.part.body.vocabulary)
        if 3 * there >= len(brought):
            return True
        if len(brought) >= 3 or not self.part.name:
            return False
        if any(_BOUNDS.intersection(new.words) for new in self.hunk.new):
            return True
        own = {word for code in self.code for word in code if len(word) > 2} - known
        return any(partial_ratio(a.lower(), b.lower()) >= _LIKE_SPELLING for a in brought for b in own)

    @property
    def _telling_rows(self) -> Sequence[Row]:
        """Any `else` or `#endif` is like any other."""
        return [row for row in self.hunk.rows if not row.any.continues or len(row.any.words) > 2] or self.hunk.rows

    def has_whole(self, row: Row) -> bool:
        there, size = self.gain(row)
        return there == size and self.placement.anywhere(row) is not None

    def has_verbatim(self, row: Row) -> bool:
        found = self.placement.anywhere(row)
        return found is not None and found.words == self.placement.spelled(row.new)

    def added_words(self, row: Row) -> Counter[bytes]:
        return Counter(self.placement.spelled(row.new)) - Counter(self.placement.spelled(row.old))

    def gain(self, row: Row) -> tuple[int, int]:
        """Of the words that a row adds: how many are there, and how many it adds."""
        found, spelled = self.placement.anywhere(row), self.placement.spelled
        return _one_side(spelled(row.new), spelled(row.old), found.words if found else ())

    def _remainder(self, row: Row) -> tuple[int, int]:
        found, spelled = self.placement.pairs.get(row.any), self.placement.spelled
        if found is None or (found.words != spelled(row.old) and self.has_verbatim(row)):
            found = self.placement.in_order(row)
        return _one_side(spelled(row.old), spelled(row.new), found.words if found else ())

    def _share_of(self, rows: Sequence[Row]) -> float:
        there, size = 0.0, 0
        for row in rows:
            words, found = self.placement.spelled(row.any), self.placement.in_order(row)
            weight = min(len(letters(words)), _CONTEXT_WORDS - size)
            there += weight * likeness(words, found.words) if found else 0
            if (size := size + weight) == _CONTEXT_WORDS:
                break
        return there / size if size else 1


@lru_cache(maxsize=1024)
def facts_of(hunk: Hunk, part: Part, *, same_function: bool = True) -> Facts:
    return Facts(hunk, part, same_function)


def _one_side(side: Phrase, other_side: Phrase, found: Phrase) -> tuple[int, int]:
    """Of the words that only one side of a row has: how many a statement has, and how many there are."""
    ours, theirs, own = map(letters, (side, other_side, found))
    if ours == theirs:  # a change of brackets or quotes alone
        ours, theirs, own = (b" ".join(code).decode("latin-1") for code in (side, other_side, found))
    shared = "".join(
        ours[block.a : block.a + block.size] for block in LCSseq.editops(ours, theirs).as_matching_blocks()
    )
    return LCSseq.similarity(own, ours) - LCSseq.similarity(own, shared), len(ours) - len(shared)


def _share(sides: Iterable[tuple[int, int]]) -> float | None:
    counts = list(sides)
    size = sum(size for _, size in counts)
    return sum(there for there, _ in counts) / size if size else None
