"""Ports into edited forks. An edit keeps its meaning there, or is refused with the place and the reason."""

import pytest
import upstreams
from library import BUGGY, COPY, FIXED, GUARD, HEADER, TRACE, Upstream, edit

from upfix.api.fix import fix
from upfix.api.scan import scan

pytestmark = pytest.mark.usefixtures("no_prerequisites")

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


def test_new_code_in_two_forms_needs_the_tree_to_make_the_same_choice(tmp_path):
    def either(verb, test="#if CODEC_VERSION < 3"):
        return f"{test}\n    old_{verb}(frame->key);\n#else\n    new_{verb}(frame->key);\n#endif\n"

    def code(start, release=""):
        return edit(edit(BUGGY, TRACE, start + TRACE), MEMCPY, release + MEMCPY)

    upstream = Upstream(tmp_path, code(either("make")), code(either("make"), either("free")))
    assert "has two forms for `CODEC_VERSION < 3`" in refusal(upstream, code(either("make", "#if 1")))
    own = "    count_frame(frame);\n" + either("make")
    assert upstream.ported(code(own)) == code(own, either("free"))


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


def test_a_cast_does_not_move_to_a_statement_that_is_split_off(tmp_path):
    old = "    out = malloc((width(frame) + height(frame) + 2) * sizeof(char));\n"
    new = "    const size_t size = (width(frame) + height(frame) + 2) * sizeof(char);\n    out = malloc(size);\n"

    def cast(text):
        return edit(text, "malloc(", "(char *)malloc(")

    before, after = (edit(BUGGY, TRACE, TRACE + code) for code in (old, new))
    assert Upstream(tmp_path, cast(before), before, after).ported(cast(before)) == cast(after)


def test_a_statement_is_appended_to_a_python_function(tmp_path):
    before = "def reset(cache):\n    cache.clear()\n    cache.size = 0\n\n\n" + VERIFY
    after = edit(before, "size = 0\n", "size = 0\n    cache.owner = None\n")
    upstream = Upstream(tmp_path, before, after, path="a.py")
    assert upstream.ported(edit(before, "clear", "drop")) == edit(after, "clear", "drop")


def test_a_new_finally_follows_all_of_the_trees_catches(tmp_path):
    code = "class A {\n  void open() {\n    try {\n      connect(host, port);\n    }%s%s\n    done(host);\n  }\n}\n"
    catch, close = " catch (%s e) {\n      fail(e);\n    }", " finally {\n      channel.close();\n    }"
    theirs, own = catch % "Early | Late", catch % "Early" + catch % "Late"
    assert Upstream(tmp_path, code % (theirs, ""), code % (theirs, close), path="A.java").ported(
        code % (own, "")
    ) == code % (own, close)


def test_code_that_moves_behind_a_wrapper_keeps_the_trees_form(tmp_path):
    head = "int frame_copy(const struct frame *frame, char *out, size_t room)\n"
    wrapper = head + "{\n    return frame ? copy_checked(frame, out, room) : FRAME_BAD_ARGUMENT;\n}\n\n"
    fixed = edit(edit(FIXED, "int frame_copy", "int copy_checked"), "int frame_peek", wrapper + "int frame_peek")

    def ours(text):
        return edit(text, TRACE, '    frame_trace(frame, "copy");\n    count_call(COPY_CALL);\n')

    assert Upstream(tmp_path, BUGGY, fixed).ported(ours(BUGGY)) == ours(fixed)


def test_a_new_constant_is_not_taken_for_the_trees_like_one(tmp_path):
    before = "import re\n\nLIMIT = 5\n\n\n" + VERIFY
    after = edit(before, "LIMIT = 5\n", 'LIMIT = 5\nCONTROL = re.compile("[^ -~]")\n')
    after = edit(after, "        count +=", "        assert not CONTROL.search(digest)\n        count +=")
    own = 'LIMIT = 5\nJSON = re.compile("^application/json")\n'
    ported = Upstream(tmp_path, before, after, path="a.py").ported(edit(before, "LIMIT = 5\n", own))
    assert ported.replace('JSON = re.compile("^application/json")\n', "") == after


def test_a_header_keeps_a_macro_that_another_file_of_the_tree_uses(tmp_path):
    header = HEADER + "#define FRAME_ROOM(f) ((f)->length + 1)\n"
    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY, "lib/frame.h": header}, FIXED)
    user = '#include "frame.h"\nint ours(struct frame *f)\n{\n    return FRAME_ROOM(f);\n}\n'
    reason = refusal(upstream, {"lib/frame.c": BUGGY, "lib/frame.h": header, "lib/ours.c": user})
    assert reason.endswith("the patch removes FRAME_ROOM, which lib/ours.c still uses")


def test_a_new_macro_does_not_follow_its_use_where_the_tree_has_another_order(tmp_path):
    fixed = edit(edit(BUGGY, "void frame_reset", "#define STEP 2\n\nvoid frame_reset"), "+= 1;", "+= STEP;")
    reset = BUGGY[BUGGY.index("void frame_reset") :]
    own = edit(edit(BUGGY, reset, ""), "int frame_checksum", reset + "\nint frame_checksum")
    reason = refusal(Upstream(tmp_path, BUGGY, fixed), own)
    assert reason.endswith("STEP would be declared only after its use in frame_reset of lib/frame.c")


REJECT = 'static int reject(const char *why)\n{\n    log_error("bad frame: %s", why);\n    return -1;\n}\n\n'
LOAD = "int load(struct frame *frame)\n{\n    read_header(frame);\n%s    return read_body(frame);\n}\n\n"
REJECTING = '    if (frame->length > 4096)\n        return reject("long");\n'
SAVE = 'int save(struct frame *frame)\n{\n    return write_all(frame) ? 0 : reject("full");\n}\n'


def test_new_code_does_not_call_a_static_function_that_the_tree_defines_later(tmp_path):
    upstream = Upstream(tmp_path, REJECT + LOAD % "" + SAVE, REJECT + LOAD % REJECTING + SAVE)
    reason = refusal(upstream, LOAD % "" + REJECT + SAVE)
    assert reason.endswith("reject would be declared only after its use in load of lib/frame.c")


def test_a_function_that_the_patch_moves_above_its_new_caller_is_moved(tmp_path):
    between = "".join(SAVE.replace("save", f"save_{n}") + "\n" for n in range(3)).replace('reject("full")', "1")
    old = LOAD % "" + between + REJECT + SAVE
    fixed = REJECT.replace("-1", "-EINVAL") + LOAD % REJECTING + between + SAVE
    head, own = "#include <errno.h>\n\n", "\nint ours;\n"
    port = Upstream(tmp_path, head + old, head + fixed).port(head + old + own)
    assert [change.after.decode() for change in port.edits] == [head + fixed + own]


def test_a_statement_that_moves_to_another_function_does_not_come_back_in_a_newer_form(tmp_path):
    newer = edit(VERIFY, "verify(entry, digest)", "verify(entry, digest, strict=True)")
    fixed = edit(newer, "    verify(entry, digest, strict=True)", "    list(map(check, pending()))")
    fixed += "\n\ndef check(verify, entry, digest):\n    if digest:\n        verify(entry, digest, strict=True)\n"
    reason = refusal(Upstream(tmp_path, VERIFY, newer, fixed, path="a.py"), VERIFY)
    assert reason.endswith("moves `verify(entry, digest, strict=True)`, and the tree has `verify(entry, digest)`")


def test_a_lacking_class_is_brought_with_its_constructor(tmp_path):
    load = "class A {\n    int load(int n) {\n        trace(n);\n%s        return read(n);\n    }\n%s}\n"
    inner = "\n    static class Limit {\n        Limit(int n) {\n            require(n < 9);\n        }\n    }\n"
    fixed = load % ("        new Limit(n);\n", inner)
    assert (
        Upstream(tmp_path, load % ("", ""), load % ("", inner), fixed, path="A.java").ported(load % ("", "")) == fixed
    )


def test_arguments_are_not_changed_in_a_call_of_another_function(tmp_path):
    def calling(call):
        return edit(BUGGY, TRACE, f"    merge_tags(frame, frame);\n    merge_tags(out, out);\n    {call};\n")

    upstream = Upstream(tmp_path, calling("merge_tags(out, frame->tags)"), calling("merge_tags(frame->tags, out)"))
    assert "and the tree calls `append(out, frame->tags);`" in refusal(upstream, calling("append(out, frame->tags)"))


def test_a_test_that_upstream_added_earlier_does_not_weaken_the_fix(tmp_path):
    def redirect(code):
        return edit(WALK, "  node.value = value;\n", f"  {code}\n  node.value = value;\n")

    drop = "{ delete node.cookie; delete node.token; }"
    oldest = redirect(f"if (node.host !== value.origin.host) {drop}")
    before = redirect(f"if (!node.hook && node.host !== value.origin.host) {drop}")
    after = redirect(
        f"if (!node.hook) {{ const same = node.host === value.origin.host; if (!same || value.plain) {drop} }}"
    )
    assert "keeps a test of upstream's" in refusal(Upstream(tmp_path, oldest, before, after, path="walk.js"), oldest)


def test_a_php_class_gets_the_name_that_it_has_without_namespaces(tmp_path):
    def function(logger, more=""):
        calls = f"    {logger}::debug('start', $user);\n    $user->load();\n{more}    {logger}::info('done');\n"
        return f"<?php\nfunction login($user) {{\n{calls}    return $user->attributes();\n}}\n"

    upstream = Upstream(
        tmp_path, function("App\\Log"), function("App\\Log", "    App\\Log::warn('weak');\n"), path="a.php"
    )
    assert upstream.ported(function("App_Log")) == function("App_Log", "    App_Log::warn('weak');\n")


def test_a_standard_name_gets_the_header_that_upstream_has_it_from(tmp_path):
    header, include = {"lib/check.h": "#define assert(x) ((x) ? 0 : die(#x))\n"}, '#include "check.h"\n'
    checked = edit(BUGGY, COPY, "    assert(length < room);\n" + COPY)
    versions = ({"lib/frame.c": include + text, "lib/frame.h": HEADER} | header for text in (BUGGY, checked))
    ported = Upstream(tmp_path, *versions).ported({"lib/frame.c": BUGGY, "lib/frame.h": HEADER} | header)
    assert include in ported
    assert ported.replace(include, "") == checked


@pytest.mark.parametrize("own_result", ["string", "(*Frame, error)", ""])
def test_a_new_return_must_fit_the_results_of_a_go_function(tmp_path, own_result):
    def function(result, guard=""):
        body = f"\tsize := pkt.Size()\n\tpkt.Trace(size)\n{guard}\tpkt.Copy(size, room)\n\tpanic(pkt.Finish(room))\n"
        return f"package wire\n\nfunc Load(pkt *Packet, room int) {result} {{\n{body}}}\n"

    guard = "\tif size > room {\n\t\treturn nil\n\t}\n"
    upstream = Upstream(tmp_path, function("*Frame"), function("*Frame", guard), path="load.go")
    assert upstream.ported(function("*Cell")) == function("*Cell", guard)
    assert "`return nil` is for another type of result" in refusal(upstream, function(own_result))
