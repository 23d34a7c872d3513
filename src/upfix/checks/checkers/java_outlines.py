"""The classes that some Java files need, without the bodies of their methods.

javac parses every class that an import leads to, directly or not, which is most of a project. Bodies mean nothing to
other files, and most imports are only for them.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from upfix.checks.change import Snapshot

_COMMENT_LITERAL_OR_BRACE = re.compile(
    rb'''(//[^\r\n]*|/\*.*?\*/) | """(?:\\.|[^\\])*?""" | "(?:\\.|[^\\"\n])*" | '(?:\\.|[^\\'\n])*' | [{}]''',
    re.VERBOSE | re.DOTALL,
)
_ENDS_IN_PARAMETERS = re.compile(rb"\)\s*(?:throws\s[\w\s.,]*)?\Z")
_RECORD = re.compile(rb"\brecord\s+\w+\s*[(<]")
_IMPORT = re.compile(rb"\bimport\s+(?:static\s+)?[\w.]+\.(\w+)\s*;")
_WHOLE_PACKAGE = re.compile(rb"\bimport\s+([\w.]+)\.\*")
_WORD = re.compile(rb"[\w$\x80-\xff]+")


def with_outlines(tree: Snapshot, named: Sequence[str], sources: Sequence[str]) -> dict[str, bytes]:
    """The `named` files, and the outline of each of `sources` that they lead to. All are in UTF-8."""
    by_class, by_folder = defaultdict(list), {}
    for path in sources:
        folder, name = posixpath.split(path)
        by_class[name.removesuffix(".java").encode(errors="replace")].append(path)
        by_folder[f"/{folder}"] = path
    files = {path: _as_utf8(tree.read(path)) for path in named}
    pending = list(files.values())
    for content in pending:
        needed = [path for word in set(_WORD.findall(content)) for path in by_class.get(word, ())]
        for package in _WHOLE_PACKAGE.findall(content):  # it must have a file, or it does not exist
            tail = "/" + package.decode().replace(".", "/")
            needed += (path for folder, path in by_folder.items() if folder.endswith(tail))
        for path in needed:
            if path not in files:
                files[path] = outline(_as_utf8(tree.read(path)))
                pending.append(files[path])
    return files


@lru_cache(maxsize=1024)
def outline(source: bytes) -> bytes:
    """With empty bodies, and with no comment or unused import. Each line keeps its number."""
    kept, head, at, depth = [], b"", 0, 0
    for found in _COMMENT_LITERAL_OR_BRACE.finditer(source):
        if depth:
            depth += (found[0] == b"{") - (found[0] == b"}")
            if not depth:
                kept.append(b"\n" * source.count(b"\n", at, found.start()) + b"}")
                head, at = b"", found.end()
            continue
        before, at = source[at : found.start()], found.end()
        kept += [before, b" " + b"\n" * found[0].count(b"\n") if found[1] else found[0]]
        head = (head + before).rpartition(b";")[2]
        if found[0] in (b"{", b"}"):
            depth = int(found[0] == b"{" and bool(_ENDS_IN_PARAMETERS.search(head)) and not _RECORD.search(head))
            head = b""
    text = b"".join([*kept, source[at:]])
    used = set(_WORD.findall(_IMPORT.sub(b"", text)))
    return _IMPORT.sub(lambda line: line[0] if line[1] in used else b"\n" * line[0].count(b"\n"), text)


def _as_utf8(content: bytes) -> bytes:
    """javac takes one encoding for all files, and rejects a byte that is not of it, even in a comment."""
    return content if content.isascii() else content.decode("utf-8-sig", "replace").replace("\ufffd", "_").encode()
