"""Times the site's pages on a generated store, at rest and while `collect` writes to it.

python bench/site.py [--advisories N ...] [--requests N]
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median, quantiles
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory

import httpx2
import pygit2
from timing import UPFIX, environment, serving

from upfix.api.search import SEVERITIES
from upfix.dataset.weaknesses import CWE_NAMES
from upfix.model import Advisory, FileChange, Fix, Patch, Relation, RelationType
from upfix.store.contents import put_contents
from upfix.store.database import open_store
from upfix.store.fixes import put_fix

CWES = list(CWE_NAMES)
RELATIONS = [kind for kind in RelationType if kind is not RelationType.SEPARATION]
WORDS = [*" ".join(CWE_NAMES.values()).split(), *(f"word{n}" for n in range(5000))]
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]
TEXT = random.Random(0).choices(WORDS, WEIGHTS, k=200_000)
FUNCTION = "static int step_{0}(char *text, int size)\n{{\n{1}    return copy(text, size + {0}); /* {2} */\n}}\n\n"


def words(rng: random.Random, count: int) -> str:
    start = rng.randrange(len(TEXT) - count)
    return " ".join(TEXT[start : start + count])


def name(number: int) -> str:
    return f"CVE-{2000 + number % 25}-{10_000 + number}"


def changes(rng: random.Random) -> Iterator[tuple[FileChange, list[tuple[str, bytes]]]]:
    """Files of 1,800 lines, with checks added to a few functions."""
    for number in range(500):
        notes, guarded = [words(rng, 4) for _ in range(360)], rng.sample(range(360), rng.choice((1, 1, 2, 3, 10)))
        sides = (
            "".join(FUNCTION.format(n, check * (n in guarded), note) for n, note in enumerate(notes)).encode()
            for check in ("", "    if (size < 0)\n        return -1;\n")
        )
        contents = [(str(pygit2.hash(side)), side) for side in sides]
        path, functions = f"src/file{number}.c", tuple(f"step_{n}" for n in guarded)
        yield FileChange(path, path, contents[0][0], contents[1][0], functions=functions), contents


def fill(home: Path, advisories: int) -> None:
    rng = random.Random(1)
    files, contents = zip(*changes(rng), strict=True)
    with open_store(home) as store, store.transaction():
        put_contents(store, (content for pair in contents for content in pair))
        for number in range(advisories):
            upstream = f"https://git.example.org/owner/project{int(rng.paretovariate(0.3)) % 8000}"
            commits = [rng.randbytes(20).hex() for _ in range(rng.choices((1, 2, 3, 7), (70, 18, 9, 3))[0])]
            touched = (tuple(rng.sample(files, rng.choice((1, 1, 2, 3)))) for _ in commits)
            patches = (
                Patch(commit, upstream, (), "Test <test@example.org>", "", 0, words(rng, 8), own, branches=("main",))
                for commit, own in zip(commits, touched, strict=True)
            )
            relations = (Relation(rng.choice(RELATIONS), commits[0], (other,)) for other in commits[1:])
            facts = {"cvss": rng.randrange(10, 101) / 10, "published": f"{2000 + number % 25}-{1 + number % 12:02}-01"}
            advisory = Advisory(name(number), description=words(rng, 50), cwes=(rng.choice(CWES),), **facts)
            put_fix(store, Fix(advisory, tuple(patches), tuple(relations)))


def addresses(rng: random.Random, advisories: int) -> dict[str, Callable[[], str]]:
    searches = (
        lambda: f"page={rng.randrange(1, advisories // 50)}",
        lambda: f"q={name(rng.randrange(advisories))}",
        lambda: f"q={words(rng, 1)}",
        lambda: f"q={words(rng, 2)}&order=severity",
        lambda: f"project=project{rng.randrange(1, 100)}",
        lambda: f"cwe={rng.choice(CWES)}&severity={rng.choice(SEVERITIES)}",
        lambda: f"language=C&relation={rng.choice(RELATIONS)}",
    )
    return {"search": lambda: f"?{rng.choice(searches)()}", "fix": lambda: f"fixes/{name(rng.randrange(advisories))}"}


def report(label: str, client: httpx2.Client, advisories: int, going: Callable[[int], bool]) -> None:
    pages = addresses(random.Random(label), advisories)
    times: dict[str, list[float]] = {page: [] for page in pages}
    while going(len(times["fix"])):
        for page, address in pages.items():
            start = time.perf_counter()
            client.get(address()).raise_for_status()
            times[page].append((time.perf_counter() - start) * 1000)
    for page, taken in times.items():
        figures = f"median {median(taken):5.1f} ms, 95th percentile {quantiles(taken, n=20)[-1]:5.1f} ms"
        print(f"{advisories:7,} advisories, {label:16} {page:6} {len(taken):4} requests: {figures}", flush=True)


def measure(folder: Path, advisories: int, requests: int) -> None:
    fill(folder, advisories)
    rng = random.Random(2)
    records = ({"id": name(advisories + n), "modified": "2024-01-01", "details": words(rng, 50)} for n in range(10_000))
    (feed := folder / "new.json").write_text(json.dumps(list(records)))
    with serving(home=folder) as (address, _), httpx2.Client(base_url=address, trust_env=False, timeout=60) as client:
        report("at rest", client, advisories, lambda done: done < requests)
        with Popen([*UPFIX, "collect", feed], env=environment(folder), stdout=DEVNULL, stderr=DEVNULL) as run:
            report("during collect", client, advisories, lambda _: run.poll() is None)
        if (total := client.get("api/fixes").json()["total"]) != advisories + 10_000:
            raise SystemExit(f"collect left {total} advisories")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--advisories", type=int, nargs="+", default=[4_000, 40_000])
    parser.add_argument("--requests", type=int, default=300)
    options = parser.parse_args()
    for size in options.advisories:
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), size, options.requests)
