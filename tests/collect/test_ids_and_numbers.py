"""Advisories that a history names by other ids than a CVE, and numbers that mean different things by forge."""

import pytest
from collect_support import URL, Upstream, osv, required, save, snapshot, stored

from upfix.api.collect import collect

A, B = "CVE-2030-1001", "CVE-2030-1002"
GHSA = "GHSA-2222-3333-4444"


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "tiny")


def release(upstream, entry):
    upstream.commit("Release 1.1", {"NEWS": f"1.1\n---\n\n* {entry}\n"})
    upstream.git("tag", "v1.1")


def collected(upstream):
    collect(upstreams=[upstream.argument])
    return {name: fix.advisory.aliases for name, fix in snapshot()[0].items()}


def test_a_ghsa_in_the_changelog_is_an_advisory(upstream):
    fix = upstream.pull(7, lambda: upstream.mend("parse"))
    release(upstream, f"Fix an overflow ([advisory]({URL}/security/advisories/{GHSA}), #7)")
    assert collected(upstream) == {GHSA: ()}
    assert required(GHSA) == [fix]


def test_a_ghsa_beside_a_cve_is_its_alias(upstream):
    fix = upstream.mend("parse", f"Merge pull request from {GHSA}")
    release(upstream, f"Fix an overflow ({A}, {GHSA})")
    assert collected(upstream) == {A: (GHSA,)}
    assert required(A) == [fix]


def test_a_private_forks_merge_joins_the_cve_that_its_commits_claim(upstream):
    fix = upstream.pull(7, lambda: upstream.mend("parse", f"Guard parse ({A})"), title=f"Fix {GHSA}")
    assert collected(upstream) == {A: (GHSA,)}
    assert required(A) == [fix]


def test_other_projects_advisories_are_not_taken_up(upstream):
    upstream.mend("parse", "Avoid a call that RUSTSEC-2030-0001 is about")
    release(upstream, f"Work around https://github.com/other/project/security/advisories/{GHSA}")
    assert collected(upstream) == {}


def test_any_id_of_an_advisory_is_sought(tmp_path, upstream):
    fix = upstream.mend("parse", "Guard parse (RUSTSEC-2030-0001)")
    bump = upstream.commit("Say so", {"NEWS": "Safer.\n"})
    collect([save(tmp_path / "feed", osv("RUSTSEC-2030-0001", bump))], upstreams=[upstream.argument])
    assert required("RUSTSEC-2030-0001") == [fix]


def test_an_entry_that_only_refers_to_a_cve_gives_it_no_patch(upstream):
    upstream.pull(7, lambda: upstream.mend("copy", "Deprecate copy"))
    release(upstream, f"Deprecate copy. Check your own code for the issue described in {A}. (#7)")
    assert collected(upstream) == {A: ()}
    assert (required(A), stored(A).gaps[0].releases) == ([], ("v1.1",))


@pytest.mark.parametrize("issue", ["#398", ":issue:`398`", f"{URL}/-/issues/398"])
@pytest.mark.parametrize("evidence", ["trailer", "ref"])
def test_an_issue_is_not_the_merge_request_with_its_number(upstream, issue, evidence):
    upstream.git("checkout", "-q", "-b", "topic")
    unrelated = upstream.mend("copy")
    upstream.git("checkout", "-q", "main")
    trailer = "\n\nSee merge request acme/tiny!398" if evidence == "trailer" else ""
    upstream.git("merge", "-q", "--no-ff", "-m", f"Merge branch 'topic'{trailer}", "topic")
    if evidence == "ref":
        upstream.git("update-ref", "refs/merge-requests/398/head", unrelated)
    fix = upstream.mend("parse", "Refuse negative sizes\n\nCloses #398")
    upstream.commit("Release 1.1", {"NEWS": f"1.1\n---\n\n* Overflow ({issue}, {A})\n* Crash (!398, {B})\n"})
    upstream.git("tag", "v1.1")
    collected(upstream)
    assert (required(A), required(B)) == ([fix], [unrelated])


def test_a_changelog_that_cannot_be_read_leaves_the_linked_commit_and_a_gap(tmp_path, upstream):
    fix = upstream.mend("parse")
    release(upstream, f"Fix an overflow ({A})")
    blob = upstream.git("rev-parse", "HEAD:NEWS")
    (upstream.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (problem,) = collect([save(tmp_path / "feed", osv(A, fix))], upstreams=[upstream.argument]).problems
    assert "cannot read NEWS" in problem
    assert required(A) == [fix]
    assert [gap.reason.partition(":")[0] for gap in stored(A).gaps] == ["the clone lacks a file's content"]


@pytest.mark.parametrize(
    ("count", "message", "is_taken"), [(4, "Set a flag", False), (3, "Set a flag", True), (4, f"Fix {A}", True)]
)
def test_a_pull_request_far_too_small_for_its_entry_is_only_suggested(upstream, count, message, is_taken):
    commit = upstream.pull(7, lambda: upstream.mend("parse", message))
    release(upstream, f"#7: Fixed input validation ({', '.join(f'CVE-2030-100{n + 1}' for n in range(count))})")
    collected(upstream)
    assert required(A) == ([commit] if is_taken else [])
    assert (commit in [suggestion.commit for suggestion in stored(A).suggestions]) != is_taken


@pytest.mark.parametrize("links_the_fix", [True, False])
def test_a_releases_pull_request_yields_to_a_link_into_it(tmp_path, upstream, links_the_fix):
    def work():
        commits = [upstream.mend(name, f"Guard {name} (#{n})") for n, name in enumerate(("parse", "copy", "grow"), 1)]
        upstream.commit("Release 1.1", {"NEWS": "1.1\n"})
        return commits

    commits = upstream.pull(9, work)
    links = [f"{URL}/pull/9", f"{URL}/pull/2"] if links_the_fix else [f"{URL}/pull/9"]
    collect([save(tmp_path / "feed", osv(A, *links))], upstreams=[upstream.argument], listed_only=True)
    assert required(A) == ([commits[1]] if links_the_fix else commits)
