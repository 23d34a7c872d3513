import os
import re
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Repo, needs, write_files
from trees import ported, snapshot

from upfix.code.diff import unified_diff
from upfix.errors import InputError
from upfix.port.output.series import series_edits
from upfix.results import FileEdit, Rung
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


def fields(tmp_path, port):
    """The last paragraph before the diff."""
    return add(tmp_path, [port])[0].read_text().partition("\n---\n")[0].rpartition("\n\n")[2].split("\n")


def test_fields_give_the_commits_page_and_its_release(tmp_path):
    port = patches()[0]
    port = replace(port, patch=replace(port.patch, upstream="https://bitbucket.org/acme/lib", release="v2"))
    page = f"https://bitbucket.org/acme/lib/commits/{'ab' * 20}"
    assert fields(tmp_path, port) == [
        "CVE: CVE-2099-0001",
        f"Origin: upstream, {page}",
        f"Applied-Upstream: v2, {page}",
        f"Upstream-Status: Backport [{page}]",
    ]


def test_fields_are_a_paragraph_with_no_cve_too_and_no_address_is_made_up(tmp_path):
    port, source = replace(patches()[0], ids=("GHSA-aaaa-bbbb-cccc",), rung=Rung.TOKENS), f"commit:{'ab' * 20}"
    assert fields(tmp_path, port) == [f"Origin: backport, {source}", f"Upstream-Status: Backport [{source}]"]


def test_a_repair_is_yet_to_be_sent_upstream(tmp_path):
    said = fields(tmp_path, replace(patches()[0], rung=Rung.REPAIR, patch=replace(patches()[0].patch, commit="")))
    assert said[-2:] == ["Forwarded: no", "Upstream-Status: Pending [upfix's own repair]"]


@pytest.mark.parametrize("message", ["Subject\n\nCVE: CVE-2099-9999\n", "Prepare for CVE: CVE-2099-9999"])
def test_yocto_counts_no_cve_of_upstreams_message_as_patched(tmp_path, message):
    assert re.findall(r"CVE: (CVE-\S+)", add(tmp_path, patches(message))[0].read_text()) == ["CVE-2099-0001"]


def test_a_series_grows_and_a_second_run_adds_nothing(tmp_path):
    write_files(tmp_path, {"series": "0007-own.patch", "0007-own.patch": "mine"})
    names = add(tmp_path, patches())
    assert [name.name[:5] for name in names] == ["0007-", "0008-", "0009-"]
    before = snapshot(tmp_path)
    add(tmp_path, patches())
    with pytest.raises(InputError, match="another port of the same commit"):
        add(tmp_path, patches("Reworded\n"))
    assert snapshot(tmp_path) == before


def changed(*numbers):
    return b"".join(b"%s %d;\n" % (b"new" if n in numbers else b"old", n) for n in range(30))


@pytest.mark.parametrize(("own", "is_applied", "fits"), [(12, False, False), (12, True, True), (25, False, True)])
def test_a_patch_that_would_not_fit_after_an_unapplied_one_is_refused(tmp_path, own, is_applied, fits):
    diff = unified_diff([FileEdit("a.c", changed(), changed(own))]).replace(
        b"+++ b/a.c", b"+++ lib-1.0/a.c\t2030-01-01"
    )
    write_files(tmp_path, {"series": "# Ours\ndebian/own.diff -p1\n", "debian/own.diff": diff})
    applied = [own] * is_applied
    port = [ported(FileEdit("a.c", changed(*applied), changed(10, *applied)))]
    if fits:
        assert len(series_edits(tmp_path, port)) == 2
    else:
        with pytest.raises(InputError, match=r"own\.diff is not applied"):
            series_edits(tmp_path, port)


@pytest.mark.parametrize(("path", "name"), [("a.c", "a.c"), ("lib/a.c", "lib/a.c"), ("é.c", '"b/\\303\\251.c"')])
def test_an_unapplied_patch_is_seen_however_it_names_the_file(tmp_path, path, name):
    diff = unified_diff([FileEdit("a.c", changed(), changed(12))]).replace(b"+++ b/a.c", f"+++ {name}".encode())
    write_files(tmp_path, {"series": "own.diff\n", "own.diff": diff})
    with pytest.raises(InputError, match=r"own\.diff is not applied"):
        series_edits(tmp_path, [ported(FileEdit(path, changed(), changed(10)))])


@given(st.lists(st.sampled_from(["+++ b/a.c", "@@ -1,2 +1 @@", "@@ -0,0 +1,999999999 @@", "-one", "+", "\\", "", " "])))
def test_any_earlier_patch_gives_new_files_or_one_line(tmp_path_factory, lines):
    folder = write_files(tmp_path_factory.mktemp("series"), {"series": "own", "own": "\n".join(lines)})
    with suppress(InputError):
        assert len(series_edits(folder, patches())) == 3
