"""Ports many fixes to a tree, in memory and in upstream's order: each fix whole, or not at all."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from upfix.code.fingerprint import fingerprint
from upfix.code.languages import language_of
from upfix.model import Fix, Patch, Progress, Step, no_progress
from upfix.port.chains.search import comes_unasked, find_chain
from upfix.port.draft import Draft, RefusedError
from upfix.port.exposure import exposed_fixes
from upfix.port.ladder import port_patch
from upfix.port.refusals import refusal_of
from upfix.port.shipping.outputs import fix_without_outputs
from upfix.port.verify import why_unmended
from upfix.results import FileEdit, Finding, Port, PortedPatch, Refusal, Rung, Scan, Status
from upfix.scan.archive import Archive
from upfix.scan.judge import Judge, judged_files
from upfix.scan.named import NOTHING_NAMED, Named
from upfix.scan.scanner import Scanner
from upfix.scan.tally import fix_status, judge_step, judge_steps
from upfix.scan.tree import Tree

if TYPE_CHECKING:
    from upfix.port.adapter import ModelAdapter

_Key = tuple[str | None, str]
"""A copy's root and a commit."""
Outcome = Draft | RefusedError | None
"""Of one patch. None where the tree has no need of it."""


class ByHand(Protocol):
    """The patches that the user, or a command of theirs, has resolved."""

    def port(self, judge: Judge, patch: Patch, later: Sequence[Patch], automatic: Callable[[], Outcome]) -> Outcome:
        """A resolution's outcome, or else that of `automatic`."""

    def vouches_for(self, finding: Finding, commits: Iterable[str]) -> bool:
        """Has the user said of one of a fix's patches that it is ported, whatever a scan makes of it?"""


@dataclass
class _Job:
    """One patch for one copy, and the findings that need it."""

    step: Step
    judge: Judge
    findings: list[Finding] = field(default_factory=list)
    completes: list[Finding] = field(default_factory=list)
    """Those of which it is the last of several patches."""
    later: tuple[Patch, ...] = ()
    """The patches that follow it in every fix that needs it."""
    is_incidental: bool = True
    """No fix's status depends on it, so it is left out where it will not port."""
    other_fix: str = ""
    """Where it is no patch of these findings: the id of its own fix, whose bug their patches would bring in."""

    @cached_property
    def nearest(self) -> Patch:
        """The one of the step's patches that a refusal is about, and that the user is given to finish."""
        patches = self.step.patch, *self.step.mirrors
        return min(patches, key=partial(_remoteness, self.judge)) if self.step.mirrors else self.step.patch


class Halfway(NamedTuple):
    """A port as far as one patch."""

    earlier: tuple[PortedPatch, ...]
    judge: Judge
    """Of the tree after those."""
    patch: Patch
    later: tuple[Patch, ...]
    ported: tuple[PortedPatch, ...]
    """The patch with its prerequisites, where it does port."""


class _Result(NamedTuple):
    job: _Job
    patches: tuple[PortedPatch, ...] = ()
    """Its prerequisites, and then its own."""
    omission: str = ""
    """Why an incidental patch was left out."""


class _Known(NamedTuple):
    """A job's outcome. It holds for any tree that answers alike, so after a refusal few jobs are done again."""

    tree: Tree
    later: tuple[Patch, ...]
    outcome: Outcome


class Porter:
    def __init__(
        self,
        tree: Path,
        fixes: Iterable[Fix],
        archive: Archive,
        *,
        named: Named = NOTHING_NAMED,
        by_hand: ByHand,
        all_prerequisites: bool = False,
        adapter: "ModelAdapter | None" = None,
        progress: Progress = no_progress,
    ) -> None:
        self.scanner = Scanner(Tree(tree), fixes, archive, named, progress)
        self._fixes = {fix.id: fix for fix in self.scanner.fixes}
        self._by_hand = by_hand
        self._all_prerequisites = all_prerequisites
        self._adapter = adapter
        self._progress = progress
        self._outcomes: defaultdict[_Key, list[_Known]] = defaultdict(list)
        self._added_jobs: list[_Job] = []
        """Those of other fixes, which the last port turned out to need."""
        self.scan = self.scanner.scan()

    def rescan(self, edits: Iterable[FileEdit]) -> Scan:
        """The scan of the tree as `edits` would leave it."""
        return self.scanner.scan(list(edits))

    def port(self, findings: Sequence[Finding]) -> Port:
        """Port the fixes of some of `scan`'s findings. One that cannot be ported is refused, and the others go on."""
        lost = {f: Refusal(f, f"{f.obstacle}: {f.remedy}") for f in findings if f.remedy}
        jobs = self._jobs([finding for finding in findings if finding not in lost])
        self._added_jobs = []
        while True:
            done = self._run(jobs + self._added_jobs, lost)
            patches = _ported(done, lost)
            mended = tuple(finding for finding in findings if finding not in lost)
            port = Port(self.scan, tuple(patches), mended, tuple(lost.values()))
            if unmended := {refusal.finding: refusal for refusal in self._unmended(mended, port.edits)}:
                lost |= unmended
            elif not self._add_exposed_fixes(port, lost):
                return port

    def halfway(self, findings: Sequence[Finding], root: str | None, commit: str) -> Halfway:
        """`commit` is a refusal's."""
        self.port(findings)
        jobs = self._jobs(findings) + self._added_jobs
        earlier = list(takewhile(lambda job: (job.judge.root, job.nearest.commit) != (root, commit), jobs))
        lost: dict[Finding, Refusal] = {}
        done, job = self._run(earlier, lost), jobs[len(earlier)]
        ported = self._do(job, (), _edits(done))[0].patches
        return Halfway(tuple(_ported(done, lost)), job.judge.after(_edits(done)), job.nearest, job.later, ported)

    def commit_to_finish(self, finding: Finding, commit: str) -> str:
        """What a refusal names in place of a commit that was just ported, which may be a mirror."""
        for job in self._jobs([finding]) + self._added_jobs:
            if any(patch.commit == commit for patch in (job.step.patch, *job.step.mirrors)):
                return job.nearest.commit
        return ""

    def ask_model_again(self, refusal: Refusal) -> bool:
        """Where the model's port failed a later check, tell it so. True if the next port will have a new attempt."""
        if not (self._adapter and self._adapter.reject(refusal.finding.root or "", refusal.commit, refusal.reason)):
            return False
        self._outcomes.pop((refusal.finding.root, refusal.commit), None)
        return True

    def _add_exposed_fixes(self, port: Port, lost: dict[Finding, Refusal]) -> bool:
        """A fix that lays the tree open to another bug takes that bug's fix too, or is refused. Was there any?"""
        jobs = self._added_jobs
        size = len(jobs), len(lost)
        for (upstream, root), finding in {(f.upstream, f.root): f for f in port.mended}.items():
            judge = self._judge(finding)
            chosen = {f.id for f in (*port.mended, *(refusal.finding for refusal in port.refusals)) if f.root == root}
            others = [fix for fix in judge.archive.fixes(upstream) if fix.id not in chosen]
            patches = [ported for ported in port.patches if ported.root == root]
            for fix, cause in exposed_fixes(judge, upstream, others, patches):
                culprits = [f for f in port.mended if f.root == root and f.id in cause.ids]
                if any(job.other_fix == fix.id and job.findings == culprits for job in jobs):
                    reason = f"{cause.patch.commit[:10]} would leave the tree open to {fix.id}, even with its fix"
                    lost |= {f: Refusal(f, reason) for f in culprits if not self._is_vouched_for(f)}
                else:
                    jobs += _jobs_of_other_fix(fix, upstream, judge, culprits) if culprits else []
        return size != (len(jobs), len(lost))

    def _run(self, jobs: Sequence[_Job], lost: dict[Finding, Refusal]) -> list[_Result]:
        """A result for each job. The fixes that are refused on the way are added to `lost`."""
        done: list[_Result] = []
        while len(done) < len(jobs):
            self._progress("Porting", len(done), len(jobs))
            job = jobs[len(done)]
            waiting = [finding for finding in job.findings if finding not in lost]
            result, refusals = self._do(job, waiting, _edits(done)) if waiting else (_Result(job), [])
            done.append(result)
            # A fix's last patch may rewrite its first. Seen only at the end, that would have all others ported twice.
            ending = [f for f in waiting if f in job.completes and not refusals]
            refusals += self._unmended(ending, _edits(done))
            if refusals:
                lost.update((refusal.finding, refusal) for refusal in refusals)
                # The refused fixes' patches must go, and so must all since, which may have built on them.
                orphans = (at for at, r in enumerate(done) if r.patches and all(f in lost for f in r.job.findings))
                del done[next(orphans, len(done)) :]
        return done

    def _do(self, job: _Job, findings: Sequence[Finding], earlier: Sequence[FileEdit]) -> tuple[_Result, list[Refusal]]:
        judge, patch = job.judge.after(earlier), job.nearest
        outcome = self._by_hand.port(judge, patch, job.later, partial(self._outcome, judge, job))
        if not isinstance(outcome, RefusedError):
            return _Result(job, (*outcome.prerequisites, outcome.ported) if outcome and outcome.edits else ()), []
        if job.is_incidental:
            return _Result(job, omission=f"left out the incidental {patch.commit[:10]}: {outcome}"), []
        refusals = [refusal_of(finding, judge, patch, outcome) for finding in findings]
        lead = f"it brings in the bug of {job.other_fix}, whose fix does not port: " if job.other_fix else ""
        return _Result(job), [replace(refusal, reason=lead + refusal.reason) for refusal in refusals]

    def _outcome(self, judge: Judge, job: _Job) -> Outcome:
        earlier = self._outcomes[judge.root, job.nearest.commit]
        for known in earlier:
            if known.later == job.later and known.tree.answers_alike(judge.tree):
                return known.outcome
        judge = replace(judge, tree=judge.tree.watched())
        outcome: Outcome
        try:
            is_done = judge_step(judge, job.step, job.later).status.clean
            outcome = None if is_done else self._port_step(judge, job)
        except RefusedError as refusal:
            outcome = refusal
        earlier.append(_Known(judge.tree, job.later, outcome))
        return outcome

    def _port_step(self, judge: Judge, job: _Job) -> Draft:
        """By the nearest of the mirrors that will port, or else after prerequisites; the model is the last resort."""
        step, later, refusals = job.step, job.later, {}
        patches = [step.patch, *step.mirrors]
        for patch in sorted(patches, key=partial(_remoteness, judge)) if step.mirrors else patches:
            try:
                draft = port_patch(judge, patch, later)
            except RefusedError as error:
                refusals[patch.commit] = error
                continue
            if patch is not step.patch and draft.rung is Rung.LINES:
                draft.rung = Rung.MIRROR
            return draft
        refusal = refusals[job.nearest.commit]
        if not step.patch.incidental and (found := find_chain(judge, step.patch, later, refusals[step.patch.commit])):
            refusal.chain, draft = found
            if self._all_prerequisites or comes_unasked(refusal.chain, draft.ported):
                return replace(draft, prerequisites=refusal.chain.patches)
        if self._adapter and refusal.stuck:
            try:
                return self._adapter.port(judge, job.nearest, later)
            except RefusedError as error:
                refusal.args = (f"{refusal}; with the model's help, {error}",)
        raise refusal

    def _unmended(self, findings: Iterable[Finding], edits: Sequence[FileEdit]) -> Iterator[Refusal]:
        for finding in findings:
            fix = self._fixes[finding.id]
            if self._is_vouched_for(finding):
                continue
            judge = self._judge(finding).after(edits)
            steps = judge_steps(judge, fix_without_outputs(judge, fix), finding.upstream)
            only_deletes = all(change.new_blob is None for step in steps for change in judged_files(step.patch))
            if fix_status(steps) is not (Status.ABSENT if only_deletes else Status.FIXED):
                last = max(reversed(self._jobs([finding])), key=lambda job: not job.is_incidental)
                yield refusal_of(finding, judge, last.nearest, RefusedError(why_unmended(steps)))

    def _is_vouched_for(self, finding: Finding) -> bool:
        steps = self._fixes[finding.id].steps(finding.upstream)
        return self._by_hand.vouches_for(finding, (p.commit for step in steps for p in (step.patch, *step.mirrors)))

    def _judge(self, finding: Finding) -> Judge:
        return next(judge for judge in self.scanner.judges[finding.upstream] if judge.root == finding.root)

    def _jobs(self, findings: Sequence[Finding]) -> list[_Job]:
        jobs: dict[_Key, _Job] = {}
        needs: dict[_Key, set[_Key]] = {}
        for finding in findings:
            steps = self._fixes[finding.id].steps(finding.upstream)
            keys = [(finding.root, step.patch.commit) for step in steps]
            for number, (key, step) in enumerate(zip(keys, steps, strict=True), 1):
                later = tuple(other.patch for other in steps[number:])
                job = jobs.setdefault(key, _Job(step, self._judge(finding), later=later))
                job.findings.append(finding)
                job.is_incidental &= step.patch.incidental
                job.later = tuple(patch for patch in job.later if patch in later)
                needs.setdefault(key, set()).update((finding.root, parent) for parent in step.patch.parents)
            for earlier, key in pairwise(keys):
                needs[key].add(earlier)
            if len(keys) > 1:
                jobs[keys[-1]].completes.append(finding)
        return [jobs[key] for key in _in_order(jobs, needs)]


def _jobs_of_other_fix(fix: Fix, upstream: str, judge: Judge, culprits: list[Finding]) -> Iterator[_Job]:
    steps = fix.steps(upstream)
    for number, step in enumerate(steps, 1):
        later = tuple(other.patch for other in steps[number:])
        yield _Job(step, judge, culprits, later=later, is_incidental=step.patch.incidental, other_fix=fix.id)


def _ported(done: Sequence[_Result], lost: Collection[Finding]) -> Iterator[PortedPatch]:
    """Each with the fixes that still need it, and a note of what was left out of those."""
    omitted = [result for result in done if result.omission]
    for job, patches, *_ in done:
        findings = [finding for finding in job.findings if finding not in lost]
        ids = tuple(finding.id for finding in findings)
        notes = [r.omission for r in omitted if any(finding in r.job.findings for finding in findings)]
        if job.other_fix:
            notes.append(f"it fixes {job.other_fix}, whose bug the fix of {', '.join(ids)} brings in")
            ids += (job.other_fix,)
        for ported in patches:
            yield replace(ported, ids=ids, notes=ported.notes if ported.prerequisite_of else (*ported.notes, *notes))


def _edits(done: Iterable[_Result]) -> list[FileEdit]:
    return [edit for result in done for ported in result.patches for edit in ported.edits]


def _in_order(jobs: dict[_Key, _Job], needs: dict[_Key, set[_Key]]) -> list[_Key]:
    """Each job after those that it needs, and otherwise the oldest first."""
    ages = {key: (key[0] or "", job.step.patch.committed, job.step.patch.authored, key[1]) for key, job in jobs.items()}
    order = TopologicalSorter({key: earlier & jobs.keys() for key, earlier in needs.items()})
    try:
        order.prepare()
    except CycleError:
        return sorted(jobs, key=ages.__getitem__)
    ready: set[_Key] = set()
    ordered = []
    while order.is_active():
        ready.update(order.get_ready())
        ordered.append(oldest := min(ready, key=ages.__getitem__))
        ready.remove(oldest)
        order.done(oldest)
    return ordered


def _remoteness(judge: Judge, patch: Patch) -> float:
    """How far the tree's files are from those that a patch was made on."""
    shares = []
    for change in judged_files(patch):
        if change.old_blob:
            path = judge.path_of(change)
            contents = judge.archive.content(change.old_blob), judge.tree.read(path) if path else None
            theirs, own = (fingerprint(content or b"", language_of(change.path)) for content in contents)
            shares.append(len(theirs ^ own) / len(theirs | own))
    return sum(shares) / len(shares) if shares else 1.0
