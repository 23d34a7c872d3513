"""Makes a fix consistent after a correction: its plan holds each change once, loses none unasked, and is in order."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from upfix.errors import InputError
from upfix.model import Fix, Patch, Relation, RelationType, Role
from upfix.relate.changes import Changes
from upfix.relate.relations import DEPENDENT, members, separations

_NOT_NEEDED = (Role.OPTIONAL, Role.ANCILLARY)
"""These roles speak of a change, and so of its mirrors too. The others speak of one commit."""


def replanned(fix: Fix, patches: Sequence[Patch], relations: Iterable[Relation], chosen: Collection[str] = ()) -> Fix:
    """`fix` with these patches and relations. Of two planned patches that make one change, a `chosen` one stays."""
    kept = _among({patch.commit for patch in patches}, relations)
    changes = Changes(kept)
    if (circle := changes.circle()) and not Changes(fix.relations).circle():
        raise InputError(f"the relations would go round in a circle: {' to '.join(c[:8] for c in circle)}")
    patches = _without_repeats(patches, changes, [*chosen, *planned(fix.patches)])
    patches = _with_stand_ins(fix, patches, changes)
    overlaps = _overlaps(patches, changes) - _overlaps(fix.patches, Changes(fix.relations))
    for one, other in sorted(overlaps):
        raise InputError(f"{one[:12]} and {other[:12]} hold one change, and a plan may not: give one another role")
    dependent = _between_planned(patches, kept, changes)
    ordered = _in_order(patches, dependent)
    stated = {relation.objects for relation in kept if relation.subject is None}
    for upstream in dict.fromkeys(patch.upstream for patch in ordered):
        own = [p.commit for p in ordered if p.upstream == upstream and p.role is not Role.ALTERNATIVE]
        kept += [apart for apart in separations(own, [*kept, *dependent]) if apart.objects not in stated]
    return replace(fix, patches=tuple(ordered), relations=tuple(kept))


def planned(patches: Iterable[Patch]) -> list[str]:
    return list(dict.fromkeys(patch.commit for patch in patches if patch.is_planned))


def with_original(relations: Iterable[Relation], mirrors: Collection[str], original: str) -> list[Relation]:
    """The mirror relations that lead from any of `mirrors` now lead from `original`."""
    moved = []
    for relation in relations:
        if relation.type is RelationType.MIRROR and (old := relation.subject) and old in mirrors and old != original:
            objects = tuple(old if commit == original else commit for commit in relation.objects)
            evidence = relation.evidence if original in relation.objects else f"both mirror {old[:8]}"
            moved.append(replace(relation, subject=original, objects=objects, evidence=evidence))
        else:
            moved.append(relation)
    return moved


def _among(present: set[str], relations: Iterable[Relation]) -> list[Relation]:
    """The relations among these patches alone, with each mirror tied to its original. Separations are drawn anew."""
    cut = (replace(r, objects=tuple(c for c in r.objects if c in present)) for r in relations)
    kept = [r for r in cut if r.objects and (r.subject in present if r.subject else r.method == "user")]
    changes = Changes(kept)
    for original in dict.fromkeys(changes.original(r.subject) for r in kept if r.subject):
        kept = with_original(kept, changes.same_as(original), original)
    return list({(relation.type, members(relation)): relation for relation in kept}.values())


def _without_repeats(patches: Sequence[Patch], changes: Changes, preferred: Sequence[str]) -> list[Patch]:
    """A planned patch becomes an alternative where another holds all of it."""
    commits = sorted(planned(patches), key=[*preferred, *planned(patches)].index)
    held = {commit: changes.held_by(commit) for commit in commits}
    holders: list[str] = []
    reasons = {}
    for commit in sorted(commits, key=lambda commit: -len(held[commit])):
        if holder := next((other for other in holders if held[commit] <= held[other]), None):
            kind = "the squash" if changes.original(holder) in changes.squashes else "the merge"
            words = "the same change as" if held[commit] == held[holder] else f"part of {kind}"
            reasons[commit] = f"{words} {holder[:8]}"
        else:
            holders.append(commit)
    return _with_role(patches, Role.ALTERNATIVE, reasons)


def _with_stand_ins(old: Fix, patches: Sequence[Patch], changes: Changes) -> list[Patch]:
    """An alternative becomes required where the old plan held its change, and the new one would not."""
    before, was_planned = Changes(old.relations), planned(old.patches)
    needed = before.held_by_any(was_planned)
    spared = [patch.commit for patch in patches if patch.role in _NOT_NEEDED]
    taken = changes.held_by_any([*planned(patches), *(commit for commit in spared if commit in was_planned)])
    alternatives = [p.commit for p in patches if p.role is Role.ALTERNATIVE and before.original(p.commit) in needed]
    reasons = {}
    # Parts come before the whole, and an original before its mirrors.
    for commit in sorted(alternatives, key=lambda c: (len(changes.held_by(c)), changes.original(c) != c)):
        if taken.isdisjoint(held := changes.held_by(commit)) and changes.original(commit) not in spared:
            reasons[commit] = "no other planned patch makes this change"
            taken |= held
    return _with_role(patches, Role.REQUIRED, reasons)


def _with_role(patches: Sequence[Patch], role: Role, reasons: Mapping[str, str]) -> list[Patch]:
    return [replace(p, role=role, reason=reasons[p.commit]) if p.commit in reasons else p for p in patches]


def _overlaps(patches: Sequence[Patch], changes: Changes) -> set[tuple[str, str]]:
    held = {commit: changes.held_by(commit) for commit in sorted(planned(patches))}
    return {(one, other) for one, other in combinations(held, 2) if held[one] & held[other]}


def _between_planned(patches: Sequence[Patch], relations: Sequence[Relation], changes: Changes) -> list[Relation]:
    """The dependent relations, with a planned patch in the place of each that it stands for."""
    holders = {change: commit for commit in planned(patches) for change in changes.held_by(commit)}

    def holder(commit: str) -> str:
        return holders.get(changes.original(commit), commit)

    return [
        replace(relation, subject=holder(relation.subject), objects=tuple(map(holder, relation.objects)))
        for relation in relations
        if relation.subject and relation.type in DEPENDENT
    ]


def _in_order(patches: Sequence[Patch], dependent: Sequence[Relation]) -> list[Patch]:
    """Each patch comes after those that it builds on."""
    pairs = {(relation.subject, commit) for relation in dependent for commit in relation.objects}
    waiting, ordered = list(patches), []
    while waiting:
        unplaced = {patch.commit for patch in waiting}
        blocked = {later for earlier, later in pairs if earlier in unplaced and earlier != later}
        ordered.append(waiting.pop(next((i for i, patch in enumerate(waiting) if patch.commit not in blocked), 0)))
    return ordered
