"""The state of one stage of training, in one safetensors file, so that a run can go on where it was stopped."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from upfix.errors import InputError


@dataclass
class Position:
    step: int = 0
    validation_losses: list[float] = field(default_factory=list)
    seconds: float = 0.0


class Checkpoint:
    def __init__(self, path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.path = path
        self.position = Position()
        self._weights = dict(network.named_parameters())
        self._optimizer = optimizer
        self._best: dict[str, Tensor] = {}

    def keep_as_best(self) -> None:
        self._best = {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}

    def restore_best(self) -> None:
        self._set_weights(self._best)

    def save(self) -> None:
        tensors = {f"weights/{name}": weight.detach() for name, weight in self._weights.items()}
        tensors |= {f"best/{name}": weight for name, weight in self._best.items()}
        for index, state in self._optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        draft = self.path.with_suffix(".draft")
        save_file(tensors, draft, {"position": msgspec.json.encode(self.position).decode()})
        draft.replace(self.path)

    def load(self) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                self.position = msgspec.json.decode(file.metadata()["position"], type=Position)
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except SafetensorError as error:
            raise InputError(f"{self.path} is damaged; delete it to begin that stage again: {error}") from error
        self._set_weights(groups.pop("weights"))
        self._best = groups.pop("best", {})
        state = {int(index): values for index, values in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})

    @torch.no_grad()
    def _set_weights(self, weights: dict[str, Tensor]) -> None:
        for name, weight in weights.items():
            self._weights[name].copy_(weight)
