"""Checks that ported code does in the tree's function what it does in upstream's, and leaves the tree's code alone."""

from collections.abc import Iterator
from itertools import pairwise

from upfix.code.body import Body
from upfix.code.flow import always_precedes, is_guard, released, unreachable, variables
from upfix.code.hunks import FunctionDiff
from upfix.code.match import counterpart, match_bodies
from upfix.code.resolve import Declaration
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part
from upfix.port.draft import shown
from upfix.port.edited import EditedFile
from upfix.scan.inlined import as_inline, holds, unfixed_inline_copies
from upfix.scan.judge import INLINE_COPY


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
        if not (found := file.in_upstream(function, statement)) or found[1].index == 0:
            continue
        theirs, language = found[0].body, part.unit.language
        previous = theirs.statements[found[1].index - 1]
        own = match_bodies(theirs, part.body).pairs.get(previous) if previous.parent is found[1].parent else None
        is_related = own and variables(own.words, language) & variables(statement.words, language)
        if own and is_related and not always_precedes(own, statement):
            place = file.place(part, own)
            yield f"{part.body.quote(statement)} goes with {part.body.quote(own)}, which is conditional in {place}"


def inline_code_fits_its_caller(file: EditedFile) -> Iterator[str]:
    """Where the tree has a function inline, its new code must be in the caller's names and stay in the caller.

    Upstream's caller goes on after a bare `return`, while it mostly hands an error's value on.
    """
    for judged in file.draft.hunks:
        if not (judged.facts and judged.path == file.path) or judged.facts.same_function:
            continue
        hunk = judged.facts.hunk
        for caller, call in unfixed_inline_copies(hunk, file.own):
            merged = counterpart(caller, file.merged) or caller
            for new in hunk.new:
                is_there = any(holds(found.words, as_inline(call, new)) for found in merged.body.code)
                if new.words == (b"return",) or (judged.rule == INLINE_COPY and not is_there):
                    code, place = hunk.function.diff.after.quote(new), file.place(caller, caller.body.code[0])
                    yield f"the new {code} is for {hunk.name}, which the tree has inline in {place}"


def all_code_can_be_reached(file: EditedFile) -> Iterator[str]:
    for own, merged, theirs in _changed_functions(file):
        dead = unreachable(merged.body)
        if dead and len(dead) > max(len(unreachable(own.body)), len(unreachable(theirs.diff.after))):
            yield f"{merged.body.quote(dead[0])} would never be reached, in {file.place(merged, dead[0])}"


def awaits_only_in_async_functions(file: EditedFile) -> Iterator[str]:
    for function, part, statement, _ in file.new_code:
        theirs = file.in_upstream(function, statement) if b"await" in statement.words else None
        if theirs and _is_async(theirs[1]) and not _is_async(statement):
            yield f"the new {part.body.quote(statement)} needs an async function, in {file.place(part, statement)}"


def new_code_fits_the_trees_storage(file: EditedFile) -> Iterator[str]:
    """`sizeof` and `free` mean something else for an array than for a pointer."""
    for part, statement, theirs, own in file.meanings if file.own.language.preprocessed else ():
        if theirs and own and _storage(theirs) != _storage(own):
            code = tuple(word for word in statement.words if word != b"(")
            is_measured = (b"sizeof", own.name) in pairwise(code) and b"[" not in code
            if is_measured or (own.name,) in released(statement, file.own.language):
                declared = f"{own.part.body.quote(own.statement)}, in {file.place(own.part, own.statement)}"
                yield f"the new {part.body.quote(statement)} does not fit {declared}"


def _storage(declaration: Declaration) -> tuple[bool, bool]:
    """Whether it is an array, and whether it points to the stack."""
    code = declaration.statement.words
    is_parameter = declaration.statement is declaration.part.head
    return (declaration.name, b"[") in pairwise(code) and not is_parameter, b"alloca" in code


def _is_async(statement: Statement) -> bool:
    return any(b"async" in head.words for head in statement.ancestors())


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


def new_arms_follow_the_trees_choice(file: EditedFile) -> Iterator[str]:
    """Where upstream's function has two forms, under an `#if` that the tree lacks, the wrong arm may be compiled."""
    for function, part, statement, _ in file.new_code:
        test = statement.continues
        if statement.words != (b"#", b"else") or test is None or not part.name:
            continue
        theirs = file.upstreams(function)
        was_tested = theirs and theirs.before and _has_statement(theirs.before, test)
        if was_tested and not any(_has_statement(own, test) for own in file.own.parts):
            condition = shown(b" ".join(test.words[2:]))
            place = file.place(part, test)
            yield f"the new code in {place} has two forms for `{condition}`, which this tree's file does not test"


def _has_statement(part: Part, statement: Statement) -> bool:
    return any(found.words == statement.words for found in part.body.code)
