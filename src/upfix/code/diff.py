"""File edits as a unified diff that `git apply` and `patch -p1` both take, byte for byte."""

import os
import re
from collections.abc import Iterable

import pygit2
from pygit2.enums import DiffOption

from upfix.results import FileEdit, Size

_NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]| $')


def unified_diff(edits: Iterable[FileEdit]) -> bytes:
    """The diff of these edits, with paths under `a/` and `b/`."""
    changed = [edit for edit in edits if edit.before != edit.after]
    # Below the top of a repository, `git apply` silently skips files that have git's own header. So that header is
    # used only for what a plain one cannot say: an empty file, or a new executable one.
    extended = any(not (edit.before or edit.after) or (edit.before is None and edit.executable) for edit in changed)
    return b"".join((_git_header(edit) if extended else b"") + _file_diff(edit) for edit in changed)


def size_of(edits: Iterable[FileEdit]) -> Size:
    changed = [edit for edit in edits if edit.before != edit.after]
    patches = (pygit2.Patch.create_from(edit.before, edit.after, context_lines=0) for edit in changed)
    return Size(len(changed), sum(sum(patch.line_stats) for patch in patches))


def _file_diff(edit: FileEdit) -> bytes:
    patch = pygit2.Patch.create_from(edit.before, edit.after, flag=DiffOption.FORCE_TEXT)
    _, start, hunks = patch.data.partition(b"\n@@ ")
    if not hunks:
        return b""
    old = b"/dev/null" if edit.before is None else _name("a", edit.path)
    new = b"/dev/null" if edit.after is None else _name("b", edit.path)
    # Without a tab after it, patch ends a name at its first space.
    old, new = (name + b"\t" * (b" " in name) for name in (old, new))
    return b"--- " + old + b"\n+++ " + new + start + hunks


def _git_header(edit: FileEdit) -> bytes:
    header = b"diff --git %s %s\n" % (_name("a", edit.path, quoted=True), _name("b", edit.path, quoted=True))
    if edit.before is None:
        header += b"new file mode %s\n" % (b"100755" if edit.executable else b"100644")
    if edit.after is None:
        header += b"deleted file mode 100644\n"
        if not edit.before:
            # patch deletes an empty file only when it sees the id of the empty blob.
            header += b"index %.7s..0000000\n" % str(pygit2.hash(b"")).encode()
    return header


def _name(side: str, path: str, *, quoted: bool = False) -> bytes:
    """`quoted` puts a name that has spaces in quotes too."""
    name = os.fsencode(f"{side}/{path}")
    if _NEEDS_QUOTES.search(name) or (quoted and b" " in name):
        return b'"%s"' % _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name
