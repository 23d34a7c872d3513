"""Histories that git allows and few projects have."""

import subprocess

import pytest
from collect_support import URL, Upstream, osv, required, save, snapshot, source, stored
from support import write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan
from upfix.errors import UpfixError

A, B = "CVE-2030-1001", "CVE-2030-1002"


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "tiny")


def raw_object(repo, kind, data):
    command = ["git", "hash-object", "-w", "--literally", "-t", kind, "--stdin"]
    return bytes.fromhex(subprocess.check_output(command, cwd=repo.path, input=data).decode().strip())


def raw_commit(repo, entries):
    tree = raw_object(repo, "tree", b"".join(b"%b\0%b" % entry for entry in entries.items()))
    return repo.git("commit-tree", tree.hex(), "-p", "HEAD", "-m", "Guard parse")


@pytest.mark.parametrize("by_changelog", [False, True])
def test_a_pull_request_for_several_cves_gives_each_its_own_commits(tmp_path, upstream, by_changelog):
    def work():
        return upstream.mend("parse", f"Fix parse -- {A}"), upstream.mend("copy", f"Fix {B}"), upstream.mend("grow")

    first, second, unnamed = upstream.pull(7, work)
    notes = f"Release 1.1\n  #7  {A} -- Overflow\n  #7  {B} -- Overread\n"
    upstream.commit("Note them", {"Changes": notes * by_changelog})
    feed = save(tmp_path / "feed", osv(A, f"{URL}/pull/7"), osv(B, f"{URL}/pull/7"))
    collect([] if by_changelog else [feed], upstreams=[upstream.argument])
    assert (required(A), required(B)) == ([first, unnamed], [second, unnamed])


def test_workers_that_only_read_give_the_same_store(tmp_path, upstream):
    commits = [upstream.first, *map(upstream.mend, ("parse", "copy")), "f" * 40]
    feed = save(tmp_path / "feed", *(osv(f"CVE-2030-{1000 + n}", commits[n // 5]) for n in range(20)))
    for jobs in (1, 2):
        collect([feed], upstreams=[upstream.argument], listed_only=True, jobs=jobs, home=tmp_path / str(jobs))
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "2")
    assert stored("CVE-2030-1005", tmp_path / "2").patches[0].files[0].functions == ("parse",)


def test_an_octopus_merge_and_a_submodule(upstream):
    upstream.git("checkout", "-qb", "code")
    mended = upstream.mend("parse")
    upstream.git("checkout", "-qb", "link", "main")
    upstream.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},dep")
    upstream.git("commit", "-qm", "Add a submodule")
    upstream.git("checkout", "-q", "main")
    upstream.git("merge", "--no-ff", "-m", f"Fix {A}", "code", "link")
    collect(upstreams=[upstream.argument])
    assert required(A) == [mended]


@pytest.mark.parametrize("folder", [b"..", b".git"])
def test_a_path_that_climbs_out_is_never_written(tmp_path, upstream, folder):
    needs_it = source("parse!", "copy", "grow", "shrink").replace("-1", "evil(n)")
    lib, other = (
        raw_object(upstream, "tree", b"100644 %b\0%b" % (name, raw_object(upstream, "blob", code.encode())))
        for name, code in ((b"a.c", needs_it), (b"evil.c", source("evil")))
    )
    commit = raw_commit(upstream, {b"40000 " + folder: other, b"40000 lib": lib})
    tree = upstream.export("HEAD", tmp_path / "app")
    try:
        clean = fix(tree, [commit], upstreams=[upstream.argument], write=True).clean
    except UpfixError:
        clean = False
    assert not clean
    assert not list(tmp_path.rglob("evil.c"))


def test_trees_that_stand_for_billions_of_files_are_refused(tmp_path, upstream, monkeypatch):
    monkeypatch.setattr("upfix.git.trees.MOST_PATHS", 5000)
    entries = {b"100644 file": raw_object(upstream, "blob", b"x")}
    for _ in range(10):
        tree = raw_object(upstream, "tree", b"".join(b"%b\0%b" % entry for entry in entries.items()))
        entries = {b"40000 %d" % number: tree for number in range(10)}
    with pytest.raises(UpfixError, match="changes over 5,000 paths"):
        scan(tmp_path, [raw_commit(upstream, entries)], upstreams=[upstream.argument])


def test_a_huge_file_is_a_gap_and_no_all_clear(tmp_path, upstream, monkeypatch):
    monkeypatch.setattr("upfix.git.repository.LARGEST_BLOB", 1000)
    upstream.mend("parse", f"Fix {A}", also={"lib/table.c": "int x;\n" * 200})
    tree = write_files(tmp_path / "app", {"a.c": source(*upstream.functions)})
    assert not scan(tree, upstreams=[upstream.argument]).clean
    assert "lib/table.c (it is over" in stored(A).gaps[0].reason


def test_a_damaged_object_is_named(tmp_path, upstream):
    commit, blob = upstream.mend("parse"), upstream.git("rev-parse", "HEAD:lib/a.c")
    (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    write_files(upstream.path / ".git/objects", {f"{blob[:2]}/{blob[2:]}": "junk"})
    with pytest.raises(UpfixError, match="is damaged"):
        scan(tmp_path, [commit], upstreams=[upstream.argument])
