"""`scan` and `fix`, run as a user runs them."""

import os
import pty
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import Repo, needs, upfix, upfix_json, write_files
from trees import snapshot

from upfix.api.demo import NULL_WRITE, OVERFLOW, OVERREAD, URL, build_example


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    build_example(folder := tmp_path_factory.mktemp("example"))
    settings = {"UPFIX_HOME": str(folder / "home"), "UPFIX_OFFLINE": "1"}
    upfix("collect", "advisories", "--upstream", f"{URL}=tinytlv", cwd=folder, env=settings, status=0)
    return folder


@pytest.fixture
def app(example, tmp_path):
    shutil.copytree(example / "home", os.environ["UPFIX_HOME"], dirs_exist_ok=True)
    return shutil.copytree(example / "app", tmp_path / "my app")


def statuses(report):
    return {finding["id"]: finding["status"] for finding in report["findings"]}


def test_explain_shows_each_hunks_place_evidence_and_rule(app):
    (finding,) = upfix_json("scan", app, OVERFLOW, status=1)["findings"]
    place = finding["evidence"][0]
    assert place["rule"] == "has_the_old_code"
    shown = " ".join(upfix("scan", app, OVERFLOW, "--explain", status=1).stdout.split())
    assert f"{place['path']}:{place['line']}, in {place['function']}: missing" in shown
    assert f"patch {place['commit'][:10]}, rule has_the_old_code, weight firm" in shown
    assert " 0% of what it adds" in shown


def on_terminal(*args, **settings):
    screen, terminal = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment |= {"TERM": "xterm", "COLUMNS": "80", **settings}
    with subprocess.Popen([sys.executable, "-m", "upfix", *args], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)
    return shown.decode()


def test_scan_lists_the_gravest_first_and_ends_with_a_command_that_works(app):
    done = upfix("scan", app, status=1)
    rows = [line.split()[:5] for line in done.stdout.splitlines() if "CVE-" in line]
    assert [row[1:4] for row in rows] == [
        ["critical", OVERFLOW, "missing"],
        ["high", OVERREAD, "missing"],
        ["medium", NULL_WRITE, "fixed"],
    ]
    assert all(row[4].startswith("vendor/records.c:") for row in rows)
    assert "\x1b" not in done.stdout + done.stderr
    _, _, *command = shlex.split(done.stderr.splitlines()[-1])
    assert "+\tif (record->length >= capacity)" in upfix(*command, status=1).stdout


def test_the_diff_is_what_write_does(app, tmp_path):
    before = snapshot(app)
    done = upfix("fix", app, status=1)
    assert snapshot(app) == before
    assert "discovered" in done.stderr and "Leave room for the terminator" in done.stderr
    patched = shutil.copytree(app, tmp_path / "patched")
    subprocess.run(["git", "apply"], input=done.stdout.encode(), cwd=patched, check=True)

    report = upfix_json("fix", app, "--write", status=0)
    assert set(statuses(report).values()) == {"fixed"}
    assert [finding["port"] for finding in report["findings"]] == [{"outcome": "ported"}] * 2 + [None]
    assert snapshot(app) == snapshot(patched) != before
    assert upfix("fix", app, status=0).stdout == ""


def test_two_runs_at_once_port_each_fix_once(app):
    command = [sys.executable, "-m", "upfix", "fix", app, "--write"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert (app / "vendor/records.c").read_text().count(">= capacity") == 1


def test_a_terminal_gets_colour_unless_told_not_and_obeys_nothing_from_the_tree(app):
    source = app / "vendor/records.c"
    source.write_text(source.read_text().replace("buf[1];", "buf[1]; /* \x1b]0;title\x07 */"))
    source.rename(app / "vendor/\x1b]0;name\x07.c")
    shown = on_terminal("fix", app)
    assert "\x1b[32m+" in shown and "\\x1b]0;title" in shown and "\x1b]" not in shown
    shown = on_terminal("scan", app, NO_COLOR="1")
    assert "\\x1b]0;name" in shown and "\x1b]" not in shown and "31m" not in shown


def test_check_refuses_only_the_fix_that_breaks_it(app):
    check = "touch built; if grep 'size - 2' vendor/records.c; then echo broken >&2; exit 3; fi"
    report = upfix_json("fix", app, "--write", "--check", check, status=1)
    assert statuses(report) == {OVERREAD: "missing", OVERFLOW: "fixed", NULL_WRITE: "fixed"}
    port = report["findings"][0]["port"]
    assert port["outcome"] == "refused" and "status 3" in port["reason"] and port["reason"].endswith("\nbroken")
    assert not (app / "built").exists()


def test_a_check_that_fails_on_the_untouched_tree_blames_no_fix(app):
    before = snapshot(app)
    assert "untouched tree" in upfix("fix", app, "--write", "--check", "false", status=2).stderr
    assert snapshot(app) == before


def test_commit_makes_one_for_each_patch_and_none_over_uncommitted_work(app):
    repo = Repo(app.parent)
    repo.git("config", "user.name", "Test Downstream")
    repo.commit("Start", {"other": "one\n"})
    write_files(app, {"main.c": "/* mine */\n"})
    assert 'main.c" has uncommitted changes' in upfix("fix", app, "--commit", status=2).stderr
    repo.commit("Mine", {})
    write_files(repo.path, {"other": "two\n", "my app/notes": "untracked\n"})
    repo.git("add", "other")

    upfix("fix", app, "--commit", status=0)
    assert repo.git("log", "-4", "--format=%an, %cn: %s").split("\n") == [
        "Test, Test Downstream: Leave room for the terminator",
        "Test, Test Downstream: Refuse text that does not fit",
        "Test, Test Downstream: Check a record's length against the buffer",
        "Test Downstream, Test Downstream: Mine",
    ]
    assert "(cherry picked from commit " in repo.git("log", "-1")
    assert repo.git("status", "--porcelain") == 'M  other\n?? "my app/notes"'


@needs("quilt")
def test_a_series_leaves_the_tree_alone_until_its_next_command_is_run(app):
    done = upfix("fix", ".", "--series", "debian/patches", cwd=app, status=1)
    assert [*statuses(upfix_json("scan", app, status=1)).values()] == ["missing", "missing", "fixed"]
    subprocess.run(done.stderr.rpartition("Next: ")[2], shell=True, cwd=app, check=True)
    upfix("scan", app, status=0)


def test_a_refusal_shows_both_sides_and_markers_are_never_clean(app):
    upstream = Repo(app.parent / "upstream")
    code = (app / "vendor/records.c").read_text()
    upstream.commit("Start", {"records.c": code})
    fixed = code.replace("memcpy(text, record->value, record->length)", "copy_at_most(text, record, capacity)")
    commit = upstream.commit("Bound the copy", {"records.c": fixed})
    write_files(app, {"vendor/records.c": code.replace("memcpy(text, record->value,", "memmove(text, record->own,")})
    done = upfix("fix", app, commit, "--upstream", upstream.path, status=1)
    assert done.stdout == ""
    assert f"Refused: {commit[:12]}" in done.stderr and "memmove(" in done.stderr and "copy_at_most(" in done.stderr
    report = upfix_json("fix", app, commit, "--conflicts", "--write", status=1)
    assert report["findings"][0]["port"]["outcome"] == "conflicts"
    assert "\n<<<<<<< " in (app / "vendor/records.c").read_text()
    upfix("scan", app, commit, status=1)


def test_scan_first_undoes_a_write_that_was_killed(app):
    before = snapshot(app)
    when = "event == 'os.rename' and '.upfix-' in args[0]"
    kill = f"sys.addaudithook(lambda event, args: {when} and os.kill(os.getpid(), 9))"
    script = f"import os, sys; from upfix.api.fix import fix; {kill}; fix(sys.argv[1], write=True)"
    assert subprocess.run([sys.executable, "-c", script, app]).returncode == -9
    assert snapshot(app) != before
    assert "undone" in upfix("scan", app, status=1).stderr
    assert snapshot(app) == before


def test_ignored_and_low_findings_are_neither_counted_nor_ported(app):
    write_files(app, {"upfix.toml": f'[[ignore]]\nid = "{OVERFLOW}"\nreason = "No text records."\n'})
    assert "No text records." in upfix("scan", app, "--min-cvss", "8", status=0).stdout
    assert statuses(upfix_json("scan", app, "--min-cvss", "8", "--no-config", status=1)) == {OVERFLOW: "missing"}
    assert [patch["ids"] for patch in upfix_json("fix", app, status=1)["patches"]] == [[OVERREAD]]


def test_the_trees_settings_name_an_upstream(app):
    write_files(app, {"upfix.toml": f'upstreams = ["{URL}.git"]\n', "vendor/records.c": None})
    report = upfix_json("scan", app, status=0)
    assert set(statuses(report).values()) == {"absent"}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["scan", "nowhere"], "no such tree"),
        (["fix", "main.c"], "not a folder"),
        (["scan", ".", "CVE-2099-9999"], "CVE-2099-9999"),
        (["scan", ".", "--upstream", "nowhere"], "nowhere"),
        (["scan", ".", "--min-cvss", "nan"], "from 0 to 10"),
        (["fix", ".", "--write", "--commit"], "only one"),
        (["fix", ".", "--commit"], "git repository"),
        (["fix", ".", "--series", "main.c"], "not a folder"),
        (["fix", ".", "--series", ".git/patches"], "will not write"),
        (["fix", ".", "--check", " "], "needs a command"),
    ],
)
def test_bad_input_gets_one_line(app, args, cause):
    done = upfix(*args, cwd=app, status=2)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and cause in done.stderr


def test_an_empty_store_is_no_all_clear(example):
    assert "--upstream" in upfix("scan", example / "app", status=2).stderr


def test_the_demo_does_the_whole_job_in_a_store_of_its_own(tmp_path):
    shown = upfix("demo", "--keep", tmp_path, status=0).stdout
    assert "$ upfix fix app --write" in shown and "3 fixed." in shown
    assert ">= capacity" in (tmp_path / "app/vendor/records.c").read_text()
    assert not snapshot(Path(os.environ["UPFIX_HOME"]))
    assert "not an empty folder" in upfix("demo", "--keep", tmp_path, status=2).stderr


def test_a_repair_is_a_patch_of_its_own_that_never_undoes_a_fix(tmp_path):
    code = "def share(total, parts):\n    total = int(total)\n{}    return total // parts\n"
    upstream = Repo(tmp_path / "upstream")
    upstream.commit("Start", {"maths.py": code.format("")})
    commit = upstream.commit("Refuse zero", {"maths.py": code.format("    if parts <= 0:\n        return None\n")})
    caller = "from maths import share\n\n\ndef each(total, guests):\n    return share(total, guests)\n\n\n"
    caller += "def is_empty(total):\n    return total < 0\n"
    test = "import app, maths\n\nassert app.each(6, 2) == 3\n"
    test += (
        "if 'None' in open('maths.py').read():\n    assert [*map(app.is_empty, (-1, 0, 1))] == [True, True, False]\n"
    )
    repo = Repo(tmp_path / "tree")
    repo.commit("Start", {"maths.py": code.format(""), "app.py": caller, "test_app.py": test})

    check = f"{sys.executable} test_app.py"
    options = "--upstream", upstream.path, "--check", check, "--repair", "--commit"
    report = upfix_json("fix", repo.path, commit, *options, status=0)
    assert [(patch["commit"], patch["files"]) for patch in report["patches"]] == [
        (commit, ["maths.py"]),
        (None, ["app.py"]),
    ]
    own = repo.git("log", "-1", "--format=%B")
    assert "not upstream's" in own and "cherry picked" not in own
    subprocess.run(check, shell=True, cwd=repo.path, check=True)
