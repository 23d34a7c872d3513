"""A project's own web pages are no fix, and each backport of a named commit has its own evidence."""

import pytest
from support import upfix_json
from upstreams import CVE, URL, Upstream, roles

from upfix.api.collect import collect

SITE = {"site/security.html": "<p>No flaw is known.</p>\n", "site/map.xml": "<page>security.html</page>\n"}
PAGE = {f"site/{CVE}.html": "<p>A long name overflows a buffer.</p>\n"}


@pytest.mark.parametrize(
    ("files", "role"),
    [
        ({"site/security.html": '<p>See <a href="flaw.html">the flaw</a>.</p>\n'}, "ancillary"),
        (PAGE | {"site/map.xml": f"{SITE['site/map.xml']}<page>{CVE}.html</page>\n"}, "ancillary"),
        (PAGE | {"site/map.xml": f"{SITE['site/map.xml']}<deny>all</deny>\n"}, "required"),
        ({"site/security.html": "<p>{{ name | escape }}</p>\n"}, "required"),
        ({"site/security.html": "<script>show(escape(name))</script>\n"}, "required"),
    ],
)
def test_pages_of_prose_are_documents(tmp_path, files, role):
    upstream = Upstream(tmp_path)
    upstream.commit("Add a site", SITE)
    fix = upstream.fix()
    pages = upstream.commit(f"Describe {CVE}", files)
    assert roles(upstream.collect(fix, pages))[pages] == role


def test_each_backport_of_a_named_commit_has_its_own_evidence(tmp_path):
    upstream = Upstream(tmp_path)
    upstream.git("branch", "0.x")
    fix = upstream.fix()
    upstream.switch("1.x")
    picked = upstream.do("cherry-pick", "-x", fix)
    upstream.switch("0.x")
    redone = upstream.fix()
    upstream.switch("main")
    collect([fix], upstreams=[f"{URL}={upstream.path}"])
    assert {relation["objects"][0]: relation["evidence"] for relation in upfix_json("show", fix)["relations"]} == {
        picked: "a cherry-pick trailer names it",
        redone: "the same subject, the same author or date, and a file in common",
    }
