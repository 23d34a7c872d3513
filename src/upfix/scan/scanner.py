"""Gives each fix a status against each copy of its upstream."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path

from upfix.advisories.ranges import own_tags
from upfix.code.markers import has_markers
from upfix.forked import ForkedWorkers
from upfix.forms.submodules import find_clone, find_pins
from upfix.git.urls import public_name
from upfix.model import Fix, Gap, Progress, no_progress
from upfix.results import Basis, FileEdit, Finding, Scan, Status
from upfix.scan.archive import Archive
from upfix.scan.built.bundles import BundleJudge, built_judge
from upfix.scan.built.judge import BuiltJudge
from upfix.scan.built_from import built_from_missing_file
from upfix.scan.dating import Dating, commits_of, date_copy
from upfix.scan.describe import describe_copies
from upfix.scan.evidence import evidence_of
from upfix.scan.judge import Judge
from upfix.scan.named import NOTHING_NAMED, Named
from upfix.scan.origin import basis_of, older_home_of_the_flaw, predates_bug
from upfix.scan.rules import Weight
from upfix.scan.sought import changed_files
from upfix.scan.survey import survey
from upfix.scan.tally import JudgedPatch, fix_status, judge_steps
from upfix.scan.tree import Tree
from upfix.scan.witness import ReleaseWitness

_MOST_EVIDENCE = 20
_BATCH = 12
"""Fixes that a process judges in a row. With more, the others would wait long for the last batch."""
_FEWEST_FINDINGS_FOR_WORKERS = 40
"""Fewer are judged before other processes would have started."""


def scan_tree(
    tree: Path,
    fixes: Iterable[Fix],
    archive: Archive,
    *,
    named: Named = NOTHING_NAMED,
    progress: Progress = no_progress,
    explain: bool = False,
) -> Scan:
    """Judge a tree by its code. An upstream in `named` gets findings even where no copy of it is found."""
    return Scanner(Tree(tree), fixes, archive, named, progress).scan(explain=explain, on_all_cores=True)


class Scanner:
    def __init__(self, tree: Tree, fixes: Iterable[Fix], archive: Archive, named: Named, progress: Progress) -> None:
        self.tree = tree
        self.progress = progress
        self._workers = ForkedWorkers(archive)
        archive = self._workers.shared
        self._sought = archive.fix_index(fixes)
        tree.pins.update(find_pins(tree.top, partial(find_clone, archive.clone_with, self._sought.upstreams, named)))
        self.judges = survey(tree, self._sought, archive, named, progress)
        self.fixes = self._sought.fixes_of(self.judges)
        """Those of the upstreams that were named or found."""
        hidden = {file.upstream for file in tree.unread}
        self._expected = {name for name in self.judges if name in named or public_name(name) in hidden}
        """The upstreams of which each fix gets a finding, also where only fragments are found."""

    def scan(self, edits: Sequence[FileEdit] = (), *, explain: bool = False, on_all_cores: bool = False) -> Scan:
        """The tree as `edits` would leave it. With `explain`, each finding has evidence for every hunk.

        What other processes parse is lost with them, so a scan that ports follow is better not `on_all_cores`.
        """
        copies = {
            upstream: [self._dated(replace(j, tree=j.tree.after(edits), explains=explain), upstream) for j in js]
            for upstream, js in self.judges.items()
        }
        pairs = [(fix, upstream) for fix in self.fixes for upstream in fix.upstreams if upstream in copies]
        alone = not on_all_cores or sum(len(copies[upstream]) for _, upstream in pairs) < _FEWEST_FINDINGS_FOR_WORKERS

        def judged(batch: list[int]) -> list[list[Finding]]:
            return [self._findings(fix, upstream, copies[upstream]) for fix, upstream in map(pairs.__getitem__, batch)]

        by_pair: dict[int, list[Finding]] = {}
        for batch, found in self._workers.map(judged, _batches([upstream for _, upstream in pairs]), alone=alone):
            by_pair.update(zip(batch, found, strict=True))
            self.progress("Judging fixes", len(by_pair), len(pairs))
        findings = [one for position in sorted(by_pair) for one in by_pair[position]]
        listed = describe_copies(copies, findings, self.fixes)
        rest = self._sought.upstreams.keys() - {finding.upstream for finding in findings}
        others = {upstream for upstream in rest if self._sought.upstreams[upstream].files}
        unread = tuple(self.tree.unread)
        return Scan(tuple(findings), tuple(listed), unread, tuple(sorted(others)), tuple(sorted(rest - others)))

    def _findings(self, fix: Fix, upstream: str, copies: Sequence[tuple[Judge, Dating]]) -> list[Finding]:
        found = [(judge, finding(fix, upstream, judge, dating)) for judge, dating in copies]
        concerning = [one for judge, one in found if not judge.copy.is_fragment or _concerns(fix, one, judge)]
        is_due = not found or upstream in self._expected
        return concerning or ([_without_copy(fix, upstream)] if is_due else [])

    def _dated(self, judge: Judge, upstream: str) -> tuple[Judge, Dating]:
        if built := built_judge(judge):
            dating = built.date(judge.archive.release_index(upstream, commits_of(self.fixes, upstream)))
            if built is judge or dating.nearest:
                return judge, dating
        return judge, date_copy(judge, upstream, self.fixes)


def _batches(upstreams: Sequence[str]) -> list[list[int]]:
    """Positions in `upstreams`. The fixes of one upstream stay together, as they parse the same files."""
    ordered = sorted(range(len(upstreams)), key=upstreams.__getitem__)
    return [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]


def finding(fix: Fix, upstream: str, judge: Judge, dating: Dating) -> Finding:
    if isinstance(judge, BuiltJudge):
        return judge.finding(fix, dating)
    found = _source_finding(fix, upstream, judge, dating)
    return judge.reconsidered(found, fix, dating) if isinstance(judge, BundleJudge) else found


def _source_finding(fix: Fix, upstream: str, judge: Judge, dating: Dating) -> Finding:
    """One fix against one copy: by its code, its history, and then its release."""
    steps = judge_steps(judge, fix, upstream)
    status = fix_status(steps)
    reason = _reason(fix, upstream, status, steps)
    basis = basis_of(status, steps)
    gaps = [gap for gap in fix.gaps if gap.upstream == upstream]
    if steps and not fix.has_stated_patch(upstream):
        # Where the changelog does not clear the copy, the witness says how to confirm the patch.
        gaps = [gap for gap in gaps if not gap.releases or _is_listed(gap, dating.span)]
    if status is Status.ABSENT and (home := older_home_of_the_flaw(judge, steps, dating)):
        status = Status.UNKNOWN
        reason = f"the lines that the fix changes were written after this version, but {home} may have had the flaw"
    if status.clean and (built := built_from_missing_file(judge, steps, dating)):
        status = Status.UNKNOWN
        reason = f"the fix changes {built.source}, which is not here, but {built.output} may have been built from it"
    if status in (Status.MISSING, Status.UNKNOWN) and (commit := predates_bug(judge, fix, upstream, steps)):
        status, reason = Status.ABSENT, f"the code is from before {commit[:10]}, which brought the bug in"
        basis = Basis.HISTORY
    if gaps and (status.clean or not steps):
        status, reason = _by_gaps(gaps, dating.span)
        basis = Basis.RELEASE if status.clean or not steps else basis
    lacking = () if status.clean else tuple(step.patch.commit for step in steps if not step.status.clean)
    order = list(Status)
    hunks = [(judged, step.patch.commit) for step in steps for judged in step.hunks if judged.path or judge.explains]
    hunks.sort(key=lambda item: (order.index(item[0].status), item[0].facts is None, item[0].weight is not Weight.FIRM))
    evidence = starmap(evidence_of, hunks if judge.explains else hunks[:_MOST_EVIDENCE])
    found = Finding(fix.advisory, upstream, judge.root, status, reason, tuple(evidence), lacking, basis)
    found = replace(found, form=judge.tree.form_of(judge.container))
    dating = dating.among(own_tags(dating.releases, fix.advisory, upstream)) if dating.nearest[1:] else dating
    found = ReleaseWitness(fix, upstream, judge, steps, dating).weigh(found)
    paths = sorted({judged.path for judged, _ in hunks if judged.path}) if found.status.clean else []
    if unmerged := next((path for path in paths if has_markers(judge.tree.read(path))), ""):
        return replace(found, status=Status.UNKNOWN, reason=f"{unmerged} has conflict markers", basis=Basis.CODE)
    return found


def _concerns(fix: Fix, found: Finding, fragment: Judge) -> bool:
    """Has a fragment the code that a fix changes?"""
    if found.status is Status.ABSENT:
        return False
    is_placed = not found.status.clean and any(evidence.tree_text for evidence in found.evidence)
    return is_placed or not fragment.copy.files.keys().isdisjoint(changed_files(found.upstream, [fix]))


def _without_copy(fix: Fix, upstream: str) -> Finding:
    if not fix.steps(upstream):
        gaps = [gap.reason for gap in fix.gaps if gap.upstream == upstream]
        return Finding(fix.advisory, upstream, None, Status.UNKNOWN, gaps[0] if gaps else _no_steps(fix, upstream))
    return Finding(fix.advisory, upstream, None, Status.ABSENT, "no copy of the files that it changes is in the tree")


def _by_gaps(gaps: Sequence[Gap], releases: Sequence[str]) -> tuple[Status, str]:
    if open_gaps := [gap for gap in gaps if not _is_listed(gap, releases)]:
        return Status.UNKNOWN, open_gaps[0].reason
    return Status.FIXED, f"the copy follows {releases[0]}, whose changelog lists the fix; no commit is known for it"


def _is_listed(gap: Gap, releases: Sequence[str]) -> bool:
    """Does the changelog of each of these releases list the fix?"""
    return bool(releases) and set(releases).issubset(gap.releases)


def _no_steps(fix: Fix, upstream: str) -> str:
    roles = sorted({patch.role.value for patch in fix.patches if patch.upstream == upstream})
    return f"no patch to judge by: its commits are {' or '.join(roles)}" if roles else "no patch is known"


def _reason(fix: Fix, upstream: str, status: Status, steps: Sequence[JudgedPatch]) -> str:
    if not steps:
        return _no_steps(fix, upstream)
    if status is Status.PARTIAL:
        return "lacks " + ", ".join(_lack(step) for step in steps if not step.status.clean)
    notes = Counter(
        hunk.reason for step in steps if step.status is status for hunk in step.hunks if hunk.status is status
    )
    if any(step.undone and step.status is status is Status.UNKNOWN for step in steps):
        return "upstream itself later undid this patch, and the tree follows it"
    reason = notes.most_common(1)[0][0] if notes else _without_note(steps)
    unfit = sum(not hunk.status.clean for step in steps for hunk in step.hunks if hunk.hunk)
    return f"{reason}; hunks that differ in this version: {unfit}" if unfit and status.clean else reason


def _without_note(steps: Sequence[JudgedPatch]) -> str:
    if any(step.hunks for step in steps):
        return "some of the fix is there, and the code for the rest differs too much to tell"
    return "the patch changes no file's content"


def _lack(step: JudgedPatch) -> str:
    if step.status is not Status.PARTIAL:
        return f"{step.patch.commit[:10]} ({step.patch.subject})"
    lacking = [judged for judged in step.hunks if judged.status is Status.MISSING]
    places = dict.fromkeys((judged.hunk and judged.hunk.name) or judged.change.path for judged in lacking)
    return f"{len(lacking)} of the {len(step.hunks)} hunks of {step.patch.commit[:10]} (in {', '.join(places)})"
