"""The feeds' clients, against servers on loopback."""

import json

import pytest
from collect_support import serving

from upfix.advisories import nvd_feed, osv_feed
from upfix.advisories.http import FeedError, NotFoundError, Service


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_no_nvd_record_is_skipped_when_an_earlier_one_leaves_the_window():
    window = list("abcde")

    def answer(request):
        page = {"totalResults": len(window), "vulnerabilities": window[int(request.query["startIndex"]) :][:2]}
        window[:] = "bcde"
        return page

    with serving(answer) as (url, _), Service(url) as service:
        assert [name for page, *_ in nvd_feed.pages(service, {}) for name in json.loads(page)] == list("abcde")


@pytest.mark.parametrize("aliases", [[], ["GHSA-aaaa-bbbb-cccc", "GO-2030-1"]])
def test_osv_names_the_aliases_of_an_id_that_it_lacks(aliases):
    message = "Vulnerability not found" + f", but the following aliases were: {' '.join(aliases)}" * bool(aliases)
    body = json.dumps({"code": 5, "message": message}).encode()
    with serving(lambda _: (404, {}, body)) as (url, _), Service(url) as service, pytest.raises(NotFoundError) as error:
        service.ask(dict, "/vulns/CVE-2030-1001")
    assert osv_feed.aliases_in(error.value) == aliases


def test_osv_is_asked_in_its_own_letter_case():
    paths = map(osv_feed.record_path, ("pysec-2030-1", "openSUSE-SU-2030:1-1"))
    assert list(paths) == ["/vulns/PYSEC-2030-1", "/vulns/openSUSE-SU-2030%3A1-1"]


def test_a_page_with_a_byte_order_mark_is_no_feed():
    page = "\n<html>".encode("utf-8-sig")
    with serving(lambda _: page) as (url, _), Service(url) as service, pytest.raises(FeedError, match="HTML"):
        service.ask(dict)
