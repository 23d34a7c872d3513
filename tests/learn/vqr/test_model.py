from dataclasses import replace

import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration, T5ForTokenClassification

from upfix.learn.vqr.mask import query_mask
from upfix.learn.vqr.settings import PRESETS
from upfix.learn.vqr.transformer.model import Locator, Repairer
from upfix.learn.vqr.transformer.vocabulary import Spec, Vocabulary
from upfix.learn.vqr.transformer.windows import COLUMNS, NOTHING

VOCABULARY = Vocabulary(Spec([b""] * 5, 0, 1, 32, 8, []))
IDS = torch.tensor([[0, 17, 99, 23, 64, 1]])
ROWS = torch.nn.functional.pad(IDS[..., None], (0, COLUMNS - 1), value=NOTHING)
PRESENT = torch.ones_like(IDS, dtype=torch.bool)
SCORES = torch.tensor([[0.0, 0.1, 0.9, 0.5, 0.6, 0.4]])
MASK = torch.tensor([[0.0, 0.0, 0.1, 0.05, 0.1, 0.0]])[..., None]
TARGET = torch.tensor([[40, 41, 42, 1]])
SIZES = {"vocab_size": VOCABULARY.size, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_heads": 2, "num_layers": 2}


def repairer(**settings):
    torch.manual_seed(0)
    stock = T5ForConditionalGeneration(T5Config(**SIZES, decoder_start_token_id=0))
    return Repairer(stock, VOCABULARY, replace(PRESETS["paper"], **settings)).eval()


def test_the_mask_is_a_sharp_step_of_height_beta():
    torch.testing.assert_close(query_mask(SCORES, 1000, 0.1), MASK[..., 0])
    assert query_mask(torch.tensor(0.75), 4, 2).item() == pytest.approx(2 / (1 + torch.e**-1))


@pytest.mark.parametrize(("mask", "scores"), [("both", torch.zeros_like(SCORES)), ("none", SCORES)])
def test_a_zero_mask_equals_the_stock_model(mask, scores):
    model = repairer(mask=mask)
    assert model(ROWS, PRESENT, scores, TARGET) == model.stock(input_ids=IDS, labels=TARGET).loss


@pytest.mark.parametrize(("mask", "in_encoder", "in_decoder"), [("both", 1, 1), ("encoder", 1, 0), ("decoder", 0, 1)])
def test_the_mask_enters_as_the_equations_say(mask, in_encoder, in_decoder):
    model = repairer(mask=mask)
    encoder = model.stock.encoder
    states, bias = encoder.embed_tokens(IDS), None
    for block in encoder.block:
        attended, bias, _ = block.layer[0].SelfAttention(block.layer[0].layer_norm(states), position_bias=bias)
        states = block.layer[1](states + attended + in_encoder * MASK * attended)
    states = encoder.final_layer_norm(states)
    expected = states + in_decoder * MASK * states

    read = []
    for block in model.stock.decoder.block:
        for projection in (block.layer[1].EncDecAttention.k, block.layer[1].EncDecAttention.v):
            projection.register_forward_pre_hook(lambda module, inputs: read.append(inputs[0]))
    model(ROWS, PRESENT, SCORES, TARGET)

    assert len(read) == 4
    for given in read:
        torch.testing.assert_close(given, expected)
    assert not torch.allclose(expected, encoder(input_ids=IDS).last_hidden_state, atol=0.01)


def test_queries_start_from_the_previous_repair_token_unless_they_are_random():
    assert repairer().queries(TARGET).tolist() == [[0, 40, 41, 42]]
    assert repairer(random_queries=True).queries(TARGET).tolist() == [list(VOCABULARY.queries[:4])]


def test_the_locator_pools_and_takes_the_cross_entropy_of_each_token_that_is_there():
    locator = Locator(T5ForTokenClassification(T5Config(**SIZES, num_labels=8)), VOCABULARY).eval()
    scores = locator.stock(input_ids=IDS[:, :4]).logits.max(-1).values.sigmoid()
    labels = torch.tensor([[0.0, 1, 1, 0, 1, 1]])
    expected = -(labels[:, :4] * scores.log() + (1 - labels[:, :4]) * (1 - scores).log()).mean()
    torch.testing.assert_close(locator(ROWS, torch.arange(6)[None] < 4, labels), expected)
