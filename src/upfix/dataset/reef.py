"""Reads REEF's files, in which a row is a commit with each file's later text and its patch."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

import msgspec

from upfix.advisories.links import Kind, read_link
from upfix.advisories.record import Score, make_record
from upfix.code.changed import changed_functions
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.dataset.pack import check_path
from upfix.dataset.records import ChangedFile, change_digest
from upfix.errors import InputError
from upfix.git.urls import upstream_name
from upfix.history import blob_id
from upfix.model import Advisory, FileChange, Link, Patch, Role

Shape = TypeVar("Shape")

IMPORTED = "imported from a REEF file"

_UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)
_BETWEEN_ROWS = re.compile(r"[\s,\[\]]*")
_HUNK = re.compile(rb"^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@.*\n?", re.MULTILINE)
_COMMIT_URL = re.compile(r"(.+?)(?:/-)?/commits?/([0-9a-f]{40})/?", re.IGNORECASE)
_RAW_URL = re.compile(r"/[0-9a-f]{40}/([^?#]+)", re.IGNORECASE)


class _Detail(msgspec.Struct):
    raw_code: str
    patch: str
    raw_url: str = ""
    path: str = ""
    old_path: str = ""


class _Row(msgspec.Struct):
    cve_id: str
    html_url: str = ""
    url: str = ""
    project: str = ""
    commit: str = ""
    cvss: float | str = ""
    cwes: list[str] | str = ""
    llm_message: str = ""
    origin_message: str = ""
    message: str = ""
    details: list[Any] = []
    role: Role | None = None
    certainty: Literal["stated", "inferred"] = "stated"
    date: str = ""
    explained_by: str = ""
    description: str = ""
    cvss_vector: str = ""
    parent: str = ""
    authored: str = ""
    committed: str = ""
    published: str = ""


@dataclass(frozen=True, slots=True)
class ReefCommit:
    advisory: Advisory
    patch: Patch
    contents: dict[str, bytes]
    change: bytes
    """Equal for a commit and its backport."""
    explanation: str
    faults: list[str]
    """Why some of its files could not be rebuilt."""


def documents(data: bytes) -> Iterator[tuple[int, object]]:
    """Each row with its line. Rows may be JSON Lines, a list, or indented objects one after another."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    decoder, end, line, counted = json.JSONDecoder(), 0, 1, 0
    while (gap := _BETWEEN_ROWS.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is neither a pack nor REEF's JSON: {error}") from error
        yield line, document


def read_row(document: object) -> ReefCommit:
    row = _converted(document, _Row)
    url = (row.html_url or row.url).strip().replace("//api.github.com/repos/", "//github.com/")
    if row.project and row.commit and not _COMMIT_URL.fullmatch(url):  # upfix's own row, of another kind of host
        url = f"{row.project}/commit/{row.commit}"
    link = read_link(url)
    if not (address := _COMMIT_URL.fullmatch(link.url)):
        raise InputError(f"its html_url is not the address of a commit: {link.url[:100]!r}")
    upstream, commit = upstream_name(address[1]), address[2].lower()
    files, faults = [], []
    for detail in row.details:
        try:
            files.append(_rebuild(_converted(detail, _Detail)))
        except InputError as error:
            faults.append(str(error))
    changes = tuple(file.change for file in files)
    patch = Patch(
        commit=commit,
        upstream=upstream,
        parents=(row.parent,) if re.fullmatch(r"[0-9a-f]{40}", row.parent) else (),
        author="Unknown <unknown@invalid>",
        authored=_time(row.authored).isoformat(),
        committed=int(_time(row.committed).timestamp()),
        message=row.origin_message or row.message,
        files=changes,
        role=row.role or (Role.ANCILLARY if all(change.ancillary for change in changes) else Role.REQUIRED),
        reason=IMPORTED,
        certainty=row.certainty,
    )
    record = make_record(
        "reef",
        row.cve_id,
        description=row.description,
        scores=[Score(row.cvss_vector, float(row.cvss))] if re.fullmatch(r"\s*\d+(\.\d+)?\s*", str(row.cvss)) else [],
        cwes=[row.cwes] if isinstance(row.cwes, str) else row.cwes,
        links=[link if link.kind == Kind.COMMIT and row.certainty == "stated" else Link(link.url, Kind.OTHER.value)],
        published=row.published if row.committed else row.date,
    )
    explanation = "" if row.explained_by == "rules" else row.llm_message.strip()
    contents = {blob_id(text): text for file in files for text in (file.before, file.after) if text}
    change = change_digest([file for file in files if not file.change.ancillary] or files)
    return ReefCommit(
        record.advisory, patch, contents, change, explanation, faults if row.details else ["it lists no file"]
    )


def undo(patch: bytes, after: bytes) -> bytes:
    """The text that a patch was made from. Every line that the patch shows must be in `after`, where it says."""
    lines, before, done = _lines(after), [], 0
    headers = list(_HUNK.finditer(patch))
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(patch)], strict=False):
        old, new = _sides(patch[header.end() : end])
        start = int(header[3]) - bool(new)
        if (len(old), len(new)) != (int(header[2] or 1), int(header[4] or 1)):
            raise InputError("its patch is cut short")
        if not done <= start <= len(lines) or lines[start : start + len(new)] != new:
            raise InputError("its patch does not lead to its raw_code")
        before += lines[done:start] + old
        done = start + len(new)
    if not headers:
        raise InputError("its patch has no hunk")
    return b"".join(before + lines[done:])


def _time(text: str) -> datetime:
    """The start of 1970 stands for a time that is not known."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return _UNKNOWN_TIME
    return time if time.tzinfo and time > _UNKNOWN_TIME else _UNKNOWN_TIME


def _sides(hunk: bytes) -> tuple[list[bytes], list[bytes]]:
    old, new = [], []
    for origin, text, unended in re.findall(rb"^([ +-])(.*)(\n\\.*)?", hunk, re.MULTILINE):
        line = text if unended else text + b"\n"
        old += [line] * (origin != b"+")
        new += [line] * (origin != b"-")
    return old, new


def _lines(text: bytes) -> list[bytes]:
    return re.findall(rb".*\n|.+", text)


def _rebuild(detail: _Detail) -> ChangedFile:
    in_url = _RAW_URL.search(detail.raw_url)
    path = check_path(detail.path or (unquote(in_url[1]) if in_url else ""))
    patch = detail.patch.encode()
    first = _HUNK.search(patch)
    # For a removed file, raw_code is its last text.
    after = b"" if first and first.group(3, 4) == (b"0", b"0") else detail.raw_code.encode()
    try:
        before = undo(patch, after)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    blobs = (blob_id(text) if text else None for text in (before, after))
    change = FileChange(
        path, check_path(detail.old_path or path), next(blobs), next(blobs), ancillary=is_ancillary(path)
    )
    names = dict.fromkeys(function.name for function in changed_functions(before, after, language_of(path)))
    return ChangedFile(replace(change, functions=tuple(names)), before, after)


def _converted(document: object, shape: type[Shape]) -> Shape:
    """Field names may be in any letter case, and a null is no value."""
    if isinstance(document, dict):
        document = {
            name.lower(): value.encode(errors="replace").decode() if isinstance(value, str) else value
            for name, value in document.items()
            if value is not None
        }
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error)) from error
