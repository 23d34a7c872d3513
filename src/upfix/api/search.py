"""Look fixes up by words and filters, a page at a time."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from upfix.advisories.links import Kind, read_link
from upfix.advisories.record import is_commit_id, spelled
from upfix.dataset.selection import Selection
from upfix.errors import InputError
from upfix.git.urls import upstream_name
from upfix.model import RelationType
from upfix.store.database import Store, open_store
from upfix.store.fixes import Facet, Order, Page, fixes_named, search_fixes

Severity = Literal["critical", "high", "medium", "low", "unknown"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
PAGE_SIZE = 50
# A static copy's script reads these two as well.
ID_PATTERN = r"\b(?:CVE-\d{4}-\d{4,}|GHSA(?:-\w{4}){3}|(?!CVE)[A-Z]+-\d{4}-\d+)\b"
COMMIT_PATTERN = r"(?:commits?/|commitdiff/|/[c+]/|\b(?:id|h)=)([\da-f]{7,40})\b"


@dataclass(frozen=True, slots=True)
class Search:
    """A fix must match all that is given."""

    q: str = ""
    """Words of an id, alias, description, commit, subject, path or function. The last may be unfinished.
    The address of an advisory or of a commit stands for its id."""
    project: str = ""
    """A part of an upstream's name or, with a slash, the end of one."""
    cwe: str = ""
    language: str = ""
    severity: str = ""
    relation: str = ""
    year: str = ""
    order: Order = "newest"
    page: int = 1


def search(query: Search, *, home: Path | None = None) -> Page:
    """One page of the matching fixes, and the number on all pages."""
    if query.page < 1:
        raise InputError("pages are numbered from 1")
    usual = Selection(languages=(query.language,), cwes=(query.cwe,))
    facets: dict[Facet, str] = {  # the one that the fewest fixes are likely to have comes first
        "cwe": ",".join(usual.cwes),
        "year": query.year.strip(),
        "relation": _one_of(query.relation, "relation", tuple(RelationType)),
        "severity": _one_of(query.severity, "severity", SEVERITIES),
        "language": ",".join(usual.languages),
    }
    if several := [facet for facet, value in facets.items() if "," in value]:
        raise InputError(f"give one {several[0]} at a time")
    project, offset = upstream_name(query.project.strip()), (query.page - 1) * PAGE_SIZE
    with open_store(home) as store:
        words = words_meant(query.q)
        return search_fixes(store, words, facets, project=project, order=query.order, limit=PAGE_SIZE, offset=offset)


def words_meant(text: str) -> str:
    """With the address of a commit or of an advisory cut down to its id."""
    return " ".join(_id_in(word) if "/" in word else word for word in text.split())


def command_to_collect(store: Store, text: str) -> tuple[str, ...]:
    """Where `text` is an id or an address that the store lacks. `URL` is for the user to fill in."""
    name = spelled(words_meant(text))
    if re.fullmatch(ID_PATTERN, name, re.IGNORECASE):
        return () if fixes_named(store, name) else ("upfix", "collect", name)
    if is_commit_id(name) and not search_fixes(store, name, limit=0).total:
        link = read_link(text)
        return ("upfix", "collect", name, "--upstream", link.upstream if link.kind == Kind.COMMIT else "URL")
    return ()


def _id_in(address: str) -> str:
    if commit := re.search(COMMIT_PATTERN, address, re.IGNORECASE):
        return commit[1]
    return name[0] if (name := re.search(ID_PATTERN, address, re.IGNORECASE)) else address


def _one_of(word: str, what: str, known: tuple[str, ...]) -> str:
    if (word := word.strip().lower()) and word not in known:
        raise InputError(f"unknown {what} {word!r}: choose from {', '.join(known)}")
    return word
