"""What may hold a copy and cannot be judged is listed. What plainly holds none leaves a tree clean."""

import py_compile

import pytest
from library import BUGGY, FIXED, Upstream, edit
from packing import PACKERS, zipped
from support import upfix, upfix_json, write_files

from upfix.api.collect import collect
from upfix.api.scan import scan

URL = "https://git.example.org/acme/libframes"
OTHER = "".join(f"int unrelated_{n}(int value) {{ return value * {n}; }}\n" for n in range(20))
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 12345\n"


def not_checked(upstream, files):
    return {file.path: file.reason.partition(":")[0] for file in upstream.scan(files).unread}


@pytest.fixture
def frames(tmp_path):
    """An upstream with one fix in the store, and a tree that has the fix."""
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    upstream.option = f"{URL}={upstream.path}"
    collect([], upstreams=[upstream.option])
    write_files(upstream.tree, upstream.files(FIXED))
    return upstream


def test_an_archive_that_cannot_be_opened_is_listed_unless_a_test_uses_it(tmp_path):
    cut = PACKERS["gzip"]({"a.c": OTHER})[:60]
    closed = {"cut.tgz": cut, "a.7z": b"7z\xbc\xaf\x27\x1c\0\4", "in.zip": zipped({"a.tgz": cut}), "b.iso": bytes(99)}
    fixtures = {f"tests/{name}": content for name, content in closed.items()} | {"c.zip": zipped({"tests/a.gz": cut})}
    listed, reason = ("cut.tgz", "a.7z", "in.zip/a.tgz", "b.iso"), "is an archive that upfix cannot open"
    assert not_checked(Upstream(tmp_path, BUGGY, FIXED), closed | fixtures) == dict.fromkeys(listed, reason)


def test_an_archive_behind_a_script_is_listed(tmp_path):
    short, long = (b"#!/bin/sh\n" + b"echo starting\n" * lines for lines in (1, 1000))
    payload = PACKERS["gzip"]({"frame.c": BUGGY})
    files = {"a.run": short + payload, "b.sh": long + payload, "app.jar": long + zipped({"frame.c": BUGGY})}
    others = {"other.jar": long + zipped({"a.c": OTHER}), "tests/a.run": short + payload, "start": long}
    listed = dict.fromkeys(("a.run", "b.sh"), "is a script with data packed into it")
    assert not_checked(Upstream(tmp_path, BUGGY, FIXED), files | others) == listed


def test_compiled_python_counts_only_without_its_source(tmp_path):
    source = "def load(root, name):\n    return root.joinpath(name).resolve().read_text().strip()\n"
    upstream = Upstream(tmp_path, source, edit(source, "(name)", "(safe(name))"), path="store.py")
    py_compile.compile(upstream.path / "store.py", upstream.tree / "store.pyc")
    assert not_checked(upstream, {}) == {"store.pyc": "has store.py compiled"}
    assert not_checked(upstream, source) == {}


def test_a_copy_with_cr_line_ends_is_listed(tmp_path):
    files = {"lib/frame.c": "// Frames\n" + BUGGY, "other.c": OTHER}
    listed = not_checked(Upstream(tmp_path, BUGGY, FIXED), {name: files[name].replace("\n", "\r") for name in files})
    assert listed == {"lib/frame.c": "is a copy of lib/frame.c whose lines end in CR alone"}


def test_a_git_lfs_pointer_is_listed_if_it_may_stand_for_the_code(tmp_path):
    listed = ["lib/frame.c", "amalgamation.c", "deps/sources.tar.gz"]
    others = ["frame.png", "model.onnx", "tool.py", "tests/data.zip"]
    found = not_checked(Upstream(tmp_path, BUGGY, FIXED), dict.fromkeys(listed + others, POINTER))
    assert found == dict.fromkeys(listed, "stands for a file in Git LFS")


def test_a_submodule_that_is_not_there_is_listed_if_it_may_be_a_sought_upstream(frames):
    urls = {
        "deps/net": f"{URL}.git",
        "deps/fork": "../frames-patched.git",
        "deps/json": "https://git.example.org/libframes/json.git",
        "deps/here": URL,
        "docs/theme": "https://git.example.org/theme",
    }
    listing = "".join(f'[submodule "{path}"]\r\n\tpath = {path}\r\n\turl = {url}\r\n' for path, url in urls.items())
    write_files(frames.tree, {".gitmodules": listing, "deps/here/README": "Frames", "deps/net/.git": "gitdir: x"})
    assert [file.path for file in scan(frames.tree).unread] == ["deps/fork", "deps/json", "deps/net"]
    assert [file.path for file in scan(frames.tree, ["CVE-2099-1000"]).unread] == ["deps/fork", "deps/net"]


def test_a_copy_that_was_not_checked_is_unknown_until_it_is_excused(frames, tmp_path):
    tree = write_files(tmp_path / "app", {"frame.c": POINTER})
    (finding,) = upfix_json("scan", tree, status=1)["findings"]
    assert (finding["status"], finding["reason"]) == ("unknown", "frame.c may hold the code, and was not checked")
    assert "that can be checked: 1 unknown" in " ".join(upfix("scan", tree, status=1).stdout.split())
    assert '"status": "under_investigation"' in upfix("scan", tree, "--format", "openvex", status=1).stdout
    write_files(tree, {"upfix.toml": '[[unread]]\npath = "frame.c"\nreason = "It is not built."\n'})
    assert [finding["status"] for finding in upfix_json("scan", tree, status=0)["findings"]] == ["absent"]


def test_a_named_upstream_with_no_known_fix_is_listed(frames, tmp_path):
    other_url = "https://git.example.org/acme/sums"
    upstreams = [frames.option, f"{other_url}={Upstream(tmp_path / 'other', OTHER).path}"]
    report = scan(frames.tree, upstreams=upstreams)
    assert ([file.path for file in report.unread], report.clean) == ([other_url], False)
    assert scan(frames.tree, ["CVE-2099-1000"], upstreams=upstreams).clean
