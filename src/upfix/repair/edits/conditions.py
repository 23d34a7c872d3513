"""A condition that is wrong or lacks a clause, and a branch that is missing or hangs on the wrong `if`."""

from collections.abc import Iterator
from itertools import combinations

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.code.flow import children, variables, written
from upfix.code.statements import Kind
from upfix.repair.edits.material import borrowed_clauses, borrowed_statements
from upfix.repair.edits.scope import scope_of
from upfix.repair.edits.values import characters
from upfix.repair.nodes import (
    BINARY,
    COMPARISONS,
    LOGICAL,
    LOOPS,
    bare,
    code_children,
    condition_of,
    contains,
    field,
    grouped,
    operands,
    operator_of,
    text,
)
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.site import Site, first_of_chain
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_CONDITIONAL = ("if_statement", "elif_clause", "if_clause", "conditional_expression", *LOOPS)
_ZERO_TESTS = (b"== 0", b"< 0", b"> 0", b"!= 0", b">= 0", b"<= 0")


def conditions(place: Place) -> list[Node]:
    return [bare(found) for node in place.nodes(*_CONDITIONAL) if (found := condition_of(node))]


def tests(place: Place, at: Node | Site) -> dict[bytes, float]:
    """Simple conditions that can be asked there, each with what it adds to a cost."""
    numbers = [variable.name for variable in scope_of(place).at(at) if variable.number][:6]
    found: dict[bytes, float] = {}
    for (i, a), (j, b) in combinations(enumerate(numbers), 2):
        found |= {b"%b %b %b" % (a, relation, b): 0.8 + (i + j) / 8 for relation in COMPARISONS}
    return found | borrowed_clauses(place, place.site_of(at)) | edge_tests(place, at)


def edge_tests(place: Place, at: Node | Site) -> dict[bytes, float]:
    """Those that ask whether a variable is empty, null, zero or negative, or is not."""
    found: dict[bytes, float] = {}
    nearest = [variable for variable in scope_of(place).at(at) if variable.name != place.language.own_object]
    for rank, variable in enumerate(nearest[:6]):
        forms = [b"%b " + test for test in _ZERO_TESTS] if variable.number else []
        if place.python:
            forms = [b"not %b", b"%b", b"%b is None", b"%b is not None", *forms]
        elif variable.category is Category.POINTER:
            forms = [b"%b", b"!%b", *([b"*%b", b"!*%b"] if variable.type[:2] == ((b"char",), 1) else [])]
        found |= {form % variable.name: rank / 6 + order / 10 for order, form in enumerate(forms)}
    return found


def lacks_else(site: Site) -> bool:
    """Is it an `if` whose last branch has a condition too?"""
    return site.words[:1] == (b"if",) and _last_branch(site) != (b"else",)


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
        usual = borrowed_clauses(place, place.site_of(condition))
        usual = usual | edge_tests(place, condition) if place.python else usual
        for clause, cost in tests(place, condition).items():
            yield place.replace(5 + cost, "condition", condition, clause)
            for both in (True, False) if clause != text(condition) else ():
                # A test for a missing value is there to protect what follows it.
                new = joined(place, condition, clause, both=both, in_front=clause.endswith((b"None", b"NULL")))
                yield place.replace((3.8 if clause in usual else 4.8) + cost, "clause", condition, new)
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
        value, following = field(node, "value"), node.next_named_sibling
        if value and _is_character(value) and not (following and field(following, "value")):
            for rank, character in enumerate(characters(place)):
                edit = Edit(node.start_byte, node.start_byte, place.site_of(node).placed(b"case %b:\n" % character))
                if b"case " + character not in text(node.parent):
                    yield place.mutation(3 + rank / 20, "case", node, edit)


def wrong_branches(place: Place) -> Iterator[Mutation]:
    unchained = []
    for node in place.nodes("if_statement"):
        alternative, body = field(node, "alternative"), field(node, "consequence")
        keyword = node.children[0]
        follows = _follows_open_choice(place, site := place.site_of(node))
        if follows:
            unchained.append((keyword, b"elif" if place.python else b"else if"))
        if alternative is None:
            yield place.replace(4, "loop", keyword, b"while")
            yield from _missing_else(place, site)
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
        condition, body = field(node, "condition"), field(node, "body")
        if not place.python:
            yield place.replace(4, "loop", node, b"do %b while %b;" % (text(body), text(condition)))


def _missing_else(place: Place, branch: Site) -> Iterator[Mutation]:
    """A last branch that does as the one before it with another variable, or as the project does elsewhere."""
    whole, scope = place.site(first_of_chain(branch.statement)), scope_of(place)
    if not lacks_else(whole):
        return
    hangs = place.symptoms.fault is Fault.HANG
    bodies = {code: 4.6 + cost for code, cost in borrowed_statements(place, whole).items()}
    if hangs:  # a path through a loop that gets no further
        bodies |= dict.fromkeys(steps_forward(place, whole), 1.5)
    if len(inner := children(place.part.body, branch.statement)) == 1:
        site = place.site(inner[0])
        last = next((word for word in reversed(site.words) if word in scope.visible(site)), b"")
        head, _, tail = site.code.rpartition(last or b"\0")
        bodies |= {head + variable.name + tail: 4.6 for variable in scope.at(branch)[:6] if last} | {site.code: 5.0}
    for code, cost in bodies.items():
        yield place.mutation(cost, "branch", branch, whole.continuation(b"else" + place.writer.suite(code)))


def steps_forward(place: Place, site: Site) -> list[bytes]:
    """The statements by which the loop around a site changes what its condition reads, with no call."""
    loop = next((outer for outer in place.holders(site) if outer.kind is Kind.LOOP), None)
    if loop is None:
        return []
    read = variables(loop.words, place.language)
    inside = (other for other in place.sites if other.is_plain and loop.holds(other) and b"(" not in other.words)
    return list(dict.fromkeys(other.code for other in inside if written(other.words, place.language) & read))


def _follows_open_choice(place: Place, site: Site) -> bool:
    """Does an `if` with no last `else` come just before this one?"""
    earlier = [other for other in site.siblings if other.index < site.statement.index]
    return not site.statement.continues and bool(earlier) and lacks_else(place.site(first_of_chain(earlier[-1])))


def _last_branch(site: Site) -> tuple[bytes, ...]:
    chain = site.part.body.statements[site.statement.index : site.last.index + 1]
    return [other for other in chain if first_of_chain(other) is site.statement][-1].words


def _flipped(condition: Node, clauses: list[Node]) -> Iterator[bytes]:
    """`a < b && b < c` gives `(a > b && b > c)`."""
    if text(operator_of(condition)) in (b"&&", b"and") and len(clauses) <= 5:
        yield b"(%b)" % text(condition).replace(b"->", b"\0").translate(bytes.maketrans(b"<>", b"><")).replace(
            b"\0", b"->"
        )


def _is_character(node: Node) -> bool:
    return node.type == "char_literal" or (node.type == "string" and len(text(node)) == 3)
