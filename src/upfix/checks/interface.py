"""What a checker is given, and what it gives back."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from upfix.checks.change import Snapshot, TreeChange
from upfix.checks.workbench import NotRunError, Workbench

Version = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """An error, or a warning of a kind that means a wrong port."""

    path: str
    line: int
    message: str
    certain: bool = False
    """No missing header or dependency can be its cause."""
    doubt: str = ""
    """Why it may be false, even where nothing is missing."""
    is_warning: bool = False
    """The checker understood the code all the same."""
    advice: str = ""
    """What the user can do about it."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    diagnostics: Sequence[Diagnostic] = ()
    lacking: Sequence[str] = ()
    """The headers and dependencies that the checker had to do without."""
    unseen: Mapping[str, str] = field(default_factory=dict)
    """By path, why some of a file's changed code was not checked."""


@dataclass(frozen=True, slots=True)
class Job:
    """Some files to check, on one side of a change."""

    paths: Sequence[str]
    tree: Snapshot
    change: TreeChange
    program: str
    workbench: Workbench

    def run(self, arguments: Sequence[str], files: Mapping[str, bytes] = {}) -> tuple[bool, str]:
        """Did the checker's program succeed, and what did it print?"""
        return self.shell(shlex.join([self.program, *arguments]), files)

    def shell(self, command: str, files: Mapping[str, bytes]) -> tuple[bool, str]:
        run = self.workbench.run(command, files)
        return run.ok, (run.stdout + run.stderr).decode(errors="replace")

    def version(self, *arguments: str) -> Version:
        return version_in(self.run(arguments)[1])

    def doubt_if_older(self, declared: Version, *arguments: str) -> str:
        """An older program rejects syntax that the package may use. `arguments` make it print its version."""
        if declared and (installed := self.version(*arguments)) < declared:
            return f"version {dotted(installed)} is installed, and the package asks for {dotted(declared)}"
        return ""


@dataclass(frozen=True, slots=True)
class Checker:
    name: str
    languages: tuple[str, ...]
    diagnose: Callable[[Job], Diagnosis]
    """May raise `NotRunError`."""
    programs: tuple[str, ...] = ()
    """The first that is installed is used, and gives the check its name. With none, the check is upfix's own."""
    sees_users: bool = True
    """It looks beyond one file, so a changed interface can make it fail on other files."""
    takes_many: bool = False
    """One job has all the files, as the program is slow to start."""


def as_argument(path: str) -> str:
    """So that no file's name is read as an option."""
    return f"./{path}"


def as_path(printed: str) -> str:
    return posixpath.normpath(printed)


def require_explained(succeeded: bool, output: str, diagnostics: Iterable[Diagnostic]) -> None:
    """A program that fails and blames no line has checked nothing."""
    if not succeeded and not any(diagnostics):
        raise NotRunError(output.strip().partition("\n")[0] or "it failed, and printed nothing")


def version_in(text: str) -> Version:
    """The first major and minor number; empty where there is none."""
    found = re.search(r"(\d{1,4})(?:\.(\d{1,4}))?", text)
    return (int(found[1]), int(found[2] or 0)) if found else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
