"""What a user may correct in a fix. Each correction can be applied again, also to a newly collected fix."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from upfix.model import Fix, Patch, Relation, RelationType, Role
from upfix.relate.relations import DEPENDENT, members, pairs, separations

_PLANNED = (Role.REQUIRED, Role.OPTIONAL, Role.ALTERNATIVE)


def with_patch(fix: Fix, patch: Patch, relations: Iterable[Relation]) -> Fix:
    """`relations` are those in which the new patch takes part."""
    patches = [own for own in fix.patches if own.commit != patch.commit]
    place = next((i for i, own in enumerate(fix.patches) if own.commit == patch.commit), None)
    if place is None:
        place = next((i for i, own in enumerate(patches) if own.committed > patch.committed), len(patches))
    patches.insert(place, patch)
    suggestions = tuple(suggestion for suggestion in fix.suggestions if suggestion.commit != patch.commit)
    return _settled(replace(fix, suggestions=suggestions), patches, [*fix.relations, *relations])


def without_patch(fix: Fix, commit: str) -> Fix:
    """A required patch takes along the alternatives that stood for it alone. A suggestion may be dropped too."""
    dropped = {commit}
    if any(patch.commit == commit and patch.role is Role.REQUIRED for patch in fix.patches):
        ties = fix.mirror_sets + [set(members(r)) for r in fix.relations if r.type is RelationType.MERGE]
        others = {patch.commit for patch in fix.patches if patch.role is Role.REQUIRED} - dropped
        alternatives = {patch.commit for patch in fix.patches if patch.role is Role.ALTERNATIVE}
        shared = {member for tie in ties if tie & others for member in tie}
        dropped |= {member for tie in ties if commit in tie for member in tie & alternatives} - shared
    suggestions = tuple(suggestion for suggestion in fix.suggestions if suggestion.commit != commit)
    patches = [patch for patch in fix.patches if patch.commit not in dropped]
    return _settled(replace(fix, suggestions=suggestions), patches, fix.relations)


def with_role(fix: Fix, commit: str, role: Role) -> Fix:
    patches = _with_roles(fix.patches, {commit: role}, "the user set this role")
    return replace(fix, patches=tuple(_merges_alone(patches, fix.relations)))


def with_relation(fix: Fix, relation: Relation) -> Fix:
    """It replaces what related these patches before, and their roles follow it.

    The objects of a separation are set apart from each other or, where there is one, from all other patches.
    What a merge commit brought in is a fact of history, and stays.
    """
    named = set(members(relation))
    if not named <= {patch.commit for patch in fix.patches}:
        return fix
    facts = merge_commits(fix)
    kept = [part for old in fix.relations for part in ([old] if old in facts else _apart(fix, old, named))]
    own = [replace(relation, objects=(c,)) for c in relation.objects] if relation.subject is None else [relation]
    unplanned = {patch.commit for patch in fix.patches if patch.role not in _PLANNED}
    roles = {commit: role for commit, role in _roles(fix, relation, kept).items() if commit not in unplanned}
    return _settled(fix, _with_roles(fix.patches, roles, f"the user set a {relation.type} relation"), [*kept, *own])


def confirmed(fix: Fix, commits: Iterable[str]) -> list[Patch]:
    """The inferred patches that the user's word for `commits` makes stated: those, and the same changes elsewhere."""
    named = set(commits)
    same = set(named)
    for relation in fix.relations:
        if relation.type is RelationType.MERGE and relation.subject in named:
            same.update(relation.objects)
    for mirrors in fix.mirror_sets:
        if not same.isdisjoint(mirrors):
            same.update(mirrors)
    planned = {patch.commit for patch in fix.patches if patch.role is Role.REQUIRED and patch.certainty == "inferred"}
    for relation in fix.relations:
        is_merge = relation.type is RelationType.MERGE and not same.isdisjoint(relation.objects)
        if is_merge and relation.subject and same.issuperset(planned.intersection(relation.objects)):
            same.add(relation.subject)
    return [
        replace(
            patch,
            certainty="stated",
            incidental=False,
            reason="the user confirmed it" if patch.commit in named else patch.reason,
        )
        for patch in fix.patches
        if patch.commit in same and patch.certainty == "inferred"
    ]


def merge_commits(fix: Fix) -> list[Relation]:
    """The merge relations that git's parents prove."""
    joins = {patch.commit for patch in fix.patches if len(patch.parents) > 1}
    return [r for r in fix.relations if r.type is RelationType.MERGE and r.subject in joins and r.method == "git"]


def _roles(fix: Fix, relation: Relation, kept: list[Relation]) -> dict[str, Role]:
    subject, objects = relation.subject or "", relation.objects
    if relation.type is RelationType.MIRROR:
        return {subject: Role.REQUIRED} | dict.fromkeys(objects, Role.ALTERNATIVE)
    if relation.type is RelationType.MERGE:
        return {subject: Role.ALTERNATIVE} | dict.fromkeys(objects, Role.REQUIRED)
    # An alternative stays one for as long as a merge or a mirror still covers it.
    covered = {c for r in kept if r.type in (RelationType.MERGE, RelationType.MIRROR) for c in members(r)}
    covered &= {patch.commit for patch in fix.patches if patch.role is Role.ALTERNATIVE}
    later = Role.OPTIONAL if relation.type is RelationType.BETTER_SOLUTION else Role.REQUIRED
    roles = {subject: Role.REQUIRED} | dict.fromkeys(objects, later)
    return {commit: role for commit, role in roles.items() if commit not in covered}


def _apart(fix: Fix, relation: Relation, named: set[str]) -> Iterator[Relation]:
    """What is left of a relation once it no longer joins the named patches."""
    joined = [set(pair) for pair in pairs(relation)]
    if relation.type is RelationType.MIRROR and not named.isdisjoint(relation.objects):
        joined += [mirrors for mirrors in fix.mirror_sets if relation.subject in mirrors]
    if relation.subject is None:
        yield from [relation] if named.isdisjoint(relation.objects) else []
    elif not any(len(named & group) > 1 or named < group for group in joined):
        yield relation
    elif len(named) > 1 or relation.subject not in named:
        yield replace(relation, objects=tuple(commit for commit in relation.objects if commit not in named))


def _with_roles(patches: Iterable[Patch], roles: dict[str, Role], reason: str) -> list[Patch]:
    return [
        replace(p, role=roles[p.commit], reason=reason, incidental=False)
        if p.commit in roles and (roles[p.commit] is not p.role or p.incidental)
        else p
        for p in patches
    ]


def _merges_alone(patches: list[Patch], relations: Iterable[Relation]) -> list[Patch]:
    """A required merge stands in for its members, so that no plan has both."""
    required = {patch.commit for patch in patches if patch.role is Role.REQUIRED}
    for merge in (r for r in relations if r.type is RelationType.MERGE and r.subject in required):
        roles = dict.fromkeys(required.intersection(merge.objects), Role.ALTERNATIVE)
        patches = _with_roles(patches, roles, f"part of the merge {str(merge.subject)[:8]}")
    return patches


def _settled(fix: Fix, patches: list[Patch], relations: Iterable[Relation]) -> Fix:
    """With relations among these patches alone, separations drawn anew, and each patch after those it builds on."""
    present = {patch.commit for patch in patches}
    cut = (replace(r, objects=tuple(c for c in r.objects if c in present)) for r in relations)
    kept = [r for r in cut if r.objects and (r.subject in present if r.subject else r.method == "user")]
    kept = list({(relation.type, members(relation)): relation for relation in kept}.values())
    waiting, ordered = list(_merges_alone(patches, kept)), list[Patch]()
    while waiting:
        unplaced = {patch.commit for patch in waiting}
        blocked = {c for r in kept if r.type in DEPENDENT and r.subject in unplaced for c in r.objects}
        ordered.append(waiting.pop(next((i for i, patch in enumerate(waiting) if patch.commit not in blocked), 0)))
    stated = {relation.objects for relation in kept if relation.subject is None}
    for upstream in dict.fromkeys(patch.upstream for patch in ordered):
        changes = [p.commit for p in ordered if p.upstream == upstream and p.role is not Role.ALTERNATIVE]
        kept += [separation for separation in separations(changes, kept) if separation.objects not in stated]
    return replace(fix, patches=tuple(ordered), relations=tuple(kept))
