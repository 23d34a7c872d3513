"""In C: a type that is too narrow, a buffer that is too short, and memory that is used after it is freed."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from upfix.code.edits import Edit
from upfix.repair.edits.layout import beside, includes
from upfix.repair.edits.operators import operands, operator_of
from upfix.repair.edits.scope import scope_of
from upfix.repair.place import Place, ancestors, code_children, part, text
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation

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
        old = part(declaration, "type")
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
            if scope_of(place).kind(left) not in ("integer", "any"):
                continue
            wide = b"double" if operator == b"/" else b"long long"
            cast = Edit(left.start_byte, left.start_byte, b"(%b)" % wide)
            # Alone, the cast only moves the loss to where the result is stored.
            holder = next((outer for outer in ancestors(node) if outer.type == "declaration"), None)
            if (
                holder
                and (old := part(holder, "type"))
                and text(old) != wide
                and b"*" not in text(holder).partition(b"=")[0]
            ):
                yield place.replace(cost + 0.3, "type", old, wide, cast)
            yield place.mutation(cost + 0.5, "type", node, cast)


def short_buffers(place: Place) -> Iterator[Mutation]:
    """Room for a string, but not for the zero that ends it."""
    for call in place.nodes("call_expression") if place.symptoms.fault is Fault.BOUNDS else ():
        size = code_children(part(call, "arguments") or call)[-1:]
        if size and text(part(call, "function")).endswith(b"alloc") and b"+ 1" not in text(size[0]):
            measured = re.search(rb"\b%b = strlen\(" % re.escape(text(size[0])), text(place.node))
            if measured or b"strlen(" in text(size[0]):
                yield place.replace(-0.7, "offset", size[0], text(size[0]) + b" + 1")


def dangling_pointers(place: Place) -> Iterator[Mutation]:
    cost = 0.3 if place.symptoms.fault is Fault.FREED else 5
    for statement in place.nodes("expression_statement"):
        freed = re.fullmatch(rb"\w*(?:free|destroy|release|close)\w*\((.+)\);|delete(?:\[\])? (.+);", text(statement))
        if freed and not place.python:
            pointer = freed[1] or freed[2]
            if edit := beside(place, statement, b"%b = NULL;" % pointer, after=True):
                yield place.mutation(cost, "cleared pointer", statement, edit, *includes(place, edit.text))
            yield from _read_first(place, cost + 0.2, statement, pointer)


def _read_first(place: Place, cost: float, free: Node, pointer: bytes) -> Iterator[Mutation]:
    """Save a member before its owner is freed."""
    loop = next((outer for outer in ancestors(free) if outer.type == "for_statement"), None)
    update = loop and part(loop, "update")
    for use in place.nodes("field_expression"):
        in_update = update is not None and update.start_byte <= use.start_byte < update.end_byte
        if text(code_children(use)[0]) != pointer or not (in_update or use.start_byte > free.end_byte):
            continue
        field = text(part(use, "field"))
        declared = re.search(rb"(?m)[{;]\s*(\w[\w ]*?[ *]+)%b;" % re.escape(field), place.source)
        kind = declared[1] if declared else b"__typeof__(%b) " % text(use)
        name = field if not re.search(rb"(?<![>.\w])%b\b" % field, text(place.node)) else b"saved_" + field
        edits = [beside(place, free, b"%b%b = %b;" % (kind, name, text(use)))]
        if in_update and loop:
            edits = [beside(place, loop, kind + name + b";"), beside(place, free, b"%b = %b;" % (name, text(use)))]
        if all(edits) and not (loop and in_update and loop.parent and loop.parent.type != "compound_statement"):
            yield place.replace(cost, "saved member", use, name, *filter(None, edits))
