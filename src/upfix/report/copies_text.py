"""The inventory that a scan opens with: each copy, its release, what it lacks, and the release that has it all."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from upfix.advisories.versions import version_of_tag
from upfix.api.scan import ScanReport
from upfix.report.plain import count, one_line, short
from upfix.results import Checked, Copy, Finding, Status

_HEADS = ("Copy", "Project", "Release", "Lacks", "Update to")
_MOST_ROWS = 40
"""About a screen. Past it, the copies with nothing to do are only counted."""
_WITH_NO_FINDING = {
    Checked.CONTENT: "nothing",
    Checked.DECLARED_RELEASE: "nothing, by its release",
    Checked.NO_ADVISORY: "no advisory",
    Checked.SKIPPED: "not looked up",
}


def print_copies(out: Console, report: ScanReport, *, every: bool = False) -> None:
    """Those with something to do come first."""
    copies = report.copies
    if not copies:
        return
    unread = {file.path for file in report.unread}
    urgent = [copy for copy, to_do in copies.items() if to_do]
    urgent += [copy for copy, to_do in copies.items() if not to_do and copy.path in unread]
    rest = [copy for copy, to_do in copies.items() if not to_do and copy.path not in unread]
    is_folded = len(copies) > _MOST_ROWS and not every
    rows = [copy_cells(copy, copies[copy], copy.path in unread) for copy in (urgent if is_folded else urgent + rest)]
    if rows:
        _print_rows(out, [[Text(head, "dim") for head in _HEADS], *rows])
    if is_folded and rest:
        more = count(len(rest), "copy", "copies")
        out.print(f"{more} with nothing to do; --all lists them", style="dim")
    out.print()


def _print_rows(out: Console, rows: list[list[Text]]) -> None:
    """A column with nothing in it is left out."""
    columns = [column for column in zip(*rows, strict=True) if any(cell.plain for cell in column[1:])]
    widths = [max(cell.cell_len for cell in column) for column in columns]
    for row in zip(*columns, strict=True):
        line = Text("  ").join(cell + " " * (width - cell.cell_len) for cell, width in zip(row, widths, strict=True))
        line.rstrip()
        out.print(line, soft_wrap=True)


def copy_cells(copy: Copy, to_do: list[Finding], is_unread: bool) -> list[Text]:
    cells = (copy.path, copy.name or "unknown", _release(copy))
    return [*(Text(one_line(cell)) for cell in cells), _lacks(copy, to_do, is_unread), Text(_upgrade(copy, to_do))]


def _release(copy: Copy) -> str:
    """The content's word, and the tree's where that is another."""
    if copy.is_fragment:
        return "a fragment"
    if not (copy.release and copy.declared_release):
        return copy.release or copy.declared_release
    first, _, last = map(version_of_tag, copy.release.partition(" to "))
    declared = version_of_tag(copy.declared_release)
    agrees = first and declared and first <= declared <= (last or first)
    return copy.release if agrees else f"{copy.release}, declared as {copy.declared_release}"


def _lacks(copy: Copy, to_do: list[Finding], is_unread: bool) -> Text:
    counts = Counter(finding.status for finding in to_do)
    words = [f"{counts[status]} {status}" for status in Status if counts[status]]
    if is_unread:
        words.append("not checked")
    if words:
        return Text(", ".join(words), "red" if counts[Status.MISSING] or counts[Status.PARTIAL] else "yellow")
    return Text(_WITH_NO_FINDING.get(copy.checked, "not checked, excused"), "dim")


def _upgrade(copy: Copy, to_do: list[Finding]) -> str:
    if not (to_do and copy.upgrade):
        return ""
    lacking = copy.upgrade.still_lacking
    but = f", for all but {short(lacking[0]) if len(lacking) == 1 else len(lacking)}" if lacking else ""
    return one_line(copy.upgrade.release) + but
