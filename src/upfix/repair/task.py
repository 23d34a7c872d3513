"""What the user asks of a repair: how to build the tree, and the tests that it must pass."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from upfix.code.align import similarity
from upfix.errors import InputError
from upfix.repair.case_files import read_case_files
from upfix.repair.symptoms import crashed
from upfix.sandbox import Confinement, Run

_COMPARED_BYTES = 2000
_FAILURE_LINE = re.compile(rb"(?im)^.*\b(?:fail(?:ed|ure)?|not ok)\b")
_COMPILER = r"(?:cc|gcc|clang|tcc|[cg]\+\+|clang\+\+)\s"
_BUILD_STEP = rf"(?:(?:make|ninja|cmake|\./configure)\b(?![^&]*\b(?:test|check))|{_COMPILER})[^;|&\n'\"]*?"
_BUILD_THEN_TEST = re.compile(rf"({_BUILD_STEP}(?:\s*&&\s*{_BUILD_STEP})*)\s*&&\s*([^;|\n]+)")
_PLAIN_COMMAND = re.compile(r"[^;|&<>$`()\n#]+")


@dataclass(frozen=True, slots=True)
class Case:
    """One test. Where no output is `expected`, the command's exit status judges."""

    name: str
    stdin: bytes = b""
    expected: bytes | None = None

    def likeness(self, run: Run) -> float:
        """Of the whole output to the expected one, from 0 to 1."""
        return similarity(run.stdout[:_COMPARED_BYTES], (self.expected or b"")[:_COMPARED_BYTES])


@dataclass(frozen=True, slots=True)
class Task:
    tree: Path
    build: str
    command: str
    """Runs once for each case."""
    cases: tuple[Case, ...]
    compare: re.Pattern[bytes] | None = None
    timeout: float = 10
    """Seconds for one case."""
    confinement: Confinement | None = None
    """None for the default, which is refused where nothing can confine a program."""
    notes: tuple[str, ...] = ()
    """On files among the cases that are not run."""

    @property
    def judged_by_output(self) -> bool:
        return self.cases[0].expected is not None

    @property
    def plain(self) -> bool:
        """Is the command one program with its arguments, so that a fork of it stands for a run of it?"""
        return _PLAIN_COMMAND.fullmatch(self.command) is not None

    @property
    def runs_pytest(self) -> bool:
        """In one process."""
        return bool(re.search(r"\bpy\.?test\b", self.command)) and not re.search(r"\s(-n|--numprocesses)", self.command)

    @property
    def shell_command(self) -> str:
        """The command, written so that the shell does not turn a program's signal into an exit status."""
        if self.plain and self.command.startswith("./"):
            return f"exec {self.command}"
        return f"{self.command}\ns=$?; case $s in 132|134|135|136|139) kill -$((s - 128)) $$;; esac; exit $s"

    def with_build_apart(self) -> "Task | None":
        """For a test such as `make && ./check`: the same as two commands, so that variants can share a build."""
        both = None if self.build or self.judged_by_output else _BUILD_THEN_TEST.fullmatch(self.command)
        return replace(self, build=both[1], command=both[2]) if both else None

    def with_cases(self, folder: Path) -> "Task":
        """The same task, with the cases in `folder` as its tests."""
        files, note = read_case_files(folder)
        cases = tuple(Case(case.name, case.stdin, case.expected) for case in files)
        return replace(self, cases=cases, notes=(note,) if note else ())

    def answer(self, output: bytes) -> list[bytes]:
        """The parts of an output that are compared: the pattern's matches, or else its lines."""
        output = output.replace(b"\r\n", b"\n")
        if self.compare is None:
            return output.splitlines(keepends=True)
        return [b"\0".join(found) if isinstance(found, tuple) else found for found in self.compare.findall(output)]

    def score(self, case: Case, run: Run) -> float:
        """1 for a pass. A failure gets up to a half, by how near it came."""
        if crashed(run):
            return 0
        if case.expected is None:
            return 1 if run.ok else 0.5 / (1 + len(_FAILURE_LINE.findall(run.stdout + run.stderr)))
        stated, expected = self.answer(run.stdout), self.answer(case.expected)
        if stated == expected:
            return 1
        return 0.05 + 0.2 * (similarity(stated[:_COMPARED_BYTES], expected[:_COMPARED_BYTES]) + case.likeness(run))


def make_task(
    tree: Path,
    build: str,
    test: str,
    cases: Path | None,
    run: str,
    compare: str,
    timeout: float | None,
    budget: float,
    confinement: Confinement,
) -> Task:
    """A task from the options of `upfix repair`, which are checked here."""
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder")
    if not (0 < budget < math.inf and 0 <= (timeout or 0) < math.inf):
        raise InputError("--budget and --timeout take a number of seconds")
    if bool(test) == (cases is not None):
        raise InputError("give either --test CMD or --cases DIR")
    if cases is None:
        if run or compare:
            raise InputError("--run and --compare go with --cases, not with --test")
        return Task(tree, build, test, (Case(test),), timeout=timeout or max(budget / 6, 5), confinement=confinement)
    try:
        pattern = re.compile(compare.encode()) if compare else None
    except re.error as error:
        raise InputError(f"--compare is not a regular expression: {error}") from error
    folder = cases if cases.exists() else tree / cases
    command = run or _built_program(build)
    task = Task(tree, build, command, (), pattern, timeout or max(budget / 30, 1), confinement).with_cases(folder)
    if pattern and not any(task.answer(case.expected or b"") for case in task.cases):
        raise InputError(f"--compare matches nothing in the .out files of {folder}")
    return task


def _built_program(build: str) -> str:
    if outputs := re.findall(r"\s-o\s*([\w./-]+)", build):
        return outputs[-1] if "/" in outputs[-1] else f"./{outputs[-1]}"
    if re.match(_COMPILER, build):
        return "./a.out"
    raise InputError("--cases needs --run CMD: the build command does not name its program")
