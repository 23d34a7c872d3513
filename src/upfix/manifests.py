"""What package manifests and `.gitmodules` say, from their text."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree import ElementTree

_JSON_NAME = r'(?m)(?:\A[^\w{]*+\{\s*+|^(?:\t| {2}| {4}))"name"\s*:\s*"([^"]+)"'
_SECTION_NAME = (
    r"""(?ms)^\[(?:project|tool\.poetry|metadata|package)\][^\S\n]*+$(?:(?!^\[).)*?^name\s*=\s*["']?([\w.-]+)"""
)
_MANIFESTS = {
    "package.json": ("npm", _JSON_NAME),
    "composer.json": ("Packagist", _JSON_NAME),
    "pyproject.toml": ("PyPI", _SECTION_NAME),
    "setup.cfg": ("PyPI", _SECTION_NAME),
    "setup.py": ("PyPI", r"""(?i)\bname\s*=\s*["']([\w.-]+)["']"""),
    "Cargo.toml": ("crates.io", _SECTION_NAME),
    "go.mod": ("Go", r'(?m)^module\s+"?([^\s"]+)'),
    ".gemspec": ("RubyGems", r"""\.name\s*=\s*["']([\w.-]+)"""),
    ".nuspec": ("NuGet", r"<id>([\w.-]+)</id>"),
    "pom.xml": ("Maven", ""),
}
"""By a file's name or suffix: its ecosystem, and a pattern for where it gives the package's name."""
_SUBMODULE_SETTING = re.compile(r"^[ \t]*+(path|url)[ \t]*+=(.*)", re.MULTILINE)


def ecosystem_of(path: str) -> str:
    """In OSV's spelling. It is empty for a file that is no package manifest."""
    return _MANIFESTS.get(_kind(path), ("", ""))[0]


def package_name(path: str, text: str) -> str:
    """Empty where the manifest computes it, or cannot be read."""
    ecosystem, pattern = _MANIFESTS[_kind(path)]
    if ecosystem != "Maven":
        return found[1] if (found := re.search(pattern, text)) else ""
    try:
        return maven_name(ElementTree.fromstring(text))
    except ElementTree.ParseError:
        return ""


def maven_name(pom: ElementTree.Element) -> str:
    group = pom.findtext("{*}groupId") or pom.findtext("{*}parent/{*}groupId") or ""
    return f"{group.strip()}:{pom.findtext('{*}artifactId', '').strip()}".strip(":")


def submodules(listing: str, text: str) -> Iterator[tuple[str, str]]:
    """The path and URL of each, given the path and text of a `.gitmodules`. A path may leave the tree."""
    for section in text.split("[submodule"):
        settings = {key: value.strip().strip('"') for key, value in _SUBMODULE_SETTING.findall(section)}
        if "path" in settings:
            path = posixpath.join(posixpath.dirname(listing), settings["path"])
            yield posixpath.normpath(path), settings.get("url", "")


def _kind(path: str) -> str:
    name = posixpath.basename(path)
    return name if name in _MANIFESTS else posixpath.splitext(name)[1]
