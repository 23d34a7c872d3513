"""The oldest version of its language that a package says it supports. Manifests are read as text, never run."""

import json
import posixpath
import re
from collections.abc import Iterator

from upfix.checks.change import Snapshot, folders_above
from upfix.checks.interface import Version, version_in
from upfix.code.languages import language_of

_PYTHON = (
    r"""(?m)(?:python_requires|requires-python|^Requires-Python|^python)["']?\s*[=:]\s*["'(\s]*([<>=~^!]*\s*\d[^"'\n]*)""",
    r"Programming Language :: Python :: (\d\.\d+)",
)
_MANIFESTS = {
    "Python": (r"pyproject\.toml|setup\.(cfg|py)|PKG-INFO", _PYTHON),
    "JavaScript": (r"package\.json", (r'"engines"\s*:\s*\{[^}]*"node"\s*:\s*"([^"]*)',)),
    "PHP": (r"composer\.json", (r'"require"\s*:\s*\{[^}]*"php"\s*:\s*"([^"]*)',)),
    "Ruby": (r".*\.gemspec", (r"required_ruby_version\s*=(.*)",)),
}
"""Their names, and patterns for the version's constraint, the most binding first."""
_JAVA_MANIFESTS = ("pom.xml", "build.gradle", "build.gradle.kts", "build.xml")
_JAVA = re.compile(
    r"""(?: <(?:maven\.compiler\.(?:source|release)|source|release|java\.version)>
          | sourceCompatibility\s*=?\s*(?:JavaVersion\.VERSION_|["'])? | JavaLanguageVersion\.of\(
          | name="compile\.(?:source|release)"\s+value=" ) (?:1[._])?(\d{1,2})\b""",
    re.VERBOSE,
)
_TRANSPILER = re.compile(r"babel[/-](cli|core|preset)|esbuild|swc|buble|flow-bin|'vite'|react-scripts")


def declared_level(tree: Snapshot, path: str) -> tuple[Version, str]:
    """The version and the manifest that gives it, for the nearest package around a file. Empty where it gives none."""
    names, patterns = _MANIFESTS[language_of(path).name]
    for folder in folders_above(path):
        if manifests := [file for file in tree.in_folder(folder) if re.fullmatch(names, posixpath.basename(file))]:
            for pattern in patterns:
                for manifest in manifests:
                    if versions := list(_lower_bounds(re.findall(pattern, tree.text(manifest)))):
                        return min(versions), manifest
            break
    return (), ""


def _lower_bounds(constraints: list[str]) -> Iterator[Version]:
    for operator, number in re.findall(r"([<>=!~^]*)\s*v?(\d[\d.]*)", " ".join(constraints)):
        if not operator.startswith(("<", "!")):
            yield version_in(number)


def java_level(tree: Snapshot, path: str) -> int:
    """0 where none is declared. A manifest may name a later one for its tests, and an earlier for one module."""
    levels = (_JAVA.findall(tree.text(manifest)) for manifest in tree.above(path, *_JAVA_MANIFESTS))
    return max(map(int, next(filter(None, levels), [])), default=0)


def package_json(tree: Snapshot, path: str) -> dict[str, object]:
    try:
        manifest = json.loads(tree.text(next(tree.above(path, "package.json"), "")))
    except (ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def is_transpiled(tree: Snapshot, path: str) -> bool:
    """Does a build turn this JavaScript into other JavaScript? Then node never reads it."""
    return path.endswith(".jsx") or bool(_TRANSPILER.search(str(package_json(tree, path).get("devDependencies"))))
