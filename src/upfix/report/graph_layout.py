"""Where a graph's boxes, arrows and labels go, by Graphviz's layered layout.

Graphviz is given sizes alone, so no untrusted text reaches it, and it needs no font.
"""

import json
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

BOX_WIDTH, BOX_HEIGHT = 216, 60
LABEL_WIDTH, LABEL_HEIGHT = 96, 18
_POINTS_AN_INCH = 72
_LABEL = (
    f'<<table border="0" fixedsize="true" width="{LABEL_WIDTH}" height="{LABEL_HEIGHT}"><tr><td></td></tr></table>>'
)
_NARROW = 2 * BOX_WIDTH + LABEL_WIDTH
"""A drawing that runs to the right has two boxes and a label side by side, so it is never narrower than this."""
_GRAPHVIZ = Lock()
"""It keeps its state in globals."""

Point = tuple[float, float]


class Route(NamedTuple):
    curve: tuple[Point, ...]
    """A start, and then three points for each cubic Bézier segment."""
    tip: Point
    label: Point


class Layout(NamedTuple):
    """In pixels from the top left. A box and a label are given by their middles."""

    width: float
    height: float
    boxes: tuple[Point, ...]
    routes: tuple[Route, ...]


@lru_cache(maxsize=1024)
def lay_out(boxes: int, arrows: tuple[tuple[int, int], ...]) -> Layout:
    """Boxes are numbered from 0. Arrows run downwards or to the right, whichever takes less width."""
    if boxes == 1:
        return Layout(BOX_WIDTH, BOX_HEIGHT, ((BOX_WIDTH / 2, BOX_HEIGHT / 2),), ())
    downwards = _in_direction("TB", boxes, arrows)
    if downwards.width <= _NARROW:
        return downwards
    return min(downwards, _in_direction("LR", boxes, arrows), key=lambda layout: layout.width)


def _in_direction(direction: str, boxes: int, arrows: tuple[tuple[int, int], ...]) -> Layout:
    from pygraphviz import AGraph  # type: ignore[import-untyped]

    size = f"width={BOX_WIDTH / _POINTS_AN_INCH:.3f}, height={BOX_HEIGHT / _POINTS_AN_INCH:.3f}"
    statements = [
        f"graph [rankdir={direction}, nodesep=0.2, ranksep=0.45]",
        f'node [shape=box, fixedsize=true, label="", {size}]',
        *map(str, range(boxes)),
        *(f"{start} -> {end} [id={number}, label={_LABEL}]" for number, (start, end) in enumerate(arrows)),
    ]
    with _GRAPHVIZ:
        graph = AGraph(string=f"digraph {{ {'; '.join(statements)} }}")
        drawn = json.loads(graph.draw(format="json0", prog="dot"))
        graph.close()
    _, _, width, height = map(float, drawn["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.split(","))
        return round(x, 1), round(height - y, 1)

    def route(edge: dict[str, Any]) -> Route:
        tip, *curve = map(point, edge["pos"].removeprefix("e,").split())
        return Route(tuple(curve), tip, point(edge["lp"]))

    edges = sorted(drawn["edges"], key=lambda edge: int(edge["id"]))
    return Layout(width, height, tuple(point(node["pos"]) for node in drawn["objects"]), tuple(map(route, edges)))
