"""Variants a second on one core: upfix's search, against a loop that builds each with gcc and runs all its tests.

    python bench/repair.py [SECONDS]

The programs are generated, and their cases cannot be met, so that the search uses its whole budget. upfix's time is
that of the whole command, with its start, its builds and its coverage run.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import UPFIX

from upfix.repair.wander import random_walk

CASES = 8
FUNCTION = """static int step{n}(int a, int b) {{
    int sum = 0, i;
    if (a > b && b > {n})
        return a - b;
    for (i = 0; i < a % 7; i++) {{
        if (i % 2 == 0)
            sum += b;
        else
            sum -= 1;
    }}
    return sum + a;
}}
"""


def write_task(tree: Path, functions: int) -> None:
    calls = "".join(f"    a = step{n}(a, b) % 1000;\n" for n in range(functions))
    main = f'int main(void) {{\n    int a, b;\n    scanf("%d %d", &a, &b);\n{calls}    printf("%d\\n", a);\n}}\n'
    (tree / "cases").mkdir(parents=True)
    (tree / "a.c").write_text("#include <stdio.h>\n" + "".join(FUNCTION.format(n=n) for n in range(functions)) + main)
    chance = random.Random(0)
    for n in range(CASES):
        (tree / f"cases/{n}.in").write_text(f"{chance.randrange(99)} {chance.randrange(99)}\n")
        (tree / f"cases/{n}.out").write_text(f"{chance.randrange(10**9)}\n")


def plain_loop(tree: Path, build: str, seconds: float) -> float:
    source, chance = (tree / "a.c").read_bytes(), random.Random(0)
    variants = [next(random_walk("a.c", source, 1, chance)) for _ in range(20)]
    work = shutil.copytree(tree, tree.with_name("loop"), dirs_exist_ok=True)
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        (work / "a.c").write_bytes(variants[done % len(variants)])
        if subprocess.run(build.split(), cwd=work, capture_output=True).returncode == 0:
            for case in work.glob("cases/*.in"):
                subprocess.run("./a", cwd=work, input=case.read_bytes(), capture_output=True, timeout=10)
        done += 1
    return done / (time.perf_counter() - start)


def search(tree: Path, build: str, seconds: float, path: str) -> tuple[float, str]:
    options = ["--build", build, "--cases", str(tree / "cases"), "--budget", str(seconds), "--jobs", "1"]
    environment = os.environ | {"PATH": path, "UPFIX_HOME": str(tree.with_name("home")), "UPFIX_LLM_URL": ""}
    start = time.perf_counter()
    done = subprocess.run([*UPFIX, "repair", tree, *options, "--format", "json"], env=environment, capture_output=True)
    result = json.loads(done.stdout)
    return result["variants"] / (time.perf_counter() - start), result["method"]


def path_without_tcc(folder: Path) -> str:
    folder.mkdir()
    for name in ("sh", "env", "true", "find", "rm", "bwrap", "gcc", "cc", "as", "ld", "gcov"):
        if program := shutil.which(name):
            (folder / name).symlink_to(program)
    return str(folder)


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 10
    plain, sanitized = "gcc a.c -o a", "gcc -g -fsanitize=address a.c -o a"
    with tempfile.TemporaryDirectory() as scratch:
        usual, bare = os.environ["PATH"], path_without_tcc(Path(scratch, "bin"))
        rows = ((2, plain, usual), (20, plain, usual), (2, plain, bare), (2, sanitized, usual))
        for row, (functions, build, path) in enumerate(rows):
            write_task(tree := Path(scratch, str(row), "tree"), functions)
            loop = plain_loop(tree, build, seconds / 5)
            ours, method = search(tree, build, seconds, path)
            lines = (tree / "a.c").read_text().count("\n")
            print(
                f"{lines:4} lines  {build:35} {method:26} {ours:6.0f}/s  loop {loop:5.1f}/s  {ours / loop:4.0f} times"
            )


if __name__ == "__main__":
    main()
