"""What a training run is given, and the presets."""

import os
from dataclasses import dataclass
from typing import Literal

from upfix.errors import InputError

Preset = Literal["tiny", "small", "paper"]
MaskUse = Literal["both", "encoder", "decoder", "none", "perfect"]
"""Where the mask applies. `perfect` is `both`, trained on the true location in place of the locator's."""


@dataclass(frozen=True)
class Settings:
    """The defaults are those of the paper's authors. A model is a name on the hub, a folder, or "" for a new one."""

    repairer: str = "Salesforce/codet5-base"
    locator: str = "microsoft/codebert-base"
    window: int = 512
    max_target: int = 256
    learning_rate: float = 1e-4
    locator_learning_rate: float = 1e-4
    batch_size: int = 8
    epochs: int = 75
    locator_epochs: int = 75
    pretrain_epochs: int = 75
    epoch_samples: int = 0
    """If set, data of more samples than this gets fewer epochs, so that any data takes a like time."""
    uncut: tuple[str, ...] = ()
    """The numbers of epochs that the user gave, which hold whatever the data."""
    alpha: float = 1000.0
    beta: float = 0.1
    mask: MaskUse = "both"
    random_queries: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        bounds = {
            "window": (32, 4096),
            "max_target": (4, 4096),
            "learning_rate": (1e-9, 1),
            "locator_learning_rate": (1e-9, 1),
            "batch_size": (1, 100_000),
            "epochs": (1, 100_000),
            "locator_epochs": (1, 100_000),
            "pretrain_epochs": (1, 100_000),
            "alpha": (0, 1_000_000),
            "beta": (0, 1000),
            "seed": (0, 2**32),
        }
        for name, (least, most) in bounds.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"--{name.replace('_', '-')} must lie between {least} and {most}")

    @property
    def threads(self) -> int:
        """0 stands for every core. A model from scratch takes one: its products are too small to be worth sharing."""
        asked = os.environ.get("OMP_NUM_THREADS", "")
        return int(asked) if asked.isdecimal() else 0 if self.repairer or self.locator else 1


PRESETS: dict[Preset, Settings] = {
    "paper": Settings(),
    "small": Settings(
        repairer="google-t5/t5-small",
        locator="distilbert/distilroberta-base",
        window=256,
        max_target=96,
        learning_rate=5e-4,
        epochs=10,
        locator_epochs=2,
        pretrain_epochs=1,
    ),
    "tiny": Settings(
        repairer="",
        locator="",
        window=128,
        max_target=48,
        learning_rate=8e-3,
        locator_learning_rate=5e-3,
        batch_size=32,
        epochs=24,
        locator_epochs=16,
        pretrain_epochs=12,
        epoch_samples=1800,
    ),
}
