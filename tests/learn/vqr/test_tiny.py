"""The parts of the `tiny` preset that need no training."""

from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
import torch

from upfix.code.languages import C
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.pairs import Pair
from upfix.learn.vqr.rewrites import apply_rewrites
from upfix.learn.vqr.settings import PRESETS
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.tiny.excerpt import Excerpt, State, excerpts
from upfix.learn.vqr.tiny.features import Features, feature_sizes
from upfix.learn.vqr.tiny.layout import with_layout
from upfix.learn.vqr.tiny.learners import PointerRepairerLearner
from upfix.learn.vqr.tiny.lexicon import END, UNKNOWN, Lexicon
from upfix.learn.vqr.tiny.synthetic import Faults

FUNCTION = """int f(struct item *p, int n)
{
\tif (n > 3) {
\t\tuse(p->name, n); /* once */
\t}
\treturn n;
}"""


def example(before, after, language="c"):
    return Example(Pair("id", language, before, after))


def excerpt_of(fix):
    return Excerpt(Features(fix.before, Lexicon.of([fix])), fix.before.words_on(fix.lines), 64)


def states(excerpt, choices):
    return [*accumulate(choices[:-1], excerpt.advance, initial=State())]


@pytest.mark.parametrize(
    ("language", "before", "old", "new"),
    [
        ("c", FUNCTION, "n > 3", "n >= 3"),
        ("c", FUNCTION, "n > 3", "p && !p->name && n > 3"),
        ("c", FUNCTION, ", n)", ")"),
        ("c", FUNCTION, ", n)", ", sizeof(*p) - 1)"),
        ("c", FUNCTION, "\tif", "\tif (!p)\n\t\treturn -1;\n\tif"),
        ("c", FUNCTION, "\treturn", "\tif (n) {\n\t\tuse(p);\n\t\treturn 0;\n\t}\n\treturn"),
        ("c", FUNCTION, "\t}", "\t\tp->name = NULL;\n\t}"),
        ("c", FUNCTION, "\t\tuse", "\t\tif (p)\n\t\t\tuse"),
        ("c", FUNCTION, "\treturn n;\n", ""),
        ("c", FUNCTION.replace("(", " (").replace("if  (", "if("), "\treturn", "\tif(n)\n\t\tuse (p);\n\treturn"),
        ("c", "void f(void)\r\n{\r\n  a = -b;\r\n}", "-b;", "- -b;\r\n  b = 0;"),
        ("python", "def f(a, b):\n    return a / b", "    return", "    if not b:\n        return 0\n    return"),
        ("python", "def f(a, b):\n    c = a\n    return c", "= a", "= a or b"),
        ("go", "func f(p *T) {\n\tuse(p)\n}", "\tuse", "\tif p == nil {\n\t\treturn\n\t}\n\tuse"),
    ],
)
def test_a_fix_goes_through_allowed_choices_and_comes_out_in_the_functions_own_layout(language, before, old, new):
    fix = example(before, before.replace(old, new), language)
    excerpt = excerpt_of(fix)
    choices = excerpt.encode(fix.rewrites)
    passed = states(excerpt, choices)

    assert all(excerpt.step(state).allowed[choice] for state, choice in zip(passed, choices, strict=True))
    rewrites = [with_layout(fix.before, rewrite) for rewrite in excerpt.decode(passed[-1])]
    assert apply_rewrites(fix.before, rewrites).decode() == fix.pair.after


def test_a_fix_starts_on_or_just_after_a_given_line_and_cannot_end_with_a_bracket_open():
    fix = example(FUNCTION, FUNCTION.replace("return n", "return use(n)"))
    excerpt = excerpt_of(fix)
    choices = excerpt.encode(fix.rewrites)
    steps = [excerpt.step(state) for state in states(excerpt, choices)]

    assert [*map(excerpt.label, np.flatnonzero(steps[0].allowed))] == ["at return", "at n", "at ;", "at }"]
    assert [(excerpt.label(choice), step.allowed[END]) for choice, step in zip(choices, steps, strict=True)] == [
        *(("at n", False), ("at ;", False), ("use", True), ("(", True)),
        *(("n", False), (")", False), ("<end>", True)),
    ]


def test_only_names_of_the_function_and_those_that_fixes_often_bring_can_be_written():
    fixes = [example(FUNCTION, FUNCTION.replace("use(", f"{name}(")) for name in ("safe", "safe", "safe", "rare")]
    excerpt = Excerpt(Features(fixes[0].before, Lexicon.of(fixes)), fixes[0].before.words_on({4}), 64)
    assert excerpt.label(excerpt.encode(fixes[0].rewrites)[2]) == "safe"
    assert excerpt.encode(fixes[3].rewrites)[2] == UNKNOWN


def test_lines_far_apart_get_an_excerpt_each_and_only_an_overlong_line_is_divided():
    source = Source(b"a = 1;\n" * 40 + b"b = 2; " * 10, C)
    features = Features(source, Lexicon([], []))
    assert (features.columns < feature_sizes(features.lexicon)).all()

    def given(lines):
        found = excerpts(features, source.words_on(lines), 32)
        return [[source.lines[one.span[row]] for row in np.flatnonzero(one.inputs["scores"])] for one in found]

    assert given({1, 3, 30}) == [[1] * 4 + [3] * 4, [30] * 4]
    assert given({40, 41}) == [[40] * 4, [41] * 24, [41] * 17]


def test_a_real_fix_is_undone_wherever_other_code_has_the_shape_of_its_result():
    def function(name, check):
        return f"int f(int {name})\n{{\n\tif ({check})\n\t\treturn 1;\n\treturn {name};\n}}"

    real = example(function("n", "n > 7"), function("n", "n > 7 && n != 1"))
    others = [example("int g();", function(name, f"{name} < 9 && {name} != 1")) for name in "abcde"]
    faults = Faults([real, *others], Lexicon.of([real, *others]))
    (template,) = faults.templates
    made = [faults.make(template, np.random.default_rng(seed)) for seed in range(40)]

    assert {(faulty.text.decode(), apply_rewrites(faulty, fix).decode()) for faulty, fix in made} == {
        (real.pair.before, real.pair.after),
        *((function(name, f"{name} < 9"), other.pair.after) for name, other in zip("abcde", others, strict=True)),
    }


@pytest.mark.parametrize(("mask", "in_encoder", "in_decoder"), [("encoder", 1, 0), ("decoder", 0, 1), ("both", 1, 1)])
def test_the_mask_scales_the_given_lines_self_attention_and_final_states(mask, in_encoder, in_decoder):
    fix = example(FUNCTION, FUNCTION.replace(">", ">=", 1))
    learner = PointerRepairerLearner(Lexicon.of([fix]), replace(PRESETS["tiny"], mask=mask))
    network, batch = learner.network.eval(), learner.collate(learner.samples([fix], training=False), None)
    inputs = {name: batch[name] for name in ("rows", "scores", "same", "synthetic")}
    growth = 1 + 0.1 * batch["scores"][..., None]
    masked = network.encode(**inputs)

    network.block.output.register_forward_hook(lambda module, given, attended: attended * growth**in_encoder)
    unmasked = network.encode(**inputs | {"scores": 0 * batch["scores"]})
    torch.testing.assert_close(masked, unmasked * growth**in_decoder)
    assert batch["scores"].sum() == len(["if", "(", "n", ">", "3", ")", "{"])
