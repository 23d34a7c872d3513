import re
import shutil

import pytest
from forks import source
from library import BUGGY, COPY, FIXED, GUARD, TRACE, Upstream, edit
from support import write_files

from upfix.api.scan import scan


def renamed(text):
    return text.replace("length", "size").replace("room", "capacity").replace("frame_", "vx_frame_")


def reformatted(text):
    return re.sub(r"\)\n\{", ") { // body", text).replace("    ", "\t").replace(", ", " ,\n ").replace("\n", "\r\n")


def drifted(text):
    return edit(edit(text, TRACE, "    count_call(COPY_CALL);\n"), "    out[length] = 0;\n", "    terminate(out);\n")


@pytest.mark.parametrize("change", [str, renamed, reformatted, drifted, lambda text: "\ufeff" + text])
def test_a_fix_is_told_whatever_else_changed(tmp_path, change):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    assert upstream.status(change(BUGGY)) == "missing"
    assert upstream.status(change(FIXED)) == "fixed"


def test_evidence_names_the_line(tmp_path):
    (finding,) = Upstream(tmp_path, BUGGY, FIXED).scan("\n" * 10 + BUGGY).findings
    assert (finding.evidence[0].path, finding.evidence[0].line) == ("lib/frame.c", 29)
    assert "+    if (length >= room)" in finding.evidence[0].hunk


@pytest.mark.parametrize(
    "code",
    [
        f"/*\n{GUARD}*/\n{COPY}",
        f"#if 0\n{GUARD}#endif\n{COPY}",
        f"if (0) {{\n{GUARD}}}\n{COPY}",
        GUARD.replace("(length", "(0 && length") + COPY,
        COPY + GUARD,
        COPY.replace("    out[", GUARD + "    out["),
    ],
)
def test_a_fix_that_cannot_work_is_not_there(tmp_path, code):
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(BUGGY, COPY, code)) == "missing"


@pytest.mark.parametrize("guard", [GUARD.replace(">=", ">"), f"#ifdef NEVER_SET\n{GUARD}#endif\n"])
def test_a_doubtful_fix_is_not_cleared(tmp_path, guard):
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(BUGGY, COPY, guard + COPY)) == "unknown"


def test_a_fix_in_a_like_function_does_not_count(tmp_path):
    peek = "    memcpy(out, frame->payload, length);\n    return"
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(BUGGY, peek, GUARD + peek)) == "missing"


@pytest.mark.parametrize(("old", "new"), [("i < frame", "i <= frame"), ("    frame->length = 0;\n", "")])
def test_fixes_that_change_one_token_or_only_delete(tmp_path, old, new):
    fixed = edit(BUGGY, old, new)
    upstream = Upstream(tmp_path, BUGGY, fixed)
    for change in (drifted, renamed):
        assert upstream.status(change(BUGGY)) == "missing"
        assert upstream.status(change(fixed)) == "fixed"


def test_partial_names_the_lacking_hunk(tmp_path):
    whole = edit(FIXED, "    frame->length = 0;\n", "    frame->payload = NULL;\n    frame->length = 0;\n")
    (finding,) = Upstream(tmp_path, BUGGY, whole).scan(drifted(FIXED)).findings
    assert finding.status == "partial"
    assert "frame_reset" in finding.reason


REWRITTEN = edit(FIXED, GUARD + COPY, "    if (!bounded_copy(out, room, frame))\n        return frame_error(frame);\n")


def test_code_that_upstream_rewrote_after_the_fix_is_fixed_with_no_clone_at_hand(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, FIXED, REWRITTEN)
    assert upstream.status(BUGGY, commit=1) == "missing"
    shutil.rmtree(upstream.path / ".git" / "objects")
    write_files(upstream.tree, {upstream.file: REWRITTEN})
    assert [finding.status for finding in scan(upstream.tree, [upstream.commits[1]]).findings] == ["fixed"]


def test_a_fix_that_a_newer_tree_undid_is_missing(tmp_path):
    newer = FIXED + "".join(f"int frame_option_{n}(void) {{ return lookup_option({n}); }}\n" for n in range(20))
    assert Upstream(tmp_path, BUGGY, FIXED, newer).status(edit(newer, GUARD, ""), commit=1) == "missing"


def test_a_fix_that_upstream_reverted_is_not_cleared(tmp_path):
    other = "int frame_version(void) { return FRAME_VERSION_NUMBER; }\n"
    upstream = Upstream(tmp_path, BUGGY, FIXED, FIXED + other, BUGGY + other)
    assert upstream.status(BUGGY + other, commit=1) == "unknown"


def test_code_from_before_the_function_existed_is_absent(tmp_path):
    older = BUGGY[: BUGGY.index("/* Copies")] + BUGGY[BUGGY.index("int frame_peek") :]
    assert Upstream(tmp_path, older, BUGGY, FIXED).status(older) == "absent"


def test_an_older_form_of_the_code_is_not_cleared(tmp_path):
    start, end = BUGGY.index("/* Copies"), BUGGY.index("int frame_peek")
    body = "char *get(FRAME f, char *p)\n{\n  int n = size_of(f);\n  while (n-- > 0)\n    p[n] = byte_at(f, n);\n"
    older = BUGGY[:start] + body + "  log_copy(f, p);\n  mark_as_read(f);\n  return p + size_of(f);\n}\n" + BUGGY[end:]
    assert Upstream(tmp_path, older, BUGGY, FIXED).status(older) == "missing"


@pytest.mark.parametrize(
    ("path", "buggy", "old", "new"),
    [
        (
            "a.py",
            "def serve(name):\n    path = join(ROOT, name)\n    return read(path)\n",
            "name)\n    r",
            "basename(name))\n    r",
        ),
        (
            "a.py",
            "def use(lock):\n    with lock:\n        check(state)\n    change(state)\n",
            "    change",
            "        change",
        ),
        ("A.java", "class A {\n int at(int i) {\n  trace(index);\n  return cells[i];\n }\n}\n", "[i]", "[i % size]"),
        ("a.go", "package a\nfunc At(i int) int {\n\ttrace(index)\n\treturn cells[i]\n}\n", "[i]", "[i%size]"),
        ("a.ts", "function put(k: string) {\n  const re = /[/'\"]/\n  table[k] = re\n}\n", "[k]", "[safe(k)]"),
        (
            "a.php",
            "<?php\nfunction show($name) {\n  echo '<b>' . $name;\n  flush_output();\n}\n",
            ". $name",
            ". esc($name)",
        ),
        ("page.erb", "<h1>Welcome back</h1>\n<p><%== user.name %></p>\n<p>Good to see you</p>\n", "<%==", "<%="),
    ],
)
def test_other_languages(tmp_path, path, buggy, old, new):
    fixed = edit(buggy, old, new)
    upstream = Upstream(tmp_path, buggy, fixed, path=path)
    assert upstream.status(buggy + "\n") == "missing"
    assert upstream.status(fixed + "\n") == "fixed"
    assert upstream.ported("\n" + buggy) == "\n" + fixed


def test_php_in_an_inc_file_is_read_as_php(tmp_path):
    code = "<?php\nfunction show($name) {\n  # the name %s\n  echo '<b>' . %s;\n  flush_output($name);\n}\n"
    upstream = Upstream(tmp_path, code % ("as it is", "$name"), code % ("as it is", "esc($name)"), path="page.inc")
    assert upstream.status(code % ("for the page", "esc($name)")) == "fixed"
    (finding,) = upstream.scan(code % ("for the page", "$name")).findings
    assert (finding.status, finding.evidence[0].function) == ("missing", "show")


def test_the_trees_own_edit_may_make_the_change_in_an_older_function(tmp_path):
    old = "    length = frame->length;\n"
    new = "    length = frame->is_trusted ? frame->length : 0;\n"
    steps = "".join(f"    frame->counts[{n}] += advance_{n}(frame);\n" for n in range(12))
    older = BUGGY + f"int frame_start(struct frame *frame)\n{{\n{steps}{old}    return send_all(length);\n}}\n"
    helper = f"int choose(struct frame *frame)\n{{\n    int length;\n{old}    return length;\n}}\n"
    newer = edit(older, f"{old}    return send_all(length)", "    return send_all(choose(frame))") + helper
    upstream = Upstream(tmp_path, older, newer, newer.replace(helper, helper.replace(old, new)))
    assert upstream.status(older.replace(old + "    return send", new + "    return send")) == "fixed"


def test_a_function_that_replaced_older_code_does_not_clear_that_code(tmp_path):
    start, end = BUGGY.index("/* Copies"), BUGGY.index("int frame_peek")
    older = BUGGY[:start] + "void get(FRAME f, char *p)\n{\n  copy_all(p, f);\n}\n" + BUGGY[end:]
    others = "".join(f"int frame_option_{n}(void) {{ return lookup_option({n}); }}\n" for n in range(30))
    assert Upstream(tmp_path, older, BUGGY + others, FIXED + others).status(older) == "unknown"


@pytest.mark.parametrize("suffix", ["py", "rb"])
def test_a_file_with_some_cr_line_ends_is_found(tmp_path, suffix):
    buggy, fixed = (source(suffix, f"pkt.copy(out, {size})") for size in ("size", "min(size, room)"))
    mixed = "".join(line + "\r\n"[n % 2] for n, line in enumerate(buggy.splitlines()))
    assert Upstream(tmp_path, buggy, fixed, path=f"load.{suffix}").status(mixed) == "missing"


def test_a_statement_that_went_with_the_field_that_it_set_was_not_undone(tmp_path):
    reset, use = "    frame->is_upload = 0;\n", "int frame_mode(struct frame *frame) { return frame->%s; }\n"
    fixed = edit(BUGGY, TRACE, TRACE + reset)
    versions = BUGGY + use % "is_upload", fixed + use % "is_upload", BUGGY + use % "method"
    assert Upstream(tmp_path, *versions).status(versions[-1], commit=1) == "fixed"


def test_a_file_that_was_split_off_is_in_doubt_before_that_and_absent_once_upstream_drops_it(tmp_path):
    steps = "".join(f"    state->counts[{n}] += advance_{n}(state);\n" for n in range(4))
    moved = f"int count_all(struct state *state)\n{{\n{steps}}}\n"
    rest = "".join(f"int frame_option_{n}(void) {{ return lookup_option({n}); }}\n" for n in range(20))
    older, newer = {"lib/main.c": rest + moved}, {"lib/main.c": rest}
    split = [newer | {"lib/frame.c": moved + code} for code in (BUGGY, FIXED)]
    upstream = Upstream(tmp_path, older, *split)
    upstream.git("tag", "v1.0", upstream.commits[0])
    upstream.git("rm", "-q", "lib/frame.c")
    upstream.git("commit", "-q", "-m", "Drop frames")
    upstream.git("tag", "v2.0")
    assert upstream.status(older, commit=2) == "unknown"
    assert upstream.status(newer, commit=2) == "absent"
