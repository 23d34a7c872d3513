import pytest
from library import BUGGY, COPY, Upstream, edit

FIXED = edit(BUGGY, COPY, "    if (room < 2) {\n        frame->status = TOO_LONG;\n        return -1;\n    }\n" + COPY)


@pytest.mark.parametrize(("spelling", "status"), [("frameStatus", "fixed"), ("other->status", "unknown")])
def test_a_member_may_be_spelled_by_a_macro_but_not_taken_from_another_object(tmp_path, spelling, status):
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(FIXED, "frame->status", spelling)) == status


def test_an_import_put_among_others_does_not_make_a_fixed_tree_unknown(tmp_path):
    def java(imports, check=""):
        lines = "".join(f"import {name};\n" for name in imports.split())
        body = f"{check}        return store.open(request.getPath(), request.getMode());\n"
        return f"package web;\n{lines}\nclass Files {{\n    Stream serve(Request request) {{\n{body}    }}\n}}\n"

    check = "        if (!Paths.isInside(request.getPath())) throw new Denied(request);\n"
    start, end = "java.io.Stream java.net.Socket java.util.List", "web.http.Request web.http.Reply web.store.Store"
    fixed = java(f"{start} web.auth.Denied web.auth.Paths {end}", check)
    upstream = Upstream(tmp_path, java(f"{start} {end}"), fixed, path="web/Files.java")
    assert upstream.status(java(f"{start} web.auth.Denied {end} web.auth.Paths", check)) == "fixed"
