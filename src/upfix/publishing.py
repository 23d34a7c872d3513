"""Takes this machine's paths out of what others will read: reports, packs, datasets and the site.

Only folders that are known to be local are replaced, and never in quoted text: an advisory that speaks of /etc/passwd,
or a diff, stays as it is.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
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

    def rename(item: Any) -> Any:
        if type(item) is str:
            return item if is_url(item) else pattern.sub(lambda found: names[found[1]], item)
        if isinstance(item, tuple):
            return type(item)(*map(rename, item)) if hasattr(item, "_fields") else tuple(map(rename, item))
        changes = {name: new for name, old in _open_fields(item) if (new := rename(old)) != old}
        return replace(item, **changes) if changes else item

    return cast(T, rename(value))


def _without_folders(value: T, upstreams: Mapping[str, str], tree: Path | None) -> T:
    known = [(Path("~").expanduser(), "~"), (default_home(), "$UPFIX_HOME"), *([(tree, ".")] if tree else [])]
    folders = {str(path): name for folder, name in known for path in (folder.absolute(), folder.resolve()) if path.name}
    return renamed(value, folders | dict(upstreams))


def _upstreams_in(value: object) -> Iterator[str]:
    for item in value if isinstance(value, tuple) else ():
        yield from _upstreams_in(item)
    for name, item in _open_fields(value):
        if name == "upstream" and isinstance(item, str):
            yield item
        elif name.endswith("upstreams") and isinstance(item, tuple):
            yield from (upstream for upstream in item if isinstance(upstream, str))
        else:
            yield from _upstreams_in(item)


def _open_fields(value: object) -> list[tuple[str, object]]:
    if not is_dataclass(value):
        return []
    return [(field.name, getattr(value, field.name)) for field in fields(value) if field.name not in _QUOTED_FIELDS]
