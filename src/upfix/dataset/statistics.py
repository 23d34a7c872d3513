"""REEF's tables: fixes by language, by weakness, and by the quality of their messages."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean, median

import msgspec

from upfix.code.changed import line_diff
from upfix.dataset.describe import Description
from upfix.dataset.messages import message_quality
from upfix.dataset.records import Contents, own_patches
from upfix.dataset.selection import language_of_fix
from upfix.dataset.weaknesses import CWE_NAMES
from upfix.model import Fix

TOTAL = "Total"
_SIZES = {"up to 5": 5, "6 to 20": 20, "21 to 50": 50, "51 to 200": 200, "201 to 1,000": 1000, "over 1,000": inf}


class Measures(msgspec.Struct, array_like=True, gc=False):
    """One fix, counted over the shipped files of its own patches."""

    id: str
    language: str
    cwes: tuple[str, ...]
    files: int
    functions: int
    hunks: int
    lines: int
    message_lengths: tuple[int, ...]
    poor_messages: int
    description_length: int


@dataclass(frozen=True, slots=True)
class LanguageRow:
    """Means are for one fix, and lengths are in characters. Poor messages are left out of the lengths."""

    language: str
    fixes: int
    commits: int
    functions: int
    mean_files: float
    mean_hunks: float
    mean_lines: float
    poor_messages: int
    mean_message: float
    median_message: float
    mean_explanation: float
    median_explanation: float


@dataclass(frozen=True, slots=True)
class CweRow:
    cwe: str
    name: str
    fixes: int
    share: float


def measure(fix: Fix, contents: Contents) -> Measures | None:
    """None for a fix that is withdrawn or has no patch of its own."""
    if fix.advisory.withdrawn or not (patches := own_patches(fix)):
        return None
    files = list(contents.shipped(patches))
    diffs = [line_diff(file.before, file.after, context=3) for file in files]
    good = [patch.message.strip() for patch in patches if message_quality(patch.message) == "ok"]
    return Measures(
        id=fix.id,
        language=language_of_fix(fix),
        cwes=fix.advisory.cwes,
        files=len({file.change.path for file in files}),
        functions=len({(file.change.path, name) for file in files for name in file.change.functions}),
        hunks=sum(len(diff.hunks) for diff in diffs),
        lines=sum(sum(diff.line_stats[1:]) for diff in diffs),
        message_lengths=tuple(map(len, good)),
        poor_messages=len(patches) - len(good),
        description_length=len(Description(fix, contents).text),
    )


def by_language(fixes: Sequence[Measures], explanation_lengths: Mapping[str, int]) -> list[LanguageRow]:
    """The commonest first, and then a row for all."""
    groups = defaultdict(list)
    for fix in fixes:
        groups[fix.language].append(fix)
    ordered = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    return [_language_row(name, group, explanation_lengths) for name, group in [*ordered, (TOTAL, fixes)] if group]


def by_cwe(fixes: Sequence[Measures]) -> list[CweRow]:
    counts = Counter(cwe for fix in fixes for cwe in fix.cwes)
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [CweRow(cwe, CWE_NAMES.get(cwe, ""), number, round(number / len(fixes), 4)) for cwe, number in ordered]


def by_size(fixes: Sequence[Measures]) -> dict[str, int]:
    """How many fixes change so many lines."""
    counts = Counter(next(size for size, most in _SIZES.items() if fix.lines <= most) for fix in fixes)
    return {size: counts[size] for size in _SIZES}


def _language_row(language: str, fixes: Sequence[Measures], explanation_lengths: Mapping[str, int]) -> LanguageRow:
    messages = [length for fix in fixes for length in fix.message_lengths]
    explanations = [explanation_lengths.get(fix.id, fix.description_length) for fix in fixes]
    poor = sum(fix.poor_messages for fix in fixes)
    return LanguageRow(
        language=language,
        fixes=len(fixes),
        commits=len(messages) + poor,
        functions=sum(fix.functions for fix in fixes),
        mean_files=round(fmean(fix.files for fix in fixes), 2),
        mean_hunks=round(fmean(fix.hunks for fix in fixes), 2),
        mean_lines=round(fmean(fix.lines for fix in fixes), 2),
        poor_messages=poor,
        mean_message=round(fmean(messages or [0]), 2),
        median_message=median(messages or [0]),
        mean_explanation=round(fmean(explanations), 2),
        median_explanation=median(explanations),
    )
