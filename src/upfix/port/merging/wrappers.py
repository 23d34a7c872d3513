"""Ports a patch that moves a function's code under a new name, and leaves a wrapper under the old one.

Taken name by name, it would delete the tree's form of the code, and bring upstream's in its place.
"""

from dataclasses import replace

from upfix.code.edits import Edit, apply_edits
from upfix.code.hunks import diff_units
from upfix.code.match import SAME_FUNCTION, counterpart, function_likeness
from upfix.code.unit import Part, Unit, unit_of
from upfix.port.merging.functions import FileMerge


def merge_behind_wrappers(merge: FileMerge) -> bytes | None:
    """The function is renamed first, upstream and in the tree. None where there is none, or the rest does not fit."""
    functions = diff_units(merge.before, merge.after)
    brought = [function.after for function in functions if function.after and function.before is None]
    theirs, own = {}, {}
    for old, wrapper in ((f.before, f.after) for f in functions if f.before and f.after and f.part.name):
        heirs = (new for new in brought if new.bare_name in wrapper.body.vocabulary)
        least = max(SAME_FUNCTION, function_likeness(old, wrapper))
        heir = next((new for new in heirs if function_likeness(old, new) > least), None)
        if heir and heir.name not in merge.own.by_name and (found := counterpart(old, merge.own)):
            theirs[old] = own[found] = heir.bare_name
    return replace(merge, before=_renamed(merge.before, theirs), own=_renamed(merge.own, own)).whole() if own else None


def _renamed(unit: Unit, names: dict[Part, bytes]) -> Unit:
    edits = []
    for function, name in names.items():
        if function.bare_name in (body := function.body).texts:
            at = body.texts.index(function.bare_name)
            edits.append(function.in_file(Edit(body.starts[at], body.ends[at], name)))
    return unit_of(apply_edits(unit.source, edits), unit.language)
