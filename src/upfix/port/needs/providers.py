"""Gives a ported file the imports that it needs, as the tree spells them, and no others."""

import os
import posixpath
import re
from functools import partial
from statistics import mode

from upfix.code.edits import Edit
from upfix.code.imports import imports_of, modules_of, uses_outside_imports
from upfix.code.unit import Unit
from upfix.port.draft import Draft, shown
from upfix.port.edited import EditedFile, edited_files
from upfix.port.needs.imports import edited, import_line, with_import, without_import
from upfix.port.needs.roots import learn_roots, rerooted, with_roots
from upfix.port.needs.uses import Need, headers_in, headers_named, included_files
from upfix.results import Rung


def import_for(draft: Draft, need: Need) -> None:
    """Add the lines by which upstream's file gets a name, where the tree's file lacks them."""
    if (change := draft.origins.get(need.path)) is None:
        return
    use, after, merged = need.use, draft.sides(change)[1], draft.unit(need.path)
    rules = after.language.imports
    if header := rules.standard_import(use.owner, use.name):
        lines = [_standard_include(draft, need, header, after)]
    elif use.owner:
        lines = []
    elif rules.bound_name:
        roots = learn_roots([(draft.sides(change)[0], draft.original(need.path))])
        lines = [import_line(use.name, after, partial(rerooted, roots=roots))]
    elif rules.standard_namespace:
        # Nothing tells which of these has a type, and one too many does no harm.
        own = {item.module for item in imports_of(merged)}
        theirs = (item for item in imports_of(after) if item.module.startswith(rules.standard_namespace))
        lines = [item.match[0] for item in theirs if item.module not in own and use.name[:1].isupper()]
    else:
        lines = [_own_include(draft, need, after)]
    for line in filter(None, lines):
        draft.contents[need.path] = with_import(draft.unit(need.path), line).source
        draft.notes.append(f"added {shown(line.strip())} to {need.path}")
        draft.reach(Rung.PREREQUISITES)


def settle_imports(draft: Draft) -> None:
    """Spell new imports as the tree does, and drop those that the port leaves unused."""
    files = [file for file in edited_files(draft) if file.path in draft.origins]
    roots = learn_roots([(file.before, file.own) for file in files])
    for file in files:
        if roots:
            draft.contents[file.path] = with_roots(file, roots)
        merged = draft.unit(file.path)
        if merged.language.imports.bound_name:
            merged = _without_unused_imports(file, merged)
        elif merged.language.preprocessed:
            merged = _with_headers_of_the_tree(file, merged)
        draft.contents[file.path] = merged.source


def _without_unused_imports(file: EditedFile, merged: Unit) -> Unit:
    """Where that is no error, one may be there for other modules, and goes only if upstream dropped it."""
    is_error = merged.language.imports.unused_is_error
    removed = {word for function in file.functions for hunk in function.hunks for old in hunk.old for word in old.words}
    for name in sorted(removed.intersection(item.name for item in imports_of(merged))):
        unused = next((item for item in imports_of(merged) if item.name == name and not item.conditional), None)
        # Otherwise a name in a string or a comment may be a use too: of a type, or in `__all__`.
        is_mentioned = not is_error and len(re.findall(rb"\b%b\b" % re.escape(name), merged.source)) > 1
        is_used = any(uses_outside_imports(merged, name))
        was_used = any(uses_outside_imports(file.own, name))
        if unused and was_used and not (is_used or is_mentioned) and (is_error or not modules_of(name, file.after)):
            merged = without_import(merged, unused)
    return merged


def _with_headers_of_the_tree(file: EditedFile, merged: Unit) -> Unit:
    """A header may lie in another folder here, or be yet to come. What the code needs of one has been seen to."""
    draft, edits = file.draft, []
    own = {item.module for item in imports_of(file.own)}
    for item in (item for item in imports_of(merged) if item.module not in own and b'"' in item.match[0]):
        header, name = item.module, posixpath.basename(item.module)
        beside = posixpath.join(posixpath.dirname(file.path), os.fsdecode(header))
        if os.fsdecode(name) in map(posixpath.basename, draft.contents) or draft.read(beside) is not None:
            continue
        texts = (text for _, text in draft.judge.tree.holding(name, draft.judge.files))
        spellings = [
            other for text in texts for other in headers_in(text, file.path) if posixpath.basename(other) == name
        ]
        if spellings and header not in spellings and headers_named(draft, header):
            edits.append(Edit(*item.module_span, mode(spellings)))
        elif not (spellings or headers_named(draft, header)) and _is_upstreams(draft, header):
            edits.append(Edit(item.match.start(), merged.top.text.find(b"\n", item.match.end()) + 1, b""))
            draft.notes.append(f"left out {shown(item.match[0].strip())}, since this tree has no such file")
    return edited(merged, *edits) if edits else merged


def _is_upstreams(draft: Draft, header: bytes) -> bool:
    """Else it is generated, or the system's."""
    return any((b"/" + path).endswith(b"/" + header) for path in draft.judge.archive.paths(draft.patch.upstream))


def _standard_include(draft: Draft, need: Need, header: bytes, after: Unit) -> bytes:
    serving = {header, b"c" + header.removesuffix(b".h"), b"inttypes.h" if header == b"stdint.h" else header}
    for path in (need.path, *included_files(draft, need.path)):
        if not serving.isdisjoint(headers_in(draft.read(path) or b"", need.path)):
            return b""
    # Upstream may get a limit through a header of its own that did not include it yet.
    theirs = (item.module for item in imports_of(after) if item.module in serving)
    name = next(theirs, header if need.use.name.isupper() else b"")
    return b"#include <%b>" % name if name else _own_include(draft, need, after)


def _own_include(draft: Draft, need: Need, after: Unit) -> bytes:
    """Of a header of the tree's that declares the name, if none that the file can see has it."""
    own, name = draft.read(need.path) or b"", need.use.name
    for item in imports_of(after):
        paths = [] if item.module in own else headers_named(draft, item.module)
        if any(name in (draft.read(path) or b"") and need.declarations_in(draft.unit(path)) for path in paths):
            is_seen = any(draft.unit(path).has(name) for path in included_files(draft, need.path))
            return b"" if is_seen else item.match[0].strip()
    return b""
