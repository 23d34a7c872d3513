"""What a port must pass: the compilers, and the user's command."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from upfix.api.fix_options import FixOptions
from upfix.checks.compare import Checks, failures
from upfix.errors import InputError
from upfix.finish.resolutions import Resolutions
from upfix.model import Progress
from upfix.port.check import Check
from upfix.posix import require_posix
from upfix.results import CheckResult, FileEdit
from upfix.sandbox import choose_confinement, require_confinement
from upfix.worktree.files import locate

_LEAST_REPAIR_SECONDS = 5
_REPAIR_SLOWDOWN = 3
"""A candidate repair that takes this many times as long as a passing run is taken to hang."""


class PortChecks(ExitStack):
    def __init__(self, tree: Path, options: FixOptions, home: Path | None, progress: Progress) -> None:
        super().__init__()
        self._tree, self._options, self._home, self._progress = tree, options, home, progress
        self.command: Check | None = None
        if options.check:
            require_posix("--check")
            confine = require_confinement if options.repair else choose_confinement
            self.command = Check(tree, options.check, options.check_seconds, confine(options.sandbox), progress)
        self._compilers = self.enter_context(Checks(tree, options.sandbox, progress)) if options.compilers else None

    def compile(self, edits: Sequence[FileEdit]) -> tuple[CheckResult, ...]:
        return self._compilers.run(edits) if self._compilers else ()

    def fault(self, resolutions: Resolutions, edits: tuple[FileEdit, ...]) -> str:
        """Why these edits must be refused; empty where they need not be."""
        try:
            for edit in edits:
                locate(self._tree, edit.path)
        except InputError as error:
            return str(error)
        if errors := self.errors(resolutions, edits):
            return "\n".join(errors.values())
        if not (self.command and edits):
            return ""
        self.require_passing_command()
        return self.command.fault(edits)

    def require_passing_command(self) -> None:
        if self.command and not (untouched := self.command.run(())).ok:
            failure = f"on the untouched tree, `{self.command.command}` {untouched.ending}: {untouched.tail(3)}"
            raise InputError(self.command.confinement.explain(failure))

    def search(self, start: Sequence[FileEdit], accept: Callable[[Sequence[FileEdit]], bool]) -> tuple[FileEdit, ...]:
        """For a repair of a port that fails the command."""
        from upfix.api.repair import repair

        assert self.command
        for edit in start:
            locate(self._tree, edit.path)
        timeout = max(_LEAST_REPAIR_SECONDS, _REPAIR_SLOWDOWN * self.command.longest_pass)
        search = partial(repair, self._tree, test=self.command.command, sandbox=self.command.confinement)
        search = partial(search, budget=self._options.budget, timeout=timeout, start=start, accept=accept)
        return search(offline=self._options.offline, home=self._home, progress=self._progress).edits

    def errors(self, resolutions: Resolutions, edits: Sequence[FileEdit]) -> dict[str, str]:
        """`--accept` covers the errors in the files as the user left them, and none that a later patch brings."""
        errors = failures(self.compile(edits))
        if errors and (accepted := resolutions.accepted_contents()):
            as_left = [FileEdit(edit.path, edit.before, accepted.get(edit.path, edit.after)) for edit in edits]
            known = failures([result for result in self.compile(as_left) if result.path in accepted])
            return {key: error for key, error in errors.items() if key not in known}
        return errors
