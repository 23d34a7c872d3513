"""The checks that a patch passed, and those that could not run or not judge all of it."""

from collections.abc import Sequence

from rich.console import Console

from upfix.report.plain import one_line
from upfix.report.prose import print_wrapped
from upfix.results import CheckOutcome, CheckResult

_INDENT = 14
_WORDS = {CheckOutcome.PARTIAL: "checked in part", CheckOutcome.NOT_RUN: "not run", CheckOutcome.FAILED: "failed"}


def print_checks(out: Console, results: Sequence[CheckResult]) -> None:
    others = [result for result in results if result.outcome is not CheckOutcome.PASSED]
    if passed := sorted({result.name for result in results} - {result.name for result in others}):
        print_wrapped(out, f"passed: {', '.join(passed)}", _INDENT, "dim")
    for line in dict.fromkeys(f"{_WORDS[result.outcome]}: {result.name}: {result.detail}" for result in others):
        print_wrapped(out, one_line(line), _INDENT, "yellow")
