"""Package URLs, by which other tools know a copy."""

import posixpath
from collections.abc import Sequence

from upfix.git.urls import is_url

PURL_TYPES = {
    "npm": "npm",
    "PyPI": "pypi",
    "crates.io": "cargo",
    "Go": "golang",
    "Packagist": "composer",
    "Maven": "maven",
    "RubyGems": "gem",
    "NuGet": "nuget",
}
"""By OSV's name for the ecosystem."""
FORGE_TYPES = {"https://github.com": "github", "https://bitbucket.org": "bitbucket"}


def registry_packages(packages: Sequence[str]) -> list[tuple[str, str]]:
    """The ecosystem and name of each `ECOSYSTEM:NAME` that a public registry may have. Maven needs the group."""
    parts = (package.partition(":") for package in packages)
    named = ((ecosystem, name) for ecosystem, _, name in parts if ecosystem in PURL_TYPES and name.strip("/: "))
    return [(ecosystem, name) for ecosystem, name in named if ecosystem != "Maven" or ":" in name]


def package_url(packages: Sequence[str], upstream: str, version: str) -> str:
    """Of the first of `packages`, or else of the repository. Empty where there is neither."""
    if published := registry_packages(packages):
        ecosystem, name = published[0]
        return _spelled(PURL_TYPES[ecosystem], name.replace(":", "/"), version)
    host, *path = upstream.rsplit("/", 2)
    if host in FORGE_TYPES:
        return _spelled(FORGE_TYPES[host], "/".join(path), version)
    if name := posixpath.basename(upstream):
        return _spelled("generic", name, version, {"vcs_url": f"git+{upstream}"} if is_url(upstream) else None)
    return ""


def _spelled(kind: str, path: str, version: str, qualifiers: dict[str, str] | None = None) -> str:
    from packageurl import PackageURL

    # A name that is not UTF-8 cannot be percent-encoded.
    path, version = (text.encode(errors="replace").decode() for text in (path, version))
    namespace, _, name = path.strip("/ ").rpartition("/")
    return PackageURL(kind, namespace or None, name, version or None, qualifiers).to_string() if name.strip() else ""
