"""What an advisory tells of its fix: words, names from the code, and ticket numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from upfix.model import Advisory
from upfix.relate.wording import cues, terms

_STEM_LENGTH = 7
"""Enough to tell words apart, and short enough to make `sanitize` and `sanitization` one."""
_LONGEST_TEXT = 20_000
_URL = re.compile(r"https?://\S+")
_FORM_TEXT = re.compile(
    r"^#+ *(?:references?|for more information|credits?|acknowledg\w+|timeline)\b(?s:.*?)(?=^#|\Z)|^_.*\?_ *$",
    re.IGNORECASE | re.MULTILINE,
)
"""The parts of GitHub's form that are not about the flaw, and its questions."""
_NAME = re.compile(r"[A-Za-z_]\w{2,}")
_CODE = re.compile(r"`[^`\n]{1,60}`|\b\w+(?:\(\)|(?:\.[A-Za-z_]\w*)+)|\b(?=\w*(?:[a-z][A-Z]|_))\w+")
"""Quoted, called, dotted, camelCase or snake_case."""
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]+\.\w+")
_TICKET = re.compile(r"/(?:issues?|tickets?|browse|bugs?)/((?:[A-Z]+-)?\d+)|(?<![\w/])#(\d+)\b")
_FILLER = """
    about advisory affect all allow also another any application attack attacker because been being but cause certain
    comment commit contains could crafted cve did discovered does due earlier example exists following ghsa had have how
    impact information into issue its later lead library make may merge might more most note one only onto other our
    package patch possible possibly prior problem pull question reference release remote result security see should some
    specially such than their them then there these they those through two unspecified update upgrade use used user uses
    using version vulnerabilities vulnerability vulnerable was way were what where while who why will workaround would
    you your
"""
"""What any advisory says, whatever the flaw."""
_FILLER_STEMS = frozenset(term[:_STEM_LENGTH] for term in terms(_FILLER))


@dataclass(frozen=True, slots=True)
class Query:
    ids: frozenset[str]
    """In upper case."""
    text: str
    stems: frozenset[str]
    names: frozenset[str]
    files: frozenset[str]
    """Without their folders."""
    symbols: frozenset[str]
    """The functions that the record lists as vulnerable."""
    tickets: frozenset[str]

    def is_about_another(self, message: str) -> bool:
        """Does it name other advisories alone? A GHSA id may be an unlisted alias of a CVE, so kinds are kept apart."""
        named = cues(message).advisories
        kinds = tuple(name.partition("-")[0] for name in self.ids)
        return named.isdisjoint(self.ids) and any(name.startswith(kinds) for name in named)


def query_of(advisory: Advisory, upstream: str, notes: Iterable[str]) -> Query:
    """`notes` are upstream's own words for the fix, from its changelog."""
    whole = "\n\n".join([*notes, advisory.description])[:_LONGEST_TEXT]
    text = _without_project(_URL.sub(" ", _FORM_TEXT.sub("", whole)), advisory, upstream)
    urls = " ".join(link.url for link in advisory.links)
    names = identifiers(" ".join(_CODE.findall(text)))
    symbols = (symbol for package in advisory.affected for symbol in package.symbols)
    return Query(
        ids=frozenset(name.upper() for name in (advisory.id, *advisory.aliases)),
        text=text,
        stems=stems(text),
        names=frozenset(name for name in names if stems(name)),
        files=frozenset(_FILE_NAME.findall(text)),
        symbols=frozenset(symbol.rpartition(".")[2] for symbol in symbols),
        tickets=frozenset(map("".join, _TICKET.findall(f"{urls} {whole}"))),
    )


def _without_project(text: str, advisory: Advisory, upstream: str) -> str:
    """The project's own name tells no commit from another."""
    names = {upstream.rpartition("/")[2], *(package.name for package in advisory.affected)} - {""}
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    return re.sub(rf"(?i)(?<!\w)({'|'.join(map(re.escape, longest_first))})(?!\w)", " ", text)


def stems(text: str) -> frozenset[str]:
    return frozenset(term[:_STEM_LENGTH] for term in terms(" ".join(set(text.split())))) - _FILLER_STEMS


def message_stems(message: str) -> frozenset[str]:
    return stems(_URL.sub(" ", cues(message).prose))


def identifiers(text: str) -> frozenset[str]:
    return frozenset(_NAME.findall(text))
