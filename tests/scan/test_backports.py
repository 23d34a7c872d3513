"""Trees that version numbers, patch ids and file names misjudge."""

import pytest
from collect_support import URL, osv, save
from library import BUGGY, FIXED, Upstream, edit
from support import Repo, write_files
from upstreams import CHECK, COPY, PARSE

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan
from upfix.report.openvex import openvex

A, B = "CVE-2030-1001", "CVE-2030-1002"
VERSION = '#define FRAME_VERSION "{}"\n'
CHECKED = PARSE.replace(COPY, CHECK + COPY)


@pytest.fixture
def upstream(tmp_path):
    """A's range is left open, and B is in another file."""
    start = {"lib/frame.c": VERSION.format("1.0.0") + BUGGY, "lib/parse.c": PARSE}
    upstream = Upstream(tmp_path, start, {"lib/frame.c": VERSION.format("1.0.0") + FIXED}, {"lib/parse.c": CHECKED})
    open_range = [{"ranges": [{"type": "GIT", "repo": URL, "events": [{"introduced": "0"}]}]}]
    records = osv(A, upstream.commits[1], affected=open_range), osv(B, upstream.commits[2])
    collect([save(tmp_path / "feed", *records)], upstreams=[f"{URL}={upstream.path}"], jobs=1)
    return upstream


def statuses(tree):
    return {finding.id: finding.status for finding in scan(tree).findings}


def test_a_fork_is_judged_by_its_code_and_not_by_its_version_or_its_log(upstream):
    fork = Repo(upstream.tree)
    drifted = VERSION.format("0.9.0") + edit(BUGGY, '"copy"', '"fork copy"')
    claim = f"Fix {A} and {B}\n\n(cherry picked from commit {upstream.commits[1]})"
    fork.commit(claim, {"frame.c": drifted, "parse.c": PARSE})
    assert statuses(fork.path) == {A: "missing", B: "missing"}
    mended = VERSION.format("0.9.0") + edit(FIXED, '"copy"', '"fork copy"')
    fork.commit("Sundry backports", {"frame.c": mended, "parse.c": CHECKED})
    assert statuses(fork.path) == {A: "fixed", B: "fixed"}
    assert statuses(upstream.path) == {A: "fixed", B: "fixed"}


def test_a_patch_file_counts_only_once_it_is_applied(upstream):
    def in_vex():
        return {statement["status"] for statement in openvex(scan(tree))["statements"]}

    tree = upstream.export(upstream.commits[0], upstream.tree)
    fix(tree, series=tree / "patches")
    patches = sorted((tree / "patches").glob("*.patch"))
    assert f"CVE: {A}" in patches[0].read_text()
    assert in_vex() == {"affected"}
    Repo(tree).git("apply", *map(str, patches))
    assert in_vex() == {"fixed"}


def test_a_folder_that_two_upstreams_share_brings_in_no_fix_of_the_others_own(tmp_path, upstream):
    own = "int render(struct page *page, int row) {\n    page->cursor = row;\n    return draw(page, row);\n}\n"
    other = Repo(tmp_path / "other")
    other.commit("Start", {"third_party/frame.c": BUGGY, "page.c": own})
    other.commit("Fix CVE-2030-2001", {"page.c": edit(own, "= row;", "= clamp(row, page->rows);")})
    collect(upstreams=[str(other.path)], jobs=1)
    report = scan(write_files(upstream.tree, {"deps/frame.c": BUGGY}))
    assert [finding.id for finding in report.to_do if finding.status == "missing"] == [A]
    assert "CVE-2030-2001" not in [finding.id for finding in report.to_do]
