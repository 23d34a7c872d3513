"""`upfix train vqr` and `upfix eval vqr`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from upfix.cli.options import TextOrJson
from upfix.errors import InputError
from upfix.learn.vqr.settings import MaskUse, Preset

Pairs = Annotated[
    Path,
    typer.Argument(metavar="PAIRS", help="JSON Lines with id, language, before and after, or a VulRepair CSV file."),
]


def train(
    pairs: Pairs,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the model.")],
    preset: Annotated[
        Preset, typer.Option(help="tiny: from scratch. small: t5-small, for a CPU. paper: CodeT5 and CodeBERT.")
    ] = "tiny",
    validation: Annotated[
        Path | None, typer.Option(metavar="PAIRS", help="Pairs that choose the epoch. By default, 1/16 of the CVEs.")
    ] = None,
    pretrain: Annotated[Path | None, typer.Option(metavar="PAIRS", help="Ordinary bug fixes to learn first.")] = None,
    hold_out: Annotated[
        Path | None, typer.Option(metavar="PAIRS", help="Test pairs: leave out all that share an id or are like one.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the unfinished run in DIR.")] = False,
    seed: Annotated[int, typer.Option(help="Equal seeds give equal models.")] = 0,
    mask: Annotated[
        MaskUse, typer.Option(help="Where the mask applies. perfect trains on the true location.")
    ] = "both",
    random_queries: Annotated[
        bool, typer.Option("--random-queries", help="Start queries from random vectors, not the previous token.")
    ] = False,
    repairer: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="A T5 to start from.")] = None,
    locator: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="An encoder to start from.")] = None,
    locator_from: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Take the trained locator of this model of the same pairs.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="The repairer's epochs.")] = None,
    locator_epochs: Annotated[int | None, typer.Option(help="The locator's epochs.")] = None,
    pretrain_epochs: Annotated[int | None, typer.Option(help="Epochs of each on the bug fixes.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Samples in a step of each process.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The repairer's peak rate.")] = None,
    locator_learning_rate: Annotated[float | None, typer.Option(help="The locator's.")] = None,
    window: Annotated[int | None, typer.Option(help="Tokens or pieces that the repairer reads at once.")] = None,
    max_target: Annotated[int | None, typer.Option(help="Those that it may write for a window.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The mask's sharpness.")] = None,
    beta: Annotated[float | None, typer.Option(help="The mask's height.")] = None,
    output_format: TextOrJson = "text",
) -> None:
    """Train a model that locates and repairs vulnerable code. Options that are left out follow the preset."""
    from upfix.api.vqr import train_vqr
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.vqr import print_card

    with progress_bar() as progress:
        card = train_vqr(
            pairs,
            out,
            preset=preset,
            validation=validation,
            pretrain=pretrain,
            hold_out=hold_out,
            locator_from=locator_from,
            resume=resume,
            progress=progress,
            log=lambda line: print(line, file=sys.stderr),
            seed=seed,
            mask=mask,
            random_queries=random_queries,
            repairer=repairer,
            locator=locator,
            epochs=epochs,
            locator_epochs=locator_epochs,
            pretrain_epochs=pretrain_epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            locator_learning_rate=locator_learning_rate,
            window=window,
            max_target=max_target,
            alpha=alpha,
            beta=beta,
        )
    if card and output_format == "json":
        print_json(card)
    elif card:
        print_card(console(), card, out)


def evaluate(
    pairs: Pairs,
    models: Annotated[
        list[Path], typer.Option("--model", metavar="DIR", help="A trained model. Repeat it for a mean and spread.")
    ],
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each pair's candidates, made with no location given.")
    ] = None,
    allow_overlap: Annotated[
        bool, typer.Option("--allow-overlap", help="Go on though the model has seen some of these ids or functions.")
    ] = False,
    attention: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the first model's cross-attention on one pair, as SVG.")
    ] = None,
    attention_of: Annotated[str | None, typer.Option(metavar="ID", help="That pair. By default, the first.")] = None,
    output_format: TextOrJson = "text",
) -> None:
    """Measure a model on pairs that it has not seen."""
    from upfix.api.vqr import check_output, cross_attention, evaluate_vqr
    from upfix.report.console import console, print_json, progress_bar
    from upfix.report.vqr import attention_svg, print_evaluation

    if attention:
        check_output(attention, pairs, *models)
        attention.write_text(attention_svg(cross_attention(pairs, models[0], attention_of)), encoding="utf-8")
    elif attention_of:
        raise InputError("--attention-of needs --attention FILE")
    with progress_bar() as progress:
        found = evaluate_vqr(pairs, models, predictions=predictions, allow_overlap=allow_overlap, progress=progress)
    if output_format == "json":
        print_json(found)
    else:
        print_evaluation(console(), found)


COMMANDS = {"train vqr": train, "eval vqr": evaluate}
