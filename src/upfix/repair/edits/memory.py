"""In C: a type that is too narrow, a buffer that is too short, and memory that leaks or is used after it is freed."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from upfix.code.edits import Edit
from upfix.code.flow import is_release, released, variables, written
from upfix.code.renames import Phrase
from upfix.code.statements import Kind
from upfix.code.tokens import Tokens
from upfix.repair.edits.scope import scope_of
from upfix.repair.nodes import ancestors, code_children, field, operands, operator_of, text
from upfix.repair.place import Place
from upfix.repair.project import Category
from upfix.repair.site import Site
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

_RELEASES_TRIED = 3
_RELEASE_CALL = re.compile(rb"(?m)^\s*((?:\w+(?:\.|->))?\w*(?i:free|dealloc|delete|destroy|close)\w*)\(")
_WIDER = {
    rb"char|short( int)?|int(8|16)_t": [b"int"],
    rb"unsigned (char|short)|uint(8|16)_t": [b"unsigned int", b"size_t"],
    rb"int|long( int)?|int32_t": [b"long long", b"double"],
    rb"unsigned( int)?|uint32_t": [b"unsigned long long", b"int"],
    rb"float": [b"double"],
    rb"float|double": [b"int"],
}


def narrow_types(place: Place) -> Iterator[Mutation]:
    if place.python:
        return
    cost = 0.8 if place.symptoms.fault is Fault.OVERFLOW else 4.5
    for declaration in place.nodes("declaration"):
        old = field(declaration, "type")
        for pattern, types in _WIDER.items():
            if (
                old
                and re.fullmatch(pattern, text(old))
                and not re.search(rb"\*\s*\w+\s*[=,;]|\[", text(declaration).partition(b"=")[0] + b";")
            ):
                yield from (place.replace(cost + 0.4 + rank, "type", old, new) for rank, new in enumerate(types))
    for node in place.nodes("binary_expression"):
        operator = text(operator_of(node))
        if operator in (b"+", b"-", b"*", b"<<", b"/") and not operands(left := operands(node)[0]):
            if scope_of(place).category(left) not in (Category.INTEGER, Category.UNKNOWN):
                continue
            wide = b"double" if operator == b"/" else b"long long"
            cast = Edit(left.start_byte, left.start_byte, b"(%b)" % wide)
            # Alone, the cast only moves the loss to where the result is stored.
            holder = next((outer for outer in ancestors(node) if outer.type == "declaration"), None)
            if (
                holder
                and (old := field(holder, "type"))
                and text(old) != wide
                and b"*" not in text(holder).partition(b"=")[0]
            ):
                yield place.replace(cost + 0.3, "type", old, wide, cast)
            yield place.mutation(cost + 0.5, "type", node, cast)


def short_buffers(place: Place) -> Iterator[Mutation]:
    """Room for a string, but not for the zero that ends it."""
    for call in place.nodes("call_expression") if place.symptoms.fault is Fault.BOUNDS else ():
        size = code_children(field(call, "arguments") or call)[-1:]
        if size and text(field(call, "function")).endswith(b"alloc") and b"+ 1" not in text(size[0]):
            measured = re.search(rb"\b%b = strlen\(" % re.escape(text(size[0])), place.text)
            if measured or b"strlen(" in text(size[0]):
                yield place.replace(-0.7, "offset", size[0], text(size[0]) + b" + 1")


def dangling_pointers(place: Place) -> Iterator[Mutation]:
    cost = 0.3 if place.symptoms.fault is Fault.FREED else 5
    for site in () if place.python else place.sites:
        for pointer in map(b"".join, released(site.statement, place.language)):
            yield from place.attempt(cost, "cleared pointer", site, site.after(b"%b = NULL;" % pointer))
            yield from _read_first(place, cost + 0.2, site, pointer)


def missing_releases(place: Place) -> Iterator[Mutation]:
    """An exit or an assignment that loses what the function, or else its file, releases elsewhere."""
    if place.python:
        return
    scope, cost = scope_of(place), 0.2 if place.symptoms.fault is Fault.LEAK else 2.5
    own = {site.code: site for site in place.sites if is_release(site.statement)}
    for site in place.sites:
        lost = written(site.words, place.language) if site.is_plain else None
        ends_function = site.is_last and site.statement.parent is place.part.head
        if not (lost or ends_function or site.kind is Kind.EXIT):
            continue
        ways = {code: 0.0 for code, origin in own.items() if scope.sees(site, set(origin.words), origin)}
        ways = dict.fromkeys(_usual_releases(place, site), 1.0) | ways
        for code, extra in ways.items():
            held = variables(tuple(Tokens(code, place.language).texts), place.language)
            if _may_hold(place, site, code, held) and (not lost or lost & held):
                yield from place.attempt(cost + extra + bool(lost), "release", site, site.before(code))
            if ends_function and site.kind is not Kind.EXIT:
                yield from place.attempt(cost + extra, "release", site, site.after(code))


def _usual_releases(place: Place, site: Site) -> Iterator[bytes]:
    """Of each local pointer, by the functions with which the file releases most often."""
    for variable in scope_of(place).at(site):
        is_own = variable.declaration.is_local and variable not in scope_of(place).parameters
        if is_own and variable.category is Category.POINTER:
            yield from (b"%b(%b);" % (name, variable.name) for name in _releasing_functions(place.source))


@lru_cache(maxsize=16)
def _releasing_functions(source: bytes) -> list[bytes]:
    calls = Counter(_RELEASE_CALL.findall(source))
    return [name for name, _ in calls.most_common(_RELEASES_TRIED)] or [b"free"]


def _may_hold(place: Place, site: Site, release: bytes, held: frozenset[Phrase]) -> bool:
    """Is it set before the site, and neither released in the site's block nor handed back by it?"""
    earlier = place.part.body.statements[: site.statement.index]
    is_set = any(path[0] in statement.words and b"=" in statement.words for statement in earlier for path in held)
    is_done = any(place.site(other).code == release for other in site.siblings if other.index <= site.statement.index)
    is_returned = site.kind is Kind.EXIT and (site.words[1:] in held)
    return is_set and not is_done and not is_returned


def _read_first(place: Place, cost: float, free: Site, pointer: bytes) -> Iterator[Mutation]:
    """Save a member before its owner is freed."""
    loop = next((outer for outer in place.holders(free) if outer.words[0] == b"for"), None)
    for use in place.nodes("field_expression"):
        in_update = loop is not None and place.site_of(use) is loop
        if text(code_children(use)[0]) != pointer or not (in_update or use.start_byte > free.end_byte):
            continue
        member, given = text(field(use, "field")), scope_of(place).type(use)
        kind = (
            b"%b %b" % (b" ".join(given.base), b"*" * given.pointers) if given.base else b"__typeof__(%b) " % text(use)
        )
        name = member if not re.search(rb"(?<![>.\w])%b\b" % member, place.text) else b"saved_" + member
        edits = [free.before(b"%b%b = %b;" % (kind, name, text(use)))]
        if loop and in_update:
            edits = [loop.before(kind + name + b";"), free.before(b"%b = %b;" % (name, text(use)))]
        if all(edit and edit.start == edit.end for edit in edits):
            yield place.replace(cost, "saved member", use, name, *filter(None, edits))
