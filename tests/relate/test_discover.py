import pytest
from support import upfix, upfix_json
from upstreams import CHECK, COPY, CVE, URL, Upstream, plan, relations, roles


@pytest.fixture
def repo(tmp_path):
    return Upstream(tmp_path)


def suggested(fix):
    return [suggestion.commit for suggestion in fix.suggestions]


@pytest.mark.parametrize("trailer", [["-x"], []])
def test_backports_are_found_from_either_side(repo, trailer):
    main = repo.fix()
    repo.switch("1.x")
    repo.edit("Drift", "packet->offset += length", "advance(packet, length)")
    stable = repo.do("cherry-pick", *trailer, main)
    assert plan(repo.collect(main)) == [[main, stable]]
    assert plan(repo.collect(stable)) == [[stable, main]]
    assert plan(repo.collect(main, listed_only=True)) == [[main]]


@pytest.mark.parametrize(
    "message", ["Fix an off-by-one\n\nFixes: {first:.12}", "Fix a regression from the previous commit"]
)
def test_a_tree_without_the_follow_up_is_partial(repo, tmp_path, message):
    first = repo.fix()
    second = repo.mend(message.format(first=first))
    fix = repo.collect(first)
    assert plan(fix) == [[first], [second]]
    assert relations(fix) == {("fixing_of_fixing", first, second)}
    assert fix.patches[1].source == "discovered"
    (finding,) = upfix_json("scan", repo.export(first, tmp_path / "tree"), status=1)["findings"]
    assert (finding["id"], finding["status"]) == (CVE, "partial")


@pytest.mark.parametrize(
    ("message", "role", "certainty"),
    [
        ("Fix a regression in names", "required", "inferred"),
        ("Fix the bound", "required", "inferred"),
        ("Fix the build on MIPS\n\nFixes: {first:.12}", "optional", "stated"),
    ],
)
def test_other_follow_ups_are_ported_and_have_no_say(repo, tmp_path, message, role, certainty):
    before = repo.git("rev-parse", "HEAD")
    first = repo.fix()
    second = repo.mend(message.format(first=first))
    fix = repo.collect(first)
    assert plan(fix) == [[first], [second]]
    assert (fix.patches[1].role, fix.patches[1].certainty) == (role, certainty)
    (finding,) = upfix_json("scan", repo.export(first, tmp_path / "half"), status=0)["findings"]
    assert finding["status"] == "fixed"
    upfix("fix", repo.export(before, tmp_path / "old"), "--write", status=0)
    (path,) = (file.path for file in fix.patches[1].files)
    assert (tmp_path / "old" / path).read_text() == (repo.path / path).read_text()


def test_a_follow_up_that_the_user_confirms_has_a_say(repo, tmp_path):
    first, second = repo.fix(), repo.mend("Fix the bound")
    repo.collect(first)
    upfix("correct", CVE, "--confirm", second, status=0)
    (finding,) = upfix_json("scan", repo.export(first, tmp_path / "half"), status=1)["findings"]
    assert finding["status"] == "partial"


@pytest.mark.parametrize(
    "message",
    [
        "Allow one byte less",
        "Fix the style",
        "Fix a regression\n\nFixes: 0123456789ab",
        "Follow-up to #99",
        "Fix a regression, CVE-2099-20002",
        "Add a regression test hook",
    ],
)
def test_a_commit_that_merely_touches_the_lines_is_a_suggestion(repo, message):
    first, second = repo.fix(), repo.mend(message)
    fix = repo.collect(first)
    assert (plan(fix), suggested(fix)) == ([[first]], [second])


def test_a_follow_up_may_name_the_pull_request(repo):
    first, second = repo.fix("Check names (#7)"), repo.fix_elsewhere("Follow-up to #7")
    assert plan(repo.collect(first)) == [[first], [second]]


def test_rework_that_the_changelog_reports_years_later_is_a_suggestion(repo):
    first = repo.fix()
    repo.time += 2 * 365 * 86_400
    rework = repo.fix_elsewhere("Use less memory")
    repo.commit("Notes", {"CHANGELOG.md": f"## 2.0.0\n\n- The defence against {CVE} is lighter (commit {rework}).\n"})
    fix = repo.collect(first)
    assert (plan(fix), suggested(fix)) == ([[first]], [rework])


def test_a_changelogs_table_of_links_ties_nothing_together(repo):
    first, other = repo.fix(), repo.fix_elsewhere()
    links = f" [1] = {URL}/commit/{other}\n [2] = https://example.org/{CVE}.html\n"
    repo.commit("Notes", {"RELEASE-NOTES": f"packet 1.1.0\n\nReferences:\n\n{links}"})
    assert plan(repo.collect(first)) == [[first]]


def test_a_merge_of_several_fixes_gives_each_its_own_commit(repo):
    repo.switch("security")
    first, _ = repo.fix(f"Check names ({CVE})"), repo.fix_elsewhere("Run nothing (CVE-2099-20002)")
    repo.merge("security", f"Merge the security fixes\n\nFixes: {CVE}\nFixes: CVE-2099-20002")
    assert plan(repo.collect(first)) == [[first]]


def test_a_tidy_follow_up_is_optional(repo):
    first = repo.fix()
    second = repo.mend(f"Clean up the check\n\nFollow-up to {first[:10]}")
    assert roles(repo.collect(first)) == {first: "required", second: "optional"}


def test_a_reverted_fix_gives_way_to_its_replacement(repo):
    first = repo.fix()
    revert = repo.do("revert", "--no-edit", first)
    fix = repo.collect(first)
    assert roles(fix) == {first: "reverted", revert: "reverted"}
    assert fix.gaps
    again = repo.edit("Bound names", COPY, CHECK.replace(">", ">=") + COPY)
    assert roles(repo.collect(first)) == {first: "reverted", revert: "reverted", again: "required"}


def test_reverting_the_revert_applies_the_fix_again(repo):
    first = repo.fix()
    again = repo.do("revert", "--no-edit", repo.do("revert", "--no-edit", first))
    assert plan(repo.collect(first)) == [[again]]


def test_a_revert_on_a_stable_branch_leaves_the_fix_standing(repo):
    main = repo.fix()
    repo.switch("1.x")
    stable = repo.do("cherry-pick", "-x", main)
    revert = repo.do("revert", "--no-edit", stable)
    assert roles(repo.collect(main)) == {main: "required", stable: "reverted", revert: "reverted"}


def test_a_reverted_merge_takes_its_members_along(repo):
    repo.switch("topic")
    first = repo.fix()
    repo.fix_elsewhere()
    repo.do("revert", "--no-edit", "-m", "1", repo.merge("topic", "Merge pull request #7 from someone/topic"))
    assert plan(repo.collect(first)) == []


def test_a_pull_request_applied_under_another_commit_resolves_to_it(repo):
    repo.switch("topic")
    proposed = repo.fix()
    repo.abandon("topic", 7)
    assert roles(repo.collect(proposed)) == {proposed: "unmerged"}
    applied = repo.fix("parse: bound names\n\nCloses #7")
    assert roles(repo.collect(proposed)) == {proposed: "unmerged", applied: "required"}


def test_a_forks_commit_is_never_discovered(repo):
    first = repo.fix()
    repo.switch("fork")
    repo.mend(f"Fix a regression\n\nFixes: {first}")
    repo.abandon("fork", 8)
    fix = repo.collect(first)
    assert (list(roles(fix)), suggested(fix)) == ([first], [])


def test_the_merge_is_found_and_its_other_members_are_suggested(repo):
    repo.switch("topic")
    first, other = repo.fix(), repo.fix_elsewhere()
    merge = repo.merge("topic", "Merge pull request #7 from someone/topic")
    fix = repo.collect(first)
    assert (roles(fix), suggested(fix)) == ({first: "required", merge: "alternative"}, [other])


def test_a_preparatory_commit_is_suggested_and_the_bug_is_not(repo):
    bug = repo.edit("Read names faster", "offset += 1", "offset++")
    helper = repo.edit(
        "Add a helper", "int read_name", "int fits_in(size_t n) {\n    return n < 64;\n}\n\nint read_name"
    )
    user = repo.edit(f"Limit names\n\nFixes: {bug}", COPY, "    if (!fits_in(length))\n        return -1;\n" + COPY)
    assert suggested(repo.collect(user)) == [helper]
