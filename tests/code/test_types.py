"""The types that C declarations give their names."""

import pytest

from upfix.code.languages import C
from upfix.code.resolve import resolve
from upfix.code.types import Type, declared_type
from upfix.code.unit import Unit

SOURCE = b"""typedef struct { int size; } box;
API(box *) made(void);
static const char *names[COUNT + 1], letter;
int run(const box * const from, char rows[], double (*step)(double)) {
    unsigned long total = 0, *last;
    for (size_t i = 0, j = 1; i < j; i++)
        do { total++; }
        while (total < i);
}
"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (b"made", Type((b"box",), 1)),
        (b"names", Type((b"char",), 1, b"COUNT + 1")),
        (b"letter", Type((b"char",))),
        (b"from", Type((b"box",), 1)),
        (b"rows", Type((b"char",), 1)),
        (b"step", Type((b"function",), 1)),
        (b"total", Type((b"unsigned", b"long"))),
        (b"last", Type((b"unsigned", b"long"), 1)),
        (b"j", Type((b"size_t",))),
        (b"box", Type((b"struct",))),
    ],
)
def test_a_name_has_its_declared_type(name, expected):
    function = Unit(SOURCE, C).parts[1]
    assert declared_type(resolve(function, function.body.code[-2], name)) == expected


def test_a_do_loop_ends_with_its_condition_on_any_line():
    body = Unit(SOURCE, C).parts[1].body
    loop = next(statement for statement in body.code if statement.words == (b"do",))
    assert body.last_of(loop).words[0] == b"while"
