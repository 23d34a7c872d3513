"""Times commands by the clock, with their peak memory."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

UPFIX = (sys.executable, "-m", "upfix")


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.peak_mb:6.0f} MB"


def timed(*command: object, home: object = None, statuses: tuple[int, ...] = (0, 1)) -> Timing:
    """Run a command offline, with its output dropped. `home` is the store's folder."""
    environment = os.environ | {"UPFIX_OFFLINE": "1"} | ({"UPFIX_HOME": str(home)} if home else {})
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"exit status {os.waitstatus_to_exitcode(status)}: {' '.join(map(str, command))}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / 1024)
