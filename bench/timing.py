"""Times a command, a call or a page: by the clock, in CPU seconds with those of child processes, and in peak memory.

A child's peak memory starts at its parent's, so whatever imports this should keep itself small.
"""

import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

UPFIX = (sys.executable, "-m", "upfix")
_REQUESTS = 20


class FailedError(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """Of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} CPU s {self.peak_mb:6.0f} MB"

    def per(self, times: float) -> "Timing":
        return replace(self, seconds=self.seconds / times, cpu_seconds=self.cpu_seconds / times)


def environment(home: object = None) -> dict[str, str]:
    """Offline, with bytecode cached as in an installed package. `home` is the store's folder."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {"UPFIX_OFFLINE": "1"} | ({"UPFIX_HOME": str(home)} if home else {})


def timed(*command: object, home: object = None, statuses: tuple[int, ...] = (0, 1)) -> Timing:
    """Run a command, with its output dropped."""
    quiet, arguments = subprocess.DEVNULL, list(map(str, command))
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        with subprocess.Popen(arguments, env=environment(home), stdin=quiet, stdout=quiet, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        said = log.read().strip()
    if (status := os.waitstatus_to_exitcode(status)) not in statuses or "Traceback (most" in said:
        raise FailedError(f"exit status {status}: {''.join(said.splitlines()[-1:])}")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def timed_call(expression: str, setup: str = "") -> Timing:
    """Evaluate `module.function(...)` in a new process, once that has imported the module and run `setup`.

    A float that it gives is how many times it did the job.
    """
    with tempfile.NamedTemporaryFile() as report:
        whole = timed(sys.executable, __file__, expression, setup, report.name, statuses=(0,))
        return replace(Timing(*json.load(report)), peak_mb=whole.peak_mb)


@contextmanager
def serving(*options: str, home: object = None) -> Iterator[tuple[str, int]]:
    """The address and the process id of `upfix serve`, on loopback."""
    command = [*UPFIX, "serve", "--port", "0", *options]
    with subprocess.Popen(command, env=environment(home), stderr=subprocess.PIPE, text=True) as server:
        try:
            if not (address := re.search(r"http://\S+/", said := server.stderr.readline())):
                raise FailedError(said.strip())
            yield address[0], server.pid
        finally:
            server.terminate()


def timed_page(path: str, *options: str) -> Timing:
    """The mean of some whole requests, after one that warms the server up. CPU time and memory are the server's."""
    from urllib.request import ProxyHandler, build_opener

    import psutil

    client = build_opener(ProxyHandler({}))
    with serving(*options) as (address, pid):
        client.open(address + path).read()
        server, start = psutil.Process(pid), time.perf_counter()
        cpu_before = sum(server.cpu_times()[:4])
        for _ in range(_REQUESTS):
            client.open(address + path).read()
        seconds, cpu_seconds = time.perf_counter() - start, sum(server.cpu_times()[:4]) - cpu_before
        return Timing(seconds, cpu_seconds, server.memory_info().rss / 2**20).per(_REQUESTS)


def _cpu_seconds() -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in map(getrusage, (RUSAGE_SELF, RUSAGE_CHILDREN)))


def _call(expression: str, setup: str, report: str) -> None:
    names: dict[str, object] = {"Path": Path}
    for module in re.findall(r"\b((?:upfix|peers)[\w.]*)\.\w+\(", expression):
        package = module.partition(".")[0]
        importlib.import_module(module)
        names[package] = sys.modules[package]
    exec(setup, names)
    start, cpu_before = time.perf_counter(), _cpu_seconds()
    result = eval(expression, names)
    timing = Timing(time.perf_counter() - start, _cpu_seconds() - cpu_before, 0)
    Path(report).write_text(json.dumps(astuple(timing.per(result) if isinstance(result, float) else timing)))


if __name__ == "__main__":
    _call(*sys.argv[1:])
