"""The sheets of an Excel or OpenDocument workbook, as lines of text cells."""

import io
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from upfix.advisories.lists import Line
from upfix.errors import InputError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""A zip, or the compound file of Excel 97."""


def is_workbook(zip_members: Collection[str]) -> bool:
    return "content.xml" in zip_members or any(name.startswith("xl/workbook.") for name in zip_members)


def sheets(data: bytes) -> list[list[Line]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return [_lines(workbook, name) for name in workbook.sheet_names]
    except (CalamineError, OSError) as error:
        raise InputError(f"it is not a spreadsheet that can be read: {error}") from error


def _lines(workbook: "CalamineWorkbook", name: str) -> list[Line]:
    """A cell also holds the address that it links, and a merged cell is repeated on each of its rows."""
    from python_calamine import HyperlinksNotSupported, MergedCellsNotSupported

    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    with suppress(HyperlinksNotSupported):
        for link in workbook.get_sheet_by_name(name, load_merged_cells=False, load_hyperlinks=True).hyperlinks:
            _add_text(rows, link.range, link.target or "")
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in workbook.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges:
            merged = "".join(cell for row in rows[top : top + 1] for cell in row[left : left + 1])
            _add_text(rows, ((top + 1, left), (bottom, left)), merged)
    return [Line(f"sheet {name!r}, row {number}", row) for number, row in enumerate(rows, 1)]


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _add_text(rows: list[list[str]], area: tuple[tuple[int, int], tuple[int, int]], text: str) -> None:
    (top, left), (bottom, right) = area
    for row in rows[top : bottom + 1]:
        row[left : right + 1] = [f"{cell} {text}".strip() for cell in row[left : right + 1]]
