"""AdamW for a pretrained network, and Muon for the matrices of a new one, which then learns in fewer steps."""

import torch
from torch import Tensor, nn

_DECAY, _MOMENTUM = 0.05, 0.95
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
"""With these coefficients, five iterations bring a matrix's singular values near 1."""
_ADAM_STEP = 0.2
"""The root mean square of a step of Adam, to which Muon's are scaled so that one rate suits both."""


def new_optimizer(network: nn.Module, *, pretrained: bool) -> torch.optim.Optimizer:
    if pretrained:
        return torch.optim.AdamW(network.parameters(), fused=True)
    return Muon(network)


class Muon(torch.optim.AdamW):
    """Hidden matrices move along their orthogonalised momentum, and all else as in AdamW.

    torch's own Muon computes in bf16, which most processors only emulate.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network.parameters(), betas=(0.9, 0.98), weight_decay=_DECAY, fused=True)
        named = network.named_parameters()
        self._matrices = [
            weight for name, weight in named if weight.ndim == 2 and not name.endswith(("table", "head.weight"))
        ]

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for weight in self._matrices:
            if (gradient := weight.grad) is not None:
                # AdamW loads no saved state that lacks a step.
                state = self.state[weight] = self.state[weight] or {"step": torch.zeros(()), "momentum": 0 * weight}
                momentum = state["momentum"]
                direction = _orthogonalised(gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM))
                weight.mul_(1 - rate * _DECAY).sub_(direction, alpha=rate * _ADAM_STEP * max(weight.shape) ** 0.5)
                weight.grad = None  # so that AdamW passes it over
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
