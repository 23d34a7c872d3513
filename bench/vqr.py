"""Beam 5 in ONNX Runtime against transformers' generate(), on one model and the same windows and masks.

    python bench/vqr.py MODEL PAIRS [--functions 40] [--threads 1]

The model's repairer must be a T5, as with `--preset small`. Both sides encode and search under the same grammar, and
take turns function by function. The locator is timed in neither.
"""

import argparse
import os
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from transformers import T5ForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput

from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.locating import Scores
from upfix.learn.vqr.pairs import read_pairs
from upfix.learn.vqr.runtime import Runtime
from upfix.learn.vqr.search import beam_search
from upfix.learn.vqr.transformer.grammar import State
from upfix.learn.vqr.transformer.model import Repairer
from upfix.learn.vqr.transformer.runtime import SavedT5Repairer, WindowSite

BEAMS = 5


@torch.no_grad()
def with_generate(repairer: Repairer, site: WindowSite, scores: Scores) -> tuple[int, ...]:
    window, grammar = site.window, site.grammar

    @cache
    def state_after(ids: tuple[int, ...]) -> State:
        return grammar.advance(state_after(ids[:-1]), ids[-1]) if ids else State()

    def constrain(beams: torch.Tensor, likelihoods: torch.Tensor) -> torch.Tensor:
        penalties = [grammar.penalties(state_after(tuple(ids[1:]))) for ids in beams.tolist()]
        return likelihoods + torch.from_numpy(np.stack(penalties))

    spec = repairer.vocabulary.spec
    states = repairer.encode(torch.from_numpy(window.rows)[None], torch.from_numpy(window.by_row(scores))[None])
    best = repairer.stock.generate(
        encoder_outputs=BaseModelOutput(last_hidden_state=states),
        logits_processor=[constrain],
        num_beams=BEAMS,
        length_penalty=0.0,
        max_new_tokens=spec.max_target,
        decoder_start_token_id=spec.opening,
        eos_token_id=spec.closing,
    )[0, 1:].tolist()
    return tuple(best) if best[-1] == spec.closing else ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--functions", type=int, default=40)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    torch.set_num_threads(options.threads)
    runtime = Runtime(options.model)
    if not isinstance(saved := runtime.repairer, SavedT5Repairer):
        parser.error(f"the repairer of {options.model} is no T5")
    stock = T5ForConditionalGeneration.from_pretrained(options.model / "repairer")
    repairer = Repairer(stock, saved.vocabulary, runtime.card.settings).eval()
    pairs = read_pairs(options.pairs).pairs
    sources = [Example(pair).before for pair in pairs[:: max(len(pairs) // options.functions, 1)][: options.functions]]

    onnx = generate = equal = written = 0.0
    for turn, source in enumerate([sources[0], *sources]):
        scores = runtime.locator.scores(source)
        start = time.perf_counter()
        site = next(saved.sites(source, scores, []))
        ours = next((beam.ids for beam in beam_search(site, BEAMS)), ())
        middle = time.perf_counter()
        theirs = with_generate(repairer, site, scores)
        if turn:  # the first only warms both up
            onnx, generate = onnx + middle - start, generate + time.perf_counter() - middle
            equal, written = equal + (ours == theirs), written + len(theirs)
    count = len(sources)
    print(f"{count} functions, {written / count:.0f} ids in a mean best beam, {options.threads} thread(s)")
    print(f"generate()    {1000 * generate / count:8.1f} ms a function")
    print(f"ONNX int8     {1000 * onnx / count:8.1f} ms a function, {generate / onnx:.1f} times as fast")
    print(f"equal best beams: {equal / count:.0%}")


if __name__ == "__main__":
    main()
