"""A scan's result is given again only while nothing that it went by has changed."""

import gzip
import os
import shutil

import pytest
from library import BUGGY, FIXED, Upstream
from support import write_files

from upfix.api import scan as job
from upfix.api.collect import collect
from upfix.scan import digest
from upfix.store.database import open_store
from upfix.store.fixes import get_fix, put_fix


@pytest.fixture
def frames(tmp_path, monkeypatch):
    """An upstream whose `scans` has each scan that was really run."""
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    collect([], upstreams=[str(upstream.path)])
    write_files(upstream.tree, upstream.files(FIXED) | {"old.c.gz": gzip.compress(FIXED.encode()), "b.bin": b"\0a"})
    upstream.scans, scan_tree = [], job.scan_tree
    monkeypatch.setattr(job, "scan_tree", lambda *args, **more: upstream.scans.append(1) or scan_tree(*args, **more))
    monkeypatch.setattr(digest, "SETTLED_S", -1)
    return upstream


def rewrite_fix():
    with open_store() as store:
        put_fix(store, get_fix(store, "CVE-2099-1000"))


def test_each_change_has_the_tree_scanned_again(frames):
    tree = frames.tree
    changes = [
        lambda: None,
        lambda: (tree / "b.bin").write_bytes(b"\0b"),
        lambda: (tree / "old.c.gz").write_bytes(gzip.compress(BUGGY.encode())),
        lambda: (tree / "empty").mkdir(),
        lambda: (tree / "link").symlink_to(tree.parent / "outside"),
        lambda: (tree.parent / "outside").mkdir(),
        lambda: (tree / "lib").rename(tree / "src"),
        lambda: frames.git("tag", "v1.0"),
        rewrite_fix,
        lambda: shutil.rmtree(frames.path),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert job.scan(tree) == job.scan(tree)
        assert len(frames.scans) == count
    job.scan(tree, explain=True)
    assert len(frames.scans) == len(changes) + 1


def test_workers_give_the_digest_of_one_process(tmp_path, monkeypatch):
    tree = write_files(tmp_path / "tree", {f"{number}.c": str(number) for number in range(9)})
    monkeypatch.setattr(digest, "_CHUNK_FILES", 2)
    values = []
    for cores, last in ((1, "8"), (3, "8"), (3, "9")):
        monkeypatch.setattr(digest, "usable_cores", lambda cores=cores: cores)
        values.append(digest.TreeDigest(write_files(tree, {"8.c": last})).value)
    assert values[0] == values[1] != values[2]


def test_an_edit_that_keeps_size_and_time_changes_the_result(frames):
    path = frames.tree / "lib/frame.c"
    status = path.stat()
    assert job.scan(frames.tree).clean
    path.write_text(BUGGY.ljust(len(FIXED)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [finding.status for finding in job.scan(frames.tree).to_do] == ["missing"]


def test_the_scan_of_a_tree_that_changed_meanwhile_is_not_kept(frames):
    path = frames.tree / "lib/frame.c"
    path.write_text(BUGGY)
    assert job.scan(
        frames.tree, progress=lambda task, *_: task == "Indexing the fixes" and path.write_text(FIXED)
    ).clean
    path.write_text(BUGGY)
    assert [finding.status for finding in job.scan(frames.tree).to_do] == ["missing"]


def test_the_scan_of_a_tree_that_was_just_written_is_not_kept(frames, monkeypatch):
    monkeypatch.setattr(digest, "SETTLED_S", 3600)
    assert job.scan(frames.tree) == job.scan(frames.tree)
    assert len(frames.scans) == 2
