"""Pairs of a function before and after its fix, and the files that hold them."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from upfix.code.languages import PLAIN, language_named
from upfix.errors import InputError
from upfix.learn.vqr.vulrepair import is_vulrepair, read_vulrepair

LARGEST_FUNCTION = 1_000_000
"""Characters."""

Weaknesses = tuple[str | int, ...] | str | int | None


@dataclass(frozen=True)
class Pair:
    id: str | int
    language: str
    before: str
    after: str
    cwes: Weaknesses = None
    cve_id: str | None = None
    cwe: Weaknesses = None

    @property
    def weaknesses(self) -> tuple[str, ...]:
        given = self.cwes or self.cwe or ()
        names = (str(name).strip().upper() for name in (given if isinstance(given, tuple) else (given,)))
        return tuple(dict.fromkeys(f"CWE-{name}" if name.isdecimal() else name for name in names))

    @property
    def vulnerability(self) -> str:
        """Pairs that share this belong on one side of any split."""
        return (self.cve_id or str(self.id)).strip().upper()


@dataclass(frozen=True)
class PairFile:
    name: str
    pairs: list[Pair]
    unusable: int = 0
    """Rows of a VulRepair CSV whose patch fits nowhere in their function."""
    held_out: int = 0
    """Pairs that were taken out for being like a test pair."""


def read_pairs(path: Path) -> PairFile:
    """Read JSON Lines, or the CSV format of VulRepair."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error
    if is_vulrepair(text):
        rows = list(read_vulrepair(text, path))
        pairs = [Pair(row.id, "C", row.before, row.after, row.cwes, row.cve_id) for row in rows if row]
        found = PairFile(path.name, pairs, len(rows) - len(pairs))
    else:
        lines = enumerate(text.split("\n"), 1)
        found = PairFile(path.name, [_pair(line, f"{path}, line {number}") for number, line in lines if line.strip()])
    if not found.pairs:
        raise InputError(f"{path} holds no pairs")
    return found


def _pair(line: str, where: str) -> Pair:
    try:
        pair = msgspec.json.decode(line, type=Pair)
    except msgspec.DecodeError as error:
        raise InputError(f"{where}: not a JSON object with id, language, before and after: {error}") from error
    if language_named(pair.language) is PLAIN and pair.language.lower() != PLAIN.name.lower():
        raise InputError(f"{where}: unknown language {pair.language!r}")
    if max(len(pair.before), len(pair.after)) > LARGEST_FUNCTION:
        raise InputError(f"{where}: the function is longer than {LARGEST_FUNCTION:,} characters")
    return pair
