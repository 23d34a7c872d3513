"""One fix: its explanation, patches and relations, and what to apply in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upfix.advisories.record import is_commit_id, spelled
from upfix.api.explain import Explanation, explanation_of
from upfix.api.upstreams import select_fixes
from upfix.dataset.records import Contents
from upfix.errors import InputError
from upfix.model import Fix, Patch, Progress, Role, no_progress
from upfix.store.corrections import get_corrections
from upfix.store.database import Store, open_store
from upfix.store.fixes import fixes_named


@dataclass(frozen=True, slots=True)
class Shown:
    fix: Fix
    explanation: Explanation
    plan: tuple[Patch, ...]
    branch: str
    """The branch that the plan is for, if one was named."""
    corrections: int


def show(
    name: str,
    *,
    branch: str = "",
    upstreams: Sequence[str] = (),
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Shown:
    """The fix with this id or alias, or of this upstream commit. With `upstreams`, it is collected first."""
    with open_store(home) as store:
        if upstreams or (is_commit_id(spelled(name)) and not fixes_named(store, name)):
            fix = _only(name, list(select_fixes(store, [name], upstreams, offline=offline, progress=progress).fixes))
        else:
            fix = one_fix(store, name)
        return shown_of(store, fix, branch)


def shown_of(store: Store, fix: Fix, branch: str = "", contents: Contents | None = None) -> Shown:
    """As `show`, for a fix that is at hand. This collects nothing."""
    corrections = len(get_corrections(store, fix.advisory))
    return Shown(fix, explanation_of(store, fix, contents), plan_for(fix, branch), branch, corrections)


def one_fix(store: Store, name: str) -> Fix:
    """The stored fix with this id or alias, in any letter case."""
    return _only(name, fixes_named(store, spelled(name)))


def plan_for(fix: Fix, branch: str = "") -> tuple[Patch, ...]:
    """What to apply, in order. Where a patch has a mirror on `branch`, that takes its place."""
    steps = [step for upstream in fix.upstreams for step in fix.steps(upstream)]
    chosen = (next((p for p in (step.patch, *step.mirrors) if branch in p.branches), step.patch) for step in steps)
    return tuple(dict.fromkeys(chosen))


def branches_of(fix: Fix) -> tuple[str, ...]:
    """The branches that have a plan of their own: the first branch of each required patch and of each mirror."""
    planned = (patch for patch in fix.patches if patch.role in (Role.REQUIRED, Role.ALTERNATIVE))
    return tuple(dict.fromkeys(branch for patch in planned for branch in patch.branches[:1]))


def _only(name: str, fixes: Sequence[Fix]) -> Fix:
    if not fixes:
        raise InputError(f"{name} is not in the store: run upfix collect")
    if len(fixes) > 1:
        raise InputError(f"{name} covers several fixes: name one of {', '.join(fix.id for fix in fixes)}")
    return fixes[0]
