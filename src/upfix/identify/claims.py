"""One piece of evidence about a folder or file, and the upstream that it points to."""

import re
from dataclasses import dataclass

from upfix.advisories.packages import package_key
from upfix.git.urls import FORGES, is_url, upstream_name
from upfix.identify.catalogue import Catalogue

UNPLACED = "\0"
"""The root of a claim that names a package, and not its place."""

_LONGEST_URL = 300
_PLAIN_URL = re.compile(r"https?://[a-z0-9][a-z0-9.-]*(:\d+)?(/~?\w[\w.+-]*|/\.\w[\w.-]*)+", re.ASCII)
"""It has no `=`, which `--upstream` would take for the start of a local path."""
_REPOSITORY_HINT = re.compile(r"^git(\+\w+)?://|\.git/?$|^https://[\w-]+\.googlesource\.com/[^+]+$")
_GO_OWNERS = {
    "golang.org": "golang",
    "k8s.io": "kubernetes",
    "sigs.k8s.io": "kubernetes-sigs",
    "go.uber.org": "uber-go",
    "go.etcd.io": "etcd-io",
}
"""Hosts of Go modules that stand for an owner on GitHub."""
_NOT_OWNERS = ("sponsors", "orgs", "users", "downloads")


@dataclass(frozen=True, slots=True)
class Claim:
    root: str
    path: str
    """Where the evidence is."""
    note: str
    name: str = ""
    release: str = ""
    project: str = ""
    """Its name in the catalogue, where the evidence gives that."""
    ecosystem: str = ""
    repository: str = ""
    pages: tuple[str, ...] = ()
    """Addresses that may or may not be in its repository, such as a home page."""
    cpe: str = ""
    package: str = ""
    """As `ECOSYSTEM:NAME`. It keeps the declared name once `name` is the catalogue's."""
    installed: bool = False
    """A package manager wrote this of a release that it downloaded."""


def upstream_of(claim: Claim, catalogue: Catalogue) -> tuple[str, str]:
    """The project's name and address. The catalogue's come first, so that a mirror or fork leads to the original."""
    urls = [_repository(claim.repository), *map(_repository_of_page, claim.pages)]
    if claim.ecosystem == "Go":
        urls.append(_go_repository(claim.name))
    urls = [url for url in urls if url]
    known = [claim.project, *map(catalogue.by_url.get, urls), catalogue.by_cpe.get(claim.cpe)]
    if claim.ecosystem:
        known.append(catalogue.by_package.get(package_key(claim.ecosystem, claim.name)))
    elif not urls and len(named := catalogue.named(claim.name)) == 1:
        known += named
    if name := next(filter(None, known), ""):
        return name, upstream_name(catalogue.projects[name].url)
    url = urls[0] if urls else ""
    return claim.name or url.rpartition("/")[2], url


def _repository(address: str) -> str:
    """Empty for what is no plain address of a repository."""
    if len(address) > _LONGEST_URL or not is_url(address):
        return ""
    url = upstream_name(address)
    parts = url.partition("/-/")[0].split("/")
    if parts[2] in FORGES:
        if len(parts) < 5 or parts[3] in _NOT_OWNERS:
            return ""
        has_subgroups = parts[2] == "gitlab.com"
        url = upstream_name("/".join(parts if has_subgroups else parts[:5]))
    elif "?" in address:  # a page that names the repository in its query
        return ""
    return url if _PLAIN_URL.fullmatch(url) else ""


def _repository_of_page(address: str) -> str:
    url = _repository(address)
    return url if url and (url.split("/")[2] in FORGES or _REPOSITORY_HINT.search(address)) else ""


def _go_repository(module: str) -> str:
    host, _, path = module.replace("golang.org/x/", "golang.org/", 1).partition("/")
    if host in _GO_OWNERS:
        module = f"github.com/{_GO_OWNERS[host]}/{path}"
    elif pinned := re.match(r"gopkg\.in/(?:([\w-]+)/)?([\w-]+)\.v\d", module):
        module = f"github.com/{pinned[1] or 'go-' + pinned[2]}/{pinned[2]}"
    return _repository_of_page("https://" + re.sub(r"/v\d+$", "", module))
