"""Variants a second on one core: upfix's search, against a loop that builds each with gcc and runs all its tests.

    python bench/repair.py [SECONDS]

The programs are generated, and their cases cannot be met, so that the search uses its whole budget. upfix's time is
that of the whole command, with its start, its builds and its coverage run.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from example import write_task
from peers import build_loop
from timing import UPFIX, environment


def search(tree: Path, build: str, seconds: float, path: str) -> tuple[float, str]:
    options = ["--build", build, "--cases", str(tree / "cases"), "--budget", str(seconds), "--jobs", "1"]
    settings = environment(tree.with_name("home")) | {"PATH": path, "UPFIX_LLM_URL": ""}
    start = time.perf_counter()
    done = subprocess.run([*UPFIX, "repair", tree, *options, "--format", "json"], env=settings, capture_output=True)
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
            start = time.perf_counter()
            loop = build_loop(tree, tree.with_name("loop"), build) / (time.perf_counter() - start)
            ours, method = search(tree, build, seconds, path)
            lines = (tree / "a.c").read_text().count("\n")
            print(
                f"{lines:4} lines  {build:35} {method:26} {ours:6.0f}/s  loop {loop:5.1f}/s  {ours / loop:4.0f} times"
            )


if __name__ == "__main__":
    main()
