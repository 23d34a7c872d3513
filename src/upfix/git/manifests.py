"""The packages that a repository publishes, by its own manifests."""

import re
from os import fsdecode
from weakref import WeakKeyDictionary

from upfix.code.paths import in_ancillary_folder, is_third_party
from upfix.errors import GitError
from upfix.git.repository import Repository
from upfix.manifests import ecosystem_of, package_name
from upfix.releases import Package

_PRIVATE = re.compile(r'"private"\s*:\s*true')
_MOST_FOLDERS = 2
"""The packages of a repository with many lie at `packages/NAME`. Deeper ones are mostly fixtures."""
_MOST_MANIFESTS = 300
_PACKAGES: WeakKeyDictionary[Repository, tuple[Package, ...]] = WeakKeyDictionary()


def packages_of(repository: Repository) -> tuple[Package, ...]:
    """On the default branch. A name is empty where the manifests at the top compute it, or cannot be read."""
    if repository not in _PACKAGES:
        _PACKAGES[repository] = _read(repository)
    return _PACKAGES[repository]


def _read(repository: Repository) -> tuple[Package, ...]:
    manifests = _manifests(repository)
    repository.prefetch(manifests.values())
    at_top: dict[str, str] = {}
    packages = set()
    for path, blob in manifests.items():
        text = (repository.blob(blob) or b"").decode(errors="replace")
        ecosystem, name = ecosystem_of(path), package_name(path, text)
        if "/" not in path:
            at_top[ecosystem] = at_top.get(ecosystem) or name
        if name and not ("/" in path and _PRIVATE.search(text)):
            packages.add(Package(ecosystem, name))
    return tuple(sorted(packages | {Package(*package) for package in at_top.items()}))


def _manifests(repository: Repository) -> dict[str, str]:
    """Their blobs by path, the shallowest first."""
    try:
        pending = [("", repository.commit(repository.default_branch).tree)]
    except GitError:
        return {}
    found = {}
    for folder, tree in pending:
        for entry in tree:
            path = folder + fsdecode(entry.raw_name or b"")
            if entry.type_str == "blob" and ecosystem_of(path):
                found[path] = str(entry.id)
            elif entry.type_str == "tree" and path.count("/") < _MOST_FOLDERS and _is_own(f"{path}/"):
                pending.append((f"{path}/", tree[entry.name or ""].peel(type(tree))))
        if len(found) >= _MOST_MANIFESTS:
            break
    return found


def _is_own(folder: str) -> bool:
    return not in_ancillary_folder(folder) and not is_third_party(folder)
