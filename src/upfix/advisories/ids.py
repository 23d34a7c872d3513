"""The advisory ids in a message, a changelog or a list, in all the ways that people spell them."""

import re

from upfix.advisories.record import is_cve, spelled
from upfix.model import Advisory

# Word processors turn hyphens into dashes, and people type spaces.
_HYPHEN = r"[-_\u2010-\u2015\u2212]"
_DASH = r"[-_\u2010-\u2015\u2212 \xa0]"
# Until 2005, a CVE was a candidate first: CAN-2004-0001.
_CVE = rf"(?<![a-z])(?:CVE:?{_DASH}{{0,3}}|(?-i:CAN)-)(\d{{4}}){_DASH}{{1,3}}(\d{{4,7}})(?!\d)"
_GHSA = rf"(?<![a-z])GHSA(?!-xxxx)(?:{_HYPHEN}[a-z\d]{{4}}){{3}}(?![a-z\d])"
_OTHER = r"\b(?-i:RUSTSEC|PYSEC|GO|OSV|HSEC|PSF)-\d{4}-\d+\b"
ID_PATTERN = rf"(?:{_CVE}|{_GHSA}|{_OTHER})"
ID = re.compile(ID_PATTERN, re.IGNORECASE)
ID_HINT = r"[Cc][Vv][Ee]|[Gg][Hh][Ss][Aa]|(CAN|SEC|GO|OSV|PSF)-[12]"
"""Is in every text that has an id. Git reads this pattern too."""
_HINT_WORDS = ("can-", "sec-", "go-", "osv-", "psf-")

_LINK_TARGET = re.compile(r"\]\((https?://[^)\]\s]*)\)")
_TAG = re.compile(r"</?\w+(\s[^<>]*|/)?>")
_SPHINX_ROLE = re.compile(r":(cve|ghsa):`(?:\1-)?([\w-]+)`", re.IGNORECASE)
_BRACES = re.compile(r"(?<![a-z])CVE-([\d-]{0,11})\{([\d\s,.-]{1,400})\}", re.IGNORECASE)
_RANGE = re.compile(
    rf"{_CVE}\s*(?:to|through|thru|\.\.\.?|\u2013)\s*(?:CVE-\1-|-|(?<=\.\.))(\d{{4,7}})(?!\d)", re.IGNORECASE
)
_SHORTENED = re.compile(
    rf"(?<!/){_CVE}((?:(?:[/,&]|(?:, ?| and | ?/ ?)(?=-|\d{{4}}-))(?:\d{{4}}-|-)?\d{{4,7}}(?![\w-]|\.\d))+)",
    re.IGNORECASE,
)
_LONGEST_RANGE = 50


def may_name_id(text: str) -> bool:
    """A quick test, for a whole history's messages."""
    lower = text.lower()
    return "cve" in lower or "ghsa" in lower or ("-" in lower and any(word in lower for word in _HINT_WORDS))


def ids_in(text: str) -> list[str]:
    """Every id that the text names, once, in its usual spelling."""
    found = ID.finditer(without_markup(text)) if may_name_id(text) else ()
    return list(dict.fromkeys(map(usual_spelling, found)))


def usual_spelling(found: re.Match[str]) -> str:
    """Of a match of `ID`."""
    return f"CVE-{found[1]}-{found[2]}" if found[1] else spelled(re.sub(_HYPHEN, "-", found[0]))


def cves_in(text: str) -> list[str]:
    return list(filter(is_cve, ids_in(text)))


def ids_of(advisory: Advisory) -> list[str]:
    """Those of its names that can be sought in a history."""
    return [name for name in (advisory.id, *advisory.aliases) if ID.fullmatch(name)]


def database_of(name: str) -> str:
    return name.partition("-")[0]


def without_markup(text: str) -> str:
    """Without anything that may be a tag, and with its ids in full."""
    return with_ids_in_full(_TAG.sub("", text))


def with_ids_in_full(text: str) -> str:
    """Without links' markup, and with each id of a range or a shortened list written in full."""
    text = _LINK_TARGET.sub(_kept_of_link, text)
    text = _SPHINX_ROLE.sub(lambda role: f"{role[1].upper()}-{role[2]}", text)
    text = _BRACES.sub(_expand_braces, text)
    return _SHORTENED.sub(_expand_list, _RANGE.sub(_expand_range, text))


def _kept_of_link(link: re.Match[str]) -> str:
    """A GHSA often stands only in the address: `[advisory](…/GHSA-…)`."""
    ghsa = re.search(_GHSA, link[1], re.IGNORECASE)
    return f"] {ghsa[0]}" if ghsa else "]"


def _expand_braces(found: re.Match[str]) -> str:
    """`CVE-2022-{30790,30552}`, or `CVE-2022-3079{0..2}`, as a shell reads them."""
    items = (item.strip().split("..") for item in found[2].split(","))
    return ", ".join("..".join(f"CVE-{found[1]}{end}" for end in ends) for ends in items)


def _expand_range(found: re.Match[str]) -> str:
    year, first, last = found[1], int(found[2]), int(found[3])
    numbers = range(first, last + 1) if 0 < last - first <= _LONGEST_RANGE else (first, last)
    return " ".join(f"CVE-{year}-{number:04}" for number in numbers)


def _expand_list(found: re.Match[str]) -> str:
    """`CVE-2022-1001/1002`, or `CVE-2022-1001, -1002 and 2023-1003`."""
    year = found[1]
    names = [f"CVE-{year}-{found[2]}"]
    for own_year, number in re.findall(r"(?:(\d{4})-)?(\d{4,7})", found[3]):
        year = own_year or year
        names.append(f"CVE-{year}-{number}")
    return ", ".join(names)
