"""The variables that an edit may use at a statement, and the types of expressions."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from tree_sitter import Node

from upfix.code.flow import always_precedes
from upfix.code.lang.c_declarations import declared_names
from upfix.code.resolve import Declaration, Declared, bare_names, resolve
from upfix.code.statements import Kind, Statement
from upfix.code.types import Type, declared_type
from upfix.repair.nodes import COMPARISONS, LOGICAL, code_children, field, operator_of, text
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.site import Site

_NEAREST = 12
_MOST_GLOBALS = 20
"""A file with more has too many to offer those that the function does not use."""
_INT, _DOUBLE = Type((b"int",)), Type((b"double",))
_LITERALS = {
    **dict.fromkeys(("true", "false", "sizeof_expression"), _INT),
    **dict.fromkeys(("null", "nullptr"), Type((b"void",), 1)),
    **dict.fromkeys(("string_literal", "concatenated_string"), Type((b"char",), 1)),
    "char_literal": Type((b"char",)),
}
_PYTHON_OBJECTS = ("string", "none", "list", "tuple", "dictionary", "set", "list_comprehension")
_VARIABLES = (Declared.VARIABLE, Declared.FIELD, Declared.CONSTANT)


@dataclass(frozen=True, slots=True)
class Variable:
    name: bytes
    type: Type
    category: Category
    declaration: Declaration

    @property
    def number(self) -> bool:
        return self.category.may_be_number


class Scope:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._resolved: dict[tuple[Statement, bytes], Declaration | None] = {}
        self._variables: dict[Declaration, Variable] = {}
        self._visible: dict[Statement, dict[bytes, Variable]] = {}
        self._uses: defaultdict[bytes, list[int]] = defaultdict(list)
        for node in place.all_nodes("identifier"):
            self._uses[text(node)].append(node.start_byte)

    def declaration(self, at: Node | Site, name: bytes) -> Declaration | None:
        """What a bare name means there, by the file itself or else by the project's headers."""
        place = self._place
        key = place.site_of(at).statement, name
        if key not in self._resolved:
            found = resolve(place.part, *key)
            if found is None and not place.python:
                found = next(iter(place.project.declarations(place.path, name)), None)
            self._resolved[key] = found
        return self._resolved[key]

    def named(self, node: Node) -> Variable | None:
        """The variable that an identifier stands for."""
        return self.visible(node).get(text(node))

    def visible(self, at: Node | Site) -> dict[bytes, Variable]:
        """The variables that code may use in its statement, or just before that."""
        statement = self._place.site_of(at).statement
        if statement not in self._visible:
            found = (self.declaration(at, name) for name in self._names)
            usable = (item for item in found if item and item.kind in _VARIABLES and self._is_set(item, statement))
            self._visible[statement] = {item.name: self._variable(item) for item in usable}
        return self._visible[statement]

    def at(self, at: Node | Site) -> list[Variable]:
        """Those that have a value there, the ones used nearest first."""
        statement, offset = self._place.site_of(at).statement, at.start_byte

        def distance(variable: Variable) -> int:
            uses = self._uses.get(variable.name, [-offset])
            after = bisect_left(uses, offset)
            return min(abs(offset - use) for use in uses[max(0, after - 1) : after + 1])

        in_loop_head = statement.kind is Kind.LOOP and not isinstance(at, Site)
        found = self.visible(at).values()
        earlier = [v for v in found if v.declaration.statement is not statement or in_loop_head or self._is_inner(v)]
        return sorted(earlier, key=distance)[:_NEAREST]

    def sees(self, at: Site, names: set[bytes], origin: Node | Site) -> bool:
        """Do these names mean at one statement what they mean at another, and have a value there?"""
        there, here = self.visible(origin), self.visible(at)
        used = [there[name] for name in names if name in there]
        return all(here.get(v.name) == v and v.declaration.statement is not at.statement for v in used)

    def type(self, node: Node) -> Type:
        """Of an expression of C or C++. It has no base where it is not known."""
        place, children = self._place, code_children(node)
        if place.python or node.type in _LITERALS:
            return Type() if place.python else _LITERALS[node.type]
        match node.type:
            case "identifier":
                return self._type_of_name(node)
            case "number_literal":
                return _DOUBLE if b"." in text(node) else _INT
            case "parenthesized_expression" | "update_expression" | "assignment_expression" if children:
                return self.type(children[0])
            case "conditional_expression" | "comma_expression":
                return self.type(children[-1])
            case "unary_expression":
                return _INT if text(node).startswith(b"!") else self.type(children[0])
            case "cast_expression":
                spelled = text(children[0])
                return Type(tuple(spelled.replace(b"*", b" ").replace(b"const", b" ").split()), spelled.count(b"*"))
            case "pointer_expression" | "subscript_expression":
                inner = place.project.expanded(place.path, self.type(children[0]))
                return Type(inner.base, inner.pointers + 1) if text(operator_of(node)) == b"&" else inner.element
            case "field_expression":
                return self.members(children[0]).get(text(children[-1]), Type())
            case "call_expression":
                callee = self.declaration(node, text(field(children[0], "field") or children[0]))
                return declared_type(callee) if callee and callee.kind is Declared.FUNCTION else Type()
            case "binary_expression":
                return self._type_of_operation(text(operator_of(node)), children)
        return Type()

    def category(self, node: Node) -> Category:
        if self._place.python:
            variable = self.named(node)
            is_object = node.type in _PYTHON_OBJECTS
            return variable.category if variable else Category.RECORD if is_object else Category.UNKNOWN
        given = self.type(node)
        if given == Type((b"function",)):
            return Category.FUNCTION
        return self._place.project.category(self._place.path, given)

    def members(self, owner: Node) -> dict[bytes, Type]:
        return self._place.project.members(self._place.path, self.type(owner))

    @cached_property
    def result(self) -> Type:
        """The type that the function returns."""
        part = self._place.part
        if not (part.parent and part.statement):
            return Type()
        return declared_type(Declaration(part.bare_name, Declared.FUNCTION, part.parent, part.statement, part))

    @cached_property
    def parameters(self) -> list[Variable]:
        head = self._place.part.head
        found = self.visible(self._place.site(head)).values() if head else ()
        return [variable for variable in found if variable.declaration.statement is head]

    def _type_of_name(self, node: Node) -> Type:
        if variable := self.named(node):
            return variable.type
        declaration = self.declaration(node, text(node))
        if declaration and declaration.kind is Declared.FUNCTION:
            return Type((b"function",))
        return _INT if declaration and declaration.kind is Declared.ENUMERATOR else Type()

    def _type_of_operation(self, operator: bytes, pair: list[Node]) -> Type:
        if operator in (*COMPARISONS, *LOGICAL):
            return _INT
        categories = [self.category(operand) for operand in pair]
        addresses = [n for n, c in zip(pair, categories, strict=True) if c in (Category.POINTER, Category.ARRAY)]
        if len(addresses) == 1:
            element = self.type(addresses[0]).element
            return Type(element.base, element.pointers + 1)
        if Category.REAL in categories:
            return _DOUBLE
        return Type() if Category.UNKNOWN in categories else _INT

    @cached_property
    def _names(self) -> list[bytes]:
        """That the function or those around it use, and the file's variables where those are few."""
        part, language = self._place.part, self._place.language
        parts = [part]
        while (outer := parts[-1].parent) and outer.name:
            parts.append(outer)
        names = [name for p in parts for statement in p.body.code for name in bare_names(p.body, statement)]
        if part.head:  # a parameter with a default looks like the keyword of an argument
            names += filter(language.is_name, part.head.words)
        if not self._place.python and len(top := part.unit.top.body.code) < 10 * _MOST_GLOBALS:
            declared = (row for statement in top for row in declared_names(statement, language, in_function=False))
            names += [name for name, kind in declared if kind == "variable"][:_MOST_GLOBALS]
        return list(dict.fromkeys(names))

    def _is_set(self, declaration: Declaration, statement: Statement) -> bool:
        """In Python, a name is known throughout its function, also where it has no value yet."""
        if not self._place.python:
            return True
        if declaration.part is not self._place.part:
            return declaration.is_local
        if self._is_inner(self._variable(declaration)):
            return declaration.statement is statement
        if declaration.statement.index > statement.index:
            return False
        # What is assigned in several places is most likely assigned on every path.
        is_repeated = self._variable(declaration).declaration != declaration
        return is_repeated or declaration.name in statement.words or always_precedes(declaration.statement, statement)

    def _is_inner(self, variable: Variable) -> bool:
        """Is it bound by a comprehension or a lambda?"""
        statement = variable.declaration.statement
        binders = {word for before, word in pairwise(statement.words[1:]) if before in (b"for", b"lambda")}
        return self._place.python and variable.name in binders

    def _used_as(self, name: bytes) -> Category:
        """In Python, what is called, indexed or iterated, or has attributes, is taken for no number."""
        as_object = rb"(?<![\w.])%b[.\[(]|(\bin |\blen\()%b\b(?![.\[(])|\b%b = [\[{\"']" % ((re.escape(name),) * 3)
        return Category.RECORD if re.search(as_object, self._place.part.text) else Category.UNKNOWN

    def _variable(self, declaration: Declaration) -> Variable:
        place = self._place
        if place.python:  # all assignments to a name set one variable, which the first of them declares
            declaration = resolve(declaration.part, declaration.part.body.code[0], declaration.name) or declaration
        if declaration not in self._variables:
            given = declared_type(declaration)
            category = self._used_as(declaration.name) if place.python else place.project.category(place.path, given)
            self._variables[declaration] = Variable(declaration.name, given, category, declaration)
        return self._variables[declaration]


@lru_cache(maxsize=8)
def scope_of(place: Place) -> Scope:
    return Scope(place)
