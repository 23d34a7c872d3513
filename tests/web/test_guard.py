import pytest
from sites import serving
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from support import upfix

from upfix.api.demo import OVERFLOW
from upfix.web.guard import Access

ACCEPT = {"action": "review", "state": "accepted"}
PUBLIC = Access(loopback=False, names=frozenset({"box"}))


@pytest.mark.parametrize(
    ("access", "method", "headers", "status"),
    [
        (Access(), "POST", {"host": "LOCALHOST:9000", "origin": "http://localhost:9000"}, None),
        (Access(), "GET", {"host": "[::1]:8000"}, None),
        (Access(), "GET", {}, 400),
        (Access(), "GET", {"host": "127.0.0.1.example.org"}, 400),
        (Access(), "GET", {"host": "192.0.2.1"}, 400),
        (Access(), "POST", {"host": "localhost:8000", "origin": "http://localhost:3000"}, 403),
        (Access(), "POST", {"host": "localhost", "origin": "null"}, 403),
        (Access(), "POST", {"host": "localhost", "sec-fetch-site": "cross-site"}, 403),
        (Access(), "POST", {"host": "localhost", "transfer-encoding": "chunked"}, 411),
        (Access(), "POST", {"host": "localhost", "content-length": "1000000"}, 413),
        (PUBLIC, "GET", {"host": "192.0.2.1:8000"}, None),
        (PUBLIC, "GET", {"host": "box"}, None),
        (PUBLIC, "GET", {"host": "example.org"}, 400),
        (Access(loopback=False), "POST", {"host": "localhost"}, 403),
    ],
)
def test_who_may_ask(access, method, headers, status):
    try:
        access.check(method, Headers(headers))
    except HTTPException as refusal:
        assert refusal.status_code == status
    else:
        assert status is None


def test_the_server_applies_the_guard(site):
    assert site.base_url.host == "127.0.0.1"
    answers = {
        200: site.head("/"),
        400: site.get("/api/fixes", headers={"host": "example.org"}),
        403: site.post(f"/fixes/{OVERFLOW}", data=ACCEPT, headers={"origin": "https://example.org"}),
        404: site.get("/static/%2e%2e/app.py"),
    }
    for status, answer in answers.items():
        assert answer.status_code == status
        assert answer.headers["content-security-policy"].startswith("default-src 'none'")
    assert site.get(f"/api/fixes/{OVERFLOW}").json()["explanation_state"] == "unreviewed"
    assert site.get("/docs").status_code == 404


def test_behind_a_proxy_it_is_read_only(demo_home):
    with serving(demo_home, "--allow-host", "Fixes.example.org") as client:
        page = client.get(f"/fixes/{OVERFLOW}", headers={"host": "fixes.example.org"}).raise_for_status()
        assert 'method="post"' not in page.text
        assert client.post(f"/api/fixes/{OVERFLOW}", json=ACCEPT).json() == {"error": "this site is read-only"}


def test_bad_arguments_get_one_line(site, tmp_path):
    assert "cannot listen" in upfix("serve", "--port", site.base_url.port, status=2).stderr
    assert "no such tree" in upfix("serve", "--port", 0, "--tree", tmp_path / "none", status=2).stderr
