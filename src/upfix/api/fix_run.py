"""One pass of `fix`: from a tree that has none of the port to its end, or to the next stop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from upfix.api.archive import StoredArchive
from upfix.api.fix_checks import PortChecks
from upfix.api.fix_options import FixOptions
from upfix.api.fix_output import require_series_folder, write_port, write_stop
from upfix.api.fix_report import FixReport, with_commands
from upfix.api.scan import ScanReport, settings
from upfix.api.scope import scope_of
from upfix.api.upgrade import Upgrader
from upfix.finish.accepted import with_rules
from upfix.finish.memory import Memory
from upfix.finish.resolutions import Resolutions
from upfix.finish.rounds import Rounds
from upfix.finish.state import State, StateFile
from upfix.finish.stop import Stop, stop_at
from upfix.git.urls import without_credentials
from upfix.llm import client_from_environment
from upfix.model import Progress
from upfix.port.culprits import port_without_fault
from upfix.port.porter import Porter
from upfix.port.refusals import renumbered
from upfix.port.rescue import rescued
from upfix.port.separately import separate_ports
from upfix.results import Finding, Port, Refusal, Status
from upfix.store.database import open_store
from upfix.worktree.stop_file import is_under_way
from upfix.worktree.writer import Writer

if TYPE_CHECKING:
    from upfix.port.adapter import ModelAdapter


@dataclass(frozen=True)
class FixRun:
    tree: Path
    options: FixOptions
    writer: Writer | None
    states: StateFile
    resumed: State | None
    """Of a port that had stopped."""
    home: Path | None
    progress: Progress

    def report(self, recovered: str, *, separately: bool = False) -> FixReport:
        tree, options, so_far = self.tree, self.options, self.resumed or State({})
        config = settings(tree, options.min_cvss, options.use_config)
        series = Path(options.series) if options.series else None
        if series:
            require_series_folder(tree, series)
        with PortChecks(tree, options, self.home, self.progress) as checks, open_store(self.home) as store:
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
            resolutions = Resolutions(Memory(store.home), so_far.resolutions)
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
            upgrader = Upgrader(store, porter.scanner, now, options.upgrade, offline=options.offline)
            port, stop = self._port(porter, upgrader, lacking, resolutions, checks)
            results = () if stop else checks.compile(port.edits)
            fault = partial(checks.fault, resolutions)
            apart = tuple(separate_ports(port, porter.port, fault, self.progress)) if separately else ()
            is_plain = options.output == "diff" and not (options.upgrade or stop)
            alternatives = tuple(upgrader.alternatives(port)) if is_plain else ()
            changes_tree = self.writer is not None and bool(stop or not series)
            if not stop:
                resolutions.remember(port)
            if changes_tree and port.edits:
                now = replace(now, scan=scope.complete(archive.with_gaps(porter.rescan(port.edits), fixes)))
        if not stop:
            write_port(self.writer, self.states if self.resumed else None, port, options)
        elif self.writer:
            so_far = replace(so_far, resolutions=tuple(resolutions.made.values()))
            write_stop(self.writer, self.states, stop, options, so_far)
        if changes_tree:
            port = replace(port, refusals=tuple(renumbered(refusal, port.edits) for refusal in port.refusals))
            now = replace(now, config=settings(tree, options.min_cvss, options.use_config), under_way=bool(stop))
        passed = options.check if options.check and port.edits and not stop else ""
        confined_by = checks.command.confinement if checks.command and checks.command.has_run else None
        report = FixReport(now, port, options.output, passed, series, confined_by, results, alternatives)
        return with_commands(replace(report, separate_ports=apart), options)

    def _is_to_port(self, finding: Finding) -> bool:
        """Where a scan cannot tell, the user may name the fix and look at the conflict, or upgrade."""
        options = self.options
        is_asked_for = (options.ids and options.conflicts and finding.lacking) or (options.upgrade and finding.root)
        return finding.status is not Status.UNKNOWN or bool(is_asked_for)

    def _port(
        self,
        porter: Porter,
        upgrader: Upgrader,
        lacking: Sequence[Finding],
        resolutions: Resolutions,
        checks: PortChecks,
    ) -> tuple[Port, Stop | None]:
        """At a stop, the port ends with the patch that is left to finish."""
        options, skipped = self.options, self.resumed.skipped if self.resumed else ()
        wanted = [finding for finding in lacking if (finding.id, finding.root) not in skipped]
        fault = partial(checks.fault, resolutions)
        ways = [partial(self._checked_port, porter, wanted, resolutions, checks)]
        if options.conflicts or options.resolver:  # what does not fit is finished before anything is checked
            ways.insert(0, partial(porter.port, wanted))
        stop_for = partial(stop_at, porter, resolutions.made)
        if options.upgrade:
            ways = [partial(upgrader.port, wanted, resolutions.for_upgrade, fault)]
            stop_for = partial(upgrader.stop_at, resolutions.for_upgrade)
        port, stop = Rounds(
            self.tree, resolutions, stop_for, porter.ask_model_again, options.resolver, options.conflicts, self.progress
        ).run(ways)
        if stop:
            if not self.resumed:
                checks.require_passing_command()  # before the user does the work
            return Port(port.scan, (*stop.earlier, stop.attempt), (), stop.refusals), stop
        left_out = (Refusal(finding, "you skipped it") for finding in lacking if finding not in wanted)
        port = replace(port, refusals=(*port.refusals, *left_out))
        return with_rules(self.tree, port, resolutions.unrecognised(port, porter.rescan)), None

    def _checked_port(
        self, porter: Porter, wanted: Sequence[Finding], resolutions: Resolutions, checks: PortChecks
    ) -> Port:
        fault = partial(checks.fault, resolutions)
        port = port_without_fault(porter, wanted, fault, partial(checks.errors, resolutions))
        return rescued(self.tree, porter, port, fault, checks.search) if self.options.repair else port


def _adapter(home: Path, offline: bool) -> "ModelAdapter | None":
    if client := client_from_environment(home, offline=offline):
        from upfix.port.adapter import ModelAdapter

        return ModelAdapter(client)
    return None
