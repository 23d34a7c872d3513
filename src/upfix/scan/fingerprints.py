"""The hashes by which an upstream file is recognised, and the search for them among a tree's files.

A store may know millions. They are kept packed, and only those that a tree has are ever indexed.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, repeat
from typing import NamedTuple, TypeVar
from zlib import crc32

from upfix.code.fingerprint import TELLING_LENGTH, fingerprint, telling, version_fingerprinter, without_comments
from upfix.code.languages import PLAIN, Language, language_of
from upfix.code.paths import is_ancillary
from upfix.forms.minified import SCRIPTS
from upfix.scan.shapes import Outline, outline_of

FINGERPRINT_FORMAT = 4
"""The store keeps fingerprints under this number. A test fails when they change and it does not."""
SEEDS = {"semicolon": 0, "line": 1, "phrase": 2}
"""Each way of cutting a file has hashes of its own, so that what is sought for one upstream never matches another's."""

_LEAST_BATCH = 100_000
_KEPT_WORD = re.compile(rb"""[.'"`]([A-Za-z_$][\w$]{2,})""")
_DIFF = re.compile(rb"\n@@ -\d|\n\*{15}\r?\n\*\*\* \d")
_LEFT_BY_TOOLS = (".orig", ".rej", "~")

Owner = TypeVar("Owner")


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
    hashes: list[int]
    size: int
    """How many of its statements are long enough to be distinctive; 0 where it is cut into phrases."""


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
    outline = None if language is PLAIN else outline_of(first, language)
    return FileFingerprint(_pack(statements), size, tuple(cuts), _pack(set().union(*phrases)), phrase_count, outline)


def tree_files(path: str, content: bytes, cuts: Collection[str]) -> Iterator[TreeFile]:
    """A file, in each of `cuts` that may suit it."""
    language = language_of(path)
    is_no_code = language is PLAIN and (is_ancillary(path) or path.endswith(_LEFT_BY_TOOLS))
    for reading in (language,) if is_no_code else _read_as(language, content):
        if reading.statements_end_at in cuts:
            statements = fingerprint(content, reading)
            size = len([statement for statement in statements if len(statement) >= TELLING_LENGTH])
            yield TreeFile(path, hashes(statements, reading.statements_end_at), max(size, 1))


def hashes(texts: Iterable[bytes], cut: str) -> list[int]:
    return list(map(crc32, texts, repeat(SEEDS[cut])))


def kept_words(code: bytes) -> list[bytes]:
    """The names of members and the first words of strings, which minifiers and compilers leave as they are."""
    return _KEPT_WORD.findall(code)


def phrases_of(code: bytes) -> set[int]:
    """Each three kept words in a row. Any large bundle has most pairs, and `length` over and over."""
    words = [word for word, _ in groupby(kept_words(code))]
    return set(hashes(map(b" ".join, zip(words, words[1:], words[2:], strict=False)), "phrase"))


def shared_hashes(
    files: Iterable[TreeFile], sought: Mapping[Owner, bytes]
) -> Iterator[tuple[TreeFile, dict[int, list[Owner]]]]:
    """Each file, with the owners of each of its hashes that is among the packed hashes in `sought`."""
    # Each batch costs a pass over all that is sought, so it grows with that.
    for batch in _batches(files, max(_LEAST_BATCH, sum(map(len, sought.values())) // 16)):
        present = set[int]().union(*(file.hashes for file in batch))
        owners: defaultdict[int, list[Owner]] = defaultdict(list)
        for owner, packed in sought.items():
            for found in present.intersection(array("I", packed)):
                owners[found].append(owner)
        for file in batch:
            yield file, {found: owners[found] for found in owners.keys() & file.hashes}


def _read_as(language: Language, content: bytes) -> tuple[Language, ...]:
    """A file whose suffix says nothing may be in a language like C, unless it is a patch, which only quotes code."""
    may_be_c = language is PLAIN and b";" in content and not _DIFF.search(content)
    return (language, language_of(".c")) if may_be_c else (language,)


def _pack(values: set[int]) -> bytes:
    return array("I", sorted(values)).tobytes()


def _batches(files: Iterable[TreeFile], least_hashes: int) -> Iterator[list[TreeFile]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        if (size := size + len(file.hashes)) >= least_hashes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
