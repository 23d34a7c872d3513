import os
import subprocess

import pytest
from support import Repo, needs, write_files
from trees import ported, snapshot

from upfix.errors import InputError
from upfix.port.series import series_edits
from upfix.results import FileEdit
from upfix.worktree.writer import writing

BEFORE = {"a.c": b"one\n", "dos file.c": b"one\r\n", "victim": b"safe\n"}
AFTER = BEFORE | {"a.c": b"three", "dos file.c": b"two\r\n", "new.h": b"new\n"}
HUNK = "--- a/victim\n+++ b/victim\n@@ -1 +1 @@\n-safe\n+owned\n"
MESSAGES = [
    "Plain\n\nBody.\n",
    "",
    f"Subject\n\n{HUNK}",
    HUNK,
    f"Subject\n\ndiff --git a/victim b/victim\n{HUNK}",
    "Subject\n\ndiff --git a/victim b/moved\nrename from victim\nrename to moved\n",
    *("Subject\n\n" + "".join(indent + line for line in HUNK.splitlines(True)) for indent in ("    ", "\t", "X")),
    "Subject\n\n" + HUNK.replace("---", "- ---"),
    "Subject\r\r" + HUNK.replace("\n", "\r"),
    "Subject\n\n" + HUNK.replace("---", "-\0--").replace("+++", "\x1b+++").replace("@@ -", "\x01@@ -"),
    "Subject\n\nIndex: victim\n1c1\n< safe\n---\n> owned\n",
    "Subject\n\n*** a/victim\n--- b/victim\n***************\n*** 1 ****\n! safe\n--- 1 ----\n! owned\n",
    "Subject\n\nFrom: Other <other@example.org>\n\nFrom 0 Mon Sep 17 00:00:00 2001\nFrom: Other <other@example.org>\n",
]


def patches(message="Plain\n"):
    first = ported(FileEdit("a.c", b"one\n", b"two\n"), FileEdit("new.h", None, b"new\n"), message=message)
    edits = FileEdit("a.c", b"two\n", b"three"), FileEdit("dos file.c", b"one\r\n", b"two\r\n")
    return [first, ported(*edits, commit="cd" * 20)]


def add(folder, patches):
    folder.mkdir(exist_ok=True)
    with writing(folder) as writer:
        writer.write(series_edits(folder, patches))
    return [folder / name for name in (folder / "series").read_text().split()]


@pytest.mark.parametrize("message", MESSAGES)
def test_git_am_applies_the_port_and_nothing_from_its_message(tmp_path, message):
    repo = Repo(tmp_path / "tree")
    repo.commit("Start", BEFORE)
    repo.git("am", "--keep-cr", *add(tmp_path / "patches", patches(message)))
    assert snapshot(repo.path) == AFTER
    assert repo.git("log", "-2", "--format=%an %aI").split("\n") == ["Tëst, Upstream 2021-03-04T05:06:07+02:00"] * 2


@needs("quilt")
@pytest.mark.parametrize("message", MESSAGES)
def test_quilt_applies_the_port_and_nothing_from_its_message(tmp_path, message):
    tree = write_files(tmp_path / "tree", BEFORE)
    add(tmp_path / "patches", patches(message))
    settings = os.environ | {"QUILT_PATCHES": str(tmp_path / "patches")}
    subprocess.run(["quilt", "--quiltrc=-", "push", "-a"], cwd=tree, env=settings, check=True)
    assert snapshot(tree) == AFTER


def test_headers_give_the_origin_and_only_this_fix(tmp_path):
    lines = add(tmp_path, patches("Subject\n\nCVE: CVE-2099-9999\n"))[0].read_text().splitlines()
    link = f"https://git.example.org/lib/commit/{'ab' * 20}"
    assert {f"Origin: upstream, {link}", f"Upstream-Status: Backport [{link}]"} <= set(lines)
    assert [line for line in lines if line.startswith("CVE:")] == ["CVE: CVE-2099-0001"]


def test_a_series_grows_and_a_second_run_adds_nothing(tmp_path):
    write_files(tmp_path, {"series": "0007-own.patch", "0007-own.patch": "mine"})
    names = add(tmp_path, patches())
    assert [name.name[:5] for name in names] == ["0007-", "0008-", "0009-"]
    before = snapshot(tmp_path)
    add(tmp_path, patches())
    with pytest.raises(InputError, match="another port of the same commit"):
        add(tmp_path, patches("Reworded\n"))
    assert snapshot(tmp_path) == before
