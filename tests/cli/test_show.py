import re
from xml.etree import ElementTree

import pytest
from support import upfix, upfix_json
from upstreams import CVE, Upstream

from upfix.report.graph import to_dot, to_mermaid
from upfix.report.graph_svg import drawings
from upfix.report.graph_views import views

ODD = 'Check </text><script>"x"] --> & \\ \x1b[2J\ufffe'


@pytest.fixture
def commits(tmp_path):
    repo = Upstream(tmp_path)
    first = repo.fix(ODD)
    second = repo.mend("Fix a regression")
    repo.switch("1.x")
    stable = repo.do("cherry-pick", "-x", first)
    return repo.collect(first, aliases=["GHSA-2222-3333-4444"]), first, second, stable


def test_text_draws_the_graph_and_the_plan(commits):
    _, first, second, stable = commits
    text = upfix("show", "ghsa-2222-3333-4444", status=0).stdout
    assert re.search(
        rf"{first[:8]} required.*── mirrored by {stable[:8]}.*── corrected by {second[:8]}", text, re.DOTALL
    )
    assert "fixing_of_fixing (git): the later patch rewrites 1 of its lines in parse.c" in text
    assert re.search(rf"1\. {first[:8]}.*\n +2\. {second[:8]}", text)
    assert "\x1b" not in text


def test_json_has_the_plan_for_a_branch(commits):
    _, first, second, stable = commits
    shown = upfix_json("show", CVE, "--branch", "1.x")
    assert (shown["id"], shown["plan"]) == (CVE, [stable, second])
    assert "read_name" in shown["explanation"]
    patch = shown["patches"][0]
    assert [patch[key] for key in ("commit", "source", "role", "functions")] == [
        first,
        "advisory",
        "required",
        ["read_name"],
    ]
    assert (shown["relations"][0]["subject"], shown["relations"][0]["objects"]) == (first, [stable])
    assert upfix_json("show", second[:10])["plan"] == [second]


def test_messages_stay_text_in_every_graph(commits):
    fix = commits[0]
    texts = [element.text for element in ElementTree.fromstring(upfix("show", CVE, "--format", "svg").stdout).iter()]
    assert {"main", "1.x"} <= set(texts)
    assert any("<script>" in text for text in filter(None, texts))
    assert not re.search("<script|style", drawings(fix, views(fix)[0]))
    assert re.sub(r'"(?:[^"\\]|\\.)*"', "", to_dot(fix)).count("->") == 2
    assert (to_mermaid(fix).count("-->"), to_mermaid(fix).count("-.->")) == (1, 1)
    assert "script>" not in to_mermaid(fix)


def test_an_unknown_id_is_named():
    assert upfix("show", CVE, status=2).stderr == f"upfix: {CVE} is not in the store: run upfix collect\n"
