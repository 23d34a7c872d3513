"""Trees that look fixed, or look free of the code, and are not."""

import pytest
import upstreams
from library import BUGGY, COPY, FIXED, GUARD, HEADER, TRACE, Upstream, edit

from upfix.api.scan import scan

COPY_FUNCTION = BUGGY[BUGGY.index("/* Copies") : BUGGY.index("int frame_peek")]
OWN_CODE = "".join(
    f"int own_{n}(int a)\n{{\n    int value_{n} = compute_{n}(a);\n    return finish_{n}(value_{n});\n}}\n"
    for n in range(20)
)
BASE = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER}
HELPER = "static int fits(size_t length, size_t room)\n{\n    return length < room;\n}\n\n"
WITH_HELPER = edit(edit(FIXED, "/* Copies", HELPER + "/* Copies"), "length >= room", "!fits(length, room)")
RESET = "    frame->length = 0;\n"
PY = """\
import os
from html import unescape


def title(name):
    return unescape(name).title()


def serve(root, name, user):
    path = os.path.join(root, name)
    if user.is_admin:
        audit(user, path)
    data = read_file(path)
    count_bytes(data)
    return render(data, name)
"""
PY_GUARD = '    if ".." in name:\n        raise ValueError(name)\n'
JS = """\
import { join } from 'path';

export function load(root, name) {
  const path = join(root, name);
  logAccess(path);
  const data = readFile(path);
  return data;
}
"""
JS_FIXED = JS.replace("{ join }", "{ basename, join }").replace("join(root, name)", "join(root, basename(name))")


def statuses(result):
    return sorted(finding.status for finding in result.findings)


@pytest.mark.parametrize(
    "own",
    [
        "    if (length == 0)\n        return FRAME_OK;\n",
        "    if (length > 4096)\n        return FRAME_BAD_ARGUMENT;\n",
        "    if (room == 0)\n        return FRAME_TOO_LONG;\n",
    ],
)
def test_an_unrelated_guard(tmp_path, own):
    assert statuses(Upstream(tmp_path, BUGGY, FIXED).scan(edit(BUGGY, COPY, own + COPY))) == ["unknown"]


def test_an_unrelated_statement(tmp_path):
    old = "    frame->length = 0;\n"
    upstream = Upstream(tmp_path, BUGGY, edit(BUGGY, old, "    frame->payload = NULL;\n" + old))
    assert statuses(upstream.scan(edit(BUGGY, old, "    frame->cursor = 0;\n" + old))) == ["unknown"]


def test_an_unrelated_condition(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, BUGGY.replace("out == NULL", "out == NULL || length >= room", 1))
    result = upstream.scan(BUGGY.replace("out == NULL", "out == NULL || length == 0", 1))
    assert statuses(result) == ["unknown"]


@pytest.mark.parametrize(
    "guard",
    [
        "    if (length >= room) {\n        /* return FRAME_TOO_LONG; */\n    }\n",
        '    if (length >= room)\n        frame_trace(frame, "long");\n',
        "    if (length >= room);\n        return FRAME_TOO_LONG;\n",
        GUARD.replace("length >= room", "room >= length"),
        GUARD.replace("room)", "room && strict_mode)"),
        "    if (debug) {\n" + GUARD + "    }\n",
        "#if 1\n#else\n" + GUARD + "#endif\n",
    ],
)
def test_a_guard_that_does_not_guard(tmp_path, guard):
    assert statuses(Upstream(tmp_path, BUGGY, FIXED).scan(edit(BUGGY, COPY, guard + COPY))) == [
        "missing" if guard.startswith("#if") else "unknown"
    ]


def test_a_second_copy_in_the_same_folder(tmp_path):
    result = Upstream(tmp_path, BUGGY, FIXED).scan({"v/frame1.c": FIXED, "v/frame2.c": BUGGY})
    assert statuses(result) == ["fixed", "missing"]


@pytest.mark.parametrize(
    "both",
    [FIXED + BUGGY.replace("frame_", "old_frame_"), f"#ifdef WIN\n{FIXED}#else\n{BUGGY}#endif\n"],
    ids=["prefixed", "ifdef"],
)
def test_a_second_copy_in_the_same_file(tmp_path, both):
    assert statuses(Upstream(tmp_path, BUGGY, FIXED).scan({"all.c": both})) == [
        "missing" if both.startswith("#if") else "partial"
    ]


@pytest.mark.parametrize("name", ["frame.inc", "frame.cu", "frame.ino"])
def test_a_copy_under_another_suffix(tmp_path, name):
    assert statuses(Upstream(tmp_path, BUGGY, FIXED).scan({f"v/{name}": BUGGY})) == ["missing"]


def test_a_function_pasted_into_another_file(tmp_path):
    result = Upstream(tmp_path, BUGGY, FIXED).scan({"src/util.c": OWN_CODE + COPY_FUNCTION})
    assert statuses(result) == ["missing"]


def test_a_function_moved_out_of_the_copy(tmp_path):
    tree = {"v/lib/frame.c": BUGGY.replace(COPY_FUNCTION, ""), "src/copy.c": OWN_CODE + COPY_FUNCTION}
    assert statuses(Upstream(tmp_path, BUGGY, FIXED).scan(tree)) == ["missing"]


def test_a_copy_with_another_prefix_and_file_name(tmp_path):
    result = Upstream(tmp_path, BUGGY, FIXED).scan({"v/pkt.c": BUGGY.replace("frame", "pkt").replace("FRAME", "PKT")})
    assert statuses(result) == ["missing"]


def test_a_source_file_with_a_nul_byte(tmp_path):
    result = Upstream(tmp_path, BUGGY, FIXED).scan({"v/frame.c": "/* \0 */\n" + BUGGY})
    assert [item.path for item in result.unread] == ["v/frame.c"]


def test_half_a_fix_whose_other_half_drifted(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, edit(FIXED, RESET, "    frame->payload = NULL;\n" + RESET))
    old = "    frame_release(frame->payload);\n" + RESET + "    frame->sequence_number += 1;\n"
    result = upstream.scan(edit(FIXED, old, "    pool_free(frame->pool, frame->payload);\n    frame->used = 0;\n"))
    assert statuses(result) == ["partial"]


def test_a_helper_that_the_tree_emptied(tmp_path):
    result = Upstream(tmp_path, BUGGY, WITH_HELPER).scan(edit(WITH_HELPER, "return length < room;", "return 1;"))
    assert statuses(result) == ["unknown"]


def test_a_later_form_of_the_guard_that_the_tree_removed(tmp_path):
    guard = "    if (!frame_has_room(frame, room))\n        return report_error(frame, E_SPACE);\n"
    later = edit(FIXED, GUARD + COPY, guard + "    copy_bytes(out, frame, length);\n    terminate(out, length);\n")
    result = Upstream(tmp_path, BUGGY, FIXED, later).scan(edit(later, guard, ""), 1)
    assert statuses(result) == ["missing"]


def test_a_fix_that_upstream_lost(tmp_path):
    lost = edit(BUGGY, '"copy"', '"copying"')
    assert statuses(Upstream(tmp_path, BUGGY, FIXED, lost).scan(lost, 1)) == ["unknown"]


def test_a_statement_to_delete_that_has_only_moved(tmp_path):
    fixed = edit(BUGGY, TRACE, "")
    assert statuses(Upstream(tmp_path, BUGGY, fixed).scan(edit(fixed, COPY, COPY + TRACE))) == ["unknown"]


@pytest.mark.parametrize(
    ("old", "new", "own"),
    [
        ("+ frame->p", "+ (unsigned char)frame->p", "+ (signed char)frame->p"),
        (": room;", ": room - 1;", ": room + 1;"),
        ("65521", "100", "(100 * 1000)"),
    ],
)
def test_a_tiny_fix_with_a_wrong_token(tmp_path, old, new, own):
    result = Upstream(tmp_path, BUGGY, edit(BUGGY, old, new)).scan(edit(BUGGY, old, own))
    assert statuses(result) == ["unknown"]


@pytest.mark.parametrize(
    "own",
    [
        "    " + PY_GUARD.replace("        ", "            "),
        PY_GUARD.replace("raise ValueError(name)", "pass"),
        PY_GUARD.replace('".." in', "not"),
    ],
    ids=["only_for_admins", "pass", "unrelated"],
)
def test_a_python_guard_that_does_not_guard(tmp_path, own):
    upstream = Upstream(tmp_path, PY, edit(PY, "    data = r", PY_GUARD + "    data = r"), path="s.py")
    assert statuses(upstream.scan(edit(PY, "    data = r", own + "    data = r"))) == ["unknown"]


@pytest.mark.parametrize("own", ["{# {% csrf_token %} #}", "{% block extra %}"])
def test_a_template_without_its_tag(tmp_path, own):
    page = '<h1>{{ title }}</h1>\n<form method="post" id="a">\nHERE<input name="path" value="{{ path }}">\n</form>\n'
    upstream = Upstream(tmp_path, page.replace("HERE", ""), page.replace("HERE", "{% csrf_token %}\n"), path="a.html")
    assert statuses(upstream.scan(page.replace("HERE", own + "\n"))) == ["missing"]


@pytest.mark.parametrize("form", ["=begin\n%s=end\n", "  if false\n%s  end\n"], ids=["begin", "if_false"])
def test_a_disabled_ruby_guard(tmp_path, form):
    code = "def load(root, name)\n  path = File.join(root, name)\n%s  log_access(path)\n  open(path).read\nend\n"
    guard = '  raise ArgumentError if name.include?("..")\n'
    result = Upstream(tmp_path, code % "", code % guard, path="a.rb").scan(code % (form % guard))
    assert statuses(result) == ["missing"]


@pytest.mark.parametrize("before", [{}, {"lib/.htaccess": ""}], ids=["new", "was_empty"])
def test_a_lacking_new_file(tmp_path, before):
    result = Upstream(tmp_path, BASE | before, {"lib/.htaccess": "Deny from all\n"}).scan(BASE | before)
    assert statuses(result) == ["missing"]


@pytest.mark.parametrize(
    "own",
    [
        "    if (length)\n        memcpy(out, frame->payload, length);\n    out[length] = 0;\n",
        "    memset(out, 0, length);\n" + COPY,
    ],
    ids=["if", "memset"],
)
def test_a_lacking_guard_beside_like_code_is_missing(tmp_path, own):
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(BUGGY, COPY, own)) == "missing"


@pytest.mark.parametrize(
    "path",
    [
        "lib/integration/f.c",
        "src/spec/f.c",
        "lib/configure_net.c",
        "lib/meson_drv.c",
        "templates/history.html",
        "app/news.vue",
    ],
)
def test_shipped_code_named_like_a_document_or_build_file(tmp_path, path):
    other = "int other(int a)\n{\n    int value = compute(a);\n    return finish(value, %d);\n}\n"
    upstream = Upstream(tmp_path, {path: BUGGY, "lib/o.c": other % 1}, {path: FIXED, "lib/o.c": other % 0})
    assert statuses(upstream.scan({path: BUGGY, "lib/o.c": other % 0})) == ["partial"]


@pytest.mark.parametrize(
    "subject", ["Fix typo in the length check", "Simplify and correct the length check", "Clean up the length check"]
)
def test_a_lacking_follow_up_with_a_harmless_subject(tmp_path, subject):
    upstream = upstreams.Upstream(tmp_path)
    first = upstream.fix()
    upstream.collect(first, upstream.mend(subject))
    assert statuses(scan(upstream.export(first, tmp_path / "tree"), [upstreams.CVE]).scan) == ["partial"]


def test_a_fix_that_restores_an_earlier_version_is_ported(tmp_path):
    assert Upstream(tmp_path, FIXED, BUGGY, FIXED).ported(BUGGY) == FIXED


def test_a_guard_one_line_earlier_is_not_missing(tmp_path):
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(BUGGY, TRACE, GUARD + TRACE)) == "fixed"


def test_a_small_file_with_other_names(tmp_path):
    own = JS.replace("name", "key").replace("data", "blob").replace("path ", "file ").replace("(path)", "(file)")
    result = Upstream(tmp_path, JS, JS_FIXED, path="a/s.js").scan({"vendor/other.js": own})
    assert statuses(result) == ["missing"]


def test_a_smaller_mirror_where_the_whole_patch_is_needed(tmp_path):
    whole = edit(FIXED, RESET, "    frame->payload = NULL;\n" + RESET)
    upstream = Upstream(tmp_path, BUGGY.partition("void frame_reset")[0], BUGGY, whole)
    upstream.git("checkout", "-q", "-b", "stable", upstream.commits[0])
    upstream.commit(
        f"Change 2\n\n(cherry picked from commit {upstream.commits[2]})",
        upstream.files(FIXED.partition("void frame_reset")[0]),
    )
    upstream.git("checkout", "-q", "main")
    assert statuses(upstream.scan(FIXED)) == ["partial"]


def test_a_function_that_the_fix_removes_is_found_in_another_file(tmp_path):
    debug = "int frame_debug(struct frame *frame, char *cmd)\n{\n    char line[64];\n    strcpy(line, cmd);\n"
    debug += "    frame_trace(frame, line);\n    return system(line);\n}\n"
    upstream = Upstream(tmp_path, f"{BUGGY}\n{debug}", BUGGY)
    tree = {"lib/frame.c": BUGGY + "int ours;\n", "lib/frame.h": HEADER}
    assert upstream.status(tree) == "fixed"
    assert upstream.status(tree | {"lib/debug.c": f'#include "frame.h"\n{debug}'}) == "missing"
