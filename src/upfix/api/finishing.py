"""The last steps before a collected fix is stored: a language model's relations, then the user's corrections."""

from dataclasses import replace
from functools import reduce

from upfix.api.relate import with_model
from upfix.collect.gaps import Cause, cause_of
from upfix.model import Fix
from upfix.relate import corrections
from upfix.store.corrections import AddPatch, Correction, DropPatch, SetRelation, SetRole, get_corrections
from upfix.store.database import Store


def finish(store: Store, fix: Fix, *, offline: bool = False) -> Fix:
    """`fix` as it is to be stored: with the model's relations where an endpoint is set, then the user's corrections."""
    return with_corrections(store, with_model(store, fix, offline=offline))


def with_corrections(store: Store, fix: Fix) -> Fix:
    return reduce(apply_correction, get_corrections(store, fix.advisory), fix)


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
    return replace(
        corrected, gaps=(*gaps, *(Cause.NO_CODE.gap(name, "the user's corrections leave none") for name in bare))
    )
