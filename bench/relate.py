"""Times relating and discovery on a real history, beside the git commands that a maintainer would run by hand.

    python bench/relate.py CLONE [--fixes 30]

Each fix is one commit whose subject speaks of fixing, drawn with a fixed seed. The times include git's own.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from upfix.collect.patches import PatchReader
from upfix.git.graph import graph_of
from upfix.git.repository import PUBLISHED, Repository
from upfix.model import Advisory, Fix, Patch, Role
from upfix.relate.pipeline import Relater


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def by_hand(repository: Repository, patch: Patch) -> None:
    """Commits that name it, commits with its subject, and the history of its files."""
    repository.run("log", *PUBLISHED, "--oneline", "-F", f"--grep={patch.commit[:7]}", f"--grep={patch.subject}")
    paths = [file.path for file in patch.files if not file.ancillary]
    repository.run("log", *PUBLISHED, "--oneline", f"--since={patch.committed}", "--", *paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--fixes", type=int, default=30)
    args = parser.parse_args()

    repository = Repository(args.clone)
    reader = PatchReader(repository, "upstream")
    relater = Relater(repository, "upstream", discover=True, read_patch=reader.read)
    reading = seconds(partial(graph_of, repository))
    commits = graph_of(repository).commits
    drawn = [c.id for c in commits.values() if len(c.parents) == 1 and "fix" in c.subject.lower()]
    random.Random(0).shuffle(drawn)
    patches = [p for p in map(reader.read, drawn[: 3 * args.fixes]) if p.role is Role.REQUIRED][: args.fixes + 1]

    first, *ours = (seconds(partial(relater.relate, Fix(Advisory("sample"), (patch,)))) for patch in patches)
    theirs = [seconds(partial(by_hand, repository, patch)) for patch in patches[1:]]
    print(f"{len(commits)} commits, indexed in {reading + first:.2f} s (with the first fix)")
    for name, times in (("upfix", ours), ("git log", theirs)):
        figures = statistics.median(times), statistics.mean(times), max(times)
        print(
            f"{name:8} {len(times)} fixes: median {figures[0]:.3f} s, mean {figures[1]:.3f} s, most {figures[2]:.3f} s"
        )
    print(f"upfix is {sum(theirs) / sum(ours):.1f} times as quick")


if __name__ == "__main__":
    main()
