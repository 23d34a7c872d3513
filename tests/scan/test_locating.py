import json
import re

import pytest
from library import BUGGY, FIXED, GUARD, HEADER, Upstream, edit
from support import upfix_json, write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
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
        "deps": "fixed",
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


def test_every_file_of_one_folder_that_holds_the_code_is_judged_and_mended(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    files = {
        "lib/frame.c": BUGGY,
        "lib/frame_old.c": BUGGY,
        "lib/all.c": FILLER + BUGGY,
        "lib/all_debug.c": BUGGY + FILLER,
        "lib/frame.c.src": BUGGY,
    }
    roots = {path: "." if path == "lib/frame.c" else path for path in files}
    assert found(upstream.scan(files | {"lib/frame.h": HEADER})) == {
        (root, "missing", path) for path, root in roots.items()
    }
    assert fix(upstream.tree, upstream.commits[1:], write=True).clean
    assert {path: (upstream.tree / path).read_text() for path in files} == {
        path: text.replace(BUGGY, FIXED) for path, text in files.items()
    }


def test_a_twin_has_no_finding_for_a_file_of_the_copy_beside_it(tmp_path):
    sums = edit(FILLER, "value * 7 +", "(long)value * 7 +")
    upstream = Upstream(tmp_path, {"frame.c": BUGGY, "sums.c": FILLER}, {"frame.c": FIXED}, {"sums.c": sums})
    write_files(upstream.tree, {"frame.c": FIXED, "twin.c": BUGGY, "sums.c": FILLER})
    findings = scan(upstream.tree, upstream.commits[1:], upstreams=[str(upstream.path)]).findings
    assert {(upstream.commits.index(finding.id), finding.root): finding.status for finding in findings} == {
        (1, "."): "fixed",
        (1, "twin.c"): "missing",
        (2, "."): "missing",
    }


@pytest.mark.parametrize("bundle", ["dist/frame.c", "dist/everything.c", "one_file/everything.c"])
def test_a_bundle_that_upstream_keeps_too_is_a_copy(tmp_path, bundle):
    source = BUGGY + FILLER[: FILLER.index("int unrelated_10(")]
    files = {"lib/frame.c": source, bundle: source + FILLER}
    fixed = {"lib/frame.c": source.replace(BUGGY, FIXED)}
    assert found(Upstream(tmp_path, files, fixed).scan(files | fixed)) == {
        (".", "fixed", "lib/frame.c"),
        (bundle.partition("/")[0], "missing", bundle),
    }


@pytest.mark.parametrize("name", ["frame.c.src", "frame.txt", "frame", "codec.pc"])
def test_a_suffix_that_no_table_lists_is_judged_by_content(tmp_path, name):
    wrapped = BUGGY.replace(", ", ",\n        ")
    assert found(Upstream(tmp_path, BUGGY, FIXED).scan({name: wrapped})) == {(".", "missing", name)}


def test_what_only_quotes_the_code_is_no_copy(tmp_path):
    patch = "--- a/frame.c\n+++ b/frame.c\n@@ -1,40 +1,42 @@\n" + FIXED.replace(GUARD, "+" + GUARD)
    files = {"lib/frame.c": FIXED, "lib/frame.c.orig": BUGGY, "patches/bound": patch, "README.md": BUGGY}
    assert found(Upstream(tmp_path, BUGGY, FIXED).scan(files)) == {(".", "fixed", "lib/frame.c")}


def test_a_copy_with_every_name_changed_is_found_beside_a_plain_one(tmp_path):
    renamed = re.sub(r"\b(frame|FRAME|total|length|out)", r"app_\1", BUGGY)
    report = Upstream(tmp_path, BUGGY, FIXED).scan({"lib/frame.c": FIXED, "net/wire.c": renamed})
    assert found(report) == {(".", "fixed", "lib/frame.c"), ("net", "missing", "net/wire.c")}


def test_boilerplate_of_the_same_shape_is_no_copy(tmp_path):
    error = (
        "package org.{0};\nimport java.io.{1};\npublic class {0}Error extends {1} {{\n"
        "    private static final long {0}Id = -1L;\n    public {0}Error() {{ super(); }}\n"
        "    public {0}Error(final String {0}, int {1}) {{ super({0}); this.{0}Code = {1}; }}\n}}\n"
    )
    own = error.format("Frame", "Base")
    upstream = Upstream(tmp_path, own, path="FrameError.java")
    upstream.commit("Fix CVE-2099-1000", upstream.files(edit(own, "super(Frame)", "super(clean(Frame))")))
    collect([], upstreams=[str(upstream.path)])
    assert scan(write_files(upstream.tree, {"JobError.java": error.format("Job", "Root")})).scan.copies == ()


def test_what_else_the_store_holds_changes_nothing(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    collect([], upstreams=[str(upstream.path)])
    renamed = re.sub(r"\b(frame|FRAME|total|length|out)", r"app_\1", BUGGY)
    tree = write_files(upstream.tree, {"wire.c": renamed, "quoted.py": BUGGY})
    alone = scan(tree)
    assert found(alone) == {(".", "missing", "wire.c")}

    parts = {f"part{n}.c": f"int part{n}(int seed) {{ return seed + {n}; }}\n" for n in range(400)}
    parts["a.py"] = "a + 1\n"
    other = Upstream(tmp_path / "other", parts)
    other.commit("Fix CVE-2099-2000", {path: text.replace("+", "-") for path, text in parts.items()})
    collect([], upstreams=[str(other.path)])
    assert scan(tree).findings == alone.findings


def test_the_whole_job_gives_one_result_for_every_hash_seed_and_number_of_jobs(tmp_path):
    upstream = Upstream(tmp_path, {"frame.c": BUGGY, "sums.c": FILLER})
    sums = FILLER
    for number in range(10):  # more fixes than one job takes
        sums = edit(sums, f"value * {number * 9} +", f"checked_product(value, {number * 9}) +")
        upstream.commit(f"Fix CVE-2099-20{number:02}", {"sums.c": sums})
    salted = edit(BUGGY, "65521", "65519")
    upstream.commit("Fix CVE-2099-1001", {"frame.c": salted})
    upstream.commit("Move the sources", {"frame.c": None, "src/lib/frame.c": salted})
    upstream.commit("Fix CVE-2099-1002", {"src/lib/frame.c": edit(FIXED, "65521", "65519")})
    tree = write_files(upstream.tree, {"deps/frame.c": salted, "deps/all.c": BUGGY + FILLER, "deps/sums.c": FILLER})
    results = []
    for seed, jobs in enumerate((1, 2, 3)):
        env = {"PYTHONHASHSEED": str(seed), "UPFIX_HOME": str(tmp_path / f"home{seed}")}
        upfix_json("collect", "--upstream", upstream.path, "--jobs", jobs, env=env, status=0)
        results.append([upfix_json(job, tree, env=env, status=1) for job in ("scan", "fix")])
    assert results[1:] == results[:-1]
    scanned, fixed = results[0]
    statuses = {(finding["id"], finding["root"]): finding["status"] for finding in scanned["findings"]}
    assert len(statuses) == 24
    assert [key for key in statuses if statuses[key] != "missing"] == [("CVE-2099-1001", "deps")]
    assert fixed["diff"].count("FRAME_TOO_LONG") == 2


def test_an_earlier_scan_changes_nothing(tmp_path):
    sums = edit(FILLER, "value * 7 +", "(long)value * 7 +")
    later = {"compat/frame.c": FIXED, "sums.c": sums}
    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY, "sums.c": FILLER}, {"lib/frame.c": FIXED}, later)
    tree = {"compat/frame.c": BUGGY}
    assert found(upstream.scan(tree, 1)) == {("compat", "missing", "compat/frame.c")}
    upstream.scan(tree, 2)
    assert found(upstream.scan(tree, 1)) == {("compat", "missing", "compat/frame.c")}


def test_a_licence_heading_makes_no_copy_of_a_file_of_messages(tmp_path):
    licence = "".join(f"# Clause {number} of the terms under which this file may be used\n" for number in range(12))
    messages = licence + "".join(f"error.number{number}=The request number {number} failed\n" for number in range(40))
    path = "conf/messages.properties"
    upstream = Upstream(tmp_path, {path: messages}, {path: messages + "error.denied=Access to the host is denied\n"})
    found = upstream.scan({path: messages, "ide/editor.properties": licence + "indent=4\n"})
    assert [copy.root for copy in found.copies] == ["."]
