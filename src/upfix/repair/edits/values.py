"""A wrong value: a literal, a name, an offset or an initial value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from upfix.code.align import similarity
from upfix.code.edits import Edit
from upfix.code.statements import Statement
from upfix.repair.edits.scope import Variable, scope_of
from upfix.repair.nodes import BINARY, LOGICAL, NUMBERS, field, grouped, is_member, operator_of, text
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.variant import Mutation

_OPPOSITES = b"""min max, any all, floor ceil, abs fabs, append extend, lower upper, tolower toupper, find rfind,
    pop popleft, lstrip rstrip, startswith endswith, keys values, isalpha isalnum, memcpy memmove, True False,
    true false"""
_OPPOSITE = {a: b for pair in _OPPOSITES.split(b",") for a, b in (pair.split(), pair.split()[::-1])}
_VALUE_HOLDERS = (
    *BINARY,
    *["argument_list", "subscript", "subscript_expression", "subscript_argument_list", "slice", "return_statement"],
    *["assignment", "assignment_expression", "augmented_assignment", "init_declarator"],
)
_SEQUENCE_HOLDERS = ("argument_list", "for_statement", "for_in_clause")
_INITIAL_VALUES = {Category.POINTER: [b"NULL"], Category.ARRAY: [b"{0}"], Category.RECORD: [b"{0}"]}
_CHARACTERS_TRIED, _MEMBERS_TRIED = 40, 10


def wrong_literals(place: Place) -> Iterator[Mutation]:
    groups: defaultdict[bytes, list[Node]] = defaultdict(list)
    for node in place.nodes(*NUMBERS, "preproc_arg"):
        if re.fullmatch(rb"-?(0|[1-9]\d*)", text(node)):
            groups[text(node)].append(node)
    for old, nodes in groups.items():
        value = int(old)
        near = {value + 1: 2.0, value - 1: 2.0}
        costs = {int(other): 4.0 for other in list(groups)[:8]} | {0: 3.2, 1: 3.2, -1: 3.8, 2 * value: 4.2} | near
        costs = {10 * value: 4.5, value // 10: 4.5, -value: 4.5, value // 2: 4.5} | costs
        for new, cost in costs.items():
            for node in nodes:
                is_size = node.parent is not None and node.parent.type == "array_declarator"
                if node.type == "preproc_arg" and new <= 0 < value - 1:
                    continue
                spelled = b"(%d)" % new if new < 0 and place.source[node.start_byte - 1] == ord("-") else b"%d" % new
                if new != value and not (is_size and new <= value):
                    yield place.replace(cost, "literal", node, spelled)
            if new in near and new >= 0:
                yield from place.everywhere(cost + 1, "literal", ((node, b"%d" % new) for node in nodes))
    for node in place.nodes("char_literal"):
        for rank, character in enumerate(characters(place)):
            yield place.replace(3.5 + rank / 20, "literal", node, character)
    for node in place.nodes("true", "false"):
        yield place.replace(2, "literal", node, _OPPOSITE.get(text(node), b"0"))


def characters(place: Place) -> list[bytes]:
    """Character literals worth trying: those of the failing inputs, the most frequent first, and the usual ends."""
    counts = Counter(byte for stdin in place.symptoms.inputs for byte in stdin[:200])
    counts.update(
        byte for _, expected in place.symptoms.mismatches for byte in set(expected[:200]) if chr(byte).isupper()
    )
    plain = [b"'%c'" % byte for byte, _ in counts.most_common() if 32 <= byte < 127 and byte not in b"'\\"]
    return [b"'\\n'", b"'\\0'", *plain[:_CHARACTERS_TRIED]]


def wrong_names(place: Place) -> Iterator[Mutation]:
    scope = scope_of(place)
    uses: defaultdict[tuple[Statement, Variable], list[Node]] = defaultdict(list)
    for node in place.nodes("identifier"):
        if text(node) in _OPPOSITE and not scope.named(node):
            yield place.replace(2, "name", node, _OPPOSITE[text(node)])
        if (old := scope.named(node)) and not is_member(node) and not _is_declared(node):
            uses[place.site_of(node).statement, old].append(node)
    for (_, old), nodes in uses.items():
        for rank, new in enumerate(other for other in scope.at(nodes[0]) if other.name != old.name):
            if place.python or (old.number and new.number) or old.type[:2] == new.type[:2]:
                differs = old.type[:2] != new.type[:2] or (place.python and old.category is not new.category)
                cost = 2.8 + rank / 8 + 0.7 * differs - 0.6 * _named_alike(old.name, new.name)
                yield from (place.replace(cost, "variable", node, new.name) for node in nodes)
                yield from place.everywhere(cost + 0.8, "variable", ((node, new.name) for node in nodes))
    members = [node for node in place.nodes("field_identifier", "identifier") if is_member(node)]
    known = list(dict.fromkeys([*map(text, members), *re.findall(rb"(?:\.|->)([A-Za-z_]\w+)", place.source)]))
    for node in members:
        owner = re.escape(text(node.parent).removesuffix(text(node)))
        siblings = list(dict.fromkeys(re.findall(rb"(?<![\w.>])%b(\w+)" % owner, place.source)))[:_MEMBERS_TRIED]
        costs = dict.fromkeys(known[:_MEMBERS_TRIED], 4.0) | dict.fromkeys(siblings, 3.3)
        if node.parent and text(node) in (declared := scope.members(node.parent.named_children[0])):
            costs = {name: 3.3 for name, given in declared.items() if given == declared[text(node)]}
        for name, cost in costs.items():
            yield place.replace(cost - _named_alike(name, text(node)), "member", node, name)
    constants = [node for node in place.nodes("identifier") if text(node).isupper() and not scope.named(node)]
    named = dict.fromkeys(re.findall(rb"\b[A-Z][A-Z0-9_]+\b(?!\()", place.source))
    for node in constants:
        for name in [name for name in named if _named_alike(name, text(node))][:8]:
            yield place.replace(3.5, "constant", node, name)


def unknown_names(place: Place) -> Iterator[Mutation]:
    """A name that a compiler or an interpreter says it does not know, for one of the file's that is spelled alike."""
    lines = re.findall(
        rb"(?m)^.*(?:undeclared|not declared|no member|implicit decl|not defined|no attribute).*", place.symptoms.text
    )
    unknown = set(
        re.findall(
            rb"(?:'|\xe2\x80\x98)(\w+)(?:'|\xe2\x80\x99)",
            b" ".join(line.partition(b"id you mean")[0] for line in lines),
        )
    )
    for old in sorted(unknown):
        if nodes := [node for node in place.nodes("identifier", "field_identifier") if text(node) == old]:
            near = {variable.name for variable in scope_of(place).at(nodes[0])}
            names = sorted(set(re.findall(rb"\b[A-Za-z_]\w*", place.source)) - place.language.keywords - {old})
            costs = {name: 1.5 - similarity(name, old) - 0.4 * (name in near) for name in names}
            for name in sorted(costs, key=costs.__getitem__)[:12]:
                edits = (Edit(node.start_byte, node.end_byte, name) for node in nodes)
                yield place.mutation(costs[name], "name", nodes[0], *edits)


def wrong_amounts(place: Place) -> Iterator[Mutation]:
    """A value that is off by one or by a variable, has the wrong sign, or should be a variable."""
    scope = scope_of(place)
    for node in _values(place):
        assert node.parent
        others = [v.name for v in scope.at(node) if v.number and v.name != text(node)][:6]
        category = scope.category(node)
        if node.type != "identifier" and category.may_be_number:
            yield from (place.replace(4.6 + rank / 8, "variable", node, name) for rank, name in enumerate(others))
        if category is Category.POINTER and node.parent.type != "return_statement" and text(node) != b"NULL":
            yield from (place.replace(4.2, "offset", node, b"%b %c 1" % (text(node), sign)) for sign in b"+-")
        if node.type in NUMBERS or not category.may_be_number:
            continue
        tight = node.parent.type in BINARY and text(operator_of(node.parent)) in b"* / // % - **".split()
        shape = b"(%b)" if tight else b"%b"
        counts = node.parent.type not in ("assignment", "assignment_expression", "return_statement")
        for sign in (b"+", b"-"):
            yield place.replace(3.6 - 0.8 * counts, "offset", node, shape % b"%b %b 1" % (text(node), sign))
            for rank, name in enumerate(others):
                yield place.replace(5.6 + rank / 8, "offset", node, shape % b"%b %b %b" % (text(node), sign, name))
        absolute = b"abs(%b)" % text(node)
        if category is not Category.REAL:
            yield place.replace(4, "sign", node, absolute, *place.includes(absolute))
        if place.source[node.start_byte - 1] != ord("-"):
            yield place.replace(4.8, "sign", node, b"-" + grouped(node))
        if node.type == "identifier":
            yield place.replace(5.8, "offset", node, shape % b"%b * %b" % (text(node), text(node)))
        if place.python and (not counts or text(operator_of(node)) == b"-"):
            for bound in [b"0", *others[:3]]:
                for pick in (b"max", b"min"):
                    yield place.replace(
                        3.8 if (pick, bound) == (b"max", b"0") else 4.8,
                        "bound",
                        node,
                        b"%b(%b, %b)" % (pick, bound, text(node)),
                    )


def wrong_sequences(place: Place) -> Iterator[Mutation]:
    """In Python: a sequence that starts or ends at the wrong item, and an empty one that should hold something."""
    scope = scope_of(place)
    for node in place.nodes("identifier", "call", "attribute") if place.python else ():
        holder = node.parent or node
        is_value = node.type != "identifier" or scope.named(node)
        if holder.type in _SEQUENCE_HOLDERS and field(holder, "left") != node and is_value:
            cuts = {b"1:": 4.2, b":-1": 4.8} | {variable.name + b":": 5.2 for variable in scope.at(node)[:5]}
            yield from (place.replace(c, "slice", node, b"%b[%b]" % (text(node), cut)) for cut, c in cuts.items())
    for node in place.nodes("list"):
        for item in [b"[]", b"0", *(variable.name for variable in scope.at(node)[:4])] if text(node) == b"[]" else ():
            yield place.replace(3.8, "literal", node, b"[%b]" % item)


def missing_initial_values(place: Place) -> Iterator[Mutation]:
    scope = scope_of(place)
    unset = []
    for declaration in place.nodes("declaration"):
        for declarator in declaration.children_by_field_name("declarator"):
            variables = scope.visible(declarator)
            variable = next(filter(None, map(variables.get, re.findall(rb"\w+", text(declarator)))), None)
            if variable and declarator.type != "init_declarator":
                values = _INITIAL_VALUES.get(variable.category, [b"0", b"1"])
                for rank, value in enumerate(values):
                    edit = Edit(declarator.end_byte, declarator.end_byte, b" = " + value)
                    yield place.mutation(1 + 2 * rank, "initial value", declarator, edit, *place.includes(value))
                unset += [(declarator, text(declarator) + b" = 0")] * variable.number
    yield from (mutation._replace(divisible=True) for mutation in place.everywhere(3, "initial value", unset))


def _values(place: Place) -> Iterator[Node]:
    """The expressions that are read as a whole operand, argument, index or result."""
    kinds = ("identifier", "call", "call_expression", "subscript", "subscript_expression", "attribute")
    for node in place.nodes(
        *kinds, "field_expression", "sizeof_expression", "binary_expression", "binary_operator", *NUMBERS
    ):
        parent = node.parent
        if parent is None or parent.type not in _VALUE_HOLDERS or text(operator_of(parent)) in LOGICAL:
            continue
        is_target = parent.type not in (
            *BINARY,
            "argument_list",
            "slice",
            "subscript_argument_list",
            "return_statement",
        )
        if not (is_target and parent.child(0) == node) and text(operator_of(node)) not in (b"==", b"!=", *LOGICAL):
            yield node


def _is_declared(node: Node) -> bool:
    parent = node.parent
    if parent is None or (parent.type == "keyword_argument" and parent.child(0) == node):
        return True
    return node in parent.children_by_field_name("declarator") or "parameter" in parent.type


def _named_alike(a: bytes, b: bytes) -> bool:
    return a != b and len(a) > 2 and (a[:3] == b[:3] or a[-4:] == b[-4:])
