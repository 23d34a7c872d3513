import json
import shutil
from pathlib import Path

import pytest
from library import BUGGY, FIXED, HEADER, Upstream, edit
from support import write_files

from upfix.api.collect import collect
from upfix.api.scan import scan

FILLER = "".join(f"int unrelated_{n}(int value) {{ return value * {n} + offset_{n}; }}\n" for n in range(200))


def found(report):
    return {(finding.root, finding.status.value, finding.evidence[0].path) for finding in report.findings}


def test_each_copy_gets_a_finding_wherever_it_sits(tmp_path):
    copies = {
        "deps/x/frame.c": BUGGY,
        "ext/packets/pkt.c": FIXED,
        "single/all.c": FILLER + BUGGY + FILLER,
        ".pc/patch/frame.c": BUGGY,
        ".gitignore": "deps\n",
    }
    assert found(Upstream(tmp_path, BUGGY, FIXED).scan(copies)) == {
        ("deps/x", "missing", "deps/x/frame.c"),
        ("ext/packets", "fixed", "ext/packets/pkt.c"),
        ("single", "missing", "single/all.c"),
    }


def test_copies_of_two_layouts_in_one_folder_have_different_roots(tmp_path):
    upstream = Upstream(tmp_path, {"core/lib/frame.c": BUGGY}, {"core/lib/frame.c": FIXED})
    report = upstream.scan({"deps/lib/frame.c": BUGGY, "deps/core/lib/frame.c": FIXED})
    assert {finding.root: finding.status for finding in report.findings} == {
        "deps/lib/frame.c": "missing",
        "deps/core/lib/frame.c": "fixed",
    }


def test_a_namesake_with_other_code_is_no_copy(tmp_path):
    (finding,) = Upstream(tmp_path, BUGGY, FIXED).scan({"gui/frame.c": FILLER}).findings
    assert finding.status == "absent"


def test_a_sibling_that_upstream_has_too_is_no_second_copy(tmp_path):
    twin = {"lib/wide.c": BUGGY.replace("frame_copy", "wide_copy")}
    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY} | twin, FIXED)
    assert found(upstream.scan({"lib/frame.c": FIXED} | twin)) == {(".", "fixed", "lib/frame.c")}


def test_a_file_that_upstream_renamed_and_a_function_that_it_moved(tmp_path):
    copy = BUGGY[BUGGY.index("/* Copies") : BUGGY.index("int frame_peek")]
    old = {"src/old.c": BUGGY + FILLER, "src/frame.h": HEADER}
    split = {"src/old.c": edit(BUGGY, copy, "") + FILLER, "src/copy.c": copy}
    fixed = FIXED[FIXED.index("/* Copies") : FIXED.index("int frame_peek")]
    upstream = Upstream(tmp_path, old, split, {"src/copy.c": None, "lib/out.c": copy}, {"lib/out.c": fixed})
    assert found(upstream.scan(old)) == {(".", "missing", "src/old.c")}


def test_the_nearest_release_is_named(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, BUGGY + FILLER, FIXED + FILLER)
    for number, commit in enumerate(upstream.commits):
        upstream.git("tag", f"v1.{number}", commit)
    assert upstream.scan(BUGGY + FILLER + "int own(void) { return local_value; }\n").copies[0].release == "v1.1"


def test_what_cannot_be_read_is_reported(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    write_files(tmp_path, {"outside/frame.c": BUGGY, "tree/wide.c": BUGGY.encode("utf-16")})
    (upstream.tree / "link").symlink_to(tmp_path / "outside")
    (upstream.tree / "loop").symlink_to("loop")
    with (upstream.tree / "huge.c").open("wb") as huge:
        huge.write(FILLER.encode())
        huge.truncate(40 << 20)
    assert {unread.path for unread in upstream.scan(FIXED).unread} == {"huge.c", "link", "wide.c"}


def test_an_advisorys_introduced_commit_clears_older_code(tmp_path):
    older = edit(BUGGY, "size_t length = frame->length;", "size_t length = clamp(frame->length, room);")
    upstream = Upstream(tmp_path, older, BUGGY, FIXED)
    url = "https://git.example.org/frames"
    events = [{"introduced": upstream.commits[1]}, {"fixed": upstream.commits[2]}]
    record = {"id": "CVE-2099-1000", "affected": [{"ranges": [{"type": "GIT", "repo": url, "events": events}]}]}
    write_files(tmp_path, {"record.json": json.dumps(record | {"modified": "2026-01-01T00:00:00Z"})})
    collect([str(tmp_path / "record.json")], upstreams=[f"{url}={upstream.path}"], listed_only=True)
    for version, status in ((older, "absent"), (BUGGY, "missing")):
        write_files(upstream.tree, upstream.files(version))
        assert [finding.status for finding in scan(upstream.tree).findings] == [status]


@pytest.mark.parametrize("kind", ["gztar", "xztar", "zip"])
def test_a_tarball_beside_its_patches_is_never_clean(tmp_path, kind):
    def packed(files):
        folder = write_files(tmp_path / "packing" / str(len(files)), files)
        return Path(shutil.make_archive(folder, kind, folder))

    library, other = packed({"frame-1.0/lib/old_name.c": BUGGY}), packed({"gui/frame.c": FILLER, "a": "b"})
    suffix = "".join(library.suffixes)
    files = {
        f"history-1.0{suffix}": library.read_bytes(),
        f"tests/data{suffix}": library.read_bytes(),
        f"artwork{suffix}": other.read_bytes(),
        f"cut{suffix}": other.read_bytes()[:60],
    }
    report = Upstream(tmp_path, BUGGY, FIXED).scan(files)
    assert [(file.path, file.reason.partition(":")[0]) for file in report.unread] == [
        (f"cut{suffix}", "is an archive that upfix cannot open"),
        (f"history-1.0{suffix}", "is an archive with a copy of lib/frame.c"),
    ]
