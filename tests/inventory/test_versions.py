"""The release to move to, and package URLs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packageurl import PackageURL

from upfix.identify.purls import PURL_TYPES, package_url
from upfix.model import Advisory, Affected, VersionRange
from upfix.releases import Package
from upfix.results import Copy, Upgrade
from upfix.scan.declared_release import judge_declared


def advisory(name, *ranges, package="lib"):
    return Advisory(name, affected=(Affected("npm", package, ranges=tuple(VersionRange(*span) for span in ranges)),))


def judged(release, *advisories):
    findings, upgrade = judge_declared(Copy("", "lib", declared_release=release), [Package("npm", "lib")], advisories)
    return [finding.status for finding in findings], upgrade


def test_the_highest_fixed_version_may_lack_a_fix_of_an_older_line():
    both_lines, new_line = advisory("A", ("", "1.9.1"), ("2.0.0", "2.0.7")), advisory("B", ("", "2.0.6"))
    assert judged("1.9.0", both_lines) == (["missing"], Upgrade("1.9.1"))
    assert judged("1.9.0", both_lines, new_line) == (["missing", "missing"], Upgrade("2.0.7"))


def test_an_upgrade_passes_over_a_flaw_that_came_in_later():
    assert judged("1.0", advisory("A", ("", "1.2")), advisory("B", ("1.1", "1.3"))) == (
        ["missing", "absent"],
        Upgrade("1.3"),
    )


def test_a_fix_that_no_release_has_is_named():
    unfixed = advisory("B", ("0.5", ""))
    assert judged("1.0", advisory("A", ("", "1.2")), unfixed) == (["missing", "missing"], Upgrade("1.2", ("B",)))
    assert judged("1.0", unfixed) == (["missing"], None)


def test_a_declared_release_is_judged_by_its_own_packages_versions_alone():
    assert judged("1.2", advisory("A", ("", "1.2")), advisory("B", ("", "9.0"), package="wrapper"))[0] == [
        "fixed",
        "unknown",
    ]
    assert judged("", advisory("A", ("", "1.2"))) == (["unknown"], None)


@pytest.mark.parametrize(
    ("packages", "upstream", "purl"),
    [
        (["npm:@babel/core"], "", "pkg:npm/%40babel/core@1.0"),
        (["PyPI:Typing_Extensions", "npm:other"], "", "pkg:pypi/typing-extensions@1.0"),
        (["Maven:org.yaml:snakeyaml"], "", "pkg:maven/org.yaml/snakeyaml@1.0"),
        (["Go:golang.org/x/net"], "", "pkg:golang/golang.org/x/net@1.0"),
        ([], "https://github.com/madler/zlib", "pkg:github/madler/zlib@1.0"),
        ([], "https://example.org/git/bzip2", "pkg:generic/bzip2@1.0?vcs_url=git%2Bhttps://example.org/git/bzip2"),
        ([], "/home/someone/lib", "pkg:generic/lib@1.0"),
        ([], "", ""),
    ],
)
def test_package_urls(packages, upstream, purl):
    assert package_url(packages, upstream, "1.0") == purl


@given(st.sampled_from(list(PURL_TYPES)), st.text("a/@:. %\udce9#?", max_size=8), st.text("1.@ /?\udce9", max_size=4))
def test_any_declared_name_gives_a_package_url_or_none(ecosystem, name, version):
    if purl := package_url([f"{ecosystem}:{name}"], "", version):
        assert purl.isascii() and " " not in purl
        assert PackageURL.from_string(purl).type == PURL_TYPES[ecosystem]
