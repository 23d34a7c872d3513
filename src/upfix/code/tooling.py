"""Files that build, test and publish a project, and are no part of what it ships."""

import re

from upfix.code.languages import language_of
from upfix.code.paths import is_build_file
from upfix.model import Patch

_INFRASTRUCTURE = re.compile(
    r"^([._]\w[\w.-]*|ci|hack|dev-?tools)/.*\.(sh|bash|bat|ps1|ya?ml|toml|cfg|ini)$"
    r"|(^|/)(Jenkinsfile|Vagrantfile|tox\.ini|\.?(appveyor|codecov|cirrus|gitlab-ci|azure-pipelines)[\w-]*\.ya?ml)$"
)
_CONTAINER = re.compile(r"(^|/)(Docker|Container)file[^/]*$")


def is_infrastructure(path: str) -> bool:
    """Is this a script or a setting of CI or of the developers' own machines?"""
    return _INFRASTRUCTURE.search(path) is not None


def is_tooling(path: str) -> bool:
    """Is this infrastructure, a build file or a shell script? The last two may be a project's product, too."""
    is_script = language_of(path).name == "Shell" or _CONTAINER.search(path) is not None
    return is_script or is_build_file(path) or is_infrastructure(path)


def changes_only_tooling(patch: Patch) -> bool:
    return all(file.ancillary or is_tooling(file.path) for file in patch.files)
