"""A model in the form that the first release saved loads, and gives the scores that it gave there."""

import json

import pytest

from upfix.api.naturalness import load_naturalness
from upfix.code.edits import Edit
from upfix.code.languages import C

pytest.importorskip("gensim")

WORDS = ["<unknown>", "<string>", "<character>", "<number>", *(f"<name {number}>" for number in range(12))]
WORDS += "int main ( void ) { , = 0 ; for < 9 ++ += return } +".split()  # noqa: SIM905
SHAPES = {
    "doc2vec.in": (34, 48),
    "doc2vec.out": (34, 48),
    "lstm.embedding.weight": (34, 48),
    "lstm.lstm.bias_hh_l0": (512,),
    "lstm.lstm.bias_ih_l0": (512,),
    "lstm.lstm.weight_hh_l0": (512, 128),
    "lstm.lstm.weight_ih_l0": (512, 48),
    "lstm.output.bias": (34,),
    "lstm.output.weight": (34, 128),
}
"""The weights themselves are seeded noise, which spares a large file."""
SOURCE = b"int main(void) { int i, sum = 0; for (i = 0; i < 9; i++) sum += i; return sum; }"


def test_it_gives_the_same_scores(tmp_path):
    import numpy as np
    from safetensors.numpy import save_file

    noise = np.random.RandomState(0)
    arrays = {name: noise.normal(0, 0.2, shape).astype(np.float32) for name, shape in SHAPES.items()}
    arrays["lstm.output.bias"][:16] = -9  # so that it expects words which the source has
    arrays |= {"doc2vec.words": np.arange(len(WORDS)), "doc2vec.counts": np.arange(len(WORDS), 0, -1)}
    card = {"language": "C", "words": WORDS, "trained_on": ["0" * 16], "epochs": 1, "seed": 0}
    save_file(arrays, tmp_path / "naturalness.safetensors", {"format": "1", "card": json.dumps(card)})
    model = load_naturalness(tmp_path)
    edits = [Edit(17, 17, f"{word} ".encode() * 10) for word in WORDS[16:]]
    expected = [-0.2, -0.2, 0.1, -0.2, -0.1, -0.2, 0.1, -0.2, -0.2, -0.2, -0.2, -0.2, -0.2, -0.2, -0.2, 0.1, -0.2, -0.2]
    assert model.gains(SOURCE, C, edits) == pytest.approx(expected, abs=1e-4)
    assert model.similarity(SOURCE, SOURCE[:40], C) == pytest.approx(0.9336, abs=1e-3)
