"""Which lines each case runs, by gcov or coverage.py."""

import json
import math
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from upfix.repair.running.workshop import Workshop, reporting
from upfix.repair.task import Case

Spectrum = dict[str, dict[int, bool]]
"""By path and line, whether it ran. A line that holds no code may be left out."""

_DUMP_HEADER = Path(__file__).with_name("coverage_dump.h")
_GCOV = "find . -name '*.gcda' -exec gcov --json-format --stdout {} + -delete"
_START_COVERAGE = """
import os, signal, coverage
coverage.process_startup()
signal.signal(signal.SIGXCPU, lambda *_: os.kill(os.getpid(), signal.SIGTERM))
"""


class Tracer:
    """Builds a workshop for coverage, which spoils it for other use."""

    def __init__(self, workshop: Workshop, paths: Collection[str]) -> None:
        self._workshop, self._paths = workshop, paths
        self._spare = workshop.box.spare
        self._python = any(path.endswith(".py") for path in paths)
        self._env = reporting("abort_on_error=1:handle_abort=0:symbolize=0")
        if self._python:
            self._env |= self._python_environment()
        self._env |= workshop.compiler_flags(f"-w -O0 --coverage -include {_DUMP_HEADER}")
        log = self._spare / "calls"
        log.touch()
        self.built = workshop.build(self._env | {"UPFIX_CALLS": str(log)}).ok
        calls = [os.fsdecode(line).split("\0") for line in log.read_bytes().split(b"\0\n") if line]
        self.compiler_calls = [[self._relative(Path(folder)), *arguments] for folder, *arguments in calls]
        """The folder and the arguments of each."""

    def spectrum(self, case: Case, cpu_seconds: float) -> Spectrum:
        """A run that loops is cut off after about `cpu_seconds`."""
        workshop, task = self._workshop, self._workshop.task
        workshop.task = replace(task, command=f"ulimit -S -t {math.ceil(cpu_seconds)}; {task.command}")
        workshop.test(case, self._env, 3 * task.timeout)
        workshop.task = task
        found: Spectrum = {}
        for file, lines in [*self._gcov_lines(), *(self._python_lines() if self._python else ())]:
            if (path := self._relative(file)) in self._paths:
                table = found.setdefault(path, {})
                for line, ran in lines:
                    table[line] = ran or table.get(line, False)
        return found

    def _gcov_lines(self) -> Iterable[tuple[Path, list[tuple[int, bool]]]]:
        if all(path.endswith(".py") for path in self._paths):
            return
        for document in self._workshop.box.run(_GCOV).stdout.splitlines():
            with suppress(ValueError, KeyError):
                report = json.loads(document)
                for file in report["files"]:
                    lines = [(line["line_number"], line["count"] != 0) for line in file["lines"]]
                    yield Path(report["current_working_directory"], file["file"]), lines

    def _python_environment(self) -> dict[str, str]:
        """Lend upfix's coverage.py to whichever interpreter the tests use."""
        import coverage

        site = self._spare / "site"
        site.mkdir()
        (site / "coverage").symlink_to(Path(coverage.__file__).parent)
        (site / "sitecustomize.py").write_text(_START_COVERAGE)
        box = self._workshop.box
        settings = f"parallel = true\nsigterm = true\ndata_file = {site}/lines\ninclude = {box.tree}/*, {box.root}/*"
        (site / "settings").write_text(f"[run]\n{settings}\n")
        search_path = os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH"))))
        return {
            "PYTHONPATH": search_path,
            "COVERAGE_PROCESS_START": str(site / "settings"),
            "PYTEST_ADDOPTS": "--tb=no",
        }

    def _python_lines(self) -> Iterable[tuple[Path, list[tuple[int, bool]]]]:
        import coverage

        for file in sorted(self._spare.glob("site/lines.*")):
            with suppress(coverage.CoverageException):
                data = coverage.CoverageData(str(file))
                data.read()
                for name in data.measured_files():
                    yield Path(name), [(line, True) for line in data.lines(name) or ()]
            file.unlink(missing_ok=True)

    def _relative(self, file: Path) -> str:
        box, file = self._workshop.box, Path(os.path.normpath(file))
        top = next((top for top in (box.root, box.tree) if file.is_relative_to(top)), None)
        return (file.relative_to(top) if top else file).as_posix()
