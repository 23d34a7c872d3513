"""The index and the cache make a scan quicker, and change nothing in its result."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
from library import BUGGY, FIXED, Upstream, edit
from support import write_files

from upfix.api import tracked
from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.scan.copies import fix_index, sketches
from upfix.scan.copies.fingerprints import FileFingerprint, TreeFile, pack
from upfix.scan.copies.fix_index import FixIndex, Summary, WantedFile, tables_of
from upfix.scan.copies.match import Match, shared_tail
from upfix.scan.copies.postings import Postings
from upfix.store import cache
from upfix.store.database import default_home, open_store
from upfix.store.fixes import delete_fix

SUMS = "".join(f"int sum_{n}(int value) {{ return value * {n} + offset_{n}; }}\n" for n in range(40))


def statuses(tree):
    return {finding.id: finding.status.value for finding in scan(tree).findings}


@pytest.fixture
def frames(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    collect([], upstreams=[str(upstream.path)])
    write_files(upstream.tree, upstream.files(FIXED))
    return upstream


def collect_sums(folder):
    sums = Upstream(folder / "sums", SUMS, path="sums.c")
    sums.commit("Fix CVE-2099-2000", {"sums.c": edit(SUMS, "value * 7 +", "product(value, 7) +")})
    collect([], upstreams=[str(sums.path)])


@pytest.mark.parametrize("common_owners", [1, 4, 1000])
def test_the_index_finds_the_same_copies_as_comparing_every_pair(monkeypatch, common_owners):
    monkeypatch.setattr(fix_index, "COMMON_OWNERS", common_owners)
    seeded = random.Random(1)
    statements = [0, 0xFFFFFFFF, *(seeded.getrandbits(32) for _ in range(3000))]

    def some_file():
        skew, count = seeded.choice([1, 3, 8, 30]), seeded.choice([1, 2, 4, 8, 16, 40])
        held = {statements[int(seeded.random() ** skew * len(statements))] for _ in range(count)}
        return f"{seeded.choice('ab')}/{seeded.randrange(12)}.c", held

    theirs = {f"upstream{number}": some_file() for number in range(150)}
    upstreams = {
        name: Summary((WantedFile(path, (name,), len(held), (), 0, None),), False)
        for name, (path, held) in theirs.items()
    }
    tables = tables_of(upstreams, lambda file: FileFingerprint(pack(theirs[file.blobs[0]][1]), 0, (), b"", 0, None))
    index, found = FixIndex(upstreams, tables, list), 0
    for _ in range(300):
        path, held = some_file()
        held |= {one for one in sorted(seeded.choice(list(theirs.values()))[1]) if seeded.random() < 0.4}
        matches = {name: Match.of(path, len(held & its), len(its), len(held)) for name, (_, its) in theirs.items()}
        expected = {name for name in theirs if matches[name].is_copy(shared_tail(path, theirs[name][0]), named=False)}
        files = [TreeFile("empty.c", b"", 1), TreeFile(path, pack(held), len(held))]
        assert index.upstreams_copied(files, index.known(Postings.of([file.hashes for file in files])), ()) == expected
        found += len(expected)
    assert found > 100


def test_only_the_fixes_of_upstreams_in_the_tree_are_read(frames, tmp_path, monkeypatch):
    collect_sums(tmp_path)
    first, read, get_fix = scan(frames.tree), set(), tracked.get_fix
    monkeypatch.setattr(tracked, "get_fix", lambda store, name: read.add(name) or get_fix(store, name))
    assert scan(frames.tree).scan == first.scan
    assert (read, len(first.scan.other_upstreams)) == ({"CVE-2099-1000"}, 1)


def test_the_index_follows_each_fix_that_is_written_or_deleted(frames, tmp_path):
    write_files(frames.tree, {"math/sums.c": SUMS, "math/more.c": SUMS.replace("value", "number")[:900]})
    assert statuses(frames.tree) == {"CVE-2099-1000": "fixed"}
    collect_sums(tmp_path)
    assert statuses(frames.tree) == {"CVE-2099-1000": "fixed", "CVE-2099-2000": "missing"}
    with open_store() as store:
        delete_fix(store, "CVE-2099-2000")
    report = scan(frames.tree)
    assert ([copy.root for copy in report.scan.copies], report.scan.other_upstreams) == (["."], ())
    with open_store() as store:
        assert store.sql.execute("SELECT count(*) FROM derived WHERE key GLOB 'fingerprint *'").fetchone() == (1,)


def test_an_index_that_has_lost_a_row_is_made_again(frames):
    write_files(frames.tree, frames.files(BUGGY))
    scan(frames.tree)
    with open_store() as store:
        assert store.sql.execute("DELETE FROM derived WHERE key GLOB 'index * rare *'").rowcount == 1
    assert statuses(frames.tree) == {"CVE-2099-1000": "missing"}


def test_an_edit_that_keeps_a_files_size_and_time_is_seen(frames):
    size, path = len(FIXED), frames.tree / "lib/frame.c"
    stamp = path.stat().st_mtime_ns
    seen = []
    for content in (SUMS[:size], FIXED, BUGGY, FIXED):
        path.write_text(content.ljust(size))
        os.utime(path, ns=(stamp, stamp))
        seen.append(list(statuses(frames.tree).values()))
    assert seen == [[], ["fixed"], ["missing"], ["fixed"]]


def test_a_file_is_sketched_once_whatever_its_path(frames, monkeypatch):
    scan(frames.tree)
    (frames.tree / "lib").rename(frames.tree / "moved")
    monkeypatch.delattr(sketches, "sketch_of")
    assert statuses(frames.tree) == {"CVE-2099-1000": "fixed"}


def test_workers_give_the_result_of_one_process(frames, monkeypatch):
    write_files(frames.tree, {f"part{n}/frame.c": [BUGGY, FIXED, SUMS][n % 3] + f"int part{n};" for n in range(12)})
    monkeypatch.setattr(sketches, "_BATCH_FILES", 2)
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(sketches, "usable_cores", lambda cores=cores: cores)
        results.append(scan(frames.tree).scan)
        (default_home() / "cache.sqlite").unlink()
    assert results[0] == results[1]
    assert sorted(finding.status.value for finding in results[0].findings) == ["fixed"] * 5 + ["missing"] * 4


def test_histories_and_findings_are_the_same_on_several_cores(tmp_path, monkeypatch):
    upstream = Upstream(tmp_path, {f"lib/part{n}.c": BUGGY.replace("frame_", f"part{n}_") for n in range(6)})
    for n in range(6):
        upstream.commit(f"Fix CVE-2099-100{n}", {f"lib/part{n}.c": FIXED.replace("frame_", f"part{n}_")})
    write_files(
        upstream.tree, {f"lib/part{n}.c": [BUGGY, FIXED][n % 2].replace("frame_", f"part{n}_") for n in range(6)}
    )
    monkeypatch.setattr("upfix.api.histories._FEWEST_VERSIONS_FOR_WORKERS", 0)
    monkeypatch.setattr("upfix.scan.scanner._FEWEST_FINDINGS_FOR_WORKERS", 0)
    monkeypatch.setattr("upfix.scan.scanner._BATCH", 2)
    results = []
    for cores in (1, 3):
        monkeypatch.setattr("upfix.forked.usable_cores", lambda cores=cores: cores)
        results.append(scan(upstream.tree, upstreams=[str(upstream.path)], home=tmp_path / f"store{cores}").scan)
    assert results[0] == results[1]
    assert [one.status.value for one in sorted(results[1].findings, key=lambda one: one.id)] == ["missing", "fixed"] * 3


@pytest.mark.parametrize("damage", ["UPDATE entries SET data = x'9290c0'", "UPDATE entries SET data = 7", None])
def test_a_damaged_cache_changes_nothing(frames, damage):
    write_files(frames.tree, frames.files(BUGGY))
    scan(frames.tree)
    path = default_home() / "cache.sqlite"
    if damage:
        with closing(sqlite3.connect(path)) as sql, sql:
            sql.execute(damage)
    else:
        path.write_bytes(b"not a database" * 100)
    assert statuses(frames.tree) == statuses(frames.tree) == {"CVE-2099-1000": "missing"}
    assert path.read_bytes().startswith(b"SQLite")


def test_the_cache_drops_what_is_old_and_what_is_too_much(tmp_path, monkeypatch):
    def use(day, get=(), put=()):
        monkeypatch.setattr(cache.time, "time", lambda: day * 86400)
        with open_store(tmp_path) as store, cache.open_cache(store) as opened:
            opened.put_many(dict.fromkeys(put, bytes(100_000)))
            return set(opened.get_many(get))

    use(0, put=[b"unused", b"used"])
    use(20, get=[b"used"])
    use(40, put=[b"new"])
    assert use(40, get=[b"unused", b"used", b"new"]) == {b"used", b"new"}
    monkeypatch.setattr(cache, "MOST_BYTES", 1 << 20)
    keys = [b"%d" % number for number in range(30)]
    use(41, put=keys)
    assert use(41, get=[b"used", keys[0], keys[-1]]) == {keys[-1]}
    assert (tmp_path / "cache.sqlite").stat().st_size <= 1 << 20
