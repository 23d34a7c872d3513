"""Whether code that resembles what a fix adds does the same.

Each term that the fix adds or changes must be in the tree, in the normal form of `code.terms` and in the same position.
A backport may spell an operand in its own way, and have its own form of what the fix leaves alone.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from upfix.code.align import changes
from upfix.code.expressions import COMPARISONS
from upfix.code.flow import children, is_guard, is_message
from upfix.code.hunks import Row
from upfix.code.imports import is_import
from upfix.code.lang.base import words
from upfix.code.renames import CONNECTORS, Phrase
from upfix.code.statements import Kind
from upfix.code.terms import CALL, ZEROS, Term, read_term
from upfix.scan.facts import Facts

_JOINERS = words("&& ||")
_LOGIC = COMPARISONS | _JOINERS | words("and or ! not in + - / % << >> | ^ ~ ? += -= |= &= signed unsigned sizeof")
_CONTROL = words("if unless while return goto raise throw break continue")
_VALUE = re.compile(rb"\d\w*|true|false|True|False")
_KEY = re.compile(rb"""(["'])\S*\1""")
"""A string with no space, and so no message."""
_CONTRARY_PREFIXES = (b"un", b"try", b"try_")
_SMALL_HUNK = 40
"""A hunk that adds no more tokens must keep all of its logic and its variables. A larger one may lack this share:"""
_ADAPTABLE = 0.25


class Departure(NamedTuple):
    """Some of the fix's code, and what the tree has in its place, if anything."""

    theirs: Phrase
    own: Phrase = ()

    @property
    def reason(self) -> str:
        theirs, own = (b" ".join(code).decode(errors="replace")[:60] for code in self)
        if own:
            return f"the fix is there, but with `{own}` where upstream has `{theirs}`"
        return f"code like the fix is there, but without its `{theirs}`"


def find_departure(facts: Facts) -> Departure | None:
    """How the tree's code may do something other than the hunk. None if it only spells it otherwise."""
    rows = _inexact_rows(facts)
    size = sum(facts.added_words(row).total() for row in facts.hunk.rows) if rows else 0
    found = [departure for row in rows for departure in _Comparison(facts, row, size <= _SMALL_HUNK).departures()]
    if size > _SMALL_HUNK and sum(len(departure.theirs) for departure in found) <= _ADAPTABLE * size:
        found = [departure for departure in found if departure.own]
    return max(found, key=lambda departure: bool(departure.own), default=None)


def is_slip(facts: Facts) -> bool:
    """Does the tree differ from the fix in one spot, with no need to? An adapted backport differs in several."""
    found = ((row, facts.placement.anywhere(row)) for row in _inexact_rows(facts))
    spots = [spot for row, own in found for spot in changes(facts.placement.spelled(row.new), own.words if own else ())]
    return len(spots) == 1 and facts.has_needed_names


def _inexact_rows(facts: Facts) -> list[Row]:
    """Messages and the paths of imports are the tree's own matter."""
    after, rows = facts.hunk.function.after, (row for row in facts.hunk.rows if not facts.has_verbatim(row))
    return [row for row in rows if after and row.new and not is_message(row.new) and not is_import(after, row.new)]


class _Comparison:
    """Of one statement that a fix adds or changes with the tree's."""

    def __init__(self, facts: Facts, row: Row, in_small_hunk: bool) -> None:
        self.facts, self.row, self.language = facts, row, facts.part.unit.language
        self.is_test = row.any.kind in (Kind.CONDITION, Kind.LOOP)
        self.in_small_hunk = in_small_hunk
        self.code, self.added = facts.placement.spelled(row.new), facts.added_words(row)
        self.old = set(read_term(facts.placement.spelled(row.old), self.language).walk()) if row.old else set()

    def departures(self) -> Iterator[Departure]:
        new = read_term(self.code, self.language)
        if (found := self.facts.placement.anywhere(self.row)) is None:
            return self._left_out(new)
        own = read_term(found.words, self.language)
        if own.operator == b"," != new.operator:  # several declarations in one
            return self._among([new], own.operands)
        if new.operator != own.operator and self._had(new):  # as `return f(a)` and `result = f(a)`
            return self._among(new.operands or [new], [own, *own.operands])
        return self._among([new], [own])

    def _compare(self, new: Term, own: Term) -> Iterator[Departure]:
        if new == own:
            return
        operators = {new.operator, own.operator}
        if operators & _JOINERS and (pairing := self._in_logic(new, own)):
            yield from self._among(*pairing)
        elif operators in ({b""}, {b"", CALL}) or self._is_written_out(new, own):
            yield from [] if self._is_respelled(new, own) else [Departure(new.text, own.text)]
        elif len(operators) > 1 or operators & _JOINERS:
            yield Departure(new.text, own.text)
        elif len(new.operands) == len(own.operands):
            # What a new operator or a changed comparison works on is part of the fix, though it was there before.
            is_whole = new.operator in COMPARISONS or (new.operator in _LOGIC | {b"*"} and not self._had(new))
            for theirs, ours in zip(new.operands, own.operands, strict=True):
                is_used_anew = new.operator == CALL and self.added.keys() >= set(theirs.text)
                if is_whole or is_used_anew or theirs not in self.old:
                    yield from self._compare(theirs, ours)
        elif new.operator in (CALL, b",") or self._had(new):
            for term in new.operands:
                yield from self._left_out(term) if any(self._among([term], own.operands)) else ()
        else:
            yield Departure(new.text, own.text)

    def _in_logic(self, new: Term, own: Term) -> tuple[Sequence[Term], Sequence[Term]] | None:
        """The terms of two conditions to compare. None where the tree's further terms may weaken the fix's."""
        is_joined = new.operator in _JOINERS
        terms = new.operands if is_joined else (new,)
        if not (is_joined or new.operator in COMPARISONS | {b"!"} or self.is_test):
            return None
        if self.row.old and (self._had(new) or not is_joined):  # the fix leaves the logic alone
            return terms, [term for term in _terms_of(own) if is_joined or term.operator not in _JOINERS]
        harmless = new.operator if self.row.old else self._harmless_joiner()
        if own.operator == harmless:
            return terms if new.operator == harmless else [new], own.operands
        if own.operator not in _JOINERS:
            return terms, [own]
        return (terms, own.operands) if own.operator == new.operator and len(own.operands) <= len(terms) else None

    def _among(self, terms: Sequence[Term], own_terms: Sequence[Term]) -> Iterator[Departure]:
        """Each term that is new must be one of the tree's, in any order."""
        spare = [own for own in own_terms if own not in terms]
        for term in terms:
            if term in self.old or term in own_terms:
                continue
            nearest = min((list(self._compare(term, own)) for own in spare), key=len, default=None)
            yield from self._left_out(term) if nearest is None else nearest

    def _had(self, new: Term) -> bool:
        """Did the statement have this operator before the fix, with as many operands?"""
        return any((old.operator, len(old.operands)) == (new.operator, len(new.operands)) for old in self.old)

    def _harmless_joiner(self) -> bytes:
        """A new condition around old code may hold less often; one that refuses or mends a value, more often."""
        diff, head = self.facts.placement.diff, self.row.any
        before = {statement.words for statement in diff.before.code}
        wraps = any(child.words in before for child in children(diff.after, head)) and not is_guard(diff.after, head)
        return b"&&" if wraps else b"||"

    def _left_out(self, term: Term) -> Iterator[Departure]:
        if any(self._vital(term.text, ())):
            yield Departure(term.text)

    def _is_written_out(self, new: Term, own: Term) -> bool:
        """Where the rest of a large hunk is there, an expression may stand for a helper that the tree lacks."""
        is_candidate = new.operator == CALL and own.operator not in {CALL, b"!", *_JOINERS} and not self.in_small_hunk
        return is_candidate and not any(map(self.facts.part.unit.has, new.operands[0].text[-1:]))

    def _is_respelled(self, new: Term, own: Term) -> bool:
        """A backport may use an older name or accessor of the project. Decorators, keys and others' methods stay."""
        if (own in self.old and new not in self.old) or new in own.operands[1:] or any(self._vital(new.text, own.text)):
            return False
        if self.row.any.kind is Kind.EXIT and _is_zero(own) and not _is_zero(new):  # which mostly means success
            return False
        theirs, ours = (b" ".join(Counter(a.text) - Counter(b.text)) for a, b in ((new, own), (own, new)))
        if _KEY.fullmatch(theirs) and _KEY.fullmatch(ours):
            return theirs[1:-1] == ours[1:-1] or theirs not in self.added
        is_method = b". %s (" % theirs in b" ".join(self.code)
        is_decorator = (b"@", theirs) in pairwise(self.code)
        if is_decorator or (is_method and not self.facts.hunk.function.units[0].has(theirs)):
            return False
        return not any(ours.replace(prefix, b"", 1) == theirs != ours for prefix in _CONTRARY_PREFIXES)

    def _vital(self, code: Phrase, own: Phrase) -> Iterator[bytes]:
        """The logic, the constants and the tree's variables that the fix adds in some code, and that `own` lacks."""
        for at, word in enumerate(code):
            is_vital = word in _LOGIC or word in _CONTROL or _VALUE.fullmatch(word) or not self.language.grammar
            if word in self.added and word not in own and (is_vital or self._is_variable(code, at)):
                yield word

    def _is_variable(self, code: Phrase, at: int) -> bool:
        """One that the tree has, and whose use it has not moved to a statement of its own nearby.

        An object is not missed where its member has another name here, as a macro for `parser->m_depth` gives it.
        """
        facts, word, body = self.facts, code[at], self.facts.part.body
        is_name = self.language.is_name(word) and word != self.language.own_object
        if not (is_name and (self.in_small_hunk or self.is_test)):
            return False
        if any(word in found.words for found in facts.statements if found not in facts.placement.row_of):
            return False
        is_member = at > 0 and code[at - 1] in CONNECTORS
        member = code[at + 2 : at + 3] if CONNECTORS.intersection(code[at + 1 : at + 2]) else ()
        uses = (before in CONNECTORS for before, own in pairwise(body.texts) if own == word)
        return is_member in uses and body.vocabulary.issuperset(member)


def _is_zero(term: Term) -> bool:
    return b"".join(term.plain).lower() in ZEROS


def _terms_of(condition: Term) -> Iterator[Term]:
    yield condition
    for operand in condition.operands if condition.operator in _JOINERS else ():
        yield from _terms_of(operand)
