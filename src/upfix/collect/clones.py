"""From `--upstream` arguments to clones."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from upfix.errors import InputError, UpfixError
from upfix.git.cache import cache_path, clone_or_update
from upfix.git.mirror import FolderMirror, Mirror
from upfix.git.remote import Remote, expand_alias
from upfix.git.repository import Repository
from upfix.git.urls import is_url, refusal, upstream_name, without_credentials
from upfix.model import Progress
from upfix.store.database import Store
from upfix.store.upstreams import Clone, get_clone, put_clone

_CONNECTIONS = 4
"""Clones at a time. A forge throttles a client that opens many more."""
_PACKAGE_URL = re.compile(r"^git\+(\w+://[^#]*)(#.*)?")
"""As pip and npm write one."""
_SHORT_ADDRESS = re.compile(r"\w[\w.-]+:(?!//|:).+")
"""`alias:org/repo`, with an alias from git's settings or a host from ssh's. One letter would be a Windows drive."""


class UpstreamArgument(NamedTuple):
    """One `--upstream`. With no `path`, it is to be fetched."""

    for_git: str
    """The address with any alias left in, since the user's settings may add credentials to it."""
    url: str
    path: str | None


def parse_upstream(argument: str) -> UpstreamArgument:
    """Reads `URL`, `PATH` or `URL=PATH`."""
    url, equals, path = _PACKAGE_URL.sub(r"\1", argument).partition("=")
    address = url
    if not is_url(url) and _SHORT_ADDRESS.fullmatch(url) and not os.path.isdir(argument):  # noqa: PTH112
        address = expand_alias(url)
        if _SHORT_ADDRESS.fullmatch(address):
            address = f"git@{address}"
        elif not is_url(address) and not equals:
            return UpstreamArgument("", "", address)
    if not is_url(address):
        return UpstreamArgument("", "", argument)
    return UpstreamArgument(url, address, path if equals else None)


def named_clones(
    store: Store, arguments: Iterable[str], *, mirror: Mirror | None = None, offline: bool, progress: Progress
) -> list[Clone]:
    """The clone for each `URL`, `PATH` or `URL=PATH`, fetched where need be. The store remembers them."""
    clones = {}
    for argument in dict.fromkeys(arguments):
        for_git, url, path = parse_upstream(argument)
        if path is None:
            upstream = upstream_name(url)
            source = _in_mirror(mirror, upstream) if mirror else Remote(for_git, named=True)
            clone = _clone_from(store, upstream, source, offline=offline, progress=progress)
        else:
            clone = _local_clone(url, path)
        clone = replace(clone, given_url=without_credentials(url))
        put_clone(store, clone)
        clones[clone.upstream] = clone
    return list(clones.values())


def listed_clones(
    store: Store,
    urls: Iterable[str],
    named: Iterable[Clone],
    *,
    mirror: Mirror | None = None,
    offline: bool,
    progress: Progress,
) -> list[Clone]:
    """Clones for URLs that the user did not type, held to the rules for an advisory's links. Leaves out the `named`."""
    known = {clone.upstream for clone in named}
    clones = []
    for upstream, url in {upstream_name(url): url for url in urls}.items():
        if upstream not in known:
            source = _guarded_source(store, url, mirror)
            put_clone(store, clone := _clone_from(store, upstream, source, offline=offline, progress=progress))
            clones.append(clone)
    return clones


def guarded_clones(
    store: Store, upstreams: Iterable[str], *, mirror: Mirror | None, offline: bool, progress: Progress
) -> tuple[list[Clone], dict[str, str]]:
    """As `listed_clones`, but several at once, and one failure stops no other. Also gives those, by upstream."""
    from concurrent.futures import ThreadPoolExecutor, as_completed

    clones, remotes, failures = [], {}, {}
    for upstream in upstreams:
        try:
            if isinstance(source := _guarded_source(store, upstream, mirror), Remote) and not offline:
                remotes[upstream] = source
            else:
                clones.append(_clone_from(store, upstream, source, offline=offline, progress=progress))
        except UpfixError as error:
            failures[upstream] = str(error)
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        fetches = {pool.submit(fetch, store.home, name, remote): name for name, remote in remotes.items()}
        if fetches:
            progress("Fetching upstreams", 0, len(fetches))
        for done, finished in enumerate(as_completed(fetches), 1):
            progress(f"Fetching upstreams: {fetches[finished]}", done, len(fetches))
            try:
                clones.append(finished.result())
            except UpfixError as error:
                failures[fetches[finished]] = str(error)
    finally:
        pool.shutdown(cancel_futures=True)
    for clone in clones:
        put_clone(store, clone)
    return sorted(clones, key=lambda clone: clone.upstream), failures


def _guarded_source(store: Store, url: str, mirror: Mirror | None) -> Clone | Remote:
    """A clone that the user gave before comes first, then their mirror, then the address that they gave before."""
    if reason := refusal(url):
        raise InputError(f"{without_credentials(url)}: {reason}")
    clone = get_clone(store, upstream := upstream_name(url))
    if clone and clone.remote is None:
        return clone
    if mirror:
        return _in_mirror(mirror, upstream)
    return clone.remote if clone and clone.remote else Remote(url, named=False)


def _in_mirror(mirror: Mirror, upstream: str) -> Clone | Remote:
    if isinstance(mirror, FolderMirror):
        if path := mirror.clone_of(upstream):
            return Clone(upstream, path)
        raise InputError(f"the mirror has no clone of {upstream}")
    if address := mirror.address_of(upstream):
        return Remote(address, named=True)
    raise InputError(f"the mirror is not asked for {upstream}, which is no plain public address")


def fetch(home: Path, upstream: str, remote: Remote) -> Clone:
    path = cache_path(home, upstream)
    clone_or_update(path, remote)
    return Clone(upstream, path, remote)


def _local_clone(url: str, location: str) -> Clone:
    if location.startswith("file://"):
        from urllib.request import url2pathname

        location = url2pathname(location.removeprefix("file://"))
    path = Path(location).expanduser().resolve()
    if not location or not path.is_dir():
        raise InputError(f"the upstream {without_credentials(location)!r} is neither a folder nor a git URL")
    origin = Repository(path).origin
    name = url or (origin if is_url(origin) else str(path).encode(errors="replace").decode())
    return Clone(upstream_name(name), path)


def _clone_from(store: Store, upstream: str, source: Clone | Remote, *, offline: bool, progress: Progress) -> Clone:
    if isinstance(source, Clone):
        return source
    if not offline:
        progress(f"Fetching {upstream}", 0, 0)
        return fetch(store.home, upstream, source)
    if clone := get_clone(store, upstream):
        return clone
    raise InputError(f"upfix is offline and has no clone of {upstream}: give one with --upstream {upstream}=PATH")
