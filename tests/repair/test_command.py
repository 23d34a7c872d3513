"""`upfix repair` on whole trees."""

import json
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest
from llm_mock import Raw, mock_llm
from support import Repo, needs, upfix, upfix_json, write_files
from trees import snapshot

from upfix.api.repair import repair
from upfix.errors import InputError, UpfixError
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.task import Case, Task
from upfix.results import FileEdit

pytestmark = needs("gcc")

PROJECT = {
    "Makefile": "CFLAGS = -std=c89 -pedantic -Wall -Werror -Isrc\nunit: src/text.o tests/unit.o\n\t$(CC) $^ -o $@\n",
    "src/text.h": "int count_digits(const char *text);\nint is_blank(char c);\n",
    "src/text.c": """#include "text.h"

int is_blank(char c)
{
\treturn c <= ' ';
}

int count_digits(const char *text)
{
\tint count = 0;
\tfor (; *text; text++)
\t\tif (*text >= '0' && *text < '9')
\t\t\tcount++;
\treturn count;
}
""",
    "tests/unit.c": """#include "text.h"
int main(int count, char **words) {
    return count > 1 ? count_digits("a09z") != 2 || count_digits("z") : !is_blank(' ');
}
""",
    "run-tests": "./unit && ./unit digits\n",
}
LARGEST = """#include <stdio.h>
int main(void) {
    int a, b;
    scanf("%d %d", &a, &b);
    printf("Two numbers? ");
    if (a > b)
        printf("%d is the largest\\n", a);
    else if (b > a)
        printf("%d is the largset\\n", b);
    return 0;
}
"""
MEDIAN = "def median(values):\n    ordered = sorted(values)\n    return ordered[len(ordered) // 2 + 1]\n"
CHECK_MEDIAN = "from stats import median\nassert median([5, 1, 3]) == 3\n"
PYTHON = f"{sys.executable} -S"


def cases(answers, folder="cases"):
    rows = enumerate(answers.items())
    return {f"{folder}/{n}.{end}": text for n, pair in rows for end, text in zip(("in", "out"), pair, strict=True)}


def changed_lines(diff):
    return [line.strip("\r") for line in diff.split("\n") if line[:1] in ("+", "-") and line[:3] not in ("+++", "---")]


@needs("make")
def test_a_project_gets_a_diff_that_git_applies_and_is_left_alone(tmp_path):
    tree = write_files(tmp_path / "my app", PROJECT)
    before = snapshot(tree)
    done = upfix("repair", tree, "--build", "make", "--test", "sh run-tests", status=1)
    assert snapshot(tree) == before
    assert "`make` builds it from clean" in done.stderr and "may still be wrong" in done.stderr
    subprocess.run(["git", "apply"], input=done.stdout.encode(), cwd=tree, check=True)
    assert (tree / "src/text.c").read_text() == PROJECT["src/text.c"].replace("< '9'", "<= '9'")


@needs("make")
def test_coverage_sets_apart_the_process_that_fails_and_variants_share_a_build(tmp_path):
    result = repair(write_files(tmp_path, PROJECT), test="make && sh run-tests", jobs=1)
    assert result.method == "shared build"
    assert all(8 <= int(suspect.partition(":")[2]) <= 14 for suspect in result.suspects)


@pytest.mark.parametrize(
    ("build", "test"),
    [("make -j2", "make check"), ("cmake -B b && cmake --build b", "cd b && ctest"), ("./configure && make", "./t")],
)
def test_all_steps_of_a_build_are_set_apart_from_a_test(tmp_path, build, test):
    apart = Task(tmp_path, "", f"{build} && {test}", (Case("all"),)).with_build_apart()
    assert (apart.build, apart.command) == (build, test)


def test_two_faults_are_mended_and_a_file_keeps_its_bytes(tmp_path):
    source = b"\xef\xbb\xbf/* caf\xe9 */\r\n" + LARGEST.replace("\n", "\r\n").encode()
    answers = {given: f"\ufeff{max(given.split())} is the largest\r\n" for given in ("2 1", "1 3", "4 4")}
    tree = write_files(tmp_path / "marked", {"big.c": source, **cases(answers)})
    options = {"build": "gcc big.c -o big", "cases": tree / "cases", "compare": r"(\d) is the (\w+)", "seed": 3}
    first = repair(tree, **options, jobs=1, write=True)
    plain = repair(write_files(tmp_path / "plain", {"big.c": LARGEST}), **options, jobs=1)
    assert (first.variants, first.method) == (plain.variants, plain.method)
    assert (tree / "big.c").read_bytes().replace(b">=", b">") == source.replace(b"largset", b"largest")


def test_a_method_of_a_class_is_repaired(tmp_path):
    header = """template <class T> struct Range {
    T low, high;
    bool holds(T x) const { return low < x && x < high; }
};
"""
    main = '#include "range.hpp"\nint main() {\n    Range<int> r{1, 3};\n    return !r.holds(1) || r.holds(3);\n}\n'
    tree = write_files(tmp_path, {"range.hpp": header, "tests/main.cpp": main})
    (edit,) = repair(tree, build="g++ -I. tests/main.cpp -o main", test="./main", jobs=1).edits
    assert edit.after.decode() == header.replace("low < x", "low <= x")


def test_python_is_repaired_under_pytest_and_its_tests_are_not(tmp_path):
    tests = (
        "from stats import median\n\ndef test_odd():\n    assert median([5, 1, 3]) == 3\n    assert median([2]) == 2\n"
    )
    tree = write_files(
        tmp_path, {"stats.py": MEDIAN, "unused.py": "def f(x):\n    return x < 1\n", "test_stats.py": tests}
    )
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    result = upfix_json("repair", tree, "--test", command, "--jobs", 1, "--timeout", 60, status=1)
    assert result["method"] == "fork server in pytest" and result["candidates"][0]["files"] == ["stats.py"]
    assert not any("unused" in suspect for suspect in result["suspects"])
    scope = {}
    exec(
        subprocess.run(["patch", "-so-"], input=result["diff"], cwd=tree, capture_output=True, text=True).stdout, scope
    )
    assert scope["median"]([9, 7, 1, 3, 5]) == 5


def test_a_program_that_loops_is_repaired(tmp_path):
    script = "n = int(input())\nwhile n != 0:\n    n -= 2\n    print('tick')\n"
    tree = write_files(tmp_path, {"down.py": script, **cases({"4": "tick\n" * 2, "3": "tick\n" * 2, "0": ""})})
    (edit,) = repair(tree, cases=tree / "cases", run=f"{PYTHON} down.py", timeout=1).edits
    assert edit.after.decode() == script.replace("!=", ">")


def test_a_hanging_test_leaves_time_to_search(tmp_path, monkeypatch):
    localise, clock = Diagnosis.localise, time.monotonic

    def after_an_hour(diagnosis):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
        return localise(diagnosis)

    monkeypatch.setattr(Diagnosis, "localise", after_an_hour)
    tree = write_files(tmp_path, {"stats.py": MEDIAN, "test_stats.py": CHECK_MEDIAN})
    assert repair(tree, test=f"{PYTHON} test_stats.py", jobs=1).edits


def test_the_search_starts_from_given_edits_and_keeps_what_is_accepted(tmp_path):
    tree = write_files(tmp_path, {"a.c": "int main(void) { return 0; }\n"})
    ported = b"int main(void) {\n    int length = 0, other = 0;\n    return lenght;\n}\n"
    start = [FileEdit("a.c", (tree / "a.c").read_bytes(), ported)]
    result = repair(
        tree,
        test="gcc a.c && ./a.out",
        start=start,
        accept=lambda edits: b"return length" not in edits[0].after,
        jobs=1,
    )
    assert result.edits == (replace(start[0], before=ported, after=ported.replace(b"lenght", b"other")),)


def test_a_stored_fix_is_made_again_with_the_names_of_this_code(tmp_path):
    before = "int get(const char *name) {\n    int kind = name[0] + 1;\n    return kind;\n}\n"
    guard = "    if (strchr(name, '/') != NULL)\n        return -22;\n"
    upstream = Repo(tmp_path / "upstream")
    upstream.commit("Start", {"get.c": before})
    upstream.commit("Refuse a slash (CVE-2099-0001)", {"get.c": before.replace("    int kind", guard + "    int kind")})
    upfix("collect", "--upstream", upstream.path, status=0)
    code = """#include <string.h>
int first(const char *path) {
    if (strchr(path, '~') != NULL)
        return -5;
    int letter = path[0] + 1;
    return letter;
}
"""
    main = """int first(const char *);
int main(void) { return first("ab/c") != -5 || first("abxc") != 98 || first("a/") != -5; }
"""
    tree = write_files(tmp_path / "app", {"lib.c": code, "tests/t.c": main})
    (found,) = repair(tree, build="gcc lib.c tests/t.c -o t", test="./t", jobs=1).candidates
    assert found.kinds == ("like CVE-2099-0001",)
    assert b"    if (strchr(path, '/') != NULL)\n        return -5;\n" in found.edits[0].after


def test_an_llm_proposal_is_tested_and_loses_the_edits_that_it_does_not_need(tmp_path, monkeypatch):
    code = "def shout(word):\n    mark = '!'\n    assert word\n    return word + mark\n"
    tree = write_files(tmp_path, {"say.py": code, "check.py": "from say import shout\nassert shout('hi') == 'HI!'\n"})
    mended = code.replace("word + mark", "word.upper() + mark")
    with mock_llm({"functions": [mended.replace("'!'", '"!"')]}, monkeypatch=monkeypatch) as mock:
        result = repair(tree, test=f"{PYTHON} check.py", jobs=1)
    assert "def shout" in mock.prompt()
    assert result.edits[0].after.decode() == mended and result.candidates[0].kinds == ("LLM",)


def test_without_tests_candidates_that_parse_are_listed_and_never_written(tmp_path):
    tree = write_files(tmp_path, {"stats.py": MEDIAN})
    with mock_llm({"functions": ["def median(:", MEDIAN.replace(" + 1", "")]}) as mock:
        done = upfix("repair", tree, "--at", "stats.py:median", env=mock.env, status=1)
        refused = upfix("repair", tree, "--at", "stats.py:median", "--write", env=mock.env, status=2)
    assert done.stdout.count("untested") == 1 and "+    return ordered[len(ordered) // 2]\n" in done.stdout
    assert "never written" in refused.stderr and (tree / "stats.py").read_text() == MEDIAN


def test_the_search_goes_on_without_an_llm_that_fails(tmp_path):
    tree = write_files(tmp_path, {"stats.py": MEDIAN, "check.py": CHECK_MEDIAN})
    with mock_llm(Raw(401)) as mock:
        done = upfix("repair", tree, "--test", f"{PYTHON} check.py", "--jobs", 1, "--write", env=mock.env, status=0)
        assert len(mock.requests) == 1
        untested = upfix("repair", tree, "--at", "stats.py:median", env=mock.env, status=2)
    assert "went on without the LLM" in done.stderr and "401" in untested.stderr


def test_an_llm_that_hangs_is_not_waited_for(tmp_path, monkeypatch):
    tree, over = write_files(tmp_path, {"stats.py": MEDIAN}), threading.Event()
    with mock_llm(lambda _: over.wait(60) and {"functions": []}, monkeypatch=monkeypatch):
        with pytest.raises(UpfixError, match="did not reply in time"):
            repair(tree, at=["stats.py:median"], budget=0.1)
        over.set()


def test_a_file_that_is_edited_during_the_search_is_kept_and_the_patch_is_still_given(tmp_path):
    tree = write_files(tmp_path, {"stats.py": MEDIAN, "check.py": CHECK_MEDIAN})

    def type_on(edits):
        return write_files(tree, {"stats.py": MEDIAN + "# mine\n"}).exists()

    result = repair(tree, test=f"{PYTHON} check.py", jobs=1, write=True, accept=type_on)
    assert result.edits and not result.clean and "could not be written" in result.notes[-1]
    assert (tree / "stats.py").read_text() == MEDIAN + "# mine\n"


def test_a_flaky_test_beside_the_failing_one_is_named_and_costs_no_patch(tmp_path):
    runner = """import os, stats
runs = len(os.listdir("runs"))
open(f"runs/{runs}", "w").close()
failed = ["test_median"] * (stats.median([5, 1, 3]) != 3) + ["test_clock"] * (runs == 0)
for name in failed:
    print("FAILED", name)
raise SystemExit(bool(failed))
"""
    tree = write_files(tmp_path, {"stats.py": MEDIAN, "check.py": runner})
    (tree / "runs").mkdir()
    result = repair(tree, test=f"{PYTHON} check.py", jobs=1)
    assert result.edits and "flaky tests, which both pass and fail: test_clock" in result.notes


def test_no_repair_exits_with_1_and_passing_tests_are_said_to_pass(tmp_path):
    tree = write_files(tmp_path, {"a.py": "x = 1\n"})
    done = upfix("repair", tree, "--test", "false", "--budget", 1, "--write", status=1)
    assert done.stdout == "" and "No repair found" in done.stderr
    assert "All tests pass already" in upfix("repair", tree, "--test", "true", status=0).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"build": "gcc a.c", "test": "true"}, "does not build.*a.c:1"),
        ({"test": "./missing"}, "cannot be run"),
        ({"test": "if [ -e seen ]; then rm seen; else touch seen; false; fi"}, "flaky"),
        ({"test": "make check"}, "compiles nothing.*--build.*make"),
        ({"build": "make"}, "either --test CMD or --cases"),
        ({}, "give --test"),
        ({"cases": "lonely", "run": "cat"}, "has no 1.out"),
        ({"cases": "cases", "run": "cat", "compare": "("}, "not a regular expression"),
        ({"cases": "cases", "run": "cat", "compare": "z"}, "matches nothing"),
        ({"cases": "cases", "build": "make"}, "needs --run"),
        ({"test": "false", "at": ["a.c:9"]}, "no line 9"),
        ({"test": "false", "at": ["a.c:f"]}, "no function f"),
        ({"test": "false", "at": ["test_a.py:1"]}, "never edited"),
    ],
)
def test_bad_input_is_named(tmp_path, options, message):
    write_files(tmp_path, {"a.c": "broken(\n", "test_a.py": "x\n", "lonely/1.in": "", **cases({"a": "b"})})
    if "cases" in options:
        options = options | {"cases": tmp_path / options["cases"]}
    with pytest.raises(InputError, match=message):
        repair(tmp_path, **options)


def test_eval_counts_plausible_and_correct_repairs_apart(tmp_path):
    for name, held_back in (("right", "7\n"), ("overfit", "0\n")):
        task = {"task.json": json.dumps({"run": f"{PYTHON} add.py"}), "tree/add.py": "print(int(input()) - 2)\n"}
        write_files(tmp_path / name, task | cases({"1": "3\n", "4": "6\n"}) | cases({"5": held_back}, "held-back"))
    report = upfix_json("eval", "repair", tmp_path, "--jobs", 1, status=0)
    assert (report["plausible"], report["correct"]) == (2, 1)
    assert [changed_lines(task["diff"])[1] for task in report["tasks"]] == ["+print(int(input()) + 2)"] * 2
