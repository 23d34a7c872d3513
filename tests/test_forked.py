"""Forked workers give what one process would, and reach the shared object only through their parent."""

import os
import signal

import pytest

from upfix import forked
from upfix.errors import GitError, UpfixError
from upfix.forked import ForkedWorkers


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(forked, "usable_cores", lambda: 3)


@pytest.mark.parametrize(("alone", "runs_here"), [(False, {False}), (True, {True})])
def test_calls_to_the_shared_object_change_it_here(alone, runs_here):
    seen = {}
    workers, parent = ForkedWorkers(seen), os.getpid()

    def work(number):
        return workers.shared.setdefault(number, number * number), os.getpid() == parent

    results = dict(workers.map(work, range(20), alone=alone))
    assert seen == {number: square for number, (square, _) in results.items()} == {n: n * n for n in range(20)}
    assert {is_here for _, is_here in results.values()} == runs_here


def test_an_error_reaches_the_caller_on_either_side():
    workers = ForkedWorkers({})

    def work(number):
        with pytest.raises(KeyError):
            workers.shared.pop(number)
        raise GitError("the clone is damaged", git_says="bad object")

    with pytest.raises(GitError) as caught:
        list(workers.map(work, range(4)))
    assert caught.value.reason == "the clone is damaged: bad object"


def test_a_killed_worker_is_an_error():
    with pytest.raises(UpfixError, match="a worker process was killed"):
        list(ForkedWorkers(None).map(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(4)))
