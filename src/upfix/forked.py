"""Spreads work over forked processes, which inherit all that it needs but for one object that cannot be shared.

That is the store: an SQLite connection must not be used across a fork. A worker's calls to it run in the parent.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from upfix.errors import UpfixError
from upfix.processes import WORKER_KILLED, end_with_parent, usable_cores

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Shared = TypeVar("_Shared")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Call(NamedTuple):
    method: str
    args: tuple[Any, ...]


class _Outcome(NamedTuple):
    value: Any
    error: Exception | None = None


class _Proxy:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)


class ForkedWorkers(Generic[_Shared]):
    def __init__(self, target: _Shared) -> None:
        self._target = target
        self._parent: Connection | None = None
        self.shared = cast("_Shared", _Proxy(self._call))
        """Has the methods of `target`, in any process. They take no keywords."""

    def map(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item], *, alone: bool = False
    ) -> Iterator[tuple[_Item, _Result]]:
        """Each item with its result, as they end. It all runs in this process if `alone`, or where forks are unsafe."""
        count = 1 if alone or sys.platform != "linux" else min(usable_cores(), len(items))
        if count < 2:
            yield from ((item, work(item)) for item in items)
            return
        import multiprocessing

        context, processes, pipes = multiprocessing.get_context("fork"), [], []
        try:
            for _ in range(count):
                near, far = context.Pipe()
                process = context.Process(target=self._serve, args=(far, work, items), daemon=True)
                process.start()
                far.close()
                processes.append(process)
                pipes.append(near)
            yield from self._dispatch(pipes, items)
        except (EOFError, ConnectionError) as error:
            raise UpfixError(WORKER_KILLED) from error
        finally:
            for process in processes:
                process.kill()
                process.join()

    def _dispatch(self, pipes: "list[Connection]", items: Sequence[_Item]) -> Iterator[tuple[_Item, Any]]:
        from multiprocessing.connection import wait

        busy = {pipe: position for position, pipe in enumerate(pipes)}
        waiting = iter(range(len(pipes), len(items)))
        for pipe, position in busy.items():
            pipe.send(position)
        while busy:
            for pipe in cast("list[Connection]", wait(list(busy))):
                message = pipe.recv()
                if isinstance(message, _Call):
                    pipe.send(_outcome_of(self._call, message.method, *message.args))
                    continue
                item = items[busy.pop(pipe)]
                if (following := next(waiting, None)) is not None:
                    busy[pipe] = following
                    pipe.send(following)
                yield item, _value_of(message)

    def _serve(self, parent: "Connection", work: Callable[[_Item], object], items: Sequence[_Item]) -> None:
        end_with_parent()
        self._parent = parent
        while True:
            parent.send(_outcome_of(work, items[parent.recv()]))

    def _call(self, method: str, *args: object) -> Any:
        if self._parent is None:
            return getattr(self._target, method)(*args)
        self._parent.send(_Call(method, args))
        return _value_of(self._parent.recv())


def _outcome_of(function: Callable[..., object], *args: object) -> _Outcome:
    try:
        return _Outcome(function(*args))
    except Exception as error:
        import traceback

        error.add_note("".join(traceback.format_tb(error.__traceback__)))  # a traceback is not pickled
        return _Outcome(None, error)


def _value_of(outcome: _Outcome) -> Any:
    if outcome.error:
        raise outcome.error
    return outcome.value
