"""From the statuses of hunks to that of a patch, and from those of patches to that of a fix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from upfix.code.paths import is_build_file
from upfix.model import Fix, Patch, Step
from upfix.results import Status
from upfix.scan.facts import FAIR_CONTEXT
from upfix.scan.judge import Judge, Judged
from upfix.scan.rules import UNDONE, Weight
from upfix.scan.versions import Era

_BEST_FIRST = (Status.FIXED, Status.PARTIAL, Status.MISSING, Status.UNKNOWN, Status.ABSENT)
_ENOUGH_EVIDENCE = 2


@dataclass(frozen=True, slots=True)
class JudgedPatch:
    patch: Patch
    hunks: tuple[Judged, ...]
    status: Status
    undone: bool = False
    """Upstream itself later undid it, and the tree follows."""
    incidental: bool = False


def judge_steps(judge: Judge, fix: Fix, upstream: str) -> list[JudgedPatch]:
    """Each step of a fix, as the one of its mirrors that the copy has most of."""
    plan = fix.steps(upstream)
    steps: list[JudgedPatch] = []
    for number, step in enumerate(plan, 1):
        # With upstream's very files, one step's hunks show the status, and history says that others go the same way.
        status = _by_history(judge, step.patch)
        if status and any(earlier.status is status and earlier.hunks and not earlier.incidental for earlier in steps):
            steps.append(JudgedPatch(step.patch, (), status, incidental=step.patch.incidental))
            continue
        judged = judge_step(judge, step, [later.patch for later in plan[number:]])
        steps.append(replace(judged, incidental=step.patch.incidental))
    if any(step.status is Status.FIXED for step in steps):
        return [replace(step, status=Status.FIXED) if step.undone else step for step in steps]
    return steps


def judge_patch(judge: Judge, patch: Patch, later: Sequence[Patch] = ()) -> JudgedPatch:
    """`later` has the patches that follow it in its fix."""
    hunks = tuple(_enough(judge.hunks(patch, later), _by_history(judge, patch)))
    placed = [hunk for hunk in hunks if hunk.hunk and hunk.path]
    if placed and all(hunk.reason == UNDONE.reason for hunk in placed):
        return JudgedPatch(patch, hunks, Status.UNKNOWN, undone=True)
    if any(hunk.status is Status.FIXED and hunk.weight is Weight.FIRM for hunk in hunks):
        hunks = tuple(
            hunk if hunk.status is not Status.MISSING or judge.can_take(hunk) else _inapplicable(hunk) for hunk in hunks
        )
    return JudgedPatch(patch, hunks, _patch_status(hunks))


def fix_status(steps: Sequence[JudgedPatch]) -> Status:
    """A patch that only moves files has no say. One to comments or build files, or an incidental one, has the last."""
    judged = [step for step in steps if step.hunks]
    in_code = [step for step in judged if step.undone or any(hunk.weight is not Weight.NONE for hunk in step.hunks)]
    main = [step for step in in_code if not (step.incidental or is_build_file(step.hunks[0].change.path))]
    return _combined(step.status for step in main or in_code or judged)


def judge_step(judge: Judge, step: Step, later: Sequence[Patch]) -> JudgedPatch:
    best = main = judge_patch(judge, step.patch, later)
    for mirror in step.mirrors:
        if best.status is not Status.FIXED and not _needs_more(judge, main, mirror):
            best = min(best, judge_patch(judge, mirror, later), key=lambda judged: _BEST_FIRST.index(judged.status))
    return best


def _needs_more(judge: Judge, main: JudgedPatch, mirror: Patch) -> bool:
    """Does the tree have unfixed code that the mirror leaves alone only because its branch never had it?"""
    lacking = (hunk for hunk in main.hunks if hunk.status is Status.MISSING and hunk.facts and hunk.facts.as_before)
    return main.status is Status.PARTIAL and any(not judge.branch_has(mirror, hunk) for hunk in lacking)


def _by_history(judge: Judge, patch: Patch) -> Status | None:
    eras = {Era.BEFORE: Status.MISSING, Era.AFTER: Status.FIXED}
    return None if judge.explains else eras.get(judge.pristine_era(patch))


def _enough(hunks: Iterable[Judged], expected: Status | None) -> Iterator[Judged]:
    """Where history already says how a patch stands, a few hunks that show it will do."""
    showing = 0
    for hunk in hunks:
        yield hunk
        showing += hunk.status is expected and hunk.weight is Weight.FIRM
        if showing == _ENOUGH_EVIDENCE:
            return


def _inapplicable(hunk: Judged) -> Judged:
    """Whoever backported the rest had to leave it out."""
    return replace(hunk, reason="it uses a name that this version does not have", weight=Weight.SUPPORT)


def _patch_status(hunks: Sequence[Judged]) -> Status:
    def of(*weights: Weight) -> Status:
        return _combined([Status.ABSENT, *(hunk.status for hunk in hunks if hunk.weight in weights)])

    firm, soft, support = of(Weight.FIRM), of(Weight.SOFT), of(Weight.SUPPORT)
    if firm is Status.FIXED:
        return _by_majority(hunks, Weight.SOFT)
    has_some = any(hunk.status is Status.FIXED and hunk.weight is Weight.FIRM for hunk in hunks)
    if firm in (Status.UNKNOWN, Status.ABSENT) and not has_some:
        firm = _combined((firm, soft))
    if firm is not Status.ABSENT:
        return firm
    if any(hunk.weight is Weight.FIRM and not (hunk.facts and hunk.facts.progress == 1) for hunk in hunks):
        # The declarations are for code that is not here, unless they replace some that is.
        changes_some = any(hunk.weight is Weight.SUPPORT and hunk.facts and hunk.facts.kept for hunk in hunks)
        return Status.UNKNOWN if changes_some and not support.clean else Status.ABSENT
    if any(hunk.status is Status.FIXED and hunk.weight is Weight.SUPPORT for hunk in hunks):
        return _by_majority(hunks, Weight.SUPPORT)
    return support if any(hunk.weight is not Weight.NONE for hunk in hunks) else of(Weight.NONE)


def _by_majority(hunks: Sequence[Judged], doubtful: Weight) -> Status:
    """A backport leaves out or adapts what does not fit its version, but that is never most of the patch."""
    there = sum(hunk.status is Status.FIXED for hunk in hunks)
    unfit = [hunk for hunk in hunks if hunk.weight is doubtful and not hunk.status.clean]
    lacking = [hunk for hunk in unfit if hunk.status is Status.MISSING]
    if len(lacking) > there:
        return Status.PARTIAL
    found = (hunk.facts for hunk in lacking if hunk.facts)
    in_place = sum(facts.context >= FAIR_CONTEXT and facts.progress < 1 for facts in found)
    return Status.FIXED if there > in_place and 2 * there >= len(unfit) else Status.UNKNOWN


def _combined(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    if Status.PARTIAL in found or {Status.MISSING, Status.FIXED} <= found:
        return Status.PARTIAL
    return next((status for status in Status if status in found), Status.UNKNOWN)
