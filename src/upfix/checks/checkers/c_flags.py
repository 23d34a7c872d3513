"""The flags that a C or C++ file is built with, as far as they only say how to read it."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from upfix.checks.change import Snapshot, folders_above, nearest_first

_DATABASE = "compile_commands.json"
_BUILD_FILES = ("CMakeLists.txt", "meson.build", "Makefile.am", "Makefile", "configure.ac")
_KEPT = re.compile(r"-[DU][A-Za-z_]\w*(\([\w, .]*\))?(=.*)?|-f(no-)?((un)?signed-char|exceptions|rtti|ms-extensions)")
"""All else is dropped: flags can load plugins, run programs, write files and read further flags."""
_WITH_VALUE = re.compile(r"(-D|-U|-I|-isystem|-iquote|-idirafter|-include)(.*)")
_C_LEVEL = re.compile(r"(?:-std=|c_std=)(?:c|gnu)(89|90|99|11|17)\b|\bCMAKE_C_STANDARD\s+(90|99|11|17)\b")
_CPP_LEVEL = re.compile(
    r"(?:-std=|cpp_std=)(?:c|gnu)\+\+(\d\w)\b|(?:\bCMAKE_CXX_STANDARD\s+|\bAX_CXX_COMPILE_STDCXX[(\[_]+)(\d\d)\b"
)


@dataclass
class Flags:
    options: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """Of headers: relative in the tree, and absolute outside it."""
    forced: list[str] = field(default_factory=list)
    """The tree's headers that are included before the file."""
    is_known: bool = False
    """They come from a compilation database."""


def flags_of(tree: Snapshot, path: str, *, is_cpp: bool) -> Flags:
    for database in nearest_first(tree.ending_in(_DATABASE), path):
        if found := _command_of(tree.read(database), path):
            top, folder, words = found
            return _from_command(top, folder, words, is_cpp=is_cpp)
    levels = (_level(tree.text(file), is_cpp=is_cpp) for file in tree.above(path, *_BUILD_FILES))
    return Flags(next(filter(None, levels), []))


def _level(text: str, *, is_cpp: bool) -> list[str]:
    """A build file that names several levels chooses among them as it runs."""
    found = {"".join(groups) for groups in (_CPP_LEVEL if is_cpp else _C_LEVEL).findall(re.sub("#.*", "", text))}
    return [f"-std=gnu{'++' if is_cpp else ''}{found.pop()}"] if len(found) == 1 else []


def _command_of(database: bytes, path: str) -> tuple[str, str, list[str]] | None:
    """Where the tree was when the database was written, the command's folder, and its words."""
    for file, folder, command in _entries(database):
        if file.endswith(f"/{path}"):
            try:
                words = shlex.split(command) if isinstance(command, str) else command
            except ValueError:
                return None
            return file.removesuffix(path), folder, words
    return None


@lru_cache(maxsize=2)
def _entries(database: bytes) -> list[tuple[str, str, str | list[str]]]:
    """The shortest paths first. None of a damaged database."""
    entries: list[tuple[str, str, str | list[str]]] = []
    try:
        for entry in json.loads(database):
            folder = posixpath.join("/", entry["directory"])
            command = list(map(str, entry["arguments"])) if "arguments" in entry else str(entry["command"])
            entries.append((posixpath.normpath(posixpath.join(folder, entry["file"])), folder, command))
    except (ValueError, TypeError, KeyError, RecursionError):
        return []
    return sorted(entries, key=lambda entry: len(entry[0]))


def _from_command(top: str, folder: str, words: Sequence[str], *, is_cpp: bool) -> Flags:
    flags = Flags(_level(" ".join(word for word in words if word.startswith("-std=")), is_cpp=is_cpp), is_known=True)
    for option, value in _options(words):
        place = posixpath.normpath(posixpath.join(folder, value))
        place = f"{place}/".removeprefix(top).rstrip("/")
        if _KEPT.fullmatch(option + value):
            flags.options.append(option + value)
        elif option == "-include":
            flags.forced.append(place)
        elif value and option not in ("-D", "-U"):
            flags.folders.append(place)
    return flags


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    rest = (word for word in words[1:] if word.isprintable())
    for word in rest:
        found = _WITH_VALUE.fullmatch(word)
        yield (found[1], found[2] or next(rest, "")) if found else (word, "")


def usual_folders(path: str) -> list[str]:
    """Where a project keeps the headers that a file includes in angle brackets."""
    return [posixpath.join(folder, name).rstrip("/") for folder in folders_above(path) for name in ("", "include")]
