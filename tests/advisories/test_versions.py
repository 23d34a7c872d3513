import json
import random

import pytest

from upfix.advisories import cve5, nvd, osv
from upfix.advisories.versions import parse_version, ranges_in_text
from upfix.model import Affected, CommitRange, VersionRange

A, B = "a" * 40, "b" * 40


def test_versions_sort_as_their_projects_mean_them():
    names = "1.0.2 1.0.2a 1.0.2z 1.0.2za 1_1_0 2.0.0-0 2.0.0-next.3 2.0.0-next.12 2.0.0-alpha.1 2.0b2 v2.0.0-rc.1"
    names = [*names.split(), "2.0.0.Final", "2.0p1", "2.0.1+incompatible", "2-9-0", "2.10"]
    assert sorted(set(names), key=parse_version) == names


@pytest.mark.parametrize("text", ["", "n/a", "4.x", "1.2.x", "1.2.*", "11 and 12", "1da177e4c3f4", "9" * 5000])
def test_what_is_no_version(text):
    assert parse_version(text) is None


def test_no_text_breaks_the_parsers():
    chance = random.Random(1)
    pieces = [*"0123456789....--_+~ <>=,xvapz*٣²", "rc", "before ", " to ", "post", "affected "]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(9)))
        version = parse_version(text)
        assert version is None or parse_version(f" {text.upper()} ") == version
        assert not ranges_in_text(text) or any(map(str.isdigit, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">= 7.0.0, < 7.2.6", VersionRange("7.0.0", "7.2.6")),
        (">=1.8.0-rc.1,<=3.3", VersionRange("1.8.0-rc.1", last_affected="3.3")),
        ("< 2.0.0-next.193", VersionRange(fixed="2.0.0-next.193")),
        ("All versions prior to 1.4", VersionRange(fixed="1.4")),
        ("1.3 and earlier", VersionRange(last_affected="1.3")),
        ("4.10 to 5.6", VersionRange("4.10", last_affected="5.6")),
        ("Fixed in Lib 1.0.2t (Affected 1.0.2-1.0.2s)", VersionRange("1.0.2", "1.0.2t")),
        ("1.2.3", None),
        ("See the advisory", None),
    ],
)
def test_ranges_in_words(text, expected):
    assert ranges_in_text(text) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">= 1.0, < 1.2 || >= 2.0, < 2.1", [("1.0", "1.2"), ("2.0", "2.1")]),
        ("< 1.2.3, >= 2.0.0, < 2.0.5", [("", "1.2.3"), ("2.0.0", "2.0.5")]),
        ("before 1.2.3 and 2.0 before 2.0.5", [("", "1.2.3"), ("2.0", "2.0.5")]),
        ("Fixed in 1.2.3, 1.3.1 and 2.0.5", [("", "1.2.3"), ("1.3", "1.3.1"), ("2", "2.0.5")]),
        ("up to 3.*", [("", "", "3.*")]),
    ],
)
def test_no_range_of_a_text_is_dropped(text, expected):
    assert ranges_in_text(text) == [VersionRange(*ends) for ends in expected]


def osv_packages(*affected):
    return osv.read({"id": "X-1", "affected": list(affected)}).advisory.affected


def events(text, kind="ECOSYSTEM"):
    return {"type": kind, "events": [dict([event.split("=")]) for event in text.split()]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("introduced=0 introduced=2.0 fixed=2.1 fixed=1.10", [("", "1.10"), ("2.0", "2.1")]),
        ("introduced=1.0 last_affected=1.0 introduced=2.0", [("1.0", "", "1.0"), ("2.0",)]),
        ("introduced=1.0 fixed=2.0 introduced=2.0 limit=3.0", [("1.0", "2.0"), ("2.0", "", "", "3.0")]),
        ("introduced=0 fixed=0.0.0-20200220183623-bac4c82f6975", [("", "0.0.0-20200220183623-bac4c82f6975")]),
        ("introduced=1.0 fixed=1.2 introduced=1.1 fixed=1.5", [("1.0", "1.2"), ("1.1", "1.5")]),
        ("introduced=0 fixed=1.2.5 fixed=1.3.2", [("", "1.2.5"), ("1.3", "1.3.2")]),
        ("introduced=0 last_affected=1.2 fixed=1.5", [("", "", "1.2"), ("1.2", "1.5")]),
        ("fixed=1.0 limit=*", [("", "1.0")]),
        ("", []),
    ],
)
def test_osv_events(text, expected):
    (package,) = osv_packages({"package": {"ecosystem": "PyPI", "name": "lib"}, "ranges": [events(text)]})
    assert package == Affected("PyPI", "lib", ranges=tuple(VersionRange(*ends) for ends in expected))


def test_osv_commits_lists_and_distributions():
    commits = events(f"introduced=0 fixed={A} fixed={B}", "GIT") | {"repo": "https://example.org/lib"}
    debian = {"package": {"ecosystem": "Debian:12", "name": "lib"}, "ranges": [events("introduced=0 fixed=1.2-3")]}
    last_known = {
        "ranges": [events("introduced=1")],
        "database_specific": {"last_known_affected_version_range": "<= 2"},
    }
    assert osv_packages({"ranges": [commits], "versions": ["v1"]}, debian, last_known) == (
        Affected(repository="https://example.org/lib", commit_ranges=(CommitRange((), (A, B)),), versions=("v1",)),
        Affected(ranges=(VersionRange("1", last_affected="2"),)),
    )


def cve_package(default, *versions):
    product = {"vendor": "n/a", "product": "lib", "defaultStatus": default, "versions": list(versions)}
    record = {"cveMetadata": {"cveId": "CVE-2099-0001"}, "containers": {"cna": {"affected": [product]}}}
    return cve5.read(json.loads(json.dumps(record))).advisory.affected[0]


def test_cve_list_ranges():
    changes = [{"at": "2.6", "status": "affected"}, {"at": "2.5.2", "status": "unaffected"}]
    package = cve_package(
        "unaffected",
        {"status": "affected", "version": "2.0", "lessThanOrEqual": "2.7", "changes": changes},
        {"status": "affected", "version": "unspecified", "lessThan": "1.1"},
        {"status": "affected", "version": ">= 3.0, < 3.1"},
        {"status": "affected", "version": "= 4.0"},
        {"status": "affected", "version": A, "lessThan": B, "versionType": "git"},
    )
    ranges = [("2.0", "2.5.2"), ("2.6", "", "2.7"), ("", "1.1"), ("3.0", "3.1")]
    assert package.ranges == tuple(VersionRange(*ends) for ends in ranges)
    assert (package.name, package.vendor, package.versions) == ("lib", "", ("4.0",))
    assert package.commit_ranges == (CommitRange((A,), (B,)),)


def test_a_range_up_to_its_own_start_is_a_listed_version():
    package = cve_package("unaffected", {"status": "affected", "version": "2.4", "lessThanOrEqual": "2.4"})
    assert (package.ranges, package.versions) == ((), ("2.4",))


def test_cve_list_that_gives_the_unaffected_versions():
    package = cve_package(
        "affected",
        {"status": "unaffected", "version": "6.6", "lessThanOrEqual": "*"},
        {"status": "unaffected", "version": "0", "lessThan": "5.2"},
        {"status": "unaffected", "version": "5.15.135", "lessThanOrEqual": "5.15.*"},
    )
    assert package.ranges == (VersionRange("5.2", "5.15.135"), VersionRange("5.16", "6.6"))


def test_nvd_products():
    matches = [
        {"criteria": "cpe:2.3:a:acme:lib\\+\\+:*:*", "versionStartIncluding": "1.0", "versionEndExcluding": "1.4"},
        {"criteria": "cpe:2.3:a:acme:lib\\+\\+:2.0:rc1"},
        {"criteria": "cpe:2.3:o:debian:debian_linux:10.0:*"},
    ]
    nodes = [{"cpeMatch": [match | {"vulnerable": True} for match in matches]}]
    assert nvd.read({"id": "CVE-2099-0001", "configurations": [{"nodes": nodes}]}).advisory.affected == (
        Affected("CPE", "lib++", "acme", ranges=(VersionRange("1.0", "1.4"),), versions=("2.0-rc1",)),
    )
