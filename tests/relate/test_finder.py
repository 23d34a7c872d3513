"""Advisories that name no commit: the search for it, the marks on what it takes, and confirming that."""

import json
import os

import pytest
import sites
from collect_support import URL, git_backend, osv, required, save, serving, source, stored
from support import Repo, upfix, upfix_json

from upfix.api import corrections
from upfix.api.collect import collect
from upfix.git import cache

A, B = "CVE-2031-1001", "CVE-2031-1002"
PARTS = ("cookie", "header", "socket", "archive")
COOKIES = "A negative length in a cookie lets attackers read memory."
VAGUE = "Tiny has a flaw of unknown impact."
GO_SYMBOLS = {"package": {"ecosystem": "Go"}, "ecosystem_specific": {"imports": [{"symbols": ["Reader.read_header"]}]}}


class Project(Repo):
    """Has a file for each part, and is at release 1.0."""

    def __init__(self, path):
        super().__init__(path / "served/tiny")
        self.feed = path / "feed"
        self.commit("Start", {f"lib/{part}.c": source(f"read_{part}") for part in PARTS})
        self.git("tag", "v1.0")

    def change(self, part, message, function=None):
        path = self.path / f"lib/{part}.c"
        if function:
            return self.commit(message, {path: path.read_text() + source(function)})
        return self.commit(message, {path: path.read_text().replace(source(f"read_{part}"), source(f"read_{part}!"))})

    def release(self, version):
        self.commit(f"Release {version}", {"NEWS": f"{version}\n"})
        self.git("tag", f"v{version}")

    def merge(self, message, work):
        self.git("checkout", "-qb", "topic")
        result = work()
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--no-ff", "-m", message, "topic")
        self.git("branch", "-qD", "topic")
        return result

    def collect(self, *records, **options):
        collect([save(self.feed, *records)], upstreams=[f"{URL}={self.path}"], jobs=1, **options)


def advisory(details, *events, name=A, link=URL, **package):
    """`events` are those of OSV. By default, everything before 1.1 is affected."""
    events = events or ({"introduced": "0"}, {"fixed": "1.1"})
    affected = [{"ranges": [{"type": "ECOSYSTEM", "events": events}], **package}]
    return osv(name, link, details=details, affected=affected)


def suggested(name=A):
    return [suggestion.commit for suggestion in stored(name).suggestions]


def certainties(name=A):
    return {patch.commit: patch.certainty for patch in stored(name).patches}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def fix(project):
    """The commit that was inferred for A, among others of its release."""
    project.change("socket", "Retry on timeouts")
    commit = project.change("cookie", "Reject a negative cookie length")
    project.change("archive", "Support nested folders")
    project.release("1.1")
    project.collect(advisory(COOKIES))
    return commit


def test_the_commit_that_clearly_leads_is_an_inferred_patch_with_its_reasons(fix):
    (patch,) = stored(A).patches
    assert (patch.commit, patch.role, patch.certainty, stored(A).gaps) == (fix, "required", "inferred", ())
    assert patch.reason.split("; ")[:3] == [
        "new in v1.1",
        "its files or functions are named for read, cookie",
        "like the advisory, it says cookie, length, negative",
    ]


def test_close_rivals_are_only_suggested_best_first(project):
    other = project.change("socket", "Retry on timeouts")
    first = project.change("cookie", "Reject a negative cookie length")
    project.time += 5 * 86_400
    second = project.change("cookie", "Reject a negative length in a cookie", "read_cookie_jar")
    project.release("1.1")
    project.collect(advisory(COOKIES))
    assert (required(A), set(suggested()[:2]), suggested()[2]) == ([], {first, second}, other)
    assert stored(A).gaps


@pytest.mark.parametrize(
    ("message", "details", "extra"),
    [
        ("Adjust", "Memory is corrupted in lib/header.c.", {}),
        ("Adjust", "The function `read_header` reads too far.", {}),
        ("Fix it", VAGUE, GO_SYMBOLS),
        ("Adjust\n\nCloses #71", VAGUE, {"link": f"{URL}/issues/71"}),
        ("Merge commit from fork", VAGUE, {}),
        ("Avoid backtracking", "A regular expression denial of service.", {}),
    ],
)
def test_each_kind_of_evidence_picks_the_fix_among_commits_that_have_none(project, message, details, extra):
    project.change("socket", "Retry")
    project.time += 30 * 86_400
    fix = project.change("header", message)
    project.change("archive", "Nest")
    project.time += 30 * 86_400
    project.release("1.1")
    project.collect(advisory(details, **extra), advisory(VAGUE, name=B))
    assert required(A) == [fix]
    assert required(B) == [fix] * ("fork" in message)


def test_the_only_change_of_code_is_taken_but_a_release_commit_is_not(project):
    fix = project.change("header", "Adjust")
    project.release("1.1")
    project.commit("Release 1.2", {"lib/built.c": 'const char *built = "today";\n'})
    project.git("tag", "v1.2")
    project.collect(advisory(VAGUE), advisory(VAGUE, {"introduced": "0"}, {"fixed": "1.2"}, name=B))
    assert (required(A), required(B)) == ([fix], [])


@pytest.mark.parametrize("events", [[{"fixed": "1.2"}], [{"last_affected": "1.0"}]])
def test_a_commit_outside_the_releases_that_are_said_to_be_fixed_is_only_suggested(project, events):
    match = project.change("cookie", "Reject a negative cookie length")
    project.release("1.1")
    project.change("socket", "Retry on timeouts")
    project.release("1.2")
    project.collect(advisory(COOKIES, {"introduced": "0"}, *events, link=f"{URL}/releases/tag/v1.0"))
    assert (required(A), suggested()[0]) == ([], match)
    assert stored(A).suggestions[0].reason.startswith("new in v1.1, which is not known to have the fix")


def test_a_commit_that_names_a_linked_issue_is_suggested_where_no_version_is_given(project):
    match = project.change("socket", "Retry\n\nFixes #71")
    project.change("header", "Adjust\n\nFixes #710")
    project.collect(advisory(VAGUE, {"introduced": "0"}, link=f"{URL}/issues/71") | {"details": "Fixed in 9.9."})
    assert (required(A), suggested()) == ([], [match])


def test_a_commit_that_upstream_gives_to_another_advisory_is_only_suggested(project):
    theirs = project.change("cookie", f"Reject a negative cookie length ({B})")
    project.release("1.1")
    project.collect(advisory(COOKIES))
    assert (required(A), suggested()) == ([], [theirs])


def test_a_go_pseudo_version_gives_the_commit(project):
    project.change("socket", "Retry")
    fix = project.change("header", "Adjust")
    project.change("archive", "Nest")
    project.release("1.1")
    project.collect(advisory(VAGUE, {"introduced": "0"}, {"fixed": f"1.0.1-0.20200916122640-{fix[:12]}"}))
    assert required(A) == [fix]


def test_tags_that_no_later_release_holds_still_bound_the_search(project):
    project.change("cookie", "Reject a negative cookie length")
    for version in ("1.1", "1.2", "1.3"):
        latest = project.change("socket", f"Retry in round {version[-1]}", f"retry_{version[-1]}")
        project.git("checkout", "-q", "--detach")
        project.release(version)
        project.git("checkout", "-q", "main")
    project.collect(advisory(COOKIES, {"introduced": "0"}, {"fixed": "1.3"}))
    assert required(A) == [latest]


def test_a_pull_requests_commits_to_the_same_file_come_with_the_fix(project):
    def work():
        fix = project.change("cookie", "Reject a negative cookie length")
        project.change("socket", "Retry on timeouts")
        return [fix, project.change("cookie", "Address review", "read_cookie_jar")]

    commits = project.merge("Merge pull request #3 from acme/topic", work)
    project.release("1.1")
    project.collect(advisory(COOKIES))
    assert required(A) == commits


def test_a_backport_is_no_rival_and_is_as_uncertain_as_the_fix(project):
    project.change("socket", "Retry on timeouts")
    fix = project.change("cookie", "Reject a negative cookie length")
    project.release("1.1")
    project.git("checkout", "-qb", "stable", "v1.0")
    project.git("cherry-pick", fix)
    backport = project.git("rev-parse", "HEAD")
    project.release("1.0.1")
    project.git("checkout", "-q", "main")
    project.collect(
        advisory(COOKIES, {"introduced": "0"}, {"fixed": "1.0.1"}, {"introduced": "1.1a1"}, {"fixed": "1.1"})
    )
    assert (required(A), certainties()) == ([fix], {fix: "inferred", backport: "inferred"})
    corrections.confirm_patches(A, [fix[:8]])
    assert certainties() == {fix: "stated", backport: "stated"}


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_commit_that_is_another_advisorys_is_no_rival(project, is_linked):
    theirs = project.change("cookie", "Reject a negative cookie length")
    ours = project.change("header", "Prevent a wrong state")
    project.release("1.1")
    project.collect(advisory(VAGUE))
    assert required(A) == []
    project.collect(advisory(COOKIES, name=B, link=theirs if is_linked else URL), advisory(f"{VAGUE} Upgrade."))
    assert (required(A), required(B)) == ([ours], [theirs])


def test_where_nothing_leads_another_advisorys_fix_is_suggested_first(project):
    shared = project.change("cookie", "Stop at a negative cookie length")
    project.change("header", "Adjust")
    project.change("archive", "Nest")
    project.release("1.1")
    project.collect(advisory(VAGUE), advisory(COOKIES, name=B))
    assert (required(A), required(B), suggested()[0]) == ([], [shared], shared)
    assert stored(A).suggestions[0].reason == f"new in v1.1; it seems to fix {B} too"


def test_two_merges_of_security_forks_are_two_suggestions(project):
    merges = {project.change(part, "Merge commit from fork") for part in ("cookie", "header")}
    project.release("1.1")
    project.collect(advisory(VAGUE))
    assert (required(A), set(suggested())) == ([], merges)


def test_a_follow_up_that_names_the_advisory_does_not_stand_for_the_released_fix(project):
    fix = project.change("cookie", "Reject a negative cookie length")
    project.change("socket", "Retry on timeouts")
    project.release("1.1")
    follow_up = project.change("header", f"Fix {A} in headers too")
    project.collect(advisory(COOKIES))
    assert (set(required(A)), certainties()) == ({fix, follow_up}, {fix: "inferred", follow_up: "stated"})


def test_a_changelog_entry_finds_its_commit_and_still_clears_its_release(project, tmp_path):
    fix = project.change("cookie", "Stop reading at a bad size")
    project.commit("Nest", {"lib/archive.c": source("a", "b", "c", "d")})  # large enough to date a copy by
    project.change("socket", "Retry on timeouts")
    project.commit("Release 1.1", {"NEWS": f"# 1.1\n- {A}: `read_cookie` took a negative length.\n"})
    project.git("tag", "v1.1")
    collect(upstreams=[f"{URL}={project.path}"])
    assert certainties() == {fix: "inferred"}
    trees = (project.export(tag, tmp_path / tag) for tag in ("v1.0", "v1.1"))
    assert [upfix_json("scan", tree)["findings"][0]["status"] for tree in trees] == ["missing", "fixed"]


def test_a_backport_that_no_changelog_lists_points_to_confirm(project, tmp_path):
    project.commit("Nest", {"lib/archive.c": source("a", "b", "c", "d")})
    project.release("1.0.1")
    fix = project.change("cookie", "Stop reading at a bad size")
    project.change("socket", "Retry on timeouts")
    project.commit("Release 1.1", {"NEWS": f"# 1.1\n- {A}: `read_cookie` took a negative length.\n"})
    project.git("tag", "v1.1")
    collect(upstreams=[f"{URL}={project.path}"])
    tree = project.export(fix, tmp_path / "tree")
    (finding,) = upfix_json("scan", tree, status=1)["findings"]
    assert finding["status"] == "unknown"
    assert f"`upfix correct {A} --confirm {fix[:10]}`" in finding["reason"]
    upfix("correct", A, "--confirm", fix, status=0)
    assert upfix_json("scan", tree, status=0)["findings"][0]["status"] == "fixed"


@pytest.fixture
def inferred(project):
    fix = project.change("cookie", "Reject a negative cookie length")
    project.change("socket", "Retry on timeouts")
    project.release("1.1")
    project.collect(advisory(COOKIES))
    assert certainties() == {fix: "inferred"}
    return fix


def test_graphs_ports_and_datasets_mark_an_inferred_patch(project, inferred, tmp_path):
    for form in ("dot", "mermaid", "svg"):
        assert "required, inferred" in upfix("show", A, "--format", form, status=0).stdout
    (patch,) = upfix_json("fix", project.export("v1.0", tmp_path / "tree"))["patches"]
    assert patch["certainty"] == "inferred"
    upfix("export", "--format", "site", A, tmp_path / "site", status=0)
    assert "only inferred patches: 1" in upfix("export", "--format", "pairs", status=2).stderr
    assert json.loads(upfix("export", "--format", "pairs", "--inferred").stdout)["certainty"] == "inferred"


@pytest.mark.parametrize("export", [["-o", "fixes.pack"], ["-o", "fixes.jsonl", "--inferred"]])
def test_an_imported_patch_stays_inferred_through_a_collect(project, inferred, tmp_path, monkeypatch, export):
    upfix("export", *export, cwd=tmp_path, status=0)
    monkeypatch.setenv("UPFIX_HOME", str(tmp_path / "other"))
    upfix("import", tmp_path / export[1], status=0)
    assert certainties() == {inferred: "inferred"}
    project.collect(advisory(COOKIES))
    assert certainties() == {inferred: "inferred"}


def test_a_linked_commit_or_listed_only_means_no_search(project):
    linked = project.change("socket", "Retry on timeouts")
    project.change("cookie", "Reject a negative cookie length")
    project.release("1.1")
    project.collect(advisory(COOKIES, name=B), listed_only=True)
    assert (stored(B).patches, stored(B).suggestions) == ((), ())
    project.collect(advisory(COOKIES, link=linked))
    assert certainties() == {linked: "stated"}


def test_a_clone_that_lacks_a_candidates_file_takes_nothing_and_says_why(project, tmp_path):
    fix = project.change("cookie", "Reject a negative cookie length")
    project.git("tag", "v1.1")
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--bare", "--filter=blob:none", project.path.as_uri(), str(tmp_path / "partial"))
    collect([save(project.feed, advisory(COOKIES))], upstreams=[f"{URL}={tmp_path / 'partial'}"])
    assert (required(A), suggested()) == ([], [fix])
    assert any("cannot read lib/cookie.c" in gap.reason for gap in stored(A).gaps)


def test_a_clone_without_blobs_fetches_for_all_advisories_together_and_needs_no_gitmodules(
    project, tmp_path, monkeypatch
):
    fixes = [project.change(part, f"Reject a negative {part} length") for part in PARTS]
    project.commit("Name a submodule", {".gitmodules": '[submodule "dep"]\n\tpath = dep\n\turl = ../dep\n'})
    (project.path / "dep").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{fixes[0]},dep")
    project.release("1.1")
    names = [f"CVE-2031-200{number}" for number in range(len(PARTS))]
    monkeypatch.delenv("UPFIX_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(cache, "_SMALL_COMMITS", 1)
    with serving(git_backend(project.path.parent)) as (address, requests):
        url = f"{address}/tiny"
        records = [advisory(COOKIES.replace("cookie", p), name=n, link=url) for p, n in zip(PARTS, names, strict=True)]
        monkeypatch.setenv("UPFIX_OSV_API", f"{address}/osv")
        collect([save(project.feed, *records)], upstreams=[url], jobs=1)
    assert [required(name) for name in names] == [[fix] for fix in fixes]
    # The clone, the changelogs and the candidates.
    assert sum(request.path.endswith("/info/refs") for request in requests) <= 4


def test_show_and_the_port_mark_an_inferred_patch_until_it_is_confirmed(project, fix, tmp_path):
    def ported(name):
        tree = Repo(project.export("v1.0", tmp_path / name))
        tree.commit("Import", {})
        done = upfix("fix", tree.path, A, "--commit")
        assert tree.git("log", "-1", "--format=%s") == "Reject a negative cookie length"
        return done.stdout + done.stderr, tree.git("log", "-1", "--format=%b")

    shown = upfix("show", A).stdout
    assert f"{fix[:8]} required, inferred" in shown
    assert f"upfix correct {A} --confirm {fix[:12]}" in shown
    assert upfix_json("show", A)["patches"][0]["certainty"] == "inferred"
    report, message = ported("before")
    assert "inferred, so check that it is the fix" in report
    assert "[upfix: inferred to be the fix; no source ties this commit to the advisory]" in message

    (patch,) = upfix_json("correct", A, "--confirm", fix[:8])["patches"]
    assert (patch["certainty"], patch["reason"]) == ("stated", "the user confirmed it")
    assert "inferred" not in "".join([upfix("show", A).stdout, *ported("after")])


@pytest.mark.parametrize("confirm", [corrections.confirm_patches, corrections.add_patches])
def test_a_confirmed_patch_outlasts_a_search_that_no_longer_takes_it(project, fix, confirm):
    assert confirm(A, [fix]) == confirm(A, [fix])
    project.collect(
        advisory(VAGUE, {"introduced": "0"}, {"last_affected": "1.0"}) | {"modified": "2031-01-01T00:00:00Z"}
    )
    assert (stored(A).advisory.description, certainties(), stored(A).gaps) == (VAGUE, {fix: "stated"}, ())


def test_a_dropped_patch_is_not_inferred_again(project, fix):
    corrections.drop_patches(A, [fix])
    project.change("header", "Go on")
    project.collect(advisory(COOKIES))
    assert stored(A).patches == ()
    assert stored(A).gaps


def test_the_site_marks_and_confirms_an_inferred_patch(fix):
    with sites.serving(os.environ["UPFIX_HOME"]) as site:
        assert 'class="tag inferred"' in site.get(f"/fixes/{A}").text
        page = site.post(f"/fixes/{A}", data={"action": "confirm", "commits": fix})
        assert (page.status_code, 'class="tag inferred"' in page.text) == (200, False)
    assert certainties() == {fix: "stated"}
