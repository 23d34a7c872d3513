"""Changes that come with a fix and mend nothing themselves: renames, log lines, and callers that follow a signature.

Each rule accounts for some changed statements of a function. Where they account for all, the flaw is not there.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from upfix.code.flow import is_release, split_assignment, variables, written
from upfix.code.hunks import Row
from upfix.code.languages import Language
from upfix.code.match import match_bodies
from upfix.code.renames import CONNECTORS, Phrase, renamed
from upfix.code.resolve import declarations, declared_in
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part
from upfix.dataset.calls import bare_name, called_in
from upfix.dataset.edits import FunctionEdit
from upfix.dataset.parts import FunctionPart
from upfix.dataset.records import signature_length

_LOG_WORDS = frozenset(b"log logf logger logging syslog debug debugf dbg trace warn warning warnings perror".split())
_NAME_PIECE = re.compile(rb"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_BRANCHING = frozenset(b"if elif while for switch case return break continue goto throw raise".split())
_ORDERINGS = frozenset(b"< <= > >=".split())
_QUALIFIERS = frozenset(b"const static final inline register private public protected".split())


class Mechanical(NamedTuple):
    part: FunctionPart
    reason: str


class Commit:
    """The functions that one commit changes, as the background against which each is read."""

    def __init__(self, edits: Sequence[FunctionEdit]) -> None:
        self.edits = edits
        self.files = list({edit.file.change: edit.file for edit in edits}.values())

    def account_for(self, edit: FunctionEdit) -> tuple[list[Row], Mechanical]:
        """The changed statements that no rule accounts for, and what the rule with the most says."""
        left, best, most = edit.rows, Mechanical(FunctionPart.REFACTORING, "only its braces or layout change"), 0
        for rule, verdict in _RULES:
            found = set(rule(self, edit, left)) if left else set()
            left = [row for row in left if row not in found]
            if len(found) > most:
                best, most = verdict, len(found)
        return left, best

    def surely_mends(self, edit: FunctionEdit) -> bool:
        """Is it the commit's only function, with other branches than it had? No rule explains that by itself."""
        before, after = edit.structure.before, edit.structure.after
        if len(self.edits) > 1 or not (before and after):
            return False
        old, new = ([word for word in part.body.texts if word in _BRANCHING] for part in (before, after))
        return old != new

    @cached_property
    def new_signatures(self) -> set[bytes]:
        """The names of the functions whose head changes."""
        names = set()
        for edit in self.edits:
            before, after = edit.structure.before, edit.structure.after
            if before and after and _signature(before) != _signature(after):
                names |= {before.bare_name, after.bare_name}
        return names

    @cached_property
    def new_exits(self) -> set[bytes]:
        """The names of the functions that gain a `return`."""
        names = set()
        for edit in self.edits:
            before, after = edit.structure.before, edit.structure.after
            if before and after and after.body.texts.count(b"return") > before.body.texts.count(b"return"):
                names.add(after.bare_name)
        return names

    @cached_property
    def added(self) -> dict[bytes, FunctionEdit]:
        return {bare_name(edit.function.name): edit for edit in self.edits if not edit.function.before}

    def is_new_name(self, name: bytes) -> bool:
        return not any(name in file.before for file in self.files)

    def drops_declaration(self, name: bytes) -> bool:
        holders = (file.units for file in self.files if name in file.before)
        return any(declarations(before, name) and not declarations(after, name) for before, after in holders)


def _renames(commit: Commit, edit: FunctionEdit, rows: list[Row]) -> Iterator[Row]:
    """Only what the commit itself declares can be renamed: `strlcpy` is no new name for `strcpy`."""
    diff, unit = edit.structure.diff, edit.file.units[0]
    renames = {
        old: new
        for old, new in match_bodies(diff.before, diff.after).renames.items()
        if old[-1] not in diff.after.vocabulary and new[-1] not in diff.before.vocabulary
    }

    @cache  # it may parse the whole file, so it is asked last
    def is_declared(name: bytes) -> bool:
        return bool(declared_in(unit.part_at(edit.structure.part.start), name)) or commit.drops_declaration(name)

    for row in rows:
        if row.old and row.new and _without_qualifiers(renamed(row.old.words, renames)) == _plain(row.new):
            replaced = set(row.old.words).intersection(old[-1] for old in renames)
            if all(map(is_declared, replaced)):
                yield row


def _log_lines(commit: Commit, edit: FunctionEdit, rows: list[Row]) -> Iterator[Row]:
    for row in rows:
        if all(is_logging(side, edit.file.language) for side in _sides(row)) or _rewords_an_error(row):
            yield row


def _follows_a_signature(commit: Commit, edit: FunctionEdit, rows: list[Row]) -> Iterator[Row]:
    """The calls of a function whose head changes, and what supplies their new arguments or tests their result."""
    structure, language = edit.structure, edit.file.language
    changed = commit.new_signatures - {bare_name(edit.function.name)}
    calls = [row for row in rows if any(changed.intersection(called_in(side.words, language)) for side in _sides(row))]
    if not calls:
        return
    sides = [side for row in calls for side in _sides(row)]
    in_both = structure.diff.before.vocabulary & structure.diff.after.vocabulary
    new_names = {word for side in sides for word in side.words if language.is_name(word)} - in_both
    results = {path[-1] for row in calls if row.new for path in written(row.new.words, language)}
    heads = {part.head for part in (structure.before, structure.after) if part}
    following: set[Statement] = set()
    for row in rows:
        words = {word for side in _sides(row) for word in side.words}
        is_test = row.any.kind is Kind.CONDITION
        is_under = any(side.parent in following - heads for side in _sides(row))
        if row in calls or row.any in heads or is_under or words & (results if is_test else new_names):
            following.update(_sides(row))
            yield row


def _handles_a_new_result(commit: Commit, edit: FunctionEdit, rows: list[Row]) -> Iterator[Row]:
    """Tests of what an old call returns, where the commit gives the called function a new way to fail."""
    diff, language = edit.structure.diff, edit.file.language
    failing = (commit.new_exits - {bare_name(edit.function.name)}) & diff.before.vocabulary
    calls = [found for found in diff.after.code if failing.intersection(called_in(found.words, language))]
    results = {path for call in calls for path in written(call.words, language)}
    handling: set[Statement] = set()
    for row in rows if calls else ():
        sides = _sides(row)
        is_call = any(failing.intersection(called_in(side.words, language)) for side in sides)
        used = variables((row.new or row.any).words, language)
        if is_call or (used and used <= results) or any(side.parent in handling for side in sides):
            handling.update(sides)
            yield row


def _extractions(commit: Commit, edit: FunctionEdit, rows: list[Row]) -> Iterator[Row]:
    """Statements that move into a new function, which tests nothing more than they did, and the call of it."""
    language, old_code = edit.file.language, {statement.words for statement in edit.structure.diff.before.code}
    for row in rows:
        for name in commit.added.keys() & called_in(row.new.words, language) if row.new else ():
            helper = commit.added[name].structure.part
            code = [statement for statement in helper.body.code if statement is not helper.head]
            fresh = [statement for statement in code if statement.words not in old_code]
            if len(fresh) < len(code) and all(_only_hands_over(statement, language) for statement in fresh):
                moved = {statement.words for statement in code}
                yield row
                yield from (other for other in rows if other.old and not other.new and other.old.words in moved)


def _new_state(commit: Commit, edit: FunctionEdit, rows: list[Row]) -> Iterator[Row]:
    """Statements that set up or free a field which the commit adds, and the test that setting it up has worked."""
    added = [(row, row.new) for row in rows if row.new and not row.old]
    set_up: set[bytes] = set()
    tests: set[Statement] = set()
    for row, statement in added:
        code = statement.words
        fields = {word for before, word in pairwise(code) if before in CONNECTORS and commit.is_new_name(word)}
        if statement.kind is Kind.SIMPLE and split_assignment(code)[0] in fields:
            set_up.add(split_assignment(code)[0])
            yield row
        elif statement.kind is Kind.CONDITION and fields & set_up and _ORDERINGS.isdisjoint(code):
            tests.add(statement)
            yield row
        elif statement.parent in tests or (fields and is_release(statement)):
            yield row


_RULES: list[tuple[Callable[[Commit, FunctionEdit, list[Row]], Iterator[Row]], Mechanical]] = [
    (_renames, Mechanical(FunctionPart.REFACTORING, "only names or qualifiers change")),
    (_log_lines, Mechanical(FunctionPart.LOGGING, "only log lines or the wording of errors change")),
    (_follows_a_signature, Mechanical(FunctionPart.CALLER, "it follows the new signature of a function that it calls")),
    (_handles_a_new_result, Mechanical(FunctionPart.CALLER, "it handles a new result of a function that it calls")),
    (_extractions, Mechanical(FunctionPart.REFACTORING, "its statements move into a new function")),
    (_new_state, Mechanical(FunctionPart.HELPER, "it only sets up or frees a field that the fix adds")),
]


def is_logging(statement: Statement, language: Language) -> bool:
    """Going by the name of what it calls, such as `log_debug` or `LOG.info`."""
    code = statement.words
    if statement.kind is not Kind.SIMPLE or b"(" not in code:
        return False
    callee = code[: code.index(b"(")]
    is_plain_call = all(word in CONNECTORS or language.is_name(word) or word == language.own_object for word in callee)
    return is_plain_call and not _LOG_WORDS.isdisjoint(map(bytes.lower, _NAME_PIECE.findall(b" ".join(callee))))


def _rewords_an_error(row: Row) -> bool:
    if not (row.old and row.new and re.search(rb"(?i)err|exception|raise|throw", b" ".join(row.old.words[:4]))):
        return False
    old, new = ([word for word in side.words if not _is_sentence(word)] for side in (row.old, row.new))
    return old == new


def _is_sentence(word: bytes) -> bool:
    return word[:1] in b"\"'`" and b" " in word


def _only_hands_over(statement: Statement, language: Language) -> bool:
    return statement.kind in (Kind.SIMPLE, Kind.EXIT) and not called_in(statement.words, language)


def _sides(row: Row) -> list[Statement]:
    return [side for side in (row.old, row.new) if side]


def _signature(function: Part) -> Phrase:
    body = function.body
    if body.language.blocks == "lines" and function.head:  # no token marks where such a body starts
        return _plain(function.head)
    return _without_qualifiers(tuple(body.texts[: signature_length(body)]))


def _plain(statement: Statement) -> Phrase:
    return _without_qualifiers(statement.words)


def _without_qualifiers(code: Phrase) -> Phrase:
    return tuple(word for word in code if word not in _QUALIFIERS)
