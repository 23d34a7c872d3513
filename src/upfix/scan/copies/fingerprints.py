"""The hashes by which an upstream file is recognised, and those of a file of the tree."""

import re
import struct
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from hashlib import sha256
from itertools import groupby, repeat
from typing import NamedTuple
from zlib import crc32

from upfix.code.fingerprint import (
    TELLING_LENGTH,
    code_of,
    cut_statements,
    telling,
    version_fingerprinter,
    without_comments,
)
from upfix.code.languages import PLAIN, Language, language_of
from upfix.code.paths import is_ancillary
from upfix.forms.minified import SCRIPTS
from upfix.scan.copies.shapes import OWN_BLOCKS, UPSTREAM_BLOCKS, Outline, outline_of

FINGERPRINT_FORMAT = 5
"""The store keeps fingerprints under this number. A test fails when they change and it does not."""
SEEDS = {"semicolon": 0, "line": 1, "phrase": 2}
"""Each way of cutting a file has hashes of its own, so that what is sought for one upstream never matches another's."""

_KEPT_WORD = re.compile(rb"""[.'"`]([A-Za-z_$][\w$]{2,})""")
_DIFF = re.compile(rb"\n@@ -\d|\n\*{15}\r?\n\*\*\* \d")
_LEFT_BY_TOOLS = (".orig", ".rej", "~")


@dataclass(frozen=True, slots=True)
class FileFingerprint:
    """What some versions of an upstream file are recognised by."""

    statements: bytes
    """Hashes of their distinctive statements."""
    size: int
    """The most of those that one version has."""
    cuts: tuple[str, ...]
    """The keys of `SEEDS` that were used."""
    phrases: bytes
    """For a script, hashes of the runs of words that a minifier keeps."""
    phrase_count: int
    outline: Outline | None


class TreeFile(NamedTuple):
    """A file of the tree, cut in one way."""

    path: str
    hashes: bytes
    size: int
    """How many of its statements are long enough to be distinctive."""


class Sketch(NamedTuple):
    """All that the search for copies needs of a file's content."""

    statements: list[tuple[bytes, int]]
    """For each way of cutting it, the `hashes` and `size` of a `TreeFile`."""
    outline: Outline | None


def fingerprint_key(path: str, blobs: Iterable[str]) -> str:
    """What the store keeps the fingerprint of some versions of a file under."""
    digest = sha256(" ".join(sorted(blobs)).encode()).hexdigest()
    return f"fingerprint {FINGERPRINT_FORMAT} {language_of(path).name} {digest}"


def fingerprint_of(contents: Iterable[bytes], language: Language) -> FileFingerprint:
    versions = list(contents)
    first = versions[0] if versions else b""
    statements, size, cuts = set[int](), 1, []
    for reading in _read_as(language, first):
        each = list(map(version_fingerprinter(reading), versions))
        distinctive = telling(set().union(*each))
        statements.update(hashes(distinctive, reading.statements_end_at))
        size = max([size, *(len(distinctive & version) for version in each)])
        cuts.append(reading.statements_end_at)
    phrases = [phrases_of(without_comments(version, language)) for version in versions if language.name in SCRIPTS]
    phrase_count = max(map(len, phrases), default=0)
    outline = _sketch(first, language, UPSTREAM_BLOCKS)[2]
    packed_phrases = pack(sorted(set().union(*phrases)))
    return FileFingerprint(pack(sorted(statements)), size, tuple(cuts), packed_phrases, phrase_count, outline)


def readings_of(path: str, content: bytes, cuts: Collection[str]) -> list[Language]:
    """The languages in which to read a file of the tree, of those that cut it in one of `cuts`."""
    language = language_of(path)
    is_no_code = language is PLAIN and (is_ancillary(path) or path.endswith(_LEFT_BY_TOOLS))
    readings = (language,) if is_no_code else _read_as(language, content)
    return [reading for reading in readings if reading.statements_end_at in cuts]


def sketch_of(content: bytes, readings: Iterable[Language]) -> Sketch:
    sketches = [_sketch(content, reading, OWN_BLOCKS) for reading in readings]
    return Sketch([sketch[:2] for sketch in sketches], sketches[-1][2] if sketches else None)


def tree_files(path: str, sketch: Sketch) -> list[TreeFile]:
    return [TreeFile(path, *statements) for statements in sketch.statements]


def pack(values: Iterable[int]) -> bytes:
    numbers = list(values)
    return struct.pack(f"<{len(numbers)}I", *numbers)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def hashes(texts: Iterable[bytes], cut: str) -> list[int]:
    return list(map(crc32, texts, repeat(SEEDS[cut])))


def kept_words(code: bytes) -> list[bytes]:
    """The names of members and the first words of strings, which minifiers and compilers leave as they are."""
    return _KEPT_WORD.findall(code)


def phrases_of(code: bytes) -> set[int]:
    """Each three kept words in a row. Any large bundle has most pairs, and `length` over and over."""
    words = [word for word, _ in groupby(kept_words(code))]
    return set(hashes(map(b" ".join, zip(words, words[1:], words[2:], strict=False)), "phrase"))


def _sketch(content: bytes, language: Language, blocks: int) -> tuple[bytes, int, Outline | None]:
    code = code_of(content, language)
    statements = set(cut_statements(code, language))
    size = len([statement for statement in statements if len(statement) >= TELLING_LENGTH])
    outline = None if language is PLAIN else outline_of(code, len(statements), blocks)
    return pack(hashes(statements, language.statements_end_at)), max(size, 1), outline


def _read_as(language: Language, content: bytes) -> tuple[Language, ...]:
    """A file whose suffix says nothing may be in a language like C, unless it is a patch, which only quotes code."""
    may_be_c = language is PLAIN and b";" in content and not _DIFF.search(content)
    return (language, language_of(".c")) if may_be_c else (language,)
