"""Puts a static site into a folder that may also hold the user's files, and replaces only what upfix wrote there."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from upfix.dataset.drafts import not_ours, replacing
from upfix.errors import InputError

MANIFEST = "upfix-site.json"
_FORMAT = 2
_FORMAT_1_ASSETS = re.compile(r"static/(copy\.js|icon\.svg|index\.js|search\.js|site\.css)")
_FORMAT_1_PAGES = re.compile(r"(index|dataset|pages/\d+|fixes/[\w-]+/(index|branch-\d+|[0-9a-f]{40}))\.html")
_FORMAT_1_POLICY = b"default-src &#39;none&#39;; style-src &#39;self&#39;; script-src &#39;self&#39;"


class _Manifest(msgspec.Struct):
    format: int
    files: dict[str, list[str]] = {}
    """The SHA-256 of each file that upfix wrote. While one is being replaced, it has two."""


def write_site(folder: Path, files: Iterable[tuple[str, str]]) -> None:
    """Write each (path, text), and remove the rest of an earlier site. A file in the way stops it before any change."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    old = _own_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".upfix-") as scratch:
        new = {}
        for name, text in files:
            _require_free(folder, name, old)
            draft = Path(scratch, name)
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(text, "utf-8")
            new[name] = _digest(draft)
        # After a kill, the next run must know the files of both sites as its own.
        _write_manifest(folder, old, new)
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(folder / name)
    for name in old.keys() - new.keys():
        _remove(folder, name)
    _write_manifest(folder, new)


def _own_files(folder: Path) -> dict[str, str]:
    """The digest of each file of an earlier site that is still as upfix wrote it."""
    if not (folder / MANIFEST).exists():
        return {}
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
    except msgspec.DecodeError as error:
        raise not_ours(folder / MANIFEST) from error
    if manifest.format == 1:
        names = (path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
        return {name: _digest(folder / name) for name in names if _is_of_format_1(folder, name)}
    digests = {name: _digest(folder / name) for name in manifest.files if _is_plain_file(folder, name)}
    return {name: digest for name, digest in digests.items() if digest in manifest.files[name]}


def _is_of_format_1(folder: Path, name: str) -> bool:
    """That manifest lists no files, so they are known by their names, and a page by its security policy too."""
    if _FORMAT_1_PAGES.fullmatch(name):
        return _is_plain_file(folder, name) and _FORMAT_1_POLICY in (folder / name).read_bytes()
    return bool(_FORMAT_1_ASSETS.fullmatch(name)) and _is_plain_file(folder, name)


def _is_plain_file(folder: Path, name: str) -> bool:
    """One inside the folder, and not reached through a link."""
    path = folder.resolve() / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder.resolve())


def _require_free(folder: Path, name: str, own: Mapping[str, str]) -> None:
    if name in own:
        return
    for parent in Path(name).parents[:-1]:
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            raise not_ours(folder / parent)
    if (folder / name).is_symlink() or (folder / name).exists():
        raise not_ours(folder / name)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):  # a folder that still holds something stays
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _write_manifest(folder: Path, *sites: Mapping[str, str]) -> None:
    names = sorted({name for site in sites for name in site})
    files = {name: [site[name] for site in sites if name in site] for name in names}
    with replacing([folder / MANIFEST]) as (stream,):
        stream.write(msgspec.json.format(msgspec.json.encode(_Manifest(_FORMAT, files))))


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
