"""The fork server for Python, and the files that upfix shares with it and with server.c.

The edited module is replaced by a line that calls `variant`. So the interpreter and the test runner start once, and
fork at the import for each job. This file runs in the user's interpreter, and imports nothing from upfix.

The folder UPFIX_JOBS holds `table` (a HEAD, then a JOB for each run), each input as `N.in`, each variant as `N.py`,
and `stdout` and `stderr`, to which all jobs append.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import mmap
import os
import signal
import struct
import sys
from pathlib import Path
from types import CodeType

HEAD = struct.Struct("4i")
"""The count of jobs, the next one, the limit in microseconds of CPU time, and the byte that fills the stack."""
JOB = struct.Struct("7i")
"""Variant, input, state, exit status, microseconds of CPU time, and where its stdout and its stderr end."""
WAITING, STARTED, DONE, TIMED_OUT, SKIPPED = range(5)

_MOST_WAIT_SECONDS = 2


def variant(file: str) -> CodeType:
    """The code that the module `file` is to run. Only the command's own process serves; others follow it."""
    folder = Path(os.environ["UPFIX_JOBS"])
    if os.environ.pop("UPFIX_SERVER", "") == str(os.getpid()):
        serve(folder)
    return compile((folder / f"{os.environ.get('UPFIX_VARIANT', 0)}.py").read_bytes(), file, "exec", dont_inherit=True)


def allow(more_seconds: float) -> None:
    """From now on, this process may take a job's limit and so much more."""
    seconds = float(os.environ.get("UPFIX_SECONDS", 0)) + more_seconds
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, 8 * seconds + _MOST_WAIT_SECONDS)


def _skip_teardown() -> None:
    """Freeing all modules at exit takes a child as long as its tests do. A cycle that is never collected keeps them."""
    kept: list[object] = [dict(sys.modules)]
    kept.append(kept)
    gc.freeze()
    atexit.register(sys.modules.clear)


def serve(folder: Path) -> None:
    """Returns in each child."""
    with (folder / "table").open("r+b") as file:
        table = mmap.mmap(file.fileno(), 0)
    count, _, limit_us, _ = HEAD.unpack_from(table)
    outputs = [os.open(folder / name, os.O_WRONLY | os.O_APPEND) for name in ("stdout", "stderr")]
    _skip_teardown()
    looping, passes = None, 0
    for offset in range(HEAD.size, HEAD.size + count * JOB.size, JOB.size):
        number, case = JOB.unpack_from(table, offset)[:2]
        JOB.pack_into(table, offset, number, case, SKIPPED if number == looping else STARTED, 0, 0, 0, 0)
        if number == looping:
            continue
        if (child := os.fork()) == 0:
            os.setpgid(0, 0)
            for target, source in enumerate([os.open(folder / f"{case}.in", os.O_RDONLY), *outputs]):
                os.dup2(source, target)
            os.environ["UPFIX_VARIANT"] = str(number)
            os.environ["UPFIX_SECONDS"] = str(limit_us / 1e6)
            allow(float(os.environ.get("UPFIX_STARTUP_SECONDS", 0)))
            return
        _, ending, usage = os.wait4(child, 0)
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        status = -os.WTERMSIG(ending) if os.WIFSIGNALED(ending) else os.WEXITSTATUS(ending)
        looping = number if -status in (signal.SIGPROF, signal.SIGALRM) else None
        state, cpu_us = DONE if looping is None else TIMED_OUT, int(1e6 * (usage.ru_utime + usage.ru_stime))
        JOB.pack_into(table, offset, number, case, state, status, cpu_us, *(os.fstat(f).st_size for f in outputs))
        passes += bool(number) and status == 0
        if str(passes) == os.environ.get("UPFIX_PASSES"):
            break
    os._exit(0)
