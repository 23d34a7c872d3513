"""Each commit is checked against the advisory before it is taken for the fix."""

import pytest
from collect_support import URL, Upstream, osv, required, save, stored

from upfix.api.collect import collect

A = "CVE-2030-1001"
DAY = 86_400


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "tiny")


@pytest.fixture
def advised(tmp_path, upstream):
    def run(*commits, introduced="0", fixed=None, listed_only=False):
        events = [{"introduced": introduced}, {"fixed": fixed}]
        affected = [{"ranges": [{"type": "SEMVER", "events": events}]}] if fixed else []
        feed = save(tmp_path / "feed", osv(A, *commits, affected=affected))
        collect([feed], upstreams=[upstream.argument], listed_only=listed_only)
        return stored(A)

    return run


def release(upstream, version, days=1):
    upstream.time += days * DAY
    upstream.commit(f"Release {version}", {"VERSION": version})
    upstream.git("tag", f"v{version}")


def doubts(fix):
    return {s.commit: s.reason.partition(", but ")[2] for s in fix.suggestions if ", but " in s.reason}


def test_a_commit_that_the_first_affected_release_holds_is_not_the_fix(upstream, advised):
    release(upstream, "1.0.0")
    bug = upstream.mend("copy")
    release(upstream, "1.1.0")
    fix = upstream.mend("parse")
    release(upstream, "1.2.0")
    found = advised(bug, fix, introduced="1.1.0", fixed="1.2.0")
    assert required(A) == [fix]
    assert doubts(found) == {bug: "the first affected release, v1.1.0, already holds it"}


@pytest.mark.parametrize(
    ("days", "message", "is_kept"), [(400, None, False), (20, None, True), (400, f"Guard copy ({A})", True)]
)
def test_a_commit_from_long_before_the_fixed_release_is_not_the_fix(upstream, advised, days, message, is_kept):
    release(upstream, "1.0.0")
    early = upstream.mend("copy", message)
    release(upstream, "1.1.0")
    release(upstream, "1.2.0", days)
    release(upstream, "1.3.0")
    found = advised(early, fixed="1.3.0", listed_only=True)
    assert required(A) == [early] * is_kept
    if not is_kept:
        assert found.gaps[0].reason.endswith("as it was released in v1.1.0, long before the fixed v1.3.0")


def test_the_rest_of_a_fix_is_sought_where_the_last_affected_release_holds_it(upstream, advised):
    release(upstream, "1.0.0")
    first = upstream.mend("copy")
    release(upstream, "1.1.0")
    rest = upstream.mend("parse", "Refuse a negative index")
    release(upstream, "1.1.1")
    found = advised(first, fixed="1.1.1")
    assert [(p.commit, p.role, p.certainty) for p in found.patches] == [
        (first, "required", "stated"),
        (rest, "required", "inferred"),
    ]


def test_a_script_that_mentions_the_cve_is_only_suggested(upstream, advised):
    fix = upstream.mend("parse")
    script = upstream.commit(f"Use a newer compiler\n\nIt also addresses {A}.", {"scripts/setup.sh": "use 4.2\n"})
    found = advised(fix)
    assert (required(A), doubts(found)) == ([fix], {script: "it changes only scripts and build files"})


def test_a_script_is_the_fix_where_nothing_else_is(upstream):
    fix = upstream.commit(f"Quote the name\n\nFixes {A}.", {"scripts/open.sh": 'run "$1"\n'})
    collect(upstreams=[upstream.argument])
    assert required(A) == [fix]


def test_a_linked_change_of_ci_is_no_fix(upstream, advised):
    found = advised(upstream.commit("Pin the image", {"ci/run.sh": "use 4.2\n", "tox.ini": "[tox]\n"}))
    assert ([patch.role for patch in found.patches], len(found.gaps)) == (["ancillary"], 1)


@pytest.mark.parametrize(("subject", "is_fix"), [(f"Add a test for {A}", False), ("Drop the old parser", True)])
def test_a_test_and_its_line_in_the_makefile_are_no_fix(upstream, advised, subject, is_fix):
    commit = upstream.commit(subject, {"Makefile.am": "TESTS = tests/t.c\n", "tests/t.c": "int main() {}\n"})
    advised(commit)
    assert required(A) == [commit] * is_fix


def test_a_pull_requests_test_set_up_is_ancillary(upstream, advised):
    files = {"Makefile": "check:\n\ttrue\n", "tests/smoke.bats": "true\n"}
    fix, _ = upstream.pull(7, lambda: (upstream.mend("parse"), upstream.commit("Add smoke tests", files)))
    advised(f"{URL}/pull/7")
    assert required(A) == [fix]


def test_a_pull_requests_clean_up_has_no_say(upstream, advised):
    tidy, fix = upstream.pull(7, lambda: (upstream.mend("copy", "refactor: share a guard"), upstream.mend("parse")))
    steps = advised(f"{URL}/pull/7").steps(URL)
    assert [(step.patch.commit, step.patch.incidental) for step in steps] == [(tidy, True), (fix, False)]


def test_a_follow_up_has_a_say_where_the_linked_commit_is_too_early(upstream, advised):
    release(upstream, "1.0.0")
    first = upstream.mend("parse")
    release(upstream, "1.1.0")
    mended = (upstream.path / "lib/a.c").read_text().replace("n < 0", "n <= 0")
    second = upstream.commit("Fix the bound", {"lib/a.c": mended})
    release(upstream, "1.1.1")
    steps = advised(first, fixed="1.1.1").steps(URL)
    assert [(step.patch.commit, step.patch.incidental) for step in steps] == [(first, False), (second, False)]


def test_a_linked_merge_stays_whole_where_its_title_names_the_advisory(upstream, advised):
    upstream.pull(7, lambda: (upstream.mend("copy"), upstream.mend("parse")), title=f"Fix {A}")
    advised(merge := upstream.git("rev-parse", "HEAD"))
    assert required(A) == [merge]


def test_rework_that_the_changelog_lists_years_later_is_only_suggested(upstream):
    fix = upstream.mend("parse", f"Guard parse ({A})")
    upstream.time += 1500 * DAY
    rework = upstream.pull(7, lambda: upstream.mend("copy", "Copy less"))
    upstream.commit("Release 2.0", {"NEWS": f"2.0\n---\n\n* Use less memory in our protection against {A} (#7)\n"})
    collect(upstreams=[upstream.argument])
    assert required(A) == [fix]
    assert doubts(stored(A))[rework] == "it came long after the fix"


def test_an_earlier_releases_commit_that_an_entry_cites_is_only_suggested(upstream):
    bug = upstream.mend("copy")
    release(upstream, "1.0.0")
    fix = upstream.mend("parse")
    upstream.commit("Notes", {"NEWS": f"1.1.0\n-----\n\n* Guard parse ({fix[:10]} {A} follow: {bug[:10]})\n"})
    collect(upstreams=[upstream.argument])
    assert required(A) == [fix]
    assert doubts(stored(A))[bug] == f"it was released in v1.0.0, before the entry's {fix[:10]}"


@pytest.mark.parametrize(
    ("subject", "is_fix"),
    [
        (f"Add more tests to prevent regression of {A}", False),
        (f"Add a regression test for {A}", False),
        (f"Add a test and a guard for {A}", True),
    ],
)
def test_a_change_of_code_that_comes_with_tests_of_a_fix_is_not_that_fix(upstream, subject, is_fix):
    commit = upstream.mend("copy", subject, {"tests/a.c": "int test;\n"})
    collect(upstreams=[upstream.argument])
    assert required(A) == [commit] * is_fix


def test_a_commit_that_refers_to_an_advisory_and_changes_only_a_comment_is_not_its_fix(upstream):
    code = (upstream.path / "lib/a.c").read_text()
    commit = upstream.commit(f"Reword a comment\n\nRefs: {A}", {"lib/a.c": f"/* Copies. */\n{code}"})
    collect(upstreams=[upstream.argument])
    assert required(A) == []
    assert doubts(stored(A))[commit] == "it changes only comments and spacing"
