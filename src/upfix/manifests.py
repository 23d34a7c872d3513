"""What package manifests and `.gitmodules` say, from their text."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from xml.etree import ElementTree

_SUBMODULE_HEAD = re.compile(r"^[ \t]*+\[submodule\b.*?\]", re.MULTILINE | re.IGNORECASE)
_SUBMODULE_SETTING = re.compile(r'^[ \t]*+(path|url)[ \t]*+=((?:"[^"\n]*+"|[^"#;\n])*+)', re.MULTILINE | re.IGNORECASE)
"""As in any of git's settings files, a comment may follow, and quotes keep its marks."""


def ecosystem_of(path: str) -> str:
    """In OSV's spelling. It is empty for a file that is no package manifest."""
    return _MANIFESTS[kind][0] if (kind := _kind(path)) in _MANIFESTS else ""


def package_name(path: str, text: str) -> str:
    """Empty where the manifest computes it, or cannot be read."""
    try:
        name = _MANIFESTS[_kind(path)][1](text.removeprefix("\ufeff"))
    except (ValueError, AttributeError, RecursionError, ElementTree.ParseError):  # AttributeError: it is no table
        return ""
    return name.strip() if isinstance(name, str) and name.isprintable() else ""


def maven_name(pom: ElementTree.Element) -> str:
    """A group or artifact that is a variable is left out, or taken from the parent."""
    keys = ("{*}groupId", "{*}parent/{*}groupId", "{*}artifactId")
    group, inherited, artifact = ("" if "$" in (text := pom.findtext(key, "")) else text.strip() for key in keys)
    return f"{group or inherited}:{artifact}".lstrip(":") if artifact else ""


def submodules(listing: str, text: str) -> Iterator[tuple[str, str]]:
    """The path and URL of each, given the path and text of a `.gitmodules`. A path may leave the tree."""
    for section in _SUBMODULE_HEAD.split(text.removeprefix("\ufeff")):
        settings = {key.lower(): value.strip().replace('"', "") for key, value in _SUBMODULE_SETTING.findall(section)}
        if "path" in settings:
            path = posixpath.join(posixpath.dirname(listing), settings["path"])
            yield posixpath.normpath(path), settings.get("url", "")


def _kind(path: str) -> str:
    name = posixpath.basename(path)
    return name if name in _MANIFESTS else posixpath.splitext(name)[1]


def _json_name(text: str) -> object:
    return json.loads(text).get("name")


def _toml_name(text: str) -> object:
    tables = tomllib.loads(text)
    places = tables.get("package", {}), tables.get("project", {}), tables.get("tool", {}).get("poetry", {})
    return next(filter(None, (table.get("name") for table in places)), "")


def _literal(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


_MANIFESTS: dict[str, tuple[str, Callable[[str], object]]] = {
    "package.json": ("npm", _json_name),
    "composer.json": ("Packagist", _json_name),
    "pyproject.toml": ("PyPI", _toml_name),
    "setup.cfg": ("PyPI", partial(_literal, r"(?ms)^\[metadata\](?:(?!^\[).)*?^name[ \t]*+[=:][ \t]*+([\w.-]+)\s*?$")),
    "setup.py": ("PyPI", partial(_literal, r"""(?i)\bname\s*=\s*["']([\w.-]+)["']""")),
    "Cargo.toml": ("crates.io", _toml_name),
    "go.mod": ("Go", partial(_literal, r'(?m)^[ \t]*+module[\s(]++"?([^\s"]+)')),
    ".gemspec": (
        "RubyGems",
        partial(_literal, r"""(?:\.name\s*=|Specification\.new)[\s(]*+(?:["']|%q[<{])([\w.-]+)"""),
    ),
    ".nuspec": ("NuGet", partial(_literal, r"<id>([\w.-]+)</id>")),
    "pom.xml": ("Maven", lambda text: maven_name(ElementTree.fromstring(text))),
}
"""By a file's name or suffix: its ecosystem, and what finds the package's name in its text."""
