import pytest

from upfix.repair.editable import editable


@pytest.mark.parametrize(
    ("name", "body", "is_test"),
    [
        ("tester", "return sum() != 67;", True),
        ("driver", 'if (sum() != 67) puts("FAIL");', True),
        ("driver", "assert(sum() == 67);", True),
        ("prog", 'if (!sum()) puts("reading failed");', False),
    ],
)
def test_a_program_that_judges_is_not_edited(name, body, is_test):
    sources = {f"{name}.c": f"int main(void) {{ {body} }}".encode(), "sum.c": b"int sum(void) { return 1; }"}
    assert (f"{name}.c" not in editable(sources, [f"./{name}"])) == is_test


def test_a_program_whose_name_ends_in_test_is_one_if_it_reports_failures():
    sources = {"xml.c": b"int x;", "xmltest.c": b'int main() { puts("[fail]"); }', "latest.c": b"int main() {}"}
    assert list(editable(sources, ["make", "./xmltest && ./latest"])) == ["xml.c", "latest.c"]
