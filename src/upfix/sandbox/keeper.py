"""The process inside a sandbox. It runs each command that it is sent, holds it to its limits, and ends what is left.

It is started as a script, with the scratch folder as its argument. Requests and replies are lines of JSON. When its
input closes, because upfix is done or was killed, it stops the running command and exits.
"""

import ctypes
import fcntl
import json
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

_WATCH_SECONDS = 0.025
_PR_SET_CHILD_SUBREAPER = 36

Request = dict[str, Any]


def serve(scratch: Path) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # No command may type into the user's terminal. A new session would do too, but would escape the user's `nice`.
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        fcntl.ioctl(terminal, termios.TIOCNOTTY)
    # A handler, unlike SIG_IGN, is not inherited: a command that signals its parent cannot end the keeper.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    _lower(resource.RLIMIT_CORE, 0)
    with suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            reply = json.dumps(_run(json.loads(line), scratch, woken)).encode() + b"\n"
            with open(1, "wb", closefd=False) as replies:
                replies.write(reply)
    shutil.rmtree(scratch, ignore_errors=True)


def _run(request: Request, scratch: Path, woken: int) -> tuple[int, str, str, float, str]:
    _lower(resource.RLIMIT_FSIZE, request["disk_bytes"])
    if os.getpid() == 1:
        # In a namespace, only the sandbox's processes count. This holds between two looks, but not for root.
        _lower(resource.RLIMIT_NPROC, 16 * request["processes"])
    cpu_before = _cpu_seconds()
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as stdin:
        stdin.write(request["stdin"].encode("latin-1"))
        stdin.seek(0)
        environment = os.environ | request["env"]
        process = subprocess.Popen(
            request["command"], shell=True, stdin=stdin, stdout=pipe, stderr=pipe, env=environment, process_group=0
        )
    with process:
        assert process.stdout and process.stderr
        outputs = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
        stopped = _watch(process, outputs, request, scratch, woken)
        _end_all(process)
    stdout, stderr = (output[: request["output_bytes"]].decode("latin-1") for output in outputs.values())
    if process.returncode in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
        stopped = "disk"
    return process.returncode, stdout, stderr, _cpu_seconds() - cpu_before, stopped


def _watch(
    process: subprocess.Popen[bytes], outputs: dict[int, bytearray], request: Request, scratch: Path, woken: int
) -> str:
    """Gather output until the command ends, or name the limit that it ran into."""
    start = looked = time.monotonic()
    free = shutil.disk_usage(scratch).free
    sources = [*outputs, woken, 0]
    while True:
        ended = process.poll() is not None
        ready = select.select(sources, [], [], 0 if ended else _WATCH_SECONDS)[0]
        if ended and not ready:
            return ""
        if 0 in ready or time.monotonic() - start > request["seconds"]:
            return "time"
        for source in ready:
            if not (chunk := os.read(source, 1 << 16)):
                sources.remove(source)
            elif source in outputs:
                outputs[source] += chunk
        if sum(map(len, outputs.values())) > request["output_bytes"]:
            return "output"
        if time.monotonic() - looked >= _WATCH_SECONDS:
            if limit := _exceeded(request, scratch, free):
                return limit
            looked = time.monotonic()


def _exceeded(request: Request, scratch: Path, free_before: int) -> str:
    children = psutil.Process().children(recursive=True)
    processes = resident = 0
    for child in children:
        with suppress(psutil.Error):
            size = child.memory_info().rss
            processes, resident = processes + (size > 0), resident + size
    if processes > request["processes"]:
        return "process"
    if resident > request["memory_bytes"]:
        return "memory"
    # Others write to the same disk, so a fall in free space only says when to measure.
    if free_before - shutil.disk_usage(scratch).free > request["disk_bytes"]:
        with suppress(OSError):
            if sum(path.lstat().st_size for path in scratch.rglob("*")) > request["disk_bytes"]:
                return "disk"
    return ""


def _end_all(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        # To the first process of a namespace, -1 is all the others in that namespace.
        os.kill(-1 if os.getpid() == 1 else -process.pid, signal.SIGKILL)
    process.wait()
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()


def _lower(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
