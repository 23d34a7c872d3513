"""A portable pack: fixes, the histories of their files, and all contents, in one compressed stream.

A pack may come from anybody. Nothing in it names a file to write, and each entry is checked before it is given out.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from os import fsencode
from typing import BinaryIO

import msgspec
import zstandard

from upfix.advisories.record import make_record
from upfix.errors import InputError
from upfix.history import FileHistory, blob_id
from upfix.model import Fix
from upfix.releases import CHANGE, Releases
from upfix.store.histories import Indexed, Outline

MAGIC = b"upfix pack "
_FORMAT = 1
_LARGEST_ENTRY = 256 << 20
_MOST_EXPANSION = 20_000
"""Bytes of entries for each byte of the pack. The versions of one file compress a few hundred times."""
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(3, window_log=24, enable_ldm=True, write_checksum=True)
_OBJECT_ID = re.compile(r"[0-9a-f]{40}")


class Content(msgspec.Struct, tag="content"):
    blob: str
    data: bytes


class History(msgspec.Struct, tag="history"):
    upstream: str
    path: bytes
    indexed: Indexed


class Upstream(msgspec.Struct, tag="upstream"):
    name: str
    outline: Outline


class _Fix(msgspec.Struct, tag="fix"):
    text: str
    """JSON, which can hold the surrogates of a file name that is not UTF-8."""


class Note(msgspec.Struct, tag="explanation"):
    fix: str
    text: str


class _End(msgspec.Struct, tag="end"):
    pass


Entry = Fix | Content | History | Upstream | Note
_DECODER = msgspec.msgpack.Decoder(_Fix | Content | History | Upstream | Note | _End)


def write_pack(stream: BinaryIO, entries: Iterable[Entry]) -> None:
    def put(entry: object) -> None:
        data = msgspec.msgpack.encode(entry)
        writer.write(len(data).to_bytes(8))
        writer.write(data)

    stream.write(b"%b%d\n" % (MAGIC, _FORMAT))
    with zstandard.ZstdCompressor(compression_params=_PARAMETERS).stream_writer(stream, closefd=False) as writer:
        for entry in entries:
            put(_Fix(json.dumps(msgspec.to_builtins(entry))) if isinstance(entry, Fix) else entry)
        put(_End())


def read_pack(stream: BinaryIO) -> Iterator[Entry]:
    """Raises `InputError` where the pack is cut short, damaged or unsafe: keep nothing of it then."""
    if (version := stream.readline(40).removeprefix(MAGIC).strip().decode(errors="replace")) != str(_FORMAT):
        raise InputError(f"the pack has format {version}, and this upfix reads format {_FORMAT}: upgrade upfix")
    reader = zstandard.ZstdDecompressor().stream_reader(stream)
    try:
        while True:
            size = int.from_bytes(reader.read(8))
            if size > _LARGEST_ENTRY or reader.tell() + size > _MOST_EXPANSION * stream.tell():
                raise InputError("the pack holds an entry of over 256 MiB, or expands further than any real one")
            if isinstance(entry := _DECODER.decode(reader.read(size)), _End):
                reader.read(1)  # reaches the checksum
                return
            yield _checked(msgspec.convert(json.loads(entry.text), Fix) if isinstance(entry, _Fix) else entry)
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"the pack is damaged or cut short: {error}") from error


def check_path(path: str) -> str:
    """Refuse a path that git itself would not keep in a tree."""
    if "\0" in path or any(part.lower() in ("", ".", "..", ".git") for part in path.split("/")):
        raise InputError(f"{path[:200]!r} is not a path inside a repository")
    return path


def _checked(entry: Entry) -> Entry:
    if isinstance(entry, Content) and blob_id(entry.data) != entry.blob:
        raise InputError(f"the pack's content for blob {entry.blob[:40]} is not that blob")
    if isinstance(entry, History):
        _check_history(entry.indexed.history)
        _check_ids(entry.indexed.commits)
    if isinstance(entry, Upstream):
        _check_releases(entry.outline.index)
    if isinstance(entry, Fix):
        _check_fix(entry)
    return entry


def require_importable(fix: Fix) -> None:
    try:
        _check_fix(fix)
    except InputError as error:
        raise InputError(f"no upfix would import {fix.id}, so name the fixes to pack without it: {error}") from error


def _check_fix(fix: Fix) -> None:
    advisory = fix.advisory
    make_record("pack", advisory.id)
    if not 0 <= (advisory.cvss or 0) <= 10:
        raise InputError(f"the CVSS score of {fix.id} is not between 0 and 10")
    # The store and the reports take only a file's name to be other than Unicode.
    msgspec.json.encode([advisory, fix.relations, fix.gaps, fix.suggestions, fix.introduced])
    _check_ids(item.commit for items in (fix.suggestions, fix.introduced) for item in items)
    for patch in fix.patches:
        msgspec.json.encode(replace(patch, files=()))
        datetime.fromisoformat(patch.authored)
        _check_ids([patch.commit, *patch.parents])
        for file in patch.files:
            _check_ids(filter(None, (file.old_blob, file.new_blob)))
            fsencode(check_path(file.path) + check_path(file.old_path))


def _check_history(history: FileHistory) -> None:
    size = len(history.versions)
    for position, version in enumerate(history.versions):
        _check_ids((version.blob, version.commit))
        whole = len(version.gained) % 4 == len(version.lost) % 4 == 0
        if not (whole and -1 <= version.base < position and all(0 <= parent < size for parent in version.parents)):
            raise ValueError("a file's history is not in order")
    if not all(0 <= position < size for position in history.releases.values()):
        raise ValueError("a release has a version that is not in its file's history")


def _check_releases(releases: Releases) -> None:
    for changes in releases.files.values():
        positions = [] if len(changes) % CHANGE.size else [position for position, _ in CHANGE.iter_unpack(changes)]
        if not positions or positions != sorted(positions) or positions[-1] >= len(releases.tags):
            raise ValueError("a file's releases are not in order")


def _check_ids(names: Iterable[str]) -> None:
    for name in names:
        if not _OBJECT_ID.fullmatch(name):
            raise InputError(f"{name[:60]!r} in the pack is not a git object id")
