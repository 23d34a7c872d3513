"""A store whose folder and files cannot be written."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import zstandard
from collect_support import git_backend, osv, save, serving
from sites import serving as serving_site
from support import upfix, upfix_json, write_files
from upstreams import CVE, PARSE, URL, Upstream

from upfix.api.collect import collect
from upfix.errors import StoreError
from upfix.store.database import open_store
from upfix.store.fixes import count_fixes
from upfix.store.read_only import CopyOnWrite


@pytest.fixture
def lock(tmp_path, monkeypatch):
    """Makes a folder read-only for the commands that follow. Root loses its right to write regardless."""
    locked = []

    def lock(folder):
        subprocess.run(["chmod", "-R", "a-w", folder], check=True)
        locked.append(folder)
        if os.geteuid() == 0:
            drop = "setpriv --bounding-set=-dac_override --inh-caps=-dac_override"
            script = write_files(tmp_path, {"python": f'#!/bin/sh\nexec {drop} {shlex.quote(sys.executable)} "$@"\n'})
            (script / "python").chmod(0o755)
            monkeypatch.setattr(sys, "executable", str(script / "python"))
        attempt = subprocess.run([sys.executable, "-c", f"open({str(folder / 'new')!r}, 'w')"], capture_output=True)
        assert b"PermissionError" in attempt.stderr
        monkeypatch.setenv("UPFIX_HOME", str(folder))
        monkeypatch.setenv("TMPDIR", str(write_files(tmp_path / "temp", {".keep": ""})))

    yield lock
    for folder in locked:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.fixture
def upstream(tmp_path):
    upstream = Upstream(tmp_path)
    upstream.fixing = upstream.fix(f"Check the length of a name ({CVE})")
    return upstream


@pytest.fixture
def home(upstream, tmp_path):
    """Collected, and never scanned: it has no histories, signatures or measures yet."""
    collect(upstreams=[f"{URL}={upstream.path}"], home=tmp_path / "shared #1?")
    return tmp_path / "shared #1?"


@pytest.fixture
def tree(tmp_path):
    return write_files(tmp_path / "app", {"parse.c": PARSE})


def test_reading_commands_give_what_they_give_on_a_writable_store(upstream, home, tree, lock, tmp_path):
    commands = [
        ("scan", tree, "--format", "json"),
        ("fix", tree, "--upstream", f"{URL}={upstream.path}"),
        ("stats", "--format", "json"),
        ("export",),
        ("show", upstream.fixing, "--format", "json"),
    ]
    writable = {"UPFIX_HOME": str(shutil.copytree(home, tmp_path / "writable"))}
    expected = [upfix(*command, env=writable) for command in commands]
    assert [done.returncode for done in expected] == [1, 1, 0, 0, 0]
    lock(home)
    for command, done in zip(commands, expected, strict=True):
        assert upfix(*command, status=done.returncode).stdout == done.stdout
    upfix("export", "-o", tmp_path / "fixes.pack", status=0)
    upfix("export", "--format", "site", tmp_path / "site", status=0)
    assert [path.name for path in (tmp_path / "temp").iterdir()] == [".keep"]


def test_commands_that_change_the_store_say_why_they_cannot(upstream, home, lock, tmp_path):
    upfix("export", "-o", tmp_path / "fixes.pack", env={"UPFIX_HOME": str(home)}, status=0)
    lock(home)
    for command in (
        ("collect", "--upstream", upstream.path),
        ("import", tmp_path / "fixes.pack"),
        ("correct", CVE, "--drop", upstream.fixing),
        ("review", CVE, "--accept"),
        ("explain",),
    ):
        assert "is read-only, and this command changes it" in upfix(*command, status=2).stderr


def test_the_site_serves_it_read_only(home, tree, lock):
    lock(home)
    with serving_site(home, "--tree", tree) as client:
        assert [finding["status"] for finding in client.get("api/scans/1").json()["findings"]] == ["missing"]
        assert client.get("api/stats").json()["advisories"] == 1
        assert client.post(f"api/fixes/{CVE}", json={"action": "accept"}).status_code == 403


@pytest.mark.parametrize("has_index", [True, False])
def test_what_is_only_in_the_log_is_read(home, tree, lock, tmp_path, has_index):
    with open_store(home) as holder:
        count_fixes(holder)  # while it is open, the log is not merged
        collect([save(tmp_path / "more", osv("CVE-2099-10002"))], home=home)
        left_out = shutil.ignore_patterns() if has_index else shutil.ignore_patterns("*-shm")
        copy = shutil.copytree(home, tmp_path / "copy", ignore=left_out)
    assert (copy / "store.sqlite-wal").stat().st_size
    lock(copy)
    assert upfix_json("stats", status=0)["advisories"] == 2
    upfix("scan", tree, status=1)


def test_its_own_clone_without_blobs_is_filled_and_updated_elsewhere(upstream, tree, lock, tmp_path, monkeypatch):
    upstream.mend("Allow one byte less")  # only the history needs this version
    with serving(git_backend(tmp_path)) as (git, requests), serving(lambda _: (404, {}, b"")) as (feed, _):
        for name in ("OSV_API", "OSV_BULK", "CVE_LIST", "NVD_API", "NVD_BULK"):
            monkeypatch.setenv(f"UPFIX_{name}", feed)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("UPFIX_OFFLINE")
        monkeypatch.setattr("upfix.git.cache._SMALL_COMMITS", 1)
        collect([upstream.fixing], upstreams=[f"{git}/upstream"], home=tmp_path / "home")
        lock(tmp_path / "home")
        requests.clear()
        found = upfix_json("scan", tree, status=1)
        assert (found["findings"][0]["status"], found["copies"][0]["release"]) == ("missing", "v1.0.0")
        assert requests
        later = upstream.edit("Check the total", "    copy_out(", "    check_total(total);\n    copy_out(")
        (finding,) = upfix_json("scan", tree, later, "--upstream", f"{git}/upstream", status=1)["findings"]
        assert finding["status"] == "missing"


def test_a_change_by_its_owner_during_an_unlocked_read_is_an_error(home, tmp_path):
    reader = CopyOnWrite(home / "store.sqlite", lambda uri: sqlite3.connect(uri, uri=True))
    with pytest.raises(StoreError, match="was changed while it was read"), closing(reader):
        assert reader.execute("SELECT count(*) FROM fixes").fetchone() == (1,)
        collect([save(tmp_path / "more", osv("CVE-2099-10002"))], home=home)


def test_damage_is_reported_with_the_stores_own_folder(home, tree, lock):
    upfix("scan", tree, env={"UPFIX_HOME": str(home)}, status=1)
    with open_store(home) as store:
        store.sql.execute("UPDATE histories SET data = ?", (zstandard.compress(b"\xc1"),))
    lock(home)
    assert f"the store in {home} is damaged" in " ".join(upfix("scan", tree, status=2).stderr.split())
