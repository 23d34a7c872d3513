"""The training loop. Each step draws its random numbers from the seed and its own number, so a resumed run is exact."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator  # type: ignore[import-untyped]
from torch import Tensor, nn

from upfix.errors import UpfixError
from upfix.learn.vqr.card import Stage
from upfix.learn.vqr.checkpoint import Checkpoint
from upfix.learn.vqr.learners import Learner, Sample, by_size
from upfix.learn.vqr.optimizer import new_optimizer
from upfix.learn.vqr.settings import Settings
from upfix.model import Progress, no_progress

_WARM_UP = 0.1
_SECONDS_BETWEEN_CHECKPOINTS = 300


class Trainer:
    """Trains on a GPU where there is one, and in as many processes as the launcher started."""

    def __init__(self, settings: Settings, checkpoints: Path, progress: Progress, log: Callable[[str], None]) -> None:
        self.accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="no")
        self.settings = settings
        self.checkpoints = checkpoints
        # A model from scratch is too narrow to gain from bf16.
        self.bf16 = bool(settings.repairer) and computes_in_bf16()
        self.progress = progress if self.accelerator.is_main_process else no_progress
        self.log = log if self.accelerator.is_main_process else lambda line: None

    @property
    def hardware(self) -> str:
        return f"{self.accelerator.num_processes} x {self.accelerator.device.type}, {'bf16' if self.bf16 else 'fp32'}"

    def fit(
        self,
        name: str,
        learner: Learner,
        samples: Sequence[Sample],
        validation: Sequence[Sample],
        epochs: int,
        rate: float,
    ) -> Stage:
        """Train its network, and leave it with the weights that had the least validation loss."""
        accelerator, settings = self.accelerator, self.settings
        rank, processes = accelerator.process_index, accelerator.num_processes
        network = learner.network.to(accelerator.device)
        adam = new_optimizer(network, pretrained=learner.pretrained)
        checkpoint = Checkpoint(self.checkpoints / f"{name}.safetensors", network, adam)
        if checkpoint.path.exists():
            checkpoint.load()
        model, optimizer = accelerator.prepare(network, adam)
        position = checkpoint.position
        per_epoch = math.ceil(len(samples) / settings.batch_size / processes)
        steps = per_epoch * epochs
        saved = time.monotonic()
        if not position.step:
            self.log(f"{name}: {len(samples):,} samples an epoch, {steps:,} steps in all")

        for epoch in range(position.step // per_epoch, epochs):
            model.train()
            batches = by_size(samples, settings.batch_size, np.random.default_rng([settings.seed, epoch]))
            for index in range(position.step % per_epoch, per_epoch):
                began = time.monotonic()
                rng = np.random.default_rng([settings.seed, position.step, rank, 1])
                torch.manual_seed(rng.integers(1 << 62))
                accelerator.backward(
                    self._loss(model, learner, batches[(index * processes + rank) % len(batches)], rng)
                )
                accelerator.clip_grad_norm_(network.parameters(), 1.0)
                for group in adam.param_groups:
                    group["lr"] = rate * _linear_schedule(position.step, steps)
                optimizer.step()
                optimizer.zero_grad()
                position.step += 1
                if ended := index + 1 == per_epoch:
                    self._validate(learner, validation, checkpoint)
                    self.log(f"{name}: epoch {epoch + 1} of {epochs}, validation loss {position.validation_losses[-1]}")
                position.seconds += time.monotonic() - began
                if accelerator.is_main_process and (ended or began - saved > _SECONDS_BETWEEN_CHECKPOINTS):
                    checkpoint.save()
                    saved = time.monotonic()
                self.progress(f"Training the {name}", position.step, steps)

        checkpoint.restore_best()
        accelerator.free_memory()
        pairs = len({sample.example for sample in samples})
        return Stage(name, pairs, steps, position.validation_losses, round(position.seconds, 1))

    @torch.no_grad()
    def _validate(self, learner: Learner, samples: Sequence[Sample], checkpoint: Checkpoint) -> None:
        accelerator = self.accelerator
        network = learner.network.eval()
        total = torch.zeros((), device=accelerator.device)
        batches = by_size(samples, self.settings.batch_size, np.random.default_rng(0))
        for batch in batches[accelerator.process_index :: accelerator.num_processes]:
            total += self._loss(network, learner, batch, None) * len(batch)
        loss = round(accelerator.reduce(total, "sum").item() / len(samples), 6)
        if not math.isfinite(loss):
            raise UpfixError("training diverged: give a lower --learning-rate or --locator-learning-rate")
        if all(loss <= earlier for earlier in checkpoint.position.validation_losses):
            checkpoint.keep_as_best()
        checkpoint.position.validation_losses.append(loss)

    def _loss(
        self, model: nn.Module, learner: Learner, samples: Sequence[Sample], rng: np.random.Generator | None
    ) -> Tensor:
        device = self.accelerator.device
        batch = learner.collate(samples, rng)
        with torch.autocast(device.type, torch.bfloat16, enabled=self.bf16 and learner.pretrained):
            loss: Tensor = model(**{name: tensor.to(device) for name, tensor in batch.items()})
        return loss


def computes_in_bf16() -> bool:
    """Where bf16 is only emulated, it is many times slower than fp32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16"))


def _linear_schedule(step: int, steps: int) -> float:
    warm = max(round(steps * _WARM_UP), 1)
    return min((step + 1) / warm, (steps - step) / max(steps - warm, 1))
