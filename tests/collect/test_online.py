"""Feeds and clones, against servers on loopback."""

import gzip
import io
import json
import os
import zipfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest
import stamina
from collect_support import Upstream, git_backend, osv, required, save, serving, snapshot, stored
from support import upfix

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.api.upstreams import select_fixes
from upfix.collect.feeds.nvd import windows
from upfix.errors import UpfixError
from upfix.git import cache
from upfix.store.database import open_store

A, B, GHSA = "CVE-2030-1001", "CVE-2030-1002", "GHSA-aaaa-bbbb-cccc"
NOT_FOUND = (404, {}, b"")
SETTINGS = ("OSV_API", "OSV_BULK", "NVD_API", "NVD_BULK", "CVE_LIST")


@pytest.fixture
def feeds(monkeypatch):
    """Goes online, with every feed at one loopback server. Each feed's paths start with its setting's name."""
    with ExitStack() as stack:

        def start(answer):
            url, requests = stack.enter_context(serving(answer))
            for setting in SETTINGS:
                monkeypatch.setenv(f"UPFIX_{setting}", f"{url}/{setting}")
            monkeypatch.setenv("UPFIX_NVD_PAUSE", "0")
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            monkeypatch.delenv("UPFIX_OFFLINE")
            return url, requests

        stack.enter_context(stamina.set_testing(True, attempts=3))
        yield start


def nvd_page(names, total):
    return {
        "totalResults": total,
        "vulnerabilities": [{"cve": {"id": name, "vulnStatus": "Deferred"}} for name in names],
    }


def knows_nothing(request):
    return {"results": [{} for _ in json.loads(request.body)["queries"]]}


def test_nvd_pages_while_the_total_grows_resumes_and_then_asks_for_changes(feeds, monkeypatch):
    names = [f"CVE-2030-100{n}" for n in range(5)]
    faults = {"0": [(403, {}, b""), (429, {"Retry-After": "0"}, b"")], "4": [(503, {}, b"")] * 3}

    def answer(request):
        start = request.query["startIndex"]
        if "lastModStartDate" in request.query:
            return nvd_page([], 0)
        return faults[start].pop() if faults.get(start) else nvd_page(names[int(start) :][:2], 4 + (start != "0"))

    _, requests = feeds(answer)
    monkeypatch.setenv("NVD_API_KEY", "key")
    broken = collect(["nvd"])
    assert (broken.stored, "503" in broken.problems[0]) == (4, True)
    requests.clear()
    assert (collect(["nvd"]).stored, collect(["nvd"]).unchanged) == (1, 5)
    assert [request.query["startIndex"] for request in requests] == ["4", "0", "0"]
    assert requests[-1].query["lastModEndDate"].endswith("+00:00")
    assert {request.headers["apiKey"] for request in requests} == {"key"}


def test_nvd_windows_overlap_and_keep_to_120_days():
    now = datetime(2030, 1, 1, tzinfo=UTC)
    spans = [[datetime.fromisoformat(t) for t in query.values()] for query, _ in windows(now - timedelta(300), now)]
    assert all(end - start <= timedelta(120) for start, end in spans)
    assert all(later[0] < earlier[1] for earlier, later in pairwise(spans))
    assert (len(spans), spans[-1][1]) == (3, now)


def test_a_bad_nvd_key_is_explained_and_neither_retried_nor_shown(feeds, monkeypatch):
    _, requests = feeds(lambda _: (404, {"message": "Invalid apiKey sesame"}, b""))
    monkeypatch.setenv("NVD_API_KEY", "sesame")
    done = upfix("collect", "nvd", status=2)
    assert ("Invalid apiKey" in done.stderr, "sesame" in done.stderr, len(requests)) == (True, False, 1)


@pytest.mark.parametrize("body", [b"\n<!DOCTYPE html><title>Wait</title>", b'{"hello": 1}', b""])
@pytest.mark.parametrize("source", ["osv", "nvd", "nvd:2030", A])
def test_an_answer_that_is_no_feed_is_a_problem(feeds, source, body):
    feeds(lambda _: body)
    result = collect([source])
    assert (result.stored, "127.0.0.1" in result.problems[0]) == (0, True)


def test_a_year_of_nvd(feeds):
    feeds(
        lambda r: (
            gzip.compress(json.dumps(nvd_page([A], 1)).encode()) if r.path.endswith("-2030.json.gz") else NOT_FOUND
        )
    )
    assert collect(["nvd:2030"]).stored == 1


def test_osv_starts_from_the_zip_and_then_fetches_only_changes(feeds):
    current = {name: osv(name) for name in (A, B)}
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as opened:
        opened.writestr(f"{A}.json", json.dumps(current[A]))  # the zip lags behind the list

    def answer(request):
        name = request.path.removeprefix("/OSV_BULK/GIT/")
        listing = "".join(f"{record['modified']},{record['id']}\n" for record in current.values()).encode()
        return {"all.zip": archive.getvalue(), "modified_id.csv": listing}.get(name) or current[name[:-5]]

    _, requests = feeds(answer)
    assert collect(["osv:GIT"]).stored == 2
    current[B] = osv(B, modified="2030-05-01T00:00:00.5Z", withdrawn="2030-05-01T00:00:00Z")
    requests.clear()
    result = collect(["osv:GIT"])
    assert (result.stored, result.unchanged, stored(B).advisory.withdrawn) == (1, 1, True)
    assert [request.path.rpartition("/")[2] for request in requests] == ["modified_id.csv", f"{B}.json"]


def test_an_id_is_looked_up_with_its_aliases(feeds):
    known = {
        f"/OSV_API/vulns/{A}": osv(A, aliases=[GHSA]),
        f"/OSV_API/vulns/{GHSA}": osv(GHSA, aliases=[A], database_specific={"cwe_ids": ["CWE-20"]}),
        f"/CVE_LIST/cves/2030/1xxx/{A}.json": {"cveMetadata": {"cveId": A, "datePublished": "2029-12-24T00:00:00"}},
        "/NVD_API": nvd_page([], 0),
    }
    feeds(lambda request: known.get(request.path, NOT_FOUND))
    result = collect([A.lower(), B])
    assert (stored(GHSA).advisory.cwes, stored(A).advisory.published) == (("CWE-20",), "2029-12-24T00:00:00Z")
    assert result.problems == (f"{B} is not in any feed that answered",)


def test_offline_asks_nobody(feeds):
    url, requests = feeds(lambda _: NOT_FOUND)
    assert len(collect(["osv", "nvd", A, f"{url}/a.json"], offline=True).problems) == 4
    assert requests == []


def test_an_upstream_also_gets_what_osv_knows_and_an_outage_is_no_all_clear(tmp_path, feeds):
    upstream = Upstream(tmp_path / "tiny")
    fix, outage = upstream.mend("parse"), []

    def answer(request):
        if outage or request.method == "GET":
            return outage[0] if outage else osv(A, fix)
        page = {"vulns": [{"id": A, "modified": "2030-01-01T00:00:00Z"}]}
        return {
            "results": [
                page if "page_token" in q else {"next_page_token": "2"} for q in json.loads(request.body)["queries"]
            ]
        }

    feeds(answer)
    assert (collect(upstreams=[upstream.argument]).problems, required(A)) == ((), [fix])
    outage.append((500, {}, b""))
    with open_store() as store, pytest.raises(UpfixError, match="500"):
        select_fixes(store, [], [upstream.argument])


@pytest.mark.parametrize("is_large", [False, True])
def test_a_url_is_cloned_updated_and_kept_for_offline_use(tmp_path, feeds, monkeypatch, is_large):
    monkeypatch.setattr(cache, "_SMALL_COMMITS", 1 if is_large else 100)
    upstream, backend = Upstream(tmp_path / "acme/tiny"), git_backend(tmp_path)
    upstream.commit("Add data", {"data.txt": "unrelated\n"})
    fixes = [upstream.mend(name, f"Fix CVE-2030-100{n}") for n, name in enumerate(("parse", "copy", "grow"), 1)]

    def answer(request):
        if request.path.startswith("/OSV_API"):
            return knows_nothing(request)
        return backend(request) if "authorization" in request.headers else (401, {"WWW-Authenticate": "Basic"}, b"")

    url, requests = feeds(answer)
    address = f"{url}/acme/tiny"
    with_token = address.replace("://", "://user:sesame@")
    assert collect(upstreams=[with_token], listed_only=True).stored == 3
    assert required(B) == [fixes[1]]
    assert all(snapshot()[1].values())
    assert sum(b"command=fetch" in request.body for request in requests) == 2

    home = Path(os.environ["UPFIX_HOME"])
    (clone,) = (home / "clones").glob("*.git")
    missing = upstream.git("--git-dir", str(clone), "rev-list", "--objects", "--all", "--missing=print")
    assert ("?" in missing) == is_large
    upstream.mend("shrink", "Fix CVE-2030-1004")
    collect(upstreams=[with_token], listed_only=True)
    assert collect(upstreams=[address], listed_only=True, offline=True).unchanged == 4
    assert not any(b"sesame" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_a_pull_ref_and_an_unreachable_commit_are_fetched_by_name(tmp_path, feeds):
    upstream = Upstream(tmp_path / "acme/tiny")
    upstream.git("checkout", "-q", "--detach")
    upstream.git("update-ref", "refs/pull/1/head", pulled := upstream.mend("parse"))
    loose = upstream.mend("copy")
    upstream.git("checkout", "-q", "main")
    address = feeds(git_backend(tmp_path))[0] + "/acme/tiny"
    feed = save(tmp_path / "feed", osv(A, f"{address}/pull/1"), osv(B, f"{address}/commit/{loose}"))
    assert collect([feed], upstreams=[address], listed_only=True).problems == ()
    assert [(p.commit, p.role) for name in (A, B) for p in stored(name).patches] == [
        (pulled, "unmerged"),
        (loose, "unmerged"),
    ]


def test_a_private_repository_asks_for_no_password_and_stops_nothing(tmp_path, feeds):
    url, _ = feeds(lambda _: (401, {"WWW-Authenticate": "Basic"}, b""))
    feed = save(tmp_path, osv(A, f"{url}/acme/tiny/commit/{'1' * 40}"), osv(B))
    result = collect([feed], upstreams=[f"{url}/acme/tiny"])
    assert (result.stored, "cannot fetch" in result.problems[0]) == (2, True)
    assert result.problems[0] in stored(A).gaps[0].reason


def test_an_advisory_cannot_send_upfix_to_a_local_address(tmp_path, feeds):
    url, requests = feeds(lambda _: NOT_FOUND)
    url = url.replace("http:", "https:")
    ranges = [{"ranges": [{"type": "GIT", "repo": str(Upstream(tmp_path / "tiny").path), "events": []}]}]
    result = collect([save(tmp_path / "feed", osv(A, f"{url}/acme/tiny/commit/{'1' * 40}"), osv(B, affected=ranges))])
    assert (result.skipped, requests) == ({"its repository cannot be had": 2}, [])
    assert "not a public address" in stored(A).gaps[0].reason
    assert "only over https or git" in stored(B).gaps[0].reason


def test_a_throttled_record_of_an_upstream_keeps_later_scans_from_being_clean(tmp_path, feeds):
    upstream = Upstream(tmp_path / "tiny")
    known = {A: osv(A, upstream.mend("parse")), B: osv(B, upstream.mend("copy"))}
    listing, throttled = {"vulns": [{"id": name, "modified": "2030-01-01T00:00:00Z"} for name in known]}, {B}

    def answer(request):
        if request.method == "POST":
            return {"results": [listing for _ in json.loads(request.body)["queries"]]}
        name = request.path.rpartition("/")[2]
        return (429, {"Retry-After": "0"}, b"") if name in throttled else known[name]

    feeds(answer)
    assert "429" in collect(upstreams=[upstream.argument]).problems[0]
    assert {finding.id: finding.status for finding in scan(upstream.path).findings} == {A: "fixed", B: "unknown"}
    throttled.clear()
    collect(upstreams=[upstream.argument])
    assert scan(upstream.path).clean


def test_a_feed_that_broke_off_is_not_scanned_against_as_if_whole(tmp_path, feeds):
    upstream = Upstream(tmp_path / "tiny")
    collect([save(tmp_path / "feed", osv(A, upstream.mend("parse")))], upstreams=[upstream.argument])
    pages = {"0": nvd_page([B], 2), "1": (503, {}, b"")}
    feeds(lambda request: pages.get(request.query.get("startIndex"), NOT_FOUND))
    assert collect(["osv:Misspelt"]).problems and scan(upstream.path).clean
    assert collect(["nvd"]).problems
    with pytest.raises(UpfixError, match="run upfix collect nvd,"):
        scan(upstream.path)
    pages["1"] = nvd_page(["CVE-2030-1003"], 2)
    assert not collect(["nvd"]).problems and scan(upstream.path).clean


@pytest.mark.parametrize("page", [nvd_page([], 0), {"totalResults": 1, "vulnerabilities": [{"new": "shape"}]}])
def test_all_of_nvd_cannot_be_nothing(feeds, page):
    feeds(lambda _: page)
    assert "did not answer with advisories" in collect(["nvd"]).problems[0]


def test_a_cve_that_osv_knows_only_as_an_alias(feeds):
    refusal = (404, {}, {"message": f"Vulnerability not found, but the following aliases were: {GHSA}"})
    known = {f"/OSV_API/vulns/{A}": refusal, f"/OSV_API/vulns/{GHSA}": osv(GHSA, aliases=[A], details="Words.")}
    feeds(lambda request: known.get(request.path, NOT_FOUND))
    assert (collect([A]).problems, stored(A).advisory.description) == ((), "Words.")
