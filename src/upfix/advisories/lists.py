"""A user's own list of ids and links, as CSV or as JSON objects."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from upfix.advisories.links import read_link
from upfix.advisories.record import Record, make_record
from upfix.errors import InputError

LIST = "list"
_MOST_TITLE_LINES = 10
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
    for line in islice(re.finditer(r"[^\r\n]+", text), _MOST_TITLE_LINES):
        delimiter = max(",;\t", key=line[0].count)
        cells = next(csv.reader([line[0][:2000]], delimiter=delimiter))
        if is_row(dict.fromkeys(cells)):
            return (dict(zip(cells, row, strict=False)) for row in _rows(text[line.end() :], delimiter))
    if first := re.match(r"""["' ]*[\w.-]+["' ]*([,;\t])["' ]*https?://""", text):
        return ({"id": row[0], "link": " ".join(row[1:])} for row in _rows(text, first[1]))
    return None


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return (row for row in rows if "".join(row).strip() and not row[0].startswith("#"))


def _column(name: str) -> str:
    return re.sub(r"[^a-z]", "", str(name).lower())
