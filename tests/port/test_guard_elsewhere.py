"""Forks that have a fix's very guard already, at a place where it does not do the fix's job."""

from textwrap import dedent

import pytest
from forks import sides, source, upstream_of

GUARDS = {
    "c": "    if (pkt->state == CLOSED)\n        return len;\n",
    "js": "    if (pkt.state === CLOSED)\n        return size;\n",
    "py": "    if pkt.state == CLOSED:\n        return size\n",
    "rs": "    if pkt.state == CLOSED { return len; }\n",
    "rb": "    return size if pkt.state == CLOSED\n",
}
WORK = "    start(out);\n[+{guard}+]    headers(room);\n"
BRACED = [
    ("if (t == HEAD) {{\n{work}}}{own} else {{\n    answer(room);\n}}", " else if (t == PRIO) {{\n{more}}}"),
    ("while (more(out)) {{\n{work}}}\n{own}answer(room);", "while (rest(out)) {{\n{more}}}\n"),
    ("switch (t) {{\ncase HEAD:\n{work}    break;\n{own}case PING:\n    answer(room);\n}}", "case PRIO:\n{more}"),
    ("switch (t) {{\n{own}case HEAD: {{\n{work}}}\n}}", "case PRIO: {{\n{more}    break;\n}}\n"),
]
BRANCHES = [
    *((suffix, *shape) for suffix in ("c", "js") for shape in BRACED),
    ("py", "if t == HEAD:\n{work}{own}elif t == PING:\n    answer(room)", "elif t == PRIO:\n{more}"),
    ("py", "match t:\n  case 1:\n{work}{own}  case 2:\n    answer(room)", "  case 3:\n{more}"),
    ("rs", "match t {{\n  Head => {{\n{work}  }}\n{own}  _ => {{}}\n}}", "  Prio => {{\n{more}  }}\n"),
    ("rb", "case t\nwhen HEAD\n{work}{own}when PING\n    answer(room)\nend", "when PRIO\n{more}"),
]


def upstream_and_fork(folder, suffix, shape, own):
    work, more = WORK.format(guard=GUARDS[suffix]), f"    reorder(out);\n{GUARDS[suffix]}"
    upstream = upstream_of(folder, suffix, shape.format(work=work, own=""))
    return upstream, *(source(suffix, side) for side in sides(shape.format(work=work, own=own.format(more=more))))


@pytest.mark.parametrize(("suffix", "shape", "own"), BRANCHES)
def test_in_another_branch_it_is_not_the_fix(tmp_path, suffix, shape, own):
    upstream, before, after = upstream_and_fork(tmp_path, suffix, shape, own)
    assert (upstream.status(before), upstream.status(after)) == ("missing", "fixed")
    assert upstream.ported(before).split() == after.split()


@pytest.mark.parametrize("suffix", ["c", "js"])
def test_after_the_call_that_it_should_stop_it_clears_nothing(tmp_path, suffix):
    upstream, before, after = upstream_and_fork(tmp_path, suffix, "{work}{own}    answer(room);", "{more}")
    assert (upstream.status(before), upstream.status(after)) == ("unknown", "fixed")


@pytest.mark.parametrize(("suffix", "call"), [("js", "const n = headers(room);\n"), ("py", "n = headers(room)\n")])
def test_after_a_call_whose_result_is_named_it_clears_nothing(tmp_path, suffix, call):
    guard = dedent(GUARDS[suffix])
    upstream = upstream_of(tmp_path, suffix, f"start(out);\n[+{guard}+]{call}answer(room);")
    assert upstream.status(source(suffix, f"start(out);\n{call}{guard}answer(room);")) == "unknown"
