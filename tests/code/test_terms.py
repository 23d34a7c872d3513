import random

import pytest

from upfix.code.body import body_of
from upfix.code.control import dominate
from upfix.code.languages import PYTHON, C
from upfix.code.terms import read_term


def term(code):
    return read_term(tuple(body_of(code.encode(), C).texts), C)


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ("if ((a) > (b))", "else if (b < a)", True),
        ("a && (b && c)", "(a && b) && c", True),
        ("NULL == (char *) p", "!p", True),
        ("a || b && c", "(a || b) && c", False),
        ("(long) a * b", "(long) (a * b)", False),
        ("a - b + c", "a + b - c", False),
    ],
)
def test_the_normal_form_keeps_the_meaning(one, other, equal):
    assert (term(one) == term(other)) is equal


def test_any_tokens_can_be_read_as_terms_and_as_steps():
    chance = random.Random(5)
    words = [*"ab0()()[]{},;?:-*&!>=", "&&", "||", "==", "if", "else", "int", "return", "goto", "break", "try", "catch"]
    for _ in range(500):
        language = chance.choice([C, PYTHON])
        body = body_of(" ".join(chance.choices(words, k=chance.randint(1, 25))).encode(), language)
        for statement in body.code:
            leaves = {word for found in read_term(statement.words, language).walk() for word in found.plain}
            assert (b"a" in leaves) <= (b"a" in statement.words)
            assert not dominate(body, [statement], body.code[0])
