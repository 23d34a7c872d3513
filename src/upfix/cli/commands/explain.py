"""`upfix explain`, `upfix eval explanations` and `upfix review`."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from upfix.cli.options import Ids, Offline, TextOrJson
from upfix.errors import InputError

if TYPE_CHECKING:
    from upfix.api.review import ReviewItem

MaxTokens = Annotated[int, typer.Option(min=32, max=8192, help="The most that the model may write.")]


def explain(
    ids: Ids = None,
    prompt: Annotated[
        Literal["zero-shot", "one-shot", "few-shot"], typer.Option(help="How many examples the model sees.")
    ] = "one-shot",
    max_tokens: MaxTokens = 256,
    output_format: TextOrJson = "text",
    offline: Offline = False,
) -> None:
    """Have the model at UPFIX_LLM_URL explain these fixes, or all.

    Exit status: 0, all are explained; 1, some are not; 2, an error.
    """
    from upfix.api import explain as api
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.dataset import print_explained

    with progress_bar() as progress:
        done = api.explain(ids or (), prompt=prompt, max_tokens=max_tokens, offline=offline, progress=progress)
    if output_format == "json":
        print_json(done)
    print_explained(console(stderr=True), done)
    raise typer.Exit(bool(done.failed))


def evaluate(
    ids: Ids = None,
    sample: Annotated[int, typer.Option(min=1, help="How many fixes to try, where none is named.")] = 20,
    max_tokens: MaxTokens = 256,
    output_format: TextOrJson = "text",
    offline: Offline = False,
) -> None:
    """Compare the three prompts by how far the model's explanations can be traced to the patches."""
    from upfix.api.explain import compare_prompts
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.dataset import print_prompt_scores

    with progress_bar() as progress:
        scores = compare_prompts(ids or (), sample=sample, max_tokens=max_tokens, offline=offline, progress=progress)
    if output_format == "json":
        print_json({"prompts": scores})
    else:
        print_prompt_scores(console(), scores)


def review(
    ids: Ids = None,
    accept: Annotated[bool, typer.Option("--accept", help="Accept the named fixes' explanations.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Reject them.")] = False,
    text: Annotated[str | None, typer.Option("--edit", metavar="TEXT", help="Replace them, and accept that.")] = None,
    state: Annotated[
        Literal["unreviewed", "accepted", "rejected"], typer.Option(help="Which to go through, where none is named.")
    ] = "unreviewed",
    output_format: TextOrJson = "text",
) -> None:
    """Accept, edit or reject explanations, one by one. With --format json, list them."""
    from upfix.api import review as api
    from upfix.report.console import console, print_json
    from upfix.report.dataset import review_json

    if reject and (accept or text is not None):
        raise InputError("--reject goes with neither --accept nor --edit")
    if decided := accept or reject or text is not None:
        reviewed = api.review(ids or (), "rejected" if reject else "accepted", text=text)
        console(stderr=True).print(f"{'Rejected' if reject else 'Accepted'}: {len(reviewed)}.")
    if output_format == "json":
        print_json({"explanations": list(map(review_json, api.review_queue(ids or (), state=state)))})
    elif not decided:
        console(stderr=True).print(f"Reviewed: {_ask_about(api.review_queue(ids or (), state=state))}.")


def _ask_about(items: Iterable["ReviewItem"]) -> int:
    """Each verdict is saved at once, so leaving at any point loses none."""
    from upfix.api import review as api
    from upfix.report.console import console
    from upfix.report.dataset import print_review_item

    reviewed = 0
    for item in items:
        print_review_item(console(), item)
        while (answer := _read("[a]ccept, [e]dit, [r]eject, [s]kip or [q]uit? ", "q")[:1].lower()) not in "aersq":
            pass
        if answer == "q":
            break
        text = _read("New text, on one line (empty to skip): ", "") if answer == "e" else item.explanation.text
        if answer in ("a", "e", "r") and text:
            version = api.version_of(item.fix, item.explanation)
            try:
                api.review([item.fix.id], "rejected" if answer == "r" else "accepted", text=text, version=version)
                reviewed += 1
            except api.StaleReviewError as error:
                console(stderr=True).print(f"Not saved: {error}.")
    return reviewed


def _read(question: str, at_end: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return (sys.stdin.readline() or at_end).strip()


COMMANDS = {"explain": explain, "eval explanations": evaluate, "review": review}
