import pytest
from library import BUGGY, COPY, FIXED, GUARD, HEADER, TRACE, Upstream, edit
from llm_mock import mock_llm

pytestmark = pytest.mark.usefixtures("no_prerequisites")


def tabs_and_crlf(text):
    return text.replace("    ", "\t").replace("\n", "\r\n")


def two_spaces(text):
    return text.replace("    ", "  ")


def renamed(text):
    return text.replace("length", "size").replace("room", "capacity")


def drifted(text):
    return edit(text, TRACE, "    count_call(COPY_CALL); /* ours */\n")


def moved(text):
    start, end = text.index("/* Copies"), text.index("int frame_peek")
    return text[:start] + text[end:] + "\n" + text[start:end]


@pytest.mark.parametrize("change", [tabs_and_crlf, two_spaces, renamed, drifted, moved])
def test_the_port_is_the_fix_in_the_trees_own_style(tmp_path, change):
    assert Upstream(tmp_path, BUGGY, FIXED).ported(change(BUGGY)) == change(FIXED)


@pytest.mark.parametrize(("change", "rung"), [(lambda text: "/* ours */\n" + text, "lines"), (drifted, "tokens")])
def test_the_rung_is_reported(tmp_path, change, rung):
    assert [patch.rung for patch in Upstream(tmp_path, BUGGY, FIXED).port(change(BUGGY)).patches] == [rung]


def test_two_changes_to_one_line_are_merged(tmp_path):
    def ours(text):
        return edit(text, "total * 31", "total * 33")

    fixed = edit(BUGGY, "frame->payload[i]) %", "(unsigned char)frame->payload[i]) %")
    assert Upstream(tmp_path, BUGGY, fixed).ported(ours(BUGGY)) == ours(fixed)


def test_a_rename_is_learned_from_the_file_that_defines_the_name(tmp_path):
    tree = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER.replace("FRAME_TOO_LONG", "FRAME_OVERRUN")}
    assert Upstream(tmp_path, BUGGY, FIXED).ported(tree) == FIXED.replace("FRAME_TOO_LONG", "FRAME_OVERRUN")


def test_python_blocks_and_imports(tmp_path):
    buggy = (
        "from os.path import basename, join\n\n\ndef title(name):\n    return basename(name)\n\n\n"
        "def serve(root, name):\n    path = join(root, name)\n    data = read_file(path)\n"
        "    count_bytes(data)\n    return data\n"
    )
    fixed = edit(
        buggy,
        "    data = read_file(path)\n    count_bytes(data)\n",
        "    with lock_on(root):\n        data = read_file(path)\n        count_bytes(data)\n",
    )
    fixed = edit(fixed, "root, name)\n    with", "root, basename(name))\n    with")
    tree = (
        "from os.path import join\n\n\ndef serve(root, name):\n  path = join(root, name)\n"
        "  data = read_file(path)\n  audit(path)  # ours\n  count_bytes(data)\n  return data\n"
    )
    assert Upstream(tmp_path, buggy, fixed, path="serve.py").ported(tree) == (
        "from os.path import basename, join\n\n\ndef serve(root, name):\n  path = join(root, basename(name))\n"
        "  with lock_on(root):\n    data = read_file(path)\n    audit(path)  # ours\n"
        "    count_bytes(data)\n  return data\n"
    )


HELPER = "/* Room? */\nstatic int fits(size_t length, size_t room)\n{\n    return length + SLACK <= room;\n}\n\n"
MACRO = "#define SLACK 1\n\n"


def test_a_function_and_its_macro_are_brought_in(tmp_path):
    newer = edit(edit(BUGGY, "/* Copies", HELPER + "/* Copies"), "int frame_checksum", MACRO + "int frame_checksum")
    fixed = edit(newer, COPY, GUARD.replace("length >= room", "!fits(length, room)") + COPY)
    upstream = Upstream(tmp_path, BUGGY, newer, fixed)
    assert upstream.ported(BUGGY) == fixed
    assert upstream.port(BUGGY).patches[0].rung == "prerequisites"


def test_a_lacking_field_names_the_commit_that_added_it(tmp_path):
    header = {"lib/frame.h": edit(HEADER, "size_t length;", "size_t length; size_t limit;")}
    fixed = {"lib/frame.c": edit(FIXED, ">= room", ">= frame->limit")}
    upstream = Upstream(tmp_path, BUGGY, header, fixed)
    port = upstream.port(BUGGY)
    assert not port.edits
    assert upstream.commits[1][:12] in port.refusals[0].reason


@pytest.mark.parametrize(("value", "comes"), [("frame->sequence_number", True), ("reserve(frame)", False)])
def test_a_local_variable_comes_only_if_it_just_names_a_value(tmp_path, value, comes):
    first = "    size_t length = frame->length;\n"
    newer = edit(BUGGY, first, f"{first}    size_t spare = {value};\n")
    fixed = edit(newer, COPY, GUARD.replace("length", "length + spare") + COPY)
    port = Upstream(tmp_path, BUGGY, newer, fixed).port(BUGGY)
    assert [change.after.decode() for change in port.edits] == [fixed] * comes
    assert ["spare" in refusal.reason for refusal in port.refusals] == [True] * (not comes)


def test_the_trees_own_code_is_never_overwritten(tmp_path):
    old = edit(BUGGY, "frame_release(frame->payload);", "frame_release(frame->payload, KEEP_POOL);")
    upstream = Upstream(tmp_path, BUGGY, edit(BUGGY, "    frame_release(frame->payload);\n", ""))
    (refusal,) = upstream.port(old).refusals
    assert "KEEP_POOL" in refusal.conflicts[0].tree_text
    assert "-    frame_release" in refusal.conflicts[0].hunk
    marked = upstream.port(old, conflicts=True).edits[0].after.decode()
    assert "<<<<<<< this tree\n    frame_release(frame->payload, KEEP_POOL);\n|||||||" in marked


def test_a_fix_between_conflict_markers_is_not_cleared(tmp_path):
    marked = f"<<<<<<< this tree\n=======\n{GUARD}>>>>>>> upstream\n{COPY}"
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(BUGGY, COPY, marked)) == "unknown"


def test_upstreams_own_older_form_gives_way(tmp_path):
    old = edit(BUGGY, "frame_release(frame->payload);", "frame_release(frame->payload, KEEP_POOL);")
    fixed = edit(BUGGY, "    frame_release(frame->payload);\n", "")
    assert Upstream(tmp_path, old, BUGGY, fixed).ported(old) == fixed


def test_a_refusal_names_the_commits_that_made_the_difference(tmp_path):
    old = edit(BUGGY, "% 65521", "% 251")
    upstream = Upstream(tmp_path, old, BUGGY, edit(BUGGY, "% 65521", "% 65537"))
    port = upstream.port(old)
    assert not port.edits
    assert port.refusals[0].conflicts[0].differing_commits == (f"{upstream.commits[1]} Change 1",)


@pytest.mark.parametrize(
    ("new", "accepted"), [("    frame->length = 0;\n", True), ("    frame->length = (0;\n", False)]
)
def test_a_models_port_is_marked_and_checked(tmp_path, monkeypatch, new, accepted):
    ours = "    frame_release(frame->payload, KEEP_POOL);\n"
    upstream = Upstream(tmp_path, BUGGY, edit(BUGGY, "    frame_release(frame->payload);\n", ""))
    with mock_llm({"old": ours + "    frame->length = 0;\n", "new": new}, monkeypatch=monkeypatch):
        port = upstream.port(edit(BUGGY, "    frame_release(frame->payload);\n", ours))
    assert [patch.rung for patch in port.patches] == ["model"] * accepted


def test_tests_and_documents_never_block_and_are_not_added_unasked(tmp_path):
    first = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER, "NEWS": "1.0\n", "tests/old.c": "int a;\n"}
    upstream = Upstream(tmp_path, first, {"lib/frame.c": FIXED, "NEWS": "1.1\n", "tests/new.c": "int b;\n"})
    port = upstream.port({"lib/frame.c": BUGGY, "lib/frame.h": HEADER, "NEWS": "ours\n"})
    assert [change.path for change in port.edits] == ["lib/frame.c"]


def test_upstreams_own_backport_is_preferred(tmp_path):
    stable = edit(BUGGY, TRACE + COPY, "    stable_note(frame);\n    copy_bytes(out, frame, length);\n")
    upstream = Upstream(tmp_path, stable, BUGGY, FIXED)
    upstream.git("checkout", "-q", "-b", "stable", upstream.commits[0])
    backport = edit(stable, "    copy_bytes", GUARD.replace("FRAME_TOO_LONG", "FRAME_BAD_ARGUMENT") + "    copy_bytes")
    upstream.commit(f"Change 2\n\n(cherry picked from commit {upstream.commits[2]})", upstream.files(backport))
    upstream.git("checkout", "-q", "main")
    assert upstream.ported(stable) == backport
    assert upstream.port(stable).patches[0].rung == "mirror"


def test_the_header_for_bool_is_brought_in(tmp_path):
    newer = edit(BUGGY, "#include <string.h>\n", "#include <stdbool.h>\n#include <string.h>\n")
    fixed = edit(
        newer, COPY, "    bool too_long = length >= room;\n" + GUARD.replace("length >= room", "too_long") + COPY
    )
    assert "#include <stdbool.h>" in Upstream(tmp_path, BUGGY, newer, fixed).ported(BUGGY)


def test_a_row_is_added_to_a_table_whose_lines_break_elsewhere(tmp_path):
    def table(names, row):
        return "const struct code codes[] = {\n" + "".join(row % (n, n.upper()) for n in names) + "};\n" + BUGGY

    names, tall, flat = ["short", "empty", "stale", "other"], '  {\n    "%s",\n    %s,\n  },\n', '  { "%s", %s, },\n'
    more = [*names[:2], "long", *names[2:]]
    ported = Upstream(tmp_path, table(names, tall), table(more, tall)).ported(table(names, flat))
    assert ported.split() == table(more, flat).split()


def test_new_arguments_are_not_given_to_a_call_that_the_tree_lacks(tmp_path):
    def with_caller(text, call):
        return edit(text, "void frame_reset", f"int frame_twice(struct frame *frame)\n{{\n{call}}}\n\nvoid frame_reset")

    call = "    frame->sequence_number += 1;\n    return frame_verify(frame->payload%s);\n"
    upstream = Upstream(tmp_path, BUGGY, with_caller(BUGGY, call % ""), with_caller(FIXED, call % ", frame->length"))
    assert upstream.ported(BUGGY) == FIXED
