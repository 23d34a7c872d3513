"""Turns what a merge decided for a function's statements into stretches of text, each with the white space it needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

from upfix.code.body import Body
from upfix.code.hunks import BodyDiff, Row
from upfix.code.layout import Layout, indentation_in, style_of
from upfix.code.statements import Kind, Statement
from upfix.code.tokens import LAYOUT
from upfix.code.unit import Part
from upfix.port.merging.inline import Splice
from upfix.port.merging.insertion import Point
from upfix.port.merging.render import Gaps, Piece, comments_in, deepening


@dataclass
class Decisions:
    deleted: set[Statement] = field(default_factory=set)
    spliced: dict[Statement, list[Splice]] = field(default_factory=dict)
    added: defaultdict[int, list[tuple[Statement, Point]]] = field(default_factory=lambda: defaultdict(list))
    """Upstream's statements, by the index of the tree's that is to follow them."""
    moved: dict[Statement, Statement] = field(default_factory=dict)
    """For one that upstream only moves, the tree's own form of it."""


@dataclass(frozen=True)
class Assembler:
    diff: BodyDiff
    after: Part
    own: Part
    row_of: dict[Statement, Row]
    """For each of the tree's statements that upstream has too."""
    decisions: Decisions

    def pieces(self) -> Iterator[Piece]:
        statements = self.own.body.statements
        orphaned = b""  # the tree's own comments above deleted statements
        for statement in statements:
            yield from self._added_before(statement.index, statement)
            before, after = self._gaps_around(statement)
            if statement in self.decisions.deleted:
                orphaned += _own_comments(before) if statement in self.row_of else b""
                continue
            starts_line = statement.index > 0 and b"\n" in (before.own or b"")
            if self.decisions.added.get(statement.index) and not starts_line and before.new is not None:
                before = before._replace(own=None)
            elif orphaned and before.own:
                before, orphaned = before._replace(own=orphaned + before.own), b""
            yield from self._kept(statement, before, after)
        yield from self._added_before(len(statements), None)

    def _added_before(self, index: int, following: Statement | None) -> Iterator[Piece]:
        body, added = self.own.body, self.decisions.added.get(index, [])
        for number, (new, point) in enumerate(added, 1):
            before, after = (Gaps(None, None, gap) for gap in _gaps(self.diff.after, new))
            piece = Piece(new.start, new.end, True, before, after, self._layout(index, point.block))
            if moved := self.decisions.moved.get(new):
                piece.text = body.source[body.starts[moved.start] : body.ends[moved.end - 1]]
            piece.suffix = _comma(new, following if number == len(added) else None)
            yield piece

    def _kept(self, statement: Statement, before: Gaps, after: Gaps) -> list[Piece]:
        row = self.row_of.get(statement)
        has_new_gaps = row and row.new and (before.old, after.old) != (before.new, after.new)
        is_touched = has_new_gaps or statement in self.decisions.spliced
        layout = self._layout(statement.index, statement.parent) if is_touched else self._plain_layout
        piece = Piece(statement.start, statement.end, False, before, after, layout, self._deepening(statement))
        if row and (splices := self.decisions.spliced.get(statement)):
            return self._spliced(piece, row, splices)
        if following := self.decisions.added.get(statement.index + 1):
            piece.suffix = _comma(statement, following[0][0])
        return [piece]

    def _gaps_around(self, statement: Statement) -> tuple[Gaps, Gaps]:
        row = self.row_of.get(statement)
        own = _gaps(self.own.body, statement)
        old = _gaps(self.diff.before, row.old if row else None)
        new = _gaps(self.diff.after, row.new if row else None)
        return Gaps(own[0], old[0], new[0]), Gaps(own[1], old[1], new[1])

    def _spliced(self, whole: Piece, row: Row, splices: list[Splice]) -> list[Piece]:
        """A statement as the stretches that the tree keeps, and those that upstream brings."""
        assert row.old and row.new
        body, before, after = self.own.body, self.diff.before, self.diff.after
        pieces: list[Piece] = []
        done, gaps = whole.start, whole.before
        for splice in splices:
            start, end, change = whole.start + splice.start, whole.start + splice.end, splice.change
            old_start, old_end = row.old.start + change.a_start, row.old.start + change.a_end
            new_start, new_end = row.new.start + change.b_start, row.new.start + change.b_end
            lead = Gaps(body.gap(start), before.gap(old_start), after.gap(new_start))
            if done < start:
                pieces.append(replace(whole, start=done, end=start, before=gaps, after=lead))
                gaps = lead if start < end else Gaps(None, None, lead.new)
            if new_start < new_end:
                trail = Gaps(body.gap(end), before.gap(old_end), after.gap(new_end))
                pieces.append(replace(whole, start=new_start, end=new_end, is_new=True, before=gaps, after=trail))
                gaps = trail if end > whole.start else Gaps(None, None, trail.new)
            elif pieces:
                gaps = Gaps(body.gap(end), before.gap(old_end), after.gap(new_end))
            done = end
        if done < whole.end:
            pieces.append(replace(whole, start=done, before=gaps))
        for splice in splices:
            if splice.encloses:
                pieces = _enclosed(pieces, body, *(whole.start + at for at in splice.encloses))
        visible = [p for p in pieces if not LAYOUT.issuperset((after if p.is_new else body).texts[p.start : p.end])]
        for piece in visible[-1:]:
            piece.after = whole.after
        return visible

    def _deepening(self, statement: Statement) -> int:
        """The tree's own lines move with their head, or with the lines on both sides of them."""
        if (moved := self._deepenings.get(statement)) is not None or not any(self._deepenings.values()):
            return moved or 0
        if statement.parent and (moved := self._deepening(statement.parent)):
            return moved
        sides = reversed(self.own.body.statements[: statement.index]), self.own.body.statements[statement.index :]
        left, right = (next((self._deepenings[s] for s in side if s in self._deepenings), 0) for side in sides)
        return left if left == right else 0

    @cached_property
    def _deepenings(self) -> dict[Statement, int]:
        before, after, texts = self.diff.before, self.diff.after, self.own.body.texts
        return {
            found: deepening(before.gap(row.any.start), after.gap(row.new.start))
            for found, row in self.row_of.items()
            if row.new and texts[found.start] not in LAYOUT
        }

    @cached_property
    def _plain_layout(self) -> Layout:
        return Layout(style_of(self.after.unit.source), style_of(self.own.unit.source))

    def _layout(self, index: int, block: Statement | None) -> Layout:
        """By the nearest line in a block, or else around it, that upstream and the tree share."""
        statements = self.own.body.statements
        outwards = (found for pair in zip_longest(statements[index:], reversed(statements[:index])) for found in pair)
        shared = [found for found in outwards if found in self.row_of]
        levels = [block, *block.ancestors()] if block else []
        for level in [*levels, None] if self.own.name else levels:
            for found in (found for found in shared if found and found.parent is level):
                theirs = indentation_in(self.diff.before.gap(self.row_of[found].any.start))
                own = indentation_in(self.own.body.gap(found.start))
                if theirs and own is not None and not (found.is_brace or found.kind in (Kind.DIRECTIVE, Kind.LABEL)):
                    return replace(self._plain_layout, their_indent=theirs, own_indent=own)
        return self._plain_layout


def _comma(item: Statement, following: Statement | None) -> bytes:
    """For what was the last item of a list, and is no more."""
    items = (found and found.in_list and found.kind is Kind.SIMPLE for found in (item, following))
    return b"," if all(items) and item.end - item.start == len(item.words) else b""


def _own_comments(gaps: Gaps) -> bytes:
    """The lines of the tree's gap, if it has a comment that upstream's does not."""
    if not gaps.own or comments_in(gaps.own) in (comments_in(gaps.old), b""):
        return b""
    return gaps.own[: gaps.own.rfind(b"\n")].removesuffix(b"\r")


def _gaps(body: Body, statement: Statement | None) -> tuple[bytes | None, bytes | None]:
    if statement is None:
        return None, None
    end = statement.end
    while end < len(body) and body.texts[end] in LAYOUT:
        end += 1
    return body.gap(statement.start), body.gap(end)


def _enclosed(pieces: list[Piece], body: Body, start: int, end: int) -> list[Piece]:
    """With parentheses around some of the tree's tokens."""
    cut: list[Piece] = []
    for piece in pieces:
        inner = [at for at in (start, end) if piece.start < at < piece.end and not piece.is_new]
        for first, last in zip([piece.start, *inner], [*inner, piece.end], strict=True):
            before = Gaps(body.gap(first), None, None) if first in inner else piece.before
            after = Gaps(body.gap(last), None, None) if last in inner else piece.after
            cut.append(replace(piece, start=first, end=last, before=before, after=after))
    for piece in (piece for piece in cut if not piece.is_new):
        piece.prefix += b"(" if piece.start == start else b""
        piece.suffix += b")" if piece.end == end else b""
    return cut
