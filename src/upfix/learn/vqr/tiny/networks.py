"""A locator that scores whole lines, and a repairer that points. The mask enters as in `transformer/model.py`."""

from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from upfix.learn.vqr.mask import masks
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.tiny.excerpt import CUE_SIZES, LOCATION_SIZES, query_sizes
from upfix.learn.vqr.tiny.features import feature_sizes
from upfix.learn.vqr.tiny.lexicon import Lexicon

_LOCATOR_WIDTH, _REPAIRER_WIDTH, _HEADS = 32, 96, 4
_LOCATOR_HIDES, _REPAIRER_HIDES = 0.5, 0.25
"""The share of features that training hides. The locator soon learns a few thousand functions by heart."""
_QUERY_GAIN, _LSTM_GAIN = 4, 2
"""These bring new embeddings, and an LSTM's output, near the size of the states that they are added to."""
_NEVER = -1e4
"""The logit of what is not allowed. It is finite, so that a step of padding has a loss to ignore."""


class Embedding(nn.Module):
    """The sum of a vector for each column's value. Training hides some, so that no single one is learned by heart."""

    def __init__(self, sizes: list[int], width: int, hidden: list[float] | None = None) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(sum(sizes), width) * 0.05)
        self.offsets: Tensor
        self.hidden: Tensor
        self.register_buffer("offsets", torch.tensor([0, *accumulate(sizes)][:-1]), persistent=False)
        self.register_buffer("hidden", torch.tensor(hidden or [0.0] * len(sizes)), persistent=False)

    def forward(self, columns: Tensor) -> Tensor:
        ids = columns.long() + self.offsets
        if not self.training:
            return sum((self.table[column] for column in ids.unbind(-1)), torch.zeros(()))
        # A column is hidden in a whole sample, since its neighbours would give away a single word's.
        shown = (torch.rand(len(ids), 1, ids.shape[-1], device=ids.device) >= self.hidden) / (1 - self.hidden)
        weights = shown.expand_as(ids).flatten(0, 1)
        sums: Tensor = functional.embedding_bag(ids.flatten(0, 1), self.table, mode="sum", per_sample_weights=weights)
        return sums.reshape(*ids.shape[:2], -1)


def _hidden(lexicon: Lexicon, share: float) -> list[float]:
    """Every feature but the word itself and its spelling."""
    return [0.0, 0.0, *[share] * (len(feature_sizes(lexicon)) - 2)]


class LineLocator(nn.Module):
    """m(x): convolutions over words, a max-pooling of each line, and convolutions over the lines."""

    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__()
        width = _LOCATOR_WIDTH
        self.embedding = Embedding(feature_sizes(lexicon), width, _hidden(lexicon, _LOCATOR_HIDES))
        self.synthetic = nn.Parameter(torch.zeros(width))
        self.over_words = nn.Conv1d(width, width, 5, padding=2)
        self.over_lines = nn.ModuleList(nn.Conv1d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 1, 2))
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(width, 1)
        nn.init.constant_(self.head.bias, -3)

    def logits(self, columns: Tensor, lines: Tensor, line_starts: Tensor, synthetic: Tensor) -> Tensor:
        """(batch, line). Padding is -1 in `lines` and `line_starts`."""
        words = self.embedding(columns).transpose(1, 2) * (lines >= 0)[:, None]
        found = self.over_words(words).relu() * (lines >= 0)[:, None]
        width = words.shape[1]
        first = words.gather(2, line_starts.clamp(min=0)[:, None].expand(-1, width, -1))
        pooled = torch.zeros_like(first).scatter_reduce(2, lines.clamp(min=0)[:, None].expand_as(found), found, "amax")
        states = first + pooled + synthetic[:, None, None] * self.synthetic[:, None]
        for convolution in self.over_lines:
            states = states + convolution(self.dropout(states) * (line_starts >= 0)[:, None]).relu()
        logits: Tensor = self.head(self.dropout(states).transpose(1, 2))[..., 0]
        return logits

    def scores(self, columns: Tensor, lines: Tensor, line_starts: Tensor) -> Tensor:
        """For each word of one real function, the probability of its line."""
        return self.logits(columns[None], lines[None], line_starts[None], lines.new_zeros(1))[0].sigmoid()[lines]

    def forward(
        self, columns: Tensor, lines: Tensor, line_starts: Tensor, changed: Tensor, synthetic: Tensor
    ) -> Tensor:
        """The cross-entropy among a function's lines, which ranks them, and that of each, which makes it a chance."""
        logits = self.logits(columns, lines, line_starts, synthetic).masked_fill(line_starts < 0, _NEVER)
        among = -(logits.log_softmax(-1) * changed).sum(-1)
        each = functional.binary_cross_entropy_with_logits(logits, changed, reduction="none").sum(-1)
        return ((among + each) / changed.sum(-1)).mean() / 2


class _EncoderBlock(nn.Module):
    """Self-attention, whose output the mask scales, and a feed-forward layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.feed_forward = _feed_forward(width)

    def forward(self, states: Tensor, bias: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.project(self.norm(states)).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, bias)
        attended = self.output(attended.transpose(1, 2).flatten(2))
        states = states + attended + mask * attended
        fed: Tensor = states + self.feed_forward(states)
        return fed


class PointerRepairer(nn.Module):
    """An LSTM and self-attention encode an excerpt. A GRU and cross-attention decode, and two heads point at rows.

    Like the locator, it is told which faults are synthetic, so that it takes the rates of edits from the real ones.
    """

    def __init__(self, lexicon: Lexicon, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.width = width = _REPAIRER_WIDTH
        hidden = [*_hidden(lexicon, _REPAIRER_HIDES), *[0.0] * len(LOCATION_SIZES)]
        self.embedding = Embedding([*feature_sizes(lexicon), *LOCATION_SIZES], width, hidden)
        self.dropout = nn.Dropout(0.1)
        self.synthetic = nn.Parameter(torch.zeros(width))
        self.first_norm = nn.LayerNorm(width)
        self.neighbours = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.block = _EncoderBlock(width)
        self.norm = nn.LayerNorm(width)
        self.query_embedding = Embedding(query_sizes(lexicon), width)
        self.pointed = nn.Linear(3 * width, width)
        self.recurrence = nn.GRU(width, width, batch_first=True)
        self.cross_attention = _Attention(width, _HEADS)
        self.read = nn.Linear(_HEADS * width, width)
        self.feed_forward = _feed_forward(width)
        self.last_norm = nn.LayerNorm(width)
        self.pointers = _Attention(width, 2)
        self.head = nn.Linear(width, len(lexicon.parts))
        self.cue_offsets: Tensor
        self.register_buffer("cue_offsets", torch.tensor([0, *accumulate(CUE_SIZES)][:-1]), persistent=False)

    def encode(self, rows: Tensor, scores: Tensor, same: Tensor, synthetic: Tensor) -> Tensor:
        """H + M * H. Half of the heads of self-attention look only at other uses of the same word."""
        in_encoder, in_decoder = masks(scores, self.settings)
        states: Tensor = self.first_norm(self.embedding(rows) + synthetic[:, None, None] * self.synthetic)
        states = states + _LSTM_GAIN * self.neighbours(self.dropout(states))[0]
        alike, present = same[:, :, None] == same[:, None], (same > 0)[:, None].expand(-1, same.shape[1], -1)
        bias = _NEVER * (~torch.stack([alike, present] * (_HEADS // 2), dim=1)).float()
        encoded: Tensor = self.norm(self.block(states, bias, in_encoder))
        return encoded + in_decoder * encoded

    def queries(self, memory: Tensor, query: Tensor, pointed: Tensor) -> Tensor:
        """Each vulnerability query starts from the choice before it or, in the ablation, from one random vector."""
        is_random = self.settings.random_queries
        embedded: Tensor = _QUERY_GAIN * self.query_embedding(torch.zeros_like(query) if is_random else query)
        if is_random:
            return embedded
        rows = memory.gather(1, pointed.flatten(1)[..., None].expand(-1, -1, self.width))
        read: Tensor = self.pointed(self.dropout(rows.reshape(len(memory), -1, 3 * self.width)))
        return embedded + read

    def choose(self, memory: Tensor, states: Tensor, cues: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, step, choice) as log-probabilities, and (batch, step, row) of mean cross-attention."""
        flags = memory.new_zeros(*cues.shape[:-1], sum(CUE_SIZES)).scatter(-1, cues.long() + self.cue_offsets, 1.0)
        attention = self.cross_attention(states, memory, flags).softmax(-1)
        attended = (attention.flatten(1, 2) @ memory).reshape(len(memory), -1, _HEADS * self.width)
        states = states + self.read(self.dropout(attended))
        states = self.dropout(self.last_norm(states + self.feed_forward(states)))
        logits = torch.cat([self.head(states), self.pointers(states, memory, flags).flatten(2)], dim=-1)
        return logits.masked_fill(~allowed, _NEVER).log_softmax(-1), attention.mean(2)

    def step(self, memory: Tensor, states: Tensor, query: Tensor, pointed: Tensor, *rules: Tensor) -> list[Tensor]:
        """For the beams of one excerpt: log-probabilities, the next states, and the cross-attention."""
        queries = self.queries(memory[None], query[None], pointed[None])
        states = self.recurrence(queries.transpose(0, 1), states[None])[1]
        likelihoods, attention = self.choose(memory[None], queries + states, *(rule[None] for rule in rules))
        return [likelihoods[0], states[0], attention[0]]

    def forward(
        self, *, query: Tensor, pointed: Tensor, cues: Tensor, allowed: Tensor, right: Tensor, **inputs: Tensor
    ) -> Tensor:
        """The cross-entropy of a fix. Every choice that writes the right word counts for it."""
        memory = self.encode(**inputs)
        queries = self.queries(memory, query, pointed)
        likelihoods, _ = self.choose(memory, queries + self.recurrence(queries)[0], cues, allowed)
        steps = right.any(-1)
        losses = -likelihoods.masked_fill(~right, _NEVER).logsumexp(-1) * steps
        # Long fixes, which are seldom got right, must not drown the short ones.
        return (losses.sum(-1) / steps.sum(-1).sqrt()).mean()


class _Attention(nn.Module):
    """(batch, step, head, row): logits from what a row holds, and from how it stands to the rewrite."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.content = nn.Linear(width, heads * width)
        self.cues = nn.Linear(width, heads * sum(CUE_SIZES))

    def forward(self, states: Tensor, memory: Tensor, flags: Tensor) -> Tensor:
        batch, rows, width = memory.shape
        content = self.content(states).reshape(batch, -1, width) @ memory.transpose(1, 2) / width**0.5
        cued = self.cues(states).reshape(batch, -1, self.heads, sum(CUE_SIZES)) @ flags.transpose(2, 3)
        logits: Tensor = content.reshape(batch, -1, self.heads, rows) + cued
        return logits


def _feed_forward(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
