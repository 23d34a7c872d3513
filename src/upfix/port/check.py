"""Testing a port with the user's command."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from upfix.model import Progress
from upfix.results import FileEdit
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
