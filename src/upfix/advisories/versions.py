"""Versions as advisories and tags spell them, in one order.

A tag does not say which ecosystem's rules it follows. So each spelling is brought to PEP 440, which agrees with
Semantic Versioning on the usual forms, and `packaging` compares them.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import ascii_lowercase
from typing import TYPE_CHECKING

from upfix.model import VersionRange

if TYPE_CHECKING:
    from packaging.version import Version

_LONGEST_VERSION = 100
_VERSION = re.compile(r"v?(?P<numbers>\d+(?:-\d+)+|\d+(?:[._]\d+)*)(?P<suffix>(?:[-+._~a-z][-+.\w]*)?)")
_FINAL = re.compile(r"[-._](final|release|stable|ga)$|\+.*")
_LETTERS = re.compile(r"z*[a-z]")
_PATCH_LEVEL = re.compile(r"[-._]?(?:p|pl|patch|sp|u|update)[-._]?(\d+)")
_GO_PSEUDO_VERSION = re.compile(r"[-.]\d{14}-([0-9a-f]{12})(?:\+incompatible)?$")
_VERSION_IN_TAG = re.compile(r"(?<![A-Za-z\d])v?\d+[._-]\d.*|\d+\.\d.*|^v\d{1,4}$", re.IGNORECASE)
_NO_RELEASE = re.compile(r"(CVE|GHSA)-|(.*[/_-])?(19|20)\d\d-\d\d-\d\d", re.IGNORECASE)

_WORD = r"v?(\d+(?:[.-]\w+)+|\d+)"
_BOUNDS = tuple(
    (field, re.compile(pattern, re.IGNORECASE))
    for field, pattern in (
        ("introduced", rf"(?:>=?|≥|\b(?:from|since|affected)\b) ?(?:versions? )?{_WORD}(?<![-.]x)(?:-\d|[ ,)]|$)"),
        ("introduced", rf"^{_WORD} (?:to|through|before|-) "),
        ("fixed", rf"(?:<|\b(?:before|prior to|fixed in|earlier than)\b) ?(?:[a-z][\w-]*[ -])?{_WORD}"),
        ("last_affected", rf"(?:<=|≤|\b(?:through|up to(?: and including)?|(?<=\d )to)\b|\d -) ?(?:version )?{_WORD}"),
        ("last_affected", rf"{_WORD} (?:and|or) (?:earlier|before|below|prior|older)\b"),
    )
)


@lru_cache(maxsize=16384)
def parse_version(text: str) -> "Version | None":
    """`v1.2`, `1_2_0`, `2.0.0-rc.1`, `1.1.1k` or `9.3p2`. None for what is no version, such as `4.x` or `n/a`."""
    from packaging.version import InvalidVersion, Version

    text = text.strip().lower()
    if len(text) > _LONGEST_VERSION or not text.isascii() or not (found := _VERSION.fullmatch(text)):
        return None
    numbers, suffix = re.sub("[_-]", ".", found["numbers"]), _FINAL.sub("", found["suffix"])
    if _LETTERS.fullmatch(suffix):  # 1.1.1a follows 1.1.1, and 1.0.2za follows 1.0.2z
        suffix = f".post{sum(ascii_lowercase.index(letter) + 1 for letter in suffix)}"
    elif level := _PATCH_LEVEL.fullmatch(suffix):
        suffix = f".post{level[1]}"
    elif suffix == "-0":  # the earliest pre-release that Semantic Versioning can spell
        suffix = ".dev0"
    try:
        return Version(numbers + suffix)
    except InvalidVersion:
        # Any other label, as in `2.0.0-next.3`, is a pre-release. A commit's id is not a version at all.
        is_label = "." in numbers and not suffix.endswith(("x", "*"))
        count = re.search(r"\d*$", suffix[-9:])
        return Version(f"{numbers}.dev{count[0] if count else ''}") if is_label else None


@lru_cache(maxsize=16384)
def version_of_tag(tag: str) -> "Version | None":
    """1.2.0 for `v1.2`, `R_1_2_0` or `lib2-1.2`."""
    found = None if _NO_RELEASE.match(tag) else _VERSION_IN_TAG.search(tag)
    return parse_version(found[0]) if found else None


def sort_key(text: str) -> "tuple[Version, ...]":
    """What is no version comes first."""
    return (version,) if (version := parse_version(text)) else ()


def commit_in(version: str) -> str:
    """The commit that a Go pseudo-version, such as `0.0.0-20200220183623-bac4c82f6975`, stands for."""
    found = _GO_PSEUDO_VERSION.search(version)
    return found[1] if found else ""


def range_in(text: str) -> VersionRange | None:
    """A range in words or signs: `>= 1.2, < 1.4`, `prior to 1.4`, `1.2 through 1.3`."""
    text = text.strip()[:_LONGEST_VERSION]
    bounds = {field: found[1] for field, pattern in _BOUNDS if (found := pattern.search(text))}
    if "fixed" in bounds:
        bounds.pop("last_affected", None)
    if "introduced" in bounds and "affected" in text.lower():  # as in `Fixed in 1.0.2t (Affected 1.0.2-1.0.2s)`
        bounds["introduced"] = bounds["introduced"].partition("-")[0]
    return version_range(**bounds) if bounds else None


def ranges_of(events: Iterable[tuple[str, str]]) -> Iterator[VersionRange]:
    """From OSV's events, in any order. Where one range ends at the version that starts another, the end comes first."""
    events = [(kind, name) for kind, name in events if (kind, name) != ("limit", "*")]
    if len(events) > 1 and all(parse_version(name) for _, name in events):
        order = ("fixed", "limit", "introduced", "last_affected")
        ordered = sorted(events, key=lambda event: (event[1] != "0", sort_key(event[1]), order.index(event[0])))
        events = ordered if ordered[0][0] == "introduced" else events  # else it ends before it starts, and shows it
    start = None if any(kind == "introduced" for kind, _ in events) else ""
    for kind, name in events:
        if kind == "introduced":
            start = name if start is None else start
        elif start is not None:
            yield version_range(start, **{kind: name})
            start = None
    if start is not None and events:
        yield version_range(start)


def version_range(introduced: str = "", fixed: str = "", last_affected: str = "", limit: str = "") -> VersionRange:
    """A range, less the placeholders that records put for an open end."""
    ends = (introduced, fixed, last_affected, limit)
    return VersionRange(*("" if _is_open(end) else end.strip() for end in ends))


def _is_open(end: str) -> bool:
    return end.strip().lower() in ("0", "0.0", "0.0.0", "*", "-", "n/a", "unspecified")
