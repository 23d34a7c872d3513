"""Keeps the tree's own imports and build files working where a patch renames a file.

If the ported code does not need the new name, the file keeps its old one. Else the tree's references get the new name.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import language_of
from upfix.code.paths import is_build_file
from upfix.port.draft import Draft, RefusedError

_IMPORT_LINE = re.compile(rb"\s*(#\s*include|from|import|export|(pub )?mod)\b|.*\b(require|include|import)\w*\b")


class _Reference(NamedTuple):
    path: str
    line: int
    span: tuple[int, int]
    """Of the file's name without its suffix."""
    is_bound: bool
    """The importing file goes on to use that name, as after Python's `import a.b`."""


def settle_renames(draft: Draft) -> None:
    for new, change in list(draft.origins.items()):
        old = draft.judge.copy.expected(change.old_path)
        is_renamed = old and old != new and old in draft.contents and draft.contents[old] is None
        # A Java file is named after its class, and no Go import names a file.
        if old and is_renamed and language_of(new).visibility != "folder" and (stale := list(_references(draft, old))):
            if any(_references(draft, new)):
                _follow(draft, stale, old, new)
            else:
                draft.write(old, draft.contents.pop(new), draft.origins.pop(new))
                draft.notes.append(f"kept the name {old}, which {stale[0].path} uses; upstream's is now {change.path}")


def _follow(draft: Draft, stale: list[_Reference], old: str, new: str) -> None:
    (old_stem, old_suffix), (new_stem, new_suffix) = posixpath.splitext(old), posixpath.splitext(new)
    if posixpath.basename(old) == posixpath.basename(new):  # the same words may now lead to the new folder
        stale = [reference for reference in stale if reference not in list(_references(draft, new))]
    is_plain = posixpath.dirname(old_stem) == posixpath.dirname(new_stem) and old_suffix == new_suffix
    if stuck := next((reference for reference in stale if reference.is_bound or not is_plain), None):
        raise RefusedError(f"{stuck.path}:{stuck.line} still uses {old}, which the patch renames to {new}")
    name = os.fsencode(posixpath.basename(new_stem))
    for path in dict.fromkeys(reference.path for reference in stale):
        edits = [Edit(*reference.span, name) for reference in stale if reference.path == path]
        draft.contents[path] = apply_edits(draft.read(path) or b"", edits)
        draft.notes.append(f"gave {path} the new name of {old}")


def _references(draft: Draft, target: str) -> Iterator[_Reference]:
    """In the whole tree as the draft leaves it, as the users of a vendored copy are outside it."""
    language, tree = language_of(target), draft.judge.tree.after(draft.edits)
    stem, suffix = posixpath.splitext(posixpath.basename(target))
    name, own_suffix = (re.escape(os.fsencode(text)) for text in (stem, suffix))
    everything = (path for paths in draft.judge.index.by_name.values() for path in paths)
    related = (path for path in everything if is_build_file(path) or language_of(path).comments == language.comments)
    for path, content in tree.holding(os.fsencode(stem), related):
        is_build = is_build_file(path)
        ending = own_suffix if language.preprocessed or is_build else rb"%b|\.js|(?!\.\w+['\"])" % own_suffix
        ending += rb"|\.l?o" if is_build and suffix.startswith(".c") else b""
        for found in re.finditer(rb"(?<![\w./-])([\w./-]*[./]|)(%b)(?:%b)(?![\w/-])" % (name, ending), content):
            head = content[content.rfind(b"\n", 0, found.start()) + 1 : found.start()]
            is_picked = re.fullmatch(rb"\s*from ([\w.]+) import [\w, ]*", head) if language.indented else None
            folders = is_picked[1] + b"." if is_picked else found[1]
            is_named = is_build or (_IMPORT_LINE.match(head) and _is_module(head))
            if is_named and path != target and _leads_to(os.fsdecode(folders), path, target):
                is_bound = not is_build and head.strip() != b"from" and not head.endswith((b'"', b"'", b"<"))
                yield _Reference(path, content.count(b"\n", 0, found.start()) + 1, found.span(2), is_bound)


def _is_module(head: bytes) -> bool:
    """Does a module's name follow this start of a line, and not a variable's or a word of a comment?"""
    return re.search(rb"""["'<]\Z|\A\s*(from|import|(pub )?mod) [\w., ]*\Z""", head) is not None


def _leads_to(folders: str, importer: str, target: str) -> bool:
    """`folders` is what stands before a file's name in an import: `../lib/`, `store.` or nothing."""
    here, there = posixpath.dirname(importer), posixpath.dirname(target)
    if "/" not in folders:
        dots = len(folders) - len(folders.lstrip(".")) if folders.strip(".") else min(len(folders), 1)
        folders = "./" * bool(dots) + "../" * (dots - 1) + folders.lstrip(".").replace(".", "/")
    if folders.startswith("."):
        return posixpath.normpath(posixpath.join(here, folders)) == (there or ".")
    if folders:
        return f"/{there}/".endswith(f"/{folders.lstrip('/')}")
    return here == there or language_of(target).preprocessed or is_build_file(importer)
