from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upfix.code.align import align, changes
from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import CPP, LANGUAGES, C, language_of
from upfix.code.paths import is_ancillary
from upfix.code.tokens import LAYOUT, Tokens

PIECES = b"""a b1 ( ) { ; : = >= / * /* */ // # " ' ` \\ \xff \0""".split(b" ")
sources = st.lists(st.sampled_from([*PIECES, b" ", b"\n", b"\n}\n", b"\n  ", b"\n#if 0\n", b"\n#endif\n"])).map(
    b"".join
)
sequences = st.lists(st.integers(0, 5), max_size=80)


@given(sources, st.sampled_from(LANGUAGES))
def test_tokens_lie_in_order_where_they_say(source, language):
    tokens = Tokens(source, language)
    spans = list(zip(tokens.starts, tokens.ends, strict=True))
    assert [source[start:end] for start, end in spans] == [b"" if text in LAYOUT else text for text in tokens.texts]
    assert all(left[1] <= right[0] for left, right in pairwise(spans))


@given(sources)
def test_c_read_in_pieces_is_as_if_read_whole(source):
    assert Tokens(source, C).texts == Tokens(source, CPP).texts


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.c", b'a /* b */ >= "c // d" // e', b'a|>=|"c // d"'),
        ("a.c", b"a\n#if 0\nb\n#ifdef X\n#endif\n#else\nc\n#endif\nd", b"a|c|d"),
        ("a.js", b'x = /[/"]/g / 2', b'x|=|/[/"]/|g|/|2'),
        ("a.py", b'if (a,\n b):\n  """c"""\n  d # e\nf', b"if|(|a|,|b|)|:|\n|\n>|d|\n|\n<|f|\n"),
        ("A.RB", b'\xef\xbb\xbfputs "#{a}" # b', b'puts|"#{a}"'),
        ("a.rb", b"<<~SQL\n id = #{id}\nSQL\n# #{b}", b"<<|~|SQL|id|=|#|{|id|}|SQL"),
        ("a.php", b"No. #<?= $a ?>", b"No|.|<|?|=|$a|?|>"),
        ("a.php", b"http://b.org/?c<?= $a // d?>e", b"http|:|<|?|=|$a|?|>|e"),
    ],
)
def test_what_is_a_token(path, source, expected):
    assert b"|".join(Tokens(source, language_of(path)).texts) == expected


@given(sequences, sequences)
def test_changes_turn_one_sequence_into_the_other(a, b):
    edits = [Edit(c.a_start, c.a_end, bytes(b[c.b_start : c.b_end])) for c in changes(a, b)]
    assert apply_edits(bytes(a), edits) == bytes(b)
    assert all(a[m.a : m.a + m.size] == b[m.b : m.b + m.size] for m in align(a, b))


def test_overlapping_edits_are_refused():
    with pytest.raises(ValueError, match="overlaps"):
        apply_edits(b"abcd", [Edit(0, 2, b""), Edit(1, 3, b"")])


def test_ancillary_paths():
    ancillary = ["expat/tests/run.c", "Changes", "docs/a.html", "x/y_test.go", "README.md", "src/test/java/A.java"]
    ancillary += ["src/tiny/newsfragments/12.bugfix", "releases/v1.6.12.toml", "site/content/CVE-2020-1234.html"]
    shipped = ["src/t_hash.c", "src/main/java/com/example/A.java", "lib/version.c", "a/b/spec/Key.java", "fuzzy/a.c"]
    assert [path for path in ancillary + shipped if is_ancillary(path)] == ancillary
