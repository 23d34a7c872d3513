"""Runs jobs on all cores or on a Dask cluster, and hands each result to the one process that writes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING

from upfix.collect.jobs import Harvest, Job
from upfix.errors import MissingExtraError, UpfixError
from upfix.processes import process_pool

if TYPE_CHECKING:
    from concurrent.futures import Executor

JOBS_A_WORKER = 3
_CONNECT_S = 15


def run_jobs(
    work: Callable[[Job], Harvest],
    jobs: Sequence[Job],
    *,
    workers: int,
    cluster: str | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator[tuple[Job, Harvest]]:
    """Results come as they are ready. Only a few wait at a time, since each holds the contents of files.

    Where there are other processes, this one does `meanwhile` once they are busy.
    """
    if not jobs or (not cluster and min(workers, len(jobs)) == 1):
        yield from ((job, work(job)) for job in jobs)
        return
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

    with ExitStack() as stack:
        slots = min(workers, len(jobs))
        executor, slots = _cluster(cluster, stack) if cluster else (stack.enter_context(process_pool(slots)), slots)
        waiting = iter(jobs)
        running = {executor.submit(work, job): job for job in islice(waiting, JOBS_A_WORKER * slots)}
        meanwhile()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    harvest = future.result()
                    running |= {executor.submit(work, job): job for job in islice(waiting, 1)}
                except BrokenExecutor as error:
                    raise UpfixError("a worker process was killed: run again to go on, with a lower --jobs") from error
                except Exception as error:
                    if not cluster:
                        raise
                    raise UpfixError(f"the cluster failed on {running[future].upstream}: {error!r}") from error
                yield running.pop(future), harvest


def _cluster(address: str, stack: ExitStack) -> tuple["Executor", int]:
    try:
        from distributed import Client
    except ImportError as error:
        raise MissingExtraError("cluster") from error
    connect: Callable[..., Client] = Client
    try:
        client = stack.enter_context(connect(address, timeout=_CONNECT_S, set_as_default=False))
    except (OSError, ValueError) as error:
        raise UpfixError(f"cannot reach the Dask scheduler at {address}: {error}") from error
    return client.get_executor(pure=False), max(4, sum(client.nthreads().values()))
