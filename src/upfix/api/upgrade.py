"""`fix --upgrade`: one patch for each copy that lacks a fix, which moves it to a later release."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from upfix.api.scan import ScanReport
from upfix.checksums import checksum_edits
from upfix.code.diff import size_of
from upfix.errors import GitError, InputError
from upfix.finish.memory import Resolution
from upfix.finish.resolutions import note_of
from upfix.finish.stop import Stop, refusals_like, require_no_markers, resumed
from upfix.git.urls import public_name
from upfix.model import Patch
from upfix.port.check import Fault
from upfix.port.refusals import after_failed_check, renumbered
from upfix.results import Alternative, FileEdit, Finding, Port, PortedPatch, Refusal, Rung, Status, net_edits
from upfix.scan.judge import Judge
from upfix.scan.scanner import Scanner
from upfix.store.database import Store
from upfix.store.upstreams import open_clone
from upfix.upgrade.plan import Plan, plan_upgrade, size_of_upgrade
from upfix.upgrade.route import NoRouteError, Route, named_tag, route_of

_Copy = tuple[str, str | None]
"""An upstream and a root."""


class _Move(NamedTuple):
    judge: Judge
    patch: Patch
    plan: Plan


class Upgrader:
    """`release` is a tag or a version; True or False stands for the first release that has all the chosen fixes."""

    def __init__(self, store: Store, scanner: Scanner, now: ScanReport, release: bool | str, *, offline: bool) -> None:
        self._store, self._scanner, self._now = store, scanner, now
        self._release, self._offline = release if isinstance(release, str) else "", offline
        self._move = cache(self._plan)

    def alternatives(self, port: Port) -> Iterator[Alternative]:
        """For each copy that a port is for, what an upgrade would take, where that can be told."""
        for copy in _by_copy([*port.mended, *(refusal.finding for refusal in port.refusals)]):
            with suppress(NoRouteError, GitError):
                root, route = self._judge(copy).root, self._route(copy)
                edits = net_edits(edit for ported in port.patches if ported.root == root for edit in ported.edits)
                yield Alternative(root, route.new.name, size_of(edits), size_of_upgrade(route))

    def port(self, findings: Sequence[Finding], made: Callable[[str, str], Resolution | None], fault: Fault) -> Port:
        """`made` gives the resolution for a root and a commit."""
        self._require_release(findings)
        port = Port(self._now.scan)
        for copy, lacking in _by_copy(findings).items():
            try:
                move = self._move(copy)
            except NoRouteError as error:
                refusals = (Refusal(finding, str(error)) for finding in lacking)
                port = replace(port, refusals=(*port.refusals, *refusals))
            else:
                port = self._with_move(port, move, lacking, made(move.judge.root, move.patch.commit), fault)
        return port

    def stop_at(self, made: Callable[[str, str], Resolution | None], port: Port, refusal: Refusal) -> Stop:
        judge, patch, plan = self._move((refusal.finding.upstream, refusal.finding.root))
        for conflict in plan.conflicts:
            require_no_markers(conflict.path, judge.tree.read(conflict.path))
        resolution, refusals = made(judge.root, patch.commit), refusals_like(port, refusal)
        edits = resumed(judge, resolution) if resolution else tuple(plan.edits)
        ids = tuple(other.finding.id for other in refusals)
        attempt = PortedPatch(patch, ids, judge.root, Rung.CONFLICTS, edits, tuple(plan.notes))
        return Stop(refusals, judge, (), attempt)

    def _with_move(
        self, port: Port, move: _Move, lacking: Sequence[Finding], resolution: Resolution | None, fault: Fault
    ) -> Port:
        judge, patch, plan = move

        def refused(refusal: Refusal) -> Port:
            return replace(port, refusals=(*port.refusals, *(replace(refusal, finding=found) for found in lacking)))

        if resolution is None and plan.conflicts:
            first = plan.conflicts[0]
            reason = f"upgrading to {patch.release}: {first.reason}"
            return refused(Refusal(lacking[0], reason, tuple(plan.conflicts), patch.commit, first.path, first.line))
        edits = resumed(judge, resolution) if resolution else tuple(plan.edits)
        if resolution and (moved := [edit for edit in resolution.edits if edit not in edits]):
            reason = f"{moved[0].path} has changed since it was resolved"
            return refused(Refusal(lacking[0], reason, (), patch.commit, moved[0].path))
        if taken := {edit.path for edit in edits} & {edit.path for edit in port.edits}:
            return refused(Refusal(lacking[0], f"the upgrade of another copy changes {min(taken)} too"))
        sums, remarks = checksum_edits(judge.tree.top, judge.after(port.edits).tree.read, edits)
        edits = (*edits, *sums)
        notes = (*plan.notes, *remarks, *([note_of(resolution)] if resolution else []))
        ported = PortedPatch(patch, tuple(finding.id for finding in lacking), judge.root, Rung.UPGRADE, edits, notes)
        trial = replace(port, patches=(*port.patches, ported))
        if reason := fault(trial.edits):
            return refused(after_failed_check(Refusal(lacking[0], reason), trial, fault))
        left = {} if resolution and resolution.accepted else self._still_flagged(lacking[0], edits)
        had = (f for f in self._now.findings if f.status is Status.FIXED and f.root == judge.root and f.id in left)
        if lost := next(had, None):
            reason = f"after the upgrade, the copy would no longer count as fixed for {lost.id}"
            return refused(_at_evidence(Refusal(lacking[0], reason, commit=patch.commit), left[lost.id], edits))
        mended = [finding for finding in lacking if finding.id not in left]
        refusals = [_not_mended(finding, left[finding.id], patch, edits) for finding in lacking if finding.id in left]
        if not mended and not self._release:
            return replace(port, refusals=(*port.refusals, *refusals))
        ported = replace(ported, ids=tuple(finding.id for finding in mended))
        had_not = (f.id for f in self._now.findings if f.status is Status.ABSENT and f.root == judge.root)
        if brought := ", ".join(name for name in had_not if name in left):
            warning = f"{patch.release} is open to {brought}, and the copy was not: a plain `fix` ports that next"
            ported = replace(ported, notes=(*ported.notes, warning))
        return Port(port.scan, (*port.patches, ported), (*port.mended, *mended), (*port.refusals, *refusals))

    def _still_flagged(self, finding: Finding, edits: Sequence[FileEdit]) -> dict[str, Finding]:
        """By id: what a scan of this finding's copy would not clear."""
        copy = finding.upstream, finding.root
        after = self._scanner.scan(edits).findings
        return {found.id: found for found in after if (found.upstream, found.root) == copy and not found.status.clean}

    def _require_release(self, findings: Sequence[Finding]) -> None:
        judges = {f.upstream: judge for f in findings for judge in self._scanner.judges.get(f.upstream, ())}
        indexes = [judge.archive.release_index(upstream) for upstream, judge in judges.items()]
        if self._release and indexes and not any(named_tag(index, self._release) for index in indexes):
            raise InputError(f"{', '.join(map(public_name, judges))} has no release {self._release}")

    def _judge(self, copy: _Copy) -> Judge:
        for judge in self._scanner.judges.get(copy[0], ()):
            if judge.root == copy[1]:
                return judge
        raise NoRouteError("the copy's files were not matched to upstream's")

    def _route(self, copy: _Copy) -> Route:
        now, fixes = self._now, {fix.id: fix for fix in self._scanner.fixes}
        chosen = [found for found in now.findings if (found.upstream, found.root) == copy and not now.ignore(found)]
        clone = open_clone(self._store, copy[0], offline=self._offline)
        return route_of(self._judge(copy), clone, fixes, chosen, self._release)

    def _plan(self, copy: _Copy) -> _Move:
        judge, route, upstream = self._judge(copy), self._route(copy), copy[0]
        plan = plan_upgrade(judge, upstream, route)
        name = public_name(upstream).rpartition("/")[2]
        message = f"Upgrade {name} from {route.old.name} to {route.new.name}"
        patch = Patch(route.new.commit, upstream, (), "", "", 0, message, tuple(plan.contested), release=route.new.name)
        return _Move(judge, patch, plan)


def _by_copy(findings: Sequence[Finding]) -> dict[_Copy, list[Finding]]:
    copies: dict[_Copy, list[Finding]] = {}
    for finding in findings:
        copies.setdefault((finding.upstream, finding.root), []).append(finding)
    return copies


def _not_mended(finding: Finding, after: Finding, patch: Patch, edits: Sequence[FileEdit]) -> Refusal:
    reason = f"after the upgrade to {patch.release}, it would be {after.status}: {after.reason}"
    return _at_evidence(Refusal(finding, reason), after, edits)


def _at_evidence(refusal: Refusal, after: Finding, edits: Sequence[FileEdit]) -> Refusal:
    """With the place of a finding in the upgraded copy, as that is on disk."""
    if not after.evidence:
        return refusal
    placed = replace(refusal, path=after.evidence[0].path, line=after.evidence[0].line)
    return renumbered(placed, [edit.undone for edit in edits])
