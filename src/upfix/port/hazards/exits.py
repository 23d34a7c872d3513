"""Checks of the exits and releases that a port adds: where they lead, and what of the tree's they skip or spoil."""

from collections.abc import Iterator

from upfix.code.body import Body
from upfix.code.flow import (
    always_precedes,
    children,
    is_message,
    is_release,
    reaches_into,
    released,
    split_assignment,
    variables,
    written,
)
from upfix.code.lang.base import Result
from upfix.code.match import match_bodies
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part
from upfix.port.edited import EditedFile

_LOOP_EXITS = (b"break", b"continue", b"next")


def new_exit_leaves_the_same_block(file: EditedFile) -> Iterator[str]:
    """The tree may have a loop or a `switch` that upstream does not, or lack one."""
    for part, leaving, theirs, their_exit in _new_statements(file, Kind.EXIT):
        depth, their_depth = len(_blocks_left(part, leaving)), len(_blocks_left(theirs, their_exit))
        if leaving.words[0] in _LOOP_EXITS and depth != their_depth:
            place = file.place(part, leaving)
            yield f"the new {part.body.quote(leaving)} would leave another block than upstream's, in {place}"


def new_exit_releases_what_is_held(file: EditedFile) -> Iterator[str]:
    """The tree may take a lock or memory that upstream's function does not, and give it back further down."""
    for part, leaving, theirs, _ in _new_statements(file, Kind.EXIT):
        body, own = part.body, _own_statements(part, theirs)
        end = _landing(part, leaving)
        takers = [found for found in own if found.index < leaving.index and _may_take(found)]
        for release in (found for found in own if leaving.index < found.index < end and is_release(found)):
            held = variables(split_assignment(release.words)[1] or release.words, body.language)
            for taker in takers:
                is_related = not held or reaches_into(variables(taker.words, body.language), held)
                if is_related and _is_still_held(body, taker, leaving, release):
                    skipped = f"{body.quote(release)}, in {file.place(part, release)}"
                    yield f"the new {body.quote(leaving)} comes after {body.quote(taker)} and skips {skipped}"


def new_jump_finds_its_label_ready(file: EditedFile) -> Iterator[str]:
    """After the label, the tree may release what it takes only later, or return a status that is no error yet."""
    for part, leaving, theirs, their_exit in _new_statements(file, Kind.EXIT):
        if leaving.words[0] != b"goto":
            continue
        body, own, landing = part.body, _own_statements(part, theirs), _landing(part, leaving)
        skipped = [found for found in own if leaving.index < found.index < landing and _may_take(found)]
        jump = f"the new {body.quote(leaving)}, in {file.place(part, leaving)},"
        for found in (found for found in body.statements[landing:] if not found.governors()):
            held = released(found, body.language) if found in own else frozenset()
            is_skipped = any(held == variables(taker.words, body.language) for taker in skipped)
            is_unset = any(held & written(taker.words, body.language) for taker in skipped)
            earlier = (other for other in body.statements[: leaving.index] if b"=" in other.words or _may_take(other))
            is_ready = any(held & variables(other.words, body.language) for other in earlier)
            if held and (is_skipped or is_unset) and not is_ready:
                yield f"{jump} leads to {body.quote(found)} before that is taken"
            if found.words[:1] == (b"return",) and len(found.words) == 2:
                status, their_status = _value_at(body, leaving, found), _value_at(theirs.body, their_exit, found)
                if their_status[:1] == (b"-",) and (status == (b"0",) or b"(" in status):
                    yield f"{jump} leads to {body.quote(found)} with no error set"


def _value_at(body: Body, place: Statement, returning: Statement) -> tuple[bytes, ...]:
    """What the returned variable was last set to, on the way to a statement."""
    earlier = (found for found in reversed(body.code) if always_precedes(found, place))
    assignments = (split_assignment(found.words) for found in earlier)
    return next((value[1:] for name, value in assignments if name == returning.words[1]), ())


def new_exit_lets_the_loop_advance(file: EditedFile) -> Iterator[str]:
    """Upstream's `for` may be a `while` here, whose step is the last of its statements."""
    for part, leaving, theirs, _ in _new_statements(file, Kind.EXIT):
        body, loops = part.body, _blocks_left(part, leaving)
        if leaving.words[0] != b"continue" or not loops or written(loops[0].words, body.language):
            continue
        tested = variables(loops[0].words, body.language)
        steps = [found for found in children(body, loops[0]) if written(found.words, body.language) & tested]
        if steps and steps[0].index > leaving.index and steps[0] in _own_statements(part, theirs):
            yield f"the new {body.quote(leaving)} skips {body.quote(steps[0])}, in {file.place(part, steps[0])}"


def new_release_follows_the_last_use(file: EditedFile) -> Iterator[str]:
    """The tree may go on to use what upstream's function is done with."""
    for part, release, theirs, _ in _new_statements(file, Kind.SIMPLE):
        body, freed = part.body, released(release, part.unit.language)
        later = (found for found in body.code if freed and always_precedes(release, found))
        uses = [found for found in later if reaches_into(variables(found.words, body.language), freed)]
        is_set_anew = bool(uses) and not freed.isdisjoint(written(uses[0].words, body.language))
        if uses and not is_set_anew and set(uses) <= set(_own_statements(part, theirs)):
            yield f"the new {body.quote(release)} comes before {body.quote(uses[0])}, in {file.place(part, uses[0])}"


def returns_the_same_type(file: EditedFile) -> Iterator[str]:
    for function, part, statement, tokens in file.new_code:
        theirs = file.upstreams(function)
        is_return = statement.words[:1] == (b"return",) and statement.start in tokens
        in_literal = any(head.kind is Kind.FUNCTION and head is not part.head for head in statement.ancestors())
        if is_return and not in_literal and theirs and theirs.after and _result(part) != _result(theirs.after):
            place = file.place(part, statement)
            yield f"the new {part.body.quote(statement)} is for another type of result than that of {place}"


def _new_statements(file: EditedFile, kind: Kind) -> Iterator[tuple[Part, Statement, Part, Statement]]:
    """Each with its function: in the merged file, and then upstream."""
    for function, part, statement, _ in file.new_code:
        is_new = statement.kind is kind and function.diff.row_of[statement].old is None
        if is_new and (theirs := file.in_upstream(function, statement)):
            yield part, statement, *theirs


def _own_statements(merged: Part, theirs: Part) -> list[Statement]:
    shared = {statement.words for statement in theirs.body.code}
    upstreams = match_bodies(theirs.body, merged.body).reverse
    return [found for found in merged.body.code if found not in upstreams and found.words not in shared]


def _blocks_left(function: Part, leaving: Statement) -> list[Statement]:
    """Those that a `break` or `continue` could be for, the innermost first."""
    blocks = []
    for head in leaving.ancestors():
        if head.kind is Kind.FUNCTION or head is function.head:
            break
        language = function.unit.language
        is_macro_loop = language.preprocessed and head.kind is Kind.BLOCK and language.is_name(b"".join(head.words[:1]))
        if head.kind is Kind.LOOP or is_macro_loop or (*head.words[:1], leaving.words[0]) == (b"switch", b"break"):
            blocks.append(head)
    return blocks


def _landing(function: Part, leaving: Statement) -> int:
    """The index of the statement that an exit leads to."""
    body = function.body
    if leaving.words[0] in _LOOP_EXITS:
        blocks = _blocks_left(function, leaving)
        return body.last_of(blocks[0]).index + 1 if blocks else leaving.index
    if leaving.words[0] == b"goto":
        labels = (found for found in body.code if found.words[:1] == leaving.words[1:] and found.kind is Kind.LABEL)
        return next(labels, leaving).index
    return len(body.statements)


def _may_take(statement: Statement) -> bool:
    if statement.kind is Kind.CONDITION:  # as in `if (!(copy = malloc(size)))`
        return b"=" in statement.words or b":=" in statement.words
    is_call = statement.kind is Kind.SIMPLE and (b"(" in statement.words or b"new" in statement.words)
    return is_call and not (is_release(statement) or is_message(statement))


def _is_still_held(body: Body, taker: Statement, leaving: Statement, release: Statement) -> bool:
    """Is it taken on the way to an exit, and given back only on the way that the exit cuts off?

    Conditions are compared by their words, since a lock that is taken under one is given back under its twin.
    """
    taken, left, given_back = _conditions(taker), _conditions(leaving), _conditions(release)
    if not (taken <= left | given_back and given_back <= left | taken):
        return False
    between = body.statements[taker.index : leaving.index]
    is_done = any(found.words == release.words and _conditions(found) <= left | taken for found in between)
    in_finally = any(head.words[:1] in ((b"finally",), (b"ensure",)) for head in release.ancestors())
    in_try = any(head.words[:1] in ((b"try",), (b"begin",)) for head in leaving.ancestors())
    return not (is_done or release.words[0] == b"defer" or (in_finally and in_try))


def _conditions(statement: Statement) -> set[tuple[bytes, ...]]:
    return {head.words for head in statement.governors()}


def _result(function: Part) -> Result:
    head = function.head.words if function.head else ()
    if function.bare_name not in head:
        return Result()
    return function.unit.language.result(head, head.index(function.bare_name))
