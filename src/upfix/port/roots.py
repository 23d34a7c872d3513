"""Gives ported imports the tree's own package root, as in a vendored or shaded copy, or after a new major version."""

import re
from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Postfix

from upfix.code.edits import Edit, apply_edits
from upfix.port.bindings import bindings_of
from upfix.scan.source import Source

Roots = list[tuple[bytes, bytes]]
"""Upstream's start of a module's name, and the tree's. The surest comes first."""

_JAVA_PACKAGE = re.compile(rb"^package (?P<module>[\w.]+);", re.MULTILINE)


def learn_roots(versions: Sequence[tuple[Source, Source]]) -> Roots:
    """From upstream's and the tree's versions of some files."""
    votes: Counter[tuple[bytes, bytes]] = Counter()
    for their_source, own_source in versions:
        theirs, own = _modules(their_source), _modules(own_source)
        for their_module in sorted(theirs - own):
            for own_module in sorted(own - theirs):
                if own_source.language.name == "Go":
                    votes.update(_go_root(their_module, own_module))
                elif (root := _dotted_root(their_module, own_module)) and not _has_root(own, root[0]):
                    votes[root] += 1
    return [root for root, _ in votes.most_common()]


def rerooted(module: bytes, roots: Roots) -> bytes:
    for old, new in roots:
        if _has_root({module}, old):
            return new[:-1] + module.removeprefix(old[:-1])
    return module


def with_roots(merged: Source, own: Source, theirs: Source, roots: Roots) -> bytes:
    """The merged file, in which the modules that came from upstream's are rerooted."""
    ported = _modules(theirs) - _modules(own)
    spans = (span for span in _module_spans(merged) if merged.source[slice(*span)] in ported)
    edits = (Edit(start, end, rerooted(merged.source[start:end], roots)) for start, end in spans)
    return apply_edits(merged.source, edits)


def _module_spans(source: Source) -> set[tuple[int, int]]:
    """A bare `import a.b` is left out: the code that uses it spells the root too."""
    statements = [binding.statement for binding in bindings_of(source)]
    statements += _JAVA_PACKAGE.finditer(source.source) if source.language.name == "Java" else ()
    return {statement.span("module") for statement in statements if "module" in statement.re.groupindex}


def _modules(source: Source) -> set[bytes]:
    return {source.source[start:end] for start, end in _module_spans(source)}


def _has_root(modules: set[bytes], root: bytes) -> bool:
    return any((module + root[-1:]).startswith(root) for module in modules)


def _go_root(theirs: bytes, own: bytes) -> dict[tuple[bytes, bytes], int]:
    their_parts, own_parts = theirs.split(b"/"), own.split(b"/")
    shared = Postfix.similarity(their_parts[1:], own_parts[1:])
    if not shared or b"." not in their_parts[0] or their_parts[0] != own_parts[0]:
        return {}
    return {(b"/".join([*their_parts[:-shared], b""]), b"/".join([*own_parts[:-shared], b""])): shared}


def _dotted_root(theirs: bytes, own: bytes) -> tuple[bytes, bytes] | None:
    """One shared name could be a class that has moved, so it takes two, or the whole of upstream's."""
    their_parts, own_parts = theirs.split(b"."), own.split(b".")
    shared = Postfix.similarity(their_parts, own_parts)
    if not (their_parts[0] and own_parts[0]) or shared < min(len(their_parts), 2) or shared == len(own_parts):
        return None
    kept = min(shared, len(their_parts) - 1)
    old, new = (b".".join([*parts[: len(parts) - kept], b""]) for parts in (their_parts, own_parts))
    return old, new
