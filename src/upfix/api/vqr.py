"""Train and measure VQR models. These functions need the `learn` extra."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from upfix.api.overlap import UnseenPairs
from upfix.errors import InputError, MissingExtraError
from upfix.learn.vqr.card import CARD, KNOWN, LOCATOR, REPAIRER, Card
from upfix.learn.vqr.pairs import Pair, PairFile, read_pairs
from upfix.learn.vqr.results import AttentionMap, Evaluation
from upfix.learn.vqr.settings import PRESETS, Preset
from upfix.model import Progress, no_progress


def train_vqr(
    pairs: Path,
    out: Path,
    *,
    preset: Preset = "tiny",
    validation: Path | None = None,
    pretrain: Path | None = None,
    hold_out: Path | None = None,
    locator_from: Path | None = None,
    resume: bool = False,
    progress: Progress = no_progress,
    log: Callable[[str], None] = lambda line: None,
    **settings: Any,
) -> Card | None:
    """Train a locator and a repairer on `pairs`, after `pretrain` where that is given, and save them in `out`.

    `settings` are fields of `Settings` that replace the preset's; None leaves one as it is. Pairs like those of
    `hold_out` are not trained on. `locator_from` is a model of the same pairs whose locator is taken over. `log` is
    told of each epoch. Of several processes started by `accelerate launch` or `torchrun`, the first returns the model's
    card, and the others None.
    """
    changed = {name: value for name, value in settings.items() if value is not None}
    if locator_from and any("locator" in name for name in changed):
        raise InputError("--locator-from takes a locator as it is: leave out the other options for the locator")
    chosen = replace(PRESETS[preset], **changed, uncut=tuple(sorted(n for n in changed if n.endswith("epochs"))))
    tests = UnseenPairs(read_pairs(hold_out).pairs) if hold_out else None

    def read(path: Path) -> PairFile:
        return tests.held_out_of(read_pairs(path)) if tests else read_pairs(path)

    files = read(pairs), read(validation) if validation else None, read(pretrain) if pretrain else None
    try:
        from upfix.learn.vqr.corpus import Corpus
        from upfix.learn.vqr.training import train
    except ImportError as error:
        raise MissingExtraError("learn") from error
    return train(Corpus(*files), chosen, out, locator_from=locator_from, resume=resume, progress=progress, log=log)


def evaluate_vqr(
    pairs: Path,
    models: Sequence[Path],
    *,
    predictions: Path | None = None,
    allow_overlap: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """Measure `models` on `pairs`, with and without the true location, beside copying the nearest known fix.

    A pair that shares an id or a function's tokens with what a model has seen is an InputError, unless
    `allow_overlap`. `predictions` gets each pair's candidates at beam 5, made with no location given.
    """
    try:
        from upfix.learn.vqr.baseline import nearest_fixes
        from upfix.learn.vqr.evaluation import run_trial, sum_up
        from upfix.learn.vqr.examples import Example
        from upfix.learn.vqr.runtime import Runtime
    except ImportError as error:
        raise MissingExtraError("learn") from error
    if not models or (predictions and len(models) > 1):
        raise InputError("give one --model, or several and no --predictions")
    if predictions:
        check_output(predictions, pairs, *models)
    file = read_pairs(pairs)
    examples = [Example(pair) for pair in file.pairs]
    if not (repairs := [example for example in examples if example.is_repair]):
        raise InputError(f"no pair of {file.name} changes any code")
    runtimes = [Runtime(model) for model in models]
    if bare := [model for model in models if not (model / KNOWN).exists()]:
        raise InputError(f"{bare[0]} has no {KNOWN}, without which a test set cannot be checked for leaks")
    known = [*map(Example, dict.fromkeys(pair for model in models for pair in read_pairs(model / KNOWN).pairs))]
    overlap = UnseenPairs([e.pair for e in repairs]).overlap([e.pair for e in known], allow=allow_overlap)

    trials = [run_trial(str(m), runtime, examples, progress) for m, runtime in zip(models, runtimes, strict=True)]
    if predictions:
        lines = (_prediction(example.pair, trials[0].unlocated[example][5]) for example in examples)
        predictions.write_text("".join(lines), encoding="utf-8")
    nearest = nearest_fixes(known, repairs, progress)
    return sum_up(repairs, trials, nearest, overlap, file.unusable + len(examples) - len(repairs))


def cross_attention(pairs: Path, model: Path, pair_id: str | None = None) -> AttentionMap:
    """Where the model's vulnerability queries look while it repairs one pair, by default the first."""
    try:
        from upfix.learn.vqr.evaluation import attention_map
        from upfix.learn.vqr.examples import Example
        from upfix.learn.vqr.runtime import Runtime
    except ImportError as error:
        raise MissingExtraError("learn") from error
    pair = next((pair for pair in read_pairs(pairs).pairs if pair_id in (None, str(pair.id))), None)
    if pair is None:
        raise InputError(f"{pairs} has no pair with the id {pair_id}")
    return attention_map(Runtime(model), Example(pair))


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any long work, a file that cannot be made or would replace an input."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: it is a folder, or its folder does not exist")
    if output.exists() and output.resolve() in {path.resolve() for given in inputs for path in _files(given)}:
        raise InputError(f"{output} is an input, and would be overwritten")


def _files(given: Path) -> list[Path]:
    return [given, given / CARD, given / KNOWN, *given.glob(f"{LOCATOR}/*"), *given.glob(f"{REPAIRER}/*")]


def _prediction(pair: Pair, candidates: Sequence[bytes]) -> str:
    return json.dumps({"id": pair.id, "candidates": [text.decode(errors="replace") for text in candidates]}) + "\n"
