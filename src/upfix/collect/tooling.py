"""Files that build, test and publish a project, and are no part of what it ships."""

import re
from collections.abc import Sequence

from upfix.code.languages import language_of
from upfix.code.paths import is_build_file
from upfix.model import FileChange, Patch

_INFRASTRUCTURE = re.compile(
    r"^([._]\w[\w.-]*|ci|hack|dev-?tools)/.*\.(sh|bash|bat|ps1|ya?ml|toml|cfg|ini)$"
    r"|(^|/)(Jenkinsfile|Vagrantfile|tox\.ini|\.?(appveyor|codecov|cirrus|gitlab-ci|azure-pipelines)[\w-]*\.ya?ml)$"
)
_CONTAINER = re.compile(r"(^|/)(Docker|Container)file[^/]*$")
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
