"""The training loop. Each step draws its random numbers from the seed and its own number, so a resumed run is exact."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator  # type: ignore[import-untyped]

from upfix.errors import UpfixError
from upfix.learn.vqr.card import Stage
from upfix.learn.vqr.checkpoint import Checkpoint
from upfix.learn.vqr.lessons import Lesson, by_length, collate
from upfix.learn.vqr.model import Network, Repairer
from upfix.learn.vqr.settings import Settings
from upfix.model import Progress

_WARM_UP = 0.1
_SECONDS_BETWEEN_CHECKPOINTS = 300


def new_accelerator(settings: Settings) -> Accelerator:
    """Use a GPU where there is one, and bf16 where the hardware computes in it and the model is wide enough to gain."""
    if gpu := torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(feature) for feature in ("avx512_bf16", "amx_bf16"))
    return Accelerator(cpu=not gpu, mixed_precision="bf16" if native and settings.repairer else "no")


@dataclass(frozen=True)
class Trainer:
    accelerator: Accelerator
    settings: Settings
    checkpoints: Path
    progress: Progress
    log: Callable[[str], None]

    def fit(
        self, name: str, network: Network, lessons: Sequence[Lesson], validation: Sequence[Lesson], epochs: int
    ) -> Stage:
        """Train `network`, and leave it with the weights that had the least validation loss."""
        accelerator, settings = self.accelerator, self.settings
        rank, processes = accelerator.process_index, accelerator.num_processes
        network.to(accelerator.device)
        adam = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.999 if settings.repairer else 0.98), fused=True)
        checkpoint = Checkpoint(self.checkpoints / f"{name}.safetensors", network, adam)
        if checkpoint.path.exists():
            checkpoint.load()
        model, optimizer = accelerator.prepare(network, adam)
        position = checkpoint.position
        per_epoch = math.ceil(len(lessons) / settings.batch_size / processes)
        steps = per_epoch * epochs
        saved = time.monotonic()

        for epoch in range(position.step // per_epoch, epochs):
            model.train()
            batches = by_length(lessons, settings.batch_size, np.random.default_rng([settings.seed, epoch]))
            for index in range(position.step % per_epoch, per_epoch):
                began = time.monotonic()
                rng = np.random.default_rng([settings.seed, position.step, rank, 1])
                torch.manual_seed(rng.integers(1 << 62))
                batch = self._batch(network, batches[(index * processes + rank) % len(batches)], rng)
                accelerator.backward(model(**batch))
                accelerator.clip_grad_norm_(network.parameters(), 1.0)
                adam.param_groups[0]["lr"] = settings.learning_rate * _linear_schedule(position.step, steps)
                optimizer.step()
                optimizer.zero_grad()
                position.step += 1
                if ended := index + 1 == per_epoch:
                    self._validate(network, validation, checkpoint)
                    self.log(f"{name}: epoch {epoch + 1} of {epochs}, validation loss {position.validation_losses[-1]}")
                position.seconds += time.monotonic() - began
                if accelerator.is_main_process and (ended or began - saved > _SECONDS_BETWEEN_CHECKPOINTS):
                    checkpoint.save()
                    saved = time.monotonic()
                self.progress(f"Training the {name}", position.step, steps)

        checkpoint.restore_best()
        accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
        accelerator.free_memory()
        pairs = len({lesson.example for lesson in lessons})
        return Stage(name, pairs, steps, position.validation_losses, round(position.seconds, 1))

    @torch.no_grad()
    def _validate(self, network: Network, lessons: Sequence[Lesson], checkpoint: Checkpoint) -> None:
        accelerator = self.accelerator
        network.eval()
        total = torch.zeros((), device=accelerator.device)
        batches = by_length(lessons, self.settings.batch_size, np.random.default_rng(0))
        for batch in batches[accelerator.process_index :: accelerator.num_processes]:
            total += network(**self._batch(network, batch, None)) * len(batch)
        loss = round(accelerator.reduce(total, "sum").item() / len(lessons), 6)
        if not math.isfinite(loss):
            raise UpfixError("training diverged: give a lower --learning-rate")
        if all(loss <= earlier for earlier in checkpoint.position.validation_losses):
            checkpoint.keep_as_best()
        checkpoint.position.validation_losses.append(loss)

    def _batch(
        self, network: Network, lessons: Sequence[Lesson], rng: np.random.Generator | None
    ) -> dict[str, torch.Tensor]:
        batch = collate(lessons, rng, targets=isinstance(network, Repairer))
        return {name: tensor.to(self.accelerator.device) for name, tensor in batch.items()}


def _linear_schedule(step: int, steps: int) -> float:
    warm = max(round(steps * _WARM_UP), 1)
    return min((step + 1) / warm, (steps - step) / max(steps - warm, 1))
