"""Worker processes that end with the one that started them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from upfix.errors import UpfixError

if TYPE_CHECKING:
    from concurrent.futures import Executor

WORKER_KILLED = "a worker process was killed: run again to go on"
_MOST_READERS = 8
"""One process that lists or reads files keeps no more than these busy."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def usable_cores() -> int:
    """For work on files. A worker of a `multiprocessing.Pool` may start no process."""
    multiprocessing = sys.modules.get("multiprocessing")
    return 1 if multiprocessing and multiprocessing.current_process().daemon else min(core_count(), _MOST_READERS)


@contextmanager
def process_pool(count: int) -> Iterator["Executor"]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # A forked worker starts at once, and inherits what this process has indexed.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(count, context, initializer=end_with_parent)
    try:
        yield pool
    except BrokenExecutor as error:
        raise UpfixError(WORKER_KILLED) from error
    finally:
        pool.shutdown(cancel_futures=True)


def end_with_parent() -> None:
    import multiprocessing
    import signal
    import threading

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
