"""The three-way merge of one function, by its statements.

Each of the tree's statements is kept, changed by its own tokens, or deleted whole, and upstream's new ones are put
between them. So no token of the tree's can end up in another statement.
"""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from itertools import groupby

from upfix.code.align import Change
from upfix.code.body import Body
from upfix.code.brackets import callee_at, split_at_commas
from upfix.code.calls import written_by
from upfix.code.edits import Edit
from upfix.code.expressions import LOGICAL, operands
from upfix.code.flow import children, is_message, split_assignment
from upfix.code.hunks import BodyDiff, Row
from upfix.code.match import likeness, match_bodies, with_braces
from upfix.code.renames import Phrase, Renames, renamed
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part
from upfix.port.merging.assemble import Assembler, Decisions
from upfix.port.merging.inline import ConflictError, Splice, merge_tokens
from upfix.port.merging.insertion import Inserter, Point
from upfix.port.merging.render import render

_SAME_STATEMENT = 0.6
"""A statement that is less like upstream's is not changed in part, and is not taken for its older form."""


class FunctionMerge:
    def __init__(
        self,
        diff: BodyDiff,
        after: Part,
        own: Part,
        rows: Collection[Row],
        renames: Renames,
        was_upstreams: Callable[[Part, Statement], bool],
        brought: Counter[Phrase],
    ) -> None:
        """Only `rows` are ported. `brought` counts the statements that the patch adds anywhere in the file.

        A statement that upstream once had too is an older form, and not the tree's own.
        """
        self._brought = brought
        self.diff, self.after, self.own, self.renames = diff, after, own, renames
        self.pairs = with_braces(match_bodies(diff.before, own.body).pairs)
        self.row_of = {found: diff.row_of[old] for old, found in self.pairs.items()}
        self.conflicts: dict[Row, str] = {}
        self._rows = set(rows)
        for row in diff.code:  # an `#else` or `#endif` comes or goes with its `#if`
            if row.any.kind is Kind.DIRECTIVE and row.any.continues and not (row.old and row.new):
                opening = diff.row_of[row.any.continues]
                if not (opening.old and opening.new):
                    self._rows.discard(row)
                    if opening in self._rows:
                        self._rows.add(row)
        self._is_older_form = partial(was_upstreams, own)
        self._decided = Decisions()

    def edits(self) -> list[Edit]:
        """Of the tree's file. They are whole only if `conflicts` is empty afterwards."""
        for row in self.diff.rows:
            try:
                if row.old and row.new and row in self._rows:
                    self._change(row, row.old, row.new)
                elif row.old and row in self._rows:
                    self._delete(row, row.old)
            except ConflictError as error:
                self.conflicts[row] = str(error)
        self._drop_needless_braces()
        self._insert()
        pieces = Assembler(self.diff, self.after, self.own, self.row_of, self._decided).pieces()
        return list(render(list(pieces), self.own, self.after, self.renames))

    def _spelled(self, statement: Statement) -> Phrase:
        return renamed(statement.words, self.renames)

    def _delete(self, row: Row, old: Statement) -> None:
        found, quote = self.pairs.get(old), self.own.body.quote
        if found is None:
            # It may have an older form that is too unlike it to be paired. That would stay beside the new code.
            others = [other for other in self._unpaired_around(row) if not is_message(other)]
            if others and not is_message(old):
                removed = self.diff.before.quote(old)
                if others[0].words == old.words:
                    raise ConflictError(f"the patch removes {removed}, which goes with other code in the tree")
                raise ConflictError(f"the tree has {quote(others[0])} where the patch removes {removed}")
            return
        if found.words != self._spelled(old) and not found.is_nested_function:
            same = [other.any for other in self._rows if other.old is None and other.any.words == old.words]
            moves_here = len(same) == 1 == self._brought[old.words]
            if moves_here and likeness(self._spelled(old), found.words) >= _SAME_STATEMENT:
                self._decided.moved[same[0]] = found
            elif old.words in self._brought:
                raise ConflictError(f"the patch moves {self.diff.before.quote(old)}, and the tree has {quote(found)}")
            else:
                self._require_older_form(old, found, found.words)
        self._decided.deleted.update(filter(None, (found, found.opener, found.closer)))
        keeps_body = any(old in row.any.ancestors() and row.new for row in self.diff.code)
        for inner in self.own.body.statements[found.index + 1 : self.own.body.last_of(found).index + 1]:
            if found in inner.ancestors() and inner not in self.row_of and not (keeps_body or inner.is_brace):
                if not self._is_older_form(inner):
                    raise ConflictError(f"the patch removes a block in which the tree has {quote(inner)}")
                self._decided.deleted.update(filter(None, (inner, inner.opener, inner.closer)))

    def _unpaired_around(self, row: Row) -> list[Statement]:
        """The tree's statements between the nearest that it shares with upstream on each side of a row."""
        sides = reversed(self.diff.rows[: row.index]), self.diff.rows[row.index + 1 :]
        left, right = (next((self.pairs[r.any] for r in side if r.any in self.pairs), None) for side in sides)
        between = self.own.body.statements[left.index + 1 if left else 0 : right.index if right else None]
        deleted = self._decided.deleted
        return [found for found in between if found not in deleted and not found.is_brace] if self.own.name else []

    def _require_older_form(self, old: Statement, found: Statement, lost: Phrase) -> None:
        """`lost` are the words of the tree's statement that are to go."""
        if likeness(self._spelled(old), found.words) < _SAME_STATEMENT or not self._is_older_form(found):
            raise ConflictError(
                f"the tree has {self.own.body.quote(found)} where the patch changes {self.diff.before.quote(old)}"
            )
        tested = set(filter(self.own.body.language.is_name, lost)).difference(self._spelled(old))
        if found.kind is Kind.CONDITION and not LOGICAL.isdisjoint(lost) and tested & self.diff.after.vocabulary:
            raise ConflictError(f"{self.own.body.quote(found)} also makes a check that upstream has moved elsewhere")
        # As where `a && b` becomes `a`, and the tree tests only `b`. To test `a` there is no part of the fix.
        lacking = operands(self._spelled(old)) - operands(found.words) if not LOGICAL.isdisjoint(old.words) else set()
        kept = (operands(self._spelled(row.new)) for row in self._rows if row.changed and row.new and not row.old)
        if found.kind is Kind.CONDITION and any(lacking & tests for tests in kept):
            raise ConflictError(f"the patch keeps a test of upstream's that {self.own.body.quote(found)} does not make")

    def _change(self, row: Row, old: Statement, new: Statement) -> None:
        before, after, body = self.diff.before, self.diff.after, self.own.body
        if (found := self.pairs.get(old)) is None:
            if row.changed:
                raise ConflictError(f"{before.quote(old)}, which the patch changes, was not found")
            return
        theirs, result = before.texts[old.start : old.end], after.texts[new.start : new.end]
        own = body.texts[found.start : found.end]
        if theirs == result:
            return

        def may_replace(region: Change) -> bool:
            self._require_older_form(old, found, tuple(own[region.b_start : region.b_end]))
            return any(map(body.language.is_name, theirs[region.a_start : region.a_end]))

        if found.words != self._spelled(old) and row.changed:
            if max(likeness(self._spelled(side), found.words) for side in (old, new)) < _SAME_STATEMENT:
                raise ConflictError(
                    f"the patch changes {before.quote(old)}, which the tree words as {body.quote(found)}"
                )
            (was, old_value), (becomes, new_value) = split_assignment(old.words), split_assignment(new.words)
            if was != becomes and split_assignment(found.words)[0] == split_assignment(self._spelled(old))[0]:
                self._require_older_form(old, found, ())
                if old_value != new_value:  # it becomes another statement, so none of the tree's tokens may stay
                    self._decided.spliced[found] = [Splice(0, len(own), Change(0, len(theirs), 0, len(result)))]
                    return
        splices = merge_tokens(theirs, result, own, self.renames, may_replace)
        if any(self._is_in_another_call(splice, old, found) for splice in splices):
            raise ConflictError(
                f"the patch changes arguments in {before.quote(old)}, and the tree calls {body.quote(found)}"
            )
        if splices and _retypes_more(splices[0], old, found) and body.language.block_scoped:
            raise ConflictError(f"the patch would also change the type of the rest of {body.quote(found)}")
        unpaired = (other for other in body.code if other not in self.row_of)
        for statement in [found, *self.diff.copies(row, found.words, unpaired)]:
            self._decided.spliced[statement], self.row_of[statement] = splices, row

    def _is_in_another_call(self, splice: Splice, old: Statement, found: Statement) -> bool:
        """Where the tree has upstream's function too, the one that it calls here is no other name for it."""
        callee, own = callee_at(old.words, splice.change.a_start), callee_at(found.words, splice.start)
        return self.own.body.language.is_name(callee) and own not in self._spelled(old) and self.own.unit.has(callee)

    def _drop_needless_braces(self) -> None:
        """Those that upstream drops, unless the tree has more between them."""
        for head, found in self.pairs.items():
            new = self.diff.row_of[head].new
            if new and head.opener and not new.opener and found.opener and found.closer:
                kept = [child for child in children(self.own.body, found) if child not in self._decided.deleted]
                changes = (row in self._rows for row in self.diff.code if row.changed and head in row.any.ancestors())
                if len(kept) <= 1 and all(changes) and all(child in self.row_of for child in kept):
                    self._decided.deleted.update((found.opener, found.closer))

    def _insert(self) -> None:
        in_function = bool(self.own.name) or not self.own.body.language.grammar
        deleted, writes = self._decided.deleted, partial(written_by, self.own)
        inserter = Inserter(self.diff, self.own.body, self.pairs, deleted, self._spelled, in_function, writes)
        for is_added, group in groupby(self.diff.rows, key=self._is_added):
            rows = list(group)
            if not is_added:
                for row in rows:
                    self._add_brace(row)
                continue
            added = self._not_there([row.any for row in rows])
            try:
                point = inserter.find(added) if added else Point(0, None)
            except ConflictError as error:
                self.conflicts[next((row for row in rows if row in self._rows), self._head_row(rows[0]))] = str(error)
            else:
                self._decided.added[point.at] += [(statement, point) for statement in added]

    def _head_row(self, brace: Row) -> Row:
        """A block with no head goes with its first statement."""
        head = brace.new or brace.any
        if head.parent and head in (head.parent.opener, head.parent.closer):
            head = head.parent
        return self.diff.row_of[self.diff.after.statements[head.index + 1] if head.is_brace and head.opener else head]

    def _is_added(self, row: Row) -> bool:
        if row.old or not row.new:
            return False
        owner = self._head_row(row) if row.new.is_brace else row
        return owner in self._rows and (owner.old is None or owner.any.is_brace or row.new.parent is not owner.new)

    def _not_there(self, added: list[Statement]) -> list[Statement]:
        """Less the whole statements that the tree has at that place already."""
        spare = self._unpaired_around(self.diff.row_of[added[0]]) if self.own.name else self.own.body.code
        body, lacking = self.own.body, []
        present = {tuple(s.words for s in _whole(body, found)) for found in spare if found not in self.row_of}
        while added:
            whole = _whole(self.diff.after, added[0])
            size = self.diff.after.last_of(added[0]).index - added[0].index + 1 if whole else 1
            if tuple(map(self._spelled, whole)) not in present or size > len(added) or added[0].kind is Kind.DIRECTIVE:
                lacking += added[:size]
            added = added[size:]
        return lacking

    def _add_brace(self, row: Row) -> None:
        """Upstream's, to a head of the tree's that has none and is to hold more."""
        brace = row.new
        head = self.diff.row_of[brace.parent] if brace and brace.is_brace and brace.parent else None
        found = self.pairs.get(head.any) if head and head.new and brace in (head.new.opener, head.new.closer) else None
        if not (brace and head and head.new and found) or found.opener:
            return
        inside = (other for other in self.diff.code if other.new and head.new in other.new.ancestors())
        gains = any(other in self._rows and other.old is None for other in inside)
        if gains or (row.old is None and (head in self._rows or not head.changed)):
            under = [s for s in self.own.body.statements[found.index :] if s is found or found in s.ancestors()]
            index = (found if brace.kind is Kind.OPEN else under[-1]).index + 1
            self._decided.added[index].append((brace, Point(index, found)))


def _retypes_more(splice: Splice, old: Statement, found: Statement) -> bool:
    """Upstream's `int size` may be `int size, status` in the tree."""
    theirs, own = split_at_commas(old.words), split_at_commas(found.words)
    name = (own[0].index(b"=") if b"=" in own[0] else len(own[0])) - 1
    return found.kind is Kind.SIMPLE and len(own) > len(theirs) and splice.start < name and not found.in_list


def _whole(body: Body, first: Statement) -> list[Statement]:
    """A statement with all that it heads; nothing for a brace."""
    last = body.last_of(first).index if not first.is_brace else -1
    return [statement for statement in body.statements[first.index : last + 1] if not statement.is_brace]
