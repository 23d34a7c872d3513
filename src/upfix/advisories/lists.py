"""The rows of a user's own list of advisories, from a table, from lines of text or from JSON objects."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from upfix.advisories.ids import ids_in
from upfix.advisories.rows import Cell, Column, Row, column_of, is_entry, leading_ids, urls_in

_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 20_000
_COMMENT = re.compile(r"\s*(#+|//)(\s+[^\d\s]|CVE|GHSA)", re.IGNORECASE)
"""A remark, or a row that is switched off. `#412` is a ticket's number."""


class Line(NamedTuple):
    """A table's row before its headings are known."""

    place: str
    cells: Sequence[str]


def split_text(text: str, faults: list[str]) -> Iterator[Line]:
    """The lines of CSV, TSV or plain text. One that cannot be split is added to `faults`, and the rest is read."""
    delimiter = _delimiter(text)
    # Unless it is strict, the reader lets a quote that is left open swallow the rows after it.
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", re.sub(r'" +(?=[,;|\t\r\n]|\Z)', '"', text))
    start = 0
    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield Line(f"line {start + 1}", next(reader, []))
            start += reader.line_num
        except csv.Error as error:
            faults.append(f"line {start + 1}: it has a stray quote or a huge cell ({error})")
            start += 1


def table_rows(lines: Iterable[Line]) -> Iterator[Row]:
    """Each row under its headings. Only titles above the header, empty rows and comments are left out."""
    filled = [line for line in lines if any(character.isalnum() for cell in line.cells for character in cell)]
    first = _header_position(filled)
    columns: list[Column] = []
    owner: list[Cell] = []
    for position, line in enumerate(filled):
        if position == first or _is_header(line):
            columns = [column_of(heading) for heading in line.cells]
            continue
        row = _row(line, columns)
        if _is_comment(line) or (position < first and not (is_entry(row) and urls_in(row.text))):
            owner = []
        elif owner and _is_lone_link(line):
            yield Row(row.place, [*owner, *row.cells])
        else:
            # In plain text, the links of an id may follow it on lines of their own.
            heads_links = len(line.cells) == 1 and not urls_in(row.text)
            owner = [Cell(Column.ID, name) for name in leading_ids(row.text)] if heads_links else []
            yield row


def object_row(place: str, fields: Mapping[object, object]) -> Row:
    """The keys are the headings. A key that is an id is a cell itself."""
    cells = [Cell(Column.ID, key) for key in map(str, fields) if leading_ids(key)]
    return Row(place, [*cells, *_cells(fields, Column.UNKNOWN)])


def _cells(value: object, column: Column) -> Iterator[Cell]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            is_settled = column in (Column.INTRODUCED, Column.RELATED)
            yield from _cells(item, column if is_settled else column_of(str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _cells(item, column)
    elif value is not None and not isinstance(value, bool):
        yield Cell(column, str(value))


def _delimiter(text: str) -> str:
    """The one that most lines have. A wrong choice loses little, since ids and links are found inside cells too."""
    lines = re.sub(r'"[^"]*"', "", text[:_SAMPLE_CHARACTERS]).splitlines()
    return max(_DELIMITERS, key=lambda delimiter: sum(delimiter in line for line in lines))


def _row(line: Line, columns: Sequence[Column]) -> Row:
    headed = zip(chain(columns, repeat(Column.UNKNOWN)), line.cells, strict=False)
    return Row(line.place, [Cell(*pair) for pair in headed])


def _holds_data(line: Line) -> bool:
    text = " ".join(line.cells)
    return bool(ids_in(text) or urls_in(text))


def _is_header(line: Line) -> bool:
    if _holds_data(line):
        return False
    columns = {column_of(cell) for cell in line.cells if not re.search(r"\d\d", cell)}
    return bool(columns & {Column.CVE, Column.ID}) and Column.LINK in columns


def _header_position(lines: Sequence[Line]) -> int:
    """Where no heading is known, the widest line above the first entry is the header. -1 with none."""
    above: list[int] = []
    for position, line in enumerate(lines):
        if _is_header(line):
            return position
        if is_entry(_row(line, ())):
            break
        if not _holds_data(line):
            above.append(position)

    def likeness(position: int) -> tuple[int, int]:
        headings = [cell for cell in lines[position].cells if cell.strip()]
        return len(headings), sum(column_of(cell) is not Column.UNKNOWN for cell in headings)

    return max(above, key=likeness, default=-1)


def _is_comment(line: Line) -> bool:
    return bool(_COMMENT.match(line.cells[0])) or (line.cells[0].startswith("#") and not _holds_data(line))


def _is_lone_link(line: Line) -> bool:
    text = " ".join(line.cells)
    return bool(urls_in(text)) and not ids_in(text)
