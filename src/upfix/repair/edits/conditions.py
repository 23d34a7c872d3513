"""A condition that is wrong or lacks a clause, and a branch that is missing or hangs on the wrong `if`."""

from collections.abc import Iterator
from itertools import combinations

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.repair.edits.layout import indented, suite, unindented
from upfix.repair.edits.operators import BINARY, COMPARISONS, LOGICAL, grouped, operands, operator_of
from upfix.repair.edits.scope import scope_of
from upfix.repair.edits.values import characters
from upfix.repair.place import LOOPS, Place, bare, code_children, contains, part, text
from upfix.repair.variant import Mutation

_CONDITIONAL = ("if_statement", "elif_clause", "conditional_expression", *LOOPS)
_ZERO_TESTS = (b"== 0", b"< 0", b"> 0", b"!= 0", b">= 0", b"<= 0")


def conditions(place: Place) -> list[Node]:
    return [bare(found) for node in place.nodes(*_CONDITIONAL) if (found := part(node, "condition"))]


def tests(place: Place, at: Node) -> dict[bytes, float]:
    """Simple conditions over the variables in scope, each with what it adds to a cost."""
    variables = scope_of(place).at(at)
    numbers = [variable.name for variable in variables if variable.number][:6]
    found: dict[bytes, float] = {}
    for (i, a), (j, b) in combinations(enumerate(numbers), 2):
        found |= {b"%b %b %b" % (a, relation, b): 0.8 + (i + j) / 8 for relation in COMPARISONS}
    for rank, variable in enumerate(variables[:6]):
        forms = [b"%b " + test for test in _ZERO_TESTS] if variable.number else []
        if place.python:
            forms = [b"not %b", b"%b", b"%b is None", b"%b is not None", *forms[:3]]
        elif variable.kind == "pointer":
            forms = [b"%b", b"!%b"]
        found |= {form % variable.name: rank / 6 + order / 10 for order, form in enumerate(forms)}
    return found


def joined(place: Place, condition: Node, clause: bytes, *, both: bool, in_front: bool = False) -> bytes:
    word = ((b"||", b"&&"), (b"or", b"and"))[place.python][both]
    own = grouped(condition) if text(operator_of(condition)) in set(LOGICAL) - {word} else text(condition)
    if condition.type in ("assignment_expression", "conditional_expression"):
        own = grouped(condition)
    return b" ".join((clause, word, own) if in_front else (own, word, clause))


def wrong_conditions(place: Place) -> Iterator[Mutation]:
    for condition in conditions(place):
        negated = (b"not %b" if place.python else b"!%b") % grouped(condition)
        yield place.replace(3.5, "condition", condition, negated)
        for clause, cost in tests(place, condition).items():
            yield place.replace(5 + cost, "condition", condition, clause)
            for both in (True, False):
                yield place.replace(4.8 + cost, "clause", condition, joined(place, condition, clause, both=both))
    for node in place.nodes("true", "false"):
        if node.parent and node.parent.type == "return_statement":
            yield from (place.replace(4.5 + c, "condition", node, clause) for clause, c in tests(place, node).items())


def missing_alternatives(place: Place) -> Iterator[Mutation]:
    """One more clause or case, like its neighbours but for another character or the same variables in another order."""
    for condition in conditions(place):
        clauses = [node for node in place.nodes(*BINARY) if contains(condition, node)]
        for clause in clauses[::-1]:
            pair, operator = operands(clause), text(operator_of(clause))
            if operator in (b"==", b"!=") and _is_character(pair[-1]):
                for rank, character in enumerate(characters(place)):
                    new = b"%b %b %b" % (text(pair[0]), operator, character)
                    yield place.replace(
                        3 + rank / 20, "clause", condition, joined(place, condition, new, both=operator == b"!=")
                    )
                break
        for flipped in _flipped(condition, clauses):
            yield place.replace(3.6, "clause", condition, joined(place, condition, flipped, both=False))
    for node in place.nodes("case_statement"):
        value, following = part(node, "value"), node.next_named_sibling
        if value and _is_character(value) and not (following and part(following, "value")):
            for rank, character in enumerate(characters(place)):
                edit = Edit(node.start_byte, node.start_byte, indented(place, b"case %b:\n" % character, node))
                if b"case " + character not in text(node.parent):
                    yield place.mutation(3 + rank / 20, "case", node, edit)


def wrong_branches(place: Place) -> Iterator[Mutation]:
    unchained = []
    for node in place.nodes("if_statement"):
        previous, alternative, body = node.prev_named_sibling, part(node, "alternative"), part(node, "consequence")
        keyword = node.children[0]
        follows = bool(previous and previous.type == "if_statement" and not _has_final_else(previous))
        if follows:
            unchained.append((keyword, b"elif" if place.python else b"else if"))
        if alternative is None:
            yield place.replace(4, "loop", keyword, b"while")
            yield from _missing_else(place, node)
        elif alternative.type == "else_clause" and not place.python:
            word = alternative.children[0]
            yield place.mutation(
                3, "branch", node, Edit(word.start_byte, code_children(alternative)[0].start_byte, b"")
            )
        chained = node.parent is not None and node.parent.type == "else_clause"
        if body and alternative is None and (chained or follows):
            head = b"" if chained else b"else:" if place.python else b"else "
            end = body.start_byte if not place.python else (body.prev_sibling or body).end_byte
            yield place.mutation(2.6, "branch", node, Edit(node.start_byte, end, head))
    yield from (place.replace(2.8, "branch", keyword, new) for keyword, new in unchained)
    yield from place.everywhere(2.6, "branch", unchained)
    for node in place.nodes("elif_clause"):
        yield place.replace(3, "branch", node.children[0], b"if")
    for node in place.nodes("while_statement"):
        yield place.replace(4.5, "loop", node.children[0], b"if")
        condition, body = part(node, "condition"), part(node, "body")
        if not place.python:
            yield place.replace(4, "loop", node, b"do %b while %b;" % (text(body), text(condition)))


def _missing_else(place: Place, node: Node) -> Iterator[Mutation]:
    """A last branch that does as the one before it, with another variable."""
    body = part(node, "consequence")
    inner = code_children(body) if body and body.type in ("compound_statement", "block") else [body]
    if len(inner) != 1 or inner[0] is None:
        return
    scope, statement = scope_of(place), inner[0]
    code = unindented(place, statement)
    last = next((n for n in place.nodes("identifier")[::-1] if contains(statement, n) and scope.named(n)), None)
    bodies = {code: 5.0}
    for variable in scope.at(node)[:6] if last else ():
        head, _, tail = code.rpartition(text(last))
        bodies.setdefault(head + variable.name + tail, 4.6)
    for new, cost in bodies.items():
        branch = indented(place, b"\nelse" + suite(place, new), node)
        yield place.mutation(cost, "branch", node, Edit(node.end_byte, node.end_byte, branch))


def _flipped(condition: Node, clauses: list[Node]) -> Iterator[bytes]:
    """`a < b && b < c` gives `(a > b && b > c)`."""
    if text(operator_of(condition)) in (b"&&", b"and") and len(clauses) <= 5:
        yield b"(%b)" % text(condition).replace(b"->", b"\0").translate(bytes.maketrans(b"<>", b"><")).replace(
            b"\0", b"->"
        )


def _is_character(node: Node) -> bool:
    return node.type == "char_literal" or (node.type == "string" and len(text(node)) == 3)


def _has_final_else(node: Node) -> bool:
    while alternatives := node.children_by_field_name("alternative"):
        last = alternatives[-1]
        if last.type == "elif_clause":
            return False
        node = code_children(last)[0]
        if node.type != "if_statement":
            return True
    return False
