"""The `tiny` preset's transformers. They are stock T5s, and start from weights that already look around and copy.

From T5's usual start, a thousand pairs are learned by heart before attention finds out how to do either.
"""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import T5Config, T5ForConditionalGeneration, T5ForTokenClassification

from upfix.learn.vqr.vocabulary import Vocabulary

_WIDTH, _HEADS = 128, 4
_HEAD = _WIDTH // _HEADS
_ANCHORS, _SLOTS, _PIECES = slice(0, _HEAD), slice(_HEAD, 2 * _HEAD), slice(2 * _HEAD, _WIDTH)
"""Where in the width each kind of id starts out: one head's worth for anchors, and one for slots."""


def new_repairer(vocabulary: Vocabulary) -> Any:
    model = T5ForConditionalGeneration(_config(vocabulary, decoder_start_token_id=vocabulary.spec.opening))
    _start_encoder(model.encoder, vocabulary)
    _start_decoder(model.decoder)
    return model


def new_locator(vocabulary: Vocabulary, channels: int) -> Any:
    model = T5ForTokenClassification(_config(vocabulary, num_labels=channels))
    _start_encoder(model.transformer.encoder, vocabulary)
    torch.nn.init.normal_(model.classifier.weight, std=0.03)
    torch.nn.init.constant_(model.classifier.bias, -2.5)  # about one token in ten is vulnerable
    return model


def anchor_waves(count: int, width: int) -> Tensor:
    """Unit rows of sines and cosines that close on themselves, so that a step is the same rotation at every anchor."""
    turns: list[int] = []
    for spaced in torch.logspace(0, math.log10(count / 2.2), width // 2).round().tolist():
        turns.append(max(int(spaced), turns[-1] + 1 if turns else 1))
    angles = torch.outer(torch.arange(count), torch.tensor(turns)) * (2 * math.pi / count)
    return torch.cat([angles.sin(), angles.cos()], dim=1) / math.sqrt(width // 2)


def _config(vocabulary: Vocabulary, **more: Any) -> T5Config:
    return T5Config(
        vocab_size=vocabulary.size,
        d_model=_WIDTH,
        d_kv=_HEAD,
        d_ff=2 * _WIDTH,
        num_heads=_HEADS,
        num_layers=3,
        num_decoder_layers=2,
        relative_attention_num_buckets=64,
        dropout_rate=0.0,
        **more,
    )


@torch.no_grad()
def _start_encoder(encoder: Any, vocabulary: Vocabulary) -> None:
    table = encoder.embed_tokens.weight
    slots = slice(vocabulary.slots.start, vocabulary.slots.stop)
    anchors = slice(vocabulary.anchors.start, vocabulary.anchors.stop)
    table.zero_()
    table[:, _PIECES].normal_(std=1.2)
    table[slots] = table[anchors] = 0
    table[vocabulary.traits.start :] *= 0.3
    table[slots, _SLOTS] = 8 * torch.nn.functional.normalize(torch.randn(len(vocabulary.slots), _HEAD))
    table[anchors, _ANCHORS] = 8 * anchor_waves(len(vocabulary.anchors), _HEAD)

    # One head looks just behind, one further behind, one ahead, and one at other uses of the same name.
    offsets = torch.arange(-128.0, 129)
    behind, ahead = offsets < 0, offsets > 0
    biases = [
        torch.where(behind, (offsets + 1) * 1.2, -8),
        torch.where(behind, offsets * 0.2, -5),
        torch.where(ahead, -offsets * 0.35, -5),
        torch.where(offsets == 0, -6.0, 0),
    ]
    _set_bias(encoder, offsets, torch.stack(biases, dim=1).clamp(min=-8))
    for block in encoder.block:
        attention = block.layer[0].SelfAttention
        _match(attention, head=3, on=_SLOTS, strength=0.4)
        for output in (attention.o, block.layer[-1].DenseReluDense.wo):
            output.weight[: _PIECES.start] = 0


@torch.no_grad()
def _start_decoder(decoder: Any) -> None:
    offsets = torch.arange(-128.0, 1)
    _set_bias(decoder, offsets, torch.outer(-(offsets + 1).abs(), torch.tensor([1.5, 0.5, 0.15, 0])).clamp(min=-8))
    for block in decoder.block:
        # Cross-attention hands on what it reads, so that attending to a row is already to name its anchor and slot.
        attention = block.layer[1].EncDecAttention
        attention.v.weight.copy_(torch.eye(_WIDTH))
        attention.o.weight.copy_(torch.eye(_WIDTH))
        _match(attention, head=2, on=_ANCHORS, strength=0.3)
    decoder.final_layer_norm.weight.fill_(1.5)


def _set_bias(stack: Any, offsets: Tensor, biases: Tensor) -> None:
    attention = stack.block[0].layer[0].SelfAttention
    table = attention.relative_attention_bias.weight
    buckets = attention._relative_position_bucket(offsets.long(), not stack.is_decoder, len(table))
    table.scatter_reduce_(0, buckets[:, None].expand_as(biases), biases, "mean", include_self=False)


def _match(attention: Any, head: int, on: slice, strength: float) -> None:
    """Let a head attend to rows that agree with its query in the dimensions `on`."""
    for projection in (attention.q, attention.k):
        rows = projection.weight[head * _HEAD : (head + 1) * _HEAD]
        rows *= 0.3
        rows[:, on] = strength * torch.eye(_HEAD)
