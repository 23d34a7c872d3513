"""A cut download, a full disk and a second command lose nothing, and the next run ends well."""

import gzip
import json
import resource
import subprocess
import sys

import pytest
from collect_support import Upstream, git_backend, osv, required, save, serving, snapshot

from upfix.api.collect import collect
from upfix.errors import UpfixError
from upfix.store.database import open_store

A = "CVE-2030-1001"


@pytest.fixture
def upstream(tmp_path):
    upstream = Upstream(tmp_path / "tiny")
    upstream.fix = upstream.mend("parse", f"Fix {A}")
    return upstream


def start(*args, **options):
    command = [sys.executable, "-m", "upfix", "collect", *map(str, args)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_a_cut_clone_and_a_cut_feed(tmp_path, upstream, monkeypatch):
    monkeypatch.delenv("UPFIX_OFFLINE")
    cut = True

    def answer(request):
        if request.path == "/feed.json.gz":
            link = f"{url}/tiny/commit/{upstream.fix}"
            status, headers, body = 200, {}, gzip.compress(json.dumps(osv(A, link)).encode())
        else:
            status, headers, body = git_backend(tmp_path)(request)
        is_bulk = b"PACK" in body or request.path.endswith(".gz")
        return status, headers, body[: len(body) // 2] if cut and is_bulk else body

    with serving(answer) as (url, _):
        with pytest.raises(UpfixError, match="cannot fetch"):
            collect(upstreams=[f"{url}/tiny"])
        assert collect([f"{url}/feed.json.gz"]).problems
        assert snapshot() == ({}, {})
        cut = False
        assert not collect([f"{url}/feed.json.gz"], upstreams=[f"{url}/tiny"]).problems
    assert required(A) == [upstream.fix]


def test_a_full_disk_and_then_two_commands_at_once(tmp_path, upstream):
    feed = save(tmp_path / "feed", osv(A, upstream.fix, details="Long. " * 100_000))
    arguments = (feed, "--upstream", upstream.argument)
    full = start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)))
    assert full.communicate()[1].startswith("upfix: cannot use the store")
    assert full.returncode == 2
    for run in [start(*arguments), start(*arguments)]:
        _, errors = run.communicate()
        assert run.returncode == 0, errors
    collect([feed], upstreams=[upstream.argument], home=tmp_path / "unbroken")
    assert snapshot() == snapshot(tmp_path / "unbroken")


@pytest.mark.parametrize("table", ["fixes", "records"])
def test_a_damaged_row_is_named(tmp_path, table):
    collect([save(tmp_path / "feed", osv(A))])
    with open_store() as store:
        store.sql.execute(f"UPDATE {table} SET data = substr(data, 9)")
    with pytest.raises(UpfixError, match="the store is damaged"):
        collect([save(tmp_path / "more", osv("GHSA-aaaa-bbbb-cccc", aliases=[A]))])
