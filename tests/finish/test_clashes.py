"""Where conflict markers go."""

import random

from library import BUGGY, COPY, FIXED, GUARD, TRACE, Upstream, edit

from upfix.code.align import changes
from upfix.code.lines import pair_lines
from upfix.code.markers import marked_lines, one_side, with_markers
from upfix.finish.clashes import clashes_of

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
