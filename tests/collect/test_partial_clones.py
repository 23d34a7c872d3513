"""A clone without blobs gives the results of a full one, and what cannot be had never reads as clean."""

import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import stamina
from collect_support import git_backend, serving, snapshot, stored
from support import Repo, upfix
from upstreams import CHECK, COPY, PARSE

from upfix.api.archive import StoredArchive
from upfix.api.collect import collect
from upfix.api.export import export
from upfix.api.import_ import import_files
from upfix.api.scan import scan
from upfix.git import cache
from upfix.history import pack_statements
from upfix.store.database import open_store
from upfix.store.histories import get_history, put_history

NAME, SEND, FLAGS = "CVE-2030-1001", "CVE-2030-1002", "CVE-2030-1003"
SENDING = "void send_all(char *text) {\n    prepare_the_line(text);\n    system(text);\n    close_the_line(text);\n}\n"
STATUSES = {NAME: "missing", SEND: "fixed", FLAGS: "missing"}


class Library(Repo):
    """Its `tree` is a release with the fix of SEND, from before parse.c was moved and got the other two."""

    def __init__(self, path):
        super().__init__(path / "served/packet")
        files = {"parse.c": PARSE, "send.c": "/* First */\n" + SENDING.replace("close", "shut"), "NEWS": "Start\n"}
        self.commit("Start", files | {".mailmap": "A <a@example.org> <b@example.org>\n"})
        self.old_send = self.git("rev-parse", "HEAD:send.c")
        self.commit("Close the line", {"send.c": SENDING})
        self.time += 1000 * 86_400  # so that only the file's history needs its first version
        self.edit(f"Fix {SEND}", "send.c", "system(text)", "write_out(text, strlen(text))")
        self.git("tag", "v1.0.0")
        self.tree = self.export("HEAD", path / "tree")
        self.commit("Move the parser", {"parse.c": None, "lib/read.c": PARSE.replace("& FLAG_MASK", "& ALL_FLAGS")})
        self.edit(f"Fix {NAME}", "lib/read.c", COPY, CHECK + COPY)
        self.edit(
            "Check the flags", "lib/read.c", "    log_flags(", "    if (flags < 0)\n        return -1;\n    log_flags("
        )
        self.git("update-ref", "refs/pull/7/head", "HEAD")
        self.commit("Note it", {"NEWS": f"- {FLAGS}: check the flags (#7)\n"})

    def edit(self, message, path, old, new):
        return self.commit(message, {path: (self.path / path).read_text().replace(old, new, 1)})

    def clone(self, into, *options):
        self.git(
            "clone",
            "-q",
            *options,
            "--upload-pack=git -c uploadpack.allowFilter upload-pack",
            self.path.as_uri(),
            str(into),
        )
        return into


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path)


@pytest.fixture
def forge(library, monkeypatch):
    """Serves the library and an OSV that knows nothing. `fault(request)` may answer in its place."""
    backend, forge = git_backend(library.path.parent), SimpleNamespace(fault=lambda _: None)

    def answer(request):
        if request.path.startswith("/osv"):
            return {"results": [{} for _ in json.loads(request.body)["queries"]]}
        return forge.fault(request) or backend(request)

    with serving(answer) as (address, forge.requests), stamina.set_testing(True, attempts=3):
        forge.url = f"{address}/packet"
        monkeypatch.setenv("UPFIX_OSV_API", f"{address}/osv")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("UPFIX_OFFLINE")
        monkeypatch.setattr(cache, "_SMALL_COMMITS", 1)
        yield forge


def statuses(tree, *ids, **options):
    return {finding.id: finding.status for finding in scan(tree, ids, **options).findings}


def connections(forge):
    return sum(request.path.endswith("/info/refs") for request in forge.requests)


def remove_clones():
    shutil.rmtree(Path(os.environ["UPFIX_HOME"], "clones"))


@pytest.mark.parametrize("is_filled", [False, True])
def test_a_url_gives_the_findings_of_a_path_and_mends_the_tree(tmp_path, library, forge, monkeypatch, is_filled):
    monkeypatch.setattr(cache, "_SMALL_COMMITS", 100 if is_filled else 1)
    by_path = scan(library.tree, upstreams=[f"{forge.url}={library.path}"], home=tmp_path / "by path")
    collect(upstreams=[forge.url])
    fetched = connections(forge)
    assert scan(library.tree, upstreams=[forge.url]).scan == by_path.scan
    assert (connections(forge) == fetched + 1) == is_filled
    assert snapshot() == snapshot(tmp_path / "by path")
    assert statuses(library.tree, offline=True) == STATUSES
    upfix("fix", library.tree, "--upstream", forge.url, "--write", status=0)
    assert (library.tree / "parse.c").read_text() == (library.path / "lib/read.c").read_text().replace(
        "ALL_FLAGS", "FLAG_MASK"
    )


def test_a_token_also_serves_the_history(library, forge):
    forge.fault = lambda request: "authorization" not in request.headers and (401, {"WWW-Authenticate": "Basic"}, b"")
    assert statuses(library.tree, upstreams=[forge.url.replace("://", "://user:sesame@")]) == STATUSES


def test_connections_do_not_grow_with_the_number_of_fixes(tmp_path, library, forge):
    def count(numbers):
        for number in numbers:
            code = SENDING.replace("line", f"line{number}")
            library.commit("Add a module", {f"m{number}.c": code})
            library.git("checkout", "-q", "--detach")
            library.edit(f"Stop running text in module {number}", f"m{number}.c", "system(", "puts(")
            library.git("update-ref", f"refs/merge-requests/{number}/head", "HEAD")
            library.git("checkout", "-q", "main")
            library.edit(f"Stop running text in module {number}", f"m{number}.c", "system(", "puts(")
            library.edit("Note it", "NEWS", "- ", f"- CVE-2030-20{number}: a command was run (#{number})\n- ")
        forge.requests.clear()
        home = tmp_path / f"home{numbers[0]}"
        collect(upstreams=[forge.url], jobs=1, home=home)
        found = statuses(library.path, home=home)
        assert (set(found.values()), len(found)) == ({"fixed"}, len(STATUSES) + numbers[-1] - 9)
        return connections(forge)

    assert count(range(10, 12)) == count(range(12, 20))


def test_a_fetch_that_fails_once_is_tried_again(library, forge):
    seen = set()

    def fail_once(request):
        if b"command=fetch" in request.body and request.body not in seen:
            seen.add(request.body)
            return 503, {}, b""
        return None

    forge.fault = fail_once
    assert statuses(library.tree, upstreams=[forge.url]) == STATUSES
    assert len(seen) > 1


@pytest.mark.parametrize("revision", ["v1.0.0~1:send.c", "v1.0.0~2:send.c"], ids=["of the patch", "of the history"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_blob_that_cannot_be_had_makes_only_its_own_fix_unknown(library, forge, revision, is_named):
    blob = library.git("rev-parse", revision)
    line = f"ERR upload-pack: not our ref {blob}".encode()
    refusal = (200, {}, b"%04x%b" % (len(line) + 4, line)) if is_named else (500, {}, b"")
    forge.fault = lambda request: blob.encode() in request.body and refusal
    findings = {finding.id: finding for finding in scan(library.tree, upstreams=[forge.url]).findings}
    assert {name: finding.status for name, finding in findings.items()} == STATUSES | {SEND: "unknown"}
    assert "send.c (its remote does not give it)" in findings[SEND].reason
    forge.fault = lambda _: None
    assert statuses(library.tree, upstreams=[forge.url]) == STATUSES


def test_a_remote_that_is_down_is_soon_left_alone(library, forge):
    collect(upstreams=[forge.url])
    forge.requests.clear()
    forge.fault = lambda _: (404, {}, b"")
    assert statuses(library.tree)[SEND] == "unknown"
    assert connections(forge) == 2


def test_pull_requests_that_cannot_be_listed_leave_a_gap(library, forge):
    def refuse_the_whole_list(request):
        return b"command=ls-refs" in request.body and b"ref-prefix" not in request.body and (403, {}, b"")

    forge.fault = refuse_the_whole_list
    collect(upstreams=[forge.url], jobs=1)
    assert stored(FLAGS).gaps[0].reason.startswith("its repository cannot be had: cannot fetch")
    forge.fault = lambda _: None
    assert statuses(library.tree, upstreams=[forge.url]) == STATUSES


def test_a_history_that_could_not_be_read_clears_nothing_offline_in_a_pack_or_with_no_clone(tmp_path, library, forge):
    collect(upstreams=[forge.url])
    forge.requests.clear()
    assert statuses(library.tree, offline=True)[SEND] == "unknown"
    remove_clones()
    assert statuses(library.tree)[SEND] == "unknown"
    export(str(tmp_path / "all.pack"), format="pack")
    import_files([tmp_path / "all.pack"], home=tmp_path / "other")
    assert statuses(library.tree, home=tmp_path / "other")[SEND] == "unknown"
    assert forge.requests == []


def as_first_release_wrote(url, emptied=None):
    """Rewrites the stored histories, with one version of send.c taken for an empty file."""
    with open_store() as store:
        for path in ("send.c", "lib/read.c"):
            indexed = get_history(store, url, path)
            empty = pack_statements([b""])
            versions = (replace(v, gained=empty) if v.blob == emptied else v for v in indexed.history.versions)
            history = replace(indexed.history, versions=tuple(versions))
            put_history(store, url, path, replace(indexed, history=history, verified=False))


def test_a_wrong_history_is_indexed_again(library, forge):
    scan(library.tree, upstreams=[forge.url])
    with open_store() as store:
        right = get_history(store, forge.url, "send.c")
    as_first_release_wrote(forge.url, library.old_send)
    assert statuses(library.tree, offline=True) == STATUSES
    with open_store() as store:
        assert get_history(store, forge.url, "send.c") == right


@pytest.mark.parametrize("fault", ["none", "no content", "content came later"])
def test_with_no_clone_only_a_sound_history_of_the_first_release_clears(library, forge, fault):
    scan(library.tree, upstreams=[forge.url])
    as_first_release_wrote(forge.url, None if fault == "none" else library.old_send)
    if fault == "no content":
        with open_store() as store:
            store.sql.execute("DELETE FROM contents WHERE blob = ?", (library.old_send,))
    remove_clones()
    assert statuses(library.tree)[SEND] == ("fixed" if fault == "none" else "unknown")
    assert statuses(library.tree, upstreams=[forge.url]) == STATUSES


@pytest.mark.parametrize(
    "options", [["--bare"], ["--mirror"], ["--branch=v1.0.0"], ["--depth=6"], ["--bare", "--filter=blob:none"]]
)
def test_any_kind_of_clone_gives_a_store_the_same_result(tmp_path, library, options):
    url = "https://forge.example.org/acme/packet"
    first = scan(library.tree, upstreams=[f"{url}={library.path}"]).scan
    clone = library.clone(tmp_path / "clone", *options)
    with open_store() as store:
        store.sql.execute("UPDATE upstreams SET path = ?", (os.fsencode(clone),))
    assert scan(library.tree).scan == first


def test_the_folder_that_upfix_runs_in_does_not_matter(library, monkeypatch):
    library.git("config", "core.worktree", str(library.path))
    monkeypatch.chdir(library.path / "lib")
    assert statuses(library.tree, upstreams=[".."]) == STATUSES


def test_a_filled_clone_knows_its_pull_requests_offline(library, forge, monkeypatch):
    monkeypatch.setattr(cache, "_SMALL_COMMITS", 100)
    scan(library.tree, [library.git("rev-parse", "v1.0.0")], upstreams=[forge.url])
    assert statuses(library.tree, upstreams=[forge.url], offline=True) == STATUSES


def test_a_file_of_a_commit_is_fetched_to_be_searched_and_may_match_if_it_cannot_be(library, forge):
    collect([library.git("rev-parse", "v1.0.0")], upstreams=[forge.url])
    with open_store() as store:
        for offline, found, content in ((True, ["parse.c"], None), (False, [], PARSE.encode())):
            archive = StoredArchive(store, offline=offline)
            assert archive.search(forge.url, "v1.0.0", [b"read_nam", b"system"]) == found
            assert archive.file_at(forge.url, "v1.0.0", "parse.c") == content
        assert archive.search(forge.url, "v1.0.0", [b"read_name", b"write_out"]) == ["parse.c", "send.c"]


def test_a_shallow_clone_clears_nothing_that_needs_its_lost_history(tmp_path, library):
    fix = library.git("rev-parse", "v1.0.0")
    shallow = library.clone(tmp_path / "shallow", "--depth=6")
    (finding,) = scan(library.tree, [fix], upstreams=[str(shallow)]).findings
    assert (finding.status, "git fetch --unshallow" in finding.reason) == ("unknown", True)
    library.git("-C", str(shallow), "fetch", "-q", "--unshallow")
    assert statuses(library.tree, fix, upstreams=[str(shallow)]) == {fix: "fixed"}


def test_a_follow_up_that_cannot_be_read_leaves_a_gap(library, forge):
    library.edit("Oops, fix the last check", "lib/read.c", "length > size", "length >= size")
    blob = library.git("rev-parse", "HEAD:lib/read.c")
    forge.fault = lambda request: blob.encode() in request.body and (500, {}, b"")
    collect(upstreams=[forge.url], jobs=1)
    assert re.match("the clone lacks a file's content: .*lib/read.c", stored(NAME).gaps[0].reason)
    assert stored(SEND).gaps == ()


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"table.c": None}, "fixed"),
        ({"table.c": None, "lib/table.c": "int table[] = {1, 2, 3};\n"}, "fixed"),
        ({"out.c": SENDING + "int added;\n"}, "fixed"),
        ({}, "unknown"),
    ],
    ids=["it was moved", "it was moved and edited", "another file is the successor", "it may be the successor"],
)
def test_an_unreadable_file_puts_another_in_doubt_only_if_it_may_be_its_successor(tmp_path, changes, status):
    upstream, table = Repo(tmp_path / "upstream"), "int table[] = {1, 2};\n"
    upstream.commit("Start", {"table.c": table, "send.c": SENDING.replace("system(", "eval(")})
    fix = upstream.commit("Evaluate no text", {"send.c": SENDING})
    tree = upstream.export("HEAD", tmp_path / "tree")
    upstream.commit("Rearrange", {"send.c": None, "lib/table.c": table} | changes)
    blob = upstream.git("rev-parse", "HEAD:lib/table.c")
    (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert statuses(tree, fix, upstreams=[str(upstream.path)]) == {fix: status}
