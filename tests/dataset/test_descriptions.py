"""The explanations that need no model."""

import pytest
from datasets_support import MENDED, READER, Project, rows
from hypothesis import given
from hypothesis import strategies as st

from upfix.code.body import body_of
from upfix.code.hunks import diff_bodies
from upfix.code.languages import C, language_of
from upfix.dataset.harm import impact_of, weakness_of
from upfix.dataset.remedies import Remedy
from upfix.model import Advisory, Fix

CVE = "CVE-2099-0001"


def clauses(old, new, path="a.c"):
    frame = "def f():\n    {}\n" if path == "a.py" else "void f(void)\n{{\n{}\n}}"
    return Remedy(
        diff_bodies(*(body_of(frame.format(code).encode(), language_of(path)) for code in (old, new)))
    ).clauses()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "memcpy(a, b, len);",
            "if (len > size) return; memcpy(a, b, len);",
            ["returns early when `len` exceeds `size`, before the call of `memcpy`"],
        ),
        ("use(p);", "if (a & b > c) goto out; use(p);", ["jumps to `out` when `a & b > c` holds"]),
        ("use(p);", "if (p) use(p);", ["reaches `use(p)` only when `p` holds"]),
        ("if (a) use(p);", "if (a && /* why */ n < 8) use(p);", ["also tests `n < 8` in a condition"]),
        ("if (i > n) return;", "if (i >= n) return;", ["tests `i >= n` in place of `i > n`"]),
        ("if (debug) return; use(p);", "use(p);", ["no longer has the check `debug`"]),
        ("int n = p->a;", "size_t n = p->a;", ["has `size_t n = p->a` in place of `int n = p->a`"]),
        ("drop(p); use(p); drop(p);", "use(p); drop(p);", ["has 1 fewer of `drop(p)`"]),
        ("drop(p);", "drop(p); drop(p); drop(p);", ["has 2 more of `drop(p)`"]),
        ("a = T(n);", "if (!n) return; a = T(n);", ["returns early when `!n` holds, before `a = T(n)`"]),
        ("if (e) a(); if (e) b();", "if (e) a(); if (e || n) b();", ["also tests `n` in a condition"]),
        (
            "if (a) { use(n); } else { copy(n); }",
            "if (a) { if (n) return; use(p); } else { copy(n); }",
            ["returns early when `n` holds, under `if (a)`", "has `use(p)` in place of `use(n)`"],
        ),
        (
            "if (p && !merge(p, first, second)) return;",
            "if (p) { if (!merge(p, first, second)) return; }",
            [
                "has `if (!merge(p, first, second))` in place of `if (p && !merge(p, first, second))`",
                "tests whether `p` holds",
            ],
        ),
    ],
)
def test_a_change_in_words(old, new, expected):
    assert clauses(old, new) == expected


def test_a_literal_that_is_laid_out_anew_is_not_said_to_come_or_go():
    fields = "A: w.A, B: w.B, C: w.C, D: w.D"
    texts = (
        f"func f() {{\n\treturn &W{{{inner}}}\n}}" for inner in (fields, f"\n{fields}, E: e,\n".replace(", ", ",\n"))
    )
    told = Remedy(diff_bodies(*(body_of(text.encode(), language_of("a.go")) for text in texts))).clauses()
    assert not any(clause.startswith(("no longer", "has a new `A")) for clause in told)
    assert any("E: e" in clause for clause in told)


@pytest.mark.parametrize(
    ("new", "check"),
    [
        ("if (!p) return; use(p);", "`!p`"),
        ("if (!p) return; use(q);", ""),
        ("if err := f(); err {\nreturn\n}\nuse(p)", ""),
    ],
)
def test_a_missing_check_is_named_only_where_it_is_the_whole_change(new, check):
    language = language_of("a.go" if ":=" in new else "a.c")
    bodies = (
        body_of(f"func f() {{\n{code}\n}}".encode(), language) for code in ("use(p)" + ";" * (language is C), new)
    )
    assert Remedy(diff_bodies(*bodies)).missing_check() == check


def test_a_python_check():
    assert clauses("open(name)", "if '..' in name:\n        raise Refused(name)\n    open(name)", "a.py") == [
        "raises an exception when `'..' in name` holds, before the call of `open`"
    ]


STATEMENTS = st.lists(
    st.sampled_from(["a(x);", "a(y);", "b(x);", "c();", "x = d(y);", "if (x) return;", "if (y) b(x);"]), max_size=8
)


@given(STATEMENTS, STATEMENTS)
def test_nothing_is_said_to_come_or_go_that_is_in_both_versions(old, new):
    before, after = "\n".join(old), "\n".join(new)
    for clause in clauses(before, after):
        quoted = clause.split("`")[1::2]
        if clause.startswith("no longer calls"):
            assert all(f"{name}(" in before and f"{name}(" not in after for name in quoted)
        elif clause.startswith("calls"):
            assert all(f"{name}(" in after and f"{name}(" not in before for name in quoted)
        elif clause.startswith("no longer has the check"):
            assert f"if ({quoted[0]})" in before and f"if ({quoted[0]})" not in after
        elif clause.startswith("no longer has"):
            assert quoted[0].encode() not in [b" ".join(s.words) for s in body_of(after.encode(), C).code]
            assert quoted[0] in before
        else:
            assert quoted[0] in after or clause.startswith("drops") or " fewer of " in clause


@pytest.mark.parametrize(
    ("facts", "weakness", "impact"),
    [
        ({}, "", ""),
        ({"description": "This is not a buffer overflow."}, "", ""),
        (
            {"description": "A Use-After-Free in the reader."},
            "use-after-free",
            "such a flaw can corrupt memory or crash the program",
        ),
        (
            {"description": "Lib is a reader. A long name may cause a crash. Upgrade."},
            "",
            'the advisory says "A long name may cause a crash"',
        ),
        (
            {"cwes": ("CWE-9999",), "cvss_vector": "CVSS:3.1/AV:N/AC:L/C:H/I:N/A:L"},
            "CWE-9999",
            "a loss of confidentiality and availability, by its CVSS vector",
        ),
    ],
)
def test_the_weakness_and_the_impact_come_from_the_advisory(facts, weakness, impact):
    fix = Fix(Advisory(CVE, **facts))
    assert (weakness_of(fix), impact_of(fix)) == (weakness, impact)


def test_each_commit_says_what_it_adds_and_no_rule_passes_for_a_model(tmp_path):
    project = Project(tmp_path)
    first = project.fix(CVE, {"a.c": READER, "a.h": "#define ROOM 8\n"}, {"a.c": MENDED})
    second = project.repo.commit("Make more room", {"a.h": "#define ROOM 256\n"})
    project.advise(CVE, first, second)
    project.collect()
    one, other = rows()
    assert one["commit_explanation"].startswith("`read_record` now returns early when `size` exceeds `length`")
    assert other["commit_explanation"] == "a.h now has `#define ROOM 256` in place of `#define ROOM 8`."
    remedy = (
        f"Remedy, in 2 commits: [{first[:10]}] {one['commit_explanation']} "
        f"[{second[:10]}] {other['commit_explanation']}"
    )
    assert one["explanation"] == other["explanation"] and one["explanation"].endswith(remedy)
    assert (one["llm_message"], one["explained_by"]) == ("", "rules")
