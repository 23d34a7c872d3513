"""Stands one place in for every upstream: a folder of the user's clones, or a server that mirrors them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from upfix.errors import GitError, InputError
from upfix.git.repository import Repository
from upfix.git.urls import is_public_name, is_url, upstream_name, without_credentials

_DEEPEST_CLONE = 4
"""Folders below the top, as in `HOST/GROUP/SUBGROUP/NAME`."""
_PLACEHOLDER = re.compile(r"\{(host|path|owner|name)\}")
_SERVER = re.compile(r"\w+://[^/{}]+/|[^/{}]+@[^/{}]+:")
_PLAIN_UPSTREAM = re.compile(r"https://([\w.-]+)((?:/~?\.?\w[\w.+-]*)+)", re.ASCII)
"""It has no port, and no part that climbs out of the mirror's folder."""


class FolderMirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def clone_of(self, upstream: str) -> Path | None:
        """The clone whose `origin` is the upstream, or else the one whose path is most like the end of its address."""
        if same := [path for path, origin in self._origins.items() if origin == upstream]:
            return same[0]
        wanted = _parts(upstream.partition("://")[2])
        for start in range(len(wanted)):
            for path in self._by_parts.get(wanted[start:], ()):
                # Unrelated projects share a name, so that alone does not outweigh another origin.
                if wanted[start + 1 :] or not is_url(self._origins[path]):
                    return path
        return None

    @cached_property
    def _origins(self) -> dict[Path, str]:
        origins = {}
        for path in _clones_in(self.folder, _DEEPEST_CLONE):
            with suppress(GitError):
                origins[path] = upstream_name(Repository(path).origin)
        return origins

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], list[Path]]:
        found: dict[tuple[str, ...], list[Path]] = {}
        for path in self._origins:
            found.setdefault(_parts(path.relative_to(self.folder).as_posix()), []).append(path)
        return found


class ServerMirror:
    def __init__(self, address: str) -> None:
        self._template = address if _PLACEHOLDER.search(address) else address.rstrip("/") + "/{host}/{path}"
        # The server is trusted, so an upstream's address, which may be a tree's word, must not choose it.
        if not _SERVER.match(self._template) or re.search("[{}]", _PLACEHOLDER.sub("", self._template)):
            shown = without_credentials(address)
            raise InputError(f"--mirror {shown}: give the server in full, then {{host}}, {{path}}, {{owner}}, {{name}}")

    def address_of(self, upstream: str) -> str | None:
        """None for a private address, since a mirror may fetch on demand whatever it is asked for."""
        if not (parts := _PLAIN_UPSTREAM.fullmatch(upstream)) or not is_public_name(parts[1]):
            return None
        owner, _, name = parts[2][1:].rpartition("/")
        values = {"host": parts[1], "path": parts[2][1:], "owner": owner, "name": name}
        return _PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], self._template)


Mirror = FolderMirror | ServerMirror


def mirror_at(place: Path | str | None) -> Mirror | None:
    """The mirror at a folder or URL or, given none, at `UPFIX_MIRROR`."""
    if not (place := str(place or os.environ.get("UPFIX_MIRROR", ""))):
        return None
    if is_url(_PLACEHOLDER.sub("x", place)):
        return ServerMirror(place)
    if not (folder := Path(place).expanduser()).is_dir():
        raise InputError(f"the mirror {without_credentials(place)!r} is neither a folder nor a git URL")
    return FolderMirror(folder.resolve())


def _clones_in(folder: Path, depth: int) -> Iterator[Path]:
    try:
        children = sorted(child for child in folder.iterdir() if child.is_dir() and not child.name.startswith("."))
    except OSError:
        return
    for child in children:
        if any(os.path.exists(child / name) for name in (".git", "HEAD")):  # noqa: PTH110 (it never raises)
            yield child
        elif depth > 1:
            yield from _clones_in(child, depth - 1)


def _parts(path: str) -> tuple[str, ...]:
    """The same for `Owner/Name.git` and `owner+name`."""
    return tuple(re.split("[/+]", path.lower().removesuffix(".git")))
