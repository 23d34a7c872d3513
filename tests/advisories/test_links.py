import pytest
from hypothesis import given
from hypothesis import strategies as st

from upfix.advisories.links import commit_page, read_link
from upfix.git.urls import upstream_name

SHA = "0123456789abcdef0123456789abcdef01234567"
HUB = "https://github.com/Acme/Tiny"
LAB = "https://lab.example.org/group/sub/tiny"
KERNEL = "https://git.kernel.org/pub/scm/linux/kernel/git"


@pytest.mark.parametrize(
    ("url", "repository"),
    [
        (f"{HUB}/commit/{SHA}", HUB),
        (f"{HUB}/commit/{SHA.upper()}.patch", HUB),
        (f"{HUB}/commit/{SHA}%29", HUB),
        (f"{HUB}.git/commit/{SHA}/src/a.c#diff-{'f' * 40}", HUB),
        (f" https://http://www.GitHub.com/Acme/Tiny/commit/{SHA}, ", HUB),
        (f"https://user:secret@github.com/Acme/Tiny/commit/{SHA}", HUB),
        (f"{HUB}/pull/7/commits/{SHA}", HUB),
        (f"{LAB}/-/commit/{SHA}", LAB),
        (f"{LAB}/-/merge_requests/3/diffs?commit_id={SHA}", LAB),
        (f"https://bitbucket.org/acme/tiny/commits/{SHA}/", "https://bitbucket.org/acme/tiny"),
        (f"https://git.kernel.org/stable/c/{SHA}", f"{KERNEL}/stable/linux.git"),
        (f"http://git.kernel.org/cgit/linux/kernel/git/a/b.git/commit/mm?h=v1&id={SHA}", f"{KERNEL}/a/b.git"),
        (
            f"https://git.example.org/gitweb/?p=tiny.git%3Ba=commitdiff%3Bh={SHA}%3Bhp=abcdef1",
            "https://git.example.org/tiny.git",
        ),
        (f"https://example.org/git/gitweb.cgi?h={SHA}&p=tiny.git", "https://example.org/git/tiny.git"),
        (f"https://git.example.org/gitweb/tiny.git/commitdiff/{SHA}", "https://git.example.org/tiny.git"),
        (f"https://acme.googlesource.com/a/tiny/+/{SHA}%5E%21/", "https://acme.googlesource.com/a/tiny"),
        (f"https://sourceforge.net/p/tiny/code/ci/{SHA}", "https://git.code.sf.net/p/tiny/code"),
    ],
)
def test_commit_links(url, repository):
    link = read_link(url)
    assert (link.kind, link.upstream, link.ref) == ("commit", repository, SHA)
    assert "secret" not in link.url


@pytest.mark.parametrize(
    ("url", "kind", "ref"),
    [
        (f"{HUB}/pull/12/files/{SHA}", "pull", "12"),
        ("https://patch-diff.githubusercontent.com/raw/Acme/Tiny/pull/12.patch", "pull", "12"),
        (f"{HUB}/compare/%40a%2Fb%401.0+1...v1.1#diff-1", "compare", "@a/b@1.0+1...v1.1"),
        (f"{HUB}/issues/12", "report", ""),
        (f"{HUB}/security/advisories/GHSA-aaaa-bbbb-cccc", "advisory", ""),
        (f"{HUB}/blob/{SHA}/commit/{SHA}", "other", ""),
        (f"{HUB}/commits/main/a.c", "other", ""),
        (f"https://git.example.org/?p=tiny.git;a=blob;h={SHA}", "other", ""),
        (f"file:///srv/a/b/commit/{SHA}", "other", ""),
    ],
)
def test_other_links(url, kind, ref):
    link = read_link(url)
    assert (link.kind, link.upstream, link.ref) == (kind, HUB if ref else "", ref)


def test_the_commit_that_brought_the_bug_is_no_fix():
    assert read_link(f"{HUB}/commit/{SHA}", ["INTRODUCED"]).kind == "introduced"


@given(
    st.lists(
        st.sampled_from(["/", "commit", "pull", "?", "p=", "id=", SHA, "7", "..", "%", "{", "-", "\n", "a"]),
        max_size=14,
    )
)
def test_any_text_is_read_and_code_links_are_https(parts):
    link = read_link("https://example.org/" + "".join(parts))
    assert bool(link.ref) == link.upstream.startswith("https://example.org")


@pytest.mark.parametrize("tag", ["DETECTION", "signature", "related", "not-applicable", "Not Applicable"])
def test_a_commit_that_is_tagged_as_something_else_is_no_fix(tag):
    assert [read_link(f"{HUB}/commit/{SHA}", tags).kind for tags in ([tag], [tag, "Patch"])] == ["other", "commit"]


@pytest.mark.parametrize(
    "upstream",
    [
        "github.com/acme/tiny",
        "gitlab.example.org/acme/libs/tiny",
        "bitbucket.org/acme/tiny",
        "acme.googlesource.com/libs/tiny",
        "git.kernel.org/pub/scm/libs/tiny",
        "git.savannah.gnu.org/git/tiny",
    ],
)
def test_a_commits_page_is_read_back_as_that_commit(upstream):
    link = read_link(commit_page(f"https://{upstream}", SHA))
    assert (upstream_name(link.upstream), link.ref) == (f"https://{upstream}", SHA)


@pytest.mark.parametrize("upstream", ["https://git.example.org/tiny", "github.com/a/b", "https://github.com/a/b\nc"])
def test_no_page_is_made_up(upstream):
    assert commit_page(upstream, SHA) == ""


@pytest.mark.parametrize(
    ("url", "kind", "repository", "ref"),
    [
        (f"https://pagure.io/tiny/c/{SHA}?branch=main", "commit", "https://pagure.io/tiny", SHA),
        (f"https://pagure.io/fork/ann/acme/tiny/c/{SHA}.patch", "commit", "https://pagure.io/forks/ann/acme/tiny", SHA),
        ("https://pagure.io/acme/tiny/pull-request/12#request_diff", "pull", "https://pagure.io/acme/tiny", "12"),
        (f"https://kernel.dance/#{SHA}", "commit", f"{KERNEL}/stable/linux.git", SHA),
        (f"https://git.kernel.org/tip/{SHA}", "commit", f"{KERNEL}/tip/tip.git", SHA),
        ("https://go.dev/cl/4102", "review", "", "go-review.googlesource.com/4102"),
        ("https://crrev.com/c/4102", "review", "", "chromium-review.googlesource.com/4102"),
        (f"https://gerrit.example.org/r/q/I{SHA}", "review", "", f"I{SHA}"),
        (
            "https://gerrit.example.org/r/c/a/b/+/7",
            "review",
            "https://gerrit.example.org/r/a/b",
            "gerrit.example.org/7",
        ),
        (
            "https://go-review.googlesource.com/c/net/+/4102/9/html/parse.go#19",
            "review",
            "https://go.googlesource.com/net",
            "go-review.googlesource.com/4102",
        ),
        ("https://example.org/c/4102", "other", "", ""),
        ("https://reviews.example.org/4102", "other", "", ""),
    ],
)
def test_links_of_pagure_gerrit_and_the_kernel(url, kind, repository, ref):
    link = read_link(url)
    assert (link.kind, link.upstream, link.ref) == (kind, repository, ref)


@given(
    st.integers(1, 10**9),
    st.sampled_from(["", "c/", "#/c/", "#change,", "c/tiny/+/", "c/7zip/a.b/+/", "#/c/a/b/+/"]),
    st.sampled_from(["", "/", "/2", "/2/src/a.c#10", "?usp=search"]),
)
def test_every_address_of_a_gerrit_change_gives_one_name(number, start, end):
    assert read_link(f"https://review.example.org/{start}{number}{end}").ref == f"review.example.org/{number}"
