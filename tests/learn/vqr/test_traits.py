from upfix.code.languages import C
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.traits import GRADES, TRAITS, graded_traits

CLEAR = b"void clear(int *row) {\n" + b"    row[1] = 0;\n" * 300 + b"    free(row);\n}\n"


def test_each_trait_keeps_to_its_own_range_however_long_the_function():
    traits = graded_traits(Source(CLEAR * 20, C))
    assert (traits // GRADES == range(TRAITS)).all()


def test_equal_lines_differ_by_what_lies_outside_any_window():
    source = Source(CLEAR, C)
    early, late, freeing = (graded_traits(source)[source.words_on([line])[0]] for line in (3, 299, 302))
    line_from_start, line_from_end, lines_alike, use_from_start, use_from_end = 1, 2, 5, 8, 9
    assert set((early != late).nonzero()[0]) == {line_from_start, line_from_end, use_from_start, use_from_end}
    assert freeing[lines_alike] < late[lines_alike]
