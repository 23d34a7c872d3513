"""A verdict follows calls: other functions can defeat a fix, and a caller can have a fixed function inline."""

import pytest
from forks import sides
from library import Upstream, edit

C = """#define CHECK(x) do { if (!(x)) return -1; } while (0)

static int size_ok(const struct frame *frame)
{
    return frame->size <= BODY_MAX;
}

static void note(struct frame *noted)
{
    noted->seen = frame_clock();
}

int frame_read(struct frame *frame, const unsigned char *data)
{
    frame->tag = data[0];
    frame->size = data[1];
[+%s+]    note(frame);
    memcpy(frame->body, data + 2, frame->size);
    return frame->size + 2;
}
"""
BOUND = C % "    if (frame->size > BODY_MAX)\n        return -1;\n"
HELPED = C % "    if (!size_ok(frame))\n        return -1;\n"
PYTHON = """def is_safe(name):
    return not name.startswith("/") and ".." not in name.split("/")


class Store:
    def open(self, request):
        self.name = request.path
        mode = request.mode or "rb"
[+        if not is_safe(self.name):
            raise ValueError(self.name)
+]        target = os.path.join(self.root, self.name)
        return open(target, mode)
"""
JAVA = """class Unpacker {
    private String name;

    File extract(Entry entry, byte[] data) {
        name = entry.getName();
        count(entry);
[+        if (name.contains("..")) {
            throw new BadName(name);
        }
+]        File target = new File(root, name);
        Files.write(target.toPath(), data);
        return target;
    }
}
"""
GO = """package store

func (s *Store) Open(req *Request) (*File, error) {
\ts.count++
\tlog.Trace(req)
[+\tif strings.Contains(req.Name, "..") {
\t\treturn nil, ErrName
\t}
+]\tpath := filepath.Join(s.root, req.Name)
\treturn wrap(os.Open(path))
}
"""
RUST = """fn in_range(table: &Table, index: usize) -> bool {
    index < table.rows.len()
}

fn load(table: &Table, index: usize) -> Result<Row> {
    trace(index, table.rows.len());
[+    if !in_range(table, index) {
        return Err(OutOfRange);
    }
+]    let row = table.fetch(index);
    Ok(row.decode())
}
"""
WIDEN = "static void widen(struct frame *f)\n{\n    f->size *= 4;\n}\n\n"
RESULT = "    return frame->size <= BODY_MAX;"
PYTHON_GUARD = "        if not is_safe(self.name):\n            raise ValueError(self.name)\n"


def in_c(call, definition, before="    memcpy("):
    return [(before, f"    {call};\n{before}"), ("int frame_read", f"{definition}int frame_read")]


def in_java(code):
    method = f"    void decode() {{\n        {code};\n    }}\n\n    File extract"
    return [("        File target", "        decode();\n        File target"), ("    File extract", method)]


def edited(text, edits):
    for old, new in edits:
        text = edit(text, old, new)
    return text


@pytest.mark.parametrize(
    ("path", "change", "edits", "flaw"),
    [
        ("a.c", BOUND, in_c("widen(frame)", WIDEN), "`widen(frame);` then changes what it tested"),
        ("a.c", BOUND, in_c("prepare(frame)", WIDEN + "void prepare(struct frame *g)\n{\n    widen(g);\n}\n"), "`prep"),
        ("a.c", BOUND, in_c("WIDEN(frame)", "#define WIDEN(f) ((f)->size *= 4)\n"), "`WIDEN(frame);` then changes"),
        ("a.c", BOUND, in_c("widen(frame)", WIDEN.replace("size", "tag")), ""),
        ("a.c", BOUND, in_c("half(frame->size)", "void half(int size)\n{\n    size /= 2;\n    show(size);\n}\n"), ""),
        (
            "a.c",
            BOUND,
            in_c("keep(frame->size)", "void keep(int n)\n{\n    memcpy(kept, last, n);\n}\n", "    if (frame->size >"),
            "does not cover `keep(frame->size);`",
        ),
        ("a.c", BOUND, [("    noted->seen", "    noted->size <<= 2;\n    noted->seen")], "`note(frame);` then changes"),
        ("a.c", HELPED, [(RESULT, "    return 1;")], "the tree's size_ok lacks `return frame->size <= BODY_MAX;`"),
        ("a.c", HELPED, [(RESULT, f"    if (frame->tag)\n        return 1;\n{RESULT}")], "the tree's size_ok has its"),
        ("a.c", HELPED, [(RESULT, f"    if (frame->tag)\n        return 0;\n{RESULT}")], ""),
        ("a.c", HELPED, [(RESULT, f"    count_check();\n{RESULT}")], ""),
        ("a.c", C % "    CHECK(frame->size < 64);\n", [("if (!(x)) return -1;", "")], "the tree's CHECK lacks `if"),
        ("a.py", PYTHON, [(' and ".." not in name.split("/")', "")], "the tree's is_safe lacks `return not"),
        ("a.py", PYTHON, [('name.split("/")', 'name.split("/") and name.isascii()')], ""),
        ("a.py", PYTHON, [("class ", "def is_safe(name):\n    return True\n\n\nclass ")], "the tree's is_safe lacks"),
        (
            "a.py",
            PYTHON,
            [
                ("        target =", "        self.decode()\n        target ="),
                ("    def open", "    def decode(self):\n        self.name = unquote(self.name)\n\n    def open"),
            ],
            "`self.decode()` then changes",
        ),
        (
            "a.py",
            PYTHON,
            [(PYTHON_GUARD, "        with suppress(ValueError):\n" + PYTHON_GUARD.replace("        ", "          "))],
            "`if not is_safe(self.name):` does not stop",
        ),
        ("A.java", JAVA, in_java("name = unescape(name)"), "`decode();` then changes"),
        ("A.java", JAVA, in_java("String name = describe()"), ""),
        (
            "a.go",
            GO,
            [
                ("\tpath :=", "\treq.decode()\n\tpath :="),
                ("func (s", "func (r *Request) decode() {\n\tr.Name = unescape(r.Name)\n}\n\nfunc (s"),
            ],
            "`req.decode()` then changes",
        ),
        ("a.rs", RUST, [("index < table.rows.len()", "true")], "the tree's in_range lacks `index <"),
        ("a.rs", RUST, [("    if !in", "    #[cfg(test)]\n    if !in")], "only under `#[cfg(test)]`"),
    ],
)
def test_a_fix_must_survive_what_the_tree_does_elsewhere(tmp_path, path, change, edits, flaw):
    before, after = sides(change)
    (finding,) = Upstream(tmp_path, before, after, path=path).scan(edited(after, edits)).findings
    assert finding.status == ("unknown" if flaw else "fixed")
    assert finding.reason.startswith(f"the fix is there, but {flaw}" if flaw else "the fix's change is here")


def test_upstreams_own_forms_of_a_helper_are_no_flaw(tmp_path):
    before, after = sides(HELPED)
    older = [(RESULT, "    return frame->size < 65;")]
    later = [(RESULT, f"    if (frame->is_jumbo)\n        return 1;\n{RESULT}")]
    upstream = Upstream(tmp_path, edited(before, older), before, after, edited(after, later))
    assert upstream.status(edited(after, older), 2) == "fixed"
    assert upstream.status(edited(after, [*later, ("frame_clock()", "own_clock()")]), 2) == "fixed"


def test_a_guard_is_ported_after_a_call_that_sets_what_it_tests(tmp_path):
    before, after = sides(BOUND.replace("    note(frame);\n", ""))
    ported = Upstream(tmp_path, before, after).ported(edited(before, in_c("widen(frame)", WIDEN)))
    assert ported == edited(after, in_c("widen(frame)", WIDEN, "    if (frame->size >"))


def test_a_guard_that_the_trees_helper_would_defeat_is_refused(tmp_path):
    before, after = sides(HELPED)
    (refusal,) = Upstream(tmp_path, before, after).port(edit(before, RESULT, "    return 1;")).refusals
    assert "the tree's size_ok lacks" in refusal.reason


def test_an_overload_that_repeats_the_code_needs_the_fix_too(tmp_path):
    before, after = sides(JAVA)
    overload = before[before.index("    File extract") :].replace("byte[] data", "ByteBuffer data")
    assert Upstream(tmp_path, before, after, path="A.java").status(after.removesuffix("}\n") + overload) == "partial"


HELPER = "static %s helper(struct frame *it)\n{\n%s}\n\n"
CALLER = """int frame_read(struct frame *frame, const char *data, unsigned available)
{
    frame->tag = data[0];
    frame->size = data[1];
[+    if (frame->size > available - 2)
        return -1;
+]    frame_trace(frame, available);
%s    memcpy(frame->body, data + 2, frame->size);
    return frame->size + 2;
}
"""


@pytest.mark.parametrize(
    ("helper", "call", "inline"),
    [
        (
            HELPER % ("void", "    free(it->old);\n[+    it->old = NULL;\n+]"),
            "    helper(frame);\n",
            "    free(frame->old);\n[+    frame->old = NULL;\n+]",
        ),
        (
            HELPER % ("int", "    return it->size[+ + 1+];\n"),
            "    frame->body = malloc(helper(frame));\n",
            "    frame->body = malloc(frame->size[+ + 1+]);\n",
        ),
    ],
)
def test_a_short_function_that_the_tree_has_inline_is_not_left_out(tmp_path, helper, call, inline):
    upstream = Upstream(tmp_path, *sides(helper + CALLER % call))
    unfixed, fixed = sides(CALLER % inline)
    (finding,) = upstream.scan([*sides(CALLER % next(sides(inline)))][1]).findings
    assert (finding.status, finding.evidence[0].note) == ("partial", "frame_read has the code of helper, unfixed")
    assert upstream.status(fixed) == "fixed"
    port = upstream.port(unfixed)
    assert [change.after.decode() for change in port.edits] == [fixed] * (not port.refusals)


def test_an_inline_functions_new_return_would_leave_its_caller(tmp_path):
    helper = HELPER % ("void", "[+    if (!it->old)\n        return;\n+]    release_buffer(it->old);\n")
    helper = helper.replace("it-", "frame-").replace("*it", "*frame")
    upstream = Upstream(tmp_path, *sides(helper + CALLER % "    helper(frame);\n"))
    (refusal,) = upstream.port(next(sides(CALLER % "    release_buffer(frame->old);\n"))).refusals
    assert "the new `return;` is for helper, which the tree has inline" in refusal.reason
