"""The commands, in a Python that lacks what Windows lacks."""

import json
import os
import sys

import pytest
from support import upfix, write_files

from upfix.api.demo import OVERFLOW, URL, build_example

# What is imported first has code of its own for Windows, and on this system needs what is then hidden.
WITHOUT_POSIX = """
import os, select, signal, sys
import multiprocessing.connection, multiprocessing.resource_tracker, platformdirs, psutil, shutil, subprocess

for name in "fcntl grp pty pwd resource termios tty".split():
    sys.modules[name] = None
hidden = {
    os: "fork forkpty register_at_fork getuid geteuid getgid getpgid killpg setsid chown fchown fchmod mkfifo pread "
    "sched_getaffinity sysconf wait4 O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_PATH",
    select: "epoll",
    signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGXCPU SIGXFSZ alarm setitimer",
}
for module, names in hidden.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.platform = "another"
"""


@pytest.fixture
def run(tmp_path):
    """Runs upfix in the demo's example. Its workers lack the same."""
    build_example(tmp_path)
    startup = write_files(tmp_path / "startup", {"sitecustomize.py": WITHOUT_POSIX})
    env = {"PYTHONPATH": os.pathsep.join([str(startup), *sys.path])}
    return lambda *args, status: upfix(*args, status=status, cwd=tmp_path, env=env)


def test_commands_that_only_read_give_the_same_results(run, tmp_path):
    run("collect", "advisories", "--upstream", f"{URL}=tinytlv", "--jobs", "2", status=0)
    findings = json.loads(run("scan", "app", "--format", "json", status=1).stdout)["findings"]
    assert sorted(finding["status"] for finding in findings) == ["fixed", "missing", "missing"]
    for command, status in (("scan app --format sarif", 1), (f"show {OVERFLOW}", 0), ("fix app", 1)):
        assert run(*command.split(), status=status).stdout == upfix(*command.split(), cwd=tmp_path).stdout != ""


@pytest.mark.parametrize(
    "command", ["fix app --write", "fix app --series new", "fix app --check true", "repair app --test false", "demo"]
)
def test_commands_that_write_or_run_say_what_they_need_and_change_nothing(run, tmp_path, command):
    def files():
        return {
            path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*") if "startup" not in path.parts
        }

    before = files()
    assert "another POSIX system: on Windows, use WSL" in run(*command.split(), status=2).stderr
    assert files() == before
