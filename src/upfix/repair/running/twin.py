"""Compares the new code of a function with its old code, on the arguments that it gets and on mutations of them.

This file runs in the user's interpreter, and imports nothing from upfix. UPFIX_TWIN names the log.
"""

from __future__ import annotations

import copy
import functools
import inspect
import os
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

_CALLS_A_TEST, _MOST_CALLS = 3, 24
_SECONDS = 0.1
_ITEMS_READ, _DEPTH_READ = 40, 4
_calls: list[str] = []
"""The test of each call that was taken."""
_in_child = False


class _TooSlowError(BaseException):
    pass


def paired_with(old: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(new: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(new)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            test = os.environ.get("PYTEST_CURRENT_TEST", "")
            if not _in_child and len(_calls) < _MOST_CALLS and (not test or _calls.count(test) < _CALLS_A_TEST):
                _calls.append(test)
                if (child := os.fork()) == 0:
                    _compare(old, new, arguments, keywords)
                os.waitpid(child, 0)
                if len(_calls) == _MOST_CALLS:
                    os._exit(0)
            return new(*arguments, **keywords)

        return wrapper

    return decorate


def _compare(old: Callable[..., Any], new: Callable[..., Any], arguments: Any, keywords: Any) -> None:
    """In a child, so that what the calls change is lost."""
    global _in_child
    _in_child = True
    try:
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        signal.signal(signal.SIGPROF, _interrupt)
        for inputs in _varied(inspect.signature(old).bind(*arguments, **keywords)):
            returned, before = _outcome(old, inputs)
            if returned and _outcome(old, inputs) == (True, before):
                returned, after = _outcome(new, inputs)
                verdict = "same" if (returned, after) == (True, before) else "changed" if after else "broken"
                with Path(os.environ["UPFIX_TWIN"]).open("a") as log:
                    print(verdict, file=log)
    finally:
        os._exit(0)


def _interrupt(*_: object) -> None:
    raise _TooSlowError


def _varied(bound: inspect.BoundArguments) -> Iterator[tuple[Any, Any]]:
    bound.apply_defaults()
    yield bound.args, bound.kwargs
    for name, value in list(bound.arguments.items()):
        for bound.arguments[name] in _mutations(value):
            yield bound.args, bound.kwargs
        bound.arguments[name] = value


def _mutations(value: Any) -> list[Any]:
    """Of the same type: another would be the caller's mistake."""
    if type(value) is bool:
        return [not value]
    if type(value) in (int, float):
        return [other for other in dict.fromkeys((0 * value, 1, value + 1, value - 1, -value)) if other != value]
    if type(value) in (str, bytes, list, tuple, range):
        pieces = [value[:0], value[:1], value[1:], value[:-1], value[::-1]]
        return [piece for at, piece in enumerate(pieces) if piece != value and piece not in pieces[:at]]
    return [type(value)()] if type(value) in (dict, set) and value else []


def _outcome(function: Callable[..., Any], inputs: tuple[Any, Any]) -> tuple[bool, object]:
    """Whether it returned; and what it gave and left of its inputs, or the exception that it raised on purpose."""
    signal.setitimer(signal.ITIMER_PROF, _SECONDS)
    try:
        arguments, keywords = copy.deepcopy(inputs)
        return True, [_described(function(*arguments, **keywords), 0), _described([*arguments, keywords], 0)]
    except (Exception, SystemExit, _TooSlowError) as error:
        line = traceback.extract_tb(error.__traceback__)[-1].line or ""
        return False, type(error).__name__ if line.startswith("raise") and isinstance(error, Exception) else None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _described(value: Any, depth: int) -> object:
    """Equal for equal values, whatever their addresses."""
    if value is None or isinstance(value, (str, bytes, int, float)):
        return repr(value)
    if depth > _DEPTH_READ or inspect.isroutine(value) or inspect.isclass(value):
        return None
    items: Any = None
    if isinstance(value, dict):
        items = dict.items(value)
    elif (
        isinstance(value, (list, tuple, set, frozenset))
        or (depth < 2 and inspect.isgenerator(value))
        or (depth == 0 and isinstance(value, Iterator))
    ):
        items = value
    if items is not None:
        return [type(value).__name__, *(_described(item, depth + 1) for item in islice(items, _ITEMS_READ))]
    with suppress(TypeError):
        return type(value).__name__, _described(vars(value), depth + 1)
    return type(value).__name__
