"""From the bytes of a file to records. The format is recognised by content."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import msgspec

from upfix.advisories import cve5, lists, nvd, osv, project_kb
from upfix.advisories.merging import merge
from upfix.advisories.record import Record
from upfix.errors import InputError

_OSV_KEYS = ("modified", "affected", "references", "details", "summary", "aliases", "schema_version")
_MOST_GROWTH = 100
_NVD_KEYS = ("sourceIdentifier", "lastModified", "vulnStatus", "descriptions")


@dataclass(slots=True)
class Reading:
    """What one file or answer held."""

    records: list[Record] = field(default_factory=list)
    pointers: list[str] = field(default_factory=list)
    """Ids that it lists as changed, without their records."""
    faults: list[str] = field(default_factory=list)
    recognised: bool = False


def read_document(data: bytes, address: str) -> Reading:
    """Every record in a JSON, JSON Lines, YAML or CSV text. A broken one is a fault, and does not stop the rest."""
    reading = Reading()
    try:
        for document in _documents(data, reading):
            _read(document, reading)
    except (InputError, csv.Error, RecursionError) as error:
        reading.faults.append("it is nested too deeply" if isinstance(error, RecursionError) else str(error))
    if any(record.source == lists.LIST for record in reading.records):
        reading.records = _join_rows(reading.records, address)
    return reading


def _documents(data: bytes, reading: Reading) -> Iterable[object]:
    text = data.decode(json.detect_encoding(data), errors="replace").strip()
    if text.startswith(("{", "[")):
        return _json_documents(text, reading)
    if text.startswith("<"):
        raise InputError("it is an HTML or XML page, not an advisory")
    if (rows := lists.csv_rows(text)) is not None:
        reading.recognised = True
        return rows
    import yaml

    try:
        documents = list(yaml.load_all(text, _yaml_loader()))
    except yaml.YAMLError as error:
        raise InputError(f"it is not JSON, CSV or valid YAML: {' '.join(str(error).split())}") from error
    if "*" in text and _size(documents, {}) > _MOST_GROWTH * len(text):
        raise InputError(f"its YAML aliases make it over {_MOST_GROWTH} times as large")
    return documents


def _size(value: object, known: dict[int, int]) -> int:
    if not isinstance(value, list | dict):
        return 1 + len(str(value))
    if id(value) not in known:
        known[id(value)] = 1 + sum(
            _size(item, known) for item in (value.values() if isinstance(value, dict) else value)
        )
    return known[id(value)]


def _json_documents(text: str, reading: Reading) -> Iterator[object]:
    try:
        yield msgspec.json.decode(text)
        return
    except msgspec.DecodeError as error:
        lines = re.split(r"\r\n?|\n", text)
        if len(lines) < 2 or not any(line.startswith("{") and line.rstrip().endswith("}") for line in lines):
            raise InputError(str(error)) from error
    for number, line in enumerate(lines, 1):
        try:
            yield msgspec.json.decode(line.strip() or "[]")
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


def _read(document: object, reading: Reading) -> None:
    if isinstance(document, list):
        reading.recognised |= not document
        for item in document:
            _read(item, reading)
    elif not isinstance(document, dict):
        return
    elif reader := _reader(document):
        reading.recognised = True
        try:
            reading.records.append(_read_record(reader, document))
        except (msgspec.ValidationError, InputError) as error:
            name = document.get("id") or document.get("vulnerability_id")
            reading.faults.append(
                f"{name}: {error}" if isinstance(name, str) and reader is not lists.read else str(error)
            )
    elif "numberOfChanges" in document:
        reading.recognised = True
        changes = [
            change for key in ("new", "updated") if isinstance(document.get(key), list) for change in document[key]
        ]
        reading.pointers += [str(change.get("cveId")) for change in changes if isinstance(change, dict)]
    elif "CVE_Items" in document or "CVE_data_meta" in document:
        raise InputError("NVD 1.1 and CVE JSON 4 are retired formats: use NVD 2.0 or CVE JSON 5")
    elif envelope := next((key for key in ("vulnerabilities", "vulns", "cve") if key in document), None):
        _read(document[envelope], reading)
    elif any(key in document for key in ("modified", "affected", "schema_version", "containers")):
        reading.faults.append("a record has no id")


def _reader(document: dict[str, Any]) -> Callable[[Any], Record] | None:
    if "cveMetadata" in document:
        return cve5.read
    if "id" in document and any(key in document for key in _NVD_KEYS):
        return nvd.read
    if "id" in document and any(key in document for key in _OSV_KEYS):
        return osv.read
    if lists.is_row(document):
        return lists.read
    return project_kb.read if "vulnerability_id" in document else None


def _read_record(reader: Callable[[Any], Record], document: dict[str, Any]) -> Record:
    # Some writers put null for a field that they lack. That is rare, so only a failed record pays for the copy.
    if reader is not lists.read:
        try:
            return reader(document)
        except msgspec.ValidationError:
            pass
    return reader(_without_nulls(document))


def _without_nulls(value: Any, depth: int = 10) -> Any:
    if isinstance(value, dict) and depth:
        return {key: _without_nulls(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list) and depth:
        return [_without_nulls(item, depth - 1) for item in value if item is not None]
    return value


def _join_rows(records: list[Record], address: str) -> list[Record]:
    """A list may give an id on several rows. Each file is a source of its own, so lists add to one another."""
    rows: dict[str, list[Record]] = {}
    for record in records:
        if record.source == lists.LIST:
            rows.setdefault(record.advisory.id.upper(), []).append(record)
    source = f"{lists.LIST}:{address!a}"
    joined = [replace(same[0], source=source, advisory=merge(same[0].advisory.id, same)) for same in rows.values()]
    return [*(record for record in records if record.source != lists.LIST), *joined]
