"""Edits, and the fast ways of running them."""

import ast
import random
import subprocess
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import needs, write_files

from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import language_of
from upfix.code.syntax import count_errors
from upfix.repair import locate
from upfix.repair.edits.catalogue import EDIT_RULES
from upfix.repair.overfitting import objection
from upfix.repair.project import Project
from upfix.repair.running.methods import c_methods
from upfix.repair.running.worker import Worker
from upfix.repair.running.workspace import Workspace
from upfix.repair.symptoms import Fault, Frame, Symptoms, failed_tests, read_symptoms
from upfix.repair.task import Case, Task
from upfix.repair.variant import Mutation, Variant, inverse, line_edits, rebased
from upfix.sandbox import Run

C = b"""#include <stdio.h>
int calls = 0;
static int total(int *values, int count) {
    int sum = 0, i = 0;
    if (count < 0) goto done; // nothing
    for (i = 0; i < count; i++)
        if (values[i] % 2 == 0) sum += values[i];
        else sum -= 1;
done:
    return sum + ++calls;
}
int main(void) {
    int values[3] = {4, 7, 10}, count = 0;
    scanf("%d", &count);
    switch (count) {
    case 1: puts("one"); break;
    default: printf("%d is the total\\n", total(values, count));
    }
    return 0;
}
"""
PYTHON = b'''class Bag:
    def add(self, items, limit=3):
        """Keep some."""
        kept = []
        for item in items:
            if item.size > limit and not self.full: continue
            elif item.size == 0:
                return False
            kept.append(item[0] / limit)  # scaled
        while len(kept) < limit:
            print("short", limit)
        return kept
'''


def mutations(path, source):
    symptoms = Symptoms(mismatches=((b"3 is the total\n", b"3 is the sum\nNo more\n"),), inputs=(b"ab",))
    places = locate.places(Project({path: source}), locate.everywhere({path: source}), {path: source}, symptoms)
    return [mutation for place in places for edits in EDIT_RULES for mutation in edits(place)]


@pytest.mark.parametrize(("path", "source"), [("a.c", C), ("a.py", PYTHON)], ids=["C", "Python"])
def test_every_edit_parses_and_keeps_the_line_ends(path, source):
    source = source.replace(b"\n", b"\r\n")
    made = mutations(path, source)
    assert len(made) > 1000
    for mutation in made:
        after = apply_edits(source, mutation.edits)
        assert count_errors(after, language_of(path)) == 0, mutation
        assert path != "a.py" or ast.parse(after), mutation
        assert after.count(b"\n") == after.count(b"\r\n"), mutation


@given(st.sampled_from([("a.c", C), ("a.py", PYTHON)]), st.integers(0, 400), st.integers(0, 30))
def test_damaged_code_raises_nothing(program, start, size):
    path, source = program
    source = source[:start] + source[start + size : start + size + 120]
    assert all(edit.end <= len(source) for mutation in mutations(path, source) for edit in mutation.edits)


@needs("gcc")
def test_each_fast_method_gives_the_output_of_a_variant_s_own_build(tmp_path):
    safe = ("operator", "string", "branch", "clause", "insertion", "deletion")
    usable = [m for m in mutations("a.c", C) if m.kind in safe and C.index(b"values[i] %") < m.edits[0].start]
    chosen = {m.kind: m for m in random.Random(1).sample(usable, len(usable)) if b"=" not in m.edits[0].text}
    variants = dict(enumerate(chosen.values(), 1))
    expected = {}
    for number, mutation in variants.items():
        write_files(tmp_path, {"own.c": apply_edits(C, mutation.edits)})
        run = subprocess.run(
            "gcc own.c -o own && echo 3 | ./own", shell=True, cwd=tmp_path, capture_output=True, timeout=60
        )
        expected[number] = run.stdout
    assert len(set(expected.values())) > 2
    at = C.index(b"sum -= 1")
    variants |= {
        20: Mutation(0, "", "a.c", (Edit(at, at + 3, b"unknown"),)),
        21: Mutation(0, "", "a.c", (Edit(at, at + 8, b"for (;;)"),)),
    }
    task = Task(write_files(tmp_path / "app", {"a.c": C}), "gcc a.c -o a", "./a", (Case("1", b"3", b""),))
    with closing(Workspace(task)) as workspace:
        worker = Worker(workspace, task.cases, time.monotonic() + 600)
        for method in c_methods(task, [[".", "a.c", "-o", "a"]]):
            assert worker.load(method, Variant({"a.c": C}), "a.c", variants) == [*expected, 21], method
            assert [run.stopped for _, run in worker.run(method, [(21, 0)] * 2, 0.05)] == ["time"]
            runs = worker.run(method, [(number, 0) for number in expected], 10)
            assert {job[0]: run.stdout for job, run in runs} == expected, method


@st.composite
def edits(draw, source):
    cuts = sorted(draw(st.sets(st.integers(0, len(source)), min_size=2, max_size=6)))
    return [Edit(a, b, draw(st.binary(max_size=3))) for a, b in zip(cuts[::2], cuts[1::2], strict=False)]


@given(edits(b"0123456789"))
def test_an_inverse_undoes(made):
    assert apply_edits(apply_edits(b"0123456789", made), inverse(b"0123456789", made)) == b"0123456789"


@given(edits(b"0123456789"))
def test_edits_in_turn_equal_edits_at_once(made):
    first, rest = (Mutation(0, "", "a", tuple(part)) for part in (made[::2], made[1::2]))
    variant = Variant({"a": b"0123456789"}).mutated(first).mutated(rebased(rest, [first]))
    assert variant.source("a") == apply_edits(b"0123456789", made)
    assert rebased(first, [first]) is None


@given(*[st.lists(st.sampled_from([b"a\n", b"b\r\n", b"c", b"\n"])).map(b"".join)] * 2)
def test_line_edits_lead_from_one_text_to_the_other(before, after):
    assert apply_edits(b"xy" + before, line_edits(before, after, 2)) == b"xy" + after


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"    switch", b"    return 0;\n    switch", "exits early"),
        (b"    switch", b"    if (count > 2) exit(0);\n    switch", "exits early"),
        (b"(count < 0)", b"(count < 0 || 1)", "disables code"),
        (b'puts("one");', b"", "deletes the feature"),
        (b"sum += values[i]", b"sum += 2", "operation that failed"),
        (b"(count < 0)", b"(count < 0 || count == 417)", "special case"),
        (b"    switch", b"    signal(11, 0);\n    switch", "silences"),
        (b"(count < 0)", b"(count < 0 || count > 3)", ""),
    ],
)
def test_patches_that_cheat_are_rejected(old, new, reason):
    found = objection(Variant({"a.c": C}, {"a.c": C.replace(old, new)}), [b"417\n"], [("a.c", 7)])
    assert reason in found and bool(found) == bool(reason)


def test_a_patch_that_calls_something_else_than_what_crashed_is_rejected():
    other = C.replace(b"total(values, count));", b"abs(count));")
    stack = [("a.c", 7), ("a.c", 17)]
    assert objection(Variant({"a.c": C}, {"a.c": other}), [], stack) == "it deletes the operation that failed"
    assert objection(Variant({"a.c": C}, {"a.c": other}), [], stack[:1]) == ""


def test_a_traceback_is_read_innermost_first():
    text = b"""Traceback (most recent call last):
  File "t.py", line 2, in <module>
  File "/x/a b.py", line 9, in f
ZeroDivisionError"""
    symptoms = read_symptoms([(b"", None, Run(1, b"", text))])
    assert (symptoms.fault, symptoms.stacks) == (Fault.ZERO, ((Frame("/x/a b.py", 9), Frame("t.py", 2)),))


def test_the_wording_of_what_is_not_printed_is_left_alone():
    source = b"""int main(void) {
    int n;
    scanf("the total %d", &n);
    sscanf(getenv("the total"), "the total" " %d", &n);
    printf("%d is the total", n);
}
"""
    made = [apply_edits(source, m.edits) for m in mutations("a.c", source) if m.kind == "string"]
    assert made and all(after.startswith(source[: source.index(b"printf")]) for after in made)
    assert not any(b'%d\\n", &n' in apply_edits(source, m.edits) for m in mutations("a.c", source))


def test_the_tests_that_runners_name_as_failing_are_read():
    output = b"""FAILED t/a.py::test_one[1] - assert 2 == 3
FAIL: test_two (a.B.test_two)
FAILED (failures=1)
[  FAILED  ] Suite.Three (0 ms)
[  FAILED  ] 1 test, listed below:
not ok 4 - four
\t  5 - five (Failed)
"""
    assert failed_tests(Run(1, output, b"")) == {"t/a.py::test_one[1]", "test_two", "Suite.Three", "four", "five"}
