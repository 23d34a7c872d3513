"""Ties an advisory to its upstream where it links no commit: by its packages' names, or by the project's page."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from upfix.advisories.links import Kind
from upfix.advisories.packages import is_product, keys_of, named_packages, own_packages, package_key
from upfix.advisories.ranges import ranges_in
from upfix.git.manifests import packages_of
from upfix.git.release_index import tags_of
from upfix.git.releases import fixed_in
from upfix.git.repository import Repository
from upfix.model import Advisory
from upfix.releases import Releases
from upfix.store.database import Store
from upfix.store.histories import get_outline
from upfix.store.projects import all_projects, put_project


class Ties:
    """Among the upstreams that are `named` now, and those that were before."""

    def __init__(self, store: Store, named: Mapping[str, Repository]) -> None:
        self._named = tuple(named)
        self._projects = all_projects(store)
        self._indexed = cache(lambda upstream: get_outline(store, upstream).index)
        for upstream, repository in named.items():
            if self._projects.get(upstream, Releases()).refs != repository.state:
                self._projects[upstream] = Releases(tags_of(repository), packages_of(repository), refs=repository.state)
                put_project(store, upstream, self._projects[upstream])
        self._by_key = defaultdict(list)
        for upstream, project in self._projects.items():
            for key in keys_of(upstream, project.packages):
                self._by_key[key].append(upstream)

    def upstreams(self, advisory: Advisory, linked: Iterable[str], earlier: Sequence[str]) -> list[str]:
        """Beside those whose code it has `linked`. `earlier` are those that it was tied to before."""
        linked = set(linked)
        keys = (package_key(package.ecosystem, package.name) for package in advisory.affected)
        by_name = [upstream for key in keys for upstream in self._by_key.get(key, ())]
        by_name += [upstream for upstream in earlier if upstream not in linked and self._publishes(upstream, advisory)]
        tied = [upstream for upstream in dict.fromkeys(by_name) if self._names(advisory, upstream, bool(linked))]
        tied += [upstream for upstream in (*earlier, *self._named) if self._links_page(advisory, upstream)]
        return [upstream for upstream in dict.fromkeys(tied) if upstream not in linked]

    def _project(self, upstream: str) -> Releases:
        """One that came in a pack was never named here, and is known by its index of releases."""
        return self._projects.get(upstream) or self._indexed(upstream)

    def _publishes(self, upstream: str, advisory: Advisory) -> bool:
        return bool(named_packages(advisory, upstream, self._project(upstream).packages))

    def _names(self, advisory: Advisory, upstream: str, links_code: bool) -> bool:
        project = self._project(upstream)
        if not all(map(is_product, named_packages(advisory, upstream, project.packages))):
            return True
        # Unrelated products share a name, so the versions must fit too, and no other repository be linked.
        if links_code:
            return False
        ranges = ranges_in(project, advisory, upstream)
        has_page = any(_is_page_of(link.url, upstream) for link in advisory.links)
        vendors = {package_key("", package.vendor) for package in named_packages(advisory, upstream, project.packages)}
        is_vendor = not vendors.isdisjoint(package_key("", part) for part in upstream.split("/")[-2:])
        return has_page or is_vendor or any(span.affected and not span.fault for span in ranges)

    def _links_page(self, advisory: Advisory, upstream: str) -> bool:
        """An advisory of another package may link upstream's issue or release in passing."""
        if not any(_is_page_of(link.url, upstream) for link in advisory.links):
            return False
        if not all(is_product(package) for package in advisory.affected):
            project = self._project(upstream)
            return bool(own_packages(advisory, upstream, project.packages)) or _links_front_page(advisory, upstream)
        has_versions = advisory.fixed_versions or any(p.ranges or p.versions for p in advisory.affected)
        links_release = any("/releases/tag/" in link.url for link in advisory.links)
        return bool(has_versions or links_release or fixed_in(advisory.description))


def _is_page_of(url: str, upstream: str) -> bool:
    return f"{url.lower()}/".startswith(f"{upstream.lower()}/")


def _links_front_page(advisory: Advisory, upstream: str) -> bool:
    """Its own advisories, or the page that the record gives as the package's, as for one that was renamed."""
    pages = (link for link in advisory.links if _is_page_of(link.url, upstream))
    return any(link.kind == Kind.PACKAGE or "/security/advisories/" in link.url for link in pages)
