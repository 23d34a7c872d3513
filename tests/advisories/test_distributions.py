"""Distributions' patches and trackers, and the kernel's own records."""

import json
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upfix.advisories.links import MAINLINE_KERNEL, STABLE_KERNEL
from upfix.advisories.patch_files import PatchHeader
from upfix.advisories.reading import read_document

A, B = "CVE-2030-1001", "CVE-2030-1002"
HUB = "https://github.com/acme/tiny"
FIX, BUG = "1" * 20 + "a" * 20, "2" * 20 + "b" * 20
DIFF = f"--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old {B}\n+Origin: {HUB}/commit/{BUG}\n"

commits = st.text("0123456789abcdef", min_size=39, max_size=39).map(lambda rest: "a" + rest)
line_ends = st.sampled_from(["\n", "\r\n"])
marks = st.sampled_from(["", "\ufeff"])


def records(text, address):
    reading = read_document(text.encode(), address)
    assert reading.faults == []
    return {record.advisory.id: record.advisory for record in reading.records}


def code(advisory):
    return [(link.kind, link.ref) for link in advisory.links if link.ref]


@pytest.mark.parametrize(
    ("header", "links"),
    [
        (f"Origin: upstream, {HUB}/commit/{FIX}", [("commit", FIX), ("patch", FIX)]),
        (f"origin: backport,\n {HUB}/commit/{FIX}", [("commit", FIX), ("patch", FIX)]),
        (f"Origin: upstream, commit:{FIX[:12]}", [("patch", FIX[:12])]),
        (f"Applied-Upstream: 1.2, {HUB}/commit/{FIX}", [("commit", FIX), ("patch", FIX)]),
        (f"## DP: Origin: {HUB}/pull/7", [("pull", "7")]),
        (f"Upstream-Status: Backport [{HUB}/commit/{FIX}]", [("commit", FIX), ("patch", FIX)]),
        (f"Upstream-Status: Backport [{FIX} && {BUG}]", [("patch", FIX), ("patch", BUG)]),
        (f"Patch-Source: {HUB}/commit/{FIX}.patch\n--", [("commit", FIX), ("patch", FIX)]),
        (f"From {BUG} Mon Sep 17 00:00:00 2001\n\n(cherry picked from commit {FIX})", [("patch", FIX)]),
        (f"Origin: vendor, {HUB}/commit/{FIX}", []),
        (f"Upstream-Status: Inappropriate [see {HUB}/commit/{FIX}]", []),
        (f"Origin: https://git.launchpad.net/ubuntu/+source/tiny/commit/?id={FIX}", []),
        (f"Bug: {HUB}/pull/7\n\nBroken by {HUB}/commit/{BUG}.", []),
    ],
)
def test_where_a_patch_comes_from(header, links):
    found = records(f"{header}\n{DIFF}", f"/patches/{A}.patch")
    assert {name: code(advisory) for name, advisory in found.items()} == {A: links}


@pytest.mark.parametrize(
    ("address", "header", "ids"),
    [
        (f"/p/{A}_{B}.diff", "", [A, B]),
        (f"/p/{A}-0002.patch", "", [A]),
        (f"/p/{A}/01-guard.patch", "", [A]),
        ("/p/guard.patch", f"CVE: {A} {B}", [A, B]),
        ("/p/guard", f"Bug-Debian-Security: https://security-tracker.debian.org/tracker/{A}", [A]),
        ("/p/guard.patch", f"Subject: Guard the parser ({A})", [A]),
        (f"/p/{A}.patch", f"Subject: Mend the fix for {B}", [A]),
        ("/p/guard.patch", f"Subject: Guard the parser\n\nThis is much like {A}.", []),
    ],
)
def test_which_cves_a_patch_is_for(address, header, ids):
    assert list(records(f"{header}\n{DIFF}", address)) == ids


def test_a_prerequisite_is_no_part_of_the_fix():
    assert records(f"Origin: {HUB}/commit/{FIX}\n{DIFF}", f"/p/{A}-pre1.patch")[A].links == ()


@given(
    st.lists(
        st.tuples(commits, st.lists(st.text("abcé&=%", min_size=1), min_size=1).map(" ".join), st.integers(1, 2**32)),
        min_size=1,
        max_size=3,
        unique=True,
    ),
    line_ends,
    marks,
)
def test_each_mail_of_a_patch_gives_its_commit(mails, line_end, mark):
    text = "".join(
        f"From {commit} Mon Sep 17 00:00:00 2001\nDate: {format_datetime(datetime.fromtimestamp(time, UTC))}\n"
        f"Subject: {Header(f'[PATCH 1/3] {subject}', 'utf-8').encode()}\n\nWhy.\n---\n{DIFF}"
        for commit, subject, time in mails
    )
    advisory = records(mark + text.replace("\n", line_end), f"/p/{A}.patch")[A]
    assert list(map(PatchHeader.of, advisory.links)) == mails


NOTES = {
    "Fixed by: {} (v1.2)": "commit",
    "{}": "commit",
    "Follow-up fix: {}": "commit",
    "Fix for a regression: {}": "commit",
    "Fixed by:\n\tNOTE: {}": "commit",
    "Introduced by: {} (v1.0)": "introduced",
    "Introduced with {}": "introduced",
    "Introduced by:\n\tNOTE: {}": "introduced",
    "Regression introduced by the fix: {}": None,
    "Test for the fix: {}": None,
    "Prerequisite: {}": None,
    "Experimental tag removed in: {}": None,
    "Not fixed by {}": None,
    f"Fix for {B}: {{}}": None,
}


@given(st.lists(st.tuples(st.sampled_from(list(NOTES)), commits), unique_by=lambda pair: pair[1]), line_ends, marks)
def test_debians_notes(notes, line_end, mark):
    lines = "".join(f"\tNOTE: {note.format(f'{HUB}/commit/{commit}')}\n\tNOTE: Text.\n" for note, commit in notes)
    text = (
        "CVE-2030-1003 (Something that Debian does not ship ...)\n\tNOT-FOR-US: Other\n"
        f"{A} (An overflow in tiny)\n\t{{DSA-1-1}}\n\t- tiny 1.2-1 (bug #1)\n\t[sid] - tiny <no-dsa> (Minor)\n{lines}"
        f"CVE-2030-XXXX [no id yet]\n\t- tiny <unfixed>\n\tNOTE: {HUB}/commit/{FIX}\n"
        f"{B}\n\tREJECTED\n\tNOTE: {HUB}/commit/{FIX}\n"
    )
    found = records(mark + text.replace("\n", line_end), "/tracker/data/CVE/list")
    wanted = [(NOTES[note], commit) for note, commit in notes if NOTES[note]]
    assert {name: code(advisory) for name, advisory in found.items()} == ({A: wanted} if wanted else {})


def test_each_link_of_a_note_has_its_own_label():
    note = f"Introduced by {HUB}/commit/{BUG} (v1.0), fixed by {HUB}/commit/{FIX} (v1.2) and {HUB}/pull/7"
    advisory = records(f"{A} (An overflow ...)\n\tNOTE: {note}\n", "/list")[A]
    assert (code(advisory), advisory.description) == ([("introduced", BUG), ("commit", FIX), ("pull", "7")], "")


def ubuntu_file(patches):
    return (
        f"PublicDateAtUSN: 2030-01-02\nCandidate: {A}\nPublicDate: 2030-01-01 12:00:00 UTC\n"
        f"References:\n {HUB}/commit/{BUG}\nDescription:\n An overflow\n in tiny.\nUbuntu-Description:\n Other.\n"
        f"Notes:\n someone> see {HUB}/commit/{BUG}\n"
        "CVSS:\n nvd: CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:U/C:H/I:H/A:H [8.8 HIGH]\n"
        f"\n{patches}upstream_tiny: released (1.2-1)\n"
    )


def test_an_ubuntu_file():
    patches = f" upstream: {HUB}/commit/{FIX} (1.x)\n upstream: {HUB}/pull/8 (test)\n vendor: {HUB}/pull/9\n"
    advisory = records(ubuntu_file(f"Patches_tiny:\n{patches}"), f"/active/{A}")[A]
    assert code(advisory) == [("commit", FIX)]
    assert (advisory.description, advisory.cvss) == ("An overflow in tiny.", 8.8)
    assert advisory.published == "2030-01-01T12:00:00Z"


@given(st.lists(commits, min_size=2, max_size=4, unique=True), st.booleans(), line_ends, marks)
def test_ubuntus_break_fix_pairs(ids, knows_break, line_end, mark):
    broken, *fixes = ids
    pair = f"{broken if knows_break else '-'} {'|'.join(fixes)}|local-2030-1001-fix"
    advisory = records(mark + ubuntu_file(f"Patches_linux:\n break-fix: {pair}\n").replace("\n", line_end), f"/{A}")[A]
    assert code(advisory) == [("introduced", broken)] * knows_break + [("commit", fix) for fix in fixes]
    assert {link.upstream for link in advisory.links} == {MAINLINE_KERNEL}


@given(st.lists(commits, min_size=2, max_size=5, unique=True), line_ends, marks)
def test_the_kernels_pairs_of_commits(ids, line_end, mark):
    broken, *fixes = ids
    pairs = "".join(f"3.15:{broken}:6.{n}-rc1:{fix}\n" for n, fix in enumerate(fixes))
    text = f"# dyad version: 1\n# \tgetting pairs for git id {FIX}\n{pairs}3.10.4:{BUG}:0:0\n"
    advisory = records(mark + text.replace("\n", line_end), f"/cve/published/2030/{A}.dyad")[A]
    assert code(advisory) == [("introduced", broken), *(("commit", fix) for fix in fixes)]
    assert {link.upstream for link in advisory.links} == {STABLE_KERNEL}


@pytest.mark.parametrize(("folder", "withdrawn"), [("published", False), ("rejected", True)])
def test_the_kernels_own_records(folder, withdrawn):
    cna = {"references": [{"url": f"https://git.kernel.org/stable/c/{FIX}"}]}
    record = json.dumps({"containers": {"cna": cna}, "cveMetadata": {"cveID": A, "state": "PUBLISHED"}})
    for suffix, text in (("json", record), ("sha1", f"{FIX}\n")):
        advisory = records(text, f"/cve/{folder}/2030/{A}.{suffix}")[A]
        assert (code(advisory), advisory.withdrawn) == ([("commit", FIX)], withdrawn)


def test_a_broken_kernel_record_is_a_fault():
    assert read_document(b'{"cveMetadata": {"cveID": ', f"/{A}.json").faults == ["Input data was truncated"]
