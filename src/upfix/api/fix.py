"""Port the fixes that a tree lacks."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from upfix.api.archive import StoredArchive
from upfix.api.scan import ScanReport, fixes_to_judge, settings
from upfix.code.diff import unified_diff
from upfix.errors import InputError
from upfix.llm import client_from_environment
from upfix.model import Progress, no_progress
from upfix.port.check import Check, port_without_fault
from upfix.port.commits import as_commit
from upfix.port.ladder import Attempt
from upfix.port.porter import Porter
from upfix.port.rescue import rescued
from upfix.posix import require_posix
from upfix.results import FileEdit, Finding, Port, Rung, Status
from upfix.sandbox import Confinement, choose_confinement, require_confinement
from upfix.store.database import open_store
from upfix.worktree.files import locate
from upfix.worktree.writer import recover, writing

Output = Literal["diff", "write", "commit", "series"]


@dataclass(frozen=True, slots=True)
class FixReport:
    now: ScanReport
    """The tree as it is when the work ends."""
    port: Port
    output: Output
    check: str = ""
    """The command that passed with these patches."""
    series: Path | None = None
    sandbox: Confinement | None = None
    """What confined the check. None where it never ran."""

    @property
    def diff(self) -> bytes:
        return unified_diff(self.port.edits)

    @property
    def clean(self) -> bool:
        """Is nothing left to do in the tree?"""
        return self.now.clean and not any(self.has_markers(refusal.finding) for refusal in self.port.refusals)

    def has_markers(self, finding: Finding) -> bool:
        marked = (ported for ported in self.port.patches if ported.rung is Rung.CONFLICTS)
        return any(finding.id in ported.ids and finding.root == ported.root for ported in marked)


def fix(
    tree: Path | str,
    ids: Sequence[str] = (),
    *,
    upstreams: Sequence[str] = (),
    write: bool = False,
    commit: bool = False,
    series: Path | str | None = None,
    check: str | None = None,
    check_seconds: float = 1800,
    repair: bool = False,
    budget: float = 60,
    sandbox: str | None = None,
    conflicts: bool = False,
    min_cvss: float = 0,
    use_config: bool = True,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> FixReport:
    """Port each fix that `scan`, given the same arguments, finds missing or partial. Each is ported whole or refused.

    The tree changes only with `write`, or with `commit`, which makes a commit a patch. `series` is a folder to add
    patch files to. `check` is a shell command that must pass in a scratch copy, before and after. With `repair`,
    a search of `budget` seconds looks for an edit that makes a failing port pass. With `conflicts`, a fix that does
    not fit is ported with conflict markers. `sandbox` names what confines the check; where nothing can, `repair`
    needs it to be "none".
    """
    tree, series = Path(tree), Path(series) if series else None
    config = settings(tree, min_cvss, use_config)
    output = _output(write, commit, series, check, conflicts)
    if repair and not check:
        raise InputError("--repair needs --check CMD")
    if not (check_seconds > 0 and budget > 0):
        raise InputError("--check-timeout and --budget must be more than 0")
    if series or check:
        require_posix("--series" if series else "--check")
    if series:
        _require_series_folder(tree, series)
    checker = None
    if check:
        confinement = require_confinement(sandbox) if repair else choose_confinement(sandbox)
        checker = Check(tree, check, check_seconds, confinement, progress)
    with ExitStack() as stack:
        writer = stack.enter_context(writing(tree, progress)) if write or commit else None
        recovered = writer.recovered if writer else recover(tree, progress)
        if writer and commit:
            writer.checkout.require_ready()
        store = stack.enter_context(open_store(home))
        fixes, named = fixes_to_judge(store, ids, upstreams, config, offline, progress)
        archive = StoredArchive(store, progress, offline=offline)
        adapter = _adapter(store.home, offline)
        porter = Porter(tree, fixes, archive, named=named, conflicts=conflicts, adapter=adapter, progress=progress)
        report = ScanReport(tree, archive.with_gaps(porter.scan, fixes), config, min_cvss, recovered)
        lacking = [finding for finding in report.to_do if finding.status is not Status.UNKNOWN]
        port = port_without_fault(porter.port, lacking, partial(_fault, tree, checker))
        if repair and checker:
            search = partial(_search, tree, checker, budget, offline, home, progress)
            port = rescued(tree, porter, port, partial(_fault, tree, checker), search)
        if writer and port.edits:
            report = replace(report, scan=archive.with_gaps(porter.rescan(port.edits), fixes))
            writer.write(port.edits, [as_commit(ported) for ported in port.patches if commit and ported.edits])
    if series and port.edits:
        _add_to_series(series, port)
    confined_by = checker.confinement if checker and checker.has_run else None
    return FixReport(report, port, output, check if check and port.edits else "", series, confined_by)


def _output(write: bool, commit: bool, series: Path | None, check: str | None, marks: bool) -> Output:
    if write + commit + bool(series) > 1:
        raise InputError("give only one of --write, --commit and --series")
    if marks and (commit or series or check):
        raise InputError("conflict markers cannot be committed, put in a series or checked: use --conflicts --write")
    if check is not None and not check.strip():
        raise InputError("--check needs a command")
    return "write" if write else "commit" if commit else "series" if series else "diff"


def _adapter(home: Path, offline: bool) -> Attempt | None:
    if client := client_from_environment(home, offline=offline):
        from upfix.port.adapter import adapt_stuck

        return partial(adapt_stuck, client=client)
    return None


def _fault(tree: Path, check: Check | None, edits: tuple[FileEdit, ...]) -> str:
    try:
        for edit in edits:
            locate(tree, edit.path)
    except InputError as error:
        return str(error)
    if not (check and edits):
        return ""
    if not (untouched := check.run(())).ok:
        failure = f"on the untouched tree, `{check.command}` {untouched.ending}: {untouched.tail(3)}"
        raise InputError(check.confinement.explain(failure))
    return check.fault(edits)


def _search(
    tree: Path,
    check: Check,
    budget: float,
    offline: bool,
    home: Path | None,
    progress: Progress,
    start: Sequence[FileEdit],
    accept: Callable[[Sequence[FileEdit]], bool],
) -> tuple[FileEdit, ...]:
    from upfix.api.repair import repair

    for edit in start:
        locate(tree, edit.path)
    timeout = max(5, 3 * check.longest_pass)
    search = partial(repair, tree, test=check.command, budget=budget, timeout=timeout, start=start, accept=accept)
    return search(sandbox=check.confinement, offline=offline, home=home, progress=progress).edits


def _require_series_folder(tree: Path, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if ".." not in (inside := Path(os.path.relpath(folder, tree), "series")).parts:
        locate(tree, str(inside))  # a link there is the tree's doing, not the user's choice


def _add_to_series(folder: Path, port: Port) -> None:
    from upfix.port.series import series_edits

    folder.mkdir(parents=True, exist_ok=True)
    with writing(folder) as writer:
        writer.write(series_edits(folder, [ported for ported in port.patches if ported.edits]))
