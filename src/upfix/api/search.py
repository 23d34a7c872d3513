"""Look fixes up by words and filters, a page at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from upfix.dataset.selection import Selection
from upfix.errors import InputError
from upfix.git.urls import upstream_name
from upfix.model import RelationType
from upfix.store.database import open_store
from upfix.store.fixes import Facet, Order, Page, search_fixes

Severity = Literal["critical", "high", "medium", "low", "unknown"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
PAGE_SIZE = 50


@dataclass(frozen=True, slots=True)
class Search:
    """A fix must match all that is given."""

    q: str = ""
    """Words of an id, alias, description, commit, subject, path or function. The last may be unfinished."""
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
        return search_fixes(store, query.q, facets, project=project, order=query.order, limit=PAGE_SIZE, offset=offset)


def _one_of(word: str, what: str, known: tuple[str, ...]) -> str:
    if (word := word.strip().lower()) and word not in known:
        raise InputError(f"unknown {what} {word!r}: choose from {', '.join(known)}")
    return word
