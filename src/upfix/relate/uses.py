"""What one commit defines or changes, and another's new code uses."""

from collections.abc import Callable
from itertools import pairwise

from upfix.code.hunks import FunctionDiff, Row
from upfix.code.imports import is_import
from upfix.code.match import match_bodies
from upfix.code.renames import CONNECTORS
from upfix.code.resolve import Declared, bare_names, declarations, resolve
from upfix.code.statements import Statement
from upfix.code.unit import Part
from upfix.relate.diffs import Diff, FileDiff, changed_rows, same_files


def new_names_used(provider: Diff, user: Diff) -> tuple[str, ...]:
    """The functions, types, macros, constants and fields that one commit brings in, and the other uses."""
    return _used(provider, user, lambda file: file.new_names)


def changed_names_used(provider: Diff, user: Diff) -> tuple[str, ...]:
    """Those whose declaration one commit changes, and that the other begins to use.

    A change within a function's body is none: its callers work with it and without it, in either order.
    """
    return _used(provider, user, lambda file: file.names_added | provider.function_names)


def builds_within(earlier: Diff, later: Diff) -> str:
    """The function in which the later commit changes a statement or block of the earlier one, or uses its variable."""
    for first, second in same_files(earlier, later):
        is_near = any(line.text in second.before for line in first.added)
        for function in second.functions if is_near or first.new_names & second.names_added else ():
            written = _written_in(function, first)
            if any(not written.isdisjoint(_rests_on(function, row, first.new_names)) for row in changed_rows(function)):
                return f"{function.part.title} of {second.file.path}"
    return ""


def _written_in(function: FunctionDiff, first: FileDiff) -> set[Statement]:
    """The statements that `first` wrote, in the code that a later change to a function starts from."""
    source = function.counterpart_in(first.after)
    change = next((change for change in first.functions if source and change.after is source), None)
    if not (source and change and function.before):
        return set()
    pairs = match_bodies(source.body, function.before.body).pairs
    kept = (pairs[row.new] for row in changed_rows(change) if row.new in pairs)
    return {statement for statement in kept if not is_import(function.before, statement)}


def _rests_on(function: FunctionDiff, row: Row, variables: set[bytes]) -> list[Statement | None]:
    """As they were before the change: a row's statement, its heads, and those that declare its variables."""
    statements = [row.any, *row.any.ancestors()]
    if row.new and (part := function.after):
        meant = (resolve(part, row.new, name) for name in variables.intersection(row.new.words))
        statements += [item.statement for item in meant if item and item.is_local and item.part is part]
    return [function.diff.row_of[statement].old for statement in statements]


def _used(provider: Diff, user: Diff, candidates: Callable[[FileDiff], set[bytes]]) -> tuple[str, ...]:
    found = {
        name.decode(errors="replace")
        for first in provider.files.values()
        for second in user.files.values()
        if first.language.grammar and second.language.grammar
        for name in candidates(first) & second.names_added
        if _defines(first, name) and _begins_to_use(second, name, is_own=first.file.path == second.file.path)
    }
    return tuple(sorted(found))


def _defines(file: FileDiff, name: bytes) -> bool:
    written = {row.new for function in file.functions for row in changed_rows(function)}
    items = (item for item in declarations(file.after, name) if item.kind is not Declared.IMPORT)
    return any((item.function.head if item.function else item.statement) in written for item in items)


def _begins_to_use(file: FileDiff, name: bytes, *, is_own: bool) -> bool:
    """`is_own` says that the name is defined in this file."""
    for function in file.functions:
        rows, part = changed_rows(function), function.after
        if part is None or part.bare_name == name or any(row.old and name in row.old.words for row in rows):
            continue
        if any(row.new and name in row.new.words and _is_use(part, row.new, name, is_own=is_own) for row in rows):
            return True
    return False


def _is_use(part: Part, statement: Statement, name: bytes, *, is_own: bool) -> bool:
    if name in bare_names(part.body, statement):
        meant = resolve(part, statement, name)
        return meant is None or meant.kind is Declared.IMPORT or (is_own and not meant.is_local)
    # Types are not known, so a member in another file counts only if its name is too particular for a namesake.
    is_member = any(word in CONNECTORS and following == name for word, following in pairwise(statement.words))
    return is_member and (is_own or b"_" in name or not name[1:].islower())
