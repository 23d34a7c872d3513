import re

import pytest
from sites import serving
from support import needs, upfix, upfix_json

from upfix.api.demo import OVERFLOW, OVERREAD
from upfix.web.export import export_site

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = needs("chromium")


def tab_to(page, target):
    page.wait_for_load_state()
    target.wait_for()
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the keyboard does not reach {target}")


def click(page, target):
    target.click()


def press(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("use", [click, press])
def test_search_open_pick_a_branch_and_review(page, demo_home, use):
    mirror = upfix_json("show", OVERREAD, "--branch", "stable-1.0")["plan"][0]
    with serving(demo_home) as client:
        page.goto(str(client.base_url))
        tab_to(page, page.get_by_role("searchbox"))
        page.keyboard.type("length byte")
        use(page, page.get_by_role("button", name="Search"))
        expect(page.get_by_role("status")).to_contain_text("1 fix ")
        use(page, page.get_by_role("link", name=OVERREAD))
        expect(page.locator(".graph")).to_contain_text("stable-1.0")
        expect(page.locator("#plan")).not_to_contain_text(mirror[:8])

        use(page, page.get_by_role("link", name="stable-1.0"))
        expect(page.locator(".plan")).to_contain_text(mirror[:8])
        use(page, page.get_by_role("button", name="Copy").last)
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()") == f"git cherry-pick -x {mirror[:12]}"

        use(page, page.get_by_role("button", name="Reject"))
        expect(page.locator("#explanation h2")).to_contain_text("rejected")
        use(page, page.get_by_text("Edit the explanation"))
        tab_to(page, page.get_by_role("textbox", name="Explanation"))
        page.keyboard.press("ControlOrMeta+A")
        page.keyboard.type("Größe <b>\nis checked.")
        use(page, page.get_by_role("button", name="Save and accept"))
        expect(page.locator("#explanation h2")).to_contain_text("accepted")
        page.close()  # or it may ask for the icon when the server is gone
    shown = upfix_json("show", OVERREAD)
    assert (shown["explanation"], shown["explanation_state"]) == ("Größe <b>\nis checked.", "accepted")


def test_a_relation_is_corrected_with_no_javascript(browser, demo_home):
    with serving(demo_home) as client, browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{client.base_url}fixes/{OVERFLOW}")
        page.get_by_text("Correct a relation").click()
        page.locator("select[name=type]").select_option("collaboration")
        page.get_by_label("The other patch").select_option(index=2)
        page.get_by_role("button", name="Save the relation").click()
        expect(page.locator(".evidence")).to_contain_text("is completed by")
        expect(page.locator("#relate")).to_be_in_viewport()


def test_no_page_is_wider_than_a_phone(page, site, example, demo_home, tmp_path):
    report = tmp_path / "report.html"
    report.write_text(upfix("scan", example / "app", "--format", "html", status=1).stdout)
    page.set_viewport_size({"width": 360, "height": 700})
    paths = ("", f"fixes/{OVERREAD}", "fixes/X-1%2F..%2Fy%23z", "dataset", "scans", "api")
    for address in (*(f"{site.base_url}{path}" for path in paths), report.as_uri()):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_a_static_copy_searches_as_the_server_does(page, site, example, tmp_path):
    export_site(tmp_path, home=example / "home")
    index = (tmp_path / "index.html").as_uri()
    queries = "q=tlv_te q=marquee q=filler&order=id&page=2 project=tinytlv&order=severity cwe=CWE-125 q=nothing q=*"
    commit = site.get(f"/api/fixes/{OVERREAD}").json()["plan"][0]
    pasted = f"q=https://example.org/a/b/commit/{commit}", f"q=https://nvd.nist.gov/vuln/detail/{OVERREAD}"
    for query in (
        *queries.split(),
        *pasted,
        "cwe=125",
        "q=cve-2097-1000",
        "project=https://git.example.org/tinytlv.git",
    ):
        page.goto(f"{index}?{query}")
        found = [fix["id"] for fix in site.get(f"/api/fixes?{query}").json()["fixes"]]
        assert page.locator("#results a").all_text_contents() == found, query
    page.goto(f"{index}?q=cve-2000-9999")
    expect(page.locator("#collecting code")).to_have_text("upfix collect CVE-2000-9999")
    page.goto(f"{index}?cwe=125")
    expect(page.get_by_label("CWE")).to_have_value("CWE-125")
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Relation").select_option("mirror")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name=OVERREAD).click()
    page.get_by_role("link", name="stable-1.0").click()
    expect(page.locator("#plan h2")).to_have_text(re.compile("for stable-1.0"))


@pytest.mark.parametrize("static", [False, True])
def test_back_shows_a_search_under_its_own_filters(page, site, example, tmp_path, static):
    if static:
        export_site(tmp_path, [OVERREAD, OVERFLOW], home=example / "home")
    page.goto(f"{(tmp_path / 'index.html').as_uri() if static else site.base_url}?q=tlv_read&cwe=CWE-125")
    page.get_by_role("searchbox").fill("overflows")
    page.get_by_label("CWE").select_option("CWE-787")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#results a")).to_have_text([OVERFLOW])
    page.go_back(wait_until="commit")
    expect(page.locator("#results a")).to_have_text([OVERREAD])
    expect(page.get_by_role("searchbox")).to_have_value("tlv_read")
    expect(page.get_by_label("CWE")).to_have_value("CWE-125")


def test_a_charts_names_are_whole_on_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{site.base_url}dataset")
    expect(page.locator(".cwe")).to_contain_text("CWE-476 null pointer dereference")
    assert page.locator(".chart th").evaluate_all("cells => cells.every(c => c.scrollWidth <= c.clientWidth)")
