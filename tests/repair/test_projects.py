"""Repair under a project's own suite: locating by its cases, running them quickly, and doing no harm."""

import sys
from contextlib import closing, contextmanager
from functools import partial

import pytest
from llm_mock import mock_llm
from support import Repo, needs, upfix, write_files

from upfix.api.repair import repair
from upfix.repair.behaviour import DifferentialTester
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.running.workspace import Workspace
from upfix.repair.symptoms import Fault, Frame, read_symptoms
from upfix.repair.task import Case, Task
from upfix.repair.variant import Variant
from upfix.sandbox import Run

pytestmark = needs("gcc")

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
LIBRARY = """#include <string.h>
struct item { const char *name; struct item *next; };
int length(struct item *item)
{
    int count = 0;
    for (; item; item = item->next)
        count++;
    return count;
}
int has(struct item *item, const char *name)
{
    while (item != NULL && strcmp(name, item->name) != 0)
        item = item->next;
    return item != NULL;
}
int is_digit(char c)
{
    return c >= '0' && c < '9';
}
"""
HEAD = '#include <stdio.h>\n#include "../list.c"\nstatic int failed;\n'
CHECK = '#define CHECK(x) if (!(x)) failed = printf("FAIL: %s\\n", #x)\n'
BUILD = "gcc tests/t.c -o t"


@contextmanager
def diagnosed(tree, build, test, timeout=60):
    new_workspace = partial(Workspace, Task(tree, build, test, (Case(test),), timeout=timeout))
    with closing(new_workspace()) as workspace:
        diagnosis = Diagnosis(workspace, new_workspace, ())
        diagnosis.localise()
        yield diagnosis


@pytest.mark.parametrize(
    "program",
    [
        "static void counts(void) { CHECK(length(0) == 0); }\nstatic void digits(void) { CHECK(is_digit('9')); }\n"
        "int main(void) { counts(); digits(); return failed; }\n",
        "int main(void) {\n    CHECK(length(0) == 0);\n    CHECK(is_digit('9'));\n    CHECK(!has(0, 0));\n"
        "    return failed;\n}\n",
        "#define START_TEST(name) static void name(int unused)\nSTART_TEST(counts)\n{\n    CHECK(!length(0));\n}\n"
        "START_TEST(digits)\n{\n    CHECK(is_digit('9'));\n}\n"
        "int main(void) { counts(0); digits(0); return failed; }\n",
    ],
    ids=["functions", "plain main", "macros"],
)
def test_one_program_is_taken_apart_by_its_cases(tmp_path, program):
    tree = write_files(tmp_path, {"list.c": LIBRARY, "tests/t.c": HEAD + CHECK + program})
    with diagnosed(tree, BUILD, "./t") as diagnosis:
        assert [sorted(line for _, line in +spectrum) for spectrum in diagnosis.trace.failing] == [[16, 18]]


@pytest.mark.parametrize(
    ("items", "fault", "lines"),
    [("a = {0, 0}", Fault.NULL, {12}), ('a = {"a", &a}', Fault.HANG, {12, 13})],
    ids=["crash", "hang"],
)
def test_a_run_that_prints_no_stack_still_gives_one(tmp_path, items, fault, lines):
    program = f'int main(void) {{\n    struct item {items};\n    return is_digit(0) + has(&a, "b");\n}}\n'
    tree = write_files(tmp_path, {"list.c": LIBRARY, "tests/t.c": HEAD + program})
    with diagnosed(tree, BUILD, "./t", timeout=60 if fault is Fault.NULL else 4) as diagnosis:
        assert diagnosis.symptoms.fault is fault
        assert diagnosis.suspects()[0][1] in lines


def test_what_is_set_up_on_first_use_is_no_suspect(tmp_path):
    code = "TABLE = {}\n\ndef table():\n    if not TABLE:\n        TABLE['a'] = 1\n    return TABLE\n\n"
    code += "def value(key):\n    return table().get(key)\n"
    tests = "from lib import value\n\ndef test_b():\n    assert value('b') == 0\n\n"
    tests += "def test_a():\n    assert value('a') == 1\n"
    with diagnosed(write_files(tmp_path, {"lib.py": code, "test_lib.py": tests}), "", PYTEST) as diagnosis:
        assert [{line for _, line in spectrum} for spectrum in diagnosis.trace.failing] == [{4, 6, 9}]


def test_a_warning_or_a_passing_test_is_no_frame():
    output = b"""a.c:3:1: warning: unused variable
t.c:9:first:PASS
t.c:12:second:FAIL: Expected 1
=============== warnings summary ===============
  lib/a.py:7: UserWarning: old
  other.py:8
-- Docs: see the manual
"""
    assert read_symptoms([(b"", None, Run(1, output, b""))]).stacks == ((Frame("t.c", 12),),)


def test_a_patch_of_c_that_crashes_on_an_input_that_worked_is_seen(tmp_path):
    program = 'int main(void) {\n    struct item a = {"a", 0}, b = {0, 0};\n'
    program += '    return !has(&a, "a") || has(&b, "b") > 1;\n}\n'
    tree = write_files(tmp_path, {"list.c": LIBRARY, "tests/t.c": HEAD + program})
    guards = {"early": ("item != NULL &&", "item->name && item != NULL &&"), "late": ("strcmp", "item->name && strcmp")}
    with diagnosed(tree, BUILD, "./t") as diagnosis, closing(DifferentialTester(diagnosis)) as tester:
        patches = {name: {"list.c": LIBRARY.replace(*pair).encode()} for name, pair in guards.items()}
        early, late = (tester.compare(Variant(diagnosis.root.start, patch)) for patch in patches.values())
    assert early.broken and late.same and not (late.broken or late.changed)


@pytest.mark.parametrize(("bound", "changed"), [("c <= '9'", False), ("c < '9' ? c != '5' : c == '9'", True)])
def test_a_result_of_c_may_change_only_in_the_failing_case(tmp_path, bound, changed):
    program = "static void five(void) { CHECK(is_digit('5')); }\nstatic void nine(void) { CHECK(is_digit('9')); }\n"
    program += "int main(void) { five(); nine(); return failed; }\n"
    tree = write_files(tmp_path, {"list.c": LIBRARY, "tests/t.c": HEAD + CHECK + program})
    with diagnosed(tree, BUILD, "./t") as diagnosis, closing(DifferentialTester(diagnosis)) as tester:
        patch = {"list.c": LIBRARY.replace("c < '9'", f"({bound})").encode()}
        comparison = tester.compare(Variant(diagnosis.root.start, patch))
    assert comparison.of_passing_tests and comparison.same and comparison.changed == changed


def test_an_exception_with_other_words_than_a_test_waits_for_is_raised_anew(tmp_path):
    tests = "import pytest\nfrom lib import root\n\ndef test_root():\n    assert root(4) == 2 and root(0) == 0\n\n"
    tests += "def test_negative():\n    with pytest.raises(ValueError, match='^n is negative$'):\n        root(-1)\n"
    code = "import math\n\ndef root(n):\n    return math.sqrt(n)\n"
    tree = write_files(tmp_path, {"lib.py": code, "test_lib.py": tests})
    checked = code.replace("    return", "    if n < 0:\n        raise ValueError('n is negative')\n    return")
    assert repair(tree, test=PYTEST, jobs=1, timeout=60, budget=240).edits[0].after.decode() == checked


def test_patches_are_ranked_by_how_little_they_change_and_each_has_its_evidence(tmp_path):
    code = "class Bag:\n    def take(self, items, n):\n        return items[:n]\n"
    tests = """import pytest
from bag import Bag

def test_some():
    assert Bag().take([1, 2, 3], 2) == [1, 2]

def test_negative():
    with pytest.raises(ValueError):
        Bag().take([1, 2, 3], -1)
"""
    tree = write_files(tmp_path, {"bag.py": code, "test_bag.py": tests})
    done = upfix("repair", tree, "--test", PYTEST, "--jobs", 1, "--timeout", 60, "--budget", 120, status=1)
    assert "+        if n < 0:\n" in done.stdout and done.stdout.count("+++") == 1
    assert "Patch 2 (check) passes too" in done.stderr and "+        if n <= 0:\n" in done.stderr
    assert done.stderr.count("inputs that worked before") == 2


def test_code_that_runs_on_import_is_repaired_under_pytest(tmp_path):
    code = "def doubled(n):\n    return n * 3\n\nFOUR = doubled(2)\n"
    tests = "from lib import FOUR, doubled\n\ndef test_four():\n    assert FOUR == 4 and doubled(5) == 10\n"
    tree = write_files(tmp_path, {"lib.py": code, "test_lib.py": tests})
    result = repair(tree, test=PYTEST, jobs=1, timeout=60, budget=240, at=["lib.py:doubled"])
    assert result.method == "fork server in pytest" and result.edits[0].after.decode() == code.replace("3", "2")


@needs("cmake")
@needs("make")
def test_under_cmake_the_failing_program_is_built_and_run_first_and_the_others_must_pass_too(tmp_path):
    cmake = """cmake_minimum_required(VERSION 3.10)
project(list C)
enable_testing()
foreach(name nine colon)
    add_executable(${name} tests/${name}.c)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
"""
    programs = {"nine": "!is_digit('9')", "colon": "is_digit(':') || is_digit('/') || !is_digit('0')"}
    files = {f"tests/{name}.c": f"{HEAD}int main(void) {{ return {body}; }}\n" for name, body in programs.items()}
    tree = write_files(tmp_path, {"CMakeLists.txt": cmake, "list.c": LIBRARY, **files})
    result = repair(tree, build="cmake -B b && cmake --build b", test="cd b && ctest", jobs=1, budget=240)
    assert result.method == "shared build, failing program first"
    assert result.edits[0].after.decode() == LIBRARY.replace("< '9'", "<= '9'")


def test_at_confines_the_edits(tmp_path):
    code = "def pair(x):\n    a = x + 1\n" + "    pass\n" * 5 + "    z = x + 2\n    return a, z\n"
    tree = write_files(tmp_path, {"m.py": code, "check.py": "from m import pair\nassert pair(5) == (6, 3)\n"})
    options = {"test": f"{sys.executable} -S check.py", "jobs": 1}
    assert not repair(tree, at=["m.py:2"], budget=2, **options).edits
    assert repair(tree, at=["m.py:8"], **options).edits[0].after.decode() == code.replace("x + 2", "x - 2")


def test_a_fix_in_the_tree_s_own_history_is_made_again(tmp_path):
    code = "def first(name):\n    return name.split(':')[0]\n\n\ndef last(path):\n    return path.split(':')[1]\n"
    repo = Repo(tmp_path / "app")
    repo.commit("Start", {"lib.py": code, "check.py": "from lib import last\nassert last('a:\u00df') == 'ss'\n"})
    repo.commit("Fix the letter case", {"lib.py": code.replace("name.split", "name.casefold().split")})
    (found, *_) = repair(repo.path, test=f"{sys.executable} -S check.py", jobs=1).candidates
    assert found.kinds[0].startswith("like commit ") and b"path.casefold().split(':')[1]" in found.edits[0].after


def test_an_llm_is_told_the_declarations_and_why_its_candidates_failed(tmp_path, monkeypatch):
    code = "MARK = '!'\n\n\ndef shout(word):\n    return word + MARK\n"
    tree = write_files(tmp_path, {"say.py": code, "check.py": "from say import shout\nassert shout('hi') == 'Hi!'\n"})
    replies = [{"functions": [f"def shout(word):\n    return word.{name}() + MARK"]} for name in ("loud", "title")]
    with mock_llm(*replies, monkeypatch=monkeypatch) as mock:
        result = repair(tree, test=f"{sys.executable} -S check.py", jobs=1)
    assert result.edits[0].after.decode() == code.replace("word +", "word.title() +")
    first, second = mock.prompt(0), mock.prompt(1)
    assert "MARK = '!'" in first and "assert shout('hi')" in first and "loud" not in first
    assert "+    return word.loud() + MARK" in second and "has no attribute 'loud'" in second
