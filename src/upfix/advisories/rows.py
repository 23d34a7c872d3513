"""One row of a user's list. Its ids and links are found by their look; a heading only tells what they are for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from upfix.advisories.ids import ID, ids_in, usual_spelling, with_ids_in_full
from upfix.advisories.links import Kind, commit_link, read_link
from upfix.advisories.record import Record, is_commit_id, is_cve, is_published_id, make_record
from upfix.errors import InputError
from upfix.model import Link

LIST = "list"

_BEFORE_ID = re.compile(r"(?:[\W_]|\band\b|\d+[.)]\s)*")
_URL = re.compile(
    r"""(?:https?://|(?<![\w/.@-])(?=[\w-]+(?:\.[\w-]+)+/\S{1,200}/(?:commit|pull|merge_requests)))"""
    r"""[^\s"'|<>\]]+?(?=[,;.)]{0,3}(?:[\s"'|<>\]]|$)|[,;]https?://)""",
    re.IGNORECASE,
)
_EMPTY = re.compile(r"\W*+(?:n/?a|none|null|nan|no|tb[ad]|todo|pending|unknown)?\W*", re.IGNORECASE)
_WHOLE_COMMIT = 40
_SHOWN_CHARACTERS = 80


class Column(Enum):
    """What a heading says of its cells."""

    INTRODUCED = auto()
    RELATED = auto()
    REPOSITORY = auto()
    CVE = auto()
    ID = auto()
    LINK = auto()
    DESCRIPTION = auto()
    UNKNOWN = auto()


# The first pattern that is found in a heading's words gives its column.
_HEADINGS = {
    Column.INTRODUCED: r"introduc|\b(caused|broken) (by|in)|culprit|\b(inducing|bad) commit",
    Column.RELATED: r"related|duplicate|similar|see also|supersed|parent|(vulnerable|buggy|affected) (commit|sha)",
    Column.REPOSITORY: r"^(git |upstream )?(repo|repository|project|upstream)( url| link)?$",
    Column.CVE: r"^cves?( ?ids?| number| no| name)?$",
    Column.ID: r"^((advisory|vuln|vulnerability|ghsa|osv)( ?id)?|id|identifier|alias|aliases)$",
    Column.LINK: r"(link|url|commit|patch|reference|sha|hash)(e?s| ?id)?$|^fix(es)?$",
    Column.DESCRIPTION: r"^(description|summary|title|details)$",
}


@lru_cache(maxsize=1024)
def column_of(heading: str) -> Column:
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"\([^()]*\)", "", heading).lower()))
    return next((column for column, pattern in _HEADINGS.items() if re.search(pattern, words)), Column.UNKNOWN)


class Cell(NamedTuple):
    column: Column
    text: str


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Where it is, for a message: `line 7`."""
    cells: Sequence[Cell]

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells if cell.text)

    def under(self, *columns: Column) -> list[str]:
        """The cells of these columns that say something."""
        return [text.strip() for column, text in self.cells if column in columns and not _EMPTY.fullmatch(text)]


def leading_ids(text: str) -> list[str]:
    """Those that a text starts with. A later one may be a mere mention."""
    ids, end = [], 0
    for found in ID.finditer(text := with_ids_in_full(text)):
        if not _BEFORE_ID.fullmatch(text, end, found.start()):
            break
        ids.append(usual_spelling(found))
        end = found.end()
    return ids


def urls_in(text: str) -> list[str]:
    return [url if "://" in url else f"https://{url}" for url in _URL.findall(text)]


def is_entry(row: Row) -> bool:
    """Does it show that its file is a list of advisories? A mention of an id in prose does not."""
    if any(leading_ids(cell.text) for cell in row.cells):
        return True
    urls = urls_in(row.text)
    return any(read_link(url).upstream for url in urls) or bool(
        row.under(Column.ID, Column.CVE) and row.under(Column.LINK)
    )


def read_row(row: Row) -> Iterator[Record]:
    """A record for each advisory of the row. Raises `InputError` where it is not wholly understood."""
    names, aliases = _names(row)
    links = _links(row)
    commits = _bare_commits(row, links)
    repository = _repository(row, links) if commits else ""
    if repository:
        links += [commit_link(repository, commit, Kind.COMMIT) for commit in commits]
    description = ", ".join(row.under(Column.DESCRIPTION))
    for name in names:
        yield make_record(LIST, name, aliases=aliases, description=description, links=links)
    if commits and not repository:
        raise InputError(f"the commit {commits[0]} of {names[0]} needs one repository's URL beside it")
    if not links and (unread := row.under(Column.LINK)):
        raise InputError(f"the link of {names[0]} is not an http or https URL: {unread[0][:_SHOWN_CHARACTERS]}")


def _names(row: Row) -> tuple[list[str], list[str]]:
    """The row's advisories, and their aliases."""
    headed = row.under(Column.CVE, Column.ID)
    others = row.under(Column.UNKNOWN, Column.LINK, Column.REPOSITORY)
    stated = [name for text in headed for name in ids_in(text)]
    # Beside a column of CVEs, a note that starts with another one is only a note.
    candidates = [text for text in others if not any(map(is_cve, stated)) or _is_only_ids(text)]
    stated = list(dict.fromkeys(stated + [name for text in candidates for name in leading_ids(text)]))
    for text in headed:
        if len(re.findall(r"(?i)\bCVE\W*\d", text)) > sum(1 for found in ID.finditer(text) if found[1]):
            raise InputError(f"{text[:_SHOWN_CHARACTERS]!r} is not a CVE id")
    own = [text for text in headed if not ids_in(text)]
    published = [text for text in own if is_published_id(text)]
    cves = [name for name in stated if is_cve(name)]
    if len(cves) == 1:
        return cves, [*stated, *published]
    if stated:
        return stated, published if len(stated) == 1 else []
    return published[:1] or [_guessed_name(row, others)], []


def _guessed_name(row: Row, others: Sequence[str]) -> str:
    """For a row in which no cell is plainly an id. `others` are the cells with no heading of an id."""
    # Any other name is the user's own for a fix. With no link, it is a footer such as "Total".
    own_names = (row.under(Column.ID) or _name_before_link(row)) if urls_in(row.text) else []
    mentioned = ids_in(" ".join([*others, *row.under(Column.DESCRIPTION)]))
    first_words = [text.split()[0].rstrip(":") for text in others]
    best_first = [
        *(name for name in own_names if not name.isdigit()),
        *filter(_is_database_id, first_words),
        *(mentioned if len(mentioned) == 1 else ()),
        *own_names,
    ]
    if best_first:
        return best_first[0]
    cause = "it mentions several ids, and none is in a cell of its own" if mentioned else "it has no advisory id"
    raise InputError(f"{cause}: {row.text[:_SHOWN_CHARACTERS]!r}")


def _is_only_ids(text: str) -> bool:
    return _BEFORE_ID.fullmatch(ID.sub("", with_ids_in_full(text))) is not None


def _is_database_id(text: str) -> bool:
    """Unlike `use-after-free`, `zlib-1` and `CWE-787`."""
    return is_published_id(text) and re.match(r"(?!CWE-|CVE-)[A-Z][A-Z\d]+-.*\d", text) is not None


def _name_before_link(row: Row) -> list[str]:
    texts = row.under(Column.UNKNOWN)
    is_bare = len(texts) == len(row.cells) > 1 and all(_URL.match(text) for text in texts[1:])
    return texts[:1] if is_bare and re.fullmatch(r"(?!CVE)[\w.-]+", texts[0], re.IGNORECASE) else []


def _links(row: Row) -> list[Link]:
    """A link inside a note is followed only where the row gives no other link to code."""
    given: list[Link] = []
    in_notes: list[str] = []
    for column, text in row.cells:
        urls = urls_in(text)
        if column in (Column.INTRODUCED, Column.RELATED):
            given += [read_link(url, [column.name]) for url in urls]
        elif column is Column.LINK or _URL.match(text.strip()):
            given += map(read_link, urls)
        else:
            in_notes += urls
    return given + [read_link(url, ["related"] if _has_fix(given) else []) for url in in_notes]


def _has_fix(links: Sequence[Link]) -> bool:
    return any(link.upstream and link.kind != Kind.INTRODUCED for link in links)


def _bare_commits(row: Row, links: Sequence[Link]) -> list[str]:
    """The commit ids that no link of the row holds. Outside a column of links, they are a last resort."""
    headed = re.split(r"[\s,;|]+", " ".join(row.under(Column.LINK)))
    commits = [word for word in headed if is_commit_id(word) and not word.isdigit()]
    if not (commits or _has_fix(links)):
        words = re.split(r"[\s,;|]+", " ".join(row.under(Column.UNKNOWN, Column.REPOSITORY)))
        commits = [word for word in words if is_commit_id(word) and len(word) == _WHOLE_COMMIT]
    linked = [link.ref for link in links if link.kind == Kind.COMMIT]
    return [name for name in commits if not any(ref.startswith(name.lower()) or name.startswith(ref) for ref in linked)]


def _repository(row: Row, links: Sequence[Link]) -> str:
    """The one repository that the row names, if there is one."""
    headed = {url for text in row.under(Column.REPOSITORY) for url in urls_in(text)}
    linked = {link.upstream for link in links if link.upstream}
    pages = {link.url for link in links if link.kind == Kind.OTHER and not ids_in(link.url)}
    found = headed or linked or pages
    return found.pop() if len(found) == 1 else ""
