"""Finds the headers of a C or C++ file without its build, and makes stand-ins for those that are missing."""

import os
import posixpath
import re
from collections.abc import Sequence

from upfix.checks.change import Snapshot, nearest_first
from upfix.checks.checkers.c_flags import Flags, usual_folders

STAND_INS = ".upfix-headers"
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*([<"])([^>"\n\0]+)[>"]')
_TEMPLATE_SUFFIXES = (".in", ".cmake", ".cmake.in", ".cmakein", ".generic", ".prebuilt")
_CONFIGURATION = re.compile(r"(conf(ig)?|version)\.h\w*$", re.IGNORECASE)
_STANDARD = re.compile(
    r"(std\w+|assert|ctype|errno|fcntl|float|inttypes|limits|locale|math|signal|strings?|time|unistd|wchar|sys/\w+)\.h"
)
"""A tree's own file of such a name is for systems that lack it."""


def includes(content: bytes) -> list[tuple[bool, str]]:
    """Each included name, and whether it is in quotes."""
    return [(mark == b'"', os.fsdecode(name)) for mark, name in _INCLUDE.findall(content)]


class Headers:
    """All that a file may include, under any configuration."""

    def __init__(self, tree: Snapshot, path: str, flags: Flags, system: Sequence[str]) -> None:
        self._tree, self.flags = tree, flags
        self._system = [*(folder for folder in flags.folders if folder.startswith("/")), *system]
        self.files: dict[str, bytes] = {}
        """The tree's, and the stand-ins."""
        self.options: dict[str, None] = {}
        """Those that make the compiler find them, in order."""
        self.missing: dict[str, str] = {}
        """The name that each empty stand-in is included by, unless it is a header that the build configures."""
        self.available: set[str] = set()
        """The names of the system's headers."""
        pending = [path, *(forced for forced in flags.forced if forced in tree)]
        self.files |= tree.contents(pending)
        for current in pending:
            for is_quoted, name in includes(self.files[current]):
                if (found := self._find(name, current, path, is_quoted=is_quoted)) and found not in self.files:
                    self.files[found] = tree.read(found) if found in tree else self._stand_in(found, name, current)
                    pending.append(found)

    def _find(self, name: str, includer: str, source: str, *, is_quoted: bool) -> str:
        """Empty for a header of the system."""
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
        if is_quoted and beside in self._tree:
            return beside
        is_installed = any(os.path.isfile(f"{folder}/{name}") for folder in self._system)  # noqa: PTH113
        folders = [folder for folder in self.flags.folders if not folder.startswith("/")]
        if not (is_installed and _STANDARD.fullmatch(name)):
            folders += usual_folders(source)
            if is_quoted or not is_installed:
                anywhere = nearest_first(self._tree.ending_in(name), source)
                is_configured = _CONFIGURATION.search(name) and "/" not in name  # others' are for other systems
                folders += [] if is_configured else [found.removesuffix(name) for found in anywhere]
        for folder in folders:
            if (found := posixpath.normpath(posixpath.join(folder, name))) in self._tree:
                self.options[f"{'-iquote' if is_quoted else '-I'}./{folder}"] = None
                return found
        if is_installed and not self.template(name, source):
            self.available.add(name)
            return ""
        if not (stand_in := posixpath.normpath(posixpath.join(STAND_INS, name))).startswith(f"{STAND_INS}/"):
            stand_in = beside  # the name climbs out of its folder
        return "" if stand_in.startswith(("/", "..")) else stand_in

    def template(self, name: str, includer: str) -> str:
        templates = (found for suffix in _TEMPLATE_SUFFIXES for found in self._tree.ending_in(name + suffix))
        return "" if _STANDARD.fullmatch(name) else next(iter(nearest_first(templates, includer)), "")

    def _stand_in(self, path: str, name: str, includer: str) -> bytes:
        if template := self.template(name, includer):
            return _filled(self._tree.read(template))
        if not _CONFIGURATION.search(name):
            self.missing[path] = name
        return b""


def _filled(template: bytes) -> bytes:
    """With its choices left open, and 1 for each value."""
    template = re.sub(rb"(?m)^[ \t]*#\s*(undef|cmakedefine(01)?|mesondefine)\b.*", b"", template)
    return re.sub(rb"@\w+@|\$\{\w+\}", b"1", re.sub(rb"(?m)^@\w+@\s*?$", b"", template))
