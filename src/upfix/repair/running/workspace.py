"""A sandbox that holds one variant at a time, and builds and tests it with the user's own commands."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from upfix.code.languages import language_of
from upfix.repair.editable import source_files
from upfix.repair.task import Case, Task
from upfix.results import FileEdit
from upfix.sandbox import DEFAULT_LIMITS, Limits, Run, Sandbox, require_confinement

_COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++")
_WRAPPER = """#!/bin/sh
{{ printf '%s\\0' "$PWD" "$@"; echo; }} >> {log}
PATH={path} exec {compiler} "$@" $UPFIX_FLAGS
"""
_PYTHON_HELPERS = ("pytest_plugin.py", "twin.py")
_TRANSLATION_UNITS = (".c", ".cc", ".cpp", ".cxx", ".c++")


class Workspace:
    def __init__(self, task: Task, start: Sequence[FileEdit] = ()) -> None:
        self.task = task
        self.box = Sandbox(task.tree, (task.build, task.command), task.confinement or require_confinement())
        self.box.apply(start)
        self._replaced: dict[str, bytes] = {}
        self._holds: dict[str, bytes] = {}
        self.site = self.box.spare / "site"
        """For modules that upfix lends to the tests' interpreter."""
        self._calls = self.box.spare / "calls"
        self._units = [path for path in source_files(self.box.root) if path.lower().endswith(_TRANSLATION_UNITS)]
        # The tree may hold what an earlier build left, and none of that may stand in for a source.
        self._touch(self._units)

    def close(self) -> None:
        self.box.close()

    def put(self, files: Mapping[str, bytes]) -> None:
        """Make the copy differ from the starting tree by these files alone."""
        for path in files.keys() - self._replaced.keys():
            self._holds[path] = self._replaced[path] = (self.box.root / path).read_bytes()
        for path, content in {**self._replaced, **files}.items():
            if self._holds[path] != content:
                self.box.write(path, content)
                self._holds[path] = content
                if language_of(path).preprocessed and path not in self._units:
                    self._touch(self._units)  # many makefiles do not list headers

    def build(self, env: Mapping[str, str] = {}, command: str = "", seconds: float = DEFAULT_LIMITS.seconds) -> Run:
        command = command or self.task.build
        return self.box.run(command, env=env, limits=Limits(seconds=seconds)) if command else Run(0, b"", b"")

    def test(self, case: Case, env: Mapping[str, str] = {}, seconds: float | None = None) -> Run:
        limits = Limits(seconds=seconds or self.task.timeout)
        env = {"CTEST_OUTPUT_ON_FAILURE": "1", **reporting(), **env}
        return self.box.run(self.with_site(self.task.shell_command), stdin=case.stdin, env=env, limits=limits)

    def with_site(self, command: str) -> str:
        """A command that sets its own search path keeps upfix's modules on it, once there are any."""
        return (
            re.sub(r"\bPYTHONPATH=", lambda found: f"{found[0]}{self.site}:", command)
            if self.site.exists()
            else command
        )

    def python_helpers(self) -> dict[str, str]:
        """An environment in which Python finds upfix's helpers, and pytest loads the plugin."""
        if not self.site.exists():
            self.site.mkdir()
            for name in _PYTHON_HELPERS:
                (self.site / f"upfix_{name}").symlink_to(Path(__file__).with_name(name))
        env = {"PYTHONPATH": os.pathsep.join(filter(None, (str(self.site), os.environ.get("PYTHONPATH"))))}
        return env | ({"PYTEST_PLUGINS": "upfix_pytest_plugin"} if self.task.runs_pytest else {})

    def compiler_flags(self, flags: str) -> dict[str, str]:
        """An environment in which each compiler that a build finds on the path gets `flags` too."""
        wrappers, path = self.box.spare / "compilers", os.environ.get("PATH", os.defpath)
        if not wrappers.exists():
            wrappers.mkdir()
            self._calls.touch()
            named = (name for variable in ("CC", "CXX") if (name := os.environ.get(variable, "")) and "/" not in name)
            found = {}
            for name in {*_COMPILERS, *named}:
                if compiler := shutil.which(name):
                    words = {"path": path, "compiler": compiler, "log": str(self._calls)}
                    (wrappers / name).write_text(_WRAPPER.format_map({k: shlex.quote(v) for k, v in words.items()}))
                    (wrappers / name).chmod(0o755)
                    found[compiler] = str(wrappers / name)
            self.box.replace_cached_paths(found)
        return {"PATH": f"{wrappers}:{path}", "UPFIX_FLAGS": flags}

    def compiler_calls(self) -> list[list[str]]:
        """The folder and the arguments of each that was made in that environment."""
        return [os.fsdecode(line).split("\0") for line in self._calls.read_bytes().split(b"\0\n") if line]

    def _touch(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.box.touch(path)


def reporting(options: str = "") -> dict[str, str]:
    """An environment in which a sanitizer stops at its first report. The user's own options come after."""
    defaults = {"ASAN_OPTIONS": "handle_abort=1", "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
    return {name: f"{default}:{os.environ.get(name, '')}:{options}" for name, default in defaults.items()}
