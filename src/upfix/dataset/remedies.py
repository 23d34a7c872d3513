"""What a change does to a function, in words. Each clause holds by the way in which it is found."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from upfix.code.align import shared_ends
from upfix.code.body import Body
from upfix.code.brackets import depths, outside_brackets
from upfix.code.expressions import COMPARISONS, LOGICAL
from upfix.code.flow import always_precedes, children, is_guard, split_assignment, variables
from upfix.code.hunks import BodyDiff, Row
from upfix.code.renames import CONNECTORS
from upfix.code.statements import NESTED_FUNCTION, Kind, Statement
from upfix.code.tokens import CLOSERS, OPENERS
from upfix.dataset.calls import called_in
from upfix.dataset.mechanical import is_logging
from upfix.dataset.wording import MOST_LISTED, listed

_LONGEST_QUOTE = 90
_TELLING_WORDS = 20
"""About as many as a quote shows."""
_CUT = "...`"
"""How a quote that was cut short ends."""
_IF_WORDS = (b"if", b"elif", b"elsif", b"elseif")
_EXITS = {
    b"return": "returns early",
    b"break": "breaks off",
    b"continue": "skips to the loop's next turn",
    b"next": "skips to the loop's next turn",
    b"throw": "throws an exception",
    b"raise": "raises an exception",
    b"panic": "panics",
}
_RELATIONS = {b">": "exceeds", b">=": "is at least", b"<": "is less than", b"<=": "is at most"}


class Remedy:
    """The change of one function, or of a file's top level. `relocated` are the names that others now call."""

    def __init__(self, diff: BodyDiff, relocated: Collection[bytes] = ()) -> None:
        self._diff, self._relocated, self._language = diff, relocated, diff.after.language
        self._old_code = Counter(statement.words for statement in diff.before.code)
        self._new_code = Counter(statement.words for statement in diff.after.code)
        changed = [row for row in diff.code if row.changed and row.any.words != (b"else",)]
        self._rows = [row for row in changed if not is_logging(row.any, self._language)] or changed
        self._told: set[Row] = set()

    def missing_check(self) -> str:
        """The condition of its first new early exit, if such exits are all that the change adds."""
        after = self._diff.after
        heads = [row.new for row in self._rows if row.new and _condition(row.new) and self._is_new(row.new)]
        guards = [head for head in heads if any(map(_exit_in_words, children(after, head)))]
        is_all = all(
            row.new and not row.old and not set(guards).isdisjoint((row.new, *row.new.ancestors()))
            for row in self._rows
        )
        is_only_a_test = bool(guards) and not split_assignment(guards[0].words)[0]
        return _quote(after, _condition(guards[0])) if is_only_a_test and is_all else ""

    def clauses(self) -> list[str]:
        """The most telling first. Each has the function as its subject."""
        checks = [*self._checks(), *self._dropped_checks()]
        # Of many changed statements, the calls say the most.
        calls = [*self._calls()] if len(set(self._rows) - self._told) > MOST_LISTED else []
        return list(dict.fromkeys([*checks, *calls, *self._statements()]))

    def _checks(self) -> Iterator[str]:
        heads = [(row, row.new) for row in self._rows if row.new and _condition(row.new) and self._gain(row.new) > 0]
        for row, head in sorted(heads, key=lambda pair: not is_guard(self._diff.after, pair[1])):
            if row.old and _condition(row.old) and self._gain(row.old) < 0:
                self._told.add(row)
                yield self._altered_check(row.old, head)
            else:
                self._told.update(self._diff.row_of[found] for found in (head, *children(self._diff.after, head)))
                yield self._new_check(head)

    def _dropped_checks(self) -> Iterator[str]:
        before = self._diff.before
        for row in self._rows:
            if not row.old or row.new or not _condition(row.old):
                continue
            if self._still_tested.isdisjoint(_operands(before, row.old)):
                exits = (child for child in children(before, row.old) if child.kind is Kind.EXIT)
                self._told.update(self._diff.row_of[found] for found in (row.old, *exits))
                yield f"no longer has the check {_quote(before, _condition(row.old))}"

    def _altered_check(self, old: Statement, new: Statement) -> str:
        old_operands, new_operands = _operands(self._diff.before, old), _operands(self._diff.after, new)
        added = [operand for operand in new_operands if operand not in old_operands]
        if any(operand.endswith(_CUT) for operand in added):
            return self._replacement(old, new)
        if added and set(old_operands) <= set(new_operands):
            return f"also tests {listed(added)} in a condition"
        gone = [operand for operand in old_operands if operand not in new_operands]
        if added and gone:
            return f"tests {listed(added)} in place of {listed(gone)}"
        if gone and self._still_tested.isdisjoint(gone):
            return f"drops {listed(gone)} from a condition"
        return self._replacement(old, new)

    @cached_property
    def _still_tested(self) -> set[str]:
        after = self._diff.after
        return {operand for head in after.code if _condition(head) for operand in _operands(after, head)}

    def _new_check(self, head: Statement) -> str:
        body = self._diff.after
        under, when = children(body, head), _in_words(body, head)
        if exit_ := next((found for found in under if _exit_in_words(found)), None):
            return f"{_exit_in_words(exit_)} when {when}{self._protected(head)}{self._enclosed(head)}"
        under = [found for found in under if not found.is_nested_function]
        kept = [found for found in under if self._old_code[found.words] == 1 == self._new_code[found.words]]
        if kept:
            return f"reaches {_whole(body, kept[0])} only when {when}"
        if len(under) == 1 and not under[0].kind.is_head:
            return f"runs {_whole(body, under[0])} when {when}"
        return f"tests whether {when}"

    def _enclosed(self, head: Statement) -> str:
        """Without the condition that a check stands under, it would seem to apply always."""
        outer = head.parent
        return f", under {_whole(self._diff.after, outer)}" if outer and _condition(outer) else ""

    def _protected(self, head: Statement) -> str:
        """The first old statement that comes only after a check, and uses what it tests."""
        body, tested = self._diff.after, variables(head.words, self._language)
        for row in self._diff.code:
            found = row.new
            if not (found and row.old and always_precedes(head, found) and head not in found.ancestors()):
                continue
            if found.index > body.last_of(head).index and tested & variables(found.words, self._language):
                calls = self._called(found)
                is_bare_call = found.kind is Kind.SIMPLE and calls and not split_assignment(found.words)[0]
                return f", before {f'the call of `{_text(calls[0])}`' if is_bare_call else _whole(body, found)}"
        return ""

    def _calls(self) -> Iterator[str]:
        """A name that the function has anywhere else is neither new nor gone."""
        before, after = self._diff.before, self._diff.after
        if not any(statement.depth for statement in after.code):  # declarations at a top level are no calls
            return
        rows = [row for row in self._rows if row not in self._told and row.any.depth]
        new = [name for row in rows for name in self._called(row.new) if name not in before.vocabulary]
        gone = [name for row in rows for name in self._called(row.old) if name not in after.vocabulary]
        gone = [name for name in gone if name not in self._relocated]
        self._told.update(row for row in rows if {*new, *gone} & {*self._called(row.new), *self._called(row.old)})
        new_names, gone_names = (listed(f"`{_text(name)}`" for name in names) for names in (new, gone))
        if new_names:
            yield f"calls {new_names}"
        if gone_names:
            yield f"no longer calls {gone_names}"

    def _called(self, statement: Statement | None) -> list[bytes]:
        if (
            statement is None
            or statement.kind in (Kind.BLOCK, Kind.FUNCTION, Kind.DIRECTIVE)
            or b"@" in statement.words
        ):
            return []
        created = {name for word, name in pairwise(statement.words) if word in (b"new", b"raise")}
        return [name for name in called_in(statement.words, self._language) if name not in created]

    def _statements(self) -> Iterator[str]:
        before, after = self._diff.before, self._diff.after
        for row in sorted(self._rows, key=lambda row: _says_little(row.any)):
            if row in self._told:
                continue
            come, gone = self._gain(row.new) if row.new else 0, -self._gain(row.old) if row.old else 0
            if row.old and row.new and come > 0 and gone > 0:
                yield self._replacement(row.old, row.new)
            elif row.new and come > 0 and self._old_code[row.new.words]:
                yield f"has {come} more of {_whole(after, row.new)}"
            elif row.new and come > 0 and not _has_the_start_of(before, row.new):
                yield f"has a new {_whole(after, row.new)}"
            elif row.old and gone > 0 and self._new_code[row.old.words]:
                yield f"has {gone} fewer of {_whole(before, row.old)}"
            elif row.old and gone > 0 and not _has_the_start_of(after, row.old):
                yield f"no longer has {_whole(before, row.old)}"
            elif row.new and self._old_code[row.new.words] == 1 == self._new_code[row.new.words]:
                yield f"has {_whole(after, row.new)} in another place"

    def _replacement(self, old: Statement, new: Statement) -> str:
        quotes = _whole(self._diff.before, old), _whole(self._diff.after, new)
        if any(quote.endswith(_CUT) for quote in quotes):
            old_tokens, new_tokens = changed_expressions(old, new)
            quotes = _quote(self._diff.before, old_tokens), _quote(self._diff.after, new_tokens)
        if quotes[0] == quotes[1]:
            return f"changes {quotes[0]}"
        return f"has {quotes[1]} in place of {quotes[0]}"

    def _is_new(self, statement: Statement) -> bool:
        return not self._old_code[statement.words]

    def _gain(self, statement: Statement) -> int:
        """How many more times the function has it after the change."""
        return self._new_code[statement.words] - self._old_code[statement.words]


def changed_expressions(old: Statement, new: Statement) -> tuple[range, range]:
    """The tokens that differ, widened to whole access paths and brackets, and until each side has some."""
    head, tail = shared_ends(old.words, new.words)

    def middles() -> list[Sequence[bytes]]:
        return [code[head : len(code) - tail] for code in (old.words, new.words)]

    while head or tail:
        following = old.words[len(old.words) - tail] if tail else b""
        if head and (old.words[head - 1] in CONNECTORS or any(map(_lacks_its_start, middles()))):
            head -= 1
        elif tail and (following in CONNECTORS or any(map(_lacks_its_end, middles()))):
            tail -= 1
        else:
            break
    old_tokens, new_tokens = (range(s.start + head, s.start + len(s.words) - tail) for s in (old, new))
    return old_tokens, new_tokens


def source_of(body: Body, tokens: range) -> bytes:
    text = body.source[body.starts[tokens[0]] : body.ends[tokens[-1]]] if tokens else b""
    return NESTED_FUNCTION.sub(b"(a function)", text)


def _has_the_start_of(body: Body, statement: Statement) -> bool:
    """A literal is one statement or several, by its layout. So a statement that a version lacks may still be in it."""
    return b" %b " % b" ".join(statement.words[:_TELLING_WORDS]) in b" %b " % b" ".join(body.texts)


def _says_little(statement: Statement) -> bool:
    """As a label, an `#endif` or a bare declaration does."""
    does_something = statement.kind in (Kind.SIMPLE, Kind.EXIT, Kind.CONDITION, Kind.LOOP)
    return not does_something or all(word == b"*" or _is_operand(word) for word in statement.words)


def _lacks_its_start(code: Sequence[bytes]) -> bool:
    starts_with_a_sign = not code or code[0] in OPENERS or not _is_operand(code[0])
    return starts_with_a_sign or any(depth < 0 for _, depth in depths(code))


def _lacks_its_end(code: Sequence[bytes]) -> bool:
    ends_with_a_sign = not code or not (code[-1] in CLOSERS or _is_operand(code[-1]))
    return ends_with_a_sign or sum(word in OPENERS for word in code) > sum(word in CLOSERS for word in code)


def _is_operand(word: bytes) -> bool:
    return word[:1].isalnum() or word[:1] in b"_$\"'`" or not word.isascii()


def _condition(head: Statement) -> range:
    """The tokens that an `if` tests, without their parentheses. Empty for any other statement."""
    skipped = int(head.words[:1] == (b"else",))
    if head.kind is not Kind.CONDITION or len(head.words) <= skipped or head.words[skipped] not in _IF_WORDS:
        return range(0)
    start, end = skipped + 1, len(head.words)
    if outside_brackets(head.words[start:]) == [b"(", b")"]:
        start, end = start + 1, end - 1
    return range(head.start + start, head.start + end)


def _operands(body: Body, head: Statement) -> list[str]:
    """What the outermost `&&` and `||` of a condition join."""
    tokens = _condition(head)
    code = depths(body.texts[tokens.start : tokens.stop])
    cuts = [at for at, (word, depth) in enumerate(code, tokens.start) if word in LOGICAL and not depth]
    starts, ends = [tokens.start, *(cut + 1 for cut in cuts)], [*cuts, tokens.stop]
    return [_quote(body, range(start, end)) for start, end in zip(starts, ends, strict=True)]


def _in_words(body: Body, head: Statement) -> str:
    """A condition as a clause."""
    tokens = _condition(head)
    code = list(depths(body.texts[tokens.start : tokens.stop]))
    signs = [(at, word) for at, (word, depth) in enumerate(code, tokens.start) if word in COMPARISONS and not depth]
    looser = LOGICAL | {b"?", b";", b"not", b"&", b"|", b"^", b"=", b",", b"in", b"is", b"if"}
    if len(signs) == 1 and signs[0][1] in _RELATIONS and looser.isdisjoint(w for w, depth in code if not depth):
        at, sign = signs[0]
        left, right = _quote(body, range(tokens.start, at)), _quote(body, range(at + 1, tokens.stop))
        return f"{left} {_RELATIONS[sign]} {right}"
    return f"{_quote(body, tokens)} holds"


def _exit_in_words(statement: Statement) -> str:
    if statement.kind is not Kind.EXIT or not {b"if", b"unless"}.isdisjoint(statement.words):
        return ""
    if statement.words[0] == b"goto":
        return f"jumps to `{_text(statement.words[-1])}`"
    return _EXITS.get(statement.words[0], "")


def _whole(body: Body, statement: Statement) -> str:
    return _quote(body, range(statement.start, statement.start + len(statement.words)))


def _quote(body: Body, tokens: range) -> str:
    """On one line, and without the comments in it."""
    pieces = [b" " * (at > tokens.start and bool(body.gap(at))) + body.spelling(at) for at in tokens[:_LONGEST_QUOTE]]
    line = " ".join(_text(NESTED_FUNCTION.sub(b"(a function)", b"".join(pieces))).split())
    return (
        f"`{line}`" if len(line) <= _LONGEST_QUOTE and len(pieces) == len(tokens) else f"`{line[:_LONGEST_QUOTE]}{_CUT}"
    )


def _text(code: bytes) -> str:
    return code.decode(errors="replace")
