"""The changes to build files that ported code depends on: a macro that turns it on, a library, a new source file.

Others are left out where they do not fit. These are part of the fix, so without them it is refused.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator

from upfix.code.imports import imports_of
from upfix.code.layout import line_end_of
from upfix.code.merge import merge_lines
from upfix.code.paths import is_build_file, is_program_text
from upfix.model import FileChange
from upfix.port.draft import Draft, RefusedError, shown

_WORD = re.compile(rb"(?:(?<![\w./-])[-/][Dl])?(\w{3,})")
_MACRO = re.compile(rb"\b[A-Z][A-Z0-9_]{2,}\b")
_OPTIONAL = b"HAVE_"
"""Code tests such a macro to use what the system offers, and works without it."""


def needs_of(draft: Draft, change: FileChange, own: bytes) -> list[bytes]:
    """The macros and libraries that a change to a build file brings, the ported code uses, and `own` lacks."""
    if change.ancillary:
        return []
    before, after = (side.source for side in draft.sides(change))
    brought = _names(after) - _names(before) - _names(own)
    macros, libraries = _newly_used(draft)
    return sorted((brought & libraries) | {name for name in brought & macros if not _is_defined(draft, name)})


def merge_words(before: bytes, after: bytes, own: bytes) -> bytes | None:
    """Lists of flags and files change on both sides, and yet at different words of one line."""
    before, after = (side.replace(b"\r\n", b"\n").replace(b"\n", line_end_of(own)) for side in (before, after))
    sides = ([word.hex().encode() + b"\n" for word in re.findall(rb"\S+|\s+", side)] for side in (before, after, own))
    merged = merge_lines(*map(b"".join, sides))
    return None if merged is None else bytes.fromhex(merged.decode())


def require_in_own_build(draft: Draft, change: FileChange, new_file: str) -> None:
    """For a change to a build file that the copy does not have, as it is built in its own way."""
    for name in needs_of(draft, change, b"".join(draft.read(path) or b"" for path in _build_files(draft))):
        advice = f"upstream's {change.path} now sets up {shown(name)}, which the new code uses"
        if _MACRO.fullmatch(name) and not name.startswith(_OPTIONAL):
            raise RefusedError(f"{_place_of(draft, name)}: {advice}: define it in this tree's build first")
        draft.notes.append(f"{advice}: do the same in this tree's build")
    if new_file.endswith((".c", ".cc", ".cpp", ".cxx")):
        builds = {path: draft.read(path) or b"" for path in _build_files(draft)}
        if not any(_listing([new_file], builds)) and (place := next(_listing(draft.contents, builds), "")):
            raise RefusedError(f"{place}: add the patch's new file {posixpath.basename(new_file)} to this build first")


def _names(build_file: bytes) -> set[bytes]:
    """With the macros that a configure script would make of them."""
    text = re.sub(rb"(?m)^\s*(#(?!\s*(cmakedefine|undef|define))|dnl\b).*", b"", build_file)
    probed = (_OPTIONAL + re.sub(rb"\W", b"_", word).upper() for word in re.findall(rb"[\w./]+", text))
    return {*_WORD.findall(text), *probed}


def _newly_used(draft: Draft) -> tuple[set[bytes], set[bytes]]:
    """The macros, and the words of imports, that the ported files gain."""
    macros, libraries = set(), set()
    for path in (path for path, content in draft.contents.items() if content and is_program_text(path)):
        old, new = draft.original(path), draft.unit(path)
        if new.language.preprocessed:
            macros |= set(filter(new.has, set(_MACRO.findall(new.source)) - set(_MACRO.findall(old.source))))
        old_words, new_words = ({w for item in imports_of(u) for w in _WORD.findall(item.module)} for u in (old, new))
        libraries |= new_words - old_words
    own_names = {os.fsencode(part.partition(".")[0]) for path in draft.judge.files for part in path.split("/")}
    return macros, libraries - own_names


def _all_files(draft: Draft) -> list[str]:
    return [path for paths in draft.judge.index.by_name.values() for path in paths]


def _build_files(draft: Draft) -> list[str]:
    return [path for path in _all_files(draft) if is_build_file(path)]


def _is_defined(draft: Draft, name: bytes) -> bool:
    definition = re.compile(rb"#\s*define\s+%b\b" % name)
    holders = draft.judge.tree.after(draft.edits).holding(name, filter(is_program_text, _all_files(draft)))
    return any(definition.search(content) for _, content in holders)


def _place_of(draft: Draft, name: bytes) -> str:
    return next(path for path, content in draft.contents.items() if name in (content or b""))


def _listing(sources: Iterable[str], builds: dict[str, bytes]) -> Iterator[str]:
    """The places at which build files name one of these, or its object file."""
    for source in sources:
        stem = re.escape(os.fsencode(posixpath.basename(source).partition(".")[0]))
        for path, content in builds.items():
            if found := re.search(rb"(?<![\w-])%b\.(c|cc|cpp|cxx|l?o|obj)\b" % stem, content):
                line = content.count(b"\n", 0, found.start()) + 1
                yield f"{path}:{line}"
