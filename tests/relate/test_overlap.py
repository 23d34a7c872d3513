from hypothesis import given
from hypothesis import strategies as st

from upfix.model import FileChange
from upfix.relate.diffs import Diff, inverse, likeness, total
from upfix.relate.overlap import overlap


class Contents:
    """Stands in for a repository: a blob's id is its text."""

    def prefetch(self, texts):
        pass

    def has_blob(self, text):
        return True

    def read_blob(self, text, path):
        return text.encode()


def diff(old, new):
    texts = ("".join(f"call_{n}(x);\n" for n in (-2, -1, *lines, 98, 99)).replace("-", "m") for lines in (old, new))
    return Diff(Contents(), [FileChange("a.c", "a.c", *texts)])


versions = st.sets(st.integers(0, 20)).map(sorted)


@given(versions, versions, versions, versions)
def test_rewritten_lines_are_those_that_blame_would_give(a, b, c, d):
    assert overlap(diff(a, b), diff(c, d)).rewritten == len((set(b) - set(a)) & (set(c) - set(d)))


@given(versions, versions, versions)
def test_deltas_add_up_and_cancel(a, b, c):
    assert total([diff(a, b).delta, diff(b, c).delta]) == diff(a, c).delta
    assert likeness(inverse(diff(a, b).delta), diff(b, a).delta) == (a != b)
