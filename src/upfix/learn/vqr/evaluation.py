"""Running models on test pairs, and summing up how they did."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np

from upfix.errors import UpfixError
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.locating import MASKED, ranked_lines
from upfix.learn.vqr.metrics import WIDTHS, Answer, exact_share, locator_figures, repair_figures
from upfix.learn.vqr.proposals import Inquiry
from upfix.learn.vqr.results import LONG_FUNCTION, AttentionMap, Evaluation, Figure, Overlap, Weakness
from upfix.learn.vqr.runtime import Runtime
from upfix.learn.vqr.search import beam_search, cross_attention
from upfix.model import Progress


@dataclass
class Trial:
    """What one model made of each pair."""

    model: str
    unlocated: dict[Example, Answer] = field(default_factory=dict)
    located: dict[Example, Answer] = field(default_factory=dict)
    rankings: dict[Example, list[int]] = field(default_factory=dict)
    masked: dict[Example, bool] = field(default_factory=dict)
    """Was the mask on anywhere, with no location given?"""


def run_trial(name: str, runtime: Runtime, examples: Sequence[Example], progress: Progress) -> Trial:
    trial = Trial(name)
    for done, example in enumerate(examples):
        progress(f"Measuring {name}", done, len(examples))
        blind, told = Inquiry(runtime, example.before), Inquiry(runtime, example.before, example.lines)
        trial.rankings[example] = runtime.locator.ranking(example.before, blind.scores)
        trial.masked[example] = bool(blind.suspicions[0].scores.max() > MASKED)
        trial.unlocated[example] = {width: blind.candidates(width) for width in WIDTHS}
        trial.located[example] = {width: told.candidates(width) for width in WIDTHS}
    return trial


def sum_up(
    examples: Sequence[Example], trials: Sequence[Trial], nearest: Sequence[Answer], overlap: Overlap, left_out: int
) -> Evaluation:
    def over_models(measure: Callable[[Trial], dict[str, float]]) -> dict[str, Figure]:
        return _figures([measure(trial) for trial in trials])

    def weakness(cwe: str) -> Weakness:
        members = [example for example in examples if cwe in example.pair.weaknesses]

        def exact(answers: dict[Example, Answer]) -> dict[str, float]:
            return {f"exact_{width}": exact_share([(e, answers[e]) for e in members], width) for width in WIDTHS}

        unlocated = over_models(lambda trial: exact(trial.unlocated))
        return Weakness(cwe, len(members), unlocated, over_models(lambda trial: exact(trial.located)))

    by_length = [ranked_lines(example.before, np.ones(len(example.before), np.float32)) for example in examples]
    cwes = Counter(cwe for example in examples for cwe in example.pair.weaknesses)
    return Evaluation(
        models=[trial.model for trial in trials],
        pairs=len(examples),
        left_out=left_out,
        long_pairs=sum(len(lines) >= LONG_FUNCTION for lines in by_length),
        overlap=overlap,
        unlocated=over_models(lambda trial: repair_figures(examples, [trial.unlocated[e] for e in examples])),
        located=over_models(lambda trial: repair_figures(examples, [trial.located[e] for e in examples])),
        nearest_fix=_figures([repair_figures(examples, nearest)]),
        locator=over_models(lambda trial: locator_figures(examples, [trial.rankings[e] for e in examples])),
        mask_active=over_models(lambda trial: {"share": 100 * fmean(trial.masked[e] for e in examples)})["share"],
        longest_lines=_figures([locator_figures(examples, by_length)]),
        by_cwe=[weakness(cwe) for cwe, _ in cwes.most_common()],
    )


def attention_map(runtime: Runtime, example: Example) -> AttentionMap:
    """The cross-attention behind the best repair of the most suspect place, with no location given."""
    source = example.before
    site = Inquiry(runtime, source).suspicions[0].sites[0]
    if not (beams := beam_search(site, 1) or beam_search(site, WIDTHS[-1])):
        raise UpfixError(f"the model finishes no repair of {example.pair.id}, so there is no attention to draw")
    return AttentionMap(
        id=str(example.pair.id),
        words=[source.words[index].decode(errors="replace") for index in site.span],
        vulnerable=[source.lines[index] in example.lines for index in site.span],
        queries=[*map(site.label, beams[0].ids)],
        weights=cross_attention(site, beams[0].ids),
    )


def _figures(by_model: Sequence[dict[str, float]]) -> dict[str, Figure]:
    columns = {name: [round(figures[name], 2) for figures in by_model] for name in by_model[0]}
    return {
        name: Figure(round(fmean(values), 2), round(stdev(values), 2) if len(values) > 1 else 0.0, values)
        for name, values in columns.items()
    }
