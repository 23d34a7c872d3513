"""Which fixes and patches go into a dataset."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime
from math import sqrt

from upfix.code.languages import LANGUAGES, PLAIN, language_named, language_of
from upfix.dataset.parts import Confidence, FunctionPart, Label
from upfix.dataset.records import code_files, own_patches
from upfix.errors import InputError
from upfix.model import Fix, Patch, Role

_TAKEN_BY_UPSTREAM = (Role.REQUIRED, Role.OPTIONAL, Role.ALTERNATIVE, Role.ANCILLARY)
_NOT_PROGRAMS = (PLAIN.name, "Settings")


@dataclass(frozen=True, slots=True)
class Selection:
    """REEF's filter. By default, every stated patch passes. A fix with no CVSS score or no date fails a bound on it."""

    min_cvss: float | None = None
    min_fix_score: float = 0
    languages: tuple[str, ...] = ()
    cwes: tuple[str, ...] = ()
    since: str = ""
    """A year, a month or a day, as in 2020, 2020-03 or 2020-03-14. Both bounds include it."""
    until: str = ""
    roles: tuple[Role, ...] = _TAKEN_BY_UPSTREAM
    accepted_only: bool = False
    """Only fixes whose explanation a person has accepted."""
    with_inferred: bool = False
    """Also the patches that upfix only inferred. Readers of REEF's format would take them for stated."""
    min_confidence: Confidence = Confidence.MEDIUM
    """Of a function's label. This and `parts` choose among the rows of functions, statements and pairs."""
    parts: tuple[FunctionPart, ...] = ()
    """By default, pairs are of the flaw alone, and the other levels have every part."""

    def __post_init__(self) -> None:
        if self.min_cvss is not None and not 0 <= self.min_cvss <= 10:
            raise InputError(f"a CVSS score lies between 0 and 10, not at {self.min_cvss}")
        if not 0 <= self.min_fix_score <= 1:
            raise InputError(f"a fix score lies between 0 and 1, not at {self.min_fix_score}")
        try:
            object.__setattr__(self, "min_confidence", Confidence(self.min_confidence))
            object.__setattr__(self, "parts", tuple(map(FunctionPart, self.parts)))
        except ValueError as error:
            raise InputError(str(error)) from error
        for name, spell in (("languages", _language), ("cwes", _cwe)):
            words = [word.strip() for text in getattr(self, name) for word in text.split(",")]
            object.__setattr__(self, name, tuple(map(spell, filter(None, words))))
        for bound in filter(None, (self.since, self.until)):
            _check_date(bound)

    def refusal(self, fix: Fix) -> str:
        """Why the fix is left out; empty where it is not."""
        cvss, day = fix.advisory.cvss, date_of(fix)
        checks = {
            "withdrawn": fix.advisory.withdrawn,
            "no patch in the chosen roles": not any(patch.role in self.roles for patch in fix.patches),
            "only inferred patches": not self.patches(fix),
            "no CVSS score": self.min_cvss is not None and cvss is None,
            "low CVSS score": cvss is not None and cvss < (self.min_cvss or 0),
            "low fix score": self.min_fix_score and fix_score(fix) < self.min_fix_score,
            "another language": self.languages and language_of_fix(fix) not in self.languages,
            "another CWE": self.cwes and set(self.cwes).isdisjoint(fix.advisory.cwes),
            "outside the dates": day < self.since or (self.until and not "" < day[: len(self.until)] <= self.until),
        }
        return next((reason for reason, fails in checks.items() if fails), "")

    def function_refusal(self, label: Label, default_parts: tuple[FunctionPart, ...] = ()) -> str:
        """Why a function is left out; empty where it is not."""
        if (parts := self.parts or default_parts) and label.part not in parts:
            return f"the part is {label.part}"
        return f"{label.confidence} confidence" if label.confidence.rank < self.min_confidence.rank else ""

    def patches(self, fix: Fix) -> list[Patch]:
        in_role = (patch for patch in fix.patches if patch.role in self.roles)
        return [patch for patch in in_role if self.with_inferred or patch.certainty == "stated"]


def fix_score(fix: Fix) -> float:
    """1 for one commit of one file, and less the more it is spread: the mean of 1/√files, over √commits."""
    weights = [1 / sqrt(len(files)) for patch in own_patches(fix) if (files := code_files(patch))]
    return round(sum(weights) / len(weights) ** 1.5, 4) if weights else 0.0


def language_of_fix(fix: Fix) -> str:
    """The language of most of its shipped files. A `.h` file counts as C++ where C++ files or names change with it."""
    files = [file for patch in own_patches(fix) or fix.patches for file in code_files(patch)]
    names = [language_of(file.path).name for file in files]
    is_cpp = "C++" in names or any("::" in name for file in files for name in file.functions)
    counts = Counter("C++" if is_cpp and f.path.endswith(".h") else name for f, name in zip(files, names, strict=True))
    return max(counts, key=lambda name: (name not in _NOT_PROGRAMS, counts[name]), default=PLAIN.name)


def date_of(fix: Fix) -> str:
    """The day of its advisory or, lacking that, of its last commit. Empty where neither is known."""
    return (fix.advisory.published or max(map(commit_time, fix.patches), default=""))[:10]


def commit_time(patch: Patch) -> str:
    """In ISO 8601. Empty where it is not known, or lies past the calendar's end."""
    return datetime.fromtimestamp(patch.committed, UTC).isoformat() if 0 < patch.committed < 1 << 37 else ""


def _language(name: str) -> str:
    found = language_named({"golang": "go", "csharp": "c#"}.get(name.lower(), name))
    if found is PLAIN and name.lower() != PLAIN.name.lower():
        raise InputError(f"unknown language {name!r}: choose from {', '.join({row.name: 0 for row in LANGUAGES})}")
    return found.name


def _cwe(name: str) -> str:
    if not (found := re.fullmatch(r"(?:CWE[-_ ]?)?0*(\d+)", name, re.IGNORECASE)):
        raise InputError(f"{name!r} is not a CWE: write it as CWE-79 or 79")
    return f"CWE-{found[1]}"


def _check_date(text: str) -> None:
    day = text + "0000-01-01"[len(text) :]
    try:
        valid = len(text) in (4, 7, 10) and date.fromisoformat(day).isoformat() == day
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{text!r} is not a date: write it as 2020, 2020-03 or 2020-03-14")
