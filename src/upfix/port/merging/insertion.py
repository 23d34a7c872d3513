"""Where in the tree's function the statements that a patch adds belong."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from upfix.code.body import Body
from upfix.code.flow import is_guard, reaches_into, released, variables, written
from upfix.code.hunks import BodyDiff, Row
from upfix.code.lang.c_declarations import declared_names
from upfix.code.match import Pairs
from upfix.code.renames import Phrase
from upfix.code.statements import Kind, Statement
from upfix.port.merging.inline import ConflictError


class Point(NamedTuple):
    at: int
    """The index of the tree's statement that is to follow."""
    block: Statement | None
    """The head that the new code is to be under."""


@dataclass(frozen=True)
class Inserter:
    diff: BodyDiff
    own: Body
    pairs: Pairs
    """From upstream's statements before the patch to the tree's."""
    deleted: Collection[Statement]
    spelled: Callable[[Statement], Phrase]
    in_function: bool
    written_by: Callable[[Phrase], frozenset[Phrase]]
    """What one of the tree's statements sets, also by its calls."""

    def find(self, added: Sequence[Statement]) -> Point:
        """`added` follow one another in upstream's new code."""
        rows = self.diff.rows
        first, last = self.diff.row_of[added[0]].index, self.diff.row_of[added[-1]].index
        left, has_left = self._nearest_shared(rows[:first][::-1])
        right, has_right = self._nearest_shared(rows[last + 1 :])
        points = self._points(added, left, right)
        if not points:
            raise ConflictError("cannot place the new code: the block that it belongs in was not found")
        if added[0].kind is Kind.CLOSE or added[0].continues:
            is_last = added[0].continues and len(added[0].words) == 1  # `else` and `finally` end their chain
            return next((point for point in points if is_last and not self._splits_chain(point.at)), points[0])
        if any(self._holds_old_code(statement, last) for statement in added):
            return points[-1]
        points = self._between_dependencies(added, points)
        if self.in_function and len(points) > 1 and not (has_left or has_right):
            raise ConflictError("cannot place the new code: the statements before and after it were not found")
        if in_order := [point for point in points if self._keeps_alphabet(added, point)]:
            return in_order[0]
        replaces = left is not None and left.new is None and has_left
        goes_first = replaces or (has_left and (not has_right or self._belongs_to_previous(added, left, right)))
        return points[0 if goes_first else -1]

    def _nearest_shared(self, rows: Sequence[Row]) -> tuple[Row | None, bool]:
        """The first of upstream's old statements that the tree has, and whether the tree lacks none before it."""
        old = [row for row in rows if row.old]
        shared = next((row for row in old if row.old in self.pairs), None)
        return shared, not old or old[0] is shared

    def _points(self, added: Sequence[Statement], left: Row | None, right: Row | None) -> list[Point]:
        """Those between the nearest statements that the tree shares, in the block that either of them shows."""
        start = self.pairs[left.any].index + 1 if left else 0
        end = self.pairs[right.any].index if right else len(self.own.statements)
        home = next((row for head in added[0].ancestors() if (row := self.diff.row_of[head]).old), None)
        blocks = [block for row in (left, right) if row for block in self._block_seen_from(row, home)]
        if home is None or home.old in self.pairs:
            blocks.append(self.pairs[home.any] if home else None)
        elif home.new is added[0].parent and self._is_member(added[0]):
            blocks = [block for block in blocks if block]  # a neighbour may only look like a variable of the file
        points = [
            point
            for index in range(start, end + 1)
            for point in self._points_at(index, added[0])
            if point.block in blocks
        ]
        arms = len(added[0].arms) - sum(self.diff.row_of[arm].old is None for arm in added[0].arms)
        # Where the tree has further `#if`s, new code goes outside them, and so serves every arm.
        excess = min((abs(len(self._arms_at(point.at)) - arms) for point in points), default=0)
        return [point for point in points if abs(len(self._arms_at(point.at)) - arms) == excess]

    def _is_member(self, statement: Statement) -> bool:
        """Is it an item or a field, which means something else, or nothing, outside its table or type?"""
        declared = declared_names(statement, self.own.language, in_function=self.in_function)
        return statement.in_list or any(kind == "field" for _, kind in declared)

    def _block_seen_from(self, neighbour: Row, home: Row | None) -> Iterator[Statement | None]:
        """The tree's block for upstream's `home`, going by a statement that upstream has in it."""
        chain = [neighbour.any, *neighbour.any.ancestors()]
        if home and home.old not in chain:
            return
        inside = chain[: chain.index(home.any)] if home else chain
        if outermost := next((self.pairs[found] for found in reversed(inside) if found in self.pairs), None):
            yield self._kept(outermost.parent)

    def _kept(self, head: Statement | None) -> Statement | None:
        return self._kept(head.parent) if head in self.deleted and head else head

    def _points_at(self, index: int, first: Statement) -> Iterator[Point]:
        """Inner blocks first. The body of a head with no braces ends where the code after it starts."""
        statements = self.own.statements
        previous = statements[index - 1] if index else None
        following = statements[index] if index < len(statements) else None
        block = following.parent if following else None
        if following and following.kind is Kind.OPEN and block and block.opener is following:
            return
        if previous and previous.kind is not Kind.OPEN:
            ended = list(previous.ancestors())[previous.kind is Kind.CLOSE :]
            for head in ended:
                if head is block or head.opener:
                    break
                yield Point(index, self._kept(head))
        if not self._splits_chain(index) or first.continues or first.kind is Kind.CLOSE:
            yield Point(index, self._kept(block))

    def _splits_chain(self, index: int) -> bool:
        """As between an `if` and its `else`."""
        following = (found for found in self.own.statements[index : index + 1] if found not in self.deleted)
        return any(found.continues and found.kind is not Kind.DIRECTIVE for found in following)

    def _arms_at(self, index: int) -> tuple[Statement, ...]:
        if index == len(self.own.statements):
            return ()
        following = self.own.statements[index]
        ended = following.continues if following.kind is Kind.DIRECTIVE else None
        return tuple(arm for arm in (*following.arms, ended) if arm and arm not in self.deleted)

    def _holds_old_code(self, statement: Statement, last: int) -> bool:
        following = next((row.new for row in self.diff.rows[last + 1 :] if row.new), None)
        return following is not None and statement in (*following.ancestors(), *following.arms)

    def _between_dependencies(self, added: Sequence[Statement], points: list[Point]) -> list[Point]:
        """After the tree's code that sets what the new code reads, or uses what it frees.

        And before that which uses what it sets or tests.
        """
        language = self.own.language
        reads = provides = frees = frozenset[Phrase]()
        for statement in added:
            used = variables(self.spelled(statement), language)
            reads |= used
            provides |= written(self.spelled(statement), language)
            if is_guard(self.diff.after, statement):
                provides |= used
            if released(statement, language) and statement.parent is added[0].parent:
                frees |= used
        between = [found for found in self.own.statements[points[0].at : points[-1].at] if found not in self.deleted]
        earlier = [
            found
            for found in between
            if reaches_into(reads, self.written_by(found.words))
            or reaches_into(variables(found.words, language), frees)
        ]
        points = [point for point in points if not earlier or point.at > earlier[-1].index]
        users = (
            found
            for found in between
            if found.index >= points[0].at and reaches_into(variables(found.words, language), provides)
        )
        first_use = next(users, None)
        return [point for point in points if first_use is None or point.at <= first_use.index]

    def _keeps_alphabet(self, added: Sequence[Statement], point: Point) -> bool:
        """Of imports or of a list's items, where upstream keeps it too."""

        def in_order(body: Body, before: int, after: int) -> bool:
            sides = body.statements[max(before, 0) : before + 1] + body.statements[after : after + 1]
            kin = [
                side
                for side in sides
                if side.words[:1] == added[0].words[:1] or len(side.words) == len(added[0].words) == 1
            ]
            new = b"".join(added[0].words).lower()
            return bool(kin) and all((b"".join(side.words).lower() < new) == (side.index <= before) for side in kin)

        upstream = in_order(self.diff.after, added[0].index - 1, added[-1].index + 1)
        return not self.in_function and upstream and in_order(self.own, point.at - 1, point.at)

    def _belongs_to_previous(self, added: Sequence[Statement], left: Row | None, right: Row | None) -> bool:
        """By the empty lines around the new code, and then by the names that it shares with its neighbours."""
        after = self.diff.after
        apart_before, apart_after = (after.gap(at).count(b"\n") > 1 for at in (added[0].start, added[-1].end))
        if apart_before != apart_after or not (left and right):
            return apart_after if left and right else left is not None
        names = {word for statement in added for word in statement.words if after.language.is_name(word)}
        return len(names.intersection(left.any.words)) >= len(names.intersection(right.any.words))
