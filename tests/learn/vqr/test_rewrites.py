import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upfix.code.languages import PYTHON, C
from upfix.learn.vqr.rewrites import Mark, Rewrite, apply_rewrites, changed_lines, find_rewrites
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.transformer.grammar import Grammar, State
from upfix.learn.vqr.transformer.vocabulary import Spec, Vocabulary
from upfix.learn.vqr.transformer.windows import Reading, Window

WORDS = [b"a", b"len", b"caf\xe9", b"if", b"0", b'"%s \\" \xff`~^"', b"(", b")", b"{", b"}", b";", b"<", b"<=", b"-"]
GAPS = [b" ", b"  ", b"\n", b"\n\t", b"\r\n    ", b"\n\n  ", b" /* note */ ", b" // note\n\t", b" \\\n"]
c_text = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(GAPS)), max_size=30)
python_line = st.tuples(
    st.integers(0, 2), st.sampled_from([b"x = 1", b"x = f(a, 'b')", b"if x:", b"return x  # why", b"# note", b""])
)


def vocabulary(window=128):
    return Vocabulary(Spec([b""] * 5 + [b"if", b"len"], 0, 1, window, 64, [b"0"]))


def through_ids(source, rewrites, rng=None):
    """The function that comes of encoding `rewrites` and decoding them, each id being one that the grammar allows."""
    window = Window(Reading(source, vocabulary()), range(len(source)), rng)
    ids = window.encode(rewrites)
    grammar, state = Grammar(window, window.span, len(source)), State()
    for id in ids if rewrites else ():
        assert grammar.penalties(state)[id] == 0
        state = grammar.advance(state, id)
    return apply_rewrites(source, window.decode(ids))


def carried(before, after, onto=None, language=C):
    source = Source(before, language)
    return through_ids(Source(onto or before, language), find_rewrites(source, Source(after, language)))


@given(c_text, st.data(), st.integers(0, 9))
def test_any_rewrite_survives_encoding_and_decoding(text, data, seed):
    source = Source(b"".join(word + gap for word, gap in text), C)
    parts = st.lists(st.binary(min_size=1, max_size=8) | st.sampled_from([*WORDS, *Mark]), max_size=6).map(tuple)
    rewrites, start = [], 0
    while start < len(source) and len(rewrites) < 3:
        start = data.draw(st.integers(start, len(source) - 1))
        rewrites.append(Rewrite(start, data.draw(st.integers(start, len(source) - 1)), data.draw(parts)))
        start = rewrites[-1].end + 1
    assert through_ids(source, rewrites, np.random.default_rng(seed)) == apply_rewrites(source, rewrites)


@given(c_text, c_text, c_text, c_text)
def test_any_change_of_c_gives_the_code_of_the_fix(head, old, new, tail):
    before, after = (b"".join(word + gap for word, gap in head + middle + tail) for middle in (old, new))
    assert Source(carried(before, after), C).tokens == Source(after, C).tokens


@given(*[st.lists(python_line, max_size=5)] * 3)
def test_any_change_of_python_gives_the_blocks_of_the_fix(old, new, tail):
    before, after = (
        b"def f():\n" + b"".join(b"    " * (depth + 1) + line + b"\n" for depth, line in middle + tail)
        for middle in (old, new)
    )
    assert Source(carried(before, after, language=PYTHON), PYTHON).tokens == Source(after, PYTHON).tokens


def test_a_rewrite_takes_the_layout_of_the_function_that_it_is_made_in():
    before = b"void f(int *p) {\n    g();\n    *p = 0;\n}"
    after = b"void f(int *p) {\n    g();\n    if (!p) {\n        return;\n    }\n    *p = 0;\n}"
    users = b"void  f( int *q )\r\n{\r\n\tg(); // caf\xe9\r\n\t*q=0;\r\n}\r\n"
    guard = b"\tif (!p) {\r\n\t\treturn;\r\n\t}\r\n"
    assert carried(before, after) == after
    assert carried(before, after, onto=users) == users.replace(b"\t*q", guard + b"\t*q")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"f(a /* first */, b); // end\n", b"f(a /* first */, b, 1); // end\n"),
        (b"{\n  a = 1;\n  a = 1;\n  a = 1;\n}", b"{\n  a = 1;\n  a = 2;\n  a = 1;\n}"),
        (b"{\n  free(p);\n  // keep me\n  g();\n}", b"{\n  // keep me\n  g();\n}"),
        (b"x = a // why\n  ;", b"x = a + 1 // why\n  ;"),
    ],
)
def test_comments_stay_and_repeated_lines_are_told_apart(before, after):
    assert carried(before, after) == after


def test_the_location_of_an_insertion_is_the_line_after_it():
    before = Source(b"{\n  if (a) f();\n  if (b) g();\n}", C)
    after = Source(b"{\n  if (a) f();\n  if (c) return;\n  if (b) g();\n}", C)
    (rewrite,) = find_rewrites(before, after)
    assert before.words[rewrite.start : rewrite.start + 3] == [b"if", b"(", b"b"]
    assert changed_lines(before, [rewrite]) == {3}


@given(st.integers(0, 300), st.data())
def test_windows_fit_and_cover_a_function_of_any_length(words, data):
    source = Source(b"a " * words, C)
    reading = Reading(source, vocabulary(window=32))
    tiles = list(reading.tiles(range(len(source))))
    assert set().union(*tiles) == set(range(len(source)))
    word = data.draw(st.integers(0, words))
    around = reading.around(word, word, data.draw(st.sampled_from([0, 0.3, 1])))
    assert word in around
    assert {len(Window(reading, span).rows) for span in (*tiles, around)} == {min(words + 2, 32)}
