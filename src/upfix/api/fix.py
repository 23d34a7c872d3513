"""Port the fixes that a tree lacks."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from upfix.api.archive import StoredArchive
from upfix.api.fix_options import FixOptions
from upfix.api.fix_report import FixReport, with_commands
from upfix.api.scan import ScanReport, settings
from upfix.api.scope import scope_of
from upfix.api.upgrade import Upgrader
from upfix.checks.compare import Checks, why_failed
from upfix.errors import InputError
from upfix.finish.accepted import with_rules
from upfix.finish.edits import pause_of
from upfix.finish.memory import Memory
from upfix.finish.resolutions import Resolutions
from upfix.finish.rounds import Rounds
from upfix.finish.state import State, StateFile
from upfix.finish.stop import Stop, stop_at
from upfix.git.urls import without_credentials
from upfix.llm import client_from_environment
from upfix.model import Progress, no_progress
from upfix.port.check import Check, Fault, port_without_fault
from upfix.port.commits import as_commit
from upfix.port.porter import Porter
from upfix.port.refusals import after_failed_check, renumbered
from upfix.port.rescue import rescued
from upfix.posix import require_posix
from upfix.results import FileEdit, Finding, Port, Refusal, Status
from upfix.sandbox import choose_confinement, require_confinement
from upfix.store.database import default_home, open_store
from upfix.worktree.files import locate
from upfix.worktree.stop_file import is_under_way
from upfix.worktree.writer import Writer, recover, writing

if TYPE_CHECKING:
    from upfix.port.adapter import ModelAdapter

__all__ = ["FixReport", "FixRun", "fix"]


def fix(
    tree: Path | str,
    ids: Sequence[str] = (),
    *,
    upstreams: Sequence[str] = (),
    mirror: Path | str | None = None,
    catalogues: Sequence[Path | str] = (),
    write: bool = False,
    commit: bool = False,
    series: Path | str | None = None,
    check: str | None = None,
    check_seconds: float = 1800,
    compilers: bool = True,
    repair: bool = False,
    budget: float = 60,
    sandbox: str | None = None,
    all_prerequisites: bool = False,
    upgrade: bool | str = False,
    conflicts: bool = False,
    resolver: str | None = None,
    min_cvss: float = 0,
    use_config: bool = True,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> FixReport:
    """Port each fix that `scan`, given the same arguments, finds missing or partial. Each is ported whole or refused.

    The tree changes only with `write`, or with `commit`, which makes a commit a patch. `series` is a folder to add
    patch files to. `check` is a shell command that must pass in a scratch copy, before and after. With `repair`,
    a search of `budget` seconds looks for an edit that makes a failing port pass. `sandbox` names what confines the
    check; where nothing can, `repair` needs it to be "none". Unless `compilers` is false, a fix is refused where it
    gives an installed compiler a new error.

    A small chain of upstream commits that a patch needs comes with it; with `all_prerequisites`, a large one too.
    `resolver` is a shell command that is given each patch that does not fit. With `conflicts`, the port stops at the
    first such patch that is left, and `upfix.api.resume` goes on from there.

    With `upgrade`, each copy moves to a later release instead: the one named, or the first that has all the fixes.
    """
    options = FixOptions(
        ids=tuple(ids),
        upstreams=tuple(upstreams),
        mirror=str(mirror) if mirror else None,
        catalogues=tuple(map(str, catalogues)),
        write=write,
        commit=commit,
        series=str(series) if series else None,
        check=check,
        check_seconds=check_seconds,
        compilers=compilers,
        repair=repair,
        budget=budget,
        sandbox=sandbox,
        all_prerequisites=all_prerequisites,
        upgrade=upgrade,
        conflicts=conflicts,
        resolver=resolver,
        min_cvss=min_cvss,
        use_config=use_config,
        offline=offline,
    )
    tree = Path(tree)
    settings(tree, min_cvss, use_config)
    with ExitStack() as stack:
        writes = write or commit or (conflicts and series)
        writer = stack.enter_context(writing(tree, progress)) if writes else None
        recovered = writer.recovered if writer else recover(tree, progress)
        if is_under_way(tree) and options.output != "diff":
            raise InputError(f"a port is under way in {tree}: give --continue, --skip or --abort")
        if writer and commit:
            writer.checkout.require_ready()
        states = StateFile(tree, home or default_home())
        try:
            return FixRun(tree, options, writer, states, None, home, progress).report(recovered)
        finally:
            states.remove_outdated()


@dataclass(frozen=True)
class FixRun:
    """One pass from a tree that has none of the port to its end, or to the next stop."""

    tree: Path
    options: FixOptions
    writer: Writer | None
    states: StateFile
    resumed: State | None
    """Of a port that had stopped."""
    home: Path | None
    progress: Progress

    def report(self, recovered: str) -> FixReport:
        tree, options = self.tree, self.options
        config, checker = settings(tree, options.min_cvss, options.use_config), self._checker()
        series = Path(options.series) if options.series else None
        if series:
            require_posix("--series")
            _require_series_folder(tree, series)
        with open_store(self.home) as store:
            scope = scope_of(
                store,
                tree,
                options.ids,
                options.upstreams,
                config,
                mirror=options.mirror,
                catalogues=options.catalogues,
                offline=options.offline,
                progress=self.progress,
            )
            fixes, named = scope.fixes, scope.named
            # What was typed may hold a password, or a path from the current folder. The store knows the clones now.
            options = replace(options, upstreams=named.by_user if options.upstreams and not options.ids else ())
            options = replace(options, mirror=options.mirror and without_credentials(options.mirror))
            archive = StoredArchive(store, self.progress, offline=options.offline)
            resolutions = Resolutions(Memory(store.home), self.resumed.resolutions if self.resumed else ())
            adapter = _adapter(store.home, options.offline)
            porter = Porter(
                tree,
                fixes,
                archive,
                named=named,
                by_hand=resolutions,
                all_prerequisites=options.all_prerequisites,
                adapter=adapter,
                progress=self.progress,
            )
            is_busy = is_under_way(tree) and not self.resumed
            found = scope.complete(archive.with_gaps(porter.scan, fixes))
            now = ScanReport(tree, found, config, options.min_cvss, recovered, is_busy)
            lacking = [finding for finding in now.to_do if self._is_to_port(finding) and not is_busy]
            with Checks(tree, options.sandbox, self.progress) if options.compilers else nullcontext() as checks:
                fault = partial(_fault, tree, checks, resolutions, checker)
                upgrader = Upgrader(store, porter.scanner, now, options.upgrade, offline=options.offline)
                port, stop = self._port(porter, upgrader, lacking, resolutions, fault, checker)
                results = checks.run(port.edits) if checks and not stop else ()
            is_plain = options.output == "diff" and not (options.upgrade or stop)
            alternatives = tuple(upgrader.alternatives(port)) if is_plain else ()
            changes_tree = self.writer is not None and bool(stop or not series)
            if changes_tree and port.edits:
                now = replace(now, scan=scope.complete(archive.with_gaps(porter.rescan(port.edits), fixes)))
        if stop:
            self._pause(stop, options, resolutions)
        else:
            self._deliver(port, series)
            resolutions.remember(port)
        if changes_tree:
            port = replace(port, refusals=tuple(renumbered(refusal, port.edits) for refusal in port.refusals))
            now = replace(now, config=settings(tree, options.min_cvss, options.use_config), under_way=bool(stop))
        passed = options.check if options.check and port.edits and not stop else ""
        confined_by = checker.confinement if checker and checker.has_run else None
        report = FixReport(now, port, options.output, passed, series, confined_by, results, alternatives)
        return with_commands(report, options)

    def _is_to_port(self, finding: Finding) -> bool:
        """Where a scan cannot tell, the user may name the fix and look at the conflict, or upgrade."""
        options = self.options
        is_asked_for = (options.ids and options.conflicts and finding.lacking) or (options.upgrade and finding.root)
        return finding.status is not Status.UNKNOWN or bool(is_asked_for)

    def _checker(self) -> Check | None:
        options = self.options
        if not options.check:
            return None
        require_posix("--check")
        confinement = require_confinement(options.sandbox) if options.repair else choose_confinement(options.sandbox)
        return Check(self.tree, options.check, options.check_seconds, confinement, self.progress)

    def _port(
        self,
        porter: Porter,
        upgrader: Upgrader,
        lacking: Sequence[Finding],
        resolutions: Resolutions,
        fault: Fault,
        checker: Check | None,
    ) -> tuple[Port, Stop | None]:
        """At a stop, the port ends with the patch that is left to finish."""
        options, skipped = self.options, self.resumed.skipped if self.resumed else ()
        wanted = [finding for finding in lacking if (finding.id, finding.root) not in skipped]
        ways = [partial(porter.port, wanted), partial(self._checked_port, porter, wanted, fault, checker)]
        stop_for = partial(stop_at, porter, resolutions.made)
        if options.upgrade:
            ways = [partial(upgrader.port, wanted, resolutions.for_upgrade, fault)]
            stop_for = partial(upgrader.stop_at, resolutions.for_upgrade)
        port, stop = Rounds(
            self.tree, resolutions, stop_for, porter.ask_model_again, options.resolver, options.conflicts, self.progress
        ).run(ways)
        if stop:
            if checker and not self.resumed:
                _require_passing(checker)  # before the user does the work
            return Port(port.scan, (*stop.earlier, stop.attempt), (), stop.refusals), stop
        left_out = (Refusal(finding, "you skipped it") for finding in lacking if finding not in wanted)
        port = replace(port, refusals=(*port.refusals, *left_out))
        return with_rules(self.tree, port, resolutions.unrecognised(port, porter.rescan)), None

    def _checked_port(self, porter: Porter, wanted: Sequence[Finding], fault: Fault, checker: Check | None) -> Port:
        options = self.options
        port = port_without_fault(porter.port, wanted, fault)
        if options.repair and checker:
            search = partial(_search, self.tree, checker, options.budget, options.offline, self.home, self.progress)
            port = rescued(self.tree, porter, port, fault, search)
        return replace(port, refusals=tuple(_placed(porter, port, refusal) for refusal in port.refusals))

    def _pause(self, stop: Stop, options: FixOptions, resolutions: Resolutions) -> None:
        """For a diff, nothing is written."""
        if writer := self.writer:
            head = writer.checkout.head() if options.commit else ""
            pause = pause_of(self.tree, stop, watch_copy=not options.commit, head=head)
            kept = replace(options, series=os.path.relpath(options.series, self.tree) if options.series else None)
            kept = replace(kept, catalogues=tuple(map(os.path.abspath, options.catalogues)))
            if options.mirror and Path(options.mirror).is_dir():
                kept = replace(kept, mirror=str(Path(options.mirror).resolve()))
            skipped = self.resumed.skipped if self.resumed else ()
            state = State(msgspec.to_builtins(kept), tuple(resolutions.made.values()), skipped, pause)
            writer.write([*stop.edits, self.states.change_to(state)])

    def _deliver(self, port: Port, series: Path | None) -> None:
        ending = [self.states.change_to(None)] if self.resumed else []
        if series and port.edits:
            _add_to_series(series, port, self.writer)
        if self.writer:
            commits = [as_commit(ported) for ported in port.patches if self.options.commit and ported.edits]
            self.writer.write([*(() if series else port.edits), *ending], commits)


def _placed(porter: Porter, port: Port, refusal: Refusal) -> Refusal:
    """A refusal by a compiler or a command, with the patch that is to blame."""
    if refusal.commit or refusal.finding.remedy:
        return refusal
    refusal = after_failed_check(refusal, porter.port([*port.mended, refusal.finding]))
    return replace(refusal, commit=porter.commit_to_finish(refusal.finding, refusal.commit))


def _adapter(home: Path, offline: bool) -> "ModelAdapter | None":
    if client := client_from_environment(home, offline=offline):
        from upfix.port.adapter import ModelAdapter

        return ModelAdapter(client)
    return None


def _fault(
    tree: Path, checks: Checks | None, resolutions: Resolutions, check: Check | None, edits: tuple[FileEdit, ...]
) -> str:
    try:
        for edit in edits:
            locate(tree, edit.path)
    except InputError as error:
        return str(error)
    results = checks.run(edits) if checks else ()
    if reason := why_failed([result for result in results if not resolutions.is_accepted(result.path)]):
        return reason
    if not (check and edits):
        return ""
    _require_passing(check)
    return check.fault(edits)


def _require_passing(check: Check) -> None:
    if not (untouched := check.run(())).ok:
        failure = f"on the untouched tree, `{check.command}` {untouched.ending}: {untouched.tail(3)}"
        raise InputError(check.confinement.explain(failure))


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


def _add_to_series(folder: Path, port: Port, held: Writer | None) -> None:
    from upfix.port.series import series_edits

    folder.mkdir(parents=True, exist_ok=True)
    with nullcontext(held) if held and held.tree.samefile(folder) else writing(folder) as writer:
        writer.write(series_edits(folder, [ported for ported in port.patches if ported.edits]))
