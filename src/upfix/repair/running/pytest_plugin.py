"""upfix's plugin for pytest. It runs in the user's interpreter, and imports nothing from upfix.

With UPFIX_TRACE, it gives each test a context of coverage.py, and writes down which fail and how long each takes.
With UPFIX_PLAN, it runs the tests that failed first and stops at the first failure. Where the variants are new code
for functions, it forks for each after the tests have been collected, and swaps that code into the live functions.
"""

from __future__ import annotations
import __future__

import gc
import json
import os
import runpy
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest

_SLOWDOWN_ALLOWED = 4
_TRACE, _PLAN = (os.environ.pop(name, "") for name in ("UPFIX_TRACE", "UPFIX_PLAN"))
_server = runpy.run_path(str(Path(__file__).resolve().with_name("server.py")))
_outcomes: dict[str, bool] = {}
"""For each test that has run, whether it failed."""


def pytest_collection_finish(session: pytest.Session) -> None:
    if _TRACE:
        _write({"startup": time.process_time()})


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool | None:
    if session.testsfailed or not (_TRACE or _PLAN):
        return None
    if _TRACE:
        _trace(session)
        return True
    plan = json.loads(Path(_PLAN).read_text())
    wanted = plan["wanted"]
    if "swaps" in plan and os.environ.pop("UPFIX_SERVER", "") == str(os.getpid()):
        live = _live_functions(plan["path"])
        _server["serve"](Path(os.environ["UPFIX_JOBS"]))
        if swap := plan["swaps"].get(os.environ["UPFIX_VARIANT"]):
            _swap(live, swap["old"], swap["new"])
            wanted = plan["reach"][swap["function"]]
    _run(session, plan, wanted)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> None:
    """Writing out a traceback takes longer than most tests, and for a variant nobody reads it."""
    if _PLAN and call.excinfo:
        type(call.excinfo).getrepr = lambda *_, **__: ""  # type: ignore[assignment, method-assign]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    _outcomes[report.nodeid] = _outcomes.get(report.nodeid, False) or report.failed


def _fails(item: pytest.Item, following: pytest.Item | None) -> bool:
    """The fixtures that the following test shares are kept."""
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    return _outcomes.get(item.nodeid, False)


def _trace(session: pytest.Session) -> None:
    """Those that are said to fail come early, and then their neighbours for as long as there is time."""
    import coverage

    settings, items = json.loads(Path(_TRACE, "settings.json").read_text()), session.items
    named = [at for at, item in enumerate(items) if item.name.partition("[")[0] in settings["failing"]]
    order = sorted(range(len(items)), key=lambda at: min((abs(at - other) for other in named[:20]), default=at))
    if 0 < len(named) < len(order):  # what is set up on first use would else seem to belong to the failure
        order.insert(0, order.pop(next(turn for turn, at in enumerate(order) if at not in named)))
    recorder, deadline = coverage.Coverage.current(), time.process_time() + settings["seconds"]
    for at, following in zip_longest(order, [items[at] for at in order[1:]]):
        began = time.process_time()
        if began > deadline and at not in named and any(_outcomes.values()):
            break
        if recorder:
            recorder.switch_context(items[at].nodeid)
        _write({"test": items[at].nodeid, "failed": True, "seconds": 0})  # in case it never ends
        failed = _fails(items[at], following)
        _write({"test": items[at].nodeid, "failed": failed, "seconds": time.process_time() - began})


def _write(row: dict[str, object]) -> None:
    with Path(_TRACE, "tests.jsonl").open("a") as file:
        print(json.dumps(row), file=file)


def _run(session: pytest.Session, plan: dict[str, Any], wanted: list[str]) -> None:
    """Prints a line for each test that failed before and has not passed now, and ends the process."""
    items = {item.nodeid: item for item in session.items}
    record = Path(_PLAN).with_name("failed-lately")
    # A test that has failed one variant is likely to fail the next.
    lately = set(record.read_text().splitlines()) if record.exists() else set()
    others = sorted((test for test in wanted if test not in plan["failing"]), key=lambda test: test not in lately)
    output, reporter = os.dup(1), session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        session.config.pluginmanager.unregister(reporter)
    order = [test for test in (*plan["failing"], *others) if test in items]
    for done, (test, following) in enumerate(zip_longest(order, order[1:])):
        if "UPFIX_JOBS" in os.environ:
            _server["allow"](_SLOWDOWN_ALLOWED * plan["seconds"][test])
        if _fails(items[test], items.get(following)):
            os.write(output, b"failed\n" * (len(plan["failing"][done:]) or len(plan["failing"])))
            with record.open("a") as file:
                file.write("" if test in lately else f"{test}\n")
            os._exit(1)
    os._exit(not items.keys() >= set(plan["failing"]))


def _live_functions(path: str) -> dict[tuple[str, int], list[FunctionType]]:
    found = defaultdict(list)
    for item in gc.get_objects():
        if type(item) is FunctionType and f"/{item.__code__.co_filename}".endswith(f"/{path}"):
            found[item.__code__.co_name, item.__code__.co_firstlineno].append(item)
    return found


def _swap(live: dict[tuple[str, int], list[FunctionType]], old: str, new: str) -> None:
    """`old` and `new` are a function at its own line, in a class of the same name as its own."""
    future = next((f.__code__.co_flags for functions in live.values() for f in functions), 0)
    flags = future & __future__.annotations.compiler_flag
    codes = (
        _named_code(compile(text.encode("latin-1"), "variant", "exec", flags, dont_inherit=True)) for text in (old, new)
    )
    for before, after in zip(*codes):  # noqa: B905 (the user's interpreter may be older than 3.10)
        for function in live.get((before.co_name, before.co_firstlineno), ()):
            function.__code__ = after.replace(co_filename=function.__code__.co_filename)


def _named_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and not constant.co_name.startswith("<"):
            yield constant
            yield from _named_code(constant)
