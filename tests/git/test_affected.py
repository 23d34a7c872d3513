import pytest
from support import Repo

from upfix.advisories.versions import version_of_tag
from upfix.git.affected import tagged_ranges
from upfix.git.repository import Repository
from upfix.model import Advisory, Affected, CommitRange, VersionRange

TAGS = ("R_1_0", "v1.1.0", "v1.10.0rc1", "v1.10.0", "CVE-2099-0001", "v2.0.0")


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("affected") / "lib")
    for tag in TAGS:
        repo.commit(tag, {"file": tag})
        repo.git("tag", tag)
    return repo


def ends(upstream, **package):
    ranges = tagged_ranges(Repository(upstream.path), Advisory("X-1", affected=(Affected(**package),)))
    return [(span.first_affected, span.last_affected, span.fixed, span.fix_is_stated) for span in ranges]


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        (VersionRange("1.1", "1.10"), [("v1.1.0", "v1.1.0", "v1.10.0", True)]),
        (VersionRange(last_affected="1.1.0"), [("R_1_0", "v1.1.0", "v1.10.0", False)]),
        (VersionRange("1.10.0"), [("v1.10.0", "v2.0.0", "", False)]),
        (VersionRange(limit="2"), [("R_1_0", "v1.10.0", "", False)]),
        (VersionRange(fixed="7.3"), []),
        (VersionRange(fixed="soon"), []),
    ],
)
def test_versions_become_tags(upstream, span, expected):
    assert ends(upstream, ranges=(span,)) == expected


def test_commits_become_tags(upstream):
    first, fix = upstream.git("rev-parse", "v1.1.0", "CVE-2099-0001").split()
    assert ends(upstream, commit_ranges=(CommitRange((first,), (fix,)),)) == [("v1.1.0", "v1.10.0", "v2.0.0", True)]
    pseudo_version = VersionRange(fixed=f"0.0.0-20990101000000-{fix[:12]}")
    assert ends(upstream, ranges=(pseudo_version,)) == [("R_1_0", "v1.10.0", "v2.0.0", True)]


def test_versions_of_tags():
    tags = ["curl-7_50_1", "LIBXML2_2_6_1", "OpenSSL_1_1_1k", "go1.21rc2", "v3", "lib2-1.2", "before-rewrite", "r100"]
    expected = ["7.50.1", "2.6.1", "1.1.1.post11", "1.21rc2", "3", "1.2", "None", "None"]
    assert [str(version_of_tag(tag)) for tag in tags] == expected
