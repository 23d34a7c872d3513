"""The files of the new release that a copy must take besides those that it chose."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice
from os import fsdecode, fsencode

from upfix.code.imports import imports_of
from upfix.code.lang.c import COMPILED_ALONE
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary, is_build_file, is_program_text
from upfix.code.resolve import Declaration, Declared, declarations
from upfix.code.unit import Unit
from upfix.upgrade.release import Release

_WORD = re.compile(rb"[A-Za-z_]\w*")
_PACKAGE_FILES = ("__init__", "index", "mod")
"""The stems of files that go by their folder's name."""


def needed_files(old: Release, new: Release, before: Mapping[str, bytes], after: Mapping[str, bytes]) -> dict[str, str]:
    """For each further file, the one that needs it.

    `after` has the kept files as upgraded, and `before` the same as they were, both by their names in the new release.
    """
    search = _Search(old, new, _Code(before))
    kept = dict(after)
    needed: dict[str, str] = {}
    while found := search.next_files(_Code(kept)):
        new.prefetch(found)
        kept |= {name: new.read(name) for name in found}
        needed |= found
    return needed


def in_whole_folders(old: Release, new: Release, kept: Collection[str]) -> dict[str, str]:
    """The new files in folders from which the copy left nothing out, each with a file of that folder."""
    members: dict[str, list[str]] = {}
    for name in old.files:
        for folder in _folders_of(name):
            members.setdefault(folder, []).append(name)
    # Version control's own settings are hardly ever copied, and one file is no sign of a choice.
    shown = {folder: [name for name in names if "/." not in f"/{name}"] for folder, names in members.items()}
    whole = {folder for folder, names in shown.items() if names[1:] and all(name in kept for name in names)}
    added = (name for name in sorted(new.files.keys() - old.files.keys()) if "/." not in f"/{name}")
    homes = {name: next(folder for folder in _folders_of(name) if folder in members) for name in added}
    return {name: shown[folder][0] for name, folder in homes.items() if folder in whole}


def new_dependencies(old: Release, new: Release, before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[str]:
    """The other packages that the copy starts to import, and that upstream's manifest starts to name."""
    changed = [name for name in after if before.get(name) != after[name] and not is_ancillary(name)]

    def imported(side: Mapping[str, bytes]) -> set[str]:
        units = _Code({name: side.get(name, b"") for name in changed}).units.values()
        return {module for unit in units if not unit.language.preprocessed for module in _modules(unit)}

    own = {part for name in new.files for part in _module_of(name).split("/")}
    modules = imported(after) - imported(before)
    packages = {start for module in modules for start in (module, *_folders_of(module))} - own - {""}
    old_text, new_text = (_manifests(release) if packages else b"" for release in (old, new))

    def is_named(package: str, text: bytes) -> bool:
        name = b"[-_./]".join(map(re.escape, re.split(rb"[-_./]", fsencode(package))))
        return re.search(rb"(?i)(?<![\w./-])%b(?![\w./-])" % name, text) is not None

    return sorted(package for package in packages if is_named(package, new_text) and not is_named(package, old_text))


def _manifests(release: Release) -> bytes:
    release.prefetch(names := [name for name in release.files if "/" not in name and is_build_file(name)])
    return b"\n".join(map(release.read, names))


class _Code:
    """Some files, by upstream's names."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self.contents = dict(contents)
        self.units = {name: Unit(text, language_of(name)) for name, text in contents.items() if is_program_text(name)}

    @cached_property
    def words(self) -> set[bytes]:
        return {word for unit in self.units.values() for word in _WORD.findall(unit.source)}

    def user_of(self, word: bytes) -> str | None:
        """A header declares what the copy may well have left out, so only its functions count."""
        for name, unit in self.units.items() if word in self.words else ():
            is_header = unit.language.preprocessed and not name.endswith(COMPILED_ALONE)
            if any(part.name or not is_header for part, _ in unit.occurrences(word)):
                return name
        return None

    def defines(self, word: bytes) -> bool:
        return any(any(_definitions(unit, word)) for unit in self.units.values() if word in unit.source)


class _Search:
    def __init__(self, old: Release, new: Release, before: _Code) -> None:
        self._old, self._new, self._before = old, new, before

    def next_files(self, code: _Code) -> dict[str, str]:
        others = sorted(self._new.files.keys() - code.contents.keys())
        folders = {posixpath.dirname(name) for name in code.units}
        near = [name for name in others if posixpath.dirname(name) in folders and not is_ancillary(name)]
        added = [name for name in others if name not in self._old.files and not is_ancillary(name)]
        return (
            dict(self._imported(code, others, folders))
            or dict(self._named(code, added, folders))
            or dict(self._defining(code, added))
            or dict(islice(self._defining(code, near), 1))  # it may be one of several for different systems
        )

    def _imported(self, code: _Code, others: list[str], folders: set[str]) -> Iterator[tuple[str, str]]:
        """What a file newly imports or includes. An old import of what the copy left out stays so."""
        for user, unit in code.units.items():
            was = self._before.units.get(user)
            if was and was.source == unit.source:
                continue
            for module in sorted(_modules(unit) - (_modules(was) if was else set())):
                is_header = unit.language.preprocessed
                if not any(_is_module(name, module, user, is_header) for name in code.contents):
                    found = [name for name in others if _is_module(name, module, user, is_header)]
                    within_reach = [name for name in found if _is_within_reach(name, module, user, folders)]
                    if within_reach:
                        folder = posixpath.dirname(max(within_reach, key=lambda name: _closeness(name, user)))
                        yield from ((name, user) for name in within_reach if posixpath.dirname(name) == folder)

    def _named(self, code: _Code, added: list[str], folders: set[str]) -> Iterator[tuple[str, str]]:
        """A new class or module beside code that names it, and a new file that a kept build file lists."""
        lists = {name: text for name, text in code.contents.items() if is_build_file(name)}
        for name in added:
            base, language = fsencode(posixpath.basename(name)), language_of(name)
            listed = re.compile(rb"(?<![\w.-])%b(?![\w.-])" % re.escape(base))
            for user, text in lists.items():
                is_below = posixpath.dirname(user) in _folders_of(name)
                if is_below and listed.search(text) and not listed.search(self._before.contents.get(user, b"")):
                    yield name, user
            module = _module_of(name)
            if is_program_text(name) and not language.preprocessed and posixpath.dirname(module) in folders:
                word = fsencode(posixpath.basename(module))
                if (user := code.user_of(word) or "") and not self._before.user_of(word):
                    yield name, user

    def _defining(self, code: _Code, candidates: list[str]) -> Iterator[tuple[str, str]]:
        """In C and Go, a file that defines what the kept ones use. Not what they did without before."""
        languages = {unit.language.name for unit in code.units.values()}
        linked = [name for name in candidates if _is_linked(name) and language_of(name).name in languages]
        self._new.prefetch(linked)
        for name in linked:
            unit = Unit(self._new.read(name), language_of(name))
            names = {part.bare_name for part in unit.parts[1:]}.union(unit.top.body.vocabulary)
            words = sorted(names & code.words) if "main" not in unit.by_name else []
            shared = (word for word in words if _is_shared(unit, word) and not code.defines(word))
            users = ((word, user) for word in shared if (user := code.user_of(word)))
            yield from islice(((name, user) for word, user in users if not self._did_without(word)), 1)

    def _did_without(self, word: bytes) -> bool:
        """Then the tree defines it elsewhere, or does not build the code that uses it."""
        return bool(self._before.user_of(word)) and not self._before.defines(word)


def _definitions(unit: Unit, word: bytes) -> Iterator[Declaration]:
    for item in declarations(unit, word):
        is_prototype = b"extern" in item.head or (item.kind is Declared.FUNCTION and item.function is None)
        if not is_prototype and item.kind not in (Declared.FIELD, Declared.IMPORT):
            yield item


def _is_shared(unit: Unit, word: bytes) -> bool:
    """Does a file define a name for other files to use?"""
    linked = Declared.FUNCTION, Declared.VARIABLE
    found = _definitions(unit, word)
    return any(not unit.language.preprocessed or (item.kind in linked and b"static" not in item.head) for item in found)


def _is_linked(name: str) -> bool:
    """Do other files use its names without importing it?"""
    return name.endswith((*COMPILED_ALONE, ".go"))


def _modules(unit: Unit) -> set[str]:
    """What a file imports, as paths. A name that is picked from a module may be a module too."""
    modules = set()
    for item in imports_of(unit):
        module = fsdecode(item.module).strip("\"'<>")
        if not unit.language.preprocessed and "/" not in module:
            module = re.sub(r"\.|::|\\", "/", module)
        module = "/".join(part for part in module.split("/") if part.strip("."))
        picked = fsdecode(item.item[0]).split()[0] if item.item and item.is_picked else ""
        modules |= {module, posixpath.join(module, picked).rstrip("/")}
    return modules - {""}


def _module_of(name: str) -> str:
    """The path by which other files import a file."""
    stem = posixpath.splitext(name)[0]
    return posixpath.dirname(name) if posixpath.basename(stem) in _PACKAGE_FILES or name.endswith(".go") else stem


def _is_module(name: str, module: str, user: str, is_header: bool) -> bool:
    if name == user or name.endswith("_test.go"):
        return False
    if f"/{name}".endswith(f"/{module}"):
        return True
    own = _module_of(name)
    is_like = not is_header and bool(own) and language_of(name).name == language_of(user).name
    return is_like and (f"/{own}".endswith(f"/{module}") or module.endswith(f"/{own}"))


def _is_within_reach(name: str, module: str, user: str, folders: set[str]) -> bool:
    """Far from the copy's own folders, a file that is named like a system's header or module is another thing."""
    if is_ancillary(name) and not is_ancillary(user):
        return False
    is_near = posixpath.dirname(_module_of(name)) in folders or posixpath.dirname(name) in folders
    return is_near or "/" in module or "include" in name.split("/")


def _closeness(name: str, other: str) -> int:
    return len(posixpath.commonpath([name, other]))


def _folders_of(name: str) -> list[str]:
    """The nearest first, and last the top, which is ""."""
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in reversed(range(len(parts)))]
