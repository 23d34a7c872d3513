"""A fix's relation graph as edges, and as text for Graphviz and Mermaid."""

import re
from typing import NamedTuple

from upfix.model import Fix, Patch, Relation, RelationType, Role
from upfix.report.plain import one_line

LABELS = {
    RelationType.MERGE: "merged by",
    RelationType.MIRROR: "mirrored by",
    RelationType.BETTER_SOLUTION: "refined by",
    RelationType.FIXING_OF_FIXING: "corrected by",
    RelationType.COLLABORATION: "completed by",
}


class Edge(NamedTuple):
    """Read as: `start` is `label` `end`."""

    start: str
    end: str
    relation: Relation

    @property
    def label(self) -> str:
        return LABELS[self.relation.type]

    @property
    def evidence(self) -> str:
        return one_line(f"{self.relation.type} ({self.relation.method}): {self.relation.evidence}")


def edges(fix: Fix) -> list[Edge]:
    commits = {patch.commit for patch in fix.patches}
    found = (
        Edge(other, r.subject, r) if r.type is RelationType.MERGE else Edge(r.subject, other, r)
        for r in fix.relations
        if r.subject
        for other in r.objects
    )
    return [edge for edge in found if {edge.start, edge.end} <= commits]


def separate(fix: Fix) -> dict[str, Relation]:
    """The patches that head an independent line of work, where more than one of those changes code."""
    code = {patch.commit for patch in fix.patches if patch.role is not Role.ANCILLARY}
    heads = {c: r for r in fix.relations if r.type is RelationType.SEPARATION for c in r.objects if c in code}
    return heads if len(heads) > 1 else {}


def lanes(fix: Fix) -> dict[str, list[Patch]]:
    """The patches by their first branch, those with a required patch first."""
    found: dict[str, list[Patch]] = {
        branch_of(fix, p): [] for p in sorted(fix.patches, key=lambda p: p.role is not Role.REQUIRED)
    }
    for patch in fix.patches:
        found[branch_of(fix, patch)].append(patch)
    return found


def caption(fix: Fix, patch: Patch) -> str:
    marks = {"inferred": patch.certainty == "inferred", "separate": patch.commit in separate(fix)}
    return ", ".join([f"{patch.commit[:8]} {patch.role}", *(mark for mark, holds in marks.items() if holds)])


def clipped(text: str, width: int) -> str:
    text = one_line(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def to_dot(fix: Fix) -> str:
    def quoted(*lines: str) -> str:
        escaped = (re.sub(r'["\\]', r"\\\g<0>", one_line(line)).replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    lines = [f"digraph {quoted(fix.id)} {{", '  node [shape=box, style=rounded, fontname="sans-serif"];']
    for number, (lane, patches) in enumerate(lanes(fix).items()):
        lines += [f"  subgraph cluster_{number} {{", f"    label={quoted(lane)};"]
        for patch in patches:
            label = quoted(caption(fix, patch), clipped(patch.subject, 50))
            lines.append(
                f"    {quoted(patch.commit)} [label={label}, penwidth={2 if patch.role is Role.REQUIRED else 1}];"
            )
        lines.append("  }")
    for edge in edges(fix):
        attributes = f"label={quoted(edge.label)}, tooltip={quoted(edge.evidence)}"
        lines.append(f"  {quoted(edge.start)} -> {quoted(edge.end)} [{attributes}];")
    return "\n".join([*lines, "}"])


def to_mermaid(fix: Fix) -> str:
    def quoted(*lines: str) -> str:
        escaped = (re.sub(r"[^\w ,./…-]", lambda match: f"#{ord(match[0])};", one_line(line)) for line in lines)
        return f'"{"<br>".join(escaped)}"'

    nodes = {patch.commit: f"p{number}" for number, patch in enumerate(fix.patches)}
    lines = ["flowchart TB"]
    for number, (lane, patches) in enumerate(lanes(fix).items()):
        lines.append(f"  subgraph lane{number}[{quoted(lane)}]")
        lines += [f"    {nodes[p.commit]}[{quoted(caption(fix, p), clipped(p.subject, 50))}]" for p in patches]
        lines.append("  end")
    for edge in edges(fix):
        arrow = "-.->" if edge.relation.type is RelationType.MIRROR else "-->"
        lines.append(f"  {nodes[edge.start]} {arrow}|{quoted(edge.label)}| {nodes[edge.end]}")
    return "\n".join(lines)


def branch_of(fix: Fix, patch: Patch) -> str:
    name = next(iter(patch.branches), patch.release or "no branch")
    return f"{patch.upstream.rpartition('/')[2]}: {name}" if len(fix.upstreams) > 1 else name
