"""A fix's relation graph as SVG. Each box and each arrow is a link to its evidence.

It is drawn with attributes alone, in the page's own text colour, so it suits light and dark and needs no style.
"""

import textwrap
from collections.abc import Callable
from math import atan2, ceil, degrees
from xml.etree.ElementTree import Element, SubElement, tostring

from upfix.advisories.links import commit_page
from upfix.model import Fix, RelationType
from upfix.report.graph import branch_of, clipped
from upfix.report.graph_layout import BOX_HEIGHT, BOX_WIDTH, Point, Route, lay_out
from upfix.report.graph_views import Arrow, Box, View, views
from upfix.report.plain import count, one_line

_MARGIN, _GAP, _LINE = 4, 12, 18
_FILE_WIDTH = 1000
_LEGEND_COLUMNS = 135
_BOX_COLUMNS = 29

# Each has a contrast of 3 with a light page and with a dark one.
_GREEN, _GREY = "#1a8542", "#6e7781"
_COLOURS = {
    RelationType.MERGE: "#8957e5",
    RelationType.MIRROR: "#1f6feb",
    RelationType.BETTER_SOLUTION: _GREEN,
    RelationType.FIXING_OF_FIXING: "#da3633",
    RelationType.COLLABORATION: "#a86a00",
}
_FILE_STYLE = "svg { color-scheme: light dark; color: CanvasText; background: Canvas }"


def drawings(fix: Fix, view: View) -> str:
    """For a page, an element for each part of a view. The page has the anchors `p-COMMIT`, `m-COMMIT` and `e-…`."""
    parts = (_drawing(fix, part, _anchor_in_page) for part in view.parts())
    return "".join(tostring(part, encoding="unicode") for part in parts)


def to_svg(fix: Fix) -> str:
    """A file with every view, one below the other, each with its arrows' evidence."""
    svg = _svg()
    svg.set("xmlns", "http://www.w3.org/2000/svg")
    _add(svg, "title", f"The patches of {fix.id} and their relations")
    _add(svg, "style", _FILE_STYLE)
    width, bottom = _FILE_WIDTH, 0
    for view in views(fix):
        heading = _add(svg, "text", view.merge.title if view.merge else fix.id, x=_GAP, y=bottom + 28, font_weight=600)
        heading.set("id", f"m-{view.merge.patch.commit}" if view.merge else "overview")
        left, top = _GAP, bottom + 40
        for part in (_drawing(fix, part, _address_in_file) for part in view.parts()):
            part_width, part_height = int(part.attrib["width"]), int(part.attrib["height"])
            if left > _GAP and left + part_width > width:
                left, top = _GAP, bottom + _GAP
            _add(svg, "g", transform=f"translate({left} {top})").extend(part)
            left += part_width + _GAP
            width, bottom = max(width, left), max(bottom, top + part_height)
        bottom = _legend(svg, view, bottom + _GAP)
    return tostring(_sized(svg, width, bottom + _GAP), encoding="unicode")


def _anchor_in_page(box: Box) -> str:
    return f"#{'m' if box.inside else 'p'}-{box.patch.commit}"


def _address_in_file(box: Box) -> str:
    return _anchor_in_page(box) if box.inside else commit_page(box.patch.upstream, box.patch.commit)


def _drawing(fix: Fix, part: View, address_of: Callable[[Box], str]) -> Element:
    numbers = {box.patch.commit: number for number, box in enumerate(part.boxes)}
    layout = lay_out(len(numbers), tuple((numbers[arrow.start], numbers[arrow.end]) for arrow in part.arrows))
    svg = _svg()
    inner = _add(svg, "g", transform=f"translate({_MARGIN} {_MARGIN})")
    for box, middle in zip(part.boxes, layout.boxes, strict=True):
        _box(inner, fix, box, middle, address_of(box))
    for arrow, route in zip(part.arrows, layout.routes, strict=True):
        _arrow(inner, arrow, route)
    return _sized(svg, ceil(layout.width) + 2 * _MARGIN, ceil(layout.height) + 2 * _MARGIN)


def _box(parent: Element, fix: Fix, box: Box, middle: Point, address: str) -> None:
    patch, colour = box.patch, _GREEN if box.is_planned else _GREY
    link = _add(parent, "a", href=address) if address else _add(parent, "g")
    link.set("transform", f"translate({middle[0] - BOX_WIDTH / 2:g} {middle[1] - BOX_HEIGHT / 2:g})")
    _add(link, "title", f"{patch.subject}: {patch.reason}")
    frame = _add(link, "rect", width=BOX_WIDTH, height=BOX_HEIGHT, rx=6, fill=colour, fill_opacity=0.1, stroke=colour)
    frame.attrib |= {"stroke-width": "2"} if box.is_planned else {"stroke-dasharray": "4 3"}
    if box.inside:
        heading, words = box.title, f"▸ Open its {count(len(box.inside), 'commit')}"
    else:
        mark = ", inferred" if patch.certainty == "inferred" else ""
        heading, words = f"{patch.commit[:8]} {patch.role}{mark}", patch.subject
    # A nested drawing cuts off what is wider than the box, whatever the reader's font.
    texts = _add(link, "svg", x=8, width=BOX_WIDTH - 12, height=BOX_HEIGHT, font_size=12)
    _add(texts, "text", clipped(heading, _BOX_COLUMNS), y=18, font_weight=600)
    _add(texts, "text", clipped(words, _BOX_COLUMNS), y=35)
    facts = _add(texts, "text", y=52, font_size=11)
    _add(facts, "tspan", clipped(branch_of(fix, patch), _BOX_COLUMNS), font_weight=600)
    _add(facts, "tspan", patch.release if patch.branches else "", dx=8, fill_opacity=0.75)


def _arrow(parent: Element, arrow: Arrow, route: Route) -> None:
    kind = arrow.edges[0].relation.type
    start, *controls = (f"{x:g} {y:g}" for x, y in route.curve)
    (x, y), (end_x, end_y) = route.tip, route.curve[-1]
    link = _add(parent, "a", href=f"#{arrow.anchor}")
    _add(link, "title", "; ".join(edge.evidence for edge in arrow.edges))
    line = _add(link, "path", d=f"M{start}C{' '.join(controls)}", fill="none", stroke=_COLOURS[kind], stroke_width=2)
    if kind is RelationType.MIRROR:
        line.set("stroke-dasharray", "6 3")
    turn = f"translate({x:g} {y:g}) rotate({degrees(atan2(y - end_y, x - end_x)):.0f})"
    _add(link, "path", d="M0 0l-11 -5v10z", fill=_COLOURS[kind], transform=turn)
    _add(link, "text", arrow.label, x=route.label[0], y=route.label[1] + 4, font_size=11, text_anchor="middle")


def _legend(svg: Element, view: View, y: int) -> int:
    """Returns where it ends."""
    for arrow in view.arrows:
        entry = _add(svg, "g", id=arrow.anchor, font_size=12)
        for edge in arrow.edges:
            sentence = f"{edge.start[:8]} is {edge.label} {edge.end[:8]}"
            _add(entry, "text", sentence, x=_GAP, y=(y := y + _LINE + 4), font_weight=600)
            for line in textwrap.wrap(edge.evidence, _LEGEND_COLUMNS):
                _add(entry, "text", line, x=_GAP, y=(y := y + _LINE))
    return y


def _svg() -> Element:
    return Element("svg", {"fill": "currentColor", "font-family": "system-ui, sans-serif"})


def _sized(svg: Element, width: int, height: int) -> Element:
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return svg


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    element = SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    if text:
        element.text = one_line(text).translate({0xFFFE: None, 0xFFFF: None})  # the two left that XML forbids
    return element
