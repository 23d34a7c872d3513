"""What a tree declares: its package manifests, and its notes on where a folder came from."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from upfix.code.paths import in_ancillary_folder
from upfix.forms.jars import declaration_of, jar_of
from upfix.identify.claims import Claim
from upfix.identify.files import LARGEST_READ, Files, in_vendor_folder
from upfix.identify.purls import PURL_TYPES
from upfix.manifests import ecosystem_of, maven_name, package_name, submodules

Reader = Callable[[str, str], Iterable[Claim]]
"""From a file's path and text."""

UNPLACED = "\0"
"""The root of a claim that names a package, and not its place."""
_LARGEST_SBOM = 16 << 20
_SBOM = re.compile(r"(^|[._-])(s?bom|cdx|spdx|cyclonedx)\.(json|xml)$|\.spdx$", re.IGNORECASE)
_URL = re.compile(r"(?:https?|git)://[^\s\"'<>,()\\]+")
_PURL = re.compile(r"pkg:(\w+)/([^?#]+?)(?:@([^/?#@]*))?(?:[?#]|$)")
_ECOSYSTEMS = {kind: ecosystem for ecosystem, kind in PURL_TYPES.items()} | {"pip": "PyPI", "go": "Go"}
"""By the type of a package URL, or of a component in cgmanifest.json."""


def declared_claims(files: Files) -> Iterator[Claim]:
    for name, paths in files.by_name.items():
        if not (reader := reader_of(name)):
            continue
        most = _LARGEST_SBOM if reader is _sbom else LARGEST_READ
        for path in filter(_is_no_fixture, paths):
            if len(content := files.read(path, most + 1)) > most:
                files.note(path, f"is over {most >> 20} MiB, and was not read")
            elif content.strip():
                try:
                    yield from reader(path, content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
                except (ValueError, LookupError, RecursionError, ElementTree.ParseError) as error:
                    files.note(path, f"is malformed, and was not read: {error}")


def reader_of(name: str) -> Reader | None:
    if name in _READERS:
        return _READERS[name]
    if _SBOM.search(name):
        return _sbom
    return _manifest if name.endswith((".gemspec", ".nuspec")) else None


def _is_no_fixture(path: str) -> bool:
    """Tests and examples have invented manifests."""
    return in_vendor_folder(path) or not in_ancillary_folder(path)


def _about_folder(path: str, **facts: Any) -> Claim:
    return Claim(posixpath.dirname(path), path, "declares it", **facts)


def _manifest(path: str, text: str) -> Iterator[Claim]:
    """One that is a program, or has no parser here. Only literal settings count."""
    setting = r"""(?im)(?:^|[(,.<])[ \t]{0,80}(?:%s)(?: *= *["']?|>)(%s[^\s"'<,]*)"""
    release = _first(setting % ("version", r"\d"), text)
    pages = re.findall(setting % ("url|home_?page|source|projectUrl", "http"), text)
    if name := package_name(path, text):
        yield _about_folder(path, name=name, ecosystem=ecosystem_of(path), release=release, pages=tuple(pages))


def _json_manifest(path: str, text: str) -> Iterator[Claim]:
    yield _json_package(path, _object(json.loads(text)))


def _json_package(path: str, package: object) -> Claim:
    repository = _text(package, "repository") or _text(package, "repository", "url") or _text(package, "source", "url")
    if short := re.fullmatch(r"(?:(github|gitlab|bitbucket):)?([\w-]+/[\w.-]+)(?:#.*)?", repository):
        host = "bitbucket.org" if short[1] == "bitbucket" else f"{short[1] or 'github'}.com"
        repository = f"https://{host}/{short[2]}"
    is_private = _at(package, "private") is True  # its name is then no registry's
    return _about_folder(
        path,
        name=_text(package, "name"),
        ecosystem="private" if is_private else ecosystem_of(path) or "Packagist",
        release=_text(package, "version"),
        repository=repository,
        pages=(_text(package, "support", "source"), _text(package, "homepage")),
    )


def _composer_installed(path: str, text: str) -> Iterator[Claim]:
    if (folder := posixpath.dirname(path)).endswith("/composer"):
        installed = json.loads(text)
        for package in _list(installed) or _list(installed, "packages"):
            claim = _json_package(path, package)
            yield replace(claim, root=posixpath.join(posixpath.dirname(folder), claim.name))


def _toml_manifest(path: str, text: str) -> Iterator[Claim]:
    tables = tomllib.loads(text)
    package = tables.get("package") or tables.get("project") or _at(tables, "tool", "poetry")
    urls = _at(package, "urls")
    classifiers = map(str, _list(package, "classifiers"))
    is_private = _at(package, "publish") is False or any(name.startswith("Private ::") for name in classifiers)
    yield _about_folder(
        path,
        name=package_name(path, text),
        ecosystem="private" if is_private else ecosystem_of(path),
        release=_text(package, "version"),
        repository=_text(package, "repository"),
        pages=(*_own_pages(urls.items() if isinstance(urls, dict) else ()), _text(package, "homepage")),
    )


def _jar(path: str, text: str) -> Iterator[Claim]:
    """Many jars, such as those that Gradle builds, have no pom.xml."""
    if "/META-INF/" in path and (declared := declaration_of(path, text)):
        yield Claim(jar_of(path), path, "declares it", declared.names[0], declared.version, ecosystem="Maven")


def _pom(path: str, text: str) -> Iterator[Claim]:
    pom = ElementTree.fromstring(text)
    release = pom.findtext("{*}version") or pom.findtext("{*}parent/{*}version") or ""
    yield _about_folder(
        path,
        name=maven_name(pom),
        ecosystem="Maven",
        release="" if "$" in release else release.strip(),
        repository=pom.findtext("{*}scm/{*}connection", "").strip().partition("scm:git:")[2],
        pages=(pom.findtext("{*}scm/{*}url", "").strip(), pom.findtext("{*}url", "").strip()),
    )


def _go_mod(path: str, text: str) -> Iterator[Claim]:
    """What it requires is used, and not copied."""
    yield _about_folder(path, name=package_name(path, text), ecosystem="Go")


def _go_vendor(path: str, text: str) -> Iterator[Claim]:
    for line in re.findall(r"(?m)^# (\S.*)", text):
        wanted, _, replacement = (part.split() for part in line.partition(" => "))
        module, *release = replacement if len(replacement) == 2 else wanted
        root = posixpath.join(posixpath.dirname(path), wanted[0])
        yield Claim(root, path, "lists it", module, "".join(release), ecosystem="Go")


def _metadata(path: str, text: str) -> Iterator[Claim]:
    """Python and Android both have a file of this name."""
    fields = _fields(text.partition("\n\n")[0])
    if "metadata-version" in fields:
        labelled = re.findall(r"(?m)^Project-URL: ([^,\n]+), *(\S+)", text)
        pages = (*_own_pages(labelled), fields.get("home-page", ""))
        name, release = fields.get("name", ""), fields.get("version", "")
        claim = _about_folder(path, name=name, ecosystem="PyPI", release=release, pages=pages)
        yield replace(claim, root=UNPLACED) if claim.root.endswith((".dist-info", ".egg-info")) else claim
    elif "third_party" in text:
        yield _about_folder(
            path,
            name=_first(r'\bname: *"([^"\n]*)', text),
            release=_first(r'\bversion: *"([^"\n]*)', text),
            repository=_first(r'(?i)\btype: *"?git"?\s+value: *"([^"\n]*)', text),
            pages=tuple(re.findall(r'\b(?:value|homepage): *"([^"\n]*)', text)),
        )


def _python_vendor(path: str, text: str) -> Iterator[Claim]:
    for name, release in re.findall(r"(?m)^[ \t]*+(\w[\w.-]*+)(?:\[[\w, -]*+\])? *+== *+([\w.!+-]+)", text):
        yield Claim(UNPLACED, path, "lists it", name, release, ecosystem="PyPI")


def _gitmodules(path: str, text: str) -> Iterator[Claim]:
    for root, url in submodules(path, text):
        yield Claim(root, path, "has it as a submodule", repository=url)


def _chromium(path: str, text: str) -> Iterator[Claim]:
    fields = _fields(text.partition("\nDescription:")[0])
    release = fields.get("version", "")
    yield _about_folder(
        path,
        name=fields.get("short name") or fields.get("name", ""),
        release="" if release.lower() in ("0", "n/a", "unknown") else release,
        pages=tuple(_URL.findall(fields.get("url", ""))),
        cpe=_cpe(fields.get("cpeprefix", "")),
    )


def _mozilla(path: str, text: str) -> Iterator[Claim]:
    document = _yaml(text)
    yield _about_folder(
        path,
        name=_text(document, "origin", "name"),
        release=_text(document, "origin", "release").partition(" (")[0].removeprefix("version "),
        repository=_text(document, "vendoring", "url"),
        pages=(_text(document, "origin", "url"),),
    )


def _debian_upstream(path: str, text: str) -> Iterator[Claim]:
    if path.endswith(("debian/upstream", "debian/upstream/metadata")):
        document, root = _yaml(text), path.rpartition("debian/upstream")[0].rstrip("/")
        pages = (_text(document, "Repository-Browse"), _text(document, "Bug-Database"))
        yield Claim(root, path, "declares it", repository=_text(document, "Repository"), pages=pages)


def _debian_watch(path: str, text: str) -> Iterator[Claim]:
    if path.endswith("debian/watch"):
        urls = _URL.findall(re.sub(r"(?m)^#.*", "", text))
        pages = tuple(url.replace("//api.github.com/repos/", "//github.com/") for url in urls)
        yield Claim(path.removesuffix("debian/watch").rstrip("/"), path, "watches it", pages=pages)


def _cgmanifest(path: str, text: str) -> Iterator[Claim]:
    """Its keys are written in camel case or in Pascal case."""
    document = _object(json.loads(text, object_pairs_hook=lambda pairs: {key.lower(): value for key, value in pairs}))
    for entry in _list(document, "registrations"):
        kind = _text(entry, "component", "type").lower()
        part = _at(entry, "component", kind)
        repository = _text(part, "repositoryurl")
        yield Claim(
            UNPLACED,
            path,
            "lists it",
            name=_text(part, "name") or repository.rstrip("/").rpartition("/")[2].removesuffix(".git"),
            release=_text(entry, "version") or _text(part, "version") or _text(part, "tag"),
            ecosystem=_ECOSYSTEMS.get(kind, ""),
            repository=repository,
            pages=(_text(part, "downloadurl"),),
        )


def _sbom(path: str, text: str) -> Iterator[Claim]:
    """CycloneDX as JSON or XML, and SPDX as JSON or tags."""
    if path.lower().endswith(".xml"):
        for element in ElementTree.fromstring(text).iterfind(".//{*}components/{*}component"):
            name, release = element.findtext("{*}name", ""), element.findtext("{*}version", "")
            place = element.findtext("{*}evidence/{*}occurrences/{*}occurrence/{*}location", "")
            links = [element.findtext(key, "") for key in ("{*}purl", "{*}cpe", "*/{*}reference[@type='vcs']/{*}url")]
            yield _component(path, name, release, place, links)
    elif path.lower().endswith(".spdx"):
        for section in re.split(r"(?m)^(?=PackageName:)", text)[1:]:
            tags = _fields(section)
            links = [*re.findall(r"\b(?:pkg|cpe):\S+", section), tags.get("packagedownloadlocation", "")]
            release, place = tags.get("packageversion", ""), tags.get("packagefilename", "")
            yield _component(path, tags["packagename"], release, place, links)
    else:
        document = _object(json.loads(text))
        parts = [*_list(document, "components"), *_list(document, "packages")]
        for part in parts:
            parts += _list(part, "components")
            links = [_text(link, "url") for link in _list(part, "externalReferences") if _text(link, "type") == "vcs"]
            links += [_text(link, "referenceLocator") for link in _list(part, "externalRefs")]
            links += [_text(part, key) for key in ("purl", "cpe", "downloadLocation", "homepage")]
            release = _text(part, "version") or _text(part, "versionInfo")
            places = [_text(place, "location") for place in _list(part, "evidence", "occurrences")]
            for place in places or [_text(part, "packageFileName")]:
                yield _component(path, _text(part, "name"), release, place, links)


def _component(path: str, name: str, release: str, place: str, links: list[str]) -> Claim:
    """`links` are package URLs, CPE names and addresses, in any order."""
    ecosystem = ""
    pages = [re.sub(r"@[^/@]*$", "", link) for link in links]  # SPDX puts a revision there
    for purl in filter(None, map(_PURL.match, links)):
        if purl[1] == "github":
            pages.append(f"https://github.com/{purl[2]}")
        elif purl[1] in _ECOSYSTEMS:
            ecosystem, name = _ECOSYSTEMS[purl[1]], unquote(purl[2])
        release = release or unquote(purl[3] or "")
    root = posixpath.normpath(posixpath.join(posixpath.dirname(path), place.lstrip("/"))) if place else UNPLACED
    cpe = next(filter(None, map(_cpe, links)), "")
    return Claim(root, path, "lists it", name, release, ecosystem=ecosystem, pages=tuple(pages), cpe=cpe)


def _own_pages(labelled: Iterable[tuple[str, object]]) -> list[str]:
    return [str(url) for label, url in labelled if re.match(r"(?i)source|repo|code$|github|home", label)]


def _cpe(name: str) -> str:
    return _first(r"^cpe:(?:/|2\.3:)[aoh]:([^:]+:[^:]+)", name)


def _first(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


def _fields(text: str) -> dict[str, str]:
    """The first value of each `Key: value` line, by its key in lower case."""
    return {key.lower(): value.strip() for key, value in reversed(re.findall(r"(?m)^(\w[\w -]*+):(.*)", text))}


def _yaml(text: str) -> object:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)  # it makes only lists, tables and text
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def _object(document: object) -> object:
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def _at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: object, *keys: str) -> str:
    return found.strip() if isinstance(found := _at(value, *keys), str) else ""


def _list(value: object, *keys: str) -> list[object]:
    return found if isinstance(found := _at(value, *keys), list) else []


_READERS: dict[str, Reader] = {
    "package.json": _json_manifest,
    "composer.json": _json_manifest,
    "installed.json": _composer_installed,
    "Cargo.toml": _toml_manifest,
    "pyproject.toml": _toml_manifest,
    "setup.py": _manifest,
    "setup.cfg": _manifest,
    "pom.xml": _pom,
    "MANIFEST.MF": _jar,
    "go.mod": _go_mod,
    "modules.txt": _go_vendor,
    "METADATA": _metadata,
    "PKG-INFO": _metadata,
    "vendor.txt": _python_vendor,
    "vendored.txt": _python_vendor,
    ".gitmodules": _gitmodules,
    "README.chromium": _chromium,
    "moz.yaml": _mozilla,
    "upstream": _debian_upstream,
    "metadata": _debian_upstream,
    "watch": _debian_watch,
    "cgmanifest.json": _cgmanifest,
}
