"""Opening a saved graph in ONNX Runtime."""

from pathlib import Path
from typing import Any

import onnxruntime  # type: ignore[import-untyped]

from upfix.learn.vqr.settings import Settings

LOCATOR_GRAPH, ENCODER_GRAPH, DECODER_GRAPH = "locator.onnx", "encoder.onnx", "decoder.onnx"


class Graph:
    def __init__(self, path: Path, settings: Settings) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = settings.threads
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.shapes: dict[str, list[Any]] = {given.name: given.shape for given in self._session.get_inputs()}

    def __call__(self, **inputs: Any) -> list[Any]:
        """An ablation's graph lacks the inputs that it does not read."""
        outputs: list[Any] = self._session.run(None, {name: inputs[name] for name in self.shapes})
        return outputs
