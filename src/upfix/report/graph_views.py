"""A fix's relation graph in views: an overview in which a merge is one box, and the inside of each merge."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from upfix.model import Fix, Patch, RelationType, Role
from upfix.report.graph import Edge, edges

_PULL_NUMBER = re.compile(r"(?:pull request |\()(#\d+)")


@dataclass(frozen=True, slots=True)
class Box:
    patch: Patch
    inside: tuple[Patch, ...] = ()
    """For a merge, the patches that are folded into it."""

    @property
    def title(self) -> str:
        """For a merge."""
        number = _PULL_NUMBER.search(self.patch.subject)
        return f"Pull request {number[1]}" if number else f"Merge {self.patch.commit[:8]}"

    @property
    def is_planned(self) -> bool:
        return any(patch.is_planned for patch in (self.patch, *self.inside))


@dataclass(frozen=True, slots=True)
class Arrow:
    """All of the edges from one box to another."""

    start: str
    end: str
    edges: tuple[Edge, ...]

    @property
    def anchor(self) -> str:
        first = self.edges[0]
        return f"e-{first.start[:12]}-{first.end[:12]}"

    @property
    def label(self) -> str:
        return self.edges[0].label + (f" +{len(self.edges) - 1}" if self.edges[1:] else "")


@dataclass(frozen=True, slots=True)
class View:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    merge: Box | None = None
    """The box whose inside this is. None for the overview."""
    merge_evidence: str = ""

    def parts(self) -> list["View"]:
        """Those that no arrow joins, the largest first. Each is drawn alone, so that they can wrap like words."""
        groups = {box.patch.commit: {box.patch.commit} for box in self.boxes}
        for arrow in self.arrows:
            joined = groups[arrow.start] | groups[arrow.end]
            groups |= dict.fromkeys(joined, joined)
        return [
            View(
                tuple(box for box in self.boxes if box.patch.commit in group),
                tuple(arrow for arrow in self.arrows if arrow.start in group),
            )
            for group in sorted(dict.fromkeys(map(frozenset, groups.values())), key=len, reverse=True)
        ]


def views(fix: Fix) -> list[View]:
    """The overview comes first. It leaves out tests and documents that are related to nothing."""
    patches, links = {patch.commit: patch for patch in fix.patches}, edges(fix)
    folded = _folded(links)
    merges = {edge.end: edge.evidence for edge in links if folded.get(edge.start) is edge}
    box_of = {commit: folded[commit].end if commit in folded else commit for commit in patches}
    boxes = {
        commit: Box(patch, tuple(patches[other] for other in patches if other in folded and box_of[other] == commit))
        for commit, patch in patches.items()
    }
    related = {commit for edge in links for commit in (edge.start, edge.end)}
    shown = [c for c, patch in patches.items() if c in related or patch.role is not Role.ANCILLARY] or list(patches)
    found = [View(tuple(boxes[commit] for commit in shown if commit not in folded), _arrows(links, box_of))]
    for merge in (commit for commit in patches if commit in merges):
        inside = {patch.commit: patch.commit for patch in boxes[merge].inside}
        found.append(View(tuple(map(boxes.__getitem__, inside)), _arrows(links, inside), boxes[merge], merges[merge]))
    return found


def _folded(links: Sequence[Edge]) -> dict[str, Edge]:
    """For each patch, the edge to the smallest merge that holds it. One that holds others itself stays in sight."""
    merged = [edge for edge in links if edge.relation.type is RelationType.MERGE]
    merges = {edge.end for edge in merged}
    largest_first = sorted(merged, key=lambda edge: -len(edge.relation.objects))
    return {edge.start: edge for edge in largest_first if edge.start not in merges}


def _arrows(links: Sequence[Edge], box_of: Mapping[str, str]) -> tuple[Arrow, ...]:
    between: dict[tuple[str, str], list[Edge]] = {}
    for edge in links:
        if edge.start in box_of and edge.end in box_of and box_of[edge.start] != box_of[edge.end]:
            between.setdefault((box_of[edge.start], box_of[edge.end]), []).append(edge)
    return tuple(Arrow(start, end, tuple(own)) for (start, end), own in between.items())
