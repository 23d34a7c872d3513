"""The model of a file: its statements, their counterparts in another version, and what their names mean."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upfix.code.body import body_of
from upfix.code.brackets import callee_at
from upfix.code.hunks import diff_bodies
from upfix.code.languages import language_of
from upfix.code.match import match_bodies
from upfix.code.resolve import resolve
from upfix.code.unit import unit_of

PATHS = ["a.c", "a.cpp", "a.py", "a.js", "a.go", "a.java", "a.cs", "a.rs", "a.php", "a.rb", "a.sh"]
WORDS = re.findall(r"\S+", "if else for while return case a b 1 ( ) { } [ ] ; , : = && end")
WORDS += ["\n", "\n  ", "\n#if A\n", "\n#else\n", "\n#endif\n"]
SOUP = st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join)
CONDITIONS = {"a.go": ("if x {", "}"), "a.py": ("if x:", ""), "a.rb": ("if x", "end")}
NESTED = st.recursive(st.just(()), lambda inner: st.lists(inner, min_size=1, max_size=3).map(tuple), max_leaves=12)
"""An empty tuple is a call, and any other a condition with what it governs."""


def body(text, path="a.c"):
    return body_of(text.encode(), language_of(path))


def text_of(statement):
    return b" ".join(statement.words).decode()


def governors(text, path, name):
    (found,) = (statement for statement in body(text, path).code if name.encode() in statement.words)
    return sorted(map(text_of, found.governors()))


def written_out(block, path, depths, depth=0):
    """Notes each call's depth as it goes."""
    indent, lines = "    " * depth, []
    for item in block:
        if not item:
            depths.append(depth)
            lines.append(f"{indent}call_{len(depths)}(){';' * (path == 'a.c')}\n")
            continue
        braces = ("{", "}") if len(item) > 1 else ("", "")
        head, end = CONDITIONS.get(path, (f"if (x) {braces[0]}", braces[1]))
        lines += [f"{indent}{head}\n", written_out(item, path, depths, depth + 1), f"{indent}{end}\n"]
    return "".join(lines)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.c", "if (a) if (b) x(); else use();", ["else", "if ( a )"]),
        ("a.c", "while (a) x();\nuse();", []),
        ("a.c", "#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\n}\nuse();", []),
        ("a.c", "#ifdef A\nx();\n#else\nfor (;;) use();\n#endif\n", ["# else", "for ( ; ; )"]),
        ("a.py", "for a in b:\n    if a: use()\nx()\n", ["for a in b", "if a"]),
        ("a.go", "if err := f(); err != nil {\n\tuse()\n}\n", ["if err := f ( ) ; err != nil"]),
        ("a.js", "keys.map(function (key) {\n  use(key)\n})\n", ["keys . map ( function ( key )"]),
        ("a.rs", "if let Some(a) = b {\n    using(a);\n} else {\n    used();\n    usual(use_it, use);\n}\n", ["else"]),
        ("a.rb", "unless a\n  use\nend\nx\n", ["unless a"]),
    ],
)
def test_a_statement_knows_what_governs_it(path, text, expected):
    assert governors(text, path, "use") == expected


@given(st.lists(NESTED, min_size=1, max_size=3), st.sampled_from(["a.c", "a.go", "a.py", "a.rb"]))
def test_nesting_is_read_as_it_was_written(block, path):
    depths = []
    code = body(written_out(block, path, depths), path).code
    assert [len(list(found.governors())) for found in code if found.words[0].startswith(b"call_")] == depths


@given(SOUP, st.sampled_from(PATHS))
def test_every_token_of_any_text_is_in_one_statement(text, path):
    read = body(text, path)
    assert [at for found in read.statements for at in range(found.start, found.end)] == list(range(len(read)))
    assert all(found.parent.index < found.index for found in read.statements if found.parent)


@given(SOUP, SOUP, st.sampled_from(PATHS))
def test_a_diff_lists_both_sides_whole_and_in_order(old, new, path):
    before, after = body(old, path), body(new + " ", path)
    rows = diff_bodies(before, after).rows
    assert [row.old for row in rows if row.old] == before.statements
    assert [row.new for row in rows if row.new] == after.statements


def test_an_exit_is_paired_with_the_one_under_the_same_condition():
    theirs, own = body("if (size > room) return -1;"), body("if (!buffer) return -1; if (size > room) return -1;")
    assert match_bodies(theirs, own).pairs == dict(zip(theirs.code, own.code[2:], strict=True))


def test_one_map_has_the_renames_of_names_and_of_members():
    theirs = body("count = size(a, b); limit(parser->m_depth, a, b, c); trace(count); grow(a, b, c, parser->m_depth);")
    own = body("total = size(a, b); limit(depth, a, b, c); trace(total); grow(a, b, c, depth);")
    assert match_bodies(theirs, own).renames == {(b"count",): (b"total",), (b"parser", b"->", b"m_depth"): (b"depth",)}


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("a.c", "int n;\nvoid f(void) {\n{ int n; }\nuse(n);\n}\n", 1),
        ("a.c", "int n;\nvoid f(int n) {\nuse(n);\n}\n", 2),
        ("a.c", "void f(void) {\nuse(n);\nint n;\n}\n", None),
        ("a.py", "n = 1\ndef f():\n    if x:\n        n = 2\n    use(n)\n", 4),
        ("a.go", "package a\nvar n = 1\nfunc f() {\n\tif n := g(); n > 0 {\n\t}\n\tuse(n)\n}\n", 2),
        ("a.java", "class A {\nint n;\nvoid f() {\nuse(n);\n}\n}\n", 2),
        ("a.rs", "fn f() {\n    let n = 1;\n    let n = n + 1;\n    call(use_it, n);\n}\n", 3),
    ],
)
def test_a_use_means_the_declaration_that_is_in_scope(path, text, line):
    unit = unit_of(text.encode(), language_of(path))
    part = unit.part_at(text.index("use"))
    found = resolve(part, part.statement_at(text.index("use")), b"n")
    assert (found and found.part.line(found.statement)) == line


def test_the_callee_at_each_place_of_a_statement_and_past_its_end():
    code = b"a ( b ( c ) , d )".split()
    assert [callee_at(code, at) for at in range(11)] == [b"", b"", b"a", b"a", b"b", b"b", b"a", b"a", b"a", b"", b""]
