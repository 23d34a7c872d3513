"""The manifests of packages, and the lists that package managers keep of what they have installed."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from xml.etree import ElementTree

from upfix.forms.jars import declaration_of, jar_of, settings_of
from upfix.identify.claims import UNPLACED, Claim
from upfix.identify.readers.documents import (
    about_folder,
    as_object,
    fields_of,
    first_match,
    list_at,
    text_at,
    value_at,
)
from upfix.manifests import ecosystem_of, maven_name, package_name

_SHORTHAND = re.compile(r"(?:(github|gitlab|bitbucket):)?([\w-]+/[\w.-]+)(?:#.*)?")
_NO_SCHEME = re.compile(r"^(?:(?:git\+)?ssh://git@([\w.-]+):(?!\d+/)|(?:git@)?([\w-]+(?:\.[\w-]+)+)/)")
"""npm takes `git+ssh://git@HOST:OWNER/NAME`, which is no URL, and people leave out `https://`."""


def settings_script(path: str, text: str) -> Iterator[Claim]:
    """A manifest that is a program, or has no parser here. Only literal settings count."""
    setting = r"""(?im)(?:^|[(,.])[ \t]{0,80}(?:%s) *= *["']?(%s[^\s"',]*)"""
    release = first_match(setting % ("version", r"\d"), text)
    pages = re.findall(setting % ("url|home_?page|source", "http"), text)
    if name := package_name(path, text):
        yield about_folder(path, name=name, ecosystem=ecosystem_of(path), release=release, pages=tuple(pages))


def gemspec(path: str, text: str) -> Iterator[Claim]:
    """RubyGems keeps those of the installed gems in a folder beside them."""
    installed = re.fullmatch(r"(.*/)?specifications/([^/]+)\.gemspec", path)
    for claim in settings_script(path, text):
        yield replace(claim, root=installed.expand(r"\1gems/\2"), installed=True) if installed else claim


def nuspec(path: str, text: str) -> Iterator[Claim]:
    if (package := ElementTree.fromstring(text).find("{*}metadata")) is not None:
        repository = package.find("{*}repository")
        yield about_folder(
            path,
            name=package_name(path, text),
            ecosystem="NuGet",
            release=_literal(package.findtext("{*}version", "")),
            repository="" if repository is None else repository.get("url", ""),
            pages=(package.findtext("{*}projectUrl", "").strip(),),
        )


def json_manifest(path: str, text: str) -> Iterator[Claim]:
    yield _json_package(path, as_object(json.loads(text)), ecosystem_of(path))


def bower_record(path: str, text: str) -> Iterator[Claim]:
    """What Bower writes into each package that it installs. Its names are not npm's."""
    package = as_object(json.loads(text))
    claim = _json_package(path, package, "")
    yield replace(claim, repository=text_at(package, "_source") or claim.repository)


def composer_installed(path: str, text: str) -> Iterator[Claim]:
    if (folder := posixpath.dirname(path)).endswith("/composer"):
        installed = json.loads(text)
        for package in list_at(installed) or list_at(installed, "packages"):
            claim = _json_package(path, package, "Packagist")
            place = text_at(package, "install-path") or f"../{claim.name}"  # plugins and themes lie elsewhere
            is_download = text_at(package, "dist", "type") != "path"
            yield replace(claim, root=posixpath.normpath(posixpath.join(folder, place)), installed=is_download)


def _json_package(path: str, package: object, ecosystem: str) -> Claim:
    repository = (
        text_at(package, "repository") or text_at(package, "repository", "url") or text_at(package, "source", "url")
    )
    if short := _SHORTHAND.fullmatch(repository):
        host = "bitbucket.org" if short[1] == "bitbucket" else f"{short[1] or 'github'}.com"
        repository = f"https://{host}/{short[2]}"
    is_private = value_at(package, "private") in (True, "true")  # its name is then no registry's
    return about_folder(
        path,
        name=text_at(package, "name"),
        ecosystem="private" if is_private and ecosystem else ecosystem,
        release=text_at(package, "version"),
        repository=_NO_SCHEME.sub(r"https://\1\2/", repository),
        pages=(text_at(package, "support", "source"), text_at(package, "homepage")),
    )


def toml_manifest(path: str, text: str) -> Iterator[Claim]:
    tables = tomllib.loads(text)
    package = tables.get("package") or tables.get("project") or value_at(tables, "tool", "poetry")
    urls, registries = value_at(package, "urls"), value_at(package, "publish")
    is_private = (
        registries is False
        or (isinstance(registries, list) and "crates-io" not in registries)
        or any(str(name).startswith("Private ::") for name in list_at(package, "classifiers"))
    )
    yield about_folder(
        path,
        name=package_name(path, text),
        ecosystem="private" if is_private else ecosystem_of(path),
        release=text_at(package, "version"),
        repository=text_at(package, "repository"),
        pages=(*_own_pages(urls.items() if isinstance(urls, dict) else ()), text_at(package, "homepage")),
    )


def jar_manifest(path: str, text: str) -> Iterator[Claim]:
    """Many jars, such as those that Gradle builds, have no pom.xml."""
    if "/META-INF/" in path and (declared := declaration_of(path, text)):
        yield Claim(jar_of(path), path, "declares it", declared.names[0], declared.version, ecosystem="Maven")


def pom(path: str, text: str) -> Iterator[Claim]:
    project = ElementTree.fromstring(text)
    yield about_folder(
        path,
        name=maven_name(project),
        ecosystem="Maven",
        release=_literal(project.findtext("{*}version") or project.findtext("{*}parent/{*}version") or ""),
        repository=project.findtext("{*}scm/{*}connection", "").strip().partition("scm:git:")[2],
        pages=(project.findtext("{*}scm/{*}url", "").strip(), project.findtext("{*}url", "").strip()),
        installed=is_in_built_jar(path),
    )


def pom_properties(path: str, text: str) -> Iterator[Claim]:
    """Maven writes the values here that the pom.xml beside it may have as `${variables}`."""
    group, artifact, release = (settings_of(text).get(key, "").strip() for key in ("groupId", "artifactId", "version"))
    if is_in_built_jar(path) and group and artifact:
        yield about_folder(path, name=f"{group}:{artifact}", ecosystem="Maven", release=release, installed=True)


def is_in_built_jar(path: str) -> bool:
    return "/META-INF/maven/" in path


def go_mod(path: str, text: str) -> Iterator[Claim]:
    """What it requires is used, and not copied."""
    yield about_folder(path, name=package_name(path, text), ecosystem="Go")


def go_vendor(path: str, text: str) -> Iterator[Claim]:
    """A fork or a folder that replaces a module is a copy of that module too, of no known release."""
    for line in re.findall(r"(?m)^# (\S.*)", text):
        wanted, _, replacement = (part.split() for part in line.partition(" => "))
        claim = Claim(posixpath.join(posixpath.dirname(path), wanted[0]), path, "lists it", wanted[0], ecosystem="Go")
        if len(download := replacement or wanted) == 2:
            yield replace(claim, name=download[0], release=download[1], installed=True)
        if download[0] != wanted[0]:
            yield claim


def python_metadata(path: str, text: str) -> Iterator[Claim]:
    fields = fields_of(text.partition("\n\n")[0])
    if "metadata-version" in fields:
        labelled = re.findall(r"(?mi)^Project-URL: ([^,\n]+), *(\S+)", text)
        pages = (*_own_pages(labelled), fields.get("home-page", ""))
        name, release = fields.get("name", ""), fields.get("version", "")
        claim = about_folder(path, name=name, ecosystem="PyPI", release=release, pages=pages)
        yield replace(claim, root=UNPLACED) if claim.root.endswith((".dist-info", ".egg-info")) else claim


def python_vendor(path: str, text: str) -> Iterator[Claim]:
    for name, release in re.findall(r"(?m)^[ \t]*+(\w[\w.-]*+)(?:\[[\w, -]*+\])? *+===? *+([\w.!+-]+)", text):
        yield Claim(UNPLACED, path, "lists it", name, release, ecosystem="PyPI")


def _literal(value: str) -> str:
    """Empty for one that the build fills in."""
    return "" if "$" in value else value.strip()


def _own_pages(labelled: Iterable[tuple[str, object]]) -> list[str]:
    return [str(url) for label, url in labelled if re.match(r"(?i)source|repo|code$|github|home", label)]
