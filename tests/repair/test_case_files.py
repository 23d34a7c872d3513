"""No file in a folder of cases is passed over in silence."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import upfix, upfix_json, write_files

from upfix.errors import InputError
from upfix.repair.case_files import read_case_files

RUN = f"{sys.executable} -S double.py"
DOUBLE = {"double.py": "print(int(input()) + 2)\n"}


def pair(name, number=2):
    return {f"{name}.in": f"{number}\n", f"{name}.out": f"{2 * number}\n"}


def names(folder):
    return [case.name for case in read_case_files(folder)[0]]


def test_a_case_that_fails_in_a_subfolder_is_repaired(tmp_path):
    write_files(tmp_path, DOUBLE | pair("cases/1") | pair("cases/more/1", 5) | pair("cases/more/deep/1", 7))
    result = upfix_json("repair", tmp_path, "--cases", tmp_path / "cases", "--run", RUN, "--jobs", 1, status=1)
    assert "+print(int(input()) * 2)" in result["diff"]
    assert result["checks"][0].startswith("3 of 3 cases pass") and "(2 failed before)" in result["checks"][0]


def test_files_that_are_not_run_are_named_beside_an_all_pass(tmp_path):
    others = {"cases/2.in.txt": "5\n", "cases/2.out.txt": "10\n"}
    tree = write_files(tmp_path / "task/tree", DOUBLE)
    write_files(tree.parent, pair("cases/1") | others | {"task.json": json.dumps({"run": RUN})})
    done = upfix("repair", tree, "--cases", tree.parent / "cases", "--run", RUN, status=0)
    assert "All tests pass" in done.stderr and "in cases: 2.in.txt, 2.out.txt" in done.stderr
    assert "in cases: 2.in.txt, 2.out.txt" in upfix("eval", "repair", tmp_path, status=0).stderr


def test_cases_come_by_folder_and_number_and_hidden_ones_too(tmp_path):
    expected = ["2", "10", ".x1", ".more/1", "a/1", "a.in/1"]
    for name in expected:
        write_files(tmp_path, pair(name))
    assert names(tmp_path) == expected


def test_links_are_followed_and_a_circle_ends(tmp_path):
    write_files(tmp_path, pair("cases/1") | pair("elsewhere/2") | {"input": "3\n", "cases/3.out": "6\n"})
    (tmp_path / "cases/linked").symlink_to("../elsewhere")
    (tmp_path / "cases/3.in").symlink_to("../input")
    (tmp_path / "elsewhere/back").symlink_to("../cases")
    assert names(tmp_path / "cases") == ["1", "3", "linked/2"]


def test_what_builds_and_systems_leave_is_no_case(tmp_path):
    left = {"a.out": b"\x7fELF\2\1\1\0", "unit/Makefile.in": "all:\n", "._1.in": b"\0\5", ".git/x.in": ""}
    write_files(tmp_path, pair("1") | left)
    (tmp_path / ".#1.in").symlink_to("user@host.1234")
    cases, note = read_case_files(tmp_path)
    assert [case.name for case in cases] == ["1"] and note.endswith(": a.out, unit/Makefile.in")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: write_files(folder, {"more/2.in": ""}), "has no more/2.out"),
        (lambda folder: write_files(folder, {"more/2.OUT": ""}), "has no more/2.in"),
        (lambda folder: write_files(folder, {"a.out": "4\n"}), "has no a.in"),
        (lambda folder: write_files(folder, {"1.IN": ""}), "same part of one case"),
        (lambda folder: (folder / "more").symlink_to("gone"), "more is a link that leads nowhere"),
        (lambda folder: (folder / "2.in").symlink_to("2.in"), "2.in is a link that leads nowhere"),
        (lambda folder: os.mkfifo(folder / "2.in"), "not a regular file"),
    ],
)
def test_half_a_case_is_refused(tmp_path, make, message):
    make(write_files(tmp_path, pair("1")))
    with pytest.raises(InputError, match=message):
        read_case_files(tmp_path)


STEMS = st.lists(st.sampled_from(["1", "10", "a", ".b", "c d", "e.f", "é"]), min_size=1, max_size=3).map("/".join)
SUFFIXES = st.tuples(st.sampled_from([".in", ".IN", ".In"]), st.sampled_from([".out", ".OUT"]))


@given(st.dictionaries(STEMS, SUFFIXES, min_size=1))
def test_every_pair_is_read_with_its_own_halves(layout):
    with tempfile.TemporaryDirectory() as folder:
        for name, (given_suffix, expected_suffix) in layout.items():
            write_files(folder, {name + given_suffix: f"<{name}", name + expected_suffix: f">{name}"})
        cases, note = read_case_files(Path(folder))
    found = sorted((case.name, case.stdin.decode(), case.expected.decode()) for case in cases)
    assert (found, note) == (sorted((name, f"<{name}", f">{name}") for name in layout), "")
