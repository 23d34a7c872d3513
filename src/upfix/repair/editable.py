"""Which files a repair may edit: source code, but neither tests nor what builds them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from upfix.code.languages import CPP, PYTHON, C, language_of
from upfix.code.paths import is_ancillary

_LARGEST_SOURCE_BYTES = 2 << 20
_FOREIGN_FOLDERS = frozenset(("node_modules", "site-packages", "__pycache__", "CMakeFiles"))
_JUDGES = re.compile(rb'\b(?i:assert|check|expect)\w*\s*\(|"[^"\n]*\b(FAIL|PASS)(ED)?\b')
_TEST_OR_BUILD = re.compile(
    r"(^|/)(setup|noxfile|build|configure|fabfile|dodo|conanfile|\w*_build)\.py$"
    r"|(^|/)((run|unit|self|smoke)[-_]?tests?|check|poc|repro|harness|fuzz\w*|test-[^/]*|[^/]*[-_](tests?|fuzzer))\.\w+$"
    r"|(^|/)\w*test_?cases/|\.pyi$",
    re.IGNORECASE,
)


def source_files(tree: Path) -> Iterator[str]:
    """The C, C++ and Python files of a tree, tests included. Links and hidden folders are left out."""
    for folder, folders, names in os.walk(tree):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _FOREIGN_FOLDERS)
        for name in sorted(names):
            file = Path(folder, name)
            if language_of(name) in (C, CPP, PYTHON) and file.is_file() and not file.is_symlink():
                yield file.relative_to(tree).as_posix()


def read_sources(tree: Path) -> dict[str, bytes]:
    small = (path for path in source_files(tree) if (tree / path).stat().st_size <= _LARGEST_SOURCE_BYTES)
    return {path: (tree / path).read_bytes() for path in small if not path.endswith(".in")}


def is_test_or_build(path: str) -> bool:
    return is_ancillary(path) or _TEST_OR_BUILD.search(path) is not None


def editable(sources: dict[str, bytes], commands: Iterable[str]) -> dict[str, bytes]:
    """`commands` build and test. A script that they name, or their program that passes or fails, is a test too."""
    code = {path: source for path, source in sources.items() if not is_test_or_build(path)}
    words = {Path(word).name for command in commands for word in re.findall(r"[\w./+-]+", command)}

    def drives_tests(path: str) -> bool:
        if language_of(path) is PYTHON:
            return Path(path).name in words
        stem, has_main = Path(path).stem, re.search(rb"\bmain\s*\(", code[path])
        # A name such as `latest` ends like that of a test, so there it must also speak of failing.
        is_named_test = stem.lower().endswith(("test", "tests")) and b"fail" in code[path].lower()
        judges = stem.lower().startswith("test") or is_named_test or _JUDGES.search(code[path])
        return bool(has_main and judges and stem in words and len(code) > 1)

    return {path: source for path, source in code.items() if not drives_tests(path)} or code
