"""A program for each weakness, repaired from its sanitizer's report and tried on inputs that the search never saw."""

import subprocess

import pytest
from support import needs, upfix_json, write_files

BUILD = "gcc -g -Wextra -Werror -fsanitize=address,undefined prog.c -o prog"
HEAD = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\n"
MAIN = """
int main(void) {
    int a, b;
    if (scanf("%d %d", &a, &b) != 2)
        return 2;
    printf("%lld\\n", (long long)work(a, b));
    return 0;
}
"""

WRITE = """static int work(int slot, int value) {
    int table[8] = {0};
    if (value < 0)
        return -1;
    table[slot] = value;
    return table[0] + 2 * table[7];
}
"""
READ = """static int work(int count, int step) {
    int *values = calloc(count, sizeof(int)), sum = 0;
    for (int i = 0; i < count; i++)
        values[i] = i * step;
    for (int i = 0; i <= count; i++)
        sum += values[i];
    free(values);
    return sum;
}
"""
NULL = """struct item { int key, price; };
static struct item items[] = {{1, 30}, {2, 50}};

static struct item *find(int key) {
    for (int i = 0; i < 2; i++)
        if (items[i].key == key)
            return &items[i];
    return NULL;
}

static int work(int key, int count) {
    struct item *found = find(key);
    int total = -1;
    if (count < 0)
        goto done;
    total = found->price * count;
done:
    return total;
}
"""
OVERFLOW = """static int work(int width, int height) {
    if (width < 0 || height < 0)
        return -1;
    return width * height;
}
"""
NARROW = """static long long work(int width, int height) {
    int area = width * height;
    return area;
}
"""
DIVISOR = """static int work(int total, int parts) {
    if (total < 0)
        return -7;
    return total / parts;
}
"""
FREED = """struct node { int value; struct node *next; };

static int work(int count, int step) {
    struct node *head = NULL;
    int sum = 0;
    for (int i = 0; i < count; i++) {
        struct node *made = malloc(sizeof *made);
        made->value = i * step;
        made->next = head;
        head = made;
    }
    for (struct node *at = head; at; at = at->next) {
        sum += at->value;
        free(at);
    }
    return sum;
}
"""
PROGRAMS = {
    "CWE-787": (WRITE, {"0 5": 5, "7 2": 4, "8 1": -1}, {"-1 1": -1, "99 1": -1, "3 3": 0}),
    "CWE-125": (READ, {"3 2": 6, "4 1": 6}, {"1 9": 0, "5 1": 10}),
    "CWE-476": (NULL, {"1 2": 60, "9 2": -1}, {"2 3": 150, "0 0": -1}),
    "CWE-190": (OVERFLOW, {"3 4": 12, "5 0": 0, "70000 70000": -1}, {"2 2000000000": -1, "1 70000": 70000}),
    "CWE-190-wider": (NARROW, {"3 4": 12, "70000 70000": 4900000000}, {"2 2000000000": 4000000000}),
    "CWE-369": (DIVISOR, {"8 2": 4, "8 0": -7}, {"0 0": -7, "9 -3": -3}),
    "CWE-416": (FREED, {"0 1": 0, "3 2": 6}, {"5 1": 10}),
}


@needs("gcc")
@pytest.mark.parametrize("weakness", PROGRAMS)
def test_a_weakness_is_repaired_from_its_report(weakness, tmp_path):
    code, shown, held_back = PROGRAMS[weakness]
    tree = write_files(tmp_path, {"prog.c": HEAD + code + MAIN})
    for number, (given, answer) in enumerate(shown.items()):
        write_files(tree, {f"tests/{number}.in": given, f"tests/{number}.out": f"{answer}\n"})
    result = upfix_json(
        "repair", tree, "--build", BUILD, "--cases", tree / "tests", "--jobs", 1, "--budget", 25, "--write", status=0
    )
    assert result["written"]
    subprocess.run(BUILD, shell=True, cwd=tree, check=True)
    for given, answer in held_back.items():
        run = subprocess.run("./prog", cwd=tree, input=given, capture_output=True, text=True)
        assert (run.stdout, run.stderr) == (f"{answer}\n", ""), result["diff"]
