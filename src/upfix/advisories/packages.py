"""Which of the packages that an advisory names are an upstream's own."""

import re
from collections.abc import Collection

from upfix.advisories.links import Kind
from upfix.git.urls import upstream_name
from upfix.model import Advisory, Affected
from upfix.releases import Package

_PRODUCTS = ("CPE", "", "GIT", "OSS-Fuzz", "ConanCenter", "Bitnami", "Linux")
"""Ecosystems in which a project goes by its own name, and needs no manifest."""
_SHORTEST_PART = 4
"""A shorter name is a part of others by chance."""


def package_key(ecosystem: str, name: str) -> str:
    """The same for all spellings of one package, and for all major versions of a Go module."""
    if ecosystem in _PRODUCTS:
        return f"product {_plain(name)}"
    if ecosystem == "Go":
        name = re.sub(r"[/.]v\d+$", "", name)
    elif ecosystem == "PyPI":
        name = re.sub(r"[-_.]+", "-", name)
    elif ecosystem == "Maven":
        name = name.rpartition(":")[2]
    return f"{ecosystem} {name.lower()}"


def keys_of(upstream: str, packages: Collection[Package]) -> set[str]:
    """Of all that an upstream goes by. A package whose name is not known is taken to have the repository's."""
    project = upstream.rpartition("/")[2]
    keys = {package_key(ecosystem, name or project) for ecosystem, name in packages}
    return keys | {package_key("", project), package_key("Go", upstream.partition("://")[2])}


def is_product(package: Affected) -> bool:
    """Is it known by a bare name, which unrelated projects may share?"""
    return package.ecosystem in _PRODUCTS or package.ecosystem == "Maven"


def named_packages(advisory: Advisory, upstream: str, packages: Collection[Package]) -> list[Affected]:
    """Those that have the upstream's name or address."""
    keys = keys_of(upstream, packages)
    return [
        package
        for package in advisory.affected
        if upstream_name(package.repository) == upstream
        or (package.name and package_key(package.ecosystem, package.name) in keys)
    ]


def own_packages(advisory: Advisory, upstream: str, packages: Collection[Package]) -> list[Affected]:
    """Those whose versions are the upstream's, given that the advisory concerns it.

    An advisory also names wrappers and products that ship the code, and their versions are not upstream's.
    With no `upstream`, all count.
    """
    if not upstream:
        return list(advisory.affected)
    named = named_packages(advisory, upstream, packages)
    nameless = [package for package in advisory.affected if not package.name and package not in named]
    if any(package.ranges for package in named):
        return named
    known = {package.ecosystem for package in packages if package.name}
    others = [package for package in advisory.affected if package not in named and package.name]
    homes = {upstream_name(link.url) for link in advisory.links if link.kind == Kind.PACKAGE}
    is_alone = len({package.name for package in others}) == 1
    if upstream in homes and is_alone and (not known or others[0].ecosystem in known):  # it may have been renamed
        return named + nameless + others
    return named + nameless + [package for package in others if _resembles(package, upstream, known)]


def _resembles(package: Affected, upstream: str, known_ecosystems: Collection[str]) -> bool:
    """`Apache Tomcat` and `org.apache.tomcat:tomcat-coyote` resemble `apache/tomcat`."""
    project, name = _plain(upstream.rpartition("/")[2]), _plain(package.name)
    if not is_product(package):
        return package.ecosystem not in known_ecosystems and name == project
    full_name = _plain(package.vendor) + re.sub(r"[\W_]", "", package.name.lower())
    return any(len(part) >= _SHORTEST_PART and part in whole for part, whole in ((project, full_name), (name, project)))


def _plain(name: str) -> str:
    return re.sub(r"^lib|\.git$|[\W_]", "", name.lower().rstrip("/").rpartition("/")[2])
