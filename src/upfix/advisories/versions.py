"""Versions as advisories and tags spell them, in one order.

A tag does not say which ecosystem's rules it follows. So each spelling is brought to PEP 440, which agrees with
Semantic Versioning on the usual forms, and `packaging` compares them.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import le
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
_NAMES_NO_PACKAGE = ("v", "r", "ver", "version", "versions", "rel", "release", "releases", "tags", "upstream")

_LONGEST_TEXT = 1000
_WORD = r"v?(\d+(?:[.-]\w+|\.\*)*)"
_FURTHER_END = re.compile(r"(?:, ?(?:and |or )?| and | or )v?(\d+(?:\.[\w*]+)+(?:-\w+)?)")
_BOUNDS = tuple(
    (field, re.compile(pattern, re.IGNORECASE))
    for field, pattern in (
        ("introduced", rf"(?:>=?|≥|\b(?:from|since|affected)\b) ?(?:versions? )?{_WORD}(?<![-.]x)(?:-\d|[ ,)]|$)"),
        ("introduced", rf"(?:^|[,;] ?| and ){_WORD} (?:to|through|before|-) "),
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


def version_in_tag(tag: str) -> str:
    """As a registry would spell it: `1.2.0` for `v1.2.0` or `R_1_2_0`. Empty for a tag that names none."""
    found = _VERSION_IN_TAG.search(tag) if version_of_tag(tag) else None
    return found[0].lstrip("vV").replace("_", ".") if found else ""


@lru_cache(maxsize=16384)
def prefix_of_tag(tag: str) -> str:
    """The name before the version, in letters and digits: `lib2` for `lib2-v1.2`, and nothing for `release-1.2`."""
    found = _VERSION_IN_TAG.search(tag)
    words = re.findall(r"[a-z\d]+", tag[: found.start()].lower()) if found else []
    return "".join(word for word in words if word not in _NAMES_NO_PACKAGE)


def sort_key(text: str) -> "tuple[Version, ...]":
    """What is no version comes first."""
    return (version,) if (version := parse_version(text)) else ()


def commit_in(version: str) -> str:
    """The commit that a Go pseudo-version, such as `0.0.0-20200220183623-bac4c82f6975`, stands for."""
    found = _GO_PSEUDO_VERSION.search(version)
    return found[1] if found else ""


def ranges_in_text(text: str) -> list[VersionRange]:
    """Ranges in words or signs: `>= 1.2, < 1.4`, `prior to 1.4 and 2.1`, `1.2 through 1.3; 2.0 through 2.1`."""
    text = text.strip()[:_LONGEST_TEXT]
    bounds: dict[int, tuple[str, str]] = {}
    for kind, pattern in _BOUNDS:
        for found in pattern.finditer(text):
            is_span = kind == "introduced" and "affected" in text.lower()  # as in `(Affected 1.0.2-1.0.2s)`
            bounds.setdefault(found.start(1), (kind, found[1].partition("-")[0] if is_span else found[1]))
    for found in _FURTHER_END.finditer(text):
        kinds = [bounds[at][0] for at in sorted(bounds) if at < found.start()]
        if kinds and kinds[-1] != "introduced":
            bounds.setdefault(found.start(1), (kinds[-1], found[1]))
    return list(ranges_of(bounds[at] for at in sorted(bounds)))


def ranges_of(events: Iterable[tuple[str, str]]) -> Iterator[VersionRange]:
    """From OSV's events, in any order. An end that has no start of its own is that of a further line of releases."""
    events = _in_order([(kind, name) for kind, name in events if (kind, name) != ("limit", "*")])
    start: str | None = None
    last_end = ""
    for kind, name in events:
        if kind == "introduced":
            start = name if start is None else start
        elif start is not None or not last_end or (kind != "limit" and name != last_end):
            yield version_range(_start_of_line(name, last_end) if start is None else start, **{kind: name})
            start, last_end = None, name
    if start is not None:
        yield version_range(start)


def _in_order(events: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Pairs of a start and an end stay as they are, since they may overlap. Other events are sorted."""
    is_paired = all((kind == "introduced") == (at % 2 == 0) for at, (kind, _) in enumerate(events))
    if len(events) < 2 or not all(parse_version(name) for _, name in events):
        return events
    ranks = [(name != "0", sort_key(name)) for _, name in events]
    if is_paired and (len(events) == 2 or all(map(le, ranks[::2], ranks[1::2]))):
        return events
    # Where one range ends at the version that starts another, the end comes first.
    order = ("fixed", "limit", "introduced", "last_affected")
    return sorted(events, key=lambda event: (event[1] != "0", sort_key(event[1]), order.index(event[0])))


def _start_of_line(end: str, last_end: str) -> str:
    """1.3 for an end at 1.3.2 that follows one at 1.2.5. Where both are on one line, the earlier end."""
    own, last = parse_version(end), parse_version(last_end)
    if own and last:
        for length in range(1, len(own.release)):
            if own.release[:length] != last.release[:length] and any(own.release[length:]):
                return ".".join(map(str, own.release[:length]))
    return last_end


def version_range(introduced: str = "", fixed: str = "", last_affected: str = "", limit: str = "") -> VersionRange:
    """A range, less the placeholders that records put for an open end."""
    ends = (introduced, fixed, last_affected, limit)
    return VersionRange(*("" if _is_open(end) else end.strip() for end in ends))


def _is_open(end: str) -> bool:
    return end.strip().lower() in ("0", "0.0", "0.0.0", "*", "-", "n/a", "unspecified")
