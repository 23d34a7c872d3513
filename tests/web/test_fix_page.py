"""A fix's page in a browser: its graph, its reviews and its corrections."""

import shutil
from dataclasses import replace
from itertools import combinations

import pytest
from sites import patch_of, serving
from support import needs
from upstreams import CVE, Upstream

from upfix.api.demo import OVERFLOW, OVERREAD
from upfix.api.review import review
from upfix.api.show import show
from upfix.model import Advisory, Fix, Relation, RelationType, Role
from upfix.store.database import default_home, open_store
from upfix.store.fixes import put_fix

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = needs("chromium")

FRAMES = """shapes => shapes.map(shape => {
    const { left, top, right, bottom } = shape.getBoundingClientRect();
    return { left, top, right, bottom };
})"""


def large_fix():
    """A pull request of 31 commits that build on its first, and a follow-up with backports to eight branches."""

    def patch(number, message, **fields):
        return replace(patch_of("0", "a.c", b"", b"int a;\n", message, **fields)[0], commit=f"{number:02x}" * 20)

    members = [patch(number, f"Guard handler {number}") for number in range(31)]
    merge = patch(31, "Merge pull request #1246 from a/b", role=Role.ALTERNATIVE)
    follow_up = patch(32, "Guard the last handler")
    backports = [patch(33 + n, "Backport", role=Role.ALTERNATIVE, branches=(f"{n}.x",)) for n in range(8)]
    relations = [
        Relation(RelationType.MERGE, merge.commit, tuple(member.commit for member in members)),
        *(Relation(RelationType.COLLABORATION, members[0].commit, (m.commit,), m.subject) for m in members[1:]),
        Relation(RelationType.FIXING_OF_FIXING, members[5].commit, (follow_up.commit,), "it says regression"),
        *(Relation(RelationType.MIRROR, follow_up.commit, (backport.commit,)) for backport in backports),
    ]
    return Fix(Advisory(CVE), (*members, merge, follow_up, *backports), tuple(relations))


def overlap(one, other):
    across = min(one["right"], other["right"]) > max(one["left"], other["left"])
    return across and min(one["bottom"], other["bottom"]) > max(one["top"], other["top"])


def test_a_large_graph_is_folded_fits_and_leads_to_its_evidence(page):
    with open_store() as store:
        put_fix(store, large_fix())
    with serving(default_home()) as client:
        page.goto(f"{client.base_url}fixes/{CVE}")
        overview, inside = page.locator(".graph").all()
        expect(overview.locator("rect")).to_have_count(10)
        expect(inside).to_be_hidden()
        assert overview.bounding_box()["height"] < 700

        overview.get_by_text("corrected by", exact=True).click()
        expect(page.locator(":target")).to_contain_text("it says regression")
        expect(page.locator(":target")).to_be_in_viewport()
        overview.get_by_text("Pull request #1246", exact=True).click()
        expect(inside).to_be_in_viewport()
        frames = page.locator(".graph rect, .graph a > text").evaluate_all(FRAMES)
        assert len(frames) == (10 + 9) + (31 + 30)
        assert not any(overlap(*pair) for pair in combinations(frames, 2))
        assert page.locator(".graph").evaluate_all("graphs => graphs.every(g => g.scrollWidth <= g.clientWidth)")
        inside.get_by_text("1e1e1e1e required").click()
        expect(page.get_by_label("Role of 1e1e1e1e")).to_be_in_viewport()

        hint = page.get_by_text("Scroll the graph sideways").last
        expect(hint).to_be_hidden()
        page.set_viewport_size({"width": 360, "height": 700})
        expect(hint).to_be_visible()
        page.close()


def test_no_form_loses_the_text_being_edited_or_judges_anothers(page, demo_home):
    with serving(demo_home) as client:
        editor = page.get_by_role("textbox", name="Explanation")
        page.goto(f"{client.base_url}fixes/{OVERFLOW}")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#explanation h2")).to_contain_text("rejected")
        assert show(OVERFLOW).explanation.author == "rules"

        page.get_by_text("Edit the explanation").click()
        editor.fill("Mine.")
        page.get_by_role("button", name="Set the role").first.click()
        expect(page.locator("#corrections")).to_be_attached()
        expect(editor).to_have_value("Mine.")

        review([OVERFLOW], "unreviewed", text="Theirs.")
        page.get_by_role("button", name="Accept", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text("has changed since you read it")
        expect(page.locator("#explanation .prose")).to_have_text("Theirs.")
        expect(editor).to_have_value("Mine.")
        assert show(OVERFLOW).explanation.state == "unreviewed"

        page.get_by_role("button", name="Accept", exact=True).click()
        expect(page.locator("#explanation h2")).to_contain_text("accepted")
        assert show(OVERFLOW).explanation.text == "Mine."
        page.close()


def test_a_draft_outlasts_links_and_overwrites_no_text_that_came_meanwhile(page, demo_home):
    with serving(demo_home) as client:
        editor = page.get_by_role("textbox", name="Explanation")
        page.goto(f"{client.base_url}fixes/{OVERREAD.lower()}")
        page.get_by_text("Edit the explanation").click()
        editor.fill("Mine.")
        review([OVERREAD], "accepted", text="Theirs.")
        page.get_by_role("link", name="stable-1.0", exact=True).click()
        expect(page.locator("#plan h2")).to_contain_text("stable-1.0")
        page.reload()
        expect(editor).to_have_value("Mine.")
        page.get_by_role("button", name="Save and accept").click()
        expect(page.get_by_role("alert")).to_contain_text("has changed since you read it")
        assert show(OVERREAD).explanation.text == "Theirs."

        page.get_by_role("button", name="Discard the changes").click()
        expect(editor).to_have_value("Theirs.")
        page.goto(f"{client.base_url}fixes/{OVERREAD}")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#explanation h2")).to_contain_text("rejected")
        assert show(OVERREAD).explanation.text == "Theirs."
        page.close()


def test_a_form_returns_to_its_place_and_branch_and_a_refused_one_can_be_mended(page, demo_home):
    original, mirror = (patch.commit for patch in show(OVERREAD).fix.patches)
    with serving(demo_home) as client:
        page.set_viewport_size({"width": 1000, "height": 500})
        page.goto(f"{client.base_url}fixes/{OVERREAD}?branch=stable-1.0")
        page.get_by_text("Correct a relation").click()
        page.locator("select[name=type]").select_option("mirror")
        page.get_by_label("The earlier patch").select_option(mirror)
        page.get_by_role("button", name="Save the relation").click()
        expect(page.get_by_role("alert")).to_contain_text("needs two different patches")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        page.get_by_label("The other patch").select_option(original)
        page.get_by_role("button", name="Save the relation").click()
        expect(page.locator(".evidence")).to_contain_text(f"{mirror[:8]} is mirrored by {original[:8]}")

        page.locator(".graph").get_by_text(f"{original[:8]} alternative").click()
        page.get_by_label(f"Role of {original[:8]}").select_option("required")
        page.get_by_role("button", name="Set the role").first.click()
        expect(page.locator("#corrections")).to_contain_text(f"Made {original[:8]} required")
        expect(page.locator(f"#p-{original}")).to_be_in_viewport()
        expect(page.locator("#plan h2")).to_contain_text("for stable-1.0")
        page.close()
    assert [patch.commit for patch in show(OVERREAD).plan] == [original]


def test_a_drop_is_undone_without_the_clone(page, tmp_path):
    repo = Upstream(tmp_path)
    before = repo.collect(repo.fix())
    shutil.rmtree(repo.path)
    with serving(default_home()) as client:
        page.goto(f"{client.base_url}fixes/{CVE}")
        page.get_by_role("button", name="Drop").click()
        expect(page.locator("#plan")).to_contain_text("No required patch is known")
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".plan")).to_contain_text("Check the length of a name")
        page.close()
    assert show(CVE).fix == before
