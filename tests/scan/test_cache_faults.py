"""A scan whose cache is cut off in the middle of a write, or has no room."""

import subprocess
import sys

import pytest
from library import BUGGY, FIXED, Upstream
from support import write_files

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.store.cache import open_cache
from upfix.store.database import open_store

WRITER = """
import os, resource, signal
from upfix.store.cache import open_cache
from upfix.store.database import open_store

with open_store() as store, open_cache(store) as cache:
    cache.put_many({b"earlier": b"kept"})
    %s
    cache.put_many({b"%%d" %% number: bytes(1 << 20) for number in range(60)})
"""
# It comes when the write has outgrown SQLite's memory, and so lies in part on the disk.
KILL = "cache._sql.set_trace_callback(lambda text: text == 'COMMIT' and os.kill(os.getpid(), signal.SIGKILL))"
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))"


@pytest.mark.parametrize(("fault", "status"), [(KILL, -9), (FULL_DISK, 0)], ids=["a kill", "a full disk"])
def test_a_broken_write_leaves_the_earlier_entries_and_the_verdict(tmp_path, fault, status):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    collect([], upstreams=[str(upstream.path)])
    write_files(upstream.tree, upstream.files(BUGGY))

    assert subprocess.run([sys.executable, "-c", WRITER % fault]).returncode == status

    with open_store() as store, open_cache(store) as cache:
        assert cache.get_many([b"earlier", b"0", b"59"]) == {b"earlier": b"kept"}
    assert [finding.status for finding in scan(upstream.tree).findings] == ["missing"]
