"""What users would run in upfix's place, where that is more than a line of shell."""

import random
import shutil
import subprocess
from pathlib import Path

from example import SUITES

PYDRILLER = """
import sys
from pydriller import Git

repository = Git(sys.argv[1])
for name in sys.argv[2:]:
    for file in repository.get_commit(name).modified_files:
        try:
            file.diff, file.source_code_before, file.source_code, file.changed_methods
        except ValueError:  # a submodule
            pass
"""
"""Given a clone and commits, it extracts their diffs, sources and changed functions."""


def build_loop(tree: Path, work: Path, build: str, variants: int = 20) -> int:
    """Build so many variants of `a.c`, and run all the cases on each. Each differs from it in one digit."""
    source, chance = (tree / "a.c").read_text(), random.Random(0)
    shutil.copytree(tree, work)
    for _ in range(variants):
        (work / "a.c").write_text(source.replace("% 7", f"% {chance.randrange(1, 10)}", 1))
        subprocess.run(build.split(), cwd=work, check=True, capture_output=True)
        for case in work.glob("cases/*.in"):
            subprocess.run("./a", cwd=work, input=case.read_bytes(), capture_output=True)
    return variants


def suite_loop(tree: Path, work: Path, variants: int = 3) -> int:
    """As `build_loop`, for one of `example.SUITES`. All builds but the first are incremental."""
    (build, test, name), chance = SUITES[tree.name], random.Random(0)
    shutil.copytree(tree, work, dirs_exist_ok=True)
    for _ in range(variants):
        (work / name).write_text((tree / name).read_text().replace("% 7", f"% {chance.randrange(1, 10)}", 1))
        subprocess.run(f"{build or 'true'} && {test}", shell=True, cwd=work, capture_output=True)
    return variants
