"""Ports into edited forks. An edit keeps its meaning there, or is refused with the place and the reason."""

import pytest
import upstreams
from library import BUGGY, COPY, FIXED, GUARD, TRACE, Upstream, edit

from upfix.api.fix import fix
from upfix.api.scan import scan

MEMCPY = "    memcpy(out, frame->payload, length);\n    out"
WALK = """\
function assign(node, keys, value) {
  for (const key of keys) {
    trace(node, key);
    node = node[key] = node[key] || {};
  }
  node.value = value;
  return node;
}
"""
VERIFY = """\
def verify_all(entries, verify):
    count = 0
    for entry in entries:
        digest = entry.digest()
        count += 1
    verify(entry, digest)
    return count
"""


def refusal(upstream, tree):
    port = upstream.port(tree)
    assert not port.edits
    return port.refusals[0].reason


def test_a_new_operand_binds_all_of_the_trees_condition(tmp_path):
    def under(condition):
        return edit(BUGGY, TRACE, f"    if ({condition})\n        out[length + 1] = frame->payload[0];\n")

    upstream = Upstream(tmp_path, under("frame->tag == 1"), under("frame->tag == 1 && room > length + 1"))
    ported = upstream.ported(under("frame->tag == 2 || frame->tag == 1"))
    assert ported == under("(frame->tag == 2 || frame->tag == 1) && room > length + 1")


def test_a_guard_covers_both_arms(tmp_path):
    arms = f"#ifdef _WIN32\n{COPY}#else\n{COPY.replace('memcpy', 'memmove')}#endif\n"
    assert Upstream(tmp_path, BUGGY, FIXED).ported(edit(BUGGY, COPY, arms)) == edit(BUGGY, COPY, GUARD + arms)


def test_a_guard_follows_the_last_write_to_what_it_tests(tmp_path):
    write = "    length += frame->padding;\n"
    ported = Upstream(tmp_path, BUGGY, FIXED).ported(edit(BUGGY, COPY, write + COPY))
    assert ported == edit(BUGGY, COPY, write + GUARD + COPY)


def test_new_code_stays_under_the_condition_of_what_it_goes_with(tmp_path):
    fixed = edit(BUGGY, MEMCPY, MEMCPY.replace(";\n", ";\n    seal(out, length);\n"))
    reason = refusal(Upstream(tmp_path, BUGGY, fixed), edit(BUGGY, MEMCPY, "    if (length < 64)\n    " + MEMCPY))
    assert "`seal(out, length);` goes with `memcpy(out, frame->payload, length);`" in reason
    assert "frame_copy at lib/frame.c:20" in reason


def test_a_new_exit_does_not_keep_the_trees_lock(tmp_path):
    locked = edit(edit(BUGGY, TRACE, "    lock(&mutex);\n" + TRACE), COPY, COPY + "    unlock(&mutex);\n")
    reason = refusal(Upstream(tmp_path, BUGGY, FIXED), locked)
    assert "comes after `lock(&mutex);` and skips `unlock(&mutex);`, in frame_copy at lib/frame.c:22" in reason


def test_a_lock_that_is_given_back_before_a_new_exit_is_no_hazard(tmp_path):
    locked = "    lock(&mutex);\n" + TRACE + "    unlock(&mutex);\n"
    ported = Upstream(tmp_path, BUGGY, FIXED).ported(edit(BUGGY, TRACE, locked))
    assert ported.count(GUARD) == 1
    assert not ported.index("lock(") < ported.index(GUARD) < ported.index("unlock(")


def test_a_return_does_not_go_into_the_trees_callback(tmp_path):
    fixed = edit(WALK, "    node = node[", "    if (key === '__proto__') return;\n    node = node[")
    callback = edit(edit(WALK, "for (const key of keys) {", "keys.forEach(function (key) {"), "  }\n", "  });\n")
    reason = refusal(Upstream(tmp_path, WALK, fixed, path="a.js"), callback)
    assert "only leaves `keys.forEach(function (key)`" in reason


def test_indenting_moves_only_upstreams_statement(tmp_path):
    def ours(text):
        return edit(text, "    return count", "    entries.clear()\n    return count")

    fixed = edit(VERIFY, "    verify(e", "        verify(e")
    assert Upstream(tmp_path, VERIFY, fixed, path="a.py").ported(ours(VERIFY)) == ours(fixed)


def test_the_trees_cast_stays_in_its_statement(tmp_path):
    old = "    out = malloc((length + 1) * sizeof(char));\n"
    new = "    const size_t size = length + 1;\n    out = malloc(size * sizeof(char));\n"

    def cast(text):
        return edit(text, "malloc(", "(char *)malloc(")

    before, after = (edit(BUGGY, TRACE, TRACE + code) for code in (old, new))
    assert Upstream(tmp_path, before, after).ported(cast(before)) == cast(after)


def test_a_function_that_the_file_has_twice_is_mended_twice(tmp_path):
    def twice(text):
        return text + text[text.index("int frame_copy") : text.index("int frame_peek")].replace("_copy", "_copy_old")

    assert Upstream(tmp_path, BUGGY, FIXED).ported(twice(BUGGY)) == twice(FIXED)


@pytest.mark.parametrize("has_first", [False, True])
def test_a_fix_is_ported_and_judged_by_the_net_effect_of_its_patches(tmp_path, has_first):
    upstream = upstreams.Upstream(tmp_path)
    older = upstreams.PARSE.replace("log_flags", "print_flags")
    first = "    size_t left = size - packet->offset;\n    if (length > left)\n        return -1;\n"
    second = "    if (packet->offset > size || length > size - packet->offset)\n        return -1;\n"
    commits = (
        upstream.edit("Check the length", upstreams.COPY, first + upstreams.COPY),
        upstream.edit("Do not wrap", first, second),
    )
    upstream.collect(*commits)
    tree = tmp_path / "tree"
    tree.mkdir()
    (tree / "parse.c").write_text(edit(older, upstreams.COPY, first * has_first + upstreams.COPY))
    (ported,) = fix(tree, [upstreams.CVE]).port.edits
    assert ported.after.decode() == edit(older, upstreams.COPY, second + upstreams.COPY)
    (tree / "parse.c").write_bytes(ported.after)
    assert [finding.status for finding in scan(tree, [upstreams.CVE]).findings] == ["fixed"]
