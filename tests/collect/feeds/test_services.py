"""The feeds, against servers on loopback that answer as the real services do."""

import gzip
import json
from contextlib import ExitStack

import pytest
import stamina
from collect_support import Upstream, osv, serving, stored
from support import upfix

from upfix.advisories.http import FeedError, Service
from upfix.advisories.record import make_record
from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.collect.feeds import catalogue, nvd
from upfix.collect.feeds.interface import Feed
from upfix.errors import UpfixError

A, B = "CVE-2030-1001", "CVE-2030-1002"
NOT_FOUND = (404, {}, b"")
LOWER_CASE, OWN_CASE = "https://github.com/acme/tiny", "https://github.com/Acme/Tiny"


@pytest.fixture
def online(monkeypatch):
    """Puts every feed at one loopback server. Each feed's paths start with its setting's name."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack, stamina.set_testing(True, attempts=2):

        def start(answer):
            url, requests = stack.enter_context(serving(answer))
            for setting in ("OSV_API", "OSV_BULK", "NVD_API", "NVD_BULK", "CVE_LIST"):
                monkeypatch.setenv(f"UPFIX_{setting}", f"{url}/{setting}")
            monkeypatch.setenv("UPFIX_NVD_PAUSE", "0")
            monkeypatch.delenv("UPFIX_OFFLINE")
            return url, requests

        yield start


def osv_api(known, page_for):
    """Serves the `known` records, and `page_for(query)` for each query of a batch."""

    def answer(request):
        if request.method == "GET":
            return known[request.path.rpartition("/")[2]]
        return {"results": [page_for(query) for query in json.loads(request.body)["queries"]]}

    return answer


def page(*names):
    return {"vulns": [{"id": name, "modified": "2030-01-01T00:00:00Z"} for name in names]}


def test_no_nvd_record_is_skipped_when_an_earlier_one_leaves_the_window(online):
    window = list("abcde")

    def answer(request):
        page = {"totalResults": len(window), "vulnerabilities": window[int(request.query["startIndex"]) :][:2]}
        window[:] = "bcde"
        return page

    with Service(online(answer)[0]) as service:
        assert [name for page, *_ in nvd.pages(service, {}) for name in json.loads(page)] == list("abcde")


def test_osv_is_asked_for_each_alias_of_an_id_that_it_lacks(online):
    refusal = {"code": 5, "message": "Not found, but the following aliases were: GO-2030-1 openSUSE-SU-2030:1-1"}
    _, requests = online(lambda request: (404, {}, refusal) if "PYSEC" in request.path else NOT_FOUND)
    collect(["pysec-2030-1"])
    paths = [request.path.removeprefix("/OSV_API/vulns/") for request in requests]
    assert paths == ["PYSEC-2030-1", "GO-2030-1", "openSUSE-SU-2030%3A1-1"]


def test_a_page_with_a_byte_order_mark_is_no_feed(online):
    url, _ = online(lambda _: "\n<html>".encode("utf-8-sig"))
    with Service(url) as service, pytest.raises(FeedError, match="HTML"):
        service.ask(dict)


@pytest.mark.parametrize("known_from", ["the argument", "the clone", "another record"])
def test_osv_is_asked_in_the_letter_case_that_it_keeps(tmp_path, online, known_from):
    upstream = Upstream(tmp_path / "tiny")
    fixes = {A: upstream.mend("parse"), B: upstream.mend("copy")}
    known = {name: osv(name, f"{OWN_CASE}/commit/{commit}") for name, commit in fixes.items()}
    if known_from == "the clone":
        upstream.git("remote", "add", "origin", "https://me:sesame@github.com/Acme/Tiny.git")

    def page_for(query):
        if "commit" in query:
            return page(A) if known_from == "another record" else {}
        return page(A, B) if query["package"]["name"] == OWN_CASE else {}

    _, requests = online(osv_api(known, page_for))
    url = OWN_CASE if known_from == "the argument" else LOWER_CASE
    assert collect(upstreams=[f"{url}={upstream.path}"], listed_only=True).problems == ()
    assert {name: stored(name).patches[0].commit for name in known} == fixes
    assert not any(b"sesame" in request.body for request in requests)


def test_a_query_that_osv_had_no_time_for_is_sent_until_it_is_answered(tmp_path, online):
    upstream = Upstream(tmp_path / "tiny")
    long_answer = [{"next_page_token": str(number)} for number in range(9)]

    def page_for(query):
        if long_answer:
            return long_answer.pop() if "commit" in query else {"next_page_token": "start"}
        return {} if "commit" in query else page(A)

    online(osv_api({A: osv(A, upstream.mend("parse"))}, page_for))
    result = collect(upstreams=[upstream.argument], listed_only=True)
    assert (result.stored, result.problems) == (1, ())


@pytest.mark.parametrize("next_token", [{None: "a", "a": "a"}, {None: "a", "a": "b", "b": "a"}])
def test_pages_that_never_end_are_a_failure(tmp_path, online, next_token):
    url, _ = online(osv_api({}, lambda query: {"next_page_token": next_token[query.get("page_token")]}))
    result = collect(upstreams=[Upstream(tmp_path / "tiny").argument])
    assert result.problems == (f"{url}/OSV_API gave the same page 5 times",)


@pytest.mark.parametrize("failing", ["OSV_API", "CVE_LIST", "NVD_API"])
def test_an_outage_is_not_taken_for_an_unknown_id(tmp_path, online, failing):
    upstream = Upstream(tmp_path / "tiny")
    online(lambda request: (503, {}, b"") if failing in request.path else NOT_FOUND)
    with pytest.raises(UpfixError, match=rf"^{A} could not be looked up: \S+{failing}\S* answered 503"):
        scan(upstream.path, [A], upstreams=[upstream.argument])
    assert collect([A]).problems[1:] == (f"{A} could not be looked up, as a feed failed",)


def test_an_outage_does_not_stop_a_fix_that_the_history_names(tmp_path, online):
    upstream = Upstream(tmp_path / "tiny")
    upstream.mend("parse", f"Fix {A}")
    online(lambda _: (503, {}, b""))
    assert [found.status for found in scan(upstream.path, [A], upstreams=[upstream.argument]).findings] == ["fixed"]


@pytest.mark.parametrize(
    "body", [b"[]", b'{"vulns": []}', gzip.compress(b'{"totalResults": 0, "vulnerabilities": []}', mtime=0)]
)
def test_an_empty_feed_is_a_failure_also_after_one_that_is_not(online, body):
    url, _ = online(lambda request: osv(A) if request.path == "/one.json" else body)
    result = collect([f"{url}/one.json", "nvd:2030", f"{url}/none.json?token=sesame", f"{url}/one.json"])
    assert result.problems == ("nvd:2030 holds no advisories", f"{url}/none.json holds no advisories")
    assert result.stored == 1


def test_an_empty_feed_exits_with_2(online):
    online(lambda _: b"[]")
    assert "holds no advisories" in upfix("collect", "nvd:2030", status=2).stderr


def test_a_feed_is_added_by_a_class_and_its_place_in_the_list(online, monkeypatch):
    class Tracker(Feed):
        prefixes = ("tracker",)

        def take_source(self, intake, source):
            intake.take_records([make_record("tracker", A, description=source)])

        def take_ids(self, intake, lookups):
            intake.take_records([make_record("tracker", lookup.id, description="By id.") for lookup in lookups])

    online(lambda _: NOT_FOUND)
    monkeypatch.setattr(catalogue, "FEEDS", (*catalogue.FEEDS, Tracker()))
    assert collect(["tracker:stable", B]).problems == ()
    assert [stored(name).advisory.description for name in (A, B)] == ["tracker:stable", "By id."]
