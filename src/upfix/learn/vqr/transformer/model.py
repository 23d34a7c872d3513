"""The locator and the repairer of section 3.2 of the paper, around stock transformers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from upfix.learn.vqr.mask import masks
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.transformer.vocabulary import Vocabulary
from upfix.learn.vqr.transformer.windows import ANCHOR, COLUMNS, LAYOUT, NOTHING, PIECE, SLOT

IGNORED = -100


class Network(nn.Module):
    """A stock transformer that reads a window's rows."""

    added_columns: ClassVar[list[int]]
    """What it reads of a row besides the piece."""

    def __init__(self, stock: Any, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.stock = stock
        self.vocabulary = vocabulary

    def embed(self, rows: Tensor) -> Tensor:
        """(batch, row, column) to (batch, row, width). What upfix adds must not drown a pretrained piece."""
        table = self.stock.get_input_embeddings()
        added = rows[..., self.added_columns]
        weights = (added != NOTHING).unsqueeze(-1) * (0.4 if self.vocabulary.pretrained else 1.0)
        embedded: Tensor = table(rows[..., PIECE]) + (table(added.clamp(min=0)) * weights).sum(-2)
        return embedded


class Locator(Network):
    """m(x): for each token, the probability that it lies in a vulnerable statement."""

    added_columns: ClassVar = [LAYOUT, SLOT, *range(ANCHOR + 1, COLUMNS)]

    def logits(self, rows: Tensor, present: Tensor | None = None) -> Tensor:
        states: Tensor = self.stock(inputs_embeds=self.embed(rows), attention_mask=present).logits
        return states.amax(-1)

    def scores(self, rows: Tensor) -> Tensor:
        return self.logits(rows).sigmoid()

    def forward(self, rows: Tensor, present: Tensor, vulnerable: Tensor) -> Tensor:
        """The cross-entropy by token."""
        return functional.binary_cross_entropy_with_logits(self.logits(rows, present)[present], vulnerable[present])


class Repairer(Network):
    """A T5 whose encoder and cross-attention are drawn to the tokens that the locator scores high."""

    added_columns: ClassVar = [LAYOUT, SLOT, ANCHOR]

    def __init__(self, stock: Any, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__(stock, vocabulary)
        self.settings = settings

    def encode(self, rows: Tensor, scores: Tensor, present: Tensor | None = None) -> Tensor:
        """H + M * H: the states that every cross-attention reads, in training and in any kind of decoding."""
        in_encoder, in_decoder = masks(scores, self.settings)
        with self._masked_self_attention(in_encoder):
            states: Tensor = self.stock.encoder(inputs_embeds=self.embed(rows), attention_mask=present)[0]
        return states + in_decoder * states

    def queries(self, target: Tensor) -> Tensor:
        """Each vulnerability query starts from the repair token before it or, in the ablation, from a random vector."""
        if self.settings.random_queries:
            places = torch.arange(target.shape[1], device=target.device)
            return (self.vocabulary.queries.start + places).expand_as(target)
        return functional.pad(target[:, :-1].clamp(min=0), (1, 0), value=self.vocabulary.spec.opening)

    def forward(self, rows: Tensor, present: Tensor, vulnerable: Tensor, target: Tensor) -> Tensor:
        """The cross-entropy of the repair tokens."""
        loss: Tensor = self.stock(
            encoder_outputs=(self.encode(rows, vulnerable, present),),
            attention_mask=present,
            decoder_input_ids=self.queries(target),
            labels=target,
            use_cache=False,
        ).loss
        return loss

    @contextmanager
    def _masked_self_attention(self, mask: Tensor) -> Iterator[None]:
        """In each encoder block, MultiAttn(H) becomes MultiAttn(H) + M * MultiAttn(H)."""

        def emphasise(module: nn.Module, inputs: object, outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return (outputs[0] + mask * outputs[0], *outputs[1:])

        with ExitStack() as hooks:
            for block in self.stock.encoder.block:
                hooks.enter_context(block.layer[0].SelfAttention.register_forward_hook(emphasise))
            yield
