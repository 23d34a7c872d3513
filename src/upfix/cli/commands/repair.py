"""`upfix repair`, `upfix eval repair`, and `upfix train|eval naturalness`."""

from pathlib import Path
from typing import Annotated

import typer

from upfix.cli.options import Offline, SandboxKind, TextOrJson

Budget = Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="The time for one search.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="The same seed gives the same choices.")]
Jobs = Annotated[int, typer.Option(metavar="N", min=0, max=256, help="Variants run on so many cores; 0 for all.")]
Guide = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Guide the search by a model from `train naturalness`.")
]


def repair(
    tree: Annotated[Path, typer.Argument(metavar="TREE", help="The folder of code to repair.")],
    build: Annotated[str, typer.Option(metavar="CMD", help="Builds the tree, from its top.")] = "",
    test: Annotated[str, typer.Option(metavar="CMD", help="Fails now, and exits with 0 once repaired.")] = "",
    cases: Annotated[Path | None, typer.Option(metavar="DIR", help="Tests as pairs of files, N.in and N.out.")] = None,
    run: Annotated[str, typer.Option(metavar="CMD", help="Reads each N.in, and should print its N.out.")] = "",
    compare: Annotated[str, typer.Option(metavar="REGEX", help="Compare only this pattern's matches.")] = "",
    at: Annotated[
        list[str] | None, typer.Option(metavar="FILE:LINE|FILE:FUNCTION", help="Where the fault is. May be repeated.")
    ] = None,
    budget: Budget = 60,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0.01, help="A test or case that takes longer fails.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = 0,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also try what a model from `train vqr` proposes.")
    ] = None,
    naturalness: Guide = None,
    write: Annotated[bool, typer.Option("--write", help="Apply the patch to the tree.")] = False,
    sandbox: SandboxKind = None,
    offline: Offline = False,
    format: TextOrJson = "text",
) -> None:
    """Search for a small patch that makes failing tests pass.

    Exits with 0 where the tree passes its tests, and with 1 until a patch is written.
    """
    from upfix.api import repair as api
    from upfix.report.console import print_json, progress_bar
    from upfix.report.repair import print_repair, repair_json

    with progress_bar() as progress:
        result = api.repair(
            tree,
            build=build,
            test=test,
            cases=cases,
            run=run,
            compare=compare,
            at=at or (),
            budget=budget,
            timeout=timeout,
            seed=seed,
            jobs=jobs,
            model=model,
            naturalness=naturalness,
            write=write,
            sandbox=sandbox,
            offline=offline,
            progress=progress,
        )
    print_json(repair_json(result)) if format == "json" else print_repair(result)
    raise typer.Exit(0 if result.clean else 2 if write and result.edits else 1)


def eval_repair(
    folder: Annotated[Path, typer.Argument(metavar="TASKS", help="Holds a folder for each task; see docs/repair.md.")],
    budget: Budget = 60,
    seed: Seed = 0,
    jobs: Jobs = 0,
    naturalness: Guide = None,
    sandbox: SandboxKind = None,
    format: TextOrJson = "text",
) -> None:
    """Run the search on a folder of tasks, and judge its patches by held-back tests."""
    from upfix.api.repair_tasks import evaluate_repair
    from upfix.report.console import print_json, progress_bar
    from upfix.report.repair import print_evaluation

    with progress_bar() as progress:
        result = evaluate_repair(
            folder, budget=budget, seed=seed, jobs=jobs, naturalness=naturalness, sandbox=sandbox, progress=progress
        )
    print_json(result) if format == "json" else print_evaluation(result)


def train_naturalness(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", help="A folder of correct C, C++ or Python code.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, beside the store.")] = None,
    epochs: Annotated[int, typer.Option(metavar="N", min=1, help="Passes over the corpus.")] = 5,
    seed: Seed = 0,
    format: TextOrJson = "text",
) -> None:
    """Train the LSTM and Doc2vec models that can guide `upfix repair`."""
    from upfix.api import naturalness as api
    from upfix.report.console import print_json, progress_bar
    from upfix.report.plain import one_line

    with progress_bar() as progress:
        done = api.train_naturalness(corpus, out, epochs=epochs, seed=seed, progress=progress)
    summary = (
        f"Trained on {done.programs} {done.language} programs ({done.tokens:,} tokens), and saved in {done.folder}."
    )
    print_json(done) if format == "json" else print(one_line(summary))


def eval_naturalness(
    corpus: Annotated[
        Path, typer.Argument(metavar="CORPUS", help="A folder of code that the model was not trained on.")
    ],
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, the one beside the store.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the similarities: .png, .svg or .pdf.")
    ] = None,
    seed: Seed = 0,
    format: TextOrJson = "text",
) -> None:
    """Measure how well the LSTM predicts code, and how similarity falls with mutations."""
    from upfix.api.naturalness import evaluate_naturalness
    from upfix.report.console import print_json, progress_bar
    from upfix.report.repair import print_naturalness

    with progress_bar() as progress:
        measured = evaluate_naturalness(corpus, model, plot=plot, seed=seed, progress=progress)
    print_json(measured) if format == "json" else print_naturalness(measured)


COMMANDS = {
    "repair": repair,
    "eval repair": eval_repair,
    "train naturalness": train_naturalness,
    "eval naturalness": eval_naturalness,
}
