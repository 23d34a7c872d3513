"""Times the main commands on a generated upstream, at one size and at ten times that, then runs the other benchmarks
that need no outside data. Each command is a thin call of its library function, so only start-up tells them apart.

    python bench/everything.py [--only-main]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from example import build_tree, build_upstream
from timing import UPFIX, Timing, timed

SIZES = ((6, 10), (60, 100))
"""Fixes, and megabytes of tree."""


def measure(folder: Path, fixes: int, megabytes: int) -> dict[str, Timing]:
    tree = build_tree(folder / "tree", build_upstream(folder, fixes), megabytes)
    home, pack = folder / "home", folder / "fixes.pack"
    commands = {
        "--help": ["--help"],
        "collect": ["collect", "--upstream", folder / "upstream"],
        "scan, indexing": ["scan", tree],
        "scan": ["scan", tree],
        "show": ["show", "CVE-2099-1000"],
        "stats": ["stats"],
        "export pairs": ["export", "--format", "pairs", "-o", folder / "pairs.jsonl"],
        "export pack": ["export", "--format", "pack", "-o", pack],
        "export site": ["export", "--format", "site", folder / "site"],
        "fix": ["fix", tree],
        "fix --write": ["fix", tree, "--write"],
    }
    timings = {name: timed(*UPFIX, *arguments, home=home) for name, arguments in commands.items()}
    timings["import"] = timed(*UPFIX, "import", pack, home=folder / "other")
    return timings | {"tar | gzip -1": timed("sh", "-c", 'tar -c -C "$0" . | gzip -1', tree)}


def main() -> None:
    columns = []
    for fixes, megabytes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), fixes, megabytes))
    print(f"{'':16}", *(f"{f'{fixes} fixes, {megabytes} MB':>20}" for fixes, megabytes in SIZES))
    for name in columns[0]:
        print(f"{name:16}", *(f"{column[name]!s:>20}" for column in columns), flush=True)
    for script in () if "--only-main" in sys.argv else ("collect.py", "repair.py", "site.py"):
        print(f"\n{script}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script)], check=True)


if __name__ == "__main__":
    main()
