"""A model's symbols. Any bytes can be spelled, whatever the tokenizer that it came with drops."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import msgspec
from tokenizers import Tokenizer

from upfix.learn.vqr.rewrites import Mark
from upfix.learn.vqr.traits import GRADES, TRAITS

_STEM = re.compile(rb"[A-Z]?[a-z]{3,}|[A-Z]{3,}")
_UNKNOWN_NAME, _UNKNOWN_NUMBER, _UNKNOWN_TEXT = 2, 3, 4
_LONGEST_PIECE = 32


@dataclass(frozen=True)
class Spec:
    """What is saved of a vocabulary."""

    pieces: list[bytes]
    """The text of each id that the model came with; empty for a special token."""
    opening: int
    closing: int
    window: int
    max_target: int
    spelled: list[bytes]
    """Values that fixes bring with them, such as `strncpy`. They are written out even where the function has them."""


class Vocabulary:
    """The model's own pieces, then the ids that upfix adds.

    `anchors` name positions in a window, `slots` stand for its names and literals, `queries` are the decoder's
    inputs in the ablation with random queries, and `traits` are the grades of `graded_traits`.
    """

    def __init__(self, spec: Spec, tokenizer: Tokenizer | None = None) -> None:
        self.spec = spec
        self.tokenizer = tokenizer
        self.pieces = [*spec.pieces, *(bytes([byte]) for byte in range(256))]
        sizes = (len(self.pieces), len(Mark), 1, spec.window // 2, spec.window, spec.max_target, TRAITS * GRADES)
        marks, self.insert, slots, anchors, queries, traits, self.size = accumulate(sizes)
        self.marks = range(marks, self.insert)
        self.slots = range(slots, anchors)
        self.anchors = range(anchors, queries)
        self.queries = range(queries, traits)
        self.traits = range(traits, self.size)
        self.spelled = frozenset(spec.spelled)
        self._shown: dict[bytes, list[int]] = {b"": [spec.closing]}

    @property
    def pretrained(self) -> bool:
        return self.tokenizer is not None

    def spell(self, text: bytes) -> list[int]:
        """Ids whose pieces join to exactly `text`: the tokenizer's own where they do, or else the longest that fit."""
        if self.tokenizer:
            ids: list[int] = self.tokenizer.encode(text.decode(errors="replace"), add_special_tokens=False).ids
            if b"".join(self.pieces[id] for id in ids) == text:
                return ids
        ids, at = [], 0
        while at < len(text):
            size = next(size for size in range(_LONGEST_PIECE, 0, -1) if text[at : at + size] in self._ids)
            ids.append(self._ids[text[at : at + size]])
            at += size
        return ids

    def show(self, word: bytes) -> list[int]:
        """How a word enters the model. One with no tokenizer gets a single id, and tells rare words by their slots."""
        if word not in self._shown:
            ids = self.spell(b" " + word[: self.spec.window // 4]) if self.pretrained else [self._nearest(word)]
            self._shown[word] = ids
        return self._shown[word]

    def _unknown(self, word: bytes) -> int:
        if word[:1].isdigit():
            return _UNKNOWN_NUMBER
        return _UNKNOWN_TEXT if word[:1] in b"\"'`" else _UNKNOWN_NAME

    def save(self, folder: Path) -> None:
        (folder / "vocabulary.json").write_bytes(msgspec.json.encode(self.spec))
        if self.tokenizer:
            self.tokenizer.save(str(folder / "tokenizer.json"))

    @classmethod
    def load(cls, folder: Path, *, pretrained: bool) -> "Vocabulary":
        spec = msgspec.json.decode((folder / "vocabulary.json").read_bytes(), type=Spec)
        return cls(spec, Tokenizer.from_file(str(folder / "tokenizer.json")) if pretrained else None)

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return {piece: id for id, piece in reversed(list(enumerate(self.pieces))) if piece}

    def _nearest(self, word: bytes) -> int:
        """The id of the word or, failing that, of its last known stem, as `len` is that of `header_len`."""
        stems = [] if self._unknown(word) != _UNKNOWN_NAME else _STEM.findall(word)[::-1]
        return next((self._ids[text] for text in (word, *stems) if text in self._ids), self._unknown(word))


def tokenizer_pieces(tokenizer: Tokenizer, special: Iterable[int]) -> list[bytes]:
    """The text of each id. It is decoded after a letter, since decoders drop the space that a text starts with."""
    letter = tokenizer.encode("a", add_special_tokens=False).ids
    skip = len(tokenizer.decode(letter))
    texts = tokenizer.decode_batch([[*letter, id] for id in range(tokenizer.get_vocab_size())])
    hidden = set(special)
    return [b"" if id in hidden or "\ufffd" in text else text[skip:].encode() for id, text in enumerate(texts)]
