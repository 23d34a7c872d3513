"""Where conflict markers go."""

import random

from library import BUGGY, COPY, FIXED, GUARD, TRACE, Upstream, edit

from upfix.code.align import changes
from upfix.code.hunks import diff_units
from upfix.code.lang.c import C
from upfix.code.lines import pair_lines
from upfix.code.markers import marked_lines, one_side, with_markers
from upfix.code.unit import unit_of
from upfix.finish.clashes import clashes_of, in_function

RELEASE = "    frame_release(frame->payload);\n"
POOLED = "    frame_release(frame->payload, KEEP_POOL);\n"


def marked(tmp_path, before, after, own):
    (change,) = Upstream(tmp_path, before, after).port(own, conflicts=True).edits
    return change.after


def test_hunks_that_fit_are_ported_and_a_reindented_function_gets_one_line_marked(tmp_path):
    own = edit(BUGGY, RELEASE, POOLED).replace("    ", "\t")
    result = marked(tmp_path, BUGGY, edit(FIXED, RELEASE, ""), own)
    assert one_side(result, "own").decode() == edit(FIXED, RELEASE, POOLED).replace("    ", "\t")
    assert [len(lines) for lines in marked_lines(result)] == [6]


def test_a_new_helper_comes_along_although_its_only_caller_is_in_conflict(tmp_path):
    helper = "static void drop(struct frame *frame)\n{\n    frame->payload = NULL;\n}\n\n"
    after = edit(edit(BUGGY, RELEASE, "    drop(frame);\n"), "void frame_reset(", helper + "void frame_reset(")
    assert one_side(marked(tmp_path, BUGGY, after, edit(BUGGY, RELEASE, POOLED)), "after").decode() == after


def test_a_function_that_the_tree_lacks_is_shown_whole_and_between_the_trees_own():
    grow = "int frame_grow(int size)\n{\n    int more = size * 2;\n    return reserve(more, 0);\n}\n"
    before, own = edit(BUGGY, "void frame_reset(", grow + "\nvoid frame_reset("), edit(BUGGY, "% 65521", "% 251")
    after = edit(edit(before, "size * 2", "size + 2"), COPY, GUARD + COPY)
    (function,) = [
        found
        for found in diff_units(*(unit_of(text.encode(), C) for text in (before, after)))
        if found.part.name == "frame_grow"
    ]
    (clash,) = in_function(function, function.hunks, unit_of(own.encode(), C), None)
    assert b"".join(clash.after).decode() == edit(grow, "* 2", "+ 2")
    assert "".join(own.splitlines(True)[clash.start :]).lstrip().startswith("void frame_reset(")


def test_a_port_that_a_check_refuses_is_marked_where_the_check_points(tmp_path):
    own = edit(edit(BUGGY, COPY, COPY + "    unlock(frame);\n"), TRACE, "    lock(frame);\n" + TRACE)
    result = marked(tmp_path, BUGGY, FIXED, own)
    assert one_side(result, "own").decode() == own
    assert one_side(result, "after").decode() == edit(own, COPY, GUARD + COPY)


def test_markers_keep_all_of_the_trees_lines_and_hold_all_of_upstreams_new_ones():
    for seed in range(200):
        chance = random.Random(seed)

        def line(chance=chance):
            return chance.choice([b"}\n", b"\n", *(b"call_%d(%d);\n" % (chance.randrange(999), n) for n in range(4))])

        def edited(lines, share, chance=chance):
            options = (([old], [], [line()], [old, line()]) for old in lines)
            return [new for some in options for new in (chance.choice(some) if chance.random() < share else some[0])]

        base = [line() for _ in range(40)]
        theirs, own = edited(base, 0.1), edited(base, chance.random())
        pairs = list(pair_lines(base, own).values())
        assert pairs == sorted(set(pairs))
        result = with_markers(b"".join(own), clashes_of(base, theirs, own, changes(base, theirs)), ("a", "b"))
        assert one_side(result, "own") == b"".join(own)
        assert set(theirs) - set(base) <= set(one_side(result, "after").splitlines(True))
