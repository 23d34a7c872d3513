import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from library import Upstream

from upfix.code.merge import merge_lines

lines = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\n", b"\n", b"d\r\n"]), max_size=12).map(b"".join)


@given(lines, lines)
def test_a_line_merge_with_one_side_unchanged_gives_the_other(before, changed):
    assert merge_lines(before, changed, before) == changed
    assert merge_lines(before, before, changed) == changed
    assert merge_lines(before, changed, changed) == changed


def statement(chance):
    name, other = (f"{chance.choice(['size', 'count', 'limit'])}_{chance.randrange(30)}" for _ in range(2))
    forms = ("{0} = {1} + {2};", "update({0}, {1}, {2});", "if ({0} > {2})\n        return {1};")
    return "    " + chance.choice(forms).format(name, other, chance.randrange(1000)) + "\n"


def program(functions):
    return "\n".join(f"int step_{n}(void)\n{{\n{''.join(body)}}}\n" for n, body in enumerate(functions))


@pytest.mark.parametrize("seed", range(25))
def test_porting_gives_the_fixs_own_files_and_porting_twice_changes_nothing(tmp_path, seed):
    chance = random.Random(seed)
    functions = [[statement(chance) for _ in range(8)] for _ in range(4)]
    before = program(functions)
    for body in chance.sample(functions, chance.randint(1, 3)):
        at, (removed, added) = chance.randrange(8), chance.choice([(0, 1), (1, 0), (1, 1), (1, 2)])
        body[at : at + removed] = [statement(chance) for _ in range(added)]
    upstream = Upstream(tmp_path, before, program(functions))
    for restyle in (str, lambda text: text.replace("    ", "\t").replace("\n", "\r\n")):
        assert upstream.ported(restyle(before)) == restyle(program(functions))
        again = upstream.port(restyle(program(functions)))
        assert not again.edits
        assert not again.refusals
