import pytest

from upfix.learn.vqr.baseline import nearest_fixes
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.metrics import locator_figures, repair_figures
from upfix.learn.vqr.pairs import Pair
from upfix.model import no_progress

BEFORE = "int f(int *p) {\n  g();\n  return *p;\n}"
AFTER = "int f(int *p) {\n  g();\n  if (!p) return 0;\n  return *p;\n}"
EXAMPLE = Example(Pair(1, "c", BEFORE, AFTER))


def test_exact_match_ignores_spacing_and_counts_each_width_on_its_own():
    right, broken = AFTER.replace("\n", " ").encode(), BEFORE.replace("g()", "g((").encode()
    answers = [dict.fromkeys((1, 3, 5), (right,)), {1: [broken], 3: [broken], 5: [broken, right]}]
    figures = repair_figures([EXAMPLE] * 4, [*answers, *[dict.fromkeys((1, 3, 5), ())] * 2])
    expected = {"exact_1": 25, "exact_3": 25, "exact_5": 50, "applies": 50, "parses": 25}
    assert {name: figures[name] for name in expected} == expected


def test_the_right_fix_of_one_token_has_full_bleu():
    after = BEFORE.replace("g()", "h()")
    figures = repair_figures([Example(Pair(1, "c", BEFORE, after))], [dict.fromkeys((1, 3, 5), (after.encode(),))])
    assert figures["bleu"] == pytest.approx(100)


def test_bleu_and_meteor_give_no_credit_for_what_is_left_as_it_was():
    for candidate, score in ((AFTER, 100), (BEFORE.replace("g()", "h()"), 0)):
        figures = repair_figures([EXAMPLE], [dict.fromkeys((1, 3, 5), (candidate.encode(),))])
        assert (figures["bleu"], figures["meteor"]) == pytest.approx((score, score), abs=0.2)


def test_the_locator_is_set_against_lines_drawn_at_random():
    short, long = [1, 3, 2, 4, 5, 6, 7, 8, 9, 10], list(range(100, 0, -1))
    figures = locator_figures([EXAMPLE] * 2, [short, long])
    expected = {"top_1": 0, "chance_1": 5.5, "top_5": 50, "chance_5": 27.5, "top_5_long": 0, "chance_5_long": 5}
    assert figures == pytest.approx(expected)
    assert "top_5_long" not in locator_figures([EXAMPLE], [short])


def test_the_baseline_carries_the_nearest_fix_over_by_alignment():
    far = Example(Pair(2, "c", "void h(void) { while (x) y--; }", "void h(void) { while (x) y++; }"))
    test = Example(Pair(3, "c", BEFORE.replace("g();", "k(1, 2);"), ""))
    (answer,) = nearest_fixes([far, EXAMPLE], [test], no_progress)
    assert answer[1] == answer[5] == [AFTER.replace("g();", "k(1, 2);").encode()]
