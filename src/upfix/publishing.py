"""Takes this machine's paths out of what others will read: reports, packs, datasets and the site.

Only folders that are known to be local are replaced, and never in quoted text: an advisory that speaks of /etc/passwd,
or a diff, stays as it is.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from upfix.git.urls import is_url, public_name
from upfix.store.database import default_home

T = TypeVar("T")

_QUOTED_FIELDS = frozenset(
    {"description", "message", "subject", "files", "edits", "hunk", "tree_text", "text", "config"}
)
"""Fields that hold the words or the code of an advisory, an upstream or the tree."""
_PACKED_NAME = re.compile(r"/local-[0-9a-f]{12}/[^/]*")


def published(value: T, *, tree: Path | None = None) -> T:
    """Frozen data with no local path. An upstream that is known only by its path goes by its folder's name."""
    names = {name: public_name(name) for name in _upstreams_in(value)}
    return _without_folders(value, names, tree)


def packed(value: T) -> T:
    """As `published`, for a pack."""
    return _without_folders(value, {name: packed_name(name) for name in _upstreams_in(value)}, None)


def packed_name(upstream: str) -> str:
    """Two upstreams in folders of one name must stay apart in a store, so a digest stands for the rest of the path."""
    if public_name(upstream) == upstream or _PACKED_NAME.fullmatch(upstream):
        return upstream
    return f"/local-{hashlib.sha256(os.fsencode(upstream)).hexdigest()[:12]}/{public_name(upstream)}"


def public_tree(tree: Path) -> Path:
    """The tree as it was given, if that is from the current folder down; else `.`, the tree as seen from its top."""
    return Path() if tree.is_absolute() or ".." in tree.parts else tree


def renamed(value: T, names: Mapping[str, str]) -> T:
    """Frozen data in whose texts each of these folders has its new name, also at the start of a longer path."""
    folders = sorted((folder for folder, name in names.items() if folder != name), key=len, reverse=True)
    if not folders:
        return value
    pattern = re.compile(rf"(?<![\w.~/-])(?:file://)?({'|'.join(map(re.escape, folders))})(?![\w-]|\.\w)")
    done: dict[int, Any] = {}  # by identity: the ports of one report share most of their parts

    def rename(item: Any) -> Any:
        if id(item) not in done:
            done[id(item)] = rename_new(item)
        return done[id(item)]

    def rename_new(item: Any) -> Any:
        if type(item) is str:
            return item if is_url(item) else pattern.sub(lambda found: names[found[1]], item)
        if isinstance(item, tuple):
            return type(item)(*map(rename, item)) if hasattr(item, "_fields") else tuple(map(rename, item))
        changes = {name: new for name, old in _open_fields(item) if (new := rename(old)) is not old and new != old}
        return replace(item, **changes) if changes else item

    return cast(T, rename(value))


def _without_folders(value: T, upstreams: Mapping[str, str], tree: Path | None) -> T:
    known = [(Path("~").expanduser(), "~"), (default_home(), "$UPFIX_HOME"), *([(tree, ".")] if tree else [])]
    folders = {str(path): name for folder, name in known for path in (folder.absolute(), folder.resolve()) if path.name}
    return renamed(value, folders | dict(upstreams))


def _upstreams_in(value: object) -> Iterator[str]:
    pending, seen = [value], set()
    while pending:
        if id(part := pending.pop()) in seen:
            continue
        seen.add(id(part))
        pending += part if isinstance(part, tuple) else ()
        for name, item in _open_fields(part):
            if name == "upstream" and isinstance(item, str):
                yield item
            elif name.endswith("upstreams") and isinstance(item, tuple):
                yield from (upstream for upstream in item if isinstance(upstream, str))
            else:
                pending.append(item)


def _open_fields(value: object) -> list[tuple[str, object]]:
    kind: type = type(value)
    return [(name, getattr(value, name)) for name in _open_names(kind)]


@cache
def _open_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.name not in _QUOTED_FIELDS] if is_dataclass(kind) else []
