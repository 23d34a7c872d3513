import os
import pty
import subprocess
import sys
import tempfile
import uuid

import psutil
import pytest
from confinements import each_confinement
from support import needs, write_files

from upfix.errors import InputError
from upfix.results import FileEdit
from upfix.sandbox import Confinement, Limits, Sandbox
from upfix.scratch import scratch_folder


@pytest.fixture(params=each_confinement(*Confinement))
def box(request, tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", f"{tmp_path.resolve()}/app")
    monkeypatch.setenv("UPFIX_LLM_KEY", "hidden")
    monkeypatch.setenv("CFLAGS", "-O1")
    with Sandbox(write_files(tmp_path / "app", {"a.txt": "old\n"}), confinement=request.param) as made:
        yield made
    assert not made.root.exists()


def test_commands_see_the_edited_copy_and_leave_the_tree_alone(box):
    box.apply([FileEdit("a.txt", b"old\n", b"new\n"), FileEdit("bin/go", None, b"#!/bin/sh\ncat", executable=True)])
    run = box.run(f"cat {box.tree}/a.txt; bin/go; echo no >&2; rm a.txt; exit 3", stdin=b"\xff")
    assert (run.stdout, run.stderr, run.ending) == (b"new\n\xff", b"no\n", "exited with status 3")
    assert [path.name for path in box.tree.iterdir()] == ["a.txt"]


def test_a_variable_that_names_the_tree_leads_to_the_copy(box):
    box.write("a.txt", b"new\n")
    assert box.run("cat $CPATH/a.txt").stdout == b"new\n"


def test_secrets_stay_out_of_the_environment(box):
    assert box.run("echo $CFLAGS $UPFIX_LLM_KEY $X", env={"X": "1"}).stdout == b"-O1 1\n"


def test_each_limit_stops_a_command(box):
    hold = f"{sys.executable} -c 'import time; x = b\"x\" * 60_000_000; time.sleep(20)'"
    for command, limits, name in [
        ("sleep 20", Limits(seconds=0.1), "time"),
        ("head -c 900000 /dev/zero", Limits(output_bytes=1000), "output"),
        ("head -c 900000 /dev/zero > big", Limits(disk_bytes=100_000), "disk"),
        ("for i in 1 2 3 4 5 6; do sleep 20 & done; wait", Limits(processes=4), "process"),
        (hold, Limits(memory_bytes=30_000_000), "memory"),
    ]:
        assert box.run(command, limits=limits).stopped == name
    assert box.run("true").ok


def test_no_process_outlives_its_command(box):
    mark = f"20.{uuid.uuid4().int % 10**9}"
    assert box.run(f"setsid sleep {mark} & sleep 0.05").ok
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


def test_a_write_does_not_follow_a_link_out_of_the_copy(box, tmp_path):
    (box.root / "out").symlink_to(tmp_path)
    with pytest.raises(InputError):
        box.write("out/x", b"")


@needs("cmake")
@needs("make")
@pytest.mark.parametrize("confinement", each_confinement("landlock", "none"))
def test_a_configured_cmake_folder_builds_the_copy_without_bubblewrap(tmp_path, confinement):
    rule = "project(p NONE)\nadd_custom_target(show ALL cat ${CMAKE_SOURCE_DIR}/a.txt COMMAND touch built)\n"
    tree = write_files(tmp_path, {"CMakeLists.txt": rule, "a.txt": "the original"})
    subprocess.run(["cmake", "-B", "build"], cwd=tree, check=True, capture_output=True)
    with Sandbox(tree, confinement=confinement) as box:
        box.write("a.txt", b"the copy")
        assert b"the copy" in box.run("cmake --build build").stdout
    assert not (tree / "build/built").exists()


def test_the_folder_of_a_killed_run_is_removed_and_that_of_a_living_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = """
import os, upfix.scratch
with upfix.scratch.scratch_folder() as folder:
    (folder / "locked").mkdir(0o500)
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert len(list(tmp_path.iterdir())) == 1
    with scratch_folder() as first:
        (first / "work").touch()
        with scratch_folder() as second:
            assert {*tmp_path.resolve().iterdir()} == {first, second}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("confinement", each_confinement(*Confinement))
def test_a_command_has_no_terminal(tmp_path, monkeypatch, confinement):
    monkeypatch.setenv("UPFIX_SANDBOX", confinement)
    script = f"""
import os, pathlib, sys, upfix.sandbox
os.login_tty(0)
open("/dev/tty").close()
with upfix.sandbox.Sandbox(pathlib.Path({str(tmp_path)!r})) as box:
    sys.exit(7 if box.run("true < /dev/tty").ok else 0)
"""
    ends = pty.openpty()
    assert subprocess.run([sys.executable, "-c", script], stdin=ends[1]).returncode == 0
    for end in ends:
        os.close(end)
