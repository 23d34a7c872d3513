"""A kill or a full disk in each command of a port. The same command then ends as if nothing had happened."""

import errno
import itertools
import os
import shutil
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from library import BUGGY, FIXED, HEADER, Upstream, edit
from support import Repo, write_files
from trees import snapshot

from upfix.api.fix import fix
from upfix.api.resume import abort_fix, continue_fix, skip_fix
from upfix.api.scan import scan
from upfix.errors import InputError, UpfixError
from upfix.worktree.writer import recover

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

STRIDE = 13
"""Every so many steps are tried. With 1, all are, in about three minutes."""
FILE = "lib/frame.c"
THEIRS, OWN = edit(FIXED, "% 65521", "% 65537"), edit(BUGGY, "% 65521", "% 251")
WORK = "/* hours of work */\n"
STOP = partial(fix, ids=["CVE-2099-0001", "CVE-2099-0002"], conflicts=True, compilers=False)
COMMANDS = {
    "the stop": (None, partial(STOP, commit=True)),
    "continue": (partial(STOP, write=True), continue_fix),
    "continue, to commits": (partial(STOP, commit=True), continue_fix),
    "continue, to a series": (lambda tree: STOP(tree, series=tree / "patches"), continue_fix),
    "skip": (partial(STOP, commit=True), skip_fix),
    "abort": (partial(STOP, write=True), abort_fix),
    "an upgrade's stop": (None, partial(STOP, upgrade=True, write=True)),
    "continue an upgrade": (partial(STOP, upgrade=True, commit=True), continue_fix),
}
"""What makes the stop, if there is one, and the command that is interrupted."""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Two fixes, of which the second does not fit."""
    upstream = Upstream(folder := tmp_path_factory.mktemp("start"), BUGGY)
    upstream.git("tag", "v1.0")
    upstream.commit("Fix CVE-2099-0001", {FILE: FIXED})
    upstream.commit("Fix CVE-2099-0002", {FILE: THEIRS})
    upstream.commit("Release", {"lib/frame.h": HEADER + "int frame_later(void);\n"})
    upstream.git("tag", "v1.1")
    (app := Repo(folder / "state/app")).commit("Start", {FILE: OWN, "lib/frame.h": HEADER})
    scan(app.path, upstreams=[str(upstream.path)], offline=True, home=folder / "state/home")
    return folder / "state"


def kill(_needs_room):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk(needs_room):
    if needs_room:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupted(work, fault, step):
    """Do `work` in a process that meets `fault` at each change to the disk from a step on. Did it get so far?"""
    if not (child := os.fork()):
        steps, sync = itertools.count(1), os.fsync

        def reach(*, needs_room):
            if next(steps) > step:
                fault(needs_room)

        def audit(event, args):
            if event == "open" and args[2] & os.O_CREAT and "__pycache__" not in str(args[0]):
                reach(needs_room=True)
            elif event in ("os.rename", "os.remove"):
                reach(needs_room=False)

        sys.addaudithook(audit)
        os.fsync = lambda file: (reach(needs_room=True), sync(file))
        try:
            with suppress(OSError, UpfixError):
                work()
            os._exit(int(next(steps) > step + 1))
        finally:
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 2, f"a crash at step {step}"
    return status != 0


def again(command, tree):
    try:
        command(tree)
    except InputError as error:  # the skip itself was recorded
        assert (command, str(error)) == (skip_fix, "the port is not stopped at a patch: give --continue or --abort")
        continue_fix(tree)


def outcome(folder):
    """The files, the commits, and whether the user's work is still somewhere."""
    files, app = snapshot(folder / "app"), Repo(folder / "app")
    saved = (file.read_bytes() for file in (folder / "home").glob("saved/**/*") if file.is_file())
    has_work = any(WORK.encode() in content for content in (*files.values(), *saved))
    stopped = files.pop(".upfix-port", None) is not None
    return files, stopped, has_work, app.git("log", "--format=%s %T"), app.git("status", "--porcelain")


@pytest.mark.parametrize("fault", [kill, fill_the_disk])
@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_finishes_the_work(start, tmp_path, monkeypatch, name, fault):
    stop, command = COMMANDS[name]
    folder, tree = tmp_path / "now", tmp_path / "now/app"
    monkeypatch.setenv("UPFIX_HOME", str(folder / "home"))
    shutil.copytree(start, folder)
    if stop:
        stop(tree)
        write_files(tree, {FILE: edit(THEIRS, "    return total;\n", f"    {WORK}    return total;\n")})
    shutil.copytree(folder, tmp_path / "before")
    command(tree)
    expected = outcome(folder)
    assert expected[1:3] == (not stop, bool(stop))

    for step in itertools.count((list(COMMANDS).index(name) + 4 * (fault is kill)) % STRIDE, STRIDE):
        shutil.rmtree(folder)
        shutil.copytree(tmp_path / "before", folder)
        if not interrupted(partial(command, tree), fault, step):
            break
        recover(tree)
        if Path(tree, ".upfix-port").exists() == bool(stop):
            again(command, tree)
        assert outcome(folder) == expected, f"at step {step}"
    assert step >= STRIDE
