"""From the bytes of a file to records. The format is recognised by content."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any, cast

import msgspec

from upfix.advisories import cve5, debian, kernel, lists, nvd, osv, patch_files, project_kb, spreadsheets, ubuntu
from upfix.advisories.ids import ids_in
from upfix.advisories.merging import merge
from upfix.advisories.record import Record
from upfix.advisories.rows import LIST, Row, is_entry, leading_ids, read_row, urls_in
from upfix.errors import InputError

_TEXT_FORMATS = (
    (patch_files.recognises, patch_files.read),
    (kernel.recognises, kernel.read),
    (debian.recognises, debian.read),
    (ubuntu.recognises, ubuntu.read),
)
"""Those that are read from a file's text and name. Their line ends are made LF first."""
_OSV_KEYS = ("modified", "affected", "references", "details", "summary", "aliases", "schema_version")
_MOST_GROWTH = 100
_NVD_KEYS = ("sourceIdentifier", "lastModified", "vulnStatus", "descriptions")
_ENVELOPES = ("vulnerabilities", "vulns", "cve")
_RECORD_LISTS = ("references", "affected", "descriptions", "notes")
_TEXT_KEYS = ("id", "vulnerability_id", "aliases", "related", "upstream", "summary", "details")
"""Where the published formats themselves may have an id or a URL in plain text."""
_TABLE_SUFFIXES = (".csv", ".tsv")
_NOT_TEXT_SUFFIXES = (".json", ".jsonl", ".ndjson", *spreadsheets.SUFFIXES)
_JSON_START = re.compile(r'\s*(\{|\[\s*([\[\]{"]|\Z))')
_JSON_LINE = re.compile(r'(?<![^\r\n])\{\s*"[^\r\n]*\}[ \t]*(?![^\r\n])')
_YAML_ID = re.compile(r"^(- )?(vulnerability_)?id: ", re.MULTILINE)
_YAML_START = re.compile(r"(\s*+#.*+)*+\s*(---|- |[a-z_]+:\s)")


@dataclass(slots=True)
class Reading:
    """What one file or answer held."""

    records: list[Record] = field(default_factory=list)
    pointers: list[str] = field(default_factory=list)
    """Ids that it lists as changed, without their records."""
    faults: list[str] = field(default_factory=list)
    recognised: bool = False


def read_document(data: bytes, address: str) -> Reading:
    """Every record in JSON, YAML, a table or lines of text. A broken one is a fault, and does not stop the rest."""
    reading = Reading()
    rows: list[Row] = []
    try:
        rows.extend(_read_bytes(data, address, reading))
    except (InputError, RecursionError) as error:
        reading.faults.append("it is nested too deeply" if isinstance(error, RecursionError) else str(error))
    if reading.recognised or any(map(is_entry, rows)):
        reading.recognised = True
        _read_rows(rows, address, reading)
    return reading


def _read_bytes(data: bytes, address: str, reading: Reading) -> Iterator[Row]:
    """Adds the records of the published formats to `reading`. Yields all else, which may be the rows of a list."""
    if data.startswith(spreadsheets.MAGIC):
        for sheet in spreadsheets.sheets(data):
            rows = list(lists.table_rows(sheet))
            if any(is_entry(row) or ids_in(row.text) for row in rows):  # others are a legend or a cover
                yield from rows
        return
    text = data.decode(json.detect_encoding(data), errors="replace")
    if (records := _read_text_format(text, address)) is not None:
        reading.records += records
        reading.recognised = bool(records)
        return
    if text.lstrip().startswith("<"):
        raise InputError("it is an HTML or XML page, not an advisory")
    if _JSON_START.match(text) or (_JSON_LINE.search(text) and not _is_yaml(text, address)):
        documents = _json_documents(text, reading)
    elif _is_yaml(text, address):
        documents = _yaml_documents(text)
    else:
        faults: list[str] = []
        rows = list(lists.table_rows(lists.split_text(text, faults)))
        if text.strip() and address.lower().endswith(_NOT_TEXT_SUFFIXES) and not any(map(is_entry, rows)):
            raise InputError("it is damaged, or not what its suffix says")
        yield from rows
        reading.faults += faults if ids_in(text) or address.lower().endswith(_TABLE_SUFFIXES) else []
        return
    for place, document in documents:
        yield from _read(document, place, reading)


def _read_text_format(text: str, address: str) -> list[Record] | None:
    text = text.replace("\r\n", "\n")
    return next((read(text, address) for recognises, read in _TEXT_FORMATS if recognises(text, address)), None)


def _is_yaml(text: str, address: str) -> bool:
    name = address.lower()
    if name.endswith((".yaml", ".yml")) or _YAML_ID.search(text):
        return True
    return not name.endswith((*_TABLE_SUFFIXES, ".txt", ".md")) and _YAML_START.match(text) is not None


def _yaml_documents(text: str) -> Iterator[tuple[str, object]]:
    import yaml

    try:
        documents = list(yaml.load_all(text.strip(), _yaml_loader()))
    except yaml.YAMLError as error:
        raise InputError(f"it is not valid YAML: {' '.join(str(error).split())}") from error
    if "*" in text and _size(documents, {}) > _MOST_GROWTH * len(text):
        raise InputError(f"its YAML aliases make it over {_MOST_GROWTH} times as large")
    for number, document in enumerate(documents, 1):
        yield f"document {number}" if len(documents) > 1 else "", document


def _size(value: object, known: dict[int, int]) -> int:
    if not isinstance(value, list | dict):
        return 1 + len(str(value))
    if id(value) not in known:
        known[id(value)] = 1 + sum(
            _size(item, known) for item in (value.values() if isinstance(value, dict) else value)
        )
    return known[id(value)]


def _json_documents(text: str, reading: Reading) -> Iterator[tuple[str, object]]:
    try:
        yield "", msgspec.json.decode(text.strip())
        return
    except msgspec.DecodeError as error:
        lines = re.split(r"\r\n?|\n", text)
        if len(lines) < 2 or not _JSON_LINE.search(text):
            raise InputError(str(error)) from error
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line and not line.startswith(("#", "//")):
                yield f"line {number}", msgspec.json.decode(line)
        except msgspec.DecodeError as error:
            reading.faults.append(f"line {number}: {error}")


@cache
def _yaml_loader() -> Any:
    import yaml

    class TextLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Leaves times, versions and all-digit commit ids as text."""

    resolvers = TextLoader.yaml_implicit_resolvers
    TextLoader.yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in rules if tag.endswith(":null")] for first, rules in resolvers.items()
    }
    for kind in ("bool", "int", "float", "timestamp", "binary"):
        TextLoader.add_constructor(f"tag:yaml.org,2002:{kind}", yaml.SafeLoader.construct_yaml_str)
    return TextLoader


def _read(document: object, place: str, reading: Reading) -> Iterator[Row]:
    if isinstance(document, list):
        yield from _read_items(document, place, reading)
    elif not isinstance(document, dict):
        yield from [lists.object_row(place, {"": document})] if document else []
    elif reader := _reader(document):
        reading.recognised = True
        try:
            reading.records.append(_read_record(reader, document))
        except (msgspec.ValidationError, InputError) as error:
            name = document.get("id") or document.get("vulnerability_id")
            reading.faults.append(f"{name}: {error}" if isinstance(name, str) else str(error))
    elif "numberOfChanges" in document:
        reading.recognised = True
        changes = [
            change for key in ("new", "updated") if isinstance(document.get(key), list) for change in document[key]
        ]
        reading.pointers += [str(change.get("cveId")) for change in changes if isinstance(change, dict)]
    elif "CVE_Items" in document or "CVE_data_meta" in document:
        raise InputError("NVD 1.1 and CVE JSON 4 are retired formats: use NVD 2.0 or CVE JSON 5")
    elif envelope := next((key for key in _ENVELOPES if _holds_records(document.get(key))), None):
        yield from _read(document[envelope], place, reading)
    else:
        yield from _read_object(document, place, reading)


def _read_items(items: list[object], place: str, reading: Reading) -> Iterator[Row]:
    reading.recognised |= not items
    places = (f"{place}, item {number}".removeprefix(", ") for number in count(1))
    if all(isinstance(item, list) and not any(map(_is_nested, item)) for item in items):
        cells = (["" if cell is None else str(cell) for cell in cast(list[object], item)] for item in items)
        yield from lists.table_rows(map(lists.Line, places, cells))
    else:
        for item, its_place in zip(items, places, strict=False):
            yield from _read(item, its_place, reading)


def _read_object(document: dict[Any, Any], place: str, reading: Reading) -> Iterator[Row]:
    """One that is in no published format: a row, rows by their ids, or a wrapper around rows."""
    if any(leading_ids(str(key)) for key in document):
        yield from (lists.object_row(f"key {key!r}", {key: value}) for key, value in document.items())
    elif is_entry(_flat_row(document)):
        yield lists.object_row(place, document)
    elif any(key in document for key in ("modified", "affected", "schema_version", "containers")):
        reading.faults.append("a record has no id")
    elif wrapped := [value for value in document.values() if _is_nested(value) and ids_in(str(value))]:
        for value in wrapped:
            yield from _read(value, place, reading)
    elif document:
        yield lists.object_row(place, document)


def _is_nested(value: object) -> bool:
    return isinstance(value, dict | list)


def _holds_records(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and all(map(_is_nested, value)))


def _flat_row(document: dict[Any, Any]) -> Row:
    """The fields that hold a value or a list of values, and no record."""
    return lists.object_row("", {key: value for key, value in document.items() if not _holds_records(value)})


def _reader(document: dict[str, Any]) -> Callable[[Any], Record] | None:
    if "cveMetadata" in document:
        return cve5.read
    if "id" in document and any(key in document for key in _NVD_KEYS):
        reader = nvd.read
    elif "id" in document and any(key in document for key in _OSV_KEYS):
        reader = osv.read
    elif "vulnerability_id" in document:
        reader = project_kb.read
    else:
        return None
    return None if _is_users_row(document) else reader


def _is_users_row(document: dict[str, Any]) -> bool:
    """It shares some keys with a published format, whose reader would drop its link or its CVE."""
    if any(document.get(key) and _holds_records(document[key]) for key in _RECORD_LISTS):
        return False
    row = _flat_row({key: value for key, value in document.items() if key not in _TEXT_KEYS})
    return bool(urls_in(row.text) or ids_in(row.text))


def _read_record(reader: Callable[[Any], Record], document: dict[str, Any]) -> Record:
    try:
        return reader(document)
    except msgspec.ValidationError:
        # Some writers put null for a field that they lack. That is rare, so only a failed record pays for the copy.
        return reader(_without_nulls(document))


def _without_nulls(value: Any, depth: int = 10) -> Any:
    if isinstance(value, dict) and depth:
        return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list) and depth:
        return [_without_nulls(item, depth - 1) for item in value if item is not None]
    return value


def _read_rows(rows: Iterable[Row], address: str, reading: Reading) -> None:
    """A list may give an id on several rows. Each file is a source of its own, so lists add to one another."""
    by_id: dict[str, list[Record]] = {}
    for row in rows:
        try:
            for record in read_row(row):
                by_id.setdefault(record.advisory.id.upper(), []).append(record)
        except InputError as error:
            reading.faults.append(f"{row.place}: {error}" if row.place else str(error))
    source = f"{LIST}:{address!a}"
    reading.records += [Record(source, merge(same[0].advisory.id, same)) for same in by_id.values()]
