"""One source's record of an advisory, and the spelling of ids, times, scores and CWEs that all formats share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from upfix.errors import InputError
from upfix.model import Advisory, Affected, Link

_ID = re.compile(r"[^\W_][\w.:+#/@-]{0,199}")
_CVE = re.compile(r"CVE-\d{4}-\d{4,}")
_COMMIT = re.compile(r"[0-9a-f]{7,40}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Record:
    """A newer record with the same `source` and id replaces an older one."""

    source: str
    advisory: Advisory


class RecordHead(NamedTuple):
    """Enough of a stored record to tell which fix it belongs to, and whether it changed. Its id is the first name."""

    number: int
    names: tuple[str, ...]
    digest: str


class Score(NamedTuple):
    vector: str
    value: float | None = None


def is_cve(name: str) -> bool:
    return _CVE.fullmatch(name) is not None


def is_published_id(name: str) -> bool:
    """Does it look like an id of some database, rather than a file's name?"""
    return re.fullmatch(r"(x_)?[A-Za-z][A-Za-z\d]*((-[\w:]+){2,}|-\d[\d:]*)", name.strip(), re.ASCII) is not None


def is_commit_id(name: str) -> bool:
    return _COMMIT.fullmatch(name) is not None


def spelled(name: str) -> str:
    """An id in its usual letter case."""
    name = name.strip()
    prefix = name[:4].upper()
    return name.upper() if prefix == "CVE-" else prefix + name[4:].lower() if prefix == "GHSA" else name


def make_record(
    source: str,
    name: str,
    *,
    aliases: Iterable[str] = (),
    description: str = "",
    scores: Iterable[Score] = (),
    cwes: Iterable[str] = (),
    links: Iterable[Link] = (),
    published: str | None = None,
    modified: str | None = None,
    withdrawn: bool = False,
    fixed_versions: Iterable[str] = (),
    affected: Iterable[Affected] = (),
) -> Record:
    """A record in the common spelling. Of several scores, it keeps the highest in the preferred CVSS version."""
    if not _ID.fullmatch(name := spelled(name)):
        raise InputError(f"{name[:60]!r} is not an advisory id")
    rated = [
        (_preference(score.vector), value, score.vector) for score in scores if (value := _value(score)) is not None
    ]
    _, cvss, vector = max(rated, default=(0, None, ""))
    advisory = Advisory(
        id=name,
        aliases=tuple(sorted({alias for alias in map(spelled, aliases) if _ID.fullmatch(alias)} - {name})),
        description=description.replace("\r\n", "\n").strip(),
        cvss=cvss,
        cvss_vector=vector,
        cwes=tuple(dict.fromkeys(re.findall(r"CWE-\d+", " ".join(cwes).upper()))),
        links=tuple(dict.fromkeys(link for link in links if link.url)),
        published=utc(published),
        modified=utc(modified),
        withdrawn=withdrawn,
        fixed_versions=tuple(dict.fromkeys(fixed_versions)),
        affected=tuple(dict.fromkeys(package for package in affected if package != Affected())),
    )
    return Record(source, advisory)


def utc(time: str | None) -> str:
    """ISO 8601 to the second. A time with no zone is in UTC; one that cannot be read, or Go's zero time, is empty."""
    try:
        parsed = datetime.fromisoformat((time or "").strip())
        parsed = parsed.astimezone(UTC) if parsed.tzinfo else parsed
    except (ValueError, OverflowError):
        return ""
    return parsed.isoformat()[:19] + "Z" if parsed.year > 1 else ""


def _preference(vector: str) -> int:
    # Version 3 comes first because most records have it, so scores stay comparable.
    return 2 if vector.startswith("CVSS:3") else 1 if vector.startswith("CVSS:4") else 0


def _value(score: Score) -> float | None:
    return score.value if score.value is not None and 0 <= score.value <= 10 else _base_score(score.vector)


@lru_cache(maxsize=4096)
def _base_score(vector: str) -> float | None:
    import cvss  # type: ignore[import-untyped]

    try:
        return float((cvss.CVSS2, cvss.CVSS4, cvss.CVSS3)[_preference(vector)](vector.rstrip("/")).base_score)
    except cvss.CVSSError:
        return None
