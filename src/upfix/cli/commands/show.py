"""`upfix show`, `upfix correct` and `upfix eval relations`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from upfix.cli.options import Offline, TextOrJson, Upstreams, stored_ids
from upfix.errors import InputError
from upfix.model import RelationType, Role

if TYPE_CHECKING:
    from upfix.api.show import Shown

Id = Annotated[
    str,
    typer.Argument(metavar="ID", help="An advisory's id or alias, or an upstream commit.", autocompletion=stored_ids),
]


def show(
    name: Id,
    branch: Annotated[str, typer.Option(metavar="NAME", help="Plan with the mirrors on this upstream branch.")] = "",
    upstreams: Upstreams = None,
    output_format: Annotated[
        Literal["text", "json", "svg", "dot", "mermaid"], typer.Option("--format", help="How to print the result.")
    ] = "text",
    offline: Offline = False,
) -> None:
    """Explain a fix: its patches, their relations, and the order to apply them in."""
    from upfix.api import show as api
    from upfix.report.console import progress_bar

    with progress_bar() as progress:
        shown = api.show(name, branch=branch, upstreams=upstreams or (), offline=offline, progress=progress)
    _print(shown, output_format)


def correct(
    name: Id,
    commits: Annotated[list[str] | None, typer.Argument(metavar="[COMMIT]...", show_default=False)] = None,
    add: Annotated[bool, typer.Option("--add", help="Add these upstream commits as patches.")] = False,
    confirm: Annotated[bool, typer.Option("--confirm", help="Confirm these inferred patches.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Drop these patches or suggestions.")] = False,
    role: Annotated[Role | None, typer.Option(case_sensitive=False, help="Give these patches a role.")] = None,
    relation: Annotated[
        RelationType | None,
        typer.Option(case_sensitive=False, help="Relate these patches. Name the merge, or the earlier patch, first."),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Forget the corrections to these commits.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Forget all corrections to this fix.")] = False,
    upstreams: Upstreams = None,
    output_format: TextOrJson = "text",
    offline: Offline = False,
) -> None:
    """Add, confirm or drop patches, or correct a role or a relation. This outlasts the next collection."""
    from upfix.api import corrections as api
    from upfix.api.show import show as shown
    from upfix.report.console import progress_bar

    if sum(map(bool, (add, confirm, drop, role, relation, undo, reset))) != 1 or reset == bool(commits):
        raise InputError(
            "give commits with one of --add, --confirm, --drop, --role, --relation and --undo, or --reset alone"
        )
    if upstreams and not add:
        raise InputError("--upstream goes with --add")
    if reset:
        api.reset(name)
    elif undo:
        api.undo(name, commits or ())
    elif relation:
        api.set_relation(name, relation, commits or ())
    elif role:
        api.set_role(name, commits or (), role)
    elif confirm:
        api.confirm_patches(name, commits or ())
    elif add:
        with progress_bar() as progress:
            api.add_patches(name, commits or (), upstreams=upstreams or (), offline=offline, progress=progress)
    else:
        api.drop_patches(name, commits or ())
    _print(shown(name), output_format)


def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines: id, repo, commits and relations.")],
    clones: Annotated[Path, typer.Option(metavar="DIR", help="Holds each repository at or just below OWNER+NAME.")],
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", help="git, llm, no-examples, phase-3-only or bare. May be repeated."),
    ] = None,
    output_format: TextOrJson = "text",
    offline: Offline = False,
) -> None:
    """Measure relations against labels: from git and, with UPFIX_LLM_URL set, from the model and its ablations."""
    from upfix.api.relate import evaluate_relations
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.prose import print_wrapped
    from upfix.report.show import print_evaluation

    with progress_bar() as progress:
        evaluation = evaluate_relations(labels, clones, methods or (), offline=offline, progress=progress)
    if output_format == "json":
        print_json(evaluation)
    else:
        print_evaluation(console(), evaluation)
    for name, reason in evaluation.left_out.items():
        print_wrapped(console(stderr=True), f"Left out {name}: {reason}")


def _print(shown: "Shown", output_format: str) -> None:
    from upfix.report.console import console, print_json
    from upfix.report.graph import to_dot, to_mermaid
    from upfix.report.graph_svg import to_svg
    from upfix.report.show import print_fix, show_json

    if output_format == "json":
        print_json(show_json(shown))
    elif output_format == "text":
        print_fix(console(), shown)
    else:
        print({"svg": to_svg, "dot": to_dot, "mermaid": to_mermaid}[output_format](shown.fix))


COMMANDS = {"show": show, "correct": correct, "eval relations": evaluate}
