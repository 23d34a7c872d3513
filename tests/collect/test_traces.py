"""Commits that are reached through a code review, or through a distribution's patches and trackers."""

import pytest
from collect_support import URL, Upstream, osv, required, save, snapshot, stored
from support import write_files

from upfix.api.collect import collect

A, B = "CVE-2030-1001", "CVE-2030-1002"
REVIEW = "https://tiny-review.googlesource.com"
SUBJECT = "Refuse a negative size in the parser"


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path / "tiny")


def folder(tmp_path, files):
    return write_files(tmp_path / "source", files)


def as_patch(upstream, *revisions):
    return upstream.git("format-patch", "--stdout", *revisions) + "\n"


@pytest.mark.parametrize("link", ["c/tiny/+/4102", "#/c/4102/", f"q/I{'a' * 40}"])
def test_a_review_leads_to_the_commit_that_names_it(tmp_path, upstream, link):
    upstream.mend("copy", "Guard copy\n\nReviewed-on: https://other-review.googlesource.com/4102")
    fix = upstream.mend("parse", f"Guard parse\n\nChange-Id: I{'a' * 40}\nReviewed-on: {REVIEW}/4102")
    upstream.mend("grow", f"Guard grow\n\nReviewed-on: {REVIEW}/41020")
    collect([save(tmp_path / "feed", osv(A, f"{REVIEW}/{link}"))], upstreams=[upstream.argument])
    assert (required(A), stored(A).upstreams, stored(A).gaps) == ([fix], (URL,), ())


def test_a_review_that_no_trailer_names_leaves_a_linked_fix_whole(tmp_path, upstream):
    fix = upstream.mend("parse")
    collect([save(tmp_path / "feed", osv(A, fix, f"{REVIEW}/4102"))], upstreams=[upstream.argument])
    assert (required(A), stored(A).gaps) == ([fix], ())


def test_a_folder_of_patches_gives_their_commits_and_keeps_them(tmp_path, upstream):
    first, second, third = upstream.mend("parse"), upstream.mend("copy"), upstream.mend("grow")
    files = {
        f"{A}-1.patch": as_patch(upstream, "-1", first),
        f"{A}-2.patch": as_patch(upstream, "-1", second).partition("\n")[2],  # as `gbp pq` writes it, with no id
        "grow.patch": f"CVE: {B}\nUpstream-Status: Backport [{URL}/commit/{third}]\n{upstream.git('diff', 'HEAD^')}\n",
        "typos.patch": as_patch(upstream, "-1", third),
        "series": "grow.patch\n",
    }
    assert collect([folder(tmp_path, files)], upstreams=[upstream.argument]).problems == ()
    assert {name: required(name) for name in snapshot()[0]} == {A: [first, second], B: [third]}
    collect([tmp_path / "source"])
    assert required(A) == [first, second]


def test_the_upstream_of_a_patch_may_be_named_later(tmp_path, upstream):
    fix = upstream.mend("parse")
    collect([folder(tmp_path, {f"{A}.patch": as_patch(upstream, "-1")})])
    assert stored(A).upstreams == ()
    collect(upstreams=[upstream.argument])
    assert required(A) == [fix]


@pytest.mark.parametrize("message", [f"{SUBJECT} (#7)", f"Harden (#7)\n\n* {SUBJECT}\n\n* Tidy up"])
def test_a_patch_from_a_fork_leads_to_upstreams_squash(tmp_path, upstream, message):
    fork = Upstream(tmp_path / "fork")
    original = fork.mend("parse", SUBJECT)
    patch = as_patch(fork, "-1").replace("\n---\n", f"\nOrigin: {URL}/commit/{original}\n---\n", 1)
    upstream.mend("copy")
    squash = upstream.mend("parse", message)
    assert collect([folder(tmp_path, {f"{A}.patch": patch})], upstreams=[upstream.argument]).problems == ()
    assert (required(A), stored(A).gaps) == ([squash], ())


def test_another_projects_patch_with_a_common_subject_is_not_tied(tmp_path, upstream):
    upstream.mend("parse", "Fix a memory leak")
    patch = "Date: Mon, 1 Jan 2001 00:00:00 +0000\nSubject: Fix a memory leak\n---\n"
    collect([folder(tmp_path, {f"{A}.patch": patch})], upstreams=[upstream.argument])
    assert stored(A).upstreams == ()


def test_trackers_in_a_folder(tmp_path, upstream):
    first, second = upstream.mend("parse"), upstream.mend("copy")
    notes = f"\tNOTE: Introduced by: {URL}/commit/{upstream.first}\n\tNOTE: Fixed by: {URL}/commit/{first} (v1.1)\n"
    files = {
        "data/CVE/list": f"{A} (An overflow)\n\t- tiny 1.1-1\n{notes}",
        f"retired/{B}": f"Candidate: {B}\n\nPatches_tiny:\n upstream: {URL}/commit/{second}\n",
    }
    collect([folder(tmp_path, files)], upstreams=[upstream.argument])
    assert (required(A), required(B)) == ([first], [second])
    assert [introduction.commit for introduction in stored(A).introduced] == [upstream.first]


def test_a_mainline_clone_need_not_hold_the_kernels_stable_backports(tmp_path, upstream):
    fix = upstream.mend("parse")
    pairs = f"6.1:{upstream.first}:6.1.9:{'b' * 40}\n6.1:{upstream.first}:6.2:{fix}\n"
    assert collect([folder(tmp_path, {f"{A}.dyad": pairs})], upstreams=[upstream.argument]).problems == ()
    assert (required(A), stored(A).gaps) == ([fix], ())
