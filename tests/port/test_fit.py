"""Ports that merge cleanly, and yet would not build or would mean something else in this tree."""

import re

import pytest
from library import BUGGY, COPY, FIXED, GUARD, HEADER, TRACE, Upstream, edit

pytestmark = pytest.mark.usefixtures("no_prerequisites")

BASE = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER}
HELPER = "static int fits(size_t length, size_t room)\n{\n    return length < room;\n}\n\n"
HAS_HELPER = edit(BUGGY, "/* Copies", HELPER + "/* Copies")
FITS = "!fits(length, room)"


def guarded(text, condition):
    return edit(text, COPY, GUARD.replace("length >= room", condition) + COPY)


def refusal(upstream, tree):
    port = upstream.port(tree)
    assert not port.edits
    return port.refusals[0].reason


def test_a_braceless_condition_does_not_lose_its_statement(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, edit(BUGGY, TRACE, ""))
    assert "governs" in refusal(upstream, edit(BUGGY, TRACE, "    if (verbose)\n    " + TRACE))


def test_two_names_that_changed_roles_are_refused(tmp_path):
    swapped = re.sub(r"(?<!>)\b(length|room)\b", lambda word: "room" if word[0] == "length" else "length", BUGGY)
    assert "another variable" in refusal(Upstream(tmp_path, BUGGY, FIXED), swapped)


@pytest.mark.parametrize(("kind", "value"), [("void ", ""), ("char *", " NULL")])
def test_a_return_needs_a_function_of_the_same_type(tmp_path, kind, value):
    old = BUGGY[BUGGY.index("int frame_copy") : BUGGY.index("int frame_peek")]
    own = re.sub(" FRAME_\\w+", value, old.replace("int frame_copy", kind + "frame_copy"))
    assert "type of result" in refusal(Upstream(tmp_path, BUGGY, FIXED), edit(BUGGY, old, own))


def test_a_variable_is_not_declared_twice(tmp_path):
    fixed = edit(BUGGY, COPY, "    size_t limit = room - 1;\n    if (length > limit)\n        length = limit;\n" + COPY)
    first = "    size_t length = frame->length;\n"
    own = edit(BUGGY, first, "    size_t limit = quota(frame);\n" + first)
    assert "brings limit, and frame_copy of lib/frame.c has something else of that name" in refusal(
        Upstream(tmp_path, BUGGY, fixed), own
    )


def test_a_function_is_not_defined_twice(tmp_path):
    ours = "static int fits(const struct frame *f)\n{\n    return f->sequence_number < 9;\n}\n\n"
    own = edit(BUGGY, "int frame_checksum", ours + "int frame_checksum")
    assert "brings fits" in refusal(Upstream(tmp_path, BUGGY, guarded(HAS_HELPER, FITS)), own)


def test_a_new_header_is_not_taken_for_the_trees_own_of_that_name(tmp_path):
    fixed = edit(guarded(BUGGY, "too_long(length, room)"), '"frame.h"', '"frame.h"\n#include "check.h"')
    upstream = Upstream(tmp_path, BASE, {"lib/frame.c": fixed, "lib/check.h": "#define too_long(a, b) ((a) >= (b))\n"})
    port = upstream.port(BASE | {"lib/check.h": "int our_check(void);\n"})
    assert port.refusals or any(b"define too_long" in change.after for change in port.edits)


def test_new_arguments_do_not_break_a_caller_in_another_file(tmp_path):
    fixed = {
        "lib/frame.c": edit(BUGGY, "(frame->payload);", "(frame->payload, frame->length);"),
        "lib/frame.h": edit(HEADER, "*payload);", "*payload, size_t n);"),
    }
    tree = BASE | {"lib/ours.c": '#include "frame.h"\nvoid ours(char *p)\n{\n    frame_release(p);\n}\n'}
    assert "lib/ours.c also calls" in refusal(Upstream(tmp_path, BUGGY, fixed), tree)


def test_a_header_beside_the_copy_provides_its_names(tmp_path):
    port = Upstream(tmp_path, BUGGY, FIXED).port({"app/src/frame.c": BUGGY, "app/include/frame.h": HEADER})
    assert [change.after.decode() for change in port.edits] == [FIXED]


@pytest.mark.parametrize(
    ("path", "head", "end"),
    [
        ("a.php", "<?php\nfunction %s($name) {\n", "}\n"),
        ("a.rs", "fn %s(name: &str) {\n", "}\n"),
        ("a.rb", "def %s(name)\n", "end\n"),
    ],
)
def test_a_lacking_function_is_brought_in_rust_php_and_ruby(tmp_path, path, head, end):
    old = head % "load" + "    open_below(base(), name);\n    log_access(name);\n    read_whole(name);\n" + end
    newer = old + (head % "check_name").removeprefix("<?php\n") + "    give_up();\n" + end
    fixed = edit(newer, "    log_a", "    check_name(name);\n    log_a")
    assert Upstream(tmp_path, old, newer, fixed, path=path).ported(old) == fixed


def test_a_lacking_python_attribute_is_named(tmp_path):
    old = (
        "class A:\n    def __init__(self, root):\n        self.root = root\n\n    def load(self, name):\n"
        "        path = join(self.root, name)\n        log_access(path)\n        return read(path)\n"
    )
    newer = edit(old, "= root\n", "= root\n        self.limit = quota(root)\n")
    fixed = edit(newer, "        log_a", "        if len(name) > self.limit:\n            raise E\n        log_a")
    assert "uses the field limit of a.py" in refusal(Upstream(tmp_path, old, newer, fixed, path="a.py"), old)


def test_a_variable_does_not_stand_in_for_a_function(tmp_path):
    def ours(text):
        return edit(text, "total = 0;", "total = 0, fits = 1;")

    fixed = guarded(HAS_HELPER, FITS)
    assert Upstream(tmp_path, BUGGY, HAS_HELPER, fixed).ported(ours(BUGGY)) == ours(fixed)


def test_another_structs_field_does_not_stand_in(tmp_path):
    header = HEADER + "struct conf { size_t limit; };\n"
    newer = {"lib/frame.h": edit(header, "size_t length;", "size_t length; size_t limit;")}
    tree = BASE | {"lib/frame.h": header}
    upstream = Upstream(tmp_path, tree, newer, {"lib/frame.c": guarded(BUGGY, "length >= frame->limit")})
    assert "limit" in refusal(upstream, tree)


def test_the_header_with_a_macro_is_included(tmp_path):
    tree = BASE | {"lib/util.h": "#define TOO_LONG(a, b) ((a) >= (b))\n"}
    newer = edit(BUGGY, '"frame.h"\n', '"frame.h"\n#include "util.h"\n')
    fixed = guarded(newer, "TOO_LONG(length, room)")
    assert Upstream(tmp_path, tree, {"lib/frame.c": newer}, {"lib/frame.c": fixed}).ported(tree) == fixed


@pytest.mark.parametrize(
    "own", [{"lib/o.c": HELPER}, {"lib/frame.h": HEADER + "int fits(size_t length);\n"}], ids=["static", "arguments"]
)
def test_a_function_in_an_unusable_form_is_refused(tmp_path, own):
    newer = {
        "lib/o.c": HELPER.removeprefix("static "),
        "lib/frame.h": HEADER + "int fits(size_t length, size_t room);\n",
    }
    upstream = Upstream(tmp_path, BASE | own, newer, {"lib/frame.c": guarded(BUGGY, FITS)})
    assert "fits" in refusal(upstream, BASE | own)


def test_a_fix_may_only_delete_a_file(tmp_path):
    tree = BASE | {"lib/debug.php": '<?php eval($_GET["c"]);\n'}
    port = Upstream(tmp_path, tree, {"lib/debug.php": None}).port(tree)
    assert [(change.path, change.after) for change in port.edits] == [("lib/debug.php", None)]


def test_upstreams_byte_order_mark_stays_out(tmp_path):
    upstream = Upstream(tmp_path, "\ufeff" + BUGGY, "\ufeff#include <limits.h>\n" + FIXED)
    assert upstream.ported(BUGGY) == "#include <limits.h>\n" + FIXED


def test_a_function_that_is_brought_in_takes_the_files_indentation(tmp_path):
    fixed = guarded(HAS_HELPER, FITS)
    assert Upstream(tmp_path, BUGGY, HAS_HELPER, fixed).ported(BUGGY.replace("    ", "\t")) == fixed.replace(
        "    ", "\t"
    )


SERVE = """\
def serve(root, name):
    log_request(root, name)
    path = join(root, name)
    data = read_file(path)
    count_bytes(data)
    return render(data, name)
"""
SERVE_FIXED = edit(SERVE, "    data =", "    size = size_of(path)\n    check_size(size)\n    data =")


@pytest.mark.parametrize(
    ("first", "last", "fits"),
    [
        ("size = page_size(name)", "paginate(data, size)", False),
        ("announce(size)", "pass", False),
        ("size = page_size(name); announce(size)", "pass", True),
        ("pass", "size = len(data); announce(size)", True),
    ],
)
def test_a_new_python_variable_does_not_overwrite_the_trees(tmp_path, first, last, fits):
    own = edit(edit(SERVE, "    log_", f"    {first}\n    log_"), "    return", f"    {last}\n    return")
    port = Upstream(tmp_path, SERVE, SERVE_FIXED, path="s.py").port(own)
    assert [" size" in refusal.reason for refusal in port.refusals] == [True] * (not fits)
    assert bool(port.edits) == fits


def test_a_new_variable_does_not_hide_the_trees_global(tmp_path):
    fixed = edit(BUGGY, COPY, "    size_t limit = room - 1;\n    if (length > limit)\n        length = limit;\n" + COPY)
    own = edit(edit(BUGGY, "/* Copies", "static int limit;\n\n/* Copies"), "] = 0;\n", "] = 0;\n    throttle(limit);\n")
    assert "brings a variable limit" in refusal(Upstream(tmp_path, BUGGY, fixed), own)


def test_a_renamed_macro_must_take_the_new_calls_arguments(tmp_path):
    def older(text):
        return text.replace("frame_trace", "FRAME_LOG")

    fixed = edit(FIXED, GUARD, '    frame_trace(frame, "room %zu", room);\n' + GUARD)
    header = edit(HEADER, "const char *what", "const char *what, ...")
    upstream = Upstream(tmp_path, BASE | {"lib/frame.h": header}, {"lib/frame.c": fixed})
    tree = {"lib/frame.c": older(BUGGY), "lib/frame.h": HEADER + "#define FRAME_LOG(frame, what) puts(what)\n"}
    assert "FRAME_LOG takes other arguments" in refusal(upstream, tree)


def test_a_format_goes_where_the_trees_function_takes_it(tmp_path):
    old = edit(BUGGY, "    frame_release(", '    warn("reset %d", 1);\n    frame_release(')
    fixed = edit(old, COPY, '    warn("copy %zu of %zu", length, room);\n' + GUARD + COPY)
    assert "its text" in refusal(Upstream(tmp_path, old, fixed), old.replace("warn(", "warn(LEVEL_LOW, "))


def test_a_variable_is_not_used_after_its_block(tmp_path):
    declared = "    char note[8];\n    describe(frame, note);\n"
    old = edit(BUGGY, TRACE, declared + TRACE)
    own = edit(BUGGY, TRACE, "    if (verbose) {\n" + declared + "    }\n" + TRACE)
    upstream = Upstream(tmp_path, old, edit(old, "] = 0;\n", "] = 0;\n    wipe(note);\n"))
    assert "note, which is not declared in frame_copy at lib/frame.c:25" in refusal(upstream, own)


def test_a_fix_is_not_put_where_it_is_never_reached(tmp_path):
    old = edit(BUGGY, TRACE, "    if (room == 0) {\n    " + TRACE + "    }\n")
    fixed = edit(old, '"copy");\n', '"copy");\n        return FRAME_TOO_LONG;\n')
    own = edit(old, '"copy");\n', '"copy");\n        count_call(COPY_CALL);\n        goto out;\n')
    assert "would never be reached" in refusal(Upstream(tmp_path, old, fixed), own)


def test_an_older_form_does_not_take_a_moved_check_with_it(tmp_path):
    check = "    if (%sroom < 2 || frame->length > 900)\n        return FRAME_TOO_LONG;\n"
    first = "    if (out == NULL)\n        return FRAME_BAD_ARGUMENT;\n" + TRACE
    old, newer = edit(BUGGY, first, TRACE + check % "!out || "), edit(BUGGY, first, first + check % "")
    assert "upstream has moved" in refusal(Upstream(tmp_path, old, newer, BUGGY), old)


COMMAND = """\
package a

var show = Command{
\tAction: func(cmd *Context) error {
\t\treport := collect(defaults)
\t\tsortByName(report)
\t\tfillGaps(report, "unknown")
\t\treturn printAll(report)
\t},
}
"""


def test_a_function_literal_must_have_the_variable(tmp_path):
    fixed = edit(COMMAND, "\t\treturn", "\t\thideSecrets(report, cmd.User)\n\t\treturn")
    tree = {"a.go": COMMAND.replace("cmd *Context", ""), "b.go": "package a\n\nfunc run(cmd int) {\n\tuse(cmd)\n}\n"}
    assert "variable cmd" in refusal(Upstream(tmp_path, COMMAND, fixed, path="a.go"), tree)


SERVICE = """\
package a

type service struct {
\tclient *Client
%s}

func (s *service) Pull(name string) error {
\timage := s.client.Create(name)
\tlogPull(image)
\treturn s.client.Update(image, "target")
}
"""


def test_a_go_field_must_be_of_its_own_struct(tmp_path):
    other = {"b.go": "package a\n\ntype cache struct {\n\timages []string\n}\n\nvar first = all.images[0]\n"}
    newer = SERVICE % "\timages Store\n" + "\nfunc (s *service) Open() {\n\ts.images = open(s.client)\n}\n"
    fixed = edit(newer, "\tlogPull", "\ts.images.Pin(image)\n\tlogPull")
    upstream = Upstream(tmp_path, other | {"a.go": newer}, fixed, path="a.go")
    assert "images" in refusal(upstream, other | {"a.go": SERVICE % ""})


def test_a_changed_method_does_not_break_a_twin_caller(tmp_path):
    method = (
        "package a\n\nfunc (c *Client) Create(name string) Image {\n\tcountCall(c)\n\treturn c.fetchImage(name)\n}\n"
    )
    old = {"a.go": SERVICE % "", "client.go": method}
    fixed = {
        "a.go": edit(old["a.go"], "(name)", "(name, 9)"),
        "client.go": edit(method, "string)", "string, most int)"),
    }
    twin = {"ours/b.go": "package ours\n\nfunc warm(s *Service) {\n\ts.client.Create(base)\n}\n"}
    assert "ours/b.go also calls" in refusal(Upstream(tmp_path, old, fixed), old | twin)


def test_a_call_does_not_mix_two_functions_arguments(tmp_path):
    old = edit(BUGGY, "frame_release(frame->payload)", "frame_release(frame->payload, 0)")
    upstream = Upstream(tmp_path, old, old.replace("frame_release(", "secure_free("))
    assert "secure_free takes" in refusal(upstream, edit(old, "payload, 0)", "payload, 0, POOL)"))


def test_a_field_must_be_a_pointer_here_too(tmp_path):
    old = edit(BUGGY, "    frame_release(", "    frame->stats->resets++;\n    frame_release(")
    fixed = edit(old, COPY, "    frame->stats->copies++;\n" + GUARD + COPY)
    assert "stats has another type" in refusal(Upstream(tmp_path, old, fixed), old.replace("stats->", "stats."))


def test_a_macro_is_not_taken_out_of_its_arm(tmp_path):
    shim = "#ifdef _WIN32\n#define isatty _isatty\n#else\n#include <unistd.h>\n#include <termios.h>\n#endif\n"
    newer = edit(BUGGY, '#include "frame.h"\n', shim + '#include "frame.h"\n')
    own = edit(BUGGY, '#include "frame.h"\n', '#include <unistd.h>\n#include <termios.h>\n#include "frame.h"\n')
    assert "macro isatty" in refusal(Upstream(tmp_path, own, newer, guarded(newer, "isatty(length)")), own)


def test_a_lacking_namespace_is_named(tmp_path):
    safe = {"safe.hpp": "namespace Safe {\ntemplate <class T> T add(T a, T b) { return a + b; }\n}\n"}
    fixed = edit(guarded(BUGGY, "Safe::add(length, 1) > room"), '"frame.h"', '"frame.h"\n#include "safe.hpp"')
    tree = {"frame.cc": BUGGY, "list.cc": "void List::add(int a, int b)\n{\n}\n"}
    assert "Safe of safe.hpp" in refusal(Upstream(tmp_path, tree, safe, fixed, path="frame.cc"), tree)
