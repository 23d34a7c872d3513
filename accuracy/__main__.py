"""Chooses cases, runs them and prints the totals: python -m accuracy --clones DIR"""

import argparse
import gc
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

import upfix
from accuracy.cases import FOLDER, PARTS, Backport, Case, Fix, Release, read_cases
from accuracy.clone import find_git_folder
from accuracy.measures import Runner
from accuracy.results import Result, comparison, read_exceptions, read_results, totals
from accuracy.workspace import Workspace

MEASURES = {Backport: ("presence", "port"), Fix: ("older", "later"), Release: ("releases",)}

Job = tuple[str, Callable[[], Iterator[Result]]]
"""A part's name, and the work on one store."""


def parse_arguments() -> argparse.Namespace:
    names = [name for some in MEASURES.values() for name in some]
    parser = argparse.ArgumentParser(prog="python -m accuracy", description="Measure upfix on real fixes.")
    add = parser.add_argument
    add("--clones", type=Path, required=True, help="the folder of OWNER+NAME clones")
    add("--part", choices=PARTS, help="only this part of the project's cases")
    add("--cases", type=Path, action="append", help="a file of cases, in place of the project's; may be repeated")
    add("-m", "--measure", choices=names, action="append", help="may be repeated; by default all")
    add("-k", "--only", default="", metavar="PATTERN", help="only the cases whose id or repository matches")
    add("--failed", type=Path, metavar="OLD", help="only the cases that were not right in these results")
    add("--show", metavar="ID", help="run one case, and print its commands and diffs")
    add("-v", "--verbose", action="count", default=0, help="print the outcomes that are not right; twice, all")
    add("--reveal", action="store_true", help="print single outcomes of the held-out part too")
    add("-j", "--jobs", type=int, default=os.cpu_count())
    add("-o", "--results", type=Path, help="write the outcomes to this file")
    add("--compare", type=Path, metavar="OLD", help="print what changed since these results: a file or a folder")
    add("--exceptions", type=Path, default=FOLDER.parent / "exceptions.toml")
    add("--whole-trees", action="store_true", help="not just headers and the folders of the changed files")
    add("--compilers", action="store_true", help="compile the ports, as `fix` does by default; it is slower")
    add("--work", type=Path, default=Path("build/accuracy"), help="where trees and stores are kept between runs")
    add("--stores", type=Path, help="by default WORK/stores; delete it after a change to how history is indexed")
    add("--seed", type=Path, help="the stores of a run with the same or older code, to copy rather than index again")
    options = parser.parse_args()
    options.measure = options.measure or names
    return options


def plan_jobs(options: argparse.Namespace, runner: Runner) -> tuple[list[Job], set[str]]:
    """The jobs, and the repositories that have no clone."""
    failed = {result.case for result in read_results(options.failed) if result.merit < 1} if options.failed else None

    def is_wanted(name: str, repo: str) -> bool:
        if options.show:
            return bool(name == options.show)
        return bool(re.search(options.only, f"{name} {repo}")) and (failed is None or name in failed)

    def narrowed(case: Case) -> Case | None:
        if not isinstance(case, Release):
            return case if is_wanted(case.id, case.repo) else None
        labels = tuple(label for label in case.fixes if is_wanted(label.id, f"{case.id} {case.repo}"))
        return replace(case, fixes=labels) if labels else None

    jobs: list[Job] = []
    lacking = set()
    for path in options.cases or sorted(FOLDER.glob(f"{options.part or ''}*.jsonl")):
        part = next((part for part in PARTS if path.name.startswith(part)), path.stem)
        by_repo = defaultdict(list)
        for case in read_cases(path):
            if set(MEASURES[type(case)]).intersection(options.measure):
                by_repo[case.repo].append(case)
        for repo, cases in by_repo.items():
            chosen = [case for case in map(narrowed, cases) if case]
            if chosen and not find_git_folder(options.clones, repo):
                lacking.add(repo)
            else:
                jobs += [(part, work) for work in _work_on_project(runner, chosen, cases)]
    return jobs, lacking


def _work_on_project(
    runner: Runner, chosen: Sequence[Case], cases: Sequence[Case]
) -> Iterator[Callable[[], Iterator[Result]]]:
    """Each backport has an upstream of its own, cut off at the fix. The other cases share their project's."""
    yield from (partial(runner.backport, case) for case in chosen if isinstance(case, Backport))
    if fixes := [case for case in chosen if isinstance(case, Fix)]:
        yield partial(runner.fixes, fixes, [case for case in cases if isinstance(case, Fix)])
    if releases := [case for case in chosen if isinstance(case, Release)]:
        yield partial(runner.releases, releases, [case for case in cases if isinstance(case, Release)])


def run_job(job: Job) -> list[Result]:
    gc.set_threshold(50_000)  # as the command does
    part, work = job
    return [replace(result, part=part) for result in work()]


def run_jobs(jobs: Sequence[Job], processes: int) -> Iterator[Result]:
    if processes == 1:
        for job in jobs:
            yield from run_job(job)
        return
    pool = ProcessPoolExecutor(processes)
    try:
        for done in as_completed([pool.submit(run_job, job) for job in jobs]):
            yield from done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> int:
    options, started = parse_arguments(), time.monotonic()
    work = options.work.resolve()
    stores = (options.stores or work / "stores").resolve()
    workspace = Workspace(options.clones, work, stores, options.seed, options.whole_trees)
    jobs, lacking = plan_jobs(
        options, Runner(workspace, options.measure, show=bool(options.show), compilers=options.compilers)
    )
    old = read_results(options.compare) if options.compare else None
    exceptions = read_exceptions(options.exceptions)
    hidden_parts = set() if options.reveal or options.show else {"held-out"}
    if lacking:
        print(f"Left out, as {options.clones} holds no clone: {' '.join(sorted(lacking))}", file=sys.stderr)
    if not jobs:
        print("There is no case to run.", file=sys.stderr)
        return 2

    results = []
    with ExitStack() as stack:
        file = stack.enter_context(options.results.open("wb", buffering=0)) if options.results else None
        for result in run_jobs(jobs, 1 if options.show else options.jobs):
            result = replace(result, exception=exceptions.get((result.case, result.release, result.outcome), ""))
            results.append(result)
            if file:
                file.write(msgspec.json.encode(result) + b"\n")
            is_asked_for = options.show or options.verbose > 1 or (options.verbose and result.merit < 1)
            if is_asked_for and result.part not in hidden_parts:
                print(result.describe(), flush=True)
    if old is not None:
        print(*comparison(old, sorted(results, key=lambda result: result.key), hidden_parts), "Now:", sep="\n")
    print(*totals(results), sep="\n")
    print(f"Measured {Path(upfix.__file__).parent} in {time.monotonic() - started:.0f} s.", file=sys.stderr)
    return 2 if lacking else 0


if __name__ == "__main__":
    sys.exit(main())
