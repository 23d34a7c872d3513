"""What a jar says of the packages whose classes it holds."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

DECLARING_FILES = ("pom.properties", "MANIFEST.MF")
_SETTING = re.compile(r"^([\w-]+)[ \t]*[:=][ \t]*(.*)", re.MULTILINE)
_MANIFEST_NAMES = ("Implementation-Title", "Bundle-SymbolicName", "Bundle-Name", "Automatic-Module-Name")
_MANIFEST_VERSIONS = ("Implementation-Version", "Bundle-Version")
_VERSION_IN_NAME = re.compile(r"(-\d.*)?\.\w+$")


class Declaration(NamedTuple):
    path: str
    names: tuple[str, ...]
    """What the package goes by, the likeliest first."""
    version: str


def jar_of(path: str) -> str:
    """The folder or archive that a file in `META-INF` speaks for."""
    return f"/{path}".rpartition("/META-INF/")[0][1:]


def declarations(paths: Iterable[str], read: Callable[[str], bytes | None]) -> Iterator[Declaration]:
    """Maven's come first: a shaded jar keeps them for all that it took in, but has only its own manifest."""
    for path in sorted(paths, key=lambda path: (not path.endswith("pom.properties"), path)):
        if declared := declaration_of(path, (read(path) or b"").decode("utf-8-sig", errors="replace")):
            yield declared


def settings_of(text: str) -> dict[str, str]:
    return dict(_SETTING.findall(text))


def declaration_of(path: str, text: str) -> Declaration | None:
    """None where it gives no name or no version."""
    text = text.replace("\r\n", "\n")
    if path.endswith("pom.properties"):
        settings = settings_of(text)
        names, version = [settings.get("artifactId", "")], settings.get("version", "")
    else:  # its long lines are folded, and its first section is about the whole jar
        settings = settings_of(text.replace("\n ", "").partition("\n\n")[0])
        names = [_VERSION_IN_NAME.sub("", posixpath.basename(jar_of(path)))]
        names += [settings.get(key, "").partition(";")[0] for key in _MANIFEST_NAMES]
        version = next(filter(None, map(settings.get, _MANIFEST_VERSIONS)), "")
    stripped = tuple(name.strip() for name in names if name)
    return Declaration(path, stripped, version.strip()) if stripped and version else None
