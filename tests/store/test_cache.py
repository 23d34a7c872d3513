"""Whatever happens to the cache or the tree, a scan says what it would say with no cache."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from library import BUGGY, FIXED, Upstream
from packing import zipped
from support import write_files

from upfix.api.collect import collect
from upfix.api.scan import scan


@pytest.fixture
def tree(tmp_path, monkeypatch):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    collect([], upstreams=[str(upstream.path)])
    monkeypatch.setattr("upfix.scan.digest.SETTLED_S", -1)
    return write_files(upstream.tree, upstream.files(BUGGY))


@pytest.fixture
def cache(own_store):
    return Path(os.environ["UPFIX_HOME"], "cache.sqlite")


def test_no_edit_slips_past_it_although_sizes_and_times_stay(tree, cache):
    chance, aside, statuses = random.Random(0), cache.with_name("aside"), set()
    texts = [text.ljust(len(FIXED)) for text in (BUGGY, FIXED, "")]
    for _ in range(25):
        name = chance.choice(["lib/frame.c", "lib/frame.py", "old/frame.c", "a.zip"])
        text = chance.choice(texts)
        write_files(tree, {name: zipped({"frame.c": text}) if name == "a.zip" else text})
        os.utime(tree / name, (0, 0))
        remembered = scan(tree).scan
        cache.rename(aside)
        assert scan(tree).scan == remembered
        aside.replace(cache)
        statuses |= {finding.status for finding in remembered.findings}
    assert statuses >= {"missing", "fixed"}


def test_no_damage_changes_a_result(tree, cache):
    chance, expected = random.Random(0), scan(tree).scan
    sound = cache.read_bytes()
    places = [place for place, byte in enumerate(sound) if byte]
    for _ in range(40):
        damaged = bytearray(sound)
        for place in chance.sample(places[:400] if chance.random() < 0.5 else places, 2):
            damaged[place] = chance.randrange(256)
        cache.write_bytes(damaged[: chance.choice([None, None, chance.randrange(len(sound))])])
        assert scan(tree).scan == expected


@pytest.mark.parametrize("damaged", [b"CREATE T\xb7BLE entries (kez", b"CREATE TABLE entries (kez"])
def test_one_whose_schema_is_damaged_is_made_anew(tree, cache, damaged):
    expected = scan(tree).scan
    cache.write_bytes(cache.read_bytes().replace(b"CREATE TABLE entries (key", damaged))
    assert scan(tree).scan == expected
    assert damaged not in cache.read_bytes()


def test_one_that_cannot_be_opened_is_done_without(tree, cache):
    cache.mkdir()
    assert [finding.status for finding in scan(tree).findings] == ["missing"]


def test_scans_at_once_agree(tree):
    command = [sys.executable, "-m", "upfix", "scan", tree, "--format", "json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(3)]
    ((output, status),) = {(run.communicate()[0], run.returncode) for run in runs}
    assert (status, b'"missing"' in output) == (1, True)
