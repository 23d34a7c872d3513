"""Gives ported imports the tree's own package root, as in a vendored or shaded copy, or after a new major version."""

import re
from collections import Counter
from collections.abc import Sequence

from upfix.code.edits import Edit, apply_edits
from upfix.code.imports import imports_of
from upfix.code.unit import Unit
from upfix.port.edited import EditedFile
from upfix.port.needs.uses import Use

Roots = list[tuple[bytes, bytes]]
"""Upstream's start of a module's name, and the tree's. The surest comes first."""


def learn_roots(versions: Sequence[tuple[Unit, Unit]]) -> Roots:
    """From upstream's and the tree's versions of some files."""
    votes: Counter[tuple[bytes, bytes]] = Counter()
    for their_unit, own_unit in versions:
        theirs, own = _modules(their_unit), _modules(own_unit)
        for their_module in sorted(theirs - own):
            for own_module in sorted((own - theirs) | _picked(own_unit, their_module)):
                root = own_unit.language.imports.moved_root(their_module, own_module)
                if root and not any(_has_root(module, root[0]) and not _has_root(module, root[1]) for module in own):
                    votes[root] += 1
    return [root for root, _ in votes.most_common()]


def rerooted(module: bytes, roots: Roots) -> bytes:
    for old, new in roots:
        if _has_root(module, old):
            return new[:-1] + module.removeprefix(old[:-1])
    return module


def with_roots(file: EditedFile, roots: Roots) -> bytes:
    """The merged file, in which the modules that came from upstream's are rerooted."""
    merged, ported = file.merged, _modules(file.after) - _modules(file.own)
    spans = ((span, module) for span, module in _module_spans(merged).items() if module in ported)
    edits = {merged.top.in_file(Edit(*span, rerooted(module, roots))) for span, module in spans}
    in_full = {item.name for item in imports_of(merged) if item.is_spelled_in_full and item.module in ported}
    for _, part, _, tokens in file.new_code:
        for at in (at for at in tokens if part.body.texts[at] in in_full and not Use.at(part, at).owner):
            edits.add(
                part.in_file(Edit(part.body.starts[at], part.body.ends[at], rerooted(part.body.texts[at], roots)))
            )
    return apply_edits(merged.source, edits)


def _module_spans(unit: Unit) -> dict[tuple[int, int], bytes]:
    text, own_module = unit.top.text, unit.language.imports.own_module
    spans = [item.module_span for item in imports_of(unit)]
    spans += (found.span(1) for found in re.finditer(own_module, text)) if own_module else ()
    return {(start, end): text[start:end] for start, end in spans}


def _modules(unit: Unit) -> set[bytes]:
    return set(_module_spans(unit).values())


def _picked(unit: Unit, module: bytes) -> set[bytes]:
    """The full name of a module that a file gets by `from package import module`."""
    names = (item.module + b"." + item.name for item in imports_of(unit) if item.is_picked)
    return {name for name in names if name.endswith(b"." + module)}


def _has_root(module: bytes, root: bytes) -> bool:
    return (module + root[-1:]).startswith(root)
