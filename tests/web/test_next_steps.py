"""From a page with no plan to one, by the commands that it shows. OSV and the upstream are on loopback."""

import json

import pytest
from collect_support import serving as loopback
from forge import Forge, package, url
from sites import commands_in, run_shown, serving

from upfix.api.collect import collect
from upfix.store.database import default_home

CVE = "CVE-2030-1001"
URL = url("merge")


@pytest.fixture
def forge(tmp_path, monkeypatch):
    """Online, with every feed and the library at one loopback server."""
    forge = Forge(tmp_path)

    def answer(request):
        if request.path.startswith(("/osv/", "/forge")):
            return forge.answer(request)
        return {"totalResults": 0, "vulnerabilities": []} if "cveId" in request.query else (404, {}, b"")

    with loopback(answer) as (address, _):
        for feed in ("OSV_API", "OSV_BULK", "NVD_API", "NVD_BULK", "CVE_LIST"):
            monkeypatch.setenv(f"UPFIX_{feed}", f"{address}/{'osv' if feed == 'OSV_API' else 'empty'}")
        monkeypatch.setenv("UPFIX_NVD_PAUSE", "0")
        settings = tmp_path / "gitconfig"
        settings.write_text(f'[url "{address}/forge.example.org/"]\ninsteadOf = https://forge.example.org/\n')
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("UPFIX_OFFLINE")
        forge.library("merge", CVE)
        yield forge


def store_offline(forge, tmp_path, **fields):
    (file := tmp_path / "advisory.json").write_text(json.dumps(forge.records[CVE] | fields))
    collect([file], offline=True)


def planned(client):
    return client.get(f"/api/fixes/{CVE}").json()["plan"]


def test_an_advisory_whose_project_is_not_cloned_is_collected(forge, tmp_path):
    store_offline(forge, tmp_path)
    with serving(default_home()) as client:
        command = commands_in(client.get(f"/fixes/{CVE}").text)[0]
        assert command == f"upfix collect {CVE} --upstream {URL}"
        run_shown(command, status=0)
        assert planned(client) == [forge.fixes[CVE]]


def test_a_commit_is_added_to_an_advisory_that_links_no_code(forge, tmp_path):
    store_offline(forge, tmp_path, references=[])
    commit = forge.fixes[CVE]
    with serving(default_home()) as client:
        command = commands_in(client.get(f"/fixes/{CVE}").text)[1]
        run_shown(command.replace("COMMIT", commit).replace("URL", URL), status=0)
        assert planned(client) == [commit]
        client.post(f"/fixes/{CVE}", data={"action": "drop", "commits": commit}).raise_for_status()
        assert "Add the commit" in client.get(f"/fixes/{CVE}").text
        client.post(f"/fixes/{CVE}", data={"action": "add", "commits": f"{URL}/commit/{commit}"}).raise_for_status()
        assert planned(client) == [commit]


def test_a_search_for_an_unknown_commit_or_id_leads_to_its_plan(forge):
    commit = forge.fixes[CVE]
    with serving(default_home()) as client:
        for words, name in [(f"{URL}/commit/{commit}", commit), (f"https://nvd.nist.gov/vuln/detail/{CVE}", CVE)]:
            (command,) = commands_in(client.get("/", params={"q": words}).text)
            run_shown(command, status=0)
            assert client.get(f"/api/fixes/{name}").json()["plan"] == [commit]
            assert not commands_in(client.get("/", params={"q": words}).text)


def test_serve_fetches_an_upstream_by_its_address(forge):
    tree = forge.plant(package("merge", at="vendor/merge"))
    with serving(default_home(), "--tree", tree, "--upstream", URL, offline=False) as client:
        assert [finding["id"] for finding in client.get("/api/scans/1").json()["findings"]] == [CVE]
        command = commands_in(client.get("/scans").text)[0]
        assert command == f"upfix fix {tree} --upstream {URL} --write"
        run_shown(command, status=0)
        assert client.post("/api/scans/1").json()["clean"]
