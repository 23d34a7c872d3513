"""The LSTM: given some tokens of a program, it writes those that it expects next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from upfix.model import Progress

_EMBEDDING, _HIDDEN = 48, 128
_WINDOW, _BATCH = 45, 64
"""A window holds the paper's longest input and output."""
_LEAST_STEPS_AN_EPOCH = 20


@contextmanager
def _one_thread() -> Iterator[None]:
    """The threads of so small a model spin while they wait for each other, which is slow on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Predictor(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, _EMBEDDING)
        self.lstm = nn.LSTM(_EMBEDDING, _HIDDEN, batch_first=True)
        self.output = nn.Linear(_HIDDEN, words)

    def forward(
        self, tokens: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, after = self.lstm(self.embedding(tokens), state)  # (batch, tokens, hidden)
        return self.output(hidden), after

    @_one_thread()
    @torch.inference_mode()
    def generate(self, contexts: Sequence[Sequence[int]], length: int) -> list[list[int]]:
        """The likeliest next token, `length` times over, for contexts of equal length."""
        tokens, state, written = torch.tensor(contexts), None, []
        for _ in range(length):
            logits, state = self(tokens, state)
            tokens = logits[:, -1:].argmax(-1)
            written.append(tokens)
        return torch.cat(written, 1).tolist()


@_one_thread()
def fit(programs: Sequence[Sequence[int]], words: int, epochs: int, seed: int, progress: Progress) -> Predictor:
    torch.manual_seed(seed)
    predictor = Predictor(words)
    stream = torch.tensor([token for program in programs for token in program])
    windows = stream.unfold(0, min(_WINDOW + 1, len(stream)), 1)
    steps = epochs * max(len(stream) // (_WINDOW * _BATCH), _LEAST_STEPS_AN_EPOCH)
    optimizer = torch.optim.AdamW(predictor.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=steps)
    for step in range(steps):
        progress("training the LSTM", step, steps)
        batch = windows[torch.randint(len(windows), (_BATCH,))]
        loss = nn.functional.cross_entropy(predictor(batch[:, :-1])[0].transpose(1, 2), batch[:, 1:])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(predictor.parameters(), 1)
        optimizer.step()
        schedule.step()
    return predictor.eval()


def acc_and_prec(generated: Sequence[int], reference: Sequence[int]) -> tuple[float, float]:
    """The share of the reference's tokens that were generated, and of the generated ones that are in the reference."""
    shared = (Counter(generated) & Counter(reference)).total()
    return shared / max(len(reference), 1), shared / max(len(generated), 1)
