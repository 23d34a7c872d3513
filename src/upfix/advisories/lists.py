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
    row = [(_column(name), text) for name, value in document.items() if (text := str(value).strip())]

    def under(*columns: str) -> list[str]:
        return [text for wanted in columns for column, text in row if column == wanted]

    ids = under(*_ID_COLUMNS)
    name = next((name for name in ids if not name.isdigit()), "".join(ids[:1]))
    cells = " ".join(under(*_LINK_COLUMNS))
    if cells and not _URL.search(cells):
        raise InputError(f"the link of {name} is not an http or https URL: {cells[:80]}")
    description = ", ".join(under("description"))
    return make_record(LIST, name, description=description, links=map(read_link, _URL.findall(cells)))


def csv_rows(text: str) -> Iterator[dict[str, object]] | None:
    """The rows of a table with a header, or of `id,link` lines with none. None where the text is neither."""
    text = re.sub(r"\A(?:[\s,;]*[\r\n]|(?:sep=.|#.*)\r?\n)+", "", text)
    for line in islice(re.finditer(r"[^\r\n]+", text), _MOST_TITLE_LINES):
        delimiter = max(",;\t", key=line[0].count)
        cells = next(csv.reader([line[0][:2000]], delimiter=delimiter))
        if is_row(dict.fromkeys(cells)):
            return (_by_column(cells, row) for row in _rows(text[line.end() :], delimiter))
    if first := re.match(r"""["' ]*[\w.-]+["' ]*([,;\t])["' ]*https?://""", text):
        return ({"id": row[0], "link": " ".join(row[1:])} for row in _rows(text, first[1]))
    return None


def _by_column(header: list[str], row: list[str]) -> dict[str, object]:
    """Numbered, since a name may be repeated. Cells past the header belong to its last column."""
    return {f"{header[min(place, len(header) - 1)]} {place}": cell for place, cell in enumerate(row)}


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    # Unless it is strict, the reader lets a quote that is left open swallow the rows after it.
    lines = io.StringIO(re.sub(r'" +(?=[,;\t\r\n])', '"', text), newline="")
    last = "the header"
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if "".join(row).strip() and not row[0].startswith("#"):
                yield row
                last = repr(row[0][:60])
    except csv.Error as error:
        raise InputError(
            f"the row after {last} has a stray quote or a huge cell, and ends the list: {error}"
        ) from error


def _column(name: str) -> str:
    return re.sub(r"[^a-z]", "", str(name).lower())
