"""A model that upfix 0.1.0 saved: its `tiny` preset, narrowed to one block of width 24, on 100 planted faults.

The archive also holds two test pairs, and the predictions that 0.1.0 wrote for them.
"""

import tarfile
from pathlib import Path

import pytest
from support import upfix_json

from upfix.api.vqr import cross_attention, train_vqr


@pytest.fixture
def saved(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


def test_it_predicts_what_it_did(saved):
    options = ("--model", saved / "model", "--predictions", saved / "now.jsonl")
    found = upfix_json("eval", "vqr", saved / "test.jsonl", *options, status=0)

    assert (saved / "now.jsonl").read_text() == (saved / "predictions.jsonl").read_text()
    assert [found[mode]["exact_1"]["mean"] for mode in ("unlocated", "located")] == [100, 100]
    assert cross_attention(saved / "test.jsonl", saved / "model").queries[-1] == "<end>"


def test_its_locator_serves_a_new_repairer(saved):
    train_vqr(saved / "model/known.jsonl", saved / "new", locator_from=saved / "model", epochs=1)

    old, new = ((saved / name / "locator/model.safetensors").read_bytes() for name in ("model", "new"))
    assert old == new
    found = upfix_json("eval", "vqr", saved / "test.jsonl", "--model", saved / "new", status=0)
    assert found["locator"]["top_1"]["mean"] == 100
