"""From a tree's report to a patch in hand."""

import re
from contextlib import ExitStack

import pytest
from library import BUGGY, COPY, FIXED, Upstream, edit
from llm_mock import mock_llm
from sites import Parsed, commands_in, run_shown, serving
from support import needs, upfix, write_files

from upfix.api.demo import OVERFLOW, OVERREAD
from upfix.store.database import default_home, open_store

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = needs("chromium")

FILE = "lib/frame.c"
FIRST, SECOND, THIRD = "CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003"
RELEASE = "    frame_release(frame->payload);\n"
GUARD = "    if (!frame_fits(length, room))\n        return -1;\n"
POOLED = "    frame_release(frame->payload, KEEP_POOL);\n"


def section(html, name):
    """Of a finding."""
    return next(part for part in html.split('<details class="card item"') if f'id="{name}"' in part)


def text_of(html):
    return " ".join(Parsed(html).text.split())


def report_of(upstream, *options):
    with serving(default_home(), "--tree", upstream.tree, "--upstream", upstream.path, *options) as client:
        client.get("/api/scans/1").raise_for_status()
        return client.get("/scans").text


def test_a_refusal_has_every_conflict_at_its_line_and_a_command_that_works(tmp_path):
    def steps(argument):
        return BUGGY + "".join(
            f"\nvoid step_{n}(struct frame *frame) {{\n    frame_trace({n}, 0);\n"
            f"    wipe_{n}(frame, {argument});\n    frame->length = {n};\n}}\n"
            for n in range(5)
        )

    upstream = Upstream(tmp_path, steps("0"))
    upstream.commit(
        f"Fix {FIRST}", {FILE: edit(steps("0"), COPY, "    if (length >= room)\n        return -1;\n" + COPY)}
    )
    upstream.commit(f"Fix {SECOND}", {FILE: re.sub(r"    wipe_.*\n", "", (upstream.path / FILE).read_text())})
    write_files(upstream.tree, upstream.files(own := steps("0, KEEP_POOL")))
    html = report_of(upstream)
    assert f"upfix refuses to port 1 fix: {SECOND}." in text_of(html)
    refusal = section(html, SECOND)
    assert "Not ported: 5 conflicts" in text_of(refusal) and "2 more conflicts" in text_of(refusal)
    lines = [number for number, line in enumerate(own.splitlines(), 1) if "wipe_" in line]
    assert re.findall(rf'class="conflict"><code>{FILE}:(\d+)', refusal) == list(map(str, lines))
    run_shown(commands_in(refusal)[0], status=1)
    assert "<<<<<<<" in (upstream.tree / FILE).read_text()


def with_large_helper():
    traces = "".join(f'    frame_trace(0, "{n}");\n' for n in range(200))  # too many to come as a prerequisite
    helper = edit(BUGGY, "% 65521", "% 251 + frame_fits(1, 2)")
    function = f"int frame_fits(int length, int room) {{\n{traces}    return length < room;\n}}\n"
    return helper.replace("\n\n", f"\n\n{function}\n", 1)


@pytest.mark.parametrize("rest_fits", [True, False])
def test_the_command_that_accepts_prerequisites_is_not_refused_again(tmp_path, rest_fits):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Add a helper", {FILE: (helper := with_large_helper())})
    upstream.commit(f"Fix {FIRST}", {FILE: (guarded := edit(helper, COPY, GUARD + COPY))})
    upstream.commit(f"Complete the fix of {FIRST}", {FILE: edit(guarded, RELEASE, "")})
    write_files(upstream.tree, upstream.files(BUGGY if rest_fits else edit(BUGGY, RELEASE, POOLED)))
    html = upfix("scan", upstream.tree, "--upstream", upstream.path, "--format", "html", status=1).stdout
    assert "That patch ports after 1 prerequisite" in text_of(html)
    run_shown(commands_in(section(html, FIRST))[0], cwd=upstream.tree, status=0 if rest_fits else 1)
    ported = (upstream.tree / FILE).read_text()
    assert GUARD in ported
    assert ("<<<<<<<" not in ported) is rest_fits


def test_a_fix_that_needs_another_is_offered_with_that_one_alone(tmp_path):
    helper = with_large_helper()
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit(f"Fix {FIRST}", {FILE: helper})
    upstream.commit(f"Fix {SECOND}", {FILE: (second := edit(helper, RELEASE, ""))})
    upstream.commit(f"Fix {THIRD}", {FILE: edit(second, COPY, GUARD + COPY)})
    write_files(upstream.tree, upstream.files(BUGGY))
    options = "--upstream", upstream.path, "--no-config", "--min-cvss", "1"
    html = upfix("scan", upstream.tree, *options, "--format", "html", status=1).stdout
    assert commands_in(section(html, SECOND)) == [f"upfix fix . {SECOND} --min-cvss 1 --no-config --write"]
    assert f"also hold {FIRST}, without which this fix is refused" in text_of(section(html, THIRD))
    run_shown(commands_in(section(html, THIRD))[0], cwd=upstream.tree, status=0)
    assert (upstream.tree / FILE).read_text() == edit(helper, COPY, GUARD + COPY)
    run_shown(commands_in(html)[0], cwd=upstream.tree, status=0)
    assert RELEASE not in (upstream.tree / FILE).read_text()


def test_a_command_that_cannot_name_its_upstream_names_its_fixes(example):
    upfix("collect", example / "advisories", "--upstream", example / "tinytlv", "--offline")
    html = upfix("scan", example / "app", "--upstream", example / "tinytlv", "--format", "html", status=1).stdout
    ids = " ".join(sorted([OVERFLOW, OVERREAD]))
    assert commands_in(html)[:2] == [f"upfix fix . {ids} --write", f"upfix fix . {ids} --upgrade"]


def test_an_unknown_has_a_next_step(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit(f"Fix {FIRST}", {FILE: FIXED})
    write_files(upstream.tree, upstream.files(edit(BUGGY, COPY, f"<<<<<<< ours\n{COPY}=======\n>>>>>>> theirs\n")))
    finding = section(report_of(upstream), FIRST)
    assert "Unknown:" in text_of(finding)
    explain, port = commands_in(finding)
    assert f"{FIRST} is unknown" in run_shown(explain, status=1).stdout
    assert port == f"upfix fix {upstream.tree} {FIRST} --conflicts --write"


def test_a_port_by_the_model_is_marked(tmp_path, monkeypatch):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit(f"Fix {FIRST}", {FILE: edit(BUGGY, RELEASE, "")})
    write_files(upstream.tree, upstream.files(edit(BUGGY, RELEASE, POOLED)))
    with mock_llm(
        {"old": POOLED + "    frame->length = 0;\n", "new": "    frame->length = 0;\n"}, monkeypatch=monkeypatch
    ):
        finding = section(report_of(upstream), FIRST)
        assert "adapted by a language model: review it" in text_of(finding)
        run_shown(commands_in(finding)[0], status=0)
    assert (upstream.tree / FILE).read_text() == edit(BUGGY, RELEASE, "")


@pytest.mark.parametrize("one_file", [False, True])
def test_a_patch_is_saved_and_copied_for_one_fix_and_for_all(page, example, demo_home, tmp_path, one_file):
    with ExitStack() as stack:
        if one_file:
            (file := tmp_path / "report.html").write_text(upfix("scan", example / "app", "--format", "html").stdout)
            address = file.as_uri()
        else:
            client = stack.enter_context(serving(demo_home, "--tree", example / "app"))
            client.get("/api/scans/1").raise_for_status()
            address = f"{client.base_url}scans/1"
        page.goto(f"{address}#CVE-2099-0003")
        expect(page.locator(":target")).to_be_in_viewport()
        expect(page.locator(".item:has(:target)")).to_contain_text("Judged by its code")
        expect(page.locator("#copies")).to_contain_text("2 missing")
        expect(page.locator("#summary")).to_contain_text("An upgrade of vendor to v1.1 would change about")
        finding = page.locator(f".item:has(#{OVERFLOW})")
        expect(finding.get_by_role("link", name="The advisory")).to_have_attribute("href", re.compile(OVERFLOW))
        for place, ids in [(finding, [OVERFLOW]), (page.locator("#summary"), [OVERFLOW, OVERREAD])]:
            with page.expect_download() as saving:
                place.get_by_role("link", name="Download the patch").click()
            patch = saving.value.path().read_text()
            place.get_by_role("button", name="Copy the patch").click()
            expect(place.get_by_role("button", name="Copied")).to_be_visible()
            assert page.evaluate("navigator.clipboard.readText()") == patch
            assert patch == upfix("fix", example / "app", *ids).stdout
        page.close()


def test_the_list_of_trees_follows_the_scans_unasked(page, example, demo_home):
    with open_store(demo_home) as store, ExitStack() as writing:
        writing.enter_context(store.transaction())  # a first scan writes upstream's history, so this holds it up
        with serving(demo_home, "--tree", example / "app", "--tree", example / "app") as client:
            page.goto(f"{client.base_url}scans")
            expect(page.get_by_text("It is being scanned")).to_have_count(2)
            writing.close()
            expect(page.get_by_text("2 ready to port, 0 refused")).to_have_count(2)
            page.close()
