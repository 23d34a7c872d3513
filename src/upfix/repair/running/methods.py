"""The ways to build and run variants, fastest first. One is used only where it agrees with the user's commands."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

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

    @property
    def stands_in(self) -> bool:
        return bool(self.build)


OWN_BUILD = Method("a build for each variant", batch=1, least_seconds=1)


def python_methods(task: Task) -> Iterator[Method]:
    if task.plain:
        yield Method("fork server", 48, 0.06, serve=f"exec env UPFIX_SERVER=$$ {task.command}")


def c_methods(task: Task, calls: Sequence[Sequence[str]]) -> Iterator[Method]:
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
        prepare = f'cc -w -shared -fPIC {server} -o "$UPFIX_JOBS/server.so"'
        serve = f'exec env LD_PRELOAD="$UPFIX_JOBS/server.so" {task.command}'
        yield Method("shared build, fork server", 16, 0.03, prepare=prepare, serve=serve)
    yield Method("shared build", 16, 1)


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
