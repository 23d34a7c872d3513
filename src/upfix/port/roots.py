"""Gives ported imports the tree's own package root, as in a vendored or shaded copy, or after a new major version."""

import re
from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Postfix

from upfix.code.edits import Edit, apply_edits
from upfix.port.bindings import bindings_of
from upfix.port.changes import added_names
from upfix.port.variables import is_member
from upfix.scan.source import Source

Roots = list[tuple[bytes, bytes]]
"""Upstream's start of a module's name, and the tree's. The surest comes first."""

_GO_MAJOR = re.compile(rb"(.+)/v\d+/")
_JAVA_PACKAGE = re.compile(rb"^package ([\w.]+);", re.MULTILINE)


def learn_roots(versions: Sequence[tuple[Source, Source]]) -> Roots:
    """From upstream's and the tree's versions of some files."""
    votes: Counter[tuple[bytes, bytes]] = Counter()
    for their_source, own_source in versions:
        theirs, own = _modules(their_source), _modules(own_source)
        for their_module in sorted(theirs - own):
            for own_module in sorted((own - theirs) | _picked(own_source, their_module)):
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
    spans = {span: rerooted(module, roots) for span, module in _module_spans(merged).items() if module in ported}
    # After a bare `import a.b`, the code that uses the module spells its root too.
    bare = {b.name: rerooted(b.name, roots) for b in bindings_of(merged) if b.bare and b.module in ported}
    in_imports = {index for binding in bindings_of(merged) for index in binding.tokens(merged)}
    for index in set(added_names(own, merged)) - in_imports:
        if (name := merged.texts[index]) in bare and not is_member(merged, index):
            spans[merged.starts[index], merged.ends[index]] = bare[name]
    return apply_edits(merged.source, (Edit(start, end, text) for (start, end), text in spans.items()))


def _module_spans(source: Source) -> dict[tuple[int, int], bytes]:
    spans = [binding.module_span for binding in bindings_of(source)]
    if source.language.name == "Java":
        spans += (package.span(1) for package in _JAVA_PACKAGE.finditer(source.source))
    return {(start, end): source.source[start:end] for start, end in spans}


def _modules(source: Source) -> set[bytes]:
    return set(_module_spans(source).values())


def _picked(source: Source, module: bytes) -> set[bytes]:
    """The full name of a module that a file gets by `from package import module`."""
    names = (binding.module + b"." + binding.name for binding in bindings_of(source) if binding.listed)
    return {name for name in names if name.endswith(b"." + module)}


def _has_root(modules: set[bytes], root: bytes) -> bool:
    return any((module + root[-1:]).startswith(root) for module in modules)


def _go_root(theirs: bytes, own: bytes) -> dict[tuple[bytes, bytes], int]:
    their_major, own_major = _GO_MAJOR.match(theirs), _GO_MAJOR.match(own)
    if their_major and own_major and their_major[1] == own_major[1] and their_major[0] != own_major[0]:
        return {(their_major[0], own_major[0]): 1}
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
