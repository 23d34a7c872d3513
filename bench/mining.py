"""Mines diffs, sources and changed functions from scattered commits, with upfix and with PyDriller.

python bench/mining.py CLONE... --peer-python VENV/bin/python [--commits 200]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import PYDRILLER
from timing import UPFIX, timed

URL = "https://example.org/bench/upstream"


def scattered(clone: Path, number: int) -> list[str]:
    command = ["git", "-C", str(clone), "rev-list", "--no-merges", "--min-parents=1", "HEAD"]
    commits = subprocess.check_output(command, text=True).split()
    return commits[:: max(len(commits) // number, 1)][:number]


def compare(source: Path, number: int, peer_python: str, scratch: Path) -> None:
    # PyDriller writes to a clone's settings, so both tools get a clone that borrows the objects.
    clone, listing, home = scratch / "clone", scratch / "list.csv", scratch / "home"
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", source, clone], check=True)
    commits = scattered(clone, number)
    listing.write_text("id,link\n" + "".join(f"BENCH-{n},{URL}/commit/{name}\n" for n, name in enumerate(commits)))
    collect = (*UPFIX, "collect", listing, "--upstream", f"{URL}={clone}", "--listed-only")
    ours = timed(*collect, home=home, statuses=(0,))
    one_core = timed(*collect, "--jobs", 1, home=scratch / "one-core", statuses=(0,))
    export = timed(*UPFIX, "export", "--level", "file", home=home, statuses=(0,))
    peer = timed(peer_python, "-c", PYDRILLER, clone, *commits, statuses=(0,))
    print(f"{source}: {len(commits)} commits")
    print(f"  PyDriller               {peer}")
    print(f"  upfix collect           {ours}  {peer.seconds / ours.seconds:5.1f} times as fast")
    print(f"  upfix collect --jobs 1  {one_core}  {peer.seconds / one_core.seconds:5.1f} times as fast")
    print(f"  upfix export            {export}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has PyDriller")
    arguments = parser.parse_args()
    for clone in arguments.clones:
        with tempfile.TemporaryDirectory() as scratch:
            compare(clone, arguments.commits, arguments.peer_python, Path(scratch))


if __name__ == "__main__":
    main()
