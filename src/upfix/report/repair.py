"""A repair, and the measures of the search and of its models, as text and JSON."""

from collections.abc import Iterator
from statistics import median
from typing import TYPE_CHECKING

from rich.table import Table

from upfix.code.diff import unified_diff
from upfix.repair.result import Repair, RepairStatus
from upfix.report.console import console
from upfix.report.diff import print_diff
from upfix.report.plain import one_line, printable

if TYPE_CHECKING:
    from upfix.api.naturalness import Measured
    from upfix.api.repair_tasks import Evaluation


def repair_json(result: Repair) -> dict[str, object]:
    candidates = [
        {
            "diff": unified_diff(candidate.edits).decode(errors="replace"),
            "files": [edit.path for edit in candidate.edits],
            "edits": candidate.kinds,
            "evidence": candidate.evidence,
            "tested": result.status is RepairStatus.PLAUSIBLE,
        }
        for candidate in result.candidates
    ]
    fields = ("clean", "written", "checks", "notes", "suspects", "method", "variants", "variants_to_first", "seconds")
    diff = unified_diff(result.edits).decode(errors="replace")
    head = {"status": result.status, "diff": diff, "candidates": candidates, "sandbox": result.sandbox}
    return head | {name: getattr(result, name) for name in fields}


def print_repair(result: Repair) -> None:
    """Diffs go to standard output, and what is known of them to standard error.

    So do the rivals of a patch that passes: standard output stays one patch, which can be applied.
    """
    if result.status is RepairStatus.UNTESTED:
        for number, candidate in enumerate(result.candidates, 1):
            print(one_line(f"# Candidate {number}, untested ({', '.join(candidate.kinds)})"), flush=True)
            print_diff(unified_diff(candidate.edits))
    elif result.edits:
        print_diff(unified_diff(result.edits))
    for line in (*map(one_line, _summary(result)), *_rivals(result)):
        console(stderr=True).print(printable(line), soft_wrap=True)
    _print_notes(result.notes)


def _rivals(result: Repair) -> Iterator[str]:
    for number, candidate in enumerate(result.candidates[1:] if result.edits else (), 2):
        yield f"Patch {number} ({', '.join(candidate.kinds)}) passes too, but is less likely:"
        yield from (
            unified_diff(candidate.edits).decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
        )
        yield from (f"- {check}" for check in candidate.evidence)


def _print_notes(notes: tuple[str, ...]) -> None:
    for note in notes:
        console(stderr=True).print(one_line(f"Note: {note.removesuffix('.')}."), soft_wrap=True)


def _summary(result: Repair) -> list[str]:
    effort = f"{result.variants:,} variants in {result.seconds:.1f} s"
    match result.status:
        case RepairStatus.NOTHING_FAILS:
            return ["All tests pass already, so there is nothing to repair. Add a test that shows the fault."]
        case RepairStatus.UNTESTED if result.candidates:
            return ["These candidates parse, but are untested. Give --build and --test to have them tried."]
        case RepairStatus.UNTESTED:
            return ["No candidate that parses was proposed."]
        case RepairStatus.NOT_FOUND:
            return [
                f"No repair found: {effort}. Most suspect: {', '.join(result.suspects)}.",
                "Try --at FILE:LINE, or a larger --budget.",
            ]
    return [
        f"This patch ({', '.join(result.candidates[0].kinds)}) was found after {effort}. It passed these checks:",
        *(f"- {check}" for check in result.checks),
        f"Review it: it may still be wrong. {'It is written.' if result.written else 'Only --write applies it.'}",
    ]


def print_evaluation(evaluation: "Evaluation") -> None:
    table = Table("Task", "Result", "Held-back tests", "Variants to first", "Seconds", box=None)
    for task in evaluation.tasks:
        held_back = {True: "pass", False: "fail", None: ""}[task.correct]
        result = one_line(task.error or task.status.replace("_", " "))
        table.add_row(one_line(task.name), result, held_back, str(task.variants_to_first or ""), f"{task.seconds:.1f}")
    console().print(table)
    total = f"{len(evaluation.tasks)} tasks: {evaluation.plausible} plausible, "
    total += f"{evaluation.correct} of them correct by the held-back tests."
    firsts = [task.variants_to_first for task in evaluation.tasks if task.variants_to_first and task.diff]
    console().print(total + (f" Median variants to the first repair: {median(firsts):g}." if firsts else ""))
    _print_notes(evaluation.notes)


def print_naturalness(measured: "Measured") -> None:
    scores = Table("Tokens in", "Tokens out", "Acc", "Prec", box=None)
    for row in measured.table:
        scores.add_row(str(row.tokens_in), str(row.tokens_out), f"{row.acc:.2f}", f"{row.prec:.2f}")
    steps = max(map(len, measured.similarity.values()))
    similarity = Table("Similarity after mutations", *(str(n + 1) for n in range(steps)), box=None)
    for name, means in measured.similarity.items():
        similarity.add_row(one_line(name), *(f"{mean:.3f}" for mean in means))
    console().print(scores, "", similarity)
    console(stderr=True).print(
        f"Measured on {measured.programs} programs; {measured.left_out} that were trained on are left out."
    )
