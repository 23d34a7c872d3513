import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import Repo, needs, write_files
from trees import snapshot

from upfix.code.diff import unified_diff
from upfix.results import FileEdit

LINES = [b"a\n", b"a\r\n", b"\n", b"\r", b"-- a/x\n", b"@@ -1 +1 @@\n", b"\\ x\n", b"\xff\0\n", b"int f()\r\n", b"end"]
NAMES = ["a.c", "lib/b c.c", 'q"\\.c', "tab\there", "new\nline", "é/ü x.h", os.fsdecode(b"\xff.c"), "-p0", "space "]
contents = st.none() | st.lists(st.sampled_from(LINES), max_size=12).map(b"".join)
changes = st.dictionaries(st.sampled_from(NAMES), st.tuples(contents, contents), min_size=1, max_size=3)


@pytest.mark.parametrize("program", ["git apply", pytest.param("patch -p1 -t", marks=needs("patch"))])
@given(changes)
@example({"lib/b c.c": (None, b""), "space ": (b"", None), "a.c": (b"a\n", b"")})
@example(dict.fromkeys(NAMES, (b"a\r\n", b"b\r\nend")))
def test_a_diff_gives_the_exact_bytes(program, changes):
    diff = unified_diff(FileEdit(path, before, after) for path, (before, after) in changes.items())
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, {path: before for path, (before, _) in changes.items() if before is not None})
        if diff:
            subprocess.run(program.split(), input=diff, cwd=folder, check=True)
        assert snapshot(Path(folder)) == {path: after for path, (_, after) in changes.items() if after is not None}


def test_a_new_script_is_executable(tmp_path):
    diff = unified_diff([FileEdit("run", None, b"true\n", executable=True)])
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path, check=True)
    assert os.access(tmp_path / "run", os.X_OK)


def test_git_applies_it_below_the_top_of_a_repository(tmp_path):
    Repo(tmp_path).commit("Start", {"app/a.c": "old\n"})
    diff = unified_diff([FileEdit("a.c", b"old\n", b"new\n")])
    subprocess.run(["git", "apply"], input=diff, cwd=tmp_path / "app", check=True)
    assert (tmp_path / "app/a.c").read_text() == "new\n"
