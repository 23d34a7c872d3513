"""The ways to build and run variants, fastest first. One is used only where it agrees with the user's commands."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from upfix.repair.running.pytest_plan import PytestPlan
from upfix.repair.task import Task

SERVER_C = Path(__file__).with_name("server.c")
_GARBAGE = 0x55


@dataclass(frozen=True, slots=True)
class Method:
    name: str
    batch: int
    """Variants in a first build; later ones hold more. Where this is 1, each has a build of its own."""
    least_seconds: float
    """The shortest time limit that leaves room for noise."""
    build: str = ""
    """In place of the user's build. In these commands, $UPFIX_JOBS is a folder to work in."""
    prepare: str = ""
    serve: str = ""
    """Starts a server. Without one, the user's command runs for each job."""
    fill: int = 0
    target: str = ""
    """Builds only what `serve` runs, with the user's own build system."""
    then: "Method | None" = None
    """Where `serve` runs only some of the tests: for the variants that pass those."""
    plan: PytestPlan | None = None

    @property
    def stands_in(self) -> bool:
        return bool(self.build)


@dataclass(frozen=True, slots=True)
class Program:
    """A compiled program of the project, as its tests ran it. Its paths start at the top of the tree."""

    path: str
    folder: str
    arguments: tuple[str, ...]
    cmake_folder: str = ""
    """The build folder that it is in, if CMake made that."""


OWN_BUILD = Method("a build for each variant", batch=1, least_seconds=1)
_SHARED_BUILD = Method("shared build", batch=48, least_seconds=1)
_PREPARE_SERVER = f'cc -w -shared -fPIC {shlex.quote(str(SERVER_C))} -o "$UPFIX_JOBS/server.so"'
_PRELOADED = 'exec env LD_PRELOAD="$UPFIX_JOBS/server.so"'


def python_methods(task: Task, plan: PytestPlan | None = None) -> Iterator[Method]:
    serve = f"exec env UPFIX_SERVER=$$ {task.command}"
    if task.plain and plan:
        yield Method("fork server in pytest", 100, 0.06, serve=serve, plan=plan)
    if task.plain:
        yield Method("fork server", 48, 0.06, serve=serve)


def failing_program(task: Task, programs: Mapping[Program, bool], failed_tests: Collection[str]) -> Program | None:
    """One that has to pass if the test command is to. A script may well expect a program to fail, or feed it input."""
    if re.search(r"[<|!]", task.command):
        return None
    is_runner = re.search(r"\bctest\b", task.command) is not None
    for program, failed in programs.items():
        if failed and (is_runner or len(programs) == 1 or Path(program.path).name in failed_tests):
            return program
    return None


def c_methods(task: Task, calls: Sequence[Sequence[str]], program: Program | None = None) -> Iterator[Method]:
    """`calls` are the folder and the arguments of each call of a compiler in a clean build."""
    if sys.platform != "linux" or not task.build:
        return
    server = shlex.quote(str(SERVER_C))
    if task.plain and task.judged_by_output:
        if (arguments := _stand_in_arguments(calls)) and task.command.startswith("./"):
            gcc = f"cc -w -fmax-errors=0 -Dmain=upfix_main {arguments}"
            # Each copy of a block has stack space of its own.
            serve = 'ulimit -s $(ulimit -Hs); exec env LD_BIND_NOW=1 "$UPFIX_JOBS/program" '
            serve += task.command.partition(" ")[2]
            link = '"$UPFIX_JOBS/server.o" -o "$UPFIX_JOBS/program"'
            builds = {"cc": f"{gcc} {link}"}
            if shutil.which("tcc"):
                # tcc stops at its first error, where gcc names every variant that has one.
                builds = {
                    "tcc": f"tcc -w -Dmain=upfix_main {arguments} {link} || {{ {gcc} -fsyntax-only; false; }}"
                } | builds
            for compiler, build in builds.items():
                prepare = f'{compiler} -w -DIN_PROCESS -c {server} -o "$UPFIX_JOBS/server.o"'
                for fill in (_GARBAGE, 0):
                    yield Method(f"{compiler}, in one process", 400, 0.001, build, prepare, serve, fill)
        yield Method(
            "shared build, fork server", 16, 0.03, prepare=_PREPARE_SERVER, serve=f"{_PRELOADED} {task.command}"
        )
    elif program:
        serve = f"cd {shlex.quote(program.folder)} && {_PRELOADED} {shlex.join(program.arguments)}"
        name = "shared build, failing program first"
        for target in dict.fromkeys([_target(task, program), ""]):
            yield Method(name, 64, 0.1, prepare=_PREPARE_SERVER, serve=serve, target=target, then=_SHARED_BUILD)
    yield _SHARED_BUILD


def _target(task: Task, program: Program) -> str:
    """The user's build, or its last step, narrowed to one program. Empty where there is no way to say that."""
    if program.cmake_folder:
        narrowed = shlex.join(["cmake", "--build", program.cmake_folder, "--target", Path(program.path).name])
        configured = shlex.quote(f"{program.cmake_folder}/CMakeCache.txt")
        return f"if [ -e {configured} ]; then {narrowed}; else {task.build}\nfi"
    is_bare_make = re.fullmatch(r"make(\s+(-\w+|\w+=\S+))*", task.build)
    return f"{task.build} {shlex.quote(program.path)}" if is_bare_make else ""


def _stand_in_arguments(calls: Sequence[Sequence[str]]) -> str:
    """The sources and options of a build that makes one program from plain C, or else nothing."""
    links = [call for call in calls if not {"-c", "-E", "-S", "-M", "-MM"} & set(call)]
    words = [word for call in calls for word in call[1:]]
    if len(links) != 1 or any(
        word.startswith("-fsanitize") or word.endswith((".cc", ".cpp", ".cxx")) for word in words
    ):
        return ""
    kept: list[str] = []
    for folder, *arguments in calls:
        for before, word in zip(["", *arguments], arguments, strict=False):
            option = before + word if before in ("-I", "-D", "-U", "-l") else word
            if word.endswith(".c"):
                kept.append(os.path.normpath(Path(folder, word)))
            elif option.startswith("-I") and option[2:]:
                kept.append(f"-I{Path(folder, option[2:])}")
            elif option.startswith(("-D", "-U", "-l")) and option[2:]:
                kept.append(option)
    return shlex.join(sorted(dict.fromkeys(kept), key=lambda word: word.startswith("-l")))
