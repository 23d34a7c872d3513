"""The merge of the tree's edits with a new release's."""

import random

from upfix.code.markers import one_side
from upfix.upgrade.merging import merge_file

LINES = [b"call_number_%d(argument);\n" % number for number in range(30)]


def merged(new, own, between=()):
    return merge_file(b"".join(LINES), b"".join(new), b"".join(own), ("old", "new"), lambda: between, free_form=True)


def test_edits_of_neighbouring_lines_are_both_kept():
    result = merged([b"theirs;\n", *LINES[1:]], [LINES[0], b"ours;\n", *LINES[2:]])
    assert (result.content, result.bordering) == (b"".join([b"theirs;\n", b"ours;\n", *LINES[2:]]), [2])


def test_the_trees_indentation_does_not_clash():
    own = [b"\t" + line for line in (*LINES[:-1], b"ours;\n")]
    assert merged([b"theirs;\n", *LINES[1:]], own).content == b"".join([b"theirs;\n", *own[1:]])


def test_a_short_edit_is_not_taken_for_upstreams_like_one_elsewhere():
    new = [b"theirs;\n", *LINES[1:], b"#endif\n"]
    assert len(merged(new, [b"#endif\n", *LINES[1:]]).clashes) == 1


def test_no_line_of_the_trees_own_or_of_the_new_release_is_lost():
    for seed in range(300):
        chance = random.Random(seed)

        def edited(side, chance=chance):
            ways = (([old], [], [side + old], [old, side + old]) for old in LINES)
            return [line for way in ways for line in (chance.choice(way) if chance.random() < 0.3 else way[0])]

        new, own = edited(b"new_"), edited(b"own_")
        content = merged(new, own).content
        for side, lines, name in ((b"own_", own, "own"), (b"new_", new, "after")):
            kept = one_side(content, name).splitlines(True)
            assert [line for line in kept if line.startswith(side)] == [line for line in lines if line.startswith(side)]
