"""A refusal's place, the commits that it blames, and its next command."""

import re
import shlex

import pytest
from library import BUGGY, COPY, FIXED, TRACE, Upstream, edit
from llm_mock import mock_llm
from support import upfix, upfix_json, write_files

from upfix.api.fix import fix
from upfix.web.report import scan_html

FILE = "lib/frame.c"
RELEASE = "    frame_release(frame->payload);\n"
POOLED = "    frame_release(frame->payload, KEEP_POOL);\n"


def line_with(text, part):
    return text[: text.index(part)].count("\n") + 1


@pytest.mark.parametrize("write", [False, True])
def test_a_line_is_that_of_the_file_on_disk(tmp_path, write):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-0001", {FILE: FIXED})
    upstream.commit("Fix CVE-2099-0002", {FILE: edit(FIXED, RELEASE, "")})
    write_files(upstream.tree, upstream.files(edit(BUGGY, RELEASE, POOLED)))
    (refusal,) = fix(upstream.tree, upstreams=[str(upstream.path)], write=write).port.refusals
    line = line_with((upstream.tree / FILE).read_text(), POOLED)
    assert (refusal.path, refusal.line, refusal.conflicts[0].line) == (FILE, line, line)


def test_a_checks_own_words_count_lines_on_disk_too(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    longer = edit(BUGGY, "% 65521;", "% 65521;\n    frame_trace(0, 0);\n    frame_release(0);")
    upstream.commit("Fix CVE-2099-0001", {FILE: longer})
    upstream.commit("Fix CVE-2099-0002", {FILE: edit(longer, COPY, "    if (!room)\n        return 1;\n" + COPY)})
    own = edit(edit(BUGGY, COPY, COPY + "    unlock(frame);\n"), TRACE, "    lock(frame);\n" + TRACE)
    write_files(upstream.tree, upstream.files(own))
    (refusal,) = fix(upstream.tree, upstreams=[str(upstream.path)]).port.refusals
    assert (refusal.path, refusal.line) == (FILE, line_with(own, "unlock("))
    assert f"{FILE}:{refusal.line}" in refusal.reason


def test_a_failed_command_is_placed_by_its_output(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    (refusal,) = upstream.port(BUGGY, check=f"! grep -Hn 'length >= room' {FILE}").refusals
    assert (refusal.commit, refusal.path, refusal.line) == (upstream.commits[1], FILE, line_with(BUGGY, COPY))


def test_the_page_of_a_scan_has_the_place_and_the_next_command(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, edit(BUGGY, RELEASE, ""))
    write_files(upstream.tree, upstream.files(own := edit(BUGGY, RELEASE, POOLED)))
    page = scan_html(fix(upstream.tree, [upstream.commits[1]], upstreams=[str(upstream.path)], use_config=False))
    assert f"{FILE}:{line_with(own, POOLED)}" in page
    assert f"upfix fix . {upstream.commits[1]} --no-config --conflicts --write" in re.sub("<.*?>", "", page)


def test_a_commit_that_changed_a_neighbouring_line_is_not_blamed(tmp_path):
    nearby = edit(BUGGY, "    frame->length = 0;\n", "    frame->length = NO_LENGTH;\n")
    upstream = Upstream(tmp_path, BUGGY, nearby, edit(nearby, RELEASE, ""))
    (refusal,) = upstream.port(edit(BUGGY, RELEASE, POOLED)).refusals
    assert refusal.conflicts[0].differing_commits == ()


def test_the_next_command_has_the_options_of_the_run_and_works(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, edit(BUGGY, RELEASE, ""))
    write_files(tree := tmp_path / "my tree", upstream.files(edit(BUGGY, RELEASE, POOLED)))
    options = ["--no-config", "--check", "test -d lib", "--check-timeout", "90", "--series", "my tree/patches"]
    run = "fix", "my tree", upstream.commits[1], "--upstream", "upstream", *options
    port = upfix_json(*run, cwd=tmp_path, status=1)["findings"][0]["port"]
    assert port["next"] == ["upfix", *run[:3], *options[:5], "--conflicts", *options[5:]]
    shown = upfix(*run, cwd=tmp_path, status=1).stderr.rpartition("Next: ")[2]
    assert shlex.split(shown) == port["next"]
    upfix(*port["next"][1:], cwd=tmp_path, status=1)
    assert "<<<<<<<" in (tree / FILE).read_text()


@pytest.mark.parametrize(
    ("wrong", "told"),
    [("    frame->length = (0;\n", "parse worse"), ("    frame->length = 0; /* WRONG */\n", "grep WRONG")],
)
def test_the_model_is_told_of_the_check_that_it_failed(tmp_path, monkeypatch, wrong, told):
    upstream, kept = Upstream(tmp_path, BUGGY, edit(BUGGY, RELEASE, "")), "    frame->length = 0;\n"
    replies = ({"old": POOLED + kept, "new": new} for new in (wrong, kept))
    with mock_llm(*replies, monkeypatch=monkeypatch) as mock:
        port = upstream.port(edit(BUGGY, RELEASE, POOLED), check=f"! grep WRONG {FILE}")
    assert [change.after.decode() for change in port.edits] == [edit(BUGGY, RELEASE, "")]
    assert len(mock.requests) == 2 and told in mock.prompt() and wrong in mock.prompt()
