"""The one runner for other people's code: shell commands in a scratch copy of a tree, under limits.

Under bubblewrap, the copy stands at the tree's own path, all else is read-only, and there is no network.
Otherwise the copy is elsewhere, and its path replaces the tree's in commands, variables and CMake's build folders.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from upfix.errors import InputError, UpfixError
from upfix.results import FileEdit
from upfix.sandbox.confinement import LAUNCHERS, Confinement, choose_confinement, python_script
from upfix.scratch import scratch_folder

# A secret can have any name, so only what toolchains are known to read is passed on.
_PASSED_ON = re.compile(
    r"HOME|USER|LOGNAME|SHELL|TZ|LANG|LC_\w+|CC|CXX|CPP|AR|AS|LD|LIBS|LDLIBS|MAKE|\w*FLAGS|\w*PATH|\w+SAN_OPTIONS"
    r"|(JAVA|CARGO|RUSTUP|GRADLE|MAVEN|CUDA)_HOME|GOROOT|SDKROOT|PYTHONHOME|VIRTUAL_ENV|CONDA_PREFIX"
    r"|PYENV_(ROOT|VERSION)"
)
_CMAKE_OUTPUT = re.compile(r"CMakeCache\.txt|Makefile2?|link\.txt|.*\.(cmake|make|ninja|d)")


@dataclass(frozen=True, slots=True)
class Limits:
    """For one command, with all that it starts."""

    seconds: float = 600
    memory_bytes: int = 4 << 30
    """Resident. A limit on address space would break AddressSanitizer."""
    output_bytes: int = 32 << 20
    disk_bytes: int = 4 << 30
    processes: int = 256


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True, slots=True)
class Run:
    status: int
    """The exit status, or minus the signal that ended it."""
    stdout: bytes
    stderr: bytes
    cpu_seconds: float = 0
    stopped: str = ""
    """The limit that it ran into, if any: time, memory, output, disk or process."""
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped

    @property
    def ending(self) -> str:
        """How it ended, to follow the command in a sentence."""
        if self.stopped:
            return f"ran into the {self.stopped} limit"
        return f"was ended by signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"

    def tail(self, lines: int = 20) -> str:
        """The end of its output. Untrusted text."""
        return "\n".join((self.stdout[-8000:] + self.stderr[-8000:]).decode(errors="replace").splitlines()[-lines:])


class Sandbox:
    """A scratch copy of `tree`, removed on leaving the `with` block. It runs one command at a time.

    Give the `commands` that it will run: under bubblewrap, its own /tmp then holds what they name there.
    Without a `confinement`, it has the one that `choose_confinement` gives.
    """

    def __init__(self, tree: Path, commands: Iterable[str] = (), confinement: Confinement | None = None) -> None:
        self.tree = tree.resolve()
        if not self.tree.is_dir():
            raise InputError(f"{tree} is not a folder")
        self.confinement = confinement or choose_confinement()
        self._held = ExitStack()
        scratch = self._held.enter_context(scratch_folder())
        self.root = scratch / "tree" / self.tree.name
        """The copy, as upfix sees it."""
        self._moved = {str(self.tree): str(self.root)}
        self.spare = scratch / "spare"
        """A folder beside the copy, which has the same path for upfix and for commands."""
        for folder in (self.spare, scratch / "tmp"):
            folder.mkdir()
        shutil.copytree(self.tree, self.root, symlinks=True, ignore=self._not_copied)
        environment = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        command = [*python_script("keeper.py"), str(scratch)]
        if self.confinement is Confinement.BUBBLEWRAP:
            mounts = self._mounts(scratch, [*commands, *environment.values(), *command, *sys.path])
            command = [*LAUNCHERS[self.confinement], *mounts, "--", *command]
        else:
            self.replace_cached_paths(self._moved)
            environment = {name: _with_paths(value, self._moved) for name, value in environment.items()}
        if self.confinement is Confinement.LANDLOCK:
            command = [*LAUNCHERS[self.confinement], str(scratch), "--", *command]
        private = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME"), str(scratch / "tmp"))
        environment |= private | {"PYTHONDONTWRITEBYTECODE": "1"}
        pipe = subprocess.PIPE
        self._keeper = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, cwd=self.root, env=environment, process_group=0
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.interrupt()
        self._keeper.wait()
        assert self._keeper.stdout
        self._keeper.stdout.close()
        self._held.close()

    def interrupt(self) -> None:
        """End the running command and take no more. Another thread may call this."""
        assert self._keeper.stdin
        with suppress(BrokenPipeError):
            self._keeper.stdin.close()

    def apply(self, edits: Iterable[FileEdit]) -> None:
        """Make each file of the copy what its edit leaves."""
        for edit in edits:
            self.write(edit.path, edit.after)
            if edit.executable and edit.after is not None:
                (self.root / edit.path).chmod(0o755)

    def write(self, path: str, content: bytes | None) -> None:
        """Replace or, with None, delete a file of the copy."""
        file = self.root / path
        if not file.parent.resolve().is_relative_to(self.root):
            raise InputError(f"{path} leads out of the tree")
        mode = file.stat().st_mode if file.is_file() else 0o644
        file.unlink(missing_ok=True)
        if content is not None:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(mode)
            self.touch(path)

    def touch(self, path: str) -> None:
        """Make a file of the copy newer than all that was built. The kernel's own stamp is too coarse for that."""
        with suppress(FileNotFoundError):
            os.utime(self.root / path, ns=(time.time_ns(),) * 2, follow_symlinks=False)

    def replace_cached_paths(self, paths: Mapping[str, str]) -> None:
        """In the copy's build folders: CMake writes down whole paths, of the sources and of the compiler."""
        for cache_file in list(self.root.rglob("CMakeCache.txt")):
            for file in cache_file.parent.rglob("*"):
                if _CMAKE_OUTPUT.fullmatch(file.name) and file.is_file() and file.resolve() == file:
                    status, before = file.stat(), os.fsdecode(file.read_bytes())
                    if (after := _with_paths(before, paths)) != before:
                        self.write(str(file.relative_to(self.root)), os.fsencode(after))
                        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    def run(
        self, command: str, *, stdin: bytes = b"", env: Mapping[str, str] = {}, limits: Limits = DEFAULT_LIMITS
    ) -> Run:
        """Run a shell command at the top of the copy. No process that it starts outlives it."""
        if self.confinement is not Confinement.BUBBLEWRAP:
            command = _with_paths(command, self._moved)
        request = {"command": command, "stdin": stdin.decode("latin-1"), "env": dict(env), **asdict(limits)}
        assert self._keeper.stdin and self._keeper.stdout
        start = time.perf_counter()
        try:
            self._keeper.stdin.write(json.dumps(request).encode() + b"\n")
            self._keeper.stdin.flush()
            status, stdout, stderr, cpu_seconds, stopped = json.loads(self._keeper.stdout.readline())
        except (OSError, ValueError) as error:
            raise UpfixError(f"the sandbox ended while it ran: {command}") from error
        seconds = time.perf_counter() - start
        return Run(status, stdout.encode("latin-1"), stderr.encode("latin-1"), cpu_seconds, stopped, seconds)

    def _not_copied(self, folder: str, names: list[str]) -> list[str]:
        def wanted(path: Path) -> bool:
            plain = path.is_symlink() or path.is_file() or path.is_dir()
            return plain and path.name not in (".git", "__pycache__") and path != self.spare.parent

        return [name for name in names if not wanted(Path(folder, name))]

    def _mounts(self, scratch: Path, texts: list[str]) -> list[str]:
        """As options of bubblewrap."""
        # /run holds the sockets of local services, which a read-only mount does not close.
        arguments = ["--tmpfs", "/run", "--bind", str(scratch / "tmp"), "/tmp"]
        named = {Path(path) for text in (*texts, str(self.tree)) for path in re.findall(r"/tmp/[\w+@-][\w.+@-]*", text)}
        for path in sorted(named):
            if path.is_file():
                shutil.copy(path, scratch / "tmp")
            elif path.is_dir():
                arguments += ["--ro-bind", str(path), str(path)]
        tree, git = str(self.tree), str(self.tree / ".git")
        arguments += ["--bind", str(self.root), tree, "--ro-bind-try", git, git]
        return [*arguments, "--bind", str(scratch), str(scratch), "--chdir", tree]


def _with_paths(text: str, paths: Mapping[str, str]) -> str:
    for old, new in paths.items():
        text = new.join(re.split(rf"(?:(?<![\w./-])|(?<=-[BILS])){re.escape(old)}(?![\w.+-])", text))
    return text
