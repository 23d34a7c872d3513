"""Earlier upstream commits, or parts of them, that a fix needs; and other fixes that it makes necessary."""

import pytest
from library import BUGGY as WITH_CONST
from library import COPY, GUARD, HEADER, Upstream, edit
from support import Repo, upfix, upfix_json, write_files

from upfix.api.collect import collect
from upfix.api.fix import fix

BUGGY = edit(WITH_CONST, "frame_checksum(const ", "frame_checksum(")
FIXED = edit(BUGGY, COPY, GUARD + COPY)
RESET = "    frame->length = 0;\n"
LOOP = "    for (size_t at = 0; at <= length; at++)\n        out[at] = frame->payload[at];\n"
SUM = "    int total = 0;\n"
COUNTING_HEADER = edit(HEADER, "size_t length;", "size_t length; unsigned reads;")
COUNTING = edit(BUGGY, SUM, SUM + "    frame->reads += frame->length;\n")
OLD = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER}


def counting(text):
    return {"lib/frame.c": text, "lib/frame.h": COUNTING_HEADER}


def limited(text):
    return edit(text, COPY, "    if (frame->reads > 4096)\n        return FRAME_TOO_LONG;\n" + COPY)


def after(port, files=OLD):
    assert not port.refusals, port.refusals[0].reason
    return files | {change.path: change.after.decode() for change in port.edits}


def steps(count):
    return "".join(f"    frame->reads += frame->length / {number + 1};\n" for number in range(count))


def test_only_the_part_of_a_commit_that_the_fix_needs_comes(tmp_path):
    also_other = edit(COUNTING, "sequence_number += 1", "sequence_number += 2")
    upstream = Upstream(tmp_path, OLD, counting(also_other), counting(limited(also_other)))

    port = upstream.port(OLD)

    assert after(port) == counting(limited(COUNTING))
    marks = [(ported.patch.commit, ported.prerequisite_of, ported.is_part) for ported in port.patches]
    assert marks == [(upstream.commits[1], upstream.commits[2], True), (upstream.commits[2], "", False)]


def test_a_later_commit_that_keeps_the_field_right_comes_and_an_unrelated_one_does_not(tmp_path):
    def resetting(text):
        return edit(text, RESET, RESET + "    frame->reads = 0;\n")

    unrelated = edit(COUNTING, "< room ?", "<= room ?")
    versions = [COUNTING, unrelated, resetting(unrelated), limited(resetting(unrelated))]
    upstream = Upstream(tmp_path, OLD, *map(counting, versions))

    port = upstream.port(OLD)

    assert after(port) == counting(limited(resetting(COUNTING)))
    assert [ported.patch.commit for ported in port.patches] == [upstream.commits[at] for at in (1, 3, 4)]


def test_a_field_does_not_come_where_the_tree_has_rewritten_the_code_that_keeps_it_right(tmp_path):
    summing = edit(BUGGY, "total = (total * 31 + frame->payload[i]) % 65521;", "total ^= frame->reads++;")
    upstream = Upstream(tmp_path, OLD, counting(summing), counting(limited(summing)))

    port = upstream.port(edit(BUGGY, "(total * 31 + frame->payload[i]) % 65521", "crc_step(total, frame, i)"))

    assert not port.edits
    assert [refusal.chain for refusal in port.refusals] == [None]


def test_the_commits_that_rewrote_the_fixed_code_come_in_order(tmp_path):
    first = edit(BUGGY, COPY, LOOP)
    second = edit(first, "for (size_t at = 0; at <= length; at++)", "size_t at = length + 1;\n    while (at-- > 0)")
    third = edit(second, "at = length + 1;", "at = length < room ? length : room;")
    upstream = Upstream(tmp_path, BUGGY, first, second, third)

    port = upstream.port(BUGGY)

    assert after(port)["lib/frame.c"] == third
    assert [ported.patch.commit for ported in port.patches] == upstream.commits[1:]


@pytest.mark.parametrize("filling", ["LIMITS['body'] = 4096\n", "LIMITS.update(body=4096)\n", "register(LIMITS)\n"])
def test_a_table_comes_with_the_line_that_fills_it(tmp_path, filling):
    old = (
        "def register(table):\n    table['body'] = 4096\n\n\n"
        "def read(stream, kind):\n    size = stream.peek_size(kind)\n    data = stream.take(size)\n    return data\n"
    )
    with_table = edit(old, "def read(", f"LIMITS = {{'head': 512}}\n{filling}\n\ndef read(")
    fixed = edit(with_table, "    data =", "    if size > LIMITS[kind]:\n        raise ValueError(kind)\n    data =")

    assert Upstream(tmp_path, old, with_table, fixed, path="wire/reader.py").ported(old) == fixed


def test_a_prerequisite_is_marked_in_the_report_the_commits_and_the_series(tmp_path):
    upstream = Upstream(tmp_path, OLD, counting(COUNTING), counting(limited(COUNTING)))
    app = Repo(tmp_path / "app")
    app.commit("Start", OLD)
    command = "fix", app.path, upstream.commits[2], "--upstream", upstream.path
    mark = f"prerequisite of {upstream.commits[2][:10]}"

    assert mark in upfix(*command, "--series", tmp_path / "patches").stdout
    upfix(*command, "--commit", status=0)

    names = (tmp_path / "patches/series").read_text().split()
    assert [mark in (tmp_path / "patches" / name).read_text() for name in names] == [True, False]
    assert [mark in app.git("log", "-1", "--format=%B", commit) for commit in ("HEAD~", "HEAD")] == [True, False]


def test_a_large_chain_is_printed_with_the_command_that_accepts_it(tmp_path):
    large = edit(BUGGY, SUM, SUM + steps(200))
    upstream = Upstream(tmp_path, OLD, counting(large), counting(limited(large)))
    write_files(upstream.tree, OLD)
    command = "fix", upstream.tree, upstream.commits[2], "--upstream", upstream.path

    text = " ".join(upfix(*command, status=1).stderr.split())
    (finding,) = upfix_json(*command)["findings"]

    assert "after 1 prerequisite, of 202 changed lines" in text
    assert finding["port"]["chain"] == {"commits": [upstream.commits[1]], "lines": 202}
    assert (upstream.tree / "lib/frame.c").read_text() == BUGGY
    upfix(*finding["port"]["next"][1:], status=0, cwd=upstream.tree)
    assert (upstream.tree / "lib/frame.c").read_text() == limited(large)


@pytest.mark.parametrize(("others", "comes"), [(2, True), (40, False)])
def test_a_piece_of_a_sweep_is_only_offered(tmp_path, others, comes):
    rewritten = edit(BUGGY, COPY, LOOP)
    bounded = edit(rewritten, "at <= length;", "at <= length && at < room;")
    sweep = {f"lib/other{n}.c": f"int other{n}(void)\n{{\n    return {n};\n}}\n" for n in range(others)}
    upstream = Upstream(tmp_path, BUGGY, sweep | {"lib/frame.c": rewritten}, bounded)

    port = upstream.port(BUGGY)

    assert [change.after.decode() for change in port.edits] == [bounded] * comes
    assert [refusal.chain.is_self_contained for refusal in port.refusals] == [False] * (not comes)


def test_another_fix_that_is_a_prerequisite_comes_whole(tmp_path):
    upstream = Upstream(tmp_path, OLD)
    other = edit(COUNTING, "sequence_number += 1", "sequence_number += 2")
    upstream.commit("Fix CVE-2099-0001: count reads", counting(other))
    upstream.commit("Fix CVE-2099-0002: limit reads", counting(limited(other)))
    collect(upstreams=[str(upstream.path)])
    write_files(upstream.tree, OLD)

    port = fix(upstream.tree, ["CVE-2099-0002"]).port

    assert after(port) == counting(limited(other))
    assert port.patches[0].notes[0].endswith("it is a patch of CVE-2099-0001")


@pytest.fixture
def buggy_fix(tmp_path):
    """The fix of CVE-2099-0001 writes the code that CVE-2099-0002 is in."""
    clipping = "    if (length >= room) {\n        frame_trace(frame, 0);\n        length = room;\n    }\n"
    first = edit(BUGGY, COPY, clipping + COPY)
    second = edit(first, "length = room;", "length = room ? room - 1 : 0;")
    upstream = Upstream(tmp_path, OLD)
    upstream.commit("Fix CVE-2099-0001: clip the copy", {"lib/frame.c": first})
    upstream.commit("Fix CVE-2099-0002: leave room for the end", {"lib/frame.c": second})
    collect(upstreams=[str(upstream.path)], listed_only=True)
    write_files(upstream.tree, OLD)
    return upstream.tree, second


@pytest.mark.parametrize("ids", [["CVE-2099-0001"], []])
def test_a_fix_that_brings_in_a_bug_takes_that_bugs_fix(buggy_fix, ids):
    tree, both = buggy_fix

    port = fix(tree, ids).port

    assert after(port)["lib/frame.c"] == both
    assert "CVE-2099-0002" in port.patches[-1].ids


def test_a_macro_that_an_earlier_port_uses_goes_only_after_that_use(tmp_path):
    old = OLD | {"lib/frame.h": HEADER + "#define FRAME_MOST 4096\n"}
    upstream = Upstream(tmp_path, old)
    using = edit(FIXED, GUARD, GUARD.replace(">= room", ">= room || length > FRAME_MOST"))
    upstream.commit("Fix CVE-2099-0001: check the room", {"lib/frame.c": using})
    upstream.commit("Drop the limit", {"lib/frame.c": FIXED})
    upstream.commit("Fix CVE-2099-0002", {"lib/frame.h": HEADER, "lib/frame.c": edit(FIXED, "% 65521", "% 65537")})
    write_files(upstream.tree, old)

    port = fix(upstream.tree, upstreams=[str(upstream.path)]).port

    assert after(port, old) == {"lib/frame.h": HEADER, "lib/frame.c": edit(FIXED, "% 65521", "% 65537")}
    assert [ported.patch.subject for ported in port.patches if ported.prerequisite_of] == ["Drop the limit"]
