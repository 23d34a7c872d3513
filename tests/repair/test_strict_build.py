"""Patches that pass by luck, and patches that are larger than they need be."""

from contextlib import closing
from functools import partial

import pytest
from support import needs, write_files

from upfix.api.repair import repair
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.running.workspace import Workspace
from upfix.repair.strict_build import StrictBuild, StrictResult
from upfix.repair.task import Case, Task

pytestmark = needs("gcc")

MAIN = """#include <stdio.h>
#include <stdlib.h>
int sum(const int *, int);
int main(int count, char **words) {
    int values[9];
    for (int i = 1; i < count; i++) values[i - 1] = atoi(words[i]);
    printf("%d\\n", sum(values, count - 1));
    return 0;
}
"""
SUM = """int sum(const int *values, int count) {
    int total;
    total = 0;
    for (int i = 1; i < count; i++)
        total += values[i];
    return total;
}
"""
MENDED = SUM.replace("i = 1", "i = 0")
BUILD, TEST = "gcc main.c sum.c -o prog", '[ "$(./prog)" = 0 ] && [ "$(./prog 1 2 3 2>&-)" = 6 ]'


@pytest.fixture(scope="module")
def strict_build(tmp_path_factory):
    tree = write_files(tmp_path_factory.mktemp("sum"), {"main.c": MAIN, "sum.c": SUM})
    new_workspace = partial(Workspace, Task(tree, BUILD, TEST, (Case(TEST),)))
    with closing(new_workspace()) as workspace:
        return StrictBuild(Diagnosis(workspace, new_workspace, ()))


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        ({"main.c": MAIN.replace(" - 1", " + 1")}, "never set"),
        ({"sum.c": MENDED.replace("total = 0;", "")}, "uninitialized"),
        (
            {
                "sum.c": MENDED.replace(
                    "int total;", "int total, *p = (int *)values; if (count && p[9] == 77) return 0;"
                )
            },
            "bounds",
        ),
        ({"sum.c": MENDED, "main.c": MAIN.replace("%d", "%ld")}, "expects argument"),
    ],
)
def test_undefined_behaviour_that_a_patch_adds_is_seen(strict_build, files, sign):
    assert sign in strict_build.check({path: code.encode() for path, code in files.items()}).added


def test_one_token_is_changed_where_that_is_enough(tmp_path):
    # With the array cleared, shifting both indexes passes too.
    tree = write_files(tmp_path, {"main.c": MAIN.replace("[9]", "[9] = {0}"), "sum.c": SUM})
    result = repair(tree, build=BUILD, test=TEST, jobs=1)
    assert [edit.after.decode() for edit in result.edits] == [MENDED]
    assert "no new undefined behaviour" in result.checks[-1]


def test_a_patch_that_passes_by_reading_past_an_array_is_not_offered(tmp_path):
    code = """#include <stdlib.h>
int pick(int at) {
    int *table = calloc(3, sizeof(int));
    table[2] = 5;
    return table[at];
}
"""
    test = "int pick(int);\nint main(void) { return pick(2) != 0; }\n"
    tree = write_files(tmp_path, {"pick.c": code, "tests/t.c": test})

    def reads_on(edits):
        return b"[at + 1]" in edits[0].after or b"[at - 1]" in edits[0].after

    result = repair(tree, build="gcc pick.c tests/t.c -o t", test="./t", at=["pick.c:5"], jobs=1, accept=reads_on)
    assert b"[at - 1]" in result.edits[0].after
    assert any("adds undefined behaviour" in note for note in result.notes)


def test_undefined_behaviour_that_was_there_is_named_and_not_held_against_a_patch(tmp_path):
    main = MAIN.replace("    printf", "    volatile int hash = 1 << 30;\n    hash *= 4;\n    printf")
    new_workspace = partial(
        Workspace, Task(write_files(tmp_path, {"main.c": main, "sum.c": SUM}), BUILD, TEST, (Case(TEST),))
    )
    with closing(new_workspace()) as workspace:
        result = StrictBuild(Diagnosis(workspace, new_workspace, ())).check({"sum.c": MENDED.encode()})
    assert result == StrictResult(kept="a sanitizer reports a fault (overflow)")
