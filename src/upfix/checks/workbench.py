"""Runs a compiler on copies of the files that it needs, in the sandbox.

Nothing else of the tree is there, so no tool finds a configuration file that could make it load or fetch code.
"""

from collections.abc import Mapping
from contextlib import ExitStack

from upfix.errors import UpfixError
from upfix.sandbox import Limits, Run, Sandbox, choose_confinement
from upfix.scratch import scratch_folder

_LIMITS = Limits(seconds=120)
"""Far more than one file takes. A compiler that needs longer is reported as not run."""


class NotRunError(Exception):
    """Why a checker has no answer."""


class Workbench(ExitStack):
    """The sandbox starts with the first command, and ends with the `with` block."""

    def __init__(self, sandbox: str | None) -> None:
        super().__init__()
        self._kind = sandbox
        self._sandbox: Sandbox | None = None
        self._present: dict[str, bytes | None] = {}
        self._runs: dict[tuple[str, int], Run] = {}

    def run(self, command: str, files: Mapping[str, bytes]) -> Run:
        """Run a shell command in a folder that holds just `files`. It is not run again for the same files."""
        key = command, hash(frozenset(files.items()))
        if key not in self._runs:
            try:
                self._runs[key] = self._holding(files).run(command, env={"LC_ALL": "C.UTF-8"}, limits=_LIMITS)
            except (UpfixError, OSError) as error:
                raise NotRunError(str(error)) from error
        if self._runs[key].stopped:
            raise NotRunError(f"it {self._runs[key].ending}")
        return self._runs[key]

    def _holding(self, files: Mapping[str, bytes]) -> Sandbox:
        if self._sandbox is None:
            empty = self.enter_context(scratch_folder())
            self._sandbox = self.enter_context(Sandbox(empty, confinement=choose_confinement(self._kind)))
        for path in sorted({*self._present, *files}):
            if self._present.get(path) != files.get(path):
                self._sandbox.write(path, files.get(path))
                self._present[path] = files.get(path)
        return self._sandbox
