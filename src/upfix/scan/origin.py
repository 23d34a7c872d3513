"""Where in upstream's history a copy comes from."""

from collections.abc import Sequence

from upfix.model import FileChange, Fix
from upfix.results import Basis, Status
from upfix.scan import rules
from upfix.scan.dating import Dating
from upfix.scan.judge import Judge
from upfix.scan.own_edits import is_edited
from upfix.scan.tally import JudgedPatch
from upfix.scan.versions import Era

_BY_HISTORY = {
    rule.__name__
    for rule in (rules.undone_by_upstream, rules.has_later_form, rules.older_than_the_bug, rules.older_upstream_code)
}


def basis_of(status: Status, steps: Sequence[JudgedPatch]) -> Basis:
    """History, where no hunk that decides shows either side of the fix."""
    deciding = [hunk for step in steps for hunk in step.hunks if hunk.status is status]
    by_history = (hunk.rule in _BY_HISTORY or hunk.reason == rules.REWRITTEN.reason for hunk in deciding)
    return Basis.HISTORY if deciding and all(by_history) else Basis.CODE


def older_home_of_the_flaw(judge: Judge, steps: Sequence[JudgedPatch], dating: Dating) -> str:
    """Where a copy from before the lines that a fix changes may have the flaw, which may be older than they are.

    It has no such place if those lines are a new function that replaced nothing, or in a file that the copy leaves out.
    """
    holders = (dating.releases.holding(step.patch.commit) or () for step in steps)
    if dating.nearest and all(dating.nearest[-1] in tags for tags in holders):  # upstream has dropped the code since
        return ""
    for hunk in (hunk for step in steps for hunk in step.hunks if hunk.rule == rules.older_upstream_code.__name__):
        if hunk.facts and hunk.facts.part.name:
            return hunk.facts.part.name
        if hunk.case and hunk.case.has_file:
            if hunk.facts or any(hunk.case.lineage.inherited or ()):
                return f"other code in {hunk.path}"
        elif not is_edited(judge, steps, dating):
            return " or ".join(judge.split_from(hunk.change)[:3])
    return ""


def predates_bug(judge: Judge, fix: Fix, upstream: str, steps: Sequence[JudgedPatch]) -> str | None:
    """The commit that the advisory blames, if the copy is older and has not taken its change since."""
    blamed = [introduction.commit for introduction in fix.introduced if introduction.upstream == upstream]
    if blamed and all(_predates(judge, commit, steps) for commit in blamed):
        return blamed[0]
    return None


def _predates(judge: Judge, commit: str, steps: Sequence[JudgedPatch]) -> bool:
    verdicts = []
    for change, patch in {hunk.change: step.patch for step in steps for hunk in step.hunks if hunk.path}.items():
        history, path = judge.histories.get(change.path), judge.path_of(change)
        if history is None or path is None:
            continue
        for version in history.versions:
            if version.commit == commit and version.base >= 0:
                bug = FileChange(change.path, change.path, history.versions[version.base].blob, version.blob)
                older = judge.nearest(bug, path)[0] is Era.BEFORE
                verdicts.append(older and all(hunk.status is not Status.FIXED for hunk in judge.file(patch, bug)))
    return bool(verdicts) and all(verdicts)
