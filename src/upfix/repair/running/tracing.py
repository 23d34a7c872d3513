"""Which lines each test runs, by gcov or coverage.py."""

import json
import math
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from upfix.repair.running.methods import Program
from upfix.repair.running.pytest_plan import PytestPlan, reach_of
from upfix.repair.running.workspace import Workspace, reporting
from upfix.repair.suite import TestCase, with_marks
from upfix.repair.task import Case

Spectrum = Counter[tuple[str, int]]
"""By path and line, how often it ran. A line that holds no code may be left out."""

_DUMP_HEADER = Path(__file__).with_name("coverage_dump.h")
_GCOV = "find %s -name '*.gcda' -exec gcov --json-format --stdout {} + -exec rm {} +"
_START_COVERAGE = """
import faulthandler, os, signal, coverage
coverage.process_startup()
signal.signal(signal.SIGXCPU, lambda *_: os.kill(os.getpid(), signal.SIGTERM))
faulthandler.register(signal.SIGXCPU, os.open(%r, os.O_WRONLY | os.O_CREAT | os.O_APPEND), chain=True)
"""
_COVERAGE_SETTINGS = "[run]\nparallel = true\nsigterm = true\n"
_TESTS_A_PASS_STANDS_FOR = 4
_PASSING_CASES_READ = 20
"""Each takes a run of gcov."""
_SECONDS_FOR_PASSING_TESTS = 5


@dataclass(slots=True)
class Trace:
    """Of a command that runs many tests."""

    failing: list[Spectrum] = field(default_factory=list)
    passing: list[Spectrum] = field(default_factory=list)
    imported: Spectrum = field(default_factory=Counter)
    """The lines of Python that ran outside any test."""
    cases: list[TestCase] = field(default_factory=list)
    """Those that fail."""
    stack: bytes = b""
    """Of a process that crashed, or was cut off, in the form of a report."""
    plan: PytestPlan | None = None
    programs: dict[Program, bool] = field(default_factory=dict)
    """The project's compiled programs that ran, and whether each failed."""


class Tracer:
    """Builds a workspace for coverage, which spoils it for other use."""

    def __init__(self, workspace: Workspace, sources: Mapping[str, bytes], cases: Sequence[TestCase] = ()) -> None:
        self._workspace, self._sources, self._cases = workspace, sources, cases
        self._spare = workspace.box.spare
        self._compiled = not all(path.endswith(".py") for path in sources)
        self._env = reporting("abort_on_error=1:handle_abort=0:symbolize=0")
        self._env |= workspace.compiler_flags(f"-w -g -O0 --coverage -include {_DUMP_HEADER}")
        workspace.put(with_marks({case: b"upfix_case(%d)" % number for number, case in enumerate(cases)}))
        self.built = workspace.build(self._env).ok
        if not self.built and cases:
            workspace.put({})
            self.built = workspace.build(self._env).ok
        calls = workspace.compiler_calls()
        self.compiler_calls = [[self._relative(Path(folder)), *arguments] for folder, *arguments in calls]
        """The folder and the arguments of each."""
        if any(path.endswith(".py") for path in sources):
            self._env |= self._python_environment()

    def whole(self, case: Case, cpu_seconds: float) -> Spectrum:
        """Of one case. A run that loops is cut off after about `cpu_seconds`."""
        self._run(case, cpu_seconds, {})
        found = self._gcov(".")
        for spectrum in self._python_tests().values():
            found.update(spectrum)
        return found

    def parts(self, case: Case, cpu_seconds: float, failing: Sequence[TestCase], *, crashes: bool) -> Trace:
        """By test case where those that fail are known, or will show by a crash; and else by process."""
        folders = {
            name: self._spare / name for name in ("UPFIX_FAILED", "UPFIX_PROGRAMS", "UPFIX_CASES", "UPFIX_TRACE")
        }
        for folder in folders.values():
            folder.mkdir()
        settings = {"failing": [case.name for case in failing], "seconds": _SECONDS_FOR_PASSING_TESTS}
        (folders["UPFIX_TRACE"] / "settings.json").write_text(json.dumps(settings))
        env = {name: str(folder) for name, folder in folders.items() if name != "UPFIX_CASES" or failing or crashes}
        output = self._run(case, cpu_seconds, env)
        trace = Trace(cases=list(failing), programs=dict(self._programs(folders["UPFIX_PROGRAMS"])))
        trace.stack = self._stack(folders["UPFIX_PROGRAMS"])
        self._read_cases(folders["UPFIX_CASES"], trace)
        (trace.passing if trace.failing else trace.failing).append(self._gcov_apart(folders["UPFIX_FAILED"]))
        trace.passing += [self._gcov(".")] * _TESTS_A_PASS_STANDS_FOR
        self._read_python(folders["UPFIX_TRACE"] / "tests.jsonl", output, trace)
        trace.failing, trace.passing = ([s for s in group if s.total()] for group in (trace.failing, trace.passing))
        if not trace.failing:
            everything = Counter(trace.imported)
            for spectrum in trace.passing:
                everything.update(spectrum)
            trace.failing, trace.passing, trace.imported = [everything], [], Counter()
        return trace

    def _read_cases(self, folder: Path, trace: Trace) -> None:
        ran = {number: case for number, case in enumerate(self._cases) if (folder / str(number)).is_dir()}
        crashed = [case for number, case in ran.items() if (folder / f"{number}.failed").exists()]
        trace.cases = trace.cases or crashed
        failed = [number for number, case in ran.items() if case in trace.cases]
        # The cases next to a failing one are the most like it, and so tell the most.
        others = sorted(ran.keys() - failed, key=lambda number: min((abs(number - n) for n in failed), default=0))
        trace.failing += [self._gcov_apart(folder / str(number)) for number in failed[:_PASSING_CASES_READ]]
        others = others[:_PASSING_CASES_READ] if failed else others
        trace.passing += [self._gcov_apart(folder / str(number)) for number in others]

    def _read_python(self, log: Path, output: bytes, trace: Trace) -> None:
        spectra = self._python_tests()
        rows = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        tests = {row["test"]: row for row in rows if "test" in row}
        failing = [test for test, row in tests.items() if row["failed"]]
        if failing:
            seconds = {test: row["seconds"] for test, row in tests.items()}
            trace.plan = PytestPlan(failing, seconds, rows[0]["startup"], reach_of(spectra, self._sources))
        else:
            named = set(re.findall(rb"\w+", b" ".join(re.findall(rb"(?m)^(?:FAIL|ERROR).*", output))))
            failing = [test for test in spectra if test.rpartition(".")[2].encode() in named]
        trace.imported = spectra.pop("", Counter())
        for test, spectrum in spectra.items():
            (trace.failing if test in failing else trace.passing).append(spectrum)
        if (stack := self._spare / "stack").exists():
            trace.stack += stack.read_bytes()

    def _stack(self, folder: Path) -> bytes:
        for file in sorted(folder.glob("*.stack"))[:1]:
            if (program := file.with_suffix("")).exists():
                where = os.fsdecode(program.read_bytes().partition(b"\0")[0])
                script = f'cd {shlex.quote(where)} && while read -r at file; do addr2line -e "$file" $at; done'
                return self._workspace.box.run(script, stdin=file.read_bytes()).stdout
        return b""

    def _programs(self, folder: Path) -> Iterator[tuple[Program, bool]]:
        files = sorted((file for file in folder.iterdir() if file.name.isdecimal()), key=_has_failed)
        box = self._workspace.box
        for file in files:
            where, *arguments = os.fsdecode(file.read_bytes()).replace(str(box.root), str(box.tree)).split("\0")
            if arguments:
                path = self._relative(Path(where, arguments[0]))
                builders = (above for above in Path(path).parents if (box.root / above / "CMakeCache.txt").exists())
                cmake_folder = next(map(Path.as_posix, builders), "")
                yield Program(path, self._relative(Path(where)), tuple(arguments), cmake_folder), _has_failed(file)

    def _run(self, case: Case, cpu_seconds: float, env: dict[str, str]) -> bytes:
        workspace, task = self._workspace, self._workspace.task
        workspace.task = replace(task, command=f"ulimit -S -t {math.ceil(cpu_seconds)}; {task.command}")
        run = workspace.test(case, self._env | env, 3 * task.timeout)
        workspace.task = task
        return run.stdout + run.stderr

    def _gcov_apart(self, folder: Path) -> Spectrum:
        """Of counts that were written away from the build."""
        for counts in list(folder.rglob("*.gcda")):
            notes = counts.with_suffix(".gcno")
            notes.symlink_to("/" / notes.relative_to(folder))
        return self._gcov(str(folder))

    def _gcov(self, folder: str) -> Spectrum:
        found: Spectrum = Counter()
        documents = self._workspace.box.run(_GCOV % shlex.quote(folder)).stdout if self._compiled else b""
        for document in documents.splitlines():
            with suppress(ValueError, KeyError):
                report = json.loads(document)
                for file in report["files"]:
                    path = self._relative(Path(report["current_working_directory"], file["file"]))
                    if path in self._sources:
                        found.update({(path, line["line_number"]): abs(line["count"]) for line in file["lines"]})
        return found

    def _python_environment(self) -> dict[str, str]:
        """Lend upfix's coverage.py to whichever interpreter the tests use."""
        import coverage

        env, box = self._workspace.python_helpers(), self._workspace.box
        site = self._workspace.site
        (site / "coverage").symlink_to(Path(coverage.__file__).parent)
        (site / "sitecustomize.py").write_text(_START_COVERAGE % str(self._spare / "stack"))
        contexts = "" if self._workspace.task.runs_pytest else "dynamic_context = test_function\n"
        files = f"data_file = {site}/lines\ninclude = {box.tree}/*, {box.root}/*\n"
        (site / "settings").write_text(_COVERAGE_SETTINGS + contexts + files)
        return env | {"COVERAGE_PROCESS_START": str(site / "settings"), "PYTEST_ADDOPTS": "--tb=no"}

    def _python_tests(self) -> dict[str, Spectrum]:
        """By the name of the test, which is empty for what ran outside any."""
        found: defaultdict[str, Spectrum] = defaultdict(Counter)
        for file in sorted(self._workspace.site.glob("lines.*")):
            for path, line, tests in self._python_lines(file):
                for test in tests:
                    found[test][path, line] = 1
            file.unlink(missing_ok=True)
        return found

    def _python_lines(self, file: Path) -> Iterator[tuple[str, int, list[str]]]:
        import coverage

        with suppress(coverage.CoverageException):
            data = coverage.CoverageData(str(file))
            data.read()
            for name in data.measured_files():
                if (path := self._relative(Path(name))) in self._sources:
                    yield from ((path, line, tests) for line, tests in data.contexts_by_lineno(name).items())

    def _relative(self, file: Path) -> str:
        box, file = self._workspace.box, Path(os.path.normpath(file))
        top = next((top for top in (box.root, box.tree) if file.is_relative_to(top)), None)
        return (file.relative_to(top) if top else file).as_posix()


def _has_failed(program_file: Path) -> bool:
    return program_file.with_suffix(".failed").exists()
