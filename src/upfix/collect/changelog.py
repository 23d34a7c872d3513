"""The entries of a changelog that name an advisory, in whatever style it is kept."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from upfix.advisories.ids import ID_PATTERN, database_of, ids_in, may_name_id
from upfix.code.languages import PLAIN, language_of

_NAMES = r"(\d+[-_]?)?(change(s|[-_]?logs?)|news|history|release[-_]?notes|releases|whatsnew)"
_CHANGELOG = re.compile(rf"([^/]+/){{0,3}}{_NAMES}([-_.][\w.-]*|(\.d|fragments)?/(\w+/)?[^/]+)?", re.IGNORECASE)
_OTHERS_CODE = re.compile(
    r"(^|/)(_?vendor\w*|deps|third[-_]?party|3rd[-_]?party|external|node_modules|tests?|debian)/", re.I
)

_VERSION = r"(?P<version>(?<!\d)\d++\.\d[\w.-]*+)"
_HEADING = re.compile(
    r"^(?=.{0,500}$)"
    rf"(?:(?:[#=]+ *|\*+)?\[?(?:[A-Za-z][\w+.-]*:? ){{0,4}}[\[(]?[vV]?| *<(?:section|release)\b[^>\n]*?)"
    rf"{_VERSION}[^\n]{{0,100}}$"
    r"|^[#= ]*\[?(?i:unreleased)\b.*",
    re.MULTILINE,
)
_RELEASES_OWN_FILE = re.compile(r"/v?(\d+\.\d+\.\d+)(\.[a-z]+)?$")
_BULLET = r"(?:[-*+o\u2022]|\d+[.)])\s+|<(?:fix|add|update|li|action|scode)\b[^>]*>\s*"
_NUMBERS = r"(?:(?:\([\w.]+\)\s+|\[[A-Z]+-\d+\]\s+|(?:[A-Z]\w+ )?(?:#|gh-|bpo-)\d+[,:]?(?:\s+|$))+)"
_LEAD = re.compile(rf"(?P<indent>\s*)(?P<numbers>{_NUMBERS})?(?P<bullet>{_BULLET})?")
_TITLED_BY_ID = re.compile(rf"\W{{0,3}}{ID_PATTERN}\W{{0,3}}(:| -)", re.IGNORECASE)
_LOGGED_COMMIT = re.compile(r"[0-9a-f]{7,40} ")
_RULE = re.compile(r"\s*([-=~^*+])\1{2,}\s*$")
_UNDERLINE = re.compile(r"\n([-=~^*+])\1\1")
_ACTION = re.compile(r"[a-z]*(bump|updat|upgrad|fix|add)|[a-z]+ [a-z]+ [a-z]+ [a-z]+ ", re.IGNORECASE)
_SENTENCE = re.compile(r"(\S+ ){2}.*([\w)`]\.|,| (a|and|be|for|from|in|of|or|the|to|with))\s*$|.*\d\.\d\S*( [a-z]+){3}")
_UNFINISHED_LINE = re.compile(r"[A-Za-z`:](\S* ){5}.*[a-z,`]$")


@dataclass(frozen=True, slots=True)
class Entry:
    version: str
    """Of the release that it stands under; empty where there is none."""
    numbers: str
    """The issue and pull request numbers that lead it."""
    text: str


@dataclass(slots=True)
class _Open:
    indent: int
    column: int
    """Where its text starts, after any numbers and bullet."""
    numbers: str
    lines: list[str] = field(default_factory=list)
    is_section: bool = False

    @property
    def ids(self) -> set[str]:
        return set(ids_in("\n".join(self.lines)))


def is_changelog(path: str) -> bool:
    is_prose = language_of(path).name in (PLAIN.name, "Settings")
    return is_prose and _CHANGELOG.fullmatch(path) is not None and not _OTHERS_CODE.search(path)


def entries(changelog: str, path: str = "") -> Iterator[Entry]:
    """A file that is named after one release is about that one, whichever versions its headings name."""
    text = changelog.replace("\r\n", "\n").expandtabs()
    named = _RELEASES_OWN_FILE.search(path)
    headings = [] if named else _headings(text)
    starts = [(0, named[1] if named else ""), *((heading.end(), heading["version"] or "") for heading in headings)]
    for (start, version), end in zip(starts, [*(heading.start() for heading in headings), len(text)], strict=True):
        if may_name_id(section := text[start:end]):
            yield from _section_entries(version.rstrip(".-"), section)


def _headings(text: str) -> list[re.Match[str]]:
    """An unindented entry may name a version too. Taken for a heading, it would clear releases that lack the fix."""
    found = [line for line in _HEADING.finditer(text) if not (ids_in(line[0]) or _ACTION.match(line[0]))]
    marked = [line for line in found if line[0].startswith(("#", "=")) or _UNDERLINE.match(text, line.end())]
    plain = [line for line in set(found).difference(marked) if not _is_prose(line)]
    return sorted(marked + plain, key=re.Match.start) if len(plain) >= len(marked) else marked


def _is_prose(line: re.Match[str]) -> bool:
    above = line.string[max(0, line.start() - 200) : line.start()].removesuffix("\n").rpartition("\n")[2]
    return line[0][0].isalnum() and bool(_SENTENCE.match(line[0]) or _UNFINISHED_LINE.match(above))


@lru_cache(maxsize=2048)  # the changelogs of a project's branches share most of their sections
def _section_entries(version: str, section: str) -> list[Entry]:
    blocks: list[_Open] = []
    after_gap = True
    for line, below in pairwise([*section.split("\n"), ""]):
        if not line.strip() or _RULE.match(line):
            after_gap = True
            continue
        lead = _LEAD.match(line)
        assert lead is not None
        is_title = line.startswith(("##", "# ")) or bool(after_gap and not lead.end() and _RULE.match(below))
        if blocks and not is_title and _continues(blocks[-1], lead, after_gap):
            blocks[-1].lines.append("\n" * after_gap + line.strip())
        else:
            is_section = is_title and not line.startswith("# ") and bool(ids_in(line))
            text = line[lead.end() :].lstrip("# ") if is_section else line[lead.end() :]
            blocks.append(_Open(lead.end("indent"), lead.end(), lead["numbers"] or "", [text], is_section))
        after_gap = False
    found = (Entry(version, block.numbers.strip(), "\n".join(block.lines).strip()) for block in blocks)
    return [entry for entry in found if may_name_id(entry.text)]


def _continues(block: _Open, lead: re.Match[str], after_gap: bool) -> bool:
    line, indent = lead.string, lead.end("indent")
    if _LOGGED_COMMIT.match(line, indent) and _LOGGED_COMMIT.match(block.lines[0]):
        return False
    if block.is_section or (block.numbers and not "".join(block.lines).strip(". ")):
        return True
    if lead["bullet"]:
        # A sub-item belongs to its entry, unless it is the first to name its advisory.
        deeper = lead.start("bullet") > block.indent if not block.numbers else lead.start("bullet") > block.column
        return deeper and bool(known := block.ids) and (bool(block.numbers) or not _adds_advisory(line, known))
    is_title = len(block.lines) == 1 and block.lines[0].rstrip().endswith(":") and not block.numbers and not block.ids
    if lead["numbers"] or _TITLED_BY_ID.match(line, indent):
        hanging = indent > block.column or (indent == block.column > block.indent and not block.numbers)
        return hanging and not is_title
    return indent >= block.column > block.indent if after_gap else indent >= block.indent and not is_title


def _adds_advisory(line: str, known: set[str]) -> bool:
    """An id from another database than the entry's, such as a GHSA below a CVE, is only a second name."""
    databases = set(map(database_of, known))
    return any(database_of(name) in databases for name in ids_in(line) if name not in known)
