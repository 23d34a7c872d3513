"""A port that stops, and the ways in which it goes on."""

import os
import shlex
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest
from library import BUGGY, FIXED, HEADER, Upstream, edit
from support import Repo, needs, upfix, upfix_json, write_files
from trees import snapshot

from upfix.api.fix import fix
from upfix.api.resume import abort_fix, continue_fix, skip_fix
from upfix.api.scan import scan
from upfix.code.markers import one_side
from upfix.errors import InputError

FILE, RESET = "lib/frame.c", "    frame_release(frame->payload);\n"
ROOM, SUMS, WIPE = "CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003"


def summed(text, modulus="65537", old="65521"):
    return edit(text, f"% {old}", f"% {modulus}")


def wiped(text):
    return edit(text, RESET, RESET + "    frame->payload = NULL;\n")


OWN = summed(BUGGY, "251")
PEEK = "    size_t length = frame->length < room ? frame->length : room;\n"
CHECKED = edit(FIXED, PEEK, PEEK + '    frame_trace(frame, "peek");\n    frame_checksum(frame);\n')
RESOLVED = summed(CHECKED)
FINAL = wiped(RESOLVED)


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    """Three fixes, of which the second does not fit."""
    upstream = Upstream(folder := tmp_path_factory.mktemp("collected"), BUGGY)
    for name, text in ((ROOM, FIXED), (SUMS, RESOLVED), (WIPE, FINAL)):
        upstream.commit(f"Fix {name}", {FILE: text})
    write_files(upstream.tree, upstream.files(OWN))
    scan(upstream.tree, upstreams=[str(upstream.path)], offline=True, home=folder / "home")
    return folder / "home"


@pytest.fixture
def app(collected, tmp_path):
    shutil.copytree(collected, os.environ["UPFIX_HOME"], dirs_exist_ok=True)
    repo = Repo(tmp_path / "app")
    repo.git("config", "user.name", "User")
    repo.git("config", "user.email", "user@example.org")
    repo.commit("Start", {FILE: OWN, "lib/frame.h": HEADER, "lib/other.c": "int other;\n", "notes": "one\n"})
    return repo


def text(app, path=FILE):
    return (app.path / path).read_text()


def files(app):
    return {path: value for path, value in snapshot(app.path).items() if ".git" not in Path(path).parts}


def subjects(app):
    return app.git("log", "--reverse", "--format=%s").split("\n")[1:]


def test_it_stops_at_the_first_patch_that_does_not_fit_and_goes_on_to_a_commit_each(app):
    stopped = upfix("fix", app.path, "--commit", "--conflicts", status=1)
    (line,) = (line for line in OWN.splitlines(True) if "% 251" in line)
    lines = text(app).splitlines(True)
    at = lines.index("<<<<<<< this tree\n")
    assert [lines[at + 1], lines[at + 3], lines[at + 5]] == [
        line,
        summed(line, "65521", "251"),
        summed(line, old="251"),
    ]
    assert "".join([*lines[:at], line, *lines[at + 7 :]]) == summed(CHECKED, "251")
    assert f"Conflict at {FILE}:{at + 1}" in stopped.stderr and f"{FILE}:{at + 2}: " in stopped.stdout
    assert subjects(app) == [] and "Not ported" not in stopped.stdout and " fixed" not in stopped.stderr

    write_files(app.path, {FILE: RESOLVED})
    app.git("add", "-A")
    upfix(*shlex.split(stopped.stderr.rpartition("Next: upfix ")[2]), status=0)

    assert text(app) == FINAL
    assert subjects(app) == [f"Fix {name}" for name in (ROOM, SUMS, WIPE)]
    assert app.git("show", f"HEAD~:{FILE}") == RESOLVED.strip()
    assert "[upfix: resolved by hand]" in app.git("log", "-1", "HEAD~")
    assert app.git("status", "--porcelain") == ""
    assert {file.suffix for file in Path(os.environ["UPFIX_HOME"], "ports-1").iterdir()} == {".outdated"}


def test_a_series_gets_the_resolution_with_its_other_files_and_leaves_the_tree_as_it_was(app, monkeypatch):
    monkeypatch.chdir(app.path)
    fix(".", series="patches", conflicts=True)
    resolved = edit(RESOLVED, "int frame_peek(", '#include "sums.h"\nint frame_peek(')
    write_files(app.path, {FILE: resolved, "lib/other.c": "long other;\n", "lib/sums.h": "int sums;\n"})
    monkeypatch.chdir(app.path.parent)
    continue_fix("app")
    assert app.git("status", "--porcelain") == "?? patches/"
    app.git("am", *(f"patches/{name}" for name in text(app, "patches/series").split()))
    assert [text(app), text(app, "lib/other.c"), text(app, "lib/sums.h")] == [
        wiped(resolved),
        "long other;\n",
        "int sums;\n",
    ]


def test_markers_never_nest_and_no_command_calls_the_tree_clean(app):
    fix(app.path, write=True, conflicts=True)
    stopped = files(app)
    with pytest.raises(InputError, match="a port is under way"):
        fix(app.path, write=True, conflicts=True)
    with pytest.raises(InputError, match=rf"{FILE}:\d+ still has a conflict marker"):
        continue_fix(app.path)
    assert fix(app.path, conflicts=True).diff == b""
    report = upfix_json("scan", app.path, ROOM, status=1)
    assert report["under_way"] and report["findings"][0]["reason"] == f"{FILE} has conflict markers"
    assert "--conflicts --write" in upfix("fix", app.path, "--continue", "--commit", status=2).stderr
    assert "conflict marker" in upfix("fix", app.path, "--write", "--conflicts", "--continue", status=2).stderr
    assert files(app) == stopped


def test_a_file_with_markers_from_elsewhere_gets_no_more(app):
    write_files(app.path, {FILE: OWN + "<<<<<<< HEAD\nint a;\n=======\nint b;\n>>>>>>> topic\n"})
    before = files(app)
    with pytest.raises(InputError, match="has conflict markers already"):
        fix(app.path, write=True, conflicts=True)
    assert files(app) == before


def test_a_file_that_git_has_left_unmerged_is_not_fixed(app):
    write_files(app.path, {FILE: FINAL + "<<<<<<< HEAD\nint a;\n=======\nint b;\n>>>>>>> topic\n"})
    assert [finding.status for finding in scan(app.path).findings] == ["unknown"] * 3


def test_skip_leaves_out_that_fix_alone(app):
    fix(app.path, commit=True, conflicts=True)
    report = skip_fix(app.path)
    assert text(app) == wiped(summed(FIXED, "251"))
    assert subjects(app) == [f"Fix {ROOM}", f"Fix {WIPE}"]
    assert [finding.id for finding in report.now.to_do] == [SUMS]


def test_abort_keeps_the_work_from_before_the_port_and_since(app):
    write_files(app.path, {FILE: "/* before */\n" + OWN})
    fix(app.path, write=True, conflicts=True)
    edited = "/* before */\n" + RESOLVED + "/* since */\n"
    write_files(app.path, {FILE: edited, "notes": "two\n", "lib/other.c": "long other;\n"})
    _, saved = abort_fix(app.path)
    assert text(app) == "/* before */\n" + OWN + "/* since */\n"
    assert [text(app, "notes"), text(app, "lib/other.c")] == ["two\n", "long other;\n"]
    assert Path(saved.rpartition(" in ")[2], "files", FILE).read_text() == edited
    assert not scan(app.path).under_way


def test_abort_restores_every_byte_of_a_file_with_crlf_and_a_bom(app):
    (app.path / FILE).write_bytes(b"\xef\xbb\xbf" + OWN.replace("\n", "\r\n").encode())
    before = files(app)
    fix(app.path, write=True, conflicts=True)
    assert b"\n" not in (app.path / FILE).read_bytes().replace(b"\r\n", b"")
    assert abort_fix(app.path) == ("The port is undone.",)
    assert files(app) == before


def test_a_commit_takes_another_source_file_only_once_it_is_staged(app):
    fix(app.path, commit=True, conflicts=True)
    write_files(app.path, {FILE: RESOLVED, "lib/other.c": "long other;\n", "notes": "two\n"})
    with pytest.raises(InputError, match=r"other\.c has changed too"):
        continue_fix(app.path)
    app.git("add", "lib/other.c")
    assert continue_fix(app.path).clean
    assert app.git("show", "--format=", "--name-only", "HEAD~").split() == [FILE, "lib/other.c"]
    assert app.git("status", "--porcelain") == "M notes"


def test_a_commit_does_not_go_without_the_new_file_that_it_includes(app):
    fix(app.path, commit=True, conflicts=True)
    write_files(app.path, {FILE: RESOLVED + '#include "sums.h"\n', "lib/sums.h": "int sums;\n", "lib/try.c": "int n;"})
    with pytest.raises(InputError, match=r"sums\.h, which git does not track"):
        continue_fix(app.path)
    app.git("add", "lib/sums.h")
    assert continue_fix(app.path).clean
    assert app.git("status", "--porcelain") == "?? lib/try.c"


def test_a_series_gets_the_build_file_and_what_that_names_but_nothing_configured(app):
    app.commit("Build", {"lib/Makefile.am": "SOURCES = frame.c\n", "lib/Makefile": "all:\n"})
    fix(app.path, series=app.path / "patches", conflicts=True)
    new = {"lib/Makefile.am": "SOURCES = frame.c sums.c\n", "lib/sums.c": '#include "prime.h"\n', "lib/prime.h": "\n"}
    write_files(app.path, {FILE: RESOLVED, "lib/Makefile": "all: configured\n", **new})
    ported = continue_fix(app.path).port.patches[1]
    assert {edit.path for edit in ported.edits} == {FILE, *new}
    assert app.git("status", "--porcelain").split("\n") == ["M lib/Makefile", "?? patches/"]


def test_a_stash_at_a_stop_is_no_resolution(app):
    fix(app.path, commit=True, conflicts=True)
    write_files(app.path, {FILE: RESOLVED})
    app.git("stash")
    with pytest.raises(InputError, match="has lost the port's earlier patches"):
        continue_fix(app.path)
    app.git("stash", "pop")
    assert continue_fix(app.path).clean and text(app) == FINAL


def test_a_resolution_that_the_port_no_longer_wants_is_saved(app):
    fix(app.path, write=True, conflicts=True)
    rule = f'[[ignore]]\nid = "{SUMS}"\nreason = "Not built."\n'
    write_files(app.path, {FILE: RESOLVED + "/* hours of work */\n", "upfix.toml": rule})
    (saved,) = Path(continue_fix(app.path).notes[-1].rpartition(" in ")[2]).iterdir()
    assert "+/* hours of work */" in saved.read_text()


def test_a_copy_made_at_a_stop_can_go_on_after_the_original_has_ended(app, tmp_path):
    fix(app.path, write=True, conflicts=True)
    write_files(shutil.copytree(app.path, backup := tmp_path / "backup"), {FILE: RESOLVED})
    abort_fix(app.path)
    assert continue_fix(backup).clean and (backup / FILE).read_text() == FINAL


@needs("gcc")
def test_accept_covers_no_error_of_a_later_patch(tmp_path):
    broken = edit(RESOLVED, RESET, "    frame->length = frame_release(frame->payload);\n")
    upstream = Upstream(tmp_path, FIXED, RESOLVED, broken)
    write_files(upstream.tree, upstream.files(summed(FIXED, "251")))
    fix(upstream.tree, upstream.commits[1:], upstreams=[str(upstream.path)], write=True, conflicts=True)
    write_files(upstream.tree, {FILE: RESOLVED})
    report = continue_fix(upstream.tree, accept=True)
    assert report.stopped and report.port.patches[-1].patch.commit == upstream.commits[2]


def test_a_failed_check_stops_at_the_patch_that_shows_it_and_not_at_a_sound_resolution(tmp_path):
    upstream = Upstream(tmp_path, FIXED)
    commits = [upstream.commit(f"Fix {SUMS}", {FILE: code}) for code in (RESOLVED, FINAL)]
    write_files(upstream.tree, upstream.files(summed(FIXED, "251")))
    check = f"! grep 'payload = NULL' {FILE}"
    fix(upstream.tree, upstreams=[str(upstream.path)], write=True, conflicts=True, check=check)
    write_files(upstream.tree, {FILE: RESOLVED})
    assert continue_fix(upstream.tree).port.patches[-1].patch.commit == commits[1]
    assert (upstream.tree / FILE).read_text() == FINAL


def test_the_users_own_commit_is_never_undone(app):
    fix(app.path, commit=True, conflicts=True)
    app.commit("Mine", {FILE: RESOLVED})
    with pytest.raises(InputError, match="git reset --soft"):
        continue_fix(app.path)
    abort_fix(app.path)
    assert (text(app), subjects(app)) == (RESOLVED, ["Mine"])


def test_a_resolution_that_fails_the_check_comes_back_for_more_work(app):
    fix(app.path, write=True, conflicts=True, check=f"! grep -n BROKEN {FILE}")
    write_files(app.path, {FILE: RESOLVED + "/* BROKEN */\n"})
    (refusal,) = continue_fix(app.path, accept=True).port.refusals
    assert "BROKEN" in refusal.reason and refusal.finding.id == SUMS
    assert text(app) == RESOLVED + "/* BROKEN */\n"
    write_files(app.path, {FILE: RESOLVED})
    assert continue_fix(app.path).clean and text(app) == FINAL


def test_a_list_of_checksums_is_right_for_the_code_as_resolved(app):
    write_files(app.path, {FILE: BUGGY, "SHA256SUMS": f"{sha256(BUGGY.encode()).hexdigest()}  {FILE}\n"})
    assert fix(app.path, [ROOM], write=True, conflicts=True, check=f"! grep 'h >= room)$' {FILE}").stopped
    write_files(app.path, {FILE: (resolved := edit(FIXED, ">= room)", ">= room) /* ours */"))})
    assert continue_fix(app.path).clean
    assert text(app, "SHA256SUMS") == f"{sha256(resolved.encode()).hexdigest()}  {FILE}\n"


def test_a_check_that_cannot_pass_is_an_error_before_the_user_does_any_work(app):
    with pytest.raises(InputError, match="on the untouched tree"):
        fix(app.path, write=True, conflicts=True, check="false")
    assert app.git("status", "--porcelain") == ""


def test_an_error_leaves_the_files_as_the_user_had_them(app):
    fix(app.path, write=True, conflicts=True, check="test -e notes")
    write_files(app.path, {FILE: RESOLVED, "notes": None})
    before = files(app)
    with pytest.raises(InputError, match="on the untouched tree"):
        continue_fix(app.path)
    assert files(app) == before
    write_files(app.path, {"notes": "one\n"})
    assert continue_fix(app.path).clean


def test_the_user_has_the_last_word_for_as_long_as_their_code_is_there(app):
    fix(app.path, commit=True, conflicts=True)
    write_files(app.path, {FILE: (own_way := summed(CHECKED, "OUR_LARGE_PRIME"))})
    report = continue_fix(app.path)
    assert report.stopped and "would not count as fixed" in report.port.refusals[0].reason
    assert continue_fix(app.path, accept=True).clean
    assert text(app) == wiped(own_way) and app.git("status", "--porcelain") == ""
    assert scan(app.path).clean
    write_files(app.path, {FILE: wiped(summed(FIXED, "251"))})
    assert [finding.id for finding in scan(app.path).to_do] == [SUMS]


def test_a_resolution_serves_another_copy_that_lies_elsewhere(app, tmp_path):
    fix(app.path, write=True, conflicts=True)
    write_files(app.path, {FILE: RESOLVED})
    continue_fix(app.path)
    write_files(other := tmp_path / "other", {"deps/frame.c": "/* ours */\n" + OWN, "deps/frame.h": HEADER})
    report = fix(other, write=True)
    assert report.clean and (other / "deps/frame.c").read_text() == "/* ours */\n" + FINAL
    assert report.port.patches[1].notes == ("in an earlier run, resolved by hand",)


def test_a_resolution_is_remembered_with_what_it_uses_and_without_the_users_other_edits(app, tmp_path):
    def with_helper(code):
        code = edit(
            code,
            "int frame_checksum(",
            '#include "sums.h"\nstatic int seed(void) { return SEED; }\nint frame_checksum(',
        )
        return edit(code, "int total = 0;", "int total = seed();")

    fix(app.path, write=True, conflicts=True)
    debugged = edit(with_helper(RESOLVED), "number += 1", "number += 2") + "int debugging;\n"
    write_files(app.path, {FILE: debugged, "lib/sums.h": "#define SEED 0\n", "lib/other.c": "long other;\n"})
    assert continue_fix(app.path).clean and text(app) == wiped(debugged)
    write_files(other := tmp_path / "other", {FILE: OWN, "lib/frame.h": HEADER, "lib/other.c": "int other;\n"})
    assert {change.path: change.after.decode() for change in fix(other).port.edits} == {
        FILE: with_helper(FINAL),
        "lib/sums.h": "#define SEED 0\n",
    }


def test_a_stop_file_from_elsewhere_runs_nothing(app, tmp_path):
    fix(app.path, write=True, conflicts=True)
    with pytest.raises(InputError, match="this store does not know"):
        continue_fix(app.path, home=tmp_path / "another store")


@pytest.mark.parametrize("renames", range(1, 7))
def test_a_kill_at_any_write_loses_no_resolution(app, renames):
    fix(app.path, commit=True, conflicts=True)
    write_files(app.path, {FILE: RESOLVED})
    script = f"""
import itertools, os, sys
from upfix.api.resume import continue_fix
seen = itertools.count(1)
is_step = lambda event, args: event == 'os.rename' or event == 'os.remove' and '.upfix-port' in str(args[0])
sys.addaudithook(lambda event, args: is_step(event, args) and next(seen) == {renames} and os.kill(os.getpid(), 9))
continue_fix(sys.argv[1])"""
    assert subprocess.run([sys.executable, "-c", script, app.path]).returncode == -9
    if scan(app.path).under_way:
        continue_fix(app.path)
    assert (text(app), len(subjects(app)), app.git("status", "--porcelain")) == (FINAL, 3, "")


def test_a_merge_tool_gets_three_sides_in_a_scratch_copy(app):
    report = fix(app.path, resolver='grep -q "% 251" $LOCAL && grep -q "% 65521" $BASE && cp $REMOTE $MERGED')
    assert [change.after.decode() for change in report.port.edits] == [FINAL]
    assert [ported.rung for ported in report.port.patches][1] == "resolved"
    assert text(app) == OWN


def test_a_resolver_is_told_of_the_check_that_it_failed_and_then_refused(app, tmp_path):
    log = tmp_path / "tasks"
    report = fix(app.path, write=True, resolver=f"cat $UPFIX_TASK >> {log}; cp $LOCAL $MERGED")
    _, first, second = log.read_text().split("# Finish the backport")
    assert "% 65537" in first and f"Fix {SUMS}" in first and "as resolved" not in first
    assert "as resolved, the result would not count as fixed" in second
    assert [refusal.finding.id for refusal in report.port.refusals] == [SUMS]
    assert text(app) == wiped(summed(FIXED, "251"))


@pytest.mark.parametrize(("command", "why"), [("exit 3", "gave up, with status 3"), ("true", "left conflict markers")])
def test_what_a_resolver_leaves_goes_to_the_user(app, command, why):
    report = fix(app.path, write=True, conflicts=True, resolver=command)
    assert why in report.port.refusals[0].reason
    assert text(app).count("<<<<<<<") == 1


def test_a_fix_whose_status_is_unknown_can_be_named_to_finish_it(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, summed(BUGGY))
    assert upstream.status(OWN) == "unknown"
    assert [ported.rung for ported in upstream.port(OWN, conflicts=True).patches] == ["conflicts"]


@pytest.mark.parametrize("check", [None, "! grep -q FRAME_TOO_LONG lib/frame.c"])
def test_the_patch_to_finish_is_upstreams_backport_for_the_trees_branch(tmp_path, check):
    def renamed(text):
        return text.replace("frame->length", "frame->size_in_bytes").replace("total", "sum_so_far")

    upstream = Upstream(tmp_path, BUGGY)
    upstream.git("branch", "stable")
    upstream.commit("Rename", {FILE: renamed(BUGGY)})
    first = upstream.commit(f"Fix {SUMS}", {FILE: renamed(RESOLVED)})
    upstream.git("checkout", "-q", "stable")
    backport = upstream.commit(f"Fix {SUMS}\n\n(cherry picked from commit {first})", {FILE: RESOLVED})
    upstream.git("checkout", "-q", "main")
    write_files(upstream.tree, upstream.files(BUGGY if check else OWN))
    report = fix(upstream.tree, upstreams=[str(upstream.path)], write=True, conflicts=True, check=check)
    assert report.port.refusals[0].commit == backport
    assert one_side((upstream.tree / FILE).read_bytes(), "after").decode() == RESOLVED
