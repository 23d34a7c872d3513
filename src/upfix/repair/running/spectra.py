"""Which lines each test runs, by gcov or coverage.py."""

import json
import math
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from upfix.repair.running.workshop import Workshop, reporting
from upfix.repair.task import Case

Spectrum = Counter[tuple[str, int]]
"""By path and line, how often it ran. A line that holds no code may be left out."""

_DUMP_HEADER = Path(__file__).with_name("coverage_dump.h")
_GCOV = "find %s -name '*.gcda' -exec gcov --json-format --stdout {} + -exec rm {} +"
_START_COVERAGE = """
import os, signal, coverage
coverage.process_startup()
signal.signal(signal.SIGXCPU, lambda *_: os.kill(os.getpid(), signal.SIGTERM))
"""
_COVERAGE_SETTINGS = "[run]\nparallel = true\nsigterm = true\ndynamic_context = test_function\n"
_TESTS_A_PASS_STANDS_FOR = 4


class Tracer:
    """Builds a workshop for coverage, which spoils it for other use."""

    def __init__(self, workshop: Workshop, paths: Collection[str]) -> None:
        self._workshop, self._paths = workshop, paths
        self._spare = workshop.box.spare
        self._python = any(path.endswith(".py") for path in paths)
        self._compiled = not all(path.endswith(".py") for path in paths)
        self._env = reporting("abort_on_error=1:handle_abort=0:symbolize=0")
        self._env |= workshop.compiler_flags(f"-w -O0 --coverage -include {_DUMP_HEADER}")
        self.built = workshop.build(self._env).ok
        calls = workshop.compiler_calls()
        self.compiler_calls = [[self._relative(Path(folder)), *arguments] for folder, *arguments in calls]
        """The folder and the arguments of each."""
        if self._python:
            self._env |= self._python_environment()

    def whole(self, case: Case, cpu_seconds: float) -> Spectrum:
        """Of one case. A run that loops is cut off after about `cpu_seconds`."""
        self._run(case, cpu_seconds, {})
        found = self._gcov(".")
        for spectrum in self._python_tests().values():
            found.update(spectrum)
        return found

    def parts(self, case: Case, cpu_seconds: float) -> tuple[list[Spectrum], list[Spectrum]]:
        """Of a command that runs many tests: the processes or test functions that fail, and those that pass."""
        failed = self._spare / "failed"
        failed.mkdir()
        output = self._run(case, cpu_seconds, {"UPFIX_FAILED": str(failed)})
        for counts in list(failed.rglob("*.gcda")):
            notes = counts.with_suffix(".gcno")
            notes.symlink_to("/" / notes.relative_to(failed))
        failing, passing = [self._gcov(str(failed))], [self._gcov(".")] * _TESTS_A_PASS_STANDS_FOR
        named = set(re.findall(rb"\w+", b" ".join(re.findall(rb"(?m)^(?:FAIL|ERROR).*", output))))
        for test, spectrum in self._python_tests().items():
            (failing if test.rpartition(".")[2].encode() in named else passing).append(spectrum)
        failing, passing = ([spectrum for spectrum in group if spectrum.total()] for group in (failing, passing))
        if failing:
            return failing, passing
        everything: Spectrum = Counter()
        for spectrum in passing:
            everything.update(spectrum)
        return [everything], []

    def _run(self, case: Case, cpu_seconds: float, env: dict[str, str]) -> bytes:
        workshop, task = self._workshop, self._workshop.task
        workshop.task = replace(task, command=f"ulimit -S -t {math.ceil(cpu_seconds)}; {task.command}")
        run = workshop.test(case, self._env | env, 3 * task.timeout)
        workshop.task = task
        return run.stdout + run.stderr

    def _gcov(self, folder: str) -> Spectrum:
        found: Spectrum = Counter()
        documents = self._workshop.box.run(_GCOV % shlex.quote(folder)).stdout if self._compiled else b""
        for document in documents.splitlines():
            with suppress(ValueError, KeyError):
                report = json.loads(document)
                for file in report["files"]:
                    if (path := self._relative(Path(report["current_working_directory"], file["file"]))) in self._paths:
                        found.update({(path, line["line_number"]): abs(line["count"]) for line in file["lines"]})
        return found

    def _python_environment(self) -> dict[str, str]:
        """Lend upfix's coverage.py to whichever interpreter the tests use."""
        import coverage

        site, box = self._spare / "site", self._workshop.box
        site.mkdir()
        (site / "coverage").symlink_to(Path(coverage.__file__).parent)
        (site / "sitecustomize.py").write_text(_START_COVERAGE)
        settings = site / "settings"
        settings.write_text(f"{_COVERAGE_SETTINGS}data_file = {site}/lines\ninclude = {box.tree}/*, {box.root}/*\n")
        search_path = os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH"))))
        return {"PYTHONPATH": search_path, "COVERAGE_PROCESS_START": str(settings), "PYTEST_ADDOPTS": "--tb=no"}

    def _python_tests(self) -> dict[str, Spectrum]:
        """By the name of the test function, which is empty for what ran outside any."""
        found: defaultdict[str, Spectrum] = defaultdict(Counter)
        for file in sorted(self._spare.glob("site/lines.*")):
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
                if (path := self._relative(Path(name))) in self._paths:
                    yield from ((path, line, tests) for line, tests in data.contexts_by_lineno(name).items())

    def _relative(self, file: Path) -> str:
        box, file = self._workshop.box, Path(os.path.normpath(file))
        top = next((top for top in (box.root, box.tree) if file.is_relative_to(top)), None)
        return (file.relative_to(top) if top else file).as_posix()
