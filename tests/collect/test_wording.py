import pytest
from collect_support import URL
from hypothesis import given
from hypothesis import strategies as st

from upfix.advisories.ids import cves_in, ids_in
from upfix.collect.bumps import is_bump
from upfix.collect.changelog import entries, is_changelog
from upfix.collect.descriptions import description
from upfix.collect.mentions import Meaning, meanings
from upfix.collect.references import references

A, B, C = "CVE-2030-1001", "CVE-2030-1002", "CVE-2030-1003"
GHSA = "GHSA-2222-3333-4444"
FIXES, FOLLOWS_UP = {A: Meaning.FIXES}, {A: Meaning.FOLLOWS_UP}


@pytest.mark.parametrize(
    ("message", "meant"),
    [
        (f"Fix for {A}", FIXES),
        (f"Protect against {A}", FIXES),
        (f"Backport the {A} fix", FIXES),
        (f"Reject names longer than 255 bytes, {A}", FIXES),
        (f"Fix an insufficient bounds check, {A}", FIXES),
        (f"Update the TLS 1.3 parser ({A})", FIXES),
        (f"Bump version to 1.2.3 for {A}", FIXES),
        ("Merge branch 'cve-2030-1001-fix'", FIXES),
        (f"Check the length\n\nBug: https://example.org/{A}.html", FIXES),
        (f"Check the length\n\nIt was too long. This is {A}.", FIXES),
        (f"Check the length\n\nReported-by: Test\n{A}", FIXES),
        (f"{A} -- Improve the insufficient fix to {B}", FIXES),
        (f"Check the length ({A})\n\nThis was missed in the fix for {B}.", FIXES),
        (f"Fix a regression introduced by the fix for {A}", {A: Meaning.CORRECTS}),
        (f"Relax fix to {A}", FOLLOWS_UP),
        (f"Avoid undefined behaviour in {A} fix", FOLLOWS_UP),
        (f"Check the length\n\nThis was missed in the fix for\n{A}.", {A: Meaning.CORRECTS}),
        (f"Harden the parser, similar to {A}", {}),
        (f"Check the length\n\nFound while backporting the fix for {A}.", {}),
        (f"Check the length\n\nThe guards from {A} cover the rest.", {}),
        (f"Say that we are not affected by {A}", {}),
        (f'Revert "Check the length ({A})"', {}),
        (f"Bump zlib from 1.2 to 1.3\n\n- Fixes {A}", {}),
        (f"[release/1.5] Update Go 1.18.7, addresses {A}", {}),
        (f"build(deps): new zlib ({A})", {}),
        ("Check the length\n\nCVE: 2030-1001", FIXES),
        (f"{A}: check the length\n\nThis is also the fix for {B}.", FIXES | {B: Meaning.FIXES}),
        (
            f"CVE-2030-1000\n\nThis is also the fix for {A},\n{B}.",
            dict.fromkeys(["CVE-2030-1000", A, B], Meaning.FIXES),
        ),
        (f"Check the length\n\n(backport of commit abcdef1 for {A})", FIXES),
        (f"{GHSA}: check the length\n\nThis is {A}.", FIXES | {GHSA: Meaning.FIXES}),
        (f"Check the length ({A})\n\nThe guards from {GHSA} cover the rest.", FIXES),
        (f"Use less memory in our protections against {A}", FOLLOWS_UP),
        (f"Skip the copy\n\nThe fix for {A} introduced a copy.", FOLLOWS_UP),
        (f"Rename a method. Users should check for the issue described in {A}.", {A: Meaning.IN_PASSING}),
        (f"Use snprintf. This responds to {A}.", FIXES),
    ],
)
def test_what_a_message_means(message, meant):
    assert meanings(*message.split("\n", 1)) == meant


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("CVE-2030-{1001,1002}", [A, B]),
        ("cve-2030-100{1, 2}", [A, B]),
        ("CVE-{2030-1001,2030-1002}", [A, B]),
        ("CVE-2030-100{1..3}", [A, B, "CVE-2030-1003"]),
        ("CVE-2030-1001/1002", [A, B]),
        ("CVE-2030-1001, -1002 and 2031-20003", [A, B, "CVE-2031-20003"]),
        ("CAN-2004-0001", ["CVE-2004-0001"]),
        (":cve:`CVE-2030-1001`, :ghsa:`2222-3333-4444`", [A, GHSA]),
        (f"[advisory]({URL}/security/advisories/{GHSA})", [GHSA]),
        ("ghsa-2222-3333-444C, RUSTSEC-2030-0001", ["GHSA-2222-3333-444c", "RUSTSEC-2030-0001"]),
        (f"{A}, 2030-01-07", [A]),
        (f"{A}, 4096 bytes", [A]),
        (f"https://example.org/{A}/1002", [A]),
        ("GHSA-xxxx-xxxx-xxxx; we can-2030-1001 go-2030-1", []),
    ],
)
def test_spellings_of_ids(text, ids):
    assert ids_in(text) == ids


@given(st.lists(st.integers(1000, 99_999), min_size=2, max_size=8, unique=True), st.sampled_from(["{,}", " / ", " , "]))
def test_shortened_lists_are_spelled_out(numbers, marks):
    opening, between, closing = (mark.strip() for mark in marks)
    text = f"Fix CVE-2030-{opening}{between.join(map(str, numbers))}{closing} in the parser"
    assert cves_in(text) == [f"CVE-2030-{number}" for number in numbers]


@given(st.integers(1, 99_000), st.integers(1, 50), st.sampled_from([" to ", " through ", ".."]))
def test_ranges_are_spelled_out(first, span, word):
    wanted = [f"CVE-2030-{number:04}" for number in range(first, first + span + 1)]
    assert cves_in(wanted[0] + word + wanted[-1]) == wanted


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "changelog",
    [
        f"""Release 1.2.0 Mon January 7 2030
        Security fixes:
         #10 #11  {A} -- Fix an overflow, closely related to
                    {B} and seen in
                    - parse
             #12  {B} -- Fix a crash

        Other changes:
             #13  Tidy up
""",
        f"""## [1.2.0] - 2030-01-07
### Security
- Overflow (#10)
  {A}
  - see #11
- Crash ([#12]({URL}/pull/12), {B})
- Tidy (#13)
""",
        f"""1.2.0 (2030-01-07)
=====

- Overflow, :cve:`2030-1001`.

  :issue:`10`, :pr:`11`

- Crash, {B} (gh-12)

- Tidy (#13)
""",
        f"""# Version 1.2.0

### {A}: overflow

See #10.

Fixed in #11.

### {B}: crash

!12

### Other
#13
""",
        f"""<section name="Tiny 1.2.0">
  <fix>
    <pr>10</pr>, <pr>11</pr>: {A}
  </fix>
  <fix><pr>12</pr> {B}</fix>
  <fix><pr>13</pr></fix>
""",
        f"""v1.2.0
* Security:
  * {A} (#10, #11), introduced by #9, as in other/project#8
  * {B} (#12)
* Tidy (#13)
""",
    ],
    ids=["columns", "markdown", "rst", "headings", "xml", "nested"],
)
def test_changelog_styles(changelog, line_end):
    found = []
    for entry in entries(changelog.replace("\n", line_end)):
        cited = references(f"{entry.numbers} {entry.text}", [URL])
        found.append((entry.version, list(meanings(entry.text)), cited.numbers + cited.merge_requests))
    assert found == [("1.2.0", [A], ["10", "11"]), ("1.2.0", [B], ["12"])]


@given(st.lists(st.sampled_from(["\n", "  ", "- ", "#1 ", "## ", "1.2", "text ", f"{A} ", ":", "---"]), max_size=30))
def test_no_entry_that_names_a_cve_is_lost(parts):
    text = "".join(parts)
    assert {cve for entry in entries(text) for cve in cves_in(entry.text)} == set(cves_in(text))


def test_which_files_are_changelogs():
    paths = ["lib/Changes", "00-RELEASENOTES", "ChangeLog.d/a.txt", "deps/zlib/ChangeLog", "src/history.rs", "news.php"]
    assert list(filter(is_changelog, paths)) == paths[:3]


TWO_MACROS = '#define T_VERSION "2.7.%d"\n#define %s'


@pytest.mark.parametrize(
    ("before", "after", "bump"),
    [
        ("#define TINY_MICRO_VERSION 1", "#define TINY_MICRO_VERSION 2", True),
        ('__version__ = "1.2.dev0"', '__version__ = "1.2"', True),
        ('  "version": "1.2.3",', '  "version": "1.2.4",', True),
        (" * Copyright (c) 2029 Test", " * Copyright (c) 2029-2030 Test\n * Copyright (c) 2030 Other", True),
        (TWO_MACROS % (0, "T_VER_TINY 0"), TWO_MACROS % (1, "T_VER_TINY 1"), True),
        (TWO_MACROS % (0, "T_VERIFY 0"), TWO_MACROS % (1, "T_VERIFY 1"), False),
        (TWO_MACROS % (0, "SSL_VER_PEER 0"), TWO_MACROS % (1, "SSL_VER_PEER 1"), False),
        (TWO_MACROS % (0, "T_VER_PEER 0"), TWO_MACROS % (1, "T_VER_PEER 2"), False),
        ("#define BUFFER 100", "#define BUFFER 200", False),
        ("#define TLS_MIN_VERSION 0x0301", "#define TLS_MIN_VERSION 0x0303", False),
        ('if (version == "1.2.3")', 'if (version == "1.2.4")', False),
        ("copyright = read(1);", "copyright = read(2);", False),
        ('VERSION = "1.2.3"\nsafe = False', 'VERSION = "1.2.4"\nsafe = True', False),
    ],
)
def test_version_and_copyright_edits(before, after, bump):
    assert is_bump(f"top\n{before}\nend\n".encode(), f"top\n{after}\nend\n".encode()) == bump


def test_a_long_row_of_digits_is_no_heading():
    (entry,) = entries(f"Release 1.2\n{'9' * 5000}.{'9' * 5000} {'x' * 200}\n\n- Fix {A}\n")
    assert entry.version == "1.2"


def test_each_line_of_a_pasted_git_log_is_an_entry():
    log = "1a2b3c4 Merge pull request #3\n5d6e7f8 Check the colour table (CVE-2099-0001)\n9a8b7c6 Indent\n"
    assert [entry.text for entry in entries(log)] == ["5d6e7f8 Check the colour table (CVE-2099-0001)"]


@pytest.mark.parametrize(
    "prose",
    [
        "The reader took as much as it was given, with no limit. This was\nintroduced in Tiny 1.0.0 and",
        "Introduced in Tiny 1.0.0.",
        "Tiny 1.0.0 checked these bounds but not their sum",
        "Tiny 1.0.0 addressed :cve:`2029-1000`",
        "Require sphinx 1.0",
    ],
)
def test_a_version_in_prose_is_no_heading(prose):
    for top in ("## 1.3.0\n\n## 1.2.0", *["Tiny 1.2.0"] * ("sphinx" not in prose)):
        assert [entry.version for entry in entries(f"{top}\n\n{prose}\n\n- Fix {A}\n")][-1] == "1.2.0"


def test_a_releases_own_file_and_its_underlined_sections():
    text = f"Python 2.7\n^^^^^^^^^^\n\n{A}: overflow\n^^^^^^\n\nFixed in #10.\n\nOther\n^^^^^\n\n#11\n"
    (entry,) = entries(text, "docs/releasenotes/1.2.0.rst")
    assert (entry.version, references(entry.text, [URL]).numbers) == ("1.2.0", ["10"])


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        ([f"{A} -- Overflow in read\\_name [\\#8]({URL}/issues/8)\n{URL}/issues/9"], "Overflow in read_name #8"),
        (
            [f"Plan a release for {A}/{B}?", "Check a length\n\nSigned-off-by: Test <test@example.org>"],
            "Check a length",
        ),
        ([f"Fixes: {A}", "Check a\nlength"], "Check a length"),
    ],
)
def test_a_description_is_plain_and_about_its_cve(texts, wanted):
    assert description(A, texts) == wanted
