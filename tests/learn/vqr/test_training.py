import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from planted import planted_pairs, write_pairs
from safetensors.torch import load_file

from upfix.api.vqr import evaluate_vqr, train_vqr
from upfix.code.languages import C
from upfix.errors import InputError
from upfix.learn.vqr import fitting
from upfix.learn.vqr.proposals import Inquiry
from upfix.learn.vqr.proposer import load_proposer
from upfix.learn.vqr.runtime import Runtime
from upfix.learn.vqr.settings import PRESETS
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.tiny.networks import PointerRepairer
from upfix.learn.vqr.transformer import pretrained
from upfix.learn.vqr.transformer.model import Locator, Repairer
from upfix.learn.vqr.transformer.windows import NOTHING, Reading, Window

BRIEF = {"epochs": 2, "locator_epochs": 1, "max_target": 24, "batch_size": 16}
T5, ROBERTA = PRESETS["small"].repairer, PRESETS["small"].locator


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs.jsonl", planted_pairs(34, 1, easy=True))


def weights(model, part="repairer"):
    return (model / part / "model.safetensors").read_bytes()


def downloaded(name):
    try:
        return snapshot_download(name, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")


def test_a_stopped_run_resumes_to_the_very_model_of_one_that_ran_through(pairs, tmp_path):
    def stop(task, done, total):
        if (task, done) == ("Training the repairer", 6):
            raise KeyboardInterrupt

    options = BRIEF | {"pretrain": write_pairs(tmp_path / "bugs.jsonl", planted_pairs(9, 2)), "pretrain_epochs": 1}
    card = train_vqr(pairs, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train_vqr(pairs, tmp_path / "stopped", progress=stop, **options)
    assert {path.suffix for path in (tmp_path / "stopped").rglob("*.*")} == {".json", ".safetensors"}
    with pytest.raises(InputError, match="unfinished run"):
        load_proposer(tmp_path / "stopped")
    with pytest.raises(InputError, match="add --resume"):
        train_vqr(pairs, tmp_path / "stopped", **options)
    with pytest.raises(InputError, match="other pairs, options"):
        train_vqr(pairs, tmp_path / "stopped", resume=True, seed=1, **options)
    epochs = []
    (notes := tmp_path / "stopped" / "checkpoints" / "notes.txt").write_text("mine")
    train_vqr(pairs, tmp_path / "stopped", resume=True, log=epochs.append, **options)

    assert [*notes.parent.iterdir()] == [notes]
    assert not (tmp_path / "whole" / "checkpoints").exists()
    assert [line.partition(",")[0] for line in epochs] == ["repairer: epoch 2 of 2"]
    assert weights(tmp_path / "stopped") == weights(tmp_path / "whole")
    assert [stage.name for stage in card.stages] == [
        "locator-pretraining",
        "locator",
        "repairer-pretraining",
        "repairer",
    ]
    assert [(data.use, data.pairs) for data in card.data] == [("pre-training", 9), ("training", 34)]


def test_pairs_like_held_out_ones_are_not_trained_on(pairs, tmp_path):
    same_id, same_code, near, _ = tests = planted_pairs(4, 2)
    renamed = {side: near[side].replace("return", "f(); return") for side in ("before", "after")}
    undoing = same_code | {"id": "a", "before": same_code["after"], "after": same_code["before"]}
    bugs = [*planted_pairs(6, 3, easy=True), undoing, near | renamed | {"id": "b"}]
    bugs[0]["cve_id"] = same_id["id"]
    options = BRIEF | {"pretrain": write_pairs(tmp_path / "bugs.jsonl", bugs), "pretrain_epochs": 1}
    unseen = write_pairs(tmp_path / "test.jsonl", tests)

    card = train_vqr(pairs, tmp_path / "model", hold_out=unseen, **options)

    assert [(data.pairs, data.held_out) for data in card.data] == [(5, 3), (34, 0)]
    assert evaluate_vqr(unseen, [tmp_path / "model"]).overlap.near_duplicates == 0
    with pytest.raises(InputError, match=r"leaves no pair of pairs\.jsonl"):
        train_vqr(pairs, tmp_path / "other", hold_out=pairs)


def test_only_the_epochs_that_were_not_given_are_cut_to_the_data(pairs, tmp_path):
    card = train_vqr(pairs, tmp_path / "model", epochs=2, max_target=24, epoch_samples=1)
    assert [(stage.name, len(stage.validation_losses)) for stage in card.stages] == [("locator", 1), ("repairer", 2)]


def test_the_epoch_with_the_least_validation_loss_is_kept(pairs, tmp_path, monkeypatch):
    measure, states = fitting.Trainer._loss, []

    def rising(self, model, learner, samples, rng):
        if rng or not isinstance(model, PointerRepairer):
            return measure(self, model, learner, samples, rng)
        states.append(model.head.weight.clone())
        return torch.tensor(float(len(states)))

    monkeypatch.setattr(fitting.Trainer, "_loss", rising)
    train_vqr(pairs, tmp_path / "model", **BRIEF)
    saved = load_file(tmp_path / "model/repairer/model.safetensors")["head.weight"]
    assert [torch.equal(saved, state) for state in states] == [True, False]


def test_ablations_share_a_locator_and_are_measured_together(pairs, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    train_vqr(pairs, first, mask="perfect", **BRIEF)
    train_vqr(pairs, second, mask="none", random_queries=True, locator_from=first, seed=1, epochs=2, max_target=24)
    assert weights(first, "locator") == weights(second, "locator")
    assert weights(first) != weights(second)
    others = write_pairs(tmp_path / "test.jsonl", planted_pairs(3, 2, easy=True))
    assert len(evaluate_vqr(others, [first, second]).unlocated["bleu"].values) == 2
    with pytest.raises(InputError, match="leave out the other options"):
        train_vqr(pairs, tmp_path / "third", locator_from=first, locator_epochs=3)
    with pytest.raises(InputError, match="has seen pairs that this run is not given"):
        train_vqr(others, tmp_path / "third", locator_from=first)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_share_the_steps(pairs, tmp_path):
    arguments = ["train", "vqr", pairs, "--out", tmp_path / "model", "--epochs", "3", "--locator-epochs", "1"]
    command = [sys.executable, "-m", "upfix", *arguments, "--format", "json"]
    # This does torchrun's part, whose own store would listen on every interface.
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}
    sizes = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    shared = os.environ | meeting | sizes | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    processes = [
        subprocess.Popen(command, env=shared | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    try:
        first, second = (process.communicate(timeout=900)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()

    assert ([process.returncode for process in processes], second) == ([0, 0], b"")
    card = json.loads(first)
    repairer = card["stages"][-1]
    assert (card["hardware"], repairer["pairs"], repairer["steps"]) == ("2 x cpu, fp32", 31, 6)
    assert repairer["validation_losses"][-1] < repairer["validation_losses"][0]


def test_real_pretrained_models_load_and_lose_no_character():
    t5, roberta = downloaded(T5), downloaded(ROBERTA)
    vocabularies = [pretrained.load_vocabulary(name, PRESETS["paper"], []) for name in (t5, roberta)]
    for vocabulary in vocabularies:
        for text in (b" if (a < b) { c = ~d ^ `e`; }\r\n\t\\", b'"</s><pad>"', b" caf\xc3\xa9 \xff\x00", b"length"):
            assert b"".join(vocabulary.pieces[id] for id in vocabulary.spell(text)) == text
        assert len(vocabulary.show(b"length")) == 1

    repairer = Repairer(pretrained.load_repairer(t5, vocabularies[0]), vocabularies[0], PRESETS["paper"]).eval()
    ids = torch.tensor([vocabularies[0].spell(b" return the length")])
    rows = torch.nn.functional.pad(ids[..., None], (0, 3), value=NOTHING)
    stock = transformers.T5EncoderModel.from_pretrained(t5)(ids).last_hidden_state
    torch.testing.assert_close(repairer.encode(rows, torch.zeros(ids.shape)), stock)

    locator = Locator(pretrained.load_locator(roberta, vocabularies[1], 8), vocabularies[1]).eval()
    reading = Reading(Source(b"a_long_name = 1;\n" * 200, C), vocabularies[1])
    window = Window(reading, reading.around(0, 0))
    assert locator.scores(torch.from_numpy(window.rows)[None]).shape == (1, len(window.rows))
    assert 505 < len(window.rows) <= 512


def test_the_paper_preset_trains_in_bf16_from_folders_with_different_tokenizers(pairs, tmp_path, monkeypatch):
    """Narrow stand-ins with real tokenizers. The RoBERTa's comes in the two files that CodeT5 and CodeBERT have."""
    torch.manual_seed(0)  # The error of int8 depends on the weights.
    t5 = transformers.T5Config(d_model=16, d_kv=8, d_ff=16, num_heads=2, num_layers=1, decoder_start_token_id=0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    roberta = transformers.RobertaConfig(vocab_size=50265, max_position_embeddings=514, **sizes)
    transformers.T5ForConditionalGeneration(t5).save_pretrained(tmp_path / "t5")
    transformers.RobertaModel(roberta).save_pretrained(tmp_path / "roberta")
    shutil.copy(f"{downloaded(T5)}/tokenizer.json", tmp_path / "t5")
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(f"{downloaded(ROBERTA)}/{name}", tmp_path / "roberta")
    monkeypatch.setattr(fitting, "computes_in_bf16", lambda: True)
    folders = {"repairer": str(tmp_path / "t5"), "locator": str(tmp_path / "roberta")}

    card = train_vqr(pairs, tmp_path / "model", preset="paper", **folders, epochs=1, locator_epochs=1, max_target=24)

    assert card.hardware.endswith("bf16")
    assert (card.settings.window, card.settings.learning_rate, card.settings.batch_size) == (512, 1e-4, 8)
    long = b"int f(void) {\n" + b"    counter += 1;\n" * 300 + b"}"
    runtime = Runtime(tmp_path / "model")
    inquiry = Inquiry(runtime, Source(long, C))
    site = inquiry.suspicions[0].sites[0]
    window, memory = site.window, site.memory
    stock = transformers.T5ForConditionalGeneration.from_pretrained(tmp_path / "model/repairer")
    given = (torch.from_numpy(array)[None] for array in (window.rows, window.by_row(inquiry.scores)))
    states = Repairer(stock, window.vocabulary, card.settings).eval().encode(*given)[0]
    values = stock.decoder.block[0].layer[1].EncDecAttention.v(states).reshape(-1, 2, 8).transpose(0, 1)
    torch.testing.assert_close(torch.from_numpy(memory["memory1"]), values, atol=0.2, rtol=0)
    for kept in folders:
        train_vqr(pairs, tmp_path / kept, **{kept: folders[kept]}, **BRIEF | {"epochs": 1})
        assert [path.parent.name for path in (tmp_path / kept).glob("*/config.json")] == [kept]
        asked = len(Inquiry(Runtime(tmp_path / kept), Source(long, C)).suspicions)
        assert asked in ((1,) if kept == "repairer" else (12, 13))  # The lines over 0.5, if any, make a thirteenth.
    with pytest.raises(InputError, match="must be a T5"):
        train_vqr(pairs, tmp_path / "other", preset="tiny", repairer=folders["locator"])


def test_a_t5_keeps_an_output_layer_of_its_own_and_damaged_files_are_named(tmp_path):
    config = transformers.T5Config(d_model=16, d_kv=8, d_ff=16, num_heads=2, num_layers=1)
    stock = transformers.T5ForConditionalGeneration(config)
    stock.lm_head.weight = torch.nn.Parameter(torch.randn_like(stock.shared.weight))
    stock.save_pretrained(tmp_path)
    shutil.copy(f"{downloaded(T5)}/tokenizer.json", tmp_path)

    def load():
        return pretrained.load_repairer(str(tmp_path), pretrained.load_vocabulary(str(tmp_path), PRESETS["small"], []))

    loaded = load()
    assert torch.equal(loaded.lm_head.weight[:32000], stock.lm_head.weight[:32000])
    assert torch.equal(loaded.shared.weight[:32000], stock.shared.weight[:32000])
    assert loaded.lm_head.weight.shape == loaded.shared.weight.shape
    for name in ("model.safetensors", "tokenizer.json"):
        (tmp_path / name).unlink()
        (tmp_path / name).write_text("a pointer to a large file\n")
        with pytest.raises(InputError, match="cannot load the model"):
            load()


def test_a_model_that_cannot_be_had_is_named_and_leaves_no_folder(pairs, tmp_path):
    with pytest.raises(InputError, match="cannot load the model no-such/model: it is not downloaded"):
        train_vqr(pairs, tmp_path / "model", locator="no-such/model")
    assert not (tmp_path / "model").exists()
