"""Tracing a network's function into a graph for ONNX Runtime."""

import logging
import shutil
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from onnxruntime.quantization import quantize_dynamic  # type: ignore[import-untyped]
from torch import Tensor, nn

from upfix.scratch import scratch_folder

Function = Callable[..., Sequence[Tensor]]


class _Traced(nn.Module):
    def __init__(self, network: nn.Module, function: Function) -> None:
        super().__init__()
        self.network = network
        self.function = function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs))


def export_graph(
    network: nn.Module, function: Function, inputs: dict[str, tuple[Tensor, list[int]]], to: Path, *, int8: bool
) -> None:
    """`inputs` gives a sample of each argument, and the axes on which its size varies."""
    axes: Any = {name: {axis: f"{name}_{axis}" for axis in varying} for name, (_, varying) in inputs.items()}
    samples = tuple(sample for sample, _ in inputs.values())
    with scratch_folder() as scratch, warnings.catch_warnings(action="ignore"):
        exact = Path(scratch, to.name)
        # Tracing takes a tenth of the time that torch's newer exporter needs.
        traced = _Traced(network, function).eval()
        torch.onnx.export(traced, samples, exact, input_names=list(inputs), dynamic_axes=axes, dynamo=False)
        if not int8:
            shutil.copyfile(exact, to)
            return
        logging.disable(logging.WARNING)
        try:
            # Weights of seven bits, since eight overflow the sums of a CPU without VNNI.
            quantize_dynamic(exact, to, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
