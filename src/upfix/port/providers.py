"""Lets a ported file see what the tree or the language already provides, by the imports that upstream's file has."""

import re

from upfix.code.headers import standard_header
from upfix.code.languages import language_of
from upfix.code.tokens import is_name
from upfix.port.bindings import bindings_of
from upfix.port.definitions import shown
from upfix.port.draft import Draft
from upfix.port.imports import INCLUDE, import_line, with_import, without_import
from upfix.port.roots import learn_roots, with_roots
from upfix.port.uses import Use, headers_named, included_files
from upfix.results import Rung
from upfix.scan.source import Source


def import_for(draft: Draft, use: Use) -> None:
    """Add the lines by which upstream's file gets a name, where the tree's file lacks them."""
    if use.member or (change := draft.origins.get(use.path)) is None:
        return
    after, merged = draft.sides(change)[1], draft.source(use.path)
    if after.language.name == "C#":
        lines = _system_usings(after, merged) if use.name[:1].isupper() and not use.called else []
    elif not after.language.preprocessed:
        lines = [import_line(use.name, after)]
    elif header := standard_header(use.name):
        lines = [_standard_include(draft, use, header, after)]
    else:
        lines = [_own_include(draft, use, after)]
    for line in filter(None, lines):
        draft.contents[use.path] = with_import(draft.source(use.path), line)
        draft.notes.append(f"added {shown(line.strip())} to {use.path}")
        draft.reach(Rung.PREREQUISITES)


def settle_imports(draft: Draft) -> None:
    """Give new imports the tree's own root, and drop those that Go would refuse as unused."""
    ported = {path: draft.sides(change) for path, change in draft.origins.items() if draft.contents[path]}
    roots = learn_roots([(before, draft.original(path)) for path, (before, _) in ported.items()])
    for path, (_, after) in ported.items():
        if roots:
            draft.contents[path] = with_roots(draft.source(path), draft.original(path), after, roots)
        if language_of(path).name == "Go":
            for name in sorted(filter(is_name, draft.original(path).vocabulary - draft.source(path).vocabulary)):
                if line := import_line(name, draft.source(path)):
                    draft.contents[path] = without_import(draft.source(path), line)


def _system_usings(after: Source, merged: Source) -> list[bytes]:
    """Nothing tells which of the framework's namespaces has a type, and one too many does no harm."""
    own = {binding.module for binding in bindings_of(merged)}
    return [b.statement[0] for b in bindings_of(after) if b.module.startswith(b"System") and b.module not in own]


def _standard_include(draft: Draft, use: Use, header: bytes, after: Source) -> bytes:
    serving = {header, b"c" + header[:-2], b"inttypes.h" if header == b"stdint.h" else header}
    for path in (use.path, *included_files(draft, use.path)):
        if any(name in serving for _, name in INCLUDE.findall(draft.read(path) or b"")):
            return b""
    # Upstream may get a limit through a header of its own that did not include it yet.
    theirs = (b"#include <%b>" % name for _, name in INCLUDE.findall(after.source) if name in serving)
    return next(theirs, (b"#include <%b>" % header) * use.name.isupper())


def _own_include(draft: Draft, use: Use, after: Source) -> bytes:
    """Of a header of the tree's that defines the name, if none that the file can see has it."""
    own = draft.read(use.path) or b""
    for line, header in INCLUDE.findall(after.source):
        paths = [] if header in own else headers_named(draft, header)
        if any(use.name in (draft.read(p) or b"") and use.definitions_in(draft.source(p)) for p in paths):
            word = re.compile(rb"\b%b\b" % re.escape(use.name))
            seen = any(word.search(draft.read(path) or b"") for path in included_files(draft, use.path))
            return b"" if seen else bytes(line)
    return b""
