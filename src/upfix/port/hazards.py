"""Checks that ported code does in the tree's function what it does in upstream's, and leaves the tree's code alone."""

import re
from collections.abc import Iterator
from itertools import pairwise

from upfix.code.body import Body
from upfix.code.brackets import depths, outside_brackets
from upfix.code.flow import always_precedes, is_conditional_exit, is_guard, reaches_into, variables
from upfix.code.hunks import FunctionDiff
from upfix.code.match import match_bodies
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part
from upfix.port.edited import EditedFile

_RELEASES = re.compile(rb"(?i)unlock|release|free|close|destroy|delete|dispose|unref|decref|leave|(^|_)(put|end)$")
_LEAVES_FUNCTION = (b"return", b"throw", b"raise")


def own_code_keeps_its_conditions(file: EditedFile) -> Iterator[str]:
    """A statement may come under another head only where upstream's does, or between two such statements."""
    for own, merged, theirs in _changed_functions(file):
        if not (moved := _under_other_heads(own.body, merged.body)):
            continue
        allowed = _under_other_heads(theirs.diff.before, theirs.diff.after)
        upstreams, statements = match_bodies(theirs.diff.before, own.body).reverse, own.body.statements
        for statement in sorted(moved, key=lambda found: found.index):
            if old := upstreams.get(statement):
                is_meant = old in allowed or theirs.diff.row_of[old].new is None
            else:
                sides = reversed(statements[: statement.index]), statements[statement.index :]
                neighbours = [next((found for found in side if found in upstreams), None) for side in sides]
                is_meant = statement.parent in moved or moved.issuperset(neighbours)
            if not is_meant:
                place = file.place(own, statement)
                yield f"the patch would change which condition governs {own.body.quote(statement)}, in {place}"


def new_code_follows_what_it_uses(file: EditedFile) -> Iterator[str]:
    """What upstream always does just before the new code must not be under a condition of the tree's."""
    for function, part, statement, _ in file.new_code:
        is_new = function.diff.row_of[statement].old is None
        if not (is_new and part.name and statement.kind is Kind.SIMPLE) or is_guard(part.body, statement):
            continue
        if not (found := file.in_upstream(function, statement)):
            continue
        theirs, language = found[0].body, part.unit.language
        previous = theirs.statements[found[1].index - 1]
        own = match_bodies(theirs, part.body).pairs.get(previous) if previous.parent is found[1].parent else None
        is_related = own and variables(own.words, language) & variables(statement.words, language)
        if own and is_related and not always_precedes(own, statement):
            place = file.place(part, own)
            yield f"{part.body.quote(statement)} goes with {part.body.quote(own)}, which is conditional in {place}"


def new_exit_releases_what_is_held(file: EditedFile) -> Iterator[str]:
    """The tree may take a lock or memory that upstream's function does not, and give it back further down."""
    for function, part, leaving, _ in file.new_code:
        is_new, body = function.diff.row_of[leaving].old is None, part.body
        leaves_function = leaving.kind is Kind.EXIT and leaving.words[0] in _LEAVES_FUNCTION
        if not (is_new and leaves_function and (theirs := file.upstreams(function))):
            continue
        shared = {statement.words for statement in theirs.diff.after.code}
        upstreams = match_bodies(theirs.diff.after, body).reverse
        own = [found for found in body.code if found not in upstreams and found.words not in shared]
        takers = [found for found in own if _may_take(found) and always_precedes(found, leaving)]
        for release in (found for found in own if _is_release(found) and _skips(body, leaving, found)):
            held = variables(release.words, body.language)
            for taker in takers:
                if not held or reaches_into(variables(taker.words, body.language), held):
                    skipped = f"{body.quote(release)}, in {file.place(part, release)}"
                    yield f"the new {body.quote(leaving)} comes after {body.quote(taker)} and skips {skipped}"


def all_code_can_be_reached(file: EditedFile) -> Iterator[str]:
    for own, merged, theirs in _changed_functions(file):
        dead = _unreachable(merged.body)
        if dead and len(dead) > max(len(_unreachable(own.body)), len(_unreachable(theirs.diff.after))):
            yield f"{merged.body.quote(dead[0])} would never be reached, in {file.place(merged, dead[0])}"


def returns_the_same_type(file: EditedFile) -> Iterator[str]:
    for function, part, statement, tokens in file.new_code:
        theirs = file.upstreams(function)
        is_return = statement.words[:1] == (b"return",) and statement.start in tokens
        in_literal = any(head.kind is Kind.FUNCTION and head is not part.head for head in statement.ancestors())
        if is_return and not in_literal and theirs and theirs.after and _result(part) != _result(theirs.after):
            place = file.place(part, statement)
            yield f"the new {part.body.quote(statement)} is for another type of result than that of {place}"


def _changed_functions(file: EditedFile) -> Iterator[tuple[Part, Part, FunctionDiff]]:
    """Of each: the tree's version, the merged one, and upstream's change to it, if any."""
    for function in file.functions:
        if function.before and function.after:
            unchanged = FunctionDiff(function.before, function.before, function.before, function.units)
            yield function.before, function.after, file.upstreams(function) or unchanged


def _under_other_heads(before: Body, after: Body) -> set[Statement]:
    pairs = match_bodies(before, after).pairs

    def heads(statement: Statement) -> list[Statement]:
        return [head for head in (*statement.ancestors(), *statement.arms) if not head.is_brace]

    return {old for old, new in pairs.items() if list(map(pairs.get, heads(old))) != heads(new)}


def _is_release(statement: Statement) -> bool:
    callee = statement.words[: statement.words.index(b"(")][-1:] if b"(" in statement.words else statement.words[:1]
    return statement.kind is Kind.SIMPLE and b"=" not in statement.words and any(map(_RELEASES.search, callee))


def _may_take(statement: Statement) -> bool:
    is_call = statement.kind is Kind.SIMPLE and (b"(" in statement.words or b"new" in statement.words)
    return is_call and not _is_release(statement)


def _skips(body: Body, leaving: Statement, release: Statement) -> bool:
    """Not one that was made before, one after Go's `defer`, or one in the `finally` of a `try` that holds the exit."""
    if release.index < leaving.index or not set(release.governors()) <= set(leaving.governors()):
        return False
    is_done = any(other.words == release.words and always_precedes(other, leaving) for other in body.code)
    in_finally = any(head.words[:1] in ((b"finally",), (b"ensure",)) for head in release.ancestors())
    in_try = any(head.words[:1] == (b"try",) for head in leaving.ancestors())
    return not (is_done or release.words[0] == b"defer" or (in_finally and in_try))


def _unreachable(body: Body) -> list[Statement]:
    """What follows an exit in its own block, where nothing can jump to it."""
    exempt = Kind.LABEL, Kind.DIRECTIVE
    return [
        following
        for statement, following in pairwise(body.statements)
        if statement.kind is Kind.EXIT and not is_conditional_exit(statement) and following.parent is statement.parent
        if not (following.is_brace or following.kind in exempt or following.is_nested_function or following.continues)
    ]


def _result(function: Part) -> tuple[bool, bool, int]:
    """Whether a function has a result, whether that is a pointer, and how many more results it has."""
    head, language = function.head.words if function.head else (), function.unit.language
    if function.bare_name not in head or language.visibility == "file" or not language.block_scoped:
        return True, False, 0
    at = head.index(function.bare_name)
    if not language.bare_conditions:
        is_pointer = b"*" in outside_brackets(head[:at])
        return is_pointer or {b"void", b"VOID"}.isdisjoint(head[:at]), is_pointer, 0
    ends = (index for index, (word, depth) in enumerate(depths(head[at:])) if word == b")" and not depth)
    results = head[at + next(ends, len(head)) + 1 :]
    return bool(results), False, results.count(b",")
