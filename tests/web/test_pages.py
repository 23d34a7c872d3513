import os
import re
import shutil
from contextlib import ExitStack

import pytest
from sites import Parsed, serving
from support import upfix, upfix_json
from trees import snapshot
from upstreams import CVE, Upstream

from upfix.api.collect import collect
from upfix.api.demo import NULL_WRITE, OVERFLOW, OVERREAD
from upfix.store.database import open_store

MARKED_UP = "/fixes/X-1%2F..%2Fy%23z"


def text(response, status=200):
    assert response.status_code == status, response.text
    return " ".join(Parsed(response.text).text.split())


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"q": " cve-2099-0002 "}, [OVERFLOW]),
        ({"q": "terminat"}, [OVERFLOW]),
        ({"project": "TinyTLV", "order": "severity"}, [OVERFLOW, OVERREAD, NULL_WRITE]),
        ({"project": "https://git.example.org/tinytlv.git", "cwe": "125"}, [OVERREAD]),
        ({"project": "example.org/tiny"}, []),
        ({"project": "%"}, []),
        ({"language": "python"}, ["CVE-2098-0002"]),
        ({"severity": "Critical"}, [OVERFLOW]),
        ({"relation": "fixing_of_fixing"}, [OVERFLOW]),
        ({"q": "filler", "order": "id", "page": 2}, [f"CVE-2097-{n}" for n in range(1050, 1060)]),
        ({"q": f"https://nvd.nist.gov/vuln/detail/{OVERFLOW}?x=1"}, [OVERFLOW]),
        ({"q": f"https://github.com/fork/tiny/pull/7/commits/{'d' * 40}#diff"}, ["CVE-2098-0002"]),
        ({"q": '" OR * NEAR( \0'}, []),
        ({"page": 10**30}, []),
    ],
)
def test_the_page_and_the_api_find_the_same_fixes(site, query, found):
    assert [fix["id"] for fix in site.get("/api/fixes", params=query).json()["fixes"]] == found
    page = site.get("/", params=query).raise_for_status()
    assert re.findall(r'href="/fixes/([^"]+)"', page.text) == found


@pytest.mark.parametrize("query", ["page=0", "page=x", "cwe=x", "language=x", "severity=x", "order=x", "cwe=1,2"])
def test_a_bad_filter_is_named(site, query):
    name = query.partition("=")[0]
    assert name in site.get(f"/api/fixes?{query}").json()["error"].lower()
    assert name in text(site.get(f"/?{query}"), 400).lower()


def test_the_fix_that_an_id_names_comes_before_those_that_mention_it(site):
    found = site.get("/api/fixes?q=cve-2097-1000").json()
    assert (found["total"], found["fixes"][0]["id"], found["fixes"][1]["id"]) == (60, "CVE-2097-1000", "CVE-2097-1059")


def test_each_bar_of_a_chart_counts_the_list_that_it_opens(site):
    bars = re.findall(r'<th scope="row"><a href="/(\?[^"]+)">.*?<td>(\d+)</td>', site.get("/dataset").text, re.DOTALL)
    assert {("?cwe=CWE-200", "60"), ("?language=Python", "1")} < set(bars)
    for query, number in bars:
        if "marquee" not in query:
            assert site.get(f"/api/fixes{query}").json()["total"] == int(number), query


def test_a_description_keeps_its_words_in_angle_brackets(tmp_path):
    repo = Upstream(tmp_path)
    repo.fix(f"{CVE}: escape <script> and `<b></b>` in a <p> element of <code>vector<int></code>")
    collect(upstreams=[str(repo.path)], jobs=1)
    with serving(os.environ["UPFIX_HOME"]) as client:
        assert "escape <script> and <b></b> in a <p> element of vector<int>" in text(client.get(f"/fixes/{CVE}"))


def test_a_fix_shows_its_graph_its_discovered_commit_and_its_diff(site):
    page = site.get(f"/fixes/{OVERFLOW.lower()}")
    assert "<svg" in page.text and '<span class="k">if</span>' in page.text
    for words in ("is corrected by", "1 discovered by upfix", "length >= room", f"upfix fix TREE {OVERFLOW}"):
        assert words in text(page)


def test_an_unknown_id_says_what_to_do(site):
    assert "upfix collect CVE-2000-9999" in text(site.get("/fixes/cve-2000-9999"), 404)
    assert OVERFLOW in text(site.get("/fixes/CVE-2099"), 404)
    assert "covers several fixes: CVE-2098-0001, CVE-2098-0002" in text(site.get("/fixes/ghsa-both"), 404)
    assert site.get("/api/fixes/nothing").json() == {"error": "nothing is not in the store"}


def test_a_huge_diff_is_cut_short_and_whole_on_its_own_page(site):
    page = site.get("/fixes/CVE-2098-0001")
    assert "9,801 more changed lines" in text(page) and len(page.content) < 60_000
    assert "row_9999;" in text(site.get(next(a for a in Parsed(page.text).addresses if "/patches/" in a)))


def test_a_patchs_page_takes_the_start_of_its_commit(site):
    assert "a = 2" in text(site.get("/fixes/CVE-2098-0002/patches/DDDDDDD"))
    assert "is not a patch" in text(site.get("/fixes/CVE-2098-0002/patches/ddddddc"), 404)


def test_an_empty_store_says_how_to_fill_it(tmp_path):
    with serving(tmp_path / "new") as client:
        assert "upfix collect --upstream" in text(client.get("/"))
        assert "upfix collect --upstream" in text(client.get("/dataset"))
        assert "upfix serve --tree" in text(client.get("/scans"))


@pytest.mark.parametrize(
    "path", [MARKED_UP, f"{MARKED_UP}/patches/{'a' * 40}", f"{MARKED_UP}?branch=<marquee>", "/?q=<marquee>", "/dataset"]
)
def test_stored_and_typed_text_stays_text(site, path):
    page = Parsed(site.get(path).raise_for_status().text)
    assert "<marquee" in page.text and "\u202e" not in page.text
    assert not [tag for tag, attributes in page.elements if tag == "marquee" or "onfocus" in attributes]
    assert all(re.match(r"https://|/(?!/)|#", address) for address in page.addresses)
    assert ("https://example.org/a?b=1" in page.addresses) == (path.partition("?")[0] == MARKED_UP)


def test_pages_answer_while_another_process_writes(demo_home):
    with serving(demo_home) as client, open_store(demo_home) as store, store.transaction():
        store.sql.execute("DELETE FROM fixes")
        assert "3 fixes" in text(client.get("/"))
        assert "Explanation" in text(client.get(f"/fixes/{OVERFLOW}"))
        assert "3 fixes still being counted" in text(client.get("/dataset"))


def test_corrections_made_by_form_reach_the_command(demo_home):
    before = upfix_json("show", OVERFLOW)
    first, second = before["plan"]
    with serving(demo_home) as client:

        def post(status=200, **fields):
            return text(client.post(f"/fixes/{OVERFLOW}", data=fields), status)

        assert "is refined by" in post(action="relate", type="better_solution", commits=[first, second])
        assert "two different patches" in post(400, action="relate", type="mirror", commits=[first, ""])
        assert "commits" in post(400, action="add", commits="HEAD:../x")
        assert "With 2 corrections" in post(action="role", role="ancillary", commits=second)
        assert upfix_json("show", OVERFLOW)["plan"] == [first]
        assert "1 patch " in post(action="drop", commits=second)
        assert "2 patches" in post(action="add", commits=second)
        post(action="reset")
    assert upfix_json("show", OVERFLOW) == before


def test_a_tree_is_reported_and_scanned_again_but_never_changed(example, demo_home, tmp_path):
    tree = shutil.copytree(example / "app", tmp_path / "app")
    with serving(demo_home, "--tree", tree, "--tree", example / "app") as client:
        assert not any(client.get(f"/api/scans/{number}").json()["clean"] for number in (1, 2))  # these wait
        assert text(client.get("/scans")).count("2 missing, 1 fixed") == 2
        assert "The proposed port" in text(client.get("/scans/1"))
        assert snapshot(tree) == snapshot(example / "app")
        upfix("fix", tree, "--write", status=0)
        assert client.post("/api/scans/1").json()["clean"]
        assert "Nothing is left to do" in text(client.get("/scans/1"))
        shutil.rmtree(tree)
        client.post("/scans/1")
        assert "no such tree" in client.get("/api/scans/1").json()["error"]
        assert "The scan failed no such tree" in text(client.get("/scans/1"))
        assert "no tree 0" in text(client.get("/scans/0"), 404)


def test_the_site_answers_while_a_tree_is_scanned(example, demo_home):
    with open_store(demo_home) as store, ExitStack() as writing:
        writing.enter_context(store.transaction())  # a first scan writes upstream's history, so this holds it up
        with serving(demo_home, "--tree", example / "app") as client:
            assert "The scan is under way" in text(client.get("/scans"))
            assert client.get("/api/scans").json()[0]["clean"] is None
            writing.close()
            assert client.get("/api/scans/1").json()["findings"]


def test_a_report_of_several_copies_names_each_rows_copy(example, demo_home, tmp_path):
    for name in ("one", "two"):
        shutil.copytree(example / "app/vendor", tmp_path / "app" / name)
    html = upfix("scan", tmp_path / "app", OVERFLOW, "--format", "html", status=1).stdout
    rows = [Parsed(row).text for row in re.findall(r"<summary>.*?<span class=.subject", html)]
    assert [row.partition(OVERFLOW)[2] for row in rows] == ["one", "two"]


def test_the_html_report_is_one_file(example, demo_home):
    html = upfix("scan", example / "app", "--format", "html", status=1).stdout
    page = Parsed(html)
    assert html.isascii() and all(address.startswith(("#", "data:", "https://")) for address in page.addresses)
    assert not [tag for tag, attributes in page.elements if "src" in attributes or tag == "link"]
    for words in (OVERFLOW, "vendor/records.c:", "length >= room", "length >= capacity", "The proposed port"):
        assert words in page.text
