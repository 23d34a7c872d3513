"""Times `upfix collect`, first and repeated, and searches of the store that it fills.

python bench/collect.py [--advisories FOLDER] [--upstream CLONE]...

With no folder, it writes 4,000 and then 40,000 CVE JSON 5 records of its own.
"""

import argparse
import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

from example import write_records
from timing import UPFIX, timed

from upfix.store.database import open_store
from upfix.store.fixes import count_by, count_fixes, search_fixes

QUERIES = {
    "first page": search_fixes,
    "by severity, page 200": partial(search_fixes, order="severity", offset=10_000),
    "a common word": partial(search_fixes, text="the"),
    "the start of an id": partial(search_fixes, text="CVE-20"),
    "a word, a CWE and a severity": partial(
        search_fixes, text="overflow", facets={"cwe": "CWE-787", "severity": "high"}
    ),
    "counts by CWE": partial(count_by, facet="cwe"),
}


def collect_twice(home: Path, *arguments: object) -> None:
    first, second = (timed(*UPFIX, "collect", *arguments, home=home, statuses=(0,)) for _ in range(2))
    with open_store(home) as store:
        print(
            f"{count_fixes(store):6} advisories: first {first}, second {second} ({second.seconds / first.seconds:.0%})"
        )


def search(home: Path) -> None:
    with open_store(home) as store:
        for name, query in QUERIES.items():
            print(
                f"{1000 * statistics.median(timeit.repeat(partial(query, store), number=1, repeat=7)):10.1f} ms  {name}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--advisories", type=Path)
    parser.add_argument("--upstream", action="append", default=[])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        generated = (write_records(Path(scratch, f"feed-{count}"), count) for count in (4_000, 40_000))
        for number, folder in enumerate([arguments.advisories] if arguments.advisories else generated):
            collect_twice(home := Path(scratch, f"feed-home-{number}"), folder)
            search(home)
        for number, upstream in enumerate(arguments.upstream):
            print(upstream)
            collect_twice(Path(scratch, f"history-home-{number}"), "--upstream", upstream)


if __name__ == "__main__":
    main()
