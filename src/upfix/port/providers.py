"""Gives a ported file the imports that it needs, as the tree spells them, and no others."""

import os
import posixpath
import re
from statistics import mode

from upfix.code.headers import library_header, standard_header
from upfix.code.tokens import blanked
from upfix.port.bindings import bindings_of, modules_of
from upfix.port.definitions import shown
from upfix.port.draft import Draft
from upfix.port.imports import INCLUDE, import_line, with_import, without_import
from upfix.port.roots import learn_roots, with_roots
from upfix.port.uses import Use, headers_named, included_files
from upfix.results import Rung
from upfix.scan.source import Source, source_of


def import_for(draft: Draft, use: Use) -> None:
    """Add the lines by which upstream's file gets a name, where the tree's file lacks them."""
    if (change := draft.origins.get(use.path)) is None:
        return
    after, merged = draft.sides(change)[1], draft.source(use.path)
    if use.member:
        lines = [_library_include(use.name, after, merged)]
    elif after.language.name == "C#":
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
    """Spell new imports as the tree does, and drop those that the port leaves unused."""
    ported = {path: draft.sides(change) for path, change in draft.origins.items() if draft.contents[path]}
    roots = learn_roots([(before, draft.original(path)) for path, (before, _) in ported.items()])
    for path, (_, after) in ported.items():
        own = draft.original(path)
        if roots:
            draft.contents[path] = with_roots(draft.source(path), own, after, roots)
        if after.language.preprocessed:
            _respell_includes(draft, path)
        for name in sorted(_used_imports(own) - _used_imports(draft.source(path))):
            binding = next((found for found in bindings_of(draft.source(path)) if found.name == name), None)
            # Go refuses an unused import. Elsewhere it may be there for other modules, unless upstream dropped it.
            if binding and not binding.conditional and (after.language.name == "Go" or not modules_of(name, after)):
                draft.contents[path] = without_import(draft.source(path), binding)


def _used_imports(source: Source) -> set[bytes]:
    """Outside Go, a name in a string or a comment may be a use too: of a type, or in `__all__`."""
    bindings = [] if source.language.name == "C#" else bindings_of(source)  # a `using` binds no one name
    rest = blanked(source.source, [binding.statement.span() for binding in bindings])
    words = (
        source_of(rest, source.language).vocabulary if source.language.name == "Go" else re.findall(rb"[\w$]+", rest)
    )
    return {binding.name for binding in bindings}.intersection(words)


def _respell_includes(draft: Draft, path: str) -> None:
    """A header may lie in another folder here, or be yet to come. What the code needs of one has been seen to."""
    own, content = draft.original(path).source, draft.source(path).source
    for line, header in INCLUDE.findall(content):
        name, beside = posixpath.basename(header), posixpath.join(posixpath.dirname(path), os.fsdecode(header))
        ported = name in (os.fsencode(posixpath.basename(other)) for other in draft.contents)
        if line in own or b'"' not in line or ported or draft.read(beside) is not None:
            continue
        texts = (text for _, text in draft.judge.tree.holding(name, draft.judge.files))
        spellings = [other for text in texts for _, other in INCLUDE.findall(text) if posixpath.basename(other) == name]
        if spellings and header not in spellings and headers_named(draft, header):
            content = content.replace(line, line.replace(header, mode(spellings)))
        elif not (spellings or headers_named(draft, header)) and _is_upstreams(draft, header):
            content = re.sub(rb"(?m)^[ \t]*%b.*\n" % re.escape(line), b"", content)
            draft.notes.append(f"left out {shown(line)}, since this tree has no such file")
    draft.contents[path] = content


def _is_upstreams(draft: Draft, header: bytes) -> bool:
    """Else it is generated, or the system's."""
    return any((b"/" + path).endswith(b"/" + header) for path in draft.judge.archive.paths(draft.patch.upstream))


def _system_usings(after: Source, merged: Source) -> list[bytes]:
    """Nothing tells which of the framework's namespaces has a type, and one too many does no harm."""
    own = {binding.module for binding in bindings_of(merged)}
    return [b.statement[0] for b in bindings_of(after) if b.module.startswith(b"System") and b.module not in own]


def _library_include(name: bytes, after: Source, merged: Source) -> bytes:
    """Of the C++ header from which upstream's file gets `std::name`."""
    line = b"#include <%b>" % library_header(name)
    return line if b"std::" + name in merged.source and line in after.source and line not in merged.source else b""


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
