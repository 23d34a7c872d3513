"""One fix: its explanation, patches and relations, and what to apply in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upfix.advisories.record import is_commit_id, spelled
from upfix.api.explain import Explanation, explanation_of
from upfix.api.review import version_of
from upfix.api.upstreams import select_fixes
from upfix.dataset.records import Contents
from upfix.errors import InputError
from upfix.model import Fix, Patch, Progress, Role, no_progress
from upfix.relate.changes import Changes
from upfix.store.corrections import Correction, get_corrections
from upfix.store.database import Store, open_store
from upfix.store.fixes import fixes_named
from upfix.store.upstreams import has_clone


@dataclass(frozen=True, slots=True)
class Shown:
    fix: Fix
    explanation: Explanation
    plan: tuple[Patch, ...]
    branch: str
    """The branch that the plan is for, if one was named."""
    history: tuple[Correction, ...]
    """The user's corrections, the earliest first."""
    has_clone: bool
    """Can a commit be added without naming the upstream?"""

    @property
    def corrections(self) -> int:
        return len(self.history)

    @property
    def explanation_version(self) -> str:
        return version_of(self.fix, self.explanation)

    @property
    def upstream_option(self) -> tuple[str, ...]:
        """What a command needs to find the upstream's commits. `URL` is for the user to fill in."""
        addresses = [name for name in self.fix.upstreams if name.startswith("https://")] or ["URL"]
        return () if self.has_clone else tuple(word for name in addresses for word in ("--upstream", name))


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
    history = tuple(get_corrections(store, fix.advisory))
    is_cloned = any(has_clone(store, upstream) for upstream in fix.upstreams)
    return Shown(fix, explanation_of(store, fix, contents), plan_for(fix, branch), branch, history, is_cloned)


def one_fix(store: Store, name: str) -> Fix:
    """The stored fix with this id or alias, in any letter case."""
    return _only(name, fixes_named(store, spelled(name)))


def plan_for(fix: Fix, branch: str = "") -> tuple[Patch, ...]:
    """What to apply, in order. Where a patch has a mirror on `branch`, that takes its place."""
    steps = [step for upstream in fix.upstreams for step in fix.steps(upstream)]
    plan, changes = list(dict.fromkeys(step.patch for step in steps)), Changes(fix.relations)
    for step in steps:
        mirror = next((patch for patch in (step.patch, *step.mirrors) if branch in patch.branches), step.patch)
        if mirror is step.patch or step.patch not in plan:
            continue
        # A squash takes the place of all of its parts, or of none.
        held = changes.held_by(mirror.commit)
        parts = [patch for patch in plan if patch.upstream == mirror.upstream and changes.held_by(patch.commit) & held]
        if changes.held_by_any(patch.commit for patch in parts) <= held:
            plan = list(dict.fromkeys(mirror if patch in parts else patch for patch in plan))
    return tuple(plan)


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
