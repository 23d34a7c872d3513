"""A fix's relation graph as SVG: a lane for each branch, a card for each patch, and each edge's evidence below.

It is drawn with attributes alone, in the page's own text colour, so it suits light and dark and needs no style.
"""

import textwrap
from xml.etree.ElementTree import Element, SubElement, tostring

from upfix.model import Fix, Patch, RelationType, Role
from upfix.report.graph import Edge, caption, clipped, edges, lanes
from upfix.report.plain import one_line

_CARD_WIDTH, _CARD_HEIGHT = 264, 62
_LANE_WIDTH, _ROW_HEIGHT = 340, 106
_MARGIN, _HEADER, _LINE = 12, 70, 18
_LEAST_WIDTH = 680
_CHARACTER = 7
"""A generous width for one character of the legend."""

# Each has a contrast of 4.5 with the white number on it, and of 3 with a dark page.
_GREEN, _GREY = "#1a8542", "#6e7781"
_COLOURS = {
    RelationType.MERGE: "#8957e5",
    RelationType.MIRROR: "#1f6feb",
    RelationType.BETTER_SOLUTION: _GREEN,
    RelationType.FIXING_OF_FIXING: "#da3633",
    RelationType.COLLABORATION: "#a86a00",
}
_FILE_STYLE = "svg { color-scheme: light dark; color: CanvasText; background: Canvas }"

_Cell = tuple[int, int]


def to_svg(fix: Fix, *, standalone: bool = True) -> str:
    """A file of its own or, with `standalone=False`, an element for a page that lists the numbered edges itself."""
    columns, links = lanes(fix), edges(fix)
    cells = _cells(fix, columns, links)
    bottom = _HEADER + _ROW_HEIGHT * (1 + max((row for _, row in cells.values()), default=0)) - _MARGIN
    width = max(_LANE_WIDTH * len(columns), _LEAST_WIDTH * standalone)
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "fill": "currentColor"})
    svg.attrib |= {"font-family": "system-ui, sans-serif", "font-size": "13"}
    _add(svg, "title", f"The patches of {fix.id} and their relations")
    if standalone:
        _add(svg, "style", _FILE_STYLE)
    for column, lane in enumerate(columns):
        left = column * _LANE_WIDTH
        _add(svg, "rect", x=left, width=_LANE_WIDTH - 6, height=bottom, rx=8, fill=_GREY, fill_opacity=0.09)
        _add(svg, "text", clipped(lane, 38), x=left + _MARGIN, y=26, font_weight=600)
    for patch in fix.patches:
        _card(svg, fix, patch, cells[patch.commit])
    for number, edge in enumerate(links, 1):
        _arrow(svg, edge, number, sum(e.end == edge.end for e in links[number:]), cells[edge.start], cells[edge.end])
    height = _legend(svg, links, bottom + 2 * _MARGIN, width) if standalone else bottom
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return tostring(svg, encoding="unicode")


def _cells(fix: Fix, columns: dict[str, list[Patch]], links: list[Edge]) -> dict[str, _Cell]:
    """Rows follow the order of the patches. A mirror shares its original's row, where that has room."""
    column_of = {patch.commit: column for column, patches in enumerate(columns.values()) for patch in patches}
    originals = {edge.end: edge.start for edge in links if edge.relation.type is RelationType.MIRROR}
    cells: dict[str, _Cell] = {}
    rows = 0
    for patch in fix.patches:
        column, beside = column_of[patch.commit], cells.get(originals.get(patch.commit, ""))
        row = beside[1] if beside and (column, beside[1]) not in cells.values() else rows
        cells[patch.commit], rows = (column, row), max(rows, row + 1)
    return cells


def _corner(cell: _Cell) -> tuple[int, int]:
    return cell[0] * _LANE_WIDTH + _MARGIN, _HEADER + cell[1] * _ROW_HEIGHT


def _card(svg: Element, fix: Fix, patch: Patch, cell: _Cell) -> None:
    x, y = _corner(cell)
    required = patch.role is Role.REQUIRED
    colour = _GREEN if required else _GREY
    card = _add(svg, "g")
    _add(card, "title", f"{patch.subject}: {patch.reason}")
    box = _add(card, "rect", x=x, y=y, width=_CARD_WIDTH, height=_CARD_HEIGHT, rx=6, fill=colour, fill_opacity=0.1)
    box.attrib |= {"stroke": colour, "stroke-width": "2"} if required else {"stroke": colour, "stroke-dasharray": "4 3"}
    _add(card, "text", caption(fix, patch), x=x + 10, y=y + 19, font_weight=600)
    _add(card, "text", clipped(patch.subject, 36), x=x + 10, y=y + 37, font_size=12)
    facts = ", ".join(filter(None, [patch.authored[:10], patch.release, patch.source]))
    _add(card, "text", clipped(facts, 40), x=x + 10, y=y + 54, font_size=11, fill_opacity=0.75)


def _arrow(svg: Element, edge: Edge, number: int, slot: int, start: _Cell, end: _Cell) -> None:
    """Along the gaps between cards, so that it crosses none. `slot` is its place among those that end at one card."""
    (x1, y1), (x2, y2) = _corner(start), _corner(end)
    shift = (number % 4) * 9
    gutter, over = x1 + _CARD_WIDTH + 18 + shift, y2 - 36 + shift // 4
    entry = x2 + 24 + slot % 10 * 24
    badge, head = (entry, y2 - 19), f"M{entry} {y2}l-5 -8h10z"
    if end == (start[0], start[1] + 1):
        path = f"M{entry} {y1 + _CARD_HEIGHT}V{y2}"
    elif end == (start[0] + 1, start[1]) and not slot:
        middle = y1 + _CARD_HEIGHT // 2
        path, badge, head = f"M{x1 + _CARD_WIDTH} {middle}H{x2}", (x2 - 24, middle), f"M{x2} {middle}l-8 -5v10z"
    else:
        path = f"M{x1 + _CARD_WIDTH} {y1 + 8 + shift // 2}H{gutter}V{over}H{entry}V{y2}"
    colour = _COLOURS[edge.relation.type]
    group = _add(svg, "g")
    _add(group, "title", edge.evidence)
    _add(group, "path", d=path, fill="none", stroke=colour, stroke_width=2, stroke_linejoin="round")
    _add(group, "path", d=head, fill=colour)
    _badge(group, number, colour, *badge)


def _badge(parent: Element, number: int, colour: str, x: int, y: int) -> None:
    _add(parent, "circle", cx=x, cy=y, r=9, fill=colour)
    _add(parent, "text", str(number), x=x, y=y + 4, fill="#fff", font_size=11, font_weight=600, text_anchor="middle")


def _legend(svg: Element, links: list[Edge], y: int, width: int) -> int:
    """Returns where it ends."""
    for number, edge in enumerate(links, 1):
        _badge(svg, number, _COLOURS[edge.relation.type], _MARGIN + 9, y - 4)
        _add(svg, "text", f"{edge.start[:8]} is {edge.label} {edge.end[:8]}", x=_MARGIN + 26, y=y, font_weight=600)
        for line in textwrap.wrap(edge.evidence, (width - 50) // _CHARACTER):
            _add(svg, "text", line, x=_MARGIN + 26, y=(y := y + _LINE), font_size=12)
        y += _LINE + 8
    return y - _MARGIN


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    element = SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    element.text = one_line(text).translate({0xFFFE: None, 0xFFFF: None})  # the two characters left that XML forbids
    return element
