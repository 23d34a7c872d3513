"""Testing a port, and leaving out the fixes that make it fail."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from upfix.model import Progress
from upfix.results import FileEdit, Finding, Port, Refusal
from upfix.sandbox import Confinement, Limits, Run, Sandbox

Fault = Callable[[tuple[FileEdit, ...]], str]
"""What is wrong with the tree after these edits; empty where nothing is."""
Errors = Callable[[tuple[FileEdit, ...]], Mapping[str, str]]
"""The compilers' new errors after these edits, each by a key that does not change with other edits."""


class Check:
    """The user's command. Each run is in a fresh copy of the tree, so that none sees another's build."""

    def __init__(self, tree: Path, command: str, seconds: float, confinement: Confinement, progress: Progress) -> None:
        self.command = command
        self.confinement = confinement
        self.longest_pass = 0.0
        """In seconds."""
        self._tree = tree
        self._limits = Limits(seconds=seconds)
        self._progress = progress
        self._runs: dict[frozenset[FileEdit], Run] = {}

    def run(self, edits: tuple[FileEdit, ...]) -> Run:
        if (key := frozenset(edits)) not in self._runs:
            self._progress(f"Check {len(self._runs) + 1}: {self.command}", 0, 0)
            with Sandbox(self._tree, [self.command], self.confinement) as sandbox:
                sandbox.apply(edits)
                began = time.monotonic()
                self._runs[key] = sandbox.run(self.command, limits=self._limits)
                self.longest_pass = max(self.longest_pass, (time.monotonic() - began) * self._runs[key].ok)
        return self._runs[key]

    @property
    def has_run(self) -> bool:
        return bool(self._runs)

    def fault(self, edits: tuple[FileEdit, ...]) -> str:
        run = self.run(edits)
        return "" if run.ok else f"with it, `{self.command}` {run.ending}\n{run.tail()}"


def blame_errors(port: Port, errors: Errors) -> dict[Finding, dict[str, str]]:
    """Each error goes to the fixes of the patch with which it appears. That takes no second port, unlike a fault."""

    def first_patch_with(key: str) -> int:
        def has_it(last: int) -> bool:
            return key in errors(replace(port, patches=port.patches[: last + 1]).edits)

        return bisect_left(range(len(port.patches) - 1), True, key=has_it)

    blamed: defaultdict[Finding, dict[str, str]] = defaultdict(dict)
    for key, error in errors(port.edits).items():
        culprit = port.patches[first_patch_with(key)]
        for finding in port.mended:
            if finding.id in culprit.ids and finding.root == culprit.root:
                blamed[finding][key] = error
    return blamed


def port_without_fault(port: Callable[[Sequence[Finding]], Port], findings: Sequence[Finding], fault: Fault) -> Port:
    """Port `findings`, but refuse each that brings in a fault. The untouched tree must have none."""
    whole = port(findings)
    if not fault(whole.edits):
        return whole

    def fault_of(some: Sequence[Finding]) -> str:
        return fault(port(some).edits)

    kept: list[Finding] = []
    dropped: list[Finding] = []
    untried = sorted(findings, key=lambda finding: _last_patch(whole, finding))
    while untried and fault_of(kept + untried):
        first_bad = bisect_left(range(1, len(untried)), True, key=lambda n: bool(fault_of(kept + untried[:n])))
        kept += untried[:first_bad]
        dropped.append(untried[first_bad])
        untried = untried[first_bad + 1 :]
    kept += untried

    refusals = []
    for finding in dropped:  # It may have failed only for want of a later fix.
        if reason := fault_of([*kept, finding]):
            refusals.append(Refusal(finding, reason))
        else:
            kept.append(finding)
    passing = port(kept)
    return replace(passing, refusals=(*passing.refusals, *refusals))


def _last_patch(port: Port, finding: Finding) -> int:
    places = (n for n, ported in enumerate(port.patches) if finding.id in ported.ids and ported.root == finding.root)
    return max(places, default=len(port.patches))
