"""However the work is spread or broken off, the store ends the same."""

import os
import signal
import subprocess
import sys

import pytest
from collect_support import URL, Upstream, osv, save, snapshot

from upfix.api.collect import collect

KILLED_RUN = """
import os, signal, sys
from upfix.api.collect import collect

def die(task, done, total):
    if task.startswith(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)

collect([sys.argv[2]], upstreams=sys.argv[3:], jobs=2, progress=die)
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A feed of 24 advisories for two upstreams, and the store of an unbroken run in one process."""
    folder = tmp_path_factory.mktemp("world")
    records, upstreams = [], []
    for name in ("one", "two"):
        upstream = Upstream(folder / name)
        upstreams.append(f"{URL}-{name}={upstream.path}")
        links = [f"{URL}-{name}/commit/{upstream.mend(f, f'Guard {f} in {name}')}" for f in ("parse", "copy", "grow")]
        records += [
            osv(f"GHSA-{name}-{n}", links[n % 3], aliases=[f"CVE-2030-{1000 + n + 11 * (name == 'two')}"])
            for n in range(12)
        ]
    feed = save(folder / "feed", *records)
    collect([feed], upstreams=upstreams, jobs=1, offline=True, home=folder / "home")
    expected = snapshot(folder / "home")
    assert len(expected[0]["CVE-2030-1011"].upstreams) == 2
    assert all(fix.patches and not fix.gaps for fix in expected[0].values())
    return feed, upstreams, expected


@pytest.mark.parametrize("moment", ["Reading /", "Storing", "Collecting patches from"])
def test_a_killed_run_is_finished_by_the_next(world, moment):
    feed, upstreams, expected = world
    # The pipe closes only when the workers have ended too.
    done = subprocess.run(
        [sys.executable, "-c", KILLED_RUN, moment, feed, *upstreams], capture_output=True, timeout=120
    )
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert snapshot() != expected
    assert all(fix.patches or fix.gaps for fix in snapshot()[0].values())
    collect([feed], upstreams=upstreams, jobs=2)
    assert snapshot() == expected


def test_a_cluster_gives_the_same_store_although_a_worker_is_killed(world, tmp_path):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    feed, upstreams, expected = world
    marker = tmp_path / "killed"

    class DieOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing" and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        with distributed.Client(cluster) as client:
            client.register_plugin(DieOnce())
        collect([feed], upstreams=upstreams, cluster=cluster.scheduler_address)
    assert marker.exists()
    assert snapshot() == expected
