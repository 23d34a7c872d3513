from hypothesis import given
from hypothesis import strategies as st
from sites import Parsed

from upfix.code.languages import LANGUAGES
from upfix.web.listings import source_lines

PIECES = st.sampled_from([*"\"'`/*#\\<>&\n 1é", '"""', "if", "<b>", "&lt;", "-->"])
SUFFIXES = st.sampled_from([suffix for language in LANGUAGES for suffix in language.suffixes.split()[:1]])


@given(st.lists(PIECES).map("".join), SUFFIXES)
def test_colouring_keeps_each_line_as_text(source, suffix):
    lines = source_lines(source + "\n", "a" + suffix)
    assert [Parsed(line.html).text for line in lines] == source.split("\n")
    assert all(line.html.count("<span") == line.html.count("</span>") == line.html.count("<") / 2 for line in lines)


def test_a_stretch_may_start_inside_a_comment():
    first, second = source_lines("if only */\r\nif (x)\r\n", "a.c", first=7, marked=8)
    assert first.html == '<span class="c">if only */</span>'
    assert (second.kind, second.new, second.html) == ("here", 8, '<span class="k">if</span> (x)')
