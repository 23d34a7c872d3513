"""Saving the networks: their weights as safetensors, and int8 graphs for ONNX Runtime."""

import shutil
from pathlib import Path

import torch
from torch import Tensor

from upfix.learn.vqr.export import export_graph
from upfix.learn.vqr.graphs import DECODER_GRAPH, ENCODER_GRAPH, LOCATOR_GRAPH
from upfix.learn.vqr.transformer.model import Locator, Network, Repairer
from upfix.learn.vqr.transformer.windows import COLUMNS


def save_locator(locator: Locator, folder: Path) -> None:
    _save_weights(locator, folder)
    inputs = {"rows": (torch.ones(5, COLUMNS, dtype=torch.long), [0])}
    export_graph(locator, lambda rows: [locator.scores(rows[None])[0]], inputs, folder / LOCATOR_GRAPH, int8=True)


def save_repairer(repairer: Repairer, folder: Path) -> None:
    """The encoder's graph applies the mask, and gives the keys and values of every cross-attention."""
    _save_weights(repairer, folder)
    decoder = _Decoder(repairer)
    rows, scores = torch.ones(5, COLUMNS, dtype=torch.long), torch.zeros(5)

    def encode(rows: Tensor, scores: Tensor) -> list[Tensor]:
        return decoder.memory(repairer.encode(rows[None], scores[None])[0])

    export_graph(repairer, encode, {"rows": (rows, [0]), "scores": (scores, [0])}, folder / ENCODER_GRAPH, int8=True)
    memory = encode(rows, scores)
    past = torch.zeros(2, decoder.heads, 3, decoder.head_width)
    inputs = {name: (torch.zeros(2, dtype=torch.long), [0]) for name in ("queries", "parents")}
    inputs |= {f"memory{index}": (tensor, [1 if index % 2 else 2]) for index, tensor in enumerate(memory)}
    inputs |= {f"past{index}": (past.clone(), [0, 2]) for index in range(len(memory))}
    export_graph(repairer, decoder.step, inputs, folder / DECODER_GRAPH, int8=True)


class _Decoder:
    """One step of T5's decoder for the beams of one input, which share the cross-attention's keys and values."""

    def __init__(self, repairer: Repairer) -> None:
        self.t5 = repairer.stock
        self.blocks = self.t5.decoder.block
        self.heads, self.head_width = self.t5.config.num_heads, self.t5.config.d_kv
        longest = repairer.vocabulary.spec.max_target
        self.bias = self.blocks[0].layer[0].SelfAttention.compute_bias(longest, longest)[:, :, -1:]

    def memory(self, states: Tensor) -> list[Tensor]:
        """For each block, keys as (head, width, row) and values as (head, row, width)."""
        found = []
        for block in self.blocks:
            attention = block.layer[1].EncDecAttention
            keys, values = self._by_head(attention.k(states)), self._by_head(attention.v(states))
            found += [keys.permute(1, 2, 0), values.transpose(0, 1)]
        return found

    def step(self, queries: Tensor, parents: Tensor, *caches: Tensor) -> list[Tensor]:
        """Each beam's log-probabilities, its mean cross-attention, and the past. `parents` are the beams extended."""
        memory, past = caches[: len(caches) // 2], caches[len(caches) // 2 :]
        bias = self.bias[..., -past[0].shape[2] - 1 :]
        states = self.t5.decoder.embed_tokens(queries)
        present, attended = [], []
        for index, block in enumerate(self.blocks):
            own, cross, feed_forward = block.layer
            attention, normed = own.SelfAttention, own.layer_norm(states)
            query, key, value = (self._by_head(p(normed))[:, :, None] for p in (attention.q, attention.k, attention.v))
            keys = torch.cat([past[2 * index][parents], key], dim=2)
            values = torch.cat([past[2 * index + 1][parents], value], dim=2)
            present += [keys, values]
            states = states + attention.o(((query @ keys.transpose(2, 3) + bias).softmax(-1) @ values).flatten(1))

            attention = cross.EncDecAttention
            query = self._by_head(attention.q(cross.layer_norm(states))).transpose(0, 1)
            attended.append((query @ memory[2 * index]).softmax(-1))
            states = states + attention.o((attended[-1] @ memory[2 * index + 1]).transpose(0, 1).flatten(1))
            states = feed_forward(states)
        states = self.t5.decoder.final_layer_norm(states)
        if self.t5.config.scale_decoder_outputs:
            states = states * self.t5.config.d_model**-0.5
        return [self.t5.lm_head(states).log_softmax(-1), torch.cat(attended).mean(0), *present]

    def _by_head(self, states: Tensor) -> Tensor:
        return states.reshape(-1, self.heads, self.head_width)


def _save_weights(network: Network, folder: Path) -> None:
    network.cpu().eval().requires_grad_(False)
    network.stock.save_pretrained(folder)
    shutil.copymode(folder / "config.json", folder / "model.safetensors")  # it is made for its owner alone
    network.vocabulary.save(folder)
    network.stock.set_attn_implementation("eager")
