"""Pretrained transformers, by name or folder, with room for the ids that upfix adds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from torch.nn import functional
from transformers import AutoConfig, AutoModelForTokenClassification, T5ForConditionalGeneration
from transformers.utils.hub import cached_file

from upfix.errors import InputError
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.transformer.vocabulary import Spec, Vocabulary, tokenizer_pieces
from upfix.network import is_offline


def load_vocabulary(name: str, settings: Settings, spelled: list[bytes]) -> Vocabulary:
    with _loading(name):
        config = AutoConfig.from_pretrained(name, local_files_only=is_offline(), trust_remote_code=False)
        tokenizer = _tokenizer(name)
    if settings.window + 2 > getattr(config, "max_position_embeddings", settings.window + 2):
        raise InputError(f"{name} cannot read windows of {settings.window} pieces: give a smaller --window")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    pad = config.pad_token_id or 0
    opening, closing = (getattr(config, role, None) for role in ("bos_token_id", "eos_token_id"))
    opening, closing = pad if opening is None else opening, pad if closing is None else closing
    pieces = tokenizer_pieces(tokenizer, special=(pad, opening, closing))
    return Vocabulary(Spec(pieces, opening, closing, settings.window, settings.max_target, spelled), tokenizer)


def load_repairer(name: str, vocabulary: Vocabulary) -> Any:
    with _loading(name):
        config = AutoConfig.from_pretrained(name, local_files_only=is_offline(), trust_remote_code=False)
    if config.model_type != "t5":
        raise InputError(f"the repairer must be a T5, and {name} is a {config.model_type}")
    return _load(T5ForConditionalGeneration, name, vocabulary)


def load_locator(name: str, vocabulary: Vocabulary, channels: int) -> Any:
    return _load(AutoModelForTokenClassification, name, vocabulary, num_labels=channels, ignore_mismatched_sizes=True)


def load_saved_locator(folder: Path) -> Any:
    with _loading(str(folder)):
        return AutoModelForTokenClassification.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)


def _load(kind: Any, name: str, vocabulary: Vocabulary, **options: Any) -> Any:
    options |= {"use_safetensors": True, "trust_remote_code": False, "local_files_only": is_offline()}
    with _loading(name):
        model = kind.from_pretrained(name, dtype=torch.float32, **options)
    _resize(model, vocabulary.size)
    layers = (model.get_input_embeddings(), model.get_output_embeddings())
    for table in dict.fromkeys(layer.weight for layer in layers if layer is not None):
        _start_added_rows(table, vocabulary)
    return model


@torch.no_grad()
def _resize(model: Any, size: int) -> None:
    """transformers would tie the output layer of a T5 v1.1 or Flan-T5 to its input, and lose it."""
    head = model.get_output_embeddings()
    own = None if head is None or head.weight is model.get_input_embeddings().weight else head.weight[:size].clone()
    model.resize_token_embeddings(size, mean_resizing=False)
    if own is not None:
        model.get_output_embeddings().weight = torch.nn.Parameter(functional.pad(own, (0, 0, 0, size - len(own))))


@torch.no_grad()
def _start_added_rows(table: torch.Tensor, vocabulary: Vocabulary) -> None:
    """Random rows of the size of the model's own. Anchors lie on waves, so that near places look alike."""
    own, width = len(vocabulary.spec.pieces), table.shape[1]
    spread = table[:own].std(dim=0)
    table[own:] = torch.randn(len(table) - own, width) * spread
    waves = _anchor_waves(len(vocabulary.anchors), 64) @ torch.randn(64, width)
    table[vocabulary.anchors.start : vocabulary.anchors.stop] = waves * spread
    table[vocabulary.traits.start :] *= 0.3


def _anchor_waves(count: int, width: int) -> torch.Tensor:
    """Unit rows of sines and cosines that close on themselves, so that a step is the same rotation at every anchor."""
    turns: list[int] = []
    for spaced in torch.logspace(0, math.log10(count / 2.2), width // 2).round().tolist():
        turns.append(max(int(spaced), turns[-1] + 1 if turns else 1))
    angles = torch.outer(torch.arange(count), torch.tensor(turns)) * (2 * math.pi / count)
    return torch.cat([angles.sin(), angles.cos()], dim=1) / math.sqrt(width // 2)


def _tokenizer(name: str) -> Tokenizer:
    """CodeT5 and CodeBERT come with the two files of a byte-level BPE, and most other models with tokenizer.json."""

    def file(base: str) -> str:
        if (path := cached_file(name, base, local_files_only=is_offline())) is None:
            raise FileNotFoundError(f"it has no {base}")
        return path

    with suppress(OSError):
        return Tokenizer.from_file(file("tokenizer.json"))
    return Tokenizer.from_str(ByteLevelBPETokenizer(file("vocab.json"), file("merges.txt")).to_str())


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers has no narrower type for a damaged file
        offline = is_offline() and not Path(name).is_dir()
        cause = "it is not downloaded, and upfix is offline" if offline else str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the model {name}: {cause}") from error
