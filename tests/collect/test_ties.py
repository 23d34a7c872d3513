"""Advisories that link no commit, and the upstream that they belong to."""

import json

import pytest
from collect_support import save, serving, stored
from support import Repo, upfix
from upstreams import CVE, PARSE, URL

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.git.manifests import packages_of
from upfix.git.repository import Repository

MANIFESTS = {
    "pyproject.toml": '[build-system]\nrequires = []\n\n[project]\nname = "Packet_Lib"\n',
    "go.mod": "module acme.dev/packet/v3\n",
    "pom.xml": "<project><artifactId>pk</artifactId>"
    "<parent><groupId>dev.acme</groupId><artifactId>top</artifactId></parent>"
    "<dependencies><dependency><artifactId>junit</artifactId></dependency></dependencies></project>",
    "packages/cli/package.json": '{\n  "author": {\n      "name": "A"\n  },\n  "name": "@acme/cli"\n}',
    "packages/site/package.json": '{"name": "site", "private": true}',
    "vendor/left/package.json": '{"name": "left"}',
    "tests/right/package.json": '{"name": "right"}',
}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("ties") / "packet")
    for version in ("1.0", "1.1"):
        repo.commit("Work", MANIFESTS | {"parse.c": PARSE, "VERSION": version})
        repo.git("tag", f"v{version}")
    return f"{URL}={repo.path}"


def osv(ecosystem, name, kind="", url=""):
    ranges = [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.1"}]}]
    affected = [{"package": {"ecosystem": ecosystem, "name": name}, "ranges": ranges}]
    return {"id": CVE, "details": f"Like {URL}.", "affected": affected, "references": [{"type": kind, "url": url}]}


def nvd(product, fixed):
    match = {"vulnerable": True, "criteria": f"cpe:2.3:a:{product}:*", "versionEndExcluding": fixed}
    return {
        "id": CVE,
        "sourceIdentifier": "x",
        "descriptions": [],
        "configurations": [{"nodes": [{"cpeMatch": [match]}]}],
    }


def test_the_packages_of_an_upstream(upstream):
    assert packages_of(Repository(upstream.partition("=")[2])) == (
        ("Go", "acme.dev/packet/v3"),
        ("Maven", "dev.acme:pk"),
        ("PyPI", "Packet_Lib"),
        ("npm", "@acme/cli"),
    )


@pytest.mark.parametrize(
    ("record", "is_tied"),
    [
        (osv("PyPI", "packet-lib"), True),
        (osv("npm", "@acme/cli"), True),
        (osv("Go", "acme.dev/packet"), True),
        (osv("Go", "example.org/acme/packet/v2"), True),
        (osv("PyPI", "former-name", "PACKAGE", URL), True),
        (nvd("someone:libpacket", "1.1"), True),
        (nvd("jenkins:packet", "4.7"), False),
        (osv("npm", "packet-lib"), False),
        (osv("npm", "left"), False),
        (osv("PyPI", "packet-lib-extras", "WEB", f"{URL}/issues/3"), False),
        (osv("Debian:12", "packet"), False),
    ],
)
def test_what_ties_an_advisory(upstream, tmp_path, record, is_tied):
    assert not collect([save(tmp_path, record)], upstreams=[upstream], jobs=1).problems
    assert stored(CVE).upstreams == (URL,) * is_tied


@pytest.mark.parametrize("records_first", [True, False])
def test_records_and_upstream_may_be_collected_apart(upstream, tmp_path, records_first):
    runs = [{"sources": [save(tmp_path, osv("PyPI", "packet-lib"))]}, {"upstreams": [upstream]}]
    for run in runs if records_first else runs[::-1]:
        collect(**run, jobs=1)
    assert stored(CVE).upstreams == (URL,)


def test_osv_is_asked_by_package(upstream, monkeypatch):
    asked = []

    def answer(request):
        if request.method == "GET":
            return osv("PyPI", "packet-lib") | {"modified": "2099-01-01T00:00:00Z"}
        packages = [tuple(query.get("package", {}).values()) for query in json.loads(request.body)["queries"]]
        asked.extend(packages)
        listed = {"vulns": [{"id": CVE, "modified": "2099-01-01T00:00:00Z"}]}
        return {"results": [listed if package == ("PyPI", "Packet_Lib") else {} for package in packages]}

    with serving(answer) as (url, _):
        monkeypatch.delenv("UPFIX_OFFLINE")
        for name in ("OSV_API", "OSV_BULK", "CVE_LIST", "NVD_API"):
            monkeypatch.setenv(f"UPFIX_{name}", url)
        assert not collect(upstreams=[upstream], jobs=1).problems
    assert stored(CVE).upstreams == (URL,)
    assert {name for *kind, name in filter(None, asked) if kind == ["Go"]} == {
        f"acme.dev/packet{major}" for major in ("", "/v2", "/v3")
    }


def test_a_replaced_cve_and_a_distributions_id_lead_to_the_advisory(upstream, tmp_path):
    old = "CVE-2099-0002"
    rejected = {"cveMetadata": {"cveId": old, "state": "REJECTED"}, "containers": {"cna": {"replacedBy": [CVE]}}}
    (tmp_path / "rejected.json").write_text(json.dumps(rejected))
    collect([tmp_path / "rejected.json"], jobs=1)
    assert f"run upfix collect {CVE}" in upfix("scan", tmp_path, old, status=2).stderr
    own = osv("PyPI", "packet-lib")
    notice = {
        "id": "DSA-1-1",
        "modified": "2099-01-01T00:00:00Z",
        "details": "Update.",
        "upstream": [CVE, "CVE-2099-0003"],
    }
    collect([save(tmp_path / "records", own, notice)], upstreams=[upstream], jobs=1)
    for name in (old, "DSA-1-1"):
        assert [finding.id for finding in scan(tmp_path, [name]).findings] == [CVE]
    assert stored(CVE).advisory.description == own["details"]
