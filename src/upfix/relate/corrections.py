"""What a user may correct in a fix. Each correction can be applied again, also to a newly collected fix.

One that would contradict the fix's other relations is an `InputError`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from upfix.model import Fix, Patch, Relation, RelationType, Role
from upfix.relate.changes import Changes
from upfix.relate.relations import members, pairs
from upfix.relate.replan import planned, replanned, with_original

_PLANNED = (Role.REQUIRED, Role.OPTIONAL, Role.ALTERNATIVE)


def with_patch(fix: Fix, patch: Patch, relations: Iterable[Relation]) -> Fix:
    """`relations` are those in which the new patch takes part."""
    patches = [own for own in fix.patches if own.commit != patch.commit]
    place = next((i for i, own in enumerate(fix.patches) if own.commit == patch.commit), None)
    if place is None:
        place = next((i for i, own in enumerate(patches) if own.committed > patch.committed), len(patches))
    patches.insert(place, patch)
    suggestions = tuple(suggestion for suggestion in fix.suggestions if suggestion.commit != patch.commit)
    return replanned(replace(fix, suggestions=suggestions), patches, [*fix.relations, *relations])


def without_patch(fix: Fix, commit: str) -> Fix:
    """A required patch takes along the alternatives that stood for it alone. A suggestion may be dropped too."""
    changes, dropped = Changes(fix.relations), {commit}
    if commit in (plan := planned(fix.patches)):
        own, others = changes.held_by(commit), changes.held_by_any(set(plan) - dropped)
        alternatives = {p.commit: changes.held_by(p.commit) for p in fix.patches if p.role is Role.ALTERNATIVE}
        dropped |= {other for other, held in alternatives.items() if held & own and not held & others}
    suggestions = tuple(suggestion for suggestion in fix.suggestions if suggestion.commit != commit)
    patches = [patch for patch in fix.patches if patch.commit not in dropped]
    return replanned(replace(fix, suggestions=suggestions), patches, _without_mirrors(fix, dropped))


def with_role(fix: Fix, commit: str, role: Role) -> Fix:
    """A required patch takes the place of its mirrors and its members. They take its place when it leaves again."""
    return replanned(fix, _with_roles(fix.patches, {commit: role}, "the user set this role"), fix.relations, [commit])


def with_relation(fix: Fix, relation: Relation) -> Fix:
    """It replaces what related these patches before, and their roles follow it.

    The objects of a separation are set apart from each other or, where there is one, from all other patches.
    What a merge commit brought in is a fact of history, and stays.
    """
    named = set(members(relation))
    if not named <= {patch.commit for patch in fix.patches}:
        return fix
    is_mirror = relation.type is RelationType.MIRROR
    others = _around_new_mirrors(fix, relation) if is_mirror else _without_mirrors(fix, _set_apart(fix, named))
    facts = merge_commits(fix)
    kept = [part for old in others for part in ([old] if old in facts else _apart(old, named))]
    own = [replace(relation, objects=(c,)) for c in relation.objects] if relation.subject is None else [relation]
    unplanned = {patch.commit for patch in fix.patches if patch.role not in _PLANNED}
    roles = {commit: role for commit, role in _roles(fix, relation, kept).items() if commit not in unplanned}
    patches = _with_roles(fix.patches, roles, f"the user set a {relation.type} relation")
    return replanned(fix, patches, [*kept, *own], members(relation)[:1] if is_mirror else ())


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


def _first_of(fix: Fix, changes: Changes, commit: str) -> str:
    """Of a commit and its mirrors, the planned one, or else the original."""
    return next((other for other in planned(fix.patches) if other in changes.same_as(commit)), changes.original(commit))


def _set_apart(fix: Fix, named: set[str]) -> set[str]:
    """Those that leave their mirrors when they get another kind of relation to each other."""
    changes = Changes(fix.relations)
    alike = {commit for commit in named if len(named.intersection(changes.same_as(commit))) > 1}
    return named if len(named) == 1 else {commit for commit in alike if commit != _first_of(fix, changes, commit)}


def _around_new_mirrors(fix: Fix, relation: Relation) -> list[Relation]:
    """The subject becomes the original of its mirrors. An object brings its own along, or leaves another original."""
    changes, (subject, *objects) = Changes(fix.relations), members(relation)
    strangers = [commit for commit in objects if commit not in changes.same_as(subject)]
    leaving = {commit for commit in strangers if commit != _first_of(fix, changes, commit)}
    leaving |= changes.squashes.keys() & members(relation)
    relations = _without_mirrors(fix, leaving)
    for commit in members(relation):
        relations = with_original(relations, Changes(relations).same_as(commit), commit)
    return with_original(relations, objects, subject)


def _without_mirrors(fix: Fix, leaving: set[str]) -> list[Relation]:
    """The relations once these patches mirror nothing. Their mirrors remain mirrors of each other."""
    changes, relations = Changes(fix.relations), list(fix.relations)
    for commit in sorted(leaving):
        mirrors = changes.same_as(commit)
        if changes.original(commit) == commit and (staying := [other for other in mirrors if other not in leaving]):
            relations = with_original(relations, mirrors, staying[0])
    cut = (
        replace(r, objects=tuple(commit for commit in r.objects if leaving.isdisjoint((r.subject, commit))))
        if r.type is RelationType.MIRROR
        else r
        for r in relations
    )
    return [relation for relation in cut if relation.objects]


def _apart(relation: Relation, named: set[str]) -> Iterator[Relation]:
    """What is left of a relation once it no longer joins the named patches."""
    if relation.subject is None:
        yield from [relation] if named.isdisjoint(relation.objects) else []
    elif not any(len(named & pair) > 1 or named < pair for pair in pairs(relation)):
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
