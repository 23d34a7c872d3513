"""The last steps before a collected fix is stored: a language model's relations, then the user's corrections."""

from contextlib import suppress
from dataclasses import replace

from upfix.api.relate import with_model
from upfix.collect.gaps import Cause, cause_of
from upfix.errors import InputError
from upfix.model import Fix, Gap
from upfix.relate import corrections
from upfix.relate.relations import members
from upfix.store.corrections import (
    AddPatch,
    Correction,
    DropPatch,
    SetRelation,
    SetRole,
    get_corrections,
    get_uncorrected,
    put_uncorrected,
)
from upfix.store.database import Store


def finish(store: Store, fix: Fix, *, offline: bool = False) -> Fix:
    """A stored fix with the model's relations where an endpoint is set, and then the user's corrections."""
    return with_corrections(store, with_model(store, without_corrections(store, fix), offline=offline))


def with_corrections(store: Store, fix: Fix) -> Fix:
    """`fix` is as collected, and is kept so for an undo. A correction that it now contradicts is passed over."""
    made = get_corrections(store, fix.advisory)
    if made and get_uncorrected(store, fix.advisory):
        put_uncorrected(store, fix)
    for correction in made:
        with suppress(InputError):
            fix = apply_correction(fix, correction)
    return fix


def without_corrections(store: Store, fix: Fix) -> Fix:
    """A stored fix as it was collected, with what came since: a newer advisory, gaps and imported patches."""
    if not (old := get_uncorrected(store, fix.advisory)):
        return fix
    known = {made.patch.commit for made in get_corrections(store, fix.advisory) if isinstance(made, AddPatch)}
    known.update(patch.commit for patch in old.patches)
    patches = [patch for patch in old.patches if patch.upstream in fix.upstreams]
    patches += [patch for patch in fix.patches if patch.commit not in known]
    relations = [r for r in fix.relations if r.method != "user" and not known.issuperset(members(r))]
    gaps = [gap for gap in old.gaps if cause_of(gap) == Cause.NO_CODE]
    gaps += [gap for gap in fix.gaps if gap not in (*gaps, _none_left(gap.upstream))]
    return replace(
        old, advisory=fix.advisory, patches=tuple(patches), relations=(*old.relations, *relations), gaps=tuple(gaps)
    )


def apply_correction(fix: Fix, correction: Correction) -> Fix:
    match correction:
        case AddPatch(patch, relations):
            corrected = corrections.with_patch(fix, patch, relations)
        case DropPatch(commit):
            corrected = corrections.without_patch(fix, commit)
        case SetRole(commit, role):
            corrected = corrections.with_role(fix, commit, role)
        case SetRelation(relation):
            corrected = corrections.with_relation(fix, relation)
    # A fix with no required patch must not pass for fixed, and one that has gained one is no longer unknown.
    gaps = [gap for gap in corrected.gaps if cause_of(gap) != Cause.NO_CODE or not corrected.steps(gap.upstream)]
    bare = [name for name in fix.upstreams if not corrected.steps(name) and all(gap.upstream != name for gap in gaps)]
    return replace(corrected, gaps=(*gaps, *map(_none_left, bare)))


def _none_left(upstream: str) -> Gap:
    return Cause.NO_CODE.gap(upstream, "the user's corrections leave none")
