"""The summary of a run of `collect`."""

import sys

from upfix.api.collector import Collected
from upfix.report.plain import one_line

_MOST_PROBLEMS = 50


def print_collected(result: Collected) -> None:
    lines = [f"upfix: {one_line(problem)}" for problem in result.problems[:_MOST_PROBLEMS]]
    if (more := len(result.problems) - _MOST_PROBLEMS) > 0:
        lines.append(f"upfix: and {more} more; --format json lists them all")
    if result.stored or result.unchanged or not result.problems:
        lines.append(f"{result.stored} stored, {result.unchanged} unchanged.")
        if result.skipped:
            lines.append("Skipped, or kept without all of its patches, because:")
            lines += [f"{count:8}  {one_line(reason)}" for reason, count in result.skipped.items()]
    if result.not_asked_for:
        lines.append(f"Upstream's history names {result.not_asked_for} more. To add them, run this with no source.")
    if result.stored or result.unchanged:
        lines.append("Next: upfix scan TREE")
    print("\n".join(lines), file=sys.stderr)
