"""The projects that upfix knows by name: those of `catalogue.toml`, and the user's."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from upfix.advisories.packages import package_key
from upfix.code.languages import PLAIN, language_named
from upfix.errors import InputError
from upfix.git.urls import is_url, upstream_name

SHIPPED = Path(__file__).with_name("catalogue.toml")
LONGEST_NAME = 255
"""As for a file. A longer name or release is cut."""
_RELEASE_SUFFIX = re.compile(r"[-_@]v?(\d{1,4}(?:\.\d{1,4}){1,3}[a-z]?)$")
_DECORATION = re.compile(r"([-_.](js|py|min|slim|src|master|main))+$")


class Project(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    language: str
    mirrors: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """Each as `ECOSYSTEM:NAME`."""
    cpe: str = ""
    """As `VENDOR:PRODUCT`."""
    names: tuple[str, ...] = ()
    """Other names that its folder or banner has."""
    defines: tuple[str, ...] = ()
    """Each as `FILE:NAME`. A copy has one of these files, and defines the name in it."""
    sources: tuple[str, ...] = ()
    """A copy also has one of these files nearby, which a program with only the library's headers lacks."""

    def __post_init__(self) -> None:
        if not all(map(is_url, (self.url, *self.mirrors))):
            raise ValueError("url and mirrors must be addresses of repositories")
        if language_named(self.language) is PLAIN:
            raise ValueError(f"{self.language} is not a language that upfix reads")
        if not all(re.fullmatch(r"[^:]+:.+", package) for package in self.packages):
            raise ValueError("a package is written as ECOSYSTEM:NAME")
        if not all(re.fullmatch(r"[^:/]+:\S+", definition) for definition in self.defines):
            raise ValueError("a definition is written as FILE:NAME, with no folder")


class Catalogue:
    def __init__(self, additions: Iterable[Path] = ()) -> None:
        """An entry of `additions` replaces an earlier one of the same name."""
        self.projects = {name: project for path in (SHIPPED, *additions) for name, project in _read(path).items()}
        self.by_url: dict[str, str] = {}
        self.by_package: dict[str, str] = {}
        self.by_cpe: dict[str, str] = {}
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        self.definitions: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        """By `file_key`: each project, with the name that it defines in such a file."""
        for name, project in self.projects.items():
            self.by_url |= {upstream_name(url): name for url in (project.url, *project.mirrors)}
            self.by_package |= {package_key(*package.split(":", 1)): name for package in project.packages}
            if project.cpe:
                self.by_cpe[project.cpe] = name
            for key in {name_key(alias) for alias in (name, project.url.rpartition("/")[2], *project.names)}:
                self.by_name[key].append(name)
            for definition in project.defines:
                file, defined = definition.split(":", 1)
                self.definitions[file_key(file)].append((name, defined))

    def addresses(self, upstream: str) -> tuple[str, ...]:
        """With its mirrors and former names, in their own letter case."""
        project = self.projects.get(self.by_url.get(upstream, ""))
        return (project.url, *project.mirrors) if project else (upstream,)

    def named(self, name: str) -> list[str]:
        """The projects that a folder, file or banner of this name may be."""
        return self.by_name.get(name_key(name), [])


def name_key(name: str) -> str:
    """The same for `libfoo-1.2`, `Foo` and `foo.min.js`."""
    return package_key("", _RELEASE_SUFFIX.sub("", _DECORATION.sub("", name[:LONGEST_NAME].lower())))


def file_key(name: str) -> str:
    """A script is often saved with its release in its name, as in `foo-1.2.min.js`."""
    return name_key(name) + ".js" if name.endswith(".js") else name


def release_in_name(name: str) -> str:
    return found[1] if (found := _RELEASE_SUFFIX.search(_DECORATION.sub("", name[:LONGEST_NAME]))) else ""


def _read(path: Path) -> dict[str, Project]:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    projects = {}
    for name, table in tables.items():
        try:
            projects[name] = msgspec.convert(table, Project)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: [{name}]: {error}") from error
    return projects
