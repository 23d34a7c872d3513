"""The commands and the library on machines that lack bubblewrap, or Landlock too."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from confinements import needs_confinement
from support import Repo, write_files

from upfix.errors import InputError
from upfix.sandbox.confinement import Confinement, choose_confinement, obstacle

# Answers as a kernel without Landlock does, for this process and all that it starts.
WITHOUT_LANDLOCK = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), 444)  # landlock_create_ruleset
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""
BLOCKED = "bwrap: setting up uid map: Permission denied"
ADD = {"add.py": "def add(a, b):\n    return a - b\n", "check.py": "from add import add\nassert add(1, 2) == 3\n"}
TEST = f"{sys.executable} -S check.py"


class Machine:
    def __init__(self, folder, *, bwrap, landlock):
        folder.mkdir()
        for name in ("git", "sh", "env", "touch", "true", "find", "rm"):
            (folder / name).symlink_to(shutil.which(name))
        if bwrap == "blocked":
            write_files(folder, {"bwrap": f"#!/bin/sh\necho '{BLOCKED}' >&2\nexit 1\n"})
            (folder / "bwrap").chmod(0o755)
        self.env = os.environ | {"PATH": str(folder), "UPFIX_SANDBOX": "", "COLUMNS": "300"}
        hide = not landlock and not obstacle(Confinement.LANDLOCK)
        self.prefix = [sys.executable, "-c", WITHOUT_LANDLOCK] if hide else []

    def python(self, *arguments):
        command = [*self.prefix, sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True)

    def upfix(self, *arguments, status):
        done = self.python("-m", "upfix", *arguments)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, status):
        return json.loads(self.upfix(*arguments, "--format", "json", status=status).stdout)


@pytest.fixture
def neither(tmp_path):
    return Machine(tmp_path / "bin", bwrap="blocked", landlock=False)


@pytest.fixture
def fix(tmp_path):
    """The arguments with which `upfix` ports one patch."""
    code = "def share(total, parts):\n    total = round(total)\n{}    each = total / parts\n    return round(each, 2)\n"
    upstream = Repo(tmp_path / "upstream")
    upstream.commit("Start", {"maths.py": code.format("")})
    commit = upstream.commit("Refuse zero", {"maths.py": code.format("    if parts <= 0:\n        return None\n")})
    return "fix", write_files(tmp_path / "fork", {"maths.py": code.format("")}), commit, "--upstream", upstream.path


@needs_confinement("landlock")
@pytest.mark.parametrize("bwrap", ["missing", "blocked"])
def test_landlock_confines_a_repair_where_bubblewrap_cannot(tmp_path, bwrap):
    machine = Machine(tmp_path / "bin", bwrap=bwrap, landlock=True)
    tree, mark = write_files(tmp_path / "app", ADD), tmp_path / "mark"
    result = machine.json("repair", tree, "--test", f"touch {mark}; {TEST}", "--jobs", 1, status=1)
    assert (result["status"], result["sandbox"]) == ("plausible", "landlock")
    assert not mark.exists()


@needs_confinement("landlock")
def test_a_check_that_landlock_stops_is_told_why(tmp_path, fix):
    machine, mark = Machine(tmp_path / "bin", bwrap="blocked", landlock=True), tmp_path / "mark"
    error = machine.upfix(*fix, "--check", f"touch {mark}", status=2).stderr
    assert "untouched tree" in error and "under Landlock" in error and not mark.exists()
    assert machine.json(*fix, "--check", "touch built", status=1)["sandbox"] == "landlock"


def test_an_unconfined_check_says_so(neither, fix):
    assert "commands ran unconfined" in neither.upfix(*fix, "--check", "true", status=1).stderr
    assert neither.json(*fix, "--check", "true", status=1)["sandbox"] == "none"
    assert neither.json(*fix, status=1)["sandbox"] is None


def test_with_neither_no_repair_runs_anything(neither, fix, tmp_path):
    mark = tmp_path / "mark"
    test = f"touch {mark}; false"
    tree = write_files(tmp_path / "tasks/add/tree", ADD)
    write_files(tree.parent, {"task.json": json.dumps({"test": test})})
    for command in (
        ("repair", tree, "--test", test),
        ("eval", "repair", tmp_path / "tasks"),
        (*fix, "--check", test, "--repair"),
    ):
        error = neither.upfix(*command, status=2).stderr
        assert "--sandbox none" in error and "landlock: " in error
        assert BLOCKED in error or sys.platform != "linux"
    call = f"import pathlib, upfix.api.repair as api; api.repair(pathlib.Path({str(tree)!r}), test={test!r})"
    assert "UpfixError: a repair runs mutated programs" in neither.python("-c", call).stderr
    assert not mark.exists()


def test_with_neither_a_repair_runs_on_the_users_word(neither, fix, tmp_path):
    tree = write_files(tmp_path / "tasks/add/tree", ADD)
    write_files(tree.parent, {"task.json": json.dumps({"test": TEST})})
    result = neither.json("repair", tree, "--test", TEST, "--jobs", 1, "--sandbox", "none", status=1)
    assert (result["status"], result["sandbox"], result["notes"]) == ("plausible", "none", [Confinement.NONE.caveat])
    measured = neither.json("eval", "repair", tmp_path / "tasks", "--jobs", 1, "--sandbox", "none", status=0)
    assert (measured["plausible"], measured["sandbox"]) == (1, "none")
    ported = neither.upfix(*fix, "--check", "true", "--repair", "--sandbox", "none", status=1)
    assert "--sandbox none --repair --write" in ported.stderr


def test_a_kind_that_is_asked_for_is_never_replaced_by_a_weaker_one(neither, fix):
    assert "does not work here" in neither.upfix(*fix, "--check", "true", "--sandbox", "bubblewrap", status=2).stderr


def test_the_option_goes_before_the_variable_and_a_misspelt_one_is_refused(monkeypatch):
    monkeypatch.setenv("UPFIX_SANDBOX", "off")
    assert choose_confinement("none") is Confinement.NONE
    with pytest.raises(InputError, match="auto, bubblewrap, landlock, none; not off"):
        choose_confinement()
