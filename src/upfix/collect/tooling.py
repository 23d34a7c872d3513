"""Files that build, test and publish a project, and are no part of what it ships."""

import posixpath
import re
from collections.abc import Callable, Sequence
from os import fsencode

from upfix.code.languages import language_of
from upfix.code.paths import is_build_file
from upfix.model import FileChange, Patch

_INFRASTRUCTURE = re.compile(
    r"^([._]\w[\w.-]*|ci|hack|dev-?tools)/.*\.(sh|bash|bat|ps1|ya?ml|toml|cfg|ini)$"
    r"|(^|/)(Jenkinsfile|Vagrantfile|tox\.ini|\.?(appveyor|codecov|cirrus|gitlab-ci|azure-pipelines)[\w-]*\.ya?ml)$"
)
_CONTAINER = re.compile(r"(^|/)(Docker|Container)file[^/]*$")
_ACTIVE_MARKUP = re.compile(
    rb"<(script|form|iframe|object|embed|template|[%?#@]|\w+[:-])|\{[{%#$]|[$#]\{|\[%|javascript:"
    rb"|\s(on\w+|target|http-equiv|(?!xml)\w+:\w+|(ng|v|data)-[\w-]+)=",
    re.IGNORECASE,
)
"""Scripts, forms and templates' syntax: where a page can have a flaw."""
_ABOUT_TESTS = re.compile(r"\b(tests?|testing|test[- ]?cases?|fuzzers?)\b", re.IGNORECASE)


def is_infrastructure(path: str) -> bool:
    """Is this a script or a setting of CI or of the developers' own machines?"""
    return _INFRASTRUCTURE.search(path) is not None


def is_tooling(path: str) -> bool:
    """Is this infrastructure, a build file or a shell script? The last two may be a project's product, too."""
    is_script = language_of(path).name == "Shell" or _CONTAINER.search(path) is not None
    return is_script or is_build_file(path) or is_infrastructure(path)


def changes_only_tooling(patch: Patch) -> bool:
    return all(file.ancillary or is_tooling(file.path) for file in patch.files)


def only_adds_tests(subject: str, files: Sequence[FileChange]) -> bool:
    """Does a commit say that it is about tests, and change nothing but those and the build files that list them?"""
    others = [file.path for file in files if not file.ancillary]
    return len(others) < len(files) and all(map(is_build_file, others)) and _ABOUT_TESTS.search(subject) is not None


def only_edits_pages(files: Sequence[FileChange], read: Callable[[str], bytes | None]) -> bool:
    """Does a commit change nothing but web pages of plain prose, and a site map that gains a new page's name?"""
    new_pages = [file.path for file in files if _is_page(file.path) and not file.old_blob]
    names = [fsencode(posixpath.basename(path)) for path in new_pages]

    def is_prose(file: FileChange) -> bool:
        if not _is_page(file.path) and not (names and file.path.endswith(".xml")):
            return False
        before, after = (read(blob) if blob else b"" for blob in (file.old_blob, file.new_blob))
        if before is None or after is None:
            return False
        if _is_page(file.path):
            return not _ACTIVE_MARKUP.search(before + after)
        changed = set(after.splitlines()) ^ set(before.splitlines())
        return all(any(name in line for name in names) for line in changed)

    return all(is_prose(file) for file in files if not file.ancillary)


def _is_page(path: str) -> bool:
    return path.lower().endswith((".html", ".htm"))
