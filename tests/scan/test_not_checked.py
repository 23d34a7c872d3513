"""What was never looked at does not read as clean, and reports keep this machine's paths to themselves."""

import io
import json
import zipfile

import pytest
from collect_support import URL
from library import BUGGY, FIXED, Upstream
from support import upfix, upfix_json, write_files

from upfix.api.collect import collect
from upfix.api.export import export
from upfix.api.scan import scan


def test_fixes_with_no_patch_are_nothing_to_scan_against_and_never_count_as_sought(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    write_files(upstream.tree, upstream.files(BUGGY))
    link = {"type": "FIX", "url": f"https://github.com/example/frames/commit/{upstream.commits[1]}"}
    record = {"id": "CVE-2099-1000", "modified": "2026-01-01T00:00:00Z", "references": [link]}
    collect([str(write_files(tmp_path / "records", {"a.json": json.dumps(record)}))])
    for command in ("scan", "fix"):
        assert "no fix in the store has a patch" in upfix(command, upstream.tree, status=2).stderr

    other = Upstream(tmp_path / "other", "int first(void) { return 1; }\n")
    other.commit("Fix CVE-2099-2000", {"lib/frame.c": "int first(void) { return 2; }\n"})
    collect([], upstreams=[f"{URL}={other.path}"])
    report = upfix_json("scan", upstream.tree, status=0)
    assert (report["other_upstreams"], report["unsought_upstreams"]) == ([URL], ["https://github.com/example/frames"])
    assert "not looked for" in report["notices"][0]


@pytest.mark.parametrize(
    ("link", "target", "is_read"),
    [
        ("frame.c", ".git/annex/key.c", False),
        ("frame.c", "frame.c.orig", False),
        ("frames.tar.gz", "../outside.tar.gz", False),
        ("frame.c", "lib/frame.cc", True),
    ],
)
def test_code_behind_a_link_is_read_or_reported(tmp_path, link, target, is_read):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    upstream.tree.mkdir()
    write_files(upstream.tree, {target: BUGGY})
    (upstream.tree / link).symlink_to(target)
    report = scan(upstream.tree, upstream.commits[1:], upstreams=[str(upstream.path)])
    assert not report.clean
    assert [file.path for file in report.unread] == [link] * (not is_read)


def test_a_zip_with_a_broken_name_is_unread(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
        zipped.writestr("é.c", BUGGY)
    broken = packed.getvalue().replace("é".encode(), b"\xff\xff")
    (unread,) = Upstream(tmp_path, BUGGY, FIXED).scan({"a.zip": broken}).unread
    assert "cannot open" in unread.reason


def test_an_upstream_with_no_address_is_published_without_its_folders(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED))
    write_files(upstream.tree, upstream.files(BUGGY))
    sarif = upfix("scan", ".", "--upstream", upstream.path, "--format", "sarif", cwd=upstream.tree, status=1).stdout
    assert json.loads(sarif)["runs"][0]["results"][0]["properties"]["upstream"] == "upstream"
    export(str(tmp_path / "rows.jsonl"))
    assert str(tmp_path) not in (tmp_path / "rows.jsonl").read_text()
