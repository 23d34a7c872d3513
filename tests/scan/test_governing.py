"""A fix is there only if its statements govern what they govern upstream: on every path, in every arm and copy."""

import pytest
from library import BUGGY, COPY, FIXED, GUARD, TRACE, Upstream, edit

FUNCTION = BUGGY[BUGGY.index("int frame_copy") : BUGGY.index("int frame_peek")]
GUARDED = {
    "a.rs": (
        "fn load(table: &Table, index: usize) -> Result<Row> {\n    let size = table.rows.len();\n"
        "    trace(index, size);\n%s    let row = table.fetch(index);\n    Ok(row.decode())\n}\n",
        "    if index >= size {\n        return Err(OutOfRange);\n    }\n",
    ),
    "a.php": (
        "<?php\nfunction load($table, $index) {\n    $size = count($table->rows);\n    trace($index, $size);\n"
        "%s    $row = $table->fetch($index);\n    return $row->decode();\n}\n",
        "    if ($index >= $size) {\n        throw new OutOfRange();\n    }\n",
    ),
    "a.rb": (
        "def load(table, index)\n  size = table.rows.length\n  trace(index, size)\n"
        "%s  row = table.fetch(index)\n  row.decode\nend\n",
        "  if index >= size\n    raise OutOfRange\n  end\n",
    ),
}


def verdict(upstream, tree, commit=-1):
    (finding,) = upstream.scan(tree, commit).findings
    return finding.status, finding.evidence[0].note


@pytest.mark.parametrize(
    ("code", "status", "note"),
    [
        (
            f"#ifdef _WIN32\n{GUARD}{COPY}#else\n{COPY}#endif\n",
            "unknown",
            "does not cover `memcpy(",
        ),
        (f"#ifndef NDEBUG\n{GUARD}#endif\n{COPY}", "unknown", "only under `#ifndef NDEBUG`"),
        (f"    if (strict) {{\n{GUARD}    }}\n{COPY}", "unknown", "only under `if (strict)`"),
        (f"    if (0) {{\n{GUARD}    }}\n{COPY}", "missing", "a condition that never holds"),
        (f"{GUARD}    length *= 2;\n{COPY}", "unknown", "`length *= 2;` then changes what it tested"),
        (COPY + GUARD, "missing", "which it must precede"),
        (f"#ifdef _WIN32\n{GUARD}{COPY}#else\n{GUARD}{COPY}#endif\n", "fixed", "the fix's change is here"),
        (f"{GUARD}#ifdef _WIN32\n{COPY}#else\n{COPY}#endif\n", "fixed", "the fix's change is here"),
    ],
)
def test_a_guard_must_be_on_every_path_to_the_use(tmp_path, code, status, note):
    found = verdict(Upstream(tmp_path, BUGGY, FIXED), edit(BUGGY, COPY, code))
    assert found[0] == status
    assert note in found[1]


def test_every_copy_of_the_function_needs_the_fix(tmp_path):
    found = verdict(Upstream(tmp_path, BUGGY, FIXED), FIXED + FUNCTION.replace("frame_copy", "frame_copy_old"))
    assert found == ("partial", "the file has this code again, unfixed, in frame_copy_old")


@pytest.mark.parametrize("name", ["from", "self", "in", "type", "func"])
def test_another_languages_keyword_is_a_name(tmp_path, name):
    def named(text):
        return text.replace("room", name)

    upstream = Upstream(tmp_path, named(BUGGY), named(FIXED))
    assert upstream.status(edit(named(FIXED), f"length >= {name}", "length >= limit")) == "unknown"


def test_a_fix_that_a_later_commit_rewrote_stays_fixed_in_an_older_tree(tmp_path):
    later = edit(FIXED, GUARD, "    length = frame_clamp(frame, length, room - 1);\n")
    upstream = Upstream(tmp_path, edit(BUGGY, "31", "33"), BUGGY, FIXED, later)
    assert upstream.status(edit(later, "31", "33"), 2) == "fixed"
    assert upstream.status(edit(BUGGY, "31", "33"), 2) == "missing"


@pytest.mark.parametrize("path", GUARDED)
def test_a_guard_is_found_and_ported_by_its_function_in_rust_php_and_ruby(tmp_path, path):
    code, guard = GUARDED[path]
    upstream = Upstream(tmp_path, code % "", code % guard, path=path)
    ours = code.replace("size", "total")
    (finding,) = upstream.scan(ours % "").findings
    assert (finding.status, finding.evidence[0].function) == ("missing", "load")
    assert upstream.ported(ours % "") == ours % guard.replace("size", "total")
    assert upstream.status(ours % guard.replace("size", "total")) == "fixed"


def test_a_guard_that_upstream_reworded_and_then_removed_with_its_use_is_not_missed(tmp_path):
    grow = "    if (frame->index) {\n%s        frame->index = grow(frame->index, length * sizeof(int));\n    }\n"
    check = "        if (length > %s / sizeof(int))\n            return FRAME_TOO_LONG;\n"

    def version(code, guard=GUARD):
        return edit(BUGGY, TRACE + COPY, code + TRACE + guard + COPY)

    forms = (grow % (check % limit) for limit in ("(size_t)(-1)", "SIZE_MAX"))
    upstream = Upstream(
        tmp_path, edit(version(grow % "", ""), "31", "33"), version(grow % "", ""), *map(version, forms), FIXED
    )
    assert upstream.status(edit(FIXED, "31", "33"), 2) == "fixed"
    assert upstream.status(edit(version(grow % ""), "31", "33"), 2) == "partial"


def test_an_older_form_of_what_a_fix_removes_is_missing(tmp_path):
    older = '    if (out != frame->buffer) abort_with("wrong buffer");\n'
    newer = "    if (!is_allowed(frame, pool_of(frame), handler_of(frame), room))\n        return FRAME_BAD_ARGUMENT;\n"
    older, newer = (edit(BUGGY, TRACE, TRACE + code) for code in (older, newer))
    assert Upstream(tmp_path, older, newer, BUGGY).status(older) == "missing"


def test_a_c_file_is_no_second_copy_of_the_header_that_declares_its_functions(tmp_path):
    heads = [f"int frame_step_{n}(struct frame *frame, int depth_{n})" for n in range(25)]
    bodies = ("".join(f"    frame->counts[{n}] += advance_{k}(frame);\n" for k in range(5)) for n in range(25))
    steps = "".join(f"{head}\n{{\n{body}}}\n" for head, body in zip(heads, bodies, strict=True))
    header = "".join(f"{head};\n" for head in heads) + "enum { MOST_STEPS = %d };\n"
    before = {"lib/frame.c": BUGGY, "lib/steps.c": steps, "lib/steps.h": header % 90}
    after = before | {"lib/frame.c": FIXED, "lib/steps.h": header % 25}
    findings = Upstream(tmp_path, before, after).scan(after).findings
    assert [(finding.root, finding.status) for finding in findings] == [(".", "fixed")]


def test_a_function_from_before_the_lines_that_a_fix_changes_is_not_cleared(tmp_path):
    feature = "".join(f"    options->limit_{n} = read_option_{n}(options, {n});\n" for n in range(16))
    newer = edit(BUGGY, TRACE, TRACE + feature)
    upstream = Upstream(
        tmp_path, BUGGY, newer, edit(newer, "read_option_8(options, 8)", "clamp(read_option_8(options, 8))")
    )
    (finding,) = upstream.scan(BUGGY).findings
    assert finding.status == "unknown"
    assert finding.reason.endswith("written after this version, but frame_copy may have had the flaw")


def test_a_header_in_another_folder_is_no_slip(tmp_path):
    def including(header):
        return edit(FIXED, "/* Copies", f'#if defined(FRAME_OK)\n#include "{header}"\n#endif\n\n/* Copies')

    assert Upstream(tmp_path, BUGGY, including("limits_of.h")).status(including("frame/limits_of.h")) == "fixed"
