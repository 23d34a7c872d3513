"""Collection from real repositories: by their own history, by advisories' links, and by naming a commit."""

import shutil
from dataclasses import replace

import pytest
from collect_support import URL, Upstream, osv, required, save, snapshot, source, stored

from upfix.api.collect import collect
from upfix.api.corrections import add_patches
from upfix.api.upstreams import select_fixes
from upfix.errors import UpfixError
from upfix.store.database import open_store
from upfix.store.fixes import put_fix
from upfix.store.upstreams import open_clone

A, B, C = "CVE-2030-1001", "CVE-2030-1002", "CVE-2030-1003"
VERSION = '#define TINY_VERSION "1.{}.0"\n'


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "tiny")


@pytest.fixture
def listed(tmp_path, upstream):
    """Collects these records, with no discovery."""
    return lambda *records: collect(
        [save(tmp_path / "feed", *records)], upstreams=[upstream.argument], listed_only=True
    )


def select(*ids, upstreams=(), **options):
    with open_store() as store:
        chosen = select_fixes(store, ids, upstreams, **options)
        return replace(chosen, fixes=tuple(chosen.fixes))


def git_range(*events):
    return [{"ranges": [{"type": "GIT", "repo": f"{URL}.git", "events": list(events)}]}]


def test_a_changelog_ties_cves_to_pull_requests(upstream):
    fix, test = upstream.pull(
        5, lambda: (upstream.mend("parse"), upstream.commit("Cover it", {"tests/t.c": "int t;\n"}))
    )
    old = f"Release 1.0\n  Security:\n    #4 #5  {A} to {B} -- Overflow (CWE-190)\n       #7  {C} -- Older tracker\n"
    upstream.commit("Release 1.0", {"Changes": old})
    upstream.git("tag", "R_1_0_0")
    upstream.time += 900 * 86_400
    upstream.pull(7, lambda: upstream.mend("copy"))
    mended = upstream.pull(8, lambda: upstream.mend("parse", "Guard it again"))
    upstream.commit(
        "Note it", {"Changes": f"Release 1.1\n  Bugs:\n    #8  Fix a regression from the fix for {A}\n\n{old}"}
    )
    upstream.commit("Bump zlib from 1.2 to 1.3\n\nFixes CVE-2030-9999", {"zlib.c": "int z;\n"})

    result = collect(upstreams=[upstream.argument], listed_only=True)
    assert (result.stored, result.skipped) == (3, {"no commit that fixes the code is known": 1})
    assert (required(A), required(B), required(C)) == ([fix, mended], [fix], [])
    patches = {patch.commit: patch for patch in stored(B).patches}
    assert (patches[fix].functions, patches[test].role, stored(B).advisory.cwes) == (
        ("parse",),
        "ancillary",
        ("CWE-190",),
    )
    assert stored(C).gaps[0].releases == ("R_1_0_0",)
    assert snapshot()[1][patches[fix].files[0].new_blob] == source("parse!", "copy", "grow", "shrink").encode()
    assert collect(upstreams=[upstream.argument], listed_only=True).unchanged == 3


def test_an_entry_with_no_pull_request_is_placed_by_what_came_with_it(upstream):
    words = "Fix a read past the end of the table when the index is negative"
    by_bug = upstream.mend("parse", "Guard parse\n\nTicket: 4711")
    with_entry = upstream.mend("copy", "Avoid a crash", also={"NEWS": f"* Fix a crash ({B})\n"})
    by_fragment = upstream.pull(
        3, lambda: (upstream.mend("grow"), upstream.commit("Note", {"changelog.d/a.txt": f"* {words}.\n"}))
    )[0]
    news = f"* Fix a crash ({B})\n* Overflow, bug 4711 ({A})\n* {words}.\n  {C}\n"
    upstream.commit("Join the notes", {"NEWS": news, "changelog.d/a.txt": None, "changelog.d/README": "Notes\n"})
    collect(upstreams=[upstream.argument], listed_only=True)
    assert (required(A), required(B), required(C)) == ([by_bug], [with_entry], [by_fragment])


def test_only_branches_and_tags_are_read_and_new_commits_are_picked_up(upstream):
    upstream.git("update-ref", "refs/pull/1/head", upstream.mend("parse", f"Fix {A}"))
    upstream.git("reset", "-q", "--hard", upstream.first)
    assert select(upstreams=[upstream.argument]).fixes == ()
    upstream.mend("copy", f"Fix {B}")
    assert [fix.id for fix in select(upstreams=[upstream.argument]).fixes] == [B]


def test_pull_requests_that_were_squashed_rebased_or_never_merged(upstream, listed):
    squashed = upstream.mend("parse", "Guard parse (#1)")
    upstream.git("checkout", "-q", "--detach")
    upstream.git("update-ref", "refs/pull/2/head", proposed := upstream.mend("copy"))
    upstream.git("checkout", "-q", "main")
    upstream.commit("Other work", {"lib/b.c": "int b;\n"})
    upstream.git("cherry-pick", proposed)
    rebased = upstream.git("rev-parse", "HEAD")
    upstream.git("checkout", "-q", "--detach")
    upstream.git("update-ref", "refs/pull/3/head", upstream.mend("grow"))
    listed(*(osv(f"CVE-2030-100{n}", f"{URL}/pull/{n}") for n in (1, 2, 3, 4)))
    assert (required(A), required(B), required(C)) == ([squashed], [rebased], [])
    assert "unmerged" in stored(C).gaps[0].reason
    assert "/pull/4" in stored("CVE-2030-1004").gaps[0].reason


def test_a_linked_merge_is_read_against_its_first_parent(upstream, listed):
    upstream.pull(1, lambda: upstream.mend("copy"))
    listed(osv(A, merge := upstream.git("rev-parse", "HEAD")))
    assert {patch.commit: patch.functions for patch in stored(A).patches}[merge] == ("copy",)


def test_a_range_gives_the_fix_and_what_brought_the_bug(upstream, listed):
    fix, later = upstream.mend("parse"), upstream.mend("copy")
    listed(osv(A, affected=git_range({"introduced": upstream.first}, {"fixed": fix}, {"introduced": later})))
    assert (required(A), [found.commit for found in stored(A).introduced]) == ([fix], [upstream.first])


def test_a_release_or_a_version_bump_is_not_the_fix(tmp_path, upstream, listed):
    upstream.commit("Add a version", {"lib/version.h": VERSION.format(1)})
    upstream.git("tag", "v1.1")
    fix = upstream.mend("parse", f"Guard parse\n\nFixes {B}")
    bump = upstream.commit("Bump to 1.2", {"lib/version.h": VERSION.format(2)})
    upstream.git("tag", "v1.2")
    upstream.mend("copy")
    last = upstream.mend("grow", "Rework growth")
    upstream.git("tag", "v1.3")
    versions = [{"ranges": [{"type": "SEMVER", "events": [{"fixed": "1.2.0"}]}]}]
    listed(osv(A, affected=git_range({"fixed": last})), osv(B, bump), osv(C, f"{URL}/issues/1", affected=versions))
    assert (required(A), stored(A).gaps[0].releases) == ([], ("v1.3",))
    assert (required(B), stored(B).gaps[0].releases) == ([], ("v1.2", "v1.3"))
    assert required(C) == []
    collect([tmp_path / "feed"], upstreams=[upstream.argument])
    assert (required(B), stored(B).gaps) == ([fix], ())


def test_what_the_clone_lacks_is_a_gap_and_is_tried_again(upstream, listed):
    fix = upstream.mend("parse")
    blob = upstream.git("rev-parse", "HEAD:lib/a.c")
    (loose := upstream.path / ".git/objects" / blob[:2] / blob[2:]).rename(upstream.path / "aside")
    result = listed(osv(A, "f" * 40), osv(B, fix))
    assert result.problems == (f"{A}: the clone lacks a commit: {'f' * 40}",)
    assert "lib/a.c" in stored(B).gaps[0].reason
    (upstream.path / "aside").rename(loose)
    assert (collect().stored, stored(B).gaps) == (1, ())


def test_a_shallow_clone_is_never_read_as_whole_files_added(tmp_path, upstream):
    fix = upstream.mend("parse", f"Fix {A}")
    upstream.git("clone", "-q", "--depth=1", f"file://{upstream.path}", str(tmp_path / "shallow"))
    for ids in ([], [fix]):
        with pytest.raises(UpfixError, match="shallow"):
            select(*ids, upstreams=[str(tmp_path / "shallow")])


def test_renames_and_odd_file_names(upstream, listed):
    moved = {"lib/a.c": None, "src/b.c": source("parse!", "copy", "grow", "shrink"), "src/caf\udce9.c": "int c;\n"}
    listed(osv(A, upstream.commit("Move and mend", moved)))
    files = [(file.old_path, file.path, file.functions) for file in stored(A).patches[0].files]
    assert files == [("lib/a.c", "src/b.c", ("parse",)), ("src/caf\udce9.c", "src/caf\udce9.c", ())]


def test_a_path_stands_for_its_origin_or_serves_the_commits_that_it_holds(tmp_path, upstream):
    fix = upstream.mend("parse")
    feed = save(tmp_path / "feed", osv(A, fix), osv(B, "f" * 40))
    collect([feed])
    (selected,) = select(upstreams=[str(upstream.path)]).fixes
    assert (selected.id, selected.upstreams, selected.gaps) == (A, (str(upstream.path),), ())
    assert collect([feed]).stored == 0
    upstream.git("remote", "add", "origin", "git@forge.example.org:acme/tiny.git")
    collect([feed], upstreams=[str(upstream.path)])
    assert stored(A).upstreams == (URL,)


def test_patches_outlast_their_clone_and_an_import_outlasts_new_records(tmp_path, upstream, listed):
    fix = upstream.mend("parse")
    listed(osv(A, fix))
    with open_store(tmp_path / "other") as store:
        put_fix(store, replace(stored(A), advisory=replace(stored(A).advisory, links=())))
    shutil.rmtree(upstream.path)
    for home in (None, tmp_path / "other"):
        collect([save(tmp_path / "newer", osv(A, *[fix] * (not home), details="Edited."))], home=home)
        assert (stored(A, home).advisory.description, len(stored(A, home).patches), stored(A, home).gaps) == (
            "Edited.",
            1,
            (),
        )
    collect([save(tmp_path / "newer", osv(A, fix, "f" * 40))])
    assert (required(A), len(stored(A).gaps)) == ([fix], 1)
    with open_store() as store:
        assert open_clone(store, URL, offline=True) is None


def test_a_patch_that_the_user_added_outlasts_a_newer_record(tmp_path, upstream, listed):
    linked, added = upstream.mend("parse"), upstream.mend("copy")
    listed(osv(A, linked))
    add_patches(A, [added])
    listed(osv(A, linked, details="Edited."))
    assert required(A) == [linked, added]
    listed(osv(A, details="The link was wrong."))
    assert (listed(osv(A, details="The link was wrong.")).stored, required(A)) == (0, [added])


def test_selection_by_id_and_alias(upstream, listed):
    listed(
        osv("GHSA-aaaa-bbbb-cccc", upstream.mend("parse"), aliases=[A]),
        osv(C, upstream.mend("grow"), withdrawn="2030-02-01"),
    )
    upstream.mend("copy", f"Fix {B}")
    assert [fix.id for fix in select().fixes] == [A]
    chosen = select("ghsa-AAAA-bbbb-cccc", B.lower(), A, upstreams=[upstream.argument])
    assert ([fix.id for fix in chosen.fixes], chosen.named_upstreams) == ([A, B], (URL,))
    assert select(listed=[URL]).named_upstreams == (URL,)
    for name, cause in ((C, "withdrawn"), ("CVE-2030-7777", "not in the store"), ("abcdef12", "no one commit")):
        with pytest.raises(UpfixError, match=cause):
            select(name)


@pytest.mark.parametrize(("argument", "cause"), [("nowhere", "neither a folder"), (".", "not a git"), (URL, "offline")])
def test_a_bad_upstream(tmp_path, monkeypatch, argument, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UpfixError, match=cause):
        collect(upstreams=[argument])


def test_a_named_commit_is_required_and_has_upstreams_backports(upstream):
    fix = upstream.mend("parse")
    upstream.mend("copy", "Guard parse")
    upstream.git("checkout", "-q", "-b", "stable", upstream.first)
    upstream.git("cherry-pick", "-x", fix)
    backport = upstream.git("rev-parse", "HEAD")
    upstream.git("checkout", "-q", "--detach")
    example = upstream.commit("Mend the example", {"examples/demo.c": source("demo!"), "README": "Words\n"})
    one, other = select(fix[:9].upper(), example, upstreams=[upstream.argument]).fixes
    (step,) = one.steps(URL)
    assert (one.id, [mirror.commit for mirror in step.mirrors]) == (fix, [backport])
    assert [file.path for file in other.steps(URL)[0].patch.files if not file.ancillary] == ["examples/demo.c"]
    assert select().fixes == ()
    collect([fix])
    assert [found.id for found in select().fixes] == [fix]


def test_bug_fixes_are_stored_for_training_and_are_no_findings(upstream):
    fixes = [upstream.mend(name, f"Fix a crash in {name}") for name in ("parse", "copy", "grow")]
    for message in ("Fix a typo", "Add a feature", f"Fix {A}"):
        upstream.mend("shrink", message)
    assert collect(upstreams=[upstream.argument], bug_fixes=2).stored == 2
    assert {name: fix.patches[0].functions for name, fix in snapshot()[0].items()} == {
        fixes[1]: ("copy",),
        fixes[2]: ("grow",),
    }
    assert [fix.id for fix in select(upstreams=[upstream.argument]).fixes] == [A]


def test_a_fixed_version_in_prose_gives_the_release_and_the_one_before(tmp_path, upstream):
    upstream.git("tag", "v1.1")
    fix = upstream.mend("parse")
    upstream.git("tag", "v1.2")
    texts = {A: "An overflow. Fixed in 1.2.", B: "Tiny before 1.1.9, as used in Viewer before 1.2, overflows."}
    records = (osv(name, f"{URL}/issues/1", details=text) for name, text in texts.items())
    collect([save(tmp_path / "feed", *records)], upstreams=[upstream.argument])
    assert (required(A), required(B), stored(B).upstreams) == ([fix], [], (URL,))


@pytest.mark.parametrize("message", ["Merge pull request from {}\n\nGuard it", "Guard it\n\nFixes {}"])
def test_a_fix_that_names_only_the_ghsa_is_found_behind_a_linked_version_bump(tmp_path, upstream, message):
    ghsa = "GHSA-aaaa-bbbb-cccc"
    upstream.commit("Add a version", {"lib/version.h": VERSION.format(1)})
    fix = upstream.mend("parse", message.format(ghsa))
    upstream.mend("copy", f"Guard copy, similar to {ghsa}")
    bump = upstream.commit("Bump to 1.2", {"lib/version.h": VERSION.format(2)})
    collect([save(tmp_path / "feed", osv(ghsa, bump, aliases=[A]))], upstreams=[upstream.argument])
    assert (required(A), stored(A).gaps) == ([fix], ())
