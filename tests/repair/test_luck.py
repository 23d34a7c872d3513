"""In a project, no patch is offered that may well have passed by luck."""

import math
import sys
from types import SimpleNamespace

import pytest
from support import write_files

from upfix.api.repair import repair
from upfix.code.edits import Edit
from upfix.repair.luck import is_outweighed, switched_off, weighed
from upfix.repair.running.pool import Outcome
from upfix.repair.selection import Selector
from upfix.repair.symptoms import Symptoms
from upfix.repair.variant import Mutation, Variant
from upfix.sandbox import Run

FILLER = "".join(f"def part{n}(a, b):\n    return (a + {n}) * (b - {n})\n\n\n" for n in range(60))
"""Enough code to count as a project."""
C = b"int f(int n) {\n    if (n == 1)\n        n = g(n);\n    while (n > 9)\n        n--;\n    return n;\n}\n"


def edited(old, new, kind="operator", cost=3.0):
    """With nothing `old`, the new code goes before the `return`."""
    at = C.index(old or b"return")
    return Variant({"a.c": C}).mutated(weighed(C, Mutation(cost, kind, "a.c", (Edit(at, at + len(old), new),))))


def repaired(tmp_path, code, checks):
    tree = write_files(tmp_path, {"lib.py": code, "rest.py": FILLER, "check.py": f"from lib import *\n{checks}\n"})
    return repair(tree, test=f"{sys.executable} -S check.py", jobs=1, timeout=60, budget=240)


@pytest.mark.parametrize(
    ("old", "new", "disabled"),
    [
        (b"==", b"!=", [b"if (0)", b"if (1)"]),
        (b"9", b"8", [b"while (0)"]),
        (b"g", b"h", [b"1)\n        ;", b"if (0)"]),
        (b"", b"if (!n)\n        return 1;\n    ", [b"if (0)", b"if (1)"]),
        (b"return n;", b"return -n;", []),
    ],
)
def test_an_edit_is_switched_off_by_its_condition_or_its_statement(old, new, disabled):
    variant = edited(old, new)
    programs = [variant.mutated(mutation).source("a.c") for mutation in switched_off(variant, crashed=False)]
    assert len(programs) == len(disabled) and all(map(bytes.__contains__, programs, disabled))


def test_an_edge_and_a_guard_against_a_crash_need_no_test_of_the_other_side():
    assert switched_off(edited(b">", b">=", "boundary"), crashed=False) == []
    assert switched_off(edited(b"", b"if (!n) return 1; ", "check"), crashed=True) == []
    assert len(switched_off(edited(b"==", b"!="), crashed=True)) == 2


@pytest.mark.parametrize(("deadline", "is_rejected"), [(0, True), (math.inf, False)])
def test_a_run_that_the_deadline_cut_off_does_not_show_that_the_edit_is_needed(deadline, is_rejected):
    stopped = Outcome({0: Run(-9, b"", b"", stopped="time")}, {0: 0})
    pool = SimpleNamespace(deadline=deadline, test_mutations=lambda *_: {0: stopped}, passes=lambda _: False)
    selector = Selector(SimpleNamespace(symptoms=Symptoms()), pool, None, deadline)
    assert selector._is_untested(edited(b"9", b"8"), SimpleNamespace(outcome=None)) == is_rejected


def test_a_result_that_a_guard_of_python_makes_up_has_to_be_tested():
    code = b"def size(box):\n    return box.size\n"
    guard = Edit(code.index(b"return"), code.index(b"return"), b"if box is None:\n        return 0\n    ")
    variant = Variant({"a.py": code}).mutated(Mutation(1, "null guard", "a.py", (guard,)))
    (mutation,) = switched_off(variant, crashed=True)
    assert variant.mutated(mutation).source("a.py") == variant.source("a.py").replace(b"return 0", b"return ...")


def test_an_edit_that_keeps_the_old_code_costs_nothing_more():
    edits = [(b"g(n)", b"abs(g(n))", "sign"), (b">", b">=", "boundary"), (b"g(n)", b"n", "dropped call")]
    assert [edited(*edit).cost for edit in edits] == [3, 3, 4.2]


def test_two_unrelated_rivals_outweigh_a_patch_unless_they_are_less_likely():
    best, second = edited(b"==", b"!="), edited(b"g", b"h", "callee")
    assert not is_outweighed(best, [best, second])
    assert is_outweighed(best, [best, second, edited(b"9", b"8", "literal")])
    assert not is_outweighed(best, [best, second, edited(b"9", b"8", "literal", 3 + math.log(4))])
    alike = [edited(b"n == 1", clause + b" && n == 1", "null guard") for clause in (b"p", b"q", b"r")]
    assert not is_outweighed(alike[0], alike)


def test_a_condition_is_changed_only_once_the_tests_need_both_of_its_sides(tmp_path):
    code = "def label(kind):\n    if kind == 'a':\n        return 'other'\n    return 'first'\n"
    weak = repaired(tmp_path / "weak", code, "assert label('a') == 'first'")
    assert not any(b"!=" in candidate.edits[0].after for candidate in weak.candidates)
    assert any("switched off" in note for note in weak.notes)
    strong = repaired(tmp_path / "strong", code, "assert [label(k) for k in 'abc'] == ['first', 'other', 'other']")
    assert strong.edits[0].after.decode() == code.replace("==", "!=")


def test_a_name_that_is_not_known_is_mended_though_no_test_needs_its_statement(tmp_path):
    code = "def note(seen, item):\n    seen.append(itme)\n"
    assert repaired(tmp_path, code, "note([], 1)").edits[0].after.decode() == code.replace("itme", "item")


def test_nothing_is_offered_where_the_tests_cannot_tell_many_edits_apart(tmp_path):
    code = "def total(a, b, c):\n    return a + b + c\n"
    result = repaired(tmp_path, code, "assert total(4, 2, 3) != 9")
    assert result.status == "not_found" and "cannot tell these unrelated edits apart" in result.notes[0]
