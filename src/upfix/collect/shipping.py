"""Which files are shipped code, although their paths are like those of tests or examples.

Such a file ships if upstream's shipped code imports it, or a build file puts it into the product. Where its path is
ambiguous, as `test_pattern.c` beside the sources is, it also ships unless something shows that it is a test.
Only the files around it are asked, so that a clone without blobs has few to fetch.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

import pygit2

from upfix.code.fingerprint import without_comments
from upfix.code.languages import language_of
from upfix.code.paths import in_ancillary_folder, is_ambiguous, is_ancillary, is_build_file, is_program_text
from upfix.git.repository import Repository
from upfix.model import FileChange

_MOST_NEIGHBOURS = 60
"""The source files of one folder that are searched for imports."""
_NAMES_NO_SOURCES = re.compile(r"(^|/)(configure|[^/]*lock[^/]*|go\.sum|[^/]*\.m4)$")
"""Build files that are long, and list no targets."""
_PACKAGE_FILES = ("__init__", "index")

_TEST_CODE = re.compile(rb"""\bmain\s*\(|(?<![a-z])test|Test|TEST|unittest|pytest|\b(describe|it)\s*[("']""")
_IMPORT = re.compile(
    rb'^(?:\#\s*include|import|from|use|using|export|\t(?:\w+ )?"|\S.*\brequire|require'
    rb"|(?<!\]\n)(?:pub\S* )?mod ).*",  # not under an attribute, such as Rust's #[cfg(test)]
    re.MULTILINE,
)
_IF_TESTING = re.compile(rb"\n#\s*if(?!ndef)[^\n!]*(?:TEST|FUZZ)")
_PATH = re.compile(r"[\w./*+-]+\.\w+")
_OBJECT_SUFFIXES = (".o", ".lo", ".obj")
_NOT_PRODUCT = re.compile(
    r"(?<!la|at)test|check(?!su)|spec\b|bench|fuzz|example|sample|demo|dist\b|clean|lint|exclude", re.IGNORECASE
)
_LIBRARY = re.compile(r"(?<![a-z])lib|\.(a|so|la|dll)\b|\bExtension\b|\bobj-|target_sources", re.IGNORECASE)
_SOURCES = re.compile(r"src|source|obj|files|executable", re.IGNORECASE)


class _Rule(NamedTuple):
    """A statement of a build file that lists source files."""

    sources: tuple[str, ...]
    """From the top of the repository. They may hold wildcards, and an object file stands for its source."""
    is_for_tests: bool
    makes_library: bool
    lists_sources: bool

    def names(self, path: str) -> bool:
        file = PurePosixPath("/", path)
        forms = (file, *map(file.with_suffix, _OBJECT_SUFFIXES))
        return any(form.match(f"/{source}") for source in self.sources for form in forms)


class Shipping:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._rules = lru_cache(maxsize=256)(lambda path, blob: list(_rules(path, self._content(blob))))
        self._imports = lru_cache(maxsize=4096)(lambda blob: _imports(self._content(blob)))

    def witnesses(self, commit: pygit2.Commit, files: Sequence[FileChange]) -> dict[str, str]:
        """The blobs, by path, that `decide` reads: build files above the commit's files, and code beside them."""
        if not (in_question := [file.path for file in files if may_ship(file)]):
            return {}
        shipped = {file.path: file.new_blob for file in files if file.new_blob and not file.ancillary}
        homes = set(map(_home, in_question))
        found = dict(shipped)
        for folder in {str(parent) for path in (*in_question, *shipped) for parent in PurePosixPath(path).parents}:
            listed = _files_in(commit, folder)
            made = {path.removesuffix(".am") + ".in" for path in listed if path.endswith(".am")}  # by automake
            found |= {path: listed[path] for path in listed if is_build_file(path) and path not in made}
            if folder in homes:
                code = [path for path in listed if is_program_text(path) and not is_ancillary(path)]
                found |= {path: listed[path] for path in code[:_MOST_NEIGHBOURS]}
        return {path: blob for path, blob in found.items() if _is_witness(path)}

    def decide(self, commit: pygit2.Commit, files: Sequence[FileChange]) -> tuple[FileChange, ...]:
        """The files of a commit, with `ancillary` cleared for those that ship."""
        witnesses = self.witnesses(commit, files)
        return tuple(
            replace(file, ancillary=False) if may_ship(file) and self._ships(commit, file, witnesses) else file
            for file in files
        )

    def _ships(self, commit: pygit2.Commit, file: FileChange, witnesses: dict[str, str]) -> bool:
        # Frameworks load a Python package by its name, so one such as `news` or `docs` may have no import.
        if not _NOT_PRODUCT.search(file.path) and _is_in_python_package(commit, file.path):
            return True
        if _is_public_test_package(commit, file.path):
            return True
        language, reference = language_of(file.path), _reference_to(file.path)
        importers = (
            path for path in witnesses if language_of(path).comments == language.comments and is_program_text(path)
        )
        if any(reference.search(self._imports(witnesses[path])) for path in importers if not is_build_file(path)):
            return True
        content = self._content(file.new_blob or file.old_blob or "")
        reads_as_test = _TEST_CODE.search(without_comments(content, language)) is not None
        build_rules = (rule for path in filter(is_build_file, witnesses) for rule in self._rules(path, witnesses[path]))
        rules = [rule for rule in build_rules if rule.names(file.path)]
        for rule in rules:
            # A test program may link the product's sources, and a test's helper may be a library: one sign is too few.
            is_among_shipped = 2 * sum(map(is_ancillary, rule.sources)) <= len(rule.sources)
            signs = rule.makes_library + is_among_shipped + (not reads_as_test)
            if not rule.is_for_tests and (rule.makes_library or rule.lists_sources) and signs > 1:
                return True
        in_doubt = is_ambiguous(file.path) or not all(map(self._repository.has_blob, witnesses.values()))
        return in_doubt and not reads_as_test and not any(rule.is_for_tests for rule in rules)

    def _content(self, blob: str) -> bytes:
        return self._repository.blob(blob) or b""


def may_ship(file: FileChange) -> bool:
    """Is this code that only its path makes ancillary? Go's own tools never ship a `_test.go`."""
    return file.ancillary and is_program_text(file.path) and not file.path.endswith("_test.go")


def _is_in_python_package(commit: pygit2.Commit, path: str) -> bool:
    init = PurePosixPath(path).with_name("__init__.py")
    return path.endswith(".py") and str(init) in _files_in(commit, str(init.parent))


def _is_public_test_package(commit: pygit2.Commit, path: str) -> bool:
    """As `django.test` is: a project that keeps its own tests in `tests/` offers this package to its users."""
    file = PurePosixPath(path)
    is_module = file.parent.name == "test" and not is_ancillary(file.name) and "tests" in commit.tree
    return is_module and _is_in_python_package(commit, path) and _is_in_python_package(commit, f"{file.parent}.py")


def _is_witness(path: str) -> bool:
    """What tests build or import does not ship for that."""
    if in_ancillary_folder(path) and not is_ambiguous(path):
        return False
    if is_build_file(path):
        return not _NAMES_NO_SOURCES.search(path)
    return is_program_text(path) and not _NOT_PRODUCT.search(posixpath.basename(path))


def _home(path: str) -> str:
    """The nearest folder above a file that is not for tests or examples."""
    return next(str(folder) for folder in PurePosixPath(path).parents if not in_ancillary_folder(f"{folder}/"))


def _files_in(commit: pygit2.Commit, folder: str) -> dict[str, str]:
    try:
        tree = commit.tree if folder == "." else commit.tree[folder]
    except KeyError:  # the commit removes the folder
        return {}
    entries = (entry for entry in tree if entry.type_str == "blob") if isinstance(tree, pygit2.Tree) else ()
    return {str(PurePosixPath(folder, os.fsdecode(entry.raw_name or b""))): str(entry.id) for entry in entries}


def _imports(content: bytes) -> bytes:
    """The lines that import something, but for those in a function, or from an `#ifdef` for tests on."""
    return b"\n".join(_IMPORT.findall(_IF_TESTING.split(content, maxsplit=1)[0]))


def _reference_to(path: str) -> re.Pattern[bytes]:
    """How an import names a file, from the part of its path that is like a test's."""
    *folders, stem = PurePosixPath(path).relative_to(_home(path)).with_suffix("").parts
    if path.endswith(".rs"):
        return re.compile(rb"\bmod %b;" % re.escape(os.fsencode([*folders, stem][0])))
    is_package = bool(folders) and (stem in _PACKAGE_FILES or path.endswith(".go"))
    parts = (re.escape(os.fsencode(part)) for part in (folders if is_package else [*folders, stem]))
    # Go's `testing` and Node's `node:test` are not the project's own.
    start = rb"(?<=[./])" if is_package else rb"(?<![\w:-])"
    return re.compile(start + rb"(?:[./\\]|\s+import\b.*\b)".join(parts) + rb"(?![\w/-])")


def _rules(path: str, content: bytes) -> Iterator[_Rule]:
    for statement in _statements(os.fsdecode(content)):
        words = [word for word in _PATH.findall(statement) if is_program_text(word) or word.endswith(_OBJECT_SUFFIXES)]
        if words:
            head = statement.partition(words[0])[0].partition(":")[0]
            # A path that starts with a slash follows a variable, which mostly stands for this folder.
            sources = (posixpath.normpath(posixpath.join(posixpath.dirname(path), word.lstrip("/"))) for word in words)
            is_for_tests = _NOT_PRODUCT.search(f"{head} {_PATH.sub('', statement)}") is not None
            yield _Rule(tuple(sources), is_for_tests, bool(_LIBRARY.search(head)), bool(_SOURCES.search(head)))


def _statements(text: str) -> Iterator[str]:
    """In make, CMake, Meson and their like, a statement ends with a line that leaves no bracket open."""
    lines: list[str] = []
    depth = 0
    for line in re.sub(r"#.*|\\\r?\n", " ", text).splitlines():
        if lines or not line.startswith("\t"):  # a recipe's commands say how, not what
            lines.append(line)
            depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
            if depth <= 0:
                yield " ".join(lines)
                lines, depth = [], 0
