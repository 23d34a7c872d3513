"""A saved model as `upfix repair` uses it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from upfix.code.languages import Language
from upfix.errors import InputError, MissingExtraError
from upfix.learn.vqr.pairs import LARGEST_FUNCTION
from upfix.learn.vqr.source import Source


class Proposer(Protocol):
    def __call__(self, function_source: bytes, language: Language, lines: Sequence[int] = ()) -> list[bytes]:
        """Whole repaired functions, best first. `lines`, from 1 within the function, are where the user suspects it."""


def load_proposer(model_dir: Path, beams: int = 5) -> Proposer:
    """Open a model made by `upfix train vqr`. This imports ONNX Runtime, and not torch."""
    try:
        from upfix.learn.vqr.proposals import Inquiry
        from upfix.learn.vqr.runtime import Runtime
    except ImportError as error:
        raise MissingExtraError("learn") from error
    runtime = Runtime(Path(model_dir))

    def propose(function_source: bytes, language: Language, lines: Sequence[int] = ()) -> list[bytes]:
        if len(function_source) > LARGEST_FUNCTION:
            raise InputError(f"the function is longer than {LARGEST_FUNCTION:,} characters")
        return Inquiry(runtime, Source(function_source, language), lines).candidates(beams)

    return propose
