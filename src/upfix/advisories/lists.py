"""A user's own list of ids and links, as CSV or as JSON objects."""

import csv
import io
import re
from collections.abc import Iterator

from upfix.advisories.links import read_link
from upfix.advisories.record import Record, make_record
from upfix.errors import InputError

LIST = "list"
_ID_COLUMNS = ("id", "cve", "cveid", "advisory", "advisoryid", "vulnerability", "vulnerabilityid")
_LINK_COLUMNS = ("link", "links", "url", "urls", "commit", "commiturl", "commitlink", "fix", "patch", "reference")
_URL = re.compile(r"""https?://[^\s"'|]+?(?=[,;]?(?:[\s"'|]|$)|[,;]https?://)""", re.IGNORECASE)


def is_row(document: dict[str, object]) -> bool:
    columns = set(map(_column, document))
    return not columns.isdisjoint(_ID_COLUMNS) and not columns.isdisjoint(_LINK_COLUMNS)


def read(document: dict[str, object]) -> Record:
    row = {_column(name): str(value).strip() for name, value in document.items()}
    ids = [row[column] for column in _ID_COLUMNS if row.get(column)]
    name = next((name for name in ids if not name.isdigit()), "".join(ids[:1]))
    cells = " ".join(row.get(column, "") for column in _LINK_COLUMNS).strip()
    if cells and not _URL.search(cells):
        raise InputError(f"the link of {name} is not an http or https URL: {cells[:80]}")
    return make_record(LIST, name, description=row.get("description", ""), links=map(read_link, _URL.findall(cells)))


def csv_rows(text: str) -> Iterator[dict[str, object]] | None:
    """The rows of a table with a header, or of `id,link` lines with none. None where the text is neither."""
    text = re.sub(r"\A(?:[\s,;]*[\r\n]|(?:sep=.|#.*)\r?\n)+", "", text)
    if not (delimiter := re.search(r"[,;\t]", text[:1000])):
        return None
    rows = (row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter[0]) if "".join(row).strip())
    first = next(rows, [])
    if is_row(dict.fromkeys(first)):
        return (dict(zip(first, row, strict=False)) for row in rows)
    if len(first) > 1 and re.fullmatch(r"\s*[\w.-]+\s*", first[0]) and _URL.match(first[1].strip()):
        return ({"id": row[0], "link": " ".join(row[1:])} for row in (first, *rows) if not row[0].startswith("#"))
    return None


def _column(name: str) -> str:
    return re.sub(r"[^a-z]", "", str(name).lower())
