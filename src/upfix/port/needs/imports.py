"""Edits of a file's imports, in the form and the order that the file has them."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

from rapidfuzz.distance import Prefix

from upfix.code.edits import Edit, apply_edits
from upfix.code.hunks import Hunk
from upfix.code.imports import Import, imports_in, imports_of, modules_of, uses_outside_imports
from upfix.code.layout import line_end_of
from upfix.code.unit import Unit, unit_of

_OPENING_WORDS = (b"package", b"'use strict'", b'"use strict"', b"<")


def edited(unit: Unit, *edits: Edit) -> Unit:
    """`edits` are in the text of the file's top level."""
    return unit_of(apply_edits(unit.source, map(unit.top.in_file, edits)), unit.language)


def import_line(name: bytes, unit: Unit, respell: Callable[[bytes], bytes]) -> bytes:
    """One line that gets the name as `unit` does, and no other name; empty if it has none."""
    found = next((item for item in imports_of(unit) if item.name == name and not item.conditional), None)
    if found is None:
        return b""
    line = found.match[0]
    if found.item:
        head, tail = _around_items(found.match)
        line = head + (b"{ %b }" % found.item[0] if found.is_picked and b"{" in line else found.item[0]) + tail
    return line if found.is_spelled_in_full else line.replace(found.module, respell(found.module), 1)


def with_import(own: Unit, line: bytes) -> Unit:
    """The file with an import in its place among the others."""
    if extension := _list_extension(own, line):
        return edited(own, extension)
    text, line_end = own.top.text, line_end_of(own.source)
    others = [item for item in imports_of(own) if not item.conditional]
    if own.language.group_words:  # an import is an item of a group if the file has one
        grouped = [item for item in others if item.statement.parent]
        others, line = grouped or others, (b"\t" if grouped else b"import ") + line.removeprefix(b"import").strip()
    if others:
        closest = max(_kinship(item.match[0], line) for item in others)
        kin = [item for item in others if _kinship(item.match[0], line) == closest]
        # A later group of imports starts the alphabet again.
        earlier = list(takewhile(lambda item: _order(item.match[0]) < _order(line), kin))
        earlier = earlier or (kin[:1] if kin[0] is others[0] and own.language.preprocessed else [])  # config.h leads
        at = text.find(b"\n", earlier[-1].match.end()) + 1 or len(text) if earlier else kin[0].match.start()
    else:
        first = own.top.body.starts[0]
        opens_file = own.top.body.texts[0] in _OPENING_WORDS
        at = text.find(b"\n", first) + 1 if opens_file else text.rfind(b"\n", 0, first) + 1
    return edited(own, Edit(at, at, line + line_end))


def with_unused_imports(own: Unit, hunk: Hunk) -> Unit:
    """The file with the hunk's new imports that no use will call for: of a header, or of a name for other modules."""
    before, after = hunk.function.units
    for item in (item for item in imports_of(after) if item.statement in hunk.new and not item.conditional):
        known = {other.name or other.module for unit in (before, own) for other in imports_of(unit)}
        if (item.name or item.module) in known:
            continue
        if own.language.preprocessed:
            own = with_import(own, item.match[0].strip())
        elif item.name and not any(uses_outside_imports(after, item.name)):
            own = with_import(own, import_line(item.name, after, bytes))
    return own


def without_import(own: Unit, unused: Import) -> Unit:
    """The file without a statement that binds one name, or else without that item of it."""
    match, item, text = unused.match, unused.item, own.top.text
    items = [other.item for other in imports_of(own) if other.match is match and other.item]
    if item is None or len(items) == 1:
        return edited(own, Edit(match.start(), text.find(b"\n", match.end()) + 1 or len(text), b""))
    at = items.index(item)
    start, end = (item.start(), items[at + 1].start()) if item is not items[-1] else (items[at - 1].end(), item.end())
    only_a_comma = text[start:end].replace(item[0], b"").strip() == b","
    return edited(own, Edit(start, end, b"")) if only_a_comma else own


def garbles_imports(own: Unit, merged: Unit, after: Unit) -> bool:
    """Did a merge bind a name twice, or take one from another module than upstream does?"""
    own_times, their_times = _times_bound(own), _times_bound(after)
    if any(times > max(own_times[name], their_times[name], 1) for name, times in _times_bound(merged).items()):
        return True
    return any(
        not is_same_module(item.module, modules, own, after)
        for item in imports_of(merged)
        if item.name and not modules_of(item.name, own) and (modules := modules_of(item.name, after))
    )


def is_same_module(module: bytes, their_modules: set[bytes], own: Unit, theirs: Unit) -> bool:
    """One that has moved keeps its last name, and one that was renamed gives the same names."""
    if _last_name(module) in map(_last_name, their_modules):
        return True
    given = {item.name for item in imports_of(own) if item.module == module}
    return any(item.name in given for item in imports_of(theirs) if item.module in their_modules)


def _times_bound(unit: Unit) -> Counter[bytes]:
    """Imports of several parts of one package, and those that bind no name, each count by themselves."""
    return Counter(
        item.module if item.name in (b"", b"*", b"_", b".") or item.module.startswith(item.name + b".") else item.name
        for item in imports_of(unit)
        if not item.conditional
    )


def _last_name(module: bytes) -> bytes:
    return re.split(rb"[./:]", re.sub(rb"([./]v\d+|\.[cm]?js)\Z", b"", module))[-1]


def _around_items(match: re.Match[bytes]) -> tuple[bytes, bytes]:
    start, end = match.span("items")
    return match.string[match.start() : start], match.string[end : match.end()]


def _kinship(one: bytes, other: bytes) -> tuple[bool, int]:
    """Imports are grouped by where they come from: standard packages have no dot."""
    return (b"." in one) == (b"." in other), Prefix.similarity(one, other)


def _order(line: bytes) -> tuple[bool, bytes]:
    """Python's `from` imports follow the plain ones."""
    return (False, b"") if b"__future__" in line else (line.startswith(b"from"), line)


def _list_extension(own: Unit, line: bytes) -> Edit | None:
    """One more name in the statement that picks others from the same module."""
    new = next(iter(imports_in(unit_of(line, own.language).top.body)), None)
    if not (new and new.item and new.is_picked):
        return None
    form = _around_items(new.match)
    kin = [
        item for item in imports_of(own) if item.is_picked and item.name != b"*" and _around_items(item.match) == form
    ]
    items = [other.item for other in kin if other.item and other.match is kin[0].match]
    separator = own.top.text[items[0].end() : items[1].start()] if len(items) > 1 else b", "
    if not items or separator.strip() != b"," or (b"{" in line) != (b"{" in kin[0].match[0]) or b"::" in line:
        return None

    def order(name: bytes) -> tuple[bool, bytes]:
        return not name.isupper(), name

    if later := next((item for item in items if order(item[0]) > order(new.item[0])), None):
        return Edit(later.start(), later.start(), new.item[0] + separator)
    return Edit(items[-1].end(), items[-1].end(), separator + new.item[0])
