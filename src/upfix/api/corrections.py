"""A user's corrections to a fix, which outlast the next collection.

Each function takes a fix's id or alias, and commits as the user may abbreviate them. It makes all of the
corrections or none, and returns the corrected fix. Repeating a correction changes nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from upfix.api.collect import collect
from upfix.api.finishing import apply_correction, with_corrections, without_corrections
from upfix.api.show import one_fix
from upfix.collect.clones import named_clones
from upfix.collect.parts import part_of
from upfix.collect.patches import MOST_FILES, PatchReader
from upfix.errors import InputError
from upfix.git.repository import Repository
from upfix.model import Fix, Patch, Progress, Relation, RelationType, Role, no_progress
from upfix.network import is_offline
from upfix.relate import corrections
from upfix.relate.changes import Changes
from upfix.relate.pipeline import Relater
from upfix.relate.relations import members
from upfix.relate.replan import planned
from upfix.store.contents import put_contents
from upfix.store.corrections import (
    AddPatch,
    Correction,
    DropPatch,
    SetRelation,
    SetRole,
    commits_of,
    delete_corrections,
    delete_uncorrected,
    get_corrections,
    get_uncorrected,
    kind_of,
    put_correction,
    put_uncorrected,
)
from upfix.store.database import Store, open_store
from upfix.store.fixes import put_fix
from upfix.store.records import put_stamp
from upfix.store.upstreams import all_clones, open_clone

_SHORTEST_ABBREVIATION = 4


def add_patches(
    name: str,
    commits: Sequence[str],
    *,
    upstreams: Sequence[str] = (),
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Fix:
    """Add upstream commits, such as suggestions. Each is related to the other patches, and its role follows.

    They are sought in `upstreams`, each `URL`, `PATH` or `URL=PATH`, or else in the clones that the store knows.
    """
    with open_store(home, write=True) as store:
        one_fix(store, name)  # before anything is fetched
        clones = named_clones(store, upstreams, offline=is_offline(offline), progress=progress)
        with store.transaction():
            fix = one_fix(store, name)
            for commit in commits:
                fix = _add(store, fix, *_locate(store, fix, commit, [clone.upstream for clone in clones], offline))
            return fix


def confirm_patches(name: str, commits: Sequence[str], *, home: Path | None = None) -> Fix:
    """Vouch for inferred patches, and with them for their mirrors. They then count as stated."""
    with open_store(home, write=True) as store, store.transaction():
        fix = one_fix(store, name)
        return _confirm(store, fix, [_expand(fix, commit) for commit in commits])


def drop_patches(name: str, commits: Sequence[str], *, home: Path | None = None) -> Fix:
    """Drop patches, with the mirrors and merges that stood for them alone, or dismiss suggestions."""
    with open_store(home, write=True) as store, store.transaction():
        fix = one_fix(store, name)
        others = [suggestion.commit for suggestion in fix.suggestions]
        others += [made.commit for made in get_corrections(store, fix.advisory) if isinstance(made, DropPatch)]
        return _correct(store, fix, [DropPatch(_expand(fix, commit, others)) for commit in commits])


def set_role(name: str, commits: Sequence[str], role: Role, *, home: Path | None = None) -> Fix:
    """Give patches a role. Only `required` ones are scanned for and ported."""
    with open_store(home, write=True) as store, store.transaction():
        fix = one_fix(store, name)
        named = [_expand(fix, commit) for commit in commits]
        old, fix = fix, _correct(store, fix, [SetRole(commit, role) for commit in named])
        for patch in (patch for patch in fix.patches if patch.commit in named):
            if role is Role.REQUIRED and patch.role is not role:
                raise InputError(f"{patch.commit[:12]} is {patch.reason}, which is required: give that another role")
            if role is Role.ALTERNATIVE and patch.commit in planned(old.patches) and not _has_stand_in(fix, patch):
                raise InputError(f"no other patch makes the change of {patch.commit[:12]}: make it optional or drop it")
        return fix


def set_relation(name: str, kind: RelationType, commits: Sequence[str], *, home: Path | None = None) -> Fix:
    """Relate patches, in place of what related them before. The first is the subject, but for a separation."""
    with open_store(home, write=True) as store, store.transaction():
        fix = one_fix(store, name)
        named = tuple(dict.fromkeys(_expand(fix, commit) for commit in commits))
        apart = kind is RelationType.SEPARATION
        if len(named) < (1 if apart else 2):
            raise InputError(f"a {kind} relation needs {'a patch' if apart else 'two different patches'}")
        if len({patch.upstream for patch in fix.patches if patch.commit in named}) > 1:
            raise InputError("patches of different upstreams cannot be related")
        for merge in corrections.merge_commits(fix) if kind is not RelationType.MERGE else ():
            if merge.subject in named and (inside := set(named).intersection(merge.objects)):
                raise InputError(
                    f"{min(inside)[:12]} is part of the merge {merge.subject[:12]}: no other relation fits"
                )
        subject, objects = (None, named) if apart else (named[0], named[1:])
        return _correct(store, fix, [SetRelation(Relation(kind, subject, objects, "the user says so", "user"))])


def undo(name: str, commits: Sequence[str], *, kind: str | None = None, home: Path | None = None) -> Fix:
    """Forget the corrections that concern these commits and no other. A dropped patch comes back.

    With a `kind`, such as `role`, the corrections of other kinds stay.
    """
    with open_store(home, write=True) as store:
        fix = one_fix(store, name)
        corrected = [commit for made in get_corrections(store, fix.advisory) for commit in commits_of(made)]
        named = {_expand(fix, commit, corrected) for commit in commits}
    return _forget(name, lambda made: named.issuperset(commits_of(made)) and kind in (None, kind_of(made)), home)


def reset(name: str, *, home: Path | None = None) -> Fix:
    """Forget all of a fix's corrections."""
    return _forget(name, lambda _: True, home)


def _forget(name: str, is_unwanted: Callable[[Correction], bool], home: Path | None) -> Fix:
    """Those that upfix 0.1.0 made need the clone, to collect the fix again."""
    with open_store(home, write=True) as store, store.transaction():
        fix = one_fix(store, name)
        made, is_kept = get_corrections(store, fix.advisory), get_uncorrected(store, fix.advisory) is not None
        wanted = [correction for correction in made if not is_unwanted(correction)]
        if made and wanted == made:
            raise InputError(f"{fix.id} has no such correction. For a relation, name all of its commits")
        collected = without_corrections(store, fix)
        delete_corrections(store, fix.advisory)
        for correction in wanted:
            put_correction(store, fix.id, correction)
        if not wanted:
            delete_uncorrected(store, fix.advisory)
        if is_kept or not made:
            put_fix(store, fix := with_corrections(store, collected))
            return fix
        if absent := [patch.upstream for patch in fix.patches if not open_clone(store, patch.upstream, offline=True)]:
            raise InputError(f"{fix.id} cannot be collected again: no clone of {absent[0]} is at hand")
        for upstream in fix.upstreams:
            put_stamp(store, upstream, fix.id, "")
    collect([fix.id], offline=True, home=home)
    with open_store(home) as store:
        return one_fix(store, fix.id)


def _correct(store: Store, fix: Fix, made: Iterable[Correction]) -> Fix:
    for correction in made:
        corrected, earlier = apply_correction(fix, correction), get_corrections(store, fix.advisory)
        if not earlier:
            put_uncorrected(store, fix)
        if not (_is_same(corrected, fix) and correction in earlier):
            put_correction(store, fix.id, correction)
            fix = corrected
    put_fix(store, fix)
    return fix


def _has_stand_in(fix: Fix, patch: Patch) -> bool:
    changes = Changes(fix.relations)
    return not (patch.is_planned or changes.held_by(patch.commit).isdisjoint(changes.held_by_any(planned(fix.patches))))


def _add(store: Store, fix: Fix, upstream: str, repository: Repository, commit: str) -> Fix:
    if known := next((patch for patch in fix.patches if patch.commit == commit), None):
        if known.certainty == "inferred":
            return _confirm(store, fix, [commit])
        added = [made.patch.commit for made in get_corrections(store, fix.advisory) if isinstance(made, AddPatch)]
        if known.role is Role.REQUIRED or commit in added:
            return fix
        raise InputError(f"{commit[:12]} is already a patch of {fix.id}, with the role {known.role}")
    reader = PatchReader(repository, upstream)
    patch = replace(reader.read(commit), source="discovered", reason="the user added it")
    if len(patch.files) > MOST_FILES or reader.lacking(patch):
        raise InputError(f"{commit[:12]} changes too many files, or one that {repository.path} lacks")
    put_contents(store, reader.contents([patch]))
    relater = Relater(repository, upstream, discover=False, read_patch=reader.read)
    return _correct(store, fix, [_addition(part_of(fix, upstream), patch, relater)])


def _confirm(store: Store, fix: Fix, commits: Sequence[str]) -> Fix:
    """The patches are kept as added ones, so that they stay even if a later search prefers other commits."""
    additions = [
        AddPatch(patch, tuple(r for r in fix.relations if r.subject and patch.commit in members(r)))
        for patch in corrections.confirmed(fix, commits)
    ]
    return _correct(store, fix, additions)


def _is_same(one: Fix, other: Fix) -> bool:
    return one.patches == other.patches and set(one.relations) == set(other.relations)


def _addition(part: Fix, patch: Patch, relater: Relater) -> AddPatch:
    """The other patches keep their roles, so the new one is an alternative only to one that is in the plan."""
    others = tuple(own for own in part.patches if own.role in (Role.REQUIRED, Role.OPTIONAL))
    related = relater.relate(Fix(part.advisory, (*others, patch)))
    own = next(own for own in related.patches if own.commit == patch.commit)
    relations = tuple(r for r in related.relations if r.subject and patch.commit in members(r))
    role = Role.REQUIRED if own.role in (Role.OPTIONAL, Role.REVERTED) else own.role
    objects = [commit for r in related.relations if r.type is RelationType.MIRROR for commit in r.objects]
    # A squash is the object of several mirror relations, and a part of it cannot stand in for it.
    squashes = {commit for commit in objects if objects.count(commit) > 1} - {patch.commit}
    relations = tuple(relation for relation in relations if squashes.isdisjoint(relation.objects))
    # The patch that is there stays the original. With two originals, it would pass for their squash.
    relations = tuple(
        replace(r, subject=r.objects[0], objects=(patch.commit,))
        if r.type is RelationType.MIRROR and r.subject == patch.commit
        else r
        for r in relations
    )
    if role is Role.REQUIRED and any(relation.type is RelationType.MIRROR for relation in relations):
        role = Role.ALTERNATIVE
    return AddPatch(replace(own, role=role, reason=patch.reason, incidental=False), relations)


def _locate(store: Store, fix: Fix, commit: str, named: Sequence[str], offline: bool) -> tuple[str, Repository, str]:
    upstreams = named or fix.upstreams or [clone.upstream for clone in all_clones(store)]
    clones = {upstream: clone for upstream in upstreams if (clone := open_clone(store, upstream, offline=offline))}
    for upstream, repository in clones.items():
        if found := repository.find(commit.strip().lower()):
            return upstream, repository, found
    if not clones:
        raise InputError(f"no clone of the upstream of {fix.id} is at hand: give --upstream URL")
    raise InputError(f"there is no commit {commit} in {', '.join(clones)}, or more than one")


def _expand(fix: Fix, abbreviation: str, others: Iterable[str] = ()) -> str:
    start = abbreviation.strip().lower()
    found = {commit for commit in (*(patch.commit for patch in fix.patches), *others) if commit.startswith(start)}
    if len(found) != 1 or len(start) < _SHORTEST_ABBREVIATION:
        raise InputError(f"{abbreviation} does not name one patch of {fix.id}: see upfix show {fix.id}")
    return found.pop()
